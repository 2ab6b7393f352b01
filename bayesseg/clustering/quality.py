"""How well segments are separated, and whether the answers hold any segments to find."""

from collections.abc import Sequence

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.points import MATRIX_ROWS
from bayesseg.clustering.sample import Sample
from bayesseg.stats.association import burt_table, pairwise_chi_square, wilson_hilferty
from bayesseg.stats.sampling import priority_sample

_MOST_GROUPS = 4_000


def silhouettes(sample: Sample, partitions: Sequence[Array]) -> list[float]:
    """The weighted mean silhouette of each partition of the patterns; NaN for a single segment."""
    rows, factors = priority_sample(sample.weights, MATRIX_ROWS)
    points, weights = sample.points.take(rows), sample.weights[rows] * factors
    one_person = weights / np.maximum(sample.counts[rows], 1)
    members = [labels[rows, None] == np.unique(labels[rows]) for labels in partitions]
    weighted = np.hstack(members) * weights[:, None]
    sums = np.vstack([points.pairwise(slice(i, i + 128)) @ weighted for i in range(0, len(rows), 128)])
    found = []
    for own, total in zip(members, np.split(sums, np.cumsum([m.shape[1] for m in members]), 1), strict=False):
        sizes = weights @ own
        others = own @ sizes - one_person
        alone = others <= 1e-9 * one_person
        inside = total[own] / np.where(alone, 1, others)
        outside = np.where(own, total.max() / sizes.min(), total / sizes).min(axis=1)
        widths = np.where(alone, 0, (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300))
        found.append(float(np.average(widths, weights=weights)) if own.shape[1] > 1 else np.nan)
    return found


def sums_of_squares(sample: Sample, labels: Array) -> tuple[Array, Array]:
    """Each feature's weighted sum of squares within the segments, and about its overall mean."""
    points, width = sample.points, len(sample.points.owner)
    sums = points.sums(labels, sample.weights, int(labels.max()) + 1)
    squares, overall = np.einsum("i,ij,ij->j", sample.weights, points.values, points.values), sums.sum(axis=0)
    within = squares - (points.means(sums, 0.0) * sums[:, :width]).sum(axis=0)
    return np.maximum(within, 0), squares - points.means(overall, 0.0) * overall[:width]


def splits_a_column(sample: Sample, within: Array, total: Array, k: int) -> bool:
    """Whether some metric column falls into the segments by itself, as no column without gaps in it can.

    Cutting a uniform or bell-shaped column into k leaves at least 1 / k² of its variance.
    """
    owner = sample.points.owner
    metric = (np.bincount(owner) == 1) & (sample.ranks.max(axis=1) >= 2 * k)
    return bool((metric[owner] & (within < 0.5 * total / k**2)).any())


def columns_are_related(sample: Sample) -> bool:
    """Whether the answers differ from column-shuffled ones, at the 1% level.

    The statistic is the sum of Pearson's chi-square over all pairs of columns, with numbers in thirds.
    """
    groups = [_groups(ranks, sample.counts, axis.is_spread) for ranks, axis in sample.by_axis()]
    sizes = np.array([int(group.max()) + 1 for group in groups])
    if len(groups) < 2 or sizes.sum() > _MOST_GROUPS:
        return len(groups) > 1
    statistics, dfs = pairwise_chi_square(burt_table(np.array(groups), sizes, sample.counts), sizes)
    pairs = np.triu_indices(len(groups), 1)
    df = dfs[pairs].sum()
    # 2.326 is the normal's 99th percentile. The exact tail would cost a k-means fit the import of SciPy.
    return bool(df and wilson_hilferty(statistics[pairs].sum(), df) > 2.326)


def _groups(ranks: Array, counts: Array, nominal: bool) -> Array:
    if nominal or ranks.max() < 3:
        return ranks.astype(np.int16)
    tally = np.bincount(ranks + 1, counts)[1:]
    thirds = np.unique((3 * (tally.cumsum() - tally / 2) / tally.sum()).astype(int), return_inverse=True)[1]
    return np.append(thirds, -1).astype(np.int16)[ranks]
