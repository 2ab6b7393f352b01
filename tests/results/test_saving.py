import datetime
import decimal
import json
import re

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesseg as bs
from bayesseg.base.record import from_record, to_record
from bayesseg.results import storage

COLUMNS = [
    pd.array([1, None, 3], "Int8"),
    pd.array([True, None, False], "boolean"),
    pd.array([1, None, 3], "int64[pyarrow]"),
    pd.array(["é", None, ""], "str"),
    np.array([2**63, 1, 2], np.uint64),
    np.array([0.1, np.nan, np.inf], np.float32),
    np.array([True, False, True]),
    np.array([7, "7a", 2.5], object),
    np.array([datetime.date(2024, 1, 2)] * 3),
    np.array([decimal.Decimal("1.5")] * 3),
    pd.Categorical([3, None, 1], [3, 2, 1], ordered=True),
    pd.Categorical(["b", 1, "b"], ["unused", "b", 1]),
    pd.cut([1, 5, 9], [0, 4, 10]),
    pd.date_range("2024", periods=3, tz="Europe/Paris").array,
    pd.period_range("2024", periods=3, freq="M").array,
    pd.to_timedelta([1, 2, 3], "h").array,
]


def through_record(value):
    arrays = {}
    return from_record(json.loads(json.dumps(to_record(value, arrays), allow_nan=False)), arrays)


@pytest.fixture(scope="module")
def people():
    people = bs.datasets.coffee(120).drop(columns="true_segment")
    people["age"] = people["age"].astype(float).mask(people.index == 5, 654.321)
    return people.assign(id=[f"secret{i}" for i in range(120)], email="private@example.org")


@pytest.fixture(scope="module")
def fit(people):
    return bs.segment(
        people,
        list(people.loc[:, "origin_matters":"brand"]),
        id="id",
        types={"age": "metric"},
        k=[1, 2, 3],
        starts=3,
    ).rename({1: "Größte"})


@pytest.mark.parametrize("values", COLUMNS, ids=lambda values: str(values.dtype))
def test_every_dtype_survives_as_a_column_and_as_an_index(values):
    frame = pd.DataFrame({"a/b": values, 3: values}, index=pd.Index(values, name="a/b"))
    pd.testing.assert_frame_equal(through_record(frame), frame, check_freq=False)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(9, 0, -3, name=0),
        pd.Index([1, 1, 1]),
        pd.MultiIndex.from_arrays([[1, 1, 2], ["a", None, "a"]]),
    ],
)
def test_every_index_survives(index):
    pd.testing.assert_index_equal(through_record(index), index, exact=True)
    assert through_record(pd.DataFrame({"a": []})).shape == (0, 1)


def test_a_loaded_fit_is_the_same(fit, people, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bs.load(tmp_path / "fit.nc")
    assert loaded.membership.equals(fit.membership) and loaded.predict_proba(people).equals(
        fit.predict_proba(people)
    )
    assert loaded.warnings == fit.warnings and repr(loaded) == repr(fit) and loaded.types.equals(fit.types)
    assert loaded.search.table.equals(fit.search.table) and not loaded.search.fits
    assert loaded.params.identical(fit.params) and "email" not in loaded.typical()
    loaded.save(tmp_path / "fit.nc")
    with xr.open_dataset(tmp_path / "fit.nc") as file:
        assert file.attrs["format_version"] == 2 and "result" in json.loads(file["record"].values.tobytes())


def test_without_respondents_no_row_is_saved(fit, people, tmp_path):
    assert "secret5" in " ".join(fit.warnings)
    for result in (fit, fit.search, fit.search[3].merge([2, 3])):
        result.save(tmp_path / "bare.nc", respondents=False)
        record, arrays, _ = storage.read(tmp_path / "bare.nc")
        assert not any(word in json.dumps(record) for word in ("secret", "654.3", '"study", "fields"'))
        shapes = re.findall(r'"shape": (\[.*?\])', json.dumps(record))
        assert len(shapes) >= len(arrays) and not any(len(people) in json.loads(shape) for shape in shapes)
        assert not any(654.321 in array for array in arrays.values())
    with pytest.raises(bs.DataError, match="without its respondents"):
        bs.load(tmp_path / "bare.nc").labels  # noqa: B018


def test_a_search_stores_its_respondents_once(fit, tmp_path):
    tables = []
    for result in (fit, fit.search):
        result.save(tmp_path / "saved.nc")
        tables.append(
            sum(array[:6].tobytes() == b"ARROW1" for array in storage.read(tmp_path / "saved.nc")[1].values())
        )
    loaded = bs.load(tmp_path / "saved.nc")
    assert tables[0] == tables[1] and loaded[1].study.frame is loaded[3].study.frame


def test_damaged_foreign_and_newer_files_are_refused(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc", respondents=False)
    whole = path.read_bytes()
    at = whole.index(fit.shares.tobytes())
    xr.Dataset({"x": ("n", [1])}).to_netcdf(tmp_path / "foreign.nc")
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for content in (
        b"",
        whole[: len(whole) // 2],
        whole[:-1],
        flipped,
        (tmp_path / "foreign.nc").read_bytes(),
    ):
        path.write_bytes(content)
        with pytest.raises(bs.DataError, match="damaged or was not saved by bayesseg"):
            bs.load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(bs.DataError, match="Upgrade"):
        bs.load(path)


def test_a_kind_from_a_newer_release_is_named(fit, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(fit), "_kind", "os.system")
        fit.save(tmp_path / "fit.nc")
    with pytest.raises(bs.DataError, match=r"'os\.system'.*newer"):
        bs.load(tmp_path / "fit.nc")


def test_an_interrupted_save_leaves_the_earlier_file(fit, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (path := tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr(h5netcdf.File, "create_variable", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit.save(path, overwrite=True)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sav", "parquet"])
def test_segments_are_written_beside_the_users_columns(fit, people, tmp_path, suffix):
    fit.write(path := tmp_path / f"out.{suffix}")
    written = bs.read(path)
    assert list(written)[: people.shape[1] + 1] == [*people, "segment"]
    assert list(written["segment"].astype("str")) == list(fit.labels.astype("str"))
    np.testing.assert_allclose(written.iloc[:, -fit.k :], fit.membership, atol=1e-12)
    with pytest.raises(bs.DataError, match="overwrite=True"):
        fit.write(path)
    fit.write(path, people[:3], overwrite=True)
    assert list(bs.read(path)["id"]) == list(people["id"][:3])


def test_a_written_spss_file_keeps_its_labels_and_codes(reference, tmp_path):
    survey = bs.read(reference / "formats/efc.sav")
    bs.segment(survey, survey.columns[5:14], k=2, starts=2).write(tmp_path / "out.sav")
    written = bs.read(tmp_path / "out.sav")
    pd.testing.assert_frame_equal(written[survey.columns], survey)
    assert written.attrs["codes"] == survey.attrs["codes"]
    assert survey.attrs["questions"].items() <= written.attrs["questions"].items()
