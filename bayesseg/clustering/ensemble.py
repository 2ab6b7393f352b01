"""Cluster ensembles: a consensus over many solutions."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array
from bayesseg.base.limits import FEWEST_PEOPLE
from bayesseg.base.notice import Notice
from bayesseg.base.options import one_of
from bayesseg.base.progress import Progress
from bayesseg.base.remedies import keyword
from bayesseg.clustering.combined import CombinedFit, combine
from bayesseg.clustering.consensus import Consensus, coassociation
from bayesseg.clustering.fit import DistanceFit, distance_fit
from bayesseg.clustering.hierarchical import Dendrogram
from bayesseg.clustering.lloyd import Lloyd, nearest, nearest_labels
from bayesseg.clustering.method import DistanceMethod
from bayesseg.clustering.points import DISTANCES, Points
from bayesseg.clustering.sample import DistanceSample
from bayesseg.data.study import Study
from bayesseg.results.disclosure import refusal
from bayesseg.results.search import Search
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.sampling import priority_sample

# Solutions come in rounds, each with its own number of groups: some runs of k-means, and a cut of each tree.
# `benchmarks/clustering_recovery.py` checks how well this recipe recovers known segments.
_SOLUTIONS = 70
_KMEANS_RUNS = 4
_LINKAGES = ("ward", "average", "complete")
_MOST_GROUPS = 30
_GROUPS_OF_ONE_ROUND = 10
# The solutions should differ, so k-means stops early.
_KMEANS_TOLERANCE = 1e-2
# These bound the time and the memory.
_MOST_SOLUTIONS = 1_000
_KMEANS_ROWS, _TREE_ROWS = 5_000, 1_000
# Centres on fewer than `FEWEST_PEOPLE` are dropped, so that none is an outlier or gives anyone's answers away.
# A study of fewer respondents than this has none to spare, and keeps them. However small, it gets this many groups.
_TINY_STUDY, _GROUPS_OF_A_TINY_STUDY = 30, 8
# Halfway between perfect agreement and the 0.5 or so that pure noise gives.
_REPRODUCIBLE = 0.75


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EnsembleFit(DistanceFit, kind="ensemble_fit"):
    """The result of `Ensemble.fit`. Membership is how often the solutions put a person with each segment.

    It has the `centroids`, `distances` and `summary` of `KCentroidsFit`, with each segment's mean as its centre.

    Attributes
    ----------
    model : Ensemble
        The specification that was fitted.
    reproducibility : float
        From 0 (chance) to 1: Cohen's kappa between the segments of two halves of the solutions.
    solution_sizes : ndarray of int, shape (solutions,)
        The number of groups in each solution.
    solution_centres : ndarray, shape (groups, features)
        Every solution's centres, end to end.
    votes : ndarray, shape (groups, segments)
        The share of each segment's core that is in each group.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(100, 2))
    >>> people = pd.DataFrame(noise + np.repeat([[0], [9]], [80, 20], axis=0), columns=["x", "y"])
    >>> bs.Ensemble(["x", "y"]).fit(people, k=2).reproducibility > 0.9
    True
    """

    model: "Ensemble"
    reproducibility: float
    solution_centres: Array
    solution_sizes: Array
    votes: Array

    @property
    def _title(self) -> str:
        return f"Ensemble of {len(self.solution_sizes)} solutions, reproducibility {self.reproducibility:.2f}"

    def _assign(self, points: Points) -> Array:
        centres = np.split(self.solution_centres, np.cumsum(self.solution_sizes)[:-1])
        return coassociation(_solution_labels(points, centres), self.solution_sizes, self.votes)

    def _to_save(self, respondents: bool) -> Self:
        if not respondents and self.n_respondents < _TINY_STUDY:
            cause = f"In a study of under {_TINY_STUDY}, some of an ensemble's centres are single respondents"
            raise refusal(cause, "Use k-means.")
        return super()._to_save(respondents)


@dataclass(frozen=True)
class Ensemble(DistanceMethod[EnsembleFit], kind="ensemble"):
    """The consensus of 70 k-means and hierarchical solutions with 2 to 30 groups.

    It finds segments of unequal size better than k-means does. `starts` sets the number of solutions.

    Parameters
    ----------
    columns : sequence of str
        Numeric, rating or nominal columns, with or without gaps. Each is read as `column_types` says.
    distance : {"euclidean", "manhattan", "gower", "jaccard"}
        How far apart two respondents are.
    standardize : bool
        Whether each column gets unit variance.
    types, categorical, id, weights, frequency, strata, clusters, missing, layouts
        As for `KCentroids`.

    References
    ----------
    Fred, A. L. N. and Jain, A. K. (2005). Combining multiple clusterings using evidence accumulation. *IEEE
    Transactions on Pattern Analysis and Machine Intelligence*, 27(6).

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(100, 2))
    >>> people = pd.DataFrame(noise + np.repeat([[0], [9]], [80, 20], axis=0), columns=["x", "y"])
    >>> bs.Ensemble(["x", "y"]).fit(people, k=2).sizes.tolist()
    [0.8, 0.2]
    """

    _measures: ClassVar[tuple[str, ...]] = (*DistanceMethod._measures, "reproducibility")

    distance: str = "euclidean"
    standardize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.distance, "distance", DISTANCES)

    @staticmethod
    def combine(results: Iterable[Segmentation] | Search[Segmentation], *, k: int) -> CombinedFit:
        """The consensus of results that you already have.

        Parameters
        ----------
        results : iterable of Segmentation, or Search
            Two or more, from any methods, for the same respondents. A search gives all its fits.
        k : int
            The number of segments.

        Returns
        -------
        Segmentation
            It has a `reproducibility`, as `EnsembleFit` does, and keeps the results as its `sources`.

        Examples
        --------
        >>> people = pd.DataFrame({"spend": [10.5, 12.5, 50.5, 53.5, 57.5]})
        >>> results = [bs.KCentroids(["spend"]).fit(people, k=3), bs.Hierarchical(["spend"]).fit(people, k=2)]
        >>> bs.Ensemble.combine(results, k=2).labels.tolist()
        [2, 2, 1, 1, 1]
        """
        return combine(results.fits.values() if isinstance(results, Search) else results, k)

    def encode(self, study: Study) -> DistanceSample:
        return DistanceSample.encode(study, self.columns, self.distance, self.standardize)

    def solve(
        self, sample: DistanceSample, ks: Sequence[int], starts: int | None, seed: int
    ) -> Iterator[EnsembleFit]:
        n_solutions = starts or _SOLUTIONS
        limits.check(n_solutions, _MOST_SOLUTIONS, "Solutions in an ensemble", f"Lower {keyword('starts')}.")
        solutions = _solutions(sample, sample.weights, n_solutions, seed)
        consensus = _consensus(sample.points, solutions, sample.weights)
        for k, reproducibility in zip(ks, consensus.reproducibility(ks), strict=True):
            votes = consensus.votes(k)
            membership = coassociation(consensus.solutions, consensus.sizes, votes)
            notices = []
            if reproducibility < _REPRODUCIBLE:
                text = (
                    f"Two halves of the ensemble agree poorly on {k} segments (reproducibility "
                    f"{reproducibility:.2f}). Try another k, or check the columns."
                )
                notices.append(Notice("ensemble_disagrees", text))
            yield distance_fit(
                EnsembleFit,
                sample,
                sample.points.centres(membership.argmax(axis=1), sample.weights, k),
                membership,
                model=self,
                warnings=tuple(notices),
                reproducibility=reproducibility,
                solution_centres=np.concatenate(solutions),
                solution_sizes=consensus.sizes,
                votes=votes,
            )

    def partitions(
        self, sample: DistanceSample, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Array:
        """A run is a whole ensemble, whatever `starts` is."""
        labels = np.empty((len(ks), len(seeds), len(sample)), np.int8)
        with Progress("Running ensembles", len(seeds)) as progress:
            for run, seed in enumerate(seeds):
                run_weights = sample.weights if weights is None else weights[run]
                solutions = _solutions(sample, run_weights, _SOLUTIONS, seed)
                consensus = _consensus(sample.points, solutions, run_weights)
                labels[:, run] = [consensus.labels(k) for k in ks]
                progress.advance()
        return labels


def _solutions(sample: DistanceSample, weights: Array, n_solutions: int, seed: int) -> list[Array]:
    """The centres of each solution, shape (groups, features)."""
    rng = np.random.default_rng(seed)
    rows, factors = priority_sample(weights, _KMEANS_ROWS)
    points = sample.points.take(rows)
    weights = weights[rows] * factors
    lloyd = Lloyd(points.coarse())
    run_weights = weights[None].astype(lloyd.points.values.dtype).repeat(_KMEANS_RUNS, axis=0)
    linkages = _LINKAGES[: max(n_solutions - _KMEANS_RUNS, 0)]
    trees = [Dendrogram.grow(points, weights, linkage, _TREE_ROWS) for linkage in linkages]
    n_respondents = sample.counts.sum()
    solutions = []
    for k in _group_counts(n_solutions, len(rows), int(n_respondents)):
        start = lloyd.kmeans_plus_plus(run_weights, rng.random((_KMEANS_RUNS, k, 1)))
        kmeans_centres, _ = lloyd.converge(start, run_weights, _KMEANS_TOLERANCE)
        cuts = [tree.centres(points, k) for tree in trees]
        this_round = np.array([*kmeans_centres.astype(float), *(centres for centres, _ in cuts)])
        round_labels, _ = nearest(lloyd.points, this_round)
        members = np.array([np.bincount(labels, sample.counts[rows], k) for labels in round_labels])
        # A branch of one leaf may be the nearest centre for many, and is that leaf's answers still.
        for run, (tree, (_, leaf_labels)) in enumerate(zip(trees, cuts, strict=True), _KMEANS_RUNS):
            members[run] = np.minimum(
                members[run], np.bincount(leaf_labels, sample.counts[rows][tree.rows], k)
            )
        for centres, has_members in zip(this_round, members >= FEWEST_PEOPLE, strict=True):
            can_drop = has_members.any() and n_respondents >= _TINY_STUDY
            solutions.append(centres[has_members] if can_drop else centres)
    return solutions[:n_solutions]


def _group_counts(n_solutions: int, n_patterns: int, n_respondents: int) -> list[int]:
    """The number of groups in each round: from 2 up to as many as the data can fill, in equal steps."""
    well_filled = max(n_respondents // (2 * FEWEST_PEOPLE), _GROUPS_OF_A_TINY_STUDY)
    most = min(_MOST_GROUPS, n_patterns, well_filled)
    n_rounds = math.ceil(n_solutions / (_KMEANS_RUNS + len(_LINKAGES)))
    if n_rounds == 1:
        return [min(most, _GROUPS_OF_ONE_ROUND)]
    return np.linspace(2, most, n_rounds).round().astype(int).clip(max=most).tolist()


def _consensus(points: Points, solutions: Sequence[Array], weights: Array) -> Consensus:
    sizes = np.array([len(centres) for centres in solutions])
    return Consensus.of(_solution_labels(points, solutions), sizes, weights)


def _solution_labels(points: Points, solutions: Sequence[Array]) -> Array:
    """Each point's nearest centre in each solution, shape (solutions, points)."""
    return np.array([nearest_labels(points, centres) for centres in solutions])
