"""Counts and amounts."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayesseg as bs
from tests.families.cases.ratings import quantities
from tests.support.skewed_populations import STUDIES

DATA = quantities()[0]


def searched(name, seed):
    family, draw = STUDIES[name]
    data = pd.DataFrame(draw(np.random.default_rng(seed), (1000, 4)))
    return bs.LatentClass([family(list(data))]).search(data, k=range(1, 5), starts=5).best


@pytest.mark.parametrize("name", ["negative binomial", "log-normal with zeros", "log-normal, whole units"])
def test_one_population_of_the_right_family_is_one_segment(name):
    assert searched(name, 0).k == 1


@pytest.mark.parametrize("name", ["gamma, shape 2", "negative binomial as Poisson"])
@pytest.mark.parametrize("seed", range(4))
def test_segments_that_only_bend_a_shape_say_so(name, seed):
    best = searched(name, seed)
    assert best.k == 1 or any("column-shuffled" in text for text in best.warnings)


@pytest.mark.parametrize("family", [bs.NegativeBinomial(["trips", "clicks"]), bs.Amount(["spend", "tips"])])
def test_real_segments_raise_no_warning(family):
    assert not [text for text in bs.LatentClass([family]).fit(DATA, k=2).warnings if "no answers" not in text]


@pytest.mark.parametrize(
    ("family", "value"),
    [
        *((bs.NegativeBinomial, value) for value in (-1, 2.5, np.inf, 9999)),
        *((bs.Amount, value) for value in (-1, np.inf, 99999)),
    ],
)
def test_impossible_values_and_missing_codes_are_refused(family, value):
    data = DATA.copy()
    data.loc[[3, 4, 5], "orders"] = value
    with pytest.raises(bs.DataError, match="'orders'"):
        bs.LatentClass([family(["orders", "trips"])]).fit(data, k=2)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_an_amount_changes_only_its_estimates(unit):
    model = bs.LatentClass([bs.Amount(["spend", "tips"])])
    plain, scaled = model.fit(DATA, k=2), model.fit(DATA * unit, k=2)
    np.testing.assert_allclose(scaled.membership, plain.membership, atol=1e-6)
    np.testing.assert_allclose(scaled.params.mean_amount, plain.params.mean_amount * unit, rtol=1e-6)


def test_amounts_may_be_text():
    data, model = DATA[["spend", "income"]].round(2), bs.LatentClass([bs.Amount(["spend", "income"])])
    text = data.map("${:,.2f}".format, na_action="ignore")
    np.testing.assert_allclose(model.fit(text, k=2).membership, model.fit(data, k=2).membership, atol=1e-9)


def test_heaped_amounts_do_not_become_segments():
    heaps = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500])
    true = np.random.default_rng(0).normal(3, 1, (1000, 3, 1))
    data = pd.DataFrame(heaps[np.abs(true - np.log(heaps)).argmin(axis=2)])
    assert bs.LatentClass([bs.Amount(list(data))]).search(data, k=range(1, 5), starts=10).best.k == 1


def test_an_amount_that_is_zero_or_one_value_is_refused():
    with pytest.raises(bs.DataError, match="Categorical"):
        bs.LatentClass([bs.Amount(["fee"])]).fit(pd.DataFrame({"fee": [0, 50] * 20}), k=1)


def test_values_that_the_fit_never_saw_are_scored():
    fit = bs.LatentClass([bs.NegativeBinomial(["trips"]), bs.Amount(["income"])]).fit(DATA, k=2)
    with pytest.warns(bs.SegmentationWarning, match="1 zero"):
        found = fit.predict_proba(pd.DataFrame({"trips": [77], "income": [0]}))
    size, rate = 1 / fit.params.dispersion.values[:, 0], fit.params.rate.values[:, 0]
    joint = fit.sizes * stats.nbinom.pmf(77, size, size / (size + rate))
    np.testing.assert_allclose(found.iloc[0], joint / joint.sum(), rtol=1e-6)


def likeliest_dispersion(counts):
    """By SciPy's negative binomial, at the sample mean: the likeliest rate whatever the dispersion."""

    def minus_log_likelihood(dispersion):
        return -stats.nbinom.logpmf(counts, 1 / dispersion, 1 / (1 + dispersion * counts.mean())).sum()

    return optimize.minimize_scalar(minus_log_likelihood, bounds=(0.01, 20), options={"xatol": 1e-8}).x


@pytest.mark.parametrize("rate", [0.05, 3, 1e7])
def test_counts_of_any_size_and_dispersion_converge(rate):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"wide": rng.poisson(rng.gamma(0.4, rate / 0.4, 2000)), "narrow": rng.binomial(4, 0.5, 2000)}
    )
    fit = bs.LatentClass([bs.NegativeBinomial(list(data))], prior_strength=0).fit(data, k=1)
    assert fit.converged
    np.testing.assert_allclose(fit.params.rate[0], data.mean(), rtol=1e-6)
    wide, narrow = fit.params.dispersion.values[0]
    # Not the true 2.5: at the lowest rate only a few counts exceed 1, and they tell little of the dispersion.
    assert wide == pytest.approx(likeliest_dispersion(data.wide), rel=1e-4)
    # Binomial counts vary less than Poisson ones, so theirs lies on the boundary.
    assert narrow == pytest.approx(0, abs=1e-5)
