"""The peaks in the density of the two largest segments' sizes over many runs."""

import numpy as np

from bayesseg.base.arrays import Array

# Solutions whose sizes differ by less than about twice this share count as one.
BANDWIDTH = 0.025
# Sizes are rounded to far less than the bandwidth, so that equal runs climb once.
_DECIMALS = 3
_SETTLED = 1e-5
_MOST_STEPS = 500


def density_peaks(sizes: Array) -> tuple[Array, Array]:
    """The modes of a Gaussian kernel density, and the mode that each run climbs to.

    Parameters
    ----------
    sizes : ndarray, shape (runs, 2)

    Returns
    -------
    modes : ndarray, shape (peaks, 2)
        Ordered by how many runs they draw.
    peak : ndarray of int, shape (runs,)
    """
    points, point_of_run, counts = np.unique(
        sizes.round(_DECIMALS), axis=0, return_inverse=True, return_counts=True
    )
    ends = _mean_shift(points, counts)
    # Each point follows the first one that ended near it.
    leader = np.full(len(points), -1)
    while (leader < 0).any():
        left = np.flatnonzero(leader < 0)
        is_near = np.abs(ends[left] - ends[left[0]]).max(axis=1) < BANDWIDTH / 2
        leader[left[is_near]] = left[0]
    leaders = np.unique(leader)
    leaders = leaders[np.argsort(-np.bincount(leader, counts)[leaders], kind="stable")]
    rank = np.empty(len(points), np.intp)
    rank[leaders] = np.arange(len(leaders))
    return ends[leaders], rank[leader[point_of_run]]


def _mean_shift(points: Array, counts: Array) -> Array:
    """Where each point ends when it repeats ``x ← Σ_j K(x, x_j) x_j / Σ_j K(x, x_j)``."""
    ends = points.copy()
    moving = np.arange(len(points))
    half_squares = (points**2).sum(axis=1) / 2
    for _ in range(_MOST_STEPS):
        before = ends[moving]
        # This is -|x - x_j|² / 2, multiplied out.
        closeness = before @ points.T - half_squares - (before**2).sum(axis=1)[:, None] / 2
        kernel = counts * np.exp(closeness / BANDWIDTH**2)
        ends[moving] = kernel @ points / kernel.sum(axis=1, keepdims=True)
        moving = moving[np.abs(ends[moving] - before).max(axis=1) > _SETTLED]
        if not len(moving):
            break
    return ends
