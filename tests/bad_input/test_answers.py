"""Awkward answers: how they are coded, what marks a gap, and what is no answer at all."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.data.missing_codes import find_sentinels

ITEMS = list("abcdef")


def said(result):
    return " ".join(result.warnings)


@pytest.mark.parametrize(
    "recode",
    [
        lambda x: x + 1,
        lambda x: 2 * x - 1,
        lambda x: x.astype(float),
        lambda x: x.astype(bool),
        lambda x: x.astype("Int64"),
        lambda x: x.astype("boolean"),
        lambda x: x.astype("int8[pyarrow]"),
        lambda x: x.map({0: "no", 1: "yes"}).astype("string[pyarrow]"),
        lambda x: x.map({0: "0.0", 1: "1"}),
        lambda x: x.map({0: "zero", 1: 1}),
        lambda x: pd.Categorical.from_codes(x, ["no", "yes", "unused"]),
    ],
)
def test_any_coding_gives_the_same_fit(survey, fit, same, recode):
    plain, recoded = fit(survey), fit(survey[ITEMS].apply(recode))
    assert recoded.n_parameters == plain.n_parameters == 13
    same(plain, recoded)
    same(plain, fit(survey[ITEMS].apply(recode), *ITEMS))


def test_codes_with_holes_are_three_levels(survey, fit):
    survey["a"] = survey["region"].map({"north": 1, "south": 2, "east": 5})
    assert fit(survey).n_parameters == fit(survey, *ITEMS).n_parameters == 15


def test_spellings_of_one_answer_are_one_level(survey, fit, same):
    spelled = np.where(survey["a"], np.resize(["Yes", "yes", " YES ", "Yes\u00a0"], 300), "no")
    same(fit(survey), fit(survey.assign(a=spelled)))


@pytest.mark.parametrize("token", ["NA", " ", "#N/A", "#NULL!", "."])
@pytest.mark.parametrize("column", ["a", "x"])
def test_missing_tokens_among_numbers(survey, fit, same, tmp_path, token, column):
    gaps = survey.index % 9 == 0
    written = survey.assign(**{column: survey[column].astype("str").mask(gaps, token)})
    written.to_csv(tmp_path / "survey.csv", index=False)
    clean = fit(survey.assign(**{column: survey[column].mask(gaps)}), *ITEMS, "x")
    same(clean, fit(bs.read(tmp_path / "survey.csv"), *ITEMS, "x"))
    same(clean, fit(written, *ITEMS, "x"))
    assert token == " " or token in bs.column_types(tmp_path / "survey.csv").reason[column]


@pytest.mark.parametrize("answer", ["None", "N/A"])
def test_none_stays_a_nominal_answer(survey, fit, tmp_path, answer):
    survey.replace({"east": answer}).to_csv(tmp_path / "survey.csv", index=False)
    assert answer in set(fit(bs.read(tmp_path / "survey.csv"), *ITEMS, "region").summary()["level"])


@pytest.mark.parametrize(
    "write",
    [
        lambda x: f"{x:.1f}".replace(".", ","),
        lambda x: f"${x * 100:,.0f}",
        lambda x: f"{x}%",
        lambda x: f"{x * 100:,.2f} €".replace(",", " ").replace(".", ","),
    ],
)
def test_numbers_stored_as_text(survey, fit, same, write):
    same(fit(survey, "x", "y"), fit(survey.assign(x=survey["x"].map(write)), "x", "y"))


def test_an_ambiguous_decimal_mark_is_refused(survey, fit):
    with pytest.raises(bs.DataError, match=r"'x'.*decimal mark"):
        fit(survey.assign(x=survey["x"].map("{:.3f}".format).str.replace(".", ",")), "x", "y")


def test_a_stray_word_does_not_turn_numbers_into_labels(survey, fit, same):
    worded = survey.assign(age=survey["age"].astype(object).mask(survey.index < 3, "refused"))
    for call in (
        lambda: fit(worded, covariates=["age"]),
        lambda: bs.segment(worded, ["a", "age"], k=2),
        lambda: bs.LatentClass(["a", "age"]).fit(worded, k=2),
    ):
        with pytest.raises(bs.DataError, match=r"'age'.*'refused'.*missing="):
            call()
    gaps = survey.assign(age=survey["age"].mask(survey.index < 3))
    same(fit(gaps, covariates=["age"]), fit(worded, covariates=["age"], missing=["Refused"]))


def test_lists_of_ticks_are_not_decimals(survey, fit):
    survey["ticks"] = np.resize(["1", "1,3", "2,3", "3", "1,2", "2"], 300)
    assert bs.column_types(survey).family["ticks"] == "Categorical"
    with pytest.raises(bs.DataError, match="lists ticks"):
        fit(survey, bs.Gaussian(["ticks", "x"]))
    survey["halves"] = np.resize(["1", "1,5", "2,5", "3", "5", "4,5"], 300)
    assert fit(survey, bs.Gaussian(["halves"]), k=1).params["mean"].item() == pytest.approx(17.5 / 6, 1e-3)


@pytest.mark.parametrize("code", [8, 9, 98, 99, -99, -1])
def test_a_code_beyond_a_short_scale_is_refused(survey, fit, same, code):
    rating = 1 + survey[list("abcd")].sum(axis=1)
    coded = survey.assign(q=rating.mask(survey.index < 4, code))
    for family in (bs.Categorical(["q"]), bs.Gaussian(["q"]), "q"):
        with pytest.raises(bs.DataError, match=rf"'q'.*missing={{'q': \[{code}\]}}"):
            fit(coded, family, "x")
    same(fit(survey.assign(q=rating.mask(survey.index < 4)), "q", "x"), fit(coded, "q", "x", missing=[code]))
    assert fit(coded, bs.Categorical(["q"]), "x", missing={"q": []}).n_parameters == 15


@pytest.mark.parametrize("code", [999, -99, 9999, -1])
def test_a_code_far_outside_a_metric_column_is_refused(survey, fit, code):
    survey.loc[:4, "age"] = code
    for call in (lambda: fit(survey, "age", "x"), lambda: fit(survey, covariates=["age"])):
        with pytest.raises(bs.DataError, match=r"'age'.*missing="):
            call()


@pytest.mark.parametrize(
    "values",
    [[*range(18, 86), 99], range(11), range(1, 10), [-1, 0, 1], [-2, -1, 1, 2], range(-3, 4), range(90, 101)],
)
def test_plausible_values_are_data(survey, fit, values):
    assert fit(survey.assign(q=np.resize(list(values), 300)), *ITEMS, "q").n_respondents == 300


def test_one_list_of_codes_says_where_it_blanks_real_answers(survey, fit):
    assert "blanks 8, 9 in column 'visits'" in said(fit(survey, *ITEMS, "visits", missing=[8, 9, 99]))


def test_a_list_of_codes_never_applies_to_ids_or_weights(survey, fit):
    result = fit(survey.assign(id=range(300), w=np.resize([9, 1], 300)), id="id", weights="w", missing=[9])
    assert 9 in result.labels.index


@pytest.mark.parametrize("tick", [1, "Selected"])
def test_a_blank_is_an_unticked_box(survey, fit, same, tick):
    ticks = survey[ITEMS].map(lambda x: tick if x else None)
    plain, ticked = fit(survey), fit(ticks, *ITEMS)
    same(plain, ticked)
    assert f"{(survey[ITEMS].sum(axis=1) == 0).sum()} respondents ticked nothing" in said(ticked)
    same(plain.membership[:1], ticked.predict_proba(ticks[:1]))
    same(plain, ticked.predict_proba(survey))


def test_people_who_were_not_asked_have_no_ticks(survey, fit, same):
    asked = survey.index >= 50
    ticks = survey[ITEMS].where(survey[ITEMS] == 1)[asked].reindex(survey.index)
    expected = fit(survey[ITEMS][asked].reindex(survey.index))
    same(expected, bs.segment(ticks.assign(saw=asked), asked="saw", k=2, method="em"))
    ticks[~asked] = 9
    same(expected, fit(ticks, missing=[9]))


def test_constant_and_empty_columns_are_set_aside(survey, fit, same):
    survey = survey.assign(one=3, none=np.nan, word="same", nothing=None)
    idle = ["one", "none", "word", "nothing"]
    for families in (idle, [bs.Categorical(idle)], [bs.Gaussian(idle[:2])], [bs.Poisson(idle[:2])]):
        result = fit(survey, bs.Categorical(ITEMS), *families)
        assert "Set aside" in said(result) and "'one'" in said(result)
        same(fit(survey), result)


@pytest.mark.parametrize(
    "values",
    [
        np.arange(300),
        [f"R_{i:x}" for i in range(300)],
        [f"{i * 7919 % 100000:05}" for i in range(300)],
        10**10 + np.random.default_rng(0).integers(10**9, size=300),
        pd.date_range("2024-01-01", periods=300),
        np.resize(["2024-01-05", "2024-01-06", "2024-01-07"], 300),
        [f"person{i % 40}@example.org" for i in range(300)],
        [f"I liked it for reason {i}" for i in range(300)],
    ],
)
def test_what_is_no_answer_is_refused_if_named_and_otherwise_left_out(survey, fit, same, values):
    data = survey[ITEMS].assign(extra=values)
    for call in (lambda: fit(data, *data.columns), lambda: bs.segment(data, list(data.columns))):
        with pytest.raises(bs.DataError, match="'extra'"):
            call()
    result = bs.segment(data, k=2, method="em")
    assert "Left out" in said(result) and "'extra'" in said(result)
    same(fit(survey), result)


@pytest.mark.parametrize(
    ("family", "value"),
    [(bs.Gaussian, np.inf), (bs.Categorical, -np.inf), (bs.Poisson, -2), (bs.Poisson, 1.5), (str, np.inf)],
)
def test_impossible_numbers_are_refused(survey, fit, family, value):
    survey["visits"] = survey["visits"].astype(float).mask(survey.index == 17, value)
    with pytest.raises(bs.DataError, match=r"'visits'.*17"):
        fit(survey, family("visits"), "a")


def test_all_problems_are_reported_together(survey, fit):
    survey.loc[0, ["x", "a", "age"]] = np.inf, 9, 999
    with pytest.raises(bs.DataError) as error:
        fit(survey, *ITEMS, "x", covariates=["age"])
    assert all(repr(name) in str(error.value) for name in ("x", "a", "age"))
    with pytest.raises(bs.DataError) as error:
        fit(survey.assign(who=range(300)), *ITEMS, "x", "who", "absent")
    assert all(repr(name) in str(error.value) for name in ("x", "a", "who", "absent"))


@pytest.mark.parametrize(
    ("answers", "codes"),
    [
        (np.arange(1, 6), [-3, -2, -1]),
        (np.arange(1, 6), [-77]),
        (np.linspace(0, 99, 200) ** 2, [-1]),
        (np.arange(18, 66), [99]),
        (np.arange(10_000, 200_000, 1000), [99999]),
    ],
)
def test_other_usual_codes_are_refused(survey, fit, answers, codes):
    survey["q"] = np.r_[np.resize(codes, 30), np.resize(answers, 270)]
    with pytest.raises(bs.DataError, match=re.escape(f"missing={{'q': {codes}}}")):
        fit(survey, "q", "x")


def test_bands_made_with_cut_are_ratings(survey, fit, same):
    bands = pd.cut(survey["x"], 4)
    same(fit(survey.assign(x=bands), *ITEMS, "x"), fit(survey.assign(x=bands.cat.codes + 1), *ITEMS, "x"))


@pytest.mark.parametrize("mark", [1, "x", "Yes"])
def test_a_tick_box_may_be_a_covariate_a_predictor_or_an_outcome(survey, fit, same, mark):
    boxed = survey.assign(a=survey["a"].map({1: mark}))
    for families, covariates in (
        ([bs.Categorical(list("bcd"))], ["a"]),
        ([bs.Regression("x", ["a"]), "b", "c"], []),
        ([bs.Regression("a", ["age"]), "b", "c", "d"], []),
    ):
        with pytest.warns(bs.SegmentationWarning, match="A blank means not ticked in column 'a'"):
            ticked = fit(boxed, *families, covariates=covariates)
        same(ticked, fit(survey, *families, covariates=covariates, categorical=["a"]), 1e-4)
        same(ticked.membership[:9], ticked.predict_proba(boxed[:9]))


def test_a_code_among_ordered_categories_is_refused(survey, fit):
    survey["rating"] = pd.Categorical(np.resize([1, 2, 3, 4, 5, 99], 300), ordered=True)
    for method in (bs.LatentClass, bs.KCentroids):
        with pytest.raises(bs.DataError, match=r"'rating'.*99.*missing="):
            method(["rating", "x"]).fit(survey, k=2)


def test_a_slip_does_not_turn_a_rating_into_labels(survey):
    survey["rating"] = ["x", *np.resize([1, 2, 3, 4, 5], 299).tolist()]
    with pytest.raises(bs.DataError, match="'rating' has words among its numbers: 'x'"):
        bs.KCentroids(["rating", "y"]).fit(survey, k=2)
    assert "rating" in bs.KCentroids(["rating", "y"], missing=["x"]).fit(survey, k=2).centroids
    assert "rating: x" in bs.KCentroids(["rating", "y"], categorical=["rating"]).fit(survey, k=2).centroids


def test_names_may_be_numpy_integers(survey, fit, same):
    numbered = survey[["x", "y", "age"]].set_axis(np.arange(3), axis=1)
    x, y, age = np.arange(3)
    same(
        fit(numbered, bs.Regression(x, [y]), weights=age),
        fit(survey, bs.Regression("x", ["y"]), weights="age"),
    )


@pytest.mark.parametrize(("yes", "no"), [("Checked", "Unchecked"), ("Selected", "Not selected"), ("x", None)])
def test_whatever_ticks_a_box_also_says_who_was_asked(survey, fit, same, yes, no):
    asked = survey.index >= 50
    family = bs.Categorical(ITEMS, asked="saw")
    same(fit(survey.assign(saw=asked), family), fit(survey.assign(saw=np.where(asked, yes, no)), family))


@pytest.mark.parametrize(
    ("counts", "codes"),
    [
        ({1: 50, 2: 50, 3: 50, 4: 50, 5: 50, 6: 50, 7: 50, 8: 5, 9: 5}, []),
        ({1: 50, 2: 50, 3: 50, 4: 50, 5: 50, 6: 50, 8: 5, 9: 5}, [8, 9]),
        ({0: 200, 1: 90, 2: 30, 3: 10, 4: 2, 8: 1}, []),
        ({0: 200, 1: 90, 2: 30, 3: 10, 4: 2, 99: 1}, [99]),
        ({-9: 2} | dict.fromkeys(range(60), 5), []),
        ({-9: 3} | dict.fromkeys(range(60), 5), [-9]),
        (dict.fromkeys(range(18, 66), 5) | {99: 9}, []),
        (dict.fromkeys(range(18, 66), 5) | {99: 30}, [99]),
        (dict.fromkeys(range(18, 91), 5) | {99: 30}, []),
        (dict.fromkeys(range(0, 600, 10), 5) | {999: 1}, []),
        (dict.fromkeys(range(0, 400, 10), 5) | {999: 1}, [999]),
        ({-1: 20} | dict.fromkeys(range(11), 20), [-1]),
        ({-1: 20} | dict.fromkeys(range(4), 20), []),
    ],
)
def test_where_a_code_ends_and_an_answer_begins(counts, codes):
    values, counts = np.array(list(counts.items()), float).T
    assert find_sentinels(values, counts, scale=True, metric=True) == codes
