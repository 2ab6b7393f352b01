"""Whether the segments differ: overall, in pairs, and each from the rest."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special

from bayesseg.analysis.features import Features
from bayesseg.analysis.profile.means import Means
from bayesseg.base.arrays import Array

_LEAST_BASE = 2
_FLOOR = 1e-24


def holm(p: Array) -> Array:
    """Holm's adjustment over all the entries that are not NaN."""
    flat = p.ravel()
    order = flat.argsort()
    adjusted = np.empty_like(flat)
    tests = np.count_nonzero(~np.isnan(flat))
    adjusted[order] = np.maximum.accumulate(flat[order] * np.maximum(tests - np.arange(len(flat)), 1))
    return np.minimum(adjusted, 1).reshape(p.shape)


@dataclass(frozen=True)
class Contrasts:
    """Features by contrasts, on the scale of `Features`."""

    difference: Array
    se: Array
    df: Array
    p: Array
    adjusted: Array


@dataclass(frozen=True)
class Tests:
    """With sure labels and no weights, these are Welch's tests for means and Pearson's for percentages."""

    features: Features
    means: Means

    @cached_property
    def testable(self) -> Array:
        return (self.means.effective_base > _LEAST_BASE - 1e-9) & ~np.isnan(self.means.mean)

    @cached_property
    def freedom(self) -> Array:
        return np.where(self.testable, self.means.effective_base - 1, np.nan)

    @cached_property
    def covariance(self) -> Array:
        """That of `means` with Bessel's correction, and 0 for a segment that cannot be tested."""
        factor = np.where(self.features.is_level[:, None], self.testable, np.sqrt(1 + 1 / self.freedom))
        return np.nan_to_num(self.means.covariance * factor[:, :, None] * factor[:, None, :])

    @cached_property
    def se(self) -> Array:
        variance = np.maximum(np.diagonal(self.covariance, axis1=1, axis2=2), 0)
        return np.where(self.testable, np.sqrt(variance), np.nan)

    @cached_property
    def spans(self) -> list[slice]:
        """The features of each variable."""
        edges = np.searchsorted(self.features.owner, np.arange(len(self.features.variables) + 1))
        return [slice(start, end) for start, end in pairwise(edges)]

    @cached_property
    def overall(self) -> Array:
        """Variables by statistic, degrees of freedom, p-value and that adjusted over the variables."""
        found = np.array([self._overall(span) for span in self.spans]).reshape(-1, 3)
        return np.column_stack([found, holm(found[:, 2])])

    def interval(self, alpha: float) -> tuple[Array, Array]:
        """Student's; for a percentage, widened where Wilson's reaches further, as it does near 0 and 100."""
        mean, z = self.means.mean, special.ndtri(1 - alpha / 2)
        half = self.se * special.stdtrit(self.freedom, 1 - alpha / 2)
        share, pull = mean.clip(0, 1), z**2 / self.means.effective_base
        centre = (share + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
        level = self.features.is_level[:, None]
        lower = np.where(level, np.minimum(mean - z * self.se, centre - reach), mean - half)
        upper = np.where(level, np.maximum(mean + z * self.se, centre + reach), mean + half)
        return lower.clip(0, 1), upper.clip(0, 1)

    def pairs(self, first: Array, second: Array) -> Contrasts:
        eye = np.eye(self.means.mean.shape[1])
        return self._contrasts(
            np.broadcast_to(eye[first] - eye[second], (len(self.features), len(first), len(eye)))
        )

    def against_rest(self) -> Contrasts:
        base = self.means.base * self.testable
        others = base[:, None, :] * (1 - np.eye(base.shape[1]))
        return self._contrasts(
            np.eye(base.shape[1]) - others / np.maximum(others.sum(axis=2, keepdims=True), 1e-300)
        )

    def _contrasts(self, contrast: Array) -> Contrasts:
        """`contrast` is features by contrasts by segments."""
        means, level = self.means, self.features.is_level[:, None]

        def weighted(weights: Array, values: Array) -> Array:
            return (weights @ np.nan_to_num(values)[:, :, None])[..., 0]

        usable = (weighted(np.abs(contrast), 1.0 * ~self.testable) == 0) & (contrast < 0).any(axis=2)
        difference = np.where(usable, weighted(contrast, means.mean), np.nan)
        variance = np.maximum(np.vecdot(contrast @ self.covariance, contrast), _FLOOR)
        # A percentage of 0 has no spread of its own, so the variance is at least that of a common percentage.
        involved = (contrast != 0) * means.base[:, None, :]
        pooled = weighted(involved, means.mean.clip(0, 1)) / np.maximum(involved.sum(axis=2), 1e-300)
        common = pooled * (1 - pooled) * np.vecdot(contrast @ np.nan_to_num(means.unit), contrast)
        parts = weighted(contrast**2, self.se**2) ** 2, weighted(contrast**4, self.se**4 / self.freedom)
        df = np.where(level | (parts[1] == 0), 1e9, parts[0] / np.maximum(parts[1], 1e-300))
        p = 2 * special.stdtr(df, -np.abs(difference) / np.sqrt(np.maximum(variance, common * level)))
        adjusted = np.empty_like(p)
        for span, overall in zip(self.spans, self.overall[:, 3], strict=True):
            # The two levels of a yes or no are one test.
            mirrored = span.stop - span.start == 2 and self.features.is_level[span.start]
            adjusted[span] = np.maximum(
                holm(p[span.start : span.start + 1] if mirrored else p[span]), overall
            )
        return Contrasts(difference, np.where(usable, np.sqrt(variance), np.nan), df, p, adjusted)

    def _overall(self, span: slice) -> tuple[float, float, float]:
        means, first = self.means, span.start
        segments = np.flatnonzero(self.testable[first])
        if (k := len(segments)) < 2:
            return np.nan, np.nan, np.nan
        contrast, among = np.eye(k)[1:] - np.eye(k)[0], np.ix_(segments, segments)
        rows = np.arange(first, span.stop)[self.features.is_level[span]]
        if len(rows):
            total, leaning = means.total[rows], means.leaning[rows]
            spread = (
                np.diag(leaning) - np.outer(leaning, leaning) + np.outer(total - leaning, total - leaning)
            )
            gaps = means.mean[np.ix_(rows, segments)] @ contrast.T
            precision = np.linalg.pinv(
                contrast @ means.unit[first][among] @ contrast.T, 1e-12, hermitian=True
            )
            statistic = np.sum(np.linalg.pinv(spread, 1e-12, hermitian=True) * (gaps @ precision @ gaps.T))
            df = (k - 1) * (int((total > 0).sum()) - 1)
            return statistic, df, special.chdtrc(df, max(statistic, 0)) if df > 0 else np.nan
        covariance = self.covariance[first][among]
        covariance = covariance + np.eye(k) * max(1e-12 * np.trace(covariance), _FLOOR)
        gap = contrast @ means.mean[first, segments]
        precision = 1 / np.diag(covariance)
        imbalance = np.sum((1 - precision / precision.sum()) ** 2 / self.freedom[first, segments]) / (
            k**2 - 1
        )
        wald = gap @ np.linalg.solve(contrast @ covariance @ contrast.T, gap)
        statistic = wald / (k - 1) / (1 + 2 * (k - 2) * imbalance)
        return statistic, k - 1, special.fdtrc(k - 1, 1 / (3 * imbalance), max(statistic, 0))
