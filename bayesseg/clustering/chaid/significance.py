"""Tests of whether groups differ in the target, for many tables at once.

A *tally* is the sums of some respondents. Its last axis holds `COUNT`, `WEIGHT`, `SQUARED_WEIGHT`, and then the
`TARGET`'s weighted sums: one for each class or, for a metric target, those of the value and of its square.
A group counts as its effective sample size, so that unequal survey weights do not produce splits.
The design effect of clusters lowers that size further.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.stats.weighted import effective_size

COUNT, WEIGHT, SQUARED_WEIGHT = 0, 1, 2
TARGET = slice(3, None)
# A p-value below this is about to underflow.
_FAR_TAIL = 1e-290
# A floor on the sum of squares within groups, as a share of the target's and in itself. It keeps rounding from
# passing for a difference where the target is constant.
_ROUNDING, _LEAST_SQUARES = 1e-12, 1e-30
# Groups of one respondent each leave no degrees of freedom, and F needs some.
_LEAST_DF = 1e-3


@dataclass(frozen=True)
class HomogeneityTest:
    """Pearson's chi-square or, if it has a `residual_df`, the F of a one-way ANOVA. One entry for each table."""

    statistic: Array
    df: Array
    residual_df: Array | None

    @classmethod
    def of(cls, tallies: Array, metric: bool) -> Self:
        """From tallies of shape (groups, ..., sums). Empty groups and classes are left out.

        With n_g a group's effective size, m_g its mean (of a class's indicator, or of a `metric` target) and m
        the overall mean, ``between = Σ_g n_g (m_g - m)²``. Then::

            chi-square = Σ_classes between / m
            F = (between / (groups - 1)) / (within / (Σ_g n_g - groups))
        """
        weight = tallies[..., WEIGHT]
        size = effective_size(weight, tallies[..., SQUARED_WEIGHT])
        # Shape (target's sums, groups, ...).
        means = np.ascontiguousarray(np.moveaxis(tallies[..., TARGET], -1, 0) / np.maximum(weight, TINY))
        total_size = size.sum(axis=0)
        n_groups = (weight > 0).sum(axis=0)
        df = np.maximum(n_groups - 1, 0)
        overall = (means * size).sum(axis=1) / np.maximum(total_size, TINY)
        between = ((means - overall[:, None]) ** 2 * size).sum(axis=1)
        if not metric:
            n_classes = (overall > 0).sum(axis=0)
            chi_square = (between / np.maximum(overall, TINY)).sum(axis=0)
            return cls(chi_square, df * np.maximum(n_classes - 1, 0), None)
        mean, mean_square = means
        within = ((mean_square - mean**2) * size).sum(axis=0)
        within = np.maximum(within, _ROUNDING * total_size * overall[1] + _LEAST_SQUARES)
        residual_df = np.maximum(total_size - n_groups, _LEAST_DF)
        return cls(between[0] / np.maximum(df, 1) * residual_df / within, df, residual_df)

    def log_p(self) -> Array:
        """The log p-value, which still ranks tables whose p-values are below the smallest float."""
        statistic = np.where(self.df > 0, self.statistic, 0)
        df = np.maximum(self.df, 1)
        if self.residual_df is None:
            return _chi_square_log_p(statistic, df)
        return _f_log_p(statistic, df, self.residual_df)

    def similarity(self) -> Array:
        """For pairs of groups: a number that ranks them as the p-value does, and costs less."""
        if self.residual_df is None:
            return -self.statistic if self.df.max(initial=0) <= 1 else self.log_p()
        # Wallace's normal deviate of Student's t, squared.
        df = self.residual_df
        return -df * np.log1p(self.statistic / df) * ((8 * df + 1) / (8 * df + 3)) ** 2

    def __getitem__(self, tables: tuple[Array, ...]) -> "HomogeneityTest":
        residual_df = None if self.residual_df is None else self.residual_df[tables]
        return HomogeneityTest(self.statistic[tables], self.df[tables], residual_df)


def deflated(tallies: Array, design_effect: Array | float) -> Array:
    """Tallies whose effective sizes are divided by `design_effect`, which broadcasts against their other axes."""
    tallies = tallies.copy()
    tallies[..., SQUARED_WEIGHT] *= design_effect
    return tallies


def _chi_square_log_p(statistic: Array, df: Array) -> Array:
    """In the far tail, ``p ≈ x^(b-1) exp(-x) / (Γ(b) (1 + (1-b) / x))``, for x = statistic / 2 and b = df / 2."""
    from scipy import special

    # The general function is slow at one degree of freedom, which is the commonest.
    p = special.erfc(np.sqrt(statistic / 2))
    several = df > 1
    p[several] = special.chdtrc(df[several], statistic[several])
    log_p = np.log(np.maximum(p, TINY))
    far = p < _FAR_TAIL
    if far.any():
        b = df[far] / 2
        x = statistic[far] / 2
        log_p[far] = (b - 1) * np.log(x) - x - special.gammaln(b) - np.log1p((1 - b) / x)
    return log_p


def _f_log_p(statistic: Array, df: Array, residual_df: Array) -> Array:
    """In the far tail, ``p ≈ x^a (1-x)^b / (a B(a, b) (1 - x (a+b) / (a+1)))``.

    That is the start of the incomplete beta's continued fraction, with a = residual_df / 2, b = df / 2 and
    ``x = a / (a + b F)``.
    """
    from scipy import special

    p = special.fdtrc(df, residual_df, statistic)
    log_p = np.log(np.maximum(p, TINY))
    far = p < _FAR_TAIL
    if far.any():
        a = residual_df[far] / 2
        b = df[far] / 2
        x = a / (a + b * statistic[far])
        leading = a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b)
        log_p[far] = leading - np.log1p(-x * (a + b) / (a + 1))
    return log_p


@cache
def bonferroni_multiplier(c: int, r: int, ordered: bool, floating: bool, exhaustive: bool) -> float:
    """The number of ways to merge `c` categories, a `floating` one included, into `r` groups (Kass 1980).

    For `exhaustive` merging it does not depend on r (Biggs, de Ville and Suen 1991).
    """
    if r < 2 or c <= 2:
        return 1.0
    if exhaustive:
        return c * (c - 1) / 2 if ordered else c * (c**2 - 1) / 2
    if not ordered:
        # A Stirling number of the second kind.
        return sum((-1) ** i * math.comb(r, i) * (r - i) ** c for i in range(r)) / math.factorial(r)
    if floating:
        return float(math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1))
    return float(math.comb(c - 1, r - 1))


def performance(
    nodes: Array, cells: Array, leaves: Array, roots: Array, metric: bool
) -> tuple[float, float, float]:
    """How well a node's mean predicts the target, against the mean of its tree's root.

    Parameters
    ----------
    nodes : ndarray, shape (nodes, sums)
        The tallies that predict.
    cells : ndarray, shape (cells, sums)
        The tallies that are predicted.
    leaves, roots : ndarray of int, shape (cells,)
        The node that predicts each cell, and the node that is its baseline.
    metric : bool

    Returns
    -------
    skill : float
        One less the ratio of the two squared errors. For a guess g, that is ``Σ w y² + g (g Σ w - 2 Σ w y)``.
    accuracy, baseline_accuracy : float
        The share whose class is the node's commonest; NaN for a metric target.
    """
    means = nodes[:, TARGET] / np.maximum(nodes[:, WEIGHT, None], TINY)
    weight = cells[:, WEIGHT]
    sums = cells[:, TARGET]
    if metric:
        squares = sums[:, 1].sum()
        means, sums = means[:, :1], sums[:, :1]
    else:
        squares = weight.sum()

    def squared_error(guess: Array) -> float:
        return squares + (guess * (guess * weight[:, None] - 2 * sums)).sum()

    def accuracy(guess: Array) -> float:
        if metric:
            return math.nan
        return float(sums[np.arange(len(sums)), guess.argmax(axis=1)].sum() / weight.sum())

    skill = 1 - squared_error(means[leaves]) / squared_error(means[roots])
    return float(skill), accuracy(means[leaves]), accuracy(means[roots])
