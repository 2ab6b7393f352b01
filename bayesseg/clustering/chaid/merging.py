"""Merging a predictor's categories into groups, for many nodes and predictors at once.

A *table* is one predictor in one node: a tally (see `significance`) for each category, the missing one last.
Where the categories are ordered, the missing one *floats*: it stays out of the merging, and is placed at the end.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.chaid.significance import COUNT, HomogeneityTest

# Tables times pairs of groups times sums held at once.
_BATCH = 2**22


@dataclass(frozen=True, eq=False)
class _Groupings:
    """The groups of many tables, which change as they are merged.

    Attributes
    ----------
    group : ndarray of int, shape (tables, categories)
        Each category's group; -1 if it is empty or floats.
    n_groups : ndarray of int, shape (tables,)
    tallies : ndarray, shape (tables, groups, sums)
        A table's groups are kept at the front, in order.
    floating : ndarray, shape (tables, sums)
        The tally of the floating category; zero if there is none.
    """

    group: Array
    n_groups: Array
    tallies: Array
    floating: Array

    @classmethod
    def unmerged(cls, tables: Array, ordered: Array) -> Self:
        present = tables[..., COUNT] > 0
        present[:, -1] &= ~ordered
        group = np.where(present, present.cumsum(axis=1) - 1, -1)
        n_groups = present.sum(axis=1)
        tallies = np.zeros((len(tables), n_groups.max(initial=1), tables.shape[2]))
        tallies[np.nonzero(present)[0], group[present]] = tables[present]
        return cls(group, n_groups, tallies, np.where(ordered[:, None], tables[:, -1], 0))

    def join(self, tables: Array, first: Array, second: Array, n_groups: int) -> None:
        """In these `tables`, which have `n_groups`, add the group `second` to `first` and close the gap."""
        self.tallies[tables, first] += self.tallies[tables, second]
        places = np.arange(n_groups - 1)
        remaining = np.where(places >= second[:, None], places + 1, places)
        self.tallies[tables, : n_groups - 1] = self.tallies[tables[:, None], remaining]
        self.tallies[tables, n_groups - 1] = 0
        group = self.group[tables]
        moved_up = np.where(group > second[:, None], group - 1, group)
        self.group[tables] = np.where(group == second[:, None], first[:, None], moved_up)
        self.n_groups[tables] -= 1


@dataclass(frozen=True)
class CategoryMerger:
    """The rules of merging, with the options of `Chaid`. `metric` says whether the target is a number."""

    metric: bool
    alpha: float
    min_child: int
    exhaustive: bool

    def merge(self, tables: Array, ordered: Array) -> tuple[Array, Array]:
        """Join the most similar pair of groups until all differ or, if `exhaustive`, keep the best stage.

        Parameters
        ----------
        tables : ndarray, shape (tables, categories, sums)
        ordered : ndarray of bool, shape (tables,)
            Where only neighbours may merge.

        Returns
        -------
        group : ndarray of int, shape (tables, categories)
            Each category's group; -1 where it is empty.
        log_p : ndarray, shape (tables,)
            Infinite where no grouping has large enough groups.
        """
        groupings = _Groupings.unmerged(tables, ordered)
        # A floating category that is large enough can be the second group.
        fewest_groups = np.where(groupings.floating[:, COUNT] >= self.min_child, 1, 2)
        best_group = groupings.group.copy()
        best_log_p = np.full(len(tables), np.inf)

        def keep_if_best(which: Array) -> None:
            log_p, floating_group = self._place_floating(groupings, which)
            better = log_p < best_log_p[which]
            which = which[better]
            floating_group = floating_group[better]
            best_log_p[which] = log_p[better]
            best_group[which] = groupings.group[which]
            best_group[which, -1] = np.where(floating_group >= 0, floating_group, groupings.group[which, -1])

        for n_groups in range(groupings.tallies.shape[1], 1, -1):
            at_this_stage = groupings.n_groups == n_groups
            if self.exhaustive and at_this_stage.any():
                keep_if_best(np.flatnonzero(at_this_stage))
            may_merge = at_this_stage & (fewest_groups < n_groups)
            self._merge_once(groupings, np.flatnonzero(may_merge & ordered), n_groups, neighbours=True)
            self._merge_once(groupings, np.flatnonzero(may_merge & ~ordered), n_groups, neighbours=False)
        keep_if_best(np.arange(len(tables)))
        return best_group, best_log_p

    def _merge_once(self, groupings: _Groupings, which: Array, n_groups: int, *, neighbours: bool) -> None:
        """Join one pair in each of the tables `which`, unless its merging is over."""
        if not len(which):
            return
        n_batches = math.ceil(len(which) * n_groups**2 * groupings.tallies.shape[2] / _BATCH)
        pairs = _pairs(n_groups, neighbours)
        for batch in np.array_split(which, n_batches):
            pair_tallies = groupings.tallies[batch, :n_groups].transpose(1, 0, 2)[pairs]
            choice, merges = self._choose_pair(pair_tallies)
            first, second = pairs[:, choice[merges]]
            groupings.join(batch[merges], first, second, n_groups)

    def _choose_pair(self, pair_tallies: Array) -> tuple[Array, Array]:
        """From shape (2, pairs, tables, sums): the pair that each table would join, and whether it does."""
        test = HomogeneityTest.of(pair_tallies, self.metric)
        similarity = test.similarity()
        most_similar = similarity.argmax(axis=0)
        if self.exhaustive:
            return most_similar, np.ones(len(most_similar), bool)
        alike = test[most_similar, np.arange(len(most_similar))].log_p() > math.log(self.alpha)
        # Once all pairs differ, a group that is too small still joins the one most like it.
        has_small = (pair_tallies[..., COUNT] < self.min_child).any(axis=0)
        with_small = np.where(has_small, similarity, -np.inf).argmax(axis=0)
        return np.where(alike, most_similar, with_small), alike | has_small.any(axis=0)

    def _place_floating(self, groupings: _Groupings, which: Array) -> tuple[Array, Array]:
        """Leave the floating category alone or add it to the most similar group, whichever is more significant.

        Returns, for the tables `which`, the log p-value and the floating category's group, or -1 for none.
        """
        n_groups = groupings.n_groups[which]
        floating = groupings.floating[which]
        groups = groupings.tallies[which, : n_groups.max(initial=1)].transpose(1, 0, 2)
        log_p = self._log_p(np.concatenate([groups, floating[None]]))
        floating_group = np.full(len(which), -1)
        with_gaps = np.flatnonzero(floating[:, COUNT])
        if len(with_gaps):
            groups, floating = groups[:, with_gaps], floating[with_gaps]
            pair_tallies = np.stack(np.broadcast_arrays(groups, floating))
            similarity = HomogeneityTest.of(pair_tallies, self.metric).similarity()
            most_similar = np.where(groups[..., COUNT] > 0, similarity, -np.inf).argmax(axis=0)
            groups[most_similar, np.arange(len(with_gaps))] += floating
            joined = self._log_p(groups)
            alone = log_p[with_gaps]
            floating_group[with_gaps] = np.where(joined < alone, most_similar, n_groups[with_gaps])
            log_p[with_gaps] = np.minimum(joined, alone)
        return log_p, floating_group

    def _log_p(self, groups: Array) -> Array:
        """For groups of shape (groups, tables, sums); infinite where they make no split, or one is too small."""
        test = HomogeneityTest.of(groups, self.metric)
        counts = groups[..., COUNT]
        large_enough = ((counts == 0) | (counts >= self.min_child)).all(axis=0)
        return np.where((test.df > 0) & large_enough, test.log_p(), np.inf)


@cache
def _pairs(n_groups: int, neighbours: bool) -> Array:
    """The pairs of groups that may merge, shape (2, pairs), the lower first."""
    if neighbours:
        return np.array([range(n_groups - 1), range(1, n_groups)])
    return np.array(np.triu_indices(n_groups, 1))
