"""Columns that follow the model's answers within segments are corrected only as far as they do not."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.support import outcomes
from tests.support.known_segments import ITEMS, fit_in_order

RATINGS = ["origin_matters", "price_comes_first", "always_in_a_hurry", "cafe_is_for_meeting"]
SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def study(n, seed, **options):
    rng = np.random.default_rng(seed)
    people, segment = outcomes.people_with_outcomes(n, rng)
    people = outcomes.with_relatives(people, segment, rng)
    return people, segment, *fit_in_order(people, segment, **options)


def by_segment(fit, columns, value="estimate", **options):
    """Columns by segments, with every column as a number."""
    return (
        bs.profile(fit, columns, types=dict.fromkeys(columns, "metric"), **options)
        .wide(value)
        .iloc[:, : fit.k]
    )


@pytest.fixture(scope="module")
def large():
    return study(30_000, 0)


@pytest.fixture(scope="module")
def small():
    return study(1000, 1)


@pytest.fixture(scope="module")
def coffee():
    people = bs.datasets.coffee(800)
    people.loc[::11, "channel"] = None
    model = bs.LatentClass([*RATINGS, "channel", "cups", "income"], covariates=["age"], weights="weight")
    return people, model.fit(people, k=3, starts=4)


def test_every_kind_of_column_has_its_true_means(large):
    people, segment, fit, place = large
    columns = [*outcomes.INDEPENDENT, *outcomes.FUNCTIONS, *outcomes.RELATIVES, *outcomes.BOTH]
    found = bs.profile(fit, columns, types=dict.fromkeys(columns, "metric"))
    errors = found.wide().to_numpy()[:, place] - people[columns].groupby(segment).mean().T.to_numpy()
    assert (np.abs(errors) < 0.06 * people[columns].std().to_numpy()[:, None]).all()
    assert set(found.tests.method[outcomes.INDEPENDENT]) == {"bch"}
    assert set(found.tests.method[outcomes.FUNCTIONS]) == {"membership"}
    assert set(found.tests.method[[*outcomes.RELATIVES, *outcomes.BOTH]]) == {"direct"}


def test_merged_segments_have_their_true_means(large):
    people, segment, fit, place = large
    merged = fit.merge(list(place[1:] + 1))
    truth = people.both_number.groupby(segment == 0).mean()
    np.testing.assert_allclose(
        np.sort(by_segment(merged, ["both_number"]).iloc[0]), np.sort(truth), atol=0.04
    )


def test_a_segment_effect_is_corrected_and_a_direct_one_is_not(small):
    people, _, fit, _ = small
    fit = fit.model.fit(people, k=3, starts=6, method="bootstrap")
    p, x = fit.membership.to_numpy(), people.q6.to_numpy(float)
    # So strong a segment effect, with no noise, leaves nothing for the selection to choose by chance.
    data = people[["id"]].assign(y=p @ [0.0, 3.0, 6.0] + 2 * x)
    expected = np.array([0.0, 3.0, 6.0]) + 2 * x @ p / p.sum(axis=0)
    np.testing.assert_allclose(by_segment(fit, ["y"], data=data).iloc[0], expected, atol=0.03)


def test_recodes_of_any_type_are_described_as_the_answers_are(coffee):
    people, fit = coffee
    points = (
        people[RATINGS]
        .apply(lambda answers: answers.map({point: i for i, point in enumerate(SCALE)}))
        .astype(float)
    )
    recodes = pd.DataFrame(
        {
            "top_two": pd.cut(points.origin_matters, [-1, 2, 4], labels=["rest", "top"], ordered=False),
            "reversed": 5 - points.price_comes_first,
            "renamed": people.channel.str.upper(),
            "average": points.mean(axis=1),
            "highest": points.max(axis=1),
            "cups_a_day": people.cups / 7,
            "months": people.age * 12.5,
        }
    )
    found = bs.profile(fit, list(recodes), recodes)
    assert set(found.tests.method) == {"membership"}
    pd.testing.assert_frame_equal(
        found.table, bs.profile(fit, list(recodes), recodes, method="membership").table
    )
    own = bs.profile(fit, "origin_matters").wide().loc["origin_matters"]
    np.testing.assert_allclose(found.wide().loc[("top_two", "top")], own.loc[SCALE[3:]].sum())


def test_bands_curves_and_totals_with_gaps_are_not_overcorrected(coffee):
    people, fit = coffee
    recodes = pd.DataFrame(
        {
            "band": pd.cut(people.income, [0, 33_000, 61_000, np.inf], labels=list("abc")),
            "log": np.log(people.income),
            "total": sum(people[name].cat.codes + 1 for name in RATINGS) / 2,
        }
    )
    found, expected = (
        bs.profile(fit, list(recodes), recodes, method=name).table for name in ("auto", "membership")
    )
    assert "bch" not in set(found.method)
    assert ((found.estimate - expected.estimate).abs() < 0.5 * expected.se).all()
    assert ((found.lower <= found.estimate) & (found.estimate <= found.upper)).all()
    percentages = found[found.variable == "band"]
    assert percentages.lower.min() >= 0 and percentages.upper.max() <= 100


def test_a_copy_of_a_rare_answer_is_found(small):
    people, segment, _, _ = small
    people = people.assign(rare=(np.cumsum(segment == 2) <= 4) & (segment == 2))
    fit = bs.LatentClass([bs.Categorical([*ITEMS, "rare"])]).fit(
        people.assign(again=people.rare), k=3, starts=6
    )
    assert bs.profile(fit, "again").tests.method.item() == "membership"


def test_a_count_of_choices_is_not_overcorrected():
    rng = np.random.default_rng(0)
    tasks = pd.DataFrame(
        {"id": np.arange(24_000) // 8, "task": np.arange(24_000) // 2, "x": np.arange(24_000) % 2}
    )
    tasks["z"] = rng.normal(size=len(tasks))
    segment = (np.arange(3000) >= 1800).astype(int)
    utility = np.array([1.2, -1.0])[segment[tasks.id]] * (tasks.x + tasks.z) + rng.gumbel(size=len(tasks))
    tasks["chosen"] = utility == utility.groupby(tasks.task).transform("max")
    times = (tasks.chosen * tasks.x).groupby(tasks.id).sum().rename("times").reset_index()
    fit = bs.LatentClass([bs.Choice(["x", "z"])], id="id").fit(times, tasks=tasks, k=2, starts=3)
    truth = times.times.groupby(segment).mean()
    plain_bch = np.linalg.lstsq(fit.membership.to_numpy(), times.times)[0]
    assert np.ptp(plain_bch) > 1.15 * np.ptp(truth)
    np.testing.assert_allclose(by_segment(fit, ["times"]).iloc[0], truth, atol=0.08)


def test_with_nothing_to_tell_the_effects_apart_the_estimate_is_by_membership():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"x": rng.normal(np.repeat([0.0, 2.5], [1200, 800]))})
    people["y"] = people.x + rng.normal(0, 0.5, 2000)
    fit = bs.LatentClass([bs.Gaussian(["x"])]).fit(people, k=2, starts=3)
    np.testing.assert_allclose(by_segment(fit, ["y"]), by_segment(fit, ["x"]), atol=0.08)


def test_independent_columns_keep_the_correction(small):
    _, segment, fit, _ = small
    rng = np.random.default_rng(2)
    columns = {}
    for i in range(40):
        columns[f"number {i}"] = rng.lognormal(outcomes.MEANS[segment])
        columns[f"rare {i}"] = rng.random(1000) < 0.1 * outcomes.CHANCES[segment]
        columns[f"brand {i}"] = np.array(list("abcdef"))[rng.integers(4, size=1000) + segment]
    methods = bs.profile(fit, list(columns), pd.DataFrame(columns).assign(id=np.arange(1000))).tests.method
    assert (methods == "bch").mean() >= 0.95


def test_frequencies_are_copies(small):
    people, segment, _, _ = small
    people = people.assign(n=1 + people.id % 2)
    counted, _ = fit_in_order(people, segment, frequency="n")
    rows = people.index.repeat(people.n)
    copied, _ = fit_in_order(people.loc[rows].assign(id=np.arange(len(rows))), segment[rows])
    for value in ("estimate", "se"):
        tables = [by_segment(fit, ["both_number", "filtered"], value) for fit in (counted, copied)]
        np.testing.assert_allclose(*tables, atol=1e-4)
