import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.support.joint_study import JOINT, joint_study
from tests.support.recovery import accuracy
from tests.support.surveys import nominal_study


@pytest.fixture(scope="module")
def data():
    answers, segment, _ = nominal_study(500, 6, 3, [3, 2, 1], np.random.default_rng(0), 0.6)
    return answers.assign(
        id=[f"p{i}" for i in range(500)], age=np.random.default_rng(1).normal(40 + 5 * segment, 8)
    )


def model_of(data, **options):
    return bs.LatentClass([bs.Categorical(data.columns[:6])], **options)


@pytest.fixture(scope="module")
def fit(data):
    return model_of(data, id="id", covariates=["age"]).fit(data, k=3)


def test_criteria_follow_their_definitions(fit):
    deviance, q, p = -2 * fit.log_likelihood, 3 * 12 + 2 * 2, fit.membership.to_numpy()
    total_entropy = -(p * np.log(p)).sum()
    assert (fit.n_parameters, fit.n_respondents) == (q, 500)
    assert [fit.aic, fit.aic3, fit.bic, fit.caic, fit.sabic] == pytest.approx(
        [deviance + q * h for h in (2, 3, np.log(500), np.log(500) + 1, np.log(502 / 24))]
    )
    assert fit.icl == pytest.approx(fit.bic + 2 * total_entropy)
    assert fit.entropy == pytest.approx(1 - total_entropy / (500 * np.log(3)))
    assert fit.classification_error == pytest.approx(1 - p.max(axis=1).mean())


def test_sizes_are_the_mean_prior_probability_largest_first(data, fit):
    params = fit.params
    odds = np.exp(params.intercept.values + np.outer(data.age, params.slope.sel(covariate="age")))
    np.testing.assert_allclose(fit.sizes, (odds / odds.sum(axis=1, keepdims=True)).mean(axis=0))
    assert fit.sizes.is_monotonic_decreasing
    assert list(fit.sizes.index) == [1, 2, 3]


def test_summary_keeps_the_users_order_and_its_intervals_within_bounds(data):
    columns = ["q4", "q1", "q6", "q2", "q5", "q3"]
    summary = bs.LatentClass([bs.Categorical(columns)]).fit(data, k=3).summary()
    assert list(summary.columns) == [
        "parameter",
        "variable",
        "level",
        "segment",
        "estimate",
        "se",
        "lower",
        "upper",
    ]
    assert list(summary.variable.dropna().unique()) == columns
    assert (summary.lower.between(0, summary.estimate) & summary.upper.between(summary.estimate, 1)).all()


def test_renaming_reaches_every_output_and_leaves_the_original(data, fit):
    named = fit.rename({1: "Big", 2: "Middle", 3: "Small"})
    assert (
        set(named.predict(data))
        == set(named.summary().segment)
        == set(named.params.segment.values)
        == set(named.names)
    )
    assert set(named.simulate(200)[0].segment) == set(named.names)
    assert fit.names == (1, 2, 3)


def test_typical_respondents_are_the_surest_of_their_segment(fit):
    typical = fit.typical(4)
    for segment, rows in typical.groupby("segment"):
        np.testing.assert_allclose(rows.probability, fit.membership[segment].nlargest(4))
    assert (fit.labels[typical.index] == typical.segment).all()


def test_frequencies_equal_repeated_rows(data):
    counted = data.assign(n=np.random.default_rng(0).integers(1, 4, len(data)))
    short = model_of(data, frequency="n").fit(counted, k=2)
    long = model_of(data).fit(counted.loc[counted.index.repeat(counted.n)], k=2)
    assert (short.n_respondents, short.bic) == pytest.approx((long.n_respondents, long.bic))
    np.testing.assert_allclose(short.summary().se, long.summary().se, rtol=1e-5)
    assert (short.loo().elpd, short.loo().se) == pytest.approx((long.loo().elpd, long.loo().se))


def test_the_scale_of_survey_weights_does_not_matter(data):
    weighted = data.assign(w=np.random.default_rng(0).lognormal(0, 0.7, len(data)))
    small, large = (
        model_of(data, weights="w").fit(weighted.assign(w=weighted.w * by), k=2) for by in (1, 4e5)
    )
    assert (small.bic, small.log_likelihood) == pytest.approx((large.bic, large.log_likelihood))
    np.testing.assert_allclose(small.summary().se, large.summary().se, rtol=1e-5)
    # Not exactly, as the prior is centred on the weighted shares of the answers.
    assert small.bic == pytest.approx(model_of(data).fit(data, k=2).bic, abs=0.1)


def test_a_joint_model_separates_what_neither_source_can():
    people, tasks, segment, best_accuracy = joint_study(1500, np.random.default_rng(0))
    search = JOINT.search(people, tasks=tasks, k=range(2, 6), starts=12)
    assert search.best.k == 4
    assert accuracy(search.best.labels, segment) > best_accuracy - 0.02
    assert accuracy(bs.LatentClass(JOINT.indicators[:1]).fit(people, k=4, starts=8).labels, segment) < 0.65


def test_each_warning_is_issued_once_at_the_users_line(data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = bs.LatentClass([bs.Categorical([*data.columns[:6], "same"])]).fit(
            data.assign(same=1), k=2, starts=1
        )
    assert len(fit.warnings) >= 2
    assert [str(each.message) for each in caught] == list(fit.warnings)
    assert {each.filename for each in caught} == {__file__}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"k": 10**6}, "limit"),
        ({"k": 2, "method": "gibbs"}, "method must be"),
        ({"k": 2, "starts": 0}, "starts"),
        ({"k": 2, "draws": 100}, "does not apply"),
        ({"k": 2, "method": "vi", "priors": {}}, "does not apply"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(bs.DataError, match=message):
        model_of(data).fit(data, **options)


def test_maximum_likelihood_prefers_a_real_optimum_to_a_spike():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(0, 1, 40), rng.normal(4, 1, 40), [9.0]])
    fit = bs.LatentClass([bs.Gaussian(["x"])], prior_strength=0).fit(pd.DataFrame({"x": x}), k=2)
    assert fit.params.sd.min() > 0.3


def test_an_em_fit_imports_nothing_heavy():
    script = (
        "import sys, bayesseg as bs; p = bs.datasets.coffee(200)\n"
        "bs.LatentClass([bs.Categorical(p.columns[1:8])]).search(p, k=[1, 2, 3]).best.summary()\n"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "pandas" in loaded
    assert not {"pymc", "pytensor", "arviz", "xarray", "sklearn", "matplotlib", "numba"} & set(loaded)


def test_an_answer_that_a_segment_never_gives_has_a_narrow_interval():
    data = pd.DataFrame(np.repeat([[0] * 5, [1] * 5], [300, 200], axis=0))
    summary = bs.LatentClass([bs.Categorical(data.columns)]).fit(data, k=2).summary()
    assert (summary.upper - summary.lower)[summary.parameter == "probability"].max() < 0.02


def test_an_answer_with_a_stray_full_stop_is_pointed_out(data):
    typed = data.assign(q1=["Takeaway."] + ["Takeaway", "Cafe", "At home"] * 166 + ["Cafe"])
    with pytest.warns(bs.SegmentationWarning, match="last mark.*'Takeaway.'"):
        model_of(data).fit(typed, k=1)
