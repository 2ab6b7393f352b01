"""What the parts that model picks among the rows of a task share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesseg.data.answers import Ragged
from bayesseg.data.arrays import Array, Name
from bayesseg.data.study import Study
from bayesseg.families.backend import Matrix, incidence
from bayesseg.families.contract import Params, Part, Priors


@dataclass(frozen=True, eq=False)
class LogitPart(Part):
    """One vector of utilities per segment, named `parameter`, with a score and curvature as statistics."""

    parameter: ClassVar[str]

    table: str | None
    task: Name

    @property
    @abstractmethod
    def design_columns(self) -> tuple[Name, ...]:
        """The columns that say what a task showed."""

    @abstractmethod
    def answer_columns(self, answer: Array) -> dict[Name, Array]:
        """The answers, one per row, as the columns they were read from."""

    @property
    def task_columns(self) -> tuple[Name, ...]:
        return (self.task, *self.design_columns, *self.answer_columns(np.empty(0)))

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        name = self.parameter
        return {name: priors[name].newton(params[name], statistics["score"], statistics["curvature"])}

    def gradient(self, params: Params, statistics: Params) -> Params:
        return {self.parameter: statistics["score"]}

    def decode_tasks(self, answers: Ragged, study: Study) -> dict[str, tuple[pd.DataFrame, Array]]:
        name = self.table or next(iter(study.task_frames))
        shown = answers.design["rows"] >= 0
        rows = answers.design["rows"][shown]
        person = np.broadcast_to(answers.person[:, None], shown.shape)[shown]
        order = np.lexsort((rows, person))
        frame = study.task_frames[name][[self.task, *self.design_columns]].iloc[rows[order]]
        for column, values in self.answer_columns(answers.answer[shown][order]).items():
            frame[column] = values
        return {name: (frame, person[order])}

    def _labelled(self, variable: Name) -> Name:
        """Tells apart the same attribute or item column in two named tables."""
        return variable if self.table is None else f"{self.table}: {variable}"


def distinct_tasks(
    keys: Array, person: Array, people: int, dtype: Any, picks: Any = 1
) -> tuple[Array, Matrix]:
    """Where each distinct task first occurs, and how many picks each respondent made in it."""
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return first, incidence(which, person, (len(first), people), dtype, picks)


def no_tasks(people: int, **design: Array) -> Ragged:
    """The answers of people scored without their task table."""
    return Ragged(np.zeros(people, int), np.zeros(0, np.uint64), design, np.zeros((0, 1)))


def gumbel_pick(utility: Array, allowed: Array, rng: np.random.Generator) -> Array:
    """One-hot picks from a logit over the allowed places of each task."""
    pick = np.where(allowed, utility + rng.gumbel(size=utility.shape), -np.inf).argmax(axis=1)
    return (np.arange(utility.shape[1]) == pick[:, None]) & allowed
