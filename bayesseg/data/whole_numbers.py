"""Columns of whole numbers in a short range, as most answers are, counted without sorting or hashing them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array

# With 0 for a gap, so many values fit in two bytes a row.
_WIDEST = 2**16 - 1
# Even single-precision floats hold every whole number up to twice this.
_LARGEST = 2**23
# So many rows nearly always show every answer to a closed question, or a fraction in a measurement.
_HEAD = 2000


@dataclass(frozen=True, eq=False)
class WholeNumbers:
    """A column as steps above an origin, which lies just below its lowest number.

    Attributes
    ----------
    origin : int
    steps : ndarray of unsigned int, shape (rows,)
        Each row's number less the origin, with 0 for a gap.
    counts : ndarray of int, shape (highest step + 1,)
        How many rows have each step.
    """

    origin: int
    steps: Array
    counts: Array

    @classmethod
    def of(cls, numbers: Array) -> Self | None:
        """From integers, or floats with NaN for gaps. None unless they are whole and close together."""
        is_float = numbers.dtype.kind == "f"
        if not len(numbers) or (is_float and (np.floor(numbers[:_HEAD]) < numbers[:_HEAD]).any()):
            return None
        low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
        if not (low > -_LARGEST and high < _LARGEST and high - low < _WIDEST):
            return None
        origin = int(low) - 1
        if is_float:
            filled = np.fmax(numbers, origin, dtype=float)
            steps = filled.astype(np.intp)
            if (steps != filled).any():
                return None
            steps -= origin
        else:
            steps = np.subtract(numbers, origin, dtype=np.intp)
        counts = np.bincount(steps)
        return cls(origin, steps.astype(np.min_scalar_type(len(counts) - 1)), counts)

    def tally(self) -> tuple[Array, Array]:
        """The distinct numbers in ascending order, and how often each occurs."""
        used = np.flatnonzero(self.counts[1:]) + 1
        return used + float(self.origin), self.counts[used]

    def steps_by_appearance(self) -> Array:
        """The steps that are no gap, in the order of their first rows."""
        used = pd.unique(self.steps[:_HEAD])
        if len(used) < np.count_nonzero(self.counts):
            used = pd.unique(self.steps)
        return used[used > 0].astype(np.intp)
