import numpy as np
import pytest
from scipy import stats

from bayesseg.stats.intervals import percentile_interval, wald_interval


def test_percentiles_are_numpys():
    draws = np.random.default_rng(0).normal(size=(199, 4))
    np.testing.assert_allclose(
        percentile_interval(draws, np.zeros(4), 0.8, None), np.quantile(draws, [0.1, 0.9], axis=0)
    )
    np.testing.assert_allclose(
        percentile_interval(draws, np.zeros(4), 0.9, np.inf),
        np.quantile(draws, [0.05, 0.95], axis=0, method="weibull"),
    )


def test_few_degrees_of_freedom_widen_normal_draws_to_students_t():
    draws = stats.norm.ppf(np.arange(1, 10_000) / 10_000)
    assert percentile_interval(draws, np.array(0.0), 0.9, 8)[1] == pytest.approx(
        stats.t.ppf(0.95, 8), abs=1e-3
    )


def test_an_interval_contains_its_estimate_and_takes_infinite_draws():
    draws = np.column_stack([np.arange(100.0), np.r_[np.arange(80.0), np.full(20, np.inf)]])
    lower, upper = percentile_interval(draws, np.array([200.0, 10.0]), 0.9, np.inf)
    assert upper.tolist() == [200, np.inf]
    assert np.isfinite(lower).all()


def test_wald_intervals_keep_within_their_bounds():
    bounds = np.array([[0, 0, -np.inf], [1, np.inf, np.inf]])
    lower, upper = wald_interval(np.array([0.02, 0.1, 0.0]), np.full(3, 0.1), bounds, 0.95, np.inf)
    assert (lower[:2] > 0).all() and upper[0] < 1
    assert (lower[2], upper[2]) == pytest.approx((-0.196, 0.196), abs=1e-3)
