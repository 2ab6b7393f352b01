import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import bayesseg as bs
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from bayesseg.clustering.consensus import Consensus, coassociation
from tests.support.clustering_studies import UNEQUAL, study


def test_it_beats_k_means_on_unequal_segments():
    gains = []
    for seed in range(5):
        data, truth = study(seed, UNEQUAL, n=600)
        ours = Ensemble(list(data)).fit(data, k=4).labels
        theirs = KMeans(4, n_init=10, random_state=0).fit_predict(data)
        gains.append(adjusted_rand_score(truth, ours) - adjusted_rand_score(truth, theirs))
    assert np.mean(gains) > 0.05


def test_reproducibility_tells_segments_from_noise():
    clear, noise = study(0, n=300, spread=0.7)[0], study(0, [1.0], n=300)[0]
    assert Ensemble(list(clear)).fit(clear, k=4).reproducibility > 0.95
    fit = Ensemble(list(noise)).fit(noise, k=4)
    assert fit.reproducibility < 0.75
    assert "ensemble_disagrees" in [notice.code for notice in fit.warnings]


def test_membership_is_the_mean_coassociation():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [30, 20, 10])
    solutions = np.where(rng.random((25, 60)) < 0.2, rng.integers(3, size=(25, 60)), truth)
    together = (solutions[:, :, None] == solutions[:, None]).mean(axis=0)
    expected = np.column_stack([together[:, truth == s].mean(axis=1) for s in range(3)])
    sizes = np.full(25, 3)
    found = coassociation(solutions, sizes, Consensus.of(solutions, sizes, np.ones(60)).votes(3))
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))


def test_results_of_any_method_combine_predict_and_save(tmp_path):
    data, truth = study(1, n=300, spread=0.9)
    columns, data["id"] = list(data), [f"p{i}" for i in range(300)]
    results = [
        KCentroids(columns[:8], id="id").fit(data[[*columns[:8], "id"]], k=5),
        Hierarchical(columns, id="id").fit(data[::-1], k=4),
        bs.LatentClass(columns, id="id").fit(data, k=4, starts=5),
        Chaid("q0", columns[1:], id="id").fit(data),
    ]
    fit = Ensemble.combine(results, k=4)
    assert adjusted_rand_score(truth, fit.labels) > 0.9
    pd.testing.assert_frame_equal(fit.predict_proba(data), fit.membership)
    fit.save(tmp_path / "whole.nc")
    pd.testing.assert_frame_equal(bs.load(tmp_path / "whole.nc").predict_proba(), fit.membership)
    fit.save(tmp_path / "bare.nc", respondents=False)
    assert all(source.study is None for source in bs.load(tmp_path / "bare.nc").sources)
    with pytest.raises(bs.DataError, match="same respondents"):
        Ensemble.combine([results[0], KCentroids(columns, id="id").fit(data[1:], k=2)], k=2)
