"""Recognising a long table of tasks, and the family that reads it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns import bookkeeping
from bayesseg.data.files.tasks.roles import find_roles
from bayesseg.families.choice import Choice
from bayesseg.families.contract import Family
from bayesseg.families.maxdiff import MaxDiff


def task_roles(frame: pd.DataFrame, id: Name | None) -> dict[str, Any]:
    """The columns that hold the id, the task and the picks, by the names that programs give them."""
    names = frame.iloc[:0, [isinstance(name, str) for name in frame.columns]]
    return find_roles(names, "id task alt chosen item best worst response buy", {"id": str(id)})


def holds_tasks(frame: pd.DataFrame, id: Name | None) -> bool:
    """Whether the rows are the alternatives of tasks, and not respondents."""
    try:
        roles = task_roles(frame, id)
    except DataError:
        return False
    picks = roles.keys() & {"chosen", "best", "response"}
    return bool(
        {"id", "task"} <= roles.keys() and picks and frame.duplicated([roles["id"], roles["task"]]).any()
    )


OPTIONS = (
    "attributes",
    "answer",
    "partial",
    "signs",
    "convention",
    "anchor",
    "anchoring",
    "scales",
    "invalid_tasks",
)


def task_family(frame: pd.DataFrame, table: str | None, id: Name, options: Mapping[str, Any]) -> Family:
    """MaxDiff where there are items with a best; otherwise a choice among what varies within a task.

    Each takes those `options` that it knows.
    """
    roles = task_roles(frame, id)
    if {"task", "item", "best"} <= roles.keys():
        own: dict[str, Any] = {role: roles.get(role) for role in ("task", "item", "best", "worst")}
        return MaxDiff(**own, table=table, **_known(MaxDiff, options))
    if not {"task", "chosen"} <= roles.keys():
        raise DataError(
            f"The tasks have the columns {some(frame.columns, 12)}. They need 'task' and 'chosen', or for a "
            "MaxDiff 'task', 'item', 'best' and 'worst'. Rename them, or open the file with bayesseg.read_tasks."
        )
    own = {role: roles.get(role) for role in ("task", "chosen", "buy")}
    if "attributes" not in options:
        own["attributes"] = _attributes(frame, [id, roles["task"]], roles)
        if "alt" in roles and _names_alternatives(frame[roles["alt"]]):
            own["constants"] = roles["alt"]
        elif not own["attributes"]:
            raise DataError(
                "No column differs between the alternatives of a task. Add their attributes to the tasks."
            )
    return Choice(**own, table=table, **_known(Choice, options))


def _known(family: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: options[field.name] for field in fields(family) if field.name in options}


def _attributes(frame: pd.DataFrame, keys: list[Name], roles: dict[str, Any]) -> list[Name]:
    structure = {name for role, name in roles.items() if role in ("id", "task", "chosen", "buy", "alt")}
    tasks = frame.groupby(keys, sort=False, observed=True, dropna=False).ngroup().to_numpy()
    count, found = tasks.max(initial=-1) + 1, []
    for name in frame.columns:
        if name not in structure and name not in frame.attrs.get("metadata", ()):
            codes, values = frame[name].factorize(use_na_sentinel=False)
            numbers_rows = len(values) == len(frame) and bookkeeping.is_named_as_id(name)
            if not numbers_rows and len(pd.unique(tasks * len(values) + codes)) > count:
                found.append(name)
    return found


def _names_alternatives(alternatives: pd.Series) -> bool:
    """``car`` and ``bus`` are what is chosen; ``A`` and ``Concept 2`` are only places on the screen."""
    labels = alternatives.drop_duplicates().astype("str")
    return bool((~labels.str.fullmatch(r"(?i)(.*\s)?[a-z]|.*\d|none.*|left|middle|right")).sum() > 1)
