"""How exports recognise an answer. A spreadsheet or a database can only trim text and put it in lower case."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.columns.levels import Levels
from bayesseg.data.column import answer_key
from bayesseg.data.roles import Roles
from bayesseg.scoring.typing.questions import Closed, Numeric, Question, Task

SPACES = "\t\n\r\N{NO-BREAK SPACE}"
_BLANKS = ("", "#n/a", "#null!")
_NO_NUMBER = (".", "na", "n/a", "nan", "null")
_TRUTH = {"1": "true", "0": "false"}


@dataclass(frozen=True)
class Field:
    """One column of answers.

    Attributes
    ----------
    rows
        The row that each spelling stands for, with 0 for no answer. Any other is not recognised.
    levels
        The answers on offer; None for a number.
    codes
        The numbers that mean no answer.
    """

    column: Name
    rows: dict[str, int]
    levels: Levels | None
    codes: tuple[float, ...] = ()


def fields_of(question: Question, roles: Roles) -> list[Field]:
    if isinstance(question, Task):
        return [_listed(pick, roles.missing_in(pick.column), (), 0) for pick in question.picks]
    missing = roles.missing_in(question.name)
    if isinstance(question, Closed):
        blank = int(question.levels.ticks and not question.skippable)
        return [_listed(question.levels, missing, question.absent, blank)]
    assert isinstance(question, Numeric)
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
    return [Field(question.name, _rows([*_BLANKS, *_NO_NUMBER, *missing], 0), None, tuple(map(float, codes)))]


def _listed(levels: Levels, missing: Iterable[Any], absent: Iterable[Any], blank: int) -> Field:
    rows = _rows(absent, blank) | (_rows([0], 1) | _rows([1], 2) if levels.ticks else {})
    for row, label in enumerate(levels.labels, 1):
        rows |= _rows([label], row)
    return Field(levels.column, rows | _rows([*_BLANKS, *missing], blank), levels)


def _rows(values: Iterable[Any], row: int) -> dict[str, int]:
    return {spelling: row for value in values for spelling in sorted(_spellings(value))}


def _spellings(value: Any) -> set[str]:
    key, text = answer_key(value), " ".join(str(value).split())
    forms = {key, text, text.lower(), text.upper(), text.title(), text.capitalize()}
    if isinstance(value, float):
        forms.add(f"{value:.15g}")
    if key.lstrip("-").isdigit():
        forms |= {f"{key}.0", f"{key}.00", _TRUTH.get(key, key), key.zfill(2)}
    # SQLite lowers only the letters of ASCII.
    return {form.lower() for form in forms} | {form.encode().lower().decode() for form in forms}
