"""Nominal answers that are modelled together, as one table of their combinations."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.levels import Levels
from bayesseg.families.backend import NUMPY, Backend, Tensor

MOST_COMBINATIONS = 2500


@dataclass(frozen=True, eq=False)
class Joint:
    """The features are the ways to answer, with or without gaps. Each has the probability of the cells it fits.

    `at` is where the `items` stand among those of the part.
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
    def cells(self) -> list[str]:
        return [
            " x ".join(map(str, cell)) for cell in itertools.product(*(item.labels for item in self.items))
        ]

    @cached_property
    def fits(self) -> Array:
        """Cells by features. No answer at all has no feature."""
        each: list[Any] = [np.column_stack([np.ones(n), np.eye(n)]) for n in self.shape]
        return reduce(np.kron, each)[:, 1:]

    def block(self, codes: Array, dtype: Any) -> Array:
        way = np.ravel_multi_index(tuple(codes[self.at].astype(np.intp) + 1), [n + 1 for n in self.shape])
        return (way == np.arange(1, self.fits.shape[1] + 1)[:, None]).astype(dtype)

    def probabilities(self, xp: Backend, cells: Tensor) -> Tensor:
        """Of each feature."""
        return xp.dot(cells, self.fits)

    def counts(self, cells: Array, sums: Array) -> Array:
        """The count in each cell, with partial answers shared out among the cells that they fit."""
        return cells * NUMPY.dot(sums / self.probabilities(NUMPY, cells), self.fits.T)

    def margins(self, cells: Array) -> list[Array]:
        table, axes = cells.reshape(*cells.shape[:-1], *self.shape), range(-len(self.shape), 0)
        return [table.sum(axis=tuple(other for other in axes if other != axis)) for axis in axes]


def combinations(items: tuple[Levels, ...]) -> int:
    """How many ways there are to answer, counting a gap as an answer."""
    return math.prod(len(item.labels) + 1 for item in items)
