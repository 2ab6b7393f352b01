"""Whether a variational posterior is too narrow.

Steps of Hamiltonian Monte Carlo (HMC) leave the true posterior as it is. So if a few of them spread the
variational draws out, those were too close together. Pareto k cannot tell: with a hundred parameters it condemns
every fit. The sampler here runs all its chains on the batch axis, and has nothing to compile.

References
----------
Neal, R. M. (2011). MCMC using Hamiltonian dynamics. In *Handbook of Markov Chain Monte Carlo*.
"""

from collections.abc import Callable

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.normal import BlockNormal

# From points of shape (chains, parameters) to the log density at each, and its gradient.
type _Target = Callable[[Array], tuple[Array, Array]]

# Below this misfit the posterior is so nearly normal that the steps would only confirm it.
_BEYOND_DOUBT = 0.03
# The chains begin near the posterior, so they can be many and short.
_CHAINS = 64
_TRANSITIONS = 16
_WARM_UP = 6
_LEAPFROG_STEPS = 6
# In the normal's standard deviations. A path that diverges is held here, where the density can still be computed.
_FURTHEST = 50
_VARIATIONAL_DRAWS = 1000
# A parameter with a smaller standard deviation is a constant.
_LEAST_SD = 1e-12
# A high quantile of the ratios, since their maximum is mostly noise.
_QUANTILE = 0.8


def spread_ratio(
    density: LogPosterior, normal: BlockNormal, misfit: float, rng: np.random.Generator
) -> float:
    """The true sd over the variational one, as exceeded by a fifth of the parameters; NaN if not in doubt."""
    if misfit < _BEYOND_DOUBT:
        return np.nan
    mixture = density.mixture
    size = len(normal.mean)

    def whitened_density(z: Array) -> tuple[Array, Array]:
        value, gradient = density(normal.mean + normal.offsets(z))
        return value, normal.whitened(gradient)

    def sd(z: Array) -> Array:
        """In root coordinates, where a probability near 0 has no long tail."""
        return mixture.to_root(mixture.constrain(normal.mean + normal.offsets(z))).std(axis=0)

    sampled_sd = sd(_hmc(whitened_density, rng.standard_normal((_CHAINS, size)), rng))
    variational_sd = sd(rng.standard_normal((_VARIATIONAL_DRAWS, size)))
    varies = variational_sd > _LEAST_SD
    return float(np.quantile(sampled_sd[varies] / variational_sd[varies], _QUANTILE))


def _hmc(target: _Target, z: Array, rng: np.random.Generator) -> Array:
    """The draws after warm-up, of shape (draws, parameters), of chains that begin at the rows of z.

    Each transition draws a momentum p, follows the dynamics of the energy ``H = -ln target(z) + p'p / 2``, and
    accepts the end with the probability ``min(1, exp(H_start - H_end))``.
    """
    chains, size = z.shape
    # The step that keeps the acceptance rate up falls as the fourth root of the dimension (Neal 2011).
    longest_step = min(0.5, 1.3 * size**-0.25)
    visited = []
    with np.errstate(all="ignore"):
        value, gradient = target(z)
        for _ in range(_TRANSITIONS):
            momentum = rng.standard_normal(z.shape)
            step = rng.uniform(0.3, 1, (chains, 1)) * longest_step
            start_energy = np.vecdot(momentum, momentum) / 2 - value
            end, momentum, end_value, end_gradient = _leapfrog(target, z, momentum, gradient, step)
            end_energy = np.vecdot(momentum, momentum) / 2 - end_value
            accepted = np.log(rng.random(chains)) < start_energy - end_energy
            z = np.where(accepted[:, None], end, z)
            value = np.where(accepted, end_value, value)
            gradient = np.where(accepted[:, None], end_gradient, gradient)
            visited.append(z)
    return np.concatenate(visited[_WARM_UP:])


def _leapfrog(
    target: _Target, z: Array, momentum: Array, gradient: Array, step: Array
) -> tuple[Array, Array, Array, Array]:
    """The position, momentum, log density and gradient at the end of a path."""
    for _ in range(_LEAPFROG_STEPS):
        momentum = momentum + step / 2 * gradient
        z = np.nan_to_num(z + step * momentum).clip(-_FURTHEST, _FURTHEST)
        value, gradient = target(z)
        momentum = momentum + step / 2 * gradient
    return z, momentum, value, gradient
