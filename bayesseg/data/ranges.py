"""Where a fitted column's numbers lay, to tell when new respondents come in other units or codes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.limits import LARGEST_NUMBER, SMALLEST_NUMBER
from bayesseg.base.notice import Notice
from bayesseg.data.pieces import Evidence
from bayesseg.data.vocabulary import SCALE_POINTS

type Range = tuple[float, float]

# Of fewer numbers, new ones would often fall outside by chance.
_FEWEST_FITTED = 50
_FEWEST_NEW = 20
# The share of the numbers at each end that the range leaves out.
_TAIL = 0.005
# Whole numbers that run over no more than this are codes or scores, whose extremes are nobody's own.
_WIDEST_CODES = 100
# Of new numbers from the fitted population, 1% to 4% lie outside. This is twice the most.
_MOST_OUTSIDE = 0.08


def usual_range(numbers: Array) -> Range | None:
    """The range of codes, or else of all but the extremes, rounded outwards so as to give away no answer."""
    if len(numbers) < _FEWEST_FITTED:
        return None
    low, high = numbers.min(), numbers.max()
    if high - low <= _WIDEST_CODES and (numbers == np.round(numbers)).all():
        return float(low), float(high)
    low, high = without_tails(numbers)
    if not SMALLEST_NUMBER < high - low < LARGEST_NUMBER:
        return None
    # A power of ten that divides the range into about 30 to 300 steps.
    step = 10.0 ** math.floor(math.log10(high - low) - 1.5)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def without_tails(numbers: Array) -> Range:
    """The least and the greatest of the numbers, but for a few at each end."""
    cut = int(_TAIL * len(numbers))
    low, high = np.partition(numbers, (cut, -1 - cut))[[cut, -1 - cut]]
    return float(low), float(high)


def round_range(low: float, high: float) -> Range:
    """Rounded outwards, by a twentieth to a half of the width: ages 18 to 97 give 15 to 100. A rating stays."""
    if low == high or all(abs(end) <= SCALE_POINTS and end % 1 == 0 for end in (low, high)):
        return low, high
    step = 10.0 ** math.floor(math.log10(high - low)) / 2
    return math.floor(low / step) * step, math.ceil(high / step) * step


@dataclass(frozen=True)
class Strayed(Evidence):
    """How many of a column's new numbers lie outside the `usual` range."""

    usual: Range
    answers: int
    outside: int

    @classmethod
    def of(cls, numbers: Array, usual: Range) -> Self:
        """From numbers with NaN for gaps."""
        outside = (numbers < usual[0]) | (numbers > usual[1])
        return cls(usual, int(np.count_nonzero(~np.isnan(numbers))), int(np.count_nonzero(outside)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.usual, self.answers + other.answers, self.outside + other.outside)

    def verdict(self, name: Name) -> Notice | None:
        """A warning, if far more do than chance explains."""
        low, high = self.usual
        chance = math.sqrt(self.answers) / 2  # the largest sd that a binomial count can have
        if self.answers < _FEWEST_NEW or self.outside <= _MOST_OUTSIDE * self.answers + chance:
            return None
        return Notice(
            "outside_fitted_range",
            f"Much of column {name!r} lies outside its fitted range of {low:g} to {high:g}. If it is now in other "
            "units or codes, these scores are wrong: convert it first.",
            columns=[name],
        )
