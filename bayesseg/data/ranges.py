"""Where a fitted column's numbers lay, to tell when new respondents come in other units or codes."""

import math

import numpy as np

from bayesseg.base.arrays import Array, Name

type Range = tuple[float, float]

# Of fewer numbers, new ones would often fall outside by chance.
_FEWEST_FITTED = 50
_FEWEST_NEW = 20
_TAIL = 0.005
_WIDEST_CODES = 100


def usual_range(numbers: Array) -> Range | None:
    """The range of codes, or else of all but the extremes, rounded outwards so as to give away no answer."""
    if len(numbers) < _FEWEST_FITTED:
        return None
    low, high = numbers.min(), numbers.max()
    if high - low <= _WIDEST_CODES and (numbers == np.round(numbers)).all():
        return float(low), float(high)
    cut = int(_TAIL * len(numbers))
    low, high = np.partition(numbers, (cut, -1 - cut))[[cut, -1 - cut]]
    if not 1e-100 < high - low < 1e100:
        return None
    step = 10.0 ** math.floor(math.log10(high - low) - 1.5)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def strayed(name: Name, numbers: Array, usual: Range) -> str | None:
    """The warning for new numbers, with NaN for gaps, of which far more lie outside than chance explains."""
    (low, high), answers = usual, np.count_nonzero(~np.isnan(numbers))
    outside = np.count_nonzero((numbers < low) | (numbers > high))
    if answers < _FEWEST_NEW or outside <= 0.08 * answers + math.sqrt(answers) / 2:
        return None
    return (
        f"Much of column {name!r} lies outside its fitted range of {low:g} to {high:g}. If it is now in other "
        "units or codes, these scores are wrong: convert it first."
    )
