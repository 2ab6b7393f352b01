"""Columns that only repeat others: copies, bands, top boxes, totals and "None".

Modelled too, they would make segments.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.excerpt import Excerpt
from bayesseg.columns.variable import QUANTITIES
from bayesseg.data.layout import is_ticked

# A rule is no chance if unrelated columns would have broken it so often.
_EXPECTED_BREAKS = 20
_SLIPS = 0.01
# Where software does not enforce it, a few people tick "None" along with something.
_EXCLUSIVE_SLIPS = 0.05
# A quantity's ties are evidence only if this share of its rows repeat another's value.
_TIED_SHARE = 1 / 3
# Bounds on the work: so many rows rule out nearly every pair, and a column is compared with so many on each side.
_FIRST_ROWS = 200
_REACH = 300
_MOST_SUMMED = 200
# A total of rounded numbers leaves up to this share of its variance unexplained.
_ROUNDING = 2e-3
# The coefficients of a sum are equal to within this, and smaller ones are 0.
_SAME_COEFFICIENT = 0.05


def find_recodes(excerpt: Excerpt, types: Mapping[Name, str], suspects: Sequence[Name]) -> dict[Name, Name]:
    """Each of the `suspects` that is a function of another column in `types`, with that column.

    Of two that determine each other, the first is kept.
    """
    names = list(types)
    codes = np.array([_ordered_codes(excerpt, name, types[name]) for name in names])
    # In a file that is sorted by its answers, neighbouring rows would agree on everything.
    codes = codes[:, np.random.default_rng(0).permutation(len(excerpt))]
    n_answers = codes.max(axis=1) + 1
    is_suspect = np.isin(np.arange(len(names)), [names.index(name) for name in suspects])
    recodes: dict[Name, Name] = {}
    for source in np.lexsort([is_suspect, -n_answers]):
        if names[source] in recodes:
            continue
        near = np.arange(max(source - _REACH, 0), min(source + _REACH, len(names)))
        others = near[is_suspect[near] & (near != source)]
        is_continuous = types[names[source]] in QUANTITIES
        for rows, least in ((slice(_FIRST_ROWS), 0), (slice(None), _EXPECTED_BREAKS)):
            if len(others):
                others = others[_follow(codes[others, rows], codes[source, rows], is_continuous, least)]
        is_suspect[source] &= not len(others)
        is_suspect[others] = False
        recodes |= {names[other]: names[source] for other in others}
    return recodes


def _ordered_codes(excerpt: Excerpt, name: Name, type: str) -> Array:
    """Positions among the answers, which rise with any numbers; -1 is a gap. An unticked box is an answer."""
    seen = excerpt[name]
    if type == "ticks":
        return seen.answered.astype(np.int16)
    if seen.numbers is None:
        return seen.codes
    return np.where(np.isnan(seen.numbers), -1, seen.tally[0].searchsorted(seen.numbers)).astype(np.int16)


def _follow(others: Array, source: Array, is_continuous: bool, least: float) -> Array:
    """Which `others`, of shape (columns, rows), are functions of the `source`, on `least` expected breaks.

    With the rows sorted by the source, a function never changes between equal values. A quantity has few
    of those, but then its bands change once each, and its logarithm only ever rises.
    """
    order = np.flatnonzero(source >= 0)
    order = order[source[order].argsort(kind="stable")]
    if len(order) < 2:
        return np.full(len(others), not least)
    ties = np.diff(source[order]) == 0
    values = others[:, order]
    both = (values[:, 1:] >= 0) & (values[:, :-1] >= 0)
    steps = np.sign(np.diff(values, axis=1)) * both
    # How often two of a column's answers differ when they are paired in no order.
    shuffled = others[:, source >= 0]
    answered = (shuffled[:, 1:] >= 0) & (shuffled[:, :-1] >= 0)
    by_chance = ((np.diff(shuffled, axis=1) != 0) & answered).sum(axis=1) / np.maximum(
        answered.sum(axis=1), 1
    )

    expected = by_chance * both[:, ties].sum(axis=1)
    holds = np.count_nonzero(steps[:, ties], axis=1) <= _SLIPS * expected + (not least)
    follows = holds & (expected >= least)
    if is_continuous:
        # Duplicated rows, and customers who bought nothing, tie on everything. So the other rows must tie too.
        others_counts = np.sort(np.bincount(source[order]))[:-1]
        if least and (others_counts - 1).clip(0).sum() <= _TIED_SHARE * others_counts.sum():
            follows[:] = False
        is_monotone = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
        is_banded = np.count_nonzero(steps, axis=1) <= values.max(axis=1)
        is_coarse = 2 * values.max(axis=1) < both.sum(axis=1)
        follows |= (
            holds & (is_monotone | (is_banded & is_coarse)) & (by_chance * both.sum(axis=1) >= 2 * least)
        )
    return follows


def find_exclusive_boxes(excerpt: Excerpt, boxes: Sequence[Name]) -> list[Name]:
    """The boxes of a tick set, such as "None of these", that are never ticked with another."""
    if len(boxes) < 3:
        return []
    exclusive = []
    marks = excerpt.ticks(boxes)
    ticked = np.array([is_ticked(excerpt[name].column, marks) for name in boxes])
    n_ticks = ticked.sum(axis=0)
    asked = np.count_nonzero(n_ticks)
    for name, own in zip(boxes, ticked, strict=True):
        has_other = n_ticks > own
        by_chance = own.sum() * has_other.sum() / max(asked, 1)
        if by_chance >= _EXPECTED_BREAKS / 2 and (own & has_other).sum() <= _EXCLUSIVE_SLIPS * by_chance:
            exclusive.append(name)
    # If most are, there is no tick set for them to follow from.
    return exclusive if 2 * len(exclusive) < len(boxes) else []


def find_totals(excerpt: Excerpt, names: Sequence[Name]) -> Iterator[tuple[Name, list[Name]]]:
    """Each column that is the sum or mean of others, or the last part of a constant sum, with those others."""
    names = [name for name in names if excerpt[name].numbers is not None][:_MOST_SUMMED]
    if len(names) < 3:
        return
    numbers = np.array([excerpt[name].numbers for name in names])
    numbers = numbers[:, np.isfinite(numbers).all(axis=0)]
    if numbers.shape[1] < _EXPECTED_BREAKS + 2 * len(names) or not np.ptp(numbers, axis=1).all():
        return
    sd, correlation = numbers.std(axis=1), np.corrcoef(numbers)
    kept = [0]
    for j in range(1, len(names)):
        slopes = np.linalg.lstsq(correlation[np.ix_(kept, kept)], correlation[kept, j])[0]
        # In the columns' own units, the columns times these coefficients add up to a constant.
        coefficients = np.append(slopes / sd[kept], -1 / sd[j])
        terms = np.array([*kept, j])
        kept.append(j)
        if 1 - slopes @ correlation[kept[:-1], j] < _ROUNDING:
            counts = np.abs(coefficients * sd[terms]) > _SAME_COEFFICIENT / len(terms) ** 0.5
            if (total := _total_among(coefficients[counts])) is not None:
                terms = terms[counts]
                kept.remove(terms[total])
                yield names[terms[total]], [names[term] for term in np.delete(terms, total)]


def _total_among(coefficients: Array) -> int | None:
    """The position of the one coefficient that differs from all the others, or the last if none does."""
    if len(coefficients) < 3:
        return None
    odd = np.flatnonzero(np.abs(coefficients / np.median(coefficients) - 1) > _SAME_COEFFICIENT)
    return None if len(odd) > 1 else int(odd[0]) if len(odd) else len(coefficients) - 1
