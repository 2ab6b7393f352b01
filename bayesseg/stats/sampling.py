"""Subsamples of rows, for work that is too costly on all of them. The same input gives the same rows."""

import numpy as np

from bayesseg.base.arrays import Array


def systematic_sample(weights: Array, size: int, *, exact_ties: bool = False) -> Array:
    """Rows in proportion to their weights, at equal steps along the cumulative weight.

    Draw i is the first row whose cumulative weight reaches the mark ``(i + 1/2) Σ w / size``. So each row is
    drawn ``size · w / Σ w`` times, to within one. The rows' order should be unrelated to their content.

    Parameters
    ----------
    weights : ndarray, shape (n_rows,)
    size : int
        The number of draws, which may exceed the number of rows.
    exact_ties : bool
        With whole weights a mark can fall just on the end of a row. If true, that row is drawn. If false,
        rounding gives it or the next. Either sample is sound, but seeded results depend on the choice.

    Returns
    -------
    ndarray of int, shape (size,)
        Ascending, with repeats.

    References
    ----------
    Madow, W. G. (1949). On the theory of systematic sampling, II. *Annals of Mathematical Statistics*, 20.
    """
    cumulative = weights.cumsum()
    total = cumulative[-1]
    midpoints = np.arange(size) + 0.5
    marks = midpoints * total / size if exact_ties else midpoints / size * total
    return cumulative.searchsorted(marks)


def evenly_spaced(n_rows: int, most: int, *, include_last: bool) -> Array:
    """At most `most` of the rows, at equal steps from the first.

    Of m rows, the i-th is ``floor(i (n - 1) / (m - 1))`` with `include_last`, and ``floor(i n / m)`` without.

    Parameters
    ----------
    n_rows, most : int
    include_last : bool
        Whether the steps end on the last row, or one step short of the end.

    Returns
    -------
    ndarray of int, shape (min(n_rows, most),)
        Ascending, without repeats.
    """
    size = min(n_rows, most)
    if include_last:
        return np.linspace(0, n_rows - 1, size).astype(int)
    return np.arange(size) * n_rows // size


def priority_sample(weights: Array, most: int) -> tuple[Array, Array]:
    """Thin weighted rows to at most `most`, with factors on their weights that keep any total unbiased.

    A row's priority is ``w / u``, with u uniform on (0, 1]. The rows of highest priority are kept, with the
    weight ``max(w, t)``, where t is the highest priority that was not. So a heavy row is sure to be kept.

    Parameters
    ----------
    weights : ndarray, shape (n_rows,)
        Rows without a weight are never kept.
    most : int

    Returns
    -------
    rows : ndarray of int, shape (n_kept,)
        Ascending, without repeats.
    factors : ndarray, shape (n_kept,)
        The sample's weights are ``weights[rows] * factors``.

    References
    ----------
    Duffield, N., Lund, C. and Thorup, M. (2007). Priority sampling for estimation of arbitrary subset sums.
    *Journal of the ACM*, 54(6).
    """
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return rows, np.ones(len(rows))
    uniform = 1 - np.random.default_rng(0).random(len(weights))
    priority = weights / uniform
    order = np.argpartition(-priority, most)
    rows = np.sort(order[:most])
    threshold = priority[order[most]]
    return rows, np.maximum(threshold / weights[rows], 1)
