"""Agglomerative hierarchical clustering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice, issue
from bayesseg.base.options import one_of
from bayesseg.base.progress import Progress
from bayesseg.base.remedies import keyword
from bayesseg.clustering.fit import DistanceFit, by_size, distance_fit
from bayesseg.clustering.linkage import LINKAGES, agglomerate, cut
from bayesseg.clustering.lloyd import nearest_labels
from bayesseg.clustering.method import DistanceMethod
from bayesseg.clustering.points import DISTANCES, MATRIX_ROWS, Points
from bayesseg.clustering.sample import DistanceSample
from bayesseg.data.study import Study
from bayesseg.results.disclosure import people_in
from bayesseg.stats.sampling import priority_sample

# Answers match a leaf within this share of the least standard deviation, so that a float32 copy of them does.
_SAME_ANSWER = 1e-5
# Stands for a gap when answers are matched. Columns refuse any number nearly as large.
_GAP = 1e150


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HierarchicalFit(DistanceFit, kind="hierarchical_fit"):
    """The result of `Hierarchical.fit`. The tree's leaves are distinct patterns of answers.

    It has the `centroids`, `distances` and `summary` of `KCentroidsFit`, with each segment's mean as its centre.
    The arrays below are None in a result that was saved without its respondents.

    Attributes
    ----------
    model : Hierarchical
        The specification that was fitted.
    leaf_weights, leaf_segments : ndarray, shape (leaves,)
        The weight that each leaf stands for, and the position of its branch's segment.
    leaf_of : ndarray of int, shape (respondents,)
        Each respondent's leaf, or -1 if they are not in the tree.
    stray_points, stray_segments : ndarray
        The leaves that lie nearer to another segment's centre than to their own, and their own segments.

    Examples
    --------
    >>> people = pd.DataFrame({"spend": [10.5, 12.5, 50.5, 53.5, 57.5]})
    >>> fit = bs.Hierarchical(["spend"], "single", standardize=False).fit(people, k=2)
    >>> fit.tree[:, 2].round(1).tolist()  # the heights of the merges
    [2.0, 3.0, 4.0, 38.0]
    """

    model: "Hierarchical"
    merges: Array | None
    leaf_weights: Array | None
    leaf_segments: Array | None
    leaf_of: Array | None
    stray_points: Array | None
    stray_segments: Array | None

    @property
    def tree(self) -> Array:
        """The linkage matrix, shape (leaves - 1, 4), as `scipy.cluster.hierarchy.dendrogram` takes it."""
        if self.merges is None:
            raise DataError("This result was saved without its respondents, and so without its tree.")
        return self.merges.copy()

    @property
    def _title(self) -> str:
        return f"Hierarchical ({self.model.linkage} linkage, {self.model.distance} distance)"

    def _assign(self, points: Points) -> Array:
        """Answers that are in the tree keep their segment, and others go to the nearest."""
        membership = super()._assign(points)
        if self.stray_points is None or self.stray_segments is None or not len(self.stray_points):
            return membership
        from scipy.spatial import KDTree

        tolerance = _SAME_ANSWER * np.sqrt(self.total.min() / self.n_respondents)
        strays = KDTree(self.stray_points)
        distance, stray = strays.query(_with_gaps_marked(points), p=np.inf, distance_upper_bound=tolerance)
        is_stray = distance < tolerance
        membership[is_stray] = np.eye(self.k)[self.stray_segments[stray[is_stray]]]
        return membership

    def _to_save(self, respondents: bool) -> Self:
        saved = super()._to_save(respondents)
        if respondents or self.study is None:
            return saved
        # Only their own answers could tell the strays from their neighbours, and such a file holds nobody's.
        by_means = DistanceFit._assign(self, points := self._points(self.study.keeping()))
        moves = (by_means.argmax(axis=1) != self._assigned) & points.presence.any(axis=1)
        if not (moved := people_in(self.study) @ moves):
            return saved
        remedy = keyword("linkage", "ward") if self.model.reassign else keyword("reassign", True)
        notice = Notice(
            "tree_not_saved",
            "A file without respondents places everyone by the nearest mean, which gives ",
            Count(round(moved), "respondent"),
            f" of the fit another segment than the tree did. For the same segments everywhere, use {remedy}.",
            severity="serious",
        )
        issue([notice])
        return replace(saved, warnings=(notice, *saved.warnings))

    def _without_respondents(self) -> Self:
        return replace(
            super()._without_respondents(),
            merges=None,
            leaf_weights=None,
            leaf_segments=None,
            leaf_of=None,
            stray_points=None,
            stray_segments=None,
        )


@dataclass(frozen=True)
class Hierarchical(DistanceMethod[HierarchicalFit], kind="hierarchical"):
    """A tree of merges, cut into k segments.

    Past 5,000 distinct patterns of answers, the tree is grown on a sample of that many, and the other
    respondents join the segment with the nearest mean. `starts` and `seed` have no effect.

    Parameters
    ----------
    columns : sequence of str
        Numeric, rating or nominal columns, with or without gaps. Each is read as `column_types` says.
    linkage : {"ward", "average", "complete", "single", "weighted"}
        How far apart two groups are. The last is McQuitty's.
    distance : {"euclidean", "manhattan", "gower", "jaccard"}
        How far apart two respondents are.
    standardize : bool
        Whether each column gets unit variance.
    reassign : bool
        Whether everyone joins the branch with the nearest mean, as new respondents do. Only then does a model
        that is saved without its respondents give them all the same segments. By default they stay in their branch.
    types, categorical, id, weights, frequency, strata, clusters, missing, layouts
        As for `KCentroids`. A weight of 2 acts as two respondents.

    References
    ----------
    Ward, J. H. (1963). Hierarchical grouping to optimize an objective function. *Journal of the American
    Statistical Association*, 58(301).

    Lance, G. N. and Williams, W. T. (1967). A general theory of classificatory sorting strategies: 1.
    Hierarchical systems. *The Computer Journal*, 9(4).

    Examples
    --------
    >>> people = pd.DataFrame({"spend": [10.5, 12.5, 50.5, 53.5, 57.5]})
    >>> bs.Hierarchical(["spend"]).fit(people, k=2).labels.tolist()
    [2, 2, 1, 1, 1]
    """

    linkage: str = "ward"
    distance: str = "euclidean"
    standardize: bool = True
    reassign: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.linkage, "linkage", LINKAGES)
        one_of(self.distance, "distance", DISTANCES)

    def encode(self, study: Study) -> DistanceSample:
        return DistanceSample.encode(study, self.columns, self.distance, self.standardize)

    def solve(
        self, sample: DistanceSample, ks: Sequence[int], starts: int | None, seed: int
    ) -> Iterator[HierarchicalFit]:
        tree = Dendrogram.grow(sample.points, sample.weights, self.linkage, MATRIX_ROWS)
        leaf_of_pattern = np.full(len(sample), -1)
        leaf_of_pattern[tree.rows] = np.arange(len(tree.rows))
        notices = []
        if len(sample) > MATRIX_ROWS:
            text = (
                f"The tree was grown on a sample of {MATRIX_ROWS:,} of the {len(sample):,} distinct patterns of "
                "answers. The others joined the nearest segment."
            )
            notices.append(Notice("tree_from_sample", text, severity="info"))
        for k in ks:
            centres, labels = tree.segments(sample.points, k, self.reassign)
            order = by_size(labels, sample.weights, k)
            centres = centres[order]
            labels = order.argsort()[labels]
            is_stray = labels != nearest_labels(sample.points, centres)
            yield distance_fit(
                HierarchicalFit,
                sample,
                centres,
                np.eye(k)[labels],
                model=self,
                warnings=tuple(notices),
                merges=tree.merges,
                leaf_weights=tree.weights,
                leaf_segments=order.argsort()[cut(tree.merges, k)],
                leaf_of=sample.by_respondent(leaf_of_pattern, -1),
                stray_points=_with_gaps_marked(sample.points.take(is_stray)),
                stray_segments=labels[is_stray],
            )

    def partitions(
        self, sample: DistanceSample, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Array:
        """Seeds have no effect, so without `weights` one tree serves every run."""
        if weights is None:
            weights = sample.weights[None]
        labels = np.empty((len(ks), len(weights), len(sample)), np.int8)
        with Progress("Growing trees", len(weights)) as progress:
            for run, run_weights in enumerate(weights):
                tree = Dendrogram.grow(sample.points, run_weights, self.linkage, MATRIX_ROWS)
                for position, k in enumerate(ks):
                    _, labels[position, run] = tree.segments(sample.points, k, self.reassign)
                progress.advance()
        return np.broadcast_to(labels, (len(ks), len(seeds), len(sample)))


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """The linkage matrix `merges`, whose leaves are some `rows` of the points and stand for `weights`."""

    merges: Array
    rows: Array
    weights: Array

    @classmethod
    def grow(cls, points: Points, weights: Array, linkage: str, most_leaves: int) -> Self:
        rows, factors = priority_sample(weights, most_leaves)
        weights = weights[rows] * factors
        return cls(agglomerate(points.take(rows).pairwise(), weights, linkage), rows, weights)

    def centres(self, points: Points, k: int) -> tuple[Array, Array]:
        """The means of the leaves when the tree is cut into `k` groups, and each leaf's group."""
        leaf_labels = cut(self.merges, k)
        return points.take(self.rows).centres(leaf_labels, self.weights, k), leaf_labels

    def segments(self, points: Points, k: int, reassign: bool) -> tuple[Array, Array]:
        """The same means, and every point's group: the nearest or, unless we `reassign`, a leaf's own."""
        centres, leaf_labels = self.centres(points, min(k, len(self.rows)))
        labels = nearest_labels(points, centres)
        # A mean that is nobody's nearest, as of a ring around another group, would leave its segment empty.
        if not reassign or len(np.unique(labels[self.rows])) < len(centres):
            labels[self.rows] = leaf_labels
        return centres, labels


def _with_gaps_marked(points: Points) -> Array:
    """The values, with a gap unlike any answer."""
    return points.filled(np.array(_GAP))
