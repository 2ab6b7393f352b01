"""Merging a predictor's categories into groups, for many nodes and predictors at once."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.chaid.significance import COUNT, Test


@dataclass(frozen=True)
class Merger:
    """The rules of merging. Tallies are tables by categories by sums, with the missing category last."""

    metric: bool
    alpha: float
    min_child: int
    exhaustive: bool

    def merge(self, tallies: Array, ordered: Array) -> tuple[Array, Array]:
        """Each category's group (-1 where it is empty), and the log p-value of each table's groups.

        Where a table is `ordered`, only neighbours merge and the missing category is placed last.
        The log p-value is infinite where no groups are large enough.
        """
        floating = tallies[:, -1] * ordered[:, None]
        present = tallies[..., COUNT] > 0
        present[:, -1] &= ~ordered
        group, count = np.where(present, present.cumsum(axis=1) - 1, -1), present.sum(axis=1)
        # A table's groups are kept at the front, in order.
        packed = np.zeros((len(tallies), count.max(initial=1), tallies.shape[2]))
        packed[np.nonzero(present)[0], group[present]] = tallies[present]
        fewest = np.where(floating[:, COUNT] >= self.min_child, 1, 2)
        best_group, best = group.copy(), np.full(len(tallies), np.inf)

        def consider(at: Array) -> None:
            log_p, place = self._with_floating(packed[at], floating[at], count[at])
            better = log_p < best[at]
            at, place = at[better], place[better]
            best[at], best_group[at] = log_p[better], group[at]
            best_group[at, -1] = np.where(place >= 0, place, group[at, -1])

        for width in range(packed.shape[1], 1, -1):
            if self.exhaustive and (count == width).any():
                consider(np.flatnonzero(count == width))
            merging = (count == width) & (fewest < width)
            for neighbours in (True, False):
                if not len(at := np.flatnonzero(merging & (ordered == neighbours))):
                    continue
                for some in np.array_split(at, -(-len(at) * width**2 * packed.shape[2] // 2**22)):
                    some, first, second = self._next_pairs(packed[some, :width], some, neighbours)
                    packed[some, first] += packed[some, second]
                    kept = np.arange(width - 1) + (np.arange(width - 1) >= second[:, None])
                    packed[some, : width - 1] = packed[some[:, None], kept]
                    packed[some, width - 1] = 0
                    old, second = group[some], second[:, None]
                    group[some] = np.where(old == second, first[:, None], old - (old > second))
                    count[some] -= 1
        consider(np.arange(len(tallies)))
        return best_group, best

    def _next_pairs(self, groups: Array, at: Array, neighbours: bool) -> tuple[Array, Array, Array]:
        """Those of the tables `at` that merge again, and the two groups that each joins."""
        pairs, rows = _pairs(groups.shape[1], neighbours), np.arange(len(at))
        both = groups.transpose(1, 0, 2)[pairs]
        test = Test.of(both, self.metric)
        likeness = test.likeness()
        choice = likeness.argmax(axis=0)
        if self.exhaustive:
            return at, pairs[0, choice], pairs[1, choice]
        alike = test[choice, rows].log_p() > math.log(self.alpha)
        # Once all pairs differ, a group that is too small still joins the one most like it.
        small = (both[..., COUNT] < self.min_child).any(axis=0)
        choice = np.where(alike, choice, np.where(small, likeness, -np.inf).argmax(axis=0))
        again = alike | small.any(axis=0)
        return at[again], pairs[0, choice[again]], pairs[1, choice[again]]

    def _with_floating(self, groups: Array, floating: Array, count: Array) -> tuple[Array, Array]:
        """The log p-value with the floating category alone or in its likest group, and its group or -1."""
        groups = groups[:, : count.max(initial=1)].transpose(1, 0, 2)
        log_p, place = self._log_p(np.concatenate([groups, floating[None]])), np.full(len(count), -1)
        if len(at := np.flatnonzero(floating[:, COUNT])):
            groups, floating = groups[:, at], floating[at]
            likeness = Test.of(np.stack(np.broadcast_arrays(groups, floating)), self.metric).likeness()
            likest = np.where(groups[..., COUNT] > 0, likeness, -np.inf).argmax(axis=0)
            groups[likest, np.arange(len(at))] += floating
            joined = self._log_p(groups)
            place[at], log_p[at] = (
                np.where(joined < log_p[at], likest, count[at]),
                np.minimum(joined, log_p[at]),
            )
        return log_p, place

    def _log_p(self, groups: Array) -> Array:
        test, sizes = Test.of(groups, self.metric), groups[..., COUNT]
        usable = (test.df > 0) & ((sizes == 0) | (sizes >= self.min_child)).all(axis=0)
        return np.where(usable, test.log_p(), np.inf)


@cache
def _pairs(width: int, neighbours: bool) -> Array:
    return np.array([range(width - 1), range(1, width)] if neighbours else np.triu_indices(width, 1))
