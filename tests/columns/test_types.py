import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

N = 600
AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


def drawn(values, p=None):
    return lambda rng: rng.choice(values, N, p=p)


COLUMNS = {
    "binary Categorical": [drawn([0, 1]), drawn([True, False]), drawn(["Yes", "yes", "No"]), drawn([1.5, 7])],
    "nominal Categorical": [
        drawn(["North", "South", "East"]),
        drawn(["1 North", "2 South", "3 East"]),
        drawn([1, 2, 5]),
        drawn(range(1, 25)),
        drawn([101, 205, 340, 341]),
        drawn(["Valuable", "Very valuable", "Invaluable"]),
        lambda rng: pd.Categorical(rng.integers(1, 6, N)),
    ],
    "discrete Categorical": [drawn([1.99, 2.49, 3.99]), drawn([10, 20, 50]), drawn([199, 250, 349])],
    "ticks Categorical": [drawn([1, np.nan])],
    "rating Ordinal": [
        drawn(range(1, 6)),
        drawn([1.0, 2, 4, 5, np.nan]),
        drawn(range(11)),
        drawn(range(0, 101, 25)),
        lambda rng: pd.cut(rng.normal(size=N), 4),
        drawn(range(-3, 4)),
        drawn(list("1234567")),
        drawn([1, 2, 3, 4, 5, 99]),
        drawn(range(1, 6), [0.5, 0.3, 0.15, 0.04, 0.01]),
        drawn([*AGREEMENT, "Don't know"]),
        drawn(["1", "2", "3", "4", "5", "Don't know"]),
        lambda rng: pd.Categorical.from_codes(
            rng.integers(3, size=N), ["tin", "silver", "gold"], ordered=True
        ),
    ],
    "count Poisson": [lambda rng: rng.binomial(12, 0.25, N)],
    "count NegativeBinomial": [
        lambda rng: rng.negative_binomial(1, 0.5, N),
        lambda rng: rng.negative_binomial(2, 0.15, N),
        lambda rng: rng.poisson(rng.choice([1, 9], N)),
    ],
    "amount Amount": [
        lambda rng: rng.lognormal(3, 1, N),
        lambda rng: rng.lognormal(10, 0.8, N).round(),
        lambda rng: rng.lognormal(3, 0.4, N) * (rng.random(N) < 0.7),
        lambda rng: [f"${x:,.2f}" for x in rng.lognormal(6, 1, N)],
    ],
    "metric Gaussian": [
        lambda rng: rng.normal(size=N),
        lambda rng: rng.integers(18, 86, N),
        lambda rng: rng.integers(0, 101, N),
        lambda rng: rng.normal(np.where(rng.random(N) < 0.1, 20, 10)),
        lambda rng: rng.normal(50_000, 9000, N).round(),
        lambda rng: rng.integers(39_800, 40_101, N),
        lambda rng: rng.uniform(45_300, 45_600, N).round(2),
        drawn(range(39_950, 40_041, 5)),
    ],
    "id ": [lambda rng: rng.permutation(N), lambda rng: rng.choice(3 * N, N, replace=False) + 1000],
    "date ": [
        lambda rng: pd.date_range("2024", periods=N).date,
        drawn(["01/02/2024", "02/02/2024"]),
        drawn(["1.2.2024", "3.2.2024"]),
        drawn(["5 Jan 2024", "March 10, 2024", "07-Feb-24"]),
        drawn(range(45300, 45330)),
        drawn(range(20240101, 20240129)),
    ],
    "text ": [
        drawn([f"town {i}" for i in range(80)]),
        lambda rng: [[1, 2]] * N,
        drawn([f"10.0.0.{i}" for i in range(200)]),
        lambda rng: ["my own remark"] + [None] * N,
    ],
    "constant ": [drawn([4]), drawn(["UK", None])],
    "empty ": [drawn([np.nan]), drawn(["", " "])],
    "weight ": [lambda rng: (w := rng.lognormal(0, 0.4, N)) / w.mean()],
}


@pytest.mark.parametrize(
    ("expected", "draw"), [(key, draw) for key, draws in COLUMNS.items() for draw in draws]
)
def test_types(expected, draw):
    for seed in range(3):
        found = bs.column_types(pd.DataFrame({"q": draw(np.random.default_rng(seed))})).loc["q"]
        assert f"{found.type} {found.family}" == expected and found.reason


def test_names_tell_bookkeeping_from_answers():
    rng = np.random.default_rng(0)
    codes, real = rng.integers(1, 6, N), rng.normal(70, 9, N).round(1)
    columns = {
        "RespondentID": (rng.integers(10**6, size=N), "id"),
        "household_id": (rng.integers(300, size=N), "id"),
        "zip": (rng.integers(10_000, 99_999, N), "id"),
        "brand_id": (codes, "nominal"),
        "Region": (codes, "nominal"),
        "paid": (real, "metric"),
        "final_wt": (real, "weight"),
        "weight_kg": (real, "metric"),
        "watch_my_weight": (codes, "rating"),
        "frequency": (rng.poisson(4, N), "count"),
        "Duration (in seconds)": (real, "metadata"),
        "sys_ElapsedTime": (real, "metadata"),
    }
    types = bs.column_types(pd.DataFrame({name: values for name, (values, _) in columns.items()}))
    assert types["type"].to_dict() == {name: kind for name, (_, kind) in columns.items()}
    assert bs.column_types(pd.DataFrame({"weight": real}), ["weight"]).family.item() == "Gaussian"


def test_value_labels_outrank_their_codes(tmp_path):
    codes = np.random.default_rng(0).integers(5, size=N)
    shops = pd.Categorical.from_codes(codes, ["Market", "Online", "Discounter", "Corner shop", "Farm"])
    bs.write(
        pd.DataFrame({"q1": shops, "q2": pd.Categorical.from_codes(codes, AGREEMENT)}), tmp_path / "s.sav"
    )
    assert list(bs.column_types(tmp_path / "s.sav")["type"]) == ["nominal", "rating"]


@pytest.mark.parametrize("points", [3, 4, 5, 7])
def test_bare_codes_are_ratings_only_if_the_other_answers_follow_their_order(points):
    rng = np.random.default_rng(points)
    segment = rng.integers(3, size=1000)
    opinion = rng.normal(size=(3, 8))[segment] + rng.normal(size=(1000, 8))
    extremity = rng.lognormal(0, 0.5 * (points > 3), (1000, 1))
    ratings = pd.DataFrame((opinion * extremity * points / 5 + (points + 1) / 2).round().clip(1, points))
    assert set(bs.column_types(ratings)["type"]) == {"rating"}
    shares = rng.dirichlet(np.ones(points), (3, 8))[segment].cumsum(axis=-1)
    codes = pd.DataFrame(1 + (rng.random((1000, 8, 1)) > shares).sum(axis=-1))
    assert set(bs.column_types(codes)["type"]) == {"nominal"}
    patterns = codes.value_counts().reset_index(name="people")
    assert set(bs.column_types(patterns, frequency="people")["type"]) == {"nominal", "weight"}


def test_a_table_of_patterns_has_a_frequency():
    patterns = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "Freq": [40, 3, 17, 29]})
    assert bs.column_types(patterns)["type"]["Freq"] == "frequency"


def test_the_reason_points_at_a_missing_code():
    assert (
        "99 may stand for no answer" in bs.column_types(pd.DataFrame({"q": [1, 2, 3, 4, 99] * 9})).reason["q"]
    )


def test_named_columns_use_the_same_inference_and_say_so():
    people, names = bs.datasets.coffee(200), ["origin_matters", "channel", "cups", "spend", "age"]
    fit = bs.LatentClass(names).fit(people, k=2, starts=3)
    for name, family in bs.column_types(people, names).family.items():
        assert f"{family} for {name!r}" in fit.warnings[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, "rating") for name in ("trust_in_state", "importance_of_religion", "love_my_country")),
        *((name, "rating") for name in ("Q7_ProudOfRegion", "satisfaction with the industry")),
        *((name, "nominal") for name in ("region", "home_state", "Q3_region", "Q3_your_region")),
        *((name, "nominal") for name in ("lives_in_region", "type_of_industry", "What is your religion?")),
    ],
)
def test_a_name_stands_for_codes_only_if_it_asks_which(name, expected):
    codes = np.random.default_rng(0).integers(1, 6, N)
    assert bs.column_types(pd.DataFrame({name: codes}))["type"].item() == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_battery_that_follows_a_columns_order_beats_its_name(seed):
    rng = np.random.default_rng(seed)
    liking = rng.normal(size=(N, 1)) + rng.normal(size=(N, 6))
    names = ["Rock", "Pop", "Country", "Jazz", "Folk", "region"]
    data = pd.DataFrame((liking + 3).round().clip(1, 5), columns=names)
    data["region"] = data["region"].map({1: 3, 2: 5, 3: 1, 4: 4, 5: 2})
    data["home_state"] = rng.integers(1, 6, N)
    types = bs.column_types(data)["type"]
    assert list(types) == ["rating"] * 5 + ["nominal"] * 2


@pytest.mark.parametrize(
    ("name", "values", "unnamed", "named"),
    [
        ("price", range(39_800, 40_101), False, False),
        ("spend_to_date", range(20_000, 90_000, 7), False, False),
        ("q", range(45_300, 45_330), True, False),
        ("submitted", range(45_000, 45_365), True, False),
        ("start_date", range(45_000, 45_365), True, True),
        ("q", range(20240101, 20240129), True, True),
    ],
)
def test_a_named_column_is_a_date_only_on_strong_evidence(name, values, unnamed, named):
    data = pd.DataFrame({name: np.random.default_rng(0).choice(values, N)})
    assert (bs.column_types(data)["type"].item() == "date") == unnamed
    assert (bs.column_types(data, [name])["type"].item() == "date") == named


def test_a_profile_of_every_column_leaves_out_the_days_of_fieldwork():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=N), "q": rng.integers(45_300, 45_330, N)})
    data["slip"] = ["x", *rng.choice(list("12345"), N - 1)]
    fit = bs.KCentroids(["x"]).fit(data, k=2)
    assert set(bs.profile(fit).table["variable"]) == {"x", "slip"}
    assert set(bs.profile(fit, ["q"]).table["variable"]) == {"q"}


def test_a_rating_that_was_asked_twice_is_still_a_rating():
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame(np.clip(np.round(rng.normal(3, 1.2, (600, 4))), 1, 5)).add_prefix("q")
    again = ratings.where(rng.random(ratings.shape) < 0.75, ratings.sample(frac=1, random_state=0).to_numpy())
    assert set(bs.column_types(ratings.join(again.add_suffix("_again")))["type"]) == {"rating"}
