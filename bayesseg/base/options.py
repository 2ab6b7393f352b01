"""Checks of the options that users pass, so that one kind of option is judged and refused one way."""

import operator
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, SupportsIndex

from bayesseg.base import limits
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import bare_keyword
from bayesseg.base.wording import some

# NumPy's seed sequences hold 128 bits.
_LARGEST_SEED = 2**128


def whole_number(value: object, name: str, least: int, limit: int) -> int:
    """An option such as k or starts, as an int from `least` to `limit`."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or operator.index(value) < least:
        raise DataError(f"{_spelled(name)} must be a whole number of at least {least}, not {value!r}.")
    limits.check(operator.index(value), limit, _spelled(name), "Choose a smaller number.")
    return operator.index(value)


def proportion(value: object, name: str, *, zero: bool = False, one: bool = False) -> float:
    """An option such as prob or alpha, as a float between 0 and 1. `zero` and `one` admit those ends."""
    if isinstance(value, Real):
        share = float(value)
        if 0 < share < 1 or (zero and share == 0) or (one and share == 1):
            return share
    low = "at least 0" if zero else "above 0"
    high = "at most 1" if one else "below 1"
    raise DataError(f"{_spelled(name)} must lie between 0 and 1 ({low} and {high}), not {value!r}.")


def one_of(value: object, name: str, choices: Sequence[str]) -> None:
    """Refuse an option that is none of the `choices`."""
    if value not in choices:
        raise DataError(f"{_spelled(name)} must be one of {some(choices, 10)}, not {value!r}.")


def checked_seed(seed: object) -> int:
    """A seed as an int that NumPy accepts."""
    return whole_number(seed, "seed", 0, _LARGEST_SEED)


def segment_counts(k: int | Iterable[int]) -> list[int]:
    """The values of k to search, checked and ascending."""
    values = k if isinstance(k, range) else listed(k)
    counts = sorted({whole_number(value, "k", 1, limits.SEGMENTS) for value in values})
    if not counts:
        raise DataError("k is empty. Give the numbers of segments to try, such as range(1, 9).")
    return counts


def feasible_counts(wanted: list[int], largest: int) -> list[int]:
    """The `wanted` values of k up to the `largest`. If there are none it is the least, whose fit says why."""
    return [k for k in wanted if k <= largest] or wanted[:1]


def listed(value: object) -> tuple[Any, ...]:
    """One name or several, as a tuple."""
    if value is None:
        return ()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (value,)
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=str))
    return tuple(value)


def _spelled(name: str) -> str:
    """A keyword as the interface in use writes it. Where the caller has worded the name, it stays."""
    return bare_keyword(name) if name.isidentifier() else name
