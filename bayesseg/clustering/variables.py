"""The user's columns as numbers or as levels, for the methods that have no families to read them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.record import Saved
from bayesseg.columns.levels import Levels, not_an_answer
from bayesseg.columns.rating_scales import Scale, rating_points
from bayesseg.columns.ticks import learn_ticks
from bayesseg.data.column import Column
from bayesseg.data.measures import usable_measures
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.numbers import are_numbers
from bayesseg.data.table import Table

_WEIGHT_STEP = 2.0**-28
_STRAY = 0.05


@dataclass(frozen=True)
class Variable(Saved, kind="clustering_variable"):
    """One column: numbers that ran over `span`, or `levels`, which if `ordered` are points on a scale."""

    name: Name
    levels: Levels | None = None
    ordered: bool = False
    span: tuple[float, float] | None = None

    @classmethod
    def learn(cls, table: Table, name: Name) -> Self:
        column = table.column(name)
        if name in table.roles.categorical:
            return cls(name, Levels.learn(table, name))
        if column.holds_numbers():
            if len(values := column.tally[0]) < 2:
                return cls(name, Levels.learn(table, name))
            usable_measures(table, [name])
            return cls(name, span=(float(values[0]), float(values[-1])))
        if what := not_an_answer(column):
            raise DataError(f"Column {name!r} seems to hold {what}, not answers. Leave it out.")
        if len(column.distinct.values) > 2 and (points := rating_points(table, name)):
            return cls(name, Scale(name, points), ordered=True)
        _refuse_stray_words(column)
        return cls(name, Levels.learn(table, name), bool(column.is_labelled and column.series.cat.ordered))

    @property
    def labels(self) -> tuple[Any, ...]:
        return () if self.levels is None else self.levels.labels

    @property
    def first_point(self) -> float:
        """The number of a scale's lowest point; 0 for other columns."""
        return 0 if not self.ordered else 1 if isinstance(self.labels[0], str) else self.labels[0]

    def read(self, table: Table) -> Array:
        """Floats with NaN for a gap or, for levels, their positions with -1 for a gap."""
        if self.levels is not None:
            return self.levels.encode(table)
        column = table.column(self.name)
        if table.scoring and not column.trusted:
            self._refuse_new_codes(column)
        return column.numbers

    def _refuse_new_codes(self, column: Column) -> None:
        """Judge new numbers against the fitted range, since a few rows say little about their scale."""
        assert self.span is not None
        (low, high), (values, _) = self.span, column.tally
        if len(outside := values[(values < low) | (values > high)]):
            known = np.arange(low, high + 0.5) if 1 <= high - low <= 12 else np.array([low, high])
            values = np.union1d(known, outside)
            refuse_sentinels(self.name, values, np.ones(len(values)), scale=True, metric=True)


def _refuse_stray_words(column: Column) -> None:
    """A slip in a few cells must not turn a column of numbers into unordered labels."""
    if column.is_labelled:
        return
    words = np.array([not any(map(str.isdigit, str(value))) for value in column.distinct.values], bool)
    counts = column.distinct.counts()
    others = [value for value, word in zip(column.distinct.values, words, strict=True) if not word]
    if len(others) > 2 and counts[words].sum() <= _STRAY * counts.sum() and are_numbers(others):
        remedy = "Correct them, list them in missing=, or list the column in categorical=."
        column.refuse(column.distinct.spread(words, False), "has words among its numbers", remedy)


def learn_variables(table: Table, names: Iterable[Name]) -> list[Variable]:
    """Read every column, and refuse all their faults together."""
    variables = []
    with Problems() as problems:
        for name in names:
            with problems.gather():
                variables.append(Variable.learn(table, name))
    ticks = learn_ticks(table, [variable.name for variable in variables if len(variable.labels) == 1])
    return [replace(v, levels=ticks[v.name]) if v.name in ticks else v for v in variables]


def exact_weights(weights: Array | None, n: int) -> Array:
    """Weights on a grid on which sums are exact, so that the order of the rows cannot break a tie."""
    if weights is None:
        return np.ones(n)
    return np.maximum(np.round(weights / _WEIGHT_STEP), weights > 0) * _WEIGHT_STEP
