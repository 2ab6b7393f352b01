"""Signs, in the answers themselves, that the segments are not what they seem."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.base.wording import counted, some
from bayesseg.columns.rating_scales import rating_points
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import pointwise
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.latent_class.checks.bivariate_residuals import pairs
from bayesseg.latent_class.checks.local_independence import Checked
from bayesseg.latent_class.problem import Problem
from bayesseg.stats.association import wilson_hilferty

# These checks run on every fit, so they look at no more than this many patterns and levels.
_PATTERNS = 4000
_LEVELS = 240
_SHUFFLES = 6
# The chance that data from the model has any pair past the threshold is below this.
_FALSE_ALARM = 0.005
_LEAST_CORRELATION = 0.1
_FEWEST_RATINGS = 4
# Fewer bare numbers than these are as likely to be codes as ratings.
_FEWEST_POINTS = 5
# Of a rating's variance: segments that explain less of it rest on other answers.
_LEAST_EXPLAINED = 0.1


def answer_cautions(
    problem: Problem, mixture: Mixture, params: Params, membership: Array, rng: np.random.Generator
) -> Iterator[Notice]:
    """`membership` is respondents by segments."""
    sample = problem.sample
    if np.count_nonzero(sample.weight) <= _PATTERNS:
        rows = np.flatnonzero(sample.weight)
        few = sample if len(rows) == len(sample) else sample.subset(rows)
    else:
        rows, times = np.unique(sample.unweighted().systematic(_PATTERNS), return_counts=True)
        few, share = sample.subset(rows), np.minimum(times / sample.count[rows], 1)
        few = replace(few, weight=few.weight * share, count=few.count * share, square=few.square * share)
    respondent = np.empty(len(sample), int)
    respondent[sample.pattern] = np.arange(len(sample.pattern))
    checked = Checked.of(mixture, params, few, membership[respondent[rows]].T, tasks=False)
    if mixture.k > 1:
        if _only_shape(checked, sample, rng):
            yield Notice(
                "shape_only",
                "These segments fit column-shuffled data as well as the real data. So they describe the shape of a "
                "distribution, such as its skew, and no pattern across answers. A family that suits the shape may "
                "need fewer segments: NegativeBinomial for counts, Amount for spend, or the logarithm of a skewed "
                "outcome.",
            )
        yield from _rating_level(checked, problem.study.people)
    if len(set(checked.groups)) > 1:
        yield from _local_dependence(checked)


def _only_shape(checked: Checked, sample: Patterns, rng: np.random.Generator) -> bool:
    """Whether shuffling each column costs the fit no more than its overfitting and chance explain."""
    mixture, params = checked.mixture, checked.params
    if not any(part.assumes_shape for part in mixture.parts):
        return False
    size = min(math.ceil(sample.n), _PATTERNS)
    real = sample.subset(sample.unweighted().systematic(size))
    ours, losses, shares = None, [], checked.membership @ checked.sample.weight
    overfitting = mixture.n_parameters * size / sample.n
    for _ in range(_SHUFFLES):
        own = zip(mixture.by_part(params), real.answers, strict=True)
        dealt = [part.shuffled(mode, shares, given, rng) for (part, mode, _), given in own]
        answers = [each for each in dealt if each is not None]
        # A respondent's several choices are a pattern across answers.
        if len(answers) < len(dealt):
            return False
        ours = pointwise(mixture, params, real)[0] if ours is None else ours
        shuffled = real.with_answers(answers)
        losses.append(ours.sum() - pointwise(mixture, params, shuffled).sum())
        if losses[0] > overfitting + 3 * math.sqrt(size) * ours.std():
            return False
    # A family far from the shape overfits by more than its parameters, so the columns get the last word.
    return bool(np.mean(losses) < overfitting + 3 * np.std(losses, ddof=1)) or _independent(checked)


def _independent(checked: Checked) -> bool:
    """Whether, with no segments at all, neither any one pair of columns nor all pairs together show dependence."""
    everything, sample = np.arange(len(checked.indicators)), checked.sample
    columns = sum(len(part.person_columns) + len(part.task_columns) for part in sample.parts) + len(
        sample.structure.person_columns
    )
    if not max(2, columns) <= len(everything) <= _LEVELS / 2:
        return False
    coded = replace(checked.coded(everything), groups=everything)
    found = pairs(coded, lambda rows: np.ones((1, rows.stop - rows.start)), sample.weight, sample.square)
    table, trend = (test[~np.isnan(test)] for test in (found.table_test, found.trend_test))
    threshold = -NormalDist().inv_cdf(_FALSE_ALARM / 3)
    if (
        table.sum() > threshold * math.sqrt(len(table))
        or wilson_hilferty(trend @ trend, max(len(trend), 1)) > threshold
    ):
        return False
    return bool(np.r_[0, table, np.abs(trend)].max() < _threshold(len(everything)))


def _threshold(indicators: int) -> float:
    """For the largest of all pairs' tests. Each pair has one of its table and a two-sided one of its trend."""
    return -NormalDist().inv_cdf(_FALSE_ALARM / (3 * math.comb(indicators, 2)))


def _local_dependence(checked: Checked) -> Iterator[Notice]:
    found = checked.pairs(_suspects(checked), np.float32)
    threshold = _threshold(len(checked.indicators))
    by_table = np.where((found.df > 1) & (found.excess > _LEAST_CORRELATION**2), found.table_test, 0)
    by_trend = np.where(np.abs(found.correlation) > _LEAST_CORRELATION, np.abs(found.trend_test), 0)
    if not len(large := np.flatnonzero(np.maximum(by_table, by_trend) > threshold)):
        return
    worst = large[found.residual[large].argmax()]
    pair = tuple(checked.indicators[j][0] for j in (found.first[worst], found.second[worst]))
    others = f", as do {counted(len(large) - 1, 'other pair')}" if len(large) > 1 else ""
    yield Notice(
        "overlapping_questions",
        f"Columns {pair[0]!r} and {pair[1]!r} go together far more than the segments explain{others}; see "
        "residuals(). More segments may be needed. But if two questions overlap, they count twice and can make "
        f"segments of their own: leave one out, or model them jointly, as in Categorical([{pair!r}, ...]) or "
        'Gaussian(..., covariance="tied").',
        columns=pair,
    )


def _suspects(checked: Checked) -> Array:
    """All indicators or, of very many, those whose deviations correlate most with another's."""
    everything = np.arange(len(checked.indicators))
    if sum(len(getattr(values, "categories", range(4))) for _, values in checked.indicators) <= _LEVELS:
        return everything
    coded, membership = checked.coded(everything), checked.membership.astype(np.float32)
    weight = checked.sample.weight.astype(np.float32)
    deviations = coded.deviations(slice(None), membership, membership * weight) * np.sqrt(weight)
    deviations /= np.linalg.norm(deviations, axis=1, keepdims=True) + 1e-20
    strongest = np.zeros(len(everything))
    for start in range(0, len(everything), 256):
        rows, later = slice(start, start + 256), slice(start, None)
        size = np.abs(deviations[rows] @ deviations[later].T) * (
            coded.groups[rows, None] != coded.groups[later]
        )
        strongest[rows] = np.maximum(strongest[rows], size.max(axis=1))
        strongest[later] = np.maximum(strongest[later], size.max(axis=0))
    order = np.argsort(-strongest, kind="stable")
    return np.sort(order[: max(2, coded.sizes[order].cumsum().searchsorted(_LEVELS / 2))])


def _rating_level(checked: Checked, table: Table) -> Iterator[Notice]:
    ratings = dict(_ratings(checked, table))
    if len(ratings) < _FEWEST_RATINGS:
        return
    values = np.array(list(ratings.values()))
    seen, weighted = ~np.isnan(values), checked.membership * checked.sample.weight
    values = np.where(seen, values, 0)
    count, total = seen @ weighted.T + 1e-9, values @ weighted.T
    mean = total.sum(axis=1, keepdims=True) / count.sum(axis=1, keepdims=True)
    variance = (values**2 @ checked.sample.weight)[:, None] / count.sum(axis=1, keepdims=True) - mean**2
    differences = (total - count * mean) / count / np.sqrt(np.maximum(variance, 1e-9))
    shares = weighted.sum(axis=1) / weighted.sum()
    explained, level = (differences**2).mean(axis=0) @ shares, differences.mean(axis=0) ** 2 @ shares
    # Differences in any direction put one part in as many as there are ratings into their mean.
    if explained > _LEAST_EXPLAINED and level > explained * (1 + 1 / len(ratings)) / 2:
        yield Notice(
            "rating_level",
            f"The segments differ mainly in rating level: {level / explained:.0%} of their differences on "
            f"{some(ratings, 3)} is that some rate everything higher. That is often how people use the scale, not "
            'what they think. Ordinal(columns, styles="continuous") separates the two.',
            columns=ratings,
        )


def _ratings(checked: Checked, table: Table) -> Iterator[tuple[Name, Array]]:
    """The indicators that are ratings, in whatever family without styles, as positions on their scale."""
    own = checked.mixture.by_part(checked.params)
    eligible = [not part.holds_quantities and part.nuisance(params) is None for part, params, _ in own]
    positions: dict[int, Array | None] = {}
    for (name, values), part in zip(checked.indicators, checked.parts, strict=True):
        if not eligible[part]:
            continue
        if isinstance(values, pd.Categorical):
            # Columns with the same labels share one dtype, so a battery is judged once.
            if id(values.dtype) not in positions:
                positions[id(values.dtype)] = _positions(values, table, name)
            if (position := positions[id(values.dtype)]) is not None:
                yield name, position[values.codes]
        elif _is_short(values[:100]) and len(rating_points(table, name) or ()) >= _FEWEST_POINTS:
            yield name, values


def _is_short(values: Array) -> bool:
    """A quick look that rules out most numbers that are no ratings."""
    return not ((values > np.floor(values)) | (np.abs(values) > 10)).any()


def _positions(values: Any, table: Table, name: Name) -> Array | None:
    """Of each category on its rating scale, and then NaN for a gap."""
    labels = values.categories
    if len(labels) < (_FEWEST_POINTS if labels.dtype.kind in "if" and not values.ordered else 3):
        return None
    if not (points := labels.tolist() if values.ordered else rating_points(table, name)):
        return None
    place = {answer_key(point): i for i, point in enumerate(points)}
    return np.array([*(place.get(answer_key(label), np.nan) for label in labels), np.nan])
