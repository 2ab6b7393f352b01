"""How strongly each pair of columns goes together, whatever their kinds."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array
from bayesseg.selection.candidates import Candidates
from bayesseg.stats.association import sum_by_pair

# From about here, two columns count one thing twice and distort the segments.
HIGH_CORRELATION = 0.6
_MOST_FEATURES = 4_000


@dataclass(frozen=True, eq=False)
class Association:
    """The square arrays are columns by columns, over those who answered both."""

    candidates: Candidates

    @cached_property
    def owner(self) -> Array:
        """The column of each feature."""
        return np.repeat(np.arange(len(self.candidates)), self.candidates.widths)

    @cached_property
    def answered(self) -> Array:
        seen = (self.candidates.codes >= 0).astype(np.float32)
        return np.maximum(seen @ seen.T, 1).astype(float)

    @cached_property
    def products(self) -> Array:
        """Features by features: their sums of products."""
        what = "Columns and nominal levels to compare with each other"
        limits.check(len(self.owner), _MOST_FEATURES, what, "Use fewer columns, or group their levels.")
        features = np.concatenate([self.candidates.features(j) for j in range(len(self.candidates))])
        return features @ features.T

    @cached_property
    def freedom(self) -> Array:
        return np.outer(self.candidates.widths, self.candidates.widths)

    @cached_property
    def chi_square(self) -> Array:
        """The score test of independence, with `freedom` degrees of freedom; 0 on the diagonal."""
        sums = sum_by_pair(self.products**2, self._firsts, self._firsts)
        return sums / self.answered * (1 - np.eye(len(sums)))

    @cached_property
    def correlation(self) -> Array:
        """The absolute correlation; for nominal columns, the largest that any scoring of the levels gives.

        What chance alone would give is taken off, so that many levels or few answers are no advantage.
        """
        widths, largest = self.candidates.widths, np.zeros_like(self.answered)
        for a, b in itertools.product(np.unique(widths), repeat=2):
            down, across = (self._firsts[widths == w, None] + np.arange(w) for w in (a, b))
            blocks = self.products[down[:, None, :, None], across[None, :, None, :]]
            norms = np.linalg.norm(blocks, 2 if min(a, b) > 1 else None, axis=(2, 3))
            largest[np.ix_(widths == a, widths == b)] = norms
        chance = (np.sqrt(widths)[:, None] + np.sqrt(widths) - 1) ** 2 / self.answered
        return np.sqrt(((largest / self.answered) ** 2 - chance).clip(0, 1)) * (1 - np.eye(len(widths)))

    def beyond_chance(self, tests: int) -> Array:
        """The pairs that are related at the 5% level, allowing for this many tests."""
        from scipy.special import chdtrc

        return chdtrc(self.freedom, self.chi_square) < 0.05 / max(tests, 1)

    def pairs(self, least: float) -> pd.DataFrame:
        """The pairs that correlate at least this much, strongest first."""
        real = self.beyond_chance(len(self.candidates))
        first, second = np.nonzero(np.triu(real & (self.correlation >= least)))
        names = self.candidates.names
        table = pd.DataFrame({"first": [names[j] for j in first], "second": [names[j] for j in second]})
        table["correlation"] = self.correlation[first, second]
        return table.sort_values("correlation", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def _firsts(self) -> Array:
        return self.candidates.widths.cumsum() - self.candidates.widths
