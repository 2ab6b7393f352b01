"""Alternating assignment and centring, for a batch of runs at once."""

from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.threads import in_parallel
from bayesseg.clustering.points import Points

# Centres times rows in one block, so that it stays in the cache.
_BLOCK = 2**17
# Runs times rows held at once.
_BATCH = 2**21
ITERATIONS = 300
CANDIDATES = 3


def nearest(points: Points, centres: Array) -> tuple[Array, Array]:
    """Runs by rows: the nearest of each run's centres (the first, in a tie) and the cost of going there."""
    runs, k, width = centres.shape
    dtype = points.values.dtype
    bits = np.dtype(f"i{dtype.itemsize}").type
    # Positive floats sort as their bits do. With the centre's number in the lowest bits, one minimum
    # finds both, several times faster than argmin, and rounding errors do not decide ties.
    low = bits((1 << ((k - 1).bit_length() if dtype.itemsize == 4 else 16)) - 1)
    numbers = np.arange(k, dtype=bits)[:, None]
    packed = np.empty((runs, len(points)), bits)
    for some, rows in _blocks(runs, k, len(points)):
        costs = points.costs(centres[some].reshape(-1, width), rows).view(bits)
        costs = costs.reshape(-1, k, costs.shape[1])
        if dtype.itemsize == 8:
            np.maximum(costs, 0, out=costs)
            costs += low // 2
        costs &= ~low
        costs |= numbers
        costs.min(axis=1, out=packed[some, rows])
    labels = (packed & low).astype(np.int8 if k < 128 else np.int32)
    packed &= ~low
    costs = np.maximum(packed, 0, out=packed).view(dtype)
    return labels, costs if points.stretch is None else costs * points.stretch


def _blocks(runs: int, k: int, n: int) -> list[tuple[slice, slice]]:
    rows = min(n, max(_BLOCK // (k * min(runs, 8)), 64))
    step = max(_BLOCK // (k * rows), 1)
    return [(slice(r, r + step), slice(i, i + rows)) for i in range(0, n, rows) for r in range(0, runs, step)]


@dataclass(frozen=True, eq=False)
class Lloyd:
    """The algorithm on one set of points. Centres are runs by k by features; weights are runs by rows."""

    points: Points
    center: str = "mean"
    trim: float = 0.0

    def start(self, weights: Array, uniforms: Array) -> Array:
        """k rows for each run by greedy k-means++. `uniforms` is runs by k by candidates.

        Candidates are drawn in proportion to their cost from the rows so far, and the best one is kept.
        """
        runs, k, _ = uniforms.shape
        centres = np.empty((runs, k, len(self.points.owner)), self.points.values.dtype)
        centres[:, :1] = self.draw(weights, None, uniforms[:, 0, :1])
        costs = nearest(self.points, centres[:, :1])[1]
        for j in range(1, k):
            candidates = self.draw(weights, costs, uniforms[:, j])
            least, before = np.full(runs, np.inf), costs.copy()
            for candidate in candidates.swapaxes(0, 1):
                trial = np.minimum(before, nearest(self.points, candidate[:, None])[1])
                better = (reached := self.objective(weights, trial)) < least
                centres[better, j], costs[better] = candidate[better], trial[better]
                least = np.minimum(least, reached)
        return centres

    def draw(self, weights: Array, costs: Array | None, uniforms: Array) -> Array:
        """A row for each of the runs by draws `uniforms`, as a centre. Rows that would be trimmed are not drawn."""
        odds = weights if costs is None else self.kept(weights, costs) * costs
        running = np.cumsum(odds, axis=1)
        targets = uniforms.astype(running.dtype) * running[:, -1:]
        rows = np.array([own.searchsorted(target) for own, target in zip(running, targets, strict=True)])
        return self.points.take(rows).values

    def settle(self, centres: Array, weights: Array, tolerance: float) -> tuple[Array, Array]:
        """Each run's centres once they move by less than `tolerance` of the variance, and its objective."""
        limit = tolerance * self.points.values.var(axis=0).mean()
        size = min(max(_BATCH // len(self.points), 1), max(-(-len(centres) // 2), 64))
        batches = [slice(r, r + size) for r in range(0, len(centres), size)]
        done = in_parallel(lambda some: self._settle(centres[some], weights[some], limit), batches)
        return np.concatenate([part[0] for part in done]), np.concatenate([part[1] for part in done])

    def kept(self, weights: Array, costs: Array) -> Array:
        """The weights, less the share `trim` that lies farthest out."""
        if not self.trim:
            return weights
        order = np.argsort(costs, axis=1)
        ordered = np.take_along_axis(weights, order, axis=1)
        running = np.cumsum(ordered, axis=1, dtype=float)
        kept = np.empty_like(ordered)
        room = (1 - self.trim) * running[:, -1:] - (running - ordered)
        np.put_along_axis(kept, order, np.where(room > 1e-6 * ordered, np.minimum(room, ordered), 0), axis=1)
        return kept

    def objective(self, weights: Array, costs: Array) -> Array:
        """The sum of the distances, squared for k-means."""
        terms = costs if self.center == "mean" else self.points.as_distances(costs)
        return np.vecdot(self.kept(weights, costs), terms).astype(float)

    def _settle(self, centres: Array, weights: Array, limit: float) -> tuple[Array, Array]:
        centres = centres.astype(self.points.values.dtype)
        active, objective = np.arange(len(centres)), np.empty(len(centres))
        before = np.full_like(centres, np.inf)
        for iteration in range(ITERATIONS):
            current = centres[active]
            labels, costs = nearest(self.points, current)
            moved = self._move(current, labels, self.kept(weights, costs), costs)
            # A mean does not minimise every distance, so a run can swing between two states for ever.
            shift = np.minimum(*(((moved - old) ** 2).sum(axis=(1, 2)) for old in (current, before)))
            done = (shift <= limit) | (iteration == ITERATIONS - 1)
            centres[active[~done]], before = moved[~done], current[~done]
            if done.any():
                objective[active[done]] = self.objective(weights[done], costs[done])
                active, weights = active[~done], weights[~done]
                if not len(active):
                    break
        return centres, objective

    def _move(self, centres: Array, labels: Array, weights: Array, costs: Array) -> Array:
        runs, k, width = centres.shape
        summands = self.points.summands
        sums = np.zeros((runs, k, summands.shape[1]), summands.dtype)
        numbers = np.arange(k, dtype=labels.dtype)[:, None]
        for some, rows in _blocks(runs, k, len(summands)):
            members = (labels[some, None, rows] == numbers).astype(summands.dtype)
            members *= weights[some, None, rows]
            sums[some] += (members.reshape(-1, members.shape[2]) @ summands[rows]).reshape(
                -1, *sums.shape[1:]
            )
        moved = self.points.means(sums, centres)
        if self.center == "median":
            moved = np.where(sums[..., width:] > 0, self._medians(moved, labels, weights), moved)
        empty = ~sums[..., width:].any(axis=2)
        for run in np.flatnonzero(empty.any(axis=1)):
            farthest = np.argsort(-costs[run] * (weights[run] > 0), kind="stable")[: empty[run].sum()]
            moved[run, empty[run]] = self.points.take(farthest).values
        return moved

    def _medians(self, means: Array, labels: Array, weights: Array) -> Array:
        """Weighted medians; for a nominal column, its commonest level."""
        runs, k, _ = means.shape
        medians = np.empty_like(means)
        groups = labels + k * np.arange(runs)[:, None]
        for j, (values, ranks) in enumerate(self.points.ranked):
            bins = len(values) + 1
            step = max(_BATCH // (k * bins), 1)
            for r in range(0, runs, step):
                cells = (groups[r : r + step] - k * r) * bins + ranks
                tally = np.bincount(cells.ravel(), weights[r : r + step].ravel(), len(cells) * k * bins)
                running = tally.reshape(-1, k, bins)[..., :-1].cumsum(axis=2)
                half = running[..., -1:] / 2
                middle = values[(running >= half).argmax(axis=2)] + values[(running > half).argmax(axis=2)]
                medians[r : r + step, :, j] = middle / 2
        for column in np.flatnonzero(np.bincount(self.points.owner) > 1):
            levels = np.flatnonzero(self.points.owner == column)
            mode = means[..., levels].argmax(axis=2)[..., None] == np.arange(len(levels))
            medians[..., levels] = mode * self.points.ranked[levels[0]][0][-1]
        return medians
