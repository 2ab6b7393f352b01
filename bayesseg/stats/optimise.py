"""Minimisation of smooth functions by L-BFGS."""

from collections.abc import Callable

from bayesseg.base.arrays import Array


def minimise(
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    *,
    lower: float | None = None,
    ftol: float = 1e-10,
    gtol: float = 1e-6,
    max_iterations: int = 500,
) -> Array:
    """A local minimum by SciPy's L-BFGS-B, over an array of any shape.

    The default tolerances suit a function of order 1, such as a mean log-likelihood.

    Parameters
    ----------
    objective : callable
        Takes a point shaped like `start`, and returns the value and the gradient, in that shape too.
    start : ndarray
    lower : float, optional
        A bound on every coordinate.
    ftol : float
        Stop when a step lowers the value by less than ``ftol * max(|value|, 1)``.
    gtol : float
        Stop when no entry of the projected gradient is larger than this.
    max_iterations : int

    Returns
    -------
    ndarray, shaped like `start`
        The last point, whichever rule stopped the search.

    References
    ----------
    Byrd, R. H., Lu, P., Nocedal, J. and Zhu, C. (1995). A limited memory algorithm for bound constrained
    optimization. *SIAM Journal on Scientific Computing*, 16, 1190-1208.
    """
    from scipy.optimize import minimize

    def flattened(point: Array) -> tuple[float, Array]:
        value, gradient = objective(point.reshape(start.shape))
        return value, gradient.ravel()

    bounds = None if lower is None else [(lower, None)] * start.size
    options = {"ftol": ftol, "gtol": gtol, "maxiter": max_iterations}
    found = minimize(flattened, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return found.x.reshape(start.shape)
