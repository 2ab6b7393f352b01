"""The best survey questions of each number: a beam search by least squares, then a logit for the finalists.

`benchmarks/typing_tools.py` compares the subsets that it finds with those of an exhaustive search.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.logit import SurveyLogit, SurveyLogitFit
from bayesseg.scoring.typing.panel import TypingPanel
from bayesseg.scoring.typing.questions import row_totals

type Subset = tuple[int, ...]

# These bound the time of a search: subsets kept at each size, respondents, and the side of the Gram matrix.
_BEAM = 20
_MOST_RESPONDENTS = 4000
_MOST_FEATURES = 1000
# Screening keeps this many questions whatever their features: twice as many as the longest tool asks.
_FEWEST_SCREENED = 100
# Roughly the ratio of a logit's error variance to that of least squares, which turns its prior into a ridge.
_RIDGE = 10.0
# The hits that each effective parameter is taken to add to a fit on its own respondents.
_OPTIMISM = 0.2


class SubsetSearch:
    """Searches a panel's questions, which are known by their numbers. Every subset holds the `forced` ones.

    Subsets are ranked by a ridge regression of the memberships Y, of shape (segments, respondents), on their
    features X, of shape (features, respondents). It needs only ``X X' + ridge I``, ``X Y'`` and ``|Y|²``.

    Attributes
    ----------
    pool : list of int
        The questions that are searched.
    """

    def __init__(self, panel: TypingPanel, forced: Sequence[int]) -> None:
        self._panel = panel.take(slice(_MOST_RESPONDENTS))
        self._logit = SurveyLogit(self._panel)
        self._forced = tuple(forced)
        self._beams: dict[int, list[Subset]] = {len(forced): [self._forced]}
        self.pool = sorted({*forced, *_screened(self._panel)})
        if not self.pool:
            return

        blocks = [self._logit.features(number) for number in self.pool]
        x = self._centred_and_weighted(np.concatenate(blocks))
        y = self._centred_and_weighted(self._panel.segment_membership)
        self._gram = x @ x.T + _RIDGE * np.eye(len(x))
        self._cross_products = x @ y.T
        self._total_squares = np.vdot(y, y)

        ends = np.cumsum([len(block) for block in blocks])
        self._features_of = dict(zip(self.pool, np.split(np.arange(len(x)), ends[:-1]), strict=True))
        self._effective_parameters = {
            number: len(features) - _RIDGE * np.trace(np.linalg.inv(self._gram[np.ix_(features, features)]))
            for number, features in self._features_of.items()
        }
        self._batches = _equally_wide(self._features_of)

    def best(self, size: int, finalists: int) -> Subset:
        """The subset of this size, in the order of a questionnaire: forced first, then the most telling."""
        shortlist = self._beam(size)[:finalists]
        chosen = shortlist[0]
        if len(shortlist) > 1:
            first = self._logit.tuned(chosen)
            fits = [first, *(self._logit.fit(subset, first.bend) for subset in shortlist[1:])]
            chosen = shortlist[int(np.argmax([self._expected_accuracy(fit) for fit in fits]))]
        order = list(self._forced)
        while remaining := [number for number in chosen if number not in order]:
            merits = self._extensions(tuple(order))
            order.append(max(remaining, key=merits.__getitem__))
        return tuple(order)

    def _centred_and_weighted(self, values: Array) -> Array:
        weights = self._panel.effective_weights
        return (values - np.average(values, axis=1, weights=weights)[:, None]) * np.sqrt(weights)

    def _beam(self, size: int) -> list[Subset]:
        """The best subsets of this size among those that extend the best of one fewer, the best first."""
        if size not in self._beams:
            merits = {}
            for subset in self._beam(size - 1):
                for number, merit in self._extensions(subset).items():
                    merits[tuple(sorted((*subset, number)))] = merit
            # Rounded, so that exact ties, as between two copies of a column, fall the same way every time.
            ranked = sorted(merits, key=lambda subset: (-round(merits[subset], 6), subset))
            self._beams[size] = ranked[:_BEAM]
        return self._beams[size]

    def _extensions(self, subset: Subset) -> dict[int, float]:
        """For each other question, the squares that it and `subset` explain, less the penalty of Mallows' Cp.

        With the subset partialled out, a question whose Gram matrix is G and whose cross-products are C
        explains a further ``trace(C' G⁻¹ C)``.
        """
        inside = np.concatenate([np.zeros(0, int), *(self._features_of[number] for number in subset)])
        whitening = np.linalg.inv(np.linalg.cholesky(self._gram[np.ix_(inside, inside)]))
        loadings = (whitening @ self._gram[inside]).T  # shape (all features, the subset's features)
        effects = whitening @ self._cross_products[inside]  # shape (the subset's features, segments)
        residual_cross = self._cross_products - loadings @ effects
        subset_squares = np.vdot(effects, effects)
        subset_parameters = sum(self._effective_parameters[number] for number in subset)
        respondents = self._panel.effective_weights.sum()

        merits = {}
        for numbers, all_features in self._batches:
            outside = [number not in subset for number in numbers]
            features = all_features[outside]  # shape (questions, width)
            gram = self._gram[features[:, :, None], features[:, None, :]]
            gram = gram - loadings[features] @ loadings[features].mT
            cross = residual_cross[features]
            explained = subset_squares + (cross * np.linalg.solve(gram, cross)).sum(axis=(1, 2))
            for number, squares in zip(
                np.compress(outside, numbers).tolist(), explained.tolist(), strict=True
            ):
                variance = (self._total_squares - squares) / respondents
                merits[number] = squares - 2 * variance * (
                    subset_parameters + self._effective_parameters[number]
                )
        return merits

    def _expected_accuracy(self, fit: SurveyLogitFit) -> float:
        """A blend of the logit's confidence, which is the steadier measure, and its hits, the more honest."""
        panel = self._panel
        probabilities = panel.joining.T @ fit.probabilities
        confidence = probabilities.max(axis=0)
        hits = np.take_along_axis(panel.segment_membership, probabilities.argmax(axis=0)[None], axis=0)[0]
        right = (3 * confidence + hits) / 4 @ panel.effective_weights
        optimism = _OPTIMISM * fit.dispersion * fit.effective_parameters
        return round((right - optimism) / panel.effective_weights.sum(), 9)


def _equally_wide(features_of: dict[int, Array]) -> list[tuple[list[int], Array]]:
    """Batches of questions that have as many features: their numbers, and an array of shape (questions, width)."""
    by_width = defaultdict(list)
    for number, features in features_of.items():
        by_width[len(features)].append(number)
    return [(numbers, np.array([features_of[number] for number in numbers])) for numbers in by_width.values()]


def _screened(panel: TypingPanel) -> Sequence[int]:
    """All the questions or, of very many, those that say most alone: for each segment in turn."""
    sizes = np.array([len(question.labels) for question in panel.questions])
    if sizes.sum() <= _MOST_FEATURES:
        return range(len(sizes))
    amounts = panel.segment_membership * panel.effective_weights
    tables = (
        row_totals(answers, size + 1, amounts) for answers, size in zip(panel.positions, sizes, strict=True)
    )
    association = np.array([_excess_chi_square(table) for table in tables])  # shape (questions, segments)
    rankings = (-association).argsort(axis=0, kind="stable")
    order = np.array(list(dict.fromkeys(rankings.ravel())))
    fits = sizes[order].cumsum() <= _MOST_FEATURES
    fits[:_FEWEST_SCREENED] = True
    return order[fits].tolist()


def _excess_chi_square(counts: Array) -> Array:
    """Each segment's part of the chi-square of `counts`, of shape (answers, segments), less what chance gives."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return (((counts - expected) ** 2 - expected) / (expected + 1)).sum(axis=0)
