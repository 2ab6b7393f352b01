"""The Hopkins statistic, against column-shuffled rows.

Against the usual uniform box, any bell-shaped or coarse data looks clustered.
"""

from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.points import Points

# These two bound the table of distances, at 400 by 1,200.
_MOST_ROWS = 1000
_MOST_PROBES = 200
# They make 0.01 the least p-value.
_PERMUTATIONS = 99
# The statistic is the mean over this many choices of probes.
_ROUNDS = 10


def hopkins(points: Points, rng: np.random.Generator) -> tuple[float, float]:
    """The statistic, which is 0.5 for independent columns, and its permutation p-value."""
    points = points.take(rng.permutation(len(points))[:_MOST_ROWS]).coarse()
    rounds = [_statistic(points.take(rng.permutation(len(points))), rng) for _ in range(_ROUNDS)]
    by_chance = np.array([_statistic(_shuffled(points, rng), rng) for _ in range(_PERMUTATIONS)])
    # A copy gets one round, so it varies more than the mean of several, and the p-value errs on the large side.
    observed = float(np.mean(rounds))
    return observed, float((np.count_nonzero(by_chance >= observed) + 1) / (_PERMUTATIONS + 1))


def _statistic(points: Points, rng: np.random.Generator) -> float:
    """``H = Σ u / (Σ u + Σ w)``, over the distances to the nearest real row: u of shuffled probes, w of real ones.

    Both kinds of probe are made of the first rows, and are measured against the rest.
    """
    n_probes = min(_MOST_PROBES, len(points) // 2)
    probes = points.take(slice(n_probes))
    everything = _stacked([probes, _shuffled(probes, rng), points.take(slice(n_probes, None))])
    nearest = everything.pairwise(slice(2 * n_probes))[:, 2 * n_probes :].min(axis=1)
    # Where nearly every row has a twin, as with a few ticks, the added 1 keeps stray rows from deciding.
    real, shuffled = nearest.reshape(2, -1).sum(axis=1) + 1
    return float(shuffled / (real + shuffled))


def _shuffled(points: Points, rng: np.random.Generator) -> Points:
    """Shuffle each column. Gaps stay where they are, and a nominal column's features stay together."""
    _, first_features = np.unique(points.owner, return_index=True)
    # Shape (rows, columns), as are the others.
    answered: Array = np.broadcast_to(points.presence, points.values.shape)[:, first_features] > 0
    # Both orders list a column's answers before its gaps.
    in_place = np.argsort(~answered, axis=0, kind="stable")
    at_random = np.argsort(rng.random(answered.shape) - answered, axis=0)
    source_row = np.empty(answered.shape, int)
    np.put_along_axis(source_row, in_place, at_random, axis=0)
    return replace(points, values=np.take_along_axis(points.values, source_row[:, points.owner], axis=0))


def _stacked(pieces: list[Points]) -> Points:
    seen = None if pieces[0].seen is None else np.vstack([piece.presence for piece in pieces])
    return replace(pieces[0], values=np.vstack([piece.values for piece in pieces]), seen=seen)
