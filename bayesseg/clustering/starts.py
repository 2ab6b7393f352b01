"""From random starts to the best centres."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.lloyd import CANDIDATES, Lloyd, nearest
from bayesseg.stats.sampling import priority_sample

# Starts run on at most this many patterns; the winner is then finished on all of them.
SEARCH_ROWS = 10_000
_ROUGH, _FINE = 1e-4, 1e-8
_SWAPS, _PARENTS = 24, 4
_AS_GOOD = 1e-3


@dataclass(frozen=True, eq=False)
class Starts:
    """Runs `lloyd` from many starts, for points whose own weights are `weights`."""

    lloyd: Lloyd
    weights: Array

    def best(self, k: int, starts: int | None, seed: int) -> tuple[Array, Array]:
        """The best centres, and the objective that each run reached."""
        rng = np.random.default_rng(seed)
        weights = self._thinned(self.weights[None])
        count = starts or (50 if weights.shape[1] <= 4000 else 20)
        centres, objectives = self._run(weights, rng.random((count if k > 1 else 1, k, CANDIDATES)))
        # Swaps pay where the starts end far apart. Left to choose, we also chase the last small gains.
        if count >= 10 and 2 * repeats(objectives, 1e-6 if starts is None else 5e-3) < len(objectives):
            centres, objectives = self._swap(centres, objectives, weights, rng)
        if starts is None and k > 1 and repeats(objectives) < 2:
            more = self._run(weights, rng.random((3 * count, k, CANDIDATES)))
            centres, objectives = np.concatenate([centres, more[0]]), np.append(objectives, more[1])
            centres, objectives = self._swap(centres, objectives, weights, rng)
        best = centres[[objectives.argmin()]]
        if self._is_thinned and count > 1:
            best = self._whole.settle(best, self._cast(self.weights[None]), _ROUGH / 10)[0]
        return best[0].astype(float), objectives

    def several(self, k: int, seeds: Array, weights: Array, starts: int) -> Array:
        """For each seed and row of `weights`, the best centres of `starts` plain starts."""
        uniforms = np.concatenate(
            [np.random.default_rng(seed).random((starts, k, CANDIDATES)) for seed in seeds]
        )
        centres, objectives = self._run(self._thinned(weights).repeat(starts, axis=0), uniforms)
        winners = objectives.reshape(-1, starts).argmin(axis=1) + starts * np.arange(len(seeds))
        return centres[winners].astype(float)

    def finish(self, centres: Array, weights: Array) -> Array:
        """Runs of centres settled on every point in double precision."""
        return self.lloyd.settle(centres, weights, _ROUGH / 10 if self._is_thinned else _FINE)[0]

    def _run(self, weights: Array, uniforms: Array) -> tuple[Array, Array]:
        parts = []
        weights = np.broadcast_to(weights, (len(uniforms), weights.shape[1]))
        size = max(2**20 // weights.shape[1], 1)
        for r in range(0, len(uniforms), size):
            some = weights[r : r + size]
            parts.append(self._rough.settle(self._rough.start(some, uniforms[r : r + size]), some, _ROUGH))
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def _swap(
        self, centres: Array, objectives: Array, weights: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Move one centre of a leading run elsewhere, and settle again. This reaches optima that starts miss."""
        k, lloyd = centres.shape[1], self._rough
        weights = np.broadcast_to(weights, (_SWAPS, weights.shape[1]))
        for _ in range(min(k + 1, 10)):
            parents = np.unique(objectives.astype(np.float32), return_index=True)[1][:_PARENTS]
            which = np.arange(_SWAPS) % len(parents)
            costs = nearest(lloyd.points, centres[parents])[1][which]
            trials = centres[parents[which]]
            trials[np.arange(_SWAPS), rng.integers(k, size=_SWAPS)] = lloyd.draw(
                weights, costs, rng.random((_SWAPS, 1))
            )[:, 0]
            trials, reached = lloyd.settle(trials, weights, _ROUGH)
            centres, objectives = np.concatenate([centres, trials]), np.append(objectives, reached)
        return centres, objectives

    @property
    def _is_thinned(self) -> bool:
        return len(self.weights) > SEARCH_ROWS

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        return priority_sample(self.weights, SEARCH_ROWS)

    @cached_property
    def _rough(self) -> Lloyd:
        return replace(self.lloyd, points=self.lloyd.points.take(self._sample[0]).coarse())

    @cached_property
    def _whole(self) -> Lloyd:
        return replace(self.lloyd, points=self.lloyd.points.coarse())

    def _thinned(self, weights: Array) -> Array:
        return self._cast(weights[:, self._sample[0]] * self._sample[1])

    def _cast(self, weights: Array) -> Array:
        return weights.astype(self._rough.points.values.dtype)


def repeats(objectives: Array, margin: float = _AS_GOOD) -> int:
    """How many runs did about as well as the best."""
    return int(np.count_nonzero(objectives <= objectives.min() * (1 + margin) + 1e-30))
