import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.latent_class.checks import bivariate_residuals
from tests.data.test_scales import AGREEMENT
from tests.families.cases.survey import survey
from tests.support import simulated
from tests.support.dependence_studies import STUDIES, nominal


def warnings_of(fit, words="residuals()"):
    return [text for text in fit.warnings if words in text]


def fitted(study, k=3):
    return study[0].fit(**study[1], k=k, starts=4)


@pytest.mark.parametrize("family", [bs.Categorical, bs.Ordinal])
def test_residuals_are_pearson_statistics_against_the_model(family):
    data = simulated.ratings(300, np.random.default_rng(0), items=4).data
    fit = bs.LatentClass([family(list(data))]).fit(data, k=2, starts=4)
    table = fit.residuals()
    assert len(table) == 6
    assert table.residual.is_monotonic_decreasing
    for row in table.itertuples():
        a, b = (
            fit.params.probability.sel(answer=[f"{name}: {r}" for r in range(1, 6)]).values
            for name in row[1:3]
        )
        expected = len(data) * (a.T * fit.sizes.to_numpy()) @ b
        observed = pd.crosstab(data[row.first], data[row.second]).to_numpy()
        assert row.residual == pytest.approx(((observed - expected) ** 2 / expected).sum() / 16)


def test_with_gaps_and_weights_a_pair_is_judged_among_those_who_answered_both():
    data = survey()[0]
    fit = bs.LatentClass([bs.Categorical(list("abcd"))], weights="weight").fit(data, k=2, starts=4)
    weight = data.weight / data.weight[data[list("abcd")].notna().any(axis=1)].mean()
    for row in fit.residuals().itertuples():
        both = data[[row.first, row.second]].dropna()
        a, b = (pd.get_dummies(both[name]).to_numpy(float) for name in both)
        own = fit.membership.mul(weight, axis=0).loc[both.index].to_numpy().T
        expected = sum(np.outer(p @ a, p @ b) / p.sum() for p in own)
        observed = (a.T * own.sum(axis=0)) @ b
        assert row.residual * row.df == pytest.approx(((observed - expected) ** 2 / expected).sum())


def test_cutting_the_work_into_blocks_changes_no_residual(monkeypatch):
    fit = fitted(nominal(np.random.default_rng(0), n=300, gaps=0.1))
    whole = fit.residuals()
    monkeypatch.setattr(bivariate_residuals, "_LEVELS_AT_ONCE", 14)
    monkeypatch.setattr(bivariate_residuals, "_ROWS_AT_ONCE", 110)
    pd.testing.assert_frame_equal(fit.residuals(), whole)


def test_frequencies_count_as_respondents():
    model, inputs = nominal(np.random.default_rng(0), items=4, levels=2, copied=0.3)
    counted = inputs["data"].groupby(["q1", "q2", "q3", "q4"], as_index=False).weight.sum()
    grouped = replace(model, weights=None, frequency="weight").fit(counted, k=1)
    pd.testing.assert_frame_equal(grouped.residuals(), model.fit(**inputs, k=1).residuals())


@pytest.mark.parametrize(
    "options", [{}, {"design_effect": 2}, {"n": 9000}, {"n": 500, "items": 200, "levels": 2}]
)
def test_an_overlapping_pair_is_named_and_a_tuple_absorbs_it(options):
    model, inputs = nominal(np.random.default_rng(1), copied=0.4, **options)
    fit = model.fit(**inputs, k=3, starts=4)
    assert set(fit.residuals().iloc[0, :2]) == {"q1", "q2"}
    assert "'q1' and 'q2'" in warnings_of(fit)[0]
    family = bs.Categorical([("q1", "q2"), *model.columns[2:]])
    joint = replace(model, indicators=[family]).fit(**inputs, k=3, starts=4)
    assert not warnings_of(joint)
    assert len(joint.residuals()) == len(fit.residuals()) - 1
    assert joint.bic < fit.bic


@pytest.mark.parametrize("name", [name for name in STUDIES if "copied" not in name and "same" not in name])
def test_data_from_the_model_raises_no_warning(name):
    assert not warnings_of(fitted(STUDIES[name](np.random.default_rng(1))))


def test_pairs_span_families_but_leave_out_what_is_modelled_together():
    data = survey(600)[0]
    families = [
        bs.Gaussian(["x", "y"], "full"),
        bs.Gaussian(["z"]),
        bs.Poisson(["visits"]),
        bs.Categorical(["d"]),
    ]
    table = bs.LatentClass(families).fit(data, k=2, starts=4).residuals()
    found = [frozenset(pair) for pair in zip(table["first"], table.second, strict=True)]
    every = {frozenset(pair) for pair in itertools.combinations(["x", "y", "z", "visits", "d"], 2)}
    assert set(found) == every - {frozenset("xy")}
    assert set(found[:2]) == {frozenset("xz"), frozenset("yz")}


def test_models_without_pairs_have_an_empty_table():
    for study in (simulated.regression, simulated.maxdiff):
        assert fitted(study(100, np.random.default_rng(0)), 2).residuals().empty


def test_too_large_a_joint_table_is_refused():
    data = nominal(np.random.default_rng(0))[1]["data"]
    with pytest.raises(bs.DataError, match="Join fewer"):
        bs.LatentClass([bs.Categorical([tuple(data.columns[:8])])]).fit(data, k=1)


@pytest.mark.parametrize("family", [bs.Ordinal, bs.Categorical, bs.Gaussian, "worded"])
@pytest.mark.parametrize("styles", [None, "continuous"])
def test_segments_of_rating_level_say_so_in_any_family(family, styles):
    data = simulated.ratings(400, np.random.default_rng(0), styles).data
    if family == "worded":
        data, family = data.map(lambda x: AGREEMENT[x - 1]), bs.Categorical
    fit = bs.LatentClass([family(list(data))]).fit(data, k=3, starts=4)
    assert bool(warnings_of(fit, "rating level")) == bool(styles)


def test_heavy_and_light_buyers_are_no_response_style():
    data = simulated.ratings(400, np.random.default_rng(0), "continuous").data - 1
    assert not warnings_of(bs.LatentClass([bs.Poisson(list(data))]).fit(data, k=2, starts=4), "rating level")


def test_segments_of_choices_are_not_blamed_on_an_unrelated_amount():
    rng = np.random.default_rng(0)
    model, inputs = simulated.maxdiff(200, rng)
    data = pd.DataFrame({"id": range(200), "spend": rng.lognormal(size=200)})
    fit = replace(model, indicators=[*model.indicators, bs.Amount(["spend"])]).fit(
        data, **inputs, k=3, starts=4
    )
    assert not warnings_of(fit, "shuffled")
    assert len(fit.residuals()) >= 16
