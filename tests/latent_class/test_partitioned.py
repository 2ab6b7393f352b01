"""Dask DataFrames and Parquet files give what the same table gives in memory."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.data import partitions
from bayesseg.inference.partitioned import Partitioned

dd = pytest.importorskip("dask.dataframe")

SURVEY = [bs.Categorical(["channel", "brand", "origin_matters"]), bs.Poisson(["cups"]), bs.Gaussian(["age"])]
MODEL = bs.LatentClass(SURVEY, covariates=["region"], id="id", weights="weight")


@pytest.fixture(scope="module")
def people():
    # Sorted, so that partitions differ in their levels and weights. One answer is given by a single person.
    people = bs.datasets.coffee(3000).sort_values(["channel", "weight"], ignore_index=True)
    people.loc[2990, "brand"] = "Vending machine"
    people.loc[[3, 2000], "region"] = None
    people.loc[:400, "weight"] = 0
    return people


@pytest.fixture(scope="module")
def in_memory(people):
    return MODEL.fit(people, k=2, starts=10)


def assert_same(fit, expected, tolerance):
    assert (fit.n_parameters, fit.n_respondents) == (expected.n_parameters, expected.n_respondents)
    for name in ("log_likelihood", "bic", "entropy", "classification_error"):
        assert getattr(fit, name) == pytest.approx(getattr(expected, name), rel=tolerance, abs=tolerance)
    assert isinstance(fit.membership, dd.DataFrame)
    np.testing.assert_allclose(
        fit.membership.compute().loc[expected.membership.index], expected.membership, atol=tolerance
    )


def test_a_dask_dataframe_gives_the_same_fit(people, in_memory):
    fit = MODEL.fit(dd.from_pandas(people, npartitions=8), k=2, starts=10)
    assert_same(fit, in_memory, 1e-6)
    assert fit.study is fit.probabilities is None
    assert any("missing for 2 respondents" in message for message in fit.warnings)
    np.testing.assert_allclose(fit.summary().se, in_memory.summary().se, rtol=1e-3, atol=1e-7)
    assert set(fit.rename({1: "a", 2: "b"}).labels.compute()) == {"a", "b"}


def test_a_small_pilot_still_knows_every_level(people, in_memory, monkeypatch, tmp_path):
    monkeypatch.setattr(partitions, "PILOT", 800)
    dd.from_pandas(people, npartitions=5).to_parquet(tmp_path / "people")
    fit = MODEL.fit(tmp_path / "people", k=2, starts=10)
    assert "brand: Vending machine" in fit.params.answer
    # The priors are centred on the pilot, which here is tiny.
    assert_same(fit, in_memory, 3e-3)
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_allclose(
        bs.load(tmp_path / "fit.nc").predict_proba(people), fit.membership.compute(), atol=1e-12
    )


def test_tasks_scattered_over_partitions_stay_with_their_person():
    people, tasks = bs.datasets.coffee(400), bs.datasets.coffee_maxdiff(420).sample(frac=1, random_state=0)
    model = bs.LatentClass([bs.Categorical(["channel"]), bs.MaxDiff()], id="id")
    scattered = dd.from_pandas(tasks.reset_index(drop=True).astype({"id": float}), npartitions=5)
    search = model.search(dd.from_pandas(people, npartitions=3), tasks=scattered, k=[1, 2], starts=10)
    assert_same(search[2], model.fit(people, tasks=tasks, k=2, starts=10), 1e-6)


def test_the_variational_posterior_adds_up_over_partitions(people):
    ours, theirs = (
        MODEL.fit(data, k=2, starts=10, method="vi") for data in (dd.from_pandas(people, 2), people)
    )
    np.testing.assert_allclose(ours.size_interval(), theirs.size_interval(), atol=0.005)


@pytest.mark.parametrize("specification", [MODEL, bs.KCentroids(["age", "cups"], id="id")])
def test_any_result_scores_partitions_lazily(people, specification):
    fit = specification.fit(people, k=2, starts=4)
    lazy = fit.predict(dd.from_pandas(people, npartitions=4))
    assert isinstance(lazy, dd.Series)
    pd.testing.assert_series_equal(lazy.compute(), fit.predict(people))


def test_faults_in_any_partition_are_refused(people):
    for column, value, message in [
        ("id", people.id[0], "repeats"),
        ("weight", -1, "negative"),
        ("cups", 0.5, "counts"),
    ]:
        broken = people.astype({"cups": float})
        broken.loc[2500, column] = value
        with pytest.raises(bs.DataError, match=message):
            MODEL.fit(dd.from_pandas(broken, npartitions=4), k=2)
    with pytest.raises(bs.DataError, match="in memory"):
        MODEL.search(dd.from_pandas(people, npartitions=2), criterion="loo")


def test_a_cluster_survives_losing_a_worker(people, in_memory, monkeypatch):
    distributed = pytest.importorskip("distributed")
    total, passes = Partitioned.total, []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):

        def killing(self, work):
            passes.append(work)
            if len(passes) == 3:
                cluster.workers[0].process.process._process.kill()
            return total(self, work)

        monkeypatch.setattr(Partitioned, "total", killing)
        fit = MODEL.fit(dd.from_pandas(people, npartitions=4), k=2, starts=10)
        assert len(passes) > 3
        assert_same(fit, in_memory, 1e-6)
