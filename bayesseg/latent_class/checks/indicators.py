"""A fit's indicators, pattern by pattern, as the checks look at them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array, Name
from bayesseg.families import crossed
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import Tile, memberships, visit
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.latent_class.checks.bivariate_residuals import (
    CodedIndicators,
    IndicatorValues,
    ModelShares,
    PairStatistics,
    pair_statistics,
)
from bayesseg.latent_class.checks.design_effect import cluster_design_effect, in_subsample
from bayesseg.latent_class.problem import Problem

# The checks behind notices run on every fit. To stay cheap, they look at no more than this many patterns,
# and at the pairs among no more than this many levels.
MOST_PATTERNS = 4000
MOST_LEVELS = 240


class CheckedIndicator(NamedTuple):
    """One indicator, with the number of its `part` in the mixture and its `position` among that part's.

    Those with the same `group` are allowed to depend on each other within a segment.
    """

    name: Name
    values: IndicatorValues
    part: int
    position: int
    group: int


@dataclass(frozen=True, eq=False)
class FittedIndicators:
    """The indicators of a `sample` of the problem's patterns, under the parameters at the `mode`."""

    problem: Problem
    mixture: Mixture
    mode: Params
    sample: Patterns
    items: tuple[CheckedIndicator, ...]

    @classmethod
    def in_full(cls, problem: Problem, mixture: Mixture, mode: Params) -> Self:
        """Of everyone who was fitted, with the summaries of their tasks."""
        sample = _with_weight(problem.sample)
        return cls(problem, mixture, mode, sample, _indicators(sample, tasks=True))

    @classmethod
    def sampled(cls, problem: Problem, mixture: Mixture, mode: Params) -> Self:
        """Of at most `MOST_PATTERNS` patterns, and without tasks, whose summaries take long to compute."""
        sample = _thinned(problem.sample.local)
        return cls(problem, mixture, mode, sample, _indicators(sample, tasks=False))

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def membership(self) -> Array:
        """At the mode, as shape (segments, patterns)."""
        return memberships(self.mixture, self.mode, self.sample)[0][0]

    @cached_property
    def design_effect(self) -> float:
        """That of the clusters, in the whole of the problem."""
        return cluster_design_effect(self.problem, self.mixture, self.mode)

    @property
    def sample_design_effect(self) -> float:
        """That of the clusters, in the `sample`."""
        return in_subsample(self.design_effect, self.sample.n / self.problem.sample.n)

    @property
    def inflated_square(self) -> Array:
        """The squared survey weights times the clusters' design effect, so that tests allow for both."""
        return self.sample.square * self.sample_design_effect

    def coded(self, at: Array) -> CodedIndicators:
        """The indicators at these positions."""
        items = [self.items[j] for j in at]
        groups = np.array([item.group for item in items])
        return CodedIndicators.of([item.name for item in items], [item.values for item in items], groups)

    def local_dependence(
        self, at: Array, dtype: DTypeLike, model_shares: ModelShares | None = None
    ) -> PairStatistics:
        """The statistics within segments of the pairs among the indicators `at`, numbered as in `items`.

        Where a part has nuisance classes, such as response styles, its own pairs are judged within those too.
        """
        if not len(at):
            return PairStatistics.joined([])
        coded = self.coded(at)
        parts = np.array([self.items[j].part for j in at])
        groups = coded.groups.copy()
        comparisons: list[tuple[Array, CodedIndicators, Callable[[slice], Array]]] = []
        for number, (part, params, _) in enumerate(self.mixture.by_part(self.mode)):
            if part.nuisance(params) is not None:
                inside = np.flatnonzero(parts == number)
                comparisons.append((at[inside], coded.take(inside), partial(self._crossed_classes, number)))
                groups[inside] = -1 - number
        comparisons.append((at, replace(coded, groups=groups), lambda rows: self.membership[:, rows]))

        pieces = []
        for members, compared, classes in comparisons:
            if len(set(compared.groups)) > 1:
                weight = self.sample.weight
                pairs = pair_statistics(compared, classes, weight, self.inflated_square, dtype, model_shares)
                pieces.append(pairs._replace(first=members[pairs.first], second=members[pairs.second]))
        return PairStatistics.joined(pieces)

    def _crossed_classes(self, part: int, rows: slice) -> Array:
        sample = self.sample.subset(np.arange(rows.start, rows.stop))
        return nuisance_posterior(
            self.mixture, self.mode, sample, part, lambda joint: joint.reshape(-1, joint.shape[-1])
        )


def nuisance_posterior(
    mixture: Mixture, mode: Params, sample: Patterns, part: int, reduce: Callable[[Array], Array]
) -> Array:
    """The joint posterior of the segments and one part's nuisance classes, reduced block by block.

    `reduce` takes the shape (segments, classes, patterns), and keeps the last axis.
    """
    pieces = {}

    def record(tile: Tile) -> None:
        membership, _ = tile.posterior()
        (joint,) = crossed.by_respondent(membership, tile.parts[part].work)
        pieces[tile.span.start] = reduce(joint)

    visit(mixture, mode, sample, record)
    return np.concatenate([pieces[start] for start in sorted(pieces)], axis=-1)


def _with_weight(sample: Patterns) -> Patterns:
    rows = np.flatnonzero(sample.weight)
    return sample if len(rows) == len(sample) else sample.subset(rows)


def _thinned(sample: Patterns) -> Patterns:
    """All patterns that have a weight or, of too many, those of a systematic sample of the respondents."""
    if np.count_nonzero(sample.weight) <= MOST_PATTERNS:
        return _with_weight(sample)
    rows, times = np.unique(sample.unweighted().systematic(MOST_PATTERNS), return_counts=True)
    drawn = sample.subset(rows)
    kept = np.minimum(times / drawn.count, 1)
    return replace(drawn, weight=drawn.weight * kept, count=drawn.count * kept, square=drawn.square * kept)


def _indicators(sample: Patterns, *, tasks: bool) -> tuple[CheckedIndicator, ...]:
    """Those that the model takes to be independent of something."""
    items = []
    group_numbers: dict[tuple[int, Name], int] = {}
    for number, (part, answers) in enumerate(zip(sample.parts, sample.answers, strict=True)):
        if part.task_columns and not tasks:
            continue
        for position, (name, values) in enumerate(part.indicators(answers).items()):
            label = part.group_of(name)
            if label is not None:
                group = group_numbers.setdefault((number, label), len(group_numbers))
                items.append(CheckedIndicator(name, values, number, position, group))
    return tuple(items)
