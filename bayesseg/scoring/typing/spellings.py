"""How exports recognise an answer. A spreadsheet or a database can only trim text and put it in lower case."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.columns.apart import RatingOrApart
from bayesseg.columns.levels import Levels
from bayesseg.data.column import answer_key
from bayesseg.data.readings import own_numbers
from bayesseg.data.roles import Roles
from bayesseg.data.vocabulary import BLANKS, NO_NUMBERS
from bayesseg.scoring.typing.questions import ClosedQuestion, NumericQuestion, Question, TaskQuestion

# What exports replace before they lower a text. Programs and their locales disagree on the two capitals.
REPLACED = {
    **dict.fromkeys("\t\n\r\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}", " "),
    "I": "i",
    "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}": "i\N{COMBINING DOT ABOVE}",
}
_TRUTH = {"1": "true", "0": "false"}
# Rows of a question's table of points.
NOT_RECOGNISED = -1
_NO_ANSWER = 0
_UNTICKED = 1
_TICKED = 2


@dataclass(frozen=True)
class AnswerColumn:
    """One column of answers.

    Attributes
    ----------
    rows : dict
        The row that each spelling stands for, with 0 for no answer. Any other is not recognised.
    labels : tuple
        The answers on offer; empty for a number.
    missing_codes : tuple of float
        For a number, those that mean no answer.
    """

    name: Name
    rows: dict[str, int]
    labels: tuple[object, ...] = ()
    missing_codes: tuple[float, ...] = ()


def answer_columns(question: Question, roles: Roles) -> list[AnswerColumn]:
    """The columns that hold a question's answer, with every spelling that an export accepts in each."""
    if isinstance(question, TaskQuestion):
        return [_closed(pick, roles.missing_in(pick.column), (), _NO_ANSWER) for pick in question.picks]
    missing = roles.missing_in(question.name)
    if isinstance(question, ClosedQuestion):
        blank_row = _UNTICKED if question.levels.ticks and not question.skippable else _NO_ANSWER
        column = _closed(question.levels, missing, question.absent, blank_row)
        return [replace(column, rows=_rows_of_codes(column, roles) | column.rows)]
    assert isinstance(question, NumericQuestion)
    rows = _spelled([*sorted(NO_NUMBERS), *missing], _NO_ANSWER)
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
    return [AnswerColumn(question.name, rows, missing_codes=tuple(map(float, codes)))]


def _rows_of_codes(column: AnswerColumn, roles: Roles) -> dict[str, int]:
    """A database often holds the codes that the study's file had for its labels."""
    expected = roles.expected.get(column.name)
    if expected is None or own_numbers(expected):
        return {}
    rows = {code: column.rows.get(answer_key(label)) for label, code in expected.codes.items()}
    return {
        spelling: row
        for code, row in rows.items()
        if row is not None
        for spelling in sorted(_spellings(code))
    }


def _closed(
    levels: Levels, missing: Iterable[object], absent: Iterable[object], blank_row: int
) -> AnswerColumn:
    """Where two answers share a spelling, the later one here wins."""
    rows = _spelled(absent, blank_row)
    if levels.ticks:
        rows |= _spelled([0], _UNTICKED) | _spelled([1], _TICKED)
    if isinstance(levels, RatingOrApart):
        rows |= _spelled(levels.apart, len(levels.labels))
    for row, label in enumerate(levels.labels, 1):
        rows |= _spelled([label], row)
    rows |= _spelled([*sorted(BLANKS), *missing], blank_row)
    return AnswerColumn(levels.column, rows, levels.labels)


def spellings_of(values: Iterable[object]) -> tuple[str, ...]:
    """Every text that an export may make of any of these answers."""
    return tuple(sorted({spelling for value in values for spelling in _spellings(value)}))


def _spelled(values: Iterable[object], row: int) -> dict[str, int]:
    return dict.fromkeys(spellings_of(values), row)


def _spellings(value: object) -> set[str]:
    key = answer_key(value)
    text = " ".join(str(value).split())
    cased = {text, text.lower(), text.upper(), text.title(), text.capitalize()}
    # Not every change of case can be undone: in capitals, a Turkish dotless i makes another word.
    alike = [form for form in cased if answer_key(form) == key]
    forms = {
        key,
        text,
        *alike,
        *(unicodedata.normalize(how, form) for form in alike for how in ("NFC", "NFD")),
    }
    if isinstance(value, float):
        forms.add(f"{value:.15g}")
    if key.lstrip("-").isdigit():
        forms |= {f"{key}.0", f"{key}.00", _TRUTH.get(key, key), key.zfill(2)}
    return {key, *(lowered for form in forms for lowered in _lowered(form))}


def _lowered(text: str) -> set[str]:
    """As Python does; letter by letter, as DuckDB does with a Greek final sigma; and only in ASCII, as SQLite does."""
    text = text.translate(str.maketrans(REPLACED))
    return {text.lower(), "".join(map(str.lower, text)), text.encode().lower().decode()}
