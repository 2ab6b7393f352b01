"""Rating scales: which answers are points of the scale, and in what order.

The order comes from the first of these that applies: the user's levels, the numbers in the answers, the order
that the file or the categorical declares, a known wording, and ranges of one quantity. `off_scale.py` finds the
answers that are no points at all.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import some
from bayesseg.columns.bands import MOST_BANDS, has_ranges, ordered_bands
from bayesseg.columns.declared_order import (
    DeclaredOrder,
    declared_order,
    is_declared_ordinal,
    off_scale,
    value_labels,
)
from bayesseg.columns.levels import Levels, plain_label
from bayesseg.columns.off_scale import are_off, strays
from bayesseg.columns.point_labels import is_monotone, numbered, respelled, words_in
from bayesseg.columns.scale_items import FEWEST_POINTS
from bayesseg.data.column import Column, answer_key
from bayesseg.data.listed_codes import as_listed
from bayesseg.data.missing_codes import UnlistedCodes, find_sentinels
from bayesseg.data.numbers import are_tick_lists
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS, is_no_answer, may_be_no_answer, mentions_no_answer
from bayesseg.data.wordings import worded_scale

# The points of a slider from 0 to 100.
MOST_POINTS = 101
# An end point that fewer than this share chose may well have an unused one beyond it.
_THIN_END = 0.05
USUAL_TOPS = (5, 7, 10)
# A numbered scale has words at its ends, and perhaps in its middle.
_MOST_ANCHORS = 3
# Ratings are compared in hundredths, which larger numbers than this would not hold exactly.
_LARGEST_RATING = 1e9

# How many respondents gave each answer, by its label.
type _Answers = Mapping[Any, float]


@dataclass(frozen=True)
class Scale(Levels, kind="rating_scale"):
    """The points of one rating, equally spaced and in order, whether or not anyone used them.

    Attributes
    ----------
    off : tuple
        The answers that were taken off the scale, such as "Don't know". They are missing in later data too.
    """

    off: tuple[Any, ...] = ()

    def encode(self, table: Table) -> Array:
        """Each row's position among the points; -1 for no answer, or for one such as "Don't know"."""
        column = table.column(self.column)
        as_spelled = replace(self, labels=respelled(self.labels, column.distinct.values))
        positions = as_spelled._positions(table, column)
        is_off = self._are_off_scale(table, column, positions)
        as_spelled._report_unseen(table, column, (positions < 0) & ~is_off)
        if is_off.any():
            _note_off_scale(table, column, is_off)
            positions[is_off] = -1
        return self._by_row(table, column, positions)

    def _are_off_scale(self, table: Table, column: Column, positions: Array) -> Array:
        """Which of the column's distinct values say that there is no rating. Words that are a point never do."""
        labels = value_labels(table, column)
        worded_points = {answer_key(point) for point in self.labels if isinstance(point, str)}
        off = {answer_key(answer) for answer in respelled(self.off, column.distinct.values)}
        codes = table.codes_of(self.column)
        is_off = np.zeros(len(labels), bool)
        for i, (value, label) in enumerate(zip(column.distinct.values, labels, strict=True)):
            if positions[i] < 0 and off & {
                answer_key(form) for form in (value, label, codes.get(value, value))
            }:
                is_off[i] = True
            if not mentions_no_answer(label) or answer_key(value) in worded_points:
                continue
            if positions[i] < 0:
                is_off[i] = True
            elif is_no_answer(label) or may_be_no_answer(label):  # whose number is among the points
                is_off[i] = off_scale(table, column, [label])[0]
        return is_off


class _Battery(NamedTuple):
    """The scales of questions that were asked together, longest first: as ends, and as labels."""

    ranges: list[tuple[float, float]]
    wordings: list[list[str]]

    @classmethod
    def of(cls, columns: Sequence[_Answers]) -> Self:
        ranges = set()
        wordings = set()
        for answers in {frozenset(answers): answers for answers in columns}.values():
            if by_number := _by_number(answers):
                ranges.add((min(by_number), max(by_number)))
            elif points := worded_scale(_plain_answers(answers)):
                wordings.add(tuple(points))
        return cls(
            sorted(ranges, key=lambda ends: (ends[0] - ends[1], ends)),
            sorted(map(list, wordings), key=lambda points: (-len(points), points)),
        )


class _Ordering(NamedTuple):
    """A column's points in order, and the grounds for doubting that order."""

    points: list[Any]
    only_alphabetical: bool = False
    against_wording: bool = False


def rating_points(table: Table, name: Name) -> tuple[Any, ...] | None:
    """The points of a column that is evidently a rating, in order and with unused ones; otherwise None.

    Evident are an ordered categorical of any length, bands and, from 3 to 11 points: known wordings, numbers of which
    some carry a label, and bare whole numbers that start at 0 or 1 or are symmetric about 0.
    """
    try:
        answers = _answers(table, name)
        ordering = _ordering(table, name, answers, _Battery([], []))
    except DataError:
        return None
    points = tuple(ordering.points)
    is_bare = not any(isinstance(point, str) for point in points)
    if ordering.only_alphabetical or len(answers if is_bare else points) < FEWEST_POINTS:
        return None
    column = table.column(name)
    if is_declared_ordinal(table, column):
        # Categories such as 1, 30 and 90 are no three points of a scale of ninety.
        longest = min(max(SCALE_POINTS, 2 * len(column.distinct.values)), MOST_POINTS)
        return points if len(points) <= longest else None
    if not is_bare and len(points) <= MOST_BANDS and _are_bands(points):
        return points
    if len(points) > SCALE_POINTS:
        return None
    if is_bare:
        is_usual = points[0] in (0, 1, -points[-1]) and points[1] - points[0] == 1
        return points if is_usual else None
    words = [words for point in points if (words := words_in(point))]
    is_anchored = len(words) < len(points) and len(words) <= _MOST_ANCHORS
    return points if column.is_ordered or is_anchored or worded_scale(words) else None


def _are_bands(points: Sequence[Any]) -> bool:
    labels = list(map(str, points))
    return has_ranges(labels) and ordered_bands(labels) in (labels, labels[::-1])


def learn_scales(table: Table, names: Sequence[Name], levels: Mapping[Name, Sequence[Any]]) -> list[Scale]:
    """The scales of columns that are said to be ratings. `levels` states the points of some."""
    answers_to = {}
    scales = []
    with Problems() as problems:
        for name in names:
            with problems.gather():
                answers_to[name] = _answers(table, name)
        battery = _Battery.of([answers for name, answers in answers_to.items() if name not in levels])
        for name, answers in answers_to.items():
            with problems.gather():
                if name in levels:
                    _refuse_unlisted(table, name, levels[name], answers)
                    points = tuple(levels[name])
                else:
                    ordering = _ordering(table, name, answers, battery)
                    _note_doubts(table, name, ordering)
                    points = tuple(ordering.points)
                scales.append(Scale(name, points, off=_taken_off(table, name, points)))
    return scales


def _taken_off(table: Table, name: Name, points: Sequence[Any]) -> tuple[Any, ...]:
    """The column's answers that are off its scale. The user is warned of those that only the structure shows."""
    column = table.column(name)
    values = column.distinct.values
    kept = {answer_key(point) for point in respelled(points, values)}
    codes = table.codes_of(name)
    found = strays(table, name).off
    counts = column.distinct.counts()
    off = {}
    for i in np.flatnonzero(are_off(table, column)):
        if answer_key(values[i]) in kept or (values[i] in found and answer_key(codes.get(values[i])) in kept):
            continue
        off[answer_key(values[i])] = plain_label(values[i])
        if counts[i] and values[i] in found and not mentions_no_answer(values[i]):
            text = (
                f"{some([values[i]])} does not continue the scale beside it, so it was taken for no answer. If it is "
                f"a point, list all the points from low to high with {keyword('levels')}. It has "
            )
            table.note_answers("taken_for_no_answer", text, counts[i], name, "warning")
    return tuple(off[key] for key in sorted(off))


def _answers(table: Table, name: Name) -> dict[Any, float]:
    """The ratings that people with a weight gave, each in its commonest spelling, with their counts."""
    column = table.column(name)
    values = column.distinct.values
    counts = column.distinct.counts(table.fitted)
    limits.check(
        int(np.count_nonzero(counts)),
        2 * MOST_POINTS,  # leaves room for several spellings of a point
        f"Different ratings in column {name!r}",
        f"Leave it out, or {either('model it with Gaussian', 'pass --type COLUMN=metric')}.",
    )
    ratings = np.flatnonzero((counts > 0) & ~are_off(table, column))
    spellings: dict[str, Any] = {}
    answers: dict[Any, float] = {}
    for i in sorted(ratings, key=lambda i: (-counts[i], str(values[i]))):
        value = " ".join(values[i].split()) if isinstance(values[i], str) else values[i]
        label = spellings.setdefault(answer_key(value), value)
        answers[label] = answers.get(label, 0) + counts[i]
    return answers


def _plain_answers(answers: _Answers) -> list[str]:
    """As text, and without declared points such as "Would refuse", which no known wording holds."""
    return [str(label) for label in answers if not mentions_no_answer(label)]


def _refuse_unlisted(table: Table, name: Name, levels: Sequence[Any], answers: _Answers) -> None:
    keys = {answer_key(level) for level in respelled(levels, list(answers))}
    codes = table.codes_of(name)

    def is_listed(answer: Any) -> bool:
        return answer_key(answer) in keys or answer_key(codes.get(answer)) in keys

    if unlisted := [answer for answer in answers if not (is_listed(answer) or mentions_no_answer(answer))]:
        raise DataError(
            f"Column {name!r} has answers that are not among its levels: {some(unlisted)}. "
            f"Add them to {keyword('levels')}, or list them in {keyword('missing')}."
        )


def _ordering(table: Table, name: Name, answers: _Answers, battery: _Battery) -> _Ordering:
    if len(answers) < 2:
        return _Ordering(list(answers))
    column = table.column(name)
    _refuse_doubted(table, column, answers)
    declared = _declared_points(table, column)
    by_number = _by_number(answers)
    if by_number is not None and not _overrules_numbers(declared):
        return _Ordering(_numeric_points(table, column, by_number, battery))
    labels = _plain_answers(answers)
    worded = worded_scale(labels, battery.wordings) if labels else None
    known = worded or ordered_bands(labels)
    if declared is None:
        if known:
            return _Ordering(known)
        raise DataError(
            f"The order of the answers in column {name!r} is not known: {some(sorted(map(str, answers)), 8)}. "
            f"List them from low to high with {keyword('levels')}, list any that is no answer in {keyword('missing')}, "
            f"or {either('model the column with Categorical', 'pass --type COLUMN=nominal')}."
        )
    # A file's codes are often only the order in which the options were typed.
    if declared.codes and not worded and known and has_ranges(known) and _jumbles(declared.points, known):
        return _Ordering(ordered_bands(list(map(str, declared.points))) or known)
    if declared.source == "declared":
        return _Ordering(declared.points, against_wording=_jumbles(declared.points, worded))
    rival = known if declared.source == "alphabet" or has_ranges(labels) else worded
    if rival and _jumbles(declared.points, rival):
        return _Ordering(rival)
    return _Ordering(declared.points, only_alphabetical=declared.source == "alphabet" and not known)


def _overrules_numbers(declared: DeclaredOrder | None) -> bool:
    """Whether an ordered categorical shows that the numbers in its labels are not their order.

    So it is with ``Bottom 10``, ``Middle 80`` and ``Top 20``. A file's codes do not show it, since they are often
    only the order in which the options were typed.
    """
    if declared is None or declared.source != "declared" or declared.codes:
        return False
    return not is_monotone([parsed.number for point in declared.points if (parsed := numbered(point))])


def _jumbles(points: Sequence[Any], known: Sequence[str] | None) -> bool:
    """Whether the points are neither in a known order nor in its reverse."""
    keys = [answer_key(label) for label in known or ()]
    return not is_monotone([keys.index(key) for key in map(answer_key, points) if key in keys])


def _declared_points(table: Table, column: Column) -> DeclaredOrder | None:
    """The declared order, without what its structure shows to be off the scale."""
    declared = declared_order(table, column)
    off = strays(table, column.name).off
    return declared and declared._replace(points=[point for point in declared.points if point not in off])


def _refuse_doubted(table: Table, column: Column, answers: _Answers) -> None:
    """Refuse the answers that may be codes for no answer: 99, or one that breaks the order of its battery."""
    if column.trusted:
        return
    doubted = set(map(answer_key, strays(table, column.name).doubted))
    by_number = _by_number(answers) or {}
    values, counts = np.array(list(by_number)), np.array([count for _, count in by_number.values()])
    if by_number and (np.abs(values) < _LARGEST_RATING).all():
        sentinels = find_sentinels(values, counts, scale=True, metric=True)
        doubted |= {answer_key(by_number[code][0]) for code in sentinels}
    if found := [answer for answer in answers if answer_key(answer) in doubted]:
        numbers = [number for number, (label, _) in by_number.items() if answer_key(label) not in doubted]
        span = (numbers[0], numbers[-1]) if numbers else None
        raise UnlistedCodes.of(column.name, as_listed(found, table.codes_of(column.name)), span)


def _by_number(answers: _Answers) -> dict[float, tuple[Any, float]] | None:
    """Each answer's label and count by its number, ascending, if they all have a number of their own."""
    if are_tick_lists([str(label) for label in answers]):
        return None
    by_number = {}
    for label, count in answers.items():
        parsed = numbered(label)
        if parsed is None or parsed.number in by_number:
            return None
        is_bare = answer_key(label) == answer_key(parsed.number)
        by_number[parsed.number] = (_plain_number(parsed.number) if is_bare else label, count)
    return dict(sorted(by_number.items()))


def _plain_number(number: float) -> int | float:
    return int(number) if float(number).is_integer() else round(float(number), 6)


def _numeric_points(
    table: Table, column: Column, by_number: Mapping[float, tuple[Any, float]], battery: _Battery
) -> list[Any]:
    """Equal steps from the lowest number to the highest, each with its label if anyone chose it."""
    values = np.array(list(by_number))
    counts = np.array([count for _, count in by_number.values()])
    if not (np.abs(values) < _LARGEST_RATING).all():
        raise _no_scale(column, "has an infinite or vast rating")
    low, high = values[0], values[-1]
    if high - low < SCALE_POINTS and (values == np.round(values)).all():
        step = 1.0
        low, high = _labelled_ends(table, column, low, high) or _shared_ends(low, high, counts, battery)
    else:
        step = _common_step(column, values)
    points = (_plain_number(low + step * i) for i in range(round((high - low) / step) + 1))
    labels = {_plain_number(number): label for number, (label, _) in by_number.items()}
    return [labels.get(point, point) for point in points]


def _common_step(column: Column, values: Array) -> float:
    """The longest step of a scale that holds all the values. Those that lie on no likely scale are refused."""
    width = values[-1] - values[0]
    exact = 100 * (values - values[0])
    hundredths = np.round(exact)
    step = math.gcd(*hundredths.astype(int).tolist()) / 100
    if not np.allclose(hundredths, exact, atol=1e-3, rtol=0) or width >= MOST_POINTS * step:
        raise _no_scale(column, f"is not on a scale of up to {MOST_POINTS} equal steps: {some(values)}")
    jumps = np.diff(values)
    if width > SCALE_POINTS * step and jumps.max() > width / 2:
        ends = map(_plain_number, values[jumps.argmax() :][:2])
        raise _no_scale(column, f"has a rating far off its scale: it jumps between {some(ends)}")
    return step


def _no_scale(column: Column, fault: str) -> DataError:
    return DataError(
        f"Column {column.name!r} {fault}. "
        f"Correct it, list it in {keyword('missing')}, state the scale with {keyword('levels')}, "
        f"or use another family{either('', ' with --type COLUMN=FAMILY')}."
    )


def _labelled_ends(table: Table, column: Column, low: float, high: float) -> tuple[float, float] | None:
    """A short scale's ends, moved out to unused ones that the file labels; None if it labels no such scale."""
    absent = {answer_key(label) for label in (*column.missing, *strays(table, column.name).off)}
    codes = table.codes_of(column.name)
    labels = [label for label in codes if answer_key(label) not in absent]
    is_off = off_scale(table, column, labels)
    points = [codes[label] for label, off in zip(labels, is_off, strict=True) if not off]
    if len(points) < 2:
        return None
    first, last = min(low, *points), max(high, *points)
    return (first, last) if last - first < SCALE_POINTS else None


def _shared_ends(low: float, high: float, counts: Array, battery: _Battery) -> tuple[float, float]:
    """A short scale's ends, moved out to those of the longest scale in its battery that it may be part of."""
    shares = counts / counts.sum()
    may_start_lower = low > 1 or shares[0] < _THIN_END
    may_end_higher = high not in USUAL_TOPS and shares[-1] < _THIN_END
    for first, last in battery.ranges:
        same_start = first == low or (first < low and may_start_lower)
        same_end = last == high or (last > high and may_end_higher)
        if same_start and same_end and last - first < SCALE_POINTS and first % 1 == last % 1 == 0:
            return first, last
    return low, high


def _note_off_scale(table: Table, column: Column, is_off: Array) -> None:
    counts = column.distinct.counts()
    for i in np.flatnonzero(is_off & (counts > 0)):
        text = f"{some([column.distinct.values[i]])} is off the scale, and was treated as missing: "
        table.note_answers("off_scale", text, counts[i], column.name, "info")


def _note_doubts(table: Table, name: Name, ordering: _Ordering) -> None:
    """Where a declaration was followed against a guess, the user hears of both."""
    points = some(ordering.points, SCALE_POINTS)
    remedy = f"If it is wrong, list the points from low to high with {keyword('levels')}."
    if ordering.only_alphabetical:
        text = f"The order of column {name!r} is alphabetical, and was used for want of another: {points}. {remedy}"
        table.note(Notice("alphabetical_order", text, columns=[name]))
    if ordering.against_wording:
        text = f"Column {name!r} keeps its declared order, although its words suggest another: {points}. {remedy}"
        table.note(Notice("order_against_wording", text, columns=[name]))
    label_of = {code: label for label, code in table.codes_of(name).items()}
    labels = [label_of.get(point, point) for point in ordering.points]
    for label in filter(is_no_answer, labels):
        text = (
            f"{some([label])} was kept as a point of the scale, as declared. If it means no answer, list it in "
            f"{keyword('missing')}. It has "
        )
        column = table.column(name)
        is_it = [answer_key(given) == answer_key(label) for given in value_labels(table, column)]
        if count := column.distinct.counts()[is_it].sum():
            table.note_answers("declared_point_kept", text, count, name, "info")
