"""Numeric indicators: the checks they all need, and their centre, spread and rounding."""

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


def read_measures(table: Table, names: Sequence[Name], check: Check | None = None) -> Array:
    """Columns by rows as floats. `check` refuses what the family cannot model."""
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
    """The columns that vary. Ids and missing codes are refused, and wild values noted."""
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
                numbers = column.numbers if table.fitted is None else column.numbers[table.fitted]
                varies = np.fmax.reduce(numbers, initial=-np.inf) > np.fmin.reduce(numbers, initial=np.inf)
                (usable if varies else idle).append(name)
                _note_wild_values(table, column, skewed=not scale)
    if idle:
        table.set_aside(idle)
    return usable


def is_serial(column: Column) -> bool:
    """Whether the numbers are all different, whole and nearly consecutive."""
    values, counts = column.tally
    dense = len(values) >= 30 and values[-1] - values[0] < 1.5 * len(values)
    return bool(dense and counts.max() == 1 and (values == np.round(values)).all())


def rounding_step(column: Column) -> float:
    """The spacing of the values, or of their heaps where most answers are round numbers."""
    values, counts = column.tally
    heaps = counts >= max(3, 0.02 * counts.sum())
    heaped = heaps.sum() >= 3 and 2 * counts[heaps].sum() > counts.sum()
    gaps = np.sort(np.diff(values[heaps] if heaped else values))
    return float(gaps[(len(gaps) - 1) // (2 if heaped else 4)])


def _note_wild_values(table: Table, column: Column, skewed: bool) -> None:
    values, counts = column.tally
    if (total := counts.sum()) < 10:
        return
    trimmed = max(1, total // 100)
    low, high = values[np.searchsorted(counts.cumsum(), [trimmed + 1, total - trimmed])]
    reach = 4 * (high - low)
    if skewed and high > 0:
        # About five standard deviations on the log scale.
        median = weighted_quantile(values, counts * (values > 0), 0.5)
        reach = max(reach, high * (high / median) ** 1.3 - high)
    if reach and (values[0] < low - reach or values[-1] > high + reach):
        wild = np.flatnonzero((column.numbers < low - reach) | (column.numbers > high + reach))
        table.note(
            Notice(
                "outliers",
                f"Column {column.name!r} has outliers far beyond all its other values, which can distort the "
                "segments. Check them.",
                columns=[column.name],
                personal=f"respondent {some(column.rows[wild])}, with {some(column.numbers[wild])}.",
            )
        )
