"""Data on which a mixture is apt to go wrong, and requests past the limits."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.base import limits
from bayesseg.base.notice import Notice

ITEMS = list("abcdef")


def said(result):
    return " ".join(result.warnings)


def codes(result):
    return {notice.code for notice in result.warnings}


def test_no_segment_collapses_on_one_rating(fit):
    data = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (400, 3)))
    assert fit(data, bs.Gaussian([0, 1, 2]), k=4).params["sd"].min() > 0.39


@pytest.mark.parametrize(("scale", "offset"), [(1e9, 0), (1e-9, 0), (1, 1e9), (100, 0)])
def test_units_change_only_the_estimates(survey, fit, same, scale, offset):
    moved = survey.assign(x=survey["x"] * scale + offset, age=survey["age"] * scale + offset)
    plain, other = (fit(data, "x", "y", covariates=["age"]) for data in (survey, moved))
    same(plain, other, 1e-4)
    means = [each.params["mean"].sel(metric="x").values for each in (plain, other)]
    np.testing.assert_allclose((means[1] - offset) / scale, means[0], rtol=1e-5)


def test_a_wild_outlier_is_named(survey, fit):
    survey.loc[123, "x"] = 5432
    assert "respondent 123" in said(fit(survey, "x", "y"))


def test_a_long_tail_is_no_outlier_among_amounts(survey, fit):
    survey["spend"] = np.random.default_rng(0).lognormal(3, 1.5, 300)
    survey.loc[7, "spend"] = 5000
    assert "outliers" not in codes(fit(survey, *ITEMS, bs.Amount(["spend"])))
    survey.loc[7, "spend"] = 5e7
    assert "respondent 7" in said(fit(survey, *ITEMS, bs.Amount(["spend"])))


def test_two_thousand_columns_do_not_underflow(fit):
    rng = np.random.default_rng(0)
    second = np.arange(60) < 20
    data = pd.DataFrame(rng.random((60, 2000)) < np.where(second, 0.7, 0.3)[:, None])
    result = fit(data, *data.columns)
    assert np.isfinite(result.log_likelihood) and (result.labels == 1 + second).all()


def test_k_cannot_exceed_the_answer_patterns(survey, fit):
    with pytest.raises(bs.DataError, match="4 distinct answer patterns"):
        fit(survey, "a", "b", k=5)
    search = bs.LatentClass(["a", "b"]).search(survey, k=range(1, 7), starts=4)
    assert list(search) == [1, 2, 3, 4] and "stopped at k = 4" in said(search)


def test_an_unidentified_model_is_flagged_and_never_chosen(survey, fit):
    assert "unidentified" in codes(fit(survey, "a", "b"))
    assert bs.LatentClass(["a", "b"]).search(survey, k=[1, 2], starts=4).best.k == 1


@pytest.mark.parametrize("spread", [0, 1.1])
def test_noise_has_one_segment(spread):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.integers(2, size=(600, 6)), columns=ITEMS).assign(w=rng.lognormal(0, spread, 600))
    assert bs.LatentClass(ITEMS, weights="w").search(data, k=[1, 2, 3], starts=5).best.k == 1


def test_a_best_k_at_the_top_of_the_range_says_so(survey):
    search = bs.LatentClass(ITEMS).search(survey, k=[1, 2], criterion="bic", starts=4)
    assert "top_of_range" in codes(search.best) and 2 in search.shortlist


def test_segments_of_one_skewed_population_say_so(fit):
    data = pd.DataFrame(np.random.default_rng(0).lognormal(size=(600, 3)))
    assert "shape_only" in codes(fit(data, bs.Gaussian([0, 1, 2]), k=3))


def test_an_optimum_found_once_says_so(survey):
    assert "best_found_once" in codes(bs.LatentClass(ITEMS).fit(survey, k=2, starts=1))


def test_a_search_passes_on_no_warning_about_a_k_that_it_did_not_choose(survey):
    search = bs.LatentClass(ITEMS).search(survey, k=[1, 2], criterion="bic", min_size=0.5, starts=1)
    assert "best_found_once" in codes(search[2])
    assert search.best_k == 1 and "best_found_once" not in codes(search) | codes(search.best)


def test_a_printed_result_lists_its_notices_with_the_gravest_first(survey, fit):
    severities = {"Read so.": "info", "Check.": "warning", "Stop.": "serious", "And check.": "warning"}
    notices = tuple(Notice("any", text, severity=severity) for text, severity in severities.items())
    result = replace(fit(survey), warnings=notices * 2)
    ranked = ["! Serious: Stop.", "! Check.", "! And check.", "Note: Read so."]
    assert repr(result).splitlines()[-4:] == ranked
    assert re.findall("<li>(.*?)</li>", result._repr_html_()) == ranked


def test_requests_past_a_limit_are_refused(survey, fit):
    many = pd.DataFrame({"q": np.arange(3000) % (limits.LEVELS + 1)}).astype("category")
    for call in (
        lambda: fit(survey, k=limits.SEGMENTS + 1),
        lambda: bs.LatentClass(ITEMS).search(survey, k=range(1, 10**12)),
        lambda: bs.LatentClass(ITEMS).fit(survey, k=2, starts=10**9),
        lambda: bs.LatentClass(range(limits.COLUMNS + 1)),
        lambda: bs.Gaussian(range(limits.FULL_COVARIANCE_COLUMNS + 1), "full"),
        lambda: fit(many, bs.Categorical(["q"])),
    ):
        with pytest.raises(bs.DataError, match="past the limit"):
            call()


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("segments", [False, True])
def test_skewed_errors_of_one_regression_are_called_a_shape(fit, rows, segments):
    rng = np.random.default_rng(3)
    person = np.arange(600).repeat(rows)
    x, slope = rng.normal(size=len(person)), 1 - 2 * segments * (person % 2)
    table = pd.DataFrame({"id": person, "x": x, "y": slope * x + rng.gamma(1.5, size=len(x))})
    data, tasks = (table, None) if rows == 1 else (None, table)
    found = fit(data, bs.Regression("y", ["x"]), tasks=tasks)
    assert ("shape_only" in codes(found)) != segments


def test_odd_names_and_counts_for_a_result_are_refused(survey, fit):
    found = fit(survey)
    for mapping in ({1: None}, {1: ["a"]}, [1, 2]):
        with pytest.raises(bs.DataError, match="name"):
            found.rename(mapping)
    with pytest.raises(bs.DataError, match="whole number"):
        found.typical(2.5)


def test_rows_sorted_under_the_same_index_are_not_compared(survey, fit):
    with pytest.raises(bs.DataError, match="different orders"):
        bs.compare(fit(survey), fit(survey.sort_values("x", ignore_index=True)))
    assert bs.compare(fit(survey), fit(survey.sort_values("x"))).table["agreement"].item() == 1
    assert bs.compare(fit(survey), fit(survey.assign(x=-survey["x"]))).table["agreement"].item() == 1
