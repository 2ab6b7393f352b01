"""Encoded respondents, and the distances between them and to centres."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array

DISTANCES = ("euclidean", "manhattan", "jaccard", "gower")
# A distance matrix never has more rows than this: larger data is sampled with `priority_sample`.
MATRIX_ROWS = 5_000
# Keeps the Jaccard distance of two empty rows at 0 / tiny.
_TINY = 1e-20


@dataclass(frozen=True, eq=False)
class Points:
    """Rows of features. A distance over the columns that were answered is scaled up to all columns.

    Attributes
    ----------
    values
        Rows by features, with 0 for a gap.
    seen
        1 for an answer and 0 for a gap, or None if there are no gaps.
    owner
        The position of the user's column that each feature comes from.
    """

    values: Array
    seen: Array | None
    owner: Array
    distance: str

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> Self:
        return replace(self, values=self.values[rows], seen=None if self.seen is None else self.seen[rows])

    def coarse(self) -> Self:
        """In single precision, which halves the cost of a pass, unless the units are too extreme for it."""
        if not 1e-12 < np.abs(self.values).max() < 1e12:
            return self
        seen = None if self.seen is None else self.seen.astype(np.float32)
        return replace(self, values=self.values.astype(np.float32), seen=seen)

    def filled(self, filling: Array) -> Array:
        """The values, with `filling` in the gaps."""
        return self.values if self.seen is None else np.where(self.seen > 0, self.values, filling)

    @cached_property
    def presence(self) -> Array:
        """`seen`, or one column of ones that stands for every feature."""
        return np.ones((len(self), 1), self.values.dtype) if self.seen is None else self.seen

    @cached_property
    def summands(self) -> Array:
        """Values, then presence: what a weighted mean needs."""
        return np.hstack([self.values, self.presence])

    @cached_property
    def ranked(self) -> list[tuple[Array, Array]]:
        """Each feature's distinct values, and every row's position among them; past the end for a gap."""
        ranked = []
        for column in self.filled(np.array(np.nan)).T:
            values = np.unique(column[~np.isnan(column)])
            ranked.append((values if len(values) else np.zeros(1), np.searchsorted(values, column)))
        return ranked

    def means(self, sums: Array, otherwise: Array | float) -> Array:
        """Means from weighted sums of `summands`; `otherwise` where nobody answered."""
        totals, counts = sums[..., : len(self.owner)], sums[..., len(self.owner) :]
        return np.where(counts > 0, totals / np.where(counts > 0, counts, 1), otherwise)

    def mean(self, weights: Array) -> Array:
        return self.means(weights @ self.summands, 0.0)

    def sums(self, labels: Array, weights: Array, k: int) -> Array:
        """Each group's weighted sums of `summands`."""
        sums = np.zeros((k, self.summands.shape[1]))
        for rows in (slice(i, i + 8192) for i in range(0, len(self), 8192)):
            sums += ((labels[rows] == np.arange(k)[:, None]) * weights[rows]) @ self.summands[rows]
        return sums

    def centres(self, labels: Array, weights: Array, k: int) -> Array:
        """Each group's mean, with the overall mean where none of its members answered."""
        sums = self.sums(labels, weights, k)
        return self.means(sums, self.means(sums.sum(axis=0), 0.0))

    def costs(self, centres: Array, rows: slice = slice(None)) -> Array:
        """Centres by rows: the distance over answered features, squared if Euclidean. See `stretch`."""
        centres = centres.astype(self.values.dtype, copy=False)
        if self.distance == "euclidean":
            ones = np.ones((len(centres), 1), centres.dtype)
            return np.hstack([-2 * centres, self._over_seen(centres**2), ones]) @ self._lifted[:, rows]
        if self.distance == "jaccard":
            ticks, tiny = self._over_seen(centres), np.full((len(centres), 1), _TINY, centres.dtype)
            apart = np.hstack([1 - 2 * centres, ticks, 0 * tiny]) @ self._lifted[:, rows]
            apart /= np.hstack([1 - centres, ticks, tiny]) @ self._lifted[:, rows]
            return apart
        costs = _manhattan(centres, self.values[rows])
        return costs if self.seen is None else costs - np.abs(centres) @ (1 - self.seen[rows]).T

    @cached_property
    def stretch(self) -> Array | None:
        """What scales each row's costs up to all columns; None if nothing does."""
        if self.seen is None or self.distance == "jaccard":
            return None
        return (1 / np.maximum(self.seen @ self._portions, 1e-9)).astype(self.values.dtype)

    def as_distances(self, costs: Array) -> Array:
        return np.sqrt(costs) if self.distance == "euclidean" else costs

    def to_centres(self, centres: Array) -> Array:
        """Centres by rows: the distances."""
        costs = np.maximum(self.costs(centres), 0)
        return self.as_distances(costs if self.stretch is None else costs * self.stretch)

    def pairwise(self, rows: slice = slice(None)) -> Array:
        """The distances from these rows to all rows. Pairs with no column in common get the mean."""
        some = self.values[rows]
        if self.seen is None:
            costs = self.costs(some)
        else:
            seen = self.seen[rows]
            if self.distance == "euclidean":
                costs = some**2 @ self.seen.T + seen @ self.values.T**2 - 2 * some @ self.values.T
            elif self.distance == "jaccard":
                both = some @ self.values.T
                either = some @ self.seen.T + seen @ self.values.T - both
                costs = (either - both) / (either + _TINY)
            else:
                costs = self.costs(some) - (1 - seen) @ np.abs(self.values).T
            shared = (seen * self._portions) @ self.seen.T
            if self.distance != "jaccard":
                costs /= np.maximum(shared, 1e-9)
            costs[shared == 0] = costs.mean(where=shared > 0)
        np.maximum(costs, 0, out=costs)
        costs[np.arange(len(some)), np.arange(len(self))[rows]] = 0
        return np.sqrt(costs, out=costs) if self.distance == "euclidean" else costs

    @cached_property
    def _portions(self) -> Array:
        """Each feature's share of all columns."""
        return 1 / (np.bincount(self.owner)[self.owner] * (self.owner[-1] + 1))

    @cached_property
    def _lifted(self) -> Array:
        """Features by rows, extended so that a cost is one matrix product."""
        last = np.einsum("ij,ij->i", self.values, self.values) if self.distance == "euclidean" else 1
        lifted = np.empty((self.summands.shape[1] + 1, len(self)), self.values.dtype)
        lifted[:-1], lifted[-1] = self.summands.T, last
        return lifted

    def _over_seen(self, terms: Array) -> Array:
        return terms.sum(axis=1, keepdims=True) if self.seen is None else terms


def _manhattan(centres: Array, values: Array) -> Array:
    from scipy.spatial.distance import cdist

    return cdist(centres, values, "cityblock").astype(values.dtype, copy=False)
