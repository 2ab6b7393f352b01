"""From logits or amounts to probabilities."""

import numpy as np

from bayesseg.base.arrays import TINY, Array


def softmax_and_logsumexp(logits: Array, axis: int) -> tuple[Array, Array]:
    """Probabilities ``exp(x_s) / Σ_t exp(x_t)``, and the log of their denominator, from one exponential.

    Unlike SciPy's softmax, this never gives 0. A logit counts as at most 600 below the largest (60 in single
    precision), so logs stay finite and no denormal number slows the products that follow.

    Parameters
    ----------
    logits : ndarray of float
        Of any shape. The results keep its precision.
    axis : int
        The axis of the alternatives.

    Returns
    -------
    probabilities : ndarray, shaped like `logits`
    log_normaliser : ndarray, shaped like `logits` without `axis`
    """
    probabilities, total, largest = _shifted_softmax(logits, axis)
    return probabilities, (np.log(total) + largest).squeeze(axis)


def softmax(logits: Array) -> Array:
    """The probabilities of `softmax_and_logsumexp`, over the last axis but one.

    Parameters
    ----------
    logits : ndarray of float, shape (..., n_segments, n_respondents)

    Returns
    -------
    ndarray, shape (..., n_segments, n_respondents)
    """
    return _shifted_softmax(logits, -2)[0]


def normalised(amounts: Array) -> Array:
    """Shares ``a_s / Σ_t a_t`` over the last axis. A row of zeros stays zeros.

    Parameters
    ----------
    amounts : ndarray, shape (..., n_segments)

    Returns
    -------
    ndarray, shape (..., n_segments)
    """
    # Over a short last axis, a product with ones is several times as fast as a sum.
    totals = amounts @ np.ones(amounts.shape[-1])
    return amounts / np.maximum(totals, TINY)[..., None]


def _shifted_softmax(logits: Array, axis: int) -> tuple[Array, Array, Array]:
    """The probabilities, ``Σ exp(x - largest)`` and the largest logit, all with `axis` kept."""
    largest = logits.max(axis=axis, keepdims=True)
    odds = logits - largest
    # A row and not a scalar, because NumPy vectorises the maximum of two rows.
    floor = np.full(logits.shape[-1], -60 if logits.dtype == np.float32 else -600, logits.dtype)
    np.maximum(odds, floor, out=odds)
    np.exp(odds, out=odds)
    total = odds.sum(axis=axis, keepdims=True)
    odds *= 1 / total
    return odds, total, largest
