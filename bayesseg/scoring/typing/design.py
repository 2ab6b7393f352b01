"""Choosing the tasks that add most to what is already known of a respondent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.questions import TaskQuestion
from bayesseg.scoring.typing.task_pool import TaskPool

# These bound the time of a search: tasks tried for a new slot and for an exchange, and rounds of exchanges.
_FINALISTS = 10
_EXCHANGE_FINALISTS = 30
_SWEEPS = 3


class PooledTask(NamedTuple):
    """A pool's number, and a task's position in that pool."""

    pool: int
    position: int


class ChosenTasks(NamedTuple):
    """Some tasks, and the accuracy expected of them."""

    tasks: tuple[PooledTask, ...]
    accuracy: float


def pairs_to_separate(joining: Array) -> Array:
    """The pairs of classes that end in different segments, of shape (2, pairs)."""
    return np.array(np.nonzero(np.triu(joining @ joining.T == 0)))


class TaskDesigner:
    """Simulates people whose `membership`, of shape (classes, people), is known before the first task.

    Tasks are screened by the Bhattacharyya bound on the error, and the best few are tried on these people. Two
    tasks share at most half their profiles wherever possible: a real person asked the same again adds little.
    """

    def __init__(self, pools: Sequence[TaskPool], membership: Array, joining: Array, seed: int) -> None:
        self._pools = pools
        self._membership = membership.astype(np.float32)
        self._seed = seed
        self._classes_of_segments = [np.flatnonzero(is_part) for is_part in joining.T]
        self._pairs = pairs_to_separate(joining)
        # Each person's true class, by inverting their membership at evenly spaced quantiles.
        people = membership.shape[1]
        quantiles = (np.arange(people) + 0.5) / people
        self._true_classes = (membership.cumsum(axis=0)[:-1] < quantiles).sum(axis=0)
        self._answers: dict[tuple[PooledTask, int], Array] = {}
        self._greedy = [ChosenTasks((), float((joining.T @ membership).max(axis=0).mean()))]

    def design(self, count: int, *, thorough: bool = False) -> ChosenTasks:
        """Tasks added greedily and then, if `thorough`, exchanged one at a time for better ones."""
        while len(self._greedy) <= count:
            tasks = self._greedy[-1].tasks
            self._greedy.append(self._with_best(tasks, len(tasks), _FINALISTS))
        design = self._greedy[count]
        if not thorough:
            return design
        for _ in range(_SWEEPS):
            before = design.tasks
            for slot in range(count):
                design = self._with_best(design.tasks, slot, _EXCHANGE_FINALISTS)
            if design.tasks == before:
                break
        return design

    def questions(self, design: ChosenTasks) -> list[tuple[TaskQuestion, Array]]:
        """The tasks with their points, numbered from 1, with each table's tasks together."""
        tasks = sorted(design.tasks, key=lambda task: task.pool)
        return [
            self._pools[task.pool].question(task.position, number, task.pool)
            for number, task in enumerate(tasks, 1)
        ]

    def _with_best(self, tasks: tuple[PooledTask, ...], slot: int, finalists: int) -> ChosenTasks:
        """The design with the best task in this slot, which may be a new one at the end."""
        others = {place: task for place, task in enumerate(tasks) if place != slot}
        membership = self._membership.copy()
        for place, task in others.items():
            membership *= self._likelihood(task, place)
            membership /= membership.sum(axis=0) + 1e-30
        incumbent = tasks[slot : slot + 1]
        trials = [*incumbent, *self._screened(membership, list(others.values()), finalists)]
        accuracies = [self._accuracy(membership, self._chances(task)) for task in trials]
        best = int(np.argmax(accuracies))
        return ChosenTasks((*tasks[:slot], trials[best], *tasks[slot + 1 :]), accuracies[best])

    def _screened(self, membership: Array, others: Sequence[PooledTask], finalists: int) -> list[PooledTask]:
        """From each pool, the tasks with the least bound on the error, among those least like the `others`.

        The bound is ``Σ_pairs (c, d) overlap_cd Σ_i sqrt(m_ci m_di)``, for memberships m.
        """
        root = np.sqrt(membership)
        confusability = (root @ root.T)[*self._pairs]
        likeness_by_pool = []
        for number, pool in enumerate(self._pools):
            to_each = [pool.likeness(task.position) for task in others if task.pool == number]
            likeness_by_pool.append(np.max([np.zeros(len(pool.tasks), np.int8), *to_each], axis=0))
        least_likeness = min(likeness.min() for likeness in likeness_by_pool)

        screened = []
        for number, (pool, likeness) in enumerate(zip(self._pools, likeness_by_pool, strict=True)):
            allowed = np.flatnonzero(likeness == least_likeness)
            if len(allowed):
                bound = (pool.overlap @ confusability)[allowed]
                lowest = bound.argpartition(min(finalists, len(allowed)) - 1)[:finalists]
                screened += [PooledTask(number, position) for position in sorted(allowed[lowest].tolist())]
        return screened

    def _chances(self, task: PooledTask) -> Array:
        return self._pools[task.pool].chances(task.position)

    def _likelihood(self, task: PooledTask, slot: int) -> Array:
        """The probability of the answer that each person gives, of shape (classes, people)."""
        chances = self._chances(task)
        if (task, slot) not in self._answers:
            # Common random numbers: every task in a slot meets the same luck.
            uniform = np.random.default_rng([self._seed, 2, slot]).random(len(self._true_classes))
            cumulative = chances.cumsum(axis=0)[:-1, self._true_classes]
            self._answers[task, slot] = (cumulative < uniform).sum(axis=0)
        return chances.T[:, self._answers[task, slot]]

    def _accuracy(self, membership: Array, chances: Array) -> float:
        """The people's mean of ``Σ_answers max_s P(answer, s)``: exact over the answers to this last task."""
        people = membership.shape[1]
        best = np.zeros((len(chances), people), np.float32)
        for classes in self._classes_of_segments:
            np.maximum(best, chances[:, classes] @ membership[classes], out=best)
        return float(best.sum()) / people
