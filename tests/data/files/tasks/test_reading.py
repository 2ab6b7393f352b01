import csv

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from bayesseg.base.errors import DataError
from bayesseg.base.notice import SegmentationWarning
from bayesseg.data.files import read, read_tasks

CHO = "007 1 2 2 1\n35\n2 1\n1 2\n2 0\n3 9\n2 1\n2 1\n1 2\n0 0\n8 1 2 1 0\n41\n2 1\n1 1\n2 2\n2 5\n"
DESIGN = (
    "Version,Task,Concept,Brand,Size\n"
    "1,1,1,1,2\n1,1,2,2,1\n1,2,1,3,1\n1,2,2,1,1\n2,1,1,2,2\n2,1,2,3,1\n2,2,1,1,2\n2,2,2,2,2\n"
)
RESPONSES = "sys_RespNum,Version,CBC_Random1,CBC_Random2,age\n11,2,1,2,35\n12,1,2,,41\n"
SINGLE = "sys_RespNum,Task,Concept,Brand,Response\n1,1,1,1,{}\n1,1,2,2,{}\n1,2,1,3,{}\n1,2,2,1,{}\n"
SETS = "Version,Set,Item1,Item2,Item3\n1,1,3,1,4\n1,2,2,4,3\n"
MAXDIFF = "id,set,position,item,response\n1,1,1,3,0\n1,1,2,1,1\n1,1,3,4,-1\n"
QUALTRICS = (
    "ResponseId,StartDate,Q1_1,Q1_2,Q1_3,Q1_4,Q1_DO\n"
    "Response ID,Start Date,Pick - Tea,Pick - Coca-Cola,Pick - Milk,Pick - Water,Order\n"
    "R_1,2024-01-01,2,1,,,2|1|4\nR_2,2024-01-01,,,1,2,3|4|1\nR_3,2024-01-01,,,,,\n"
)


def rows(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.fixture
def two_files(saved):
    return lambda responses, design=DESIGN, **options: read_tasks(
        saved(responses), saved(design, "d.csv"), **options
    )


def test_cho(saved):
    path = saved(CHO, "study.cho")
    tasks = read_tasks(path, keep="extra1")
    assert list(tasks) == ["id", "task", "alt", "attribute1", "attribute2", "chosen", "extra1"]
    assert rows(tasks) == [
        ["007", 1, 1, "1", "2", 0, 35],
        ["007", 1, 2, "2", None, 0, 35],
        ["007", 1, 3, None, None, 1, 35],
        ["007", 2, 1, "2", "1", 0, 35],
        ["007", 2, 2, "1", "2", 0, 35],
        ["007", 2, 3, None, None, 0, 35],
        ["8", 1, 1, "1", "1", 0, 41],
        ["8", 1, 2, "2", "2", 1, 41],
    ]
    assert tasks["attribute1"].dtype == "category"
    assert rows(read(path)) == [["007", 35], ["8", 41]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 2 1\n35", "2 2 2\n35", "dual-response"),
        ("3 9", "4 9", "Line 6: the choice is '4'"),
        ("2 0\n", "2 x\n", "Line 5: a level"),
        ("2 5\n", "", "ends before the choice"),
        ("8 1 2", "007 1 2", "used before"),
    ],
)
def test_damaged_cho(saved, old, new, message):
    with pytest.raises(DataError, match=message):
        read_tasks(saved(CHO.replace(old, new), "study.cho"))


def test_design_and_responses(two_files):
    tasks = two_files(RESPONSES, keep=["age"])
    assert rows(tasks) == [
        [11, 1, 1, "2", "2", 1, 35],
        [11, 1, 2, "3", "1", 0, 35],
        [11, 2, 1, "1", "2", 0, 35],
        [11, 2, 2, "2", "2", 1, 35],
        [12, 1, 1, "1", "2", 0, 41],
        [12, 1, 2, "2", "1", 1, 41],
        [12, 2, 1, "3", "1", 0, 41],
        [12, 2, 2, "1", "1", 0, 41],
    ]
    assert tasks.attrs["attributes"] == ["Brand", "Size"]
    names, *lines = DESIGN.splitlines()
    reordered = "id,Version,CBC_Random2,CBC_Random1\n11,2,2,1\n12,1,,2\n"
    assert rows(two_files(reordered, "\n".join([names, *lines[::-1]]))) == rows(tasks.drop(columns="age"))


def test_none_and_dual_response(two_files):
    with pytest.warns(SegmentationWarning, match="none=True"):
        tasks = two_files("id,version,c1,c2\n1,1,3,2\n")
    assert tasks["chosen"].tolist() == [0, 0, 1, 0, 1, 0]
    assert tasks["Brand"].isna().tolist() == [False, False, True] * 2
    assert len(two_files(RESPONSES, none=True)) == 12
    dual = two_files("id,version,c1,c1_none,c2,c2_none\n1,1,2,2,1,1\n")
    assert rows(dual[["chosen", "buy"]]) == [[0, 0], [1, 0], [1, 1], [0, 1]]


def test_fixed_tasks(two_files):
    design = DESIGN + "0,1,1,3,2\n0,1,2,3,1\n"
    tasks = two_files("id,version,CBC_Fixed1,CBC_Random1,CBC_Random2\n1,1,2,1,1\n", design)
    assert rows(tasks[4:]) == [[1, 3, 1, "3", "2", 0], [1, 3, 2, "3", "1", 1]]
    first = "Version,Task,Concept,Brand\n0,1,1,3\n0,1,2,4\n1,2,1,1\n1,2,2,2\n1,3,1,2\n1,3,2,1\n"
    for names in ("c1,c2,c3", "CBC_Fixed1,CBC_Random1,CBC_Random2"):
        tasks = two_files(f"id,version,{names}\n1,1,2,1,1\n", first)
        assert sorted(tasks.loc[tasks["chosen"] == 1, "Brand"]) == ["1", "2", "4"]
    with pytest.warns(SegmentationWarning, match="1 fixed task"):
        assert len(two_files(RESPONSES, design)) == 8
    with pytest.raises(DataError, match="answers="):
        two_files("id,version,c1,c2,c3\n1,1,2,1,1\n", design)


@pytest.mark.parametrize(
    ("responses", "options", "message"),
    [
        ("id,version,c1,c2\n1,7,1,2\n", {}, "version is '7' for id 1"),
        ("id,version,c1,c2\n1,,1,2\n", {}, "no version"),
        ("id,version,c1,c2\n1,1,1,2\n2,1,9,2\n", {}, "choice is '9' for id 2"),
        ("id,version,c1,c2\n1,1,3,2\n", {"none": False}, "choice is '3'"),
        ("id,version,c1,c2\n1,1,1,2\n1,2,1,2\n", {}, "repeats"),
        ("id,version,a1,a2,b1,b2\n1,1,1,2,2,1\n", {}, "answers="),
        ("who,version,c1,c2\n1,1,1,2\n", {}, "columns="),
    ],
)
def test_responses_that_do_not_fit(two_files, responses, options, message):
    with pytest.raises(DataError, match=message):
        two_files(responses, **options)


def test_naming_columns(two_files):
    tasks = two_files("who,version,a1,a2,b1,b2\n1,1,1,2,2,1\n", columns={"id": "who"}, answers=["b1", "b2"])
    assert tasks["chosen"].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("response", [(0, 1, 1, 0), (2, 0, 1, 0), (2, "", 1, ""), (2, 2, 1, 1)])
def test_sawtooth_single_file(saved, response):
    tasks = read_tasks(saved(SINGLE.format(*response)))
    assert rows(tasks) == [[1, 1, 1, "1", 0], [1, 1, 2, "2", 1], [1, 2, 1, "3", 1], [1, 2, 2, "1", 0]]


def test_a_row_of_zeros_is_none(saved):
    tasks = read_tasks(saved("id,task,concept,brand,wifi,response\n1,1,1,2,0,0\n1,1,2,1,1,0\n1,1,3,0,0,1\n"))
    assert rows(tasks[["brand", "wifi"]]) == [["2", "0"], ["1", "1"], [None, None]]


def test_a_long_table_keeps_its_numbers(saved):
    tasks = read_tasks(
        saved("Person,Task,price,Choice,age\n1,1,2,1,30\n1,1,3,,30\n"), columns={"id": "Person"}
    )
    assert tasks.to_dict("list") == {
        "id": [1, 1],
        "task": [1, 1],
        "price": [2, 3],
        "chosen": [1, 0],
        "age": [30, 30],
    }
    assert tasks.attrs["attributes"] == ["price"]


def test_sawtooth_maxdiff(saved, two_files):
    expected = [
        [1, 1, 3, 0, 0],
        [1, 1, 1, 1, 0],
        [1, 1, 4, 0, 1],
        [1, 2, 2, 1, 0],
        [1, 2, 4, 0, 0],
        [1, 2, 3, 0, 0],
    ]
    names = "id,version,MD_1_b,MD_1_w,MD_2_b,MD_2_w\n"
    assert rows(two_files(names + "1,1,2,3,1,\n", SETS, picks="positions")) == expected
    assert rows(two_files(names + "1,1,1,4,2,\n", SETS, picks="items")) == expected
    assert (
        rows(two_files("id,version,best1,best2,worst1,worst2\n1,1,1,2,4,\n", SETS, picks="items")) == expected
    )
    assert rows(read_tasks(saved(MAXDIFF))[["id", "task", "item", "best", "worst"]]) == expected[:3]
    with pytest.raises(DataError, match="picks='positions' or"):
        two_files(names + "1,1,2,3,1,\n", SETS)
    with pytest.raises(DataError, match="best pick is '1', '2'"):
        two_files(names + "1,1,2,3,1,\n", SETS, picks="items")


def test_qualtrics_matrix(saved):
    with pytest.raises(DataError, match="best="):
        read_tasks(saved(QUALTRICS))
    assert rows(read_tasks(saved(QUALTRICS), best=2)) == [
        ["R_1", 1, "Tea", 1, 0],
        ["R_1", 1, "Coca-Cola", 0, 1],
        ["R_1", 1, "Water", 0, 0],
        ["R_2", 1, "Tea", 0, 0],
        ["R_2", 1, "Milk", 0, 1],
        ["R_2", 1, "Water", 1, 0],
    ]


def test_qualtrics_projects(saved):
    maxdiff = "ResponseId,C1_1,C1_2,C1_3,1.1_MAXDIFF,1.2_MAXDIFF,1.3_MAXDIFF\nR_1,Least,,Most,Tea,Milk,Cola\n"
    assert rows(read_tasks(saved(maxdiff), best="Most")) == [
        ["R_1", 1, "Tea", 0, 1],
        ["R_1", 1, "Milk", 0, 0],
        ["R_1", 1, "Cola", 1, 0],
    ]
    conjoint = "ResponseId,C1,size.1.1_CBCONJOINT,size.1.2_CBCONJOINT\nR_1,2,Small,Large\nR_2,,,\n"
    assert rows(read_tasks(saved(conjoint))) == [["R_1", 1, 1, "Small", 0], ["R_1", 1, 2, "Large", 1]]
    assert rows(read_tasks(saved(conjoint), none=True))[2] == ["R_1", 1, 3, None, 0]


def test_the_real_cho_against_its_lines(reference):
    path = reference / "formats" / "sawtooth_training.cho"
    lines = [line.split() for line in path.read_text().splitlines() if line.strip()]
    chosen = [
        lines[top + int(lines[top + 5][0])]
        for person in range(600)
        for top in range(92 * person + 2, 92 * person + 92, 6)
    ]
    tasks = read_tasks(path)
    assert len(tasks) == 600 * 15 * 4
    assert rows(tasks.loc[tasks["chosen"] == 1, tasks.attrs["attributes"]]) == chosen


def test_the_real_eggs_against_a_lookup(reference):
    responses, design = (reference / "formats" / name for name in ("eggs_responses.sav", "eggs_design.csv"))
    people, _ = pyreadstat.read_sav(responses)
    with design.open() as file:
        shown = {(int(row[1]), int(row[3])): row[4:] for row in list(csv.reader(file))[1:]}
    chosen = [
        shown[row[f"task{t}"], row[f"Q{t + 4}"]] for row in people.to_dict("records") for t in range(1, 9)
    ]
    tasks = read_tasks(responses, design)
    assert rows(tasks.loc[tasks["chosen"] == 1, tasks.attrs["attributes"]]) == chosen
    assert list(tasks["id"].unique()) == list(read(responses)["ID"])


def test_the_real_pizza(reference):
    tasks = read_tasks(reference / "formats" / "qualtrics_pizza_maxdiff.csv", best=1)
    assert (
        tasks.groupby(["id", "task"]).agg({"item": "size", "best": "sum", "worst": "sum"}) == [5, 1, 1]
    ).all(axis=None)
    assert len(tasks) == 6 * 6 * 5
    assert tasks["item"].nunique() == 11


def damaged(text, rng):
    for _ in range(rng.integers(1, 4)):
        at, lines = rng.integers(len(text) + 1), text.splitlines(keepends=True) or [""]
        line = rng.integers(len(lines))
        junk = rng.choice(
            ["", "0", "9", "-1", "1.5", "x", ",", " ", "\n", '"', "inf", "1e99", "99999999999", "NA"]
        )
        text = [
            text[:at] + junk + text[at + 1 :],
            text[:at] + junk + text[at + 1 :],
            text[:at],
            "".join(lines[:line] + lines[line + 1 :]),
            "".join(lines[: line + 1] + lines[line:]),
        ][rng.integers(5)]
    return text


@pytest.mark.parametrize(
    ("name", "content", "design", "options"),
    [
        ("a.cho", CHO, None, {}),
        ("a.csv", RESPONSES, DESIGN, {}),
        ("a.csv", "id,version,c1,c1_none,c2,c2_none\n1,1,2,2,1,1\n", DESIGN, {}),
        ("a.csv", "id,version,b1,w1,b2,w2\n1,1,1,4,2,3\n", SETS, {"picks": "items"}),
        ("a.csv", SINGLE.format(0, 1, 1, 0), None, {}),
        ("a.csv", MAXDIFF, None, {}),
        ("a.csv", QUALTRICS, None, {"best": 1}),
        ("a.csv", "id,choice,bus_p,bus_av,car_p,car_av\n1,1,2,1,3,0\n1,2,4,1,1,1\n", None, {}),
        ("a.csv", "ResponseId,Q1,F-1-1,F-1-1-1,F-1-2-1\nR_1,2,size,S,L\nR_2,1,size,L,S\n", None, {}),
        ("a.csv", RESPONSES, DESIGN, {"labels": {"Brand": ["a", "b", "c"], "Size": [5, 9]}}),
    ],
    ids=[
        "cho",
        "two files",
        "dual",
        "maxdiff design",
        "single file",
        "maxdiff",
        "qualtrics",
        "wide",
        "sdt",
        "labels",
    ],
)
def test_any_damaged_file_gives_a_table_or_a_reason(saved, name, content, design, options):
    rng = np.random.default_rng(1)
    for _ in range(100):
        texts = [content, design] if design else [content]
        which = rng.integers(len(texts))
        texts[which] = damaged(texts[which], rng)
        try:
            tasks = read_tasks(*(saved(text, f"{i}{name}") for i, text in enumerate(texts)), **options)
        except DataError as error:
            assert "cannot be read as" not in str(error), texts  # the last resort, which names no cause
        else:
            assert isinstance(tasks, pd.DataFrame)
            assert tasks[["id", "task"]].notna().all(axis=None)
