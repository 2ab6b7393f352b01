"""Two-sample tests of whether two waves have the same segment sizes, and the same means within segments."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayesseg.analysis.features import Features
from bayesseg.analysis.members import Members
from bayesseg.base.arrays import Array
from bayesseg.stats.classification_error import bch_matrix
from bayesseg.stats.weighted import effective_size

_LEAST_BASE = 10


def effective_respondents(members: Members) -> float:
    return float(effective_size(members.weights.sum(), members.squares.sum()))


@dataclass(frozen=True)
class Sizes:
    """A wave's mean membership under the fit's own rule, and the covariance of that mean."""

    mean: Array
    covariance: Array

    @classmethod
    def of(cls, members: Members, membership: Array) -> Self:
        total = members.weights.sum()
        mean = members.weights @ membership / total
        centred = membership - mean
        return cls(mean, centred.T @ (centred * members.squares[:, None]) / total**2)


def size_test(
    before: Sizes, after: Sizes, sizes: tuple[float, float], mixing: Array
) -> tuple[float, int, float, Array]:
    """The statistic, degrees of freedom and p-value of no change in any share; and each change's error.

    `sizes` are the waves' effective sizes, and `mixing` takes mean memberships to the segments' shares.
    """
    change = (after.mean - before.mean) @ mixing
    apart = mixing.T @ (before.covariance + after.covariance) @ mixing
    # Pooled, since a small wave can have nobody in a small segment, and then no spread of its own.
    spread = (before.covariance * sizes[0] ** 2 + after.covariance * sizes[1] ** 2) / sum(sizes)
    pooled = mixing.T @ spread @ mixing * (1 / sizes[0] + 1 / sizes[1])
    pooled += np.outer(change, change) / sum(sizes)
    values, vectors = np.linalg.eigh(pooled)
    kept = values > max(1e-9 * values.max(), 1e-24)
    statistic, df = float(((change @ vectors[:, kept]) ** 2 / values[kept]).sum()), int(kept.sum())
    return (
        statistic,
        df,
        special.chdtrc(df, statistic) if df else np.nan,
        np.sqrt(np.maximum(np.diag(apart), 0)),
    )


def share_mixing(members: Members, membership: Array) -> Array:
    """Takes a change in mean membership to the change in shares that would cause it."""
    matrix = None if members.model is None else bch_matrix(membership, members.weights)
    return members.joining if matrix is None else matrix @ members.joining


@dataclass(frozen=True)
class Within:
    """One wave's means by feature and segment; their `covariance`; and that of a feature of variance 1."""

    mean: Array
    covariance: Array
    unit: Array

    @classmethod
    def of(cls, members: Members, features: Features, rows: slice) -> Self:
        """The wave is these `rows` of the features.

        Memberships follow the wave's own shares, so that a change in size alone moves no mean.
        """
        membership, joining, owner = members.membership(by_answers=True), members.joining, features.owner
        k = len(joining)
        sums, bases = np.zeros((len(features), k)), np.zeros((len(features.variables), k))
        plain, squared = np.zeros((2, len(features), k, k))
        answered = np.zeros((len(features.variables), k, k))
        for block, values, seen in features.blocks(k * k, rows):
            own = membership[block]
            weighted = own * members.weights[block, None]
            pairs = (own[:, :, None] * (own * members.squares[block, None])[:, None]).reshape(-1, k * k)
            sums, bases = sums + values @ weighted, bases + seen @ weighted
            for total, factor in ((plain, values), (squared, values**2), (answered, seen)):
                total += (factor @ pairs).reshape(total.shape)
        base = np.maximum(bases @ joining, 1e-100)[owner]
        mean = sums @ joining / base
        across, down = mean[:, None, :], mean[:, :, None]
        plain, answered = joining.T @ plain, joining.T @ answered[owner]
        unit = answered @ joining
        covariance = (
            joining.T @ squared @ joining - (across + down) * (plain @ joining) + across * down * unit
        )
        if members.model is not None:
            # The shares were estimated from these very memberships, which takes up what those explain.
            explained = plain - down * answered
            products = membership.T @ (membership * members.squares[:, None])
            covariance -= explained @ np.linalg.pinv(products, 1e-10, hermitian=True) @ explained.mT
        scale = base[:, :, None] * base[:, None, :]
        return cls(mean, covariance / scale, unit / scale)

    @property
    def base(self) -> Array:
        """The effective number of answers."""
        unit = np.diagonal(self.unit, axis1=1, axis2=2)
        return np.where(unit > 0, 1 / np.maximum(unit, 1e-100), 0)


@dataclass(frozen=True)
class Changes:
    """Features by segments, and last over all segments at fixed shares. NaN where too few answered."""

    before: Array
    after: Array
    se: Array
    slack: Array
    df: Array

    @classmethod
    def between(cls, before: Within, after: Within, is_level: Array) -> Self:
        bases = before.base, after.base
        enough = np.minimum(*bases) >= _LEAST_BASE
        pooling = np.minimum(*bases) * enough
        pooling /= np.maximum(pooling.sum(axis=1, keepdims=True), 1e-300)
        contrast = np.concatenate([np.eye(enough.shape[1]) * enough[:, None], pooling[:, None]], axis=1)
        usable = np.where(contrast.any(axis=2), 1, np.nan)

        def variance(covariance: Array) -> Array:
            return np.maximum(np.vecdot(contrast @ covariance, contrast), 1e-24) * usable

        # A percentage of 0 has no spread of its own, and counts move in whole steps.
        share = ((bases[0] * before.mean + bases[1] * after.mean) / np.maximum(sum(bases), 1e-300)).clip(0, 1)
        sd, unit = np.sqrt(share * (1 - share)) * is_level[:, None], before.unit + after.unit
        common = variance(unit * sd[:, :, None] * sd[:, None, :])
        se = np.sqrt(np.maximum(variance(before.covariance + after.covariance), common))
        fewest = 1 / np.maximum(variance(before.unit), variance(after.unit))
        means = (np.vecdot(contrast, wave.mean[:, None]) * usable for wave in (before, after))
        return cls(next(means), next(means), se, is_level[:, None] * variance(unit) / 2, fewest - 1)

    @property
    def statistic(self) -> Array:
        return np.maximum(np.abs(self.after - self.before) - self.slack, 0) / self.se

    @property
    def p(self) -> Array:
        return 2 * special.stdtr(self.df, -self.statistic)
