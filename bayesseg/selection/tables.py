"""Opening what the user passed as data and tasks, and finding the id that joins them."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.columns import bookkeeping
from bayesseg.data.files import read, read_tasks
from bayesseg.data.files.reading import first_rows
from bayesseg.data.files.tasks.reading import Source, notices_of
from bayesseg.data.study import ONLY_TABLE
from bayesseg.data.table import TableLike, TaskTables, as_frame
from bayesseg.selection.task_family import holds_tasks, holds_wide_tasks, task_roles


def open_table(source: TableLike, text: Sequence[Any] = ()) -> pd.DataFrame:
    """A file's columns in `text` keep their cells as they are written."""
    return read(source, text=text) if isinstance(source, str | os.PathLike) else as_frame(source)


def open_tables(
    source: TableLike | None, tasks: TaskTables | None, id: Name | None, text: Sequence[Name] = ()
) -> tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]:
    """The respondents' table, and the task tables by name. A `source` that holds tasks is taken as those."""
    people = None if source is None else open_table(source, text)
    if tasks is not None:
        by_name = tasks if isinstance(tasks, Mapping) else {ONLY_TABLE: tasks}
        return people, {name: _open_tasks(table, id) for name, table in by_name.items()}
    if people is None:
        return None, {}
    path = source if isinstance(source, str | os.PathLike) else None
    if path is not None and str(path).lower().endswith(".cho"):
        extra_columns = [name for name in people.columns if name != "id"]
        return None, {ONLY_TABLE: read_tasks(path, keep=extra_columns)}
    if holds_tasks(people, id):
        roles = task_roles(people, id)
        # A frame in another layout, or under unknown names, is read as its file would be.
        is_plain = "id" in roles and roles.keys() & {"chosen", "best"} and not holds_wide_tasks(people, id)
        if path is None and not is_plain:
            return None, {ONLY_TABLE: _read(people, {"id": roles["id"]} if "id" in roles else {})}
        return None, {ONLY_TABLE: _open_tasks(people if path is None else path, id)}
    return people, {}


def joining_id(people: pd.DataFrame | None, tasks: Mapping[str, pd.DataFrame]) -> Name | None:
    """The id that the tables share. Without tasks there is none, so results keep the index of the input."""
    if not tasks:
        return None
    first = next(iter(tasks.values()))
    id_of_tasks = task_roles(first, None).get("id", "id")
    if people is None or id_of_tasks in [*people.columns, *people.index.names]:
        return id_of_tasks
    if "attributes" not in first.attrs:
        shared = (name for name in people.columns if name in first.columns and people[name].is_unique)
        return next(shared, id_of_tasks)
    # The table comes from `read_tasks`, which renames the id and records what the file called it.
    if first.attrs.get("id") in people.columns:
        return first.attrs["id"]
    return bookkeeping.likely_id(people) or id_of_tasks


def _open_tasks(source: TableLike, id: Name | None) -> pd.DataFrame:
    if not isinstance(source, str | os.PathLike):
        return as_frame(source, "tasks")
    try:
        return _read(source, {})
    except DataError:
        # id= may name the respondents' column alone, so it is tried only where the file's own is not found.
        if id is None or id not in first_rows(source).columns:
            raise
        return _read(source, {"id": str(id)})


def _read(source: Source, given: Mapping[str, str]) -> pd.DataFrame:
    """`read_tasks`, without the notices that the table carries, which are raised later with the model's."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        tasks = read_tasks(source, columns=given)
    carried = notices_of(tasks)
    for warning in caught:
        if str(warning.message) not in carried:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    return tasks
