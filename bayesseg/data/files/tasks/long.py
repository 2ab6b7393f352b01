"""Task files with one row for each alternative or item shown: long tables, and Sawtooth's single files."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED, find_roles, require_roles
from bayesseg.data.files.tasks.task_table import (
    TaskTable,
    as_levels,
    numbers_of,
    refuse_reserved,
    refuse_values,
)
from bayesseg.data.numbers import EXACT_INTEGERS


def read_long(frame: pd.DataFrame, given: Mapping[str, str]) -> TaskTable:
    """Give a long table's columns their standard names and codes. `given` has the user's names for roles."""
    roles = _find_long_roles(frame, given)
    is_sawtooth = "response" in roles
    others = [name for name in frame.columns if name not in roles.values()]
    refuse_reserved([name for name in others if name in roles or (is_sawtooth and name in ("best", "worst"))])
    rows = frame.rename(columns={name: role for role, name in roles.items()})
    rows.attrs = {}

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
        if np.isinf(picks).any():  # words such as yes and no are the model's to read
            continue
        may_name_concepts = role == "chosen" and "alt" in roles and (picks > 1).any()
        rows[role] = _chosen(rows, picks) if may_name_concepts else _integers_if_whole(np.nan_to_num(picks))
    if "buy" in roles:
        rows["buy"] = _dual_response(rows, numbers_of(frame, roles["buy"]))

    attributes = []
    if "item" not in roles:
        attributes = _varying(rows, [name for name in others if name not in frame.attrs["metadata"]])
    if is_sawtooth:
        rows = rows.assign(**as_levels(rows[attributes]))
    first = [role for role in ("id", "task", "alt") if role in rows]
    rows = rows[first + [name for name in rows if name not in first]]
    return TaskTable(rows, attributes, {str(key): note for key, note in frame.attrs.items()})


def _find_long_roles(frame: pd.DataFrame, given: Mapping[str, str]) -> dict[str, str]:
    """Return the columns of the roles, among which ``item`` is present only for MaxDiff."""
    roles = find_roles(frame, "id task alt chosen", given)
    if "chosen" not in roles:
        roles |= find_roles(frame, "item best worst", given)
        if "best" not in roles:
            roles |= find_roles(frame, "response", given)
    if not _is_maxdiff(frame, roles):
        roles = {role: name for role, name in roles.items() if role not in ("item", "worst")}
        roles |= find_roles(frame, "buy", given)
    if not roles.keys() & {"chosen", "best", "response"}:
        raise DataError(
            f"No column holds the choices among {some(frame.columns, COLUMNS_LISTED)}. Name it with "
            "columns={'chosen': ...} or {'best': ..., 'worst': ...}. For one row a respondent, pass design=."
        )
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


def _integers_if_whole(values: Array) -> Array:
    are_whole = (np.abs(values) < EXACT_INTEGERS).all() and (values % 1 == 0).all()
    return values.astype(np.int64) if are_whole else values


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
        return _integers_if_whole(response)
    alt = numbers_of(rows, "alt") if "alt" in rows else place
    chosen = alt == named
    unmatched = (named > 0) & ~_by_task(rows, chosen).transform("any").to_numpy()
    refuse_values(
        unmatched, named, rows["id"], "The response", "a concept of its task (give None a row of 0s)"
    )
    return chosen.astype(np.int64)


def _dual_response(rows: pd.DataFrame, answer: Array) -> Array:
    """Return the dual response on every row of its task, from 1 and 0, or from Sawtooth's 1 and 2."""
    is_bad = ~np.isin(answer, (0, 1, 2)) & ~np.isnan(answer)
    refuse_values(is_bad, answer, rows["id"], "Buy", "1, or else 0 or 2")
    if (answer == 2).any():
        answer = np.where(answer == 0, np.nan, 2 - answer)
    return _integers_if_whole(_by_task(rows, answer).transform("max").to_numpy())


def _varying(rows: pd.DataFrame, names: list[str]) -> list[str]:
    """Return the columns that differ between the rows of some task, as attributes do and covariates do not."""
    task_of_row = rows.groupby(["id", "task"], sort=False, observed=True).ngroup().to_numpy()
    _, first_rows = np.unique(task_of_row, return_index=True)
    varying = []
    for name in names:
        codes, _ = rows[name].factorize()
        if (codes != codes[first_rows[task_of_row]]).any():
            varying.append(name)
    return varying
