"""The best survey questions of each number: a beam search by least squares, then a logit for the finalists."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.scoring.typing.logit import Fitted, Logit
from bayesseg.scoring.typing.panel import Panel
from bayesseg.scoring.typing.questions import totals

type Subset = tuple[int, ...]

_BEAM = 20
_MOST_RESPONDENTS = 4000
_MOST_FEATURES = 1000
# Roughly the ratio of a logit's error variance to that of least squares, which turns its prior into a ridge.
_RIDGE = 10.0


class SubsetSearch:
    """Among a panel's questions, which are known by their numbers. Every subset holds the `forced` ones."""

    def __init__(self, panel: Panel, forced: Sequence[int]) -> None:
        self._panel = panel = panel.take(slice(_MOST_RESPONDENTS))
        self._logit, self._forced = Logit(panel), tuple(forced)
        self.pool = sorted({*forced, *_promising(panel)})
        self._beams: dict[int, list[Subset]] = {len(forced): [self._forced]}
        if not self.pool:
            return
        blocks = [self._logit.features(number) for number in self.pool]
        ends, root = np.cumsum([len(block) for block in blocks]), np.sqrt(panel.evidence)
        self._places = {
            i: np.arange(end - len(b), end) for i, b, end in zip(self.pool, blocks, ends, strict=True)
        }
        x, y = (
            (values - np.average(values, axis=1, weights=panel.evidence)[:, None]) * root
            for values in (np.concatenate(blocks), panel.segments)
        )
        self._gram, self._cross, self._total = x @ x.T + _RIDGE * np.eye(len(x)), x @ y.T, np.vdot(y, y)
        by_width = defaultdict(list)
        for number, places in self._places.items():
            by_width[len(places)].append(number)
        self._groups = [(own, np.array([self._places[i] for i in own])) for own in by_width.values()]
        self._freedom = {
            i: len(at) - _RIDGE * np.trace(np.linalg.inv(self._gram[np.ix_(at, at)]))
            for i, at in self._places.items()
        }

    def best(self, size: int, finalists: int) -> Subset:
        """The subset of this size, in the order of a questionnaire: forced first, then the most telling."""
        shortlist = self._beam(size)[:finalists]
        chosen = shortlist[0]
        if len(shortlist) > 1:
            first = self._logit.tuned(chosen)
            fits = [first, *(self._logit.fit(subset, first.bend) for subset in shortlist[1:])]
            chosen = shortlist[int(np.argmax([self._merit(fitted) for fitted in fits]))]
        order = list(self._forced)
        while left := [number for number in chosen if number not in order]:
            order.append(max(left, key=self._extensions(tuple(order)).__getitem__))
        return tuple(order)

    def _beam(self, size: int) -> list[Subset]:
        if size not in self._beams:
            values = {
                tuple(sorted((*subset, number))): value
                for subset in self._beam(size - 1)
                for number, value in self._extensions(subset).items()
            }
            # Rounded, so that exact ties, as between two copies of a column, fall the same way every time.
            self._beams[size] = sorted(values, key=lambda s: (-round(values[s], 6), s))[:_BEAM]
        return self._beams[size]

    def _extensions(self, subset: Subset) -> dict[int, float]:
        """For each other question, the squares that it and `subset` explain, less Mallows' penalty."""
        inside = np.concatenate([np.zeros(0, int), *(self._places[number] for number in subset)])
        inverse = np.linalg.inv(np.linalg.cholesky(self._gram[np.ix_(inside, inside)]))
        shared, explained = (inverse @ self._gram[inside]).T, inverse @ self._cross[inside]
        left, base = self._cross - shared @ explained, np.vdot(explained, explained)
        spent, values = sum(self._freedom[number] for number in subset), {}
        for numbers, places in self._groups:
            free = [number not in subset for number in numbers]
            at = places[free]
            gram = self._gram[at[:, :, None], at[:, None, :]] - shared[at] @ shared[at].mT
            gains = base + (left[at] * np.linalg.solve(gram, left[at])).sum(axis=(1, 2))
            for number, gain in zip(np.compress(free, numbers).tolist(), gains.tolist(), strict=True):
                variance = (self._total - gain) / self._panel.evidence.sum()
                values[number] = gain - 2 * variance * (spent + self._freedom[number])
        return values

    def _merit(self, fitted: Fitted) -> float:
        """The logit's accuracy. Its own confidence is the steadier measure, and its hits the more honest."""
        panel = self._panel
        segments = panel.joining.T @ fitted.probabilities
        hits = np.take_along_axis(panel.segments, segments.argmax(axis=0)[None], axis=0)[0]
        right = (3 * segments.max(axis=0) + hits) / 4 @ panel.evidence - 0.2 * fitted.noise * fitted.freedom
        return round(right / panel.evidence.sum(), 9)


def _promising(panel: Panel) -> Sequence[int]:
    """All the questions or, of very many, those that say most alone: for each segment in turn."""
    sizes = np.array([len(question.labels) for question in panel.questions])
    if sizes.sum() <= _MOST_FEATURES:
        return range(len(sizes))
    amounts = panel.segments * panel.evidence
    marks = np.array(
        [_marks(totals(own, size + 1, amounts)) for own, size in zip(panel.positions, sizes, strict=True)]
    )
    order = np.array(list(dict.fromkeys((-marks).argsort(axis=0, kind="stable").ravel())))
    return order[(sizes[order].cumsum() <= _MOST_FEATURES) | (np.arange(len(order)) < 100)].tolist()


def _marks(counts: Array) -> Array:
    """Each segment's part of the chi-square of answers by segments, less what chance gives."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return (((counts - expected) ** 2 - expected) / (expected + 1)).sum(axis=0)
