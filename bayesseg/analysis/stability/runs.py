"""Refitting a method from many starts, and to many bootstrap samples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesseg.analysis.stability.refittable import Refittable
from bayesseg.base.arrays import Array
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.sampling import priority_sample
from bayesseg.stats.survey_design import SurveyDesign
from bayesseg.stats.weighted import exact_weights

# Agreement is a mean, which this many patterns give to within half a percent.
_COMPARED_PATTERNS = 20_000
# Runs by patterns in one batch, which bounds the memory of its weights and labels.
_BATCH_ENTRIES = 2**22


@dataclass(frozen=True, eq=False)
class StabilityRuns:
    """Runs of `source` at each of the `ks`."""

    source: Refittable
    ks: list[int]

    def across_starts(self, seeds: Array) -> Array:
        """The shares of the two largest segments, of shape (ks, runs, 2), from one start with each seed."""
        sizes = np.zeros((len(self.ks), len(seeds), 2))
        for runs in self._batches(len(seeds)):
            for position, labels in enumerate(self.source.partitions(self.ks, seeds[runs], None, 1)):
                sizes[position, runs] = [self._two_largest(run) for run in labels]
        return sizes / self.weights.sum()

    def across_samples(self, seed: int, samples: int, starts: int) -> Array:
        """The labels of the `compared` patterns, of shape (ks, samples, patterns)."""
        rng = np.random.default_rng([seed, 1])
        seeds = rng.integers(2**62, size=samples)
        compared, _ = self.compared
        batches = []
        for runs in self._batches(samples):
            weights = self._design.resample(len(seeds[runs]), rng)
            partitions = self.source.partitions(self.ks, seeds[runs], weights, starts)
            batches.append([labels[:, compared] for labels in partitions])
        return np.concatenate(batches, axis=1)

    def labels(self, fit: Segmentation) -> Array:
        """The fit's segment for each pattern."""
        # The pattern -1 of those who are not fitted lands in the spare last place.
        labels = np.zeros(len(self.weights) + 1, np.intp)
        labels[self.source.pattern] = fit.membership.to_numpy().argmax(axis=1)
        return labels[:-1]

    @property
    def weights(self) -> Array:
        """The weight of each pattern."""
        return self._design.totals

    @cached_property
    def compared(self) -> tuple[Array, Array]:
        """The patterns on which solutions are compared, and their weights."""
        rows, factors = priority_sample(self.weights, _COMPARED_PATTERNS)
        return rows, self.weights[rows] * factors

    @cached_property
    def _design(self) -> SurveyDesign:
        """The survey's weights, strata and clusters, over the patterns."""
        design = self.source.study.design(self.source.pattern)
        return replace(design, weight=exact_weights(design.weight, len(design.weight)))

    def _two_largest(self, labels: Array) -> Array:
        sizes = np.bincount(labels, self.weights, minlength=2)
        return np.sort(sizes)[::-1][:2]

    def _batches(self, runs: int) -> list[slice]:
        size = max(_BATCH_ENTRIES // len(self.weights), 1)
        return [slice(first, first + size) for first in range(0, runs, size)]
