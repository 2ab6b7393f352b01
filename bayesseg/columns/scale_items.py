"""A column that may be a rating, with its answers in their apparent order, and the gaps among their codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.bands import has_ranges, ordered_bands
from bayesseg.columns.declared_order import declared_order, off_scale, value_labels
from bayesseg.columns.point_labels import numbered, words_in
from bayesseg.data.column import Column, answer_key
from bayesseg.data.end_points import PARTNERS, sampled_rows
from bayesseg.data.missing_codes import is_usual_code
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS
from bayesseg.data.wordings import is_balanced, shares_words, worded_scale

# Questionnaires have up to three kinds of no answer: don't know, refused and not applicable.
MOST_CODES = 3
# Two answers need no order.
FEWEST_POINTS = 3
_MOST_ANSWERS = SCALE_POINTS + 2 * MOST_CODES
# So many rows show that a column is no short scale.
_PROBE = 500


@dataclass(eq=False)
class Item:
    """A column that may be a rating.

    Attributes
    ----------
    places : dict
        Each answer's number, code or position, ascending. Those that are off the scale by their words are left out.
    loose : list
        Words beside them that have no place.
    off, doubted : list
        The answers that were found to be no points, and those that only seem so.
    """

    column: Column
    places: dict[Any, float]
    loose: list[Any] = field(default_factory=list)
    off: list[Any] = field(default_factory=list)
    doubted: list[Any] = field(default_factory=list)

    @property
    def is_bare(self) -> bool:
        return not any(map(has_words, self.places))

    def towards(self, end: int) -> dict[Any, float]:
        """The answers not yet taken off, with places that rise towards the top (1) or the bottom (-1)."""
        gone = (*self.off, *self.doubted)
        return {
            answer: end * place for answer, place in list(self.places.items())[::end] if answer not in gone
        }

    def take_off(self, answers: Sequence[Any], *, sure: bool = True) -> None:
        """A number is never taken off without the user's word, since arithmetic on the column would still use it."""
        for answer in answers:
            is_off = sure and has_words(answer) and not self.column.is_numeric
            (self.off if is_off else self.doubted).append(answer)

    def by_row(self, places: dict[Any, float], rows: Array | slice) -> Array:
        """The place of each of these rows' answers, with NaN for any other."""
        place_of = {answer_key(answer): place for answer, place in places.items()}
        keys = map(answer_key, self.column.distinct.values)
        return np.array([*(place_of.get(key, np.nan) for key in keys), np.nan])[
            self.column.distinct.codes[rows]
        ]


def read_item(table: Table, name: Name) -> Item | None:
    """The column with its answers in their apparent order; None if it is no short scale."""
    if name in table.roles.reserved or table.roles.type_of(name) == "nominal":
        return None
    column = table.unchecked(name)
    try:
        if column.is_temporal or column.series.iloc[:_PROBE].nunique() > 2 * _MOST_ANSWERS:
            return None
    except TypeError:  # lists or objects
        return None
    values = column.distinct.values
    if not FEWEST_POINTS <= len(values) <= 2 * _MOST_ANSWERS:
        return None
    is_rating = ~off_scale(table, column, value_labels(table, column))
    is_given = (column.distinct.counts(table.fitted) > 0) | column.is_labelled
    answers = list({answer_key(values[i]): values[i] for i in np.flatnonzero(is_rating & is_given)}.values())
    numbers = {answer: parsed.number for answer in answers if (parsed := numbered(answer))}
    declared = None if column.is_numeric else declared_order(table, column)
    if declared and declared.source == "declared" and len(numbers) < len(answers):
        return Item(column, {point: declared.codes.get(point, i) for i, point in enumerate(declared.points)})
    loose = sorted(str(answer) for answer in answers if answer not in numbers)
    if len(numbers) >= FEWEST_POINTS and len(loose) <= MOST_CODES and not any(map(has_digits, loose)):
        places = dict(sorted(numbers.items(), key=lambda entry: entry[1]))
        steps = np.diff(list(places.values()))
        # A word beside 1, 2, 4 and 5 may be the midpoint.
        is_scale = all(place % 1 == 0 for place in places.values()) and not (loose and (steps != 1).any())
        return Item(column, places, loose) if is_scale else None
    return _with_loose_words(column, sorted(map(str, answers)))


def _with_loose_words(column: Column, labels: list[str]) -> Item | None:
    """Text that is bands, or a known wording with two sides and a midpoint, but for a label or two."""
    bands = ordered_bands([label for label in labels if has_digits(label)])
    if bands and has_ranges(bands):
        loose = [] if ordered_bands(labels) else [label for label in labels if label not in bands]
        return Item(column, {band: i for i, band in enumerate(bands)}, loose) if loose else None
    if len(labels) > SCALE_POINTS or worded_scale(labels):
        return None
    for others in (*combinations(labels, 1), *combinations(labels, 2)):
        points = worded_scale([label for label in labels if label not in others])
        if points and len(points) % 2 and is_balanced(points) and not shares_words(others, points):
            return Item(column, {point: i for i, point in enumerate(points)}, list(others))
    return None


def battery_rows(table: Table, items: Sequence[Item]) -> Array:
    """The rows on which these items are judged."""
    frequency = table.fitted if table.roles.frequency is None else table.weights
    return sampled_rows([item.by_row(item.places, slice(None)) for item in items[:PARTNERS]], frequency)


def possible_cuts(codes: Sequence[Any], end: int) -> Iterator[int]:
    """Where the codes for no answer could begin, the earliest first. Several come only last, after four points."""
    if end > 0:
        yield from range(max(len(codes) - MOST_CODES, FEWEST_POINTS + 1), len(codes) - 1)
    if len(codes) > FEWEST_POINTS:
        yield len(codes) - 1


def first_beyond_gap(codes: list[float], end: int) -> int:
    """The position of the first of a few last codes that follow a longer step than any before them, or 0."""
    steps = np.diff(codes)
    if codes == [-code for code in reversed(codes)]:
        return 0
    for cut in range(2, len(codes)):
        before, tail = steps[: cut - 1], [end * code for code in codes[cut:]]
        # Scales start at 0 or 1, whatever their next code is.
        if steps[cut - 1] <= before.max() or (end < 0 and tail[0] >= 0):
            continue
        is_even = before.min() == before.max()
        is_far = max(map(abs, tail)) > SCALE_POINTS or end < 0
        if sum(map(is_usual_code, tail)) >= max(1, len(tail) - 1) and (
            is_even or is_far or cut > FEWEST_POINTS
        ):
            return cut
        if is_even and cut > max(len(tail), FEWEST_POINTS) and len(tail) <= MOST_CODES:
            return cut
    return 0


def has_words(answer: object) -> bool:
    return bool(words_in(answer))


def has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))
