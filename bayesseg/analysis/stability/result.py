"""Whether a segmentation comes back: from other starts, from other samples, and at the next k."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.analysis.stability.peaks import density_peaks
from bayesseg.analysis.stability.runs import Refittable, prepare
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import segment_counts, whole_number
from bayesseg.base.progress import Progress
from bayesseg.base.threads import threads
from bayesseg.clustering.variables import exact_weights
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.agreement import adjusted_rand, best_jaccard, cross_table
from bayesseg.stats.sampling import priority_sample

MOST_RUNS = 5_000
# A peak draws at least this share of the runs, and a single peak at least the second.
_PEAK, _SINGLE = 0.1, 2 / 3
_REPRODUCED = 0.75
_COMPARED_PATTERNS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Displayed):
    """The result of `stability`.

    Attributes
    ----------
    table
        By k. Across starts: the number of ``peaks``, the share of runs at the ``main_peak``, whether it is
        a ``single_peak``, its ``largest`` and ``second`` segment, and the ``seed`` of a run there. Across
        samples: the mean ``adjusted_rand`` and the ``weakest_segment``'s stability.
    single_peak_k
        The smallest k above 1 with a single peak, or None.
    best_k
        The smallest such k whose mean adjusted Rand is at least 0.75, or None.
    runs, peaks
        By k and seed, each run's ``largest``, ``second`` and ``peak``; by k and peak, its place and ``share``.
    bootstrap
        Pairs of samples by k: the adjusted Rand index.
    segments
        By k and segment of `fits`: ``size``; ``stability``, the mean Jaccard overlap with its likest segment
        in a sample; and ``continuity``, 1 if it comes from one segment of the k before and 0 if from all alike.
    flows
        The share (``size``) that goes from each ``segment`` at ``k`` to each ``next_segment`` at ``next_k``.
    fits
        The ordinary fit at each k.
    """

    table: pd.DataFrame
    single_peak_k: int | None
    best_k: int | None
    runs: pd.DataFrame
    peaks: pd.DataFrame
    bootstrap: pd.DataFrame
    segments: pd.DataFrame
    flows: pd.DataFrame
    fits: Mapping[int, Segmentation]
    warnings: tuple[str, ...]

    def _describe(self) -> Summary:
        if self.single_peak_k is None:
            heading = "No k has a single peak across starts."
        else:
            heading = f"The smallest k with a single peak across starts is {self.single_peak_k}. "
            heading += (
                "No such k holds up across bootstrap samples."
                if self.best_k is None
                else f"The smallest that also holds up across bootstrap samples is {self.best_k}."
            )
        return Summary(heading, self.table, self.warnings)


def stability(
    model: Any,
    data: Any = None,
    *,
    k: int | Iterable[int] | None = None,
    runs: int = 100,
    tasks: Any = None,
    samples: int | None = None,
    starts: int = 5,
    seed: int = 0,
) -> Stability:
    """Refit a model many times, and measure how much its segments change.

    Parameters
    ----------
    model
        Any specification, such as `KCentroids` or `LatentClass`.
    k
        The numbers of segments. `Chaid` takes none.
    runs
        Runs of one start each, for every k. ``model.fit(data, k=k, starts=1, seed=...)`` repeats one;
        for an `Ensemble`, leave out ``starts``.
    samples, starts
        Bootstrap samples (by default `runs`, up to 100), and the starts on each.
    seed
        The first run's seed. The others count on from it.
    """
    runs = whole_number(runs, "runs", 2, MOST_RUNS)
    samples = whole_number(min(runs, 100) if samples is None else samples, "samples", 2, MOST_RUNS)
    starts, seed = whole_number(starts, "starts", 1, 200), whole_number(seed, "seed", 0, 2**62)
    wanted = [] if k is None else segment_counts(k)
    with threads(), Progress("Measuring stability"):
        source = prepare(model, data, tasks)
        if (source.largest_k is None) != (k is None):
            raise DataError(
                "Give k, such as range(2, 9)." if k is None else "A tree sets its own k. Leave k out."
            )
        ks = [count for count in wanted if count <= (source.largest_k or 0)] or wanted[:1]
        fits = {fit.k: fit for fit in source.fits(ks, None, seed)}
        refits = _Refits(source, list(fits))
        seeds = seed + np.arange(runs)
        sizes, resampled = refits.across_starts(seeds), refits.across_samples(seed, samples, starts)
    notes = [*source.study.notes]
    if ks != wanted:
        notes.append(f"The analysis stopped at k={ks[-1]}: the answers allow no more segments.")
    issue(notes)
    return _summarise(refits, fits, seeds, sizes, resampled, tuple(notes))


@dataclass(frozen=True, eq=False)
class _Refits:
    source: Refittable
    ks: list[int]

    def across_starts(self, seeds: Array) -> Array:
        """k by runs by the shares of the two largest segments."""
        sizes = np.zeros((len(self.ks), len(seeds), 2))
        for some in self._batches(len(seeds)):
            for own, found in zip(sizes, self.source.partitions(self.ks, seeds[some], None, 1), strict=True):
                own[some] = [np.sort(np.bincount(labels, self.weights, 2))[:-3:-1] for labels in found]
        return sizes / self.weights.sum()

    def across_samples(self, seed: int, samples: int, starts: int) -> Array:
        """k by bootstrap samples by `compared` patterns: the segments."""
        pattern, weight, count = self._people
        rng, drawn = np.random.default_rng([seed, 1]), max(round(count.sum()), 1)
        seeds, parts = rng.integers(2**62, size=samples), []
        for some in self._batches(samples):
            draws = (rng.multinomial(drawn, count / count.sum()) for _ in seeds[some])
            weights = np.array([np.bincount(pattern, weight * times) for times in draws])
            found = self.source.partitions(self.ks, seeds[some], weights, starts)
            parts.append([labels[:, self.compared[0]] for labels in found])
        return np.concatenate(parts, axis=1)

    def labels(self, fit: Segmentation) -> Array:
        """The fit's segment for each pattern."""
        labels = np.zeros(len(self.weights) + 1, np.intp)
        labels[self.source.pattern] = fit.membership.to_numpy().argmax(axis=1)
        return labels[:-1]

    @cached_property
    def weights(self) -> Array:
        pattern, weight, count = self._people
        return np.bincount(pattern, weight * count)

    @cached_property
    def compared(self) -> tuple[Array, Array]:
        """The patterns on which solutions are compared, and their weights."""
        rows, factors = priority_sample(self.weights, _COMPARED_PATTERNS)
        return rows, self.weights[rows] * factors

    @cached_property
    def _people(self) -> tuple[Array, Array, Array]:
        """The distinct pairs of pattern and survey weight, sorted, and the number of respondents with each."""
        study, fitted = self.source.study, self.source.pattern >= 0
        people = pd.DataFrame(
            {"pattern": self.source.pattern, "weight": exact_weights(study.survey_weights, len(study))}
        )
        people["count"] = 1.0 if study.frequency is None else study.frequency
        people = people[fitted].groupby(["pattern", "weight"], as_index=False).sum()
        return people["pattern"].to_numpy(), people["weight"].to_numpy(), people["count"].to_numpy()

    def _batches(self, runs: int) -> list[slice]:
        size = max(2**22 // len(self.weights), 1)
        return [slice(r, r + size) for r in range(0, runs, size)]


def _summarise(
    refits: _Refits,
    fits: Mapping[int, Segmentation],
    seeds: Array,
    sizes: Array,
    resampled: Array,
    warnings: tuple[str, ...],
) -> Stability:
    labels, (rows, weights) = {k: refits.labels(fit) for k, fit in fits.items()}, refits.compared
    table, runs, peaks, bootstrap, segments = {}, {}, {}, {}, {}
    for (k, fit), own_sizes, solutions in zip(fits.items(), sizes, resampled, strict=True):
        table[k], runs[k], peaks[k] = _by_peak(own_sizes, seeds)
        pairs = itertools.pairwise(solutions)
        bootstrap[k] = [adjusted_rand(cross_table(a, b, weights)) for a, b in pairs]
        overlap = np.mean([_overlap(labels[k][rows], other, weights, k) for other in solutions], axis=0)
        segments[k] = pd.DataFrame({"size": fit.sizes, "stability": overlap, "continuity": np.nan})
        table[k] |= {"adjusted_rand": np.mean(bootstrap[k]), "weakest_segment": overlap.min()}
    flows: list[Sequence[float]] = []
    for k, after in itertools.pairwise(fits):
        moves = cross_table(labels[k], labels[after], refits.weights, (k, after)) / refits.weights.sum()
        flows += [(k, a + 1, after, b + 1, moves[a, b]) for a, b in zip(*np.nonzero(moves), strict=True)]
        origins = np.maximum(moves / np.maximum(moves.sum(axis=0), 1e-300), 1e-300)
        if k > 1:
            segments[after]["continuity"] = 1 + (origins * np.log(origins)).sum(axis=0) / np.log(k)
    single = [k for k, row in table.items() if row["single_peak"] and k > 1]
    return Stability(
        table=pd.DataFrame(list(table.values()), pd.Index(list(table), name="k")),
        single_peak_k=min(single, default=None),
        best_k=min((k for k in single if table[k]["adjusted_rand"] >= _REPRODUCED), default=None),
        runs=pd.concat(runs, names=["k"]),
        peaks=pd.concat(peaks, names=["k"]),
        bootstrap=pd.DataFrame(bootstrap).rename_axis(index="pair", columns="k"),
        segments=pd.concat(segments, names=["k"]),
        flows=pd.DataFrame(flows, columns=["k", "segment", "next_k", "next_segment", "size"]),
        fits=fits,
        warnings=warnings,
    )


def _by_peak(sizes: Array, seeds: Array) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """One k's row of the table, its runs and its peaks."""
    places, peak = density_peaks(sizes)
    shares = np.bincount(peak) / len(peak)
    nearest = [
        np.where(peak == i, ((sizes - place) ** 2).sum(axis=1), np.inf).argmin()
        for i, place in enumerate(places)
    ]
    count = max(int(np.count_nonzero(shares >= _PEAK)), 1)
    row = {
        "peaks": count,
        "main_peak": shares[0],
        "single_peak": bool(count == 1 and shares[0] >= _SINGLE),
        "largest": places[0, 0],
        "second": places[0, 1],
        "seed": int(seeds[nearest[0]]),
    }
    runs = pd.DataFrame(sizes, pd.Index(seeds, name="seed"), ["largest", "second"]).assign(peak=peak + 1)
    peaks = pd.DataFrame(places, pd.RangeIndex(1, len(places) + 1, name="peak"), ["largest", "second"])
    return row, runs, peaks.assign(share=shares, seed=seeds[nearest])


def _overlap(labels: Array, other: Array, weights: Array, k: int) -> Array:
    """Each of k segments' best Jaccard overlap with a group of `other`."""
    return best_jaccard(cross_table(labels, other, weights, (k, int(other.max()) + 1)))
