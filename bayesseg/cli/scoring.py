"""Applying a saved model to the files that `score` was given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial as bound
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.cli import arguments
from bayesseg.cli.inputs import Inputs
from bayesseg.columns.bookkeeping import is_respondent_id, likely_id
from bayesseg.data.files import read_chunks
from bayesseg.data.files.reading import first_rows
from bayesseg.families.tasks.rows import refuse_unknown_policy
from bayesseg.loading.load import load
from bayesseg.results.scorer import read_study, with_invalid_tasks
from bayesseg.results.search import Search
from bayesseg.results.streaming import scored_pieces
from bayesseg.selection.task_family import holds_tasks


def opened(path: Path, invalid_tasks: str | None) -> Any:
    saved = load(path)
    fit = saved.best if isinstance(saved, Search) else saved
    if not hasattr(fit, "predict_proba"):
        raise DataError(
            f"{path} holds a {type(fit).__name__}, which assigns nobody. Give a segmentation, typing tool or bridge."
        )
    if invalid_tasks is not None:
        refuse_unknown_policy(invalid_tasks)
        fit = with_invalid_tasks(fit, invalid_tasks)
    return fit


def scored(
    fit: Any,
    inputs: Inputs,
    id: Any,
    keep: Sequence[str] | None,
    missing: Sequence[str] | None,
    partial: bool,
    rows: int,
) -> Iterator[tuple[pd.DataFrame | None, pd.DataFrame]]:
    """The columns to `keep` and the memberships: piece by piece, or all at once if there are tasks."""
    head = pd.DataFrame() if inputs.file is None else first_rows(inputs.file, **inputs.options)
    columns = list(head.columns)
    if id is not None and columns and id not in columns:
        raise DataError(f"--id names {id!r}, but the columns are {some(columns, 12)}.")
    if id is None and (fit.roles.id in columns or not columns):
        id = fit.roles.id
    elif id is None:
        id = likely_id(head, fit.columns) or next(filter(is_respondent_id, columns), None)
    by_column, general = arguments.assignments(missing, columns)
    roles = fit.roles.also_missing(by_column, general, [*fit.columns, *getattr(fit, "task_columns", ())])
    fit = replace(fit, roles=replace(roles, id=id))
    kept = arguments.present([*([] if id is None else [id]), *keep], columns, "--keep") if keep else []
    if (
        inputs.file is None
        or inputs.tasks
        or inputs.task_column
        or inputs.file_holds_tasks
        or holds_tasks(head, id)
    ):
        data, tables = inputs.open(id)
        if kept and data is None:
            raise DataError("--keep needs a FILE with one row a respondent. Give the tasks with --tasks.")
        study = read_study(fit, data, tables, partial=partial)
        yield study.frame[kept] if kept else None, fit.predict_proba(data, tasks=tables, partial=partial)
        return
    read = bound(read_chunks, inputs.file, rows=rows, text=[] if id is None else [id], **inputs.options)
    for piece, membership in scored_pieces(fit, read, partial=partial):
        yield piece[kept] if kept else None, membership


def count_segments(membership: pd.DataFrame) -> pd.Series:
    return pd.Series(
        np.bincount(membership.to_numpy().argmax(axis=1), minlength=membership.shape[1]), membership.columns
    )
