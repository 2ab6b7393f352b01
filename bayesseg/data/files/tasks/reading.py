"""`read_tasks`: recognising the layout of a choice or MaxDiff file."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.remedies import either
from bayesseg.base.wording import some
from bayesseg.data.exports import export_metadata
from bayesseg.data.files.notes import annotate
from bayesseg.data.files.reading import CHO, ReadKeywords, opening, read
from bayesseg.data.files.tasks.cho import read_cho
from bayesseg.data.files.tasks.designs import read_design
from bayesseg.data.files.tasks.embedded import has_embedded_design, read_embedded
from bayesseg.data.files.tasks.labels import Labels, Levels, named_levels
from bayesseg.data.files.tasks.long import read_long
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.qualtrics import is_qualtrics, read_qualtrics
from bayesseg.data.files.tasks.responses import join_responses
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED, USUAL_NAMES
from bayesseg.data.files.tasks.task_table import TaskTable
from bayesseg.data.files.tasks.wide import read_wide, wide_layout
from bayesseg.data.table import as_frame

type Source = str | os.PathLike[str] | pd.DataFrame


def read_tasks(
    path: Source,
    design: Source | None = None,
    *,
    labels: Source | Mapping[str, Levels] | None = None,
    columns: Mapping[str, str] | None = None,
    answers: Sequence[str] | None = None,
    picks: str | None = None,
    best: int | str | None = None,
    none: bool | None = None,
    buy: int | str | None = None,
    keep: str | Sequence[str] = (),
    **options: Unpack[ReadKeywords],
) -> pd.DataFrame:
    """Read choice or MaxDiff tasks into a table with one row for each alternative or item shown.

    Parameters
    ----------
    path : str, path-like or DataFrame
        A long table, a wide one with a row for each task, a Sawtooth ``.cho`` or single CSV file, a Qualtrics
        or Conjoint SDT export, or responses to `design`.
    design : str, path-like or DataFrame, optional
        The file that lists what each version's tasks showed.
    labels : str, path-like, DataFrame or dict, optional
        Labels or prices for coded levels: a column for each attribute, with code 1 in the first row; or rows
        of attribute, code and label; or a dict such as ``{"price": [1.99, 2.49]}``. An attribute whose labels
        are all amounts becomes numeric. For MaxDiff, one column of the items' labels.
    columns : mapping of str to str, optional
        The file's name for a role that is not recognised, such as ``{"id": "panelist"}``. The roles are
        id, version, task, alt, item, chosen, best, worst, response and buy.
    answers : sequence of str, optional
        The columns of picks in a file with one row a respondent, in the order of the tasks, where that is unclear.
        Each best is followed by its worst, and each choice by its dual response, if any.
    picks : {"positions", "items"}, optional
        Whether MaxDiff responses to `design` are positions on the screen or item numbers.
    best : int or str, optional
        The code or label that marks the best item in a Qualtrics export.
    none : bool, optional
        Whether tasks offered None beside the alternatives of the design.
    buy : int or str, optional
        The code or label by which a dual response says that the respondent would buy.
    keep : str or sequence of str, optional
        Columns of a file with one row a respondent, or extra variables of a ``.cho`` file, to repeat on
        each of the respondent's rows. `read` gives them with one row a respondent.
    **options
        The options of `read`, for `path`. Of these, `decimal`, `separator` and `encoding` also apply
        to `design` and `labels`.

    Returns
    -------
    pandas.DataFrame
        For choices ``id``, ``task``, ``alt``, the attributes, ``chosen`` and, with a dual response, ``buy``.
        For MaxDiff ``id``, ``task``, ``item``, ``best`` and ``worst``. ``attrs["attributes"]`` lists the
        attributes. Level codes are Categoricals, and None is a row with every attribute blank.
        ``attrs["answer_columns"]`` names the columns of a file of responses that went into the tasks.

    Raises
    ------
    DataError
        If `read` refuses a file, its layout is unclear, or an answer does not fit its task.

    Warns
    -----
    SegmentationWarning
        To say which columns were taken for the picks, and how a dual response or a wide file was read. Also if
        choices are taken for None without `none`, or if fixed tasks have no answers and are left out.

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
    >>> wide = pd.DataFrame({"id": [7], "choice": [2], "price1": [1], "price2": [2]})
    >>> bs.read_tasks(wide, labels={"price": ["$1.99", "$2.49"]})
       id  task  alt  price  chosen
    0   7     1    1   1.99       0
    1   7     1    2   2.49       1
    """
    given = dict(columns or {})
    kept = [keep] if isinstance(keep, str) else list(keep)
    if unknown := [role for role in given if role not in USUAL_NAMES]:
        raise DataError(
            f"{_columns_option()} maps roles to names, and {some(unknown)} is none of {', '.join(USUAL_NAMES)}."
        )
    shared: ReadKeywords = {
        "decimal": options.get("decimal"),
        "separator": options.get("separator"),
        "encoding": options.get("encoding"),
    }
    listed = None if labels is None else labels if isinstance(labels, Mapping) else _table(labels, shared)
    stated = TaskOptions(given, answers, picks, best, none, buy, None if listed is None else Labels(listed))

    if not isinstance(path, pd.DataFrame) and Path(path).suffix.lower() == CHO:
        _refuse_absent(given, [])
        with opening(path) as file:
            return _finish(_labelled_cho(read_cho(file), stated.labels), kept, stated.labels)

    frame = _table(path, options)
    if design is None:
        _refuse_absent(given, [frame])
        with _naming_errors(path):
            return _finish(_without_design(frame, stated), kept, stated.labels)

    design_frame = _table(design, shared)
    _refuse_absent(given, [frame, design_frame])
    with _naming_errors(design):
        task_design = read_design(design_frame, stated)
    with _naming_errors(path):
        return _finish(join_responses(frame, task_design, stated), kept, stated.labels)


def notices_of(tasks: pd.DataFrame) -> list[Notice]:
    """What `read_tasks` said about how it read this table, so that a fit's report can say it too."""
    return [Notice(code, text, severity=severity) for code, severity, text in tasks.attrs.get("notices", ())]


def _table(source: Source, options: ReadKeywords) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame):
        return read(source, **options)
    frame = as_frame(source).rename(columns=str)
    frame = frame.reset_index(drop=any(name is None or name in frame for name in frame.index.names))
    if frame.empty:
        raise DataError("The table has no rows. Check any filter applied to it.")
    notes = {"metadata": export_metadata(frame.columns)} | {str(key): n for key, n in source.attrs.items()}
    return annotate(frame, **notes)


def _naming_errors(source: Source) -> AbstractContextManager[object]:
    return nullcontext() if isinstance(source, pd.DataFrame) else opening(source)


def _without_design(frame: pd.DataFrame, options: TaskOptions) -> TaskTable:
    if has_embedded_design(frame):
        return read_embedded(frame, options)
    if is_qualtrics(frame):
        return read_qualtrics(frame, options)
    if layout := wide_layout(frame, options.given):
        return read_wide(frame, layout, options)
    return read_long(frame, options)


def _labelled_cho(found: TaskTable, labels: Labels | None) -> TaskTable:
    levels = named_levels(found.rows[found.attributes], labels, are_codes=False)
    rows = pd.concat([found.rows[["id", "task", "alt"]], levels, found.rows["chosen"]], axis=1)
    return replace(found, rows=rows, attributes=list(levels.columns))


def _columns_option() -> str:
    return either("columns=", "--task-column")


def _refuse_absent(given: Mapping[str, str], frames: list[pd.DataFrame]) -> None:
    if absent := [name for name in given.values() if not any(name in frame for frame in frames)]:
        raise DataError(
            f"{_columns_option()} names {some(absent)}, which is not in the file. Check the spelling."
        )


def _finish(found: TaskTable, keep: list[str], labels: Labels | None) -> pd.DataFrame:
    """Add a MaxDiff's labels, the respondents' columns in `keep`, and the notes."""
    rows = found.rows
    notes = dict(found.notes)
    if not len(rows):
        raise DataError("Nobody in it was shown a task. Check that it is the right export.")
    if labels is not None and "best" in rows and not found.attributes:
        rows = rows.assign(item=labels.of_items(rows["item"]))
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
    notes.setdefault("answer_columns", ())
    notes["notices"] = [(notice.code, notice.severity, str(notice)) for notice in found.notices]
    issue(found.notices)
    return annotate(rows, **notes)
