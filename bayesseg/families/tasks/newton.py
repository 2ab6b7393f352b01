"""Newton steps for utilities, some of which must stay positive, and for the scale classes' factors.

A curvature is a matrix on the last two axes, or just its diagonal on the last.
"""

from typing import NamedTuple

import numpy as np

from bayesseg.data.arrays import Array
from bayesseg.data.terms import contrasts
from bayesseg.families.priors import newton_step


class Pull(NamedTuple):
    """The gradient of a log prior, and what it adds to the curvature's diagonal."""

    gradient: Array
    stiffness: Array | float


def barrier(value: Array, score: Array, events: float) -> Pull:
    """Of ``events · ln(value)``, made stiff enough that a step ends at zero's edge and not beyond it."""
    return Pull(events / value, np.maximum(events / value, -score) / value)


def kept_positive(value: Array, step: Array) -> Array:
    return np.maximum(value + step, value / 20)


def solve(curvature: Array, stiffness: Array | float, score: Array) -> Array:
    if curvature.ndim > score.ndim:
        return newton_step(score, curvature, stiffness)
    return score / (curvature + stiffness + 1e-6 * curvature.mean(axis=-1, keepdims=True) + 1e-9)


def over_classes(factor: Array, by_class: Array) -> Array:
    """The sum over the third axis of (batch, segments, classes, ...), with batch by classes `factor`."""
    return np.einsum("bs,bks...->bk...", factor, by_class)


def scaled_step(
    coefficients: Array, factor: Array, score: Array, curvature: Array, pull: Pull, events: float
) -> tuple[Array, Array]:
    """The step of `coefficients`, and new factors with the same sum, where utility is their product.

    `score` and `curvature` are in the utilities of each segment and class. Both move at once, because a
    larger factor and larger coefficients do nearly the same thing.
    """
    along = coefficients[:, :, None]
    bent = np.matvec(curvature, along) if curvature.ndim > score.ndim else curvature * along
    cross = bent * factor[:, None, :, None]
    sides = np.concatenate([(over_classes(factor, score) + pull.gradient)[:, :, None], cross], axis=2)
    pooled = over_classes(factor**2, curvature)
    solved = np.stack([solve(pooled, pull.stiffness, sides[:, :, i]) for i in range(sides.shape[2])], axis=2)
    through = (cross @ solved.mT).sum(axis=1)

    own_score = np.vecdot(score, along).sum(axis=1)
    edge = barrier(factor, own_score, events)
    diagonal = np.vecdot(bent, along).sum(axis=1) + edge.stiffness
    reduced = diagonal[..., None] * np.eye(factor.shape[1]) - through[..., 1:]
    basis = contrasts(factor.shape[1])
    target = (own_score + edge.gradient - through[..., 0]) @ basis
    move = np.linalg.solve(basis.T @ reduced @ basis + 1e-9 * np.eye(len(basis.T)), target[..., None])
    moved = kept_positive(factor, move[..., 0] @ basis.T)
    moved *= factor.shape[1] / moved.sum(axis=1, keepdims=True)
    return solved[:, :, 0] - over_classes(moved - factor, solved[:, :, 1:]), moved
