"""Numeric indicators: the checks they all need, and their rounding."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.data.column import Column
from bayesseg.data.table import Table
from bayesseg.stats.weighted import weighted_quantile

type Check = Callable[[Column], None]

# Fewer numbers than this could be all different and close together by chance.
FEWEST_SERIALS = 30
# Row numbers still show as such when a third of the rows have been filtered out.
_SERIAL_STEP = 1.5
# A heap is a value that this share of the answers have, and this many of them at least.
_HEAP_SHARE = 0.02
_FEWEST_IN_HEAP = 3
_FEWEST_HEAPS = 3
# Of fewer answers, none can be said to lie far from the rest.
_FEWEST_FOR_OUTLIERS = 10
# An outlier lies this many times the width of the central 98% beyond it: 21 sd from the mean of normal data.
_OUTLIER_WIDTHS = 4
# The 99th percentile of lognormal data is 2.3 sd above the median of the logarithms. This many times as far
# again is a little over 5 sd.
_OUTLIER_LOG_WIDTHS = 1.3


def read_measures(table: Table, names: Sequence[Name], check: Check | None = None) -> Array:
    """Read columns as numbers. Every fault is reported at once.

    Parameters
    ----------
    table : Table
        The respondents, as in ``study.people``.
    names : sequence of hashable
        The columns.
    check : callable, optional
        Given each `Column`, it raises a `DataError` for what the family cannot model.

    Returns
    -------
    ndarray of float, shape (columns, respondents)
        With NaN for gaps.
    """
    rows = []
    with Problems() as problems:
        for name in names:
            with problems.gather():
                rows.append(table.column(name).numbers)
                if check is not None:
                    check(table.column(name))
    return np.array(rows, float).reshape(len(names), len(table))


def usable_measures(
    table: Table, names: Iterable[Name], check: Check | None = None, *, scale: bool = True
) -> list[Name]:
    """The columns that vary. Ids and missing codes are refused, and outliers noted.

    Counts and amounts pass ``scale=False``: they are no short scale, and a long upper tail is natural to them.
    """
    usable: list[Name] = []
    idle: list[Name] = []
    with Problems() as problems:
        for name in names:
            with problems.gather():
                column = table.column(name)
                column.refuse_sentinels(scale=scale)
                if check is not None:
                    check(column)
                if is_serial(column):
                    raise DataError(f"Column {name!r} numbers the rows, like an id. Leave it out.")
                if _varies(column, table.fitted):
                    usable.append(name)
                else:
                    idle.append(name)
                _note_outliers(table, column, skewed=not scale)
    if idle:
        table.set_aside(idle)
    return usable


def is_serial(column: Column) -> bool:
    """Whether the numbers are all different, whole and nearly consecutive."""
    values, counts = column.tally
    dense = len(values) >= FEWEST_SERIALS and values[-1] - values[0] < _SERIAL_STEP * len(values)
    return bool(dense and column.is_whole and counts.max() == 1)


def rounding_step(column: Column) -> float:
    """The spacing of the values, or of their heaps where most answers are round numbers.

    That is the median step between heaps, or else the lower quartile of the steps between all values.
    """
    values, counts = column.tally
    heaps = counts >= max(_FEWEST_IN_HEAP, _HEAP_SHARE * counts.sum())
    if heaps.sum() >= _FEWEST_HEAPS and 2 * counts[heaps].sum() > counts.sum():
        steps = np.sort(np.diff(values[heaps]))
        return float(steps[(len(steps) - 1) // 2])
    steps = np.sort(np.diff(values))
    return float(steps[(len(steps) - 1) // 4])


def _varies(column: Column, fitted: Array | None) -> bool:
    if fitted is None:
        return len(column.tally[0]) > 1
    numbers = column.numbers[fitted]
    return bool(np.fmax.reduce(numbers, initial=-np.inf) > np.fmin.reduce(numbers, initial=np.inf))


def _note_outliers(table: Table, column: Column, skewed: bool) -> None:
    values, counts = column.tally
    total = counts.sum()
    if total < _FEWEST_FOR_OUTLIERS:
        return
    trimmed = max(1, total // 100)
    low, high = values[np.searchsorted(counts.cumsum(), [trimmed + 1, total - trimmed])]
    margin = _OUTLIER_WIDTHS * (high - low)
    if low - margin <= values[0] and values[-1] <= high + margin:
        return
    if skewed and high > 0:
        median = weighted_quantile(values, counts * (values > 0), 0.5)
        margin = max(margin, high * (high / median) ** _OUTLIER_LOG_WIDTHS - high)
    outliers = np.flatnonzero((column.numbers < low - margin) | (column.numbers > high + margin))
    if margin and len(outliers):
        table.note(
            Notice(
                "outliers",
                f"Column {column.name!r} has outliers far beyond all its other values, which can distort the "
                "segments. Check them.",
                columns=[column.name],
                personal=f"respondent {some(column.rows[outliers])}, with {some(column.numbers[outliers])}.",
            )
        )
