"""The memberships that a profile is worked out from, and how the model's own uncertainty moves them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.analysis.members import Members
from bayesseg.base.arrays import Array
from bayesseg.results.probabilistic import Perturbed


@dataclass(frozen=True, eq=False)
class ProportionalAssignment:
    """People assigned to segments in proportion to their probabilities: the second of the three steps.

    Attributes
    ----------
    membership : ndarray, shape (people, segments)
    rows : ndarray of int, shape (rows,)
        A sample of the people.
    row_weights : ndarray, shape (rows,)
        Their weights, scaled up to stand for everyone.
    errors : ndarray, shape (moves, rows, segments)
        Errors in their memberships, whose products over the moves add up to the covariance that comes from
        the model's parameters. There are no moves where that does not matter.
    shift : ndarray, shape (rows, segments)
        What averaging over the parameters would add to their memberships; 0 if those are averages already.
    """

    membership: Array
    rows: Array
    row_weights: Array
    errors: Array
    shift: Array

    @classmethod
    def of(cls, members: Members, rows: Array, perturbed: Perturbed | None, *, by_answers: bool) -> Self:
        """`by_answers` leaves out what the covariates say."""
        membership = members.membership(by_answers=by_answers)
        weights = members.weights[rows] * (members.weights.sum() / members.weights[rows].sum())
        if perturbed is None:
            shape = len(rows), membership.shape[1]
            return cls(membership, rows, weights, np.empty((0, *shape)), np.zeros(shape))
        moved = members.moved_membership(perturbed, weights, by_answers=by_answers)
        return cls(membership, rows, weights, perturbed.errors(moved), perturbed.averaging_shift(moved))

    def regression(self) -> Array:
        """``(P' W P)⁻¹ P' W``, of shape (segments, rows): it takes values to their coefficients on P."""
        membership = self.membership[self.rows]
        weighted = membership.T * self.row_weights
        return np.linalg.pinv(weighted @ membership) @ weighted
