"""Awkward respondents, covariates, weights, ids and joins."""

import random

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

ITEMS = list("abcdef")


def said(result):
    return " ".join(result.warnings)


def test_a_respondent_without_answers_keeps_the_prior(survey, fit):
    result = fit(survey.reindex(range(310)))
    assert result.n_respondents == 300 and result.bic == pytest.approx(fit(survey).bic)
    np.testing.assert_allclose(result.membership.loc[305], result.sizes)
    assert "10 respondents gave no answers" in said(result)


def test_a_missing_covariate_keeps_the_respondent(survey, fit):
    survey.loc[:6, ["age", "region"]] = None
    result = fit(survey, covariates=["age", "region"])
    assert result.n_respondents == 300 and "'age' is missing for 7 respondents" in said(result)


def test_a_coded_covariate_is_read_as_column_types_says(survey, fit, same):
    coded = survey.assign(region=survey["region"].map({"north": 1, "south": 2, "east": 3}))
    numeric = fit(coded.rename(columns={"region": "q9"}), covariates=["q9"])
    assert "categorical=" in said(numeric) and numeric.n_parameters == 14
    same(numeric, fit(coded, covariates=["region"], types={"region": "metric"}))
    worded = fit(survey, covariates=["region"])
    same(worded, named := fit(coded, covariates=["region"]))
    assert "taken as codes" in said(named)
    same(worded, fit(coded, covariates=["region"], categorical=["region"]))
    same(worded, fit(coded.astype({"region": "category"}), covariates=["region"]))
    waves = survey["region"].map({"north": "2024-01-01", "south": "2024-06-01", "east": "2025-01-01"})
    same(worded, fit(survey.assign(wave=waves), covariates=["wave"], categorical=["wave"]))


def test_a_separating_covariate_has_finite_estimates(survey, fit):
    survey["group"] = fit(survey).labels.astype("str") + "x"
    table = fit(survey, covariates=["group"]).summary()
    assert np.isfinite(table[["estimate", "se"]]).all(axis=None) and table["estimate"].abs().max() < 20


def test_aliased_covariates_are_set_aside(survey, fit):
    dummies = pd.get_dummies(survey["region"])
    result = fit(survey.join(dummies).assign(one=1), covariates=[*dummies, "one"])
    assert said(result).count("set aside") == 2 and result.n_parameters == 15


def test_the_scale_of_weights_changes_nothing(survey, fit):
    weights = np.random.default_rng(0).lognormal(0, 0.5, 300)
    small, large = (fit(survey.assign(w=weights * scale), weights="w") for scale in (1, 2e5))
    assert large.bic == pytest.approx(small.bic)
    np.testing.assert_allclose(large.summary()["se"], small.summary()["se"], rtol=1e-3)


@pytest.mark.parametrize("role", ["weights", "frequency"])
def test_a_zero_weight_is_scored_but_not_fitted(survey, fit, same, role):
    survey.loc[:9, "x"] += 40
    result = fit(survey.assign(w=1 * (survey.index >= 10)), *ITEMS, "x", **{role: "w"})
    rest = fit(survey[10:], *ITEMS, "x")
    assert result.n_respondents == 290
    same(result, rest.predict_proba(survey), 1e-4)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "heavy"])
def test_an_impossible_weight_is_refused(survey, fit, weight):
    with pytest.raises(bs.DataError, match="'w'"):
        fit(survey.assign(w=[weight] + [1.5] * 299), weights="w")


def test_duplicates_are_refused(survey, fit):
    for ids in ([5, *range(299)], ["5 ", *map(str, range(299))], ["5", *range(299)]):
        with pytest.raises(bs.DataError, match=r"repeats.*5"):
            fit(survey.assign(id=ids), id="id")
    with pytest.raises(bs.DataError, match="several columns named 'a'"):
        fit(survey.rename(columns={"x": "a"}))


@pytest.mark.parametrize(
    "index",
    [np.arange(300)[::-1], np.zeros(300, int), pd.MultiIndex.from_product([range(100), list("xyz")])],
)
def test_results_stay_aligned_with_any_index(survey, fit, same, index):
    data = survey.set_axis(index)
    result = bs.segment(data, [*ITEMS, "x"], covariates=["age"], k=2, method="em")
    assert result.labels.index.equals(data.index) and result.predict(data).index.equals(data.index)
    same(fit(survey, *ITEMS, "x", covariates=["age"]), result)
    assert len(result.typical(3)) == 6


@pytest.mark.parametrize("as_id", [str, float, "{:04}".format, " {} ".format, "{}.0".format])
def test_ids_match_across_types(fit, same, as_id):
    people, tasks = bs.datasets.coffee(120), bs.datasets.coffee_maxdiff(120)
    plain = fit(people, "channel", bs.MaxDiff(), tasks=tasks)
    for own in (people, people.astype({"id": "str"})):
        same(plain, fit(own, "channel", bs.MaxDiff(), tasks=tasks.assign(id=tasks["id"].map(as_id))))


def test_people_in_one_table_only_are_kept(fit):
    people, tasks = bs.datasets.coffee(120), bs.datasets.coffee_maxdiff(120)
    result = fit(people[:100], "channel", bs.MaxDiff(), tasks=tasks[tasks["id"] > 5])
    assert list(result.labels.index) == list(range(1, 121))
    assert "20 respondents" in said(result) and "5 respondents" in said(result)
    with pytest.raises(bs.DataError, match="No id"):
        fit(people, "channel", bs.MaxDiff(), tasks=tasks.assign(id=tasks["id"] + 1000))


def test_inputs_and_random_state_are_untouched(tmp_path):
    people, tasks = bs.datasets.coffee(100), bs.datasets.coffee_maxdiff(100)
    before = people.copy(deep=True), tasks.copy(deep=True)
    states = random.getstate(), np.random.get_state()[1].tobytes()  # noqa: NPY002
    result = bs.segment(people, tasks=tasks, k=2, starts=3, missing=[99], weights="weight")
    result.predict(people, tasks=tasks), result.simulate(5), result.write(tmp_path / "out.csv")
    assert people.equals(before[0]) and tasks.equals(before[1]) and not people.attrs
    assert states == (random.getstate(), np.random.get_state()[1].tobytes())  # noqa: NPY002
    people.loc[:, "cups"] = 0
    assert result.typical()["cups"].any()


@pytest.mark.parametrize(
    "data", [pd.DataFrame(columns=ITEMS), np.zeros((5, 6)), {"a": [1]}, "survey.csv", None]
)
def test_what_is_no_table_of_respondents_is_refused(fit, data):
    with pytest.raises(bs.DataError):
        fit(data)


def test_polars_and_arrow_tables(survey, fit, same):
    import pyarrow as pa

    polars = pytest.importorskip("polars")
    for table in (polars.from_pandas(survey), pa.Table.from_pandas(survey)):
        same(fit(survey), bs.segment(table, ITEMS, k=2, method="em"))
