"""The default size of a tree's nodes, and the words for their branches."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

PREDICTORS = ["a", "b", "c"]


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20_000, 4)), columns=[*PREDICTORS, "noise"])
    return data.assign(spend=data.sum(axis=1))


def codes(fit):
    return [notice.code for notice in fit.warnings]


def test_a_large_sample_gives_a_usable_tree_unless_a_size_is_given(customers):
    fit = bs.Chaid("spend", PREDICTORS).fit(customers)
    assert 20 < fit.k <= 50
    assert fit.labels.value_counts().min() >= 400
    assert "larger_nodes" in codes(fit)
    fine = bs.Chaid("spend", PREDICTORS, min_child=50).fit(customers)
    assert fine.k > 100
    assert "larger_nodes" not in codes(fine)


def test_validation_refits_and_files_follow_the_larger_nodes(customers, tmp_path):
    default = bs.Chaid("spend", PREDICTORS)
    fit, stated = default.fit(customers), bs.Chaid("spend", PREDICTORS, min_child=400).fit(customers)
    assert fit.labels.equals(stated.labels)
    assert fit.skill == stated.skill
    assert fit.replication.agreement == stated.replication.agreement
    assert list(bs.stability(default, customers, runs=2, samples=2).table.index) == [fit.k]
    fit.save(tmp_path / "tree.nc")
    assert bs.load(tmp_path / "tree.nc").model == stated.model


def test_frequencies_count_towards_the_size(customers):
    fit = bs.Chaid("spend", PREDICTORS, frequency="n").fit(customers[:4000].assign(n=5))
    assert fit.model.min_child == 400
    assert fit.k <= 50


def test_a_small_tree_keeps_its_niche():
    member = np.arange(20_000) < 100
    bought = np.random.default_rng(0).random(20_000) < np.where(member, 0.8, 0.05)
    fit = bs.Chaid("bought", ["member"]).fit(pd.DataFrame({"member": member, "bought": bought}))
    assert fit.rules()["n"].tolist() == [19_900, 100]
    assert "larger_nodes" not in codes(fit)


def test_nodes_give_their_answers_apart_from_the_column():
    data = pd.DataFrame({"it is": ["it is so", "süd", None] * 100, "bought": [1, 0, 0] * 100})
    nodes = bs.Chaid("bought", ["it is"]).fit(data).nodes
    assert nodes["answers"].tolist() == ["", "it is so", "süd or missing"]
    assert nodes["condition"][2] == "it is is süd or missing"
