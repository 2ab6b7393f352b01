"""The closed set of priors. Each knows its parameter's shape, density, free coordinates and PyMC form.

Values have a leading batch axis. There are two sets of coordinates:

free
    Unconstrained, one per free parameter, for curvature and posteriors.
root
    Square roots of probabilities, rates and precisions, in which EM is extrapolated. Any point is valid,
    distance is close to the Fisher metric, and an optimum on the boundary is an ordinary fixed point.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.columns.terms import contrasts

SEGMENT = "segment"
# Probabilities and rates stay above this, so that their logarithms stay finite.
TINY = 1e-13
_LONGEST_STEP = 2.5

type Dims = Mapping[str, Sequence[Any]]


def by_segment(k: int, **dims: Sequence[Any]) -> Dims:
    return {SEGMENT: range(1, k + 1), **dims}


def prior_sd(strength: float) -> float:
    """The prior standard deviation of a mean or coefficient in standardised units."""
    return 3 / math.sqrt(strength) if strength else math.inf


def _flat(value: Array) -> Array:
    return value.reshape(len(value), math.prod(value.shape[1:]))


def _sum_last(value: Array) -> Array:
    """``value.sum(-1, keepdims=True)``, several times faster on a short axis."""
    return (value.reshape(-1, value.shape[-1]) @ np.ones(value.shape[-1])).reshape(*value.shape[:-1], 1)


@dataclass(frozen=True, eq=False)
class Prior(ABC):
    """`dims` names each axis and labels its entries. A `SEGMENT` axis, if any, comes first.

    `start` replaces the neutral value, for a parameter that has to begin somewhere in particular.
    """

    dims: Dims
    start: Any = field(default=None, kw_only=True)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(labels) for labels in self.dims.values())

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def log_density(self, value: Array) -> Array:
        """Up to a constant, one per batch entry."""

    @abstractmethod
    def gradient(self, value: Array) -> Array: ...

    @abstractmethod
    def constrain(self, free: Array) -> Array: ...

    @abstractmethod
    def unconstrain(self, value: Array) -> Array: ...

    @abstractmethod
    def chain_rule(self, free: Array, value: Array, gradient: Array) -> Array:
        """The chain rule: a gradient in the value as one in the free coordinates."""

    @abstractmethod
    def jacobian(self, free: Array, value: Array) -> tuple[Array, Array]:
        """The log determinant of `constrain`, up to a constant, and its gradient."""

    @abstractmethod
    def to_root(self, value: Array) -> Array: ...

    @abstractmethod
    def from_root(self, root: Array) -> Array: ...

    @abstractmethod
    def variable(self, pm: Any, name: str, dims: tuple[str, ...]) -> Any:
        """The PyMC variable, given the `pymc` module."""

    def neutral(self, batch: int) -> Array:
        """A value from which to take the first step."""
        if self.start is not None:
            return np.broadcast_to(self.start, (batch, *self.shape)).astype(float)
        return self.constrain(np.zeros((batch, self.size)))

    def inside(self, value: Array) -> Array:
        """The value, moved off any bound that has no free coordinates."""
        return value


@dataclass(frozen=True, eq=False)
class Dirichlet(Prior):
    """Probabilities along the last axis, with concentration 1 + `pseudo_counts`."""

    pseudo_counts: Any

    @property
    def size(self) -> int:
        return math.prod(self.shape[:-1]) * (self.shape[-1] - 1)

    def mode(self, counts: Array) -> Array:
        """The posterior mode, given counts."""
        return self._normalised(counts + (self.pseudo_counts + 1e-200))

    def log_density(self, value: Array) -> Array:
        return _flat(self.pseudo_counts * np.log(value)).sum(axis=1)

    def gradient(self, value: Array) -> Array:
        return self.pseudo_counts / value

    def constrain(self, free: Array) -> Array:
        logits = free.reshape(len(free), *self.shape[:-1], self.shape[-1] - 1) @ contrasts(self.shape[-1]).T
        odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -80))
        return odds / _sum_last(odds)

    def unconstrain(self, value: Array) -> Array:
        return _flat(np.log(value) @ contrasts(self.shape[-1]))

    def chain_rule(self, free: Array, value: Array, gradient: Array) -> Array:
        weighted = value * gradient
        return _flat((weighted - value * _sum_last(weighted)) @ contrasts(self.shape[-1]))

    def jacobian(self, free: Array, value: Array) -> tuple[Array, Array]:
        levels = self.shape[-1]
        return _flat(np.log(value)).sum(axis=1), _flat(-levels * value @ contrasts(levels))

    def to_root(self, value: Array) -> Array:
        return 2 * np.sqrt(value)

    def from_root(self, root: Array) -> Array:
        return self._normalised(root * root + 1e-200)

    def variable(self, pm: Any, name: str, dims: tuple[str, ...]) -> Any:
        return pm.Dirichlet(name, 1.0 + np.broadcast_to(self.pseudo_counts, self.shape), dims=dims)

    @staticmethod
    def _normalised(amounts: Array) -> Array:
        return np.maximum(amounts / _sum_last(amounts), TINY)


@dataclass(frozen=True, eq=False)
class Gamma(Prior):
    """Positive values up to a `ceiling`, with shape 1 + `events` and rate `exposure`."""

    events: Any
    exposure: Any
    ceiling: Array | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def mode(self, events: Array, exposure: Array) -> Array:
        return self._bounded((events + self.events + 1e-100) / np.maximum(exposure + self.exposure, 1e-100))

    def log_density(self, value: Array) -> Array:
        return _flat(self.events * np.log(value) - self.exposure * value).sum(axis=1)

    def gradient(self, value: Array) -> Array:
        return self.events / value - self.exposure

    def constrain(self, free: Array) -> Array:
        value = np.exp(np.clip(free, -80, 80)).reshape(len(free), *self.shape)
        return value if self.ceiling is None else value / (1 + value / self.ceiling)

    def unconstrain(self, value: Array) -> Array:
        return _flat(np.log(value / np.maximum(self._room(value), 1e-9)))

    def chain_rule(self, free: Array, value: Array, gradient: Array) -> Array:
        return _flat(gradient * value * self._room(value))

    def jacobian(self, free: Array, value: Array) -> tuple[Array, Array]:
        return (2 * _flat(np.log(value)) - free).sum(axis=1), _flat(2 * self._room(value) - 1)

    def to_root(self, value: Array) -> Array:
        return 2 * np.sqrt(value)

    def from_root(self, root: Array) -> Array:
        return self._bounded(root * root / 4)

    def inside(self, value: Array) -> Array:
        return value if self.ceiling is None else np.minimum(value, self.ceiling * (1 - 1e-12))

    def variable(self, pm: Any, name: str, dims: tuple[str, ...]) -> Any:
        options: dict[str, Any] = {"dims": dims}
        if self.ceiling is not None:
            ceiling = np.broadcast_to(self.ceiling, self.shape).copy()
            options["default_transform"] = pm.distributions.transforms.Interval(
                bounds_fn=lambda *_: (0, ceiling)
            )
        if not np.any(self.exposure):
            return pm.HalfFlat(name, **options)
        return pm.Gamma(name, alpha=1.0 + np.asarray(self.events), beta=np.float64(self.exposure), **options)

    def _room(self, value: Array) -> Array:
        return np.ones_like(value) if self.ceiling is None else 1 - value / self.ceiling

    def _bounded(self, value: Array) -> Array:
        return np.clip(value, TINY, self.ceiling)


@dataclass(frozen=True, eq=False)
class Normal(Prior):
    """Independent normals around zero; along the axis `zero_sum` (from the end), they sum to zero."""

    scale: float
    zero_sum: int | None = None

    @property
    def precision(self) -> float:
        return self.scale**-2

    @cached_property
    def _free_shape(self) -> tuple[int, ...]:
        return tuple(n - (axis == self.zero_sum) for axis, n in enumerate(self.shape, -len(self.shape)))

    @property
    def size(self) -> int:
        return math.prod(self._free_shape)

    def newton(self, value: Array, score: Array, curvature: Array) -> Array:
        """One Newton step for each vector on the last axis, given the likelihood's derivatives."""
        step = newton_step(score - self.precision * value, curvature, self.precision)
        return value + shortened(self.from_root(step))

    def log_density(self, value: Array) -> Array:
        return -0.5 * self.precision * (_flat(value) ** 2).sum(axis=1)

    def gradient(self, value: Array) -> Array:
        return -self.precision * value

    def constrain(self, free: Array) -> Array:
        value = free.reshape(len(free), *self._free_shape)
        if (axis := self.zero_sum) is None:
            return value
        return (value.swapaxes(axis, -1) @ contrasts(self.shape[axis]).T).swapaxes(axis, -1)

    def unconstrain(self, value: Array) -> Array:
        if (axis := self.zero_sum) is None:
            return _flat(value)
        return _flat((value.swapaxes(axis, -1) @ contrasts(self.shape[axis])).swapaxes(axis, -1))

    def chain_rule(self, free: Array, value: Array, gradient: Array) -> Array:
        return self.unconstrain(gradient)

    def jacobian(self, free: Array, value: Array) -> tuple[Array, Array]:
        return np.zeros(len(free)), np.zeros_like(free)

    def to_root(self, value: Array) -> Array:
        return value

    def from_root(self, root: Array) -> Array:
        return root if self.zero_sum is None else root - root.mean(axis=self.zero_sum, keepdims=True)

    def variable(self, pm: Any, name: str, dims: tuple[str, ...]) -> Any:
        flat, sigma = math.isinf(self.scale), np.float64(self.scale)
        if self.zero_sum is None:
            return pm.Flat(name, dims=dims) if flat else pm.Normal(name, 0.0, sigma, dims=dims)
        transform = pm.distributions.transforms.ZeroSumTransform([self.zero_sum])
        if flat:
            return pm.Flat(name, dims=dims, default_transform=transform)
        if self.zero_sum == -1:
            return pm.ZeroSumNormal(name, sigma, dims=dims)
        # PyMC's zero-sum axes come last. On the zero-sum plane, independent normals have the same density.
        return pm.Normal(name, 0.0, sigma, dims=dims, default_transform=transform)


def newton_step(score: Array, curvature: Array, precision: Any) -> Array:
    """Solve for the step, with a small ridge that keeps flat directions still."""
    diagonal = np.arange(score.shape[-1])
    curvature = curvature.astype(float)
    ridge = 1e-6 * np.abs(curvature[..., diagonal, diagonal]).mean(axis=-1, keepdims=True) + 1e-9
    curvature[..., diagonal, diagonal] += precision + ridge
    return np.linalg.solve(curvature, score[..., None])[..., 0]


def shortened(step: Array) -> Array:
    """A step cut to the length within which a logit model is roughly quadratic."""
    return step * (_LONGEST_STEP / np.maximum(np.abs(step).max(axis=-1, keepdims=True), _LONGEST_STEP))
