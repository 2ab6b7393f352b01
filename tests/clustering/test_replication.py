"""Replication and expected accuracy without a model, against plain refits and simulated truth."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.clustering import distance_refitter
from tests.support.clustering_studies import UNEQUAL, agreement, customers, stepped_customers, study

METHODS = {
    "k-means": lambda data, **roles: bs.KCentroids(COLUMNS, **roles).fit(data, k=3, starts=5),
    "medoids": lambda data, **roles: bs.KCentroids(COLUMNS, center="medoid", **roles).fit(data, k=3),
    "tree": lambda data, **roles: bs.Hierarchical(COLUMNS, **roles).fit(data, k=3),
    "chaid": lambda data, **roles: bs.Chaid("q0", COLUMNS[1:], 0.05, 2, 40, 20, **roles).fit(data),
    "combined": lambda data, **roles: bs.Ensemble.combine(
        [
            METHODS["k-means"](data, **roles),
            bs.Hierarchical(COLUMNS, **roles).fit(data[::-1], k=4).merge([3, 4]),
            bs.LatentClass(COLUMNS, **roles).fit(data, k=3, starts=3),
        ],
        k=3,
    ),
}
COLUMNS = ["q0", "q1", "q2", "q3"]


@pytest.fixture(scope="module")
def data():
    answers, _ = study(0, (0.5, 0.3, 0.2), n=150, spread=1.0, columns=4)
    weights = np.random.default_rng(0).lognormal(0, 0.3, 150)
    return answers.assign(id=range(150), w=np.where(answers.index < 5, 0, weights))


@pytest.mark.parametrize("method", METHODS)
def test_it_is_kept_by_copies_and_files_and_ignores_the_order_of_rows(method, data, tmp_path):
    fit = METHODS[method](data, id="id", weights="w")
    can_share = method != "medoids"
    if can_share:
        fit.save(tmp_path / "early.nc", respondents=False)
        with pytest.raises(bs.DataError, match="before saving"):
            _ = bs.load(tmp_path / "early.nc").replication
    renamed = fit.rename({1: "First"})
    overlaps = fit.replication.segments.tolist()
    assert 0.5 < fit.expected_accuracy <= 1
    for respondents in {True, not can_share}:
        renamed.save(tmp_path / "late.nc", respondents=respondents)
        assert bs.load(tmp_path / "late.nc").replication.segments.tolist() == overlaps
    assert fit.merge([1, 2]).expected_accuracy >= fit.expected_accuracy
    shuffled = METHODS[method](data.sample(frac=1, random_state=0), id="id", weights="w")
    assert shuffled.replication.segments.tolist() == pytest.approx(overlaps)


def test_a_saved_fit_with_its_respondents_is_refitted(data, tmp_path):
    fit = METHODS["k-means"](data)
    fit.save(tmp_path / "fit.nc")
    assert bs.load(tmp_path / "fit.nc").expected_accuracy == fit.expected_accuracy


def test_what_cannot_be_refitted_says_why(data, tmp_path):
    bs.Chaid("q0", COLUMNS[1:], 0.05, 1, 40, 20).fit(data).save(tmp_path / "tree.nc")
    with pytest.raises(bs.DataError, match="without the predictors"):
        _ = bs.load(tmp_path / "tree.nc").replication


@pytest.mark.parametrize("method", [bs.KCentroids, bs.Hierarchical])
def test_agreement_is_that_of_plain_refits(method):
    data, _ = study(1, n=300, spread=2.0)
    model = method(list(data))
    fit = model.fit(data, k=4)
    resamples = (data.sample(frac=1, replace=True, random_state=seed) for seed in range(15))
    plain = [agreement(fit.labels, model.fit(each, k=4, starts=10).predict(data)) for each in resamples]
    assert fit.replication.agreement == pytest.approx(np.mean(plain), abs=0.05)


def test_a_consensus_agrees_with_plain_refits_of_its_sources():
    data, _ = study(1, n=200, spread=2.0)

    def consensus(rows):
        methods = (bs.KCentroids, bs.Hierarchical, bs.LatentClass)
        rows = rows.reset_index(drop=True)
        return bs.Ensemble.combine([method(list(data)).fit(rows, k=4, starts=6) for method in methods], k=4)

    fit = consensus(data)
    resamples = (data.sample(frac=1, replace=True, random_state=seed) for seed in range(10))
    plain = [agreement(fit.labels, consensus(each).predict(data)) for each in resamples]
    assert fit.replication.agreement == pytest.approx(np.mean(plain), abs=0.06)


@pytest.mark.parametrize("options", [{"spread": 1.0}, {"spread": 2.0}, {"sizes": UNEQUAL}])
def test_expected_accuracy_is_the_agreement_with_a_huge_sample(options):
    errors = []
    for seed in range(6):
        data, _ = study(seed, n=10_000, **options)
        model = bs.KCentroids(list(data))
        fit = model.fit(data[:400], k=4)
        errors.append(
            fit.expected_accuracy - agreement(fit.labels, model.fit(data, k=4, starts=10).labels[:400])
        )
    assert abs(np.mean(errors)) < 0.05


@pytest.mark.parametrize("method", [bs.KCentroids, bs.Hierarchical, bs.Ensemble])
def test_it_is_the_true_accuracy_where_segments_are_far_apart(method):
    data, truth = study(0, n=200, spread=0.8)
    fit = method(list(data)).fit(data, k=4)
    assert fit.expected_accuracy == pytest.approx(agreement(fit.labels, truth), abs=0.03)


def test_a_trees_refits_split_on_noise_no_more_than_new_samples_do():
    stated, real = [], []
    for seed in range(6):
        data = stepped_customers(4000, seed)
        model = bs.Chaid("bought", [name for name in data if name != "bought"])
        fit = model.fit(data[:2000])
        stated.append(fit.expected_accuracy)
        real.append(agreement(fit.labels, model.fit(data[2000:]).predict(data[:2000])))
    assert np.mean(stated) == pytest.approx(np.mean(real), abs=0.1)


def test_slices_of_noise_do_not_replicate():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 6)))
    assert bs.KCentroids(list(noise)).fit(noise, k=4).replication.segments.min() < 0.6


@pytest.mark.parametrize("method", [bs.KCentroids, partial(bs.KCentroids, center="medoid"), bs.Hierarchical])
def test_large_data_is_refitted_on_subsamples(method, monkeypatch):
    monkeypatch.setattr(distance_refitter, "MOST_PATTERNS", 200)
    data, truth = study(0, n=600, spread=0.8)
    fit = method(list(data)).fit(data, k=4)
    assert fit.expected_accuracy == pytest.approx(agreement(fit.labels, truth), abs=0.04)


def test_a_tree_of_many_leaves_has_fewer_refits():
    data = customers(12_000)
    fit = bs.Chaid(
        "bought", [name for name in data if name != "bought"], 0.3, 7, 40, 20, bonferroni=False
    ).fit(data)
    assert fit.k > 300
    assert fit.replication.refits * fit.k**2 <= 2_000_000
    assert fit.replication.segments.median() < 0.6


@pytest.mark.parametrize(
    "method", [bs.KCentroids, partial(bs.KCentroids, center="medoid"), bs.Hierarchical, bs.Ensemble]
)
def test_resamples_with_fewer_patterns_than_segments(method):
    data = pd.DataFrame({"spend": [10.5, 12.5, 50.5, 53.5]})
    assert 0 < method(["spend"]).fit(data, k=4).expected_accuracy < 1
    assert method(["spend"]).fit(data, k=1).expected_accuracy == 1


def test_a_search_says_why_and_has_replication_where_that_is_cheap(data):
    search = bs.KCentroids(COLUMNS).search(data, k=[1, 2, 3])
    assert f"{search.best_k} segments" in search.reason
    assert search.table.loc[3, "agreement"] == search[3].replication.agreement
    assert search.table.loc[3, "weakest_segment"] == search[3].replication.segments.min()
    assert "agreement" not in bs.Hierarchical(COLUMNS).search(data, k=[2, 3]).table
