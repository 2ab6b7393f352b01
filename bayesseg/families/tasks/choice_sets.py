"""The conditional logit over a block's distinct choice sets: its probabilities and information.

Sets lie on the last axis of every array here, so that sums over the few places run along long rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array, fingerprint
from bayesseg.data.answers import Ragged
from bayesseg.families.backend import IMPOSSIBLE, NUMPY, Backend, Tensor
from bayesseg.families.tasks.picks import Picks, PicksPerSet
from bayesseg.families.tasks.standardisation import Standardisation

# The sample of sets behind the information has several sets per coefficient, so that it has full rank. It is
# doubled until each column shows this share of its mean square, since too little information makes a step
# overshoot. None of the three moves the optimum, which depends on the score alone.
_FEWEST_SAMPLED = 64
_SAMPLED_PER_COEFFICIENT = 6
_LEAST_VARIATION = 0.6


class ChoiceSets(NamedTuple):
    """The sets that a block's respondents picked from.

    Attributes
    ----------
    design : ndarray, shape (coefficients, places, sets)
        The standardised attributes x_tj of place j in set t, and 0 where the set lacks that place.
    padding : ndarray of shape (places, sets), or None
        Added to the utilities, it rules out the places that a set lacks.
    picks : PicksPerSet
    sampled : ndarray of int, or None
        The few sets from which the information is estimated; None for all.
    sampled_design : ndarray, shape (coefficients, places, sampled sets)
    """

    design: Array
    padding: Array | None
    picks: PicksPerSet
    sampled: Array | None
    sampled_design: Array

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

    def information(self, probability: Array, picks: Array) -> Array:
        """``Σ_t N_t (Σ_j p_tj x_tj x_tj' - m_t m_t')``, with ``m_t = Σ_j p_tj x_tj``.

        `picks` is N, of shape (..., sets), and the result has shape (..., coefficients, coefficients).
        Where sets are sampled, all the picks are dealt evenly over the sample.
        """
        if self.sampled is not None:
            probability = probability.take(self.sampled, axis=-1)
            picks = picks.sum(axis=-1, keepdims=True) / len(self.sampled)
        x = self.sampled_design
        flat = x.reshape(len(x), x[0].size)
        root = np.sqrt(picks)[..., None, :]
        weighted = (probability * root)[..., None, :, :] * x  # √N p x
        mean = weighted.sum(axis=-2)  # √N m
        weighted *= root[..., None, :]  # N p x
        return NUMPY.dot(weighted.reshape(*picks.shape[:-1], *flat.shape), flat.T) - mean @ mean.mT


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
    sampled = _representative(design, keys[stored].argsort())
    sampled_design = design if sampled is None else design.take(sampled, axis=-1)

    pick, place = np.nonzero(times)
    cells = PickedCells(
        place * len(stored) + set_number[pick], person[pick], times[pick, place].astype(float)
    )
    return ChoiceSets(design, padding, per_set, sampled, sampled_design), cells


def _representative(design: Array, shuffled: Array) -> Array | None:
    """Enough sets, from a `shuffled` order, to show every attribute's variation; None if that takes them all.

    A Newton step needs the exact score but only a rough information, which would otherwise cost the most.
    """
    variation = np.einsum("cps,cps->cs", design, design)
    count = max(_FEWEST_SAMPLED, _SAMPLED_PER_COEFFICIENT * len(design))
    while count < len(shuffled):
        sampled = shuffled[:count]
        if (variation[:, sampled].mean(axis=1) >= _LEAST_VARIATION * variation.mean(axis=1)).all():
            return sampled
        count *= 2
    return None
