"""Adaptive interviews: each next question is the one that the answers so far make most telling."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.panel import TypingPanel
from bayesseg.scoring.typing.questions import ClosedQuestion, Question, TaskQuestion, looked_up, row_totals
from bayesseg.scoring.typing.scorecard import Scorecard, centred
from bayesseg.stats.probabilities import softmax

# Gains this close are a tie, which the earlier question wins: in the workbook too.
GAIN_DIGITS = 9
# A gain lies between 0 and 1, so these put a forced question first and one that was asked last.
FORCED_GAIN = 2
ASKED_GAIN = -1
# The factors on the points that calibration tries, and the respondents that suffice to choose one.
_TEMPERING = np.geomspace(0.25, 2, 25)
_MOST_CALIBRATED = 2000


def question_bank(
    panel: TypingPanel,
    subset: Sequence[int],
    tasks: Sequence[tuple[TaskQuestion, Array]],
    length: int,
    forced: int,
) -> Scorecard:
    """A scorecard by naive Bayes, ``points = ln P(answer | class)``, which holds whichever questions are asked.

    Where questions overlap in what they tell it is too sure, so the survey's points are scaled to fit.
    """
    questions = tuple(panel.questions[number] for number in subset)
    chances = tuple(_answer_probabilities(panel, question) for question in questions)
    points = tuple(map(_log_likelihood_points, chances))
    card = Scorecard(questions, points, np.log(panel.shares), panel.joining, chances)
    if questions:
        factor = _tempering(card, panel.take(slice(_MOST_CALIBRATED)), subset, length, forced)
        card = replace(card, points=tuple(factor * table for table in points))
    card = card.adding(tasks)
    task_chances = (np.tensordot(task.world_shares, task.chances, 1) for task, _ in tasks)
    return replace(card, questions=tuple(map(_skippable, card.questions)), chances=(*chances, *task_chances))


def next_questions(card: Scorecard, scores: Array, asked: Array, forced: int) -> Array:
    """Each respondent's question with the greatest gain, ``Σ_answers P(answer) Σ_s P(s | answer)²``.

    That is the least expected Gini impurity of the segments. The first `forced` questions come before any other.

    Parameters
    ----------
    scores : ndarray, shape (classes, respondents)
    asked : ndarray of bool, shape (questions, respondents)

    Returns
    -------
    ndarray of int, shape (respondents,)
    """
    membership = softmax(scores)
    gains = np.empty(asked.shape)
    for number, chances in enumerate(card.chances):
        joint_squares = sum(
            (chances[:, classes] @ membership[classes]) ** 2 for classes in card.joining.T > 0
        )
        gains[number] = (joint_squares / np.maximum(chances @ membership, 1e-300)).sum(axis=0)
    gains[:forced] = FORCED_GAIN
    return np.where(asked, ASKED_GAIN, gains.round(GAIN_DIGITS)).argmax(axis=0)


def interviews(card: Scorecard, positions: Array, longest: int, forced: int) -> Iterator[Array]:
    """The scores, of shape (classes, people), after each question. One that is skipped counts as asked.

    `positions`, of shape (questions, people), are the answers that they would give.
    """
    people = positions.shape[1]
    scores = np.repeat(card.start[:, None], people, axis=1)
    asked = np.zeros(positions.shape, bool)
    for _ in range(longest):
        chosen = next_questions(card, scores, asked, forced)
        asked[chosen, np.arange(people)] = True
        scores = scores.copy()
        for number in np.unique(chosen):
            who = chosen == number
            scores[:, who] += looked_up(card.points[number], positions[number, who])
        yield scores


def _answer_probabilities(panel: TypingPanel, question: Question) -> Array:
    """``P(answer | class)``, of shape (rows, classes), smoothed by one respondent who answers as everyone does."""
    amounts = panel.membership * panel.effective_weights
    counts = row_totals(panel.positions_of(question), len(question.labels) + 1, amounts)
    overall = counts[1:].sum(axis=1, keepdims=True) + 0.5
    counts[0] = 0
    counts[1:] += overall / overall.sum()
    return counts / counts.sum(axis=0)


def _log_likelihood_points(chances: Array) -> Array:
    no_answer = np.ones(chances.shape[1])
    return centred(np.log(np.vstack([no_answer, chances[1:]])))


def _tempering(card: Scorecard, panel: TypingPanel, subset: Sequence[int], length: int, forced: int) -> float:
    """The factor on the points under which whole interviews best predict the panel's memberships."""
    *_, scores = interviews(card, panel.positions[list(subset)], min(length, len(subset)), forced)
    start = card.start[:, None]
    probabilities = softmax(start + _TEMPERING[:, None, None] * (scores - start))
    log_likelihood = (np.log(probabilities + 1e-12) * panel.membership).sum(axis=1) @ panel.weights
    return _TEMPERING[log_likelihood.argmax()]


def _skippable(question: Question) -> Question:
    """In an interview a blank means not asked, even for a tick box."""
    if isinstance(question, ClosedQuestion) and question.levels.ticks:
        return replace(question, skippable=True)
    return question
