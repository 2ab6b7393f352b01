"""Recognising a long table of tasks, and giving a family to each one that has none."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.columns.terms import columns_of
from bayesseg.data.files.tasks.roles import find_roles
from bayesseg.data.study import ONLY_TABLE, Study
from bayesseg.families.contract import Family
from bayesseg.families.inferred_tasks import family_of_tasks


def task_roles(frame: pd.DataFrame, id: Name | None) -> dict[str, Any]:
    """The columns that hold the id, the task and the picks, by the names that programs give them."""
    header = frame.iloc[:0, [isinstance(name, str) for name in frame.columns]]
    return find_roles(header, "id task alt chosen item best worst response buy", {"id": str(id)})


def holds_tasks(frame: pd.DataFrame, id: Name | None) -> bool:
    """Whether the rows are the alternatives of tasks, and not respondents."""
    try:
        roles = task_roles(frame, id)
    except DataError:
        return False
    has_picks = any(role in roles for role in ("chosen", "best", "response"))
    if not (has_picks and "id" in roles and "task" in roles):
        return False
    return bool(frame.duplicated([roles["id"], roles["task"]]).any())


def task_families(
    study: Study, given: Sequence[Family], options: Mapping[str, Any]
) -> tuple[list[Family], list[Notice]]:
    """A family for each task table that none of the `given` ones reads, and what the user should be told."""
    already_read = [name for family in given for name in family.tables_in(study)]
    families: list[Family] = []
    notices: list[Notice] = []
    for name, frame in study.task_frames.items():
        if name in already_read or None in already_read:
            continue
        table = None if list(study.task_frames) == [ONLY_TABLE] else name
        family = family_of_tasks(frame, task_roles(frame, study.roles.id), table, study.roles.id, options)
        families.append(family)
        notices += _numbers_that_may_be_codes(frame, family, study.roles.categorical)
    return families, notices


def _numbers_that_may_be_codes(
    frame: pd.DataFrame, family: Family, categorical: Sequence[Name]
) -> Iterator[Notice]:
    """Attributes that run 1, 2, 3 ... get one slope, which is wrong if those only number the levels."""
    attributes = [name for name in columns_of(family.variables) if name in frame and name not in categorical]
    if coded := [name for name in attributes if _counts_up(frame[name])]:
        yield Notice(
            "taken_as_number",
            f"The attribute {some(coded, 20)} was taken as a number. "
            "If its values are only codes, list it in categorical=.",
            severity="info",
            columns=coded,
        )


def _counts_up(attribute: pd.Series) -> bool:
    if attribute.dtype.kind not in "iuf":
        return False
    values = set(attribute.dropna().unique()) - {0}
    return len(values) > 2 and values == set(range(1, len(values) + 1))
