import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.inference.mixture import select
from bayesseg.latent_class.checks import bivariate_residuals
from bayesseg.latent_class.checks.design_effect import cluster_design_effect
from bayesseg.latent_class.checks.indicators import FittedIndicators
from bayesseg.latent_class.checks.overlapping_groups import overlapping_groups
from bayesseg.latent_class.checks.predictive import predictive_check
from bayesseg.latent_class.fit import fitted_mixture
from tests.data.test_scales import AGREEMENT
from tests.families.cases.survey import survey
from tests.support import simulated
from tests.support.dependence_studies import STUDIES, nominal
from tests.support.overlap_studies import (
    copied_answer,
    redundant_battery,
    volunteers_with_copies,
    weakest_match,
)
from tests.support.reference_folder import FOLDER

needs_reference = pytest.mark.skipif(not FOLDER.is_dir(), reason="the reference data is absent")


def warnings_of(fit, code="overlapping_questions"):
    return [notice for notice in fit.warnings if notice.code == code]


def fitted_five_times(model, data, k):
    """With every person copied five times: as if the copies were independent, and as clusters."""
    copies = data.loc[data.index.repeat(5)].reset_index(names="person")
    return [replace(model, clusters=name).fit(copies, k=k, starts=4) for name in (None, "person")]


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
def test_an_overlapping_pair_has_the_largest_residual_and_a_tuple_absorbs_it(options):
    model, inputs = nominal(np.random.default_rng(1), copied=0.4, **options)
    fit = model.fit(**inputs, k=3, starts=4)
    assert set(fit.residuals().iloc[0, :2]) == {"q1", "q2"}
    family = bs.Categorical([("q1", "q2"), *model.columns[2:]])
    joint = replace(model, indicators=[family]).fit(**inputs, k=3, starts=4)
    assert len(joint.residuals()) == len(fit.residuals()) - 1
    assert joint.bic < fit.bic


@pytest.mark.parametrize("name", [name for name in STUDIES if "copied" not in name and "same" not in name])
def test_data_from_the_model_raises_no_warning(name):
    assert not warnings_of(fitted(STUDIES[name](np.random.default_rng(1))))


@pytest.mark.parametrize(
    ("study", "makes_a_segment"),
    [
        (partial(copied_answer, share=0.4), False),
        (partial(copied_answer, share=0.9), True),
        (partial(copied_answer, share=0.9, design_effect=2), True),
        (partial(copied_answer, share=0.9, n=9000), True),
        (partial(copied_answer, share=0.9, n=500, items=200, levels=2), False),
        (partial(redundant_battery, correlation=0.6), True),
        pytest.param(partial(volunteers_with_copies, copies=3), True, marks=needs_reference),
    ],
)
def test_overlap_is_named_only_when_it_makes_a_segment(study, makes_a_segment):
    planted = study(np.random.default_rng(1))
    fit, right = (model.fit(planted.data, k=3, starts=4) for model in (planted.model, planted.counted_once))
    assert (weakest_match(fit, right) < 0.5) == makes_a_segment
    named = [set(notice.columns) for notice in warnings_of(fit)]
    assert named == ([set(planted.columns)] if makes_a_segment else [])
    assert not warnings_of(right)


@pytest.mark.parametrize("prior_strength", [0, 1])
def test_an_exact_copy_is_named_though_it_leaves_no_residual(prior_strength):
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(600, 8)), columns=list("abcdefgh"))
    model = bs.LatentClass([bs.Categorical([*data, "again"])], prior_strength=prior_strength)
    fit = model.fit(data.assign(again=data.a), k=2, starts=6)
    assert not (fit.residuals().p_value < 0.001).any()
    assert [set(notice.columns) for notice in warnings_of(fit)] == [{"a", "again"}]


@pytest.mark.parametrize("family", [bs.Gaussian, bs.NegativeBinomial, bs.Amount])
def test_repeated_measures_that_hide_the_segments_are_named_in_any_family(family):
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(rng.random((600, 6)) < rng.choice([0.25, 0.75], (600, 1)), columns=list("abcdef"))
    usage = pd.DataFrame(rng.poisson(rng.lognormal(2.5, 0.7, (600, 1)), (600, 4)), columns=list("wxyz"))
    model = bs.LatentClass([bs.Categorical(list(answers)), family(list(usage))])
    fit = model.fit(answers.join(usage), k=2, starts=4)
    assert [set(notice.columns) for notice in warnings_of(fit)] == [set("wxyz")]


@needs_reference
@pytest.mark.parametrize(("name", "k"), [("volunteers", 5), ("election", 4)])
def test_real_answers_breach_local_independence_without_a_warning(name, k):
    data = pd.read_csv(FOLDER / f"{name}.csv")
    fit = bs.LatentClass(list(data.columns)).fit(data, k=k, starts=16)
    assert fit.residuals().p_value.min() < 1e-6
    assert not warnings_of(fit)


def test_residuals_of_people_copied_five_times_are_tested_as_those_of_the_people():
    model, inputs = nominal(np.random.default_rng(0), n=600, items=8, levels=3, concentration=1)
    fits = [model.fit(**inputs, k=3, starts=4), *fitted_five_times(model, inputs["data"], 3)]
    once, naive, clustered = (fit.residuals().set_index(["first", "second"]).p_value for fit in fits)
    assert (naive < 0.01).mean() > 0.3
    assert (clustered - once).abs().mean() < 0.05


def test_the_predictive_check_of_people_copied_five_times_is_as_wide_as_that_of_the_people():
    model, inputs = nominal(np.random.default_rng(0), n=400, items=6, levels=3, concentration=1)
    once = model.fit(**inputs, k=2, starts=4)
    naive, clustered = fitted_five_times(model, inputs["data"], 2)
    fitted = fitted_mixture(clustered)
    problem, posterior = fitted.problem(), fitted.model_posterior()
    design_effect = cluster_design_effect(problem, fitted.mixture, fitted.mode)
    assert design_effect == pytest.approx(5, rel=0.05)
    draws = select(posterior.draws, posterior.spaced(100))
    corrected = predictive_check(
        fitted.mixture, draws, problem.sample, (), np.random.default_rng(0), design_effect
    )
    reference, uncorrected = (fit.predictive_check(replicates=100) for fit in (once, naive))

    def width(check):
        return (check.items.upper - check.items.lower).mean()

    assert width(corrected) == pytest.approx(width(reference), rel=0.15)
    assert corrected.pairs.discrepancy.mean() == pytest.approx(reference.pairs.discrepancy.mean(), rel=0.25)
    assert uncorrected.pairs.discrepancy.mean() > 3 * reference.pairs.discrepancy.mean()


def test_copies_of_people_do_not_make_one_population_look_like_segments():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 4)), columns=list("abcd"))
    naive, clustered = fitted_five_times(bs.LatentClass([bs.Gaussian(list(data))]), data, 3)
    assert warnings_of(clustered, "shape_only") and not warnings_of(naive, "shape_only")


def test_copies_of_people_do_not_hide_an_overlap_or_invent_one():
    planted = copied_answer(np.random.default_rng(1), 0.9, n=400)
    assert warnings_of(fitted_five_times(planted.model, planted.data, 3)[1])
    model, inputs = nominal(np.random.default_rng(0), n=40, items=8)
    naive, clustered = (fitted_mixture(fit) for fit in fitted_five_times(model, inputs["data"], 2))
    groups = [
        overlapping_groups(FittedIndicators.sampled(fit.problem(), fit.mixture, fit.mode))
        for fit in (naive, clustered)
    ]
    assert groups[0] and not groups[1]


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
    assert bool(warnings_of(fit, "rating_level")) == bool(styles)


def test_heavy_and_light_buyers_are_no_response_style():
    data = simulated.ratings(400, np.random.default_rng(0), "continuous").data - 1
    assert not warnings_of(bs.LatentClass([bs.Poisson(list(data))]).fit(data, k=2, starts=4), "rating_level")


def test_segments_of_choices_are_not_blamed_on_an_unrelated_amount():
    rng = np.random.default_rng(0)
    model, inputs = simulated.maxdiff(200, rng)
    data = pd.DataFrame({"id": range(200), "spend": rng.lognormal(size=200)})
    fit = replace(model, indicators=[*model.indicators, bs.Amount(["spend"])]).fit(
        data, **inputs, k=3, starts=4
    )
    assert not warnings_of(fit, "shape_only")
    assert len(fit.residuals()) >= 16
