"""The questions of a typing tool. Each turns an answer into a position in its own table of points."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels
from bayesseg.data.table import Table


@dataclass(frozen=True, eq=False)
class Question(Saved, ABC):
    """`name` is a column or a task's number, and `text` is the wording that the study's file gave."""

    name: Name
    text: str

    @property
    def columns(self) -> tuple[Name, ...]:
        """The columns that hold its answer."""
        return (self.name,)

    @property
    @abstractmethod
    def labels(self) -> tuple[Any, ...]:
        """The answers that rows 1, 2, ... of its table stand for. Row 0 is no answer."""

    @abstractmethod
    def locate(self, table: Table) -> Array:
        """Each respondent's row. A fraction lies between two rows."""

    @property
    def scale(self) -> Array | None:
        """Where the answers lie on a line, if they have an order."""
        return None


@dataclass(frozen=True, eq=False)
class Closed(Question, kind="closed_question"):
    """A list of answers.

    Attributes
    ----------
    absent
        Values known to mean no answer.
    skippable
        Whether a blank means not asked, although the study's blanks were unticked boxes.
    """

    levels: Levels
    ordered: bool = False
    absent: tuple[Any, ...] = ()
    skippable: bool = False

    @property
    def labels(self) -> tuple[Any, ...]:
        return self.levels.labels

    @property
    def scale(self) -> Array | None:
        return np.arange(len(self.labels), dtype=float) if self.ordered or len(self.labels) == 2 else None

    def locate(self, table: Table) -> Array:
        rows = self.levels.encode(table) + 1.0
        return rows * (table.column(self.name).distinct.codes >= 0) if self.skippable else rows


@dataclass(frozen=True, eq=False)
class Numeric(Question, kind="numeric_question"):
    """A number, whose points run straight between `knots` and level off past the outer ones.

    A number outside `plausible` is taken for a code or a slip, and so for no answer.
    """

    knots: tuple[float, ...]
    plausible: tuple[float, float]

    @property
    def labels(self) -> tuple[Any, ...]:
        return self.knots

    @property
    def scale(self) -> Array:
        return np.array(self.knots) - self.knots[0]

    def locate(self, table: Table) -> Array:
        column, (low, high) = table.column(self.name), self.plausible
        numbers = column.numbers
        wild, given = (numbers < low) | (numbers > high), ~np.isnan(numbers)
        if count := int(wild.sum()):
            fault = f"Column {self.name!r} has ", Count(count, "value"), f" outside {low:g} to {high:g}"
            if table.scoring and len(table) >= 20 and count > max(given.sum() / 2, 4):
                raise DataError(
                    f"{''.join(map(str, fault))}: {some(numbers[wild])}. Convert it to the study's units."
                )
            table.note(
                Notice(
                    "out_of_range",
                    *fault,
                    "; treated as missing.",
                    columns=[self.name],
                    personal=f"respondent {some(column.rows[wild])}.",
                )
            )
        return np.where(given & ~wild, np.interp(numbers, self.knots, np.arange(len(self.knots)) + 1.0), 0)


@dataclass(frozen=True, eq=False)
class Task(Question, kind="task_question"):
    """A choice or MaxDiff task, with one column of answers for each of its `picks`.

    A row of its table is a number with one digit per pick, the first pick leading, and 0 for no pick.

    Attributes
    ----------
    model
        Which of the tool's pick models it was designed from.
    shown
        Its items or alternatives, one a row.
    chances, world_shares
        The probability of each row, as worlds by rows by classes, and the share of each of `picks.Worlds`.
    """

    model: int
    picks: tuple[Levels, ...]
    shown: pd.DataFrame
    chances: Array
    world_shares: Array

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(pick.column for pick in self.picks)

    @property
    def labels(self) -> tuple[Any, ...]:
        options = ("(none)", *self.picks[0].labels)
        return tuple(" / ".join(str(options[place]) for place in places) for places in self.places.T[1:])

    @property
    def places(self) -> Array:
        """Picks by rows: the place picked, from 1."""
        return pick_places(len(self.shown), len(self.picks))

    def locate(self, table: Table) -> Array:
        places = np.array([pick.encode(table) + 1 for pick in self.picks], int)
        twice = (places[0] > 0) & (places[1:] == places[0]).any(axis=0)
        table.column(self.columns[0]).refuse(twice, f"equals {self.columns[-1]!r}", "Correct or blank one.")
        return np.ravel_multi_index(tuple(places), (len(self.shown) + 1,) * len(self.picks)).astype(float)


def pick_places(size: int, picks: int) -> Array:
    """Picks by rows of a task's table: every combination of places from 1, and of 0 for no pick."""
    return np.indices((size + 1,) * picks).reshape(picks, -1)


def looked_up(table: Array, positions: Array) -> Array:
    """Columns by respondents: the rows of `table` at their `positions`."""
    rows, columns = positions.astype(np.intp), np.ascontiguousarray(table.T)
    found = columns.take(rows, axis=1)
    if (fraction := positions - rows).any():
        found += fraction * np.diff(columns, append=0).take(rows, axis=1)
    return found


def totals(positions: Array, rows: int, amounts: Array) -> Array:
    """Rows by columns: the sums of `amounts` (columns by respondents), shared between neighbouring rows."""
    below = positions.astype(np.intp)
    fraction = positions - below
    both, parts = np.append(below, below + 1), np.array([1 - fraction, fraction])
    return np.array([np.bincount(both, (parts * own).ravel(), rows + 1)[:rows] for own in amounts]).T


def rounded(number: float, precision: float) -> float:
    """To the largest power of ten that is at most `precision`."""
    return round(float(number), -math.floor(math.log10(precision))) + 0.0
