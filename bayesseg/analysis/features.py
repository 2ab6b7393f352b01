"""Columns of any kind as numbers and levels, to describe segments with or to predict them from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import Problems
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.columns.variable import Variable
from bayesseg.data.roles import Missing, Roles
from bayesseg.data.study import Study

# Entries of a features by people array, such that a few of them stay in cache.
_TILE = 100_000


def study_of(
    frame: pd.DataFrame, roles: Roles, names: Sequence[Name], missing: Missing, categorical: Sequence[Name]
) -> Study:
    """A table to learn variables from, with further codes for no answer and numbers that are only codes."""
    given = Roles(missing=missing, categorical=listed(categorical))
    by_column, general = (given.missing, ()) if isinstance(given.missing, dict) else ({}, given.missing)
    for option, named in (("missing", by_column), ("categorical", given.categorical)):
        with Problems() as problems:
            if unknown := [name for name in named if name not in frame.columns]:
                problems.add(
                    f"{option}= names {some(unknown)}, which is not in the data. Check the spelling."
                )
    roles = roles.also_missing(by_column, general, names)
    roles = replace(roles, weights=None, frequency=None, categorical=(*roles.categorical, *given.categorical))
    return Study(roles, frame, len(frame), {}, {})


class Features:
    """Variables as rows of numbers: a mean for a number or a rating, and an indicator for each level.

    Attributes
    ----------
    owner, is_level, labels
        For each feature: its variable's position, whether it is an indicator, and its level or None.
    centre, scale
        What a mean's values were reduced by and divided by, so that their squares lose no digits.
    """

    def __init__(self, variables: Sequence[Variable], values: Sequence[Array]) -> None:
        self.variables, self.values = variables, values
        self._scores = [variable.scores for variable in variables]
        rows = [
            (i, label)
            for i, variable in enumerate(variables)
            for label in (
                *[None] * (variable.levels is None or self._scores[i] is not None),
                *variable.labels,
            )
        ]
        self.owner, self.labels = np.array([i for i, _ in rows], int), [label for _, label in rows]
        self.is_level = np.array([label is not None for label in self.labels], bool)
        self.low, self.high = np.zeros(len(rows)), np.ones(len(rows))
        for row in np.flatnonzero(~self.is_level):
            scores = self._scores[self.owner[row]]
            numbers = values[self.owner[row]] if scores is None else scores
            self.low[row], self.high[row] = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        self.centre = np.nan_to_num(self.low)
        self.scale = np.where(self.high > self.low, self.high - self.low, 1)

    def __len__(self) -> int:
        return len(self.owner)

    def at(self, rows: slice | Array) -> tuple[Array, Array]:
        """Features by people, 0 at a gap; and variables by people, 1 where there is an answer."""
        count = len(self.values[0][rows])
        features, seen, row = np.empty((len(self), count)), np.empty((len(self.values), count)), 0
        for i, (variable, scores) in enumerate(zip(self.variables, self._scores, strict=True)):
            own = self.values[i][rows]
            if variable.levels is None:
                seen[i] = own == own
                # No value is below the centre, so this only turns NaN into 0.
                np.fmax((own - self.centre[row]) / self.scale[row], 0, out=features[row])
            else:
                seen[i] = own >= 0
                if scores is not None:
                    features[row] = np.append((scores - self.centre[row]) / self.scale[row], 0)[own]
            row += not self.is_level[row]
            if levels := len(variable.labels):
                features[row : row + levels] = own == np.arange(levels, dtype=own.dtype)[:, None]
                row += levels
        return features, seen

    def blocks(self, width: int = 0, within: slice = slice(None)) -> Iterator[tuple[slice, Array, Array]]:
        """`at` for those `within`, counted from the first, a few at a time. `width` is that of the caller's arrays."""
        size, (first, end, _) = max(512, _TILE // max(len(self), width)), within.indices(len(self.values[0]))
        for start in range(first, end, size):
            yield slice(start - first, start - first + size), *self.at(slice(start, min(start + size, end)))
