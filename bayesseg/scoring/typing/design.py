"""Choosing the tasks that add most to what is already known of a respondent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.questions import Task
from bayesseg.scoring.typing.task_pool import TaskPool

_FINALISTS = 10
_SWEEPS = 3


class Design(NamedTuple):
    """Tasks, each as a pool's number and a position in that pool, and the accuracy expected of them."""

    tasks: tuple[tuple[int, int], ...]
    accuracy: float


def telling_pairs(joining: Array) -> Array:
    """The two classes of each pair that ends in different segments."""
    return np.array(np.nonzero(np.triu(joining @ joining.T == 0)))


class Designer:
    """Simulates people of whom `belief` (classes by people) is known before the first task.

    Tasks are screened by a bound on the error, and the best few are tried on these people. Two tasks share
    at most half their profiles wherever possible: a real person asked the same again would add little.
    """

    def __init__(self, pools: Sequence[TaskPool], belief: Array, joining: Array, seed: int) -> None:
        self._pools, self._belief, self._seed = pools, belief.astype(np.float32), seed
        self._segments, self._pairs = [np.flatnonzero(own) for own in joining.T], telling_pairs(joining)
        people = belief.shape[1]
        self._classes = (belief.cumsum(axis=0)[:-1] < (np.arange(people) + 0.5) / people).sum(axis=0)
        self._answers: dict[tuple[tuple[int, int], int], Array] = {}
        self._greedy = [Design((), float((joining.T @ belief).max(axis=0).mean()))]

    def design(self, count: int, *, thorough: bool = False) -> Design:
        """Tasks added one at a time and, if `thorough`, exchanged for better ones."""
        while len(self._greedy) <= count:
            tasks = self._greedy[-1].tasks
            self._greedy.append(self._with_best(tasks, len(tasks), _FINALISTS))
        design = self._greedy[count]
        for _ in range(_SWEEPS * thorough):
            before = design.tasks
            for slot in range(count):
                design = self._with_best(design.tasks, slot, 3 * _FINALISTS)
            if design.tasks == before:
                break
        return design

    def questions(self, design: Design) -> list[tuple[Task, Array]]:
        """Numbered from 1, with each table's tasks together."""
        tasks = sorted(design.tasks, key=lambda task: task[0])
        return [self._pools[pool].question(task, n, pool) for n, (pool, task) in enumerate(tasks, 1)]

    def _with_best(self, tasks: tuple[tuple[int, int], ...], slot: int, finalists: int) -> Design:
        """With the best task in this slot, which may be a new one at the end."""
        others = [(i, task) for i, task in enumerate(tasks) if i != slot]
        belief = self._belief.copy()
        for i, task in others:
            belief *= self._likelihood(task, i)
            belief /= belief.sum(axis=0) + 1e-30
        root = np.sqrt(belief)
        confusion = (root @ root.T)[*self._pairs]
        tiers, trials = [], list(tasks[slot : slot + 1])
        for number, pool in enumerate(self._pools):
            likeness = [pool.likeness(task) for _, (own, task) in others if own == number]
            tiers.append(np.max([np.zeros(len(pool.tasks), np.int8), *likeness], axis=0))
        allowed = min(tier.min() for tier in tiers)
        for number, (pool, tier) in enumerate(zip(self._pools, tiers, strict=True)):
            free = np.flatnonzero(tier == allowed)
            bound = (pool.overlap @ confusion)[free]
            best = free[bound.argpartition(min(finalists, len(free)) - 1)[:finalists]] if len(free) else free
            trials += [(number, task) for task in sorted(best.tolist())]
        accuracy = [self._accuracy(belief, self._pools[pool].chances(task)) for pool, task in trials]
        chosen = int(np.argmax(accuracy))
        return Design((*tasks[:slot], trials[chosen], *tasks[slot + 1 :]), accuracy[chosen])

    def _likelihood(self, task: tuple[int, int], slot: int) -> Array:
        """Classes by people: the probability of the answer that each person gives."""
        chances = self._pools[task[0]].chances(task[1])
        if (task, slot) not in self._answers:
            noise = np.random.default_rng([self._seed, 2, slot]).random(len(self._classes))
            self._answers[task, slot] = (chances.cumsum(axis=0)[:-1, self._classes] < noise).sum(axis=0)
        return chances.T[:, self._answers[task, slot]]

    def _accuracy(self, belief: Array, chances: Array) -> float:
        """Exact over the answers to this last task."""
        best = np.zeros((len(chances), belief.shape[1]), np.float32)
        for own in self._segments:
            np.maximum(best, chances[:, own] @ belief[own], out=best)
        return float(best.sum()) / belief.shape[1]
