"""Partitioning around medoids, with weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.lloyd import Lloyd
from bayesseg.clustering.points import MATRIX_ROWS
from bayesseg.stats.sampling import priority_sample


@dataclass(frozen=True, eq=False)
class Medoids:
    """FasterPAM on at most `MATRIX_ROWS` of the points of `lloyd`, whose own weights are `weights`."""

    lloyd: Lloyd
    weights: Array

    def best(self, k: int, starts: int, seed: int, weights: Array) -> tuple[Array, Array]:
        """The rows of the best medoids, and the objective that each start reached."""
        rows, factors = self._sample
        weights = weights[rows] * factors
        rng = np.random.default_rng(seed)
        # The objective sums a column of this, so weighting its rows weights the objective.
        matrix = self._distances * weights[:, None]
        runs = [self._run(matrix, weights, rng.choice(len(rows), k, replace=False)) for _ in range(starts)]
        objectives = np.array([objective for _, objective in runs])
        return rows[runs[objectives.argmin()][0]], objectives

    def centres(self, medoids: Array, weights: Array) -> Array:
        """The medoids' answers, with the mean of a medoid's segment in its gaps."""
        points = self.lloyd.points
        if points.seen is None:
            return points.values[medoids]
        labels = points.to_centres(points.take(medoids).filled(points.mean(weights))).argmin(axis=0)
        return points.take(medoids).filled(points.centres(labels, weights, len(medoids)))

    def _run(self, matrix: Array, weights: Array, medoids: Array) -> tuple[Array, float]:
        from kmedoids import fasterpam

        for _ in range(20):
            distances = self._distances[medoids].min(axis=0)
            if self.lloyd.trim:
                matrix = self._distances * self.lloyd.kept(weights[None], distances[None]).T
            before, medoids = medoids, np.sort(fasterpam(matrix, medoids, n_cpu=1).medoids).astype(np.intp)
            if not self.lloyd.trim or (medoids == before).all():
                break
        distances = self._distances[medoids].min(axis=0)
        return medoids, float(self.lloyd.kept(weights[None], distances[None])[0] @ distances)

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        return priority_sample(self.weights, MATRIX_ROWS)

    @cached_property
    def _distances(self) -> Array:
        return self.lloyd.points.take(self._sample[0]).pairwise()
