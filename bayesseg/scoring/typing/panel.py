"""The respondents that a tool learns from and is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array, fingerprint, scramble
from bayesseg.data.study import Study
from bayesseg.scoring.typing.questions import Question

# More would change no choice of questions, and an accuracy by less than 0.003.
MOST_RESPONDENTS = 30_000


@dataclass(frozen=True, eq=False)
class Panel:
    """Respondents one by one, in a random order that depends only on their answers and the seed.

    Attributes
    ----------
    positions
        Questions by respondents.
    membership
        Classes by respondents, from the full segmentation.
    joining
        Classes by segments.
    fitted_shares
        The segmentation's own shares of the classes, if these are the respondents it was fitted to.
    """

    questions: Sequence[Question]
    positions: Array
    membership: Array
    joining: Array
    weights: Array
    fitted_shares: Array | None = None

    @classmethod
    def of(
        cls, study: Study, questions: Sequence[Question], membership: Array, joining: Array, seed: int
    ) -> Self:
        weights = np.ones(len(study)) if study.weights is None else study.weights
        positions = [question.locate(study.people).astype(np.float32) for question in questions]
        content = (own.round(4) for own in (*positions, *membership.T, weights / weights.max()))
        order = scramble(fingerprint(content, len(study)) + np.uint64(seed)).argsort(kind="stable")
        order = order[weights[order] > 0]
        # A row with a frequency is that many people, who may fall in different folds.
        people = np.ones(len(study)) if study.frequency is None else np.ceil(study.frequency)
        ends, rng = people[order].cumsum(), np.random.default_rng([seed, 0])
        drawn = rng.choice(int(ends[-1]), min(int(ends[-1]), MOST_RESPONDENTS), replace=False)
        rows = order[ends.searchsorted(drawn, "right")]
        kept = np.array([own[rows] for own in positions], float).reshape(len(questions), len(rows))
        return cls(questions, kept, membership[rows].T.copy(), joining, weights[rows] / people[rows])

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Array | slice) -> Self:
        return replace(
            self,
            positions=self.positions[:, rows],
            membership=self.membership[:, rows],
            weights=self.weights[rows],
            fitted_shares=None,
        )

    @cached_property
    def evidence(self) -> Array:
        """The weights, scaled to add up to the number of equal-weight respondents that they are worth."""
        return self.weights * (self.weights.sum() / (self.weights @ self.weights))

    @cached_property
    def shares(self) -> Array:
        """Of the classes; none is zero, even in a fold that lacks a tiny class."""
        if self.fitted_shares is not None:
            return np.maximum(self.fitted_shares, 1e-12)
        counts = self.membership @ self.evidence + 1e-3
        return counts / counts.sum()

    @cached_property
    def segments(self) -> Array:
        """Segments by respondents."""
        return self.joining.T @ self.membership

    def folds(self, count: int) -> Array:
        """Each respondent's fold, with every segment dealt out evenly."""
        return self.segments.argmax(axis=0).argsort(kind="stable").argsort() % count

    def positions_of(self, question: Question) -> Array:
        return self.positions[self._numbers[question.name]]

    @cached_property
    def _numbers(self) -> dict[object, int]:
        return {question.name: number for number, question in enumerate(self.questions)}
