"""Codes such as 9, 99 and -99 that stand for no answer but were never declared missing.

A sentinel is one of the usual codes that stands apart from a column's other values. The thresholds are
judgements of what a real answer can look like, and `tests/bad_input/test_answers.py` has cases on either
side of them. What they find is refused, and never blanked without the user's word.
"""

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.vocabulary import SCALE_POINTS

_NINES = [nines - less for nines in (99, 999, 9999, 99999, 999999, 9999999) for less in (0, 1, 2)]
_USUAL_CODES = np.array(
    [8, 9, -8, -9, 77, 88, -66, -77, -88, 777, 888, 7777, 8888, *_NINES, *(-code for code in _NINES)], float
)
# Codes from 97 up are meant to lie outside a quantity. The lower ones, such as 9 or 77, often lie within.
_LARGE_CODE = 90
# A crowd with a code of five digits or more is no coincidence, wherever the other values lie.
_LONG_CODE = 99_990
# How far a large code must lie from the other values, in multiples of their range. An age or a percentage
# can be 99, so codes of two digits must lie further.
_RANGES_TO_CODE = 1.0
_RANGES_TO_TWO_DIGITS = 2.5
_RANGES_TO_CROWD = 0.5
_RANGES_TO_NEW_CODE = 3
# A crowd is so many respondents, so large a share, and so many times the count of the median value.
_CROWD_SIZE = 10
_CROWD_SHARE = 0.05
_CROWD_RATIO = 3
# With more different values than this, a column is a measurement and no list of options.
_MANY_VALUES = 20
# Up to so many respondents with one negative number may be refunds or slips. More share a code.
_FEW_RESPONDENTS = 2
# Surveys mark their kinds of no answer with up to three numbers from -1 to -9.
_MOST_NEGATIVE_CODES = 3
_LOWEST_NEGATIVE_CODE = -9
# Below a quantity that starts at this or lower, -1 may be the next real value.
_NEAR_ZERO = 2
# A count has thinned out where its highest value has less than this share.
THIN_TAIL = 0.02
# Where the longest two-sided scale, -5 to 5, starts.
LOWEST_POINT = -(SCALE_POINTS // 2)


def refuse_sentinels(column: Name, values: Array, counts: Array, *, scale: bool, metric: bool) -> None:
    """Refuse the codes that `find_sentinels` finds."""
    if codes := find_sentinels(values, counts, scale=scale, metric=metric):
        answers = values[~np.isin(values, codes)]
        raise DataError(
            f"Column {column!r} runs from {answers[0]:g} to {answers[-1]:g} but also has {some(codes)}, which "
            f"looks like a code for no answer. Pass missing={{{column!r}: {codes}}}, or "
            f"missing={{{column!r}: []}} if every value is a real answer."
        )


def find_sentinels(values: Array, counts: Array, *, scale: bool, metric: bool) -> list[int]:
    """The values of a column that look like codes for no answer.

    Parameters
    ----------
    values, counts : ndarray of shape (distinct,)
        The column's distinct numbers in ascending order, and how often each occurs.
    scale : bool
        Whether the column may be a short scale, on which a code lies beyond a gap.
    metric : bool
        Whether it may be a quantity, far outside which a code lies.
    """
    usual = _are_usual_codes(values)
    negative = _are_negative_codes(values, counts, usual, scale=scale, metric=metric)
    suspect = usual | negative
    if not suspect.any() or np.count_nonzero(~suspect) < 2:
        return []
    suspect = _without_continuations(values, suspect)
    answers, answer_counts = values[~suspect], counts[~suspect]
    codes, code_counts = values[suspect], counts[suspect]
    is_sentinel = negative[suspect]
    if scale and _is_short_scale(answers, any_unused_point=metric):
        is_sentinel |= _beyond_scale(codes, answers, answer_counts)
    if metric:
        is_sentinel |= _far_outside(codes, answers)
        is_sentinel |= _below_positives(codes, code_counts, answers)
        is_sentinel |= _lone_crowd(codes, code_counts, answers, counts)
    return [int(code) for code in codes[is_sentinel]]


def foreign_codes(low: float, high: float) -> list[int]:
    """The codes that lie so far outside a fitted column's range that a new respondent cannot mean them."""
    is_far = _distance(_USUAL_CODES, low, high) > _RANGES_TO_NEW_CODE * (high - low)
    is_foreign = is_far & (np.abs(_USUAL_CODES) > _LARGE_CODE)
    if low >= 0:
        is_foreign |= _USUAL_CODES < -_LARGE_CODE
    return [int(code) for code in _USUAL_CODES[is_foreign]]


def _are_usual_codes(values: Array) -> Array:
    """As ``np.isin``, but by bisection, since a measurement has as many values as rows."""
    usual = np.zeros(len(values), bool)
    first = values.searchsorted(_USUAL_CODES, "left")
    is_present = values.searchsorted(_USUAL_CODES, "right") > first
    usual[first[is_present]] = True
    return usual


def _are_negative_codes(values: Array, counts: Array, usual: Array, *, scale: bool, metric: bool) -> Array:
    """All negative values, if a few such as -1 and -2 stand below 1 to 5, 0 to 10 or a positive quantity."""
    are_codes = np.zeros(len(values), bool)
    zero = values.searchsorted(0)
    if not 0 < zero - np.count_nonzero(usual[:zero]) <= _MOST_NEGATIVE_CODES:
        return are_codes
    is_negative = (values < 0) & ~usual
    negatives = values[is_negative]
    answers = values[(values >= 0) & ~_without_continuations(values, usual)]
    if len(answers) < len(negatives) + 2 or negatives[0] < _LOWEST_NEGATIVE_CODE or (negatives % 1).any():
        return are_codes
    if _is_short_scale(answers, any_unused_point=True):
        # A two-sided scale would pass through 0, and would not run from -1 to 10.
        zero_to_ten = len(answers) == SCALE_POINTS and answers[-1] == SCALE_POINTS - 1
        are_codes[:zero] = scale and (answers[0] == 1 or (len(negatives) == 1 and zero_to_ten))
    else:
        mostly_fractions = len(answers) > _MANY_VALUES and 2 * np.count_nonzero(answers % 1) > len(answers)
        stand_apart = answers[0] > _NEAR_ZERO or mostly_fractions
        are_codes[:zero] = metric and stand_apart and counts[is_negative].max() > _FEW_RESPONDENTS
    return are_codes


def _without_continuations(values: Array, suspect: Array) -> Array:
    """A code that continues the run of other values, as 8 and 9 do after 7, is one of them."""
    suspect = suspect.copy()
    for i in np.flatnonzero(suspect):
        if i > 0 and not suspect[i - 1] and values[i] - values[i - 1] <= 1:
            suspect[i] = False
    return suspect


def _is_short_scale(values: Array, *, any_unused_point: bool) -> bool:
    """Whether these are whole numbers such as 1 to 5, 0 to 10 or -3 to 3, with one point unused at most.

    Three values with a hole, such as 1, 2 and 4, count only with `any_unused_point`: they may be nominal codes.
    """
    if not (LOWEST_POINT <= values[0] <= 1 and values[-1] <= SCALE_POINTS) or (values % 1).any():
        return False
    unused = values[-1] - values[0] + 1 - len(values)
    return bool(unused == 0 or (unused == 1 and (any_unused_point or len(values) > 3)))


def _beyond_scale(codes: Array, points: Array, counts: Array) -> Array:
    """Which codes lie beyond a gap. After a count that thins out, a gap before 8 or 9 is natural."""
    beyond_gap = _distance(codes, points[0], points[-1]) > 1
    thins_out = points[0] == 0 and len(points) > 3 and counts[-1] < THIN_TAIL * counts.sum()
    if thins_out:
        return beyond_gap & ~np.isin(codes, (8, 9))
    return beyond_gap


def _far_outside(codes: Array, answers: Array) -> Array:
    """Which codes are large and far from all the answers, as 999 is from ages."""
    low, high = answers[0], answers[-1]
    ranges = np.where(np.abs(codes) < 100, _RANGES_TO_TWO_DIGITS, _RANGES_TO_CODE)
    return (np.abs(codes) > _LARGE_CODE) & (_distance(codes, low, high) > ranges * (high - low))


def _below_positives(codes: Array, code_counts: Array, answers: Array) -> Array:
    """Which codes are negative where no answer is, and either large or shared."""
    is_telling = (codes < -_LARGE_CODE) | (code_counts > _FEW_RESPONDENTS)
    return (answers[0] >= 0) & (codes < 0) & is_telling


def _lone_crowd(codes: Array, code_counts: Array, answers: Array, all_counts: Array) -> Array:
    """Which codes could be real, as an age of 99 could, but are shared by a crowd that nobody comes near."""
    low, high = answers[0], answers[-1]
    crowd = max(_CROWD_SIZE, _CROWD_SHARE * all_counts.sum(), _CROWD_RATIO * np.median(all_counts))
    is_alone = (codes > _LARGE_CODE) & (_distance(codes, low, high) > _RANGES_TO_CROWD * (high - low))
    return (len(answers) > _MANY_VALUES) & (code_counts >= crowd) & (is_alone | (codes > _LONG_CODE))


def _distance(codes: Array, low: float, high: float) -> Array:
    """How far each code lies outside the range; negative within it."""
    return np.maximum(codes - high, low - codes)
