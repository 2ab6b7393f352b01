"""Counts and sums of a wave's columns. They add over its pieces, so its verdict does not depend on how it was cut."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.data.column import Column, answer_key, digest
from bayesseg.data.expected import Expected, Spread
from bayesseg.data.missing_codes import are_no_answer_codes
from bayesseg.data.prepared import TopBox, recodes_in
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import is_no, is_yes, mentions_no_answer

# Whole numbers up to this size are counted one by one, which covers any list of codes and any shift of it.
_LARGEST_CODE = 1000
# So many distinct texts show how a column is written.
_PROBE = 100
# A fraction may lie somewhat above the fitted percentages, once it is multiplied by 100.
_PERCENT_PER_FRACTION = 50


@dataclass
class ColumnCensus:
    """One column of a wave.

    Attributes
    ----------
    cells : Counter
        How many cells are of each kind, such as ``"blank"``, ``"yes"`` or ``"outside"``.
    values : Counter
        How many hold each small whole number.
    logs : ndarray, shape (3,)
        The count, sum and sum of squares of the logarithms of its sizes.
    pairs : ndarray, shape (7,)
        With x its standardised numbers and y those of its partners: the count, and sums of x, y, xx, yy, xy, xxyy.
    """

    cells: Counter[str] = field(default_factory=Counter)
    values: Counter[int] = field(default_factory=Counter)
    logs: Array = field(default_factory=lambda: np.zeros(3))
    pairs: Array = field(default_factory=lambda: np.zeros(7))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


type Census = dict[Name, ColumnCensus]


def added(first: Census, second: Census) -> Census:
    """The census of two pieces together."""
    return first | {name: first[name] + each if name in first else each for name, each in second.items()}


def take_census(table: Table) -> Census:
    """Of each column that the table has and its model expects. Cells are counted as they came."""
    census: Census = {}
    scores: dict[Name, Array] = {}
    answered: dict[Name, Array] = {}
    expected = {name: each for name, each in table.roles.expected.items() if name in table}
    prepared = {each.column: each for each in recodes_in(table.frame) if isinstance(each, TopBox)}
    for name, each in expected.items():
        column = table.as_given(name)
        counts = census[name] = ColumnCensus()
        if each.box is not None:
            _count_box(counts, column, each, table)
        if isinstance(recode := table.roles.in_place.get(name), TopBox):
            _count_top_box(counts, column, recode, prepared.get(name), table.codes_of(name))
        counts.cells["labelled"] = int(column.is_labelled and bool(table.own_codes(name)))
        numbers = numbers_of(column, {**table.codes_of(name), **each.codes})
        if numbers is None or each.stored_as == "text":
            continue
        counts.cells["percent signs"] = int(has_percent_signs(column))
        counts.cells["words"] = int(each.stored_as == "labels" and _has_labels(column, each.codes))
        _count_numbers(counts, numbers[~np.isnan(numbers)], each)
        if each.spread is not None and each.partners:
            scores[name], answered[name] = each.spread.standardised(numbers), ~np.isnan(numbers)
    for name, x in scores.items():
        partners = (
            weight * scores[other] for other, weight in expected[name].partners.items() if other in scores
        )
        x, y = x[answered[name]], sum(partners, np.zeros(len(x)))[answered[name]]
        census[name].pairs = np.array([len(x), x.sum(), y.sum(), x @ x, y @ y, x @ y, (x * y) @ (x * y)])
    return census


def numbers_of(column: Column, codes: Mapping[str, float]) -> Array | None:
    """Each row's number, or the code of its label, with NaN for a gap. None if the column holds neither."""
    if column.is_temporal:
        return None
    if column.is_numeric:
        numbers = column.series.to_numpy(float, na_value=np.nan)
        return (
            np.where(np.isin(numbers, column.missing_numbers), np.nan, numbers) if column.missing else numbers
        )
    try:
        if not codes:
            return column.numbers if column.holds_numbers() else None
        code_of = {answer_key(label): code for label, code in codes.items() if not mentions_no_answer(label)}
        found = [code_of.get(answer_key(value), _bare_number(value)) for value in column.distinct.values]
        return column.distinct.by_row(np.array(found, float), np.nan)
    except DataError:  # which whoever reads the column will raise
        return None


def has_percent_signs(column: Column) -> bool:
    """Whether its numbers are written as ``45%``."""
    return not column.is_numeric and any(
        str(text).strip().endswith("%") for text in column.distinct.values[:_PROBE]
    )


def _bare_number(value: Any) -> float:
    try:
        return float(value)
    except ValueError:
        return np.nan


def _has_labels(column: Column, codes: Mapping[str, float]) -> bool:
    """Whether any cell holds a label in words, which says what it means whatever the numbers beside it."""
    if column.is_numeric:
        return False
    labels = {
        answer_key(label)
        for label in codes
        if np.isnan(_bare_number(label)) and not mentions_no_answer(label)
    }
    return any(count and answer_key(value) in labels for value, count in _answers(column))


def _answers(column: Column) -> list[tuple[Any, int]]:
    return list(zip(column.distinct.values, column.distinct.counts().tolist(), strict=True))


def _count_box(counts: ColumnCensus, column: Column, expected: Expected, table: Table) -> None:
    box = expected.box
    assert box is not None
    label_of = {
        answer_key(code): label for label, code in expected.codes.items() if expected.stored_as == "labels"
    }
    for value, count in _answers(column):
        as_fitted = answer_key(label_of.get(answer_key(value), value))
        code = answer_key(table.codes_of(column.name).get(value, value))
        if answer_key(box.yes) in (as_fitted, code):
            kind = "yes"
        elif box.no is not None and answer_key(box.no) in (as_fitted, code):
            kind = "no"
        else:
            kind = "other yes" if is_yes(as_fitted) else "other no" if is_no(as_fitted) else "other"
        counts.cells[kind] += count
    counts.cells["blank"] = int(column.blank[: table.given].sum())


def _count_top_box(
    counts: ColumnCensus, column: Column, fitted: TopBox, own: TopBox | None, codes: Mapping[str, float]
) -> None:
    """`own` is the top box that `prepare` gave this wave, if the table still says so."""
    known = {*fitted.top, *fitted.others, *fitted.gaps}
    for value, count in _answers(column):
        is_point = not known.isdisjoint(
            digest(column.name, form) for form in (value, codes.get(value, value))
        )
        if answer_key(value) in ("0", "1"):
            counts.cells["raw or boxed" if is_point else "boxed"] += count
        elif not mentions_no_answer(value):
            counts.cells["raw" if is_point else "off the scale"] += count
    if own is not None:
        counts.cells["other top" if own.contradicts(fitted) else "same top"] += 1


def _count_numbers(counts: ColumnCensus, numbers: Array, expected: Expected) -> None:
    counts.cells["numbers"] = len(numbers)
    small = numbers[np.abs(numbers) <= _LARGEST_CODE]
    whole = small.astype(int)
    whole = whole[whole == small]
    tally = np.bincount(whole + _LARGEST_CODE)
    used = np.flatnonzero(tally)
    counts.values.update(dict(zip((used - _LARGEST_CODE).tolist(), tally[used].tolist(), strict=True)))
    counts.cells["fractions"] = len(small) - len(whole)
    if expected.spread is not None:
        _count_sizes(counts, numbers, expected.spread)


def _count_sizes(counts: ColumnCensus, numbers: Array, spread: Spread) -> None:
    is_wild = spread.are_wild(numbers)
    sizes = np.abs(numbers)
    is_given = (sizes > 0) & np.isfinite(sizes)
    low, high = spread.widened
    is_outside = (numbers < low) | (numbers > high) | (is_given & (sizes < spread.sizes[0] / 2))
    logs = np.log(sizes[is_given]) - spread.log_mean
    counts.logs = np.array([len(logs), logs.sum(), logs @ logs])
    counts.cells.update(
        {
            "infinite": int(np.isinf(numbers).sum()),
            "codes": int(are_no_answer_codes(numbers[is_wild | is_outside]).sum()),
            "wild": int((~are_no_answer_codes(numbers[is_wild])).sum()),
            "outside": int(is_outside.sum()),
            "unusual": int(((numbers < spread.usual[0]) | (numbers > spread.usual[1]) | is_outside).sum()),
            "above": int((numbers > spread.usual[1]).sum()),
            "like fractions": int(
                (is_given & (sizes <= max(1, spread.usual[1] / _PERCENT_PER_FRACTION))).sum()
            ),
        }
    )
