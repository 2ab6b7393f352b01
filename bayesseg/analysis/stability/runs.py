"""What a stability analysis asks of a method, and how latent-class models supply it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.data.study import Study
from bayesseg.inference.e_step import Tile, visit
from bayesseg.inference.em import squarem
from bayesseg.inference.starts import random_starts, screening_sample
from bayesseg.latent_class.estimation import Options, fit_problem
from bayesseg.latent_class.model import LatentClass, problem_of
from bayesseg.latent_class.problem import Problem
from bayesseg.results.segmentation import Segmentation


class Refittable(Protocol):
    """A method with its data encoded once. A specification's ``prepare(data, tasks=...)`` returns one."""

    @property
    def study(self) -> Study: ...

    @property
    def pattern(self) -> Array:
        """Each respondent's position among the distinct patterns, which are sorted by content; -1 if unfitted."""

    @property
    def largest_k(self) -> int | None:
        """None if the method sets its own k."""

    def fits(self, ks: Sequence[int], starts: int | None, seed: int) -> Sequence[Segmentation]:
        """The ordinary fit at each k."""

    def partitions(
        self, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Sequence[Array]:
        """For each k, runs by patterns: the groups found with each seed and each row of `weights`."""


def prepare(model: Any, data: Any, tasks: Any) -> Refittable:
    if isinstance(model, LatentClass):
        return _LatentClassRuns(problem_of(model, data, tasks))
    if isinstance(model, type) or not hasattr(model, "prepare"):
        raise DataError(
            f"stability takes a specification such as KCentroids(columns), not {type(model).__name__}. "
            "A result has its specification as .model."
        )
    return model.prepare(data, tasks=tasks)


@dataclass(frozen=True, eq=False)
class _LatentClassRuns:
    problem: Problem

    @property
    def study(self) -> Study:
        return self.problem.study

    @property
    def pattern(self) -> Array:
        return np.where(self.problem.weights > 0, self.problem.sample.pattern, -1)

    @property
    def largest_k(self) -> int:
        return self.problem.answer_patterns

    def fits(self, ks: Sequence[int], starts: int | None, seed: int) -> list[Segmentation]:
        return [fit_problem(self.problem, k, Options(starts=starts, seed=seed)) for k in ks]

    def partitions(self, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int) -> list[Array]:
        return [np.concatenate(list(self._batches(k, seeds, weights, starts))) for k in ks]

    def _batches(self, k: int, seeds: Array, weights: Array | None, starts: int) -> Iterator[Array]:
        mixture, whole = self.problem.mixture(k), self.problem.sample
        sample = screening_sample(mixture, whole) if weights is None else whole
        size = max(200 // starts, 1)
        for some in (slice(r, r + size) for r in range(0, len(seeds), size)):
            # Seeded as a fit seeds itself, so that a run can be repeated with starts=1.
            rngs = [np.random.default_rng([seed, k]) for seed in seeds[some].tolist()]
            roots = np.concatenate([random_starts(mixture, sample, starts, rng) for rng in rngs])
            own = None
            if weights is not None:
                own = np.pad(weights[some], ((0, 0), (0, len(whole) - weights.shape[1]))).repeat(
                    starts, axis=0
                )
            gain = max(2e-3, 5e-7 * sample.n)
            ends = squarem(mixture, sample, roots, gain=gain, cycles=500, dtype=np.float32, weights=own)
            winners = ends.objective.reshape(-1, starts).argmax(axis=1) + starts * np.arange(len(rngs))
            labels = np.empty((len(winners), len(whole)), np.int8)

            def assign(tile: Tile, labels: Array = labels) -> None:
                labels[tile.entries, tile.span] = tile.posterior()[0].argmax(axis=1)

            with np.errstate(all="ignore"):
                visit(mixture, mixture.from_root(ends.root[winners]), whole, assign)
            yield labels[:, : self.pattern.max() + 1]
