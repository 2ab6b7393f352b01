"""Choice files with one row a task, and a column for each attribute of each alternative."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import listing, some
from bayesseg.data.column import answer_key
from bayesseg.data.files import limits
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.tasks.bookkeeping import ChoiceRows, flags_of, is_named_available
from bayesseg.data.files.tasks.evidence import ShownTasks
from bayesseg.data.files.tasks.long import finished_choices
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.positions import positions_of, refuse_counting_from_zero
from bayesseg.data.files.tasks.roles import find_roles, naming, require_roles
from bayesseg.data.files.tasks.task_table import (
    TaskTable,
    none_assumed,
    refuse_reserved,
    refuse_values,
    whole_if_possible,
    with_none,
)
from bayesseg.data.files.tasks.wide_columns import ColumnGrid, find_grid

# A column of choices has no more different values than this.
_MOST_ALTERNATIVES = 200
# Every order of up to so many alternatives is tried.
_MOST_ORDERED = 5
# The order of the columns is doubted if the design explains the choices this many times better in another.
_MUCH_BETTER = 2


@dataclass(frozen=True)
class WideLayout:
    """The columns of the `roles`, and the `grid` of the attributes."""

    roles: dict[str, str]
    grid: ColumnGrid


def wide_layout(frame: pd.DataFrame, given: Mapping[str, str]) -> WideLayout | None:
    """How a table holds one task a row, or None if it does not."""
    roles = find_roles(frame, "id task chosen buy", given)
    if "chosen" not in roles and (response := find_roles(frame, "response", given)):
        roles["chosen"] = response["response"]
    if "chosen" not in roles or frame[roles["chosen"]].nunique() > _MOST_ALTERNATIVES:
        return None
    keys = [roles[role] for role in ("id", "task") if role in roles]
    repeats_tasks = "task" in roles and "id" in roles and frame.duplicated(keys).mean() > 0.25
    marks_rows = "task" not in roles and flags_of(frame[roles["chosen"]]) is not None
    if repeats_tasks or marks_rows or find_roles(frame, "alt item", given):
        return None
    names = [
        name for name in frame.columns if name not in (*roles.values(), *frame.attrs.get("metadata", ()))
    ]
    positions = positions_of(frame, roles["chosen"])
    # The highest of the codes that run on, since a 99 for no answer says nothing about the alternatives.
    codes = np.unique(positions[np.isfinite(positions) & (positions >= 0)])
    highest = int(max((code for code in codes if code <= 2 * len(codes)), default=0))
    words = [code_text(value) for value in frame[roles["chosen"]].dropna().unique().tolist()]
    # Numbered survey answers such as Q1 and Q2 stay the same in all of a respondent's tasks.
    changing = _changing(frame, roles, names)
    grid = find_grid(frame, changing, words, highest) if changing != names else None
    if grid is None:
        grid = find_grid(frame, names, words, highest)
    else:
        grid = _completed(grid, find_grid(frame, names, words, highest))
    return None if grid is None else WideLayout(roles, grid)


def read_wide(frame: pd.DataFrame, layout: WideLayout, options: TaskOptions) -> TaskTable:
    """Give each alternative of each task a row. The file's other columns are repeated on them."""
    roles, grid = layout.roles, layout.grid
    size = len(grid.alternatives)
    check(len(frame) * size, limits.TASK_ROWS, "Rows of tasks", "Take a sample of the respondents.")
    others = [name for name in frame.columns if name not in (*roles.values(), *grid.names)]
    refuse_reserved([*grid.columns, *others])
    if twice := [name for name in others if name in grid.columns]:
        raise DataError(f"Column {some(twice)} has the name of an attribute of the alternatives. Rename it.")
    ids, tasks = _ids_and_tasks(frame, roles, others)
    choice, is_by_order = _choices(frame, roles["chosen"], grid, ids, options.none)
    attributes = _stacked(frame, grid)

    task_of_row = np.repeat(np.arange(len(frame)), size)
    alt = np.tile(np.arange(1, size + 1), len(frame))
    keys = {"id": ids.array.take(task_of_row), "task": tasks.array.take(task_of_row), "alt": alt}
    rows = pd.concat([pd.DataFrame(keys), attributes], axis=1)
    rows["chosen"] = (alt == choice[task_of_row]).astype(np.int64)
    _offer_the_rest(rows, grid)
    buy = [roles["buy"]] if "buy" in roles else []
    repeated = frame[others + buy].take(task_of_row).rename(columns=dict.fromkeys(buy, "buy"))
    rows = pd.concat([rows, repeated.reset_index(drop=True)], axis=1)
    rows.attrs = {"codes": {"buy": frame.attrs["codes"].get(roles.get("buy"), {})}}
    found = finished_choices(rows, list(grid.columns), options, are_codes=False)

    text = (
        f"Read one task a row, with the alternatives {some(grid.alternatives, 12)} "
        f"and the attributes {some(found.attributes, 20)}."
    )
    notices = [Notice("wide_layout", text, severity="info"), *found.notices]
    if is_by_order:
        notices.append(_check_order(attributes, choice, grid, roles["chosen"]))
    rows = found.rows
    chose_none = choice > size
    if chose_none.any() and not options.none:
        notices.append(none_assumed(int(chose_none.sum())))
    if chose_none.any() or options.none:
        rows = with_none(rows, found.attributes, np.arange(1, len(frame) + 1) * size - 1, chose_none)
        if available := found.notes["available"]:
            rows[available] = ((rows["alt"] > size) | (flags_of(rows[available]) == 1)).astype(np.int64)
    if grid.numbers is None:
        named = pd.Categorical.from_codes(rows["alt"] - 1, [*grid.alternatives, "(none)"])
        rows["alt"] = named.remove_unused_categories()
    notes = {str(key): note for key, note in frame.attrs.items()} | dict(found.notes)
    notes |= {
        "id": roles.get("id"),
        "answer_columns": (*(name for role, name in roles.items() if role != "id"), *grid.names),
        "named_alternatives": grid.numbers is None,
        "partial": [name for name in found.attributes if 0 < len(grid.columns.get(name, ())) < size],
    }
    return TaskTable(rows, found.attributes, notes, notices=notices)


def _offer_the_rest(rows: pd.DataFrame, grid: ColumnGrid) -> None:
    """Fill in an availability that only some alternatives have, since those always on offer need no column."""
    for name, columns in grid.columns.items():
        flags = flags_of(rows[name])
        if flags is None or len(columns) == len(grid.alternatives):
            continue
        has_column = np.array([alternative in columns for alternative in _in_order(grid)])
        filled = np.where(has_column[rows["alt"] - 1], flags, 1)
        choices = ChoiceRows.of(rows.assign(**{name: filled}), "id", "task", "chosen")
        if is_named_available(name) or choices.availability([name]):
            rows[name] = whole_if_possible(filled)


def _changing(frame: pd.DataFrame, roles: Mapping[str, str], names: list[str]) -> list[str]:
    """The columns that differ between some respondent's tasks."""
    if "id" not in roles:
        return names
    person = frame[roles["id"]].factorize(use_na_sentinel=False)[0]
    first = np.unique(person, return_index=True)[1][person]
    return [name for name in names if ((codes := frame[name].factorize()[0]) != codes[first]).any()]


def _completed(changing: ColumnGrid, whole: ColumnGrid | None) -> ColumnGrid:
    """The grid of all columns if it extends that of the `changing` ones, without any numbered survey answers."""
    if whole is None or not set(changing.alternatives) <= set(whole.alternatives):
        return changing
    if whole.numbers is None:
        return whole
    kept = {
        name: columns
        for name, columns in whole.columns.items()
        if name in changing.columns or not re.fullmatch(r"[A-Za-z]\d*", name)
    }
    alternatives = tuple(name for name in whole.alternatives if any(name in own for own in kept.values()))
    return ColumnGrid(alternatives, kept)


def _ids_and_tasks(
    frame: pd.DataFrame, roles: Mapping[str, str], others: list[str]
) -> tuple[pd.Series, pd.Series]:
    if "id" in roles:
        require_roles(frame, roles, "id task" if "task" in roles else "id", "The file")
        ids = frame[roles["id"]]
    else:
        for name in others:
            codes = frame[name].factorize(use_na_sentinel=False)[0]
            # Rows that stand together under a value of their own are one respondent's tasks.
            if len(frame) / 100 < codes.max() == np.count_nonzero(np.diff(codes)) < len(frame) / 2:
                raise DataError(
                    f"No column is named as the id, which may be {name!r}. Name it with {naming('id')}."
                )
        ids = pd.Series(np.arange(1, len(frame) + 1))
    if roles.get("task", roles.get("id")) == roles.get("id"):
        return ids, ids.groupby(ids, observed=True).cumcount() + 1
    tasks = frame[roles["task"]]
    if "id" not in roles and tasks.duplicated().any():
        raise DataError(f"No column is named as the respondents' id. Name it with {naming('id')}.")
    repeats = pd.DataFrame({"id": ids, "task": tasks}).duplicated()
    if repeats.any():
        raise DataError(
            f"Id {some(ids[repeats].unique())} has the same {roles['task']!r} twice. Keep one row a task."
        )
    return ids, tasks


def _in_order(grid: ColumnGrid) -> list[str]:
    """The alternatives by their own numbers, or else as the file has them."""
    numbers = grid.numbers or range(len(grid.alternatives))
    return [name for _, name in sorted(zip(numbers, grid.alternatives, strict=True))]


def _stacked(frame: pd.DataFrame, grid: ColumnGrid) -> pd.DataFrame:
    """The attributes, with the rows of one task together. One that an alternative lacks is blank."""
    size = len(grid.alternatives)
    order = np.arange(size * len(frame)).reshape(size, -1).T.ravel()
    blocks = []
    for alternative in _in_order(grid):
        own = {name: columns[alternative] for name, columns in grid.columns.items() if alternative in columns}
        blocks.append(frame[list(own.values())].set_axis(list(own), axis=1))
    stacked = pd.concat(blocks, ignore_index=True).take(order).reset_index(drop=True)[list(grid.columns)]
    stacked.attrs = {}
    return stacked


def _choices(
    frame: pd.DataFrame, name: str, grid: ColumnGrid, ids: pd.Series, none: bool | None
) -> tuple[Array, bool]:
    """Each task's chosen position from 1, or 0; and whether only the order of the columns says what it means."""
    size = len(grid.alternatives)
    position_of = {answer_key(alternative): at for at, alternative in enumerate(_in_order(grid), 1)}
    rows, values = frame[name].factorize()
    keys = [answer_key(value) for value in values.tolist()]
    is_by_name = grid.numbers is None and any(key in position_of for key in keys)
    choice = positions_of(frame, name)
    if is_by_name:
        named = np.array([*(position_of.get(key, np.inf) for key in keys), np.nan])[rows]
        # Labels such as Swissmetro for SM keep their codes, if those of the others follow the columns.
        follows_columns = (named == choice)[np.isfinite(named)].all()
        choice = choice if follows_columns else np.where(np.isnan(choice), np.nan, named)
    elif grid.numbers is not None and min(grid.numbers) == 0:
        choice = choice + 1
    words = list(frame[name][np.isinf(choice)].unique())
    if words and not (none and len(words) == 1):
        raise DataError(
            f"Column {name!r} has {some(words)}, but the alternatives are {some(grid.alternatives, 12)}. "
            f"Correct it or, if that is None, pass {keyword('none', True)}."
        )
    refuse_counting_from_zero(choice, size, f"The choices in {name!r}")
    choice = np.nan_to_num(choice, posinf=size + 1)
    is_bad = (choice < 0) | (choice > size + (none is not False)) | (choice % 1 != 0)
    refuse_values(is_bad, choice, ids, "A choice", f"the number of an alternative, from 1 to {size}")
    return choice, grid.numbers is None and not is_by_name


def _check_order(attributes: pd.DataFrame, choice: Array, grid: ColumnGrid, name: str) -> Notice:
    """Say that the choices count the alternatives in the order of the columns, unless another order fits better."""
    size = len(grid.alternatives)
    reading = listing(f"{at} as {alternative!r}" for at, alternative in enumerate(grid.alternatives, 1))
    remedy = f"write the alternatives' names in {name!r} in place of their numbers"
    if size <= _MOST_ORDERED:
        tasks = ShownTasks.of(attributes, np.full(len(choice), size), np.arange(len(choice))[:, None])
        recodes = (np.array([0, *order, size + 1]) for order in permutations(range(1, size + 1)))
        own, *others = (tasks.explains(recode[choice.astype(int), None]) for recode in recodes)
        if any(other.is_clear and other.strength > _MUCH_BETTER * own.strength for other in others):
            raise DataError(
                f"The order of the columns would read {reading}, but the choices fit another order much better. "
                f"Look it up in the survey, and {remedy}."
            )
    text = f"In {name!r}, read {reading}, which is the order of their columns. If that is wrong, {remedy}."
    return Notice("alternatives_by_order", text)
