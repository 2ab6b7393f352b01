"""A design joined to a file with one row a respondent: Sawtooth's two-file exports, and their like.

This finds which tasks each respondent saw, as the array ``seen`` that `answers` describes.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, runs
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.exports import plain_name
from bayesseg.data.files.tasks.answers import SeenTasks
from bayesseg.data.files.tasks.designs import FIXED_VERSION, TaskDesign
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.roles import find_roles, require_roles, respondent_ids
from bayesseg.data.files.tasks.task_table import TaskTable, numbers_of, refuse_values


def join_responses(people: pd.DataFrame, design: TaskDesign, options: TaskOptions) -> TaskTable:
    """Lay out the tasks that each respondent saw, with the answers."""
    _check_picks(design, options.picks)
    roles = find_roles(people, "id version", options.given)
    ids = respondent_ids(people, roles)
    pointers = _pointer_columns(people, design, options.answers)
    if pointers:
        seen = _tasks_pointed_at(people, pointers, design, ids)
        is_fixed = np.zeros(len(pointers), dtype=bool)
    else:
        seen, is_fixed = _tasks_of_versions(people, roles, design, ids)
    used = [*filter(None, [roles.get("version")]), *pointers]
    return SeenTasks(people, ids, design, seen, is_fixed, used).answered(options)


def _check_picks(design: TaskDesign, picks: str | None) -> None:
    if design.is_maxdiff and picks not in ("positions", "items"):
        raise DataError(
            "MaxDiff answers can be positions on the screen or item numbers, and the files do not say which. "
            f"Pass {keyword('picks', 'positions')} or {keyword('picks', 'items')}."
        )
    if picks and not design.is_maxdiff:
        raise DataError(
            f"{keyword('picks')} is for MaxDiff, but the design has {some(design.shown.columns)}. "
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
    is_fixed_task = design.version == FIXED_VERSION
    somebody_has_it = "version" in roles and (people[roles["version"]] == FIXED_VERSION).any()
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
