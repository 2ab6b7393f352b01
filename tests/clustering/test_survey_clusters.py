"""With clusters=, five copies of everyone are no more evidence than one."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.support.clustering_studies import customers, study


def copied(data):
    return data.assign(person=range(len(data))).loc[data.index.repeat(5)].reset_index(drop=True)


@pytest.mark.parametrize(("target", "statistic"), [("bought", "chi_square"), ("visits", "f")])
def test_copies_grow_the_same_tree(target, statistic):
    data = customers(1500).assign(visits=lambda rows: rows["visits"] + 0.5)
    predictors = [name for name in data if name != target]
    once = bs.Chaid(target, predictors, 0.01).fit(data)
    fivefold = bs.Chaid(target, predictors, 0.01, 3, 500, 250, clusters="person").fit(copied(data))
    assert fivefold.rules()["rule"].tolist() == once.rules()["rule"].tolist()
    np.testing.assert_allclose(fivefold.nodes[statistic], once.nodes[statistic], rtol=0.02)
    np.testing.assert_allclose(fivefold.nodes["design_effect"].dropna(), 5, rtol=0.02)
    assert bs.Chaid(target, predictors, 0.01, 3, 500, 250).fit(copied(data)).k > 2 * once.k


def test_cross_validation_holds_out_whole_clusters():
    data = customers(400).assign(bought=np.random.default_rng(1).integers(2, size=400))
    options = {"alpha": 0.5, "max_depth": 6, "min_parent": 20, "min_child": 10, "bonferroni": False}
    predictors = [name for name in data if name != "bought"]
    assert bs.Chaid("bought", predictors, **options).fit(copied(data)).skill > 0.3
    honest = bs.Chaid("bought", predictors, clusters="person", **options).fit(copied(data))
    assert honest.skill < 0
    assert honest.warnings[-1].code == "no_skill"


@pytest.mark.parametrize("predictor", ["of_school", "of_pupil"])
def test_false_splits_keep_their_level_whether_or_not_the_predictor_is_clustered(predictor):
    rng = np.random.default_rng(0)
    school = np.arange(60).repeat(15)
    model = bs.Chaid("passed", [predictor], 0.2, 1, clusters="school")
    splits = []
    for _ in range(200):
        passed = rng.normal(size=60)[school] + rng.normal(size=900) > 0
        columns = {"of_school": rng.integers(2, size=60)[school], "of_pupil": rng.integers(2, size=900)}
        splits.append(model.fit(pd.DataFrame(columns).assign(school=school, passed=passed)).k > 1)
    assert 0.12 < np.mean(splits) < 0.28


def test_copies_of_noise_are_still_noise():
    def is_shape_only(data, **roles):
        fit = bs.KCentroids(list(range(6)), **roles).fit(copied(data), k=3, starts=1)
        return "shape_only" in [notice.code for notice in fit.warnings]

    noises = [pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 6))) for seed in range(10)]
    assert not any(is_shape_only(noise) for noise in noises)
    assert sum(is_shape_only(noise, clusters="person") for noise in noises) >= 9
    segmented, _ = study(0, n=200, columns=6, spread=1.0)
    assert not is_shape_only(segmented.set_axis(range(6), axis=1), clusters="person")


def test_copies_replicate_no_better():
    data, _ = study(0, n=200, spread=2.5)
    once = bs.KCentroids(list(data)).fit(data, k=4).expected_accuracy
    fivefold = copied(data).assign(half=lambda rows: rows["person"] % 2)
    designed = bs.KCentroids(list(data), clusters="person", strata="half").fit(fivefold, k=4)
    assert designed.expected_accuracy == pytest.approx(once, abs=0.05)
    assert bs.KCentroids(list(data)).fit(fivefold, k=4).expected_accuracy > once + 0.05
