"""The rows of a long table, grouped into tasks in an order that depends only on their content."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, fingerprint, runs
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice
from bayesseg.base.options import one_of
from bayesseg.base.remedies import either
from bayesseg.base.wording import counted, some
from bayesseg.columns.levels import Levels
from bayesseg.data.answers import Ragged
from bayesseg.data.column import Column, answer_key
from bayesseg.data.study import Study
from bayesseg.data.table import Table

# Under the wording of each fault, a mask of the tasks that have it.
type Faults = dict[str, Array]

# How many faulty tasks a message names.
_NAMED = 3


@dataclass(frozen=True, eq=False)
class Tasks:
    """The tasks of one long table.

    Attributes
    ----------
    column : hashable
        The column that numbers a respondent's tasks.
    rows : ndarray of int, shape (tasks, places)
        The table's row at each place, or -1 past the end of a short task.
    person : ndarray of int, shape (tasks,)
        The respondent of each task.
    key : ndarray of uint64, shape (tasks,)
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
        excluded: Array | None = None,
    ) -> Self:
        """Group the rows by respondent and by the task `column`.

        `person`, `content` and `excluded` have shape (rows,). They give each row's respondent, a fingerprint
        of what it shows, and whether it belongs to no task.
        """
        numbers = table.key(column)
        blank = numbers.distinct.codes < 0
        task_id = person.astype(np.int64) * len(numbers.distinct.values) + numbers.distinct.codes
        order = task_id.argsort(kind="stable")
        if excluded is not None:
            blank &= ~excluded
            order = order[~excluded[order]]
        numbers.refuse(blank, "is blank", "Give every row its task.")
        starts = np.flatnonzero(np.diff(task_id[order], prepend=-1))
        sizes = np.diff(starts, append=len(order))
        remedy = f"Check that column {column!r} numbers each respondent's tasks."
        limits.check(sizes.max(initial=0), limits.ALTERNATIVES, "Rows in one task", remedy)
        rows = np.full((len(starts), sizes.max(initial=1)), -1)
        task = np.repeat(np.arange(len(starts)), sizes)
        place = runs(np.zeros_like(sizes), sizes)
        rows[task, place] = order
        # Row -1 gets the largest fingerprint, so the padding stays at the end.
        sort_key = np.append(content, np.uint64(np.iinfo(np.uint64).max))
        rows = np.take_along_axis(rows, sort_key[rows].argsort(axis=1), axis=1)
        key = np.add.reduceat(content[order], starts) if len(starts) else np.zeros(0, np.uint64)
        return cls(study, table, column, rows, person[order[starts]], key)

    @property
    def shown(self) -> Array:
        return self.rows >= 0

    def gather(self, per_row: Array, padding: float = 0) -> Array:
        """Rearrange values of shape (rows,) to (tasks, places)."""
        values = per_row.take(self.rows)
        values[~self.shown] = padding
        return values

    def valid(self, faults: Faults, invalid_tasks: str) -> Array:
        """Which tasks are free of the `faults`. The others are refused unless they may be dropped."""
        valid = np.ones(len(self.rows), bool)
        refusals = []
        for fault, affected in faults.items():
            if not affected.any():
                continue
            valid &= ~affected
            where = f" in {self.table.title} with {fault}"
            named = self._named(affected)
            if invalid_tasks == "drop":
                count = Count(affected.sum(), "task")
                self.table.note(Notice("invalid_tasks", "Dropped ", count, f"{where}.", personal=f"{named}."))
            else:
                remedy = "Correct them, or pass " + either('invalid_tasks="drop".', "--invalid-tasks drop.")
                refusals.append(f"{counted(affected.sum(), 'task')}{where}: {named}. {remedy}")
        if refusals:
            raise DataError("\n".join(refusals))
        return valid

    def _named(self, affected: Array) -> str:
        """The first few of these tasks, as the user would look them up."""
        first = np.flatnonzero(affected)[:_NAMED]
        numbers = self.table.frame[self.column].iloc[self.rows[first, 0]]
        people = self.study.index[self.person[first]]
        named = [f"id {who} task {number}" for who, number in zip(people, numbers, strict=True)]
        if affected.sum() > _NAMED:
            named.append("...")
        return ", ".join(named)

    def note_left_out(self, affected: Array, reason: str, what: str = "") -> None:
        """Tell the user that these tasks are left out, or only `what` of them, as in ``"the follow-up of "``."""
        if affected.any():
            count = Count(affected.sum(), "task")
            self.table.note(
                Notice("skipped_tasks", f"Left out: {what}", count, f" with {reason}.", severity="info")
            )

    def joined(self, other: Self) -> Self:
        """These tasks and then the `other` ones, which have no more places."""
        lacking = self.rows.shape[1] - other.rows.shape[1]
        padded = np.pad(other.rows, ((0, 0), (0, lacking)), constant_values=-1)
        return replace(
            self,
            rows=np.concatenate([self.rows, padded]),
            person=np.append(self.person, other.person),
            key=np.append(self.key, other.key),
        )

    def answers(self, keep: Array, answer: Array) -> Ragged:
        """The tasks to `keep`, each respondent's sorted by content, with the table's ``rows`` as the design.

        `answer` may have one more place than the tasks, for a follow-up question that has no row.
        """
        kept = np.flatnonzero(keep)
        order = kept[fingerprint([self.key[kept], *answer[kept].T], len(kept)).argsort()]
        order = order[self.person[order].argsort(kind="stable")]
        rows, answer = self.rows[order], answer[order]
        # The widest task may be among those left out.
        places = rows.shape[1]
        while places > 1 and not (rows[:, places - 1] >= 0).any():
            places -= 1
        if places < answer.shape[1]:
            answer = np.delete(answer, slice(places, rows.shape[1]), axis=1)
            rows = np.pad(rows[:, :places], ((0, 0), (0, answer.shape[1] - places)), constant_values=-1)
        lengths = np.bincount(self.person[kept], minlength=len(self.study))
        return Ragged(lengths, self.key[order], {"rows": rows}, answer)


def zero_one(column: Column, remedy: str) -> Array:
    """A column of 0 and 1 as booleans. The refusal of other values ends with `remedy`."""
    try:
        return column.flags()
    except DataError as error:
        raise DataError(f"{error} {remedy}") from None


def known_codes(table: Table, levels: Levels) -> Array:
    """Each row's position among the levels, or -1 for a blank. Any other value is refused."""
    column = table.column(levels.column)
    known = {answer_key(label) for label in levels.labels}
    unseen = np.array([answer_key(value) not in known for value in column.distinct.values], bool)
    remedy = f"Use one of {some(levels.labels, 20)}."
    column.refuse(column.distinct.by_row(unseen, False), "has a level that the study never showed", remedy)
    return levels.encode(table)


def refuse_unknown_policy(invalid_tasks: str) -> None:
    one_of(invalid_tasks, "invalid_tasks", ("refuse", "drop"))
