"""What holds for every method here, above all on awkward input."""

from dataclasses import FrozenInstanceError
from functools import partial

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.base.record import to_record
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from bayesseg.results.segmentation import without_respondents
from tests.support.clustering_studies import study

COLUMNS = ["q0", "q1", "q2", "q3", "spend", "shop", "owner"]
AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
METHODS = {
    "k-means": (KCentroids, {"k": 3, "starts": 5}),
    "k-medians": (
        partial(KCentroids, distance="manhattan", center="median", trim=0.05),
        {"k": 3, "starts": 2},
    ),
    "medoids": (partial(KCentroids, distance="gower", center="medoid"), {"k": 3, "starts": 2}),
    "tree": (Hierarchical, {"k": 3}),
    "ensemble": (Ensemble, {"k": 3, "starts": 14}),
    "chaid": (partial(Chaid, "value", min_parent=40, min_child=15), {}),
}


@pytest.fixture(params=METHODS)
def fit(request):
    make, options = METHODS[request.param]
    return lambda data, columns=COLUMNS, **roles: make(columns, **roles).fit(data, **options)


@pytest.fixture
def data():
    answers, truth = study(0, (0.5, 0.3, 0.2), n=240, spread=0.9, columns=5)
    rng = np.random.default_rng(0)
    data = answers.round().clip(1, 5).drop(columns="q4").mask(rng.random((240, 4)) < 0.05)
    data["spend"] = (answers["q4"] * 10).round()
    data["shop"] = np.where(rng.random(240) < 0.7, np.array(["mall", "net", "stall"])[truth], "net")
    data["owner"] = (rng.random(240) < 0.3 + 0.2 * truth).astype(int)
    data["value"] = data["q0"].fillna(3) + data["spend"] / 10 + 2 * truth + rng.normal(size=240)
    return data.assign(w=rng.lognormal(0, 0.5, 240), id=[f"p{i}" for i in range(240)])


def same(first, second):
    np.testing.assert_allclose(first.membership, second.membership, atol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("columns", [COLUMNS, COLUMNS[:3]])
def test_the_order_of_rows_and_columns_never_matters(fit, data, weights, columns):
    first = fit(data, columns, weights=weights, id="id")
    second = fit(data.sample(frac=1, random_state=1), columns[::-1], weights=weights, id="id")
    np.testing.assert_allclose(first.membership, second.membership.loc[data["id"]], atol=1e-9)
    assert getattr(first, "skill", 0) == getattr(second, "skill", 0)
    assert first.sizes.is_monotonic_decreasing


def test_codings_and_units_never_matter(fit, data):
    expected = fit(data)
    shouted = data["shop"].where(data.index % 3 > 0, " " + data["shop"].str.upper())
    for change in [
        {"owner": data["owner"] + 1, "spend": data["spend"] * 1e9, "shop": shouted},
        {
            "owner": data["owner"].map({0: "no", 1: "yes"}),
            "spend": data["spend"] * 1e-9,
            "q1": data["q1"].astype("Int64"),
        },
        {"owner": data["owner"] > 0, "spend": data["spend"] + 1e9, "shop": data["shop"].astype("category")},
        {
            "spend": data["spend"].map("{:.0f}%".format),
            "q0": data["q0"].map(dict(enumerate(AGREEMENT, 1))).fillna("Don't know"),
        },
    ]:
        same(fit(data.assign(**change)), expected)
    same(fit(data.fillna(99), missing=dict.fromkeys(COLUMNS[:4], 99)), expected)


def test_weights(fit, data):
    same(fit(data.assign(w=data["w"] * 1e6), weights="w"), fit(data, weights="w"))
    weightless = fit(data.assign(w=data.index >= 40), weights="w")
    np.testing.assert_allclose(weightless.membership, fit(data[40:]).predict_proba(data), atol=1e-9)
    times = 1 + data.index % 3
    repeated = fit(data.loc[data.index.repeat(times)])
    np.testing.assert_allclose(
        fit(data.assign(n=times), frequency="n").membership.loc[repeated.membership.index],
        repeated.membership,
    )


def test_scoring(fit, data):
    before = data.copy()
    result = fit(data)
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_frame_equal(result.predict_proba(data.iloc[:, ::-1]), result.membership)
    pd.testing.assert_frame_equal(result.predict_proba(data[5:6].astype(object)), result.membership[5:6])
    assert result.predict(data[:0]).empty
    with pytest.raises(bs.DataError, match="partial=True"):
        result.predict(data.drop(columns=result.columns[0]))
    np.testing.assert_allclose(result.predict_proba(data[["id"]], partial=True).iloc[0], result.sizes)
    with pytest.warns(bs.SegmentationWarning, match="treated as missing"):
        fit(data, ["q0", "q1"]).predict(data[:1].assign(q0=9, q1=9))
    blank, coded = (result.predict_proba(data[:19].assign(spend=code)) for code in (np.nan, 9999))
    pd.testing.assert_frame_equal(coded, blank)
    with pytest.raises(bs.DataError, match="never saw"):
        fit(data, ["shop", "owner"]).predict(data.assign(shop=7))


def test_saving(fit, data, tmp_path):
    result = fit(data, id="id").rename({1: "<b>"})
    result.save(tmp_path / "whole.nc")
    loaded = bs.load(tmp_path / "whole.nc")
    assert repr(loaded) == repr(result)
    assert "<b>" not in loaded._repr_html_()
    pd.testing.assert_frame_equal(loaded.predict_proba(data), result.membership)
    if getattr(result.model, "center", None) == "medoid":
        return  # a file for clients is refused
    result.save(tmp_path / "bare.nc", respondents=False)
    bare, arrays = bs.load(tmp_path / "bare.nc"), {}
    new = data.assign(spend=data["spend"] + 0.5)
    pd.testing.assert_frame_equal(bare.predict_proba(new), result.predict_proba(new))
    assert "p17" not in str(to_record(bare, arrays))
    assert repr(bare)
    assert not any(
        name in vars(bare) and vars(bare)[name] is not None
        for name in ("merges", "medoid_rows", "stray_points")
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.fillna({"q0": 9, "q1": -99}), "(?s)'q0'.*missing=.*'q1'"),
        (lambda d: d.assign(spend=d["spend"].mask(d.index == 3, np.inf)), "infinite"),
        (lambda d: d.assign(shop=d["id"]), "'shop' seems to hold ids"),
        (lambda d: d.assign(spend=d.index), "numbers the rows"),
        (lambda d: d.assign(shop=pd.Timestamp("2020-01-01")), "dates"),
        (lambda d: d.assign(w=-d["w"]), "negative"),
        (lambda d: d.assign(id=d.index // 2), "repeats"),
        (lambda d: d.drop(columns="q0"), "not in the data"),
        (lambda d: d.assign(**dict.fromkeys(COLUMNS, 2)), "varies"),
    ],
)
def test_refusals(fit, data, change, message):
    with pytest.raises(bs.DataError, match=message):
        fit(change(data), weights="w", id="id")


def test_idle_columns_are_set_aside(fit, data):
    with pytest.warns(bs.SegmentationWarning, match="constant or empty"):
        result = fit(data.assign(flat=3, void=np.nan), [*COLUMNS, "flat", "void"])
    same(result, fit(data))


def test_types_list_the_columns_in_the_users_order(fit, data):
    columns = ["spend", "flat", "shop", "q1", "owner", "q0"]
    result = fit(data.assign(flat=3), columns)
    types = result.types.drop(index="value", errors="ignore")
    assert list(types.index) == columns == [variable.name for variable in result.variables][-6:]
    assert list(types["family"]) == ["metric", "", "nominal", "rating", "nominal", "rating"]
    assert list(types["type"]) == list(bs.column_types(data.assign(flat=3), columns)["type"])


def test_declared_types_are_followed_and_saved(fit, data, tmp_path):
    points = ["dull", "fine", "ace", "wow", "best"]
    shops = {"mall": 1, "net": 2, "stall": 3}
    recoded = data.assign(q0=data["q0"].map(dict(enumerate(points, 1))), shop=data["shop"].map(shops))
    result = fit(recoded, types={"q0": points, "shop": "nominal"})
    same(result, fit(data))
    result.save(tmp_path / "fit.nc")
    loaded = bs.load(tmp_path / "fit.nc")
    assert loaded.model == result.model
    pd.testing.assert_frame_equal(loaded.predict_proba(recoded), result.membership)


def test_results_show_no_internals_and_never_change(fit, data):
    result = fit(data.assign(w=data.index >= 10), weights="w")
    assert not {"of", "assign", "pattern_labels", "measures", "title"} & set(dir(result))
    before = dict(vars(result))
    assert repr(result)
    assert len(result.labels) == len(data)
    assert all(vars(result)[name] is value for name, value in before.items())
    with pytest.raises(FrozenInstanceError):
        result.probabilities = None


def test_a_wild_value_is_named(fit, data):
    data.loc[17, "spend"] = 1e6
    result = fit(data, id="id")
    assert any("p17" in warning for warning in result.warnings)
    assert not any("p17" in warning for warning in without_respondents(result).warnings)


@pytest.mark.parametrize("method", [KCentroids, partial(KCentroids, center="medoid"), Hierarchical, Ensemble])
def test_few_patterns_and_silent_respondents(method):
    data = pd.DataFrame({"a": [0, 0, 1, np.nan] * 10, "b": [0, 1, 1, np.nan] * 10})
    model = method(["a", "b"])
    with pytest.raises(bs.DataError, match="3 distinct patterns"):
        model.fit(data, k=4)
    search = model.search(data)
    assert list(search) == [1, 2, 3]
    assert search.warnings[-1].code == "search_stopped"
    assert search[3].labels[:3].nunique() == 3
    np.testing.assert_allclose(search[2].membership.iloc[3], search[2].sizes)


@pytest.mark.parametrize("model", [KCentroids(range(2000), "jaccard")])
def test_two_thousand_columns(model):
    rng = np.random.default_rng(0)
    truth = np.arange(60) % 3 == 0
    fit = model.fit(
        pd.DataFrame(rng.random((60, 2000)) < rng.uniform(0.2, 0.8, (2, 2000))[truth * 1]), k=2, starts=3
    )
    assert fit.labels.tolist() == (1 + truth).tolist()


def test_columns_that_nobody_answered_together():
    data = pd.DataFrame({"a": [0, 1, np.nan, np.nan] * 10, "b": [np.nan, np.nan, 0, 1] * 10})
    assert np.isfinite(Hierarchical(["a", "b"]).fit(data, k=2).silhouette)


def test_an_empty_segment_is_reported():
    data = pd.DataFrame({"a": [0, 1, 1, 1] * 10, "b": [0, 1, 1, np.nan] * 10})
    notice = KCentroids(["a", "b"]).fit(data, k=3).warnings[-1]
    assert notice.code == "empty_segment"
    assert "only 2 segments" in notice
