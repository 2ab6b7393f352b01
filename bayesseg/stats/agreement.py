"""How far two labellings of the same respondents agree, however either numbers its groups."""

import numpy as np

from bayesseg.base.arrays import TINY, Array


def cross_table(
    first: Array, second: Array, weights: Array | None, shape: tuple[int, int] | None = None
) -> Array:
    """The weight in each pair of groups: ``n_ab = Σ_i w_i [first_i = a] [second_i = b]``.

    Parameters
    ----------
    first, second : ndarray of int, shape (n_respondents,)
        Labels from 0.
    weights : ndarray, shape (n_respondents,), or None to count
    shape : (int, int), optional
        The numbers of groups. By default they end at the highest labels.

    Returns
    -------
    ndarray, shape (n_first_groups, n_second_groups)
    """
    n_rows, n_columns = shape or (int(first.max()) + 1, int(second.max()) + 1)
    cells = first.astype(np.intp, copy=False) * n_columns + second
    return np.bincount(cells, weights, n_rows * n_columns).reshape(n_rows, n_columns)


def match_labels(table: Array) -> tuple[Array, Array]:
    """The one-to-one pairing of groups that maximises ``Σ table[a, b]``. It undoes label switching.

    This is the assignment problem, known for the Hungarian method.

    Parameters
    ----------
    table : ndarray, shape (n_first_groups, n_second_groups)
        A `cross_table`, or any other measure of how alike two groups are.

    Returns
    -------
    rows, columns : ndarray of int, shape (min(n_first_groups, n_second_groups),)
        The pairs, with `rows` ascending. For a square table, ``columns[a]`` is the match of group a.
    """
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(table, maximize=True)


def adjusted_rand(table: Array) -> float:
    """The adjusted Rand index (ARI): 1 for the same partition, and 0 on average by chance.

    Of all N pairs of respondents, let A be together in the first labelling, B in the second and T in both::

        ARI = (T - A B / N) / ((A + B) / 2 - A B / N)

    Parameters
    ----------
    table : ndarray, shape (n_first_groups, n_second_groups)
        A `cross_table`, on the scale of counts.

    Returns
    -------
    float

    References
    ----------
    Hubert, L. and Arabie, P. (1985). Comparing partitions. *Journal of Classification*, 2, 193-218.
    """
    in_both = _ordered_pairs(table)
    in_first = _ordered_pairs(table.sum(axis=1))
    in_second = _ordered_pairs(table.sum(axis=0))
    in_all = _ordered_pairs(table.sum())
    by_chance = in_first * in_second / max(in_all, TINY)
    room = (in_first + in_second) / 2 - by_chance
    # There is no room where both labellings put everyone together, or everyone apart.
    return (in_both - by_chance) / room if room > 1e-12 * in_all else 1.0


def best_jaccard(table: Array) -> Array:
    """Each first group's Jaccard overlap with its likest second one: ``max_b n_ab / (n_a + n_b - n_ab)``.

    Parameters
    ----------
    table : ndarray, shape (n_first_groups, n_second_groups)
        A `cross_table`.

    Returns
    -------
    ndarray, shape (n_first_groups,)
        0 for an empty group.

    References
    ----------
    Hennig, C. (2007). Cluster-wise assessment of cluster stability. *Computational Statistics & Data
    Analysis*, 52, 258-271.
    """
    in_either = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    return (table / np.maximum(in_either, TINY)).max(axis=1)


def _ordered_pairs(counts: Array) -> float:
    return float((counts * (counts - 1.0)).sum())
