"""A consensus over many solutions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array
from bayesseg.base.options import one_of
from bayesseg.base.progress import Progress
from bayesseg.clustering.combined import CombinedFit, combine
from bayesseg.clustering.consensus import Consensus, agreement
from bayesseg.clustering.fit import DistanceFit
from bayesseg.clustering.hierarchical import Dendrogram
from bayesseg.clustering.linkage import cut
from bayesseg.clustering.lloyd import Lloyd, nearest
from bayesseg.clustering.method import DistanceMethod
from bayesseg.clustering.points import DISTANCES, Points
from bayesseg.clustering.sample import Sample
from bayesseg.data.study import Study
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.sampling import priority_sample

SOLUTIONS, MOST_SOLUTIONS = 70, 1_000
_METHODS = ("mean", "mean", "mean", "mean", "ward", "average", "complete")
_CENTROID_ROWS, _TREE_ROWS = 5_000, 1_000
# No centre rests on fewer respondents, so that none is an outlier or gives anyone's answers away.
_FEWEST = 3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EnsembleFit(DistanceFit, kind="ensemble_fit"):
    """The result of `Ensemble.fit`. Membership is how often the solutions put a person with each segment.

    Attributes
    ----------
    reproducibility
        From 0 (chance) to 1: how far two halves of the solutions lead to the same segments.
    solution_centres, solution_sizes, votes
        Every solution's centres end to end, how many each has, and each centre's tie to each segment.
    """

    measures: ClassVar[tuple[str, ...]] = (*DistanceFit.measures, "reproducibility")

    reproducibility: float
    solution_centres: Array
    solution_sizes: Array
    votes: Array

    @property
    def title(self) -> str:
        return f"Ensemble of {len(self.solution_sizes)} solutions, reproducibility {self.reproducibility:.2f}"

    def assign(self, points: Points) -> Array:
        solutions = _labels(points, np.split(self.solution_centres, np.cumsum(self.solution_sizes)[:-1]))
        return agreement(solutions, self.solution_sizes, self.votes)


@dataclass(frozen=True)
class Ensemble(DistanceMethod[EnsembleFit], kind="ensemble"):
    """The consensus of 70 k-means and hierarchical solutions with 2 to 30 groups.

    It finds segments of unequal size better than k-means does. `starts` sets the number of solutions.

    Parameters
    ----------
    columns, distance, standardize
        As for `KCentroids`.
    categorical, id, weights, frequency, missing
        As for `LatentClass`.
    """

    distance: str = "euclidean"
    standardize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.distance, "distance", DISTANCES)

    @staticmethod
    def combine(results: Iterable[Segmentation], *, k: int) -> CombinedFit:
        """The consensus in `k` segments of results, from any methods, for the same respondents."""
        return combine(results, k)

    def encode(self, study: Study) -> Sample:
        return Sample.encode(study, self.columns, self.distance, self.standardize)

    def solve(
        self, sample: Sample, ks: Sequence[int], starts: int | None, seed: int
    ) -> Iterator[EnsembleFit]:
        limits.check(starts or 0, MOST_SOLUTIONS, "Solutions in an ensemble", "Lower starts=.")
        centres, consensus = _gather(sample, sample.weights, starts or SOLUTIONS, seed)
        for k, reproducibility in zip(ks, consensus.reproducibility(ks), strict=True):
            votes = consensus.votes(k)
            membership = agreement(consensus.solutions, consensus.sizes, votes)
            doubt = (
                f"Two halves of the ensemble agree poorly on {k} segments (reproducibility "
                f"{reproducibility:.2f}). Try another k, or check the columns."
            )
            yield EnsembleFit.of(
                sample,
                sample.points.centres(membership.argmax(axis=1), sample.weights, k),
                membership,
                model=self,
                warnings=(doubt,) * (reproducibility < 0.75),
                reproducibility=reproducibility,
                solution_centres=np.concatenate(centres),
                solution_sizes=consensus.sizes,
                votes=votes,
            )

    def partitions(
        self, sample: Sample, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Array:
        """A run is a whole ensemble, whatever `starts` is."""
        found = np.empty((len(ks), len(seeds), len(sample)), np.int8)
        with Progress("Running ensembles", len(seeds)) as progress:
            for run, seed in enumerate(seeds):
                consensus = _gather(
                    sample, sample.weights if weights is None else weights[run], SOLUTIONS, seed
                )[1]
                found[:, run] = [consensus.labels(k) for k in ks]
                progress.advance()
        return found


def _gather(sample: Sample, weights: Array, count: int, seed: int) -> tuple[list[Array], Consensus]:
    """The centres of `count` solutions, and their consensus."""
    rng = np.random.default_rng(seed)
    rows, factors = priority_sample(weights, _CENTROID_ROWS)
    points, own = sample.points.take(rows), weights[rows] * factors
    lloyd = Lloyd(points.coarse())
    batch = own[None].astype(lloyd.points.values.dtype)
    most = min(30, len(rows), max(int(sample.counts.sum()) // (2 * _FEWEST), 8))
    rounds = -(-count // len(_METHODS))
    groups = (
        np.linspace(2, most, rounds).round().astype(int).clip(max=most) if rounds > 1 else [min(most, 10)]
    )
    trees = {
        name: Dendrogram.grow(points, own, name, _TREE_ROWS)
        for name in _METHODS[:count]
        if name in _METHODS[4:]
    }
    solutions = []
    for k in groups:
        four = batch.repeat(4, axis=0)
        found = list(lloyd.settle(lloyd.start(four, rng.random((4, k, 1))), four, 1e-2)[0].astype(float))
        found += [points.take(t.rows).centres(cut(t.merges, k), t.weights, k) for t in trees.values()]
        for centres, labels in zip(found, nearest(lloyd.points, np.array(found))[0], strict=True):
            keep = np.bincount(labels, sample.counts[rows], k) >= _FEWEST
            solutions.append(centres[keep] if keep.any() and sample.counts.sum() >= 30 else centres)
    del solutions[count:]
    sizes = np.array([len(centres) for centres in solutions])
    return solutions, Consensus.of(_labels(sample.points, solutions), sizes, weights)


def _labels(points: Points, solutions: Sequence[Array]) -> Array:
    return np.concatenate([nearest(points, centres[None])[0] for centres in solutions])
