"""Codes that a crowd shares or a file labels, and lists of codes that would blank real answers."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.data.missing_codes import find_sentinels
from tests.support.batteries import battery, remedy, table_of, with_code


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sentinels(numbers):
    return find_sentinels(*np.unique(np.asarray(numbers, float), return_counts=True), scale=True, metric=True)


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        (18, 80, [99]),
        (18, 65, [88, 99]),
        (0, 14, [77]),
        (18, 80, [555]),
        (40, 120, [400]),
        (0, 30, [-1]),
        (18, 80, [999.9]),
    ],
)
def test_a_crowd_far_from_the_rest_has_a_code(rng, low, high, codes):
    assert sentinels([*rng.integers(low, high + 1, 1000), *codes * 60]) == codes


def test_real_heaps_are_no_codes(rng):
    for numbers in (
        [*rng.integers(18, 80, 1000), *[0] * 100],
        [*rng.integers(0, 40, 1000), *[100] * 100],
        rng.choice([9, 19, 29, 39, 49, 59, 99], 1000),
        np.minimum(rng.lognormal(4, 1, 1000).round(), 555),
        rng.normal(20, 9, 1000).round(),
        rng.geometric(0.1, 5000),
    ):
        assert sentinels(numbers) == []


@pytest.mark.parametrize("label", ["Refused", "Ei vastausta"])
def test_a_labelled_code_in_a_quantity_is_missing(rng, label):
    data = pd.DataFrame({"age": [*rng.integers(18, 96, 200), *[99] * 5], "old": 99})
    data.attrs["codes"] = {"age": {label: 99}, "old": {"99 or older": 99}}
    table = table_of(data)
    assert np.isnan(table.column("age").numbers).sum() == 5 and (table.column("old").numbers == 99).all()
    assert [notice.code for notice in table.notes] == ["labelled_no_answer"]


def test_one_remedy_spares_the_ticks_that_share_the_ratings_code(rng):
    ratings = with_code(rng, battery(rng), -1)
    ticks = pd.DataFrame(rng.choice([1.0, -1], (500, 4))).add_prefix("box")
    ticks.iloc[:80, 2:] = np.nan
    data = pd.concat([ratings, ticks], axis=1)
    for missing in ((), [-1], {name: [-1] for name in data}):
        with pytest.raises(bs.DataError) as error:
            bs.LatentClass(list(data), missing=missing).fit(data, k=1)
        assert "\n" not in str(error.value) and remedy(error.value) == {name: [-1] for name in ratings}
    fit = bs.LatentClass(list(data), missing=remedy(error.value)).fit(data, k=1)
    summary = fit.summary(errors="classical").query("variable == 'box3' and level == 1")
    assert summary["estimate"].item() == pytest.approx((ticks["box3"].dropna() == 1).mean(), abs=1e-3)


@pytest.mark.parametrize("real", [range(1, 10), range(11), range(10)], ids=str)
def test_one_list_does_not_blank_the_points_of_a_longer_scale(rng, real):
    data = with_code(rng, battery(rng), 9).assign(long=rng.choice(real, 500))
    table = table_of(data, missing=[9])
    assert table.column("q1").tally[0].tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(bs.DataError, match="'long'") as error:
        table.column("long")
    assert remedy(error.value) == {f"q{i}": [9] for i in range(1, 7)}
    assert 9 not in table_of(data, missing={"long": [9]}).column("long").tally[0]


def test_one_list_may_blank_codes_right_after_a_scale(rng):
    seven = with_code(rng, with_code(rng, battery(rng, points=7, stem="s"), 8), 9)
    table = table_of(pd.concat([with_code(rng, battery(rng), 9), seven], axis=1), missing=[8, 9])
    assert [table.column(name).tally[0][-1] for name in ("q1", "s1")] == [5, 7]
    with pytest.raises(bs.DataError, match="top of a run"):
        table_of(battery(rng, points=9), missing=[9]).column("q1")
