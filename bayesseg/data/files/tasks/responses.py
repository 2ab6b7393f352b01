"""A design joined to a file with one row a respondent: Sawtooth's two-file exports, and their like.

A respondent's first, second and later tasks are called places. The array ``seen``, of shape
(n_respondents, n_places), has the position in the design of the task at each place, or -1 if there was none.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, runs
from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.notice import Count, Notice, issue
from bayesseg.base.wording import some
from bayesseg.data.exports import plain_name
from bayesseg.data.files import limits
from bayesseg.data.files.tasks.answer_columns import best_first, find_answers, names_fixed_task
from bayesseg.data.files.tasks.designs import TaskDesign
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED, find_roles, require_roles, respondent_ids
from bayesseg.data.files.tasks.task_table import TaskTable, numbers_of, refuse_values, with_none

# Sawtooth lists the tasks that everybody saw under this version.
_FIXED_VERSION = 0


def join_responses(
    people: pd.DataFrame,
    design: TaskDesign,
    given: Mapping[str, str],
    answers: Sequence[str] | None,
    picks: str | None,
    none: bool | None,
) -> TaskTable:
    """Lay out the tasks that each respondent saw, with the answers. The options are those of `read_tasks`."""
    _check_picks(design, picks)
    roles = find_roles(people, "id version", given)
    ids = respondent_ids(people, roles)
    pointers = _pointer_columns(people, design, answers)
    if pointers:
        seen = _tasks_pointed_at(people, pointers, design, ids)
        is_fixed = np.zeros(len(pointers), dtype=bool)
    else:
        seen, is_fixed = _tasks_of_versions(people, roles, design, ids)

    places_answered = _places_by_column_count(design, is_fixed)
    if answers is None:
        others = {*roles.values(), *pointers, *people.attrs["metadata"]}
        candidates = [name for name in people.columns if name not in others]
        highest = design.shown["item"].nunique() if picks == "items" else design.size.max() + 1
        answers = find_answers(people, candidates, places_answered, highest)
        if design.is_maxdiff:
            answers = best_first(answers)
        if is_fixed.any() and places_answered[len(answers)] == len(is_fixed):
            order = _order_with_fixed(answers, is_fixed, design)
            seen = seen[:, order]
            is_fixed = is_fixed[order]
    elif len(answers) not in places_answered:
        raise DataError(
            f"answers= names {len(answers)} columns, but the design needs one of {sorted(places_answered)}."
        )
    elif absent := [name for name in answers if name not in people]:
        present = some(people.columns, COLUMNS_LISTED)
        raise DataError(f"There is no column {some(absent)}. The columns are {present}.")
    if places_answered[len(answers)] < len(is_fixed):
        count = Count(int(is_fixed.sum()), "fixed task")
        issue(
            [
                Notice(
                    "fixed_tasks_left_out",
                    "Left out ",
                    count,
                    " of version 0, for which no answers were found.",
                )
            ]
        )
        seen = seen[:, ~is_fixed]

    # These have one entry for each task that somebody saw.
    person, place = np.nonzero(seen >= 0)
    design_task = seen[person, place]
    size = design.size[design_task]
    check(size.sum(), limits.TASK_ROWS, "Rows of tasks", "Take a sample of the respondents.")
    values = _answer_values(people, answers, seen, ids)[person, place]
    task_ids = np.asarray(ids)[person]

    shown = design.shown.take(runs(design.first_row[design_task], size)).reset_index(drop=True)
    keys = pd.DataFrame({"id": np.repeat(person, size), "task": np.repeat(place, size) + 1})
    rows = pd.concat([keys, shown], axis=1)
    if design.is_maxdiff:
        attributes = []
        rows = _with_picks(rows, values, size, task_ids, picks)
    else:
        attributes = list(shown.columns)
        rows = _with_choices(rows, attributes, values, size, task_ids, none)
    return TaskTable.of_people(rows, attributes, people, ids, answers=list(answers), id=roles["id"])


def _check_picks(design: TaskDesign, picks: str | None) -> None:
    if design.is_maxdiff and picks not in ("positions", "items"):
        raise DataError(
            "MaxDiff answers can be positions on the screen or item numbers, and the files do not say which. "
            "Pass picks='positions' or picks='items'."
        )
    if picks and not design.is_maxdiff:
        raise DataError(
            f"picks= is for MaxDiff, but the design has {some(design.shown.columns)}. "
            "Name its columns Item1, Item2 and so on."
        )


def _pointer_columns(people: pd.DataFrame, design: TaskDesign, answers: Sequence[str] | None) -> list[str]:
    """Return the columns ``task1``, ``task2`` and so on, if they give the numbers of the design's tasks."""
    names = [name for name in people.columns if re.fullmatch(r"task\d+", plain_name(name))]
    numbers_run_on = len(set(design.number)) == len(design.number) > len(names)
    if not numbers_run_on or set(names) == set(answers or ()):
        return []
    return sorted(names, key=lambda name: int(plain_name(name).removeprefix("task")))


def _tasks_pointed_at(people: pd.DataFrame, pointers: list[str], design: TaskDesign, ids: pd.Index) -> Array:
    """Return ``seen`` from columns that give the number of the task at each place."""
    columns = []
    for name in pointers:
        numbers = numbers_of(people, name)
        tasks = pd.Index(design.number).get_indexer(numbers)
        refuse_values((tasks < 0) & ~np.isnan(numbers), numbers, ids, repr(name), "a task of the design")
        columns.append(tasks)
    return np.column_stack(columns)


def _tasks_of_versions(
    people: pd.DataFrame, roles: Mapping[str, str], design: TaskDesign, ids: pd.Index
) -> tuple[Array, Array]:
    """Return ``seen`` from each respondent's version, and whether each place holds a fixed task."""
    is_fixed_task = design.version == _FIXED_VERSION
    somebody_has_it = "version" in roles and (people[roles["version"]] == _FIXED_VERSION).any()
    if somebody_has_it or is_fixed_task.all():  # then it is a version like any other
        is_fixed_task = np.zeros_like(is_fixed_task)
    fixed_tasks = np.flatnonzero(is_fixed_task)
    random_tasks = np.flatnonzero(~is_fixed_task)
    versions, version_of_task, tasks_in_version = np.unique(
        design.version[random_tasks], return_inverse=True, return_counts=True
    )
    version_of_person = _version_positions(people, roles, versions, ids)

    n_random = tasks_in_version.max()
    numbers = np.unique(design.number[random_tasks])
    numbers_restart = len(numbers) == n_random
    if numbers_restart:
        place = np.searchsorted(numbers, design.number[random_tasks])
    elif tasks_in_version.min() == n_random:  # the numbers run on through the versions
        place = runs(np.zeros_like(tasks_in_version), tasks_in_version)
    else:
        short = versions[tasks_in_version < n_random]
        raise DataError(f"The design's version {some(short)} lacks tasks. Restore them.")

    # The extra last row serves the respondents without a version, whose position is -1.
    by_version = np.full((len(versions) + 1, n_random), -1)
    by_version[version_of_task, place] = random_tasks
    by_version = np.column_stack([by_version, np.tile(fixed_tasks, (len(by_version), 1))])
    order = np.arange(by_version.shape[1])
    if numbers_restart and not np.isin(design.number[fixed_tasks], numbers).any():
        order = np.argsort(np.append(numbers, design.number[fixed_tasks]))  # one numbering gives the order
    return by_version[version_of_person][:, order], order >= n_random


def _version_positions(
    people: pd.DataFrame, roles: Mapping[str, str], versions: Array, ids: pd.Index
) -> Array:
    """Return the position of each respondent's version among `versions`, or -1 where it is blank."""
    if len(versions) > 1:
        require_roles(people, roles, "version", "The file of responses")
    if "version" not in roles:
        return np.zeros(len(people), dtype=int)
    stated = numbers_of(people, roles["version"])
    positions = pd.Index(versions).get_indexer(stated)
    refuse_values((positions < 0) & ~np.isnan(stated), stated, ids, "The version", "one that the design has")
    return positions


def _places_by_column_count(design: TaskDesign, is_fixed: Array) -> dict[int, int]:
    """Return, for each number of answer columns that would fit the design, how many places they answer.

    The fixed tasks may have no columns. A MaxDiff task has two, and a choice task one or, with a dual
    response, two. Where two readings need the same number of columns, the later one here holds.
    """
    columns_per_task = (2,) if design.is_maxdiff else (2, 1)
    return {
        columns * places: places
        for places in (int((~is_fixed).sum()), len(is_fixed))
        for columns in columns_per_task
        if places
    }


def _order_with_fixed(answers: list[str], is_fixed: Array, design: TaskDesign) -> Array:
    """Return the places in the order of the answer columns, which their names or the task numbers must settle."""
    names_mark_all_fixed = sum(map(names_fixed_task, answers)) * len(is_fixed) == is_fixed.sum() * len(
        answers
    )
    if names_mark_all_fixed:
        return np.argsort(is_fixed, kind="stable")
    is_fixed_task = design.version == _FIXED_VERSION
    if np.isin(design.number[is_fixed_task], design.number[~is_fixed_task]).any():
        raise DataError(
            f"It is unclear which of {some(answers, COLUMNS_LISTED)} answer version 0's fixed tasks. "
            "List them with answers=, the fixed tasks last."
        )
    return np.arange(len(is_fixed))


def _answer_values(people: pd.DataFrame, answers: Sequence[str], seen: Array, ids: pd.Index) -> Array:
    """Return the answers, of shape (n_respondents, n_places, columns a task), with 0 for a blank."""
    values = np.column_stack([numbers_of(people, name) for name in answers])
    values = np.where(np.isnan(values), 0.0, values).reshape(*seen.shape, -1)
    refuse_values(
        (seen < 0) & values.any(axis=2),
        values[..., 0],
        np.broadcast_to(np.asarray(ids)[:, None], seen.shape),
        "An answer",
        "blank where the respondent has no version or no such task",
    )
    return values


def _with_picks(
    rows: pd.DataFrame, values: Array, size: Array, ids: Array, picks: str | None
) -> pd.DataFrame:
    """Add ``best`` and ``worst``. `values`, `size` and `ids` have one entry a task."""
    task_of_row = np.repeat(np.arange(len(size)), size)
    offered = numbers_of(rows, "item") if picks == "items" else runs(np.ones_like(size), size)
    for name, pick in zip(("best", "worst"), values.T, strict=True):
        rows[name] = (offered == pick[task_of_row]).astype(np.int64)
        unmatched = (pick != 0) & (np.bincount(task_of_row, rows[name], len(size)) == 0)
        refuse_values(unmatched, pick, ids, f"The {name} pick", f"one of its task's {picks} (see picks=)")
    return rows


def _with_choices(
    rows: pd.DataFrame, attributes: list[str], values: Array, size: Array, ids: Array, none: bool | None
) -> pd.DataFrame:
    """Add ``alt``, ``chosen``, and ``buy`` or None rows. `values`, `size` and `ids` have one entry a task."""
    choice = values[:, 0]
    has_dual_response = values.shape[1] == 2
    last_rows = np.cumsum(size) - 1
    design_lists_none = rows[attributes].isna().all(axis=1).to_numpy()[last_rows]
    may_add_none = none is not False and not has_dual_response
    highest = size + (may_add_none & ~design_lists_none)
    is_bad = (choice < 0) | (choice > highest) | (choice != np.floor(choice))
    refuse_values(is_bad, choice, ids, "A choice", "the number of an alternative in its task")
    rows.insert(2, "alt", runs(np.ones_like(size), size))
    rows["chosen"] = (rows["alt"] == np.repeat(choice, size)).astype(np.int64)
    if has_dual_response:
        rows["buy"] = np.repeat(_would_buy(values[:, 1], choice, ids), size)
        return rows

    chose_none = choice > size
    if not none and not chose_none.any():
        return rows
    if not none:
        notice = Notice(
            "none_assumed",
            "Read ",
            Count(int(chose_none.sum()), "choice"),
            " past the last alternative as None, and added None to every task. "
            "Pass none=True to confirm that, or none=False to refuse.",
        )
        issue([notice])
    return with_none(rows, attributes, last_rows[~design_lists_none], chose_none[~design_lists_none])


def _would_buy(response: Array, choice: Array, ids: Array) -> Array:
    """Recode dual responses of 1 (buy), 2 (would not buy) and 0 (blank) as 1, 0 and NaN."""
    refuse_values(~np.isin(response, (0, 1, 2)), response, ids, "A dual response", "1 (buy) or 2")
    if (response == 0)[choice > 0].any() and not (response == 2).any():
        raise DataError(
            "The dual responses are 1 or else 0 or blank. Code them 1 (buy) or 2 (would not buy)."
        )
    buy = np.array([np.nan, 1, 0])[response.astype(int)]
    return buy if np.isnan(buy).any() else buy.astype(np.int64)
