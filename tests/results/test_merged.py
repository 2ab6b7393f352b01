"""A merged result's names, and its estimates against those of its parts and of its members."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

PEOPLE = bs.datasets.coffee(400)


@pytest.fixture(scope="module")
def fit():
    families = [bs.Categorical(["channel"]), bs.Gaussian(["age"]), bs.Choice(["roast", "minutes", "price"])]
    model = bs.LatentClass(families, id="id")
    return model.fit(
        PEOPLE, tasks=bs.datasets.coffee_choices(400), k=4, starts=3, method="bootstrap", draws=40
    )


@pytest.fixture(scope="module")
def merged(fit):
    return fit.rename({2: "B", 4: "D"}).merge(["B", "D"])


@pytest.mark.parametrize(
    ("names", "joined", "expected"),
    [
        ({1: 2, 2: 1}, [3, 4], {1, 2, 3}),
        ({1: "1st", 4: "1"}, [2, 3], {"1st", "1", 2}),
        ({1: 10, 2: 20, 3: 30, 4: 40}, [30, 40], {10, 20, "30 + 40"}),
    ],
)
def test_names_stay_different_and_with_their_segments(fit, names, joined, expected):
    renamed = fit.rename(names)
    result = renamed.merge(joined)
    assert set(result.names) == expected
    for name in set(names.values()) - set(joined):
        assert result.sizes[name] == renamed.sizes[name]


def test_a_joined_name_that_is_taken_is_refused(fit):
    with pytest.raises(bs.DataError, match="share a name"):
        fit.rename({1: "A", 2: "B", 3: "A + B"}).merge(["A", "B"])


def test_intervals_come_from_the_sums_of_draws(fit, merged):
    shares = fit.idata.posterior["share"].sel(segment=[2, 4]).sum("segment").to_numpy().ravel()
    interval = merged.size_interval(0.8).loc["B + D"]
    # With few draws, the ends are taken a little further out than the plain quantiles.
    assert 0.025 <= (shares <= interval.lower).mean() <= 0.1
    assert 0.025 <= (shares >= interval.upper).mean() <= 0.1
    summary = merged.summary().set_index(["parameter", "segment"])
    assert summary.loc["share", "se"]["B + D"] == pytest.approx(shares.std(ddof=1))
    bounds = merged.membership_interval()
    assert (bounds.lower <= merged.membership.to_numpy() + 1e-9).all()
    assert (bounds.upper >= merged.membership.to_numpy() - 1e-9).all()
    assert merged.confusion().shape == (3, 3)
    assert set(merged.doubtful().segment) <= set(merged.names)


def test_averages_are_those_of_the_members_and_the_rest_stays_by_part(fit, merged):
    belongs = merged.membership["B + D"].to_numpy()
    params = merged.params
    has_age = PEOPLE["age"].notna()
    age = np.average(PEOPLE["age"][has_age].astype(float), weights=belongs[has_age])
    assert params["mean"].sel(segment="B + D").item() == pytest.approx(age, abs=0.3)
    assert params["sd"].sel(part="B + D (part 2)").item() == fit.params["sd"].sel(segment=4).item()
    ours, theirs = (each.summary(errors="robust").query("parameter == 'mean'") for each in (merged, fit))
    alone = merged.names[merged.joining[0].argmax()]
    assert ours.set_index("segment").se[alone] == pytest.approx(theirs.se.iloc[0])


def test_a_ratings_mean_is_of_those_who_gave_one():
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=600)
    ratings = np.clip(1 + 2 * group[:, None] + rng.integers(-1, 2, (600, 5)), 1, 5)
    data = pd.DataFrame(ratings, columns=list("abcde"))
    data.loc[(group == 0) & (rng.random(600) < 0.8), "a"] = 9
    fit = bs.LatentClass([bs.Ordinal(list(data), apart=[9])]).fit(data, k=3, starts=3)
    low, high = (fit.labels[group == number].mode()[0] for number in (0, 2))
    mean = fit.merge([low, high]).params["mean_rating"].sel(segment=1, rating="a").item()
    assert mean == pytest.approx(data.a[(group != 1) & (data.a != 9)].mean(), abs=0.1)


def test_scores_and_shares_of_preference_are_the_parts_by_size(fit, merged, tmp_path):
    products = bs.datasets.coffee_choices(400)[["roast", "minutes", "price"]].dropna().head(3)
    within = fit.sizes[[2, 4]] / fit.sizes[[2, 4]].sum()
    merged.save(tmp_path / "merged.nc")
    for ask in (
        lambda each: each.scores(),
        lambda each: each.importance(prob=0.9).estimate,
        lambda each: each.market_shares(products).estimate,
        lambda each: each.preferences().utilities(products),
    ):
        for result in (merged, bs.load(tmp_path / "merged.nc")):
            np.testing.assert_allclose(ask(result)["B + D"], ask(fit)[[2, 4]] @ within)
    scores = merged.scores(prob=0.9)
    assert (scores.lower["B + D"] < scores.upper["B + D"]).all()
    pd.testing.assert_frame_equal(merged.scores(by="person"), fit.scores(by="person"))
    wtp = merged.merge(list(merged.names)).willingness_to_pay().estimate
    np.testing.assert_allclose(wtp.iloc[:, 0], fit.willingness_to_pay().estimate["overall"])


def test_merged_centres_are_their_members_means():
    data = PEOPLE[["age", "cups"]].dropna().astype(float)
    merged = bs.KCentroids(list(data), standardize=False).fit(data, k=4, starts=3).merge([2, 3])
    np.testing.assert_allclose(merged.centroids, data.groupby(merged.labels).mean())
    distances = np.linalg.norm(data - merged.centroids.loc[merged.labels].to_numpy(), axis=1)
    expected = pd.Series(distances, data.index).groupby(merged.labels).agg(["mean", "max"])
    np.testing.assert_allclose(merged.summary()[["average_distance", "max_distance"]], expected)


def test_what_belongs_to_the_fitted_segments_says_where_it_is(fit, merged):
    with pytest.raises(bs.DataError, match=r"\.source\.bic"):
        _ = merged.bic
    assert merged.source.bic == fit.bic
    assert not hasattr(merged, "bic")
    assert not hasattr(merged, "nonsense")
