"""Each segment's mean of every feature, with the covariance of those means."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from bayesseg.analysis.features import Features
from bayesseg.analysis.members import Members
from bayesseg.base.arrays import Array
from bayesseg.results.probabilistic import Perturbed

# Beyond this, a second-order approximation is not to be trusted.
_MOST_SOFTENING = 0.25


@dataclass(frozen=True)
class Means:
    """Every array has the features first. Values are on the scale of `Features`.

    Attributes
    ----------
    mean, covariance
        By segment, and by pair of segments. A segment in which nobody answered has a mean of NaN.
    unit
        The covariance that a feature of variance 1 would have if the segments did not differ.
    base
        The weighted number of people in each segment who answered.
    total, spread
        The mean and standard deviation over everyone.
    leaning
        The mean under squared weights, which the variance of a percentage depends on.
    """

    mean: Array
    covariance: Array
    unit: Array
    base: Array
    total: Array
    spread: Array
    leaning: Array

    @classmethod
    def stacked(cls, parts: list[Self], order: Array) -> Self:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts])[order] for f in fields(cls)))

    @property
    def effective_base(self) -> Array:
        """How many surely classified, equally weighted people would give the same precision."""
        return 1 / np.maximum(np.diagonal(self.unit, axis1=1, axis2=2), 1e-300)


def segment_means(
    members: Members, features: Features, unmixing: Array | None, moves: tuple[Array, Perturbed] | None
) -> Means:
    """Means weighted by membership or, given the `unmixing` matrix, by the BCH weights.

    `moves` are some rows and their perturbed probabilities, through which the model's own uncertainty enters.
    """
    corrected, owner, joining = unmixing is not None, features.owner, members.joining
    membership, weights, squares = members.membership(by_answers=corrected), members.weights, members.squares
    mixing = np.eye(len(joining)) if unmixing is None else unmixing
    sums, bases, squared, leaning, leaning_base = _sums(features, membership, weights, squares)
    everyone = np.maximum(bases.sum(axis=1), 1e-300)[owner]
    total = sums.sum(axis=1) / everyone
    spread = np.sqrt(np.maximum(squared / everyone - total**2, 0))
    sums, bases = sums @ mixing, bases @ mixing
    base = (bases @ joining)[owner]
    divisor = np.where(base > 1e-9, base, np.nan)
    mean = sums @ joining / divisor

    # BCH regresses on the memberships, so only what they leave unexplained is noise.
    sizes = np.maximum(weights @ membership @ mixing, 1e-300)
    fitted = (sums / sizes, bases / sizes) if corrected else None
    (own, both, gaps), unit = _noise(features, membership, squares, mixing @ joining, fitted)
    across, down = np.nan_to_num(mean)[:, None, :], np.nan_to_num(mean)[:, :, None]
    covariance = own - (across + down) * both + across * down * gaps[owner]
    if moves is not None:
        errors = _model_errors(members, features, moves, np.nan_to_num(mean), fitted, sizes)
        covariance += errors.mT @ errors
    products = divisor[:, :, None] * divisor[:, None, :]
    unit = unit[owner] / products
    # Fewer than one effective answer is none: a mean of it would be the other segments' noise.
    mean[~(np.diagonal(unit, axis1=1, axis2=2) <= 1 + 1e-9)] = np.nan
    leaning = leaning / np.maximum(leaning_base, 1e-300)[owner]
    return Means(mean, covariance / products, unit, np.maximum(base, 0), total, spread, leaning)


def bch_calibration(members: Members, rows: Array, perturbed: Perturbed) -> Array:
    """The matrix that takes the memberships to their average over the model's uncertainty.

    Memberships at the best-fitting estimates are a little too sure, which alone shrinks differences by several
    per cent in a survey of 1,000.
    """
    moved = members.moved_membership(perturbed, members.weights[rows], by_answers=True)
    change = _projection(moved[0], members.weights[rows]) @ perturbed.bend(moved)
    if (size := np.abs(np.linalg.eigvals(change)).max()) > _MOST_SOFTENING:
        members.notes.append(
            "The data barely determine some of the segments, so their differences may still be too small. "
            "Try fewer segments."
        )
        change *= _MOST_SOFTENING / size
    return np.eye(len(change)) + change


def _projection(membership: Array, weights: Array) -> Array:
    """Takes any values to the coefficients of their regression on the memberships."""
    return np.linalg.pinv(membership.T @ (membership * weights[:, None])) @ (membership.T * weights)


def _sums(features: Features, membership: Array, weights: Array, squares: Array) -> tuple[Array, ...]:
    k = membership.shape[1]
    sums, bases = np.zeros((len(features), k + 1)), np.zeros((len(features.variables), k + 1))
    squared, means = np.zeros(len(features)), ~features.is_level
    for rows, values, seen in features.blocks():
        weighted = np.column_stack([membership[rows] * weights[rows, None], squares[rows]])
        sums += values @ weighted
        bases += seen @ weighted
        squared[means] += values[means] ** 2 @ weights[rows]
    squared[~means] = sums[~means, :k].sum(axis=1)
    return sums[:, :k], bases[:, :k], squared, sums[:, k], bases[:, k]


def _noise(
    features: Features, membership: Array, squares: Array, mixing: Array, fitted: tuple[Array, Array] | None
) -> tuple[list[Array], Array]:
    """By pair of segments: the sums of value², value · answered and answered², and that of answered alone."""
    k = mixing.shape[1]
    first, second = np.triu_indices(k)
    own, both = np.zeros((2, len(features), len(first)))
    gaps, unit = np.zeros((2, len(features.variables), len(first)))
    for rows, values, seen in features.blocks(len(first)):
        share = mixing.T @ membership[rows].T
        pairs = share[first] * share[second]
        if fitted is None:
            # Rubin's rules: the variance if the segments were known, and that of imputing them.
            pairs = np.where((first == second)[:, None], 2 * share[first], 0) - pairs
        pairs = (pairs * squares[rows]).T
        unit += seen @ pairs
        if fitted is None:
            both += values @ pairs
        else:
            values -= fitted[0] @ membership[rows].T
            seen -= fitted[1] @ membership[rows].T
            if np.abs(seen).max() > 1e-9:
                both += (values * seen[features.owner]) @ pairs
        own += np.square(values, out=values) @ pairs
        gaps += np.square(seen, out=seen) @ pairs
    place = np.empty((k, k), int)
    place[first, second] = place[second, first] = np.arange(len(first))
    return [own[:, place], both[:, place], gaps[:, place]], unit[:, place]


def _model_errors(
    members: Members,
    features: Features,
    moves: tuple[Array, Perturbed],
    mean: Array,
    fitted: tuple[Array, Array] | None,
    sizes: Array,
) -> Array:
    """Features by moves by segments: how each segment's summed deviations change with the model's estimates."""
    rows, perturbed = moves
    weights = members.weights[rows] * (members.weights.sum() / members.weights[rows].sum())
    moved = members.moved_membership(perturbed, weights, by_answers=fitted is not None)
    change = perturbed.errors(moved)
    if fitted is None:
        values, seen = features.at(rows)
        effect = (change @ members.joining).mT * weights
    else:
        values, seen = fitted
        effect = (members.joining.T * sizes) @ (_projection(moved[0], weights) @ change)
    values, seen = (np.tensordot(each, effect, (1, 2)) for each in (values, seen))
    return values - mean[:, None, :] * seen[features.owner]
