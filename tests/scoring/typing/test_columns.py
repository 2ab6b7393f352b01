"""How a tool reads its candidate columns, and what it keeps of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.scoring.typing.questions import NumericQuestion

FORMAT_1 = Path(__file__).parents[2] / "saved_files" / "version_1"


@pytest.fixture(scope="module")
def data(people):
    return people.assign(
        rating=people["origin_matters"].cat.codes.clip(0) + 1,
        region=people["id"] % 5 + 1,
        size=np.array([0.25, 0.5, 1.5])[np.digitize(people["cups"], [7, 12])],
        price=39_800 + people["id"] * 7 % 300,
    )


def tool_of(fit, names, **options):
    return bs.typing_tool(fit, questions=len(names), include=names, longest=len(names), folds=2, **options)


def readings(tool):
    def reading(question):
        if isinstance(question, NumericQuestion):
            return "number"
        return "unordered" if question.scale is None else "ordered"

    return {question.name: reading(question) for question in tool.card.survey}


@pytest.fixture(scope="module")
def categorical_fit(data):
    columns = ["rating", "likes_new_things", "size", "region", "channel"]
    return bs.LatentClass([bs.Categorical(columns)]).fit(data, k=2, starts=1)


def test_answers_modelled_as_categorical_keep_their_order_unless_they_are_codes(categorical_fit):
    assert readings(tool_of(categorical_fit, categorical_fit.columns)) == {
        "rating": "ordered",
        "likes_new_things": "ordered",
        "size": "ordered",
        "region": "unordered",
        "channel": "unordered",
    }


def test_the_fits_family_beats_what_the_values_suggest(data):
    fit = bs.LatentClass([bs.Gaussian(["price", "rating"]), bs.Ordinal(["region"])]).fit(data, k=2, starts=1)
    found = readings(tool_of(fit, ["price", "rating", "region", "size"]))
    assert found == {"price": "number", "rating": "ordered", "region": "ordered", "size": "number"}


def test_types_overrule_the_fit_and_the_values(categorical_fit, data):
    points = ("Takeaway", "Cafe", "At home")
    types = {"rating": "nominal", "region": "metric", "channel": points, "price": "metric"}
    tool = tool_of(categorical_fit, list(types), types=types)
    assert list(readings(tool).values()) == ["unordered", "number", "ordered", "number"]
    assert tuple(tool.points.loc["channel"].index) == points
    assert not categorical_fit.study.roles.types
    assert readings(tool_of(categorical_fit, ["price"])) == {"price": "number"}
    with pytest.raises(bs.DataError, match="types= names 'prize'"):
        tool_of(categorical_fit, ["price"], types={"prize": "metric"})


def test_numbers_taken_as_codes_are_pointed_out(categorical_fit, data):
    with pytest.warns(bs.SegmentationWarning, match="'state' were taken as codes"):
        tool_of(categorical_fit, ["state"], data=data.assign(state=data["region"]))


def test_a_tool_keeps_its_variables_without_anyones_numbers(data, tmp_path):
    fit = bs.KCentroids(["rating", "size", "spend"]).fit(data, k=2, starts=1)
    tool = tool_of(fit, ["size", "rating", "brand"])
    tool.save(tmp_path / "tool.nc")
    kept = bs.load(tmp_path / "tool.nc").variables
    assert kept == tool.variables
    assert [(variable.name, variable.type) for variable in kept] == [
        ("size", "discrete"),
        ("rating", "rating"),
        ("brand", "nominal"),
    ]
    assert kept[0].labels == ()
    assert all(variable.span is None for variable in kept)


def test_a_number_of_a_format_1_fit_stays_a_number_whatever_it_looks_like():
    folder = FORMAT_1 / "family_gaussian_diagonal"
    fit = bs.load(folder / "result.nc")
    name = fit.columns[0]
    like_dates = pd.concat([pd.read_parquet(folder / "data.parquet")] * 20, ignore_index=True)
    like_dates["id"] = like_dates.index
    like_dates[name] = 20240101 + np.arange(len(like_dates)) % 28
    assert bs.column_types(like_dates).loc[name, "type"] == "date"
    assert readings(tool_of(fit, [name], data=like_dates)) == {name: "number"}
