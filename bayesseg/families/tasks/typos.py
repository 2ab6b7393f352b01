"""Mistyped cells in a numeric attribute. A design shows each real level often, so a typo is known by being rare."""

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.remedies import keyword
from bayesseg.data.column import Column
from bayesseg.data.numbers import are_numbers
from bayesseg.data.table import Table

# A value is rare if it occurs less than this share as often as the typical one.
_RARE_WORD = 0.1
_RARE_NUMBER = 0.03
# More values than this are measurements, each of them rare, and no levels of a design.
_MOST_LEVELS = 12
# A slipped decimal mark moves a price tenfold, which leaves it at least this factor from the other levels.
_SLIPPED = 4
# Measurements may have a long tail, so their gap must be this many times the range of all the rest.
_FAR = 20
_FEWEST_MEASURED = 100
# So many different typos are looked for.
_MOST_TYPOS = 3


def refuse_stray_words(table: Table, name: Name) -> None:
    """Refuse a rare word among numbers, which would turn a slope into unordered levels. ``Free`` is not rare."""
    column = table.column(name)
    if column.is_numeric or column.is_temporal or table.roles.type_of(name) == "nominal":
        return
    if column.holds_numbers():
        return  # any word is then refused when the numbers are read
    counts = column.distinct.counts()
    is_number = np.array([are_numbers([value]) for value in column.distinct.values], bool) & (counts > 0)
    is_word = ~is_number & (counts > 0)
    if (
        is_number.sum() > 1
        and is_word.any()
        and counts[is_word].max() < _RARE_WORD * np.median(counts[is_number])
    ):
        remedy = f"Correct it or, if it is a real level, pass {keyword('categorical', [name])}."
        column.refuse(column.distinct.by_row(is_word, False), "should hold numbers, but has", remedy)


def refuse_wild_numbers(column: Column, values: Array, counts: Array) -> None:
    """Refuse a rare number far from the others, such as 299 for 2.99. The distinct `values` ascend."""
    if column.trusted or len(values) < 3:
        return
    is_rare = counts < _RARE_NUMBER * np.median(counts)
    levels = values[~is_rare]
    wild = values[:0]
    if len(levels) <= _MOST_LEVELS and is_rare.sum() <= _MOST_TYPOS:
        low, high = levels[0], levels[-1]
        is_count = low == 0 and high < len(levels)  # such as 0, 1 or 2 changes, which has a real tail
        is_far = ((values > _SLIPPED * high) & ~is_count) | ((values > 0) & (values * _SLIPPED < low))
        wild = values[is_rare & (is_far | (values > high + _FAR * (high - low)))]
    elif counts.sum() >= _FEWEST_MEASURED:
        for cut in range(len(values) - _MOST_TYPOS, len(values)):
            is_apart = values[cut] - values[cut - 1] > _FAR * (values[cut - 1] - values[0])
            if is_apart and counts[cut:].sum() <= _MOST_TYPOS:
                wild = values[cut:]
                break
    if len(wild):
        trust = keyword("missing", {column.name: []})
        remedy = f"Correct it or, if it is real, pass {trust}."
        column.refuse(np.isin(column.numbers, wild), "has a rare value far from all others", remedy)
