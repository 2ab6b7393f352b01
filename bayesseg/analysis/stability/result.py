"""Whether a segmentation comes back: from other starts, from other samples, and at the next k."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.analysis.stability.peaks import density_peaks
from bayesseg.analysis.stability.refittable import Preparable, prepare
from bayesseg.analysis.stability.runs import StabilityRuns
from bayesseg.base.arrays import TINY, Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.options import feasible_counts, segment_counts, whole_number
from bayesseg.base.progress import Progress
from bayesseg.base.threads import threads
from bayesseg.data.table import TableLike, TaskTables
from bayesseg.latent_class.model import LatentClass
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.agreement import adjusted_rand, best_jaccard, cross_table

# Finding the peaks takes a matrix of runs by runs.
MOST_RUNS = 5_000
_MOST_STARTS = 200
_USUAL_SAMPLES = 100
# The runs' seeds count on from the first, in 64-bit integers.
_LARGEST_SEED = 2**62
# Conventions: the share of the runs that makes a peak, the share that a single peak needs, and the mean
# adjusted Rand index from which a solution holds up across samples.
_PEAK_SHARE = 0.1
_SINGLE_PEAK_SHARE = 2 / 3
_HOLDS_UP = 0.75


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Displayed):
    """How much a model's segments change when it is refitted: the result of `stability`.

    Attributes
    ----------
    table : pandas.DataFrame
        By k. Across starts: the number of ``peaks``, the share of runs at the ``main_peak``, whether it is
        a ``single_peak``, its ``largest`` and ``second`` segment, and the ``seed`` of a run there. Across
        samples: the mean ``adjusted_rand`` and the ``weakest_segment``'s stability.
    single_peak_k : int or None
        The smallest k above 1 with a single peak.
    best_k : int or None
        The smallest such k whose mean adjusted Rand index is at least 0.75.
    runs : pandas.DataFrame
        By k and seed: each run's ``largest`` and ``second`` segment, and its ``peak``.
    peaks : pandas.DataFrame
        By k and peak: its ``largest`` and ``second`` segment, its ``share`` of the runs, and a ``seed``.
    bootstrap : pandas.DataFrame
        The adjusted Rand index, by pair of samples and k.
    segments : pandas.DataFrame
        By k and segment of `fits`: ``size``; ``stability``, the mean Jaccard overlap with its likest segment
        in a sample; and ``continuity``, 1 if it comes from one segment of the k before and 0 if from all alike.
    flows : pandas.DataFrame
        The share (``size``) that goes from each ``segment`` at ``k`` to each ``next_segment`` at ``next_k``.
    fits : mapping of int to Segmentation
        The ordinary fit at each k.
    warnings : tuple of Notice

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(90, 2))
    >>> people = pd.DataFrame(noise + np.tile([[0, 0], [9, 0], [0, 9]], (30, 1)), columns=["x", "y"])
    >>> result = bs.stability(bs.KCentroids(["x", "y"]), people, k=3, runs=10)
    >>> result.segments["stability"].round(1).tolist()
    [1.0, 1.0, 1.0]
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
    warnings: tuple[Notice, ...]

    def _describe(self) -> Summary:
        heading = f"The smallest k with a single peak across starts is {self.single_peak_k}. "
        if self.single_peak_k is None:
            heading = "No k has a single peak across starts."
        elif self.best_k is None:
            heading += "No such k holds up across bootstrap samples."
        else:
            heading += f"The smallest that also holds up across bootstrap samples is {self.best_k}."
        return Summary(heading, self.table, self.warnings)


def stability(
    model: LatentClass | Preparable,
    data: TableLike | None = None,
    *,
    k: int | Iterable[int] | None = None,
    runs: int = 100,
    tasks: TaskTables | None = None,
    samples: int | None = None,
    starts: int = 5,
    seed: int = 0,
) -> Stability:
    """Refit a model many times, and measure how much its segments change.

    Parameters
    ----------
    model : LatentClass, KCentroids, Hierarchical, Ensemble or Chaid
        An unfitted model.
    data : DataFrame, optional
        One row per respondent, as for the model's ``fit``.
    k : int or iterable of int
        The numbers of segments. `Chaid` takes none.
    runs : int
        Runs of one start each, for every k. ``model.fit(data, k=k, starts=1, seed=...)`` repeats one;
        for an `Ensemble`, leave out ``starts``.
    tasks : DataFrame or mapping of DataFrame, optional
        Choices or MaxDiff tasks, as for the model's ``fit``.
    samples : int, optional
        The number of bootstrap samples: by default `runs`, up to 100. They follow the model's strata and
        clusters.
    starts : int
        The random starts on each sample.
    seed : int
        The first run's seed. The others count on from it.

    Returns
    -------
    Stability

    References
    ----------
    Dolnicar, S. and Leisch, F. (2010). Evaluation of structure and reproducibility of cluster solutions using
    the bootstrap. *Marketing Letters*, 21, 83-101.

    Hennig, C. (2007). Cluster-wise assessment of cluster stability. *Computational Statistics & Data
    Analysis*, 52, 258-271.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(90, 3))
    >>> people = pd.DataFrame(noise + np.tile(9 * np.eye(3), (30, 1)), columns=["x", "y", "z"])
    >>> bs.stability(bs.KCentroids(["x", "y", "z"]), people, k=range(2, 5), runs=20).best_k
    3
    """
    runs = whole_number(runs, "runs", 2, MOST_RUNS)
    if samples is None:
        samples = min(runs, _USUAL_SAMPLES)
    samples = whole_number(samples, "samples", 2, MOST_RUNS)
    starts = whole_number(starts, "starts", 1, _MOST_STARTS)
    seed = whole_number(seed, "seed", 0, _LARGEST_SEED)
    wanted = [] if k is None else segment_counts(k)
    with threads(), Progress("Measuring stability"):
        source = prepare(model, data, tasks)
        ks = _feasible(wanted, source.largest_k)
        fits = {fit.k: fit for fit in source.fits(ks, None, seed)}
        refits = StabilityRuns(source, list(fits))
        seeds = seed + np.arange(runs)
        sizes = refits.across_starts(seeds)
        resampled = refits.across_samples(seed, samples, starts)
    notes = [*source.study.notes]
    if ks != wanted:
        text = f"The analysis stopped at k={ks[-1]}: the answers allow no more segments."
        notes.append(Notice("search_stopped", text, severity="info"))
    issue(notes)
    return _summarise(refits, fits, seeds, sizes, resampled, tuple(notes))


def _feasible(wanted: list[int], largest_k: int | None) -> list[int]:
    """The values of k that the answers allow; none for a tree, which sets its own."""
    if largest_k is None:
        if wanted:
            raise DataError("A tree sets its own k. Leave k out.")
        return []
    if not wanted:
        raise DataError("Give k, such as range(2, 9).")
    return feasible_counts(wanted, largest_k)


def _summarise(
    refits: StabilityRuns,
    fits: Mapping[int, Segmentation],
    seeds: Array,
    sizes: Array,
    resampled: Array,
    warnings: tuple[Notice, ...],
) -> Stability:
    """The result, from the `sizes` across starts and the labels that were `resampled`."""
    labels = {k: refits.labels(fit) for k, fit in fits.items()}
    compared, weights = refits.compared
    rows, runs, peaks, bootstrap, segments = {}, {}, {}, {}, {}
    for (k, fit), run_sizes, solutions in zip(fits.items(), sizes, resampled, strict=True):
        runs[k], peaks[k] = _runs_and_peaks(run_sizes, seeds)
        neighbours = itertools.pairwise(solutions)
        bootstrap[k] = [adjusted_rand(cross_table(one, other, weights)) for one, other in neighbours]
        overlap = np.mean([_overlap(labels[k][compared], other, weights, k) for other in solutions], axis=0)
        segments[k] = pd.DataFrame({"size": fit.sizes, "stability": overlap, "continuity": np.nan})
        rows[k] = _peak_summary(peaks[k])
        rows[k] |= {"adjusted_rand": float(np.mean(bootstrap[k])), "weakest_segment": overlap.min()}

    flows = []
    for k, next_k in itertools.pairwise(fits):
        moves = cross_table(labels[k], labels[next_k], refits.weights, (k, next_k)) / refits.weights.sum()
        for segment, next_segment in np.argwhere(moves):
            flows.append((k, segment + 1, next_k, next_segment + 1, moves[segment, next_segment]))
        if k > 1:
            segments[next_k]["continuity"] = _continuity(moves)

    single = [k for k, row in rows.items() if row["single_peak"] and k > 1]
    return Stability(
        table=pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="k")),
        single_peak_k=min(single, default=None),
        best_k=min((k for k in single if rows[k]["adjusted_rand"] >= _HOLDS_UP), default=None),
        runs=pd.concat(runs, names=["k"]),
        peaks=pd.concat(peaks, names=["k"]),
        bootstrap=pd.DataFrame(bootstrap).rename_axis(index="pair", columns="k"),
        segments=pd.concat(segments, names=["k"]),
        flows=pd.DataFrame(flows, columns=["k", "segment", "next_k", "next_segment", "size"]),
        fits=fits,
        warnings=warnings,
    )


def _runs_and_peaks(sizes: Array, seeds: Array) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One k's runs and peaks. A peak's seed is that of its run nearest to the top."""
    modes, peak = density_peaks(sizes)
    nearest = []
    for number, mode in enumerate(modes):
        distance = ((sizes - mode) ** 2).sum(axis=1)
        nearest.append(np.where(peak == number, distance, np.inf).argmin())
    runs = pd.DataFrame(sizes, pd.Index(seeds, name="seed"), ["largest", "second"])
    peaks = pd.DataFrame(modes, pd.RangeIndex(1, len(modes) + 1, name="peak"), ["largest", "second"])
    return runs.assign(peak=peak + 1), peaks.assign(share=np.bincount(peak) / len(peak), seed=seeds[nearest])


def _peak_summary(peaks: pd.DataFrame) -> dict[str, float]:
    """What the table says of one k's runs."""
    main_share = peaks["share"].iloc[0]
    n_peaks = max(int((peaks["share"] >= _PEAK_SHARE).sum()), 1)
    return {
        "peaks": n_peaks,
        "main_peak": main_share,
        "single_peak": bool(n_peaks == 1 and main_share >= _SINGLE_PEAK_SHARE),
        "largest": peaks["largest"].iloc[0],
        "second": peaks["second"].iloc[0],
        "seed": int(peaks["seed"].iloc[0]),
    }


def _overlap(labels: Array, other: Array, weights: Array, k: int) -> Array:
    """Each of k segments' best Jaccard overlap with a group of `other`."""
    return best_jaccard(cross_table(labels, other, weights, (k, int(other.max()) + 1)))


def _continuity(moves: Array) -> Array:
    """``1 - H / ln k`` for each later segment, where H is the entropy of its members' k earlier segments."""
    origins = np.maximum(moves / np.maximum(moves.sum(axis=0), TINY), TINY)
    return 1 + (origins * np.log(origins)).sum(axis=0) / np.log(len(moves))
