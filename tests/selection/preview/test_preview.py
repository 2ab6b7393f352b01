import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import bayesseg as bs
from tests.support.selection_studies import cloud, simulate

FEW = range(2, 5)


@pytest.mark.parametrize("shape", ["skewed", "rating", "binary", "nominal"])
def test_independent_noise_is_constructive(shape):
    noise = cloud(300, shape, 0)
    found = bs.preview(
        noise.data.mask(np.random.default_rng(0).random((300, 10)) < 0.05), noise.families(), k=FEW
    )
    assert found.structure == "constructive"
    assert found.hopkins == pytest.approx(0.5, abs=0.03)
    assert found.p_value > 0.05
    assert found.correlated.empty
    assert found.response_styles == ()


def test_the_zeros_of_independent_amounts_are_no_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.lognormal(size=(400, 2)) * (rng.random((400, 2)) < 0.1))
    assert bs.preview(data, [bs.Amount([0, 1])], k=FEW).structure == "constructive"


@pytest.mark.parametrize("shape", ["metric", "binary", "mixed"])
def test_a_tight_cloud_is_reproducible_however_high_its_silhouette(shape):
    one = cloud(500, shape, 0.9, columns=7)
    found = bs.preview(one.data, one.families(), k=FEW)
    assert found.structure == "reproducible"
    assert found.table.silhouette.max() > 0.33
    assert found.p_value == 0.01


@pytest.mark.parametrize("kind", ["metric", "categorical", "mixed"])
def test_separated_segments_are_natural(kind):
    study = simulate(400, kind, masking=0, redundant=0, separation=2.5, gaps=0.03)
    found = bs.preview(study.data, study.families(), k=FEW)
    assert found.structure == "natural"
    assert found.hopkins > 0.6


def test_the_silhouette_is_scikit_learns_and_the_order_of_rows_changes_nothing():
    data = simulate(300, "metric", masking=0, redundant=0, separation=2.5).data
    data = data.loc[:, data.skew().abs() < 0.9]
    found, scaled = bs.preview(data, k=4), (data - data.mean()) / data.std()
    labels = KMeans(4, n_init=5, random_state=0).fit_predict(scaled)
    assert found.silhouette == pytest.approx(silhouette_score(scaled, labels), abs=0.01)
    again = bs.preview(data.sample(frac=1, random_state=0).iloc[:, ::-1], k=4)
    pd.testing.assert_frame_equal(found.table, again.table)
    assert found.hopkins == again.hopkins


def test_rules_of_thumb_and_correlated_pairs():
    data = simulate(400, "metric", relevant=4, masking=7, redundant=1, separation=0.3).data
    found = bs.preview(data, k=3)
    assert found.sample_size.wanted.tolist() == ["360", "1,200", "1,000", "10 to 20"]
    assert found.sample_size.met.tolist() == [True, False, False, True]
    ((first, second, correlation),) = found.correlated.to_numpy()
    assert (first, second) == ("r0", "x0")
    assert correlation == pytest.approx(data.r0.corr(data.x0), abs=0.03)
    assert "'r0' and 'x0'" in found.advice


@pytest.mark.parametrize(
    ("shift", "stretch", "straight", "sign"),
    [
        (0.6, 0, 0, "rate everything higher"),
        (0, 0.7, 0, "keep to the ends"),
        (0, 0, 12, "4% of the respondents"),
    ],
)
def test_each_response_style_shows_its_own_sign(shift, stretch, straight, sign):
    rng = np.random.default_rng(0)
    z = rng.normal(0, shift, (300, 1)) + rng.lognormal(0, stretch, (300, 1)) * rng.normal(size=(300, 10))
    z[:straight] = 0
    data = pd.DataFrame(np.digitize(z, [-1.2, -0.4, 0.4, 1.2]) + 1)
    (found,) = bs.preview(data, [bs.Ordinal(list(data))], k=2).response_styles
    assert sign in found


def choices(n):
    rng = np.random.default_rng(0)
    tasks = pd.MultiIndex.from_product([range(n), range(4), range(2)], names=["id", "task", "alt"]).to_frame(
        index=False
    )
    return tasks.assign(
        price=rng.random(len(tasks)), chosen=tasks.alt ^ rng.integers(2, size=4 * n).repeat(2)
    )


@pytest.mark.parametrize(
    ("kind", "n", "options", "method"),
    [
        ("mixed", 120, {}, "variable selection, then latent class"),
        ("metric", 120, {}, "variable selection, then an ensemble"),
        ("metric", 120, {"target": "x0"}, "predictive segmentation"),
        ("categorical", 1000, {"target": "x3"}, "CHAID tree"),
        ("metric", 40, {"tasks": choices(40)}, "joint latent class"),
        ("metric", 40, {"tasks": choices(40), "columns": []}, "latent-class choice"),
    ],
)
def test_the_recommended_code_runs(kind, n, options, method):
    data = simulate(n, kind, relevant=4, masking=1, redundant=0, separation=2).data.assign(id=range(n))
    found = bs.preview(data.rename(columns={"m0": "it's"}), id="id", k=2, **options)
    assert found.method == method
    assert found.code in repr(found)
    names = {"bs": bs, "data": data.rename(columns={"m0": "it's"}), "tasks": options.get("tasks")}
    exec(found.code, names)
    assert names["fit"].labels.index.equals(pd.Index(range(n), name="id"))


def test_refusals():
    data = cloud(30, "metric", 0).data
    with pytest.raises(bs.DataError, match="at least 10 respondents"):
        bs.preview(data[:5])
    with pytest.raises(bs.DataError, match="k must reach 2"):
        bs.preview(data, k=1)


def test_the_recommended_code_keeps_the_types_of_covariates():
    data = simulate(120, "mixed", relevant=4, masking=0, redundant=0, separation=2).data
    data["size"] = np.resize(["S", "M", "XL"], 120)
    found = bs.preview(data, k=2, covariates=["size"], levels={"size": ["S", "M", "XL"]})
    names = {"bs": bs, "data": data}
    exec(found.code, names)
    assert names["fit"].model.types == {"size": ("S", "M", "XL")}
