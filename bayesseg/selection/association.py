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

# The level of significance for a whole family of tests.
ALPHA = 0.05
# The features' cross-products then take 128 MB.
_MOST_FEATURES = 4_000


@dataclass(frozen=True, eq=False)
class Association:
    """Pairwise measures, each of shape (columns, columns) and over those who answered both columns."""

    candidates: Candidates

    @cached_property
    def column_of_feature(self) -> Array:
        return np.repeat(np.arange(len(self.candidates)), self.candidates.widths)

    @cached_property
    def answered(self) -> Array:
        """How many answered both columns; at least 1."""
        answered = (self.candidates.codes >= 0).astype(np.float32)
        return np.maximum(answered @ answered.T, 1).astype(float)

    @cached_property
    def cross_products(self) -> Array:
        """``Z Z'`` of all columns' standardised features Z, shape (features, features)."""
        what = "Columns and nominal levels to compare with each other"
        remedy = "Use fewer columns, or group their levels."
        limits.check(len(self.column_of_feature), _MOST_FEATURES, what, remedy)
        features = np.concatenate([self.candidates.features(j) for j in range(len(self.candidates))])
        return features @ features.T

    @cached_property
    def degrees_of_freedom(self) -> Array:
        return np.outer(self.candidates.widths, self.candidates.widths)

    @cached_property
    def chi_square(self) -> Array:
        """The score test of independence, ``n Σ r²`` over pairs of features; 0 on the diagonal.

        It is Pearson's X² for two nominal columns, and the linear-by-linear test for two ordered ones.
        """
        sums = sum_by_pair(self.cross_products**2, self._first_features, self._first_features)
        return sums / self.answered * (1 - np.eye(len(sums)))

    @cached_property
    def correlation(self) -> Array:
        """The absolute correlation; for nominal columns, the first canonical one. 0 on the diagonal.

        So that many levels or few answers are no advantage, the square is reduced by about what chance
        alone gives: ``(√a + √b - 1)² / n`` for columns of widths a and b.
        """
        widths = self.candidates.widths
        largest = np.zeros_like(self.answered)
        for a, b in itertools.product(np.unique(widths), repeat=2):
            down = self._first_features[widths == a, None] + np.arange(a)
            across = self._first_features[widths == b, None] + np.arange(b)
            # Shape (columns of width a, columns of width b, a, b).
            blocks = self.cross_products[down[:, None, :, None], across[None, :, None, :]]
            # The largest singular value. For a vector it equals the length, which needs no SVD.
            norm = 2 if min(a, b) > 1 else None
            largest[np.ix_(widths == a, widths == b)] = np.linalg.norm(blocks, norm, axis=(2, 3))
        by_chance = (np.sqrt(widths)[:, None] + np.sqrt(widths) - 1) ** 2 / self.answered
        squared = ((largest / self.answered) ** 2 - by_chance).clip(0, 1)
        return np.sqrt(squared) * (1 - np.eye(len(widths)))

    def significant(self, n_tests: int, alpha: float = ALPHA) -> Array:
        """Which pairs are related, with a Bonferroni correction for this many tests."""
        from scipy.special import chdtrc

        return chdtrc(self.degrees_of_freedom, self.chi_square) < alpha / max(n_tests, 1)

    def pairs(self, least: float) -> pd.DataFrame:
        """The pairs that correlate significantly and at least this much, strongest first."""
        related = self.significant(len(self.candidates)) & (self.correlation >= least)
        first, second = np.nonzero(np.triu(related))
        names = self.candidates.names
        table = pd.DataFrame({"first": [names[j] for j in first], "second": [names[j] for j in second]})
        table["correlation"] = self.correlation[first, second]
        return table.sort_values("correlation", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def _first_features(self) -> Array:
        return self.candidates.widths.cumsum() - self.candidates.widths
