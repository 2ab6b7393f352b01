"""How far pairs of indicators depend on each other within the segments.

A pair's table is set against what independence within each segment would give, with every respondent
shared among the segments by their membership. That needs nothing of a family but its answers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.stats.association import indicator_matrix, sum_by_pair, wilson_hilferty

type Strata = Callable[[slice], Array]

_QUARTERS = np.array([0.25, 0.5, 0.75])
_ROWS_AT_ONCE = 4096
_LEVELS_AT_ONCE = 400


@dataclass(frozen=True)
class Coded:
    """Indicators by respondents as codes, with -1 for a gap. Numbers are cut at their quartiles.

    Indicators with the same number in `groups` are allowed to depend on each other.
    """

    names: Sequence[Name]
    codes: Array
    sizes: Array
    ordered: Array
    groups: Array

    @classmethod
    def of(cls, indicators: Sequence[tuple[Name, Any]], groups: Array) -> Self:
        """From what `Part.indicators` gives."""
        columns = [values for _, values in indicators]
        numeric = np.array([not isinstance(values, pd.Categorical) for values in columns])
        codes, sizes, ordered = (
            np.empty((len(columns), len(columns[0])), np.int16),
            np.full(len(columns), 4),
            numeric.copy(),
        )
        for j in np.flatnonzero(~numeric):
            codes[j], sizes[j], ordered[j] = columns[j].codes, len(columns[j].categories), columns[j].ordered
        if numeric.any():
            codes[numeric] = _quarters(np.array([columns[j] for j in np.flatnonzero(numeric)], float))
        return cls([name for name, _ in indicators], codes, sizes, ordered | (sizes == 2), np.array(groups))

    def take(self, at: Array) -> Self:
        arrays = self.codes[at], self.sizes[at], self.ordered[at], self.groups[at]
        return type(self)([self.names[j] for j in at], *arrays)

    @cached_property
    def starts(self) -> Array:
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def owner(self) -> Array:
        """With all levels end to end: the indicator of each."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def level(self) -> Array:
        return (np.arange(len(self.owner)) - self.starts[self.owner]).astype(np.int16)

    def deviations(self, rows: slice, membership: Array, weighted: Array) -> Array:
        """Each code less the respondent's expected one, and 0 in the gaps."""
        seen = (self.codes[:, rows] >= 0).astype(membership.dtype)
        scores = seen * self.codes[:, rows]
        return seen * (scores - (scores @ weighted.T) / (seen @ weighted.T + 1e-30) @ membership)


class Pairs(NamedTuple):
    """One entry per pair. Both tests are standard normal deviates, and are conservative under the model."""

    first: Array
    second: Array
    respondents: Array
    df: Array
    residual: Array  # Pearson's X² / df
    excess: Array  # G² beyond its df, per respondent
    correlation: Array  # NaN unless both have an order
    table_test: Array
    trend_test: Array


def pairs(
    coded: Coded,
    strata: Strata,
    weight: Array,
    square: Array,
    dtype: Any = np.float64,
    expected: Callable[[Coded, Coded], Array] | None = None,
) -> Pairs:
    """Every pair from different groups.

    `strata` gives some respondents' memberships. `square` holds their squared survey weights. `expected` may
    give the model's own table of shares, or NaN, for the residuals of pairs that everyone answered.
    """
    found = []
    blocks = np.split(
        np.arange(len(coded.names)), np.flatnonzero(np.diff(coded.starts // _LEVELS_AT_ONCE)) + 1
    )
    sides = [coded] if len(blocks) == 1 else [coded.take(at) for at in blocks]
    for i, (left, a) in enumerate(zip(blocks, sides, strict=True)):
        for right, b in zip(blocks[i:], sides[i:], strict=True):
            j, m = np.nonzero((left[:, None] < right) & (a.groups[:, None] != b.groups))
            sums = _add_up(_sums(a, b, strata, weight.astype(dtype), square.astype(dtype)))
            model = None if expected is None else expected(a, b)
            statistics = _statistics(a, b, sums, weight.sum(), square.sum() / weight.sum(), model)
            found.append([left[j], right[m], *(values[j, m] for values in statistics)])
    return Pairs(*(np.concatenate(pieces) for pieces in zip(*found, strict=True)))


def _quarters(values: Array) -> Array:
    ranked, seen = np.sort(values, axis=1), ~np.isnan(values)
    last = np.maximum(seen.sum(axis=1, keepdims=True) - 1, 0)
    edges, top = (np.take_along_axis(ranked, (last * at).astype(int), axis=1) for at in (_QUARTERS, 1))
    # Where most answers are the highest one, the cut goes below it.
    edges = np.where(edges == top, np.nextafter(edges, -np.inf), edges)
    return np.where(seen, (values[:, None] > edges[..., None]).sum(axis=1, dtype=np.int16), -1)


def _sums(a: Coded, b: Coded, strata: Strata, weight: Array, square: Array) -> Iterator[list[Array]]:
    pieces = -(-len(weight) // _ROWS_AT_ONCE)
    for piece in range(pieces):
        rows = slice(len(weight) * piece // pieces, len(weight) * (piece + 1) // pieces)
        membership = strata(rows).astype(weight.dtype)
        weighted, sides = membership * weight[rows], []
        for own, other in [(a, b)] if a is b else [(a, b), (b, a)]:
            hot = indicator_matrix(own.codes[:, rows], own.sizes).astype(weight.dtype)
            seen = other.codes[:, rows] >= 0
            # Strata by levels by the other indicators: the margins among those who answered both.
            margins = weighted[:, None] if seen.all() else weighted[:, None] * seen
            margins = (margins.reshape(-1, hot.shape[1]) @ hot.T).reshape(len(weighted), -1, len(hot)).mT
            margins = np.broadcast_to(margins, (len(weighted), len(hot), len(seen)))
            sides.append((hot, margins, own.deviations(rows, membership, weighted) ** 2))
        (hot_a, margins_a, squares_a), (hot_b, margins_b, squares_b) = sides[0], sides[-1]
        table = (hot_a * weight[rows]) @ hot_b.T
        heavy = table if np.array_equal(square[rows], weight[rows]) else (hot_a * square[rows]) @ hot_b.T
        yield [table, heavy, margins_a, margins_b, (squares_a * square[rows]) @ squares_b.T]


def _add_up(chunks: Iterator[list[Array]]) -> list[Array]:
    totals = [values.astype(float) for values in next(chunks)]
    for chunk in chunks:
        totals = [total + values for total, values in zip(totals, chunk, strict=True)]
    return totals


def _statistics(
    a: Coded, b: Coded, sums: list[Array], everyone: float, design_effect: float, model: Array | None
) -> list[Array]:
    """The fields of `Pairs` after the first two, as indicators by indicators."""
    table, heavy, margins_a, margins_b, observed_variance = sums

    def by_pair(cells: Array) -> Array:
        return sum_by_pair(cells, a.starts, b.starts)

    def moments(own: Coded, margins: Array) -> tuple[Array, Array, Array]:
        """Strata by pairs: the respondents and the variance of the codes. By pairs: the levels in use."""
        x = own.level[:, None].astype(float)
        count, first, second = (
            np.add.reduceat(margins * power, own.starts, axis=1) for power in (1, x, x * x)
        )
        count += 1e-100
        used = np.add.reduceat(margins.sum(axis=0) > 0, own.starts, axis=0, dtype=int)
        return count, np.maximum(second / count - (first / count) ** 2, 0), used

    count, variance_a, used_a = of_a = moments(a, margins_a)
    _, variance_b, used_b = of_a if a is b else moments(b, margins_b)
    expected = np.full_like(table, 1e-100)
    for shares, margins in zip(margins_a / count[:, a.owner], margins_b, strict=True):
        expected += shares[:, b.owner] * margins[:, a.owner].T
    respondents, df = count.sum(axis=0), np.maximum(used_a - 1, 0) * np.maximum(used_b.T - 1, 0)
    freedom = np.where(df > 0, df, np.nan)

    # G² rather than X², whose tail is far too long in sparse tables. A cell of heavy weights counts for less.
    deviance = 2 * (table * np.log((table + 1e-100) / expected) - table + expected)
    deviance = np.maximum(by_pair(deviance / np.maximum(heavy / (table + 1e-100), design_effect)), 0)

    ordered = a.ordered[:, None] & b.ordered & (df > 0)
    covariance = np.where(ordered, by_pair((table - expected) * a.level[:, None] * b.level), np.nan)
    variance = np.maximum(design_effect * (count * variance_a * variance_b.mT).sum(axis=0), observed_variance)
    spread = np.sqrt((count * variance_a).sum(axis=0) * (count * variance_b.mT).sum(axis=0))
    if model is not None:
        complete = (respondents > everyone * (1 - 1e-9))[a.owner][:, b.owner] & ~np.isnan(model)
        expected = np.where(complete, everyone * model + 1e-100, expected)
    return [
        respondents,
        df,
        by_pair((table - expected) ** 2 / expected) / freedom,
        (deviance - df) * design_effect / respondents,
        covariance / (spread + 1e-6 * respondents),
        wilson_hilferty(deviance, freedom),
        covariance / np.sqrt(variance + 1e-6 * respondents),
    ]
