"""Codes such as 9, 99 and -99 that stand for no answer but were never declared missing.

A sentinel is one of the usual codes that stands apart from a column's other values, or any number that a crowd
shares far from them. The thresholds are judgements of what a real answer can look like, and
`tests/bad_input/test_answers.py` has cases on either side of them. What they find is refused, and never blanked
without the user's word.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.vocabulary import SCALE_POINTS

_NINES = [nines - less for nines in (99, 999, 9999, 99999, 999999, 9999999) for less in (0, 1, 2)]
_USUAL_CODES = np.array(
    [8, 9, -8, -9, 77, 88, -66, -77, -88, 777, 888, 7777, 8888, *_NINES, *(-code for code in _NINES)], float
)
_CODE_LIKE = re.compile(r"([5-9])\1+|([1-4])\2{2,}|9+[5-8]")
# Codes from 97 up are meant to lie outside a quantity. The lower ones, such as 9 or 77, often lie within.
_LARGE_CODE = 90
# A crowd with a code of five digits or more is no coincidence, wherever the other values lie.
_LONG_CODE = 99_990
# How far a large code must lie from the other values, in multiples of their range. An age or a percentage
# can be 99, so codes of two digits must lie further.
_RANGES_TO_CODE = 1.0
_RANGES_TO_TWO_DIGITS = 2.5
_RANGES_TO_CROWD = 0.15
_RANGES_TO_NEW_CODE = 3
# A crowd is so many respondents and so large a share. It stands alone if the gap before it is so many times the
# steps between the last few other values. If its number is no usual code, it must also be so many times the
# count of the median value.
_CROWD_SIZE = 10
_CROWD_SHARE = 0.01
_STEPS_TO_CROWD = 5
_FEWEST_OTHERS = 5
_CROWD_RATIO = 3
# With more different values than this, a column is a measurement and no list of options.
_MANY_VALUES = 20
# Up to so many respondents with one negative number may be refunds or slips. More share a code.
_FEW_RESPONDENTS = 2
# Surveys mark their kinds of no answer with up to three numbers from -1 to -9.
_MOST_CODES = 3
_LOWEST_NEGATIVE_CODE = -9
# Below a quantity that starts at this or lower, -1 may be the next real value.
_NEAR_ZERO = 2
# A count has thinned out where its highest value has less than this share.
THIN_TAIL = 0.02
# Where the longest two-sided scale, -5 to 5, starts.
LOWEST_POINT = -(SCALE_POINTS // 2)


class UnlistedCodes(DataError):
    """Some columns have what looks like a code for no answer. The refusals of all columns join into one."""

    codes: Mapping[Name, list[Any]]

    @classmethod
    def of(cls, column: Name, codes: Sequence[Any], span: tuple[float, float] | None = None) -> Self:
        """For one column, whose other numbers have this `span`."""
        has = "has" if span is None else f"runs from {span[0]:g} to {span[1]:g} but also has"
        return cls._worded({column: list(codes)}, f"Column {column!r} {has}", {column: []})

    def joined(self, other: DataError) -> Self | None:
        if not isinstance(other, UnlistedCodes):
            return None
        codes = {**self.codes, **other.codes}
        if len(codes) == 1:
            return self
        fault = f"{len(codes)} columns ({some(codes)}) have, apart from their other answers,"
        return self._worded(codes, fault, {next(iter(codes)): []})

    @classmethod
    def _worded(cls, codes: Mapping[Name, list[Any]], fault: str, example: Mapping[Name, list[Any]]) -> Self:
        different = dict.fromkeys(code for each in codes.values() for code in each)
        real = (
            "if every value is a real answer" if len(codes) == 1 else "for a column whose values are all real"
        )
        error = cls(
            f"{fault} {some(different)}, which looks like a code for no answer. "
            f"Pass {keyword('missing', codes)}, or {keyword('missing', example)} {real}."
        )
        error.codes = codes
        return error


def refuse_sentinels(column: Name, values: Array, counts: Array, *, scale: bool, metric: bool) -> None:
    """Refuse the codes that `find_sentinels` finds."""
    if codes := find_sentinels(values, counts, scale=scale, metric=metric):
        answers = values[~np.isin(values, codes)]
        raise UnlistedCodes.of(column, codes, (answers[0], answers[-1]))


def is_usual_code(number: float) -> bool:
    """Whether surveys often write this number for no answer, as they do 9, 98 and -1."""
    return number in _USUAL_CODES or number in range(_LOWEST_NEGATIVE_CODE, 0)


def are_no_answer_codes(numbers: Array) -> Array:
    """`is_usual_code` for many numbers."""
    return np.isin(numbers, [*_USUAL_CODES, *range(_LOWEST_NEGATIVE_CODE, 0)])


def find_sentinels(values: Array, counts: Array, *, scale: bool, metric: bool) -> list[float]:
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
    usual = _usual_sentinels(values, counts, scale=scale, metric=metric)
    if len(usual):
        is_left = ~np.isin(values, usual)
        values, counts = values[is_left], counts[is_left]
    codes = np.union1d(usual, _lone_crowds(values, counts) if metric else [])
    return [int(code) if code % 1 == 0 else float(code) for code in codes]


def _usual_sentinels(values: Array, counts: Array, *, scale: bool, metric: bool) -> Array:
    usual = _are_usual_codes(values)
    negative = _are_negative_codes(values, counts, usual, scale=scale, metric=metric)
    suspect = usual | negative
    if not suspect.any() or np.count_nonzero(~suspect) < 2:
        return values[:0]
    suspect = _without_continuations(values, suspect)
    answers, answer_counts = values[~suspect], counts[~suspect]
    codes, code_counts = values[suspect], counts[suspect]
    is_sentinel = negative[suspect]
    if scale and _is_short_scale(answers, any_unused_point=metric):
        is_sentinel |= _beyond_scale(codes, answers, answer_counts)
    if metric:
        is_sentinel |= _far_outside(codes, answers)
        is_sentinel |= _below_positives(codes, code_counts, answers)
        is_sentinel |= (codes > _LONG_CODE) & _are_crowds(code_counts, counts) & (len(answers) > _MANY_VALUES)
    return codes[is_sentinel]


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
    if not 0 < zero - np.count_nonzero(usual[:zero]) <= _MOST_CODES:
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


def _are_crowds(counts: Array, all_counts: Array) -> Array:
    return counts >= max(_CROWD_SIZE, _CROWD_SHARE * all_counts.sum())


def _lone_crowds(values: Array, counts: Array) -> list[float]:
    """The few highest or lowest values, if a crowd shares one and nobody comes near: an age of 99, or of 555."""
    found: list[float] = []
    for end in (1, -1):
        outwards, outward_counts = values[::end], counts[::end]
        for cut in range(max(len(values) - _MOST_CODES, _FEWEST_OTHERS), len(values)):
            if _is_lone_crowd(outwards, outward_counts, cut):
                found.extend(outwards[cut:])
                break
    return found


def _is_lone_crowd(values: Array, counts: Array, cut: int) -> bool:
    """Whether the values from `cut` on, which lie furthest out, are codes."""
    answers, codes = values[:cut], values[cut:]
    is_crowd = _are_crowds(counts[cut:], counts)
    look_like_codes = all(map(_looks_like_code, codes))
    # Many people spend nothing, or give the whole 100%.
    if codes[0] in (0, 100) or not (is_crowd.any() if look_like_codes else is_crowd[0]):
        return False
    width, gap = abs(answers[-1] - answers[0]), abs(codes[0] - answers[-1])
    # A few prices or plans, such as 9, 19 and 99, are all far apart.
    is_run = cut == width + 1 and not (answers % 1).any()
    if not (is_run or cut > _MANY_VALUES):
        return False
    # Below a count, only a code would stop at -1.
    if (codes < 0).all() and answers[-1] >= 0 and answers[0] > SCALE_POINTS:
        return bool((codes % 1 == 0).all() and (gap > 1 or codes[0] == codes[-1] == -1))
    steps = np.abs(np.diff(answers[-_FEWEST_OTHERS - 1 :]))
    if gap <= _STEPS_TO_CROWD * np.median(steps):
        return False
    if look_like_codes:
        return bool(gap > _RANGES_TO_CROWD * width)
    is_heap = len(codes) == 1 and codes[0] % 1 == 0 and counts[cut] >= _CROWD_RATIO * np.median(counts)
    return bool(cut > _MANY_VALUES and is_heap and gap > _RANGES_TO_CODE * width)


def _looks_like_code(number: float) -> bool:
    """Whether it is such as 66, 888 or 996: one digit over again, or nines and then a high one."""
    return bool(_CODE_LIKE.fullmatch(f"{abs(number):.15g}".replace(".", "")))


def _distance(codes: Array, low: float, high: float) -> Array:
    """How far each code lies outside the range; negative within it."""
    return np.maximum(codes - high, low - codes)
