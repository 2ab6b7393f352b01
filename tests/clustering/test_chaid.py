import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesseg as bs
from bayesseg.clustering import Chaid
from bayesseg.clustering.chaid import significance
from bayesseg.clustering.chaid.pieces import FoldPieces
from tests.support.clustering_studies import customers


@pytest.mark.parametrize("bonferroni", [True, False])
def test_titanic(reference, bonferroni):
    (case,) = (
        c for c in json.loads((reference / "expected.json").read_text()) if c["name"] == "titanic_chaid"
    )
    data = pd.read_csv(reference / "titanic.csv").dropna(subset="embarked")
    model = Chaid(
        "survived", ["sex", "pclass", "embarked"], min_parent=30, min_child=30, bonferroni=bonferroni
    )
    nodes = model.fit(data).nodes
    assert len(nodes) == (10 if bonferroni else 12)
    for (number, node), expected in zip(nodes.iterrows(), case["nodes"], strict=False):
        assert (node["categories"], node["counts"]) == (expected["categories"], expected["counts"])
        split = None if bonferroni and number == 9 else expected["split"]
        assert pd.isna(node["column"]) == (split is None)
        if split:
            assert (node["column"], node["groups"]) == (split["column"], split["groups"])
            for name in ["chi_square", "df", "p"] + ["bonferroni_multiplier", "p_bonferroni"] * bonferroni:
                assert node[name] == pytest.approx(split[name], rel=1e-8, abs=0)


def plain_groups(x, y, ordered, exhaustive):
    """Kass's merging as a loop over SciPy's tests."""

    def p(groups):
        parts = [y[np.isin(x, group)] for group in groups]
        if y.dtype.kind == "f":
            return stats.f_oneway(*parts).pvalue
        table = np.array([np.bincount(part, minlength=3) for part in parts])
        return stats.chi2_contingency(table[:, table.any(axis=0)], correction=False).pvalue

    stages = [[[value] for value in np.unique(x).tolist()]]
    while len(groups := stages[-1]) > 2:
        pairs = itertools.pairwise(groups) if ordered else itertools.combinations(groups, 2)
        a, b = max(pairs, key=p)
        if p([a, b]) <= 0.05 and not exhaustive:
            break
        stages.append(sorted([sorted(a + b), *(group for group in groups if group not in (a, b))]))
    best = min(stages, key=p) if exhaustive else stages[-1]
    return best, p(best)


@pytest.mark.parametrize(
    ("metric", "ordered", "exhaustive"), list(itertools.product([False, True], repeat=3))
)
def test_merging_matches_a_plain_loop(metric, ordered, exhaustive):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.integers(7, size=600)
        y = 0.6 * rng.normal(size=7)[x] + rng.normal(size=600)
        y = y if metric else np.digitize(y, [-0.5, 0.5])
        codes = ["y"] * (not metric) + ["x"] * (not ordered)
        model = Chaid(
            "y", ["x"], max_depth=1, min_child=1, exhaustive=exhaustive, bonferroni=False, categorical=codes
        )
        root = model.fit(pd.DataFrame({"x": x, "y": y})).nodes.loc[0]
        groups, p = plain_groups(x, y, ordered, exhaustive)
        assert (root["groups"], root["p"]) == (groups, pytest.approx(p, rel=1e-6, abs=0))


def test_multipliers_count_the_possible_groupings():
    c, r = 6, 3
    groupings = {
        tuple(pd.factorize(np.array(g))[0]) for g in itertools.product(range(r), repeat=c) if len(set(g)) == r
    }

    def runs(grouping):
        return len(list(itertools.groupby(grouping))) == len(set(grouping))

    assert significance.bonferroni_multiplier(c, r, False, False, False) == len(groupings)
    assert significance.bonferroni_multiplier(c, r, True, False, False) == sum(map(runs, groupings))
    assert significance.bonferroni_multiplier(c, r, True, True, False) == sum(runs(g[:-1]) for g in groupings)


def test_p_values_below_the_smallest_float_still_rank():
    chi_square = significance.HomogeneityTest(np.array([3000.0]), np.array([1]), None)
    assert chi_square.log_p()[0] == pytest.approx(np.log(2) + stats.norm.logsf(3000**0.5), abs=1e-3)
    f = significance.HomogeneityTest(np.array([2000.0]), np.array([2]), np.array([5000.0]))
    assert f.log_p()[0] == pytest.approx(-2500 * np.log(1 + 4000 / 5000), abs=1e-3)


@pytest.mark.parametrize(
    ("rate", "groups"), [(0.2, [[1, 2, "(missing)"], [3, 4]]), (0.9, [[1, 2], [3, 4], ["(missing)"]])]
)
def test_missing_values_float(rate, groups):
    rates = {1: 0.2, 2: 0.2, 3: 0.5, 4: 0.5, np.nan: rate}
    data = pd.DataFrame([(x, i < 200 * p) for x, p in rates.items() for i in range(200)], columns=["x", "y"])
    assert Chaid("y", ["x"]).fit(data).nodes.loc[0, "groups"] == groups


def test_a_continuous_predictor_is_cut_at_deciles():
    x = np.arange(1000) / 4
    fit = Chaid("y", ["x"]).fit(pd.DataFrame({"x": x, "y": x >= 75}))
    assert fit.rules()["rule"].tolist() == ["x is above 74.75", "x is up to 74.75"]
    assert fit.predict(pd.DataFrame({"x": [-5.5, 74.75, 74.8, 400]})).tolist() == [2, 2, 1, 1]
    assert fit.predict_proba(pd.DataFrame({"x": [np.nan]})).iloc[0].tolist() == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize("options", [{}, {"categorical": "x"}, {"weights": "w"}])
def test_noise_seldom_splits(options):
    rng, model = np.random.default_rng(0), Chaid("y", ["x"], **options)
    tables = (
        pd.DataFrame(
            {"x": rng.integers(5, size=500), "y": rng.random(500) < 0.4, "w": rng.lognormal(size=500)}
        )
        for _ in range(150)
    )
    assert np.mean([model.fit(table).k > 1 for table in tables]) <= 0.07


def test_an_overgrown_tree_is_flagged_and_a_sound_one_is_not():
    data = customers(3000)
    predictors = list(data)[:-1]
    assert Chaid("bought", predictors).fit(data).warnings == ()
    data["bought"] = np.random.default_rng(0).permutation(data["bought"])
    fit = Chaid("bought", predictors, alpha=0.3, bonferroni=False).fit(data)
    assert fit.k > 5
    assert fit.skill < 0
    assert fit.warnings[0].code == "no_skill"


@pytest.mark.parametrize(("target", "depth"), [("bought", 3), ("visits", 3), ("bought", 7)])
def test_cross_validation_matches_refitting_fold_by_fold(target, depth):
    data = customers(3000).drop_duplicates()
    model = Chaid(target, [c for c in data if c != target], 0.4, depth, 30, 10, bonferroni=False)
    cases = model.prepare(data).cases
    pieces = FoldPieces.deal(cases, cases.counts, 5, 0)
    fold, errors = pieces.fold[np.argsort(pieces.case)][cases.pattern], np.zeros(2)
    for held in (fold == f for f in range(5)):
        tree = model.fit(data[~held])
        guess = tree.predict_target(data[held]).iloc[:, -1]
        errors += [((data[target][held] - g) ** 2).sum() for g in (guess, data[target][~held].mean())]
    # The two differ only in where they send a category that a node never saw.
    assert model.fit(data).skill == pytest.approx(1 - errors[0] / errors[1], abs=0.004)


def test_gains_and_node_sizes():
    data = customers(30_000)
    fit = Chaid("bought", list(data)[:-1], min_child=300).fit(data)
    groups, gains = data["bought"].groupby(fit.labels), fit.gains()
    assert fit.nodes["n"].min() >= 300
    assert gains["response"].is_monotonic_decreasing
    np.testing.assert_allclose(gains["response"], groups.mean()[gains.index])
    np.testing.assert_allclose(
        gains["cumulative_gain"], groups.sum()[gains.index].cumsum() / data["bought"].sum()
    )
    np.testing.assert_allclose(
        fit.gains(0)["lift"].sort_index(), (1 - groups.mean()) / (1 - data["bought"].mean())
    )


def test_a_missing_target_is_placed_but_not_fitted():
    data = customers(2000)
    model = Chaid("bought", ["age", "visits"])
    fit, without = (
        model.fit(data.assign(bought=data["bought"].where(data.index >= 100))),
        model.fit(data[100:]),
    )
    pd.testing.assert_frame_equal(fit.membership, without.predict_proba(data))
    assert (fit.warnings[0].code, fit.warnings[0].counts) == ("without_target", ((100, "respondent"),))
    with pytest.raises(bs.DataError, match="does not vary"):
        model.fit(data.assign(bought=1))
