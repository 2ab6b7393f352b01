"""The report's intervals and statements of certainty are those of the fit."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.latent_class.fit import fitted_mixture
from bayesseg.reporting.reliability import Reliability
from bayesseg.results.replication import Replication


def table(sheet):
    return pd.DataFrame(sheet[4:], columns=sheet[3]).set_index(sheet[3][0])


def test_the_numbers_are_those_of_the_api(fit, search, written):
    page, sheets = written(fit)
    sizes, interval = table(sheets["Sizes"]), fit.size_interval(0.95)
    np.testing.assert_allclose(sizes[["Share", "Lower (95%)", "Upper (95%)"]], interval)
    np.testing.assert_allclose(sizes["Replication"], fit.replication.segments)
    assert f"95% interval {interval.lower.iloc[0]:.0%} to {interval.upper.iloc[0]:.0%}" in page
    parameters = table(sheets["Parameters"])[["Estimate", "Standard error", "Lower", "Upper"]]
    np.testing.assert_allclose(parameters, fit.summary(0.95)[["estimate", "se", "lower", "upper"]])
    np.testing.assert_allclose(parameters.loc["share", ["Lower", "Upper"]], interval[["lower", "upper"]])
    np.testing.assert_allclose(table(sheets["Confusion"]), fit.confusion())
    stated = table(sheets["Replication"])["Value"]
    assert stated["Expected accuracy"] == pytest.approx(fit.expected_accuracy)
    assert stated["Agreement"] == pytest.approx(fit.replication.agreement)
    assert f"Expected accuracy is {fit.expected_accuracy:.0%}" in page
    assert search.reason in page
    assert "Classification error" not in page


def test_a_merged_segment_adds_up_the_draws(fit, written):
    merged = fit.merge(fit.names[2:])
    page, sheets = written(merged)
    bounds = table(sheets["Sizes"])[["Lower (95%)", "Upper (95%)"]]
    draws = fitted_mixture(fit).posterior().shares[:, 2:].sum(axis=1)
    joined = bounds.loc[" + ".join(fit.names[2:])]
    np.testing.assert_allclose(joined, np.quantile(draws, [0.025, 0.975], method="weibull"), atol=0.002)
    np.testing.assert_allclose(bounds.loc[fit.names[0]], fit.size_interval(0.95).iloc[0, 1:])
    assert f"Expected accuracy is {merged.expected_accuracy:.0%}" in page


def test_weak_segments_are_marked(people, ratings, written):
    fit = bs.LatentClass(ratings).fit(people, k=7, starts=3)
    weak = (fit.replication.segments < 0.6).tolist()
    page, sheets = written(fit)
    assert any(weak)
    assert ['class="weak"' in card for card in page.split("<article")[1:]] == weak
    assert (table(sheets["Sizes"])["Verdict"] == "weak").tolist() == weak
    assert page.index("come back well in other samples") < page.index("<article")
    assert "Membership is clear" not in page


@pytest.mark.parametrize(
    ("accuracy", "agreement", "weakest", "word"),
    [
        (0.9, 0.9, 0.7, "clear"),
        (0.95, 0.95, 0.5, "fairly clear"),
        (0.95, 0.6, 0.7, "often uncertain"),
        (0.6, 0.95, 0.9, "often uncertain"),
    ],
)
def test_membership_is_clear_only_if_accurate_and_replicated(accuracy, agreement, weakest, word):
    replication = Replication(agreement, pd.Series([0.9, weakest]), np.nan, 24)
    assert Reliability(accuracy, replication, is_latent=True).in_words()[0] == f"Membership is {word}."


def test_other_methods_claim_no_true_segments(kmeans, written):
    page, sheets = written(kmeans)
    np.testing.assert_allclose(table(sheets["Sizes"])["Replication"], kmeans.replication.segments)
    assert f"Expected accuracy is {kmeans.expected_accuracy:.0%}" in page
    assert "Membership is" not in page


def test_only_the_fit_that_is_shown_is_bootstrapped(people, ratings, written):
    search = bs.LatentClass(ratings).search(people, k=[1, 2, 3], method="bootstrap", starts=3)
    page, _ = written(search)
    bs.plot.flow(search)
    assert [k for k, fit in search.fits.items() if fit.solution.posteriors] == [search.best_k]
    assert "Weakest replication" in page
    shown = {axes.get_ylabel() for axes in bs.plot.criteria(search).axes}
    assert shown == {"AIC3", "Weakest replication"}


@pytest.mark.parametrize(
    "options", [{"k": [1, 5, 6], "starts": 1, "draws": 120}, {"k": [2, 3, 4]}, {"k": [5]}]
)
def test_the_code_gives_a_searchs_own_fit(people, ratings, written, options):
    fit = bs.segment(people, ratings, seed=2, **options).search[options["k"][-1]]
    _, sheets = written(fit)
    space = {"data": people}
    exec("\n".join(cells[0] for cells in sheets["Code"][2:]), space)
    assert space["fit"].method == "bootstrap"
    pd.testing.assert_frame_equal(space["fit"].membership, fit.membership)
