"""Adaptive interviews: each next question is the one that the answers so far make most telling."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.panel import Panel
from bayesseg.scoring.typing.questions import Closed, Question, Task, looked_up, totals
from bayesseg.scoring.typing.scorecard import Scorecard, centred
from bayesseg.stats.probabilities import softmax

# Gains this close are a tie, which the earlier question wins: in the workbook too.
GAIN_DIGITS = 9
_MOST_CALIBRATED = 2000


def bank(
    panel: Panel, subset: Sequence[int], tasks: Sequence[tuple[Task, Array]], length: int, forced: int
) -> Scorecard:
    """Points by Bayes' rule, which holds for whichever questions are asked.

    Where questions overlap in what they tell, it is too sure, so the survey's points are scaled to fit.
    """
    questions: list[Question] = [panel.questions[number] for number in subset]
    chances = [_chances(panel, question) for question in questions]
    points = [centred(np.log(np.vstack([np.ones(own.shape[1]), own[1:]]))) for own in chances]
    card = Scorecard(tuple(questions), tuple(points), np.log(panel.shares), panel.joining, tuple(chances))
    if questions:
        panel = panel.take(slice(_MOST_CALIBRATED))
        *_, scores = interviews(card, panel.positions[list(subset)], min(length, len(subset)), forced)
        evidence, factors = scores - card.start[:, None], np.geomspace(0.25, 2, 25)
        fitted = softmax(card.start[:, None] + factors[:, None, None] * evidence)
        factor = factors[((np.log(fitted + 1e-12) * panel.membership).sum(axis=1) @ panel.weights).argmax()]
        card = replace(card, points=tuple(factor * own for own in points))
    chances += [np.tensordot(task.world_shares, task.chances, 1) for task, _ in tasks]
    card = card.adding(tasks)
    skippable = (
        replace(each, skippable=True) if isinstance(each, Closed) and each.levels.ticks else each
        for each in card.questions
    )
    return replace(card, questions=tuple(skippable), chances=tuple(chances))


def _chances(panel: Panel, question: Question) -> Array:
    counts = totals(panel.positions_of(question), len(question.labels) + 1, panel.membership * panel.evidence)
    overall = counts[1:].sum(axis=1, keepdims=True) + 0.5
    counts[0] = 0
    counts[1:] += overall / overall.sum()
    return counts / counts.sum(axis=0)


def next_questions(card: Scorecard, scores: Array, asked: Array, forced: int) -> Array:
    """For each respondent, the question after which the segments' squared probabilities should be largest.

    `asked` is questions by respondents. The first `forced` questions come before any other.
    """
    belief, gains = softmax(scores), np.empty(asked.shape)
    for number, chances in enumerate(card.chances):
        squares = sum((chances[:, own] @ belief[own]) ** 2 for own in card.joining.T > 0)
        gains[number] = (squares / np.maximum(chances @ belief, 1e-300)).sum(axis=0)
    gains[:forced] = 2
    return np.where(asked, -1, gains.round(GAIN_DIGITS)).argmax(axis=0)


def interviews(card: Scorecard, positions: Array, longest: int, forced: int) -> Iterator[Array]:
    """The scores after each question, of people who would give these answers. A skipped one counts too."""
    people = positions.shape[1]
    scores, asked = np.repeat(card.start[:, None], people, axis=1), np.zeros(positions.shape, bool)
    for _ in range(longest):
        chosen, scores = next_questions(card, scores, asked, forced), scores.copy()
        asked[chosen, np.arange(people)] = True
        for number in np.unique(chosen):
            who = chosen == number
            scores[:, who] += looked_up(card.points[number], positions[number, who])
        yield scores
