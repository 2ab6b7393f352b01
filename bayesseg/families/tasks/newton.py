"""Newton steps for logit coefficients, some of which must stay positive, and for the scale factors.

An information matrix lies on the last two axes. Where it has no more axes than its score, it is the diagonal.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.families.priors import newton_step

# Added to an information, so that a direction without data stays still and nothing is divided by zero.
RIDGE = 1e-9
_RELATIVE_RIDGE = 1e-6
# One step divides a positive value by at most this, which leaves later steps room to bring it back.
_MOST_SHRINKAGE = 20


class PriorTerms(NamedTuple):
    """What a log prior adds to the score, and to the diagonal of the information."""

    gradient: Array
    information: Array | float


def log_barrier(value: Array, score: Array, weight: float) -> PriorTerms:
    """The terms of ``weight · ln(value)``, which Gamma and Dirichlet priors contain.

    Its information is ``weight / value²``. That is raised to ``-score / value`` where the rest of the
    objective pushes harder towards zero, so that a step ends short of zero even when `weight` is 0.
    """
    gradient = weight / value
    return PriorTerms(gradient, np.maximum(gradient, -score) / value)


def kept_positive(value: Array, step: Array) -> Array:
    return np.maximum(value + step, value / _MOST_SHRINKAGE)


def solve(information: Array, prior_information: Array | float, score: Array) -> Array:
    """The Newton step ``(information + diag(prior_information))⁻¹ score``, in the shape of `score`."""
    if information.ndim > score.ndim:
        return newton_step(score, information, prior_information)
    ridge = _RELATIVE_RIDGE * information.mean(axis=-1, keepdims=True)
    return score / (information + prior_information + ridge + RIDGE)


def sum_over_classes(weights: Array, by_class: Array) -> Array:
    """``Σ_c weights[b, c] · by_class[b, s, c, ...]``, of shape (batch, segments, ...)."""
    return np.einsum("bc,bsc...->bs...", weights, by_class)


class JointNewton(NamedTuple):
    """Newton's equations for the coefficients β_s and the scale factors λ_c together.

    Both must move at once, because larger factors and larger coefficients do nearly the same thing. With g_sc
    and H_sc for the score and information in the product ``λ_c β_s``, the Gauss-Newton equations are::

        A_s Δβ_s + Σ_c B_sc Δλ_c = a_s         A_s = Σ_c λ_c² H_sc + prior    a_s = Σ_c λ_c g_sc + prior
        Σ_s B_sc' Δβ_s + D_c Δλ_c = d_c        B_sc = λ_c H_sc β_s
                                               D_c = Σ_s β_s' H_sc β_s        d_c = Σ_s β_s' g_sc

    Eliminating Δβ leaves a small system in Δλ, whose matrix is the Schur complement.

    Attributes
    ----------
    factor_score : ndarray, shape (batch, classes)
        ``d - Σ_s B_s' A_s⁻¹ a_s``.
    factor_information : ndarray, shape (batch, classes, classes)
        ``diag(D) - Σ_s B_s' A_s⁻¹ B_s``.
    solved : ndarray, shape (batch, segments, 1 + classes, coefficients)
        ``A_s⁻¹ a_s``, and then ``A_s⁻¹ B_sc`` for each class.
    """

    factor_score: Array
    factor_information: Array
    solved: Array

    @classmethod
    def of(
        cls, coefficients: Array, factor: Array, score: Array, information: Array, prior: PriorTerms
    ) -> Self:
        """`score` has shape (batch, segments, classes, coefficients), and `information` goes with it."""
        beta = coefficients[:, :, None]
        is_diagonal = information.ndim == score.ndim
        h_beta = information * beta if is_diagonal else np.matvec(information, beta)
        cross = h_beta * factor[:, None, :, None]  # B
        pooled_score = sum_over_classes(factor, score) + prior.gradient  # a
        pooled_information = sum_over_classes(factor**2, information)  # A, without the prior
        right_sides = np.moveaxis(np.concatenate([pooled_score[:, :, None], cross], axis=2), 2, 0)
        solved = np.stack([solve(pooled_information, prior.information, rhs) for rhs in right_sides], axis=2)
        eliminated = (cross @ solved.mT).sum(axis=1)
        factor_score = np.vecdot(score, beta).sum(axis=1)  # d
        factor_information = np.vecdot(h_beta, beta).sum(axis=1)[..., None] * np.eye(factor.shape[1])  # D
        return cls(factor_score - eliminated[..., 0], factor_information - eliminated[..., 1:], solved)

    def coefficient_step(self, factor_step: Array) -> Array:
        """Back-substitute: ``Δβ_s = A_s⁻¹ (a_s - Σ_c B_sc Δλ_c)``, of shape (batch, segments, coefficients)."""
        return self.solved[:, :, 0] - sum_over_classes(factor_step, self.solved[:, :, 1:])
