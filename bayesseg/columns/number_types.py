"""The type of answer that a column's numbers show by their values and counts, whatever it is called.

The thresholds are judgements, which the simulated columns in `tests/columns/test_types.py` check.
"""

from typing import Literal, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.data.column import Column
from bayesseg.data.missing_codes import LOWEST_POINT, THIN_TAIL, is_usual_code
from bayesseg.data.vocabulary import SCALE_POINTS
from bayesseg.stats.weighted import mean_and_sd, skewness, weighted_quantile

# A rating whose lowest points nobody chose may start as high as this.
_HIGHEST_START = 4
# With fewer respondents a value than this, any kind of column would have few values.
_RESPONDENTS_PER_VALUE = 5
# Fewer numbers than this are evenly spaced too easily. Half points and quarter points are the finest steps in use.
_FEWEST_EVEN_STEPS = 5
_FINEST_STEP = 0.25
# The longest list of options that is taken for one without a name to say so.
_MOST_NUMBERED_OPTIONS = 30
# The share of the answers in the top quarter of such a list: half of what even use would give.
_TOP_QUARTER_SHARE = 1 / 8
# A count starts near 0 and has a low median. Above that it is as good as continuous.
_HIGHEST_COUNT_START = 3
_HIGHEST_COUNT_MEDIAN = 20
# The top two values of a count of six or more values have less than this share together.
_RARE_TOP_TWO = 0.03
# Zeros are a heap if they are so many, so large a share, and so many times the count of the median value.
_FEWEST_ZEROS = 5
_ZERO_SHARE = 0.02
_ZERO_RATIO = 3
# A long tail has more than this skewness, and a 99th percentile of so many times the first.
_LONG_TAIL_SKEWNESS = 1
_LONG_TAIL_RATIO = 5
# Negative numbers are refunds among amounts if they are no more than this share.
_MOST_REFUNDS = 0.05
# What rounding leaves of nothing, such as 1e-14 or 0.004, is less than this share of the median amount, and lies
# below an empty stretch of this factor.
_CRUMB = 1e-3
_GAP_ABOVE_CRUMBS = 30


class Guess(NamedTuple):
    """A column's type, and why.

    Attributes
    ----------
    type, reason : str
        As in `Variable`.
    rule : str or None
        Set by the rules whose guess is looked at again: a ``"bare_scale"`` and a ``"named_scale"``, which is named
        like codes, beside the other columns; a ``"count"`` for its dispersion; and numbers that are ``"faulty"``.
        The second look leaves codes ``"rough"``, or a rating that ``"follows"`` its battery despite its name.
        ``"lists"`` are cells that join several ticks.
    """

    type: str
    reason: str
    rule: Literal["bare_scale", "named_scale", "count", "faulty", "rough", "follows", "lists"] | None = None


_BARE_SCALE = Guess("rating", "equal steps on a short scale", "bare_scale")
_COUNT = Guess("count", "whole numbers from near 0 that vary more than their mean", "count")


def type_of_numbers(values: Array, counts: Array, whole: bool) -> Guess:
    """From the distinct numbers in ascending order, how often each occurs, and whether all are `whole`."""
    return (
        _of_few_numbers(values, counts, whole)
        or _of_spending(values, counts)
        or _of_quantity(values, counts, whole)
    )


def least_amount(values: Array, counts: Array) -> float:
    """The size up to which a column's numbers are crumbs of rounding, and no amounts. 0 if it has none."""
    positive, counts = values[values > 0], counts[values > 0]
    if len(positive) < 2:
        return 0.0
    # Most of the positive numbers may be crumbs, so the typical amount is sought near the upper ones.
    (high,) = weighted_quantile(positive, counts, np.array([0.95]))
    is_sizeable = positive > _CRUMB**2 * high
    (typical,) = weighted_quantile(positive[is_sizeable], counts[is_sizeable], np.array([0.5]))
    gaps = np.flatnonzero(
        (positive[:-1] < _CRUMB * typical) & (positive[1:] > _GAP_ABOVE_CRUMBS * positive[:-1])
    )
    gaps = gaps[positive[gaps] % 1 > 0]  # a village among cities is no crumb
    return float(np.sqrt(positive[gaps[-1]] * positive[gaps[-1] + 1])) if len(gaps) else 0.0


def has_few_refunds(values: Array, counts: Array) -> bool:
    """Whether the negative numbers, other than crumbs of rounding, are few enough to be refunds among amounts."""
    crumb = max(least_amount(values, counts), _CRUMB**3 * values[-1])
    negatives = values[values < -crumb]
    # Real refunds come in all sizes. Nothing but -1 or -99 is a code for no answer.
    if len(negatives) and all(map(is_usual_code, negatives)):
        return False
    return bool(counts[values < -crumb].sum() <= _MOST_REFUNDS * counts.sum())


def is_overdispersed(column: Column, frequency: Array | None) -> bool:
    """Whether Fisher's index of dispersion, variance / mean, is over one standard error, sqrt(2 / n), above 1.

    So in doubt the answer is yes, since the negative binomial covers the Poisson too.
    """
    seen = ~np.isnan(column.numbers)
    # The crumb keeps the mean defined where all who answered have a frequency of 0.
    weights = np.ones(seen.sum()) if frequency is None else frequency[seen] + 1e-9
    mean, sd = mean_and_sd(column.numbers[seen], weights)
    return bool(sd**2 > mean * (1 + np.sqrt(2 / weights.sum())))


def _of_few_numbers(values: Array, counts: Array, whole: bool) -> Guess | None:
    if whole and values[-1] - values[0] < SCALE_POINTS:
        if values[0] == 0 and thins_out(counts):
            return _COUNT
        if _fills_short_scale(values):
            return _BARE_SCALE
    # 0 to 10, and perhaps 11 for no answer.
    if (
        np.array_equal(values, np.arange(SCALE_POINTS + 1))
        and counts[-4:-1].sum() > _TOP_QUARTER_SHARE * counts.sum()
    ):
        return _BARE_SCALE
    if _RESPONDENTS_PER_VALUE * len(values) > counts.sum():
        return None
    is_short = len(values) <= SCALE_POINTS
    step = _even_step(values)
    if step is not None and is_short and step % _FINEST_STEP == 0:
        return _BARE_SCALE
    if step == values[0] == 1 and _is_numbered_list(counts):
        return Guess("nominal", "numbered from 1, and not thinning out as a count would")
    if not is_short or (whole and thins_out(counts)):
        return None
    if not whole or _are_round(values):
        return Guess("discrete", f"{len(values)} different amounts")
    return Guess("nominal", f"{len(values)} different numbers that form no scale")


def _of_spending(values: Array, counts: Array) -> Guess | None:
    """An amount, if the numbers are one once a few refunds and crumbs of rounding count as nothing."""
    is_nothing = values <= least_amount(values, counts)
    if (
        not values[is_nothing].any()
        or (~is_nothing).sum() <= SCALE_POINTS
        or not has_few_refunds(values, counts)
    ):
        return None
    positive, positive_counts = values[~is_nothing], counts[~is_nothing]
    # The lower tail of a measurement is no heap of zeros, so negative numbers do not count towards one.
    is_zero = np.abs(values) <= max(least_amount(values, counts), _CRUMB**3 * values[-1])
    if is_zero.any():
        positive, positive_counts = np.r_[0, positive], np.r_[counts[is_zero].sum(), positive_counts]
    if _of_quantity(positive, positive_counts, whole=False).type != "amount":
        return None
    return Guess("amount", "positive numbers, but for a few refunds or crumbs of rounding")


def _of_quantity(values: Array, counts: Array, whole: bool) -> Guess:
    if values[0] < 0:
        return Guess("metric", "numbers on both sides of zero" if values[-1] > 0 else "negative numbers")
    low, median, high = weighted_quantile(values, counts, np.array([0.01, 0.5, 0.99]))
    # Clipped, so that one wild value cannot decide the type.
    skew = skewness(values.clip(low, high), counts)
    is_narrow = values[-1] - values[0] < 2 * SCALE_POINTS
    if whole and low <= _HIGHEST_COUNT_START and median <= _HIGHEST_COUNT_MEDIAN and (is_narrow or skew > 0):
        return _COUNT
    if values[0] == 0 and skew > 0 and _is_first_a_heap(counts):
        return Guess("amount", "positive numbers with a heap of zeros")
    if skew > _LONG_TAIL_SKEWNESS and _is_lognormal_like(values, counts, (low, high), skew):
        return Guess("amount", "positive numbers with a long upper tail")
    return Guess("metric", f"{len(values):,} different numbers")


def _fills_short_scale(values: Array) -> bool:
    """Whether whole numbers lie where a rating's do, and use more than two thirds of the points between."""
    points = values[-1] - values[0] + 1
    in_place = LOWEST_POINT <= values[0] <= _HIGHEST_START and values[-1] <= SCALE_POINTS
    return bool(in_place and 3 * len(values) > 2 * points)


def _even_step(values: Array) -> float | None:
    """The step of numbers such as 0, 25, 50, 75 and 100, which start at 0, 1 or the step itself."""
    steps = np.diff(values)
    if len(values) >= _FEWEST_EVEN_STEPS and np.ptp(steps) == 0 and values[0] in (0, 1, steps[0]):
        return float(steps[0])
    return None


def _is_numbered_list(counts: Array) -> bool:
    """Whether the values 1, 2, ... are few, and their highest quarter is well used."""
    top_quarter = counts[-len(counts) // 4 :].sum()
    return bool(len(counts) <= _MOST_NUMBERED_OPTIONS and top_quarter > _TOP_QUARTER_SHARE * counts.sum())


def _are_round(values: Array) -> bool:
    """Whether whole numbers are all multiples of 5, or end in 9 as prices do. Codes seldom are."""
    return bool(((values % 5 == 0) | (values % 10 == 9)).all())


def thins_out(counts: Array) -> bool:
    """Whether the highest values are rare, as those of a count are and the top of a rating is not."""
    shares = counts / counts.sum()
    if len(counts) <= 5:
        falls_throughout = (np.diff(counts[:-1]) < 0).all()
        return bool(shares[-1] < THIN_TAIL and falls_throughout)
    # No rating runs from 0 to 7, 8 or 9, so there a smaller sign will do.
    is_no_rating = 8 <= len(counts) <= 10 and shares[-1] < 1 / len(counts)
    peaks_early = 2 * counts.argmax() < len(counts)
    return bool(peaks_early and (shares[-2:].sum() < _RARE_TOP_TWO or is_no_rating))


def _is_first_a_heap(counts: Array) -> bool:
    return bool(counts[0] >= max(_FEWEST_ZEROS, _ZERO_SHARE * counts.sum(), _ZERO_RATIO * np.median(counts)))


def _is_lognormal_like(values: Array, counts: Array, central: tuple[float, float], skew: float) -> bool:
    """Whether the positive values range widely, and taking logarithms at least halves their skewness."""
    positive = values > 0
    low, high = central
    low = max(low, values[positive][0])
    if high <= _LONG_TAIL_RATIO * low:
        return False
    return bool(skewness(np.log(values[positive].clip(low, high)), counts[positive]) < skew / 2)
