"""Files for clients hold no one person's answer. Marked answers are planted, and looked for in all that is written."""

import base64
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.cli import main
from bayesseg.inference.e_step import memberships
from bayesseg.results import storage

WRITE_INS = {"shop": "Otro: clínica de Zqx", "brand": "其他 Zqx先生", "other": "Zqx's kiosk"}
TOP_SPEND, TOP_AGE, TOP_CARS = 913.37, 93, 4217
COLUMNS = ["shop", "brand", "spend", "age", "x"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=90)
    frame = pd.DataFrame(
        {
            "shop": np.where(rng.random(90) < 0.1 + 0.8 * group, "web", "mall").astype(object),
            "brand": np.where(rng.random(90) < 0.2 + 0.6 * group, "A", rng.choice(["B", "C"], 90)).astype(
                object
            ),
            "spend": rng.uniform(100, 450, 90).round(2) + 400 * group,
            "age": rng.integers(20, 50, 90) + 30 * group,
            "x": rng.normal(size=90) + 4 * group,
            "cars": rng.integers(3, size=90) + group,
            "other": None,
        }
    )
    first, second, third = np.flatnonzero(group)[:3]
    frame.loc[first, ["shop", "spend", "cars"]] = [WRITE_INS["shop"], TOP_SPEND, TOP_CARS]
    frame.loc[[second, third], "brand"] = WRITE_INS["brand"]
    frame.loc[second, ["age", "other"]] = [TOP_AGE, WRITE_INS["other"]]
    return frame


def content(path):
    """All the text in a file, and all the numbers of a saved one."""
    if path.suffix == ".nc":
        record, arrays, _ = storage.read(path)
        numbers = [f"{x:.10g}" for array in arrays.values() if array.dtype.kind == "f" for x in array]
        return " ".join([json.dumps(record, ensure_ascii=False), *numbers])
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            return " ".join(book.read(name).decode() for name in book.namelist())
    text = path.read_text(encoding="utf-8")
    pictures = [base64.b64decode(each).decode() for each in re.findall(r"base64,([^\"]+)", text)]
    return " ".join([re.sub(r"base64,[^\"]+", "", text), *re.findall(r">([^<]+)<", " ".join(pictures))])


def assert_reveals_nobody(path):
    text = content(path)
    assert "Zqx" not in text
    exact = [TOP_SPEND, TOP_CARS, *([TOP_AGE] if path.suffix in (".nc", ".sql") else [])]
    assert not [x for x in exact if re.search(rf"(?<![\w.]){re.escape(str(x))}(\.0)?(?![\w.])", text)]


TREE = {"min_parent": 20, "min_child": 10}
METHODS = {
    "latent": lambda d: bs.LatentClass(COLUMNS[1:], covariates=["shop"]).fit(d, k=2, starts=3),
    "codes": lambda d: bs.LatentClass(
        [bs.Categorical(["shop", "brand", "cars", "other"])], types={"other": "ticks"}
    ).fit(d, k=2, starts=3),
    "means": lambda d: bs.KCentroids(COLUMNS, distance="gower").fit(d, k=2, starts=3),
    "ensemble": lambda d: bs.Ensemble(COLUMNS).fit(d, k=2, starts=7),
    "merged": lambda d: bs.KCentroids(COLUMNS).fit(d, k=3, starts=3).merge([2, 3]),
    "tree of numbers": lambda d: bs.Chaid("spend", ["shop", "brand", "cars"], **TREE).fit(d),
    "tree of answers": lambda d: bs.Chaid("shop", ["age", "brand"], **TREE).fit(d),
}


@pytest.mark.parametrize("method", METHODS)
def test_the_model_scores_as_before_without_their_answers(method, data, tmp_path):
    fit = METHODS[method](data)
    fit.save(tmp_path / "model.nc", respondents=False)
    assert_reveals_nobody(tmp_path / "model.nc")
    loaded = bs.load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.predict_proba(data), fit.predict_proba(data))
    bs.report(fit, tmp_path / "report.xlsx", profile=True)
    assert_reveals_nobody(tmp_path / "report.xlsx")


def test_the_page_and_the_typing_tool(data, tmp_path):
    bs.report(METHODS["tree of answers"](data), tmp_path / "page.html", profile="brand")
    fit = METHODS["latent"](data)
    tool = bs.typing_tool(fit, questions=4, include=["shop", "brand", "spend", "age"], longest=4, folds=2)
    tool.save(tmp_path / "tool.nc")
    tool.to_sql(path=tmp_path / "tool.sql")
    tool.to_excel(tmp_path / "tool.xlsx", rows=2)
    for path in tmp_path.iterdir():
        assert_reveals_nobody(path)
    bs.report(fit, tmp_path / "own.xlsx", respondents=True)
    assert "Zqx" in content(tmp_path / "own.xlsx")


@pytest.mark.parametrize("method", [bs.KCentroids, bs.Hierarchical])
def test_the_centre_of_one_person_is_left_out(method, data, tmp_path):
    wild = data[["spend", "x"]].copy()
    wild.loc[0] = [51234.5, 77.5]
    fit = method(["spend", "x"]).fit(wild, k=2)
    with pytest.warns(bs.SegmentationWarning, match="leaves the centre out"):
        fit.save(tmp_path / "model.nc", respondents=False)
    loaded = bs.load(tmp_path / "model.nc")
    assert "51234" not in content(tmp_path / "model.nc")
    assert loaded.centroids.loc[2].isna().all() and np.isnan(loaded.within_ss)
    assert (loaded.predict(wild) == 1).all()
    bs.report(loaded, tmp_path / "report.xlsx", data=wild)


def test_what_cannot_do_without_someone_is_refused(data, tmp_path):
    wild = data.assign(x=[900.0, *data["x"][1:]], from_zero=[0.0, *data["spend"][1:]])
    # Only one of those who spend little says what they owe.
    wild["debt"] = data["spend"].where((data["spend"] > 480) | (data.index == data["spend"].idxmin())) * 1.5
    search = bs.LatentClass(["x", "spend"]).search(wild, k=[1, 2], criterion="bic", starts=5)
    cases = {
        "Segment 2 has fewer than 3": search,
        "fewer than 3 respondents": search[2].merge([1, 2]),
        "Medoids": bs.KCentroids(COLUMNS, center="medoid").fit(data, k=2, starts=1),
        "Only one member.*'debt'": bs.KCentroids(["spend", "age", "debt"]).fit(wild, k=2),
        "Gower.*'from_zero'": bs.KCentroids(["from_zero", "age"], distance="gower").fit(wild, k=2),
        "under 30": bs.Ensemble(["x", "spend"]).fit(data[:20], k=2, starts=7),
    }
    for cause, result in cases.items():
        with pytest.raises(bs.DataError, match=cause):
            result.save(tmp_path / "model.nc", respondents=False)
    with pytest.raises(bs.DataError, match="points would give away"):
        bs.typing_tool(search[2], questions=1, longest=1, folds=2).to_sql()
    assert not list(tmp_path.iterdir())
    # Medoids that many share are nobody's own.
    bs.KCentroids(["shop", "brand"], center="medoid").fit(data, k=2).save(
        tmp_path / "a.nc", respondents=False
    )


def test_a_lone_answer_cannot_be_worked_out_from_the_total(data, tmp_path):
    low = data["spend"] < 480
    debt = data["spend"].where(~low | (data.index == low.idxmax())) * 1.5
    frame = data.assign(debt=debt)
    fit = bs.LatentClass([bs.Gaussian(["spend", "age", "x", "debt"])]).fit(frame, k=2, starts=5)
    bs.report(fit, tmp_path / "report.xlsx")
    sheets = pd.read_excel(tmp_path / "report.xlsx", ["Profiles", "Parameters"], header=3, engine="calamine")
    total = sheets["Profiles"].set_index("Question").loc["Debt", "Total"]
    assert total == pytest.approx(debt[fit.labels == 1].mean(), abs=0.5) != debt.mean()
    assert sheets["Parameters"].query("Variable == 'debt'")["Segment"].nunique() == 1


def test_a_search_leaves_out_other_fits_that_would_reveal_someone(data, tmp_path):
    wild = data.assign(x=[900.0, *data["x"][1:]])
    search = bs.LatentClass(["x", "spend"]).search(wild, k=[1, 2], criterion="bic", starts=5, min_size=0.05)
    search.save(tmp_path / "search.nc", respondents=False)
    assert list(bs.load(tmp_path / "search.nc")) == [1]


def test_no_shared_refit_has_a_segment_of_one_or_two(tmp_path):
    rng = np.random.default_rng(3)
    values = rng.normal(size=(120, 3)) + 3 * rng.integers(2, size=(120, 1))
    values[0] = [6, -2.5, 6]
    frame = pd.DataFrame(values, columns=list("abc"))
    fit = bs.LatentClass(list("abc")).fit(frame, k=3, method="bootstrap", draws=100, starts=1)
    fit.save(tmp_path / "model.nc", respondents=False)
    loaded = bs.load(tmp_path / "model.nc")
    sample = fit._fitted.problem().sample

    def smallest(result):
        draws = result.solution.posteriors["bootstrap"].draws
        membership, _ = memberships(result.solution.mixture, draws, sample)
        return np.where(membership.max(axis=2) > 0.5, membership.sum(axis=2), np.inf).min()

    assert smallest(fit) < 2 < smallest(loaded)
    np.testing.assert_allclose(loaded.predict_proba(frame), fit.membership, atol=1e-12)


def test_the_command_still_writes_the_memberships(data, tmp_path, capsys):
    data[["spend", "x"]].to_csv(tmp_path / "people.csv", index=False)
    options = ["--method", "kcentroids", "--center", "medoid", "-k", "2", "--no-report"]
    with pytest.raises(SystemExit) as stop:
        main(["segment", str(tmp_path / "people.csv"), *options, "--out", str(tmp_path / "out")])
    assert stop.value.code == 0
    assert "model.nc was not written" in capsys.readouterr().err
    written = [path.name for path in (tmp_path / "out").iterdir()]
    assert "membership.csv" in written and not any("model" in name for name in written)
