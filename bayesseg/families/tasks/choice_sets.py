"""The conditional logit over a block's distinct choice sets: their layout and probabilities.

Sets lie on the last axis of every array here, so that sums over the few places run along long rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array, fingerprint
from bayesseg.data.answers import Ragged
from bayesseg.families.backend import IMPOSSIBLE, NUMPY, Backend, Tensor
from bayesseg.families.tasks.information import Information, information_for
from bayesseg.families.tasks.picks import Picks, PicksPerSet
from bayesseg.families.tasks.standardisation import Standardisation


class ChoiceSets(NamedTuple):
    """The sets that a block's respondents picked from.

    Attributes
    ----------
    design : ndarray, shape (coefficients, places, sets)
        The standardised attributes x_tj of place j in set t, and 0 where the set lacks that place.
    padding : ndarray of shape (places, sets), or None
        Added to the utilities, it rules out the places that a set lacks.
    picks : PicksPerSet
    information : Information
    """

    design: Array
    padding: Array | None
    picks: PicksPerSet
    information: Information

    @property
    def n_cells(self) -> int:
        """The number of places times the number of sets."""
        return self.design[0].size

    @property
    def flat_design(self) -> Array:
        """The design, of shape (coefficients, cells)."""
        return self.design.reshape(len(self.design), self.n_cells)

    def probabilities(self, xp: Backend, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        """``p_tj = exp(x_tj' β) / Z_t`` of shape (..., places, sets), and ``ln Z_t`` of shape (..., sets)."""
        _, places, sets = self.design.shape
        utility = xp.reshape(xp.dot(coefficients, self.flat_design), 1, [places, sets])
        return xp.softmax(utility if self.padding is None else utility + self.padding, -2)

    def attribute_totals(self, counts: Array) -> Array:
        """``Σ_tj counts_tj · x_tj``, from shape (..., places, sets) to (..., coefficients)."""
        return NUMPY.dot(counts.reshape(*counts.shape[:-2], self.n_cells), self.flat_design.T)


class PickedCells(NamedTuple):
    """Each place that was picked: its position in the flattened (places, sets), who picked it and how often."""

    position: Array
    person: Array
    times: Array


def choice_sets(
    answers: Ragged, picks: list[Picks], standardisation: Standardisation, dtype: DTypeLike
) -> tuple[ChoiceSets, PickedCells]:
    """Find the distinct sets among the `picks` of these `answers`, and what was picked from them."""
    offered = np.concatenate([stage.offered for stage in picks])
    times = np.concatenate([stage.times for stage in picks])
    totals = times @ np.ones(times.shape[1])
    made = np.flatnonzero(totals)
    offered, times, totals = offered[made], times[made], totals[made]
    task = made % max(len(answers.answer), 1)
    person = answers.person[task]
    keys = fingerprint([answers.design_key[task], *offered.T], len(task))
    per_set, stored, set_number = PicksPerSet.of(keys, person, totals, len(answers), dtype)

    offered = offered[stored]
    design = standardisation.standardised(answers.design["x"][task[stored]]) * offered[..., None]
    design = np.ascontiguousarray(design.T, dtype)
    padding = None if offered.all() else np.where(offered.T, 0, IMPOSSIBLE).astype(dtype, order="C")
    information = information_for(design, offered.T, keys[stored].argsort())

    pick, place = np.nonzero(times)
    cells = PickedCells(
        place * len(stored) + set_number[pick], person[pick], times[pick, place].astype(float)
    )
    return ChoiceSets(design, padding, per_set, information), cells
