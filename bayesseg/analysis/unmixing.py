"""What lies behind uncertain memberships: the likeliest shares, and unbiased stand-ins for the true segment."""

from collections.abc import Callable

import numpy as np

from bayesseg.base.arrays import Array

# Past this condition number the answers cannot tell some segments apart, and a correction is only noise.
_WORST_CONDITION = 1e6


def normalised(values: Array) -> Array:
    """Rescaled to sum to 1 over the last axis."""
    return values / np.maximum(values @ np.ones(values.shape[-1]), 1e-300)[..., None]


def minimise(
    objective: Callable[[Array], tuple[float, Array]], start: Array, least: float | None = None
) -> Array:
    """The minimum of a smooth function of order 1 that returns its value and gradient."""
    from scipy.optimize import minimize

    def flat(point: Array) -> tuple[float, Array]:
        value, gradient = objective(point.reshape(start.shape))
        return value, gradient.ravel()

    bounds = None if least is None else [(least, None)] * start.size
    options = {"ftol": 1e-10, "gtol": 1e-6, "maxiter": 500}
    return minimize(
        flat, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x.reshape(start.shape)


def likeliest_table(first: Array, second: Array, weights: Array) -> Array:
    """The joint shares of two segments of each person, from the likelihoods of either."""
    weights = weights / weights.sum()

    def objective(table: Array) -> tuple[float, Array]:
        # Subtracting the total makes it 1 at the optimum, so bounds are the only constraint.
        density = np.maximum(np.vecdot(first @ table, second), 1e-300)
        return table.sum() - weights @ np.log(density), 1 - first.T @ (second * (weights / density)[:, None])

    shape = first.shape[1], second.shape[1]
    table = minimise(objective, np.full(shape, 1 / np.prod(shape)), least=1e-9)
    return table / table.sum()


def likeliest_shares(likelihood: Array, weights: Array) -> Array:
    """The segment shares among these people, whatever they were in the fit."""
    return likeliest_table(likelihood, np.ones((len(likelihood), 1)), weights)[:, 0]


def unmixing(membership: Array, weights: Array, softening: Array | None = None) -> Array | None:
    """The matrix that turns memberships into BCH weights; None if the segments cannot be told apart.

    With proportional assignment the error matrix is ``D = P'WP / N``, and the weights are ``P D⁻¹``. Given a
    person's true segment, their expectation is 1 for it and 0 for the others. Where the memberships are too
    sure, ``P @ softening`` are those that are not.
    """
    products = membership.T @ (membership * weights[:, None])
    errors = normalised(products if softening is None else softening.T @ products)
    return np.linalg.inv(errors) if np.linalg.cond(errors) < _WORST_CONDITION else None
