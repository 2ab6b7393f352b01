"""Running a latent-class model again on the resamples of a consensus that it is part of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.inference.e_step import memberships
from bayesseg.inference.em import squarem
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.starts import random_starts
from bayesseg.latent_class.fitted import FittedMixture
from bayesseg.stats.sampling import priority_sample

# Random starts beside the fit's own optimum, so that another can win.
_FRESH_STARTS = 5
# In log posterior. A parameter that is one standard error short costs 0.5.
_GAIN = 0.02
# Past this many patterns, a refit takes a sample of so many.
_MOST_PATTERNS = 10_000


@dataclass(frozen=True, eq=False)
class LatentRefitter:
    """The `Refitter` of a latent-class fit."""

    fitted: FittedMixture

    @property
    def pattern(self) -> Array:
        return self._sample.pattern

    def labels(self, times: Array, compared: Array, rng: np.random.Generator) -> Array:
        mixture = self.fitted.mixture
        to_place = self._sample.subset(compared)
        labels = []
        for weights in times * self._sample.weight:
            rows, factors = priority_sample(weights, _MOST_PATTERNS)
            resample = self._sample.subset(rows).with_weight(weights[rows] * factors)
            starts = [mixture.to_root(self.fitted.mode), random_starts(mixture, resample, _FRESH_STARTS, rng)]
            ends = squarem(
                mixture, resample, np.concatenate(starts), gain=_GAIN, cycles=100, dtype=np.float32
            )
            # A segment that shrinks onto a few values has a high likelihood, and is no solution.
            objective = np.where(mixture.collapsed(mixture.from_root(ends.root)), -np.inf, ends.objective)
            best = mixture.from_root(ends.root[[objective.argmax()]])
            membership, _ = memberships(mixture, best, to_place)
            labels.append(membership[0].argmax(axis=0))
        return np.array(labels)

    @cached_property
    def _sample(self) -> Patterns:
        return self.fitted.problem().sample
