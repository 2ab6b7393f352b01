"""Running a distance-based method again on resampled respondents."""

from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.sample import DistanceSample
from bayesseg.clustering.specification import DistanceSpecification
from bayesseg.stats.sampling import priority_sample

# A refit is the best of this many random starts, and is never started from the fit, which would flatter it.
_STARTS = 10
# Past this many patterns, a refit takes a sample of so many. The fit's own starts and trees see no more.
MOST_PATTERNS = 10_000


@dataclass(frozen=True, eq=False)
class DistanceRefitter:
    """The `Refitter` of a fit with `k` segments. Columns keep the scaling that they had in the fit."""

    method: DistanceSpecification
    sample: DistanceSample
    k: int

    @property
    def pattern(self) -> Array:
        return self.sample.pattern

    def labels(self, times: Array, compared: Array, rng: np.random.Generator) -> Array:
        if self.k == 1:
            return np.zeros((len(times), len(compared)), int)
        weights = times * self.sample.weights
        if len(self.sample) <= MOST_PATTERNS:
            return self._partitions(self.sample, weights, rng)[:, compared]
        return np.array([self._from_subsample(run_weights, compared, rng) for run_weights in weights])

    def _from_subsample(self, weights: Array, compared: Array, rng: np.random.Generator) -> Array:
        """One refit to a sample of its own. The `compared` patterns go along without a weight, to be placed."""
        shuffled = rng.permutation(len(weights))
        drawn, factors = priority_sample(weights[shuffled], MOST_PATTERNS)
        drawn = shuffled[drawn]
        rows = np.concatenate([compared, drawn])
        subsample = self.sample.take(
            rows, np.concatenate([np.zeros(len(compared)), weights[drawn] * factors])
        )
        return self._partitions(subsample, subsample.weights[None], rng)[0, : len(compared)]

    def _partitions(self, sample: DistanceSample, weights: Array, rng: np.random.Generator) -> Array:
        seeds = rng.integers(2**31, size=len(weights))
        (labels,) = self.method.partitions(sample, [self.k], seeds, weights, _STARTS)
        return labels
