"""Rankings: how they are read, and what is fitted. `test_contract.py` checks their density."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import bayesseg as bs
from bayesseg.families.orders import Orders
from tests.families.cases.rankings import drawn_ranks

ITEMS = list("abcdef")
UTILITY = np.array([[0, 2, -1, 1, -2, 0], [1, -2, 2, -1, 0, 0]], float)
SEGMENT = (np.random.default_rng(0).random(500) < 0.35).astype(int)
RANKS = pd.DataFrame(drawn_ranks(UTILITY[SEGMENT], np.random.default_rng(1)).astype(int), columns=ITEMS)
TOP_THREE = RANKS.where(RANKS <= 3)


def fitted(data, k=2, missing=(), strength=1.0, **options):
    model = bs.LatentClass([bs.Ranking(ITEMS, **options)], missing=missing, prior_strength=strength)
    return model.fit(data, k=k, starts=4, method="em")


def codes(fit):
    return [notice.code for notice in fit.warnings]


@pytest.fixture(scope="module")
def full():
    return fitted(RANKS)


@pytest.fixture(scope="module")
def top():
    return fitted(TOP_THREE)


@pytest.mark.parametrize("data", [RANKS, TOP_THREE])
def test_one_segment_agrees_with_a_plain_loop(data):
    orders = [row.dropna().sort_values().index.map(ITEMS.index) for _, row in data.head(40).iterrows()]

    def loss(free):
        worth, total = np.exp([0, *free]).tolist(), 0.0
        for order in orders:
            remaining = sum(worth)
            for item in order:
                total -= math.log(worth[item] / remaining)
                remaining -= worth[item]
        return total

    best = minimize(loss, np.zeros(5))
    fit = fitted(data.head(40), k=1, strength=0)
    (utility,) = fit.params.rank_utility.values
    np.testing.assert_allclose(utility[1:] - utility[0], best.x, atol=1e-4)
    assert fit.log_likelihood == pytest.approx(-best.fun)


def test_segments_and_their_summaries_are_recovered(full, top):
    assert (full.labels - 1 == SEGMENT).mean() > 0.95 and (top.labels - 1 == SEGMENT).mean() > 0.93
    many = drawn_ranks(UTILITY.repeat(20_000, axis=0), np.random.default_rng(2)).reshape(2, -1, 6)
    np.testing.assert_allclose(full.params.mean_rank, many.mean(axis=1), atol=0.2)
    np.testing.assert_allclose(full.params.first_probability, (many == 1).mean(axis=1), atol=0.07)
    assert codes(full) == codes(top) == [] and full.residuals().empty


@pytest.mark.parametrize("depth", [6, 2])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_one_population_gives_one_segment_even_with_normal_errors(depth, spread):
    utility = spread * UTILITY[0] + np.random.default_rng(3).normal(size=(600, 6))
    ranks = pd.DataFrame((-utility).argsort(axis=1).argsort(axis=1) + 1, columns=ITEMS)
    search = bs.LatentClass([bs.Ranking(ITEMS)]).search(ranks[ranks <= depth], k=[1, 2, 3], starts=4)
    assert search.best.k == 1


@pytest.mark.parametrize("depth", [6, 3])
def test_segments_that_only_fit_the_errors_shape_are_warned_of(depth):
    utility = UTILITY[0] + np.random.default_rng(3).normal(size=(2000, 6))
    ranks = pd.DataFrame((-utility).argsort(axis=1).argsort(axis=1) + 1, columns=ITEMS)
    assert "shape_only" in codes(fitted(ranks[ranks <= depth]))


@pytest.mark.parametrize(
    "labels",
    [
        ["1", "2", "3", "4", "5", "6"],
        ["1st", "2nd", "3rd", "4th", "5th", "6th"],
        ["1 - most important of the 6", "2", "3", "4", "5", "6 - least important"],
        ["1º lugar", "2º lugar", "3º lugar", "4º lugar", "5º lugar", "6º lugar"],
        ["第１位", "第２位", "第３位", "第４位", "第５位", "第６位"],
        ["Platz-1", "Platz-2", "Platz-3", "Platz-4", "Platz-5", "Platz-6"],
    ],
)
def test_numbered_labels_fit_and_score_as_numbers(full, labels):
    labelled = RANKS.map(lambda rank: labels[rank - 1])
    fit = fitted(labelled)
    np.testing.assert_allclose(fit.membership, full.membership, atol=1e-8)
    np.testing.assert_allclose(fit.predict_proba(RANKS), full.predict_proba(labelled), atol=1e-8)
    pd.testing.assert_frame_equal(bs.profile(fit).table, bs.profile(full).table)


def test_words_need_an_order_from_the_user_the_file_or_the_dtype(top):
    words = ["Premier", "Deuxième", "Troisième"]
    text = TOP_THREE.map(lambda rank: words[int(rank) - 1], na_action="ignore")
    from_file = text.astype("category")
    from_file.attrs["codes"] = {name: dict(zip(words, [1, 2, 3], strict=True)) for name in ITEMS}
    ordered = text.astype(pd.CategoricalDtype(words, ordered=True))
    for fit in (fitted(text, levels=words), fitted(from_file), fitted(ordered)):
        np.testing.assert_allclose(fit.predict_proba(text), top.membership, atol=1e-8)
    for unknown in (text, text.astype(pd.CategoricalDtype(sorted(words), ordered=True))):
        with pytest.raises(bs.DataError, match="levels="):
            fitted(unknown)


def test_ranks_may_count_the_other_way(full):
    np.testing.assert_allclose(
        fitted(7 - RANKS, levels=range(6, 0, -1)).membership, full.membership, atol=1e-8
    )


@pytest.mark.parametrize("code, missing", [(0, ()), (4, ()), (6, ()), (99, [99]), ("no", ["no"])])
def test_every_way_to_mark_the_unranked_gives_one_fit(top, code, missing):
    fit = fitted(TOP_THREE.astype(object).fillna(code).infer_objects(), missing=missing)
    np.testing.assert_allclose(fit.membership, top.membership, atol=1e-8)
    assert codes(fit) == []


@pytest.mark.parametrize(
    "ranks, ahead",
    [
        ([2, 1, 0, 0, 0], [1, 0, 2, 2, 2]),  # a top two
        ([1, 2, 0, 4, 5], [0, 1, -1, 2, 3]),  # a gap
        ([1, 2, 2, 4, 5], [0, -1, -1, 1, 2]),  # a tie
        ([1, 2, 3, 4, 4], [0, 1, 2, 3, 3]),  # a tie for the last place
        ([1, 2, 2, 0, 0], [0, -1, -1, 1, 1]),
        ([1, -1, 2, 0, 0], [0, -1, 1, 2, 2]),  # "N/A"
        ([3, 3, 3, 3, 3], [-1] * 5),
        ([0, 0, 0, 0, 0], [-1] * 5),
    ],
)
def test_the_rules_for_blanks_gaps_and_ties(ranks, ahead):
    assert Orders.from_ranks(np.array(ranks)[:, None], blanks_are_last=True).values.ravel().tolist() == ahead


def test_a_few_ties_are_counted_and_skippers_kept(full):
    data = RANKS.astype(float)
    data.iloc[:12] = data.iloc[:12].replace(3, 2)
    data.iloc[12:20] = np.nan
    fit = fitted(data)
    assert {notice.code: notice.counts[0].number for notice in fit.warnings} == {
        "tied_ranks": 12,
        "no_answers": 8,
    }
    np.testing.assert_allclose(fit.membership.iloc[12], fit.sizes)
    np.testing.assert_allclose(fit.params.mean_rank, full.params.mean_rank, atol=0.1)


def test_items_that_were_not_shown_are_no_losers():
    shown = np.random.default_rng(4).random(RANKS.shape) < [0.9, 0.4, 0.9, 0.4, 0.9, 0.9]
    fit = fitted(RANKS.where(shown).rank(axis=1), unranked="missing")
    np.testing.assert_allclose(fit.params.rank_utility, UTILITY, atol=0.5)
    assert (fit.predictive_check(replicates=50).items.p_value < 0.05).mean() < 0.2


@pytest.mark.parametrize(
    "data, message",
    [
        (np.random.default_rng(5).integers(1, 6, (200, 6)), "no ranking"),
        (np.random.default_rng(5).integers(0, 2, (200, 6)), "no ranking"),
        (np.random.default_rng(5).normal(50, 9, (200, 6)), "ranks 1 to 6"),
        (RANKS - 1, "count from 0"),
        (TOP_THREE.fillna(99), "99.*missing="),
        (TOP_THREE.fillna(-1), "-1.*missing="),
    ],
)
def test_what_is_no_ranking_is_refused_in_one_message(data, message):
    with pytest.raises(bs.DataError, match=message) as error:
        fitted(pd.DataFrame(data).set_axis(ITEMS, axis=1))
    assert "\n" not in str(error.value)


def test_new_respondents_with_a_slip_or_without_a_column(full):
    new = RANKS.head(30)
    without = full.predict_proba(new.drop(columns="b"), partial=True)
    among_the_rest = new.drop(columns="b").rank(axis=1).assign(b="N/A")
    np.testing.assert_allclose(full.predict_proba(among_the_rest), without)
    with pytest.warns(bs.SegmentationWarning, match="never saw"):
        np.testing.assert_allclose(full.predict_proba(new.head(2).assign(b=77)), without.head(2))
    with pytest.raises(bs.DataError, match="shifted codes"):
        full.predict(new + 10)


def test_an_untouched_list_is_pointed_out():
    data = RANKS.copy()
    data.iloc[:50] = np.arange(1, 7)
    assert "ranked_as_listed" in codes(fitted(data, k=1))


def test_an_order_that_everyone_gives_stays_finite():
    names = [f"item {number}" for number in range(30)]
    data = pd.DataFrame([np.arange(1, 31)] * 300 + [np.arange(30, 0, -1)] * 200, columns=names)
    fit = bs.LatentClass([bs.Ranking(names)]).fit(data, k=2, starts=2, method="em")
    np.testing.assert_allclose(fit.params.mean_rank, data.iloc[[0, -1]], atol=0.3)
    np.testing.assert_allclose(fit.sizes, [0.6, 0.4], atol=0.01)


def test_a_profile_counts_the_unranked_and_simulation_keeps_the_depth(top):
    table = bs.profile(top, ["b"]).table.set_index("level")
    assert table.total["Not ranked"].iloc[0] == pytest.approx(100 * TOP_THREE.b.isna().mean())
    assert (top.simulate(50)[0][ITEMS].count(axis=1) == 3).all()


def test_selection_keeps_a_ranking_whole_and_a_typing_tool_leaves_it_out(full):
    noise = np.random.default_rng(6).normal(size=(3, len(RANKS)))
    data = RANKS.assign(x=4 * SEGMENT + noise[0], y=4 * SEGMENT + noise[1], z=noise[2])
    selection = bs.select_variables(data, [bs.Ranking(ITEMS), bs.Gaussian(["x", "y", "z"])], k=[1, 2])
    assert set(selection.model.columns) == {*ITEMS, "x", "y"}
    fit = selection.model.fit(data, k=2, starts=3, method="em")
    with pytest.warns(bs.SegmentationWarning, match="rest of its ranking"):
        assert set(bs.typing_tool(fit, questions=2).questions) == {"x", "y"}
    for source, options in ((fit, {"include": ["a"]}), (full, {})):
        with pytest.raises(bs.DataError, match="ask the whole ranking"):
            bs.typing_tool(source, questions=1, **options)
