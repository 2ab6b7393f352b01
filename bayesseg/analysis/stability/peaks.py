"""The peaks in the density of the two largest segments' sizes over many runs."""

import numpy as np

from bayesseg.base.arrays import Array

# Solutions whose sizes differ by less than about twice this share count as one.
BANDWIDTH = 0.025


def density_peaks(sizes: Array) -> tuple[Array, Array]:
    """The modes of a Gaussian kernel density, by mean shift, and the mode that each run climbs to.

    `sizes` is runs by 2. The modes are ordered by how many runs they draw.
    """
    cells, cell, counts = np.unique(sizes.round(3), axis=0, return_inverse=True, return_counts=True)
    spots, moving = cells.copy(), np.arange(len(cells))
    for _ in range(500):
        before = spots[moving]
        kernel = counts * np.exp(
            (before @ cells.T - (cells**2).sum(axis=1) / 2 - (before**2).sum(axis=1)[:, None] / 2)
            / BANDWIDTH**2
        )
        spots[moving] = kernel @ cells / kernel.sum(axis=1, keepdims=True)
        if not len(moving := moving[np.abs(spots[moving] - before).max(axis=1) > 1e-5]):
            break
    mode = np.full(len(cells), -1)
    while len(left := np.flatnonzero(mode < 0)):
        mode[left[np.abs(spots[left] - spots[left[0]]).max(axis=1) < BANDWIDTH / 2]] = left[0]
    leaders = np.unique(mode)
    leaders = leaders[np.argsort(-np.bincount(mode, counts)[leaders], kind="stable")]
    rank = np.empty(len(cells), np.intp)
    rank[leaders] = np.arange(len(leaders))
    return spots[leaders], rank[mode[cell]]
