"""How often tools of each length are right about people they were not built on."""

import math
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.record import Saved
from bayesseg.families.contract import draw_from
from bayesseg.scoring.typing.adaptive import interviews
from bayesseg.scoring.typing.panel import TypingPanel
from bayesseg.scoring.typing.planner import ToolPlanner, ToolRequest
from bayesseg.scoring.typing.questions import Question, TaskQuestion
from bayesseg.scoring.typing.scorecard import Scorecard
from bayesseg.stats.agreement import cross_table
from bayesseg.stats.classification_error import expected_confusion

# People who answer the simulated tasks, over all folds. The simulation's standard error is then under 0.004.
_SIMULATED = 20_000


@dataclass(frozen=True, eq=False)
class ToolValidation(Saved, kind="typing_validation"):
    """Cross-validated confusion matrices, as shares of the respondents.

    Attributes
    ----------
    assigned, latent : ndarray, shape (lengths, segments, segments that the tool gives)
        By the full segmentation's likeliest segment, and by the true segment as far as it can tell.
    respondents : float
        The effective sample size of the test.
    """

    lengths: tuple[int, ...]
    assigned: Array
    latent: Array
    respondents: float
    folds: int


def cross_validate(
    panel: TypingPanel, request: ToolRequest, whole: ToolPlanner, folds: int
) -> tuple[ToolValidation, ToolValidation | None]:
    """The validation of fixed tools and, if an adaptive one was asked for, that of its interviews."""
    if not panel.questions:
        folds = 1  # tasks alone learn nothing from the panel but the shares, so nobody needs holding out
    fold_of = panel.folds(folds)
    repeats = math.ceil(_SIMULATED / len(panel)) if request.pools else 1
    rng = np.random.default_rng([request.seed, 3])

    k = panel.joining.shape[1]
    fixed = np.zeros((2, len(request.lengths), k, k))
    adapted = np.zeros_like(fixed)
    for fold in range(folds):
        planner = ToolPlanner(panel.take(fold_of != fold), request, whole) if folds > 1 else whole
        test = _TestFold(panel.take(fold_of == fold), repeats, rng)
        for place, length in enumerate(request.lengths):
            card = planner.scorecard(length)
            fixed[:, place] += test.confusions(card, card.scores(test.answers(card), len(test.panel)))
        if request.adaptive:
            card = planner.bank()
            scores_after = list(interviews(card, test.answers(card), request.longest, len(request.forced)))
            for place, length in enumerate(request.lengths):
                adapted[:, place] += test.confusions(card, scores_after[length - 1])

    def validation(counts: Array) -> ToolValidation:
        assigned, latent = counts / np.maximum(counts.sum(axis=(-2, -1), keepdims=True), 1e-300)
        respondents = float(panel.effective_weights.sum())
        return ToolValidation(tuple(request.lengths), assigned, latent, respondents, folds)

    return validation(fixed), validation(adapted) if request.adaptive else None


class _TestFold:
    """Held-out people with their own survey answers. For tasks, each draws a class from their membership."""

    def __init__(self, panel: TypingPanel, repeats: int, rng: np.random.Generator) -> None:
        self.panel = panel.take(np.tile(np.arange(len(panel)), repeats))
        self._classes = draw_from(self.panel.membership.T, rng)
        self._seed = int(rng.integers(2**32))

    def answers(self, card: Scorecard) -> Array:
        """Their positions, of shape (questions, people)."""
        return np.array([self._answers_to(question) for question in card.questions])

    def confusions(self, card: Scorecard, scores: Array) -> Array:
        """Weighted counts of shape (2, segments, segments): by assigned segment, then by true segment."""
        panel = self.panel
        k = card.joining.shape[1]
        typed = card.probabilities(scores).argmax(axis=0)
        by_label = cross_table(panel.segment_membership.argmax(axis=0), typed, panel.weights, (k, k))
        truth = card.joining[self._classes] if card.tasks else panel.segment_membership.T
        return np.array([by_label, expected_confusion(truth, typed, panel.weights)])

    def _answers_to(self, question: Question) -> Array:
        if not isinstance(question, TaskQuestion):
            return self.panel.positions_of(question)
        # A person keeps their world through all of a model's tasks, and their luck at every length.
        world_rng = np.random.default_rng([self._seed, 0, question.model])
        answer_rng = np.random.default_rng([self._seed, 1, int(str(question.name))])
        world = world_rng.choice(len(question.world_shares), len(self.panel), p=question.world_shares)
        return draw_from(question.chances[world, :, self._classes], answer_rng).astype(float)
