"""Picks from sets, the form that every kind of task is reduced to, and who made them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array, runs
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence

# A layout in rounds needs no sparse product, which makes up for storing this many times the distinct sets.
_MOST_PADDING = 1.5


class Picks(NamedTuple):
    """At most one set from each task, from which place j is picked with ``P(j) ∝ exp(sign · utility_j)``.

    Attributes
    ----------
    offered : ndarray of bool, shape (tasks, places)
        The set.
    times : ndarray, shape (tasks, places)
        How often each place was picked. A task with only zeros has no such pick.
    sign : int
        1 for a pick of the best, and -1 for one of the worst.
    """

    offered: Array
    times: Array
    sign: int = 1


class PicksPerSet(NamedTuple):
    """``N_it``, the number of picks that respondent i made from set t, in the faster of two layouts.

    Attributes
    ----------
    counts : matrix
        Usually of shape (sets, respondents), with a set that many respondents saw stored once.
    in_rounds : bool
        True where few sets repeat. Set ``r · respondents + i`` is then the r-th of respondent i and of nobody
        else, and `counts` has shape (rounds, respondents).
    """

    counts: Matrix
    in_rounds: bool

    @classmethod
    def of(
        cls, keys: Array, person: Array, counts: Array, people: int, dtype: DTypeLike
    ) -> tuple[Self, Array, Array]:
        """Lay out the sets that were picked from, given each one's fingerprint, respondent and picks.

        Returns
        -------
        PicksPerSet
        stored : ndarray of int, shape (sets,)
            Which of the given sets to store, in order.
        position : ndarray of int, shaped like `keys`
            Where each given set is among those stored.
        """
        _, stored, position = np.unique(keys, return_index=True, return_inverse=True)
        lengths = np.bincount(person, minlength=people)
        rounds = lengths.max(initial=0)
        if not 0 < rounds * people <= _MOST_PADDING * len(stored):
            matrix = incidence(position, person, (len(stored), people), dtype, counts)
            return cls(matrix, in_rounds=False), stored, position
        order = person.argsort(kind="stable")
        round_number = runs(np.zeros_like(lengths), lengths)
        position[order] = round_number * people + person[order]
        # A round that a respondent lacks holds somebody else's set, with no picks.
        stored = np.resize(stored, rounds * people)
        stored[position] = np.arange(len(keys))
        padded: Array = np.zeros(rounds * people, dtype)
        padded[position] = counts
        return cls(padded.reshape(rounds, people), in_rounds=True), stored, position

    def by_person(self, xp: Backend, per_set: Tensor) -> Tensor:
        """``Σ_t N_it · per_set_t``, from shape (..., sets) to (..., respondents)."""
        if not self.in_rounds:
            return xp.dot(per_set, self.counts)
        return (xp.reshape(per_set, 1, self.counts.shape) * self.counts).sum(axis=-2)

    def by_set(self, per_person: Array) -> Array:
        """``Σ_i N_it · per_person_i``, from shape (..., respondents) to (..., sets)."""
        if not self.in_rounds:
            return NUMPY.dot(per_person, self.counts.T)
        return (per_person[..., None, :] * self.counts).reshape(*per_person.shape[:-1], self.counts.size)


def logit(utility: Array, offered: Array) -> Array:
    """The MNL probabilities ``exp(v_j) / Σ_offered exp(v)`` on the last axis, and 0 for what is not offered."""
    return NUMPY.softmax(np.where(offered, utility, -1e300), -1)[0] * offered


def draw_pick(utility: Array, offered: Array, rng: np.random.Generator) -> Array:
    """Draw from the `logit` by adding Gumbel errors. The result is one-hot, of shape (tasks, places)."""
    pick = np.where(offered, utility + rng.gumbel(size=utility.shape), -np.inf).argmax(axis=1)
    return (np.arange(utility.shape[1]) == pick[:, None]) & offered


def last_place(like: Array) -> Array:
    """Mark the place that a follow-up question adds to every task: the None or the anchor."""
    return np.arange(like.shape[1]) == like.shape[1] - 1
