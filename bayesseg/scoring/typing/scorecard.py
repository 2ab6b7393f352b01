"""The one scoring rule that Python, the workbook and the SQL all evaluate."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.record import Saved
from bayesseg.scoring.typing.questions import Question, Task, looked_up
from bayesseg.stats.probabilities import softmax


@dataclass(frozen=True, eq=False)
class Scorecard(Saved, kind="scorecard"):
    """Each class starts at the log of its share, and each answer adds points. A softmax follows.

    The classes are the segments as they were before any merge.

    Attributes
    ----------
    points
        For each question, rows by classes. Row 0 is no answer, which adds nothing.
    joining
        Classes by segments.
    chances
        Only in an adaptive tool: like `points`, the probability of each answer in each class.
    """

    questions: tuple[Question, ...]
    points: tuple[Array, ...]
    start: Array
    joining: Array
    chances: tuple[Array, ...] = ()

    @property
    def tasks(self) -> list[Task]:
        return [question for question in self.questions if isinstance(question, Task)]

    @property
    def survey(self) -> list[Question]:
        return [question for question in self.questions if not isinstance(question, Task)]

    def scores(self, positions: Iterable[Array | None], people: int) -> Array:
        """Classes by respondents, from each question's positions or None if it was not asked."""
        scores = np.repeat(self.start[:, None], people, axis=1)
        for points, own in zip(self.points, positions, strict=True):
            if own is not None:
                scores += looked_up(points, own)
        return scores

    def probabilities(self, scores: Array) -> Array:
        """Segments by respondents."""
        return self.joining.T @ softmax(scores)

    def adding(self, additions: Iterable[tuple[Question, Array]]) -> Self:
        pairs = [*zip(self.questions, self.points, strict=True), *additions]
        return replace(self, questions=tuple(q for q, _ in pairs), points=tuple(p for _, p in pairs))


def centred(points: Array) -> Array:
    """The same evidence, with each row averaging zero."""
    return points - points.mean(axis=1, keepdims=True)
