"""How the user's columns become features for one distance: learned once, applied to any later data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.clustering.points import Points
from bayesseg.columns.ticks import is_unticked
from bayesseg.columns.variable import Variable
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table

# Scaled values are rounded to this, so that a change of units cannot break a tie another way.
_GRID = 2.0**-34


@dataclass(frozen=True)
class Axis(Saved, kind="clustering_axis"):
    """One column's features, each ``(value - origin) / unit``.

    A nominal column has a 0/1 value per level. With two levels it has only that of level `tick`.
    """

    variable: Variable
    origin: float = 0.0
    unit: float = 1.0
    tick: int | None = None

    @classmethod
    def learn(
        cls, variable: Variable, values: Array, weights: Array, distance: str, standardize: bool
    ) -> Self:
        """From the column's distinct answers, ascending, and the total weight of each."""
        shares = weights / weights.sum()
        if distance == "jaccard":
            return cls._learn_tick(variable, values)
        if variable.levels is not None and not variable.ordered and len(values) > 2:
            if distance != "euclidean":
                return cls(variable, unit=2.0)
            return cls(variable, unit=float(np.sqrt(1 - shares @ shares if standardize else 2)))
        rise = values - values[0]
        mean = shares @ rise
        unit = np.sqrt(shares @ (rise - mean) ** 2) if standardize else 1.0
        # An origin among the answers keeps ratings whole and loses nothing to a large offset.
        origin = values[np.searchsorted(np.cumsum(shares), 0.4999)]
        tick = None if variable.levels is None or variable.ordered else 1
        return cls(variable, float(origin), float(rise[-1] if distance == "gower" else unit), tick)

    @classmethod
    def _learn_tick(cls, variable: Variable, values: Array) -> Self:
        answers = [variable.labels[int(value)] for value in values] if variable.levels else list(values)
        blank = [is_unticked(answer) or answer_key(answer) == "-1" for answer in answers]
        if len(answers) != 2 or sum(blank) != 1:
            raise DataError(
                f"Column {variable.name!r} has {some(answers)}, and the Jaccard distance needs ticks. "
                "Recode it to 1 for ticked and 0 for not, or use distance='gower'."
            )
        no, yes = values[blank.index(True)], values[blank.index(False)]
        return cls(variable, tick=int(yes)) if variable.levels else cls(variable, float(no), float(yes - no))

    @property
    def is_spread(self) -> bool:
        """Whether there is a feature for each level."""
        return self.variable.levels is not None and not self.variable.ordered and self.tick is None

    @property
    def first_point(self) -> float:
        """The number of a worded rating's lowest point; 0 for other columns."""
        if not self.variable.ordered or self.tick is not None:
            return 0
        lowest = self.variable.labels[0]
        return 1 if isinstance(lowest, str) else lowest

    @property
    def names(self) -> list[Name]:
        name, labels = self.variable.name, self.variable.labels
        if self.tick is not None and not (self.variable.levels and self.variable.levels.ticks):
            return [f"{name}: {labels[self.tick]}"]
        return [f"{name}: {label}" for label in labels] if self.is_spread else [name]

    def features(self, answers: Array) -> Array:
        """Features by rows, with NaN for a gap, from what the variable read."""
        if self.variable.levels is None:
            values = answers[None]
        elif self.variable.ordered and self.tick is None:
            values = np.where(answers < 0, np.nan, answers)[None]
        else:
            wanted = np.arange(len(self.variable.labels)) if self.tick is None else np.array([self.tick])
            values = np.where(answers < 0, np.nan, answers == wanted[:, None])
        values = (values - self.origin) / self.unit
        return values if self.unit == 1 else np.round(values / _GRID) * _GRID


@dataclass(frozen=True)
class Space(Saved, kind="clustering_space"):
    """The axes, sorted by name so that the order of the columns cannot matter."""

    axes: tuple[Axis, ...]
    distance: str
    columns: tuple[Name, ...]

    @cached_property
    def owner(self) -> Array:
        return np.repeat(np.arange(len(self.axes)), [len(axis.names) for axis in self.axes])

    def read(self, table: Table) -> list[Array]:
        answers = []
        with Problems() as problems:
            for axis in self.axes:
                with problems.gather():
                    answers.append(self._checked(axis, table))
        return answers

    def points(self, answers: list[Array]) -> Points:
        values = np.empty((len(self.owner), len(answers[0])))
        for j, (axis, column) in enumerate(zip(self.axes, answers, strict=True)):
            values[self.owner == j] = axis.features(column)
        values = np.ascontiguousarray(values.T)
        if self.distance == "gower":
            values /= len(self.axes)
        if not (gaps := np.isnan(values)).any():
            return Points(values, None, self.owner, self.distance)
        values[gaps] = 0
        return Points(values, 1.0 - gaps, self.owner, self.distance)

    def labelled(self, centres: Array, index: pd.Index) -> pd.DataFrame:
        """Centres in the user's units and order of columns. A level's value is its share."""
        origin, unit = np.array([(axis.origin, axis.unit) for axis in self.axes])[self.owner].T
        rating = np.array([axis.first_point for axis in self.axes])[self.owner]
        values = origin + rating + centres * unit * (len(self.axes) if self.distance == "gower" else 1)
        place = {name: i for i, name in enumerate(self.columns)}
        order = np.argsort([place[self.axes[j].variable.name] for j in self.owner], kind="stable")
        names = pd.Index([name for axis in self.axes for name in axis.names], tupleize_cols=False)
        return pd.DataFrame(values[:, order], index, names[order])

    def _checked(self, axis: Axis, table: Table) -> Array:
        answers = axis.variable.read(table)
        if axis.variable.levels is None and self.distance == "jaccard":
            odd = ~np.isin(answers, [axis.origin, axis.origin + axis.unit]) & ~np.isnan(answers)
            table.column(axis.variable.name).refuse(
                odd, "should hold the same two codes as in the fit", "Recode it."
            )
        return answers
