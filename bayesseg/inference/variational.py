"""The variational posterior: a normal over the free coordinates, fitted by natural-gradient steps.

It starts at the mode of the density in those coordinates, with the curvature there. Each step then moves
the precision towards the curvature averaged over draws, which Stein's lemma gives from gradients alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.normal import BlockNormal, block_shapes, matrix_power
from bayesseg.stats.optimise import minimise

FULL_COVARIANCE_UP_TO = 1000
_RANK = 150
# Falling step sizes average out the noise of the draws.
_RATES = (0.6, 0.6, 0.6, 0.5, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15)
# A posterior this close to normal, in mean squared error of the whitened gradient, needs no more steps.
_ALREADY_NORMAL = 0.01


def fit_normal(
    density: LogPosterior, start: Array, rng: np.random.Generator, full: bool | None = None
) -> tuple[BlockNormal, float]:
    """The approximation, and its misfit: the variance of ``ln p - ln q`` over its draws, per parameter."""
    mode = _mode(density, start)
    if len(mode) <= FULL_COVARIANCE_UP_TO if full is None else full:
        # No direction is much flatter than the priors, whatever the curvature at a single point says.
        normal = BlockNormal.of_blocks(mode, [matrix_power(density.negative_hessian(mode), -0.5, 0.1)[None]])
    else:
        guess = [
            np.tile(np.eye(width) * 4 / density.sample.n**0.5, (n, 1, 1))
            for n, width in block_shapes(density.mixture)
        ]
        normal, _ = _refined(
            density, BlockNormal.of_blocks(mode, guess), rng, [0.9] * 6 + [0.5, 0.3], local=True
        )
        normal = _with_directions(density, normal, rng)
    return _refined(density, normal, rng, _RATES)


def _mode(density: LogPosterior, start: Array) -> Array:

    def loss(free: Array) -> tuple[float, Array]:
        value, gradient = density(free[None])
        return -value[0], -gradient[0]

    with np.errstate(all="ignore"):
        ftol = 1e-4 / max(abs(loss(start)[0]), 1)
        return minimise(loss, start, ftol=ftol, gtol=1e-5, max_iterations=400)


def _refined(
    density: LogPosterior,
    normal: BlockNormal,
    rng: np.random.Generator,
    rates: Sequence[float],
    local: bool = False,
) -> tuple[BlockNormal, float]:
    """With `local`, the draws hug a fixed mean, so that the blocks settle on the curvature at that point."""
    size, reach = len(normal.mean), 1e-3 if local else 1.0
    pairs = max(128, *(factor.shape[-1] for factor in normal.factors))
    dtype = np.float32 if not local and density.sample.n < 2e4 else np.float64
    with np.errstate(all="ignore"), Progress("Fitting the posterior", len(rates)) as progress:
        for rate in rates:
            z = rng.standard_normal((pairs, size))
            offsets = reach * normal.offsets(z)
            values, gradients = density(normal.mean + np.concatenate([offsets, -offsets]), dtype)
            up, down = np.split(
                np.nan_to_num(normal.scaled(gradients, transposed=True), posinf=0, neginf=0), 2
            )
            # What an exact fit would leave of the gradient: nothing. Subtracting it removes most of the noise.
            residual = (up - down) / (2 * reach) + normal.stretched(z, -1)
            factors = [
                factor
                @ matrix_power(
                    np.eye(factor.shape[-1]) - rate * r.mT @ y / pairs, -0.5, 0.4, 10 if local else 4
                )
                for factor, r, y in zip(
                    normal.factors, normal.blocks(residual), normal.blocks(normal.stretched(z)), strict=True
                )
            ]
            drift = normal.stretched((up + down).mean(axis=0, keepdims=True) / 2).clip(-1.5, 1.5)
            normal = replace(
                normal, mean=normal.mean + (not local) * rate * normal.offsets(drift)[0], factors=factors
            )
            progress.advance()
            if not local and np.mean(residual**2 + ((up + down) / 2) ** 2) < _ALREADY_NORMAL:
                break
        misfit = np.var(values + np.tile(np.vecdot(z, z), 2) / 2) / size
    return normal, float(np.nan_to_num(misfit, nan=np.inf))


def _with_directions(density: LogPosterior, normal: BlockNormal, rng: np.random.Generator) -> BlockNormal:
    """Find by subspace iteration where the curvature departs most from the blocks', and correct it there."""

    def departure(basis: Array) -> Array:
        offsets = 1e-3 * normal.scaled(basis.T)
        up, down = np.split(density(normal.mean + np.concatenate([offsets, -offsets]))[1], 2)
        return basis + normal.scaled(up - down, transposed=True).T / 2e-3

    image = rng.standard_normal((len(normal.mean), min(_RANK, len(normal.mean))))
    for _ in range(5):
        basis = np.linalg.qr(image)[0]
        image = departure(basis)
    values, vectors = np.linalg.eigh((basis.T @ image + image.T @ basis) / 2)
    return replace(normal, directions=basis @ vectors, stretch=np.maximum(1 - values, 0.01) ** -0.5)
