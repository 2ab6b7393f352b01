"""The three-step BCH correction: fit the model, assign people, and reweight them to undo the misclassification.

If a column y is independent of the answers given the segment, then ``E[y | answers] = Σ_s p_s μ_s``. So the
segments' means μ are the coefficients of a regression of y on the memberships p. With proportional assignment
that is the BCH estimate, whose matrix is `bayesseg.stats.classification_error.bch_matrix`.
"""

from dataclasses import replace

import numpy as np

from bayesseg.analysis.members import Members
from bayesseg.analysis.profile.assignment import ProportionalAssignment
from bayesseg.base.arrays import Array
from bayesseg.base.notice import Notice
from bayesseg.stats.classification_error import bch_matrix

# The most by which the calibration may shrink a contrast of memberships. Beyond it, the estimates are too
# unsure for one matrix to describe.
_MOST_SOFTENING = 0.25


def calibrated(members: Members, assignment: ProportionalAssignment) -> ProportionalAssignment:
    """The memberships P as ``P C``, with the C that comes nearest to their average over the model's uncertainty.

    Memberships at the best-fitting estimates are a little too sure, which alone shrinks differences by several
    per cent in a survey of 1,000. Those of the bootstrap or a sampler are averages, and stay as they are.
    """
    if not assignment.shift.any():
        return assignment
    change = assignment.regression() @ assignment.shift
    softening = np.abs(np.linalg.eigvals(change)).max()
    if softening > _MOST_SOFTENING:
        text = (
            "The data barely determine some of the segments, so their differences may still be too small. "
            "Try fewer segments."
        )
        members.notes.append(Notice("partly_corrected", text))
        change *= _MOST_SOFTENING / softening
    membership = assignment.membership @ (np.eye(len(change)) + change)
    return replace(assignment, membership=membership, shift=np.zeros_like(assignment.shift))


def bch_correction(members: Members, assignment: ProportionalAssignment) -> Array | None:
    """The matrix that turns memberships into BCH weights; None if the segments cannot be told apart."""
    matrix = bch_matrix(assignment.membership, members.weights)
    if matrix is None:
        text = (
            "The answers cannot tell some of the segments apart, so the differences were not corrected for "
            "classification error and are too small. Fit fewer segments."
        )
        members.notes.append(Notice("not_corrected", text, severity="serious"))
    return matrix
