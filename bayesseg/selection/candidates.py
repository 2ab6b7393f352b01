"""The columns under consideration, read by their families and put into one form for all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.latent_class.problem import Problem
from bayesseg.selection.basis import basis_columns
from bayesseg.stats.sampling import systematic_sample
from bayesseg.stats.weighted import skewness

# Numbers are cut into this many steps, and a nominal column's rarest levels are pooled down to it.
LEVELS = 12
_SKEWED = 1.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """Columns by respondents, both in an order that depends on their content alone.

    Attributes
    ----------
    values
        Numbers, or positions among a column's `labels`, with NaN for a gap.
    labels
        Each column's levels; None where it holds numbers.
    ordered
        Whether a column's values have an order. Two levels always do.
    rows
        Each respondent's row in the study. A row with a frequency comes that many times.
    """

    names: tuple[Name, ...]
    values: Array
    labels: tuple[tuple[Any, ...] | None, ...]
    ordered: Array
    rows: Array

    @classmethod
    def read(cls, problem: Problem, most: int, *also: Problem) -> Self:
        """The columns that vary, for at most `most` of the respondents who are fitted.

        The columns of `also`, which are other models of the same respondents, come last.
        """
        return cls.of_rows(respondents(problem, most, also), problem, *also)

    @classmethod
    def of_rows(cls, rows: Array, *problems: Problem) -> Self:
        columns: dict[Name, Any] = {}
        names: list[Name] = []
        for each in problems:
            for part, answers in zip(each.sample.parts, each.sample.answers, strict=True):
                if not part.task_columns:
                    columns |= part.indicators(answers.take(each.sample.pattern[rows]))
            names += [name for name in canonical(basis_columns(each.model)) if name in columns]
        values, labels, ordered = np.empty((len(names), len(rows))), [], []
        for row, own in zip(values, map(columns.__getitem__, names), strict=True):
            coded = isinstance(own, pd.Categorical)
            row[:] = np.where(own.codes < 0, np.nan, own.codes) if coded else own
            labels.append(tuple(own.categories) if coded else None)
            ordered.append(not coded or own.ordered or len(own.categories) == 2)
        return cls(tuple(names), values, tuple(labels), np.array(ordered, bool), rows).varying()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def n(self) -> int:
        return len(self.rows)

    def columns(self, which: Any) -> Self:
        names, labels = tuple(self.names[j] for j in which), tuple(self.labels[j] for j in which)
        return replace(
            self, names=names, values=self.values[which], labels=labels, ordered=self.ordered[which]
        )

    def people(self, which: Array) -> Self:
        return replace(self, values=self.values[:, which], rows=self.rows[which]).varying()

    def varying(self) -> Self:
        low, high = (way.reduce(self.values, axis=1, initial=np.nan) for way in (np.fmin, np.fmax))
        return self.columns(np.flatnonzero(low < high))

    @cached_property
    def codes(self) -> Array:
        """Every column as at most `LEVELS` levels from 0 up, equally spaced if ordered; -1 is a gap."""
        codes = np.full(self.values.shape, -1, np.int8)
        for j, values in enumerate(self.values):
            seen = ~np.isnan(values)
            if not self.ordered[j]:
                codes[j, seen] = _commonest(values[seen])
            else:
                codes[j, seen] = _steps(values[seen] if self.labels[j] else unskewed(values[seen]))
        return codes

    def filled(self, rng: np.random.Generator) -> Array:
        """The codes with other people's answers in the gaps, so that who skipped what tells nothing."""
        codes = self.codes.copy()
        for own in codes:
            own[own < 0] = rng.choice(own[own >= 0], np.count_nonzero(own < 0))
        return codes

    @cached_property
    def counts(self) -> list[Array]:
        """How often each column's codes occur."""
        return [np.bincount(codes[codes >= 0]) for codes in self.codes]

    @cached_property
    def widths(self) -> Array:
        """How many parameters it takes to shift each column: one if it is ordered."""
        return np.where(self.ordered, 1, [len(counts) - 1 for counts in self.counts])

    @cached_property
    def scores(self) -> list[Array]:
        """For each column, `widths` by levels: uncorrelated scores with mean 0 and variance 1."""
        scores = []
        for counts, ordered in zip(self.counts, self.ordered, strict=True):
            shares, steps = counts / counts.sum(), np.arange(len(counts))
            raw = steps[None] if ordered else steps == steps[1:, None]
            centred = raw - (raw @ shares)[:, None]
            scores.append(np.linalg.solve(np.linalg.cholesky((centred * shares) @ centred.T), centred))
        return scores

    def features(self, j: int, codes: Array | None = None) -> Array:
        """Column j's `scores` by respondents, or by other `codes` of it, with 0 for a gap."""
        padded = np.column_stack([self.scores[j], np.zeros(self.widths[j])])
        return padded[:, self.codes[j] if codes is None else codes]

    @cached_property
    def baselines(self) -> Array:
        """Each column's log-likelihood on its own. Every gain is measured from here."""
        return np.array([saturated(counts) for counts in self.counts])

    @property
    def price(self) -> float:
        """What BIC charges for a parameter, on the scale of the log-likelihood."""
        return float(np.log(self.n) / 2)


def saturated(counts: Array) -> float:
    """The log-likelihood of counts at their own shares."""
    return float(counts @ np.log(np.maximum(counts, 1e-300) / max(counts.sum(), 1)))


def normal_scores(values: Array) -> Array:
    """Each value's mid-rank as a quantile of the normal distribution."""
    from scipy.special import ndtri

    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[position]


def unskewed(values: Array) -> Array:
    """Numbers with their outliers drawn in and, if they are still skewed, as normal scores."""
    clipped = values.clip(*np.quantile(values, [0.005, 0.995], method="nearest"))
    if np.ptp(clipped) and abs(skewness(clipped)) < _SKEWED:
        return clipped
    return normal_scores(values)


def _steps(values: Array) -> Array:
    """Equal steps over the range. Whole numbers keep their own, or share one with equally many others."""
    rise = values - values.min()
    gap = np.diff(np.unique(rise)).min()
    points = rise / gap
    if points.max() < 10 * LEVELS and np.allclose(points, points.round()):
        return points.round() // (points.round().max() // LEVELS + 1)
    return np.minimum((rise / rise.max() * LEVELS).round(6), LEVELS - 1).astype(int)


def _commonest(values: Array) -> Array:
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(-counts, kind="stable").argsort(), LEVELS - 1)[position]


def respondents(problem: Problem, most: int, also: Sequence[Problem] = ()) -> Array:
    """Rows at even steps through the patterns, each as often as its frequency says."""
    study, rows = problem.study, problem.fitted
    weights = np.ones(len(study)) if study.survey_weights is None else study.survey_weights
    keys = np.array([weights, *(each.sample.pattern for each in (*also, problem))])
    rows = rows[np.lexsort(keys[:, rows])]
    counts = np.ones(len(rows)) if study.frequency is None else study.frequency[rows]
    size = int(np.clip(counts.sum().round(), 1, most))
    return rows[systematic_sample(counts, size, exact_ties=True)]
