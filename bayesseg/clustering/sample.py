"""A study encoded once for any number of fits: its distinct answer patterns, in an order set by content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.wording import counted, some
from bayesseg.clustering.points import Points
from bayesseg.clustering.space import Axis, Space
from bayesseg.clustering.variables import exact_weights, learn_variables
from bayesseg.data.study import Study


@dataclass(frozen=True, eq=False)
class Sample:
    """The patterns of the respondents who have a weight and at least one answer.

    Attributes
    ----------
    weights, counts
        Each pattern's total weight and its number of respondents.
    pattern
        Each respondent's pattern, or -1 if they are not fitted.
    ranks
        Columns by patterns: the answer's position among the column's distinct answers, or -1.
    """

    study: Study
    space: Space
    points: Points
    weights: Array
    counts: Array
    pattern: Array
    ranks: Array

    @classmethod
    def encode(cls, study: Study, columns: Sequence[Name], distance: str, standardize: bool) -> Self:
        table = study.people
        weights = exact_weights(study.weights, len(study))
        fitted = weights > 0
        axes, answers, ranks, constant = [], [], [], []
        with Problems() as problems:
            for variable in sorted(learn_variables(study, columns), key=lambda v: str(v.name)):
                read = variable.read(table)
                usable = fitted if variable.levels is None else fitted & (read >= 0)
                rank, values = pd.factorize(np.where(usable, read, np.nan), sort=True)
                if len(values) < 2:
                    constant.append(variable.name)
                    continue
                totals = np.bincount(rank + 1, weights)[1:]
                with problems.gather():
                    axes.append(Axis.learn(variable, values, totals, distance, standardize))
                answers.append(read)
                ranks.append(rank.astype(np.min_scalar_type(-len(values) - 1)))
        if not axes:
            raise DataError(f"No column varies ({some(constant)}), so there is nothing to segment on.")
        if constant:
            table.set_aside(constant)
        used = {axis.variable.name for axis in axes}
        space = Space(tuple(axes), distance, tuple(name for name in columns if name in used))
        limits.check(
            len(space.owner), limits.COLUMNS, "Columns and levels", "Use fewer, or group the levels."
        )

        stacked = np.array(ranks)
        rows = np.flatnonzero((stacked >= 0).any(axis=0))
        if silent := np.count_nonzero(fitted) - len(rows):
            table.note(
                f"Without any answer, and given the segments' shares: {counted(silent, 'respondent')}."
            )
        pattern = np.full(len(study), -1)
        pattern[rows], distinct = pd.factorize(fingerprint(ranks, len(study))[rows], sort=True)
        first = np.empty(len(distinct), np.intp)
        first[pattern[rows]] = rows
        return cls(
            study,
            space,
            space.points([column[first] for column in answers]),
            np.bincount(pattern + 1, weights)[1:],
            np.bincount(pattern + 1, study.frequency)[1:].astype(float),
            pattern,
            stacked[:, first],
        )

    def __len__(self) -> int:
        return len(self.weights)

    def by_axis(self) -> Iterator[tuple[Array, Axis]]:
        return zip(self.ranks, self.space.axes, strict=True)

    def by_respondent(self, per_pattern: Array, otherwise: float) -> Array:
        return np.append(per_pattern, per_pattern.dtype.type(otherwise))[self.pattern]
