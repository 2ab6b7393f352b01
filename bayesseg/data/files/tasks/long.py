"""Task files with one row for each alternative or item shown: long tables, and Sawtooth's single files."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from bayesseg.base.arrays import Array, runs
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import some
from bayesseg.data.files.tasks.bookkeeping import ChoiceRows, flags_of
from bayesseg.data.files.tasks.dual_response import Replies
from bayesseg.data.files.tasks.evidence import ShownTasks
from bayesseg.data.files.tasks.labels import named_levels
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED, find_roles, naming, require_roles
from bayesseg.data.files.tasks.structure import task_column, unnamed_roles
from bayesseg.data.files.tasks.task_table import (
    TaskTable,
    numbers_of,
    refuse_reserved,
    refuse_values,
    whole_if_possible,
)

# A respondent's first so many tasks are enough to show which way a dual response runs.
_MOST_PLACES = 30


def read_long(frame: pd.DataFrame, options: TaskOptions) -> TaskTable:
    """Give a long table's columns their standard names and codes."""
    roles = _find_long_roles(frame, options.given)
    is_sawtooth = "response" in roles
    others = [name for name in frame.columns if name not in roles.values()]
    refuse_reserved([name for name in others if name in roles or (is_sawtooth and name in ("best", "worst"))])
    has_one_task = roles["task"] == roles["id"]
    rows = frame.rename(columns={name: role for role, name in roles.items()} | {roles["id"]: "id"})
    rows.attrs = {"codes": {"buy": frame.attrs["codes"].get(roles.get("buy"), {})}}
    if has_one_task:
        rows["task"] = 1

    if is_sawtooth:
        response = numbers_of(frame, roles["response"])
        rows = rows.drop(columns="response")
        if "item" in roles:
            is_bad = ~np.isin(response, (-1, 0, 1)) & ~np.isnan(response)
            refuse_values(is_bad, response, rows["id"], "The response", "1 (best), -1 (worst) or 0")
            rows["best"] = (response == 1).astype(np.int64)
            rows["worst"] = (response == -1).astype(np.int64)
        else:
            rows["chosen"] = _chosen(rows, response)
    for role in roles.keys() & {"chosen", "best", "worst"}:
        picks = numbers_of(frame, roles[role], strict=False)
        flags = flags_of(frame[roles[role]])
        if flags is not None and frame.attrs["codes"].get(roles[role]):
            picks = flags  # labels such as 1 = Yes and 2 = No come before their codes
        if np.isinf(picks).any():  # words such as yes and no are the model's to read
            continue
        may_name_concepts = role == "chosen" and "alt" in roles and (picks > 1).any()
        rows[role] = _chosen(rows, picks) if may_name_concepts else whole_if_possible(np.nan_to_num(picks))

    first = [role for role in ("id", "task", "alt") if role in rows]
    rows = rows[first + [name for name in rows if name not in first]]
    notes = {str(key): note for key, note in frame.attrs.items()}
    if "item" in roles:
        return TaskTable(rows, [], notes)
    candidates = [name for name in others if name not in frame.attrs["metadata"]]
    varying = ChoiceRows.of(rows, "id", "task", "chosen").varying(candidates)
    found = finished_choices(rows, varying, options, are_codes=is_sawtooth)
    return replace(found, notes=notes | dict(found.notes))


def finished_choices(
    rows: pd.DataFrame, varying: list[str], options: TaskOptions, *, are_codes: bool
) -> TaskTable:
    """Tell the attributes among the `varying` columns from the bookkeeping, label them, and read any dual response."""
    choices = ChoiceRows.of(rows, "id", "task", "chosen")
    try:
        available = choices.availability(varying)
    except DataError:
        available = None  # the model asks, since it has the options that settle it
    attributes = [name for name in varying if name != available]
    numbering = choices.numbering(attributes)
    attributes = [name for name in attributes if name not in numbering]
    levels = named_levels(rows[attributes], options.labels, are_codes=are_codes)
    rows = rows.rename(columns=dict(zip(attributes, levels.columns, strict=True))).assign(
        **dict(levels.items())
    )
    notices: list[Notice] = []
    if "buy" in rows:
        rows["buy"], notices = _dual_response(rows, levels, choices, options.buy)
    # The answers follow the attributes.
    names = [name for name in rows if name not in ("chosen", "buy")]
    end = max((names.index(name) + 1 for name in levels), default=len(names))
    rows = rows[[*names[:end], *(name for name in ("chosen", "buy") if name in rows), *names[end:]]]
    return TaskTable(rows, list(levels.columns), {"available": available}, notices=notices)


def _find_long_roles(frame: pd.DataFrame, given: Mapping[str, str]) -> dict[str, str]:
    """Return the columns of the roles, among which ``item`` is present only for MaxDiff."""
    is_stated_otherwise = "chosen" not in given and given.keys() & {"best", "response"}
    roles = find_roles(frame, "id task alt" if is_stated_otherwise else "id task alt chosen", given)
    if "chosen" not in roles:
        roles |= find_roles(frame, "item" if "response" in given else "item best worst", given)
        if "best" not in roles:
            roles |= find_roles(frame, "response", given)
    if not _is_maxdiff(frame, roles):
        roles = {role: name for role, name in roles.items() if role not in ("item", "worst")}
        roles |= find_roles(frame, "buy", given)
    pick = next((roles[role] for role in ("chosen", "best", "response") if role in roles), None)
    if (pick is None or "id" not in roles) and (likely := unnamed_roles(frame)):
        raise DataError(
            "Its rows are the alternatives of tasks, but the columns' names do not say which is which. "
            f"Check these and pass them{either(' to read_tasks', '')}: {keyword('columns', likely | roles)}."
        )
    if pick is None:
        raise DataError(
            f"No column holds the choices among {some(frame.columns, COLUMNS_LISTED)}. Name it with "
            f"{naming('chosen')} or {naming('best', 'worst')}. For one row a respondent, pass {keyword('design')}."
        )
    if "id" in roles and "task" not in roles:
        shown = roles.get("alt", roles.get("item"))
        task = task_column(frame, roles["id"], pick, roles.values())
        if task is None and shown is not None and not frame.duplicated([roles["id"], shown]).any():
            task = roles["id"]  # nobody saw an alternative twice, so they had one task each
        roles |= {} if task is None else {"task": task}
    require_roles(frame, roles, "id task item" if "best" in roles else "id task", "The file")
    return roles


def _is_maxdiff(frame: pd.DataFrame, roles: Mapping[str, str]) -> bool:
    """Whether the file has best picks, or items with a response and either no attributes or worst picks."""
    if "best" in roles:
        return True
    if not {"item", "response"} <= roles.keys():
        return False
    others = [name for name in frame.columns if name not in roles.values()]
    return len(others) <= 1 or bool((numbers_of(frame, roles["response"]) < 0).any())


def _by_task(rows: pd.DataFrame, values: Array) -> SeriesGroupBy:
    return pd.Series(values).groupby([rows["id"], rows["task"]], sort=False, observed=True)


def _chosen(rows: pd.DataFrame, response: Array) -> Array:
    """Return the ``chosen`` column.

    A response either marks its own row, or names the chosen concept on its task's first row or on all of them.
    """
    refuse_values((response < 0) | np.isinf(response), response, rows["id"], "The response", "0 or more")
    response = np.nan_to_num(response)
    tasks = _by_task(rows, response)
    place = tasks.cumcount().to_numpy() + 1
    named = tasks.transform("first").to_numpy()
    on_all_rows = (response == named).all()
    on_first_row = not response[place > 1].any()
    if not (on_all_rows or on_first_row):
        return whole_if_possible(response)
    alt = numbers_of(rows, "alt") if "alt" in rows else place
    chosen = alt == named
    unmatched = (named > 0) & ~_by_task(rows, chosen).transform("any").to_numpy()
    refuse_values(
        unmatched, named, rows["id"], "The response", "a concept of its task (give None a row of 0s)"
    )
    return chosen.astype(np.int64)


def _dual_response(
    rows: pd.DataFrame, attributes: pd.DataFrame, choices: ChoiceRows, buy: int | str | None
) -> tuple[Array, list[Notice]]:
    """Return the dual response on every row of its task. The file has it on all of them, or on just one."""
    replies = Replies.of(rows, ["buy"])
    index = replies.index[:, 0]
    # A 0 may only fill the rows that hold no reply. Of real replies, that on the chosen row counts.
    is_filler = np.append([label == "0" for label in replies.labels], True).astype(bool)[index]
    priority = np.where(is_filler, index >= 0, 2 + choices.picked)
    order = np.lexsort((priority, choices.task))
    size = np.bincount(choices.task)
    reply = index[order[size.cumsum() - 1]]

    # The evidence needs the tasks by respondent and place.
    order = choices.task.argsort(kind="stable")
    person = rows["id"].factorize()[0][order[size.cumsum() - 1]]
    place = pd.Series(person).groupby(person).cumcount().to_numpy()
    probed = np.flatnonzero(place < _MOST_PLACES)
    seen = np.full((person.max() + 1, place[probed].max() + 1), -1)
    seen[person[probed], place[probed]] = probed
    position = np.bincount(choices.task[order], choices.picked[order] * runs(np.ones_like(size), size))
    by_place = replace(replies, index=np.where(seen >= 0, reply[seen], -1))
    z = by_place.evidence(ShownTasks.of(attributes.take(order), size, seen), position[seen])
    flags, notices = replace(replies, index=reply).would_buy(z, buy)
    return whole_if_possible(flags[choices.task]), notices
