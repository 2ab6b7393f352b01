import itertools

import numpy as np
import pytest
from scipy import stats

from bayesseg.stats.association import (
    burt_table,
    indicator_matrix,
    pairwise_chi_square,
    sum_by_pair,
    wilson_hilferty,
)


def test_a_gap_is_at_no_level():
    flags = indicator_matrix(np.array([[0, 1, -1], [2, -1, 0]], np.int8), np.array([2, 3]))
    assert flags.astype(int).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize(("seed", "n"), [(0, 60), (1, 300), (2, 5000)])
def test_each_pairs_table_and_test_are_scipys(seed, n):
    rng, sizes = np.random.default_rng(seed), np.array([2, 3, 5])
    codes = np.array([rng.integers(-1, size, n) for size in (2, 3, 4)])
    # The third column's last level is never used, and its first only by those who skipped the first column.
    codes[0, codes[2] == 0] = -1
    counts = rng.integers(4, size=n)
    burt = burt_table(codes, sizes, counts)
    statistic, df = pairwise_chi_square(burt, sizes)
    blocks, repeated = np.split(np.arange(10), [2, 5]), codes.repeat(counts, axis=1)
    for j, m in itertools.permutations(range(3), 2):
        table = stats.contingency.crosstab(*repeated[[j, m]], levels=(range(sizes[j]), range(sizes[m]))).count
        np.testing.assert_allclose(burt[np.ix_(blocks[j], blocks[m])], table, rtol=1e-5)
        test = stats.chi2_contingency(table[table.any(axis=1)][:, table.any(axis=0)], correction=False)
        assert statistic[j, m] == pytest.approx(test.statistic * (1 - 1 / table.sum()), abs=1e-3)
        assert df[j, m] == test.dof


def test_the_mean_over_all_shufflings_is_the_degrees_of_freedom():
    fixed, sizes = (0, 0, 1, 1, 1), np.array([2, 3])
    found = [
        pairwise_chi_square(burt_table(np.array([fixed, shuffled]), sizes, np.ones(5)), sizes)[0][0, 1]
        for shuffled in itertools.permutations((0, 1, 1, 2, 2))
    ]
    assert np.mean(found) == pytest.approx(2)


def test_columns_that_nobody_answered_together_have_no_test():
    codes, sizes = np.array([[0, 1, -1, -1], [-1, -1, 0, 1]]), np.array([2, 2])
    statistic, df = pairwise_chi_square(burt_table(codes, sizes, np.ones(4)), sizes)
    assert statistic[0, 1] == df[0, 1] == 0


def test_sums_of_blocks():
    cells = np.arange(12).reshape(3, 4)
    assert sum_by_pair(cells, np.array([0, 1]), np.array([0, 3])).tolist() == [[3, 3], [42, 18]]


@pytest.mark.parametrize("df", [1, 4, 30, 500])
def test_wilson_hilferty_is_near_the_exact_deviate_and_goes_on_past_it(df):
    tails = np.array([0.5, 0.05, 0.01])
    np.testing.assert_allclose(
        wilson_hilferty(stats.chi2.isf(tails, df), df), stats.norm.isf(tails), atol=0.05
    )
    assert stats.chi2.sf(1e4, df) == 0
    assert wilson_hilferty(1e4, df) < wilson_hilferty(2e4, df) < np.inf
