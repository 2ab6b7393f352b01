"""Central intervals, from draws or from a standard error."""

from statistics import NormalDist

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.base.options import proportion

# Past this many degrees of freedom, Student's t is the normal to within half a percent.
_AS_NORMAL = 300


def normal_quantile(prob: float, degrees_of_freedom: float = np.inf) -> float:
    """How many standard errors a central interval of probability `prob` reaches either way."""
    upper_tail = (1 + proportion(prob, "prob")) / 2
    if degrees_of_freedom > _AS_NORMAL:
        return NormalDist().inv_cdf(upper_tail)
    from scipy.special import stdtrit

    return float(stdtrit(max(degrees_of_freedom, 1), upper_tail))


def percentile_interval(
    draws: Array, estimate: Array, prob: float, degrees_of_freedom: float | None
) -> Array:
    """The interval between two quantiles of the draws, moved out where needed to contain the estimate.

    Parameters
    ----------
    draws : ndarray, shape (n_draws, ...)
        They may be infinite.
    estimate : ndarray, shape (...)
    prob : float
    degrees_of_freedom : float or None
        Given for bootstrap draws, which are few, and vary only as much as the sampled units show. The tails
        are then narrowed to those of Student's t (Hesterberg 2015), and quantile p is at rank ``(n + 1) p``.

    Returns
    -------
    ndarray, shape (2, ...)
    """
    n = len(draws)
    if degrees_of_freedom is None:
        rank = (n - 1) * (1 - proportion(prob, "prob")) / 2
    else:
        tail = NormalDist().cdf(-normal_quantile(prob, degrees_of_freedom))
        rank = max((n + 1) * tail - 1, 0)
    outer, fraction = int(rank), rank % 1
    # Sorting is much the fastest along a contiguous last axis.
    ordered = np.moveaxis(draws, 0, -1).copy()
    ordered.sort()
    lower = _between(ordered[..., outer], ordered[..., outer + 1], fraction)
    upper = _between(ordered[..., -1 - outer], ordered[..., -2 - outer], fraction)
    return np.array([np.minimum(lower, estimate), np.maximum(upper, estimate)])


def wald_interval(
    estimate: Array, error: Array, bounds: Array, prob: float, degrees_of_freedom: float
) -> Array:
    """``estimate ± z se``, on the log or logit scale for a bounded parameter, so that it keeps within its bounds.

    Next to a bound that scale would span everything, so no end lies further out than twice ``z se``.

    Parameters
    ----------
    estimate, error : ndarray, shape (n,)
    bounds : ndarray, shape (2, n)
        Infinite where there is none.
    prob, degrees_of_freedom : float

    Returns
    -------
    ndarray, shape (2, n)
    """
    low, high = bounds
    half_width = normal_quantile(prob, degrees_of_freedom) * error
    offset = half_width * np.array([[-1], [1]])
    with np.errstate(all="ignore"):
        above = np.maximum(estimate - low, TINY)
        on_log_scale = low + above * np.exp(offset / above)
        position = np.clip(above / (high - low), 1e-16, 1 - 1e-16)
        odds = position / (1 - position) * np.exp(offset / (above * (1 - position)))
        on_logit_scale = low + (high - low) / (1 + 1 / odds)
    lower, upper = np.select(
        [np.isfinite(high), np.isfinite(low)], [on_logit_scale, on_log_scale], estimate + offset
    )
    lower = np.clip(lower, estimate - 2 * half_width, estimate)
    upper = np.clip(upper, estimate, estimate + 2 * half_width)
    return np.array([lower, upper])


def _between(outer: Array, inner: Array, fraction: float) -> Array:
    """Interpolate from the `outer` order statistic, which stands where either is infinite."""
    with np.errstate(invalid="ignore"):
        step = inner - outer
    return outer + fraction * np.where(np.isfinite(step), step, 0)
