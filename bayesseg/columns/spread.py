"""One answer spread over several columns, which therefore determine each other: rankings and single choices.

Modelled one by one, such columns would turn random answers into sure segments.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.excerpt import MOST_ANSWERS, Excerpt
from bayesseg.columns.stems import stem_of
from bayesseg.data.layout import is_ticked

# Paper questionnaires and merged files break a constraint in a few rows.
_SLIPS = 0.03
# A constraint is no chance if independent answers would have broken it so often. None then has p = 3e-7.
_EXPECTED_BREAKS = 15
# Options that no stem ties together are one choice only if nearly everyone has one of them.
_COVERAGE = 0.9
# A few unpopular items may never come first, nor popular ones last.
_ITEMS_IN_EACH_PLACE = 0.7
# Beside other boxes it must be everyone, or else "None of these" and a few rare ticks would pass for a choice.
_COVERAGE_AMONG_BOXES = 0.995


def rankings(excerpt: Excerpt, types: Mapping[Name, str]) -> Iterator[tuple[list[Name], bool]]:
    """Neighbours in which nobody gives an answer twice, and whether they hold ranks, as against who came where."""

    @cache
    def keys(name: Name) -> set[str]:
        seen = excerpt[name]
        if types[name] == "ticks" or len(seen.counts) < 2 or (seen.numbers is not None and not seen.is_whole):
            return set()
        return set(seen.counts)

    def extent(names: Sequence[Name]) -> int:
        if not keys(names[0]):
            return 0
        code_of: dict[str, int] = {}
        used = np.zeros((len(excerpt), MOST_ANSWERS + 1), bool)
        repeats = np.zeros(len(excerpt), bool)
        rows = np.arange(len(excerpt))
        for size, name in enumerate(names):
            own = keys(name)
            if not own or (size and not own & code_of.keys()) or len(own | code_of.keys()) > MOST_ANSWERS:
                return size
            seen = excerpt[name]
            codes = np.array([*(code_of.setdefault(key, len(code_of)) for key in seen.counts), -1])[
                seen.codes
            ]
            again = used[rows, codes] & seen.answered
            if again.sum() > _SLIPS * seen.answered.sum() / 2 or (repeats | again).mean() > 2 * _SLIPS:
                return size
            repeats |= again
            used[rows, codes] = True
        return len(names)

    def is_ranking(names: Sequence[Name]) -> bool:
        """Independent answers would tie far more often."""
        answers = sorted(set().union(*map(keys, names)))
        if len(answers) < 3 and len(names) < 3:
            return False
        counts = np.array([[excerpt[name].counts.get(key, 0) for key in answers] for name in names], float)
        anyone = np.any([excerpt[name].answered for name in names], axis=0).sum()
        ties = (counts.sum(axis=0) ** 2 - (counts**2).sum(axis=0)).sum() / 2 / anyone
        return bool(ties > max(_EXPECTED_BREAKS, 2 * _SLIPS * anyone))

    for names in _stretches(list(types), extent, is_ranking):
        hold_ranks = _hold_ranks(excerpt, names)
        if hold_ranks or _hold_items(excerpt, names):
            yield names, hold_ranks


def _hold_items(excerpt: Excerpt, names: Sequence[Name]) -> bool:
    """Any item can come in any place, and coded items count from 1. A lower and an upper bid never tie either."""
    used = [set(excerpt[name].counts) for name in names]
    items = set().union(*used)
    if len(items) < 3 or min(map(len, used)) < _ITEMS_IN_EACH_PLACE * len(items):
        return False
    if any(excerpt[name].numbers is None for name in names):
        return True
    first, second = (excerpt[name].numbers for name in names[:2])
    assert first is not None and second is not None
    is_ordered = min((first < second).sum(), (first > second).sum()) < _EXPECTED_BREAKS
    return items == {str(code) for code in range(1, len(items) + 1)} and not is_ordered


def _hold_ranks(excerpt: Excerpt, names: Sequence[Name]) -> bool:
    """Ranks run from 1 to at most the number of items. A label such as "1st" or "1 (best)" starts with its rank."""
    answers = set().union(*(excerpt[name].counts for name in names))
    ranks = {key[: len(key) - len(key.lstrip("0123456789"))] for key in answers}
    return ranks == {str(rank) for rank in range(1, len(ranks) + 1)} and len(ranks) <= len(names)


def single_choices(excerpt: Excerpt, types: Mapping[Name, str]) -> Iterator[list[Name]]:
    """Neighbouring tick boxes of which nobody ticks two."""
    order = list(types)
    place = {name: i for i, name in enumerate(order)}
    boxes = [name for name in order if types[name] in ("ticks", "binary")]
    marks = excerpt.ticks(boxes)
    ticked: dict[Name, Array] = {}
    for name in boxes:
        # Each box is ticked by its own mark, which is one of its two answers.
        own = excerpt.ticks([name]) if len(set(marks) & set(excerpt[name].answers)) != 1 else marks
        ticked[name] = is_ticked(excerpt[name].column, own)

    def extent(names: Sequence[Name]) -> int:
        so_far = np.zeros(len(excerpt), bool)
        for size, name in enumerate(names):
            if name not in ticked or (so_far & ticked[name]).sum() > _SLIPS * ticked[name].sum():
                return size
            if size and _family(name) != _family(names[0]) and so_far.mean() > _COVERAGE:
                return size
            so_far |= ticked[name]
        return len(names)

    def is_choice(names: Sequence[Name]) -> bool:
        counts = np.array([ticked[name].sum() for name in names], float)
        asked = np.any([excerpt[name].answered | (types[name] == "ticks") for name in names], axis=0).sum()
        if (counts.sum() ** 2 - counts @ counts) / 2 / asked < _EXPECTED_BREAKS:
            return False
        # "None of these" excludes its neighbour too, but there the stem goes on.
        first, last = place[names[0]], place[names[-1]]
        beside = [
            name
            for name in (*order[max(first - 1, 0) : first], *order[last + 1 : last + 2])
            if name in ticked
        ]
        families = set(map(_family, names))
        has_own_stem = len(families) == 1 and "" not in families and families.isdisjoint(map(_family, beside))
        coverage = _COVERAGE_AMONG_BOXES if beside else _COVERAGE
        return has_own_stem or (counts.sum() > coverage * asked and not _are_opposites(names, beside))

    return _stretches(order, extent, is_choice)


def _family(name: Name) -> str:
    """The stem of a dummy, such as ``region`` in ``region_North``."""
    stem = stem_of(name)
    return stem.text if stem else ""


def _are_opposites(names: Sequence[Name], beside: Sequence[Name]) -> bool:
    """Two items of a longer set that exclude each other are a recode, and no question of their own."""
    return len(names) == 2 and any(_family(name) == _family(names[0]) != "" for name in beside)


def _stretches(
    names: list[Name], extent: Callable[[Sequence[Name]], int], accept: Callable[[Sequence[Name]], bool]
) -> Iterator[list[Name]]:
    """From left to right, the longest stretches that keep a constraint. `extent` counts the leading names that do."""
    start = 0
    while start < len(names) - 1:
        stretch = names[start : start + extent(names[start : start + MOST_ANSWERS])]
        if len(stretch) > 1 and accept(stretch):
            yield stretch
            start += len(stretch)
        else:
            start += 1
