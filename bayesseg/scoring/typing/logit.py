"""Points for survey answers: a ridge multinomial logit (MNL) of the full segmentation's memberships.

Unlike Bayes' rule it does not count two near-identical questions twice, and it needs no model of the answers.
The priors below are checked together by `benchmarks/typing_tools.py`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.panel import TypingPanel
from bayesseg.scoring.typing.questions import Question, looked_up, row_totals
from bayesseg.scoring.typing.scorecard import Scorecard, centred
from bayesseg.stats.multinomial_logit import MultinomialLogit
from bayesseg.stats.probabilities import softmax

# Weak prior standard deviations: of the points for answering at all, and of a slope per standard deviation.
_ANSWERED_SD = 5.0
_SLOPE_SD = 2.0
# The least prior variance of the contrasts between answers: unordered ones, and ordered ones about their line.
_UNORDERED_VARIANCE = 0.2
_BEND_VARIANCE = 0.02
# Factors on the prior sd of ordered answers' departures from a line: as estimated, and nearly straight.
_BENDS = (1.0, 0.1)
# Keeps the points finite where the answers determine the memberships exactly.
_LEAST_PENALTY = 0.01
# Optimiser tolerances: enough to compare tools, and for the one that is handed over.
_ROUGH = 1e-3
_EXACT = 1e-7
# Copies of respondents with blanked answers: how many, and their total weight relative to the panel's.
_COPIES = 2000
_COPIES_WEIGHT = 0.25


class SurveyLogitFit(NamedTuple):
    """The logit of one subset of the questions.

    Attributes
    ----------
    coefficients : ndarray, shape (classes, features)
    probabilities : ndarray, shape (classes, respondents)
    bend : float
        The one of `_BENDS` that it was fitted with.
    dispersion : float
        The probabilities' squared error, as a share of what hard labels would give; at most 1.
    loss, effective_parameters : float
        The negative log-likelihood, and the ridge's effective number of parameters.
    """

    coefficients: Array
    probabilities: Array
    bend: float
    dispersion: float
    loss: float
    effective_parameters: float


class SurveyLogit:
    """Fits any subset of a panel's questions, which are known by their numbers."""

    def __init__(self, panel: TypingPanel) -> None:
        self.panel = panel
        self._bases: dict[int, Array] = {}
        self._features: dict[int, Array] = {}

    @cached_property
    def start(self) -> Array:
        """The scores before any answer, of shape (classes,)."""
        return np.log(self.panel.shares)

    def basis(self, number: int) -> Array:
        """The features of each of a question's answers, of shape (rows, features)."""
        if number not in self._bases:
            panel = self.panel
            self._bases[number] = _basis(panel.questions[number], panel.positions[number], panel)
        return self._bases[number]

    def features(self, number: int) -> Array:
        """A question's features, of shape (features, respondents). The first is for having answered."""
        if number not in self._features:
            self._features[number] = looked_up(self.basis(number), self.panel.positions[number])
        return self._features[number]

    def fit(
        self,
        subset: Sequence[int],
        bend: float,
        earlier: SurveyLogitFit | None = None,
        tolerance: float = _ROUGH,
    ) -> SurveyLogitFit:
        """Minimise ``penalty |B|² / 2 - Σ_i w_i Σ_c m_ci ln softmax_c(start + B x_i)``, for memberships m.

        The penalty is 1, or the dispersion of an `earlier` fit: the prior weakens as far as the answers
        determine the memberships.
        """
        membership = self.panel.membership
        weights = self.panel.effective_weights
        prior_sd = np.where(np.concatenate([self._is_bend(number) for number in subset]), bend, 1.0)
        design = np.concatenate([self.features(number) for number in subset]) * prior_sd[:, None]
        offset = self.start[:, None]
        penalty = 1.0
        initial = None
        if earlier is not None:
            penalty = max(earlier.dispersion, _LEAST_PENALTY)
            initial = earlier.coefficients / prior_sd

        model = MultinomialLogit(design, membership, weights, precision=penalty, offset=offset)
        coefficients = model.fit_whitened(initial, tolerance)
        probabilities = softmax(offset + coefficients @ design)

        n_classes = len(probabilities)
        label_variance = (probabilities * (1 - probabilities)).sum(axis=0) * weights
        squared_error = ((membership - probabilities) ** 2).sum(axis=0) @ weights
        information = np.linalg.eigvalsh((design * label_variance) @ design.T / n_classes).clip(0)
        return SurveyLogitFit(
            coefficients=coefficients * prior_sd,
            probabilities=probabilities,
            bend=bend,
            dispersion=min(squared_error / max(label_variance.sum(), 1e-9), 1.0),
            loss=float(-(membership * np.log(probabilities)).sum(axis=0) @ weights),
            effective_parameters=(n_classes - 1) * (information / (information + penalty)).sum(),
        )

    def tuned(self, subset: Sequence[int]) -> SurveyLogitFit:
        """Bent or straight, by quasi-AIC. Distances between ratings give straight lines, and trees give steps."""
        can_bend = any(self._is_bend(number).any() for number in subset)
        bends = _BENDS if can_bend else _BENDS[:1]
        fits = [self.fit(subset, bend) for bend in bends]
        return min(fits, key=lambda fit: fit.loss + fits[0].dispersion * fit.effective_parameters)

    def scorecard(self, subset: Sequence[int], *, final: bool) -> Scorecard:
        """The points of these questions. A `final` scorecard is refitted once more, and exactly."""
        card = Scorecard((), (), self.start, self.panel.joining)
        if not subset:
            return card
        fitted = self.tuned(subset)
        tolerances = (_EXACT, _EXACT) if final else (_ROUGH,)
        for tolerance in tolerances:
            fitted = self.fit(subset, fitted.bend, fitted, tolerance)

        bases = [self.basis(number) for number in subset]
        ends = np.cumsum([basis.shape[1] for basis in bases])
        by_question = np.split(fitted.coefficients, ends[:-1], axis=1)
        points = [basis @ coefficients.T for basis, coefficients in zip(bases, by_question, strict=True)]
        for table, shift in zip(points, self._gap_shifts(subset, points), strict=True):
            table[1:] += shift
        questions = [self.panel.questions[number] for number in subset]
        return card.adding(zip(questions, map(centred, points), strict=True))

    def _is_bend(self, number: int) -> Array:
        """Which of a question's features are departures from its line. They follow the constant and `_lines`."""
        question = self.panel.questions[number]
        feature = np.arange(len(question.labels))
        return (feature > 1 + question.has_apart) & (question.scale is not None)

    def _gap_shifts(self, subset: Sequence[int], points: Sequence[Array]) -> Array:
        """Constants of shape (questions, classes) that cancel for a complete set of answers.

        Complete answers say nothing of how to share those constants out, and so of how to score a gap.
        Respondents with gaps do, and so do copies of the respondents with some answers blanked.
        """
        panel = self.panel
        positions = panel.positions[list(subset)]
        with_gaps = np.flatnonzero((positions == 0).any(axis=0))
        copies = np.arange(_COPIES) % len(panel)

        # Each copy has its own rate of gaps, a third on average.
        rng = np.random.default_rng(0)
        blanked = rng.random((len(subset), _COPIES)) < rng.beta(1, 2, _COPIES)
        positions = np.concatenate(
            [positions[:, with_gaps], np.where(blanked, 0, positions[:, copies])], axis=1
        )
        weights = panel.effective_weights
        copy_factor = _COPIES_WEIGHT * weights.sum() / weights[copies].sum()
        weights = np.append(weights[with_gaps], copy_factor * weights[copies])

        offset = self.start[:, None] + sum(map(looked_up, points, positions))
        answered = positions > 0
        design = _ANSWERED_SD * (answered - answered.mean(axis=0))
        targets = panel.membership[:, np.append(with_gaps, copies)]
        model = MultinomialLogit(design, targets, weights, precision=1.0, offset=offset)
        shifts = model.fit_whitened(None, 1e-4)
        return _ANSWERED_SD * centred(shifts).T


def _basis(question: Question, positions: Array, panel: TypingPanel) -> Array:
    """Features of shape (rows, features), scaled so that every coefficient has a standard normal prior.

    They are a constant, a straight line if the answers are ordered, and the contrasts that remain. The prior
    of the contrasts is as wide as the question, taken alone, shows that it needs (empirical Bayes).
    """
    size = len(question.labels)
    counts = row_totals(positions, size + 1, panel.membership * panel.effective_weights)[1:] + 1e-9
    shares = counts.sum(axis=1) / counts.sum()
    line = _lines(question, shares)
    least_variance = _UNORDERED_VARIANCE if question.scale is None else _BEND_VARIANCE
    spanned = np.column_stack([np.ones(size), line])
    contrasts = np.linalg.qr(spanned, "complete")[0][:, spanned.shape[1] :]
    contrast_sd = np.sqrt(4 * _association_beyond(line, counts, shares) + least_variance)
    features = [np.full(size, _ANSWERED_SD), _SLOPE_SD * line, contrast_sd * (contrasts - shares @ contrasts)]
    return np.vstack([np.zeros(size), np.column_stack(features)])


def _lines(question: Question, shares: Array) -> Array:
    """Uncorrelated features of shape (answers, 0 to 2): the place on any scale, and being apart from it."""
    scale = question.scale
    if scale is None:
        return np.empty((len(shares), 0))
    if not question.has_apart:
        return _standardised(scale, shares)[:, None]
    at_the_mean = np.append(scale, np.average(scale, weights=shares[:-1]))
    is_apart = np.append(np.zeros(len(scale)), 1)
    return np.column_stack([_standardised(at_the_mean, shares), _standardised(is_apart, shares)])


def _standardised(scale: Array, shares: Array) -> Array:
    """The answers' places with mean 0 and sd 1. The sd counts as at least a fiftieth of their range."""
    deviations = scale / scale.max() - shares @ scale / scale.max()
    return deviations / max(np.sqrt(shares @ deviations**2), 0.02)


def _association_beyond(line: Array, counts: Array, shares: Array) -> float:
    """``(X² - X²_linear - df) / n``: the association of answers and classes that is neither trend nor chance.

    Parameters
    ----------
    line : ndarray, shape (answers, lines)
    counts : ndarray, shape (answers, classes)
    shares : ndarray, shape (answers,)
    """
    class_totals = counts.sum(axis=0)
    expected = np.outer(shares, class_totals)
    chi_square = ((counts - expected) ** 2 / (expected + 0.5)).sum()
    linear_trend = ((line.T @ counts) ** 2 / class_totals).sum()
    df = (len(counts) - 1 - line.shape[1]) * (len(class_totals) - 1)
    return max(chi_square - linear_trend - df, 0) / max(counts.sum(), 1)
