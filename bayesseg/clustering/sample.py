"""A study encoded once for any number of fits: its distinct answer patterns, in an order set by content."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Count, Notice
from bayesseg.base.wording import some
from bayesseg.clustering.points import Points
from bayesseg.clustering.space import ColumnAxis, FeatureSpace
from bayesseg.clustering.variables import learn_variables
from bayesseg.columns.variable import CLOSED, Variable
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.stats.weighted import exact_weights


@dataclass(frozen=True, eq=False)
class DistanceSample:
    """The patterns of the respondents who have a weight and at least one answer.

    Attributes
    ----------
    points : Points
        One for each pattern.
    weights, counts : ndarray, shape (patterns,)
        Each pattern's total weight and its number of respondents.
    pattern : ndarray of int, shape (respondents,)
        Each respondent's pattern, or -1 if they are not fitted.
    ranks : ndarray of int, shape (columns, patterns)
        The answer's position among the column's distinct answers, or -1 for a gap.
    """

    study: Study
    space: FeatureSpace
    points: Points
    weights: Array
    counts: Array
    pattern: Array
    ranks: Array

    @classmethod
    def encode(cls, study: Study, columns: Sequence[Name], distance: str, standardize: bool) -> Self:
        """Learn the space of these columns, and place the respondents in it. Constant columns are set aside."""
        table = study.people
        weights = exact_weights(study.weights, len(study))
        is_fitted = weights > 0
        variables = sorted(learn_variables(study, columns), key=lambda variable: str(variable.name))
        axes, answers, ranks, constant = [], [], [], []
        with Problems() as problems:
            for variable in variables:
                column = variable.read(table)
                rank, values = _ranked(study.people, variable, column, is_fitted)
                if len(values) < 2:
                    constant.append(variable.name)
                    continue
                totals = np.bincount(rank + 1, weights)[1:]
                with problems.gather():
                    axes.append(ColumnAxis.learn(variable, values, totals, distance, standardize))
                answers.append(column)
                ranks.append(rank)
        if not axes:
            raise DataError(f"No column varies ({some(constant)}), so there is nothing to segment on.")
        if constant:
            table.set_aside(constant)
        used = {axis.variable.name for axis in axes}
        space = FeatureSpace(tuple(axes), distance, tuple(name for name in columns if name in used))
        remedy = "Use fewer, or group the levels."
        limits.check(len(space.owner), limits.COLUMNS, "Columns and levels", remedy)
        return cls._of_patterns(study, space, weights, answers, ranks)

    @classmethod
    def in_space(cls, study: Study, space: FeatureSpace) -> Self:
        """The sample from which `space` was learned, with the columns read as they were then."""
        weights = exact_weights(study.weights, len(study))
        answers = space.read(study.people)
        ranks = [
            _ranked(study.people, axis.variable, column, weights > 0)[0]
            for axis, column in zip(space.axes, answers, strict=True)
        ]
        return cls._of_patterns(study, space, weights, answers, ranks)

    @classmethod
    def _of_patterns(
        cls, study: Study, space: FeatureSpace, weights: Array, answers: list[Array], ranks: list[Array]
    ) -> Self:
        """Merge the respondents who have the same `ranks` in every column."""
        stacked_ranks = np.array(ranks)
        rows = np.flatnonzero((stacked_ranks >= 0).any(axis=0))
        n_silent = int(np.count_nonzero(weights)) - len(rows)
        if n_silent:
            study.people.note(without_answers(n_silent))
        pattern = np.full(len(study), -1)
        pattern[rows], distinct = pd.factorize(fingerprint(ranks, len(study))[rows], sort=True)
        representative = np.empty(len(distinct), np.intp)
        representative[pattern[rows]] = rows
        return cls(
            study=study,
            space=space,
            points=space.points([column[representative] for column in answers]),
            weights=np.bincount(pattern + 1, weights)[1:],
            counts=np.bincount(pattern + 1, study.frequency)[1:].astype(float),
            pattern=pattern,
            ranks=stacked_ranks[:, representative],
        )

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Array, weights: Array) -> Self:
        """Some of the patterns, with new `weights`, for a refit. They stand for no particular respondents."""
        counts = self.counts[rows] * weights / self.weights[rows]
        points = self.points.take(rows)
        return replace(
            self, points=points, weights=weights, counts=counts, pattern=rows[:0], ranks=self.ranks[:, rows]
        )

    def by_respondent(self, per_pattern: Array, otherwise: float) -> Array:
        """Each respondent's entry of `per_pattern`, and `otherwise` for those who are not fitted."""
        return np.append(per_pattern, per_pattern.dtype.type(otherwise))[self.pattern]


def without_answers(n_respondents: int) -> Notice:
    """The notice of respondents who cannot be placed."""
    text = "Without any answer, and given the segments' shares: "
    return Notice("no_answers", text, Count(n_respondents, "respondent"), ".", severity="info")


def _ranked(table: Table, variable: Variable, answers: Array, is_fitted: Array) -> tuple[Array, Array]:
    """Each row's position among the fitted rows' distinct answers, or -1; and those answers, ascending."""
    column = table.column(variable.name)
    if variable.type in CLOSED and variable.levels is None and column.is_numeric and is_fitted.all():
        # The column has listed its few numbers already, which saves a pass over the rows.
        values, rank = np.unique(np.array(column.distinct.values, float), return_inverse=True)
        return column.distinct.by_row(rank.astype(np.min_scalar_type(-len(values) - 1)), -1), values
    usable = is_fitted if variable.levels is None else is_fitted & (answers >= 0)
    rank, values = pd.factorize(np.where(usable, answers, np.nan), sort=True)
    return rank.astype(np.min_scalar_type(-len(values) - 1)), values
