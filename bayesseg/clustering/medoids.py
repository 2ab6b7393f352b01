"""Partitioning around medoids (PAM), with weights and trimming."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.lloyd import Lloyd
from bayesseg.clustering.points import MATRIX_ROWS
from bayesseg.stats.sampling import priority_sample

# Trimming and PAM alternate until the medoids stay. Neither step raises the objective, so this is a safeguard.
_MOST_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class MedoidSearch:
    """FasterPAM on at most `MATRIX_ROWS` of the points of `lloyd`, which are thinned by their `weights`."""

    lloyd: Lloyd
    weights: Array

    def best(self, k: int, starts: int, seed: int, weights: Array) -> tuple[Array, Array]:
        """The positions among the points of the best medoids, and the objective that each start reached."""
        rows, factors = self._subsample
        weights = weights[rows] * factors
        rng = np.random.default_rng(seed)
        # PAM sums a medoid's column of this matrix, so weighting its rows weights the objective.
        weighted_distances = self._distances * weights[:, None]
        ends = []
        for _ in range(starts):
            start = rng.choice(len(rows), k, replace=False)
            ends.append(self._run(weighted_distances, weights, start))
        objectives = np.array([objective for _, objective in ends])
        medoids, _ = ends[objectives.argmin()]
        return rows[medoids], objectives

    def centres(self, medoids: Array, weights: Array) -> Array:
        """The medoids' answers, shape (k, features), with the mean of a medoid's segment in its gaps."""
        points = self.lloyd.points
        chosen = points.take(medoids)
        if points.seen is None:
            return chosen.values
        labels = points.to_centres(chosen.filled(points.mean(weights))).argmin(axis=0)
        return chosen.filled(points.centres(labels, weights, len(medoids)))

    def _run(self, weighted_distances: Array, weights: Array, medoids: Array) -> tuple[Array, float]:
        """The medoids that one start leads to, and their weighted sum of distances."""
        if not self.lloyd.trim:
            medoids = _faster_pam(weighted_distances, medoids)
        else:
            for _ in range(_MOST_ROUNDS):
                previous = medoids
                kept, _ = self._kept_and_distances(weights, previous)
                medoids = _faster_pam(self._distances * kept[:, None], previous)
                if (medoids == previous).all():
                    break
        kept, distances = self._kept_and_distances(weights, medoids)
        return medoids, float(kept @ distances)

    def _kept_and_distances(self, weights: Array, medoids: Array) -> tuple[Array, Array]:
        """Each point's weight after trimming, and its distance to the nearest medoid."""
        distances = self._distances[medoids].min(axis=0)
        return self.lloyd.trimmed_weights(weights[None], distances[None])[0], distances

    @cached_property
    def _subsample(self) -> tuple[Array, Array]:
        return priority_sample(self.weights, MATRIX_ROWS)

    @cached_property
    def _distances(self) -> Array:
        rows, _ = self._subsample
        return self.lloyd.points.take(rows).pairwise()


def _faster_pam(distances: Array, start: Array) -> Array:
    from kmedoids import fasterpam

    return np.sort(fasterpam(distances, start, n_cpu=1).medoids).astype(np.intp)
