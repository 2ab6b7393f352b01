"""What the layouts of task files share: the usual names of columns, numeric codes and attribute levels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.cells import code_text, number_in
from bayesseg.data.files.exports import plain_name
from bayesseg.data.ids import id_column, refuse_repeats

# By role, the names that programs give it, in order of preference.
USUAL_NAMES = {
    "id": r"id sysrespnum respnum resp(ondent)?(id|num|number|no) responseid caseid personid resp(ondent)?",
    "version": r"version sys.+version.* vers(maxdiff|cbconjoint) (cbc|maxdiff|design)version block",
    "task": r"task set (task|set)(id|num|number|no) choice(set|task) scenario question",
    "alt": r"alt alternative concept position (alt|alternative|concept)(id|num|number|no)",
    "item": r"item item(id|num|number|no)",
    "chosen": r"chosen choice selected",
    "best": r"best most",
    "worst": r"worst least",
    "response": r"response answer",
    "buy": r"buy dual(response)?(none)? noneresponse",
}


@dataclass
class TaskTable:
    """A long table as a layout gives it, with what is known of its columns."""

    rows: pd.DataFrame
    attributes: list[str] = field(default_factory=list)
    people: pd.DataFrame | None = None
    person: Any = None  # each row's position in `people`
    notes: dict[str, Any] = field(default_factory=dict)


def find_roles(frame: pd.DataFrame, wanted: str, given: Mapping[str, str]) -> dict[str, str]:
    """The columns that play the `wanted` roles (separated by spaces), as `given` or by their names."""
    found = {role: given[role] for role in wanted.split() if given.get(role) in frame.columns}
    plain = {name: plain_name(name) for name in frame.columns}
    for role in wanted.split():
        for pattern in USUAL_NAMES[role].split() if role not in found else ():
            names = [n for n in plain if re.fullmatch(pattern, plain[n]) and n not in found.values()]
            if len(names) > 1 and role not in names:
                raise DataError(f"The {role} could be any of {some(names)}. Pass columns={{{role!r}: ...}}.")
            if names:
                found[role] = role if role in names else names[0]
                break
    return found


def require(frame: pd.DataFrame, found: Mapping[str, str], wanted: str, where: str) -> None:
    if absent := [role for role in wanted.split() if role not in found]:
        raise DataError(
            f"{where} has no column for {some(absent)}; its columns are {some(frame.columns, 12)}. "
            f"Name yours with columns={{{absent[0]!r}: ...}}."
        )
    if blank := [
        found[role] for role in wanted.split() if role in ("id", "task") and frame[found[role]].hasnans
    ]:
        rows = np.flatnonzero(frame[blank[0]].isna()) + 1
        raise DataError(
            f"{where} has no {blank[0]!r} in data row {some(rows)}. Fill it in, or delete the row."
        )


def respondent_ids(people: pd.DataFrame, roles: Mapping[str, str]) -> pd.Index:
    require(people, roles, "id", "The file of responses")
    ids = id_column(people, roles["id"], "the file of responses")
    refuse_repeats(ids)
    return ids


def numbers_of(frame: pd.DataFrame, name: str, *, strict: bool = True) -> np.ndarray:
    """A column as floats; of a labelled one, the codes. Words are refused or, if not `strict`, infinite."""
    column = frame[name]
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    codes = frame.attrs.get("codes", {}).get(name, {})
    positions, values = column.factorize()
    numbers = np.array([codes.get(value, number_in(str(value))) for value in values], dtype=float)
    if strict and np.isnan(numbers).any():
        raise DataError(
            f"Column {name!r} should hold numbers, but has {some(values[np.isnan(numbers)])}. "
            "Correct them, or export the file with numeric codes."
        )
    return np.append(np.where(np.isnan(numbers), np.inf, numbers), np.nan)[positions]


def refuse_values(bad: np.ndarray, values: np.ndarray, ids: Any, what: str, expected: str) -> None:
    if bad.any():
        found = some(map(code_text, np.unique(values[bad]).tolist()))
        who = some(pd.unique(np.asarray(ids)[bad]))
        raise DataError(
            f"{what} is {found} for id {who}, but must be {expected}. Correct it or leave it blank."
        )


def as_levels(attributes: pd.DataFrame) -> dict[str, pd.Categorical]:
    """A design's whole numbers as codes of levels. 0 means absent, except in a product's 0/1 flag."""
    coded = {
        str(name): column
        for name, column in attributes.items()
        if column.dtype.kind in "iuf" and (column.dropna() % 1 == 0).all()
    }
    has_absent = {name for name, column in coded.items() if column.max() > 1 and column.min() == 0}
    is_none = (attributes.isna() | (attributes == 0)).all(axis=1) & bool(has_absent)
    levels = {}
    for name, column in coded.items():
        positions, codes = column.mask(column == 0 if name in has_absent else is_none).factorize(sort=True)
        levels[name] = pd.Categorical.from_codes(positions, [code_text(code) for code in codes.tolist()])
    return levels


def with_none(
    rows: pd.DataFrame, attributes: list[str], offered: np.ndarray, picked: np.ndarray
) -> pd.DataFrame:
    """Add a blank None row after the last row of each task, given by position in `offered`."""
    repeats = np.ones(len(rows), dtype=int)
    repeats[offered] = 2
    added = np.cumsum(repeats)[offered] - 1
    longer = rows.take(np.repeat(np.arange(len(rows)), repeats)).reset_index(drop=True)
    is_none = np.zeros(len(longer), dtype=bool)
    is_none[added] = True
    for name in attributes:
        longer[name] = longer[name].mask(is_none)
    longer["alt"] += is_none
    longer.loc[is_none, "chosen"] = picked.astype(longer["chosen"].dtype)
    return longer


def refuse_reserved(names: list[str]) -> None:
    if taken := [
        name for name in names if name in ("id", "task", "alt", "chosen", "buy", "item", "best", "worst")
    ]:
        raise DataError(f"The task table needs the name {some(taken)} for a column of its own. Rename yours.")
