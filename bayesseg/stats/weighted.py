"""Weighted moments and quantiles, and what unequal weights cost in precision."""

import numpy as np

from bayesseg.base.arrays import TINY, Array

# Multiples of this add up without rounding to 2^25, or 33 million, in the 53 bits of a float.
_WEIGHT_STEP = 2.0**-28


def weighted_mean(values: Array, weights: Array | None) -> Array:
    """``Σ w x / Σ w`` over those who answered; 0 where nobody with a weight did.

    Parameters
    ----------
    values : ndarray, shape (..., n_respondents)
        NaN is a missing answer.
    weights : ndarray, shape (n_respondents,), or None for equal weights

    Returns
    -------
    ndarray, shape (...)
    """
    shares, filled = _shares_and_filled(values, weights)
    return np.vecdot(shares, filled)


def mean_and_sd(values: Array, weights: Array | None) -> tuple[Array, Array]:
    """The `weighted_mean` m, and the standard deviation ``sqrt(Σ w (x - m)² / Σ w)``.

    Parameters
    ----------
    values : ndarray, shape (..., n_respondents)
        NaN is a missing answer.
    weights : ndarray, shape (n_respondents,), or None for equal weights

    Returns
    -------
    mean, sd : ndarray, shape (...)
        Both are 0 where nobody with a weight answered.
    """
    shares, filled = _shares_and_filled(values, weights)
    mean = np.vecdot(shares, filled)
    variance = np.vecdot(shares, (filled - mean[..., None]) ** 2)
    return mean, np.sqrt(variance)


def skewness(values: Array, weights: Array | None = None) -> float:
    """``m_3 / m_2^1.5``, with the central moments ``m_r = Σ w (x - mean)^r / Σ w``.

    Parameters
    ----------
    values : ndarray, shape (n_values,)
        Without NaN, and not all equal.
    weights : ndarray, shape (n_values,), optional

    Returns
    -------
    float
    """
    if weights is None:
        weights = np.ones(len(values))
    centred = values - np.average(values, weights=weights)
    # Skewness has no unit, and on this scale cubes cannot overflow.
    centred /= max(np.abs(centred).max(), TINY)
    squares = weights * centred * centred / weights.sum()
    return float(squares @ centred / max(squares.sum() ** 1.5, TINY))


def weighted_quantile(ascending: Array, weights: Array, probabilities: Array | float) -> Array:
    """The least value x with ``F(x) ≥ p``, where F is the weighted distribution function.

    This is `numpy.quantile`'s ``"inverted_cdf"`` without its sort, for values that are already tallied.

    Parameters
    ----------
    ascending : ndarray, shape (n_values,)
        The values, sorted.
    weights : ndarray, shape (n_values,)
    probabilities : float or ndarray
        Above 0, and at most 1.

    Returns
    -------
    ndarray, shaped like `probabilities`
    """
    cumulative = weights.cumsum()
    return ascending[cumulative.searchsorted(cumulative[-1] * probabilities)]


def effective_size(sum_of_weights: Array | float, sum_of_squares: Array | float) -> Array:
    """Kish's effective sample size, ``(Σ w)² / Σ w²``; 0 for an empty group.

    It takes the sums, because merged patterns, tree nodes and partitions keep those and not the weights.

    Parameters
    ----------
    sum_of_weights, sum_of_squares : float or ndarray, shape (...)
        ``Σ w`` and ``Σ w²`` over the respondents of each group.

    Returns
    -------
    ndarray, shape (...)

    References
    ----------
    Kish, L. (1965). *Survey Sampling*. Wiley.
    """
    return sum_of_weights**2 / np.maximum(sum_of_squares, TINY)


def design_effect(n_respondents: float, sum_of_weights: float, sum_of_squares: float) -> float:
    """Kish's design effect of weighting, ``n Σ w² / (Σ w)²``: the sample size over the `effective_size`.

    Parameters
    ----------
    n_respondents, sum_of_weights, sum_of_squares : float

    Returns
    -------
    float
        The factor on the variance of a mean. It is 1 for equal weights.
    """
    return float(sum_of_squares * n_respondents / sum_of_weights**2)


def exact_weights(weights: Array | None, n: int) -> Array:
    """Weights on a grid on which sums are exact, so that the order of the rows cannot break a tie."""
    if weights is None:
        return np.ones(n)
    steps = np.round(weights / _WEIGHT_STEP)
    steps[(steps == 0) & (weights > 0)] = 1
    return steps * _WEIGHT_STEP


def _shares_and_filled(values: Array, weights: Array | None) -> tuple[Array, Array]:
    """Weights that sum to 1 over each row's answers, and the values. Both are 0 in the gaps."""
    answered = ~np.isnan(values)
    shares = answered * (1.0 if weights is None else weights.astype(float, copy=False))
    shares /= np.maximum(shares.sum(axis=-1, keepdims=True), TINY)
    return shares, np.where(answered, values, 0)
