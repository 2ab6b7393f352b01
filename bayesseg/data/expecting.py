"""Learning what to expect of a later wave from the fitted columns."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import batched

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.limits import FEWEST_PEOPLE, LARGEST_NUMBER, SMALLEST_NUMBER
from bayesseg.data.census import has_percent_signs, numbers_of
from bayesseg.data.column import Column, answer_key, digest
from bayesseg.data.expected import INFLATION, Box, Expected, Spread
from bayesseg.data.ranges import round_range, without_tails
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS, is_no, is_yes, mentions_no_answer

# Fewer answers than this say too little about the next ones, and too much about themselves.
_FEWEST = 20
# Codes that run over more than this are no list of options.
_WIDEST_CODES = 100
# A short scale ends at a point that this share chose. After a thinner one, a count may go on for long.
_HEAVY_END = 0.05
# Of a rare amount, too few were seen to rule out one that is this many times as large.
_RARE_AMOUNTS = 100
# A column's partners are the few that correlate with it most, at least weakly, among its neighbours.
_PARTNERS = 5
_WEAKEST = 0.1
_NEIGHBOURS = 200
# So many rows give a correlation to within 0.02.
_ROWS = 5000
# A mean and an sd are kept to so many steps, which is more than any check needs.
_STEPS_PER_SD = 20
# Bounds the work of finding that a column has more than two answers.
_MOST_SPELLINGS = 20


def expectations(table: Table, names: Iterable[Name], nominal: Collection[Name] = ()) -> dict[Name, Expected]:
    """What to expect of each of these columns. The numbers in the `nominal` ones are only names."""
    expected = {}
    for block in batched(names, _NEIGHBOURS):
        scores = {}
        for name in block:
            column = table.unchecked(name)
            codes = table.codes_of(name)
            numbers = numbers_of(column, codes)
            is_nominal = name in nominal or table.roles.type_of(name) == "nominal"
            expected[name] = _expected(table, column, numbers, is_nominal)
            if (spread := expected[name].spread) is not None and numbers is not None:
                scores[name] = spread.standardised(numbers[:: 1 + len(numbers) // _ROWS])
        expected |= _with_partners(expected, scores)
    return expected


def _expected(table: Table, column: Column, numbers: Array | None, nominal: bool) -> Expected:
    codes = table.codes_of(column.name)
    if numbers is None:
        stored_as = "text"
    elif codes and not column.is_numeric:
        stored_as = "labels"
    else:
        stored_as = "percentages" if has_percent_signs(column) else "numbers"
    expected = Expected(
        _without_own_words(column, codes), stored_as, nominal, box=_box(table, column, numbers)
    )
    if numbers is None or len(numbers := numbers[np.isfinite(numbers)]) < _FEWEST:
        return expected
    shares = _shares(numbers, are_codes=nominal or stored_as == "labels")
    # Larger codes than a rating has may be postcodes, whose extremes are somebody's.
    return replace(
        expected, shares=shares, spread=_spread(numbers, shares) if shares or not nominal else None
    )


def _without_own_words(column: Column, codes: Mapping[str, float]) -> dict[str, float]:
    """The value labels, but for write-ins that were given a code. A scale's points are nobody's own."""
    if column.is_ordered or not codes:
        return dict(codes)
    given = dict(zip(map(answer_key, column.distinct.values), column.distinct.counts(), strict=True))
    absent = set(map(answer_key, column.missing))
    kept = {}
    for label, code in codes.items():
        count = given.get(answer_key(code if column.is_numeric else label), 0)
        if count >= FEWEST_PEOPLE or mentions_no_answer(label) or answer_key(code) in absent:
            kept[label] = code
        elif count and not column.is_numeric:
            kept[digest(column.name, label)] = code
    return kept


def _box(table: Table, column: Column, numbers: Array | None) -> Box | None:
    if numbers is not None and len(np.unique(numbers[:_ROWS])) > _MOST_SPELLINGS:
        return None
    if len(column.distinct.values) > _MOST_SPELLINGS:
        return None
    # A box that is its file's 0 or 1 is one in any language.
    codes = table.codes_of(column.name)
    yes: dict[object, int] = {}
    no: dict[object, int] = {}
    for value, count in zip(column.distinct.values, column.distinct.counts(), strict=True):
        if count:
            is_unticked = is_no(answer_key(value)) or codes.get(value) == 0
            (no if is_unticked else yes)[value] = int(count)
    if len(set(map(answer_key, yes))) != 1 or len(set(map(answer_key, no))) > 1:
        return None
    mark, rows = next(iter(yes)), len(table)
    ticks, unticked = sum(yes.values()), sum(no.values())
    if ticks < FEWEST_PEOPLE and not is_yes(answer_key(mark)):
        return None
    if not no:
        return Box(mark, None, ticks / rows, 1 - ticks / rows) if ticks < rows else None
    # Beside 0, a 5 is an amount.
    if not isinstance(mark, str) and mark != 1:
        return None
    return Box(mark, next(iter(no)), ticks / rows, unticked / rows)


def _shares(numbers: Array, are_codes: bool) -> dict[int, float]:
    widest = _WIDEST_CODES if are_codes else SCALE_POINTS
    if np.abs(numbers).max() > widest or (numbers % 1).any():
        return {}
    low = int(numbers.min())
    counts = np.bincount((numbers - low).astype(int))
    if not are_codes:
        return {low + i: count / len(numbers) for i, count in enumerate(counts.tolist()) if count}
    # A large code that one person gave is their own.
    return {
        low + i: count / len(numbers)
        for i, count in enumerate(counts.tolist())
        if count >= (1 if abs(low + i) <= SCALE_POINTS else FEWEST_PEOPLE)
    }


def _spread(numbers: Array, shares: Mapping[int, float]) -> Spread | None:
    low, high = float(numbers.min()), float(numbers.max())
    if not 0 < high - low < LARGEST_NUMBER:
        return None
    usual = round_range(*without_tails(numbers))
    if shares or usual[0] == usual[1]:
        usual = round_range(low, high)
    central = numbers.clip(*usual)
    sizes = np.abs(numbers[numbers != 0])
    is_rare = len(sizes) < _FEWEST
    logs = np.zeros(1) if is_rare else np.log(sizes)
    smallest, largest = without_tails(sizes)
    is_whole = not (numbers % 1).any()
    # The limits lie as far beyond the extremes as these lie apart, or as a long tail would reach.
    first, last = round_range(low, high)
    reach = _RARE_AMOUNTS if is_rare else max(max(-first, last) / _one_digit(np.median(sizes)), INFLATION)
    margin = max(last - first, SCALE_POINTS if is_whole else 0)
    floor, ceiling = min(first - margin, first * reach, first / INFLATION), max(last + margin, last * reach)
    if shares:
        # The very next point may be one that nobody happened to choose.
        floor = low - 1 if shares.get(int(low), 0) >= _HEAVY_END and low > 0 else floor
        ceiling = high + 1 if shares.get(int(high), 0) >= _HEAVY_END and (low or high > 3) else ceiling
    # The exact mean of an amount that one person had would give it away.
    step = _one_digit(max(central.std(), SMALLEST_NUMBER)) / _STEPS_PER_SD
    return Spread(
        count=len(numbers),
        mean=round(central.mean() / step) * step,
        sd=max(round(central.std() / step), 1) * step,
        usual=usual,
        sizes=(0.0, math.inf) if is_rare else (_one_digit(smallest), 2 * _one_digit(largest)),
        possible=(floor, ceiling),
        log_mean=float(logs.mean()),
        log_sd=float(logs.std()),
        whole=is_whole,
        negative=low < 0,
    )


def _one_digit(size: float) -> float:
    """Rounded down to its first digit."""
    step = 10.0 ** math.floor(math.log10(size))
    return max(math.floor(size / step), 1) * step


def _with_partners(expected: Mapping[Name, Expected], scores: Mapping[Name, Array]) -> dict[Name, Expected]:
    """`scores` has the standardised numbers of some rows."""
    if len(scores) < 2:
        return {}
    names = list(scores)
    matrix = np.array(list(scores.values()))
    products = matrix @ matrix.T
    lengths = np.sqrt(np.diag(products)).clip(1e-12)
    correlations = products / np.outer(lengths, lengths)
    found = {}
    for i, name in enumerate(names):
        strength = np.abs(correlations[i]) * (np.arange(len(names)) != i)
        best = [j for j in np.argsort(-strength, kind="stable")[:_PARTNERS] if strength[j] >= _WEAKEST]
        weights = correlations[i, best].round(2)
        if (length := np.linalg.norm(weights @ matrix[best])) > 0:
            partners = {names[j]: float(weight) for j, weight in zip(best, weights, strict=True)}
            correlation = float(weights @ products[i, best] / (length * lengths[i]))
            found[name] = replace(expected[name], partners=partners, correlation=round(correlation, 2))
    return found
