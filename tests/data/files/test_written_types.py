import datetime as dt

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

FORMATS = ["csv", "xlsx", "sav", "parquet"]
TIMES = pd.to_datetime(["2024-03-01 10:00:01.5", None, "1999-12-31"], format="ISO8601")
DATES = {
    "times": TIMES,
    "early": pd.to_datetime(["1899-01-01", "1900-01-01", "1900-03-01"]),
    "far": np.array(["0001-01-01", "1500-06-30", "9999-12-31"], "M8[s]"),
    "objects": [dt.date(2020, 2, 29), None, dt.date(1890, 1, 2)],
    "categories": pd.Categorical(TIMES),
}


def through(suffix, folder, **columns):
    bs.write(pd.DataFrame({"i": [1, 2, 3], **columns}), folder / f"table.{suffix}")
    return bs.read(folder / f"table.{suffix}")


@pytest.mark.parametrize("suffix", FORMATS)
def test_dates_survive(tmp_path, suffix):
    months = pd.period_range("2023-12", periods=3, freq="M")
    hours = pd.to_timedelta([1, 30, -5], unit="h")
    read = through(
        suffix, tmp_path, months=months, hours=hours, zoned=TIMES.tz_localize("Asia/Tokyo"), **DATES
    )
    for name, dates in DATES.items():
        assert [str(pd.Timestamp(date)) for date in read[name]] == [str(pd.Timestamp(date)) for date in dates]
        assert suffix == "csv" or read[name].dtype.kind == "M"
    assert list(read["months"].astype("str")) == ["2023-12", "2024-01", "2024-02"]
    assert list(read["hours"]) == ([1 / 24, 1.25, -5 / 24] if suffix == "csv" else list(hours))
    assert pd.Timestamp(read["zoned"][0]).tz_localize(None) == TIMES[0]


@pytest.mark.parametrize("suffix", FORMATS)
def test_unusual_columns_keep_their_values(tmp_path, suffix):
    ids = [2**60 + 1, 2**60 + 2, 5]
    columns = {
        "हिंदी": pd.arrays.SparseArray([0, 1, 2]),
        "band": pd.interval_range(0, 3),
        "half": np.array([1, 2, 3.5], "float16"),
        "mixed": pd.Categorical([1, "1", "a"]),
        "long": pd.Categorical(ids),
    }
    read = through(suffix, tmp_path, **columns)
    assert list(read["हिंदी"]) == [0, 1, 2] and list(read["half"]) == [1, 2, 3.5]
    assert read["band"][0] == "(0, 1]" and list(read["mixed"]) == ["1", "1", "a"]
    assert list(map(int, read["long"])) == ids


def test_parquet_keeps_categories_that_are_numbers(tmp_path):
    brand = pd.Series(pd.Categorical([3, None, 1], [3, 7, 1], ordered=True), name="brand")
    pd.testing.assert_series_equal(through("parquet", tmp_path, brand=brand)["brand"], brand)
    pd.DataFrame({"brand": pd.Categorical([3, 1, 2])}).to_parquet(tmp_path / "pandas.parquet")
    joined = pd.concat(bs.read_chunks(tmp_path / "pandas.parquet", rows=1))["brand"]
    assert list(joined) == [3, 1, 2] and list(joined.cat.categories) == [1, 2, 3]
