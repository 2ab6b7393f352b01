"""The specification of a CHAID tree, and the steps from its data to its result."""

import math
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.options import checked_seed, proportion, whole_number
from bayesseg.base.remedies import bare_keyword
from bayesseg.base.threads import threads
from bayesseg.clustering.chaid.cases import MOST_CATEGORIES, ChaidCases
from bayesseg.clustering.chaid.fit import ChaidFit, ChaidSplit
from bayesseg.clustering.chaid.growing import GrownTrees, TreeGrower
from bayesseg.clustering.chaid.merging import CategoryMerger
from bayesseg.clustering.chaid.significance import SQUARED_WEIGHT, WEIGHT, performance
from bayesseg.clustering.specification import ClusteringSpecification
from bayesseg.clustering.variables import fitted_variables
from bayesseg.data.study import Study
from bayesseg.data.table import TableLike, TaskTables
from bayesseg.results.scorer import score_study
from bayesseg.stats.weighted import effective_size

# Limits far above what a study needs, which bound the time and the memory.
_MOST_LEAVES = 2_000
_MOST_DEPTH = 20
_MOST_FOLDS = 20
# The smallest node by default, as in SPSS.
_USUAL_MIN_CHILD = 50
# In a large sample nearly every split is significant. Past this many leaves, nobody can use a tree as segments.
_MOST_USABLE_LEAVES = 50
# Skill times the sample size is on the scale of a chi-square. Trees grown on noise stay below this.
_CHANCE = 10.0
# On that scale, several times what a leaf of noise adds.
_OVERFIT_PER_LEAF = 50.0
# A sample of under 100 cannot reach `_CHANCE` with this skill, which is clear enough all the same.
_CLEAR_SKILL = 0.1
# Weights are divided by the survey weights to give counts, which are rounded so that whole ones stay whole.
_COUNT_DECIMALS = 4
# A resample has the sample's chance differences and as many again of its own. Tests that ignored this would
# split it on noise far more often than they would a new sample. Under clusters, each test measures it.
_RESAMPLE_DESIGN_EFFECT = 2.0


@dataclass(frozen=True)
class Chaid(ClusteringSpecification, kind="chaid"):
    """Chi-squared automatic interaction detection: a tree of multiway splits whose leaves differ in a target.

    Parameters
    ----------
    target : str
        Categories are tested by chi-square, and a number with more than two values by F.
    predictors : sequence of str
        Each is read as `column_types` says. Ratings and numbers are ordinal, so that only neighbours merge.
        A gap is a category that can join any other.
    alpha : float
        The level for merging categories and for splitting a node.
    max_depth : int
        The most splits above a leaf.
    min_parent : int
        The fewest respondents in a node that splits.
    min_child : int, optional
        The fewest respondents in any node. By default 50; or, if that gives more than 50 leaves, 2% of the sample.
    exhaustive : bool
        Whether to merge all the way to two groups, and keep the most significant stage.
    bonferroni : bool
        Whether to adjust each p-value for the ways in which the categories could have merged.
    bins : int
        A number with more values than this is cut at its quantiles.
    folds : int
        The number of folds in the cross-validation.
    types, categorical, id, weights, frequency, strata, clusters, missing, layouts
        As for `KCentroids`. The first two apply to the target as well.

    References
    ----------
    Kass, G. V. (1980). An exploratory technique for investigating large quantities of categorical data.
    *Applied Statistics*, 29(2).

    Biggs, D., de Ville, B. and Suen, E. (1991). A method of choosing multiway partitions for classification and
    decision trees. *Journal of Applied Statistics*, 18(1).

    Examples
    --------
    >>> people = bs.datasets.coffee(800)
    >>> bs.Chaid("brand", ["channel", "region"], max_depth=1).fit(people).columns
    ('channel',)
    """

    target: Name
    predictors: Sequence[Name]
    alpha: float = 0.05
    max_depth: int = 3
    min_parent: int = 100
    min_child: int | None = None
    _: KW_ONLY
    exhaustive: bool = False
    bonferroni: bool = True
    bins: int = 10
    folds: int = 5

    def __post_init__(self) -> None:
        if isinstance(self.target, list | set):
            raise DataError(f"target takes the name of one column, not {self.target!r}.")
        self._freeze("predictors", [self.target])
        proportion(self.alpha, "alpha")
        whole_number(self.max_depth, "max_depth", 1, _MOST_DEPTH)
        whole_number(self.min_parent, "min_parent", 1, sys.maxsize)
        if self.min_child is not None:
            whole_number(self.min_child, "min_child", 1, sys.maxsize)
        whole_number(self.bins, "bins", 2, MOST_CATEGORIES)
        whole_number(self.folds, "folds", 2, _MOST_FOLDS)

    def fit(
        self, data: TableLike | None = None, *, tasks: TaskTables | None = None, seed: int = 0
    ) -> ChaidFit:
        """Grow the tree.

        Parameters
        ----------
        data : DataFrame, optional
            One row per respondent, as a pandas, Polars or Arrow table.
        tasks : DataFrame or mapping of DataFrame, optional
            Long tables, from which any column that `data` lacks is read. It must be constant for a respondent.
        seed : int
            Deals out the folds of the cross-validation, and draws the refits' resamples. It does not change the tree.

        Returns
        -------
        ChaidFit

        Examples
        --------
        >>> people = pd.DataFrame({"region": ["north", "south", "west"] * 100, "bought": [1, 0, 0] * 100})
        >>> bs.Chaid("bought", ["region"]).fit(people).rules()["rule"].tolist()
        ['region is south or west', 'region is north']
        """
        fit = self.encode(self._study(data, tasks), drawn=False).usable().fit(checked_seed(seed))
        issue(fit.warnings)
        return fit

    def prepare(self, data: TableLike | None, *, tasks: TaskTables | None = None) -> "PreparedChaid":
        """The data encoded once, for many trees."""
        return self.encode(self._study(data, tasks), drawn=True).usable()

    def encode(self, study: Study, drawn: bool) -> "PreparedChaid":
        """The study as cases. If they will be `drawn` at random, the order of its rows is kept from mattering."""
        cases = ChaidCases.encode(study, self.target, self.predictors, self.bins, drawn)
        return PreparedChaid(self, cases)

    def _study(self, data: TableLike | None, tasks: TaskTables | None) -> Study:
        return Study.assemble(data, tasks, self.roles, per_person=[self.target, *self.predictors])

    def _refitter(self, study: Study) -> "PreparedChaid":
        return self.encode(study.keeping(), drawn=True)

    def _cross_validate(self, study: Study, seed: int) -> tuple[float, float, float]:
        """Skill, accuracy and baseline accuracy, each on respondents whom the predicting tree never saw."""
        prepared = self.encode(study.keeping(), drawn=True)
        cases = prepared.cases
        with threads():
            trees = prepared.grower.grow(cases, cases.counts, self.folds, seed)
        return performance(
            trees.tallies, trees.held_out, trees.held_out_leaves, trees.held_out_roots, cases.metric
        )


@dataclass(frozen=True, eq=False)
class PreparedChaid:
    """A tree's specification and its encoded data. A tree sets its own k, so `largest_k` is None."""

    model: Chaid
    cases: ChaidCases
    largest_k: None = None

    @property
    def study(self) -> Study:
        return self.cases.study

    @property
    def pattern(self) -> Array:
        """Each respondent's case, or -1 if they are not fitted."""
        return self.cases.pattern

    @property
    def grower(self) -> TreeGrower:
        model = self.model
        min_child = model.min_child or _USUAL_MIN_CHILD
        merger = CategoryMerger(self.cases.metric, model.alpha, min_child, model.exhaustive)
        return TreeGrower(merger, model.max_depth, model.min_parent, model.bonferroni)

    @cached_property
    def _tree(self) -> GrownTrees:
        with threads():
            return self.grower.grow(self.cases, self.cases.counts)

    def usable(self) -> Self:
        """With larger nodes, if the user left their size open and the usual one gives too many leaves.

        A tree with few leaves keeps its small ones, which may be the niches that are sought. The new size
        goes into the model, so that cross-validation and refits grow their trees by the same rule.
        """
        if self.model.min_child is not None:
            return self
        n_leaves = len(self._tree.tallies) - len(self._tree.splits)
        if n_leaves <= _MOST_USABLE_LEAVES:
            return self
        min_child = math.ceil(self.cases.counts.sum() / _MOST_USABLE_LEAVES)
        text = (
            f"Nodes of {_USUAL_MIN_CHILD} respondents gave {n_leaves:,} leaves, so the tree was grown with at "
            f"least {min_child:,} in a node, {1 / _MOST_USABLE_LEAVES:.0%} of the sample. "
            f"For smaller segments, give a smaller {bare_keyword('min_child')}."
        )
        self.study.people.note(Notice("larger_nodes", text, severity="info"))
        return replace(self, model=replace(self.model, min_child=min_child))

    def fit(self, seed: int) -> ChaidFit:
        """The tree. Its warnings are not issued."""
        cases = self.cases
        tallies, splits, leaf_of_case = _numbered_depth_first(self._tree, cases)
        unsplit = [node for node in range(len(tallies)) if node not in splits]
        # Leaves of one size go by their outcome, since the order of the nodes follows the categories' names.
        leaves = sorted(unsplit, key=lambda node: (-tallies[node, WEIGHT], *tallies[node]))
        remedy = f"Lower {bare_keyword('max_depth')}, or raise {bare_keyword('min_child')}."
        limits.check(len(leaves), _MOST_LEAVES, "Leaves of the tree", remedy)
        segment_of_node = np.zeros(len(tallies), np.int16)
        segment_of_node[leaves] = np.arange(len(leaves))
        validation, skill_notices = self._judge_skill(tallies, splits, leaves, seed)
        used = {self.model.target, *(predictor.variable.name for predictor in cases.predictors)}
        fit = ChaidFit(
            roles=self.study.roles,
            shares=tallies[leaves, WEIGHT] / tallies[0, WEIGHT],
            names=tuple(range(1, len(leaves) + 1)),
            warnings=(*self.study.notes, *skill_notices),
            study=self.study.keeping(),
            probabilities=segment_of_node[leaf_of_case].take(self.pattern),
            variables=fitted_variables(self.study, used),
            model=self.model,
            classes=cases.classes,
            origin=cases.origin,
            unit=cases.unit,
            splits=splits,
            leaves=tuple(leaves),
            tallies=tallies,
            seed=seed,
            validation=validation,
        )
        if self.pattern.min() < 0:
            # Those who were not fitted are in no case, so the tree must place them.
            return replace(fit, probabilities=score_study(fit, self.study))
        return fit

    def fits(self, ks: Sequence[int], starts: int | None, seed: int) -> list[ChaidFit]:
        """The one tree, whatever `ks` and `starts` are."""
        return [self.fit(seed)]

    def partitions(self, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int) -> list[Array]:
        """The leaves, shape (runs, cases), of a tree for each row of `weights`. Seeds have no effect."""
        cases = self.cases
        if weights is None:
            counts = cases.counts[None]
        else:
            survey_weights = 1 if cases.survey_weights is None else cases.survey_weights
            counts = np.round(weights / survey_weights, _COUNT_DECIMALS)
        return [np.broadcast_to(_leaves(self.grower, cases, counts), (len(seeds), len(cases.counts)))]

    def labels(self, times: Array, compared: Array, rng: np.random.Generator) -> Array:
        """See `Refitter.labels`."""
        grower = replace(self.grower, design_effect=_RESAMPLE_DESIGN_EFFECT)
        counts = np.round(times * self.cases.counts, _COUNT_DECIMALS)
        return _leaves(grower, self.cases, counts)[:, compared]

    def _judge_skill(
        self, tallies: Array, splits: dict[int, ChaidSplit], leaves: list[int], seed: int
    ) -> tuple[tuple[float, float, float] | None, list[Notice]]:
        """The cross-validation, if it took one to tell, and a notice if the tree has no skill."""
        if len(leaves) == 1:
            text = "No predictor gives a significant split into large enough nodes, so the tree has no skill."
            return None, [Notice("no_split", text)]
        size = effective_size(tallies[0, WEIGHT], tallies[0, SQUARED_WEIGHT])
        size /= np.mean([split.design_effect for split in splits.values()])
        roots = np.zeros(len(leaves), np.intp)
        apparent_skill, _, _ = performance(
            tallies, tallies[leaves], np.array(leaves), roots, self.cases.metric
        )
        if apparent_skill * size > _OVERFIT_PER_LEAF * len(leaves):
            # Far beyond what overfitting gives, the verdict is sure, and cross-validation can wait.
            return None, []
        validation = self.model._cross_validate(self.study, seed)
        skill = validation[0]
        if skill * size > _CHANCE or skill > _CLEAR_SKILL:
            return validation, []
        text = (
            f"The tree has no skill beyond chance in cross-validation ({skill:.3f}), so its splits may be "
            f"noise. Use more data or better predictors, or a smaller {bare_keyword('alpha')}."
        )
        return validation, [Notice("no_skill", text, severity="serious")]


def _leaves(grower: TreeGrower, cases: ChaidCases, counts: Array) -> Array:
    """For each row of `counts`, every case's leaf, numbered from 0: shape (runs, cases)."""
    with threads():
        return np.array([np.unique(grower.grow(cases, run).leaf, return_inverse=True)[1] for run in counts])


def _numbered_depth_first(trees: GrownTrees, cases: ChaidCases) -> tuple[Array, dict[int, ChaidSplit], Array]:
    """The tallies, the splits and each case's leaf of a single tree, with its nodes numbered depth first."""
    order = []
    pending = [0]
    while pending:
        node = pending.pop()
        order.append(node)
        if node in trees.splits:
            pending += sorted(set(trees.splits[node].route.tolist()) - {-1}, reverse=True)
    # The extra entry leaves the -1 of an unseen category as it is.
    number = np.full(len(trees.tallies) + 1, -1)
    number[order] = np.arange(len(order))
    splits = {}
    for node, split in trees.splits.items():
        route = tuple(number[split.route].tolist())
        predictor = cases.predictors[split.predictor]
        splits[int(number[node])] = ChaidSplit(
            predictor, route, split.log_p, split.multiplier, split.design_effect
        )
    return trees.tallies[order], splits, number[trees.leaf]
