"""Points for survey answers: a multinomial logit of the full segmentation's memberships.

Unlike Bayes' rule it does not count two near-identical questions twice, and it needs no model of the answers.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.panel import Panel
from bayesseg.scoring.typing.questions import Question, looked_up, totals
from bayesseg.scoring.typing.scorecard import Scorecard, centred
from bayesseg.stats.multinomial_logit import MultinomialLogit
from bayesseg.stats.probabilities import softmax

# Prior standard deviations: of the points for answering at all, and of a slope per standard deviation.
_ANSWERED, _SLOPE = 5.0, 2.0
_BENDS = (1.0, 0.1)
_LEAST_PENALTY = 0.01
_COPIES, _COPIES_WEIGHT = 2000, 0.25


class Fitted(NamedTuple):
    """A logit of some questions.

    Attributes
    ----------
    probabilities
        Classes by respondents.
    bend
        The factor on the prior of ordered answers' departures from a straight line.
    noise
        The probabilities' squared error, as a share of what certain labels would give.
    loss, freedom
        The negative log-likelihood, and the effective number of parameters.
    """

    coefficients: Array
    probabilities: Array
    bend: float
    noise: float
    loss: float
    freedom: float


class Logit:
    """Fits any subset of a panel's questions, which are known by their numbers."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._bases: dict[int, Array] = {}
        self._features: dict[int, Array] = {}

    @cached_property
    def start(self) -> Array:
        return np.log(self.panel.shares)

    def basis(self, number: int) -> Array:
        if number not in self._bases:
            panel = self.panel
            self._bases[number] = _basis(panel.questions[number], panel.positions[number], panel)
        return self._bases[number]

    def features(self, number: int) -> Array:
        """Features by respondents. The first is for having answered."""
        if number not in self._features:
            self._features[number] = looked_up(self.basis(number), self.panel.positions[number])
        return self._features[number]

    def fit(
        self, subset: Sequence[int], bend: float, earlier: Fitted | None = None, tolerance: float = 1e-3
    ) -> Fitted:
        """After an `earlier` fit, the prior weakens as far as the answers determine the memberships."""
        panel, weights = self.panel, self.panel.evidence
        blocks = [self.features(number) for number in subset]
        ordered = (panel.questions[number].scale is not None for number in subset)
        bends = np.concatenate(
            [own & (np.arange(len(b)) > 1) for own, b in zip(ordered, blocks, strict=True)]
        )
        scale = np.where(bends, bend, 1.0)
        x, offset = np.concatenate(blocks) * scale[:, None], self.start[:, None]
        penalty = 1.0 if earlier is None else max(earlier.noise, _LEAST_PENALTY)
        begin = None if earlier is None else earlier.coefficients / scale
        model = MultinomialLogit(x, panel.membership, weights, precision=penalty, offset=offset)
        coefficients = model.fit_whitened(begin, tolerance)
        fitted = softmax(offset + coefficients @ x)
        spread = (fitted * (1 - fitted)).sum(axis=0) * weights
        noise = ((panel.membership - fitted) ** 2).sum(axis=0) @ weights / max(spread.sum(), 1e-9)
        loss = -(panel.membership * np.log(fitted)).sum(axis=0) @ weights
        information = np.linalg.eigvalsh((x * spread) @ x.T / len(fitted)).clip(0)
        freedom = (len(fitted) - 1) * (information / (information + penalty)).sum()
        return Fitted(coefficients * scale, fitted, bend, min(noise, 1.0), float(loss), freedom)

    def tuned(self, subset: Sequence[int]) -> Fitted:
        """Straight or supple, by AIC. Distances between ratings give straight lines, and trees give steps."""
        bendable = any(
            (question := self.panel.questions[number]).scale is not None and len(question.labels) > 2
            for number in subset
        )
        fits = [self.fit(subset, bend) for bend in (_BENDS if bendable else _BENDS[:1])]
        return min(fits, key=lambda fit: fit.loss + fits[0].noise * fit.freedom)

    def scorecard(self, subset: Sequence[int], *, final: bool) -> Scorecard:
        panel = self.panel
        card = Scorecard((), (), self.start, panel.joining)
        if not subset:
            return card
        fitted = self.tuned(subset)
        for _ in range(1 + final):
            fitted = self.fit(subset, fitted.bend, fitted, 1e-7 if final else 1e-3)
        bases = [self.basis(number) for number in subset]
        pieces = np.split(fitted.coefficients, np.cumsum([basis.shape[1] for basis in bases])[:-1], axis=1)
        points = [basis @ piece.T for basis, piece in zip(bases, pieces, strict=True)]
        for own, shift in zip(points, self._gap_shifts(subset, points), strict=True):
            own[1:] += shift
        return card.adding((panel.questions[i], centred(own)) for i, own in zip(subset, points, strict=True))

    def _gap_shifts(self, subset: Sequence[int], points: Sequence[Array]) -> Array:
        """Questions by classes: constants that cancel for a complete set of answers.

        Complete answers say nothing of how to share those constants out, and so of how to score a gap.
        Copies of the respondents with some answers blanked do.
        """
        panel, rng = self.panel, np.random.default_rng(0)
        positions = panel.positions[list(subset)]
        gappy, copies = np.flatnonzero((positions == 0).any(axis=0)), np.arange(_COPIES) % len(panel)
        blanked = rng.random((len(subset), _COPIES)) < rng.beta(1, 2, _COPIES)
        positions = np.concatenate([positions[:, gappy], positions[:, copies] * ~blanked], axis=1)
        share = _COPIES_WEIGHT * panel.evidence.sum() / panel.evidence[copies].sum()
        weights = np.append(panel.evidence[gappy], share * panel.evidence[copies])
        offset = self.start[:, None] + sum(map(looked_up, points, positions))
        x = _ANSWERED * ((positions > 0) - (positions > 0).mean(axis=0))
        targets = panel.membership[:, np.append(gappy, copies)]
        shifts = MultinomialLogit(x, targets, weights, precision=1.0, offset=offset).fit_whitened(None, 1e-4)
        return _ANSWERED * (shifts - shifts.mean(axis=1, keepdims=True)).T


def _basis(question: Question, positions: Array, panel: Panel) -> Array:
    """Rows by features, scaled so that every coefficient has a standard normal prior.

    Ordered answers get a straight line. They may bend from it as far as the question, taken alone, does.
    """
    size = len(question.labels)
    counts = totals(positions, size + 1, panel.membership * panel.evidence)[1:] + 1e-9
    people, classes = counts.sum(), counts.sum(axis=0)
    shares, lines = counts.sum(axis=1) / people, np.empty((size, 0))
    if (scale := question.scale) is not None:
        line = scale / scale[-1] - shares @ scale / scale[-1]
        lines = line[:, None] / max(np.sqrt(shares @ line**2), 0.02)
    bends = np.linalg.qr(np.column_stack([np.ones(size), lines]), "complete")[0][:, 1 + lines.shape[1] :]
    expected = np.outer(shares, classes)
    chi_square = ((counts - expected) ** 2 / (expected + 0.5)).sum() - (
        (lines.T @ counts) ** 2 / classes
    ).sum()
    excess = max(chi_square - bends.shape[1] * (len(classes) - 1), 0) / max(people, 1)
    spread = np.sqrt(4 * excess + (0.2 if scale is None else 0.02))
    columns = np.column_stack([np.full(size, _ANSWERED), _SLOPE * lines, spread * (bends - shares @ bends)])
    return np.vstack([np.zeros(size), columns])
