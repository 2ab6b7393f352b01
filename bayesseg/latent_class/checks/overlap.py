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
from bayesseg.base.remedies import either
from bayesseg.base.wording import counted, some
from bayesseg.data.answers import Grid
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import memberships
from bayesseg.inference.em import squarem
from bayesseg.inference.patterns import Patterns
from bayesseg.latent_class.checks.indicators import FittedIndicators
from bayesseg.latent_class.checks.overlapping_groups import overlapping_groups
from bayesseg.results.replication import REPLICATES_FROM
from bayesseg.stats.agreement import best_jaccard, cross_table, match_labels

# A segment is lost if its Jaccard overlap with every new one is below `REPLICATES_FROM`, and is stable from this
# (after Hennig 2007).
_STABLE = 0.75
# The overlap is to blame if the segment comes back this much better without ordinary questions, in the
# median of this many refits. Each leaves out as many as the overlap did, up to this share of them.
_BETTER_BY = 0.25
_CONTROLS = 3
_MOST_LEFT_OUT = 1 / 3
# These bound the cost. A refit only has to show where the segments go, so it stops at this gain in a cycle.
_MOST_GROUPS = 5
_ROUGH_GAIN = 0.02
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
    if not groups or _others_tell_the_segments(indicators, groups):
        return
    # Mostly the segments survive the loss of all repeats at once, and one refit settles it.
    if len(groups) > 1:
        all_repeats = [j for _, *repeats in groups for j in repeats]
        firsts = [group[0] for group in groups]
        if _change_without(indicators, all_repeats, firsts).jaccard.min() >= REPLICATES_FROM:
            return
    for group in groups:
        change = _change_without(indicators, group[1:], group[:1])
        if _is_beyond_ordinary(indicators, group, change, rng):
            yield _notice(indicators, group, change)
            return


def _others_tell_the_segments(indicators: FittedIndicators, groups: Sequence[Sequence[int]]) -> bool:
    """Whether the remaining questions alone assign much as the fit does, which spares the refits."""
    mixture = indicators.mixture
    sample = _blanked(indicators, indicators.sample, [j for group in groups for j in group])
    (by_others,), _ = memberships(mixture, indicators.mode, sample)
    labels = indicators.membership.argmax(axis=0)
    table = cross_table(labels, by_others.argmax(axis=0), sample.weight, (mixture.k, mixture.k))
    return bool(best_jaccard(table).min() >= _STABLE)


def _is_beyond_ordinary(
    indicators: FittedIndicators, group: Sequence[int], change: _Change, rng: np.random.Generator
) -> bool:
    """Whether a segment was lost that does not depend so on ordinary questions."""
    lost = change.jaccard < REPLICATES_FROM
    ordinary = [j for j in range(len(indicators)) if j not in group and _can_blank(indicators, [j])]
    if not lost.any() or not ordinary:
        return False
    count = min(len(group) - 1, math.ceil(_MOST_LEFT_OUT * len(ordinary)))
    left_out = np.resize(rng.permutation(ordinary), (_CONTROLS, count))
    usual = np.median([_change_without(indicators, questions).jaccard for questions in left_out], axis=0)
    return bool((lost & (usual >= change.jaccard + _BETTER_BY)).any())


def _change_without(
    indicators: FittedIndicators, questions: Iterable[int], kept: Sequence[int] = ()
) -> _Change:
    """Old and new segments are compared on the remaining answers, so that knowing less of a person is no change."""
    mixture = indicators.mixture
    sample = _blanked(indicators, indicators.sample, questions)

    def labels(params: Params) -> Array:
        return memberships(mixture, params, sample)[0][0].argmax(axis=0)

    refitted = labels(_refit(indicators, sample, kept))
    shape = mixture.k, mixture.k
    with_old = cross_table(labels(indicators.mode), refitted, sample.weight, shape)
    with_fit = cross_table(indicators.membership.argmax(axis=0), refitted, sample.weight, shape)
    return _Change(best_jaccard(with_old), 1 - with_fit[match_labels(with_fit)].sum() / with_fit.sum())


def _refit(indicators: FittedIndicators, sample: Patterns, kept: Sequence[int]) -> Params:
    """EM from the fit's own mode. Fresh starts would also find optima that have nothing to do with the overlap.

    Where copies have split the respondents cleanly, EM cannot leave the split on the question that is `kept`.
    So a second start takes one cycle without that question too, and the better end counts.
    """
    # The parameters of a blank question rest on their prior alone, so there must be one.
    mixture = replace(indicators.mixture, strength=indicators.mixture.strength or 1.0)
    starts = mixture.to_root(indicators.mode)
    if kept:
        loosened = squarem(mixture, _blanked(indicators, sample, kept), starts, cycles=1, dtype=np.float32)
        starts = np.concatenate([starts, loosened.root])
    ends = squarem(mixture, sample, starts, gain=_ROUGH_GAIN, cycles=_MOST_CYCLES, dtype=np.float32)
    return mixture.from_root(ends.root[[ends.objective.argmax()]])


def _can_blank(indicators: FittedIndicators, questions: Iterable[int]) -> bool:
    """Whether each is a row of its part's answers. A user's own family may encode them otherwise."""
    for part in {indicators.items[j].part for j in questions}:
        answers = indicators.sample.answers[part]
        rows = sum(item.part == part for item in indicators.items)
        if not isinstance(answers, Grid) or len(answers.values) != rows:
            return False
    return True


def _blanked(indicators: FittedIndicators, sample: Patterns, questions: Iterable[int]) -> Patterns:
    """The sample as if nobody had answered these questions."""
    answers = list(sample.answers)
    for j in questions:
        item = indicators.items[j]
        grid = answers[item.part]
        assert isinstance(grid, Grid)
        values = grid.values.copy()
        values[item.position] = np.nan if values.dtype.kind == "f" else -1
        answers[item.part] = replace(grid, values=values)
    return sample.with_answers(answers)


def _notice(indicators: FittedIndicators, group: Sequence[int], change: _Change) -> Notice:
    names = [indicators.items[j].name for j in group]
    jointly = ', or model them jointly, with a tuple in Categorical or with Gaussian(..., covariance="tied")'
    return Notice(
        "overlapping_questions",
        f"{counted(len(names), 'column')} overlap, and make a segment of their own by counting more than once: "
        f"{some(names, 4)}. With only the first of them, that segment is lost and {change.moved:.0%} of the "
        f"respondents change segment. Keep one{either(jointly, '')}.",
        columns=names,
    )
