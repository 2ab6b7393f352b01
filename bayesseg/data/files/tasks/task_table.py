"""The long table that every layout is read into, and the steps of building it that layouts share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.files.cells import code_text
from bayesseg.data.numbers import EXACT_INTEGERS, number_in

_OWN_COLUMNS = ("id", "task", "alt", "chosen", "buy", "item", "best", "worst")


@dataclass
class TaskTable:
    """A long table as a layout gives it, with what is known of its columns.

    Attributes
    ----------
    rows : pandas.DataFrame
        One row for each alternative or item shown.
    attributes : list of str
        The columns that describe the alternatives.
    notes : mapping
        What goes into the table's ``attrs``.
    people : pandas.DataFrame or None
        The file's own table, if that has one row a respondent.
    person : ndarray of int, shape (n_rows,), or None
        Each row's position in `people`.
    notices : list of Notice
        How the file was read, for the user to check.
    """

    rows: pd.DataFrame
    attributes: list[str]
    notes: Mapping[str, object] = field(default_factory=dict)
    people: pd.DataFrame | None = None
    person: Array | None = None
    notices: list[Notice] = field(default_factory=list)

    @classmethod
    def of_people(
        cls, rows: pd.DataFrame, attributes: list[str], people: pd.DataFrame, ids: pd.Index, **notes: object
    ) -> Self:
        """Make the table from `rows` whose ``id`` column holds positions in `people` and `ids`."""
        person = rows["id"].to_numpy()
        return cls(rows.assign(id=ids.take(person)), attributes, notes, people, person)


def numbers_of(frame: pd.DataFrame, name: str, *, strict: bool = True) -> Array:
    """Return a column as floats, or a labelled one's codes. Words are refused or, if not `strict`, infinite."""
    column = frame[name]
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    codes = frame.attrs.get("codes", {}).get(name, {})
    positions, values = column.factorize()
    numbers = np.array([codes.get(value, number_in(str(value))) for value in values], dtype=float)
    is_word = np.isnan(numbers)
    if strict and is_word.any():
        raise DataError(
            f"Column {name!r} should hold numbers, but has {some(values[is_word])}. "
            "Correct them, or export the file with numeric codes."
        )
    numbers[is_word] = np.inf
    return np.append(numbers, np.nan)[positions]  # a gap is position -1


def refuse_values(
    is_bad: Array, values: Array, ids: Array | pd.Index | pd.Series, what: str, expected: str
) -> None:
    """Refuse the `values` that are bad, naming their respondents. The three arrays have the same shape."""
    if is_bad.any():
        found = some(map(code_text, np.unique(values[is_bad]).tolist()))
        who = some(pd.unique(np.asarray(ids)[is_bad]))
        raise DataError(
            f"{what} is {found} for id {who}, but must be {expected}. Correct it or leave it blank."
        )


def refuse_reserved(names: list[str]) -> None:
    """Refuse attributes that have the name of one of the long table's own columns."""
    if taken := [name for name in names if name in _OWN_COLUMNS]:
        raise DataError(f"The task table needs the name {some(taken)} for a column of its own. Rename yours.")


def as_levels(attributes: pd.DataFrame) -> dict[str, pd.Categorical]:
    """Return the attributes that hold whole numbers as Categoricals, taking the numbers for codes of levels.

    Code 0 means that the attribute is absent. In a flag of 0 and 1 it is a level, except on a row of
    nothing but zeros, which is the None alternative.
    """
    coded = {
        str(name): column
        for name, column in attributes.items()
        if column.dtype.kind in "iuf" and (column.dropna() % 1 == 0).all()
    }
    with_absences = {name for name, column in coded.items() if column.max() > 1 and column.min() == 0}
    is_none = (attributes.isna() | (attributes == 0)).all(axis=1) & bool(with_absences)
    levels = {}
    for name, column in coded.items():
        is_absent = column == 0 if name in with_absences else is_none
        positions, codes = column.mask(is_absent).factorize(sort=True)
        levels[name] = pd.Categorical.from_codes(positions, [code_text(code) for code in codes.tolist()])
    return levels


def with_none(rows: pd.DataFrame, attributes: list[str], last_rows: Array, chose_none: Array) -> pd.DataFrame:
    """Add a None row, with every attribute blank, to each task that offered it.

    `last_rows` has the position of each such task's last row, and `chose_none` whether None was chosen in it.
    """
    repeats = np.ones(len(rows), dtype=int)
    repeats[last_rows] = 2
    longer = rows.take(np.repeat(np.arange(len(rows)), repeats)).reset_index(drop=True)
    is_none = np.zeros(len(longer), dtype=bool)
    is_none[np.cumsum(repeats)[last_rows] - 1] = True
    for name in attributes:
        longer[name] = longer[name].mask(is_none)
    longer["alt"] += is_none
    longer.loc[is_none, "chosen"] = chose_none.astype(longer["chosen"].dtype)
    return longer


def none_assumed(n_choices: int) -> Notice:
    """Tell the user that choices past the last alternative were read as None."""
    return Notice(
        "none_assumed",
        "Read ",
        Count(n_choices, "choice"),
        " past the last alternative as None, and added None to every task. "
        f"Pass {keyword('none', True)} to confirm that, or {keyword('none', False)} to refuse.",
    )


def whole_if_possible(values: Array) -> Array:
    """Return floats as integers if all are whole."""
    are_whole = (np.abs(values) < EXACT_INTEGERS).all() and (values % 1 == 0).all()
    return values.astype(np.int64) if are_whole else values
