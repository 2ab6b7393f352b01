"""The prior of a full precision matrix."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.families.priors import Prior


@dataclass(frozen=True, eq=False)
class Wishart(Prior):
    """Precision matrices on the last two axes, as if after `pseudo_count` people of unit scatter.

    EM keeps the covariance above the diagonal matrix `floor`. The free coordinates are the Cholesky
    factor's, with logarithms on the diagonal.
    """

    pseudo_count: float
    floor: Array

    @property
    def _order(self) -> int:
        return self.shape[-1]

    @property
    def _extra(self) -> int:
        # PyMC truncates the degrees of freedom to a whole number.
        return math.ceil(self.pseudo_count)

    @property
    def size(self) -> int:
        return math.prod(self.shape[:-2]) * self._order * (self._order + 1) // 2

    def mode(self, count: Array, scatter: Array) -> Array:
        """The posterior mode, given the scatter of `count` people around their mean."""
        scatter = scatter + (self.pseudo_count + 1e-12) * np.eye(self._order)
        relative = np.nan_to_num(scatter / (count[..., None, None] + self._extra + 1e-12)) / self._units
        try:
            np.linalg.cholesky(relative - np.eye(self._order))
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(relative)
            return (vectors / np.clip(values, 1, 1e12)[..., None, :]) @ vectors.mT / self._units
        return np.linalg.inv(relative) / self._units

    def log_density(self, value: Array) -> Array:
        if not self.pseudo_count:
            return np.zeros(len(value))
        trace = np.trace(value, axis1=-2, axis2=-1)
        return (self._extra * np.linalg.slogdet(value)[1] - self.pseudo_count * trace).reshape(
            len(value), -1
        ).sum(1) / 2

    def gradient(self, value: Array) -> Array:
        return (self._extra * np.linalg.inv(value) - self.pseudo_count * np.eye(self._order)) / 2

    def constrain(self, free: Array) -> Array:
        factor = self._factor(free)
        return factor @ factor.mT

    def unconstrain(self, value: Array) -> Array:
        factor, diagonal = np.linalg.cholesky(value), np.arange(self._order)
        factor[..., diagonal, diagonal] = np.log(factor[..., diagonal, diagonal])
        return self._packed(factor)

    def chain_rule(self, free: Array, value: Array, gradient: Array) -> Array:
        factor, diagonal = self._factor(free), np.arange(self._order)
        pulled = (gradient + gradient.mT) @ factor
        pulled[..., diagonal, diagonal] *= factor[..., diagonal, diagonal]
        return self._packed(pulled)

    def jacobian(self, free: Array, value: Array) -> tuple[Array, Array]:
        powers = self._packed(np.broadcast_to(np.diag(np.arange(self._order + 1.0, 1, -1)), value.shape))
        return (powers * free).sum(axis=1), powers

    def to_root(self, value: Array) -> Array:
        return np.linalg.cholesky(value)

    def from_root(self, root: Array) -> Array:
        relative = (root @ root.mT + 1e-13 * np.eye(self._order)) * self._units
        # A row sum bounds the largest eigenvalue, and rarely leaves a matrix in doubt.
        if (doubt := np.abs(relative).sum(axis=-1).max(axis=-1) > 1).any():
            values, vectors = np.linalg.eigh(relative[doubt])
            relative[doubt] = (vectors * np.clip(values, 1e-12, 1)[..., None, :]) @ vectors.mT
        return relative / self._units

    def on_floor(self, value: Array) -> Array:
        return np.linalg.eigvalsh(value * self._units)[..., -1] > 0.999

    def variable(self, pm: Any, name: str, dims: tuple[str, ...]) -> Any:
        if not self.pseudo_count:
            transform = pm.distributions.transforms.CholeskyCovTransform(self._order)
            return pm.Flat(name, dims=dims, default_transform=transform)
        # An exactly diagonal scale trips a PyTensor rewrite, which then prints tracebacks.
        scale = np.eye(self._order) / self.pseudo_count + 1e-30
        return pm.Wishart(name, nu=self._order + 1 + self._extra, V=scale, dims=dims)

    @property
    def _units(self) -> Array:
        return np.sqrt(np.outer(self.floor, self.floor))

    def _factor(self, free: Array) -> Array:
        factor, diagonal = np.zeros((len(free), *self.shape)), np.arange(self._order)
        factor[..., *np.tril_indices(self._order)] = free.reshape(len(free), *self.shape[:-2], -1)
        factor[..., diagonal, diagonal] = np.exp(np.clip(factor[..., diagonal, diagonal], -15, 15))
        return factor

    def _packed(self, matrices: Array) -> Array:
        return matrices[..., *np.tril_indices(self._order)].reshape(len(matrices), -1)
