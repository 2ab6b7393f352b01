"""`read_tasks`: recognising the layout of a choice or MaxDiff file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.notes import annotate
from bayesseg.data.files.reading import CHO, ReadKeywords, opening, read
from bayesseg.data.files.tasks.cho import read_cho
from bayesseg.data.files.tasks.designs import read_design
from bayesseg.data.files.tasks.long import read_long
from bayesseg.data.files.tasks.qualtrics import is_qualtrics, read_qualtrics
from bayesseg.data.files.tasks.responses import join_responses
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED, USUAL_NAMES
from bayesseg.data.files.tasks.task_table import TaskTable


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
    **options: Unpack[ReadKeywords],
) -> pd.DataFrame:
    """Read choice or MaxDiff tasks into a table with one row for each alternative or item shown.

    Parameters
    ----------
    path : str or path-like
        A long table, a Sawtooth ``.cho`` or single CSV file, a Qualtrics export, or responses to `design`.
    design : str or path-like, optional
        The file that lists what each version's tasks showed.
    columns : mapping of str to str, optional
        The file's name for a role that is not recognised, such as ``{"id": "panelist"}``. The roles are
        id, version, task, alt, item, chosen, best, worst, response and buy.
    answers : sequence of str, optional
        The columns of responses to `design`, in the order of the tasks, where that is unclear.
        Each best is followed by its worst, and each choice by its dual response, if any.
    picks : {"positions", "items"}, optional
        Whether MaxDiff responses to `design` are positions on the screen or item numbers.
    best : int or str, optional
        The code or label that marks the best item in a Qualtrics export.
    none : bool, optional
        Whether tasks offered None beside the alternatives of the design.
    keep : str or sequence of str, optional
        Columns of a file with one row a respondent, or extra variables of a ``.cho`` file, to repeat on
        each of the respondent's rows. `read` gives them with one row a respondent.
    **options
        The options of `read`, for `path`. Of these, `decimal`, `separator` and `encoding` also apply
        to `design`.

    Returns
    -------
    pandas.DataFrame
        For choices ``id``, ``task``, ``alt``, the attributes, ``chosen`` and, with a dual response, ``buy``.
        For MaxDiff ``id``, ``task``, ``item``, ``best`` and ``worst``. ``attrs["attributes"]`` lists the
        attributes. Level codes are Categoricals, and None is a row with every attribute blank.

    Raises
    ------
    DataError
        If `read` refuses a file, its layout is unclear, or an answer does not fit its task.

    Warns
    -----
    SegmentationWarning
        If choices are taken for None without `none`, or if fixed tasks have no answers and are left out.

    Examples
    --------
    >>> shown = {"task": [1, 1, 2, 2], "concept": [1, 2, 1, 2], "brand": [1, 2, 3, 1]}
    >>> bs.write(pd.DataFrame(shown), "design.csv")
    >>> bs.write(pd.DataFrame({"id": [101], "choice1": [2], "choice2": [1]}), "responses.csv")
    >>> bs.read_tasks("responses.csv", design="design.csv")
        id  task  alt brand  chosen
    0  101     1    1     1       0
    1  101     1    2     2       1
    2  101     2    1     3       1
    3  101     2    2     1       0
    """
    given = dict(columns or {})
    kept = [keep] if isinstance(keep, str) else list(keep)
    if unknown := [role for role in given if role not in USUAL_NAMES]:
        raise DataError(
            f"columns= maps roles to names, and {some(unknown)} is none of {', '.join(USUAL_NAMES)}."
        )

    if Path(path).suffix.lower() == CHO:
        _refuse_absent(given, [])
        with opening(path) as file:
            return _finish(read_cho(file), kept)

    frame = read(path, **options)
    if design is None:
        _refuse_absent(given, [frame])
        with opening(path):
            found = (
                read_qualtrics(frame, given, best, none) if is_qualtrics(frame) else read_long(frame, given)
            )
            return _finish(found, kept)

    design_frame = read(
        design,
        decimal=options.get("decimal"),
        separator=options.get("separator"),
        encoding=options.get("encoding"),
    )
    _refuse_absent(given, [frame, design_frame])
    with opening(design):
        task_design = read_design(design_frame, given)
    with opening(path):
        return _finish(join_responses(frame, task_design, given, answers, picks, none), kept)


def _refuse_absent(given: Mapping[str, str], frames: list[pd.DataFrame]) -> None:
    if absent := [name for name in given.values() if not any(name in frame for frame in frames)]:
        raise DataError(f"columns= names {some(absent)}, which is not in the file. Check the spelling.")


def _finish(found: TaskTable, keep: list[str]) -> pd.DataFrame:
    """Add the respondents' columns in `keep`, and the notes."""
    rows = found.rows
    notes = dict(found.notes)
    if not len(rows):
        raise DataError("Nobody in it was shown a task. Check that it is the right export.")
    source = rows if found.people is None else found.people
    if absent := [name for name in keep if name not in source]:
        present = some(source.columns, COLUMNS_LISTED)
        raise DataError(f"keep= names {some(absent)}, but the columns are {present}.")
    if found.people is not None:
        if taken := [name for name in keep if name in rows]:
            raise DataError(f"keep= names {some(taken)}, which the task table has already. Leave it out.")
        rows = rows.assign(**{name: source[name].array.take(found.person) for name in keep})
        for key in ("codes", "questions"):
            notes[key] = {name: source.attrs[key][name] for name in keep if name in source.attrs[key]}
    notes["attributes"] = found.attributes
    return annotate(rows, **notes)
