"""Two-sample tests of whether two waves have the same segment sizes, and the same means within segments.

*Classes* are the segments as they were before any merge. `benchmarks/drift.py` checks the tests' false alarms.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesseg.analysis.features import Features
from bayesseg.analysis.members import Members
from bayesseg.base.arrays import TINY, Array
from bayesseg.stats.classification_error import bch_matrix
from bayesseg.stats.weighted import effective_size

# With fewer effective answers in either wave, a mean is too far from normal to be tested.
_LEAST_BASE = 10


class WaveTest(NamedTuple):
    """The outcome of one test. All NaN stands for a test that could not be made."""

    statistic: float = np.nan
    df: float = np.nan
    p: float = np.nan


def effective_respondents(members: Members) -> float:
    """Kish's effective sample size of a wave."""
    return float(effective_size(members.weights.sum(), members.squares.sum()))


@dataclass(frozen=True)
class MeanMembership:
    """A wave's mean membership under the fit's own rule.

    Attributes
    ----------
    mean : ndarray, shape (classes,)
    covariance : ndarray, shape (classes, classes)
        The sampling covariance of that mean.
    n : float
        The effective sample size.
    """

    mean: Array
    covariance: Array
    n: float

    @classmethod
    def of(cls, members: Members, membership: Array) -> Self:
        """From the wave's `membership`, of shape (people, classes)."""
        total_weight = members.weights.sum()
        mean = members.weights @ membership / total_weight
        centred = membership - mean
        covariance = centred.T @ (centred * members.squares[:, None]) / total_weight**2
        return cls(mean, covariance, effective_respondents(members))


def size_test(before: MeanMembership, after: MeanMembership, to_shares: Array) -> tuple[WaveTest, Array]:
    """The chi-square ``d' V⁺ d`` of no change d in any share, and each change's standard error.

    V is the covariance of d if both waves are of one population. For labels this is Pearson's test.

    Parameters
    ----------
    to_shares : ndarray, shape (classes, segments)
        From `membership_to_shares`.
    """
    change = (after.mean - before.mean) @ to_shares
    unpooled = to_shares.T @ (before.covariance + after.covariance) @ to_shares
    se = np.sqrt(np.maximum(np.diag(unpooled), 0))

    # Pooled, since a small wave can have nobody in a small segment, and then no variance of its own.
    n = before.n + after.n
    within_waves = (before.covariance * before.n**2 + after.covariance * after.n**2) / n
    pooled = to_shares.T @ within_waves @ to_shares * (1 / before.n + 1 / after.n)
    pooled += np.outer(change, change) / n
    variances, directions = np.linalg.eigh(pooled)
    # Shares sum to 1, so one direction at least has no variance but rounding error.
    varies = variances > max(1e-9 * variances.max(), 1e-24)
    statistic = float(((change @ directions[:, varies]) ** 2 / variances[varies]).sum())
    df = int(varies.sum())
    return WaveTest(statistic, df, special.chdtrc(df, statistic) if df else np.nan), se


def membership_to_shares(members: Members, membership: Array) -> Array:
    """The BCH matrix that takes a change in mean membership to the change in shares that would cause it."""
    matrix = None if members.model is None else bch_matrix(membership, members.weights)
    return members.joining if matrix is None else matrix @ members.joining


@dataclass(frozen=True)
class WaveMeans:
    """One wave's mean of each feature in each segment: ``m_s = Σ_i w_i p_is y_i / Σ_i w_i p_is``.

    Attributes
    ----------
    mean : ndarray, shape (features, segments)
    covariance : ndarray, shape (features, segments, segments)
        The sandwich ``Σ_i w_i² p_is p_it (y_i - m_s) (y_i - m_t)``, over both denominators.
    unit_covariance : ndarray, shape (features, segments, segments)
        What that would be for a feature of variance 1.
    """

    mean: Array
    covariance: Array
    unit_covariance: Array

    @classmethod
    def of(cls, members: Members, features: Features, rows: slice) -> Self:
        """The means of the wave that is these `rows` of the features.

        Memberships follow the wave's own shares, so that a change in size alone moves no mean.
        """
        membership = members.membership(by_answers=True)
        joining = members.joining
        sums = _MembershipSums.of(members, membership, features, rows)
        base = np.maximum(sums.weight @ joining, 1e-100)[features.owner]
        mean = sums.weighted_values @ joining / base

        # Shape (features, segments, classes).
        pair_weight = joining.T @ sums.pair_weight[features.owner]
        pair_values = joining.T @ sums.pair_values
        # Shape (features, segments, segments), with the product (y - m_s) (y - m_t) multiplied out.
        row_mean = mean[:, :, None]
        column_mean = mean[:, None, :]
        unit = pair_weight @ joining
        squares = joining.T @ sums.pair_squares @ joining
        meat = squares - (column_mean + row_mean) * (pair_values @ joining) + column_mean * row_mean * unit
        if members.model is not None:
            # The shares were estimated from these very memberships, which takes up what those explain.
            explained = pair_values - row_mean * pair_weight
            products = membership.T @ (membership * members.squares[:, None])
            meat -= explained @ np.linalg.pinv(products, 1e-10, hermitian=True) @ explained.mT
        denominators = base[:, :, None] * base[:, None, :]
        return cls(mean, meat / denominators, unit / denominators)

    @property
    def base(self) -> Array:
        """The effective number of answers, of shape (features, segments)."""
        unit_variance = np.diagonal(self.unit_covariance, axis1=1, axis2=2)
        return np.where(unit_variance > 0, 1 / np.maximum(unit_variance, 1e-100), 0)


@dataclass(frozen=True)
class _MembershipSums:
    """Sums over those who answered, for weights w, memberships p of classes c and d, and values y."""

    weight: Array  # Σ w p_c, shape (variables, classes)
    weighted_values: Array  # Σ w p_c y, shape (features, classes)
    pair_weight: Array  # Σ w² p_c p_d, shape (variables, classes, classes)
    pair_values: Array  # Σ w² p_c p_d y, shape (features, classes, classes)
    pair_squares: Array  # Σ w² p_c p_d y², shape (features, classes, classes)

    @classmethod
    def of(cls, members: Members, membership: Array, features: Features, rows: slice) -> Self:
        k = membership.shape[1]
        n_variables = len(features.variables)
        weight = np.zeros((n_variables, k))
        weighted_values = np.zeros((len(features), k))
        pair_weight = np.zeros((n_variables, k, k))
        pair_values = np.zeros((len(features), k, k))
        pair_squares = np.zeros((len(features), k, k))
        for block, values, answered in features.blocks(k * k, rows):
            probabilities = membership[block]
            weighted = probabilities * members.weights[block, None]
            square_weighted = probabilities * members.squares[block, None]
            pairs = (probabilities[:, :, None] * square_weighted[:, None]).reshape(-1, k * k)
            weight += answered @ weighted
            weighted_values += values @ weighted
            pair_weight += (answered @ pairs).reshape(-1, k, k)
            pair_values += (values @ pairs).reshape(-1, k, k)
            pair_squares += (values**2 @ pairs).reshape(-1, k, k)
        return cls(weight, weighted_values, pair_weight, pair_values, pair_squares)


@dataclass(frozen=True)
class MeanChanges:
    """The t tests of each feature's change: in each segment, and last over all segments at fixed shares.

    Every array has shape (features, segments + 1), with NaN where too few answered.

    Attributes
    ----------
    continuity : ndarray
        Yates's continuity correction for a percentage, since counts move in whole steps; 0 for a mean.
    """

    before: Array
    after: Array
    se: Array
    continuity: Array
    df: Array

    @classmethod
    def between(cls, before: WaveMeans, after: WaveMeans, is_level: Array) -> Self:
        """`is_level`, of shape (features,), marks the percentages."""
        contrasts = _contrasts(np.minimum(before.base, after.base))
        one_or_nan = np.where(contrasts.any(axis=2), 1, np.nan)

        def mean(wave: WaveMeans) -> Array:
            return np.vecdot(contrasts, wave.mean[:, None]) * one_or_nan

        def variance(covariance: Array) -> Array:
            return np.maximum(np.vecdot(contrasts @ covariance, contrasts), 1e-24) * one_or_nan

        # A percentage of 0 has no variance of its own, so the pooled binomial variance is a floor.
        both_bases = np.maximum(before.base + after.base, TINY)
        pooled = ((before.base * before.mean + after.base * after.mean) / both_bases).clip(0, 1)
        binomial_sd = np.where(is_level[:, None], np.sqrt(pooled * (1 - pooled)), 0)
        unit_covariance = before.unit_covariance + after.unit_covariance
        floor = variance(unit_covariance * binomial_sd[:, :, None] * binomial_sd[:, None, :])
        smaller_base = 1 / np.maximum(variance(before.unit_covariance), variance(after.unit_covariance))
        return cls(
            before=mean(before),
            after=mean(after),
            se=np.sqrt(np.maximum(variance(before.covariance + after.covariance), floor)),
            continuity=np.where(is_level[:, None], variance(unit_covariance) / 2, 0),
            df=smaller_base - 1,
        )

    @property
    def statistic(self) -> Array:
        return np.maximum(np.abs(self.after - self.before) - self.continuity, 0) / self.se

    @property
    def p(self) -> Array:
        """Two-sided."""
        return 2 * special.stdtr(self.df, -self.statistic)


def _contrasts(base: Array) -> Array:
    """Weights of shape (features, segments + 1, segments): each segment alone, then all by their `base`.

    A segment with too small a base has no weight in either.
    """
    enough = base >= _LEAST_BASE
    alone = np.where(enough[:, None], np.eye(base.shape[1]), 0)
    overall = np.where(enough, base, 0)
    overall /= np.maximum(overall.sum(axis=1, keepdims=True), TINY)
    return np.concatenate([alone, overall[:, None]], axis=1)
