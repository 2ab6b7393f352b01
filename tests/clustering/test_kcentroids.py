import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans

import bayesseg as bs
from bayesseg.clustering import KCentroids
from bayesseg.clustering.points import Points
from tests.support.clustering_studies import study


@pytest.fixture(scope="module")
def volunteers(reference):
    cases = json.loads((reference / "expected.json").read_text())
    return pd.read_csv(reference / "volunteers.csv").iloc[:, 2:], {case["name"]: case for case in cases}


def test_jaccard_distance_sum_at_flexclusts_centroids(volunteers):
    data, cases = volunteers
    points = Points(data.to_numpy(float), None, np.arange(19), "jaccard")
    distances = points.to_centres(np.array(cases["volunteers_ejaccard_seed577"]["centroids"]))
    assert distances.min(axis=0).sum() == pytest.approx(979.7542, abs=1e-4)
    assert np.bincount(distances.argmin(axis=0)) == pytest.approx([1078, 258, 79], abs=3)


@pytest.mark.parametrize(("k", "seed"), list(itertools.product([3, 8], range(3))))
def test_fifty_starts_match_flexclusts_best(volunteers, k, seed):
    data, cases = volunteers
    fit = KCentroids(list(data), "jaccard").fit(data, k=k, starts=50, seed=seed)
    assert fit.distance_sum <= 1.001 * cases[f"volunteers_ejaccard_k{k}"]["distance_sum_best"]
    x, c = data.to_numpy(), fit.centroids.to_numpy()
    distances = 1 - x @ c.T / (x.sum(axis=1)[:, None] + c.sum(axis=1) - x @ c.T)
    assert distances.min(axis=1).sum() == pytest.approx(fit.distance_sum)
    np.testing.assert_allclose(data.groupby(fit.labels).mean(), c, atol=1e-9)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "jaccard"])
def test_distances_with_gaps_match_a_plain_loop(distance):
    rng = np.random.default_rng(0)
    values = rng.random((12, 8)).round(0 if distance == "jaccard" else 3)
    seen = rng.random(values.shape) > 0.2
    points, centres = Points(values * seen, seen * 1.0, np.arange(8), distance), rng.random((3, 8))

    def plain(a, b):
        if distance == "jaccard":
            return 1 - a @ b / (a.sum() + b.sum() - a @ b) if a.any() or b.any() else 0
        return np.sqrt(8 * np.mean((a - b) ** 2)) if distance == "euclidean" else 8 * np.abs(a - b).mean()

    pairs = [
        [plain(values[i, seen[i] & seen[j]], values[j, seen[i] & seen[j]]) for j in range(12)]
        for i in range(12)
    ]
    np.testing.assert_allclose(points.pairwise(), pairs, atol=1e-7)
    to_centres = [[plain(x[s], c[s]) for x, s in zip(values, seen, strict=True)] for c in centres]
    np.testing.assert_allclose(points.to_centres(centres), to_centres)


def test_k_means_and_its_search_match_scikit_learn():
    data, _ = study(0, n=400, spread=1.0)
    scaled = ((data - data.mean()) / data.std(ddof=0)).to_numpy()
    search = KCentroids(list(data)).search(data, k=range(1, 7))
    assert search.best.k == 4
    for k in (3, 4):
        row, labels = search.table.loc[k], search[k].labels
        assert row["within_ss"] <= KMeans(k, n_init=10, random_state=0).fit(scaled).inertia_ * (1 + 1e-6)
        assert row["silhouette"] == pytest.approx(metrics.silhouette_score(scaled, labels))
        assert row["calinski_harabasz"] == pytest.approx(metrics.calinski_harabasz_score(scaled, labels))


def test_silhouette_counts_repeated_rows():
    data = study(0, n=300, columns=3)[0].round()
    fit = KCentroids(list(data), standardize=False).fit(data, k=3)
    assert fit.silhouette == pytest.approx(metrics.silhouette_score(data, fit.labels))


def test_summary():
    data, _ = study(1, n=200)
    fit = KCentroids(list(data), standardize=False).fit(data, k=3)
    distances = cdist(data, fit.centroids)
    np.testing.assert_allclose(fit.distances(), distances)
    for s, row in fit.summary().iterrows():
        own, inside = distances[:, s - 1], fit.labels == s
        assert list(row) == pytest.approx(
            [inside.mean(), own[inside].mean(), own[inside].max(), own[~inside].min()]
        )
    assert fit.typical(1).index.tolist() == distances.argmin(axis=0).tolist()


def test_medians_and_modes():
    data, truth = study(2, n=300, spread=1.0)
    data["shop"] = np.where(np.arange(300) % 4, np.array(list("abcd"))[truth], "e")
    data.iloc[::7, 0] = np.nan
    fit = KCentroids(list(data), "manhattan", "median").fit(data, k=4)
    groups = data.groupby(fit.labels)
    np.testing.assert_allclose(fit.centroids.iloc[:, :10], groups.median(numeric_only=True), atol=1e-8)
    modes = groups["shop"].agg(lambda shops: f"shop: {shops.mode()[0]}")
    assert fit.centroids.iloc[:, 10:].idxmax(axis=1).tolist() == modes.tolist()
    np.testing.assert_allclose(fit.centroids.iloc[:, 10:].sum(axis=1), 1)


def test_weighted_gower_medoids_are_the_best_of_all_triples():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(
        {"x": rng.normal(size=16), "y": rng.choice(list("abc"), 16), "z": rng.random(16) < 0.5}
    )
    data["w"] = rng.integers(1, 20, 16)
    x, y, z, w = (data[name].to_numpy() for name in data)
    gower = (np.abs(x[:, None] - x) / np.ptp(x) + (y[:, None] != y) + (z[:, None] != z)) / 3
    cost, rows = min((w @ gower[:, rows].min(axis=1), rows) for rows in itertools.combinations(range(16), 3))
    fit = KCentroids(["x", "y", "z"], "gower", "medoid", frequency="w").fit(data, k=3)
    assert fit.distance_sum == pytest.approx(cost)
    assert sorted(fit.medoids) == list(rows)


@pytest.mark.parametrize("center", ["mean", "medoid"])
def test_trimming_sets_outliers_aside(center):
    data, truth = study(4, n=400, spread=0.7, outliers=0.04)
    data[truth < 0] *= 4
    fit = KCentroids(list(data), center=center, trim=0.075, standardize=False).fit(data, k=4)
    assert fit.trimmed.sum() == 30
    assert fit.trimmed[truth < 0].all()
    assert metrics.adjusted_rand_score(truth[truth >= 0], fit.labels[truth >= 0]) > 0.95


def test_large_data_is_searched_on_a_sample_and_finished_on_all():
    data, truth = study(5, n=15_000, spread=0.8)
    fit = KCentroids(list(data)).fit(data, k=4, starts=5)
    assert metrics.adjusted_rand_score(truth, fit.labels) > 0.95
    np.testing.assert_allclose(fit.centroids, data.groupby(fit.labels).mean(), atol=5e-3)


@pytest.mark.parametrize("kind", ["normal", "lognormal", "ticks"])
def test_a_search_finds_one_segment_in_noise(kind):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.random((400, 6)) < 0.3 if kind == "ticks" else getattr(rng, kind)(size=(400, 6)))
    search = KCentroids(range(6), weights="w").search(
        data.assign(w=rng.lognormal(size=400)), k=range(1, 5), starts=3
    )
    assert search.best.k == 1
    assert "shape_only" in [notice.code for notice in search[3].warnings]
    assert search.warnings[-1].code == "shape_only"


def test_segments_in_one_column_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=300) + 12 * (rng.random(300) < 0.5)})
    search = KCentroids(["x"]).search(data, k=range(1, 5))
    assert (search.best.k, search.warnings) == (2, ())


def test_ticks_in_any_coding_give_the_same_jaccard_fit(volunteers):
    data = volunteers[0].iloc[:300, :8]
    model = KCentroids(list(data), "jaccard")
    expected = model.fit(data, k=3).labels
    for no, yes in [(False, True), ("No", "Yes"), (-1, 1), (np.nan, 1), (None, "Ticked")]:
        coded = data.map({0: no, 1: yes}.get)
        fit = model.fit(coded, k=3)
        assert fit.labels.equals(expected)
        assert fit.predict(coded[:1]).equals(expected[:1])
    with pytest.raises(bs.DataError, match="needs ticks"):
        model.fit(data + 1, k=3)


@pytest.mark.parametrize("options", [{"distance": "cosine"}, {"center": "mode"}, {"trim": 5}, {"id": "x"}])
def test_bad_options_are_refused(options):
    with pytest.raises(bs.DataError):
        KCentroids(["x"], **options)
