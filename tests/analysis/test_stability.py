import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.analysis.stability.peaks import density_peaks
from bayesseg.analysis.stability.refittable import _LatentClassRuns
from bayesseg.analysis.stability.result import stability
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from tests.support.clustering_studies import customers, study

COLUMNS = ["a", "b", "c"]


@pytest.fixture(scope="module")
def triangle():
    """Three equal segments, equally far apart, so that no two belong together."""
    noise = np.random.default_rng(0).normal(size=(240, 3))
    return pd.DataFrame(6 * np.eye(3)[np.arange(240) % 3] + noise, columns=COLUMNS)


@pytest.mark.parametrize(
    ("model", "runs"),
    [
        (KCentroids(COLUMNS), 40),
        (KCentroids(COLUMNS, center="medoid"), 20),
        (Hierarchical(COLUMNS), 20),
        (bs.LatentClass(COLUMNS), 30),
    ],
)
def test_the_true_k_is_the_stable_one(triangle, model, runs):
    result = stability(model, triangle, k=range(2, 5), runs=runs)
    assert result.best_k == 3
    assert result.table["adjusted_rand"].idxmax() == 3
    assert result.segments.loc[3, "stability"].min() > 0.95
    assert result.segments.loc[4, "stability"].min() < 0.8


def test_an_ensemble(triangle):
    result = stability(Ensemble(COLUMNS), triangle, k=[3, 5], runs=3)
    assert result.table.loc[3, "adjusted_rand"] > 0.95 > result.table.loc[5, "adjusted_rand"]


def test_noise_has_no_best_k():
    noise, _ = study(0, [1.0], n=300)
    result = stability(KCentroids(list(noise)), noise, k=range(2, 5), runs=30)
    assert result.best_k is None
    assert result.table["adjusted_rand"].max() < 0.4
    assert "No " in repr(result)


@pytest.mark.parametrize("method", [KCentroids, bs.LatentClass])
def test_a_seed_repeats_its_run(method):
    data, _ = study(1, n=300, spread=1.0)
    model = method(list(data))
    result = stability(model, data, k=3, runs=20, samples=2, seed=7)
    assert result.runs["largest"].nunique() > 1
    for seed in [result.table.loc[3, "seed"], *range(7, 12)]:
        shares = model.fit(data, k=3, starts=1, seed=seed).labels.value_counts(normalize=True)
        assert shares.tolist()[:2] == pytest.approx(result.runs.loc[(3, seed)].tolist()[:2], abs=0.011)


def test_flows_are_the_cross_tables_of_the_fits(triangle):
    result = stability(KCentroids(COLUMNS), triangle, k=[2, 3], runs=2)
    expected = pd.crosstab(result.fits[2].labels, result.fits[3].labels, normalize=True)
    flows = result.flows.pivot(index="segment", columns="next_segment", values="size").fillna(0)
    np.testing.assert_allclose(flows, expected)
    assert result.segments.loc[3, "continuity"].min() > 0.85


@pytest.mark.parametrize("method", [KCentroids, bs.LatentClass])
def test_row_order_and_weightless_rows_never_matter(method):
    data = study(2, n=200, columns=4)[0].round().clip(1, 5)
    model = method(list(data), weights="w")
    data["w"] = np.random.default_rng(0).integers(4, size=200)
    tables = [
        stability(model, rows, k=[2, 3], runs=8).table for rows in (data, data[::-1], data[data["w"] > 0])
    ]
    pd.testing.assert_frame_equal(tables[0], tables[1])
    pd.testing.assert_frame_equal(tables[0], tables[2], atol=1e-3)


def test_samples_are_whole_clusters_within_strata(triangle, monkeypatch):
    people = triangle.assign(cluster=np.arange(240) // 20, stratum=np.arange(240) // 80)
    drawn, partitions = [], _LatentClassRuns.partitions

    def recording(self, ks, seeds, weights, starts):
        drawn.extend([] if weights is None else weights[:, self.pattern])
        return partitions(self, ks, seeds, weights, starts)

    monkeypatch.setattr(_LatentClassRuns, "partitions", recording)
    stability(bs.LatentClass(COLUMNS, strata="stratum", clusters="cluster"), people, k=2, runs=2, samples=6)
    weights = np.reshape(drawn, (6, 3, 4, 20))
    assert not np.ptp(weights, axis=3).any()
    assert np.ptp(weights, axis=0).any()
    np.testing.assert_allclose(weights.sum(axis=(2, 3)), 80)


def test_choice_tasks():
    rng = np.random.default_rng(0)
    tasks = pd.DataFrame(
        {"id": np.arange(2400) // 24, "task": np.arange(2400) // 3, "x": rng.normal(size=2400)}
    )
    utility = np.where(tasks["id"] < 60, 3, -3) * tasks["x"] + rng.gumbel(size=2400)
    tasks["chosen"] = utility == utility.groupby(tasks["task"]).transform("max")
    result = stability(bs.LatentClass([bs.Choice(["x"])]), tasks=tasks, k=2, runs=10)
    assert (result.best_k, result.table.loc[2, "largest"]) == (2, pytest.approx(0.6, abs=0.01))


def test_a_tree_is_resampled_at_its_own_k():
    data = customers(3000)
    model = Chaid("bought", ["age", "visits", "gender"])
    result = stability(model, data, runs=10)
    assert result.table.index.tolist() == [model.fit(data).k]
    assert 0.2 < result.table["adjusted_rand"].item() < 0.95
    with pytest.raises(bs.DataError, match="own k"):
        stability(model, data, k=3)


def test_peaks_of_a_known_mixture():
    places = np.array([[0.6, 0.3], [0.45, 0.4]])
    which = np.repeat([0, 1], [140, 60])
    found, peak = density_peaks(places[which] + np.random.default_rng(0).normal(0, 0.01, (200, 2)))
    np.testing.assert_allclose(found, places, atol=0.005)
    assert (peak == which).all()


def test_bad_calls(triangle):
    model = KCentroids(COLUMNS)
    for options in [{}, {"k": 2, "runs": 1}, {"k": 2, "runs": 10**6}, {"k": []}]:
        with pytest.raises(bs.DataError):
            stability(model, triangle, **options)
    with pytest.raises(bs.DataError, match="specification"):
        stability(model.fit(triangle, k=2), triangle, k=2)
