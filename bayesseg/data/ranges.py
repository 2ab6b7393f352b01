"""Where a fitted column's numbers lay, to tell when new respondents come in other units or codes."""

import math

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.limits import LARGEST_NUMBER, SMALLEST_NUMBER
from bayesseg.base.notice import Notice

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
    cut = int(_TAIL * len(numbers))
    low, high = np.partition(numbers, (cut, -1 - cut))[[cut, -1 - cut]]
    if not SMALLEST_NUMBER < high - low < LARGEST_NUMBER:
        return None
    # A power of ten that divides the range into about 30 to 300 steps.
    step = 10.0 ** math.floor(math.log10(high - low) - 1.5)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def strayed(name: Name, numbers: Array, usual: Range) -> Notice | None:
    """The warning for new numbers, with NaN for gaps, of which far more lie outside than chance explains."""
    low, high = usual
    answers = np.count_nonzero(~np.isnan(numbers))
    outside = np.count_nonzero((numbers < low) | (numbers > high))
    chance = math.sqrt(answers) / 2  # the largest sd that a binomial count can have
    if answers < _FEWEST_NEW or outside <= _MOST_OUTSIDE * answers + chance:
        return None
    return Notice(
        "outside_fitted_range",
        f"Much of column {name!r} lies outside its fitted range of {low:g} to {high:g}. If it is now in other "
        "units or codes, these scores are wrong: convert it first.",
        columns=[name],
    )
