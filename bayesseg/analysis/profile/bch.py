"""The three-step BCH correction: fit the model, assign people, and reweight them to undo the misclassification.

If a column y is independent of the answers given the segment, then ``E[y | answers] = Σ_s p_s μ_s``. So the
segments' means μ are the coefficients of a regression of y on the memberships p. With proportional assignment
that is the BCH estimate, whose matrix is `bayesseg.stats.classification_error.bch_matrix`.
"""

import numpy as np

from bayesseg.analysis.members import Members
from bayesseg.base.arrays import Array
from bayesseg.base.notice import Notice
from bayesseg.results.probabilistic import Perturbed
from bayesseg.stats.classification_error import bch_matrix

# The most by which the calibration may shrink a contrast of memberships. Beyond it, the estimates are too
# unsure for one matrix to describe.
_MOST_SOFTENING = 0.25


def bch_correction(members: Members, rows: Array, perturbed: Perturbed | None) -> Array | None:
    """The matrix that turns memberships into BCH weights; None if the segments cannot be told apart."""
    calibration = None if perturbed is None else _calibration(members, rows, perturbed)
    matrix = bch_matrix(members.membership(by_answers=True), members.weights, calibration)
    if matrix is None:
        text = (
            "The answers cannot tell some of the segments apart, so the differences were not corrected for "
            "classification error and are too small. Fit fewer segments."
        )
        members.notes.append(Notice("not_corrected", text, severity="serious"))
    return matrix


def regression_on(membership: Array, weights: Array) -> Array:
    """``(P' W P)⁻¹ P' W``, of shape (segments, people): it takes any values to their coefficients on P."""
    return np.linalg.pinv(membership.T @ (membership * weights[:, None])) @ (membership.T * weights)


def _calibration(members: Members, rows: Array, perturbed: Perturbed) -> Array:
    """The matrix C such that ``P C`` is nearest to the memberships' average over the model's uncertainty.

    Memberships at the best-fitting estimates are a little too sure, which alone shrinks differences by several
    per cent in a survey of 1,000.
    """
    weights = members.weights[rows]
    moved = members.moved_membership(perturbed, weights, by_answers=True)
    change = regression_on(moved[0], weights) @ perturbed.averaging_shift(moved)
    softening = np.abs(np.linalg.eigvals(change)).max()
    if softening > _MOST_SOFTENING:
        text = (
            "The data barely determine some of the segments, so their differences may still be too small. "
            "Try fewer segments."
        )
        members.notes.append(Notice("partly_corrected", text))
        change *= _MOST_SOFTENING / softening
    return np.eye(len(change)) + change
