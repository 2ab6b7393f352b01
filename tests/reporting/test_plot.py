import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.path import Path
from sklearn.decomposition import PCA

import bayesseg as bs
from bayesseg.reporting import plot
from bayesseg.reporting.colours import FAINT, segment_colour
from bayesseg.reporting.plane import Plane
from bayesseg.reporting.subject import Subject

DRAWN = {
    "profile": "fit",
    "heatmap": "fit",
    "separation": "fit",
    "membership": "fit",
    "covariates": "fit",
    "scores": "fit",
    "utilities": "conjoint",
    "importance": "conjoint",
    "criteria": "search",
    "flow": "search",
    "tree": "tree",
    "dendrogram": "hierarchy",
    "stability": "stability",
    "bootstrap": "stability",
    "typing_accuracy": "tool",
    "selection": "selection",
    "drift": "drift",
    "migration": "migration",
}


def texts(figure):
    svg = ElementTree.fromstring(figure.as_svg())
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_every_plot_is_covered():
    assert set(DRAWN) == set(plot.__all__)


@pytest.mark.parametrize("name", DRAWN)
def test_draws_inside_its_figure_and_leaves_no_trace(name, request, extras):
    result = extras.get(DRAWN[name]) or request.getfixturevalue(DRAWN[name])
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        before = dict(matplotlib.rcParams.copy())
        figure = getattr(plot, name)(result)
        figure.savefig(io.BytesIO(), format="png", dpi=30)
        assert dict(matplotlib.rcParams.copy()) == before
    drawn = figure.get_tightbbox()
    assert min(drawn.x0, drawn.y0) > -0.02
    assert drawn.x1 < figure.get_figwidth() + 0.02
    assert drawn.y1 < figure.get_figheight() + 0.02
    assert figure.canvas.manager is None


@pytest.mark.parametrize("name", DRAWN)
def test_refuses_what_it_cannot_draw(name):
    with pytest.raises(bs.DataError):
        getattr(plot, name)(pd.DataFrame({"a": [1]}))


@pytest.mark.parametrize("name", ["scores", "covariates", "tree", "dendrogram", "criteria", "membership"])
def test_refuses_another_methods_result(name, kmeans):
    with pytest.raises(bs.DataError):
        getattr(plot, name)(kmeans)


def test_labels_stay_text(fit, awkward):
    shown = texts(plot.profile(fit, ["<i>odd</i>", "origin_matters"]))
    assert all(shown.count(label) == 2 for label in awkward)
    assert any(text.startswith("Where the beans grow matters") for text in shown)


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_same_bytes(kmeans, kind, tmp_path):
    for name in "ab":
        plot.separation(kmeans).savefig(tmp_path / f"{name}.{kind}")
    assert (tmp_path / f"a.{kind}").read_bytes() == (tmp_path / f"b.{kind}").read_bytes()


def test_bars_are_the_shares_and_grey_where_they_say_nothing(kmeans, people):
    data = people.assign(
        parity=np.where(people.groupby(kmeans.labels.to_numpy()).cumcount() % 2, "yes", "no")
    )
    figure = plot.profile(kmeans, ["channel", "parity"], data)
    expected = pd.crosstab(people["channel"], kmeans.labels.to_numpy(), normalize="columns")
    assert len(figure.axes) == kmeans.k
    for s, axes in enumerate(figure.axes):
        bars = axes.collections[1]
        lengths = [path.vertices[:, 0].max() for path in bars.get_paths()]
        np.testing.assert_allclose(lengths[:3], expected[s + 1])
        assert f"n = {(kmeans.labels == s + 1).sum()}" in axes.get_title()
        assert to_hex(bars.get_facecolor()[3]) == FAINT
    assert any(
        to_hex(a.collections[1].get_facecolor()[0]) == segment_colour(s) for s, a in enumerate(figure.axes)
    )


def test_plane_is_the_principal_components_and_hulls_hold_their_share():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(900, 4)) * [1, 2, 3, 4] + rng.normal(0, 5, (3, 4)).repeat(300, axis=0)
    fit = bs.KCentroids(list("abcd")).fit(pd.DataFrame(values, columns=list("abcd")), k=3, starts=3)
    plane = Plane.of(Subject.of(fit))
    pca = PCA(2).fit(standard := (values - values.mean(axis=0)) / values.std(axis=0))
    np.testing.assert_allclose(plane.explained, pca.explained_variance_ratio_)
    np.testing.assert_allclose(
        *(np.sort(np.abs(each), axis=0) for each in (plane.points, pca.transform(standard)))
    )
    for segment in range(3):
        for share in (0.5, 0.95):
            hull, own = plane.hull(segment, share), plane.points[plane.labels == segment]
            assert Path(hull).contains_points(own).mean() == pytest.approx(share, abs=0.03)
            assert np.linalg.norm(hull[:, None] - own, axis=2).min() > 1e-6


def test_neighbours_overlap_more_than_distant_segments():
    values = np.random.default_rng(2).normal(size=900) + np.repeat([0, 3, 30], [400, 300, 200])
    overlap = Plane.of(Subject.of(bs.KCentroids(["x"]).fit(pd.DataFrame({"x": values}), k=3))).overlap
    assert overlap[0, 1] > 0.3
    assert overlap[0, 2] == 0
    assert overlap[2].sum() < 0.1


@pytest.mark.parametrize("name", ["profile", "heatmap"])
def test_long_questions_and_names_that_differ_in_the_middle_are_told_apart(name, kmeans, people):
    padding = "thinking of the last twelve months and of nothing else " * 3
    brands = {"age": "Arabesque", "income": "Bolero"}
    data = people.copy()
    data.attrs["questions"] = {column: f"{padding}{brand} {padding}" for column, brand in brands.items()}
    fit = kmeans.rename({1: f"{padding}early {padding}", 2: f"{padding}late {padding}"})
    shown = " ".join(texts(getattr(plot, name)(fit, list(brands), data))).split()
    assert [shown.count(word) for word in ("Arabesque", "Bolero", "early", "late")] == [1, 1, 1, 1]


def test_importing_draws_nothing():
    code = (
        "import sys, bayesseg as bs; bs.plot, bs.report;"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
