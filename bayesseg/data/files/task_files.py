"""`read_tasks`: recognising the layout of a choice or MaxDiff file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.cho import read_cho
from bayesseg.data.files.designs import join_design, read_design
from bayesseg.data.files.long_tasks import read_long
from bayesseg.data.files.notes import annotate
from bayesseg.data.files.qualtrics_tasks import is_qualtrics, read_qualtrics
from bayesseg.data.files.reading import opening, read
from bayesseg.data.files.task_layout import USUAL_NAMES, TaskTable


def read_tasks(
    path: str | os.PathLike[str],
    design: str | os.PathLike[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    answers: Sequence[str] | None = None,
    picks: str | None = None,
    best: int | str | None = None,
    none: bool | None = None,
    keep: str | Sequence[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Read choice or MaxDiff tasks into a table with one row for each alternative or item shown.

    Parameters
    ----------
    path
        A long table, a Sawtooth ``.cho`` or single CSV file, a Qualtrics export, or responses to `design`.
    design
        The file that lists what each version's tasks showed.
    columns
        The file's name for a role that is not recognised, such as ``{"id": "panelist"}``. The roles are
        id, version, task, alt, item, chosen, best, worst, response and buy.
    answers
        The columns of responses to `design`, in the order of the tasks, where that is unclear.
        Each best is followed by its worst, and each choice by its dual response, if any.
    picks
        Whether MaxDiff responses to `design` are ``"positions"`` or ``"items"``.
    best
        The code or label that marks the best item in a Qualtrics export.
    none
        Whether tasks offered None beside the alternatives of the design.
    keep
        Columns of a file with one row a respondent, or extra variables of a ``.cho`` file, to repeat on
        each of the respondent's rows. `read` gives them with one row a respondent.
    **options
        Passed to `read` for `path`, and except for `sheet`, `text` and `header` also for `design`.

    Returns
    -------
    pandas.DataFrame
        For choices ``id``, ``task``, ``alt``, the attributes, ``chosen`` and, with a dual response, ``buy``.
        For MaxDiff ``id``, ``task``, ``item``, ``best`` and ``worst``. ``attrs["attributes"]`` lists the
        attributes. Level codes are Categoricals, and None is a row with every attribute blank.
    """
    columns = dict(columns or {})
    if unknown := [role for role in columns if role not in USUAL_NAMES]:
        raise DataError(
            f"columns= maps roles to names, and {some(unknown)} is none of {', '.join(USUAL_NAMES)}."
        )
    tables = [] if Path(path).suffix.lower() == ".cho" else [read(path, **options)]
    if tables and design is not None:
        shared = {key: value for key, value in options.items() if key not in ("sheet", "text", "header")}
        tables.append(read(design, **shared))
    if absent := [name for name in columns.values() if not any(name in table for table in tables)]:
        raise DataError(f"columns= names {some(absent)}, which is not in the file. Check the spelling.")
    if tables and design is not None:
        with opening(design):
            plan = read_design(tables[1], columns)
    with opening(path) as file:
        if not tables:
            found = read_cho(file)
        elif design is not None:
            found = join_design(tables[0], plan, columns, answers, picks, none)
        elif is_qualtrics(tables[0]):
            found = read_qualtrics(tables[0], columns, best, none)
        else:
            found = read_long(tables[0], columns)
        return _finish(found, [keep] if isinstance(keep, str) else list(keep))


def _finish(found: TaskTable, keep: list[str]) -> pd.DataFrame:
    rows, notes = found.rows, found.notes
    if not len(rows):
        raise DataError("Nobody in it was shown a task. Check that it is the right export.")
    source = rows if found.people is None else found.people
    if absent := [name for name in keep if name not in source]:
        raise DataError(f"keep= names {some(absent)}, but the columns are {some(source.columns, 12)}.")
    if found.people is not None:
        if taken := [name for name in keep if name in rows]:
            raise DataError(f"keep= names {some(taken)}, which the task table has already. Leave it out.")
        rows = rows.assign(**{name: source[name].array.take(found.person) for name in keep})
        for key in ("codes", "questions"):
            notes[key] = {name: source.attrs[key][name] for name in keep if name in source.attrs[key]}
    return annotate(rows, **(notes | {"attributes": found.attributes}))
