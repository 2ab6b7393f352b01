"""The specification of a tree."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import checked_seed, whole_number
from bayesseg.base.threads import threads
from bayesseg.clustering.chaid.cases import CATEGORIES, Cases
from bayesseg.clustering.chaid.fit import ChaidFit, Split
from bayesseg.clustering.chaid.growing import Forest, Grower
from bayesseg.clustering.chaid.merging import Merger
from bayesseg.clustering.chaid.significance import SQUARE, WEIGHT, performance
from bayesseg.clustering.specification import Specification
from bayesseg.clustering.variables import fitted_variables
from bayesseg.data.study import Study
from bayesseg.results.scorer import score_study
from bayesseg.stats.weighted import effective_size

LEAVES = 2_000
# Skill times the sample size is on the scale of a chi-square. Trees grown on noise stay below this.
_CHANCE = 10.0
# On that scale, several times what a leaf of noise adds.
_OVERFIT = 50.0


@dataclass(frozen=True)
class Chaid(Specification, kind="chaid"):
    """A tree of multiway splits whose leaves differ most in a target.

    Parameters
    ----------
    target
        Categories are tested by chi-square, and a number with more than two values by F.
    predictors
        Text is nominal; ratings and numbers are ordinal. A gap is a category that can join any other.
    alpha
        The level for merging categories and for splitting a node.
    max_depth, min_parent, min_child
        The most splits above a leaf, and the fewest respondents in a node that splits and in any node.
    exhaustive
        Merge all the way to two groups, and keep the most significant stage (Biggs et al. 1991).
    bonferroni
        Adjust each p-value for the ways in which the categories could have merged.
    bins
        A number with more values than this is cut at its quantiles.
    folds
        For cross-validation.
    categorical, id, weights, frequency, missing
        As for `LatentClass`.
    """

    target: Name
    predictors: Any
    alpha: float = 0.05
    max_depth: int = 3
    min_parent: int = 100
    min_child: int = 50
    _: KW_ONLY
    exhaustive: bool = False
    bonferroni: bool = True
    bins: int = 10
    folds: int = 5

    def __post_init__(self) -> None:
        if isinstance(self.target, list | set):
            raise DataError(f"target takes the name of one column, not {self.target!r}.")
        self._freeze("predictors", [self.target])
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise DataError(f"alpha must lie between 0 and 1, such as 0.05, not {self.alpha!r}.")
        bounds = {"max_depth": (1, 20), "min_parent": (1, 2**62), "min_child": (1, 2**62)}
        for name, (least, most) in (bounds | {"bins": (2, CATEGORIES), "folds": (2, 20)}).items():
            whole_number(getattr(self, name), name, least, most)

    def prepare(self, data: Any, *, tasks: Any = None) -> "PreparedChaid":
        """The data encoded once, for many trees."""
        return self.encode(self._study(data, tasks), drawn=True)

    def encode(self, study: Study, drawn: bool) -> "PreparedChaid":
        cases = Cases.encode(study, self.target, self.predictors, self.bins, drawn)
        merger = Merger(not cases.classes, self.alpha, self.min_child, self.exhaustive)
        return PreparedChaid(self, cases, Grower(merger, self.max_depth, self.min_parent, self.bonferroni))

    def fit(self, data: Any = None, *, tasks: Any = None, seed: int = 0) -> ChaidFit:
        """Grow the tree. `seed` deals out the folds of its cross-validation, and does not change the tree."""
        (fit,) = self.encode(self._study(data, tasks), drawn=False).fits([], None, checked_seed(seed))
        issue(fit.warnings)
        return fit

    def _study(self, data: Any, tasks: Any) -> Study:
        return Study.assemble(data, tasks, self.roles, per_person=[self.target, *self.predictors])


@dataclass(frozen=True, eq=False)
class PreparedChaid:
    """A tree's specification and its encoded data. A tree sets its own k, so `largest_k` is None."""

    model: Chaid
    cases: Cases
    grower: Grower
    largest_k: None = None

    @property
    def study(self) -> Study:
        return self.cases.study

    @property
    def pattern(self) -> Array:
        return self.cases.pattern

    def fits(self, ks: Sequence[int], starts: int | None, seed: int) -> list[ChaidFit]:
        cases = self.cases
        with threads():
            forest = self.grower.grow(cases, cases.counts, 1, 0)
        order, number = _depth_first(forest), np.full(len(forest.tallies) + 1, -1)
        number[order] = np.arange(len(order))
        splits = {
            int(number[node]): Split(cases.predictors[j], tuple(number[route].tolist()), log_p, factor)
            for node, (j, route, log_p, factor, *_) in forest.splits.items()
            if number[node] >= 0
        }
        tallies = forest.tallies[order]
        leaves = sorted(set(range(len(order))) - set(splits), key=lambda node: (-tallies[node, WEIGHT], node))
        limits.check(len(leaves), LEAVES, "Leaves of the tree", "Lower max_depth, or raise min_child.")
        segment = np.zeros(len(order), np.int16)
        segment[leaves] = np.arange(len(leaves))
        fit = ChaidFit(
            roles=self.study.roles,
            shares=tallies[leaves, WEIGHT] / tallies[0, WEIGHT],
            names=tuple(range(1, len(leaves) + 1)),
            warnings=(),
            study=self.study.keeping(),
            probabilities=segment[number[forest.leaf]].take(self.pattern),
            variables=fitted_variables(self.study),
            model=self.model,
            classes=cases.classes,
            origin=cases.origin,
            unit=cases.unit,
            splits=splits,
            leaves=tuple(leaves),
            tallies=tallies,
            seed=seed,
        )
        if self.pattern.min() < 0:
            fit = replace(fit, probabilities=score_study(fit, self.study))
        if warnings := (*self.study.notes, *_doubts(fit)):
            object.__setattr__(fit, "warnings", warnings)
        return [fit]

    def cross_validate(self, seed: int) -> tuple[float, float, float]:
        """Skill, accuracy and baseline accuracy, each on respondents whom the predicting tree never saw."""
        with threads():
            forest = self.grower.grow(self.cases, self.cases.counts, self.model.folds, seed)
        return performance(
            forest.tallies, forest.held_out, forest.judges, forest.roots, not self.cases.classes
        )

    def partitions(self, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int) -> list[Array]:
        """Runs by cases: the leaves of a tree for each row of `weights`."""
        survey = 1 if self.cases.survey is None else self.cases.survey
        counts = self.cases.counts[None] if weights is None else np.round(weights / survey, 4)
        with threads():
            leaves = [
                np.unique(self.grower.grow(self.cases, own, 1, 0).leaf, return_inverse=True)[1]
                for own in counts
            ]
        return [np.broadcast_to(leaves, (len(seeds), counts.shape[1]))]


def _depth_first(forest: Forest) -> list[int]:
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if node in forest.splits:
            pending += sorted(set(forest.splits[node].route.tolist()) - {-1}, reverse=True)
    return order


def _doubts(fit: ChaidFit) -> list[str]:
    if fit.k == 1:
        return ["No predictor gives a significant split into large enough nodes, so the tree has no skill."]
    root, leaves = fit.tallies[0], np.array(fit.leaves)
    size = effective_size(root[WEIGHT], root[SQUARE])
    apparent = performance(fit.tallies, fit.tallies[leaves], leaves, 0 * leaves, not fit.classes)[0]
    # Far beyond what overfitting gives, the verdict is sure, and cross-validation can wait until asked for.
    if apparent * size > _OVERFIT * fit.k or fit.skill * size > _CHANCE or fit.skill > 0.1:
        return []
    return [
        f"The tree has no skill beyond chance in cross-validation ({fit.skill:.3f}), so its splits may be "
        "noise. Use more data or better predictors, or a smaller alpha."
    ]
