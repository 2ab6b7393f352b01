"""Overlapping questions that make segments of their own.

On real data some pairs always breach local independence, so a significant residual is no reason to warn. What
matters is whether the segments depend on it. So the model is refitted with each group of overlapping questions
counted once, and, for comparison, without some ordinary questions. `benchmarks/local_dependence.py` checks
the thresholds against studies in which the right segments are known.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.notice import Notice
from bayesseg.base.wording import counted, some
from bayesseg.data.answers import Grid
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import memberships
from bayesseg.inference.em import squarem
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.starts import random_starts
from bayesseg.latent_class.checks.indicators import FittedIndicators
from bayesseg.latent_class.checks.overlapping_groups import overlapping_groups
from bayesseg.stats.agreement import best_jaccard, cross_table, match_labels

# A segment has dissolved if its Jaccard overlap with every new one is at most this (Hennig 2007).
_DISSOLVED = 0.5
# The overlap is to blame if the segment comes back this much better without ordinary questions, in the
# median of this many refits. Each leaves out as many as the overlap did, up to this share of them.
_BETTER_BY = 0.25
_CONTROLS = 3
_MOST_LEFT_OUT = 1 / 3
# These bound the cost. A refit only has to show where the segments go, so it stops at this gain in a cycle.
_MOST_GROUPS = 5
_FRESH_STARTS = 3
_ROUGH_GAIN = 0.1
_MOST_CYCLES = 100


class _Change(NamedTuple):
    """What leaving out some questions does to the segments."""

    jaccard: Array  # of each segment with its likest new one, shape (segments,)
    moved: float  # the share of respondents who end in another segment than the fit gave them


def overlap_notices(indicators: FittedIndicators, rng: np.random.Generator) -> Iterator[Notice]:
    """At most one notice, of the closest group that makes a segment. Without any overlap nothing is refitted."""
    if indicators.mixture.k == 1:
        return
    groups = [group for group in overlapping_groups(indicators) if _can_blank(indicators, group)]
    groups = groups[:_MOST_GROUPS]
    # Mostly the segments survive the loss of all repeats at once, and one refit settles it.
    if len(groups) > 1:
        all_repeats = [j for _, *repeats in groups for j in repeats]
        if _change_without(indicators, all_repeats, rng).jaccard.min() > _DISSOLVED:
            return
    for group in groups:
        change = _change_without(indicators, group[1:], rng)
        if _is_beyond_ordinary(indicators, group, change, rng):
            yield _notice(indicators, group, change)
            return


def _is_beyond_ordinary(
    indicators: FittedIndicators, group: Sequence[int], change: _Change, rng: np.random.Generator
) -> bool:
    """Whether a segment dissolved that does not depend so on ordinary questions."""
    dissolved = change.jaccard <= _DISSOLVED
    ordinary = [j for j in range(len(indicators)) if j not in group and _can_blank(indicators, [j])]
    if not dissolved.any() or not ordinary:
        return False
    count = min(len(group) - 1, math.ceil(_MOST_LEFT_OUT * len(ordinary)))
    left_out = np.resize(rng.permutation(ordinary), (_CONTROLS, count))
    usual = np.median([_change_without(indicators, questions, rng).jaccard for questions in left_out], axis=0)
    return bool((dissolved & (usual >= change.jaccard + _BETTER_BY)).any())


def _change_without(
    indicators: FittedIndicators, questions: Iterable[int], rng: np.random.Generator
) -> _Change:
    """Old and new segments are compared on the remaining answers, so that knowing less of a person is no change."""
    mixture = indicators.mixture
    sample = _blanked(indicators, questions)

    def labels(params: Params) -> Array:
        return memberships(mixture, params, sample)[0][0].argmax(axis=0)

    refitted = labels(_refit(indicators, sample, rng))
    shape = mixture.k, mixture.k
    with_old = cross_table(labels(indicators.mode), refitted, sample.weight, shape)
    with_fit = cross_table(indicators.membership.argmax(axis=0), refitted, sample.weight, shape)
    return _Change(best_jaccard(with_old), 1 - with_fit[match_labels(with_fit)].sum() / with_fit.sum())


def _refit(indicators: FittedIndicators, sample: Patterns, rng: np.random.Generator) -> Params:
    """The optimum nearest the fit's own, unless a fresh start finds a clearly better one."""
    # The parameters of a blank question rest on their prior alone, so there must be one.
    mixture = replace(indicators.mixture, strength=indicators.mixture.strength or 1.0)
    starts = [mixture.to_root(indicators.mode), random_starts(mixture, sample, _FRESH_STARTS, rng)]
    ends = squarem(
        mixture, sample, np.concatenate(starts), gain=_ROUGH_GAIN, cycles=_MOST_CYCLES, dtype=np.float32
    )
    objective = np.where(mixture.collapsed(mixture.from_root(ends.root)), -np.inf, ends.objective)
    # By chance, the heights of two equally good optima differ by about the root of the number of parameters.
    design_effect = sample.design_effect * indicators.sample_design_effect
    objective[0] += design_effect * math.sqrt(mixture.n_parameters)
    return mixture.from_root(ends.root[[objective.argmax()]])


def _can_blank(indicators: FittedIndicators, questions: Iterable[int]) -> bool:
    """Whether each is a row of its part's answers. A user's own family may encode them otherwise."""
    for part in {indicators.items[j].part for j in questions}:
        answers = indicators.sample.answers[part]
        rows = sum(item.part == part for item in indicators.items)
        if not isinstance(answers, Grid) or len(answers.values) != rows:
            return False
    return True


def _blanked(indicators: FittedIndicators, questions: Iterable[int]) -> Patterns:
    """The sample as if nobody had answered these questions."""
    answers = list(indicators.sample.answers)
    for j in questions:
        item = indicators.items[j]
        grid = answers[item.part]
        assert isinstance(grid, Grid)
        values = grid.values.copy()
        values[item.position] = np.nan if values.dtype.kind == "f" else -1
        answers[item.part] = replace(grid, values=values)
    return indicators.sample.with_answers(answers)


def _notice(indicators: FittedIndicators, group: Sequence[int], change: _Change) -> Notice:
    names = [indicators.items[j].name for j in group]
    return Notice(
        "overlapping_questions",
        f"{counted(len(names), 'column')} overlap, and make a segment of their own by counting more than once: "
        f"{some(names, 4)}. With only the first of them, that segment dissolves and {change.moved:.0%} of the "
        "respondents change segment. Keep one, or model them jointly, with a tuple in Categorical or with "
        'Gaussian(..., covariance="tied").',
        columns=names,
    )
