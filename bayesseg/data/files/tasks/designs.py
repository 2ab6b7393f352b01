"""A design file, which lists the alternatives or items that each version's tasks showed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, runs
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.exports import plain_name
from bayesseg.data.files.tasks.labels import named_levels
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.roles import find_roles, require_roles
from bayesseg.data.files.tasks.task_table import numbers_of, refuse_reserved

# Sawtooth lists the tasks that everybody saw under this version.
FIXED_VERSION = 0

_ITEM_COLUMN = re.compile(r"(item|pos|position)\d*")


@dataclass
class TaskDesign:
    """The tasks of all versions, sorted by version and number.

    Attributes
    ----------
    shown : pandas.DataFrame
        One row for each alternative, task after task. It has the attributes or, for MaxDiff, ``item``.
    version, number : ndarray, shape (n_tasks,)
        Each task's version, and its number as the file gives it.
    size : ndarray of int, shape (n_tasks,)
        How many rows of `shown` each task has.
    is_maxdiff : bool
        Whether the tasks show items, and not alternatives with attributes.
    """

    shown: pd.DataFrame
    version: Array
    number: Array
    size: Array
    is_maxdiff: bool

    @property
    def first_row(self) -> Array:
        """The position in `shown` at which each task starts."""
        return np.cumsum(self.size) - self.size


def read_design(table: pd.DataFrame, options: TaskOptions) -> TaskDesign:
    """Read a design from its file's table."""
    roles = find_roles(table, "version task alt", options.given)
    require_roles(table, roles, "task", "The design")
    keys = _sorted_keys(table, roles)
    # A second task counter, such as Question beside a Task that runs on, is no attribute.
    second_counters = [name for name in table if plain_name(name) == "question"]
    bookkeeping = {*roles.values(), *table.attrs["metadata"], *second_counters}
    shown = table.take(keys.index)[[name for name in table.columns if name not in bookkeeping]]
    shown.attrs = {}
    if not shown.shape[1]:
        raise DataError(
            f"The design has no attributes or items beside {some(table.columns)}. Export it again."
        )

    starts = np.flatnonzero(~keys.duplicated(["version", "task"]))
    size = np.diff(starts, append=len(keys))
    version = keys["version"].to_numpy()[starts]
    number = keys["task"].to_numpy()[starts]
    is_maxdiff = all(_ITEM_COLUMN.fullmatch(plain_name(name)) for name in shown)
    if is_maxdiff:
        if shown.shape[1] > 1 and size.max() > 1:
            raise DataError(f"The design repeats set {some(number[size > 1])}. Correct it.")
        shown, size = _one_item_a_row(shown, starts)
    else:
        refuse_reserved(list(shown.columns))
        if "alt" in roles:
            _refuse_miscounted(keys["alt"], size, roles["alt"])
        shown = named_levels(shown, options.labels, are_codes=True)
    return TaskDesign(shown, version, number, size, is_maxdiff)


def _sorted_keys(table: pd.DataFrame, roles: Mapping[str, str]) -> pd.DataFrame:
    """Return each row's version, task and perhaps alternative, sorted, with the row's position as the index."""
    keys = pd.DataFrame({role: numbers_of(table, name) for role, name in roles.items()})
    is_blank = ~np.isfinite(keys).all(axis=1)
    if is_blank.any() or ("alt" in roles and keys.duplicated().any()):
        rows = np.flatnonzero(is_blank | keys.duplicated()) + 1
        raise DataError(
            f"The design's {some(roles.values())} are blank or repeat in data row {some(rows)}. Correct them."
        )
    if "version" not in roles:
        keys = keys.assign(version=1.0)
    return keys.sort_values([role for role in ("version", "task", "alt") if role in keys], kind="stable")


def _one_item_a_row(shown: pd.DataFrame, starts: Array) -> tuple[pd.DataFrame, Array]:
    """Stack the columns ``Item1``, ``Item2`` and so on, and count each task's items. A 0 or a blank is none."""
    in_order = sorted(shown.columns, key=lambda name: int(re.sub(r"\D", "", name) or 0))
    items = shown[in_order].astype(object).to_numpy()
    is_present = pd.notna(items) & (items != 0)
    stacked = pd.DataFrame({"item": pd.Series(items[is_present]).convert_dtypes().tolist()})
    return stacked, np.add.reduceat(is_present.sum(axis=1), starts)


def _refuse_miscounted(alt: pd.Series, size: Array, name: str) -> None:
    is_wrong = alt.to_numpy() != runs(np.ones_like(size), size)
    if is_wrong.any():
        raise DataError(
            f"The design's {name!r} does not count 1, 2, 3 within each task, in data row "
            f"{some(alt.index[is_wrong] + 1)}. Restore the missing rows, or renumber them."
        )
