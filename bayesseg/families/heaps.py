"""Heaps of identical values, and the floor under a variance that keeps a segment from shrinking onto one.

A heap is a value that far more people give than give the values around it: the end of a scale, a zero, a round
number, or the score of those who ticked one box throughout. A normal segment that shrinks onto it gains more
likelihood than a real segment could. So a heap is taken to stand for a range of true values, as wide as its people
would fill at the density of their neighbours, and the column cannot show a segment narrower than that.

In a column of few values, such as a five-point rating, every value is a small heap. A normal's densities at the
values, times the step, add up to about ``1 + 2 exp(-2π² sd² / step²)`` if it is centred on one. At the floor that
rounding sets, that is a gain of 9% for every respondent, which in a large sample pays for a segment on each value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.data.measures import rounding_step
from bayesseg.data.study import Study
from bayesseg.families.metric import LEAST_VARIANCE
from bayesseg.stats.weighted import mean_and_sd

# Fewer people than this, or a smaller share of the answers, gain too little from a segment of their own.
_FEWEST_ON_HEAP = 5
_LEAST_SHARE_ON_HEAP = 0.01
# A value is compared with the nearest people on each side: this share of its own count, but no fewer than this.
_NEIGHBOUR_SHARE = 0.1
_FEWEST_NEIGHBOURS = 10
# A heap has at least this many times the count that its neighbours suggest, and this many standard errors more.
_LEAST_RATIO = 1.5
_LEAST_Z = 3.0
# The two ends are two tests and not dozens, and are where heaps are to be expected.
_LEAST_Z_AT_END = 2.0
# The other answers' highest density is measured over this share of them.
_PEAK_SHARE = 0.2
# The floor is at most this share of the other answers' spread, so that real segments keep about their own width.
# In simulations like those of tests/families/test_heaps.py, ceilings still made segments of their own at 0.5.
_MOST_OF_SPREAD = 0.6
# A column has few values if one holds this share of the answers.
_COARSE_SHARE = 0.1
# Its floor is this many steps, which leaves a gain of 0.5%, but at most this share of its standard deviation.
_COARSE_FLOOR = 0.55
_COARSE_MOST_OF_SD = 0.75
# A floor is at most this share of the variance that the other columns leave unexplained.
_MOST_OF_UNEXPLAINED = 0.75
# With fewer respondents a column than this, chance alone would explain over a tenth of each.
_RESPONDENTS_TO_REGRESS = 10
# In standard deviations of the other answers. The heap of a normal that is cut off at its mean is about this wide.
_WIDTH_APART = 2.0


class ValueCounts(NamedTuple):
    """A column's distinct values in ascending order, and the number of fitted respondents who gave each."""

    values: Array
    counts: Array


class _Side(NamedTuple):
    """The density, in people per unit, that one side of a value suggests for it, and how many `people` say so."""

    density: float
    people: float


def tally_of(study: Study, name: Name) -> ValueCounts:
    """A row counts as often as its frequency says, and not at all if it has no weight."""
    column = study.people.column(name)
    values, counts = column.tally
    if study.frequency is None and study.people.fitted is None:
        return ValueCounts(values, counts)
    people = np.ones(len(study)) if study.frequency is None else study.frequency
    counted = ~np.isnan(column.numbers)
    if study.people.fitted is not None:
        counted &= study.people.fitted
    counts = np.bincount(values.searchsorted(column.numbers[counted]), people[counted], len(values))
    return ValueCounts(values[counts > 0], counts[counts > 0])


def heap_floors(
    tallies: Sequence[ValueCounts],
    steps: Array,
    values: Array,
    weights: Array | None,
    *,
    correlated: bool = False,
    tied: bool = False,
) -> Array:
    """Each column's least variance, as a share of its whole variance; 0 if it has no heap.

    Narrow real segments can look like heaps in one column, but they also make the columns predict each other.
    Within segments a column varies no more, on average, than its residual from the other columns. That variance
    is ``1 / P_jj``, with P the inverse of the correlations, and the floor stays below it.

    Parameters
    ----------
    tallies, steps
        Each column's tally, and the unit to which it is rounded.
    values : ndarray, shape (columns, respondents)
        NaN is a gap.
    weights : ndarray, shape (respondents,), or None
    correlated : bool
        Whether the floors will hold in every direction of a full covariance. They then stay below
        ``1 / Σ_l |P_jl|``, a diagonal that is below the correlations in every direction (Gershgorin's theorem).
        So they never weaken the correlations of a single segment.
    tied : bool
        Whether the segments share their variances. None can then shrink alone, so only few values set a floor.
    """
    floor_of = _floor_of_few_values if tied else heap_floor
    least_sd = np.array([floor_of(tally, step) for tally, step in zip(tallies, steps, strict=True)])
    if not least_sd.any():
        return least_sd
    centre, scale = mean_and_sd(values, weights)
    floors = (least_sd / scale) ** 2
    weights = np.ones(values.shape[1]) if weights is None else weights
    if not correlated and weights.sum() < _RESPONDENTS_TO_REGRESS * len(values):
        return floors
    inverse = _inverse_correlation((values - centre[:, None]) / scale[:, None], weights)
    precision = np.abs(inverse).sum(axis=1) if correlated else inverse.diagonal()
    return np.minimum(floors, _MOST_OF_UNEXPLAINED / precision)


def residual_heap_floor(tally: ValueCounts, step: float, x: Array, y: Array, weights: Array | None) -> float:
    """As `heap_floors`, for the residual variance of the outcome `y` on predictors `x` of shape (predictors, rows)."""
    least_sd = heap_floor(tally, step)
    if not least_sd:
        return 0.0
    values = np.vstack([x, y])
    centre, scale = mean_and_sd(values, weights)
    weights = np.ones(len(y)) if weights is None else weights
    inverse = _inverse_correlation((values - centre[:, None]) / scale[:, None], weights)
    return float(min((least_sd / scale[-1]) ** 2, _MOST_OF_UNEXPLAINED / inverse[-1, -1]))


def heap_floor(tally: ValueCounts, step: float) -> float:
    """The least standard deviation of a segment in a column that is rounded to `step`; 0 if it has no heap."""
    return max(_floor_of_widest_heap(tally, step), _floor_of_few_values(tally, step))


def zeros_stand_apart(study: Study, name: Name) -> bool:
    """Whether the lowest value is a heap of zeros that is no end of the other answers, but a case of its own."""
    values, counts = tally = tally_of(study, name)
    if len(values) < 3 or values[0] != 0 or not _could_be_heaps(counts)[0]:
        return False
    width = _heap_width(tally, 0, rounding_step(study.people.column(name)))
    _, sd = mean_and_sd(values[1:], counts[1:])
    return bool(width > _WIDTH_APART * sd)


def _floor_of_few_values(tally: ValueCounts, step: float) -> float:
    values, counts = tally
    if counts.max() < max(_FEWEST_ON_HEAP, _COARSE_SHARE * counts.sum()):
        return 0.0
    _, sd = mean_and_sd(values, counts)
    return min(_COARSE_FLOOR * step, _COARSE_MOST_OF_SD * float(sd))


def _floor_of_widest_heap(tally: ValueCounts, step: float) -> float:
    """The width of the widest heap, unless the other answers show that segments are narrower."""
    values, counts = tally
    without_heaps = counts.astype(float)
    widest = 0.0
    for i in np.flatnonzero(_could_be_heaps(counts)).tolist():
        if width := _heap_width(tally, i, step):
            widest = max(widest, width)
            without_heaps[i] *= step / width
    if not widest:
        return 0.0
    _, sd = mean_and_sd(values, counts)
    spread = min(float(sd), _spread_at_peak(ValueCounts(values, without_heaps), step))
    return min(widest, _MOST_OF_SPREAD * spread)


def _inverse_correlation(standardised: Array, weights: Array) -> Array:
    """Each correlation is taken over those who answered both columns."""
    seen = (~np.isnan(standardised)).astype(float)
    x = np.nan_to_num(standardised)
    correlation = (x * weights) @ x.T / np.maximum((seen * weights) @ seen.T, 1e-300)
    # Columns that repeat each other, or gaps, can leave eigenvalues at or below zero.
    eigenvalues, vectors = np.linalg.eigh(correlation)
    return (vectors / np.maximum(np.abs(eigenvalues), LEAST_VARIANCE)) @ vectors.T


def _could_be_heaps(counts: Array) -> Array:
    return counts >= max(_FEWEST_ON_HEAP, _LEAST_SHARE_ON_HEAP * counts.sum())


def _heap_width(tally: ValueCounts, i: int, step: float) -> float:
    """The range that the people on value i would fill at the density of its denser side; 0 if it is no heap."""
    values, counts = tally
    below = _side(values[i] - values[:i][::-1], counts[:i][::-1], counts[i])
    above = _side(values[i + 1 :] - values[i], counts[i + 1 :], counts[i])
    density, neighbours = max(below, above)
    if not neighbours:
        return 0.0
    expected = density * step
    # The value's count and its neighbours' are both taken as Poisson.
    error = np.sqrt(counts[i] + expected**2 / neighbours)
    least_z = _LEAST_Z_AT_END if i in (0, len(values) - 1) else _LEAST_Z
    if counts[i] < _LEAST_RATIO * expected or counts[i] - expected < least_z * error:
        return 0.0
    return float(counts[i] / density)


def _side(distances: Array, counts: Array, count: float) -> _Side:
    """What the values on one side, nearest first, suggest for a value that `count` people gave."""
    if not len(counts):
        return _Side(0.0, 0.0)
    within = counts.cumsum()
    last = min(int(within.searchsorted(max(_NEIGHBOUR_SHARE * count, _FEWEST_NEIGHBOURS))), len(counts) - 1)
    near = within[last]
    # The next stretch of the same length, with a little room for rounding error at its end.
    further = within[distances.searchsorted(2.001 * distances[last]) - 1] - near
    # If the near stretch holds clearly more, the answers rise towards the value as they do to the peak of a
    # narrow segment. A normal's peak is never above that rise carried on.
    rise = max(1.0, near / (further + 2 * np.sqrt(further) + 1))
    return _Side(float(rise * near / distances[last]), float(near))


def _spread_at_peak(tally: ValueCounts, step: float) -> float:
    """The standard deviation of a normal whose peak is as high as the densest stretch of these answers.

    It is the column's own if that is normal, and small if the column holds a narrow segment.
    """
    values, counts = tally
    share_below = np.r_[0, counts.cumsum()] / counts.sum()
    start = np.flatnonzero(share_below[:-1] + _PEAK_SHARE <= share_below[-1])
    end = share_below.searchsorted(share_below[start] + _PEAK_SHARE)
    density = (share_below[end] - share_below[start]) / (values[end - 1] - values[start] + step)
    return float(1 / (density.max() * np.sqrt(2 * np.pi)))
