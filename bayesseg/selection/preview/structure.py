"""Natural, reproducible or constructive (Dolnicar and Leisch 2010), judged against data without segments."""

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

_COPIES = 3
# About the spread of a nominal column in `KCentroids`, unstandardised. The others are scaled to match it.
_NOMINAL_SPREAD = 0.6
_SAMPLES, _SAMPLES_OF_A_COPY, _STARTS = 12, 5, 3
# Natural segments reach this stability and silhouette.
_STABLE, _SEPARATED = 0.85, 0.25
# They beat a cloud's silhouette widely, or narrowly if latent classes also beat a cloud's likelihood.
_WIDELY, _NARROWLY = 0.1, 0.015
# Reproducible ones reach this stability, and close this much of the gap between shuffled data's and 1.
_REPRODUCED, _OVER_SHUFFLED = 0.6, 0.4


@dataclass(frozen=True)
class Structure:
    """`table` has the measures by k, and `k` is the row that the `verdict` rests on."""

    verdict: str
    k: int
    table: pd.DataFrame
    hopkins: float
    p_value: float


def judge(association: Association, counts: Sequence[int], rng: np.random.Generator) -> Structure:
    candidates = association.candidates
    values = candidates.values.copy()
    for own, labels in zip(values, candidates.labels, strict=True):
        if labels is None:
            own[~np.isnan(own)] = unskewed(own[~np.isnan(own)])
    real = _Partitions(values, candidates, rng)
    ks = [k for k in counts if k <= real.prepared.largest_k] or [2]
    with Progress("Looking for structure") as progress:
        table = pd.DataFrame({"silhouette": real.silhouettes(ks), "stability": real.stability(ks, _SAMPLES)})
        shuffled, cloudy = [], []
        for cloud in copies.clouds(values, association, _COPIES, rng):
            cloudy.append(_Partitions(cloud, candidates, rng).silhouettes(ks))
            copy = _Partitions(copies.shuffled(values, rng), candidates, rng)
            shuffled.append(copy.stability(ks, _SAMPLES_OF_A_COPY))
            progress.advance(0)
        statistic = hopkins(real.prepared.sample.points.take(real.pattern), rng)
    table = table.assign(
        cloud_silhouette=np.max(cloudy, axis=0), shuffled_stability=np.mean(shuffled, axis=0)
    )
    table.index = pd.Index(ks, name="k")
    return Structure(*_verdict(table, real, association, rng), table, *statistic)


def _verdict(
    table: pd.DataFrame, real: "_Partitions", association: Association, rng: np.random.Generator
) -> tuple[str, int]:
    related, n = quality.columns_are_related(real.prepared.sample), association.candidates.n
    natural = (table.stability >= _STABLE) & (table.silhouette >= _SEPARATED)
    if not any(real.splits_a_column(k) for k in table.index):
        margin = table.silhouette - table.cloud_silhouette
        natural &= related & (margin > _NARROWLY)
        if not (natural & (margin > _WIDELY + 1 / np.sqrt(n))).any():
            natural &= natural.any() and shows_segments(association, [1, *table.index], rng)
    if natural.any():
        return "natural", int(table.silhouette[natural].idxmax())
    lead = table.stability - table.shuffled_stability
    clear = (lead > _OVER_SHUFFLED * (1 - table.shuffled_stability)) & (table.stability >= _REPRODUCED)
    if related and clear.any():
        return "reproducible", int(table.stability[clear].idxmax())
    return "constructive", int(table.index[0])


class _Partitions:
    """k-means on standardised `values`, which are columns by respondents."""

    def __init__(self, values: Array, candidates: Candidates, rng: np.random.Generator) -> None:
        self._values, self._candidates, self._rng = values, candidates, rng
        self._labels: dict[int, Array] = {}

    @cached_property
    def prepared(self) -> Prepared[KCentroidsFit]:
        rise = self._values - np.nanmin(self._values, axis=1, keepdims=True)
        # A rare tick counts as a common one does: standardised, it would make a segment of its own.
        binary = [len(counts) == 2 for counts in self._candidates.counts]
        spread = np.where(binary, np.nanmax(rise, axis=1) / 2, np.nanstd(rise, axis=1))
        frame = pd.DataFrame(rise.T * (_NOMINAL_SPREAD / spread))
        nominal = np.flatnonzero(~self._candidates.ordered).tolist()
        trusted = dict.fromkeys(frame.columns, ())
        return KCentroids(list(frame), standardize=False, categorical=nominal, missing=trusted).prepare(frame)

    @property
    def pattern(self) -> Array:
        return self.prepared.pattern[self.prepared.pattern >= 0]

    def silhouettes(self, ks: Sequence[int]) -> list[float]:
        self._labels = {k: found[0] for k, found in zip(ks, self._runs(ks, 1, None, 10), strict=True)}
        return quality.silhouettes(self.prepared.sample, list(self._labels.values()))

    def stability(self, ks: Sequence[int], samples: int) -> list[float]:
        """The mean adjusted Rand index between the partitions of bootstrap samples."""
        weights = self.prepared.sample.weights
        draws = self._rng.multinomial(round(weights.sum()), weights / weights.sum(), samples).astype(float)
        return [
            float(
                np.mean(
                    [adjusted_rand(cross_table(a, b, weights)) for a, b in itertools.combinations(runs, 2)]
                )
            )
            for runs in self._runs(ks, samples, draws, _STARTS)
        ]

    def splits_a_column(self, k: int) -> bool:
        """Whether one column has gaps of its own between the segments, which shuffling would not remove."""
        sample = self.prepared.sample
        within, total = quality.sums_of_squares(sample, self._labels[k])
        # A heap, such as the zeros of an amount, is the shape of an answer and no group.
        heaped = np.array([np.bincount(ranks + 1, sample.counts)[1:].max() for ranks in sample.ranks])
        smooth = heaped[sample.points.owner] < 0.1 * sample.counts.sum()
        return quality.splits_a_column(sample, within, total * smooth, k)

    def _runs(self, ks: Sequence[int], runs: int, weights: Array | None, starts: int) -> list[Array]:
        feasible = [min(k, self.prepared.largest_k) for k in ks]
        return self.prepared.partitions(feasible, self._rng.integers(2**62, size=runs), weights, starts)
