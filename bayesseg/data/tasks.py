"""The rows of a long table, grouped into tasks in an order that depends only on their content."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.data import limits
from bayesseg.data.answers import Ragged
from bayesseg.data.arrays import Array, Name, fingerprint, runs
from bayesseg.data.errors import DataError, counted
from bayesseg.data.study import Study
from bayesseg.data.table import Table


@dataclass(frozen=True, eq=False)
class Tasks:
    """The tasks of one long table.

    Attributes
    ----------
    rows
        Tasks by places: the table's row at each place, or -1 past the end of a short task.
    person
        The respondent of each task.
    key
        A fingerprint of what each task showed, whatever the order of its rows.
    """

    study: Study
    table: Table
    column: Name
    rows: Array
    person: Array
    key: Array

    @classmethod
    def group(cls, study: Study, table: Table, person: Array, column: Name, content: Array) -> Self:
        """Group by respondent and the task `column`. `content` is a fingerprint of each row."""
        numbers = table.key(column)
        numbers.refuse(numbers.distinct.codes < 0, "is blank", "Give every row its task.")
        group = person.astype(np.int64) * len(numbers.distinct.values) + numbers.distinct.codes
        order = group.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(group[order], prepend=-1))
        sizes = np.diff(starts, append=len(order))
        limits.check(
            sizes.max(initial=0),
            limits.ALTERNATIVES,
            "Rows in one task",
            f"Check that column {column!r} numbers each respondent's tasks.",
        )
        rows = np.full((len(starts), sizes.max(initial=1)), -1)
        rows[np.repeat(np.arange(len(starts)), sizes), runs(np.zeros_like(sizes), sizes)] = order
        last = np.iinfo(np.uint64).max
        rows = np.take_along_axis(rows, np.append(content, np.uint64(last))[rows].argsort(axis=1), axis=1)
        key = np.add.reduceat(content[order], starts) if len(starts) else np.zeros(0, np.uint64)
        return cls(study, table, column, rows, person[order[starts]], key)

    @property
    def shown(self) -> Array:
        return self.rows >= 0

    def gather(self, per_row: Array, padding: float = 0) -> Array:
        """Values by row (on the last axis) as values by task and place."""
        values = per_row.take(self.rows, axis=-1) if per_row.shape[-1] else per_row[..., None][..., :0, :]
        values[..., ~self.shown] = padding
        return values

    def valid(self, faults: Mapping[str, Array], invalid_tasks: str) -> Array:
        """Which tasks are free of the named `faults`. The others are refused unless they may be dropped."""
        found = {fault: where for fault, where in faults.items() if where.any()}
        messages = [
            f"{counted(where.sum(), 'task')} in {self.table.title} with {fault}: {self.describe(where)}."
            for fault, where in found.items()
        ]
        if found and invalid_tasks != "drop":
            raise DataError(
                "\n".join(f'{text} Correct them, or pass invalid_tasks="drop".' for text in messages)
            )
        for message in messages:
            self.table.note(f"Dropped {message}")
        return ~np.any([np.zeros(len(self.rows), bool), *found.values()], axis=0)

    def describe(self, where: Array) -> str:
        """The first few of these tasks, as the user would look them up."""
        at = np.flatnonzero(where)
        numbers = self.table.frame[self.column].iloc[self.rows[at[:3], 0]]
        people = self.study.index[self.person[at[:3]]]
        named = [f"id {who} task {number}" for who, number in zip(people, numbers, strict=True)]
        return ", ".join(named) + (", ..." if len(at) > 3 else "")

    def answers(self, keep: Array, design: Mapping[str, Array], answer: Array) -> Ragged:
        """The tasks to `keep`, each respondent's sorted by content. The design gains the table's `rows`."""
        kept = np.flatnonzero(keep)
        order = kept[fingerprint([self.key[kept], *answer[kept].T], len(kept)).argsort()]
        order = order[self.person[order].argsort(kind="stable")]
        lengths = np.bincount(self.person[kept], minlength=len(self.study))
        design = {name: array[order] for name, array in {**design, "rows": self.rows}.items()}
        return Ragged(lengths, self.key[order], design, answer[order])


def refuse_unknown_policy(invalid_tasks: str) -> None:
    if invalid_tasks not in ("refuse", "drop"):
        raise DataError(f'invalid_tasks must be "refuse" or "drop", not {invalid_tasks!r}.')
