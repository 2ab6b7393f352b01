"""Finding the columns of a task file that hold the id, the task, the picks and so on, by their names."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.remedies import either
from bayesseg.base.wording import some
from bayesseg.data.exports import plain_name
from bayesseg.data.ids import id_column, refuse_repeats

# For each role, patterns of the plain names that programs give it, in order of preference.
USUAL_NAMES = {
    "id": r"id sysrespnum respnum resp(ondent)?(id|num|number|no) responseid caseid personid resp(ondent)? "
    r"(person|individual|subject|participant|panell?ist|user|customer)(id|num|number|no)? pid uuid",
    "version": r"version version0.+ sys.+version.* vers(maxdiff|cbconjoint) (cbc|maxdiff|design)version block",
    "task": r"task set (task|set)(id|num|number|no) choice(set|task) scenario question",
    "alt": r"alt alternative concept position (alt|alternative|concept)(id|num|number|no)",
    "item": r"item item(id|num|number|no)",
    "chosen": r"chosen choice selected",
    "best": r"best most",
    "worst": r"worst least",
    "response": r"response answer",
    "buy": r"buy dual(response)?(none)? noneresponse",
}
# A message lists this many of a file's columns, which is enough to recognise the file by.
COLUMNS_LISTED = 12


def naming(*roles: str) -> str:
    """How the user names the columns of these roles."""
    python = "columns={" + ", ".join(f"{role!r}: ..." for role in roles) + "}"
    return either(python, " ".join(f"--task-column {role}=COLUMN" for role in roles))


def find_roles(frame: pd.DataFrame, wanted: str, given: Mapping[str, str]) -> dict[str, str]:
    """Return the column of each `wanted` role (separated by spaces) that is `given` or has a usual name."""
    found = {role: given[role] for role in wanted.split() if given.get(role) in frame.columns}
    plain = {name: plain_name(name) for name in frame.columns}
    for role in wanted.split():
        if role in found:
            continue
        # What the user gave a role has no other, except that the id names the task of those who have one each.
        taken = {name for other, name in (found | dict(given)).items() if (role, other) != ("id", "task")}
        for pattern in USUAL_NAMES[role].split():
            names = [name for name in plain if re.fullmatch(pattern, plain[name]) and name not in taken]
            if len(names) > 1 and role not in names:
                raise DataError(f"The {role} could be any of {some(names)}. Pass {naming(role)}.")
            if names:
                found[role] = role if role in names else names[0]
                break
    return found


def require_roles(frame: pd.DataFrame, roles: Mapping[str, str], wanted: str, where: str) -> None:
    """Refuse a file that lacks a `wanted` role, or has a blank id or task. `where` names the file."""
    if absent := [role for role in wanted.split() if role not in roles]:
        raise DataError(
            f"{where} has no column for {some(absent)}; its columns are {some(frame.columns, COLUMNS_LISTED)}. "
            f"Name yours with {naming(absent[0])}."
        )
    for role in wanted.split():
        if role in ("id", "task") and frame[roles[role]].hasnans:
            rows = np.flatnonzero(frame[roles[role]].isna()) + 1
            raise DataError(
                f"{where} has no {roles[role]!r} in data row {some(rows)}. Fill it in, or delete the row."
            )


def respondent_ids(people: pd.DataFrame, roles: Mapping[str, str]) -> pd.Index:
    """Return the ids of a file with one row a respondent, and refuse blank or repeated ones."""
    require_roles(people, roles, "id", "The file of responses")
    ids = id_column(people, roles["id"], "the file of responses")
    refuse_repeats(ids)
    return ids
