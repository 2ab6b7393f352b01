"""Contingency tables of all pairs of columns at once, and their chi-square statistics.

The levels of all columns are laid end to end, so that one matrix product gives every pair's table as a block.
For a tail probability, call `scipy.special.chdtrc`.
"""

import numpy as np

from bayesseg.base.arrays import Array

_ROWS_AT_ONCE = 4096


def indicator_matrix(codes: Array, sizes: Array) -> Array:
    """The dummy (one-hot) coding Z of all columns: true where a respondent gave a level.

    Parameters
    ----------
    codes : ndarray of int, shape (n_columns, n_respondents)
        Levels from 0. A missing answer is -1, and is false at every level.
    sizes : ndarray of int, shape (n_columns,)
        Each column's number of levels.

    Returns
    -------
    ndarray of bool, shape (n_levels, n_respondents)
        With ``n_levels = sizes.sum()``.
    """
    levels = np.arange(sizes.sum()) - _starts(sizes).repeat(sizes)
    return codes.repeat(sizes, axis=0) == levels.astype(codes.dtype)[:, None]


def burt_table(codes: Array, sizes: Array, weights: Array) -> Array:
    """``Z W Z'``, whose block (j, m) is the contingency table of columns j and m among those who answered both.

    Products are in single precision, so a cell has about six correct digits.

    Parameters
    ----------
    codes, sizes : ndarray
        As for `indicator_matrix`.
    weights : ndarray, shape (n_respondents,)

    Returns
    -------
    ndarray, shape (n_levels, n_levels)
    """
    table = np.zeros((sizes.sum(), sizes.sum()))
    for start in range(0, len(weights), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        # With the weights' root on both sides the product is symmetric, which halves its cost.
        scaled = indicator_matrix(codes[:, rows], sizes) * np.sqrt(weights[rows], dtype=np.float32)
        table += scaled @ scaled.T
    return table


def sum_by_pair(cells: Array, row_starts: Array, column_starts: Array) -> Array:
    """The sum of each block: from pairs of levels to pairs of columns.

    Parameters
    ----------
    cells : ndarray, shape (n_row_levels, n_column_levels)
    row_starts, column_starts : ndarray of int, shapes (n_row_blocks,) and (n_column_blocks,)
        Where each block begins. No block may be empty.

    Returns
    -------
    ndarray, shape (n_row_blocks, n_column_blocks)
    """
    by_row_block = np.add.reduceat(cells, row_starts, axis=0)
    return np.add.reduceat(by_row_block, column_starts, axis=1)


def pairwise_chi_square(burt: Array, sizes: Array) -> tuple[Array, Array]:
    """Pearson's test of independence for every pair of columns, in its "N - 1" form.

    For a table with cells ``n_ab``, margins ``n_a`` and ``n_b``, and total N::

        X² (N - 1) / N = (N - 1) (Σ n_ab² / (n_a n_b) - 1)

    Over all shufflings of one column its mean is exactly the degrees of freedom, so that the sum over many
    pairs has no bias either.

    Parameters
    ----------
    burt : ndarray, shape (n_levels, n_levels)
        A `burt_table` of counts.
    sizes : ndarray of int, shape (n_columns,)
        Each column's number of levels, at least 1.

    Returns
    -------
    statistic, df : ndarray, shape (n_columns, n_columns)
        A level counts towards `df` only if it occurs among those who answered both.
    """
    starts = _starts(sizes)
    # Shape (n_levels, n_columns): each level's count among those who also answered the column.
    margins = np.add.reduceat(burt, starts, axis=1)
    totals = np.add.reduceat(margins, starts, axis=0)
    row_margins = np.maximum(margins, 1e-9).repeat(sizes, axis=1)
    phi_squared = sum_by_pair(burt**2 / (row_margins * row_margins.T), starts, starts) - 1
    levels_used = np.add.reduceat(margins > 0, starts, axis=0, dtype=int)
    row_df = np.maximum(levels_used - 1, 0)
    return np.maximum(totals - 1, 0) * phi_squared, row_df * row_df.T


def wilson_hilferty(chi_square: Array | float, df: Array | float) -> Array:
    """The standard normal deviate with about the same tail as a chi-square::

        z = ((X² / df)^(1/3) - 1 + 2 / (9 df)) / sqrt(2 / (9 df))

    It is for ranking and adding statistics of different degrees of freedom, also where their p-values
    underflow to 0, and for a rough test where importing SciPy would take longer than the fit.

    Parameters
    ----------
    chi_square, df : float or ndarray
        They broadcast.

    Returns
    -------
    ndarray

    References
    ----------
    Wilson, E. B. and Hilferty, M. M. (1931). The distribution of chi-square. *Proceedings of the National
    Academy of Sciences*, 17, 684-688.
    """
    inverse_sd = np.sqrt(4.5 * df)
    return (np.cbrt(chi_square / df) - 1) * inverse_sd + 1 / inverse_sd


def _starts(sizes: Array) -> Array:
    return sizes.cumsum() - sizes
