"""Nominal answers that are modelled together, as one table of their combinations."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.levels import Levels
from bayesseg.families.backend import NUMPY, Backend, Tensor

# `JointItems.agreement` is dense, and takes up to 50 MB at this many.
MOST_COMBINATIONS = 2500


@dataclass(frozen=True, eq=False)
class JointItems:
    """Items with one probability for each cell of their cross-table: ``P(answers) = Σ p`` over agreeing cells.

    The features are the ways to answer, with or without gaps. Complete answers agree with just one cell.
    `name` is that of the parameter p, and `at` is where the `items` stand among those of the part.
    """

    name: str
    items: tuple[Levels, ...]
    at: slice

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(item.labels) for item in self.items)

    @property
    def variable(self) -> Name:
        return " x ".join(str(item.column) for item in self.items)

    @property
    def cell_labels(self) -> list[str]:
        cells = itertools.product(*(item.labels for item in self.items))
        return [" x ".join(map(str, cell)) for cell in cells]

    @cached_property
    def agreement(self) -> Array:
        """1 where a cell agrees with a way to answer, of shape (cells, features). No answer at all has no feature."""
        # A gap, which comes first, agrees with every level.
        by_item: list[Array] = [np.column_stack([np.ones(n), np.eye(n)]) for n in self.shape]
        return reduce(np.kron, by_item)[:, 1:]

    @property
    def feature_count(self) -> int:
        return self.agreement.shape[1]

    def block(self, codes: Array, dtype: DTypeLike) -> Array:
        """Indicators of shape (features, respondents), from the codes of all the part's items."""
        way = np.ravel_multi_index(tuple(codes[self.at].astype(np.intp) + 1), [n + 1 for n in self.shape])
        return (way == np.arange(1, self.feature_count + 1)[:, None]).astype(dtype)

    def feature_probabilities(self, xp: Backend, cells: Tensor) -> Tensor:
        """The probability of each way to answer, (..., features), from that of each cell, (..., cells)."""
        return xp.dot(cells, self.agreement)

    def counts(self, cells: Array, sums: Array) -> Array:
        """The expected count in each cell, with partial answers shared out among the cells that agree."""
        return cells * NUMPY.dot(sums / self.feature_probabilities(NUMPY, cells), self.agreement.T)

    def margins(self, cells: Array) -> list[Array]:
        """Each item's own probabilities, of shape (..., levels)."""
        table = cells.reshape(*cells.shape[:-1], *self.shape)
        axes = range(-len(self.shape), 0)
        return [table.sum(axis=tuple(other for other in axes if other != axis)) for axis in axes]


def combinations(items: tuple[Levels, ...]) -> int:
    """How many ways there are to answer, counting a gap as an answer."""
    return math.prod(len(item.labels) + 1 for item in items)
