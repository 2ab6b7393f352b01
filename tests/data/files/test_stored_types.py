"""Dates, durations, weights and Arrow's types, in the formats that store them."""

import datetime
import itertools
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import bayesseg as bs
from bayesseg.base.frame_record import pack, unpack
from bayesseg.data.table import as_frame

MOMENT = datetime.datetime(2024, 3, 1, 10, 30, 15)


@pytest.mark.parametrize(
    "form",
    [
        "%td",
        "%tdnn/dd/CCYY",
        "%tdDD.NN.YY",
        "%dM_d,_CY",
        "%tcDDmonCCYY_HH:MM",
        "%tw",
        "%tmMon_CCYY",
        "%tq",
        "%th",
        "%ty",
    ],
)
def test_stata_dates_are_those_of_pandas(tmp_path, form):
    path = tmp_path / "a.dta"
    counts = [2024.0, 1850, np.nan] if form == "%ty" else [130.0, -7, np.nan]
    pyreadstat.write_dta(pd.DataFrame({"when": counts}), path, variable_format={"when": form})
    assert_frame_equal(bs.read(path), pd.read_stata(path).astype("M8[us]"))


@pytest.mark.parametrize(
    "form", ["DATE9", "ADATE8", "EDATE10", "SDATE12", "MOYR8", "QYR6", "DATETIME23.2", "YMDHMS19"]
)
def test_spss_dates_in_any_format_with_a_wild_and_a_missing_one(tmp_path, form):
    seconds = (MOMENT - datetime.datetime(1582, 10, 14)).total_seconds()
    frame = pd.DataFrame({"when": [seconds, 6.3e12, 1e300, 99]})
    pyreadstat.write_sav(
        frame, tmp_path / "a.sav", variable_format={"when": form}, missing_ranges={"when": [99]}
    )
    with pytest.warns(bs.SegmentationWarning, match="2 dates .* 'when'"):
        assert bs.read(tmp_path / "a.sav")["when"].tolist() == [MOMENT, pd.NaT, pd.NaT, pd.NaT]


@pytest.mark.parametrize(
    "kind", ["M8[s]", "M8[ms]", "M8[ns]", "timestamp[us][pyarrow]", "datetime64[s, Asia/Tokyo]"]
)
def test_dates_and_durations_reach_spss(tmp_path, kind):
    dates = pd.Series([MOMENT, None])
    dates = dates.dt.tz_localize("Asia/Tokyo") if "Tokyo" in kind else dates
    bs.write(
        pd.DataFrame({"when": dates.astype(kind), "long": pd.to_timedelta([36, None], "h")}),
        tmp_path / "a.sav",
    )
    assert pyreadstat.read_sav(tmp_path / "a.sav")[0]["when"][0] == MOMENT
    back = bs.read(tmp_path / "a.sav")
    assert back.iloc[0].tolist() == [MOMENT, pd.Timedelta(hours=36)] and back.iloc[1].isna().all()


def test_durations_are_written_to_text_in_days(tmp_path):
    bs.write(pd.DataFrame({"id": [1], "long": pd.to_timedelta([36], "h")}), tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["long"].tolist() == [1.5]


@pytest.fixture
def weighted(tmp_path):
    def read_weighted(answers, weights):
        path = tmp_path / "a.sav"
        pyreadstat.write_sav(pd.DataFrame(answers).add_prefix("q").assign(w=weights).astype(float), path)
        content = bytearray(path.read_bytes())
        content[76:80] = content[68:72]  # WEIGHT BY the last variable
        path.write_bytes(content)
        return bs.read(path)

    return read_weighted


def declared(frame):
    return [role for role in ("weight", "frequency") if frame.attrs.get(role) == "w"]


@pytest.mark.parametrize(
    ("items", "points", "people"), [(2, 2, 400), (4, 3, 5000), (7, 2, 120), (8, 4, 2000)]
)
def test_a_table_of_patterns_has_frequencies(weighted, items, points, people):
    patterns, counts = np.unique(
        np.random.default_rng(0).integers(0, points, (people, items)), axis=0, return_counts=True
    )
    assert declared(weighted(patterns, counts)) == ["frequency"]
    assert declared(weighted(patterns, counts / 1.7)) == ["weight"]


def test_respondents_have_weights_even_if_those_are_whole(weighted):
    rng = np.random.default_rng(0)
    long, short = rng.integers(1, 6, (300, 20)), rng.integers(1, 3, (300, 4))
    for answers in (long, short):
        assert declared(weighted(answers, rng.integers(800, 9000, 300))) == ["weight"]
        assert declared(weighted(np.c_[range(300), answers], rng.integers(1, 4, 300))) == ["weight"]


def test_a_missing_or_negative_weight_is_zero(weighted):
    with pytest.warns(bs.SegmentationWarning, match="2 rows"):
        frame = weighted(list(itertools.product([1, 2], repeat=3)), [40, np.nan, 7, -3, 12, 9, 0, 55])
    assert frame["w"].tolist() == [40, 0, 7, 0, 12, 9, 0, 55] and declared(frame) == ["frequency"]


def test_arrow_types_are_read_saved_and_written_as_the_usual_ones(tmp_path):
    usual = pd.DataFrame(
        {
            "often": pd.Categorical(["Oft", "Nie", None], ["Nie", "Selten", "Oft"], ordered=True),
            "account": pd.array([2**60 + 1, None, 3], "Int64"),
            "member": pd.array([True, None, False], "boolean"),
            "price": [0.1, 2.35, np.nan],
            "day": pd.to_datetime(["2024-03-01", None, "1999-12-31"]).as_unit("ms"),
            "town": ["Łódź", None, ""],
        }
    )
    table = pa.table(usual).set_column(3, "price", pa.array([Decimal("0.10"), Decimal("2.35"), None]))
    table = table.set_column(4, "day", table["day"].cast(pa.date32()))
    arrow = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    assert_frame_equal(unpack(pack(as_frame(arrow))), usual)
    bs.write(arrow, tmp_path / "ours.parquet")
    assert_frame_equal(bs.read(tmp_path / "ours.parquet"), usual)
    arrow[["often", "town"]].to_parquet(tmp_path / "theirs.parquet")
    assert_frame_equal(bs.read(tmp_path / "theirs.parquet"), usual[["often", "town"]])
    assert isinstance(arrow["often"].dtype, pd.ArrowDtype)


def test_a_changed_cell_fails_the_files_checksum(tmp_path):
    frame = pd.DataFrame({"id": range(2000), "x": np.random.default_rng(0).integers(10**8, 10**9, 2000)})
    for name in ("packed.xlsx", "a.parquet"):
        bs.write(frame, tmp_path / name)
    with (
        zipfile.ZipFile(tmp_path / "packed.xlsx") as packed,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w") as stored,
    ):
        for part in packed.namelist():
            stored.writestr(part, packed.read(part))
    values = frame["x"][1500:].tolist()
    for name in ("a.xlsx", "a.parquet"):
        content = bytearray((tmp_path / name).read_bytes())
        cells = (b"%d" % value if name == "a.xlsx" else value.to_bytes(4, "little") for value in values)
        content[next(content.index(cell) for cell in cells if cell in content) + 1] ^= 1
        (tmp_path / name).write_bytes(content)
        with pytest.raises(bs.DataError, match="checksum"):
            bs.read(tmp_path / name)
