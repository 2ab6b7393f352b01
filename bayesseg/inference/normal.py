"""A normal distribution over the free coordinates, with a full or a structured covariance."""

import math
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.inference.mixture import Mixture

_WIDEST_BLOCK = 128


@dataclass(frozen=True)
class BlockNormal:
    """``mean + B W z`` for standard normal z.

    B is block-diagonal: `factors` holds stacks of equally wide blocks, which cover the coordinates in
    order. A full covariance is one block. W scales the orthonormal `directions` by `stretch`, which
    restores the strongest correlations between blocks.
    """

    mean: Array
    factors: list[Array]
    directions: Array
    stretch: Array

    @classmethod
    def of_blocks(cls, mean: Array, factors: list[Array]) -> "BlockNormal":
        return cls(mean, factors, np.empty((len(mean), 0)), np.empty(0))

    def offsets(self, z: Array) -> Array:
        """Rows of standard normals as departures from the mean."""
        return self.scaled(self.stretched(z))

    def whitened(self, gradient: Array) -> Array:
        """Rows of gradients in the free coordinates as gradients in z."""
        return self.stretched(self.scaled(gradient, transposed=True))

    def stretched(self, rows: Array, power: float = 1) -> Array:
        if not len(self.stretch):
            return rows
        return rows + (rows @ self.directions * (self.stretch**power - 1)) @ self.directions.T

    def scaled(self, rows: Array, transposed: bool = False) -> Array:
        pairs = zip(self.factors, self.blocks(rows), strict=True)
        pieces = [piece @ (factor if transposed else factor.mT) for factor, piece in pairs]
        return np.concatenate([piece.swapaxes(0, 1).reshape(len(rows), -1) for piece in pieces], axis=1)

    def blocks(self, rows: Array) -> list[Array]:
        """For each stack of factors, blocks by rows by width."""
        ends = np.cumsum([factor.shape[0] * factor.shape[1] for factor in self.factors])
        pieces = zip(self.factors, np.split(rows, ends[:-1], axis=1), strict=True)
        return [piece.reshape(len(rows), *factor.shape[:2]).swapaxes(0, 1) for factor, piece in pieces]


def block_shapes(mixture: Mixture) -> list[tuple[int, int]]:
    """Each parameter's number and width of blocks: whole segments or questions, as large as is affordable."""
    shapes = []
    for prior in mixture.priors.values():
        counts = [math.prod(prior.shape[:axis]) for axis in range(len(prior.shape))]
        fitting = [n for n in counts if prior.size % n == 0 and prior.size <= n * _WIDEST_BLOCK]
        if prior.size:
            shapes.append((count := min(fitting, default=prior.size), prior.size // count))
    return shapes


def matrix_power(matrices: Array, power: float, least: float, most: float = math.inf) -> Array:
    """Of symmetric matrices whose eigenvalues are first held between `least` and `most`."""
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    return (vectors * np.clip(values, least, most)[..., None, :] ** power) @ vectors.mT
