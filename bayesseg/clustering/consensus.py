"""Consensus clustering: one partition from many, without a co-association matrix over all respondents.

A *solution* is one of the partitions. Its groups and those of the other solutions are numbered end to end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.clustering.fit import MOST_REORDERINGS, by_size
from bayesseg.clustering.linkage import agglomerate, cut_sizeable
from bayesseg.stats.agreement import cross_table, match_labels
from bayesseg.stats.sampling import priority_sample

# The leaves of the consensus tree: enough for the smallest core to have 30.
_TREE_ROWS = 1_500
# A core holds at least this share, so that a few outliers are not made a segment.
_LEAST_CORE = 0.02
# Chance agreement this near to 1 means that both halves have put everyone in one segment.
_CERTAIN = 1 - 1e-9
# Gives equal memberships to someone who is never grouped with any core.
_VOTE_FLOOR = 1e-12


@dataclass(frozen=True, eq=False)
class Consensus:
    """Average linkage on how many solutions part each pair, in a sample of the patterns.

    Attributes
    ----------
    solutions : ndarray of int, shape (solutions, patterns)
        Each pattern's group in each solution.
    sizes : ndarray of int, shape (solutions,)
        The number of groups in each.
    weights : ndarray, shape (patterns,)
    rows, row_weights : ndarray, shape (leaves,)
        The patterns in the sample, and the weight that each stands for.
    merges : ndarray, shape (leaves - 1, 4)
        The linkage matrix.
    """

    solutions: Array
    sizes: Array
    weights: Array
    rows: Array
    row_weights: Array
    merges: Array

    @classmethod
    def of(cls, solutions: Array, sizes: Array, weights: Array) -> Self:
        rows, factors = priority_sample(weights, _TREE_ROWS)
        row_weights = weights[rows] * factors
        in_group = np.zeros((len(rows), sizes.sum()), np.float32)
        in_group[np.arange(len(rows)), solutions[:, rows] + _first_groups(sizes)[:, None]] = 1
        times_parted = (len(solutions) - in_group @ in_group.T).astype(float)
        merges = agglomerate(times_parted, row_weights, "average")
        return cls(solutions, sizes, weights, rows, row_weights, merges)

    def votes(self, k: int) -> Array:
        """The share of each segment's core that is in each group, shape (groups, k), largest segment first.

        The cores are the `k` sizeable branches of the tree.
        """
        core = cut_sizeable(self.merges, self.row_weights, k, _LEAST_CORE)
        in_a_core = core >= 0
        core = core[in_a_core]
        weights = self.row_weights[in_a_core]
        groups = self.solutions[:, self.rows[in_a_core]] + _first_groups(self.sizes)[:, None]
        cells = (groups * k + core).ravel()
        votes = np.bincount(cells, np.tile(weights, len(groups)), self.sizes.sum() * k).reshape(-1, k)
        votes /= np.maximum(np.bincount(core, weights, k), TINY)
        for _ in range(MOST_REORDERINGS):
            labels = coassociation(self.solutions, self.sizes, votes).argmax(axis=1)
            order = by_size(labels, self.weights, k)
            if (order == np.arange(k)).all():
                break
            votes = votes[:, order]
        return votes

    def labels(self, k: int) -> Array:
        """Each pattern's segment, shape (patterns,)."""
        return coassociation(self.solutions, self.sizes, self.votes(k)).argmax(axis=1)

    def reproducibility(self, ks: Sequence[int]) -> list[float]:
        """For each k, Cohen's kappa between the consensus of alternate solutions and that of the rest."""
        if len(self.solutions) < 2:
            return [np.nan] * len(ks)
        even = self.of(self.solutions[::2], self.sizes[::2], self.weights)
        odd = self.of(self.solutions[1::2], self.sizes[1::2], self.weights)
        return [_kappa(cross_table(even.labels(k), odd.labels(k), self.weights, (k, k))) for k in ks]


def coassociation(solutions: Array, sizes: Array, votes: Array) -> Array:
    """How often each row is grouped with the members of each segment's core, scaled to sum to 1.

    Parameters
    ----------
    solutions : ndarray of int, shape (solutions, rows)
    sizes : ndarray of int, shape (solutions,)
    votes : ndarray, shape (groups, segments)
        See `Consensus.votes`.

    Returns
    -------
    ndarray, shape (rows, segments)
        In proportion to the sum, over the solutions, of the votes of the row's group.
    """
    total = np.full((solutions.shape[1], votes.shape[1]), _VOTE_FLOOR)
    for labels, first_group in zip(solutions, _first_groups(sizes), strict=True):
        total += votes[first_group:].take(labels, axis=0)
    return total / total.sum(axis=1, keepdims=True)


def _kappa(table: Array) -> float:
    """Cohen's ``(observed - chance) / (1 - chance)`` of a square cross table, once its labels are matched."""
    shares = table / table.sum()
    rows, columns = match_labels(shares)
    observed = shares[rows, columns].sum()
    chance = shares.sum(axis=1)[rows] @ shares.sum(axis=0)[columns]
    if chance >= _CERTAIN:
        return 1.0
    return float((observed - chance) / (1 - chance))


def _first_groups(sizes: Array) -> Array:
    """The number of each solution's first group among those of all."""
    return np.cumsum(sizes) - sizes
