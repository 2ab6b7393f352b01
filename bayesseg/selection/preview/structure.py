"""Natural, reproducible or constructive (Dolnicar and Leisch 2010), judged against data without segments.

``python -m benchmarks.selection structure`` checks the thresholds on noise, clouds and separated segments.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.clustering import quality
from bayesseg.clustering.kcentroids import KCentroids, KCentroidsFit
from bayesseg.clustering.method import Prepared
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import Candidates, unskewed
from bayesseg.selection.preview import copies
from bayesseg.selection.preview.hopkins import hopkins
from bayesseg.selection.variables.bic import shows_segments
from bayesseg.stats.agreement import adjusted_rand, cross_table

# How much work is done: copies of each kind, bootstrap samples, and starts of k-means.
_COPIES = 3
_BOOTSTRAPS = 12
_BOOTSTRAPS_OF_A_COPY = 5
_STARTS = 10
_STARTS_PER_BOOTSTRAP = 3
# About the standard deviation of a nominal column in `KCentroids`, unstandardised. The others are scaled to it.
_NOMINAL_SD = 0.6
# A number that this share of the respondents gave is a heap.
_HEAP = 0.1

# Natural segments reach this stability and silhouette.
_NATURAL_STABILITY = 0.85
_NATURAL_SILHOUETTE = 0.25
# They beat a cloud's silhouette widely, or narrowly if latent classes also beat a cloud's likelihood.
_WIDE_MARGIN = 0.1
_NARROW_MARGIN = 0.015
# Reproducible ones reach this stability, and close this much of the gap between shuffled data's and 1.
_REPRODUCIBLE_STABILITY = 0.6
_GAP_CLOSED = 0.4


@dataclass(frozen=True)
class StructureVerdict:
    """`table` has the measures by k, and `k` is the row that `kind` rests on."""

    kind: str
    k: int
    table: pd.DataFrame
    hopkins: float
    p_value: float


def judge_structure(
    association: Association, segment_counts: Sequence[int], rng: np.random.Generator
) -> StructureVerdict:
    """Run k-means on the data and on copies of it without segments, and compare them."""
    candidates = association.candidates
    values = candidates.values.copy()
    for column, labels in zip(values, candidates.labels, strict=True):
        if labels is None:
            answered = ~np.isnan(column)
            column[answered] = unskewed(column[answered])
    real = _KMeansRuns(values, candidates, rng)
    ks = [k for k in segment_counts if k <= real.prepared.largest_k] or [2]
    table = pd.DataFrame(index=pd.Index(ks, name="k"))
    with Progress("Looking for structure") as progress:
        table["silhouette"] = real.silhouettes(ks)
        table["stability"] = real.stability(ks, _BOOTSTRAPS)
        of_clouds = []
        of_shuffled = []
        for cloud in copies.clouds(values, association, _COPIES, rng):
            of_clouds.append(_KMeansRuns(cloud, candidates, rng).silhouettes(ks))
            shuffled = _KMeansRuns(copies.shuffled(values, rng), candidates, rng)
            of_shuffled.append(shuffled.stability(ks, _BOOTSTRAPS_OF_A_COPY))
            progress.advance(0)
        table["cloud_silhouette"] = np.max(of_clouds, axis=0)
        table["shuffled_stability"] = np.mean(of_shuffled, axis=0)
        statistic, p_value = hopkins(real.prepared.sample.points.take(real.pattern), rng)

    related = quality.columns_are_related(real.prepared.sample)
    natural = _is_natural(table, real, related, association, rng)
    reproducible = _is_reproducible(table) & related
    if natural.any():
        return StructureVerdict("natural", int(table.silhouette[natural].idxmax()), table, statistic, p_value)
    if reproducible.any():
        most_stable = int(table.stability[reproducible].idxmax())
        return StructureVerdict("reproducible", most_stable, table, statistic, p_value)
    return StructureVerdict("constructive", ks[0], table, statistic, p_value)


def _is_natural(
    table: pd.DataFrame,
    real: "_KMeansRuns",
    related: bool,
    association: Association,
    rng: np.random.Generator,
) -> pd.Series:
    """By k, whether the segments are stable, and further apart than the slices of one cloud would be."""
    natural = (table.stability >= _NATURAL_STABILITY) & (table.silhouette >= _NATURAL_SILHOUETTE)
    # The copies keep each column's answers, so they cannot be beaten on groups that lie within one column.
    if any(real.splits_a_column(k) for k in table.index):
        return natural
    margin = table.silhouette - table.cloud_silhouette
    natural &= related & (margin > _NARROW_MARGIN)
    widely = margin > _WIDE_MARGIN + 1 / np.sqrt(association.candidates.n)
    if natural.any() and not (natural & widely).any():
        natural &= shows_segments(association, [1, *table.index], rng)
    return natural


def _is_reproducible(table: pd.DataFrame) -> pd.Series:
    """By k, whether the segments are clearly more stable than those of shuffled data."""
    lead = table.stability - table.shuffled_stability
    return (lead > _GAP_CLOSED * (1 - table.shuffled_stability)) & (
        table.stability >= _REPRODUCIBLE_STABILITY
    )


class _KMeansRuns:
    """k-means on standardised `values`, which have shape (columns, respondents)."""

    def __init__(self, values: Array, candidates: Candidates, rng: np.random.Generator) -> None:
        self._values = values
        self._candidates = candidates
        self._rng = rng
        self._labels: dict[int, Array] = {}

    @cached_property
    def prepared(self) -> Prepared[KCentroidsFit]:
        from_zero = self._values - np.nanmin(self._values, axis=1, keepdims=True)
        # A rare tick counts as a common one does: standardised, it would make a segment of its own.
        is_binary = [len(counts) == 2 for counts in self._candidates.counts]
        sd = np.where(is_binary, np.nanmax(from_zero, axis=1) / 2, np.nanstd(from_zero, axis=1))
        frame = pd.DataFrame(from_zero.T * (_NOMINAL_SD / sd))
        nominal = np.flatnonzero(~self._candidates.ordered).tolist()
        no_missing_codes = dict.fromkeys(frame.columns, ())
        k_means = KCentroids(list(frame), standardize=False, categorical=nominal, missing=no_missing_codes)
        return k_means.prepare(frame)

    @property
    def pattern(self) -> Array:
        """The distinct point of each respondent who has one."""
        return self.prepared.pattern[self.prepared.pattern >= 0]

    def silhouettes(self, ks: Sequence[int]) -> list[float]:
        """The mean silhouette at each k. The partitions are kept for `splits_a_column`."""
        partitions = self._partitions(ks, 1, None, _STARTS)
        self._labels = {k: runs[0] for k, runs in zip(ks, partitions, strict=True)}
        return quality.silhouettes(self.prepared.sample, list(self._labels.values()))

    def stability(self, ks: Sequence[int], n_bootstraps: int) -> list[float]:
        """At each k, the mean adjusted Rand index between the partitions of bootstrap samples."""
        weights = self.prepared.sample.weights
        resampled = self._rng.multinomial(round(weights.sum()), weights / weights.sum(), n_bootstraps)
        means = []
        for runs in self._partitions(ks, n_bootstraps, resampled.astype(float), _STARTS_PER_BOOTSTRAP):
            indices = [adjusted_rand(cross_table(a, b, weights)) for a, b in itertools.combinations(runs, 2)]
            means.append(float(np.mean(indices)))
        return means

    def splits_a_column(self, k: int) -> bool:
        """Whether one column has gaps of its own between the segments, which shuffling would not remove."""
        sample = self.prepared.sample
        within, total = quality.sums_of_squares(sample, self._labels[k])
        # A heap, such as the zeros of an amount, is the shape of an answer and no group.
        largest_tie = np.array([np.bincount(ranks + 1, sample.counts)[1:].max() for ranks in sample.ranks])
        is_smooth = largest_tie[sample.points.owner] < _HEAP * sample.counts.sum()
        return quality.splits_a_column(sample, within, np.where(is_smooth, total, 0), k)

    def _partitions(self, ks: Sequence[int], n_runs: int, weights: Array | None, starts: int) -> list[Array]:
        """For each k, labels of shape (runs, points)."""
        feasible = [min(k, self.prepared.largest_k) for k in ks]
        return self.prepared.partitions(feasible, self._rng.integers(2**62, size=n_runs), weights, starts)
