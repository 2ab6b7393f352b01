import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import bayesseg as bs
from bayesseg.clustering import Hierarchical, hierarchical
from bayesseg.clustering.linkage import LINKAGES
from tests.support.clustering_studies import study


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("repeats", [1, 3])
def test_weighted_trees_match_scipy_on_repeated_rows(linkage, repeats):
    data, _ = study(0, n=120)
    times = np.random.default_rng(0).integers(1, repeats + 1, 120)
    long = data.loc[data.index.repeat(times)]
    expected = hierarchy.linkage(long, linkage)
    fit = Hierarchical(list(data), linkage, standardize=False, frequency="n").fit(data.assign(n=times), k=5)
    assert hierarchy.is_valid_linkage(fit.tree)
    np.testing.assert_allclose(fit.tree[:, 2], expected[-119:, 2])
    assert adjusted_rand_score(hierarchy.fcluster(expected, 5, "maxclust"), fit.labels.repeat(times)) == 1


def test_new_people_join_the_nearest_segment_and_old_ones_keep_theirs():
    data, _ = study(1, n=600, spread=2.0)
    fit = Hierarchical(list(data)).fit(data[:300], k=4)
    assert fit.predict(data[300:]).tolist() == fit.distances(data[300:]).idxmin(axis=1).tolist()
    assert (fit.labels != fit.distances().idxmin(axis=1)).any()
    assert fit.predict(data[:300].astype("float32")).equals(fit.labels)


def test_large_data_gets_a_tree_on_a_sample(monkeypatch):
    monkeypatch.setattr(hierarchical, "MATRIX_ROWS", 300)
    data, truth = study(2, n=3000, spread=0.8)
    fit = Hierarchical(list(data)).fit(data, k=4)
    assert len(fit.tree) == 299
    assert (fit.leaf_of >= 0).sum() == 300
    assert fit.warnings[0].code == "tree_from_sample"
    assert "sample of 300" in fit.warnings[0]
    assert adjusted_rand_score(truth, fit.labels) > 0.9


def test_merged_segments_still_predict_the_fitted_respondents():
    data, _ = study(1, n=300, spread=2.0)
    merged = Hierarchical(list(data)).fit(data, k=4).merge([2, 4])
    assert merged.predict(data).equals(merged.labels)


def test_a_file_for_clients_gives_the_same_segments_or_counts_those_who_move(tmp_path):
    data, _ = study(1, n=300, spread=2.0)

    def moved(fit):
        fit.save(tmp_path / "model.nc", respondents=False)
        model = bs.load(tmp_path / "model.nc")
        told = [notice for notice in model.warnings if notice.code == "tree_not_saved"]
        return int((model.predict(data) != fit.labels).sum()), told

    assert moved(bs.segment(data, k=4, method="hierarchical")) == (0, [])
    assert moved(Hierarchical(list(data), "complete", reassign=True).fit(data, k=4).merge([1, 2])) == (0, [])
    with pytest.warns(bs.SegmentationWarning, match="reassign=True"):
        count, (notice,) = moved(Hierarchical(list(data)).fit(data, k=4))
    assert f"gives {count} respondents" in notice


def test_reassigning_never_empties_a_segment():
    data = pd.DataFrame(
        [(x, y) for x in range(-6, 7) for y in range(-6, 7) if max(abs(x), abs(y)) in (0, 1, 6)]
    )
    fit = Hierarchical(
        [0, 1], "single", standardize=False, types={0: "metric", 1: "metric"}, reassign=True
    ).fit(data, k=2)
    assert fit.labels.value_counts().tolist() == [48, 9]
