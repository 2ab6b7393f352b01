"""From random starts to the best centres."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.lloyd import CANDIDATES, Lloyd, nearest
from bayesseg.stats.sampling import priority_sample

# Starts run on at most this many patterns; the winner is then finished on all of them.
_SEARCH_ROWS = 10_000
# The default number of starts, and the smaller one past `_MANY_ROWS` patterns, where each start costs more.
# `benchmarks/clustering_speed.py` sets the optima that 50 starts reach against flexclust's.
_STARTS, _FEWER_STARTS = 50, 20
_MANY_ROWS = 4_000
# If the default starts reach their best only once, this many times as many are added.
_MORE_STARTS = 3
# Tolerances of `Lloyd.converge`. That of a start is the default of scikit-learn's KMeans. The winner goes on
# until nobody moves or, in large data, where that takes many passes, to a tenth of the tolerance of a start.
_START_TOLERANCE = 1e-4
_FINAL_TOLERANCE = 1e-8
_LARGE_DATA_TOLERANCE = _START_TOLERANCE / 10
# Starts times points held at once.
_BATCH = 2**20
# A round of swaps makes this many trials from this many of the best runs. The limits bound its cost.
_SWAPS, _PARENTS = 24, 4
_MOST_SWAP_ROUNDS = 10
# Someone who asks for fewer starts than this wants a quick answer, and gets no swaps.
_STARTS_FOR_SWAPS = 10
# Relative differences of the objective: what counts as reaching the best again, and what counts as agreeing
# with it, so that swaps would not pay. With the default starts even the last small gains are chased.
_AS_GOOD = 1e-3
_AGREEING, _AGREEING_BY_DEFAULT = 5e-3, 1e-6
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class CentroidSearch:
    """Runs `lloyd` from many starts. Its points have these `weights`, by which large data is thinned."""

    lloyd: Lloyd
    weights: Array

    def best(self, k: int, starts: int | None, seed: int) -> tuple[Array, Array]:
        """The best centres, shape (k, features), and the objective that each run reached."""
        rng = np.random.default_rng(seed)
        weights = self._thinned(self.weights[None])
        n_starts = starts or (_STARTS if weights.shape[1] <= _MANY_ROWS else _FEWER_STARTS)
        n_runs = n_starts if k > 1 else 1
        centres, objectives = self._run(weights, rng.random((n_runs, k, CANDIDATES)))
        margin = _AGREEING_BY_DEFAULT if starts is None else _AGREEING
        most_disagree = 2 * times_best_reached(objectives, margin) < len(objectives)
        if n_starts >= _STARTS_FOR_SWAPS and most_disagree:
            centres, objectives = self._swap(centres, objectives, weights, rng)
        if starts is None and k > 1 and times_best_reached(objectives) < 2:
            uniforms = rng.random((_MORE_STARTS * n_starts, k, CANDIDATES))
            more_centres, more_objectives = self._run(weights, uniforms)
            centres = np.concatenate([centres, more_centres])
            objectives = np.append(objectives, more_objectives)
            centres, objectives = self._swap(centres, objectives, weights, rng)
        best = centres[[objectives.argmin()]]
        if self._is_thinned and n_starts > 1:
            all_weights = self._in_search_precision(self.weights[None])
            best, _ = self._coarse_lloyd.converge(best, all_weights, _LARGE_DATA_TOLERANCE)
        return best[0].astype(float), objectives

    def best_of_each(self, k: int, seeds: Array, weights: Array, starts: int) -> Array:
        """For each seed and row of `weights`, the best of `starts` runs, without swaps: (seeds, k, features)."""
        uniforms = [np.random.default_rng(seed).random((starts, k, CANDIDATES)) for seed in seeds]
        run_weights = self._thinned(weights).repeat(starts, axis=0)
        centres, objectives = self._run(run_weights, np.concatenate(uniforms))
        winners = objectives.reshape(-1, starts).argmin(axis=1) + starts * np.arange(len(seeds))
        return centres[winners].astype(float)

    def finish(self, centres: Array, weights: Array) -> Array:
        """Centres of shape (runs, k, features), converged on every point in double precision."""
        tolerance = _LARGE_DATA_TOLERANCE if self._is_thinned else _FINAL_TOLERANCE
        finished, _ = self.lloyd.converge(centres, weights, tolerance)
        return finished

    def _run(self, weights: Array, uniforms: Array) -> tuple[Array, Array]:
        """The centres and objectives of runs that are started from `uniforms`, shape (runs, k, candidates)."""
        lloyd = self._thinned_lloyd
        n_runs, n_points = len(uniforms), weights.shape[1]
        weights = np.broadcast_to(weights, (n_runs, n_points))
        at_once = max(_BATCH // n_points, 1)
        ends = []
        for first in range(0, n_runs, at_once):
            runs = slice(first, first + at_once)
            start = lloyd.kmeans_plus_plus(weights[runs], uniforms[runs])
            ends.append(lloyd.converge(start, weights[runs], _START_TOLERANCE))
        centres, objectives = zip(*ends, strict=True)
        return np.concatenate(centres), np.concatenate(objectives)

    def _swap(
        self, centres: Array, objectives: Array, weights: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Add runs that start as a leading one with one centre moved. They reach optima that starts miss."""
        lloyd = self._thinned_lloyd
        k = centres.shape[1]
        weights = np.broadcast_to(weights, (_SWAPS, weights.shape[1]))
        every_trial = np.arange(_SWAPS)
        for _ in range(min(k + 1, _MOST_SWAP_ROUNDS)):
            # Runs that agree in single precision found the same optimum.
            _, distinct_runs = np.unique(objectives.astype(np.float32), return_index=True)
            parents = centres[distinct_runs[:_PARENTS]]
            _, costs = nearest(lloyd.points, parents)
            parent_of_trial = every_trial % len(parents)
            newcomers = lloyd.draw(weights, costs[parent_of_trial], rng.random((_SWAPS, 1)))
            trials = parents[parent_of_trial]
            trials[every_trial, rng.integers(k, size=_SWAPS)] = newcomers[:, 0]
            trials, trial_objectives = lloyd.converge(trials, weights, _START_TOLERANCE)
            centres = np.concatenate([centres, trials])
            objectives = np.append(objectives, trial_objectives)
        return centres, objectives

    @property
    def _is_thinned(self) -> bool:
        return len(self.weights) > _SEARCH_ROWS

    @cached_property
    def _subsample(self) -> tuple[Array, Array]:
        return priority_sample(self.weights, _SEARCH_ROWS)

    @cached_property
    def _thinned_lloyd(self) -> Lloyd:
        """The algorithm on the subsample, in single precision."""
        rows, _ = self._subsample
        return replace(self.lloyd, points=self.lloyd.points.take(rows).coarse())

    @cached_property
    def _coarse_lloyd(self) -> Lloyd:
        """The algorithm on all points, in single precision."""
        return replace(self.lloyd, points=self.lloyd.points.coarse())

    def _thinned(self, weights: Array) -> Array:
        """Weights of shape (runs, points), for the subsample."""
        rows, factors = self._subsample
        return self._in_search_precision(weights[:, rows] * factors)

    def _in_search_precision(self, weights: Array) -> Array:
        return weights.astype(self._thinned_lloyd.points.values.dtype)


def times_best_reached(objectives: Array, margin: float = _AS_GOOD) -> int:
    """How many runs came within the relative `margin` of the best."""
    return int(np.count_nonzero(objectives <= objectives.min() * (1 + margin) + _TINY))
