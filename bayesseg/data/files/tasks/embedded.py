"""Conjoint exports in which each respondent's row also holds the levels that they were shown.

Qualtrics writes ``price.2.3_CBCONJOINT`` for the price in task 2's third concept. The Conjoint Survey Design
Tool (SDT) writes ``F-2-3-1`` for the level in that concept's first row. Where the rows were in a random order,
another column names each respondent's attribute there: ``feature1.DISPLAY_NAME``, or ``F-2-1``.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, runs
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.tasks.answers import SeenTasks
from bayesseg.data.files.tasks.designs import TaskDesign
from bayesseg.data.files.tasks.labels import named_levels
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.qualtrics import export_ids, texts_of, without_unanswered
from bayesseg.data.files.tasks.task_table import TaskTable, refuse_reserved

_QUALTRICS_LEVEL = re.compile(r"(?P<row>.+)\.(?P<task>\d+)\.(?P<alt>\d+)_CBCONJOINT")
# R and SPSS replace the hyphens, and the user chooses the letter.
_SDT_LEVEL = re.compile(
    r"(?P<start>[A-Za-z]+(?P<mark>[-._])(?P<task>\d+)(?P=mark))(?P<alt>\d+)(?P=mark)(?P<row>\d+)"
)
_QUALTRICS_FIELD = re.compile(r"\[Field-[^]]*\.(\d+)\.\d+_CBCONJOINT")


class _LevelColumn(NamedTuple):
    """A column of levels. Its attribute is named in the column `named_in` or, if that is None, is `row`."""

    name: str
    task: int
    alt: int
    row: str
    named_in: str | None


def has_embedded_design(people: pd.DataFrame) -> bool:
    """Whether a table has the columns in which a conjoint's levels are recorded."""
    return bool(_level_columns(people))


def read_embedded(people: pd.DataFrame, options: TaskOptions) -> TaskTable:
    """Lay out the tasks of such an export."""
    columns = _level_columns(people)
    ids = export_ids(people, options.given)
    tasks = sorted({column.task for column in columns})
    design, seen = _design(people, columns, tasks, ids)
    design.shown = named_levels(design.shown, options.labels, are_codes=False)
    used = [column.name for column in columns] + [column.named_in for column in columns if column.named_in]
    used += [name for name in people.columns if name.endswith("_CBCONJOINT")]  # the version and revision
    is_fixed = np.zeros(len(tasks), dtype=bool)
    shown = SeenTasks(without_unanswered(people), ids, design, seen, is_fixed, list(dict.fromkeys(used)))
    return shown.answered(options, _usual_picks(people, tasks))


def _level_columns(people: pd.DataFrame) -> list[_LevelColumn]:
    columns = []
    for match in filter(None, map(_QUALTRICS_LEVEL.fullmatch, people.columns)):
        display = f"{match['row']}.DISPLAY_NAME"
        named_in = display if display in people else None
        columns.append(_LevelColumn(match[0], int(match["task"]), int(match["alt"]), match["row"], named_in))
    if columns:
        return columns
    for match in filter(None, map(_SDT_LEVEL.fullmatch, people.columns)):
        named_in = match["start"] + match["row"]
        # A grid of ratings can have such names too, but has no column of text to name each row.
        if named_in in people and people[named_in].dtype.kind not in "biuf":
            columns.append(
                _LevelColumn(match[0], int(match["task"]), int(match["alt"]), match["row"], named_in)
            )
    if len({column[1:4] for column in columns}) < len(columns):
        starts = dict.fromkeys(re.split(r"\d", column.name)[0] for column in columns)
        raise DataError(
            f"It holds several conjoints, in columns that start {some(starts)}. Keep one in a file."
        )
    return columns


def _design(
    people: pd.DataFrame, columns: list[_LevelColumn], tasks: list[int], ids: pd.Index
) -> tuple[TaskDesign, Array]:
    """A design in which every respondent's task is a task of its own, and ``seen``."""
    naming = {name: texts_of(people, name).str.strip() for name in {c.named_in for c in columns} if name}
    cells = pd.concat(
        pd.DataFrame(
            {
                "place": tasks.index(column.task),
                "alt": column.alt,
                "attribute": naming[column.named_in] if column.named_in else column.row,
                "level": texts_of(people, column.name),
            }
        ).dropna(subset="level")
        for column in columns
    )
    cells = cells.rename_axis("person").reset_index()
    if cells.empty:
        raise DataError("Nobody in it was shown a task. Check that it is the right export.")
    is_bad = cells["attribute"].isna() | cells.duplicated(["person", "place", "alt", "attribute"])
    if is_bad.any():
        raise DataError(
            f"For id {some(ids[cells.loc[is_bad, 'person'].unique()])}, the attributes' names in "
            f"{some(sorted(naming), 3)} are blank or repeat. Export them again, or delete those respondents."
        )
    attributes = list(cells["attribute"].unique())
    if any(names.nunique() > 1 for names in naming.values()):
        attributes.sort()  # the order of the rows was random, and so would depend on who comes first
    refuse_reserved(attributes)

    levels = cells.pivot(index=["person", "place", "alt"], columns="attribute", values="level")
    # Every concept of a task keeps its position, also one that has no levels.
    last_alt = np.array([max(column.alt for column in columns if column.task == task) for task in tasks])
    person, place = cells[["person", "place"]].drop_duplicates().sort_values(["person", "place"]).to_numpy().T
    size = last_alt[place]
    alt = runs(np.ones_like(size), size)
    every_row = pd.MultiIndex.from_arrays([np.repeat(person, size), np.repeat(place, size), alt])
    shown = levels.reindex(every_row)[attributes].reset_index(drop=True).rename_axis(columns=None)
    seen = np.full((len(people), len(tasks)), -1)
    seen[person, place] = np.arange(len(size))
    return TaskDesign(shown.astype("category"), person + 1.0, place + 1.0, size, is_maxdiff=False), seen


def _usual_picks(people: pd.DataFrame, tasks: list[int]) -> list[str]:
    """Qualtrics's own ``C1``, ``C2`` and so on or, if they were renamed, the one question that shows each task."""
    if all(f"C{task}" in people for task in tasks):
        return [f"C{task}" for task in tasks]
    showing: dict[int, list[str]] = {task: [] for task in tasks}
    for name, text in people.attrs["questions"].items():
        if (field := _QUALTRICS_FIELD.search(text)) and int(field[1]) in showing:
            showing[int(field[1])].append(name)
    return [names[0] for names in showing.values()] if all(len(n) == 1 for n in showing.values()) else []
