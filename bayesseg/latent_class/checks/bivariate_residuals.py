"""Bivariate residuals (BVR): how far pairs of indicators depart from local independence.

A pair's cross-table is set against what independence within each segment would give, with every respondent
shared among the segments by their membership. With weights w, memberships p and answers x and y::

    observed  O_ab = Σ_i w_i [x_i = a] [y_i = b]
    expected  E_ab = Σ_s n_sa n_sb / n_s,   where n_sa = Σ_i w_i p_is [x_i = a]
    BVR            = Σ_ab (O_ab - E_ab)² / E_ab / df

All sums are over those who answered both. This needs nothing of a family but its answers. The levels of all
indicators are laid end to end, so that one matrix product gives every pair's table.

References
----------
Oberski, D. L., van Kollenburg, G. H. and Vermunt, J. K. (2013). A Monte Carlo evaluation of three methods to
detect local dependence in binary data latent class models. *Advances in Data Analysis and Classification*, 7.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array, Name
from bayesseg.stats.association import indicator_matrix, sum_by_pair, wilson_hilferty

# One answer of each pattern: levels, or floats with NaN for a gap.
type IndicatorValues = pd.Categorical | Array
# Gives some patterns' probabilities of the classes within which answers should be independent, as shape
# (classes, patterns). The classes are the segments, or the segments crossed with response styles.
type ClassMembership = Callable[[slice], Array]
# Gives the model's own share of each pair of levels, as shape (first's levels, second's levels), or NaN.
type ModelShares = Callable[["CodedIndicators", "CodedIndicators"], Array]

# The level of the tests behind notices, over all pairs together. `benchmarks/local_dependence.py` and
# `benchmarks/one_population.py` count the false alarms.
FALSE_ALARM = 0.005
_QUARTILES = np.array([0.25, 0.5, 0.75])
# These two bound the memory.
_ROWS_AT_ONCE = 4096
_LEVELS_AT_ONCE = 400


@dataclass(frozen=True)
class CodedIndicators:
    """Indicators as codes. Numbers are cut at their quartiles.

    Attributes
    ----------
    names : sequence of hashable
    codes : ndarray of int, shape (indicators, patterns)
        Levels from 0, with -1 for a gap.
    sizes, ordered, groups : ndarray, shape (indicators,)
        The number of levels, and whether they have an order. Indicators with the same number in `groups`
        are allowed to depend on each other.
    """

    names: Sequence[Name]
    codes: Array
    sizes: Array
    ordered: Array
    groups: Array

    @classmethod
    def of(cls, names: Sequence[Name], columns: Sequence[IndicatorValues], groups: Array) -> Self:
        codes = np.empty((len(columns), len(columns[0])), np.int16)
        sizes = np.array([level_count(values) for values in columns])
        ordered = sizes == 2
        numeric = []
        for j, values in enumerate(columns):
            if isinstance(values, pd.Categorical):
                codes[j] = values.codes
                ordered[j] |= bool(values.ordered)
            else:
                numeric.append(j)
        if numeric:
            codes[numeric] = _quartile_codes(np.array([columns[j] for j in numeric], float))
            ordered[numeric] = True
        return cls(names, codes, sizes, ordered, groups)

    def take(self, at: Array) -> Self:
        names = [self.names[j] for j in at]
        return type(self)(names, self.codes[at], self.sizes[at], self.ordered[at], self.groups[at])

    @cached_property
    def starts(self) -> Array:
        """Where each indicator's levels begin, with all levels end to end."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def owner(self) -> Array:
        """The indicator of each level, as shape (levels,)."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def level(self) -> Array:
        """The code of each level, as shape (levels,)."""
        return (np.arange(len(self.owner)) - self.starts[self.owner]).astype(np.int16)

    def deviations(self, rows: slice, membership: Array, weighted: Array) -> Array:
        """``x_i - Σ_s p_is mean_s(x)``, and 0 in the gaps, as shape (indicators, rows).

        `membership` has the shape (classes, rows), and `weighted` is the same times the weights.
        """
        seen = (self.codes[:, rows] >= 0).astype(membership.dtype)
        scores = seen * self.codes[:, rows]
        class_means = (scores @ weighted.T) / (seen @ weighted.T + 1e-30)
        return seen * (scores - class_means @ membership)


class PairStatistics(NamedTuple):
    """Arrays with one entry for each pair of indicators.

    Attributes
    ----------
    first, second
        The positions of the two indicators.
    respondents
        The weight of those who answered both.
    df
        The table's degrees of freedom.
    bvr
        Pearson's ``X² / df``.
    excess
        ``(G² - df) / respondents``, which estimates twice the mutual information within classes.
    correlation
        Of the codes within classes. NaN unless both indicators have an order.
    table_test, trend_test
        The G² test of the table and the test of the correlation, as standard normal deviates. Both are
        conservative under the model.
    """

    first: Array
    second: Array
    respondents: Array
    df: Array
    bvr: Array
    excess: Array
    correlation: Array
    table_test: Array
    trend_test: Array

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        if not pieces:
            return cls(*(np.zeros(0, int) for _ in cls._fields))
        return cls(*(np.concatenate(arrays) for arrays in zip(*pieces, strict=True)))

    @property
    def largest_test(self) -> Array:
        """The larger of each pair's two tests, to set against `critical_value`."""
        return np.fmax(self.table_test, np.abs(self.trend_test))


class _PairSums(NamedTuple):
    """Sums over respondents, for two sets of indicators a and b."""

    table: Array  # Σ w, shape (a's levels, b's levels)
    squared_table: Array  # Σ w², the same shape
    margins_a: Array  # n_sa among those who answered each of b, shape (classes, a's levels, b's indicators)
    margins_b: Array
    product_variance: Array  # Σ (w · deviation of a · deviation of b)², shape (a's indicators, b's)


def level_count(values: IndicatorValues) -> int:
    """How many codes an indicator gets."""
    return len(values.categories) if isinstance(values, pd.Categorical) else len(_QUARTILES) + 1


def one_class(rows: slice) -> Array:
    """The `ClassMembership` without segments, under which the statistics are of plain association."""
    return np.ones((1, rows.stop - rows.start))


def critical_value(indicators: int) -> float:
    """Bonferroni's, over all pairs. Each has a one-sided test of its table and a two-sided one of its trend."""
    return -NormalDist().inv_cdf(FALSE_ALARM / (3 * math.comb(indicators, 2)))


def pair_statistics(
    coded: CodedIndicators,
    membership: ClassMembership,
    weight: Array,
    square: Array,
    dtype: DTypeLike = np.float64,
    model_shares: ModelShares | None = None,
) -> PairStatistics:
    """The bivariate residual and the tests of every pair of indicators from different groups.

    Parameters
    ----------
    coded, membership
    weight, square : ndarray, shape (patterns,)
        The summed weights, and the summed squares of the survey weights, by which the tests allow for
        them. Multiplying `square` by a design effect divides every chi-square by it.
    dtype
        The precision of the matrix products.
    model_shares
        Gives the expected table for the BVR of pairs that everyone answered.
    """
    positions = np.arange(len(coded.names))
    blocks = np.split(positions, np.flatnonzero(np.diff(coded.starts // _LEVELS_AT_ONCE)) + 1)
    sides = [coded] if len(blocks) == 1 else [coded.take(at) for at in blocks]
    total = weight.sum()
    pieces = []
    for i, (left, a) in enumerate(zip(blocks, sides, strict=True)):
        for right, b in zip(blocks[i:], sides[i:], strict=True):
            sums = _added(_sums(a, b, membership, weight.astype(dtype), square.astype(dtype)))
            model_table = None if model_shares is None else total * model_shares(a, b)
            statistics = _statistics(a, b, sums, total, square.sum() / total, model_table)
            j, m = np.nonzero((left[:, None] < right) & (a.groups[:, None] != b.groups))
            pieces.append(PairStatistics(left[j], right[m], *(values[j, m] for values in statistics)))
    return PairStatistics.joined(pieces)


def _quartile_codes(values: Array) -> Array:
    """Codes from 0 to 3 for numbers of shape (indicators, patterns), and -1 for NaN."""
    ranked = np.sort(values, axis=1)
    seen = ~np.isnan(values)
    last = np.maximum(seen.sum(axis=1, keepdims=True) - 1, 0)
    edges = np.take_along_axis(ranked, (last * _QUARTILES).astype(int), axis=1)
    highest = np.take_along_axis(ranked, last, axis=1)
    # Where most answers are the highest one, the cut goes below it.
    edges = np.where(edges == highest, np.nextafter(edges, -np.inf), edges)
    return np.where(seen, (values[:, None] > edges[..., None]).sum(axis=1, dtype=np.int16), -1)


def _sums(
    a: CodedIndicators, b: CodedIndicators, classes: ClassMembership, weight: Array, square: Array
) -> Iterator[_PairSums]:
    """The sums over one run of patterns after another."""
    pieces = math.ceil(len(weight) / _ROWS_AT_ONCE)
    for piece in range(pieces):
        rows = slice(len(weight) * piece // pieces, len(weight) * (piece + 1) // pieces)
        membership = classes(rows).astype(weight.dtype)
        weighted = membership * weight[rows]
        side_a = _side(a, b, rows, membership, weighted)
        dummies_a, margins_a, squares_a = side_a
        dummies_b, margins_b, squares_b = side_a if a is b else _side(b, a, rows, membership, weighted)
        table = (dummies_a * weight[rows]) @ dummies_b.T
        is_unweighted = np.array_equal(square[rows], weight[rows])
        squared_table = table if is_unweighted else (dummies_a * square[rows]) @ dummies_b.T
        product_variance = (squares_a * square[rows]) @ squares_b.T
        yield _PairSums(table, squared_table, margins_a, margins_b, product_variance)


def _side(
    coded: CodedIndicators, other: CodedIndicators, rows: slice, membership: Array, weighted: Array
) -> tuple[Array, Array, Array]:
    """The dummy coding, the margins as in `_PairSums`, and the squared deviations."""
    dummies = indicator_matrix(coded.codes[:, rows], coded.sizes).astype(weighted.dtype)
    levels, patterns = dummies.shape
    classes = len(weighted)
    other_seen = other.codes[:, rows] >= 0
    # Without gaps, the margins are the same for all the other indicators.
    counted = weighted[:, None] if other_seen.all() else weighted[:, None] * other_seen
    margins = (counted.reshape(-1, patterns) @ dummies.T).reshape(classes, -1, levels).mT
    margins = np.broadcast_to(margins, (classes, levels, len(other_seen)))
    return dummies, margins, coded.deviations(rows, membership, weighted) ** 2


def _added(pieces: Iterator[_PairSums]) -> _PairSums:
    totals = [values.astype(float) for values in next(pieces)]
    for piece in pieces:
        totals = [total + values for total, values in zip(totals, piece, strict=True)]
    return _PairSums(*totals)


def _moments(coded: CodedIndicators, margins: Array) -> tuple[Array, Array, Array]:
    """Among those who answered both: each class's weight and variance of the codes, and the levels in use.

    The first two have the shape (classes, indicators, other indicators), and the last has no classes.
    """
    code = coded.level[:, None].astype(float)
    count = np.add.reduceat(margins, coded.starts, axis=1) + 1e-100
    mean = np.add.reduceat(margins * code, coded.starts, axis=1) / count
    mean_square = np.add.reduceat(margins * code**2, coded.starts, axis=1) / count
    levels_used = np.add.reduceat(margins.sum(axis=0) > 0, coded.starts, axis=0, dtype=int)
    return count, np.maximum(mean_square - mean**2, 0), levels_used


def _statistics(
    a: CodedIndicators,
    b: CodedIndicators,
    sums: _PairSums,
    total: float,
    design_effect: float,
    model_table: Array | None,
) -> list[Array]:
    """The fields of `PairStatistics` after the first two, each of shape (a's indicators, b's indicators).

    With the cell's design effect d, and the variances v of the codes within class s::

        G²    = Σ_ab 2 (O ln(O / E) - O + E) / d_ab
        trend = Σ_ab a b (O - E) / sqrt(d Σ_s n_s v_sx v_sy)

    The trend's variance is raised to the one observed, where that is larger.
    """

    def by_pair(cells: Array) -> Array:
        return sum_by_pair(cells, a.starts, b.starts)

    table = sums.table
    moments_a = _moments(a, sums.margins_a)
    count, variance_a, used_a = moments_a
    _, variance_b, used_b = moments_a if a is b else _moments(b, sums.margins_b)
    expected = np.full_like(table, 1e-100)
    for shares_a, margins_b in zip(sums.margins_a / count[:, a.owner], sums.margins_b, strict=True):
        expected += shares_a[:, b.owner] * margins_b[:, a.owner].T
    respondents = count.sum(axis=0)
    df = np.maximum(used_a - 1, 0) * np.maximum(used_b.T - 1, 0)
    positive_df = np.where(df > 0, df, np.nan)

    # G² rather than X², whose tail is far too long in sparse tables. A cell of heavy weights counts for less.
    cell_deviance = 2 * (table * np.log((table + 1e-100) / expected) - table + expected)
    cell_design_effect = np.maximum(sums.squared_table / (table + 1e-100), design_effect)
    deviance = np.maximum(by_pair(cell_deviance / cell_design_effect), 0)
    excess = (deviance - df) * design_effect / respondents

    has_order = a.ordered[:, None] & b.ordered & (df > 0)
    covariance = np.where(has_order, by_pair((table - expected) * a.level[:, None] * b.level), np.nan)
    null_variance = design_effect * (count * variance_a * variance_b.mT).sum(axis=0)
    trend = covariance / np.sqrt(np.maximum(null_variance, sums.product_variance) + 1e-6 * respondents)
    sd_product = np.sqrt((count * variance_a).sum(axis=0) * (count * variance_b.mT).sum(axis=0))
    correlation = covariance / (sd_product + 1e-6 * respondents)

    if model_table is not None:
        all_answered = (respondents > total * (1 - 1e-9))[a.owner][:, b.owner]
        expected = np.where(all_answered & ~np.isnan(model_table), model_table + 1e-100, expected)
    bvr = by_pair((table - expected) ** 2 / expected) / positive_df
    return [respondents, df, bvr, excess, correlation, wilson_hilferty(deviance, positive_df), trend]
