"""The rows of a long table, grouped into tasks in an order that depends only on their content."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, fingerprint, runs
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice
from bayesseg.base.wording import counted, some
from bayesseg.columns.levels import Levels
from bayesseg.data.answers import Ragged
from bayesseg.data.column import Column, answer_key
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
    def group(
        cls,
        study: Study,
        table: Table,
        person: Array,
        column: Name,
        content: Array,
        apart: Array | None = None,
    ) -> Self:
        """Group by respondent and the task `column`, but for rows set `apart`. `content` fingerprints each row."""
        numbers = table.key(column)
        blank = numbers.distinct.codes < 0
        numbers.refuse(blank if apart is None else blank & ~apart, "is blank", "Give every row its task.")
        group = person.astype(np.int64) * len(numbers.distinct.values) + numbers.distinct.codes
        order = group.argsort(kind="stable")
        order = order if apart is None else order[~apart[order]]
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
        if found and invalid_tasks != "drop":
            raise DataError(
                "\n".join(
                    f"{counted(where.sum(), 'task')} in {self.table.title} with {fault}: {self.describe(where)}. "
                    'Correct them, or pass invalid_tasks="drop".'
                    for fault, where in found.items()
                )
            )
        for fault, where in found.items():
            self.table.note(
                Notice(
                    "invalid_tasks",
                    "Dropped ",
                    Count(where.sum(), "task"),
                    f" in {self.table.title} with {fault}.",
                    personal=f"{self.describe(where)}.",
                )
            )
        return ~np.any([np.zeros(len(self.rows), bool), *found.values()], axis=0)

    def describe(self, where: Array) -> str:
        """The first few of these tasks, as the user would look them up."""
        at = np.flatnonzero(where)
        numbers = self.table.frame[self.column].iloc[self.rows[at[:3], 0]]
        people = self.study.index[self.person[at[:3]]]
        named = [f"id {who} task {number}" for who, number in zip(people, numbers, strict=True)]
        return ", ".join(named) + (", ..." if len(at) > 3 else "")

    def note_left_out(self, where: Array, fault: str, what: str = "") -> Array:
        """Tell the user of these tasks, or of `what` in them, and hand them back."""
        if where.any():
            self.table.note(
                Notice(
                    "skipped_tasks",
                    f"Left out: {what}",
                    Count(where.sum(), "task"),
                    f" with {fault}.",
                    severity="info",
                )
            )
        return where

    def joined(self, other: Self) -> Self:
        """These tasks and then the `other` ones, which have no more places."""
        wider = np.pad(
            other.rows, ((0, 0), (0, self.rows.shape[1] - other.rows.shape[1])), constant_values=-1
        )
        person, key = np.append(self.person, other.person), np.append(self.key, other.key)
        return replace(self, rows=np.concatenate([self.rows, wider]), person=person, key=key)

    def answers(self, keep: Array, answer: Array) -> Ragged:
        """The tasks to `keep`, each respondent's sorted by content, with the table's ``rows`` as the design.

        `answer` may have one more place than the tasks, for a follow-up question that has no row.
        """
        kept, places = np.flatnonzero(keep), self.rows.shape[1]
        order = kept[fingerprint([self.key[kept], *answer[kept].T], len(kept)).argsort()]
        order = order[self.person[order].argsort(kind="stable")]
        rows, answer = self.rows[order], answer[order]
        # The widest task may be among those left out.
        while places > 1 and not (rows[:, places - 1] >= 0).any():
            places -= 1
        if places < answer.shape[1]:
            answer = np.delete(answer, slice(places, rows.shape[1]), axis=1)
            rows = np.pad(rows[:, :places], ((0, 0), (0, answer.shape[1] - places)), constant_values=-1)
        lengths = np.bincount(self.person[kept], minlength=len(self.study))
        return Ragged(lengths, self.key[order], {"rows": rows}, answer)


def marks(column: Column, alternative: str) -> Array:
    """A column of 0 and 1 as booleans. The refusal of other values names the `alternative` that reads them."""
    try:
        return column.flags()
    except DataError as error:
        raise DataError(f"{error} {alternative}") from None


def known_codes(table: Table, levels: Levels) -> Array:
    """Each row's position among the levels, or -1 for a blank. Any other value is refused."""
    column, known = table.column(levels.column), {answer_key(label) for label in levels.labels}
    unseen = np.array([answer_key(value) not in known for value in column.distinct.values], bool)
    remedy = f"Use one of {some(levels.labels, 20)}."
    column.refuse(column.distinct.by_row(unseen, False), "has a level that the study never showed", remedy)
    return levels.encode(table)


def refuse_unknown_policy(invalid_tasks: str) -> None:
    if invalid_tasks not in ("refuse", "drop"):
        raise DataError(f'invalid_tasks must be "refuse" or "drop", not {invalid_tasks!r}.')
