"""Cells that join several ticks, such as ``1,3`` or ``Tea;Milk``: their separator, options and ticks.

Each usual separator is tried. Cut by the right one, the cells fall into a few options that recur in all sorts of
company. Cut by a wrong one, or if they are no lists, they fall into many pieces, or into pieces that never meet, as
two cities do not in ``City, State``.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import either
from bayesseg.columns.levels import holds_dates, natural_order, plain_label
from bayesseg.data.column import Column, answer_key
from bayesseg.data.numbers import are_tick_lists
from bayesseg.stats.sampling import systematic_sample

# Of two that do equally well the earlier is taken. The escapes are the Chinese, Japanese and Arabic marks.
_SEPARATORS = (";", "|", "\n", "\t", ", ", ",", *"\uff1b\uff0c\u3001\u060c\u061b\u250b/+#~^", " ")
# So many respondents show every option that is not left out as rare.
_SAMPLE = 5000
# What fewer respondents than both of these list is a write-in.
_FEWEST_TICKS = 2
_RAREST_SHARE = 0.005
# Among fewer respondents, a real option may well be ticked once.
_FEWEST_FOR_WRITE_INS = 20
# A closed question has no more options than this, and they make up most of what is listed.
_MOST_OPTIONS = 100
_LISTED_SHARE = 0.8
# Two pieces that so many respondents give together, and hardly anyone apart, are one option.
_FEWEST_TOGETHER = 10
# Rules that hold for every real option are asked to hold for this share of the rows, as write-ins can break them.
_NEARLY_ALL = 0.97
# The share of the pairs of options that must meet in some cell. The parts of "Male, 18-24" reach 0.6.
_PAIRS_THAT_MEET = 0.8
_IN_BRACKETS = r"\([^()]*\)|\[[^\[\]]*\]|\uff08[^\uff08\uff09]*\uff09"

# How many respondents gave each list of pieces.
type _Lists = Counter[tuple[str, ...]]


class _Reading(NamedTuple):
    """The cells as one separator cuts them: their lists of keys, and the options' spellings by their keys."""

    separator: str
    lists: _Lists
    options: dict[str, str]


def listed_options(
    column: Column, separator: str | None = None, options: Sequence[str] | None = None
) -> tuple[str, tuple[str, ...]] | None:
    """The separator and the options of a column whose cells join several ticks; None for any other column.

    Parameters
    ----------
    separator, options : optional
        What the user states. With either, the column is taken for lists, and the other is found.
    """
    if separator is not None or options is not None:
        return declared_options(column, separator, options)
    if column.is_temporal or column.holds_numbers() or holds_dates(column) or _has_fractions(column):
        return None
    readings = [reading for reading in _readings(_cells(column), _SEPARATORS) if _is_tick_set(reading)]
    return _best(readings) if readings else None


def declared_options(
    column: Column, separator: str | None = None, options: Sequence[str] | None = None
) -> tuple[str, tuple[str, ...]]:
    """As `listed_options`, for a column that is known to hold lists, even if nobody ticked two options."""
    cells = _cells(column)
    if options is not None:
        stated = tuple(str(plain_label(option)) for option in options)
        if separator is None:
            separator = max(_SEPARATORS, key=lambda mark: _count_of_stated(cells, mark, stated))
        return separator, stated
    if separator is not None:
        return separator, _best(list(_readings(cells, [separator], even_if_absent=True)))[1]
    readings = list(_readings(cells, _SEPARATORS))
    # Without signs of a tick set, a space or a slash is more likely a part of an option.
    likely = [reading for reading in readings if _is_tick_set(reading)]
    plain = [reading for reading in readings if reading.separator.strip(" ") in tuple(";|,\n")]
    return _best(likely or plain or list(_readings(cells, [";"], even_if_absent=True)))


def ticked(column: Column, separator: str, options: Sequence[str]) -> Array:
    """Whether each row lists each option, as floats of shape (rows, options), with NaN for a blank cell."""
    texts = _texts(column)
    is_listed = np.zeros((len(texts) + 1, len(options)))
    for row, positions in enumerate(_find(texts, separator, options)):
        is_listed[row, [position for position in positions if position >= 0]] = 1
    is_listed[-1] = np.nan
    return is_listed[column.distinct.codes]


def lists_others(column: Column, separator: str, options: Sequence[str]) -> Array:
    """Which rows list something that is none of the options, such as a write-in."""
    has_others = [-1 in positions for positions in _find(_texts(column), separator, options)]
    return column.distinct.by_row(np.array(has_others, bool), False)


def _has_fractions(column: Column) -> bool:
    return any(isinstance(value, float) and value % 1 for value in column.distinct.values)


def _texts(column: Column) -> list[str]:
    values = column.distinct.values
    if _has_fractions(column):
        remedy = either(f"Read it with text=[{column.name!r}].", "Join its ticks with semicolons.")
        raise DataError(f"Column {column.name!r} was read as decimal numbers. {remedy}")
    return [value.strip() if isinstance(value, str) else str(plain_label(value)) for value in values]


def _cells(column: Column) -> Counter[str]:
    """The texts with their counts, in an order and a sample that do not depend on the order of the rows."""
    texts = _texts(column)
    order = sorted(range(len(texts)), key=texts.__getitem__)
    counts = column.distinct.counts()[order]
    if np.count_nonzero(counts) > _SAMPLE:
        counts = np.bincount(systematic_sample(counts, _SAMPLE), minlength=len(counts))
    cells: Counter[str] = Counter()
    for position in np.flatnonzero(counts):
        cells[texts[order[position]]] += int(counts[position])
    return cells


def _cut(text: str, pattern: str) -> list[str]:
    """The pieces between the matches of a pattern that lie outside brackets."""
    cuts = [match.span() for match in re.finditer(f"{_IN_BRACKETS}|({pattern})", text) if match[1]]
    bounds = pairwise([(0, 0), *cuts, (len(text), len(text))])
    return [piece for before, after in bounds if (piece := text[before[1] : after[0]]).strip()]


def _anywhere(separator: str) -> str:
    """The pattern of a separator, with or without spaces around it."""
    return re.escape(separator.strip(" ") or " ")


def _find(texts: Sequence[str], separator: str, options: Sequence[str]) -> Iterator[list[int]]:
    """For each text, the positions of the options that it lists, and -1 for each piece that is none."""
    key = lru_cache(_SAMPLE)(answer_key)

    def keys_in(text: str) -> tuple[str, ...]:
        return tuple(map(key, _cut(text, _anywhere(separator))))

    position = {keys_in(str(option)): i for i, option in enumerate(options)}
    longest = max([1, *map(len, position)])
    for keys in map(keys_in, texts):
        found = []
        start = 0
        while start < len(keys):
            # An option may hold the separator, so the longest run of pieces that is an option is taken.
            run = next((n for n in range(longest, 1, -1) if keys[start : start + n] in position), 1)
            found.append(position.get(keys[start : start + run], -1))
            start += run
        yield found


def _count_of_stated(cells: Counter[str], separator: str, options: Sequence[str]) -> int:
    """The options that a separator finds, less the pieces that it leaves over."""
    found = zip(_find(list(cells), separator, options), cells.values(), strict=True)
    return sum(count * (len(positions) - 2 * positions.count(-1)) for positions, count in found)


def _readings(
    cells: Counter[str], separators: Sequence[str], *, even_if_absent: bool = False
) -> Iterator[_Reading]:
    for separator in separators:
        if not (even_if_absent or any(separator in cell for cell in cells)):
            continue
        if separator == ",":
            # Software joins options with a bare comma, whereas one within an option has a space after it.
            yield _read(cells, separator, ",(?! )")
        yield _read(cells, separator, re.escape(separator))


def _read(cells: Counter[str], separator: str, pattern: str) -> _Reading:
    pieces: _Lists = Counter()
    for cell, count in cells.items():
        pieces[tuple(_cut(cell, pattern))] += count
    key = lru_cache(None)(answer_key)
    lists: _Lists = Counter()
    spellings: Counter[str] = Counter()
    for listed, count in _rejoined(pieces, separator).items():
        lists[tuple(map(key, listed))] += count
        for piece in listed:
            spellings[" ".join(piece.split())] += count
    rows = cells.total()
    fewest = max(_FEWEST_TICKS, _RAREST_SHARE * rows) if rows >= _FEWEST_FOR_WRITE_INS else 1
    ticks = _ticks(lists)
    are_codes = all(piece.isdecimal() for piece in ticks)
    options: dict[str, str] = {}
    for spelling, _ in spellings.most_common():
        if are_codes or ticks[key(spelling)] >= fewest:
            options.setdefault(key(spelling), spelling)
    return _Reading(separator, lists, options)


def _ticks(lists: _Lists) -> Counter[str]:
    """How often each piece is listed."""
    ticks: Counter[str] = Counter()
    for listed, count in lists.items():
        for piece in listed:
            ticks[piece] += count
    return ticks


def _rejoined(lists: _Lists, separator: str) -> _Lists:
    """The lists, with the pieces of each option that holds the separator put together again."""
    joins = _inseparable(lists)
    if not joins:
        return lists
    rejoined: _Lists = Counter()
    for listed, count in lists.items():
        options = list(listed[:1])
        for before, piece in pairwise(listed):
            if (before.strip(), piece.strip()) in joins:
                options[-1] += separator + piece
            else:
                options.append(piece)
        rejoined[tuple(options)] += count
    return rejoined


def _inseparable(lists: _Lists) -> set[tuple[str, str]]:
    """Neighbours of which neither stands without the other, or without its like: ``Yes, often``, ``Yes, rarely``."""
    together: Counter[tuple[str, str]] = Counter()
    ticks: Counter[str] = Counter()
    for listed, count in lists.items():
        pieces = [piece.strip() for piece in listed]
        for piece in pieces:
            ticks[piece] += count
        for pair in pairwise(pieces):
            together[pair] += count
    pairs = {
        (a, b): count
        for (a, b), count in together.items()
        if count >= _FEWEST_TICKS and not (a.isdecimal() and b.isdecimal())
    }
    tails = {(a, b) for (a, b), count in pairs.items() if count >= _NEARLY_ALL * ticks[b]}
    heads = {(a, b) for (a, b), count in pairs.items() if count >= _NEARLY_ALL * ticks[a]}
    before_tails: Counter[str] = Counter()
    after_heads: Counter[str] = Counter()
    for a, b in tails:
        before_tails[a] += pairs[a, b]
    for a, b in heads:
        after_heads[b] += pairs[a, b]
    joins = {(a, b) for a, b in tails if before_tails[a] >= max(_FEWEST_TOGETHER, _NEARLY_ALL * ticks[a])}
    joins |= {(a, b) for a, b in heads if after_heads[b] >= max(_FEWEST_TOGETHER, _NEARLY_ALL * ticks[b])}
    # Where options start with a capital, a piece that does not continues the one before: "Tea, iced" beside "Tea".
    in_lower_case = sum(count for listed, count in lists.items() if listed and listed[0][0].islower())
    if in_lower_case <= (1 - _NEARLY_ALL) * lists.total():
        joins |= {(a, b) for a, b in pairs if b.islower() and ((a, b) in tails or (a, b) in heads)}
    return joins


def _is_tick_set(reading: _Reading) -> bool:
    """Whether few options make up the cells, and combine freely as ticks do."""
    ticks = _ticks(reading.lists)
    listed = sum(ticks[option] for option in reading.options)
    if not 2 <= len(reading.options) <= _MOST_OPTIONS or listed < _LISTED_SHARE * ticks.total():
        return False
    lists: _Lists = Counter()
    for pieces, count in reading.lists.items():
        lists[tuple(piece for piece in pieces if piece in reading.options)] += count
    joined = Counter({options: count for options, count in lists.items() if len(options) > 1})
    repeats = sum(count for options, count in joined.items() if len(set(options)) < len(options))
    is_ranking = all(len(options) in (0, len(reading.options)) for options in lists)
    if not joined or is_ranking or repeats > (1 - _NEARLY_ALL) * joined.total():
        return False
    if reading.separator == "," and are_tick_lists([",".join(pieces) for pieces in reading.lists]):
        return True
    if all((option,) in reading.lists for options in joined for option in options):
        if reading.separator in " /":  # which also join the words of one answer, as in "North East"
            return len(joined) > 1 and _meet(joined)
        # One joined answer, such as "Black, White" beside "Black" and "White", may be an answer of its own.
        return len(joined) > 1 or len(reading.options) == 2
    return len(lists) > len(reading.options) and _change_places(lists) and _meet(joined)


def _change_places(lists: _Lists) -> bool:
    """Whether most options stand now earlier and now later, counted from either end. The parts of a form do not."""
    from_start, from_end = defaultdict(set), defaultdict(set)
    for options in lists:
        for place, option in enumerate(options):
            from_start[option].add(place)
            from_end[option].add(len(options) - place)
    # The first option has one place from the start and the last has one from the end, unless they are shuffled.
    inner = max(len(from_start) - 2, 1)
    return 2 * sum(len(from_start[option]) > 1 < len(from_end[option]) for option in from_start) >= inner


def _meet(joined: _Lists) -> bool:
    """Whether most pairs of options, weighted by how common both are, share a cell somewhere."""
    ticks = _ticks(joined)
    met = {pair for options in joined for pair in combinations(sorted(options), 2)}
    weights = {(a, b): ticks[a] * ticks[b] for a, b in combinations(sorted(ticks), 2)}
    return sum(weights.get(pair, 0) for pair in met) >= _PAIRS_THAT_MEET * sum(weights.values())


def _best(readings: Sequence[_Reading]) -> tuple[str, tuple[str, ...]]:
    """The reading with the fewest different pieces."""
    best = min(readings, key=lambda reading: len(_ticks(reading.lists)))
    return best.separator, tuple(sorted(best.options.values(), key=natural_order))
