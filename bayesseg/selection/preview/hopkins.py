"""The Hopkins statistic, against column-shuffled rows.

Against the usual uniform box, any bell-shaped or coarse data looks clustered.
"""

from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.points import Points

_ROWS = 1000
_PROBES = 200
_PERMUTATIONS = 99
_ROUNDS = 10


def hopkins(points: Points, rng: np.random.Generator) -> tuple[float, float]:
    """The statistic, which is 0.5 for independent columns, and its permutation p-value."""
    points = points.take(rng.permutation(len(points))[:_ROWS]).coarse()
    rounds = [_statistic(points.take(rng.permutation(len(points))), rng) for _ in range(_ROUNDS)]
    by_chance = np.array([_statistic(_shuffled(points, rng), rng) for _ in range(_PERMUTATIONS)])
    # A copy gets one round, so it varies more than the mean of several, and the p-value errs on the large side.
    observed = float(np.mean(rounds))
    return observed, float((np.count_nonzero(by_chance >= observed) + 1) / (_PERMUTATIONS + 1))


def _statistic(points: Points, rng: np.random.Generator) -> float:
    """Real and shuffled probes are both made of rows other than those that they are measured against."""
    count = min(_PROBES, len(points) // 2)
    probes = points.take(slice(count))
    everything = _stacked([probes, _shuffled(probes, rng), points.take(slice(count, None))])
    nearest = everything.pairwise(slice(2 * count))[:, 2 * count :].min(axis=1)
    # Where nearly every row has a twin, as with a few ticks, the added 1 keeps stray rows from deciding.
    real, shuffled = nearest.reshape(2, -1).sum(axis=1) + 1
    return float(shuffled / (real + shuffled))


def _shuffled(points: Points, rng: np.random.Generator) -> Points:
    """Gaps stay where they are, and a nominal column's features stay together."""
    first = np.unique(points.owner, return_index=True)[1]
    seen: Array = np.broadcast_to(points.presence, points.values.shape)[:, first] > 0
    source = np.empty(seen.shape, int)
    places = np.argsort(~seen, axis=0, kind="stable")
    np.put_along_axis(source, places, np.argsort(rng.random(seen.shape) - seen, axis=0), axis=0)
    return replace(points, values=np.take_along_axis(points.values, source[:, points.owner], axis=0))


def _stacked(parts: list[Points]) -> Points:
    seen = None if parts[0].seen is None else np.vstack([part.presence for part in parts])
    return replace(parts[0], values=np.vstack([part.values for part in parts]), seen=seen)
