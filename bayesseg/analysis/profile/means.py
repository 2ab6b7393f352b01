"""Each segment's mean of every feature, by BCH or membership weights, with its sandwich covariance.

With survey weights w, segment weights b (the memberships, or the BCH weights) and a = 1 where there is an
answer, the mean of y in segment s is the ratio ``μ_s = Σ w b_s a y / Σ w b_s a``. Its error is, to first order,
the weighted sum of the influence values ``b_s (a y - μ_s a)`` over the denominator.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from bayesseg.analysis.features import Features
from bayesseg.analysis.members import Members
from bayesseg.analysis.profile.bch import regression_on
from bayesseg.base.arrays import Array
from bayesseg.results.probabilistic import Perturbed

_TINY = 1e-300
# What rounding alone can leave of a quantity near 1.
ROUNDING = 1e-9


@dataclass(frozen=True)
class SegmentMeans:
    """Estimates on the scale of `Features`.

    Attributes
    ----------
    mean : ndarray, shape (features, segments)
        NaN for a segment in which nobody answered.
    covariance : ndarray, shape (features, segments, segments)
    unit_covariance : ndarray, shape (features, segments, segments)
        The covariance that a feature of variance 1 would have if the segments did not differ.
    base : ndarray, shape (features, segments)
        The weighted number of people who answered.
    total, sd : ndarray, shape (features,)
        The mean and standard deviation over everyone.
    total_by_squares : ndarray, shape (features,)
        The mean under squared weights, which the variance of a percentage depends on.
    """

    mean: Array
    covariance: Array
    unit_covariance: Array
    base: Array
    total: Array
    sd: Array
    total_by_squares: Array

    @classmethod
    def stacked(cls, parts: Sequence[Self], order: Array) -> Self:
        """The features of all the `parts`, in this `order`."""
        names = [each.name for each in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts])[order] for name in names))

    @property
    def effective_base(self) -> Array:
        """How many surely classified, equally weighted people would give the same precision."""
        return 1 / np.maximum(np.diagonal(self.unit_covariance, axis1=1, axis2=2), _TINY)


class _FeatureSums(NamedTuple):
    """``Σ w p a y`` by feature and segment, ``Σ w p a`` by variable and segment, and the moments over everyone."""

    values: Array
    answered: Array
    total: Array
    sd: Array
    total_by_squares: Array


class _BchCoefficients(NamedTuple):
    """The coefficients on the memberships of ``a y``, by feature, and of a, by variable."""

    values: Array
    answered: Array


def segment_means(
    members: Members, features: Features, bch: Array | None, moves: tuple[Array, Perturbed] | None
) -> SegmentMeans:
    """Means weighted by membership or, given the `bch` matrix, by the BCH weights.

    `moves` are some rows and their perturbed probabilities, through which the model's own uncertainty enters.
    """
    joining = members.joining
    membership = members.membership(by_answers=bch is not None)
    mixing = np.eye(len(joining)) if bch is None else bch
    sums = _sums(members, features, membership)
    value_sums = sums.values @ mixing
    answered_sums = sums.answered @ mixing
    base = (answered_sums @ joining)[features.owner]
    divisor = np.where(base > ROUNDING, base, np.nan)
    mean = value_sums @ joining / divisor

    sizes = np.maximum(members.weights @ membership @ mixing, _TINY)
    coefficients = None if bch is None else _BchCoefficients(value_sums / sizes, answered_sums / sizes)
    covariance, unit_covariance = _sampling_covariance(
        members, features, membership, mixing @ joining, np.nan_to_num(mean), coefficients
    )
    if moves is not None:
        errors = _model_errors(members, features, moves, np.nan_to_num(mean), coefficients, sizes)
        covariance += errors.mT @ errors
    divisors = divisor[:, :, None] * divisor[:, None, :]
    covariance /= divisors
    unit_covariance /= divisors
    # Fewer than one effective answer is none: a mean of it would be the other segments' noise.
    has_answer = np.diagonal(unit_covariance, axis1=1, axis2=2) <= 1 + ROUNDING
    mean[~has_answer] = np.nan
    return SegmentMeans(
        mean, covariance, unit_covariance, np.maximum(base, 0), sums.total, sums.sd, sums.total_by_squares
    )


def _sums(members: Members, features: Features, membership: Array) -> _FeatureSums:
    k = membership.shape[1]
    weights = members.weights
    is_number = ~features.is_level
    # The last column is under squared weights.
    value_sums = np.zeros((len(features), k + 1))
    answered_sums = np.zeros((len(features.variables), k + 1))
    square_sums = np.zeros(len(features))
    for rows, values, answered in features.blocks():
        weighted = np.column_stack([membership[rows] * weights[rows, None], members.squares[rows]])
        value_sums += values @ weighted
        answered_sums += answered @ weighted
        square_sums[is_number] += values[is_number] ** 2 @ weights[rows]
    square_sums[features.is_level] = value_sums[features.is_level, :k].sum(axis=1)

    everyone = np.maximum(answered_sums[:, :k].sum(axis=1), _TINY)[features.owner]
    total = value_sums[:, :k].sum(axis=1) / everyone
    sd = np.sqrt(np.maximum(square_sums / everyone - total**2, 0))
    total_by_squares = value_sums[:, k] / np.maximum(answered_sums[:, k], _TINY)[features.owner]
    return _FeatureSums(value_sums[:, :k], answered_sums[:, :k], total, sd, total_by_squares)


def _sampling_covariance(
    members: Members,
    features: Features,
    membership: Array,
    mixing: Array,
    mean: Array,
    coefficients: _BchCoefficients | None,
) -> tuple[Array, Array]:
    """``Σ w² b_s b_t (v - μ_s a)(v - μ_t a)`` with v = a y; and ``Σ w² b_s b_t a``.

    The product is multiplied out, so that its three sums are matrix products. The segment weights b are
    ``membership @ mixing``. Both results have the shape (features, segments, segments).
    """
    k = mixing.shape[1]
    first, second = np.triu_indices(k)
    value_squares, cross_products = np.zeros((2, len(features), len(first)))
    answered_squares, unit = np.zeros((2, len(features.variables), len(first)))
    for rows, values, answered in features.blocks(len(first)):
        segment_weights = mixing.T @ membership[rows].T
        pairs = segment_weights[first] * segment_weights[second]
        if coefficients is None:
            # Rubin's rules: the variance if the segments were known, and that of imputing them.
            pairs = np.where((first == second)[:, None], 2 * segment_weights[first], 0) - pairs
        pairs = (pairs * members.squares[rows]).T
        unit += answered @ pairs
        if coefficients is None:
            cross_products += values @ pairs
        else:
            # BCH regresses on the memberships, so only what they leave unexplained is noise.
            values -= coefficients.values @ membership[rows].T
            answered -= coefficients.answered @ membership[rows].T
            if np.abs(answered).max() > ROUNDING:
                cross_products += (values * answered[features.owner]) @ pairs
        value_squares += np.square(values, out=values) @ pairs
        answered_squares += np.square(answered, out=answered) @ pairs

    pair = np.empty((k, k), int)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    mean_s = mean[:, :, None]
    mean_t = mean[:, None, :]
    covariance = (
        value_squares[:, pair]
        - (mean_t + mean_s) * cross_products[:, pair]
        + mean_t * mean_s * answered_squares[features.owner][:, pair]
    )
    return covariance, unit[features.owner][:, pair]


def _model_errors(
    members: Members,
    features: Features,
    moves: tuple[Array, Perturbed],
    mean: Array,
    coefficients: _BchCoefficients | None,
    sizes: Array,
) -> Array:
    """How each segment's sum of influence values changes with the model's estimates.

    The shape is (features, moves, segments), and the products over the moves add up to a covariance.
    """
    rows, perturbed = moves
    weights = members.weights[rows] * (members.weights.sum() / members.weights[rows].sum())
    moved = members.moved_membership(perturbed, weights, by_answers=coefficients is not None)
    change = perturbed.errors(moved)
    if coefficients is None:
        values, answered = features.at(rows)
        effect = (change @ members.joining).mT * weights
    else:
        values, answered = coefficients
        effect = (members.joining.T * sizes) @ (regression_on(moved[0], weights) @ change)
    value_errors = np.tensordot(values, effect, (1, 2))
    answered_errors = np.tensordot(answered, effect, (1, 2))
    return value_errors - mean[:, None, :] * answered_errors[features.owner]
