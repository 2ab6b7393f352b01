"""Answers that stand at the end of a rating scale and are no part of it, found by structure and in any language.

Three things give one away: a gap before its code, a scale that is complete without it, and respondents who give it
and are not at that end of the rest of its battery (`data/end_points.py`). A label that is given away is off the
scale. A bare number is only doubted (`bare_codes.py`),
and whoever reads the column as a rating refuses it.

The whole table is judged at once, so that a column has one scale whichever others are read with it.
"""

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.columns.bands import are_exhaustive, has_ranges, ordered_bands
from bayesseg.columns.bare_codes import doubt_bare_codes
from bayesseg.columns.declared_order import off_scale, value_labels
from bayesseg.columns.point_labels import is_monotone, numbered, words_in
from bayesseg.columns.scale_items import (
    FEWEST_POINTS,
    Item,
    battery_rows,
    first_beyond_gap,
    has_digits,
    has_words,
    possible_cuts,
    read_item,
)
from bayesseg.data.column import Column, answer_key
from bayesseg.data.end_points import EndPoint
from bayesseg.data.missing_codes import is_usual_code
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS, is_no_answer, mentions_no_answer
from bayesseg.data.wordings import is_balanced, is_utmost, shares_words, worded_scale

# A word that fewer answers have is a slip or a write-in, and no option that was offered.
_FEWEST_WITH_WORD = 5


class Strays(NamedTuple):
    """The answers of a column that are off its scale, and those that may be: the user has to say."""

    off: tuple[Any, ...] = ()
    doubted: tuple[Any, ...] = ()


class _Cut(NamedTuple):
    """How many of a scale's labels are points, and whether it is sure that the rest are not."""

    points: int
    is_sure: bool = True


def strays(table: Table, name: Name) -> Strays:
    """What the structure of the table says about the answers of one column, were it a rating."""
    if table.column(name).trusted:
        return Strays()
    if Strays not in table.findings:
        table.findings[Strays] = _find(table)
    return table.findings[Strays].get(name, Strays())


def are_off(table: Table, column: Column) -> Array:
    """Which of the column's distinct values are no rating, by their words or by the structure."""
    keys = set(map(answer_key, strays(table, column.name).off))
    by_structure = np.array([answer_key(value) in keys for value in column.distinct.values], bool)
    return by_structure | off_scale(table, column, value_labels(table, column))


def _find(table: Table) -> dict[Name, Strays]:
    items = []
    for name in sorted(table.frame.columns, key=repr):
        with suppress(DataError):  # whoever reads the column will say what is wrong with it
            if item := read_item(table, name):
                items.append(item)
    alike = defaultdict(list)
    for item in items:
        if item.loose or not item.is_bare:
            alike[_kind(item)].append(item)
    for battery in alike.values():
        judge = _judge_loose if battery[0].loose else _judge_labels
        judge(battery, battery_rows(table, battery))
    doubt_bare_codes(table, [item for item in items if item.is_bare and not item.loose])
    _pass_on_labels(items)
    return {item.column.name: Strays(tuple(item.off), tuple(item.doubted)) for item in items}


def _kind(item: Item) -> tuple[Any, ...]:
    """What the items of a labelled battery share. Text shows only the points that were used, so its ends must do."""
    keys = [answer_key(answer) for answer in item.places]
    if item.loose:
        return tuple(item.loose)
    if item.column.is_labelled:
        return tuple(zip(keys, item.places.values(), strict=True))
    return keys[0], keys[-1]


def _judge_labels(battery: list[Item], rows: Array) -> None:
    for end in (1, -1):
        places = {answer: place for item in battery for answer, place in item.towards(end).items()}
        labels = sorted(places, key=places.__getitem__)
        if len(labels) < FEWEST_POINTS:
            return
        codes = [places[label] for label in labels]
        answers = np.array([item.by_row(places, rows) for item in battery])
        if first := first_beyond_gap(codes, end):
            cut = _by_gap(labels, codes, answers, first, end)
        elif _known_places(labels) or _ends_in_anchor(labels):
            continue
        else:
            cut = _by_wording(labels, codes, answers, end) or _by_order(codes, answers, end)
        if cut is None:
            continue
        for item in battery:
            item.take_off([label for label in labels[cut.points :] if label in item.places], sure=cut.is_sure)


def _by_gap(labels: list[Any], codes: list[float], answers: Array, first: int, end: int) -> _Cut | None:
    """Survey software numbers options as they were typed, so a real point can have the code 7 or 8 too."""
    is_usual = any(is_usual_code(end * code) for code in codes[first:])
    if ((known := _known_places(labels)) and is_monotone(known)) or (
        _ends_in_anchor(labels) and not is_usual
    ):
        return None
    is_far = not 0 < end * codes[-1] < SCALE_POINTS
    if (is_usual and is_far) or not (answers >= codes[first]).any():
        return _Cut(first)
    evidence, everyone = EndPoint.of(answers, codes[first]), range(len(answers))
    if evidence.keeps_order(everyone):
        return _Cut(first, is_sure=False) if is_usual else None
    return _Cut(first, is_usual or evidence.breaks_order(everyone))


def _by_wording(labels: list[Any], codes: list[float], answers: Array, end: int) -> _Cut | None:
    """The labels that follow a whole scale: one that ends in ``65+``, ``Strongly agree`` or ``Don't know``."""
    texts = list(map(str, labels))
    for first in possible_cuts(labels, end):
        points, rest = texts[:first], texts[first:]
        if is_no_answer(rest[0]) and first > FEWEST_POINTS:
            return _Cut(first)
        # Those with words for no answer have been judged by them, and kept.
        if any(map(mentions_no_answer, rest)) or any(has_digits(words_in(label)) for label in rest):
            continue
        known = _known_places(points)
        if known and not is_monotone(known):
            continue
        if not known:
            is_whole, is_sure = first > FEWEST_POINTS and _is_mirrored(points, rest), False
        elif has_ranges(points):
            is_whole = is_sure = are_exhaustive(ordered_bands(points) or points)[known[0] < known[-1]]
        else:
            is_sure = is_utmost(points[-1]) and (end > 0 or is_balanced(points))
            is_whole = (
                (is_sure or is_balanced(points)) and first > FEWEST_POINTS and not shares_words(rest, points)
            )
        if not is_whole:
            continue
        evidence, everyone = EndPoint.of(answers, codes[first]), range(len(answers))
        if not evidence.keeps_order(everyone):
            # "Delighted" may follow "Very satisfied".
            return _Cut(first, is_sure or evidence.breaks_order(everyone))
    return None


def _is_mirrored(points: list[str], rest: list[str]) -> bool:
    """Whether the ends share a word that the labels next to them lack, as in ``Muy mal, Mal, Bien, Muy bien, X``."""
    first, second, before_last, last, beyond = (
        set(words_in(label).casefold().split()) for label in (*points[:2], *points[-2:], " ".join(rest))
    )
    return bool((first & last) - second - before_last) and not beyond & last


def _by_order(codes: list[float], answers: Array, end: int) -> _Cut | None:
    """The last labels that break the order in which the rest of the battery moves."""
    for first in possible_cuts(codes, end) if len(answers) > 1 else ():
        if EndPoint.of(answers, codes[first]).breaks_order(range(len(answers))):
            return _Cut(first)
    return None


def _known_places(labels: list[Any]) -> list[int] | None:
    """The labels' places among bands or in a known wording, if either holds the last of them."""
    texts = list(map(str, labels))
    if (bands := ordered_bands(texts)) and has_ranges(bands):
        return list(map(bands.index, texts))
    words = [words for label in labels if (words := words_in(label))]
    known = worded_scale(words) if has_words(labels[-1]) else None
    return None if known is None else list(map(known.index, words))


def _ends_in_anchor(labels: list[Any]) -> bool:
    """Whether numbers run between words at the two ends, as in ``Not at all, 2, 3, 4, Fully``."""
    return (
        has_words(labels[0]) and has_words(labels[-1]) and not (has_words(labels[1]) or has_words(labels[-2]))
    )


def _judge_loose(battery: list[Item], rows: Array) -> None:
    """A word without a place could be a point at either end, unless the scale or the battery leaves it no room."""
    everyone = range(len(battery))
    for word in battery[0].loose:
        at_ends = []
        for end in (1, -1):
            beyond = 1 + max(max(item.towards(end).values()) for item in battery)
            answers = np.array([item.by_row(item.towards(end) | {word: beyond}, rows) for item in battery])
            at_ends.append(EndPoint.of(answers, beyond))
        if at_ends[0].at_first.sum() < _FEWEST_WITH_WORD:
            continue
        is_at_neither = all(evidence.breaks_order(everyone) for evidence in at_ends)
        is_at_one = any(evidence.keeps_order(everyone) for evidence in at_ends)
        for item in battery:
            if is_at_neither or (_leaves_no_room(list(map(str, item.places))) and not is_at_one):
                item.take_off([word])


def _leaves_no_room(points: list[str]) -> bool:
    """Whether no answer could lie beyond either end: of bands, of numbers with words at both, or of a wording."""
    if has_ranges(points):
        return all(are_exhaustive(points))
    if all(map(numbered, points)):
        return has_words(points[0]) and has_words(points[-1]) and len(points) > FEWEST_POINTS
    return is_utmost(points[0]) and is_utmost(points[-1])


def _pass_on_labels(items: list[Item]) -> None:
    """A label that is off one scale is off another that it ends, such as that of a question which stands alone."""
    off = {answer_key(label) for item in items if item.column.is_ordered or item.loose for label in item.off}
    for item in items:
        item.take_off([word for word in item.loose if answer_key(word) in off and word not in item.off])
        while len(labels := list(item.towards(1))) > FEWEST_POINTS and answer_key(labels[-1]) in off:
            if _known_places(labels):
                break
            item.take_off(labels[-1:])
