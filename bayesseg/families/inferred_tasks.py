"""The family for a table of tasks that the user gave none."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns import bookkeeping
from bayesseg.families.choice import Choice
from bayesseg.families.contract import Family
from bayesseg.families.maxdiff import MaxDiff

# The options that a user can pass on to an inferred family.
TASK_OPTIONS = (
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
# Labels such as "A", "Concept 2" or "left" are places on the screen, and say nothing of what is chosen.
_PLACE_ON_SCREEN = r"(?i)(.*\s)?[a-z]|.*\d|none.*|left|middle|right"


def family_of_tasks(
    frame: pd.DataFrame, roles: Mapping[str, Name], table: str | None, id: Name, options: Mapping[str, Any]
) -> Family:
    """MaxDiff where there are items with a best; otherwise a choice among what varies within a task.

    `roles` gives the columns that hold the ``"task"``, the ``"chosen"`` alternative and so on. The family
    takes those of the `options` that it knows.
    """
    if {"task", "item", "best"} <= roles.keys():
        columns: dict[str, Any] = {role: roles.get(role) for role in ("task", "item", "best", "worst")}
        return MaxDiff(**columns, table=table, **_known_to(MaxDiff, options))
    if not {"task", "chosen"} <= roles.keys():
        raise DataError(
            f"The tasks have the columns {some(frame.columns, 12)}. They need 'task' and 'chosen', or for a "
            "MaxDiff 'task', 'item', 'best' and 'worst'. Rename them, or open the file with bayesseg.read_tasks."
        )
    columns = {role: roles.get(role) for role in ("task", "chosen", "buy")}
    if "attributes" not in options:
        columns["attributes"] = _attributes(frame, roles, id)
        if "alt" in roles and _are_named(frame[roles["alt"]]):
            columns["constants"] = roles["alt"]
        elif not columns["attributes"]:
            raise DataError(
                "No column differs between the alternatives of a task. Add their attributes to the tasks."
            )
    return Choice(**columns, table=table, **_known_to(Choice, options))


def _known_to(family: type[Choice | MaxDiff], options: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: options[field.name] for field in fields(family) if field.name in options}


def _attributes(frame: pd.DataFrame, roles: Mapping[str, Name], id: Name) -> list[Name]:
    """The columns that have no role, and differ between the alternatives of some task."""
    taken = {roles[role] for role in ("id", "task", "chosen", "buy", "alt") if role in roles}
    taken.update(frame.attrs.get("metadata", ()))
    task_of_row = (
        frame.groupby([id, roles["task"]], sort=False, observed=True, dropna=False).ngroup().to_numpy()
    )
    n_tasks = task_of_row.max(initial=-1) + 1
    attributes = []
    for name in frame.columns:
        if name in taken:
            continue
        codes, values = frame[name].factorize(use_na_sentinel=False)
        if len(values) == len(frame) and bookkeeping.is_named_as_id(name):
            continue
        if len(pd.unique(task_of_row * len(values) + codes)) > n_tasks:
            attributes.append(name)
    return attributes


def _are_named(alternatives: pd.Series) -> bool:
    """Whether the labels are what is chosen, such as ``car`` and ``bus``, and so need constants."""
    labels = alternatives.drop_duplicates().astype("str")
    return bool((~labels.str.fullmatch(_PLACE_ON_SCREEN)).sum() > 1)
