"""No segment shrinks onto a heap of identical values, and real narrow segments are still found."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.families.heaps import ValueCounts, heap_floor

COLUMNS = ["x", "y", "z"]
COVARIANCES = ["diagonal", "tied_diagonal", "tied", "full"]


def two_segments(n=800):
    """Normal answers with a standard deviation of 1 in each segment, the segments, and the generator."""
    rng = np.random.default_rng(3)
    segment = rng.binomial(1, 0.4, n)
    return rng.normal(size=(n, 3)) + np.outer(segment, [2, 2, -2]), segment, rng


def scale_scores(x, rng):
    """Means of four ratings, which three in ten people answer all alike."""
    noise = rng.normal(0, 0.6, (*x.shape, 4)) * (rng.random((len(x), 1, 1)) > 0.3)
    return (0.6 * x[..., None] + noise + [[2], [2], [3]]).round().clip(1, 4).mean(axis=-1)


HEAPED = {
    "ceiling": lambda x, rng: np.minimum(x, [2.3, 2.3, 0.7]),
    "floor": lambda x, rng: np.maximum(x, [-0.5, -0.5, -2.3]).round(1),
    "round number": lambda x, rng: np.where((np.abs(x) < 1.2) & (rng.random(x.shape) < 0.4), 0, x),
    "scale scores": scale_scores,
}


def searched(family, data, k=range(1, 5)):
    return bs.LatentClass([family]).search(data, k=k, starts=8).best


def most_on_one_value(fit, data):
    """The largest share of a segment's members who gave the same value in any column."""
    groups = data.groupby(fit.labels.to_numpy())
    return max(group[name].value_counts(normalize=True).max() for _, group in groups for name in data)


def purity(fit, segment):
    return pd.crosstab(segment, fit.labels.to_numpy()).max().sum() / len(segment)


def heap_notices(fit):
    return [notice for notice in fit.warnings if getattr(notice, "code", None) == "segment_on_heap"]


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("heaping", HEAPED)
def test_heaps_do_not_become_segments(heaping, covariance):
    x, segment, rng = two_segments()
    data = pd.DataFrame(HEAPED[heaping](x, rng), columns=COLUMNS)
    fit = searched(bs.Gaussian(COLUMNS, covariance), data)
    assert (fit.params.sd / data.std().values).min() > 0.4
    assert most_on_one_value(fit, data) < 0.65
    assert fit.k <= 3 and purity(fit, segment) > 0.9


@pytest.mark.parametrize("heaping", ["ceiling", "round number"])
def test_heaped_amounts_do_not_become_segments(heaping):
    x, segment, rng = two_segments()
    data = pd.DataFrame(20 * np.exp(0.6 * HEAPED[heaping](x, rng)), columns=COLUMNS)
    fit = searched(bs.Amount(COLUMNS), data)
    assert most_on_one_value(fit, data) < 0.65
    assert fit.k <= 3 and purity(fit, segment) > 0.9


def test_the_points_of_a_rating_do_not_become_segments():
    data = pd.DataFrame(np.random.default_rng(0).normal(3, 0.7, (3000, 3)).round().clip(1, 5))
    assert searched(bs.Gaussian(data.columns), data).k == 1


def test_a_separate_heap_of_zeros_is_modelled_as_such():
    x, segment, rng = two_segments()
    data = pd.DataFrame(50 + 5 * x, columns=COLUMNS)
    data.loc[rng.random(len(data)) < 0.3, "x"] = 0
    fit = bs.segment(data, k=range(1, 5))
    assert list(fit.types.family) == ["Amount", "Gaussian", "Gaussian"]
    assert fit.k == 2 and purity(fit, segment) > 0.9
    # Here the zeros are only the end of the scale.
    slider = pd.DataFrame({"x": rng.normal(55, 40, 800).clip(0, 100).round(1)})
    assert (slider.x == 0).mean() > 0.05 and bs.column_types(slider).family.item() == "Gaussian"


@pytest.fixture(scope="module")
def pisa(reference):
    return pd.read_csv(reference / "structures" / "pisa.csv")


@pytest.mark.parametrize("covariance", ["diagonal", "full"])  # tied, Mplus has the same narrow optimum
def test_no_segment_of_real_scale_scores_is_a_spike(pisa, covariance):
    fit = bs.LatentClass([bs.Gaussian(pisa.columns, covariance)]).fit(pisa, k=7, starts=16)
    assert (fit.params.sd / pisa.std().values).min() > 0.4


def test_the_default_segments_of_real_scale_scores_are_not_heaps(pisa):
    fit = bs.segment(pisa)
    assert (fit.params.sd / pisa.std().values).min() > 0.4
    assert most_on_one_value(fit, pisa) < 0.65
    assert np.isfinite(fit.summary().se).all()
    assert "enjoyment" in heap_notices(fit)[0].columns


def test_maximum_likelihood_has_no_floor_for_heaps(pisa):
    fit = bs.LatentClass([bs.Gaussian(pisa.columns)], prior_strength=0).fit(pisa, k=5, starts=16)
    assert fit.params.sd.min() < 0.11 and not heap_notices(fit)


def test_a_narrow_segment_keeps_its_width_and_is_found_beside_a_heap():
    rng = np.random.default_rng(0)
    narrow = rng.random(1000) < 0.3
    values = np.where(narrow[:, None], rng.normal(-0.5, 0.05, (1000, 3)), rng.normal(0, 1, (1000, 3)))
    fit = searched(bs.Gaussian(COLUMNS), pd.DataFrame(values.round(2), columns=COLUMNS))
    assert fit.k == 2 and not heap_notices(fit)
    # The prior adds half a respondent with the whole column's variance.
    expected = np.sqrt(values[narrow].var(axis=0) + values.var(axis=0) / 2 / narrow.sum())
    np.testing.assert_allclose(fit.params.sd[1], expected, rtol=0.05)

    fit = searched(bs.Gaussian(COLUMNS), pd.DataFrame(np.minimum(values, 1.5), columns=COLUMNS), k=[2])
    # The ceiling's floor widens it, and says so, but its peak has brought that floor down from 0.6 of the spread.
    assert purity(fit, narrow) > 0.98 and heap_notices(fit)
    assert fit.params.sd[1].max() < 0.2 * values.std()


def test_narrow_segments_on_a_coarse_scale_are_found():
    rng = np.random.default_rng(0)
    segment = rng.integers(3, size=900)
    means = np.array([[2, 8, 5], [5, 2, 8], [8, 5, 2]])
    data = pd.DataFrame(rng.normal(means[segment], 0.5).round(), columns=COLUMNS)
    fit = searched(bs.Gaussian(COLUMNS), data)
    assert fit.k == 3 and purity(fit, segment) == 1
    assert fit.params.sd.max() < 1


def test_a_real_segment_of_identical_answers_is_found_and_noted():
    x, segment, _ = two_segments()
    data = pd.DataFrame(np.where(segment[:, None], 10, 5 + x), columns=COLUMNS)
    fit = searched(bs.Gaussian(COLUMNS), data, k=range(1, 3))
    assert fit.k == 2 and purity(fit, segment) == 1
    assert heap_notices(fit)[0].columns == tuple(COLUMNS)


def test_a_floor_leaves_strong_correlations_as_they_are():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(np.minimum(rng.normal(size=(1000, 1)) + rng.normal(0, 0.25, (1000, 2)), 0.8))
    fit = bs.LatentClass([bs.Gaussian(data.columns, "full")]).fit(data, k=1)
    assert fit.params.correlation.item() == pytest.approx(data[0].corr(data[1]), abs=0.003)


def test_frequencies_count_towards_a_heap():
    x, _, rng = two_segments()
    data = pd.DataFrame({"x": HEAPED["floor"](x, rng)[:, 0]})
    model = bs.LatentClass([bs.Gaussian(["x"])])
    whole = model.fit(data, k=3, starts=8)
    counted = replace(model, frequency="count").fit(data.value_counts().reset_index(), k=3, starts=8)
    assert heap_notices(counted)
    np.testing.assert_allclose(counted.params.sd, whole.params.sd, rtol=1e-4)


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.normal(size=n) + 3 * (rng.random(n) < 0.4),
        lambda rng, n: rng.exponential(3, n),
    ],
)
def test_rounding_alone_makes_no_heap(draw, n):
    rng = np.random.default_rng(0)
    tallies = (ValueCounts(*np.unique(draw(rng, n).round(1), return_counts=True)) for _ in range(50))
    assert sum(heap_floor(tally, 0.1) > 0 for tally in tallies) <= 2


def test_no_regression_segment_is_a_spike_on_the_outcomes_ceiling():
    rng = np.random.default_rng(0)
    x = rng.normal(size=800)
    data = pd.DataFrame({"x": x, "y": np.minimum(rng.normal(90 + 6 * x, 10), 100).round(1)})
    fit = bs.LatentClass([bs.Regression("y", ["x"])]).fit(data, k=2)
    assert (data["y"] == 100).mean() > 0.15
    assert fit.params["residual_sd"].min() > 0.4 * data["y"].std()
