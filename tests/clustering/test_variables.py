"""How these methods read columns, and how `types=` overrules that."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.clustering import Chaid, KCentroids

WORDS = ["dull", "fine", "ace", "wow", "best"]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    segment = rng.integers(2, size=300)
    codes = np.clip(np.round(2 + 2 * segment + rng.normal(size=300)), 1, 5).astype(int)
    return pd.DataFrame({"a": rng.normal(size=300) + 5 * segment, "x": codes, "bought": segment})


def centroid(data, columns=("x",), **options):
    """The centre of everyone in the columns, and the codes of the notices."""
    fit = KCentroids(["a", *columns], **options).fit(data, k=1)
    return fit.centroids.drop(columns="a").iloc[0].to_dict(), [notice.code for notice in fit.warnings]


def test_codes_are_nominal_with_a_notice_unless_declared(data):
    data = data.rename(columns={"x": "region"})
    shares = data["region"].value_counts(normalize=True).add_prefix("region: ").to_dict()
    assert centroid(data, ["region"]) == (pytest.approx(shares), ["taken_as_codes"])
    assert centroid(data, ["region"], types={"region": "nominal"}) == (pytest.approx(shares), [])
    for declared in ("metric", "rating", "count", range(1, 6)):
        mean = pytest.approx({"region": data["region"].mean()})
        assert centroid(data, ["region"], types={"region": declared}) == (mean, [])


def test_a_column_declared_nominal_loses_its_order(data):
    ordered = data.assign(x=pd.Categorical.from_codes(data["x"] - 1, WORDS, ordered=True))
    assert centroid(ordered)[0] == pytest.approx({"x": data["x"].mean()})
    for options in ({"types": {"x": "nominal"}}, {"categorical": ["x"]}):
        assert list(centroid(ordered, **options)[0]) == [f"x: {word}" for word in WORDS]


@pytest.mark.parametrize("options", [{}, {"categorical": ["x"]}, {"types": {"x": "nominal"}}])
def test_a_blank_is_not_ticked_in_a_nominal_box(data, options):
    boxes = data.assign(x=np.where(data["x"] > 3, 1, np.nan))
    fit = KCentroids(["a", "x"], **options).fit(boxes, k=1)
    assert fit.centroids.loc[1, "x"] == pytest.approx((data["x"] > 3).mean())
    assert fit.types.loc["x", "type"] == ("nominal" if options else "ticks")


@pytest.mark.parametrize("declared", ["binary", "nominal", "ticks", "rating", "discrete", "count", "metric"])
@pytest.mark.parametrize("value", [3, np.nan])
def test_an_idle_column_is_set_aside_whatever_its_type(data, declared, value):
    idle, types = data.assign(x=value), {"x": declared}
    assert centroid(idle, types=types) == ({}, ["set_aside"])
    assert Chaid("bought", ["a", "x"], types=types).fit(idle).warnings[0].columns == ("x",)


def test_a_declaration_overrules_a_refusal(data):
    with pytest.raises(bs.DataError, match="types="):
        centroid(data.assign(x=data.index))
    assert centroid(data.assign(x=data.index), types={"x": "metric"})[0] == pytest.approx({"x": 149.5})
    gapped = data.assign(x=data["x"].mask(data.index < 10, 9))
    with pytest.raises(bs.DataError, match="missing="):
        centroid(gapped)
    for declared in ("count", [1, 2, 3, 4, 5, 9]):
        assert centroid(gapped, types={"x": declared})[0] == pytest.approx({"x": gapped["x"].mean()})


def test_a_long_tail_does_not_excuse_an_outlier(data):
    amounts = np.random.default_rng(0).lognormal(0, 1.5, 300)
    amounts[0] = 8 * np.quantile(amounts, 0.99)
    assert centroid(data.assign(x=amounts))[1] == ["outliers"]


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"x": "ordinal"}, "Use one of"),
        ({"y": "metric"}, "Check the spelling"),
        (["x"], "maps columns"),
        ({"x": [1, 2, 3]}, "not among its levels"),
    ],
)
def test_bad_types_are_refused(data, types, message):
    with pytest.raises(bs.DataError, match=message):
        centroid(data, types=types)


def test_a_specification_keeps_its_own_copy_of_the_types():
    types = {"x": list(WORDS)}
    model = KCentroids(["x"], types=types)
    types["x"].reverse()
    assert model == KCentroids(["x"], types={"x": WORDS})
    assert model in {model}


def test_a_targets_type_decides_its_test(data):
    def root(**options):
        fit = Chaid("x", ["a"], **options).fit(data)
        return fit.nodes.columns, [notice.code for notice in fit.warnings]

    assert "chi_square" in root(types={"x": "nominal"})[0]
    assert "f" in root()[0]
    assert root()[1] == ["taken_as_number"]
    assert root(types={"x": "metric"})[1] == []


def test_segment_hands_on_stated_levels_and_families(data):
    worded = data.assign(
        x=np.array(WORDS)[data["x"] - 1], shop=data["x"], box=np.where(data["x"] > 3, 1, np.nan)
    )
    columns = ["a", bs.Ordinal(["x"], levels=WORDS), bs.Categorical(["shop", "box"])]
    found = bs.segment(worded, columns, method="kcentroids", k=1).centroids.iloc[0]
    expected = [data["x"].mean(), (data["x"] == 2).mean(), (data["x"] > 3).mean()]
    assert list(found[["x", "shop: 2", "box"]]) == pytest.approx(expected)


def test_the_silhouette_reads_the_columns_as_the_fit_did(data):
    fit = KCentroids(["a", "x"], types={"x": "nominal"}).fit(data, k=2)
    assert replace(fit, model=KCentroids(["a", "x"])).silhouette == fit.silhouette
