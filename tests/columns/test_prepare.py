import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    "points",
    [[1, 2, 3, 4, 5], AGREEMENT, [f"{5 - i} {label}" for i, label in enumerate(AGREEMENT)]],
)
def test_top_box_takes_the_favourable_end(points):
    data = pd.DataFrame({"q": [*points, None, "Don't know", 99]})
    assert values(bs.prepare(data, top_box=["q"], missing=[99])["q"]) == [0, 0, 0, 1, 1, None, None, None]
    assert values(bs.prepare(data[:5], top_box="q", boxes=1)["q"]) == [0, 0, 0, 0, 1]


def test_stated_top_answers_serve_a_single_respondent():
    data = pd.DataFrame({"q": ["agree "], "r": ["Don't know"], "s": [2]})
    prepared = bs.prepare(data, top_box={"q": AGREEMENT[3:], "r": AGREEMENT[3:], "s": [4, 5]})
    assert values(prepared.iloc[0]) == [1, None, 0]
    with pytest.raises(bs.DataError, match="Nobody answered"):
        bs.prepare(pd.DataFrame({"q": AGREEMENT * 5}), top_box={"q": [4, 5]})


def test_no_answer_becomes_a_level():
    data = pd.DataFrame({"q": [1, 2, None, 9]}, index=[7, 7, 3, 1])
    prepared = bs.prepare(data, no_answer=["q"], missing=[9])
    assert list(prepared["q"]) == ["1", "2", "No answer", "No answer"] and prepared.index.equals(data.index)
    assert bs.column_types(prepared).family["q"] == "Categorical" and data["q"].hasnans


def test_ticks_combine():
    data = pd.DataFrame(
        {"a": ["Tea", None, None], "b": [None, "x", None], "c": [0, 1, None], "d": ["No", "No", None]}
    )
    prepared = bs.prepare(data, combine={"ab": ["a", "b"], "cd": ["c", "d"]})
    assert {name: values(column) for name, column in prepared.items()} == {
        "ab": [1, 1, 0],
        "cd": [0, 1, None],
    }
    with pytest.raises(bs.DataError, match="no tick box"):
        bs.prepare(pd.DataFrame({"a": [1, 2], "b": [1, 1]}), combine={"ab": ["a", "b"]})


def test_lists_of_ticks_split():
    data = pd.DataFrame({"q": ["1,10", "2", None], "r": ["Tea,Milk, hot", "Milk, hot", "Tea"]})
    assert {name: values(column) for name, column in bs.prepare(data, split=["q", "r"]).items()} == {
        "q: 1": [1, 0, None],
        "q: 2": [0, 1, None],
        "q: 10": [1, 0, None],
        "r: Milk, hot": [1, 1, 0],
        "r: Tea": [1, 0, 1],
    }


def test_flags_mark_people_and_are_never_a_basis():
    rows = [
        [3, 3, 3, 3],
        [3, 3, 3, 4],
        [5, 5, 5, np.nan],
        [2, 2, np.nan, np.nan],
        [1, np.nan, np.nan, np.nan],
    ]
    data = pd.DataFrame(rows, columns=list("abcd"))
    prepared = bs.prepare(
        data, top_box={"a": [4, 5]}, straight_lining=list("abcd"), mostly_empty=list("abcd")
    )
    assert list(prepared["straight_liner"]) == [True, False, True, False, False]
    assert list(prepared["mostly_empty"]) == [False, False, False, False, True]
    assert list(bs.column_types(prepared).family[-2:]) == ["", ""]
    with pytest.raises(bs.DataError, match="already has"):
        bs.prepare(prepared, mostly_empty=True)


def test_a_straight_liner_is_one_in_every_battery():
    data = pd.DataFrame([[1, 1, 1, 5, 5, 5], [1, 1, 1, 5, 4, 5]], columns=list("abcdef"))
    assert list(bs.prepare(data, straight_lining=[list("abc"), list("def")])["straight_liner"]) == [
        True,
        False,
    ]
