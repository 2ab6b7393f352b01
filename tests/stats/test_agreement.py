import itertools

import numpy as np
import pytest
from sklearn import metrics

from bayesseg.stats.agreement import adjusted_rand, best_jaccard, cross_table, match_labels


@pytest.fixture(params=range(5))
def labellings(request):
    rng = np.random.default_rng(request.param)
    first = rng.integers(4, size=200)
    second = np.where(rng.random(200) < 0.6, rng.permutation(4)[first], rng.integers(5, size=200))
    return first, second, rng.integers(4, size=200)


def test_the_table_and_the_index_are_scikit_learns_on_repeated_rows(labellings):
    first, second, counts = labellings
    repeated = first.repeat(counts), second.repeat(counts)
    table = cross_table(first, second, counts)
    np.testing.assert_array_equal(table, metrics.cluster.contingency_matrix(*repeated))
    np.testing.assert_array_equal(table, cross_table(*repeated, None))
    assert adjusted_rand(table) == pytest.approx(metrics.adjusted_rand_score(*repeated))


def test_the_matching_is_the_best_of_all_pairings(labellings):
    table = cross_table(*labellings)
    best = max(table[range(4), columns].sum() for columns in itertools.permutations(range(5), 4))
    rows, columns = match_labels(table)
    assert rows.tolist() == [0, 1, 2, 3]
    assert len(set(columns)) == 4
    assert table[rows, columns].sum() == best


def test_jaccard_is_that_of_the_sets(labellings):
    first, second, _ = labellings
    ours, theirs = ([set(np.flatnonzero(labels == a)) for a in range(5)] for labels in (first, second))
    expected = [max(len(a & b) / len(a | b) for b in theirs) for a in ours]
    np.testing.assert_allclose(best_jaccard(cross_table(first, second, None, (5, 6))), expected)


@pytest.mark.parametrize("table", [[[7]], [[1]], [[0, 3], [4, 0]], [[1, 0], [0, 1]]])
def test_the_same_partition_has_an_index_of_one(table):
    assert adjusted_rand(np.array(table)) == 1


def test_narrow_labels_and_large_counts_do_not_overflow():
    labels = np.arange(100, dtype=np.int8)
    table = cross_table(labels, labels, None)
    np.testing.assert_array_equal(table, np.eye(100))
    assert adjusted_rand(np.array([[3, 1], [1, 3]]) * 10**9) == pytest.approx(0.25)
