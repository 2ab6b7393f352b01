"""`rfm` against a plain loop over the lines."""

import datetime
from collections import defaultdict
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import bayesseg as bs

ROLES = {"id": "who", "date": "when", "amount": "paid"}


def simulated(lines=400, timed=False):
    """Orders of one or more lines, with refunds, free lines and blank categories, in no order."""
    rng = np.random.default_rng(0)
    minutes = rng.integers(0, 24 * 60, lines) * timed
    orders = pd.DataFrame(
        {
            "who": rng.integers(1, 90, lines),
            "when": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(rng.integers(0, 500, lines) * 1440 + minutes, "min"),
        }
    )
    orders = orders.sample(lines, replace=True, random_state=0, ignore_index=True)
    orders["paid"] = rng.lognormal(5, 1.3, lines).round(2) * rng.choice(
        [1, -1, 0], lines, p=[0.8, 0.17, 0.03]
    )
    orders["kind"] = rng.choice(np.array(["tea", "café", "書", None], object), lines)
    return orders


def by_loop(orders, until=None):
    until = until or max(orders["when"]).date()
    lines = defaultdict(list)
    for line in orders.itertuples():
        if line.when.date() <= until:
            lines[line.who].append(line)
    rows = {}
    for who, own in sorted(lines.items()):
        times = {line.when for line in own if line.paid >= 0}
        ages = [(until - time.date()).days for time in times] or [np.nan]
        spend = dict.fromkeys(["(blank)", "café", "tea", "書"], 0)
        for line in own:
            spend["(blank)" if pd.isna(line.kind) else line.kind] += line.paid
        total = sum(max(value, 0) for value in spend.values()) or np.nan
        rows[who] = {
            "recency": min(ages),
            "frequency": len(times),
            "monetary": sum(spend.values()),
            "tenure": max(ages),
        }
        rows[who] |= {f"share_{kind}": max(value, 0) / total for kind, value in spend.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("who")


def check(given, expected, **options):
    found = bs.rfm(given, **ROLES, categories="kind", **options)
    if not isinstance(found, pd.DataFrame):
        found = found.compute().sort_index()
    assert_frame_equal(found, expected, check_dtype=False, check_index_type=False)


def partitioned(orders):
    return dd.from_pandas(orders, npartitions=3)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.table,
        partitioned,
        lambda orders: orders.convert_dtypes(dtype_backend="pyarrow"),
        lambda orders: orders.set_index("who"),
        lambda orders: orders.astype({"kind": "category"}).assign(
            paid=[Decimal(f"{x:.3f}") for x in orders["paid"]]
        ),
    ],
)
def test_every_kind_of_table(table, timed):
    orders = simulated(timed=timed)
    expected = by_loop(orders)
    assert (expected["frequency"] == 0).any() and (expected["monetary"] < 0).any()
    check(table(orders), expected)
    assert_frame_equal(orders, simulated(timed=timed))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.sav", "a.parquet", "folder"])
def test_files(tmp_path, name):
    orders = simulated(timed=True)
    if name == "folder":
        partitioned(orders).to_parquet(tmp_path / name)
    else:
        bs.write(orders, tmp_path / name)
    check(tmp_path / name, by_loop(orders))


@pytest.mark.parametrize("table", [pd.DataFrame, partitioned])
@pytest.mark.parametrize("until", ["2023-09-17", datetime.date(2023, 9, 17), pd.Timestamp("2025-01-01")])
def test_until_includes_its_day(table, until):
    orders = simulated(timed=True)
    orders.loc[0, ["when", "paid"]] = pd.Timestamp("2023-09-17 23:30"), 5
    check(table(orders), by_loop(orders, pd.Timestamp(until).date()), until=until)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%d %H:%M:%S+09:00",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y, %H:%M:%S",
        "%y/%m/%d %H:%M",
        "%Y年%m月%d日 %H:%M",
        "%b %d, %Y %H:%M UTC",
        "%d%b%Y:%H:%M:%S",
    ],
)
def test_dates_as_text(form):
    orders = simulated(timed=True)
    check(orders.assign(when=orders["when"].dt.strftime(form)), by_loop(orders))


def test_dates_as_numbers():
    orders = simulated()
    check(orders.assign(when=orders["when"].dt.strftime("%Y%m%d").astype(int)), by_loop(orders))
    for name, origin, unit in [("excel", "1899-12-30", "1D"), ("unix", "1970-01-01", "1s")]:
        counted = orders.assign(when=(orders["when"] - pd.Timestamp(origin)) // pd.Timedelta(unit))
        with pytest.raises(bs.DataError, match=f"date_format='{name}'"):
            bs.rfm(counted, **ROLES)
        check(counted, by_loop(orders), date_format=name)


@pytest.mark.parametrize("table", [pd.DataFrame, partitioned])
def test_the_order_of_day_and_month_is_never_guessed(table):
    orders = simulated()
    orders = orders[orders["when"].dt.day <= 12].reset_index(drop=True)
    written = orders.assign(when=orders["when"].dt.strftime("%d/%m/%Y"))
    with pytest.raises(bs.DataError, match="date_format='%d/%m/%Y' or date_format='%m/%d/%Y'"):
        bs.rfm(table(written), **ROLES)
    check(table(written), by_loop(orders), date_format="%d/%m/%Y")
    # One date in the last partition settles all the others.
    orders.loc[len(orders) - 1, "when"] = pd.Timestamp("2023-05-13")
    check(table(orders.assign(when=orders["when"].dt.strftime("%d/%m/%Y"))), by_loop(orders))


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Los_Angeles"])
def test_days_are_those_of_the_orders_own_zone(zone):
    orders = simulated(timed=True)
    orders["when"] = orders["when"].dt.tz_localize("UTC").dt.tz_convert(zone)
    check(orders, by_loop(orders))
    check(orders.astype({"when": "str"}), by_loop(orders))  # whose offset changes in summer
    until = pd.Timestamp("2023-09-17 23:59:30", tz=zone)
    check(partitioned(orders), by_loop(orders, until.date()), until=until.tz_convert("UTC"))


@pytest.mark.parametrize(
    "written",
    [
        lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
        lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", "."),
        lambda x: f"{x:_.2f}".replace("_", "'"),
    ],
)
def test_amounts_as_text(written):
    orders = simulated()
    check(orders.assign(paid=orders["paid"].map(written)), by_loop(orders))


def test_partitions_share_their_decimal_mark_and_the_spellings_of_ids_and_categories():
    orders = pd.DataFrame({"who": ["7", " 7", "7.0"], "when": "2024-01-01", "paid": ["1.200", "950", "0,5"]})
    orders["kind"] = ["Tea", " tea", "TEA"]
    found = bs.rfm(partitioned(orders), **ROLES, categories="kind").compute()
    assert found.to_dict("index") == {
        "7": {"recency": 0, "frequency": 1, "monetary": 2150.5, "tenure": 0, "share_TEA": 1}
    }


@pytest.mark.parametrize("table", [pd.DataFrame, partitioned])
def test_lines_without_a_customer_are_counted(table):
    orders = simulated()
    with pytest.warns(bs.SegmentationWarning, match="150 lines"):
        check(table(orders.assign(who=orders["who"].mask(orders.index < 150))), by_loop(orders[150:]))


def test_a_full_refund_leaves_exactly_nothing():
    orders = pd.DataFrame({"who": 1, "when": "2024-01-01", "paid": [0.1, 0.2, -0.3]})
    assert bs.rfm(orders, **ROLES)["monetary"].tolist() == [0]


@pytest.mark.parametrize("table", [pd.DataFrame, partitioned])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("when", "", "lacks dates"),
        ("when", "2023-02-30", "'2023-02-30'"),
        ("when", "today", "'today'"),
        ("when", "1900-01-01", "unknown date"),
        ("when", "2203-01-01", "until='2024-05-"),
        ("paid", "n/a", "lacks amounts"),
        ("paid", "free", "'free'"),
        ("paid", "12,5", "decimal mark"),
    ],
)
def test_one_bad_cell_is_refused_at_once(table, column, value, message):
    orders = simulated().astype({"when": "str", "paid": "str"})
    orders.loc[399, column] = value
    with pytest.raises(bs.DataError, match=message):
        bs.rfm(table(orders), **ROLES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": "01/02/2024"}, "takes a date"),
        ({"until": 20240201}, "takes a date"),
        ({"until": "2020-01-01"}, "before the first order"),
        ({"categories": "range"}, "no column 'range'"),
        ({"categories": "who"}, "of their own"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.rfm(simulated(), **ROLES, **options)
