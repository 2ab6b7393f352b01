import numpy as np
import pytest
from scipy import stats

from bayesseg.stats.weighted import (
    design_effect,
    effective_size,
    mean_and_sd,
    skewness,
    weighted_mean,
    weighted_quantile,
)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weighted", [False, True])
def test_whole_weights_are_repeated_rows(seed, weighted):
    rng = np.random.default_rng(seed)
    values = rng.gamma(2, size=(3, 40))
    values[1:][rng.random((2, 40)) < 0.2] = np.nan
    counts = rng.integers(4, size=40) if weighted else None
    repeated = values.repeat(counts, axis=1) if weighted else values
    expected = np.nanmean(repeated, axis=1), np.nanstd(repeated, axis=1)
    np.testing.assert_allclose(mean_and_sd(values, counts), expected)
    np.testing.assert_allclose(mean_and_sd(values[1], counts), np.array(expected)[:, 1])
    np.testing.assert_allclose(weighted_mean(values, counts), expected[0])
    assert skewness(values[0], counts) == pytest.approx(stats.skew(repeated[0]))


def test_moments_are_zero_where_nobody_with_a_weight_answered():
    assert mean_and_sd(np.array([np.nan, 5.0]), np.array([1.0, 0.0])) == (0, 0)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_skewness_has_no_unit(unit):
    values = np.array([0.0, 1, 1, 7])
    assert skewness(values * unit) == pytest.approx(stats.skew(values))


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_are_numpys_of_the_repeated_values(seed):
    rng = np.random.default_rng(seed)
    values, counts = np.sort(rng.normal(size=12)), rng.multinomial(32, np.full(12, 1 / 12))
    probabilities = np.arange(1, 65) / 64
    expected = np.quantile(values.repeat(counts), probabilities, method="inverted_cdf")
    np.testing.assert_array_equal(weighted_quantile(values, counts, probabilities), expected)
    assert weighted_quantile(values, counts, 0.5) == expected[31]


@pytest.mark.parametrize("seed", range(5))
def test_kishs_formulas_give_the_variance_of_a_weighted_mean(seed):
    weights = np.random.default_rng(seed).lognormal(size=50)
    sums = weights.sum(), weights @ weights
    variance = sum((weight / weights.sum()) ** 2 for weight in weights)
    assert effective_size(*sums) == pytest.approx(1 / variance)
    assert design_effect(50, *sums) == pytest.approx(1 + stats.variation(weights) ** 2)


def test_equal_weights_cost_nothing_and_an_empty_group_has_no_size():
    np.testing.assert_array_equal(effective_size(np.array([20.0, 0]), np.array([40.0, 0])), [10, 0])
    assert design_effect(10, 20, 40) == 1
