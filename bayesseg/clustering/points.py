"""Encoded respondents, and the distances between them and to centres.

A *feature* is one number of a respondent: a scaled column, or one level of a nominal column. A *cost* is
what a partition minimises for each point: the distance, squared if it is Euclidean.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array

DISTANCES = ("euclidean", "manhattan", "jaccard", "gower")
# A distance matrix of this many rows takes 200 MB. Larger data is thinned by `priority_sample`.
MATRIX_ROWS = 5_000
# Keeps the Jaccard distance of two empty rows at 0 / tiny.
_TINY = 1e-20
# Stands for the share of the columns that a point without any answer has answered.
_NO_SHARE = 1e-9
# The squares of values between these, and their sums, are well within the range of single precision.
_SINGLE_LEAST, _SINGLE_MOST = 1e-12, 1e12
# Groups are summed over this many points at a time, which bounds the memory of their indicators.
_SUMMED_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Points:
    """Rows of features. A distance over the columns that were answered is scaled up to all columns.

    Attributes
    ----------
    values : ndarray, shape (points, features)
        0 for a gap.
    seen : ndarray, shape (points, features), or None if there are no gaps
        1 for an answer and 0 for a gap.
    owner : ndarray of int, shape (features,)
        The position of the column that each feature comes from, ascending.
    distance : str
        One of `DISTANCES`. Gower's is the Manhattan distance, on features that are scaled for it.
    """

    values: Array
    seen: Array | None
    owner: Array
    distance: str

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_features(self) -> int:
        return len(self.owner)

    def take(self, rows: Array | slice) -> Self:
        seen = None if self.seen is None else self.seen[rows]
        return replace(self, values=self.values[rows], seen=seen)

    def coarse(self) -> Self:
        """In single precision, which halves the cost of a pass, unless the units are too extreme for it."""
        if not _SINGLE_LEAST < np.abs(self.values).max() < _SINGLE_MOST:
            return self
        seen = None if self.seen is None else self.seen.astype(np.float32)
        return replace(self, values=self.values.astype(np.float32), seen=seen)

    def filled(self, filling: Array) -> Array:
        """The values, with `filling` in the gaps."""
        if self.seen is None:
            return self.values
        return np.where(self.seen > 0, self.values, filling)

    @cached_property
    def presence(self) -> Array:
        """`seen` or, without gaps, one column of ones that stands for every feature."""
        if self.seen is None:
            return np.ones((len(self), 1), self.values.dtype)
        return self.seen

    @cached_property
    def summands(self) -> Array:
        """The values and then the `presence`, whose weighted sums are a mean's numerator and denominator."""
        return np.hstack([self.values, self.presence])

    @cached_property
    def ranked(self) -> list[tuple[Array, Array]]:
        """Each feature's distinct values, and every point's position among them; past the end for a gap."""
        ranked = []
        for feature in self.filled(np.array(np.nan)).T:
            distinct = np.unique(feature[~np.isnan(feature)])
            ranks = np.searchsorted(distinct, feature)
            ranked.append((distinct if len(distinct) else np.zeros(1), ranks))
        return ranked

    def means(self, sums: Array, otherwise: Array | float) -> Array:
        """Means of shape (..., features) from weighted `sums` of `summands`; `otherwise` where nobody answered."""
        totals = sums[..., : self.n_features]
        weights = sums[..., self.n_features :]
        return np.where(weights > 0, totals / np.where(weights > 0, weights, 1), otherwise)

    def mean(self, weights: Array) -> Array:
        """The weighted mean of all points, shape (features,)."""
        return self.means(weights @ self.summands, 0.0)

    def sums(self, labels: Array, weights: Array, k: int) -> Array:
        """Each group's weighted sums of `summands`, shape (k, summands)."""
        sums = np.zeros((k, self.summands.shape[1]))
        for start in range(0, len(self), _SUMMED_AT_ONCE):
            rows = slice(start, start + _SUMMED_AT_ONCE)
            is_member = labels[rows] == np.arange(k)[:, None]
            sums += (is_member * weights[rows]) @ self.summands[rows]
        return sums

    def centres(self, labels: Array, weights: Array, k: int) -> Array:
        """Each group's mean, shape (k, features), with the overall mean where none of its members answered."""
        sums = self.sums(labels, weights, k)
        overall = self.means(sums.sum(axis=0), 0.0)
        return self.means(sums, overall)

    def costs(self, centres: Array, rows: slice = slice(None)) -> Array:
        """The costs over each point's answered features, shape (centres, rows), before `stretch`.

        With sums over those features, for a point x and a centre c::

            euclidean          Σ (x - c)² = -2 Σ c x + Σ c² + Σ x²
            jaccard            1 - Σ c x / (Σ x + Σ c - Σ c x) = (Σ (1 - 2c) x + Σ c) / (Σ (1 - c) x + Σ c)
            manhattan, gower   Σ |x - c|

        The right-hand forms are matrix products with `_augmented`.
        """
        centres = centres.astype(self.values.dtype, copy=False)
        if self.distance == "euclidean":
            ones = np.ones((len(centres), 1), centres.dtype)
            factors = np.hstack([-2 * centres, self._facing_presence(centres**2), ones])
            return factors @ self._augmented[:, rows]
        if self.distance == "jaccard":
            ticks = self._facing_presence(centres)
            tiny = np.full((len(centres), 1), _TINY, centres.dtype)
            costs = np.hstack([1 - 2 * centres, ticks, np.zeros_like(tiny)]) @ self._augmented[:, rows]
            costs /= np.hstack([1 - centres, ticks, tiny]) @ self._augmented[:, rows]
            return costs
        costs = _manhattan(centres, self.values[rows])
        if self.seen is None:
            return costs
        # A gap is held as 0, and so has added |c|.
        return costs - np.abs(centres) @ (1 - self.seen[rows]).T

    @cached_property
    def stretch(self) -> Array | None:
        """All columns over answered ones, shape (points,): the factor on each point's costs. None for 1."""
        if self.seen is None or self.distance == "jaccard":
            return None
        share_answered = self.seen @ self._column_shares
        return (1 / np.maximum(share_answered, _NO_SHARE)).astype(self.values.dtype)

    def as_distances(self, costs: Array) -> Array:
        return np.sqrt(costs) if self.distance == "euclidean" else costs

    def to_centres(self, centres: Array) -> Array:
        """The distances from `centres`, shape (centres, features), to all points: shape (centres, points)."""
        costs = np.maximum(self.costs(centres), 0)
        if self.stretch is not None:
            costs = costs * self.stretch
        return self.as_distances(costs)

    def pairwise(self, rows: slice = slice(None)) -> Array:
        """The distances from these rows to all points, shape (rows, points)."""
        costs = self._pairwise_costs(rows)
        np.maximum(costs, 0, out=costs)
        costs[np.arange(len(costs)), np.arange(len(self))[rows]] = 0
        return np.sqrt(costs, out=costs) if self.distance == "euclidean" else costs

    def _pairwise_costs(self, rows: slice) -> Array:
        """Costs over the columns that both of a pair answered. Pairs with none in common get the mean cost."""
        seen = self.seen
        if seen is None:
            return self.costs(self.values[rows])
        row_values, row_seen = self.values[rows], seen[rows]
        if self.distance == "euclidean":
            costs = row_values**2 @ seen.T + row_seen @ self.values.T**2 - 2 * row_values @ self.values.T
        elif self.distance == "jaccard":
            both = row_values @ self.values.T
            either = row_values @ seen.T + row_seen @ self.values.T - both
            costs = (either - both) / (either + _TINY)
        else:
            costs = self.costs(row_values) - (1 - row_seen) @ np.abs(self.values).T
        share_in_common = (row_seen * self._column_shares) @ seen.T
        if self.distance != "jaccard":
            costs /= np.maximum(share_in_common, _NO_SHARE)
        costs[share_in_common == 0] = costs.mean(where=share_in_common > 0)
        return costs

    @cached_property
    def _column_shares(self) -> Array:
        """Each feature's share of all columns: the features of one column add up to 1 / columns."""
        n_columns = self.owner[-1] + 1
        return 1 / (np.bincount(self.owner)[self.owner] * n_columns)

    @cached_property
    def _augmented(self) -> Array:
        """The `summands` and then Σ x² (Euclidean) or 1, shape (summands + 1, points)."""
        augmented = np.empty((self.summands.shape[1] + 1, len(self)), self.values.dtype)
        augmented[:-1] = self.summands.T
        if self.distance == "euclidean":
            augmented[-1] = np.einsum("ij,ij->i", self.values, self.values)
        else:
            augmented[-1] = 1
        return augmented

    def _facing_presence(self, terms: Array) -> Array:
        """Terms of shape (centres, features), such that a product with `presence` sums the answered ones."""
        return terms.sum(axis=1, keepdims=True) if self.seen is None else terms


def _manhattan(centres: Array, values: Array) -> Array:
    from scipy.spatial.distance import cdist

    return cdist(centres, values, "cityblock").astype(values.dtype, copy=False)
