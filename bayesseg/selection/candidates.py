"""The columns under consideration, read by their families and put into one form for all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.latent_class.problem import Problem
from bayesseg.selection.narrowing import basis_columns
from bayesseg.stats.agreement import cross_table
from bayesseg.stats.sampling import systematic_sample
from bayesseg.stats.weighted import skewness

# Numbers are cut into this many bands, and a nominal column's rarest levels are pooled down to it.
# It leaves a rating from 0 to 10 whole.
LEVELS = 12
# From this skewness, equal bands would put most answers into the first few.
_SKEWED = 1.0
# This share of the numbers at either end is drawn in, so that an outlier cannot stretch the bands.
_TAIL = 0.005
# Numbers on a grid of fewer points than this are banded by whole points, so that no band gets one extra.
_LONGEST_GRID = 10 * LEVELS


@dataclass(frozen=True, eq=False)
class Candidates:
    """The candidate columns' answers. Columns and respondents are in an order that depends on their content alone.

    Attributes
    ----------
    names : tuple of hashable
    values : ndarray, shape (columns, respondents)
        Numbers, or positions among a column's `labels`, with NaN for a gap.
    labels : tuple
        Each column's levels; None where it holds numbers.
    ordered : ndarray of bool, shape (columns,)
        Whether a column's values have an order. Two levels always do.
    rows : ndarray of int, shape (respondents,)
        Each respondent's row in the study. A row with a frequency comes that many times.
    """

    names: tuple[Name, ...]
    values: Array
    labels: tuple[tuple[Any, ...] | None, ...]
    ordered: Array
    rows: Array

    @classmethod
    def read(cls, problem: Problem, most: int, *others: Problem) -> Self:
        """The columns that vary, for at most `most` of the respondents who are fitted.

        The columns of `others`, which are other models of the same respondents, come last.
        """
        return cls.of_rows(sampled_rows(problem, most, others), problem, *others)

    @classmethod
    def of_rows(cls, rows: Array, *problems: Problem) -> Self:
        """The columns that vary among these rows of the study."""
        answers_by_name: dict[Name, pd.Categorical | Array] = {}
        names: list[Name] = []
        for problem in problems:
            sample = problem.sample
            for part, answers in zip(sample.parts, sample.answers, strict=True):
                if not part.task_columns:
                    answers_by_name |= part.indicators(answers.take(sample.pattern[rows]))
            names += [name for name in canonical(basis_columns(problem.model)) if name in answers_by_name]

        values = np.empty((len(names), len(rows)))
        labels: list[tuple[Any, ...] | None] = [None] * len(names)
        ordered = np.ones(len(names), bool)
        for j, name in enumerate(names):
            column = answers_by_name[name]
            if isinstance(column, pd.Categorical):
                values[j] = np.where(column.codes < 0, np.nan, column.codes)
                labels[j] = tuple(column.categories)
                ordered[j] = column.ordered or len(column.categories) == 2
            else:
                values[j] = column
        return cls(tuple(names), values, tuple(labels), ordered, rows).varying()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def n(self) -> int:
        """The number of respondents."""
        return len(self.rows)

    def take_columns(self, which: Array) -> Self:
        names = tuple(self.names[j] for j in which)
        labels = tuple(self.labels[j] for j in which)
        return type(self)(names, self.values[which], labels, self.ordered[which], self.rows)

    def take_people(self, which: Array) -> Self:
        """Some of the respondents, with the columns that vary among them."""
        return replace(self, values=self.values[:, which], rows=self.rows[which]).varying()

    def varying(self) -> Self:
        lowest = np.fmin.reduce(self.values, axis=1, initial=np.nan)
        highest = np.fmax.reduce(self.values, axis=1, initial=np.nan)
        return self.take_columns(np.flatnonzero(lowest < highest))

    @cached_property
    def codes(self) -> Array:
        """Every column as at most `LEVELS` levels from 0 up, equally spaced if ordered; -1 is a gap."""
        codes = np.full(self.values.shape, -1, np.int8)
        for j, values in enumerate(self.values):
            answered = ~np.isnan(values)
            if not self.ordered[j]:
                codes[j, answered] = _pooled(values[answered])
            elif self.labels[j]:
                codes[j, answered] = _banded(values[answered])
            else:
                codes[j, answered] = _banded(unskewed(values[answered]))
        return codes

    def imputed_codes(self, rng: np.random.Generator) -> Array:
        """The codes with other people's answers in the gaps, so that who skipped what tells nothing."""
        codes = self.codes.copy()
        for column in codes:
            gaps = column < 0
            column[gaps] = rng.choice(column[~gaps], np.count_nonzero(gaps))
        return codes

    @cached_property
    def counts(self) -> list[Array]:
        """How often each column's codes occur."""
        return [np.bincount(codes[codes >= 0]) for codes in self.codes]

    @cached_property
    def widths(self) -> Array:
        """How many parameters it takes to shift each column: one if it is ordered, or else levels - 1."""
        return np.where(self.ordered, 1, [len(counts) - 1 for counts in self.counts])

    @cached_property
    def contrasts(self) -> list[Array]:
        """For each column, scores of its levels, shape (width, levels): uncorrelated, with mean 0 and variance 1."""
        contrasts = []
        for counts, ordered in zip(self.counts, self.ordered, strict=True):
            shares = counts / counts.sum()
            levels = np.arange(len(counts))
            linear_or_dummies = levels[None] if ordered else levels == levels[1:, None]
            centred = linear_or_dummies - (linear_or_dummies @ shares)[:, None]
            covariance = (centred * shares) @ centred.T
            contrasts.append(np.linalg.solve(np.linalg.cholesky(covariance), centred))
        return contrasts

    def features(self, j: int, codes: Array | None = None) -> Array:
        """Column j's `contrasts` at its codes, or at other `codes`: shape (width, respondents), 0 for a gap."""
        with_gap = np.column_stack([self.contrasts[j], np.zeros(self.widths[j])])
        return with_gap[:, self.codes[j] if codes is None else codes]

    def cross_table(self, first: int, second: int) -> Array:
        """The counts of two columns' codes among those who answered both: shape (first's levels, second's)."""
        codes = self.codes[[first, second]]
        codes = codes[:, (codes >= 0).all(axis=0)]
        return cross_table(codes[0], codes[1], None, (len(self.counts[first]), len(self.counts[second])))

    @cached_property
    def null_log_likelihoods(self) -> Array:
        """Each column's log-likelihood on its own. Every gain is measured from here."""
        return np.array([multinomial_log_likelihood(counts) for counts in self.counts])

    @property
    def bic_penalty(self) -> float:
        """What BIC charges for one parameter on the scale of the log-likelihood: ``ln(n) / 2``."""
        return float(np.log(self.n) / 2)


def sampled_rows(problem: Problem, most: int, others: Sequence[Problem] = ()) -> Array:
    """A systematic sample of the fitted rows, each as often as its frequency says.

    They are first sorted by their answers and weights, so that the order of the input cannot matter.
    """
    study = problem.study
    weights = np.ones(len(study)) if study.survey_weights is None else study.survey_weights
    sort_keys = np.array([weights, *(each.sample.pattern for each in (*others, problem))])
    rows = problem.fitted[np.lexsort(sort_keys[:, problem.fitted])]
    counts = np.ones(len(rows)) if study.frequency is None else study.frequency[rows]
    size = int(np.clip(counts.sum().round(), 1, most))
    return rows[systematic_sample(counts, size, exact_ties=True)]


def multinomial_log_likelihood(counts: Array) -> float:
    """``Σ n_l ln(n_l / n)``: the log-likelihood of counts at their own shares."""
    return float(counts @ np.log(np.maximum(counts, 1e-300) / max(counts.sum(), 1)))


def normal_scores(values: Array) -> Array:
    """Each value's mid-rank as a quantile of the normal distribution."""
    from scipy.special import ndtri

    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[position]


def unskewed(values: Array) -> Array:
    """Numbers winsorised or, if they are then still skewed, as normal scores."""
    winsorised = values.clip(*np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest"))
    if np.ptp(winsorised) and abs(skewness(winsorised)) < _SKEWED:
        return winsorised
    return normal_scores(values)


def _banded(values: Array) -> Array:
    """Equal bands over the range. Points on a grid keep their own, or share one with equally many others."""
    above_lowest = values - values.min()
    points = above_lowest / np.diff(np.unique(above_lowest)).min()
    if points.max() < _LONGEST_GRID and np.allclose(points, points.round()):
        points_per_band = points.round().max() // LEVELS + 1
        return points.round() // points_per_band
    bands = (above_lowest / above_lowest.max() * LEVELS).round(6)
    return np.minimum(bands, LEVELS - 1).astype(int)


def _pooled(values: Array) -> Array:
    """Levels numbered from the commonest, with the rarest pooled into the last."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    rank = np.argsort(-counts, kind="stable").argsort()
    return np.minimum(rank, LEVELS - 1)[position]
