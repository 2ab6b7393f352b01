"""Numbers stored as text are read alike from a file and from a DataFrame."""

import pytest

from bayesseg.base.errors import DataError
from bayesseg.data.files import read
from bayesseg.data.numbers import parse_numbers


@pytest.fixture
def column(saved):
    def read_column(texts, separator, **options):
        lines = [f'{number}{separator}"{text}"\n' for number, text in enumerate(texts)]
        return read(saved(f"id{separator}x\n" + "".join(lines)), **options)["x"].tolist()

    return read_column


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234.567", "12"], [1234567, 12]),
        (["12,34,567.5", "-1e3"], [1234567.5, -1000]),
        (["1.234e2", "5"], [123.4, 5]),
        (["1 200,5", "-3"], [1200.5, -3]),
    ],
)
def test_a_file_without_a_hint_reads_as_a_dataframe_does(column, texts, numbers):
    assert column(texts, "\t") == parse_numbers(texts, "x").tolist() == numbers


@pytest.mark.parametrize("texts", [["1.200", "950"], ["1,234", "2,345"], ["1.234", "1,234"]])
def test_neither_guesses_at_thousands(column, texts):
    with pytest.raises(DataError, match="decimal="):
        parse_numbers(texts, "x")
    with pytest.raises(DataError, match="decimal="):
        parse_numbers(column(texts, "\t"), "x")


@pytest.mark.parametrize("separator", ",;\t")
def test_a_stated_mark_settles_both_forms(column, separator):
    for mark, other in (".,", ",."):
        assert column([f"1{mark}200", "950"], separator, decimal=mark) == [1.2, 950]
        assert column([f"1{other}200", "950"], separator, decimal=mark) == [1200, 950]


def test_the_separator_hints_at_the_mark(column):
    assert column(["1,200", "950"], ";") == [1.2, 950]
    assert column(["1.200", "2.450"], ",") == [1.2, 2.45]
    assert column(["101,205", "101,205,310"], ",") == ["101,205", "101,205,310"]


def test_amounts():
    assert parse_numbers(["$1,200", "($950)", "-$5", 7], "x").tolist() == [1200, -950, -5, 7]
    assert parse_numbers(["1'200", "\u0664\u0665"], "x").tolist() == [1200, 45]
    with pytest.raises(DataError, match="unclear"):
        parse_numbers(["1.200 €", "2.450 €"], "x")
