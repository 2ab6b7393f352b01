"""Batteries: columns that offer the same answers, and share a stem or stand side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.columns.excerpt import Excerpt, Seen
from bayesseg.columns.stems import Stem, question_number, split_texts, stem_of
from bayesseg.columns.variable import QUANTITIES
from bayesseg.data.vocabulary import is_no

FEWEST_ITEMS = 3
# An answer that fewer people give than this may be missing from a neighbouring item by chance, or be a slip.
_RARE = 0.04
# Past an end that so few people chose, the scale may go on to points that nobody did.
_THIN_END = 0.1
# A stem is a battery's if it covers this share of the columns that carry it, or that stand in a row with it.
_MOST = 0.8
# A count that few people have is all 0 and 1.
_RARE_EVENT = 0.15


@dataclass(frozen=True)
class Batteries:
    """Finds the batteries among columns of these `types`, which are in the order of the file."""

    excerpt: Excerpt
    types: Mapping[Name, str]
    stands_apart: Callable[[Name, Sequence[Name]], bool]

    def __iter__(self) -> Iterator[tuple[list[Name], bool]]:
        """Each battery's columns, and whether they share a stem. Names come first, and then neighbours."""
        free = dict.fromkeys(self.types, True)

        def taken(battery: list[Name]) -> list[Name]:
            free.update(dict.fromkeys(battery, False))
            return battery

        for battery in self._by_stem(list(free), ("firm", "serial")):
            yield taken(battery), True
        unnamed = []
        for run in list(self._runs(free)):
            for battery in _cut_by_stems(run):
                if len(battery := self._without_strangers(battery)) < FEWEST_ITEMS:
                    continue
                stems = set(map(stem_of, taken(battery)))
                if len(stems) == 1 and all(stem and stem.kind == "word" for stem in stems):
                    yield battery, True
                else:
                    unnamed.append(battery)
        for battery in self._by_stem([name for name in free if free[name]], ("word",)):
            yield taken(battery), True
        for battery in self._with_scattered(unnamed, [name for name in free if free[name]]):
            yield battery, False

    def _with_scattered(self, batteries: list[list[Name]], singles: Sequence[Name]) -> list[list[Name]]:
        """The same answers in words show a battery wherever its items stand, unless its own wording closes it."""
        batteries = [list(battery) for battery in batteries]
        open_ended = [each for each in batteries if not split_texts(list(map(str, each)))[0]]
        for name in singles:
            seen = self.excerpt[name]
            if seen.numbers is None and len(seen.counts) > 2:
                battery = next((each for each in open_ended if self._fits(name, each, None)), None)
                if battery is None:
                    batteries.append(battery := [])
                    open_ended.append(battery)
                battery.append(name)
        place = {name: i for i, name in enumerate(self.types)}
        return [sorted(each, key=place.__getitem__) for each in batteries if len(each) >= FEWEST_ITEMS]

    def _by_stem(self, names: Sequence[Name], kinds: Sequence[str]) -> Iterator[list[Name]]:
        sharing: dict[Stem, list[Name]] = defaultdict(list)
        for name in names:
            if (stem := stem_of(name)) and stem.kind in kinds:
                sharing[stem].append(name)
        for stem, columns in sharing.items():
            groups: list[list[Name]] = []
            for name in columns:
                group = next((group for group in groups if self._fits(name, group, stem)), None)
                groups.append([name]) if group is None else group.append(name)
            least = 2 if stem.kind == "firm" else max(FEWEST_ITEMS, _MOST * len(columns))
            yield from (group for group in groups if len(group) >= least)

    def _runs(self, free: Mapping[Name, bool]) -> Iterator[list[Name]]:
        """Neighbours that offer the same answers. Quantities have none to compare, so they need a stem."""
        run: list[Name] = []
        for name, is_free in free.items():
            is_closed = is_free and bool(self.excerpt[name].counts) and self.types[name] != "amount"
            if run and not (is_closed and self._fits(name, run, None)):
                yield run
                run = []
            if is_closed:
                run.append(name)
        yield run

    def _without_strangers(self, run: list[Name]) -> list[Name]:
        """A demographic question may have the battery's codes and stand next to it, but not within it."""
        run = list(run)
        for end in (0, -1):
            while run and self.stands_apart(run[end], run):
                del run[end]
        return run

    def _fits(self, name: Name, group: Sequence[Name], stem: Stem | None) -> bool:
        return any(self._alike(name, other, stem) for other in dict.fromkeys([group[-1], group[0]]))

    def _alike(self, first: Name, second: Name, stem: Stem | None) -> bool:
        types = self.types[first], self.types[second]
        ours, theirs = self.excerpt[first], self.excerpt[second]
        quantities = sum(type in QUANTITIES for type in types)
        if stem and quantities == 2:
            return True
        if stem and "count" in types and _may_count(ours) and _may_count(theirs):
            return True
        if quantities == 2 or not (ours.counts and theirs.counts):
            return False
        if is_box(ours, types[0]) and is_box(theirs, types[1]):
            return types[0] == types[1] or bool(stem)
        if ours.column.is_labelled and theirs.column.is_labelled and _offered(ours) == _offered(theirs):
            return True
        shared = ours.counts.keys() & theirs.counts.keys()
        if stem and stem.kind == "firm":
            return len(shared) >= max(2, _MOST * min(len(ours.counts), len(theirs.counts)))
        return len(shared) >= 2 and _could_give(ours, theirs) and _could_give(theirs, ours)


def is_box(seen: Seen, type: str) -> bool:
    """Whether a column is a tick box, with blanks or with an answer such as 0 for unticked."""
    return type == "ticks" or (type == "binary" and any(map(is_no, seen.counts)))


def _offered(seen: Seen) -> set[str]:
    return {str(label).casefold() for label in seen.column.distinct.values}


def _may_count(seen: Seen) -> bool:
    values, counts = seen.tally
    if not seen.is_whole or values[0] != 0:
        return False
    return len(values) > 2 or counts[-1] < _RARE_EVENT * counts.sum()


def _could_give(seen: Seen, other: Seen) -> bool:
    """Whether the answers that are common in the `other` column may have been on offer in this one."""
    if seen.numbers is None or other.numbers is None:
        total = sum(other.counts.values())
        lacking = [
            key for key, count in other.counts.items() if key not in seen.counts and count > _RARE * total
        ]
        # Words have no ends to go by, and an item that everyone likes may leave a few of them unused.
        return 2 * len(lacking) < len(seen.counts) - 1 or not lacking
    values, counts = seen.tally
    shares = counts / counts.sum()
    low = -np.inf if shares[0] < _THIN_END and len(values) > 2 else values[0]
    high = np.inf if shares[-1] < _THIN_END and len(values) > 2 else values[-1]
    their_values, their_counts = other.tally
    beyond = (their_values < low) | (their_values > high)
    return bool(their_counts[beyond].sum() <= _RARE * their_counts.sum())


def _cut_by_stems(run: list[Name]) -> list[list[Name]]:
    """Neighbouring batteries may use one scale. Their names then tell them apart."""
    stretches = [
        (stem, list(names))
        for stem, names in groupby(run, lambda name: question_number(name) or stem_of(name))
    ]
    long = [(stem, names) for stem, names in stretches if stem and len(names) >= FEWEST_ITEMS]
    covered = sum(len(names) for _, names in long)
    if covered < _MOST * len(run) and not any(stem.kind != "word" for stem, _ in long):
        return [run]
    # What is left between the named batteries may be one too.
    in_long = {name: i for i, (_, names) in enumerate(long) for name in names}
    return [list(names) for _, names in groupby(run, in_long.get)]
