"""What the numbers in a rating's labels say about its points, as in ``4 - Agree``."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.columns.bands import ABOVE, BELOW
from bayesseg.data.column import answer_key

_BARE_NUMBER = re.compile(r"[-+]?\d+([.,]\d\d?)?")
_NUMBER = r"(?P<number>[-+]?\d{1,3})(\.0+)?"
_NUMBER_FIRST = re.compile(rf"[(\[]?{_NUMBER}[)\]]?(\s*[-=:.\u2013]?\s*(?P<words>[^\W\d]\D*|\(\D+\)))?")
_NUMBER_LAST = re.compile(rf"(?P<words>[^\W\d]\D*?)\s*[-=:\u2013]?\s*[(\[]?{_NUMBER}[)\]]?")
_PERIOD = re.compile(r"(?i)\b(second|minute|hour|day|week|month|year)s?\b")


class NumberedLabel(NamedTuple):
    """A point's number, and its words if it has any."""

    number: float
    words: str


def numbered(label: object) -> NumberedLabel | None:
    """The number and the words of ``4``, ``4 - Agree`` or ``Agree (4)``. None for a quantity, as in ``4 days``."""
    if isinstance(label, int | float | np.number):
        return NumberedLabel(float(label), "")
    if not isinstance(label, str):
        return None
    if _BARE_NUMBER.fullmatch(label):
        return NumberedLabel(float(label.replace(",", ".")), "")
    match = _NUMBER_FIRST.fullmatch(label) or _NUMBER_LAST.fullmatch(label)
    if match is None or any(form.search(label) for form in (_PERIOD, BELOW, ABOVE)):
        return None
    return NumberedLabel(float(match["number"]), match["words"] or "")


def words_in(label: object) -> str:
    """A label without its number."""
    parsed = numbered(label)
    return str(label) if parsed is None else parsed.words


def respelled(labels: Sequence[Any], values: Sequence[Any]) -> tuple[Any, ...]:
    """The labels as a column's `values` spell them, where one side has ``5`` and the other ``5 - Agree``."""
    if not any(isinstance(label, str) for label in (*labels, *values)):
        return tuple(labels)
    keys = {answer_key(value) for value in values}
    by_number = {parsed.number: value for value in values if (parsed := numbered(value))}

    def spelled(label: Any) -> Any:
        parsed = numbered(label)
        if answer_key(label) in keys or parsed is None or parsed.number not in by_number:
            return label
        value = by_number[parsed.number]
        # With words on both sides, the scale may have been reversed.
        return label if parsed.words and words_in(value) else value

    return tuple(map(spelled, labels))


def point_scores(points: Sequence[Any]) -> Array:
    """The number that each point of a rating stands for.

    Points that are numbers stand for themselves, and labelled ones among them, as in ``Not at all, 1, ..., 9,
    Extremely``, continue their steps. Words, and numbers that the order jumbles, count 1, 2, ...
    """
    places = np.arange(len(points), dtype=float)
    is_number = np.array([not isinstance(point, str) for point in points], bool)
    numbers = np.array([point for point in points if not isinstance(point, str)], float)
    if not len(numbers) or not is_monotone(numbers.tolist()):
        return places + 1
    if is_number.all():
        return numbers
    first, last = places[is_number][[0, -1]]
    step = (numbers[-1] - numbers[0]) / (last - first) if last > first else 1
    return numbers[0] + (places - first) * step


def is_monotone(numbers: Sequence[float]) -> bool:
    """Whether the numbers only rise or only fall."""
    return sorted(numbers) in (list(numbers), list(numbers)[::-1])
