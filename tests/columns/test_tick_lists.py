"""Cells that join several ticks, against the ticks that they were made from."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.columns.tick_lists import listed_options, ticked
from bayesseg.data.column import Column


def column_of(cells):
    series = pd.Series(list(cells))
    return Column("q", series, series.index)


def joined(options, separator, n=300, shuffle=False, rate=0.4):
    rng = np.random.default_rng(0)
    truth = rng.random((n, len(options))) < rate * rng.uniform(0.5, 1.5, len(options))
    order = rng.permutation if shuffle else list
    cells = [separator.join(options[i] for i in order(np.flatnonzero(row))) or None for row in truth]
    return cells, np.where(truth.any(axis=1, keepdims=True), truth, np.nan)


OPTIONS = [
    ["Laden", "Im Netz", "Am Telefon", "Markt"],
    ["1", "2", "3", "11"],
    ["Loja", "Internet (app, site)", "Crédito até $1,000", "Crédito até $2,000", "Feira"],
    ["Yes, often", "Yes, at work", "Books, films, and music", "TV/radio", "Tea", "Tea, iced"],
    ["电视", "报纸", "网络"],
    [f"Brand {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"],
]


@pytest.mark.parametrize("separator", [";", ", ", ",", " | ", "\n", "\u3001"])
@pytest.mark.parametrize("options", OPTIONS)
def test_the_ticks_come_back(options, separator):
    cells, truth = joined(options, separator, shuffle=separator == ";")
    column = column_of(cells)
    found, listed = listed_options(column)
    assert sorted(listed) == sorted(options)
    np.testing.assert_array_equal(ticked(column, found, options), truth)


@pytest.mark.parametrize("options", [["1", "2", "4"], ["tv", "radio", "word_of_mouth", "web"]])
def test_codes_between_spaces(options):
    assert listed_options(column_of(joined(options, " ")[0])) == (" ", tuple(sorted(options)))


def test_write_ins_are_no_options_and_do_not_choose_the_separator():
    cells, _ = joined(OPTIONS[0], ", ")
    data = pd.DataFrame({"q": [*cells, "Markt, Oma; selten", "Laden, a|b,c", "nirgends"]})
    with pytest.warns(bs.SegmentationWarning, match="3 respondents"):
        ticks = bs.prepare(data, split=["q"])
    assert list(ticks) == ["q: Am Telefon", "q: Im Netz", "q: Laden", "q: Markt"]
    assert ticks.tail(3).to_numpy().tolist() == [[0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    "answers",
    [
        ["Yes, often", "Yes, rarely", "No, never", "No", "Yes"],
        ["1", "1,5", "2", "2,5", "3", "3,5", "4", "4,5", "5"],
        ["1,2", "1,4", "1,6", "1,8", "2"],
        ["1,200", "2,500", "1,500", "950"],
        ["Austin, TX", "Dallas, TX", "Portland, OR", "Portland, ME", "New York, New York"],
        ["Strongly agree", "Somewhat agree", "Agree", "Disagree", "Somewhat disagree", "Strongly disagree"],
        ["Muy bueno", "Bueno", "Malo", "Muy malo", "Ni bueno ni malo"],
        ["North", "South", "East", "West", "North East", "North West", "South East", "South West"],
        ["Black", "White", "Asian", "Black/White"],
        ["$0 to $9,999", "$10,000 to $24,999", "$25,000 to $49,999", "$50,000 and up"],
        [
            ", ".join(parts)
            for parts in product(["Male", "Female"], ["Young", "Old"], ["Urban", "Rural", "Mixed"])
        ],
        ["1;2;3", "2;1;3", "3;1;2", "1;3;2", "2;3;1"],
        [f"{day}/{month}/2024" for day in range(1, 13) for month in range(1, 13)],
    ],
)
def test_other_answers_are_no_lists(answers):
    assert listed_options(column_of(answers * 30)) is None


def test_free_text_is_no_list():
    rng = np.random.default_rng(0)
    words = [f"word{i}" for i in range(400)]
    texts = [
        " ".join(words[i % 400] for i in rng.zipf(1.3, rng.integers(1, 9))) + ", thanks" for _ in range(300)
    ]
    assert listed_options(column_of(texts)) is None


def test_a_later_wave_and_a_single_row():
    options = ["Tea", "Tea, iced", "Milk"]
    assert ticked(column_of(["milk,Tea,  iced"]), ", ", options).tolist() == [[0, 1, 1]]
    np.testing.assert_array_equal(ticked(column_of([2.0, np.nan]), ",", ["1", "2"]), [[0, 1], [np.nan] * 2])


def test_the_user_states_the_separator_or_the_options():
    data = pd.DataFrame({"q": ["A, B and C", "C"]})
    assert list(bs.prepare(data, split={"q": " and "})) == ["q: A, B", "q: C"]
    data = pd.DataFrame({"q": ["A, B, C", "C"]})
    assert bs.prepare(data, split={"q": ["C", "A, B", "D"]}).to_numpy().tolist() == [[1, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("cells", [["1,2", "1,3", "2"], ["1", "2", "1,2"], ["1", "2", "3", "1,3", "2,3"]])
def test_pairs_of_codes_are_neither_numbers_nor_ratings(cells):
    assert not column_of(cells).holds_numbers()
    assert listed_options(column_of(cells * 30))[0] == ","
    assert bs.column_types(pd.DataFrame({"q": cells * 30})).type["q"] != "rating"
