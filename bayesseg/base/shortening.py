"""Long names cut short, so that they still differ and what tells them apart survives."""

import re
import textwrap
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from bayesseg.base.arrays import Array

# A word, with the spaces or underscores after it. Text without any is cut into pieces of a word's length.
_WORD = re.compile(r"[^\s_]{1,20}[\s_]*|[\s_]+")
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def shortened(names: Iterable[str], width: int, lines: int = 1) -> list[str]:
    """Names that are shown together, each wrapped into at most so many `lines` of `width` characters.

    A name that is too long keeps first the words in which it differs from the others, and then as much of
    its beginning and end as there is room for. So the items of a battery lose their common stem, wherever
    it stands. Different names never come out the same: in the last resort they are numbered.
    """
    names = list(names)
    distinct = list(dict.fromkeys(names))
    shown = {name: textwrap.wrap(name, width) for name in distinct}
    too_long = [name for name in distinct if len(shown[name]) > lines]
    words = {name: _WORD.findall(name) for name in distinct}
    differences = _Differences(list(words.values()))

    taken: set[tuple[str, ...]] = set()
    # Those that fit come first, so that it is not they that get a number.
    for name in sorted(distinct, key=lambda name: len(shown[name]) > lines):
        number = 1
        if name in too_long or _reading(shown[name]) in taken:
            order = _by_importance(words[name], differences.spans(distinct.index(name)), width * lines)
            shown[name] = _most_that_fits(words[name], order, "", width, lines)
            while _reading(shown[name]) in taken:
                number += 1
                shown[name] = _most_that_fits(words[name], order, f" ({number})", width, lines)
        taken.add(_reading(shown[name]))
    return ["\n".join(shown[name]) for name in names]


class _Differences:
    """Where names differ. Their words are held as codes of shape (names, words), from either end."""

    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        codes: dict[str, int] = {}
        self._lengths = np.array([len(words) for words in names], int)
        self._forward = np.full((len(names), self._lengths.max(initial=0) + 1), -1)
        self._backward = self._forward.copy()
        for row, words in enumerate(names):
            coded = [codes.setdefault(word.rstrip(), len(codes)) for word in words]
            self._forward[row, : len(words)] = coded
            self._backward[row, : len(words)] = coded[::-1]

    def spans(self, row: int) -> list[range]:
        """Against each other name, the words between their common start and end; the shortest first."""
        others = np.arange(len(self._lengths)) != row
        starts = _common_words(self._forward, row)[others]
        stops = self._lengths[row] - _common_words(self._backward, row)[others]
        ends = set(zip(starts.tolist(), stops.tolist(), strict=True))
        spans = [range(start, stop) for start, stop in ends if start < stop]
        return sorted(spans, key=lambda span: (len(span), span.start))


def _common_words(codes: Array, row: int) -> Array:
    """How many leading words each row has in common with this one."""
    return (codes != codes[row]).argmax(axis=1)


def _by_importance(words: Sequence[str], spans: Sequence[range], room: int) -> list[int]:
    """The positions of the words, in the order in which to keep them."""
    # The first word of every span is enough to tell the name from all the others.
    order = [span.start for span in spans]
    for span in spans:
        if span == spans[0] or sum(len(words[i]) for i in span) <= room:
            order += _from_both_ends(span)
    order += _from_both_ends(range(len(words)))
    return list(dict.fromkeys(order))


def _from_both_ends(span: range) -> list[int]:
    """Two words from the beginning for each one from the end."""
    return sorted(span, key=lambda i: min(i - span.start, 2 * (span.stop - i) - 0.5))


def _most_that_fits(words: Sequence[str], order: list[int], suffix: str, width: int, lines: int) -> list[str]:
    """The lines that show the most words of `order`, and then the `suffix`."""

    def with_words(count: int) -> list[str]:
        return textwrap.wrap(_with_gaps(words, set(order[:count])) + suffix, width)

    count = bisect_left(range(1, len(order) + 1), True, key=lambda count: len(with_words(count)) > lines)
    if count or not order:
        return with_words(count)
    # Not even the first word fits, so it is cut.
    start = words[order[0]].strip()[: max(width - len(suffix) - 1, 0)]
    return [start + _ELLIPSIS + suffix]


def _with_gaps(words: Sequence[str], kept: Collection[int]) -> str:
    """The words at the `kept` positions, with an ellipsis for each run of the others."""
    pieces = []
    for i, word in enumerate(words):
        if i in kept:
            pieces.append(word)
        elif i + 1 in kept or i + 1 == len(words):
            pieces.append(f"{_ELLIPSIS} " if word[-1].isspace() else _ELLIPSIS)
    return "".join(pieces).rstrip()


def _reading(lines: Sequence[str]) -> tuple[str, ...]:
    """What a reader takes in, which is the same however the words are spaced."""
    return tuple(" ".join(lines).split())
