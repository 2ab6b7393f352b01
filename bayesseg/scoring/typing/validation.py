"""How often tools of each length are right about people they were not built on."""

from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.record import Saved
from bayesseg.families.contract import draw_from
from bayesseg.scoring.typing.adaptive import interviews
from bayesseg.scoring.typing.panel import Panel
from bayesseg.scoring.typing.planner import Brief, Planner
from bayesseg.scoring.typing.questions import Task
from bayesseg.scoring.typing.scorecard import Scorecard
from bayesseg.stats.agreement import cross_table
from bayesseg.stats.classification_error import expected_confusion

_SIMULATED = 20_000


@dataclass(frozen=True, eq=False)
class Validation(Saved, kind="typing_validation"):
    """Shares of the respondents, as lengths by segments by the segments that the tool gives them.

    Attributes
    ----------
    assigned, latent
        By the full segmentation's likeliest segment, and by the true segment as far as it can tell.
    respondents
        How many equal-weight respondents the test is worth.
    """

    lengths: tuple[int, ...]
    assigned: Array
    latent: Array
    respondents: float
    folds: int


def cross_validate(
    panel: Panel, brief: Brief, whole: Planner, folds: int, adaptive: bool
) -> tuple[Validation, Validation | None]:
    """Of fixed tools and, if wanted, of adaptive interviews."""
    segments, rng = panel.joining.shape[1], np.random.default_rng([brief.seed, 3])
    # Tasks alone learn nothing from the panel but the shares, so nobody needs holding out.
    folds = folds if len(panel.questions) else 1
    fold, repeats = panel.folds(folds), -(-_SIMULATED // len(panel))
    tables = np.zeros((2, 2, len(brief.lengths), segments, segments))
    for number in range(folds):
        planner = Planner(panel.take(fold != number), brief, whole) if folds > 1 else whole
        test = _Test(panel.take(fold == number), repeats if brief.pools else 1, rng)
        for i, length in enumerate(brief.lengths):
            card = planner.scorecard(length)
            tables[0, :, i] += test.tally(card, card.scores(test.answers(card), len(test.panel)))
        if adaptive:
            card = planner.bank()
            steps = list(interviews(card, test.answers(card), brief.longest, len(brief.forced)))
            for i, length in enumerate(brief.lengths):
                tables[1, :, i] += test.tally(card, steps[length - 1])
    tables /= np.maximum(tables.sum(axis=(-2, -1), keepdims=True), 1e-300)
    fixed, adapted = (
        Validation(tuple(brief.lengths), own[0], own[1], float(panel.evidence.sum()), folds) for own in tables
    )
    return fixed, adapted if adaptive else None


class _Test:
    """Held-out people with their own survey answers. For tasks, each draws a class from their membership."""

    def __init__(self, panel: Panel, repeats: int, rng: np.random.Generator) -> None:
        self.panel = panel.take(np.tile(np.arange(len(panel)), repeats))
        self._classes, self._seed = draw_from(self.panel.membership.T, rng), int(rng.integers(2**32))

    def answers(self, card: Scorecard) -> Array:
        """Questions by people."""
        return np.array(
            [
                self._simulated(q) if isinstance(q, Task) else self.panel.positions_of(q)
                for q in card.questions
            ]
        )

    def tally(self, card: Scorecard, scores: Array) -> Array:
        panel, k = self.panel, card.joining.shape[1]
        given = card.probabilities(scores).argmax(axis=0)
        latent = card.joining[self._classes].T if card.tasks else panel.segments
        by_label = cross_table(panel.segments.argmax(axis=0), given, panel.weights, (k, k))
        return np.array([by_label, expected_confusion(latent.T, given, panel.weights)])

    def _simulated(self, task: Task) -> Array:
        # A person keeps their world through all of a model's tasks, and their luck at every length.
        own, luck = (
            np.random.default_rng([self._seed, *key]) for key in ((0, task.model), (1, int(str(task.name))))
        )
        world = own.choice(len(task.world_shares), len(self.panel), p=task.world_shares)
        return draw_from(task.chances[world, :, self._classes], luck).astype(float)
