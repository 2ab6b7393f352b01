"""Warnings about the pieces of one table, as warnings about the whole."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bayesseg.data.errors import PERSONAL, counted

_COUNT = re.compile(r"(?<![\w'\".,])(\d[\d,]*) (respondent|answer|value|row|task)s?\b")
_KEPT = 1000


class MergedNotes:
    """Warnings that differ only in their counts become one, with the totals."""

    def __init__(self, messages: Iterable[str] = ()) -> None:
        self._notes: dict[tuple[str, ...], tuple[Counter[int], str]] = {}
        for message in messages:
            self.add(message)

    def add(self, message: str) -> None:
        key, counts, people = _split(message)
        if key in self._notes or len(self._notes) < _KEPT:
            self._notes.setdefault(key, (Counter(), people))[0].update(dict(enumerate(counts)))

    def __iter__(self) -> Iterator[str]:
        for key, (totals, people) in self._notes.items():
            rest = (counted(totals[i], noun) + key[2 * i + 2] for i, noun in enumerate(key[1::2]))
            yield key[0] + "".join(rest) + people

    def besides(self, messages: Iterable[str], sampled: int) -> Iterator[str]:
        """Those warnings about a sample of the table that these do not already give in full."""
        for message in messages:
            key, counts, people = _split(message)
            if key not in self._notes:
                where = f" (Counted in a sample of {sampled:,}.)" if counts else ""
                yield message.removesuffix(people) + where + people


def _split(message: str) -> tuple[tuple[str, ...], list[int], str]:
    """The wording, the counts in it, and the part that names people."""
    general, mark, people = message.partition(PERSONAL)
    parts = _COUNT.split(general)
    wording = tuple(part for i, part in enumerate(parts) if i % 3 != 1)
    return wording, [int(count.replace(",", "")) for count in parts[1::3]], mark + people
