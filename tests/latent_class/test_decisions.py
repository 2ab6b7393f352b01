"""Scores, the simulator and the checks, against plain arithmetic on ``fit.params``."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax

import bayesseg as bs
from bayesseg.inference.e_step import pointwise
from bayesseg.latent_class.fit import fitted_mixture
from bayesseg.results.scorer import read_study
from tests.families.cases.tasks import (
    anchored,
    answered_with,
    careless,
    choice_density,
    choices,
    maxdiff,
    travel,
)
from tests.support.choice_studies import ATTRIBUTES, PARTWORTHS, long_table, pick

PRODUCTS = pd.DataFrame({"brand": ["A", "c", "B"], "price": [120, 300, 200]}, ["cheap", "dear", "middle"])
NAMES = ["Loyal", "<b>"]


def fitted(family, tasks, k=2, **options):
    return bs.LatentClass([family]).fit(tasks=tasks, k=k, starts=6, **options)


@pytest.fixture(scope="module")
def table():
    return choices()[1]


@pytest.fixture(scope="module")
def conjoint(table):
    return fitted(bs.Choice(["price", "brand"]), table).rename(dict(enumerate(NAMES, 1)))


@pytest.fixture(scope="module")
def items():
    return fitted(
        bs.MaxDiff(reference="u"), maxdiff()[1].groupby(["id", "task"]).filter(lambda t: len(t) == 4)
    )


def utilities(fit, products):
    """Segments by products."""
    worth = fit.params.partworth.to_pandas()
    rows = products.itertuples()
    return np.array(
        [
            worth["(none)"] if pd.isna(b) else worth[f"brand: {b.upper()}"] + worth["price"] * p
            for _, b, p in rows
        ]
    ).T


def test_market_shares(conjoint):
    with_none = PRODUCTS.reindex([*PRODUCTS.index, "(none)"])
    for none, products in ((False, PRODUCTS), (True, with_none)):
        result, expected = (
            conjoint.market_shares(PRODUCTS, none=none),
            softmax(utilities(conjoint, products), axis=1),
        )
        assert list(result.estimate) == [*NAMES, "overall"]
        assert list(result.estimate.index) == list(products.index)
        np.testing.assert_allclose(result.estimate.T, [*expected, conjoint.sizes @ expected])
        assert (result.lower < result.estimate).all(axis=None) and (result.estimate < result.upper).all(
            axis=None
        )
    for same in (with_none, PRODUCTS.to_dict("index"), PRODUCTS.to_dict("records")):
        np.testing.assert_allclose(conjoint.market_shares(same, none=True).estimate, result.estimate)
    assert list(result.table) == ["product", "segment", "estimate", "lower", "upper"]
    assert "90% intervals" in repr(result) and "<b>" not in result._repr_html_()


def test_market_shares_average_over_scale_classes():
    fit = fitted(bs.Choice(["brand", "price"], scales=2), careless(choices, ["chosen"])()[1])
    by_class = softmax(np.multiply.outer(fit.params.scale_factor.values, utilities(fit, PRODUCTS)), axis=-1)
    expected = np.tensordot(fit.params.scale_share.values, by_class, 1)
    np.testing.assert_allclose(fit.market_shares(PRODUCTS).estimate[[1, 2]].T, expected)


def test_a_bayesian_fit_averages_over_its_draws(table):
    fit = fitted(bs.Choice(["brand", "price"]), table, method="vi")
    worth = fit.idata.posterior.partworth.values[0]
    drawn = softmax(worth[..., [0, 2, 1]] + worth[..., [3]] * PRODUCTS.price.to_numpy(), axis=-1)
    result = fit.market_shares(PRODUCTS, prob=0.8)
    np.testing.assert_allclose(result.estimate[[1, 2]].T, drawn.mean(axis=0))
    np.testing.assert_allclose(result.upper[[1, 2]].T, np.quantile(drawn, 0.9, axis=0), atol=1e-3)


def test_a_fit_without_respondents_still_simulates(table, tmp_path):
    fit = fitted(bs.Choice(["brand", "price"]), table)
    fit.save(tmp_path / "fit.nc", respondents=False)
    with pytest.warns(bs.SegmentationWarning, match="no intervals"):
        result = bs.load(tmp_path / "fit.nc").market_shares(PRODUCTS)
    pd.testing.assert_frame_equal(result.estimate, fit.market_shares(PRODUCTS).estimate)


def test_extrapolation_is_pointed_out(conjoint):
    with pytest.warns(bs.SegmentationWarning, match="'price' of 900.0 lies outside"):
        conjoint.market_shares(PRODUCTS.assign(price=[120, 900, 200]))


def test_importance_and_zero_centred_scores(conjoint, table):
    worth = conjoint.params.partworth.to_pandas()
    ranges = np.array(
        [worth["price"].abs() * np.ptp(table.price.dropna()), np.ptp(worth.filter(like="brand"), axis=1)]
    )
    importance, scores = conjoint.importance(), conjoint.scores()
    assert list(importance.index) == ["price", "brand"]
    np.testing.assert_allclose(importance[NAMES], ranges / ranges.sum(axis=0))
    np.testing.assert_allclose(importance["overall"], importance[NAMES] @ conjoint.sizes)
    np.testing.assert_allclose(conjoint.importance(by="person"), conjoint.membership @ importance[NAMES].T)
    np.testing.assert_allclose(
        scores.loc["brand", NAMES], 100 * worth.filter(like="brand").T / ranges.mean(axis=0)
    )
    middle = (table.price.min() + table.price.max()) / 2
    np.testing.assert_allclose(
        conjoint.scores("utility")[NAMES].iloc[-1], worth["(none)"] - middle * worth["price"]
    )
    assert list(conjoint.scores(prob=0.9).table)[:3] == ["attribute", "level", "segment"]


def test_willingness_to_pay(conjoint):
    worth, result = conjoint.params.partworth.to_pandas(), conjoint.willingness_to_pay(base={"brand": "b"})
    assert list(result.estimate.index) == [("brand", "A over B"), ("brand", "C over B")]
    expected = [(worth[f"brand: {level}"] - worth["brand: B"]) / -worth["price"] for level in "AC"]
    np.testing.assert_allclose(result.estimate[NAMES], expected)
    np.testing.assert_allclose(result.estimate["overall"], result.estimate[NAMES[0]])


def test_willingness_to_pay_has_no_bound_where_price_is_liked(table):
    fit = fitted(bs.Choice(["brand", "price"]), table.assign(price=500 - table.price))
    with pytest.warns(bs.SegmentationWarning, match="signs="):
        result = fit.willingness_to_pay()
    assert np.isinf(result.estimate).all(axis=None) and "inf" in repr(result)


def test_interactions_and_blanks_are_averaged_over():
    table = travel()[1]
    fit = fitted(
        bs.Choice(["price", "wait", "seat", ("mode", "price")], constants="mode", partial=True), table
    )
    worth, scores = fit.params.partworth.to_pandas(), fit.scores("utility")[[1, 2]]
    at_mean = worth["mode: bus"] + worth["mode x price: bus"] * table.price.mean()
    np.testing.assert_allclose(scores.loc["mode", "bus"], at_mean)
    gap = scores.loc["seat", "(blank)"] - scores.loc["seat", "soft"]
    np.testing.assert_allclose(gap, worth["seat (blank)"] - worth["seat: soft"])


def test_a_none_of_zeros_gives_the_same_decisions_as_a_blank_one(reference):
    zeros, brands = pd.read_csv(reference / "camera.csv"), ["canon", "sony", "nikon", "panasonic"]
    blank = zeros.assign(brand=zeros[brands].idxmax(axis=1))
    blank[["brand", "zoom", "price"]] = blank[["brand", "zoom", "price"]].where(zeros.alt < 5)
    results = []
    for table, names in ((zeros, brands), (blank, ["brand"])):
        fit = bs.LatentClass([bs.Choice(["zoom", "price", *names])], prior_strength=0).fit(tasks=table, k=1)
        assert not fit.warnings
        scores = np.sort(fit.scores()[1])
        results.append(
            [*fit.importance()[1], *scores, *fit.market_shares(table.head(4), none=True).estimate[1]]
        )
    np.testing.assert_allclose(*results, atol=1e-5)


def test_maxdiff_scores(items):
    utility = items.params.utility.to_pandas().T
    utility -= utility.mean()
    chance = np.exp(utility) / (np.exp(utility) + 3)
    np.testing.assert_allclose(items.scores()[[1, 2]], 100 * chance / chance.sum())
    np.testing.assert_allclose(items.scores("zero_centred")[[1, 2]], 100 * utility / np.ptp(utility, axis=0))
    people = items.scores(by="person")
    np.testing.assert_allclose(people.sum(axis=1), 100)
    assert people.index.equals(items.membership.index) and list(people) == list("uvwxyz")


def test_anchored_scores_put_the_anchor_at_100():
    fit = fitted(bs.MaxDiff(anchor="matters"), anchored(False)()[1])
    utility = fit.params.utility.to_pandas().T
    np.testing.assert_array_equal(fit.scores()[[1, 2]] > 100, utility > 0)
    shares = fit.market_shares(["u", "z"], none=True).estimate
    np.testing.assert_allclose(shares[1], softmax([*utility.loc[["u", "z"], 1], 0]))


def test_pick_probabilities_of_new_sets(items):
    preferences, utility = items.preferences(), items.params.utility.to_pandas()
    np.testing.assert_allclose(preferences.utilities(["z", "v"]), utility[["z", "v"]].T)
    found = preferences.probabilities(["z", "v", "w"], [[0, 1], [2, 0]], worst=True)
    np.testing.assert_allclose(found[:, 1], softmax(-utility[["w", "z"]], axis=1))


def log_densities(fit, table):
    """Respondents by segments."""
    by_segment = [fit.params.isel(segment=s) for s in range(fit.k)]
    return np.array(
        [[choice_density(own, None, rows) for own in by_segment] for _, rows in table.groupby("id")]
    )


def test_root_likelihood(conjoint, table):
    found, picks = conjoint.root_likelihood(), table.groupby("id").chosen.sum()
    np.testing.assert_array_equal(found.picks, picks)
    np.testing.assert_allclose(
        np.log(found.rlh), (conjoint.membership * log_densities(conjoint, table)).sum(axis=1) / picks
    )
    sizes = table.groupby(["id", "task"]).chosen.transform("size")
    np.testing.assert_allclose(
        -np.log(found.chance), (np.log(sizes) * table.chosen).groupby(table.id).sum() / picks
    )


@pytest.mark.parametrize("scales", [1, 2])
def test_random_answering_is_found(scales):
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(300, 12, 4, 4)) - 1.0
    chosen = pick(x @ PARTWORTHS[0] * (np.arange(300) >= 50)[:, None, None], rng)
    table = long_table(**dict(zip(ATTRIBUTES, np.moveaxis(x, -1, 0), strict=True)), chosen=chosen)
    marked = fitted(bs.Choice(ATTRIBUTES, scales=scales), table, k=1).root_likelihood().like_random
    assert marked[:50].mean() > 0.85 and marked[50:].mean() < 0.05


def test_too_few_tasks_to_find_random_answering_are_pointed_out(conjoint):
    with pytest.warns(bs.SegmentationWarning, match="do not drop"):
        conjoint.root_likelihood()


def test_holdout(table):
    fit = fitted(bs.Choice(["brand", "price"]), table[(table.task > 0) & (table.id > 104)])
    held = table[table.task == 0]
    result, belief = fit.holdout(held), fit.membership.reindex(held.id.unique()).fillna(fit.sizes)
    assert result.log_likelihood == pytest.approx(logsumexp(log_densities(fit, held), b=belief, axis=1).sum())
    hits = [
        rows.chosen.iloc[
            (belief.loc[id] @ softmax(utilities(fit, rows[["brand", "price"]]), axis=1)).argmax()
        ]
        for id, rows in held.groupby("id")
        if rows.chosen.any()
    ]
    assert result.hit_rate == pytest.approx(np.mean(hits), abs=0.005)
    assert result.hit_rate > result.table.without_membership.item() > result.table.chance.item()
    assert any("sizes: 5 respondents" in message for message in result.warnings)
    assert "already seen" in repr(fit.holdout(table))


def test_holdout_with_scale_classes_is_the_likelihood_that_the_tasks_add():
    table = careless(maxdiff, ["best", "worst"])()[1]
    fit = fitted(bs.MaxDiff(scales=2), table[table.task < 10])
    held = table[table.task >= 10]
    assert list((result := fit.holdout(held)).table.index) == ["best", "worst"]
    whole = fitted_mixture(fit).problem(read_study(fit, None, table)).sample
    total = pointwise(fit.solution.mixture, fit.solution.mode, whole)[0] @ whole.weight
    assert result.log_likelihood == pytest.approx(total - fit.log_likelihood)


@pytest.mark.parametrize("kind", ["counts", "shares", "ranks", "buy"])
def test_every_kind_of_answer_is_checked(kind):
    table, options = answered_with(kind)()[1], {"buy": "buy"} if kind == "buy" else {"answer": kind}
    fit = fitted(bs.Choice(["brand", "price"], **options), table[table.task > 0])
    result, fits = fit.holdout(table[table.task == 0]), fit.root_likelihood()
    assert result.log_likelihood > result.chance_log_likelihood
    assert result.table.chance.item() == pytest.approx(1 / 3) and result.hit_rate > 0.45
    assert fits.rlh.mean() > fits.chance.mean()


def test_weights_and_covariates_reach_the_overall_shares(table):
    table = table.rename(columns={"id": "who"}).assign(age=table.id % 7 * 1.5, weight=table.id % 3)
    model = bs.LatentClass([bs.Choice(["brand", "price"])], covariates=["age"], weights="weight", id="who")
    fit = model.fit(tasks=table[table.task > 0], k=2, starts=4)
    shares = fit.market_shares(PRODUCTS).estimate
    np.testing.assert_allclose(shares["overall"], shares[[1, 2]] @ fit.sizes)
    assert fit.holdout(table[table.task == 0].drop(columns=["age", "weight"])).hit_rate > 0.5
    assert fit.root_likelihood().rlh.notna().all()


def test_a_joint_model_asks_which_table_only_when_it_must(table):
    model = bs.LatentClass([bs.MaxDiff(table="needs"), bs.Choice(["brand", "price"], table="cups")])
    fit = model.fit(tasks={"needs": maxdiff()[1], "cups": table}, k=2, starts=4)
    assert list(fit.importance().index) == ["brand", "price"]
    assert len(fit.scores(table="needs")) == 6 and fit.holdout(table, table="cups").n_respondents == 120
    with pytest.raises(bs.DataError, match="Pass table="):
        fit.scores()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, _: fit.market_shares(PRODUCTS.assign(brand="Z")), "never showed.*'A', 'B', 'C'"),
        (lambda fit, _: fit.market_shares(PRODUCTS[["brand"]]), "no column 'price'"),
        (lambda fit, _: fit.market_shares(PRODUCTS.assign(price=[120, None, 200])), "blank"),
        (lambda fit, _: fit.market_shares(PRODUCTS.head(0)), "no products"),
        (lambda fit, _: fit.market_shares(PRODUCTS, prob=90), "prob must"),
        (lambda fit, _: fit.willingness_to_pay("cost"), "price="),
        (lambda fit, _: fit.willingness_to_pay("brand"), "as numbers"),
        (lambda fit, _: fit.willingness_to_pay(base={"brand": "Z"}), "must be one of"),
        (lambda fit, _: fit.scores("probability"), "kind must"),
        (lambda fit, _: fit.scores(by="item"), "by must"),
        (lambda _, fit: fit.importance(), r"scores\(\)"),
        (lambda _, fit: fit.market_shares(["u", "v"], none=True), "anchored"),
        (lambda _, fit: fit.market_shares(["u", "new"]), "never showed"),
        (lambda *_: bs.LatentClass(["channel"]).fit(bs.datasets.coffee(50), k=1).scores(), "no Choice"),
    ],
)
def test_refusals(conjoint, items, call, message):
    with pytest.raises(bs.DataError, match=message):
        call(conjoint, items)


@pytest.mark.parametrize(
    ("script", "file", "expected"),
    [("conjoint.py", "camera.csv", "Canon, full"), ("maxdiff.py", "maxdiff_issues.csv", "healthcare")],
)
def test_examples_on_real_data(reference, script, file, expected, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, str(reference / file)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / script), run_name="__main__")
    assert expected in capsys.readouterr().out
