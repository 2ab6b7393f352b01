"""Agglomerative clustering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.options import one_of
from bayesseg.base.progress import Progress
from bayesseg.clustering.fit import DistanceFit, by_size
from bayesseg.clustering.linkage import LINKAGES, agglomerate, cut
from bayesseg.clustering.lloyd import nearest
from bayesseg.clustering.method import DistanceMethod
from bayesseg.clustering.points import DISTANCES, MATRIX_ROWS, Points
from bayesseg.clustering.sample import Sample
from bayesseg.data.study import Study
from bayesseg.stats.sampling import priority_sample


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HierarchicalFit(DistanceFit, kind="hierarchical_fit"):
    """The result of `Hierarchical.fit`. The tree's leaves are distinct patterns of answers.

    Attributes
    ----------
    leaf_weights, leaf_segments
        The weight that each leaf stands for, and the position of its segment.
    leaf_of
        Each respondent's leaf, or -1 if they are not in the tree.
    stray_points, stray_segments
        The leaves that lie nearer to another segment's centre than to their own.
    """

    merges: Array | None
    leaf_weights: Array | None
    leaf_segments: Array | None
    leaf_of: Array | None
    stray_points: Array | None
    stray_segments: Array | None

    @property
    def title(self) -> str:
        return f"Hierarchical ({self.model.linkage} linkage, {self.model.distance} distance)"

    @property
    def tree(self) -> Array:
        """The linkage matrix, as `scipy.cluster.hierarchy.dendrogram` takes it."""
        if self.merges is None:
            raise DataError("This result was saved without its respondents, and so without its tree.")
        return self.merges.copy()

    def assign(self, points: Points) -> Array:
        """Answers that are in the tree keep their segment, and others go to the nearest."""
        membership = super().assign(points)
        if self.stray_points is not None and self.stray_segments is not None and len(self.stray_points):
            from scipy.spatial import KDTree

            reach = 1e-5 * np.sqrt(self.total.min() / self.n_respondents)
            gap, stray = KDTree(self.stray_points).query(
                _marked(points), p=np.inf, distance_upper_bound=reach
            )
            membership[gap < reach] = np.eye(self.k)[self.stray_segments[stray[gap < reach]]]
        return membership

    def _without_respondents(self) -> Self:
        personal = ("merges", "leaf_weights", "leaf_segments", "leaf_of", "stray_points", "stray_segments")
        blanks: dict[str, Any] = dict.fromkeys(personal)
        return replace(super()._without_respondents(), **blanks)


@dataclass(frozen=True)
class Hierarchical(DistanceMethod[HierarchicalFit], kind="hierarchical"):
    """A tree of merges, cut into k segments.

    Past 5,000 distinct patterns of answers, the tree is grown on a sample of that many, and the other
    respondents join the segment with the nearest mean. `starts` and `seed` have no effect.

    Parameters
    ----------
    columns, distance, standardize
        As for `KCentroids`.
    linkage
        ``"ward"``, ``"average"``, ``"complete"``, ``"single"`` or ``"weighted"`` (McQuitty).
    categorical, id, weights, frequency, missing
        As for `LatentClass`.
    """

    linkage: str = "ward"
    distance: str = "euclidean"
    standardize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.linkage, "linkage", LINKAGES)
        one_of(self.distance, "distance", DISTANCES)

    def encode(self, study: Study) -> Sample:
        return Sample.encode(study, self.columns, self.distance, self.standardize)

    def solve(
        self, sample: Sample, ks: Sequence[int], starts: int | None, seed: int
    ) -> Iterator[HierarchicalFit]:
        tree = Dendrogram.grow(sample.points, sample.weights, self.linkage, MATRIX_ROWS)
        leaf = np.full(len(sample), -1)
        leaf[tree.rows] = np.arange(len(tree.rows))
        note = (
            f"The tree was grown on a sample of {MATRIX_ROWS:,} of the {len(sample):,} distinct patterns of "
            "answers. The others joined the nearest segment."
        )
        for k in ks:
            centres, labels = tree.segments(sample.points, k)
            order = by_size(labels, sample.weights, k)
            centres, labels = centres[order], order.argsort()[labels]
            strays = labels != nearest(sample.points, centres[None])[0][0]
            yield HierarchicalFit.of(
                sample,
                centres,
                np.eye(k)[labels],
                model=self,
                warnings=(note,) * (len(sample) > MATRIX_ROWS),
                merges=tree.merges,
                leaf_weights=tree.weights,
                leaf_segments=labels[tree.rows],
                leaf_of=sample.by_respondent(leaf, -1),
                stray_points=_marked(sample.points.take(strays)),
                stray_segments=labels[strays],
            )

    def partitions(
        self, sample: Sample, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Array:
        batch = sample.weights[None] if weights is None else weights
        found = np.empty((len(ks), len(batch), len(sample)), np.int8)
        with Progress("Growing trees", len(batch)) as progress:
            for run, own in enumerate(batch):
                tree = Dendrogram.grow(sample.points, own, self.linkage, MATRIX_ROWS)
                found[:, run] = [tree.segments(sample.points, k)[1] for k in ks]
                progress.advance()
        return np.broadcast_to(found, (len(ks), len(seeds), len(sample)))


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """A tree over some `rows` of the points, which stand for `weights`."""

    merges: Array
    rows: Array
    weights: Array

    @classmethod
    def grow(cls, points: Points, weights: Array, linkage: str, most: int) -> Self:
        rows, factors = priority_sample(weights, most)
        weights = weights[rows] * factors
        return cls(agglomerate(points.take(rows).pairwise(), weights, linkage), rows, weights)

    def segments(self, points: Points, k: int) -> tuple[Array, Array]:
        """The means of `k` groups of leaves, and every point's group."""
        k = min(k, len(self.rows))
        leaves = cut(self.merges, k)
        centres = points.take(self.rows).centres(leaves, self.weights, k)
        labels = nearest(points, centres[None])[0][0]
        labels[self.rows] = leaves
        return centres, labels


def _marked(points: Points) -> Array:
    """The values, with a gap unlike any answer."""
    return points.filled(np.array(1e150))
