"""Codes such as 9, 99 and -99 that stand for no answer but were never declared missing."""

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some

_LONG = [nines - less for nines in (99, 999, 9999, 99999, 999999, 9999999) for less in (0, 1, 2)]
_CODES = np.array(
    [8, 9, -8, -9, 77, 88, -66, -77, -88, 777, 888, 7777, 8888, *_LONG, *(-code for code in _LONG)], float
)


def refuse_sentinels(column: Name, values: Array, counts: Array, *, scale: bool, metric: bool) -> None:
    """Refuse the codes that `find_sentinels` finds."""
    if codes := find_sentinels(values, counts, scale=scale, metric=metric):
        rest = values[~np.isin(values, codes)]
        raise DataError(
            f"Column {column!r} runs from {rest[0]:g} to {rest[-1]:g} but also has {some(codes)}, which "
            f"looks like a code for no answer. Pass missing={{{column!r}: {codes}}}, or "
            f"missing={{{column!r}: []}} if every value is a real answer."
        )


def find_sentinels(values: Array, counts: Array, *, scale: bool, metric: bool) -> list[int]:
    """Codes that lie beyond a gap on a short `scale`, or far outside a `metric` column.

    `values` are the column's distinct numbers in ascending order, and `counts` their frequencies.
    """
    suspect = np.isin(values, _CODES)
    stray = (values < 0) & _has_stray_negatives(values[~suspect], counts[~suspect], scale, metric)
    suspect |= stray
    if not suspect.any() or (~suspect).sum() < 2:
        return []
    # A code that continues the run of other values, as 8 and 9 do after 7, is one of them.
    for i in np.flatnonzero(suspect):
        suspect[i] = not (i and not suspect[i - 1] and values[i] - values[i - 1] <= 1)
    rest, rest_counts = values[~suspect], counts[~suspect]
    span = rest[-1] - rest[0]
    gap = np.maximum(values - rest[-1], rest[0] - values)
    found = stray.copy()
    if scale and _is_short_scale(rest, holes=metric):
        # Counts thin out, so that a gap before 8 or 9 is natural.
        thins_out = rest[0] == 0 and len(rest) > 3 and rest_counts[-1] < 0.02 * rest_counts.sum()
        found |= (gap > 1) & ~(thins_out & (values > 0) & (values < 10))
    if metric:
        found |= (np.abs(values) > 90) & (gap > np.where(np.abs(values) < 100, 2.5, 1.0) * span)
        found |= (rest[0] >= 0) & (values < 0) & ((values < -90) | (counts > 2))
        # A plausible value is data, unless a crowd has it and nobody comes near.
        crowd = counts >= max(10, 0.05 * counts.sum(), 3 * np.median(counts))
        found |= crowd & (len(rest) > 20) & (((values > 90) & (gap > span / 2)) | (values > 99_990))
    return [int(code) for code in values[suspect & found]]


def foreign_codes(low: float, high: float) -> list[int]:
    """The codes that lie so far outside a fitted column's range that a new respondent cannot mean them."""
    far = (np.abs(_CODES) > 90) & (np.maximum(_CODES - high, low - _CODES) > 3 * (high - low))
    return [int(code) for code in _CODES[far | ((low >= 0) & (_CODES < -90))]]


def _has_stray_negatives(values: Array, counts: Array, scale: bool, metric: bool) -> bool:
    """Whether a few codes such as -1 and -2 stand below 1 to 5, 0 to 10 or a positive quantity."""
    below = np.searchsorted(values, 0)
    codes, rest = values[:below], values[below:]
    if not 0 < below <= min(3, len(rest) - 2) or codes[0] < -9 or (codes % 1).any():
        return False
    if _is_short_scale(rest, holes=True):
        return bool(scale and (rest[0] == 1 or (below == 1 and len(rest) == 11 and rest[-1] == 10)))
    return bool(
        metric
        and counts[:below].max() > 2
        and (rest[0] > 2 or 2 * np.count_nonzero(rest % 1) > len(rest) > 20)
    )


def _is_short_scale(values: Array, holes: bool) -> bool:
    unused = values[-1] - values[0] + 1 - len(values)
    whole = (values == np.round(values)).all()
    return bool(whole and -5 <= values[0] <= 1 and values[-1] <= 11 and unused <= (holes or len(values) > 3))
