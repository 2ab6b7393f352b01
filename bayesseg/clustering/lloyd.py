"""Lloyd's algorithm, which alternates assignment and centring, for a batch of runs at once.

Throughout, centres have shape (runs, k, features). Weights, labels and costs have shape (runs, points).
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.threads import in_parallel
from bayesseg.clustering.points import Points

# How many points greedy k-means++ tries for each centre.
CANDIDATES = 3
# A run stops here if it has not converged, as in scikit-learn's KMeans.
_MOST_ITERATIONS = 300
# Centres times points in one block, so that it stays in the cache.
_BLOCK = 2**17
# A block has at least this many points, and room for this many runs, so that its matrix product is efficient.
_BLOCK_POINTS, _BLOCK_RUNS = 64, 8
# Runs times points held at once.
_BATCH = 2**21
# Fewer runs than this are not worth a second thread.
_THREAD_RUNS = 64
# Costs in double precision tie if they differ only in this many of their last bits.
_TIED_BITS = 16
# What trimming leaves of a point's weight is rounding error if it is less than this share.
_SLIVER = 1e-6


def nearest(points: Points, centres: Array) -> tuple[Array, Array]:
    """The assignment step: each point's nearest centre (the first, in a tie) and the cost of going there.

    Positive floats sort as their bits do. With the centre's number in the lowest bits of its cost, one minimum
    finds both, several times faster than argmin, and rounding errors do not decide ties.

    Returns
    -------
    labels, costs : ndarray, shape (runs, points)
    """
    n_runs, k, n_features = centres.shape
    dtype = points.values.dtype
    is_double = dtype.itemsize == 8
    as_bits = np.dtype(f"i{dtype.itemsize}").type
    n_label_bits = _TIED_BITS if is_double else (k - 1).bit_length()
    label_mask = as_bits((1 << n_label_bits) - 1)
    numbers = np.arange(k, dtype=as_bits)[:, None]
    packed = np.empty((n_runs, len(points)), as_bits)
    for runs, rows in _blocks(n_runs, k, len(points)):
        bits = points.costs(centres[runs].reshape(-1, n_features), rows).view(as_bits)
        bits = bits.reshape(-1, k, bits.shape[1])
        if is_double:
            np.maximum(bits, 0, out=bits)
            bits += label_mask // 2  # so that clearing the last bits rounds to the nearest
        bits &= ~label_mask
        bits |= numbers
        bits.min(axis=1, out=packed[runs, rows])
    labels = (packed & label_mask).astype(np.int8 if k < 128 else np.int32)
    packed &= ~label_mask
    costs = np.maximum(packed, 0, out=packed).view(dtype)
    if points.stretch is not None:
        costs = costs * points.stretch
    return labels, costs


def nearest_labels(points: Points, centres: Array) -> Array:
    """For one set of centres, shape (k, features), each point's nearest: shape (points,)."""
    labels, _ = nearest(points, centres[None])
    return labels[0]


def _blocks(n_runs: int, k: int, n_points: int) -> list[tuple[slice, slice]]:
    """Slices of runs and of points that together cover all, each pair of about `_BLOCK` costs."""
    points_at_once = min(n_points, max(_BLOCK // (k * min(n_runs, _BLOCK_RUNS)), _BLOCK_POINTS))
    runs_at_once = max(_BLOCK // (k * points_at_once), 1)
    return [
        (slice(run, run + runs_at_once), slice(point, point + points_at_once))
        for point in range(0, n_points, points_at_once)
        for run in range(0, n_runs, runs_at_once)
    ]


@dataclass(frozen=True, eq=False)
class Lloyd:
    """The algorithm on one set of points: k-means or k-medians, which leaves out the share `trim`."""

    points: Points
    center: str = "mean"
    trim: float = 0.0

    def kmeans_plus_plus(self, weights: Array, uniforms: Array) -> Array:
        """Starting centres by greedy k-means++, from random numbers of shape (runs, k, candidates).

        Candidates are drawn in proportion to their cost from the centres so far, and the best one is kept.
        """
        n_runs, k, _ = uniforms.shape
        centres = np.empty((n_runs, k, self.points.n_features), self.points.values.dtype)
        centres[:, :1] = self.draw(weights, None, uniforms[:, 0, :1])
        _, costs = nearest(self.points, centres[:, :1])
        for j in range(1, k):
            candidates = self.draw(weights, costs, uniforms[:, j])
            costs_before = costs.copy()
            best_objective = np.full(n_runs, np.inf)
            for candidate in candidates.swapaxes(0, 1):
                _, to_candidate = nearest(self.points, candidate[:, None])
                trial_costs = np.minimum(costs_before, to_candidate)
                objective = self.objective(weights, trial_costs)
                better = objective < best_objective
                centres[better, j] = candidate[better]
                costs[better] = trial_costs[better]
                best_objective = np.minimum(best_objective, objective)
        return centres

    def draw(self, weights: Array, costs: Array | None, uniforms: Array) -> Array:
        """Points in proportion to weight times cost, shape (runs, draws, features); never trimmed ones.

        `uniforms` are random numbers of shape (runs, draws).
        """
        odds = weights if costs is None else self.trimmed_weights(weights, costs) * costs
        cumulative = np.cumsum(odds, axis=1)
        targets = uniforms.astype(cumulative.dtype) * cumulative[:, -1:]
        rows = np.array([run.searchsorted(target) for run, target in zip(cumulative, targets, strict=True)])
        return self.points.take(rows).values

    def converge(self, centres: Array, weights: Array, tolerance: float) -> tuple[Array, Array]:
        """Each run's centres and objective, once its squared step is below `tolerance` of the mean variance."""
        least_step = tolerance * self.points.values.var(axis=0).mean()
        fit_in_memory = max(_BATCH // len(self.points), 1)
        at_once = min(fit_in_memory, max(math.ceil(len(centres) / 2), _THREAD_RUNS))
        batches = [slice(run, run + at_once) for run in range(0, len(centres), at_once)]
        ends = in_parallel(lambda runs: self._iterate(centres[runs], weights[runs], least_step), batches)
        final_centres, objectives = zip(*ends, strict=True)
        return np.concatenate(final_centres), np.concatenate(objectives)

    def trimmed_weights(self, weights: Array, costs: Array) -> Array:
        """The weights, less the share `trim` that lies farthest out. The point on the border keeps a part."""
        if not self.trim:
            return weights
        order = np.argsort(costs, axis=1)
        ordered = np.take_along_axis(weights, order, axis=1)
        cumulative = np.cumsum(ordered, axis=1, dtype=float)
        room = (1 - self.trim) * cumulative[:, -1:] - (cumulative - ordered)
        kept_in_order = np.where(room > _SLIVER * ordered, np.minimum(room, ordered), 0)
        kept = np.empty_like(ordered)
        np.put_along_axis(kept, order, kept_in_order, axis=1)
        return kept

    def objective(self, weights: Array, costs: Array) -> Array:
        """Each run's weighted sum of the distances, squared for k-means: shape (runs,)."""
        terms = costs if self.center == "mean" else self.points.as_distances(costs)
        return np.vecdot(self.trimmed_weights(weights, costs), terms).astype(float)

    def _iterate(self, centres: Array, weights: Array, least_step: float) -> tuple[Array, Array]:
        """Assign and update until every run has converged. A run that has leaves the batch."""
        centres = centres.astype(self.points.values.dtype)
        objectives = np.empty(len(centres))
        active = np.arange(len(centres))
        previous = np.full_like(centres, np.inf)
        for iteration in range(1, _MOST_ITERATIONS + 1):
            current = centres[active]
            labels, costs = nearest(self.points, current)
            updated = self._update(current, labels, self.trimmed_weights(weights, costs), costs)
            step = ((updated - current) ** 2).sum(axis=(1, 2))
            # A mean does not minimise every distance, so a run can swing between two states for ever.
            double_step = ((updated - previous) ** 2).sum(axis=(1, 2))
            done = (np.minimum(step, double_step) <= least_step) | (iteration == _MOST_ITERATIONS)
            centres[active[~done]] = updated[~done]
            previous = current[~done]
            if done.any():
                objectives[active[done]] = self.objective(weights[done], costs[done])
                active = active[~done]
                weights = weights[~done]
                if not len(active):
                    break
        return centres, objectives

    def _update(self, centres: Array, labels: Array, weights: Array, costs: Array) -> Array:
        """The update step: each group's mean or median. An empty group starts again at the farthest point."""
        sums = self._group_sums(labels, weights, centres.shape[1])
        answered_weight = sums[..., self.points.n_features :]
        updated = self.points.means(sums, centres)
        if self.center == "median":
            updated = np.where(answered_weight > 0, self._medians(updated, labels, weights), updated)
        empty = ~answered_weight.any(axis=2)
        for run in np.flatnonzero(empty.any(axis=1)):
            farthest_first = np.argsort(-np.where(weights[run] > 0, costs[run], 0), kind="stable")
            updated[run, empty[run]] = self.points.take(farthest_first[: empty[run].sum()]).values
        return updated

    def _group_sums(self, labels: Array, weights: Array, k: int) -> Array:
        """Each group's weighted sums of the points' `summands`, shape (runs, k, summands)."""
        summands = self.points.summands
        n_points, n_summands = summands.shape
        sums = np.zeros((len(labels), k, n_summands), summands.dtype)
        numbers = np.arange(k, dtype=labels.dtype)[:, None]
        for runs, rows in _blocks(len(labels), k, n_points):
            members = (labels[runs, None, rows] == numbers).astype(summands.dtype)
            members *= weights[runs, None, rows]
            block_sums = members.reshape(-1, members.shape[2]) @ summands[rows]
            sums[runs] += block_sums.reshape(-1, k, n_summands)
        return sums

    def _medians(self, means: Array, labels: Array, weights: Array) -> Array:
        """Weighted medians, shaped like the groups' `means`; for a nominal column, its commonest level."""
        n_runs, k, _ = means.shape
        medians = np.empty_like(means)
        groups = labels + k * np.arange(n_runs)[:, None]
        for feature, (values, ranks) in enumerate(self.points.ranked):
            n_bins = len(values) + 1  # the last is for gaps
            runs_at_once = max(_BATCH // (k * n_bins), 1)
            for first in range(0, n_runs, runs_at_once):
                runs = slice(first, first + runs_at_once)
                cells = (groups[runs] - k * first) * n_bins + ranks
                tally = np.bincount(cells.ravel(), weights[runs].ravel(), len(cells) * k * n_bins)
                cumulative = tally.reshape(-1, k, n_bins)[..., :-1].cumsum(axis=2)
                half = cumulative[..., -1:] / 2
                lower = values[(cumulative >= half).argmax(axis=2)]
                upper = values[(cumulative > half).argmax(axis=2)]
                medians[runs, :, feature] = (lower + upper) / 2
        for column in np.flatnonzero(np.bincount(self.points.owner) > 1):
            levels = np.flatnonzero(self.points.owner == column)
            is_mode = means[..., levels].argmax(axis=2)[..., None] == np.arange(len(levels))
            off_and_on, _ = self.points.ranked[levels[0]]
            medians[..., levels] = np.where(is_mode, off_and_on[-1], 0)
        return medians
