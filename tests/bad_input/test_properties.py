"""Seeded properties: what must never change a result, and what must never crash."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

POOLS = [
    [0, 1],
    [1, 2, 3, 4, 5],
    [1, 2, 3, 99],
    [1, None],
    [None],
    [7],
    [True, False, None],
    ["yes", "No ", "", None],
    ["Agree", "Disagree", "Neutral", "Don't know"],
    ["1,5", "2", "NA", "$3"],
    ["1", "1,2", "2,3", "."],
    ["a", 1, 2.5, None],
    [0, 0, 0, 12.5, 300.0, 41.0],
    [-1.5, 0.0, 1e9, 1e-9],
    [0, 1, 2, 3, 5, 8, 13, 40],
    [np.inf, 1.0, 2.0],
    [1e300, -1e300, 1.0],
    [1e-300, 2e-300, 5e-300],
    [2**62, 2**62 + 1, 3],
    [pd.Timestamp("2024-01-01"), pd.NaT],
    [pd.NA, 1, 2],
    [frozenset("x"), "x"],
]


def is_sound(result):
    membership = result.membership.to_numpy()
    return (
        np.isfinite(result.bic) and np.isfinite(membership).all() and np.allclose(membership.sum(axis=1), 1)
    )


@pytest.mark.parametrize("seed", range(4))
def test_relabelling_reordering_and_rescaling_change_nothing(seed):
    rng = np.random.default_rng(seed)
    people = bs.datasets.coffee(250, seed).drop(columns=["weight", "true_segment", "income"])
    tasks = bs.datasets.coffee_maxdiff(250, seed)
    other = people.sample(frac=1, random_state=seed)[rng.permutation(people.columns)]
    for name in ("channel", "brand", "region"):
        labels = people[name].unique()
        other[name] = other[name].map(dict(zip(labels, rng.permutation(list("wxyz")), strict=False)))
    other = other.assign(spend=other["spend"] * 10 ** rng.uniform(-3, 3), age=other["age"] * 12 + 0.5)
    # The bootstrap's refits stop at a looser tolerance, in single precision.
    for method, tolerance in (("em", 1e-4), ("bootstrap", 1e-3)):
        options = {"k": 3, "starts": 10, "method": method}
        first = bs.segment(people, tasks=tasks, **options)
        second = bs.segment(other, tasks=tasks.sample(frac=1, random_state=seed), **options)
        np.testing.assert_allclose(second.membership.loc[people["id"]], first.membership, atol=tolerance)


@pytest.mark.parametrize("seed", range(120))
def test_any_small_table_gives_a_sound_result_or_a_data_error(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([1, 2, 3, 8, 40]), {}
    for name in "abcd"[: rng.integers(1, 5)]:
        pool = POOLS[rng.integers(len(POOLS))]
        columns[name] = pd.Series([pool[i] for i in rng.integers(len(pool), size=rows)])
        if rng.random() < 0.15:
            columns[name] = columns[name].astype("category")
    data = pd.DataFrame(columns)
    assert list(bs.column_types(data).index) == list(columns)
    role = [{}, {}, {"covariates": ["a"]}, {"weights": "a"}, {"missing": [1, "yes"]}][rng.integers(5)]
    with suppress(bs.DataError):
        result = bs.segment(data, k=[1, 2], starts=2, **role)
        assert is_sound(result) and len(result.labels) == rows
        np.testing.assert_allclose(result.predict_proba(data), result.membership, atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_any_damaged_task_file_gives_a_sound_result_or_a_data_error(seed, tmp_path):
    rng = np.random.default_rng(seed)
    tasks = (bs.datasets.coffee_maxdiff, bs.datasets.coffee_choices)[seed % 2](6)
    lines = [line.split(",") for line in tasks.to_csv(index=False).splitlines()]
    for _ in range(rng.integers(1, 4)):
        at, damage = rng.integers(len(lines)), rng.integers(5)
        if damage < 2:
            lines[at][rng.integers(len(lines[at]))] = rng.choice(["", "0", "1", "2", "-1", "x", "1e400", '"'])
        else:
            lines[at : at + 1] = [[], [lines[at], list(lines[at])], [lines[at][:-1] or [""]]][damage - 2]
    (path := tmp_path / "tasks.csv").write_text("\n".join(map(",".join, lines)))
    with suppress(bs.DataError):
        assert is_sound(bs.segment(path, k=2, starts=2, invalid_tasks=rng.choice(["refuse", "drop"])))
