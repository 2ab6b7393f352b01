"""From some respondents to a scorecard of any length. Every fold of the cross-validation does all of it anew."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesseg.scoring.typing import adaptive
from bayesseg.scoring.typing.design import Designer
from bayesseg.scoring.typing.logit import Logit
from bayesseg.scoring.typing.panel import Panel
from bayesseg.scoring.typing.scorecard import Scorecard
from bayesseg.scoring.typing.subsets import SubsetSearch
from bayesseg.scoring.typing.task_pool import TaskPool
from bayesseg.stats.probabilities import softmax
from bayesseg.stats.sampling import systematic_sample

MOST_QUESTIONS = 50
# A mix is preferred to tasks alone, or to questions alone, unless that is more accurate by this much.
_MIX_MARGIN = 0.005
_FINALISTS = {False: 3, True: 16}
_SIMULATED = {False: 1000, True: 5000}


@dataclass(frozen=True)
class Brief:
    """What the user asked for.

    Attributes
    ----------
    length, longest
        The number of questions in the tool, and in the longest one whose accuracy is shown.
    forced
        The numbers of the survey questions that must be asked.
    new_tasks
        How many of the tool's questions are tasks; None for the best number.
    """

    length: int
    longest: int
    forced: tuple[int, ...]
    pools: Sequence[TaskPool]
    new_tasks: int | None
    seed: int

    @property
    def lengths(self) -> range:
        return range(max(len(self.forced), 1), self.longest + 1)

    @property
    def possible_tasks(self) -> int:
        return sum(len(pool.tasks) for pool in self.pools)


class Planner:
    """A fold keeps to the numbers of tasks of the `whole` panel's planner, so that it tests the same kind of tool."""

    def __init__(self, panel: Panel, brief: Brief, whole: "Planner | None" = None) -> None:
        self._panel, self._brief, self._whole = panel, brief, whole
        self._search, self._logit = SubsetSearch(panel, brief.forced), Logit(panel)
        self._surveys: dict[tuple[int, bool], Scorecard] = {}
        self._designers: dict[tuple[int, bool], Designer] = {}

    def scorecard(self, length: int, *, final: bool = False) -> Scorecard:
        """The search is deepest at the length that was asked for."""
        thorough, count = length == self._brief.length, self._task_count(length)
        card = self._survey(length - count, thorough, final)
        if not count:
            return card
        designer = self._designer(length - count, thorough)
        return card.adding(designer.questions(designer.design(count, thorough=thorough)))

    def bank(self) -> Scorecard:
        """The questions and tasks among which an adaptive interview chooses."""
        brief = self._brief
        wanted = min(max(3 * brief.length, brief.longest), MOST_QUESTIONS)
        forced, survey = len(brief.forced), len(self._search.pool)
        tasks = max(wanted - survey, wanted // 2) if brief.new_tasks is None else brief.new_tasks
        tasks = min(tasks, brief.possible_tasks, MOST_QUESTIONS - forced)
        size = min(survey, max(wanted - tasks, forced))
        designer = self._designer(forced, False) if tasks else None
        designed = designer.questions(designer.design(tasks)) if designer else []
        return adaptive.bank(self._panel, self._search.best(size, 1), designed, brief.length, forced)

    def _task_count(self, length: int) -> int:
        if self._whole is not None:
            return self._whole._task_count(length)
        brief = self._brief
        least = max(length - len(self._search.pool), 0)
        most = min(length - len(brief.forced), brief.possible_tasks)
        if brief.new_tasks is not None:
            return min(max(round(brief.new_tasks * length / brief.length), least), most)
        if least == most:
            return least

        def merit(count: int) -> float:
            accuracy = self._designer(length - count, False).design(count).accuracy
            return accuracy + _MIX_MARGIN * (0 < count < length)

        return max(range(least, most + 1), key=merit)

    def _survey(self, size: int, thorough: bool, final: bool = False) -> Scorecard:
        if final or (size, thorough) not in self._surveys:
            subset = self._search.best(size, _FINALISTS[thorough])
            self._surveys[size, thorough] = self._logit.scorecard(subset, final=final)
        return self._surveys[size, thorough]

    def _designer(self, size: int, thorough: bool) -> Designer:
        """For tasks that follow the best survey questions of this number."""
        if (size, thorough) not in self._designers:
            panel, card, people = self._panel, self._survey(size, thorough), _SIMULATED[thorough]
            rng = np.random.default_rng([self._brief.seed, 1])
            rows = rng.permutation(systematic_sample(panel.weights, people))
            scores = card.scores((panel.positions_of(each)[rows] for each in card.questions), people)
            self._designers[size, thorough] = Designer(
                self._brief.pools, softmax(scores), panel.joining, self._brief.seed
            )
        return self._designers[size, thorough]
