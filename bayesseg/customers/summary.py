"""`rfm`: recency, frequency and monetary value (RFM), with tenure and shares of spend."""

import datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice, issue
from bayesseg.base.wording import some
from bayesseg.customers.order_lines import OrderColumns, OrderFindings, OrderReader, last_moment
from bayesseg.data.files.reading import read_to_copy
from bayesseg.data.partitions import is_dask, read_partitions, reduced
from bayesseg.data.table import TableLike, as_frame

SHARE_PREFIX = "share_"
# A sum below this share of its terms' sizes is what floats leave of 0.10 + 0.20 - 0.30.
_ROUNDING = 1e-12
_CHUNK_ROWS = 500_000


def rfm(
    orders: TableLike,
    *,
    id: Name,
    date: Name,
    amount: Name,
    until: str | datetime.date | None = None,
    categories: Name | None = None,
    date_format: str | None = None,
) -> pd.DataFrame:
    """Turn a table of orders into one of customers, with their recency, frequency and monetary value.

    A customer's lines with the same date and time are one order, so where dates have no time, a day is one order.
    A line with a negative amount is a refund: it lowers the total, and is no order.

    Parameters
    ----------
    orders : DataFrame or path
        One row for each order, or for each line of an order: a pandas, Polars, Arrow or Dask table, a file
        that `read` opens, or a folder of Parquet files.
    id, date, amount : str
        The columns of the customer, the date and the amount paid. Dates and amounts may be text.
    until : str or date, optional
        The day up to which orders count, itself included, such as ``"2024-12-31"``. The default is the last
        day in the table.
    categories : str, optional
        A column of product categories, for each of which the result gets the customer's share of spend.
    date_format : str, optional
        For dates that do not show their order of day and month, a format such as ``"%d/%m/%Y"``. For dates
        stored as counts, ``"unix"`` or ``"excel"``.

    Returns
    -------
    pandas.DataFrame
        One row a customer, indexed by id. For a Dask table or a folder, it is a lazy Dask DataFrame.

        - ``recency``: calendar days from the last order to `until`.
        - ``frequency``: the number of orders.
        - ``monetary``: the total amount, less refunds.
        - ``tenure``: calendar days from the first order to `until`.
        - ``share_<category>``: the category's share of the customer's spend, from 0 to 1.

    Raises
    ------
    DataError
        If a date or an amount is blank, is none, or can be read in two ways.

    Warns
    -----
    SegmentationWarning
        If lines without a customer are left out.

    References
    ----------
    Hughes, A. M. (1994). *Strategic Database Marketing*. Probus.

    Examples
    --------
    >>> orders = pd.DataFrame(
    ...     {
    ...         "customer": ["a", "a", "a", "b"],
    ...         "day": ["2024-01-05", "2024-03-01", "2024-03-09", "2024-02-10"],
    ...         "paid": [40, 25, -5, 12],
    ...         "range": ["beans", "pods", "pods", "pods"],
    ...     }
    ... )
    >>> customers = bs.rfm(orders, id="customer", date="day", amount="paid", categories="range", until="2024-03-31")
    >>> customers.round(2)
              recency  frequency  monetary  tenure  share_beans  share_pods
    customer
    a            30.0          2      60.0    86.0         0.67        0.33
    b            50.0          1      12.0    50.0         0.00        1.00
    """
    columns = OrderColumns(id, date, amount, categories, date_format)
    table = _opened(orders, columns)
    end = None if until is None else last_moment(until, getattr(table[date].dtype, "tz", None))

    examine = partial(OrderFindings.of, columns=columns)
    if is_dask(table):
        import dask

        found = reduced([dask.delayed(examine)(part) for part in table.to_delayed()], OrderFindings.joined)
    else:
        found = examine(table)
    reader = OrderReader.of(columns, found, end)
    if found.without_id:
        parts = ("Left out ", Count(found.without_id, "line"), f" of orders with no customer in {id!r}.")
        issue([Notice("orders_without_customer", *parts, columns=[id])])

    if not is_dask(table):
        return _customers(reader.lines(table), reader)
    no_lines = reader.lines(table._meta)
    lines = table.map_partitions(reader.lines, meta=no_lines).clear_divisions()
    by_customer = lines.shuffle("customer", shuffle_method="tasks")
    return by_customer.map_partitions(partial(_customers, reader=reader), meta=_customers(no_lines, reader))


def _opened(orders: TableLike, columns: OrderColumns) -> Any:
    """The columns that are needed, as a pandas or a Dask table."""
    if len(set(columns.names)) < len(columns.names):
        raise DataError(
            f"The customer, date, amount and category each need a column of their own: {some(columns.names)}."
        )
    table: Any = orders
    if isinstance(orders, str | PathLike) and Path(orders).is_dir():
        table = read_partitions(orders)
    elif isinstance(orders, str | PathLike):
        chunks = read_to_copy(orders, [str(columns.id)], _CHUNK_ROWS)  # customer 1.10 is not customer 1.1
        # Only the needed columns are held. Where one is absent, all are, so that the refusal can list them.
        table = pd.concat(rows[columns.names] if set(columns.names) <= set(rows) else rows for rows in chunks)
    elif not is_dask(orders):
        table = as_frame(orders, "orders")
    if table.index.name in columns.names and table.index.name not in table.columns:
        table = table.reset_index()
    if absent := [name for name in columns.names if name not in table.columns]:
        raise DataError(f"The orders have no column {some(absent)}. They have {some(table.columns, 12)}.")
    return table[columns.names]


def _customers(lines: pd.DataFrame, reader: OrderReader) -> pd.DataFrame:
    """One row for each customer, all of whose `lines` are here."""
    customer, index = lines["customer"].factorize(sort=True)
    count = len(index)
    amount = lines["amount"].to_numpy()
    is_order = amount >= 0
    buyer = customer[is_order]
    time = lines["time"].to_numpy()[is_order]

    # Those who have only refunds keep a gap.
    age = (reader.until.to_datetime64().astype("M8[D]") - time.astype("M8[D]")).astype(float)
    recency, tenure = np.full((2, count), np.nan)
    np.fmin.at(recency, buyer, age)
    np.fmax.at(tenure, buyer, age)
    table = {
        "recency": recency,
        "frequency": _distinct_times(buyer, time, count),
        "monetary": _net(customer, amount, count),
        "tenure": tenure,
    }
    if width := len(reader.categories):
        cell = customer * width + lines["category"].to_numpy()
        # A refund of something bought before the table starts leaves no share below 0.
        spend = _net(cell, amount, count * width).reshape(count, width).clip(min=0)
        total = spend.sum(axis=1, keepdims=True)
        shares = spend / np.where(total > 0, total, np.nan)
        names = (f"{SHARE_PREFIX}{_spelled(label)}" for label in reader.categories.values())
        table |= dict(zip(names, shares.T, strict=True))
    return pd.DataFrame(table, index.rename(reader.columns.id))


def _distinct_times(buyer: Array, time: Array, count: int) -> Array:
    """How many different times each of `count` customers has."""
    moment, moments = pd.factorize(time)
    pairs = np.sort(buyer * len(moments) + moment)
    is_new = np.diff(pairs, prepend=-1) > 0
    return np.bincount(pairs[is_new] // max(len(moments), 1), minlength=count)


def _net(group: Array, amount: Array, count: int) -> Array:
    """Each group's sum, which is exactly 0 where all was refunded."""
    net = np.bincount(group, amount, count)
    return np.where(np.abs(net) > _ROUNDING * np.bincount(group, np.abs(amount), count), net, 0.0)


def _spelled(label: object) -> str:
    """Category 7 is called so also where gaps have made it 7.0."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label).strip()
