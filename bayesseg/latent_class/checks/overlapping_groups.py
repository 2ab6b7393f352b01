"""Groups of questions that ask much the same thing, and so may count more than once."""

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.latent_class.checks.bivariate_residuals import (
    PairStatistics,
    critical_value,
    level_count,
    one_class,
    pair_statistics,
)
from bayesseg.latent_class.checks.indicators import MOST_LEVELS, FittedIndicators
from bayesseg.stats.association import wilson_hilferty

# These are on the scale of a correlation over all respondents, and `benchmarks/local_dependence.py` checks them.
# Near-duplicates overlap whatever their residual, since those that have made segments of their own leave none.
_NEAR_DUPLICATE = 0.75
# Other questions overlap if they breach local independence, and are either this alike, ...
_ALIKE = 0.6
# ... or a battery: related this much, and by this factor more than to anything else.
_RELATED = 0.35
_APART = 2
# A smaller correlation within segments is no breach, however significant.
_LEAST_RESIDUAL = 0.1
# This bounds the memory of the correlations among very many indicators.
_INDICATORS_AT_ONCE = 256


def overlapping_groups(indicators: FittedIndicators) -> list[list[int]]:
    """Positions in ``indicators.items``. Each group's first overlaps with all its others.

    The group with the closest pair comes first. No indicator is in two groups.
    """
    if len({item.group for item in indicators.items}) < 2:
        return []
    screened = _most_correlated(indicators)
    overlap = _overlap(indicators, screened, indicators.sample.square)
    # The clusters' design effect is costly, so it is worked out only when there is something to correct.
    if overlap.any() and indicators.design_effect > 1:
        overlap = _overlap(indicators, screened, indicators.inflated_square)
    if not overlap.any():
        return []
    within_segments = indicators.local_dependence(screened[overlap.any(axis=1)], np.float32)
    groups = []
    closest = []
    while overlap.any():
        centre = int((overlap**2).sum(axis=1).argmax())
        members = [centre, *np.flatnonzero(overlap[centre])]
        group = screened[members].tolist()
        # What most of the questions have in common is the subject of the study.
        are_duplicates = overlap[centre].max() >= _NEAR_DUPLICATE and len(group) <= len(indicators) / 2
        if are_duplicates or _is_breach(within_segments, group, len(indicators)):
            groups.append(group)
            closest.append(overlap[centre].max())
        overlap[members] = 0
        overlap[:, members] = 0
    return [groups[g] for g in np.argsort(np.negative(closest), kind="stable")]


def _overlap(indicators: FittedIndicators, screened: Array, square: Array) -> Array:
    """The association of pairs that are alike or in one battery, and else 0, as shape (screened, screened)."""
    pairs = pair_statistics(
        indicators.coded(screened), one_class, indicators.sample.weight, square, np.float32
    )

    def matrix(values: Array) -> Array:
        return _symmetric(len(screened), pairs.first, pairs.second, values)

    association = matrix(_association(pairs))
    # A few respondents can make any two rare answers look alike.
    is_significant = matrix(pairs.largest_test > critical_value(len(indicators)))
    return np.where(is_significant & ((association >= _ALIKE) | _in_one_battery(association)), association, 0)


def _in_one_battery(association: Array) -> Array:
    """The pairs in which each question lies above a steep drop in the other's ranked associations."""
    # The last of each row is the question's 0 with itself.
    ranked = np.sort(association, axis=1)[:, :0:-1]
    above, below = ranked[:, :-1], ranked[:, 1:]
    is_drop = (above >= _RELATED) & (above >= _APART * below)
    least = np.where(is_drop, above, np.inf).min(axis=1, keepdims=True, initial=np.inf)
    return (association >= least) & (association >= least.T)


def _is_breach(pairs: PairStatistics, group: list[int], questions: int) -> bool:
    """Whether the group clearly breaches local independence.

    Its pairs' tests are pooled as a chi-square, since segments that slice a battery leave little in any one.
    """
    inside = np.isin(pairs.first, group) & np.isin(pairs.second, group)
    if not (_association(pairs)[inside] > _LEAST_RESIDUAL).any():
        return False
    tests = np.where(np.isnan(pairs.trend_test), np.fmax(pairs.table_test, 0), pairs.trend_test)[inside]
    return bool(wilson_hilferty(tests @ tests, len(tests)) > critical_value(questions))


def _symmetric(size: int, first: Array, second: Array, values: Array) -> Array:
    matrix = np.zeros((size, size), values.dtype)
    matrix[first, second] = values
    matrix[second, first] = values
    return matrix


def _association(pairs: PairStatistics) -> Array:
    """The size of the correlation, or Linfoot's ``sqrt(1 - exp(-2 I))`` where that is larger.

    The second is the correlation of two normal variables with the pair's mutual information I. It needs no
    order, so it serves nominal answers.
    """
    informational = np.sqrt(-np.expm1(-np.maximum(pairs.excess, 0)))
    return np.nan_to_num(np.fmax(np.abs(pairs.correlation), informational))


def _most_correlated(indicators: FittedIndicators) -> Array:
    """All the indicators or, of very many, those whose codes correlate most with another's. Ascending."""
    everything = np.arange(len(indicators))
    if sum(level_count(item.values) for item in indicators.items) <= MOST_LEVELS:
        return everything
    coded = indicators.coded(everything)
    weight = indicators.sample.weight.astype(np.float32)[None]
    centred = coded.deviations(slice(None), np.ones_like(weight), weight) * np.sqrt(weight)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-20
    strongest = np.zeros(len(everything))
    for start in range(0, len(everything), _INDICATORS_AT_ONCE):
        rows = slice(start, start + _INDICATORS_AT_ONCE)
        later = slice(start, None)
        correlation = np.abs(centred[rows] @ centred[later].T)
        correlation[coded.groups[rows, None] == coded.groups[later]] = 0
        strongest[rows] = np.maximum(strongest[rows], correlation.max(axis=1))
        strongest[later] = np.maximum(strongest[later], correlation.max(axis=0))
    order = np.argsort(-strongest, kind="stable")
    count = coded.sizes[order].cumsum().searchsorted(MOST_LEVELS / 2)
    return np.sort(order[: max(2, count)])
