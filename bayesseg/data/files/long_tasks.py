"""Task files with one row for each alternative or item shown: long tables, and Sawtooth's single files."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.task_layout import (
    TaskTable,
    as_levels,
    find_roles,
    numbers_of,
    refuse_reserved,
    refuse_values,
    require,
)


def read_long(frame: pd.DataFrame, given: Mapping[str, str]) -> TaskTable:
    roles = find_roles(frame, "id task alt chosen", given)
    if "chosen" not in roles:
        roles |= find_roles(frame, "item best worst", given)
        if "best" not in roles:
            roles |= find_roles(frame, "response", given)
    sawtooth = "response" in roles
    others = [name for name in frame.columns if name not in roles.values()]
    if "best" not in roles and not (
        ("item" in roles and sawtooth and len(others) <= 1) or _marks_worst(frame, roles)
    ):
        roles = {role: name for role, name in roles.items() if role not in ("item", "worst")}
        roles |= find_roles(frame, "buy", given)
    if not roles.keys() & {"chosen", "best", "response"}:
        raise DataError(
            f"No column holds the choices among {some(frame.columns, 12)}. Name it with "
            "columns={'chosen': ...} or {'best': ..., 'worst': ...}. For one row a respondent, pass design=."
        )
    require(frame, roles, "id task item" if "best" in roles else "id task", "The file")
    others = [name for name in frame.columns if name not in roles.values()]
    refuse_reserved([name for name in others if name in roles or (sawtooth and name in ("best", "worst"))])
    rows = frame.rename(columns={name: role for role, name in roles.items()})
    rows.attrs = {}
    if sawtooth:
        response = numbers_of(frame, roles["response"])
        rows = rows.drop(columns="response")
        if "item" in roles:
            bad = ~np.isin(response, (-1, 0, 1)) & ~np.isnan(response)
            refuse_values(bad, response, rows["id"], "The response", "1 (best), -1 (worst) or 0")
            rows["best"], rows["worst"] = (response == 1).astype(np.int64), (response == -1).astype(np.int64)
        else:
            rows["chosen"] = _chosen(rows, response)
    for role in roles.keys() & {"chosen", "best", "worst"}:
        marks = numbers_of(frame, roles[role], strict=False)
        if not np.isinf(marks).any():  # words such as yes and no are the model's to read
            may_name = role == "chosen" and "alt" in roles and (marks > 1).any()
            rows[role] = _chosen(rows, marks) if may_name else _whole(np.nan_to_num(marks))
    if "buy" in roles:
        rows["buy"] = _buy(rows, numbers_of(frame, roles["buy"]))
    attributes = (
        [] if "item" in roles else _varying(rows, [n for n in others if n not in frame.attrs["metadata"]])
    )
    if sawtooth:
        rows = rows.assign(**as_levels(rows[attributes]))
    first = [role for role in ("id", "task", "alt") if role in rows]
    return TaskTable(
        rows[first + [name for name in rows if name not in first]], attributes, notes=frame.attrs
    )


def _marks_worst(frame: pd.DataFrame, roles: Mapping[str, str]) -> bool:
    return {"item", "response"} <= roles.keys() and bool((numbers_of(frame, roles["response"]) < 0).any())


def _whole(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64) if (np.abs(values) < 2**53).all() and (values % 1 == 0).all() else values


def _by_task(rows: pd.DataFrame, values: np.ndarray) -> "pd.api.typing.SeriesGroupBy":
    return pd.Series(values).groupby([rows["id"], rows["task"]], sort=False, observed=True)


def _chosen(rows: pd.DataFrame, response: np.ndarray) -> np.ndarray:
    """A response marks its own row, or names the chosen concept on the task's first row or on all of them."""
    bad = (response < 0) | np.isinf(response)
    refuse_values(bad, response, rows["id"], "The response", "0 or more")
    response = np.nan_to_num(response)
    tasks = _by_task(rows, response)
    place, named = tasks.cumcount().to_numpy() + 1, tasks.transform("first").to_numpy()
    if not ((response == named).all() or not response[place > 1].any()):
        return _whole(response)
    alt = numbers_of(rows, "alt") if "alt" in rows else place
    chosen = alt == named
    unmatched = (named > 0) & ~_by_task(rows, chosen).transform("any").to_numpy()
    refuse_values(
        unmatched, named, rows["id"], "The response", "a concept of its task (give None a row of 0s)"
    )
    return chosen.astype(np.int64)


def _buy(rows: pd.DataFrame, answer: np.ndarray) -> np.ndarray:
    """The dual response on every row of its task, from 1 and 0, or from Sawtooth's 1 and 2."""
    refuse_values(
        ~np.isin(answer, (0, 1, 2)) & ~np.isnan(answer), answer, rows["id"], "Buy", "1, or else 0 or 2"
    )
    if (answer == 2).any():
        answer = np.where(answer == 0, np.nan, 2 - answer)
    return _whole(_by_task(rows, answer).transform("max").to_numpy())


def _varying(rows: pd.DataFrame, names: list[str]) -> list[str]:
    """The columns that differ between the rows of some task, as attributes do and covariates do not."""
    tasks = rows.groupby(["id", "task"], sort=False, observed=True).ngroup().to_numpy()
    first = np.unique(tasks, return_index=True)[1][tasks]
    return [name for name in names if ((codes := rows[name].factorize()[0]) != codes[first]).any()]
