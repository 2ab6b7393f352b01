"""Whether a variational posterior is too narrow.

Hamiltonian steps leave the true posterior as it is. So if a few of them spread the variational draws out,
those were too close together. Pareto k cannot tell: with a hundred parameters it condemns every fit.
"""

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.normal import BlockNormal

# Below this misfit the posterior is so nearly normal that the steps would only confirm it.
_BEYOND_DOUBT = 0.03
_CHAINS, _TRANSITIONS, _DISCARDED, _LEAPS = 64, 16, 6, 6


def spread_ratio(
    density: LogPosterior, normal: BlockNormal, misfit: float, rng: np.random.Generator
) -> float:
    """The true sd over the variational one, as exceeded by a fifth of the parameters; NaN if not in doubt."""
    if misfit < _BEYOND_DOUBT:
        return np.nan
    mixture, size = density.mixture, len(normal.mean)

    def at(z: Array) -> tuple[Array, Array]:
        value, gradient = density(normal.mean + normal.offsets(z))
        return value, normal.whitened(gradient)

    def spread(z: Array) -> Array:
        return mixture.to_root(mixture.constrain(normal.mean + normal.offsets(z))).std(axis=0)

    z, visited = rng.standard_normal((_CHAINS, size)), []
    with np.errstate(all="ignore"):
        value, gradient = at(z)
        for _ in range(_TRANSITIONS):
            momentum, step = (
                rng.standard_normal(z.shape),
                rng.uniform(0.3, 1, (_CHAINS, 1)) * min(0.5, 1.3 * size**-0.25),
            )
            before, there, pull = value - np.vecdot(momentum, momentum) / 2, z, gradient
            for _ in range(_LEAPS):
                momentum = momentum + step / 2 * pull
                there = np.nan_to_num(there + step * momentum).clip(-50, 50)
                reached, pull = at(there)
                momentum = momentum + step / 2 * pull
            moved = np.log(rng.random(_CHAINS)) < reached - np.vecdot(momentum, momentum) / 2 - before
            z[moved], value[moved], gradient[moved] = there[moved], reached[moved], pull[moved]
            visited.append(z.copy())
    ours, theirs = spread(rng.standard_normal((1000, size))), spread(np.concatenate(visited[_DISCARDED:]))
    return float(np.quantile(theirs[ours > 1e-12] / ours[ours > 1e-12], 0.8))
