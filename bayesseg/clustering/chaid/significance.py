"""Tests of whether groups differ in the target, for many tables at once.

A tally's last axis holds the count, the weight, the squared weight, and then the target's weighted sums:
one per class, or those of the value and of its square. A group counts as its effective sample size, so
that unequal survey weights do not produce splits.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.stats.weighted import effective_size

COUNT, WEIGHT, SQUARE, TARGET = 0, 1, 2, slice(3, None)
_TINY = 1e-300


@dataclass(frozen=True)
class Test:
    """A chi-square, or an F if it has a `residual_df`."""

    statistic: Array
    df: Array
    residual_df: Array | None

    @classmethod
    def of(cls, tallies: Array, metric: bool) -> "Test":
        """From tallies that have the groups on the first axis. Empty groups and classes are left out."""
        weight = tallies[..., WEIGHT]
        size = effective_size(weight, tallies[..., SQUARE])
        means = np.moveaxis(tallies[..., TARGET], -1, 0) / np.maximum(weight, _TINY)
        means = np.ascontiguousarray(means)
        total, groups = size.sum(axis=0), (weight > 0).sum(axis=0)
        overall = (means * size).sum(axis=1) / np.maximum(total, _TINY)
        between = ((means - overall[:, None]) ** 2 * size).sum(axis=1)
        if not metric:
            df = np.maximum(groups - 1, 0) * np.maximum((overall > 0).sum(axis=0) - 1, 0)
            return cls((between / np.maximum(overall, _TINY)).sum(axis=0), df, None)
        # The floor keeps rounding from passing for a difference where the target is constant.
        within = np.maximum(
            ((means[1] - means[0] ** 2) * size).sum(axis=0), 1e-12 * total * overall[1] + 1e-30
        )
        df, residual = np.maximum(groups - 1, 0), np.maximum(total - groups, 1e-3)
        return cls(between[0] / np.maximum(df, 1) * residual / within, df, residual)

    def log_p(self) -> Array:
        """The log p-value. Past the smallest float it is the first term of the tail's expansion."""
        from scipy import special

        statistic, df = np.where(self.df > 0, self.statistic, 0), np.maximum(self.df, 1)
        residual = self.residual_df
        if residual is None:
            # The general function is slow at one degree of freedom, which is the commonest.
            p, more = special.erfc(np.sqrt(statistic / 2)), df > 1
            p[more] = special.chdtrc(df[more], statistic[more])
        else:
            p = special.fdtrc(df, residual, statistic)
        log_p = np.log(np.maximum(p, _TINY))
        if (far := p < 1e-290).any():
            b, x = df[far] / 2, statistic[far] / 2
            if residual is None:
                log_p[far] = (b - 1) * np.log(x) - x - special.gammaln(b) - np.log1p((1 - b) / x)
            else:
                a = residual[far] / 2
                x = a / (a + 2 * b * x)
                front = a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b)
                log_p[far] = front - np.log1p(-x * (a + b) / (a + 1))
        return log_p

    def likeness(self) -> Array:
        """For pairs of groups: a number that ranks them as the p-value does, and costs less."""
        if self.residual_df is None:
            return -self.statistic if self.df.max(initial=0) <= 1 else self.log_p()
        # Wallace's normal deviate of Student's t, squared.
        df = self.residual_df
        return -df * np.log1p(self.statistic / df) * ((8 * df + 1) / (8 * df + 3)) ** 2

    def __getitem__(self, at: tuple[Array, ...]) -> "Test":
        return Test(
            self.statistic[at], self.df[at], None if self.residual_df is None else self.residual_df[at]
        )


@cache
def multiplier(categories: int, groups: int, ordered: bool, floating: bool, exhaustive: bool) -> float:
    """Bonferroni's factor: the ways to merge `categories`, a floating one included, into `groups`."""
    c, r = categories, groups
    if r < 2 or c <= 2:
        return 1.0
    if exhaustive:
        return c * (c - 1) / 2 if ordered else c * (c**2 - 1) / 2
    if not ordered:
        return sum((-1) ** i * math.comb(r, i) * (r - i) ** c for i in range(r)) / math.factorial(r)
    return float(
        math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1) if floating else math.comb(c - 1, r - 1)
    )


def performance(
    nodes: Array, cells: Array, judges: Array, roots: Array, metric: bool
) -> tuple[float, float, float]:
    """Skill, accuracy and baseline accuracy when the tally of each cell is predicted by one of the `nodes`."""
    means = nodes[:, TARGET] / np.maximum(nodes[:, WEIGHT, None], _TINY)
    weight, sums = cells[:, WEIGHT], cells[:, TARGET]
    squares = sums[:, 1].sum() if metric else weight.sum()
    if metric:
        means, sums = means[:, :1], sums[:, :1]
    guesses = means[judges], means[roots]
    error, baseline = (squares + (guess * (guess * weight[:, None] - 2 * sums)).sum() for guess in guesses)
    hits = [sums[np.arange(len(sums)), guess.argmax(axis=1)].sum() / weight.sum() for guess in guesses]
    return (
        float(1 - error / baseline),
        math.nan if metric else float(hits[0]),
        math.nan if metric else float(hits[1]),
    )
