"""The codebook goes out to a spreadsheet, comes back edited, and is obeyed."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.results import storage
from tests.support.questionnaires import RATINGS, TICKS, joined_ticks, questionnaire

pytestmark = pytest.mark.filterwarnings("ignore::bayesseg.SegmentationWarning")
QUICK = {"k": 3, "method": "em", "starts": 8}
METALS = ["tin", "=bronze", "silver | steel", "gold", "platinum"]


@pytest.fixture
def data():
    data = joined_ticks(questionnaire(400)[0], ";")
    rng = np.random.default_rng(1)
    data[["R1", "R2", "R3"]] = rng.random((len(data), 3)).argsort(axis=1) + 1
    data[" tier "] = rng.choice(METALS, len(data))
    return data.join(pd.get_dummies(rng.choice(["N", "S", "W"], len(data)), "area", dtype=int))


def same(first, second):
    np.testing.assert_allclose(first.membership, second.membership, atol=1e-5)


@pytest.mark.parametrize("suffix", [None, ".csv", ".xlsx"])
def test_an_unedited_codebook_changes_nothing(data, suffix, tmp_path):
    codebook = table = bs.column_types(data)
    if suffix:
        bs.write(table, codebook := tmp_path / f"codebook{suffix}")
    same(bs.segment(data, codebook=codebook, **QUICK), bs.segment(data, **QUICK))
    again = bs.column_types(data, codebook=codebook)
    pd.testing.assert_frame_equal(again.drop(columns="reason"), table.drop(columns="reason"))


def test_it_survives_pandas_and_a_fit_gives_it_back(data, tmp_path):
    bs.column_types(data).to_csv(tmp_path / "codebook.csv", sep=";")
    fit = bs.segment(data, codebook=pd.read_csv(tmp_path / "codebook.csv", sep=";"), **QUICK)
    same(fit, bs.segment(data, codebook=tmp_path / "codebook.csv", **QUICK))
    fit.save(tmp_path / "fit.nc", respondents=False)
    saved = bs.load(tmp_path / "fit.nc").types
    pd.testing.assert_frame_equal(saved, fit.types)
    same(bs.segment(data, codebook=saved, **QUICK), fit)


def test_edits_give_the_model_written_out(data, tmp_path):
    data["w"] = np.resize([0.5, 1, 2], len(data))
    data.loc[:30, "Q1_1"] = 6
    table = bs.column_types(data)
    table.loc[["Q2", "R1", "R2", "R3", "Q1_8"], "role"] = "Profile"
    table.loc[[" tier ", "D1"], "role"] = "basis"
    table.loc["w", "role"] = "weight"
    table.loc["Q1_1", ["missing", "order"]] = "6", ""
    table.loc["Q1_2", "type"] = "nominal"
    table.loc["Q1_3", "family"] = "Gaussian"
    table.loc[" tier ", "order"] = 'tin | =bronze | "silver | steel" | gold | platinum'
    bs.write(table, tmp_path / "codebook.xlsx")
    ratings = bs.Ordinal(["Q1_1", *RATINGS[3:7], " tier "], levels={" tier ": METALS})
    families = [ratings, bs.Categorical("Q1_2"), bs.Gaussian(["Q1_3", "D1"])]
    model = bs.LatentClass(families, weights="w", missing={"Q1_1": [6]})
    same(bs.segment(data, codebook=tmp_path / "codebook.xlsx", **QUICK), model.fit(data, k=3, starts=8))


@pytest.mark.parametrize("method", ["em", "kcentroids", "hierarchical"])
def test_every_method_its_profile_and_its_scorer_obey(data, method):
    data.loc[:30, ["Q1_1", "S2"]] = 99
    table = bs.column_types(data)
    assert table.missing[["Q1_1", "S2"]].tolist() == ["99", "99"]
    table.loc[["Q1_8", "D2"], "role"] = "ignore"
    table.loc[" tier ", "order"] = 'tin | =bronze | "silver | steel" | gold | platinum'
    fit = bs.segment(data, codebook=table, k=3, method=method)
    assert {"Q1_1", "Q2: Fig", "R1"} <= set(fit.columns) and not {"Q1_8", "S1"} & set(fit.columns)
    levels = bs.profile(fit).table.reset_index().dropna(subset="level").groupby("variable")["level"].unique()
    assert (
        list(levels[" tier "]) == METALS
        and 99 not in levels["S2"]
        and sorted(levels["area"]) == ["N", "S", "W"]
    )
    assert not {"D2", "Q1_8", "Q2", "area_N"} & set(bs.profile(fit).tests.index)
    assert (fit.predict(data) == fit.labels).mean() > 0.999


def test_an_answer_beside_the_scale_can_count(data):
    unfamiliar = np.random.default_rng(2).random((len(data), 8)) < 0.2
    data[RATINGS] = data[RATINGS].astype(object).mask(unfamiliar, "Don't know")
    table = bs.column_types(data)
    table.loc[RATINGS, "apart"] = "Don't know"
    table.loc[["Q2", "R1", "R2", "R3"], "role"] = "ignore"
    model = bs.LatentClass([bs.Ordinal(RATINGS, apart=["Don't know"])])
    same(bs.segment(data, codebook=table, **QUICK), model.fit(data, k=3, starts=8))


def test_options_come_before_the_codebook(data):
    table = bs.column_types(data)
    fit = bs.segment(data, RATINGS[:4], codebook=table, types={"Q1_1": "nominal"}, **QUICK)
    assert set(fit.columns) == set(RATINGS[:4]) and fit.types.family["Q1_1"] == "Categorical"
    assert fit.types.role["Q1_5"] == "profile"


@pytest.mark.parametrize(
    ("row", "heading", "cell", "message"),
    [
        ("Q1_1", "role", "base", "role 'base'"),
        ("Q1_1", "type", "likert", "type 'likert'"),
        ("Q1_1", "order", "1 | 2 | 3", "'Q1_1'"),
        ("Q1_1", "filter", "S9", "'S9'"),
        ("D1", "apart", "170", "no rating"),
        ("S1", "role", "id", "role 'id'"),
        ("RespID", "role", "basis", "ids"),
        ("Q9", "role", "basis", "'Q9', which is not in the data"),
    ],
)
def test_a_faulty_edit_is_refused(data, row, heading, cell, message):
    table = bs.column_types(data)
    table.loc[row, heading] = cell
    with pytest.raises(bs.DataError, match=message):
        bs.segment(data, codebook=table, **QUICK)


def test_the_survey_is_no_codebook(data):
    with pytest.raises(bs.DataError, match="no codebook"):
        bs.segment(data, codebook=data)


@pytest.mark.parametrize("name", ["id", "user_id", "CustomerID", "person_id", "Kundennummer", "id_cliente"])
@pytest.mark.parametrize("columns", [None, ["total", "items"]])
def test_orders_are_not_taken_for_customers(name, columns):
    rng = np.random.default_rng(0)
    orders = pd.DataFrame({"order_id": range(500), name: rng.integers(5001, 5101, 500)})
    orders = orders.assign(total=rng.lognormal(3, 1, 500).round(2), items=rng.poisson(2, 500))
    with pytest.raises(bs.DataError, match=rf"{name}' repeats.*rfm"):
        bs.segment(orders, columns, k=1)
    assert bs.segment(orders, columns, types={name: "ignore"}, k=1, method="em").n_respondents == 500


def test_a_tasks_own_columns_are_no_survey_answers():
    data, _ = questionnaire(120)
    tasks = bs.datasets.coffee_choices(120)
    picks = (tasks.chosen.to_numpy().reshape(120, 8, 3).argmax(axis=2) + 1).T
    data = data.assign(id=range(1, 121), **{f"Q9_{i}": pick for i, pick in enumerate(picks)})
    fit = bs.segment(data, tasks=tasks, **QUICK)
    assert set(fit.columns) == {*RATINGS, *TICKS} and set(fit.types.type.filter(like="Q9")) == {"task"}
    with pytest.raises(bs.DataError, match="'Q9_1' holds the responses"):
        bs.segment(data, ["Q1_1", "Q9_1"], tasks=tasks)


def test_previews_and_spam_are_scored_but_not_fitted(tmp_path):
    data, _ = questionnaire(300)
    status = ["Survey Preview"] * 30 + ["Spam"] * 5 + ["IP Address"] * 265
    export = data.assign(StartDate="2026-01-02", ResponseId=[f"R_{i}x" for i in range(300)], Status=status)
    export.loc[:34, RATINGS] = 1
    fit = bs.segment(export, **QUICK)
    assert fit.n_respondents == 265 and len(fit.labels) == 300
    np.testing.assert_allclose(fit.membership[35:], bs.segment(data[35:], **QUICK).membership, atol=1e-4)
    np.testing.assert_allclose(bs.profile(fit, "D1").table.total, data.D1[35:].mean())


def test_an_na_in_a_file_can_count_as_an_answer(tmp_path):
    data, _ = questionnaire(200)
    data[RATINGS] = data[RATINGS].astype(object).mask(np.random.default_rng(0).random((200, 8)) < 0.3, "N/A")
    data.to_csv(path := tmp_path / "survey.csv", index=False)
    table = bs.column_types(path)
    assert table.missing["Q1_1"] == "N/A"
    table.loc[RATINGS, "apart"] = "N/A"
    fit = bs.segment(path, codebook=table, k=1, method="em")
    np.testing.assert_allclose(fit.params.apart_probability[0], (data[RATINGS] == "N/A").mean(), atol=0.01)


def test_a_households_id_may_repeat():
    data, _ = questionnaire(200)
    fit = bs.segment(data.assign(household_id=np.arange(200) // 2), **QUICK)
    assert set(fit.columns) == {*RATINGS, *TICKS}


def test_a_codebook_under_a_title_is_read(data, tmp_path):
    table = bs.column_types(data)
    table.loc["Q1_1", "role"] = "profile"
    (tmp_path / "codebook.csv").write_text("Codebook, wave 1\n\n" + table.to_csv(), "utf-8")
    assert bs.column_types(data, codebook=tmp_path / "codebook.csv").role.equals(table.role)


def test_one_persons_word_in_a_box_is_not_saved(tmp_path):
    data, _ = questionnaire(300)
    data.insert(2, "S3", np.where(np.arange(300) < 200, "Yes", "No"))
    data[TICKS] = data[TICKS].where((data[TICKS] == 1) & (data[["S3"]].to_numpy() == "Yes"))
    data["Q2_7"] = pd.Series({0: "Quince"})
    combined = bs.prepare(data, combine={"other": ["Q2_6", "Q2_7"]})
    for fit in (bs.segment(data, **QUICK), bs.segment(combined, [*RATINGS, "other"], **QUICK)):
        fit.save(tmp_path / "fit.nc", respondents=False)
        assert "quince" not in json.dumps(storage.read(tmp_path / "fit.nc")[0]).casefold()
