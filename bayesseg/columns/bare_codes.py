"""Bare numbers at the end of a short scale that look like codes for no answer, as 6 or 7 may after 1 to 5."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.number_types import thins_out
from bayesseg.columns.scale_items import (
    FEWEST_POINTS,
    MOST_CODES,
    Item,
    battery_rows,
    first_beyond_gap,
    possible_cuts,
)
from bayesseg.data.column import answer_key
from bayesseg.data.end_points import PARTNERS, EndPoint
from bayesseg.data.missing_codes import find_sentinels
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS

# Bare numbers may be anything, so it takes so many columns to show that they are a battery's.
_FEWEST_BARE = 3
# An unused number is a gap if its neighbours' counts, by their geometric mean, would give it so many answers.
_EXPECTED_IN_GAP = 5
_MOSTLY = 2 / 3
# The share of the respondents who may have tied two items of a ranking by mistake.
_TIES_IN_RANKING = 0.05
# Q5 of Q5_1 and Q5a, or else q of q1 and price of price_low.
_STEM = re.compile(r"[^\W\d]*\d+(?=\D)|[^\W\d_]*")


def doubt_bare_codes(table: Table, items: list[Item]) -> None:
    """Mark the numbers of these items that lie beyond a gap, or break the order of their battery."""
    items = [item for item in items if _set_usual_codes_aside(table, item)]
    usual = {item: list(item.doubted) for item in items}

    def doubt_only(*found: dict[Item, list[Any]]) -> None:
        for item in items:
            item.doubted = [*usual[item], *(code for each in found for code in each.get(item, ()))]

    # A code at one end can make the other look out of order, so each is judged without the other's.
    doubt_only(_doubts(table, items, 1))
    if lowest := _doubts(table, items, -1):
        doubt_only(lowest)
        highest = _doubts(table, items, 1)
        doubt_only(highest)
        doubt_only(highest, _doubts(table, items, -1))


def _doubts(table: Table, items: list[Item], end: int) -> dict[Item, list[Any]]:
    """The answers at one end of each item that look like codes."""
    doubts = {}
    for batteries in _bare_batteries(table, items, end):
        members = sorted(
            (item for battery in batteries for item in battery), key=lambda item: repr(item.column.name)
        )
        rows = battery_rows(table, members)
        answers_to = {item: item.by_row(item.towards(end), rows) for item in members}
        codes_from: dict[Item, float] = {}
        for battery in sorted(batteries, key=len, reverse=True):
            partners = [item for item in members if item not in battery][:PARTNERS]
            answers = np.array([answers_to[item] for item in (*battery, *partners)])
            codes_from |= _judge_battery(table, battery, answers, end, min(codes_from.values(), default=None))
        for item, first in codes_from.items():
            if codes := [answer for answer, place in item.towards(end).items() if place >= first]:
                doubts[item] = codes
    return doubts


def _set_usual_codes_aside(table: Table, item: Item) -> bool:
    """Doubt codes such as 99, and say whether the rest are a short scale."""
    counts = _counts(table, [item], 1)
    if len(counts) < FEWEST_POINTS:
        return False
    codes = find_sentinels(*np.array(sorted(counts.items())).T, scale=True, metric=True)
    item.take_off([answer for answer, number in item.places.items() if number in codes])
    numbers = list(item.towards(1).values())
    return len(numbers) >= FEWEST_POINTS and numbers[-1] - numbers[0] < SCALE_POINTS + MOST_CODES


def _bare_batteries(table: Table, items: list[Item], end: int) -> list[list[list[Item]]]:
    """For each set of like columns, its batteries: columns that share the stem of their names, or stand in a row.

    Columns are alike if they have the same highest number and, where the lowest is in question, the same lowest.
    """

    def ends(item: Item) -> tuple[float, ...]:
        numbers = list(item.towards(1).values())
        return (numbers[-1],) if end > 0 else (numbers[-1], numbers[0])

    kinds = {item: (stem(item.column.name), ends(item)) for item in items}
    sizes = Counter(kinds.values())
    groups: dict[Hashable, dict[Hashable, list[Item]]] = defaultdict(lambda: defaultdict(list))
    row: tuple[Hashable, int, int] = (
        (),
        -1,
        -1,
    )  # the ends, first place and last place of the latest columns in a row
    for item in sorted(items, key=lambda item: table.frame.columns.get_loc(item.column.name)):
        own, (high, *low) = kinds[item]
        # A second code may be so rare that only some items have it, and a point so rare that some lack it.
        near = [(high + step, *low) for step in (0, 1, -1)]
        if named := [each for each in near if sizes[own, each] >= _FEWEST_BARE]:
            groups[named[0]][own].append(item)
        else:
            place = table.frame.columns.get_loc(item.column.name)
            row = near[0], row[1] if (row[0], row[2]) == (near[0], place - 1) else place, place
            groups[near[0]][row[1]].append(item)
    return [
        [sorted(battery, key=lambda item: repr(item.column.name)) for battery in alike.values()]
        for alike in groups.values()
    ]


def stem(name: Name) -> str:
    """The start of a name, which the items of a battery often share."""
    return _STEM.findall(str(name).casefold())[0]


def _judge_battery(
    table: Table, battery: list[Item], answers: Array, end: int, elsewhere: float | None
) -> dict[Item, float]:
    """The items that have codes, each with the place from which they start.

    `answers` are those of the battery, and then of any other columns with the same last number. In some of those,
    codes may have been found from the place `elsewhere` on.
    """
    counts = _counts(table, battery, end)
    codes = sorted(counts)
    if _are_counts(table, battery):
        return {}
    if end > 0 and (cut := _first_beyond_unused(counts)):
        is_point = EndPoint.of(answers, codes[cut]).keeps_order(range(len(battery)))
        return {} if is_point else dict.fromkeys(battery, codes[cut])
    if len(battery) < _FEWEST_BARE:
        if elsewhere is None:
            return {}
        evidence = EndPoint.of(answers, elsewhere)
        return {item: elsewhere for i, item in enumerate(battery) if evidence.breaks_order([i])}
    if _is_ranking(answers[: len(battery)]):
        return {}
    for cut in possible_cuts(codes, end):
        if members := _out_of_order(table, battery, EndPoint.of(answers, codes[cut])):
            return dict.fromkeys(members, codes[cut])
    return {}


def _out_of_order(table: Table, battery: list[Item], evidence: EndPoint) -> list[Item]:
    """The items whose last numbers break the order, if any do.

    Columns with the same numbers need not be one battery. So those whose end is clearly real are let off, as are
    those with another name and no relation to the rest, unless they stand among the others.
    """
    unclear = [i for i in range(len(battery)) if not evidence.keeps_order([i])]
    # A few among many would be the unlucky ones of a real scale.
    if len(unclear) < max(_FEWEST_BARE, len(battery) / 4) or not evidence.breaks_order(unclear):
        return []
    where = table.frame.columns.get_indexer([item.column.name for item in battery])
    is_named = len({stem(item.column.name) for item in battery}) == 1
    core = where[unclear if is_named else [i for i in unclear if evidence.is_related(i)] or unclear]
    real = len(battery) - len(unclear)
    if real >= _FEWEST_BARE:
        return [battery[i] for i in unclear if core.min() <= where[i] <= core.max()]
    return [
        item for item, at in zip(battery, where, strict=True) if is_named or core.min() <= at <= core.max()
    ]


def _are_counts(table: Table, battery: list[Item]) -> bool:
    """Whether most columns start at 0 and thin out. Those who have none of a thing are a real case apart."""
    tallies = [np.array(sorted(_counts(table, [item], 1).items())).T for item in battery]
    return bool(np.mean([values[0] == 0 and thins_out(counts) for values, counts in tallies]) > _MOSTLY)


def _is_ranking(answers: Array) -> bool:
    """Whether hardly anyone gives two items the same number. Ranks push each other about in no steady order."""
    ascending = np.sort(answers, axis=0)
    has_tie = (ascending[1:] == ascending[:-1]).any(axis=0)
    return bool(has_tie.sum() < _TIES_IN_RANKING * np.count_nonzero(~np.isnan(ascending[1])))


def _first_beyond_unused(counts: dict[float, float]) -> int:
    """Where numbers lie beyond a gap that is unlikely to be a point that nobody chose, as in 1 to 5 and 7; or 0."""
    codes = sorted(counts)
    cut = first_beyond_gap(codes, 1)
    is_whole_scale = codes[-1] == SCALE_POINTS - 1 and cut == len(codes) - 1
    if cut <= FEWEST_POINTS or codes[0] not in (0, 1) or is_whole_scale:
        return 0
    expected = np.sqrt(counts[codes[cut - 1]] * max(counts[code] for code in codes[cut:]))
    return cut if expected >= _EXPECTED_IN_GAP else 0


def _counts(table: Table, items: Sequence[Item], end: int) -> dict[float, float]:
    """How often each number that is still on the scale was given, over all the items."""
    counts: dict[float, float] = defaultdict(float)
    for item in items:
        place_of = {answer_key(answer): place for answer, place in item.towards(end).items()}
        distinct = item.column.distinct
        for value, count in zip(distinct.values, distinct.counts(table.fitted), strict=True):
            if count and (key := answer_key(value)) in place_of:
                counts[place_of[key]] += count
    return counts
