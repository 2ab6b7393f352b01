"""How well segments are separated, and whether the answers hold any segments to find."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.clustering.design_effect import mean_design_effect
from bayesseg.clustering.points import MATRIX_ROWS
from bayesseg.clustering.sample import DistanceSample
from bayesseg.stats.association import burt_table, pairwise_chi_square, wilson_hilferty
from bayesseg.stats.sampling import priority_sample

# The table of all pairs of this many categories takes 128 MB. Past it, the columns are taken to be related.
_MOST_CATEGORIES = 4_000
# The normal's 99th percentile. The exact chi-square tail would cost a k-means fit the import of SciPy.
_NORMAL_99 = 2.326
# Distances are held for this many rows at a time, so that the whole matrix never is.
_ROWS_AT_ONCE = 128
# A segment whose other members weigh less than this share of one person has none, but for rounding.
_ALONE = 1e-9
# The design effect of all pairs of columns is judged on this many random contrasts, so many at a time.
_CONTRASTS, _CONTRASTS_AT_ONCE = 400, 20


def silhouettes(sample: DistanceSample, partitions: Sequence[Array]) -> list[float]:
    """The weighted mean silhouette width of each partition; NaN for a single segment.

    A respondent's width is ``(b - a) / max(a, b)``. Here a is their mean distance to the others of their
    segment, and b the least mean distance to another segment. It is 0 for someone who is alone.

    Parameters
    ----------
    sample : DistanceSample
        Past `MATRIX_ROWS` patterns, it is thinned to that many.
    partitions : sequence of ndarray of int, each of shape (patterns,)

    References
    ----------
    Rousseeuw, P. J. (1987). Silhouettes: a graphical aid to the interpretation and validation of cluster
    analysis. *Journal of Computational and Applied Mathematics*, 20.
    """
    rows, factors = priority_sample(sample.weights, MATRIX_ROWS)
    points = sample.points.take(rows)
    weights = sample.weights[rows] * factors
    person_weights = weights / np.maximum(sample.counts[rows], 1)
    indicators = [labels[rows, None] == np.unique(labels[rows]) for labels in partitions]
    # One pass over the distances serves all the partitions.
    weighted = np.hstack(indicators) * weights[:, None]
    blocks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(rows), _ROWS_AT_ONCE)]
    distance_sums = np.vstack([points.pairwise(block) @ weighted for block in blocks])
    ends = np.cumsum([is_member.shape[1] for is_member in indicators])
    return [
        _mean_silhouette(is_member, sums, weights, person_weights)
        for is_member, sums in zip(indicators, np.split(distance_sums, ends[:-1], axis=1), strict=True)
    ]


def _mean_silhouette(is_member: Array, distance_sums: Array, weights: Array, person_weights: Array) -> float:
    """The mean width, from each pattern's summed distances to each segment, shape (patterns, segments)."""
    if is_member.shape[1] == 1:
        return np.nan
    sizes = weights @ is_member
    weight_of_others = is_member @ sizes - person_weights
    alone = weight_of_others <= _ALONE * person_weights
    inside = distance_sums[is_member] / np.where(alone, 1, weight_of_others)
    beyond_any_mean = distance_sums.max() / sizes.min()
    outside = np.where(is_member, beyond_any_mean, distance_sums / sizes).min(axis=1)
    widths = np.where(alone, 0, (outside - inside) / np.maximum(np.maximum(inside, outside), TINY))
    return float(np.average(widths, weights=weights))


def sums_of_squares(sample: DistanceSample, labels: Array) -> tuple[Array, Array]:
    """Each feature's weighted sum of squares within the segments, and about its overall mean.

    Both have shape (features,). With m a segment's mean, the first is ``Σ w x² - Σ_segments m Σ w x``.
    """
    points = sample.points
    squares = np.einsum("i,ij,ij->j", sample.weights, points.values, points.values)
    sums = points.sums(labels, sample.weights, int(labels.max()) + 1)
    within = squares - (points.means(sums, 0.0) * sums[:, : points.n_features]).sum(axis=0)
    overall = sums.sum(axis=0)
    total = squares - points.means(overall, 0.0) * overall[: points.n_features]
    return np.maximum(within, 0), total


def splits_a_column(sample: DistanceSample, within: Array, total: Array, k: int) -> bool:
    """Whether some metric column falls into separate groups by itself, given its `sums_of_squares`.

    Cutting a uniform or bell-shaped column into k leaves at least 1 / k² of its variance, so under half of that
    shows empty stretches between its values. A column with no more than 2k values can show it by chance.
    """
    owner = sample.points.owner
    is_metric = (np.bincount(owner) == 1) & (sample.ranks.max(axis=1) >= 2 * k)
    return bool((is_metric[owner] & (within < 0.5 * total / k**2)).any())


def columns_are_related(sample: DistanceSample) -> bool:
    """Whether the answers differ from column-shuffled ones, at the 1% level.

    The statistic is the sum of Pearson's chi-square over all pairs of columns, with numbers in thirds.
    Under clusters it is divided by its mean design effect.
    """
    categories = [
        ranks.astype(np.int16) if axis.is_one_hot else _in_thirds(ranks, sample.counts)
        for ranks, axis in zip(sample.ranks, sample.space.axes, strict=True)
    ]
    sizes = np.array([int(column.max()) + 1 for column in categories])
    if len(categories) < 2:
        return False
    if sizes.sum() > _MOST_CATEGORIES:
        return True
    statistics, dfs = pairwise_chi_square(burt_table(np.array(categories), sizes, sample.counts), sizes)
    pairs = np.triu_indices(len(categories), 1)
    df = dfs[pairs].sum()
    statistic = statistics[pairs].sum()
    if df > 0 and sample.study.roles.clusters is not None:
        design = sample.study.design(sample.pattern, len(sample)).unweighted()
        statistic /= mean_design_effect(design, _random_contrasts(categories, sample.counts, np.triu(dfs, 1)))
    return bool(df > 0 and wilson_hilferty(statistic, df) > _NORMAL_99)


def _random_contrasts(categories: Sequence[Array], counts: Array, dfs: Array) -> Iterator[Array]:
    """Scores of shape (contrasts, patterns), whose design effect is on average that of all the pairs' tables.

    Each is the product of random scorings of two columns, which are drawn in proportion to their table's `dfs`.
    """
    rng = np.random.default_rng(0)
    odds = dfs.ravel() / dfs.sum()
    for _ in range(_CONTRASTS // _CONTRASTS_AT_ONCE):
        first, second = np.unravel_index(rng.choice(dfs.size, _CONTRASTS_AT_ONCE, p=odds), dfs.shape)
        left = [_random_scoring(categories[column], counts, rng) for column in first]
        right = [_random_scoring(categories[column], counts, rng) for column in second]
        yield np.multiply(left, right)


def _random_scoring(codes: Array, counts: Array, rng: np.random.Generator) -> Array:
    """A random number for each category, with mean 0 and variance 1 over the answers; 0 for a gap."""
    shares = np.bincount(codes + 1, counts)[1:]
    shares /= shares.sum()
    values = rng.normal(size=len(shares)) / np.sqrt(np.maximum(shares, TINY))
    values -= shares @ values
    return np.append(values / np.maximum(np.sqrt(shares @ values**2), TINY), 0)[codes]


def _in_thirds(ranks: Array, counts: Array) -> Array:
    """Ordered answers in at most three groups of about equal size, numbered from 0; -1 for a gap."""
    if ranks.max() < 3:
        return ranks.astype(np.int16)
    tally = np.bincount(ranks + 1, counts)[1:]
    midranks = tally.cumsum() - tally / 2
    _, third = np.unique((3 * midranks / tally.sum()).astype(int), return_inverse=True)
    return np.append(third, -1).astype(np.int16)[ranks]
