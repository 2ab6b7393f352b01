import numpy as np
import pytest

from bayesseg.base.arrays import distinct_rows
from bayesseg.stats.sampling import evenly_spaced, priority_sample, systematic_sample


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [1, 17, 500])
@pytest.mark.parametrize("exact_ties", [False, True])
def test_a_systematic_sample_draws_each_row_within_one_of_its_due(seed, size, exact_ties):
    rng = np.random.default_rng(seed)
    weights = rng.pareto(2, 60) * (rng.random(60) < 0.7)
    rows = systematic_sample(weights, size, exact_ties=exact_ties)
    assert len(rows) == size
    assert weights[rows].all()
    assert np.abs(np.bincount(rows, minlength=60) - size * weights / weights.sum()).max() < 1


def test_a_mark_on_the_end_of_a_row_draws_that_row_only_with_exact_ties():
    exact = systematic_sample(np.ones(1200), 600, exact_ties=True)
    np.testing.assert_array_equal(exact, np.arange(0, 1200, 2))
    assert set(systematic_sample(np.ones(1200), 600) - exact) == {0, 1}


@pytest.mark.parametrize(
    ("n_rows", "most", "with_last", "without_last"),
    [(10, 4, [0, 3, 6, 9], [0, 2, 5, 7]), (3, 8, [0, 1, 2], [0, 1, 2]), (5, 1, [0], [0]), (0, 3, [], [])],
)
def test_evenly_spaced_rows(n_rows, most, with_last, without_last):
    assert evenly_spaced(n_rows, most, include_last=True).tolist() == with_last
    assert evenly_spaced(n_rows, most, include_last=False).tolist() == without_last


def test_a_priority_sample_of_few_rows_is_all_that_have_a_weight():
    rows, factors = priority_sample(np.array([2.0, 0, 1]), 2)
    assert rows.tolist() == [0, 2]
    assert factors.tolist() == [1, 1]


def test_a_priority_sample_keeps_heavy_rows_and_is_unbiased():
    rng, errors = np.random.default_rng(1), []
    for _ in range(40):
        weights = rng.pareto(1.2, 20_000) * (rng.random(20_000) < 0.9)
        rows, factors = priority_sample(weights, 2000)
        assert len(set(rows)) == 2000
        assert factors[rows == weights.argmax()].tolist() == [1]
        errors.append(weights[rows] @ factors / weights.sum() - 1)
    # The relative error of a total has a standard deviation of at most 1 / sqrt(most - 1).
    assert np.sqrt(np.mean(np.square(errors))) < 1 / np.sqrt(1999)
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(40)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "levels"), [(0, 2), (1, 2), (500, 3), (500, 1000)])
def test_distinct_rows_are_the_first_of_each_kind_whatever_the_order(seed, n, levels):
    rng = np.random.default_rng(seed)
    columns = rng.integers(levels, size=(3, n))
    first, group = distinct_rows(columns, n)
    firsts = {}
    for i, row in enumerate(map(tuple, columns.T)):
        assert first[group[i]] == firsts.setdefault(row, i)
    assert len(first) == len(firsts)
    order = rng.permutation(n)
    np.testing.assert_array_equal(distinct_rows(columns[:, order], n)[1], group[order])


def test_gaps_and_signed_zeros_do_not_tell_rows_apart():
    first, group = distinct_rows([np.array([np.nan, 0.0, -np.nan, -0.0])], 4)
    assert first[group].tolist() == [0, 1, 0, 1]
