"""Enough of a table to see how its columns go together, each as small arrays."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.limits import FEWEST_PEOPLE
from bayesseg.data.column import Column, answer_key
from bayesseg.data.missing_codes import find_sentinels
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import is_no, is_yes
from bayesseg.stats.sampling import evenly_spaced

# A bound on the work. So many rows show any layout that would matter to a segmentation.
_ROWS = 4000
# A column with more different answers than this is no closed question.
MOST_ANSWERS = 60


@dataclass(frozen=True, eq=False)
class Seen:
    """One column of an excerpt."""

    column: Column

    @cached_property
    def _merged(self) -> tuple[Array, list[Any]]:
        distinct = self.column.distinct
        if self.column.is_numeric:
            return distinct.codes.astype(np.int16), distinct.values
        position: dict[str, int] = {}
        answers: list[Any] = []
        positions = np.full(len(distinct.values), -1, np.int16)
        for i in np.flatnonzero(distinct.counts()):
            positions[i] = position.setdefault(answer_key(distinct.values[i]), len(position))
            if len(position) > len(answers):
                answers.append(distinct.values[i])
        return distinct.by_row(positions, -1), answers

    @property
    def codes(self) -> Array:
        """Each row's position among the `answers`, with -1 for a gap."""
        return self._merged[0]

    @property
    def answers(self) -> list[Any]:
        """The different answers that were given, each in one spelling."""
        return self._merged[1]

    @cached_property
    def counts(self) -> dict[str, int]:
        """How often each answer was given, by its `answer_key`. Empty unless the question is closed."""
        if len(self.answers) > MOST_ANSWERS:
            return {}
        counts = np.bincount(self.codes + 1, minlength=len(self.answers) + 1)[1:]
        return dict(zip(map(answer_key, self.answers), counts.tolist(), strict=True))

    @cached_property
    def answered(self) -> Array:
        return self.codes >= 0

    @cached_property
    def numbers(self) -> Array | None:
        """The answers as floats, without those that look like codes for no answer. None for words."""
        column = self.column
        with suppress(DataError):
            if column.is_labelled and all(key.isdecimal() for key in self.counts) and self.counts:
                return np.append(np.array(list(self.counts), float), np.nan)[self.codes]
            if column.holds_numbers() and len(column.tally[0]):
                codes = find_sentinels(*column.tally, scale=True, metric=True)
                return np.where(np.isin(column.numbers, codes), np.nan, column.numbers)
        return None

    @cached_property
    def tally(self) -> tuple[Array, Array]:
        """The different `numbers` in ascending order, and their counts."""
        numbers = np.empty(0) if self.numbers is None else self.numbers
        return np.unique(numbers[~np.isnan(numbers)], return_counts=True)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        values, _ = self.tally
        return len(values) > 0 and not (values % 1).any()


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Evenly spaced rows of a table. ``excerpt[name]`` is a column."""

    table: Table
    _seen: dict[Name, Seen] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table) -> Self:
        given = table.given or len(table)
        if given == len(table) <= _ROWS:
            return cls(table)
        frame = table.frame.iloc[evenly_spaced(given, _ROWS, include_last=True)]
        return cls(Table(frame, frame.index, table.roles, []))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: Name) -> Seen:
        if name not in self._seen:
            self._seen[name] = Seen(self.table.column(name))
        return self._seen[name]

    def ticks(self, boxes: Sequence[Name]) -> tuple[Any, ...]:
        """What a tick looks like in these columns: the answer that is no word for no, or else the rarer one."""
        pooled: dict[str, int] = {}
        for name in boxes:
            for key, count in self[name].counts.items():
                pooled[key] = pooled.get(key, 0) + count

        def likeness(answer: object) -> tuple[bool, bool, int]:
            key = answer_key(answer)
            return is_yes(key), not is_no(key), -pooled[key]

        marks = [max(self[name].answers, key=likeness) for name in boxes if self[name].counts]
        # A model keeps these, so none may be one or two people's own words.
        shared = (mark for mark in marks if pooled[answer_key(mark)] >= FEWEST_PEOPLE)
        return tuple(dict.fromkeys(mark for mark in shared if not is_no(answer_key(mark))))
