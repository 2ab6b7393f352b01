"""How the user's columns become features for one distance: learned once, applied to any later data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.record import Saved
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.clustering.points import Points
from bayesseg.columns.ticks import is_unticked
from bayesseg.columns.variable import Variable
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table

# Scaled values are rounded to this, so that a change of units cannot break a tie another way.
_GRID = 2.0**-34
# The median's share, a little short so that rounding cannot decide between two answers that split evenly.
_HALF = 0.4999


@dataclass(frozen=True)
class ColumnAxis(Saved, kind="clustering_axis"):
    """One column's features, each ``(value - origin) / unit``.

    The value is the number itself, or the position on an ordered scale. A nominal column is one-hot encoded,
    with a 0/1 value for each level. With two levels it has only that of the level `tick`.
    """

    variable: Variable
    origin: float = 0.0
    unit: float = 1.0
    tick: int | None = None

    @classmethod
    def learn(
        cls, variable: Variable, values: Array, weights: Array, distance: str, standardize: bool
    ) -> Self:
        """The axis of a column with these distinct `values`, ascending, and the total weight of each."""
        if distance == "jaccard":
            return cls._learn_tick(variable, values)
        shares = weights / weights.sum()
        is_nominal = variable.levels is not None and not variable.ordered
        if is_nominal and len(values) > 2:
            return cls(variable, unit=_one_hot_unit(shares, distance, standardize))
        above_least = values - values[0]
        if distance == "gower":
            unit = above_least[-1]
        elif standardize:
            unit = np.sqrt(shares @ (above_least - shares @ above_least) ** 2)
        else:
            unit = 1.0
        # An origin among the answers keeps ratings whole and loses nothing to a large offset.
        median = values[np.searchsorted(np.cumsum(shares), _HALF)]
        return cls(variable, float(median), float(unit), tick=1 if is_nominal else None)

    @classmethod
    def _learn_tick(cls, variable: Variable, values: Array) -> Self:
        """An axis that is 1 for ticked and 0 for not."""
        answers = [variable.labels[int(value)] for value in values] if variable.levels else list(values)
        is_blank = [is_unticked(answer) or answer_key(answer) == "-1" for answer in answers]
        if sorted(is_blank) != [False, True]:
            raise DataError(
                f"Column {variable.name!r} has {some(answers)}, and the Jaccard distance needs ticks. "
                f"Recode it to 1 for ticked and 0 for not, or use {keyword('distance', 'gower')}."
            )
        no = values[is_blank.index(True)]
        yes = values[is_blank.index(False)]
        if variable.levels:
            return cls(variable, tick=int(yes))
        return cls(variable, float(no), float(yes - no))

    @property
    def is_one_hot(self) -> bool:
        """Whether there is a feature for each level."""
        return self.variable.levels is not None and not self.variable.ordered and self.tick is None

    @property
    def first_point(self) -> float:
        """What position 0 of an ordered scale is shown as: its own number, or else 1. For other columns, 0."""
        if not self._is_position:
            return 0
        lowest = self.variable.labels[0]
        return 1 if isinstance(lowest, str) else lowest

    @property
    def names(self) -> list[Name]:
        """The names of the features."""
        variable = self.variable
        if self.is_one_hot:
            return [f"{variable.name}: {label}" for label in variable.labels]
        is_box = variable.levels is not None and variable.levels.ticks
        if self.tick is not None and not is_box:
            return [f"{variable.name}: {variable.labels[self.tick]}"]
        return [variable.name]

    def features(self, answers: Array) -> Array:
        """From what the variable read, shape (rows,), the features: shape (features, rows), NaN for a gap."""
        if self.variable.levels is None:
            values = answers[None]
        elif self._is_position:
            values = np.where(answers < 0, np.nan, answers)[None]
        else:
            levels = np.arange(len(self.variable.labels)) if self.tick is None else np.array([self.tick])
            values = np.where(answers < 0, np.nan, answers == levels[:, None])
        values = (values - self.origin) / self.unit
        if self.unit == 1:
            return values
        return np.round(values / _GRID) * _GRID

    @property
    def _is_position(self) -> bool:
        return self.variable.ordered and self.tick is None


def _one_hot_unit(shares: Array, distance: str, standardize: bool) -> float:
    """The unit in which a mismatch, which changes two features by 1 each, counts 1.

    For standardised Euclidean distances it is ``sqrt(1 - Σ p²)``, so that the features' variances add up to 1.
    """
    if distance != "euclidean":
        return 2.0
    return float(np.sqrt(1 - shares @ shares if standardize else 2))


@dataclass(frozen=True)
class FeatureSpace(Saved, kind="clustering_space"):
    """The `axes`, sorted by name so that the order of the columns cannot matter, and the user's order."""

    axes: tuple[ColumnAxis, ...]
    distance: str
    columns: tuple[Name, ...]

    @cached_property
    def owner(self) -> Array:
        """The position of each feature's axis."""
        return np.repeat(np.arange(len(self.axes)), [len(axis.names) for axis in self.axes])

    def read(self, table: Table) -> list[Array]:
        """The answers for each axis. Every fault is reported at once."""
        answers = []
        with Problems() as problems:
            for axis in self.axes:
                with problems.gather():
                    answers.append(self._read_axis(axis, table))
        return answers

    def points(self, answers: list[Array]) -> Points:
        """The points of respondents with these answers for each axis."""
        values = np.empty((len(self.owner), len(answers[0])))
        for position, (axis, column) in enumerate(zip(self.axes, answers, strict=True)):
            values[self.owner == position] = axis.features(column)
        values = np.ascontiguousarray(values.T)
        if self.distance == "gower":
            # Gower's distance is a mean over the columns.
            values /= len(self.axes)
        gaps = np.isnan(values)
        if not gaps.any():
            return Points(values, None, self.owner, self.distance)
        values[gaps] = 0
        return Points(values, 1.0 - gaps, self.owner, self.distance)

    def labelled(self, centres: Array, index: pd.Index) -> pd.DataFrame:
        """Centres in the user's units and order of columns. A level's value is its share."""
        axes = [self.axes[position] for position in self.owner]
        offsets = centres * np.array([axis.unit for axis in axes])
        if self.distance == "gower":
            offsets *= len(self.axes)
        values = np.array([axis.origin + axis.first_point for axis in axes]) + offsets
        place = {name: position for position, name in enumerate(self.columns)}
        order = np.argsort([place[axis.variable.name] for axis in axes], kind="stable")
        names = pd.Index([name for axis in self.axes for name in axis.names], tupleize_cols=False)
        return pd.DataFrame(values[:, order], index, names[order])

    def _read_axis(self, axis: ColumnAxis, table: Table) -> Array:
        answers = axis.variable.read(table)
        if axis.variable.levels is None and self.distance == "jaccard":
            is_other_code = ~np.isin(answers, [axis.origin, axis.origin + axis.unit]) & ~np.isnan(answers)
            column = table.column(axis.variable.name)
            column.refuse(is_other_code, "should hold the same two codes as in the fit", "Recode it.")
        return answers
