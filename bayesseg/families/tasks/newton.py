"""Newton steps for utilities, some of which must stay positive, and for the scale classes' factors.

A curvature is a matrix on the last two axes, or just its diagonal on the last.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array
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


class Coupled(NamedTuple):
    """Newton's equations for coefficients and class factors, with the coefficients eliminated.

    Both must move at once, because larger factors and larger coefficients do nearly the same thing.
    """

    score: Array  # of the factors
    curvature: Array
    solved: Array  # the coefficients' step with the factors fixed, then its fall per unit of each factor

    @classmethod
    def of(cls, coefficients: Array, factor: Array, score: Array, curvature: Array, pull: Pull) -> Self:
        """`score` and `curvature` are in the utilities, coefficients times factor, of each segment and class."""
        along = coefficients[:, :, None]
        bent = np.matvec(curvature, along) if curvature.ndim > score.ndim else curvature * along
        cross = bent * factor[:, None, :, None]
        sides = np.concatenate([(over_classes(factor, score) + pull.gradient)[:, :, None], cross], axis=2)
        pooled = over_classes(factor**2, curvature)
        solved = np.stack([solve(pooled, pull.stiffness, side) for side in np.moveaxis(sides, 2, 0)], axis=2)
        through = (cross @ solved.mT).sum(axis=1)
        own = np.vecdot(bent, along).sum(axis=1)[..., None] * np.eye(factor.shape[1])
        return cls(np.vecdot(score, along).sum(axis=1) - through[..., 0], own - through[..., 1:], solved)

    def step(self, moved: Array) -> Array:
        """Of the coefficients, once the factors have `moved` by so much."""
        return self.solved[:, :, 0] - over_classes(moved, self.solved[:, :, 1:])
