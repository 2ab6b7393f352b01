"""Picks from sets, the form that every kind of task is reduced to, and who made them."""

from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array, runs
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence


class Picks(NamedTuple):
    """At most one set from each task, in which a place is picked in proportion to ``exp(sign · utility)``.

    `offered` and `times` are tasks by places. A task whose `times` are all zero has no such pick.
    """

    offered: Array
    times: Array
    sign: int = 1


class Exposure(NamedTuple):
    """How many picks each respondent made from each of a block's sets.

    Sets that repeat are stored once, and `picks` is sets by respondents. Where few repeat, `own` is true:
    the sets lie in rounds of one per respondent, and `picks` is rounds by respondents.
    """

    picks: Matrix
    own: bool

    @classmethod
    def of(
        cls, keys: Array, person: Array, picks: Array, people: int, dtype: type
    ) -> tuple[Self, Array, Array]:
        """From each set's fingerprint. Also gives the sets to store, and each set's position among them."""
        _, stored, position = np.unique(keys, return_index=True, return_inverse=True)
        lengths = np.bincount(person, minlength=people)
        rounds = lengths.max(initial=0)
        if not 0 < rounds * people <= 1.5 * len(stored):
            return (
                cls(incidence(position, person, (len(stored), people), dtype, picks), False),
                stored,
                position,
            )
        order = person.argsort(kind="stable")
        position[order] = runs(np.zeros_like(lengths), lengths) * people + person[order]
        # A round that a respondent lacks holds somebody else's set, with no picks.
        made: Array = np.zeros(rounds * people, dtype)
        stored = np.resize(stored, len(made))
        stored[position], made[position] = np.arange(len(keys)), picks
        return cls(made.reshape(rounds, people), True), stored, position

    def by_person(self, xp: Backend, per_set: Tensor) -> Tensor:
        """Each respondent's total over their picks."""
        if not self.own:
            return xp.dot(per_set, self.picks)
        return (xp.reshape(per_set, 1, self.picks.shape) * self.picks).sum(axis=-2)

    def by_set(self, per_person: Array) -> Array:
        """Each set's total over the picks made from it."""
        if not self.own:
            return NUMPY.dot(per_person, self.picks.T)
        return (per_person[..., None, :] * self.picks).reshape(*per_person.shape[:-1], self.picks.size)


def logit(utility: Array, offered: Array) -> Array:
    """Pick probabilities along the last axis; all zero where nothing is offered."""
    return NUMPY.softmax(np.where(offered, utility, -1e300), -1)[0] * offered


def draw_pick(utility: Array, offered: Array, rng: np.random.Generator) -> Array:
    """One-hot picks from a logit over the offered places of each task."""
    pick = np.where(offered, utility + rng.gumbel(size=utility.shape), -np.inf).argmax(axis=1)
    return (np.arange(utility.shape[1]) == pick[:, None]) & offered


def last_place(like: Array) -> Array:
    """Marks the place that a follow-up question adds to every task: the None or the anchor."""
    return np.arange(like.shape[1]) == like.shape[1] - 1
