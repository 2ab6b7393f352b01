"""One partition from many, without a matrix over all pairs of respondents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.fit import by_size
from bayesseg.clustering.linkage import agglomerate, cut_sizeable
from bayesseg.stats.agreement import cross_table, match_labels
from bayesseg.stats.sampling import priority_sample

TREE_ROWS = 1_500
_LEAST = 0.02


@dataclass(frozen=True, eq=False)
class Consensus:
    """Average linkage on how often the solutions part each pair in a sample of `rows`.

    `solutions` is solutions by patterns, and `sizes` the number of groups in each.
    """

    solutions: Array
    sizes: Array
    weights: Array
    rows: Array
    row_weights: Array
    merges: Array

    @classmethod
    def of(cls, solutions: Array, sizes: Array, weights: Array) -> Self:
        rows, factors = priority_sample(weights, TREE_ROWS)
        flags = np.zeros((len(rows), sizes.sum()), np.float32)
        flags[np.arange(len(rows)), _cells(solutions[:, rows], sizes)] = 1
        parted = (len(solutions) - flags @ flags.T).astype(float)
        row_weights = weights[rows] * factors
        return cls(solutions, sizes, weights, rows, row_weights, agglomerate(parted, row_weights, "average"))

    def votes(self, k: int) -> Array:
        """The solutions' groups by the k segments: the share of each segment's core that is in the group."""
        core = cut_sizeable(self.merges, self.row_weights, k, _LEAST)
        inside = core >= 0
        cells = _cells(self.solutions[:, self.rows[inside]], self.sizes) * k + core[inside]
        weights = self.row_weights[inside]
        votes = np.bincount(cells.ravel(), np.tile(weights, len(cells)), self.sizes.sum() * k).reshape(-1, k)
        votes /= np.maximum(np.bincount(core[inside], weights, k), 1e-300)
        for _ in range(10):
            order = by_size(agreement(self.solutions, self.sizes, votes).argmax(axis=1), self.weights, k)
            if (order == np.arange(k)).all():
                break
            votes = votes[:, order]
        return votes

    def labels(self, k: int) -> Array:
        return agreement(self.solutions, self.sizes, self.votes(k)).argmax(axis=1)

    def reproducibility(self, ks: Sequence[int]) -> list[float]:
        """For each k, Cohen's kappa between the consensus of alternate solutions and that of the rest."""

        if len(self.solutions) < 2:
            return [np.nan] * len(ks)
        halves = [self.of(self.solutions[i::2], self.sizes[i::2], self.weights) for i in range(2)]
        found = []
        for k in ks:
            table = cross_table(halves[0].labels(k), halves[1].labels(k), self.weights, (k, k))
            table /= table.sum()
            rows, columns = match_labels(table)
            chance = table.sum(axis=1)[rows] @ table.sum(axis=0)[columns]
            found.append(
                float((table[rows, columns].sum() - chance) / (1 - chance)) if chance < 1 - 1e-9 else 1.0
            )
        return found


def agreement(solutions: Array, sizes: Array, votes: Array) -> Array:
    """Rows by segments: how often each row is grouped with a segment's core, scaled to sum to 1."""
    total = np.full((solutions.shape[1], votes.shape[1]), 1e-12)
    for labels, first in zip(solutions, np.cumsum(sizes) - sizes, strict=True):
        total += votes[first:].take(labels, axis=0)
    return total / total.sum(axis=1, keepdims=True)


def _cells(solutions: Array, sizes: Array) -> Array:
    return solutions + (np.cumsum(sizes) - sizes)[:, None]
