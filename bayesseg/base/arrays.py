"""Type names for plain arrays, and 64-bit fingerprints of their contents."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Name = Hashable

# A floor that keeps a zero out of a divisor or a logarithm, and is far too small to change any other number.
TINY = 1e-300


def scramble(bits: Array) -> Array:
    """The SplitMix64 finaliser: a one-to-one map that spreads every bit over all the others."""
    mixed = bits >> np.uint64(30)
    mixed ^= bits
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


# One for each column of a fingerprint. They are odd, so that multiplying by them loses no bit.
_MULTIPLIERS = scramble(np.arange(1, 2**15 + 1, dtype=np.uint64)) | np.uint64(1)
# Rows at a time, so that the intermediate arrays stay in cache.
_BLOCK = 16_000


def fingerprint(columns: Iterable[Array], n: int) -> Array:
    """One number for each of `n` rows, equal only where the rows are equal in every column.

    Sorting by it puts rows in an order that depends on their content alone. Two different rows
    share a fingerprint with a probability of about 1e-19.
    """
    total = np.zeros(n, np.uint64)
    for position, column in enumerate(columns):
        multiplier = _MULTIPLIERS[position % len(_MULTIPLIERS)]
        for start in range(0, n, _BLOCK):
            bits = _as_bits(column[start : start + _BLOCK])
            total[start : start + _BLOCK] += np.multiply(bits, multiplier, dtype=np.uint64, casting="unsafe")
    return scramble(total + np.uint64(1))


def _as_bits(values: Array) -> Array:
    """Integers as they are, and floats as 64 scrambled bits."""
    if values.dtype.kind != "f":
        return values
    # Negative zero and the many bit patterns of NaN must not tell rows apart.
    numbers = values + np.float64(0)
    numbers[np.isnan(numbers)] = np.inf
    return scramble(numbers.view(np.uint64))


def distinct_rows(columns: Iterable[Array], n: int) -> tuple[Array, Array]:
    """Group equal rows by their `fingerprint`, in an order that depends on their content alone.

    Parameters
    ----------
    columns : iterable of ndarray, each of shape (n,)
    n : int
        The number of rows.

    Returns
    -------
    first : ndarray of int, shape (n_distinct,)
        The first row of each group.
    group : ndarray of int, shape (n,)
        Each row's group, so that ``column[first][group]`` is ``column``.
    """
    keys = fingerprint(columns, n)
    # np.unique would find the first rows by a stable sort, which takes several times as long.
    order = keys.argsort()
    keys = keys[order]
    begins_group = np.ones(n, bool)
    begins_group[1:] = keys[1:] != keys[:-1]
    group = np.empty(n, np.intp)
    group[order] = begins_group.cumsum() - 1
    first = order[begins_group]
    if len(first) < n:
        np.minimum.at(first, group, np.arange(n))
    return first, group


def runs(starts: Array, lengths: Array) -> Array:
    """The ranges ``start, ..., start + length - 1`` laid end to end."""
    begins_at = np.cumsum(lengths) - lengths
    return np.repeat(starts - begins_at, lengths) + np.arange(lengths.sum())


def coordinate(labels: Iterable[Any]) -> list[Any]:
    """Labels for an xarray dimension, which holds all numbers or all text."""
    values = list(labels)
    numbers = all(isinstance(value, int | float | np.number) for value in values)
    return values if numbers else [str(value) for value in values]


def canonical[Named: Name](names: Iterable[Named]) -> list[Named]:
    """Names in an order of their own, so that the order in which they were given cannot change a fit."""
    return sorted(names, key=repr)
