"""Checking a table of orders and reading its lines, in two passes that each take one partition at a time.

The first pass gathers what must be settled for the table as a whole, such as its decimal mark. The second reads
every partition in that one way. A table in memory is a single partition.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.limits import check
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.customers.order_dates import calendar_of, split_dates
from bayesseg.data import ids
from bayesseg.data.column import Column, Distinct, answer_key
from bayesseg.data.numbers import EXACT_INTEGERS, are_numbers, parse_numbers
from bayesseg.data.pieces import SHOWN_VALUES, numbers_by_shape
from bayesseg.data.table import as_frame
from bayesseg.data.vocabulary import NO_NUMBERS

# Each category becomes a column. More than these are products, of which hardly any customer has a share.
_MOST_CATEGORIES = 500
_NO_CATEGORY = "(blank)"
# Databases and spreadsheets write an unknown date as the start of their clock: year 1, 1753, 1900 or 1970.
_LAST_STAND_IN = pd.Timestamp("1970-01-01")
# A day or two are mistyped if they follow at least so many others by over a year, and by more than those span.
_STRAY_DAYS = 2
_FEWEST_USUAL_DAYS = 20
_YEAR = pd.Timedelta(days=365)
_LAST_MOMENT = pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)


@dataclass(frozen=True)
class OrderColumns:
    """The columns of the orders, and the form of their dates if the user gave it."""

    id: Name
    date: Name
    amount: Name
    categories: Name | None
    date_format: str | None

    @property
    def names(self) -> list[Name]:
        """Those that are read."""
        return [name for name in (self.id, self.date, self.amount, self.categories) if name is not None]

    def identified(self, orders: pd.DataFrame) -> pd.DataFrame:
        """The lines that have a customer."""
        orders = as_frame(orders, "orders")
        customer = orders[self.id]
        is_blank = customer.isna()
        if customer.dtype.kind not in "biuf":
            is_blank |= customer.astype("str").str.strip() == ""
        return orders[~is_blank.to_numpy()] if is_blank.any() else orders

    def column(self, orders: pd.DataFrame, name: Name) -> Column:
        """A column whose faults are named by customer, as a partition's row numbers would find nothing."""
        return Column(name, orders[name], pd.Index(orders[self.id]))


@dataclass(frozen=True)
class OrderFindings:
    """What the first pass found in some partitions. Its size does not grow with their rows.

    Attributes
    ----------
    days : set of Timestamp or str
        The days that have orders.
    amounts : dict of str to str
        An amount of each shape that text takes, by that shape.
    categories : set
        The categories as they are spelled.
    whole_ids : bool
        Whether the ids are whole numbers, also where gaps have made floats of them.
    without_id : int
        The lines that have no customer.
    """

    days: set[pd.Timestamp | str]
    amounts: dict[str, str]
    categories: set[object]
    whole_ids: bool
    without_id: int

    @classmethod
    def of(cls, partition: pd.DataFrame, columns: OrderColumns) -> "OrderFindings":
        """Look through one partition, and refuse lines without a date or an amount."""
        orders = columns.identified(partition)
        days, _ = split_dates(orders[columns.date], columns.date_format)
        amounts: dict[str, str] = {}
        with Problems() as problems:
            with problems.gather():
                dates = columns.column(orders, columns.date)
                dates.refuse(days.isna().to_numpy(), "lacks dates", "Fill them in, or leave out those lines.")
            with problems.gather():
                amounts = _written_amounts(columns.column(orders, columns.amount))
        categories = set()
        if columns.categories is not None:
            found = columns.column(orders, columns.categories).distinct
            categories = {
                found.values[code] if code >= 0 else _NO_CATEGORY for code in np.unique(found.codes)
            }
        customer = orders[columns.id]
        whole_ids = (
            customer.dtype.kind == "f" and ((customer % 1 == 0) & (customer.abs() < EXACT_INTEGERS)).all()
        )
        return cls(set(days.unique()), amounts, categories, bool(whole_ids), len(partition) - len(orders))

    @classmethod
    def joined(cls, parts: Sequence["OrderFindings"]) -> "OrderFindings":
        """The findings of several partitions."""
        return cls(
            set().union(*(part.days for part in parts)),
            {shape: text for part in parts for shape, text in part.amounts.items()},
            set().union(*(part.categories for part in parts)),
            all(part.whole_ids for part in parts),
            sum(part.without_id for part in parts),
        )


def _written_amounts(column: Column) -> dict[str, str]:
    """Refuse blank amounts. Of those that are text, return enough to show how all are written."""
    remedy = "Fill them in, with 0 for a free order, or leave out those lines."
    if column.is_numeric or column.is_temporal:
        column.refuse(np.isnan(column.numbers), "lacks amounts", remedy)
        return {}
    distinct = column.distinct
    is_gap = np.array([str(value).strip().casefold() in NO_NUMBERS for value in distinct.values], bool)
    column.refuse(distinct.by_row(is_gap, True), "lacks amounts", remedy)
    texts = pd.Series([value for value in distinct.values if isinstance(value, str)], dtype="str")
    words = islice(texts[~texts.str.fullmatch(r"[^\p{L}]*\d[^\p{L}]*")], SHOWN_VALUES)
    shapes = numbers_by_shape(texts) | {word: word for word in words}
    if faulty := [text for text in shapes.values() if not are_numbers([text])]:
        raise DataError(f"Column {column.name!r} should hold amounts, but has {some(faulty)}. Correct them.")
    return shapes


@dataclass(frozen=True)
class OrderReader:
    """How every partition is read.

    Attributes
    ----------
    calendar : pandas.Series
        The date of each day that is written as text.
    until : pandas.Timestamp
        The last moment that counts.
    amounts : list of str
        Amounts of all shapes, which settle the decimal mark where one partition would not.
    categories : dict
        The categories' labels by their `answer_key`, in the order of the result's columns.
    """

    columns: OrderColumns
    calendar: pd.Series
    until: pd.Timestamp
    amounts: list[str]
    categories: dict[str, object]
    whole_ids: bool

    @classmethod
    def of(cls, columns: OrderColumns, found: OrderFindings, until: pd.Timestamp | None) -> "OrderReader":
        """Settle the reading, or refuse the table."""
        if not found.days:
            raise DataError(f"There is no order with a customer in column {columns.id!r}. Check the table.")
        amounts = list(found.amounts.values())
        parse_numbers(amounts, columns.amount)
        texts = {day for day in found.days if isinstance(day, str)}
        calendar = calendar_of(texts, columns.date, columns.date_format if texts else None)
        days = pd.DatetimeIndex([*(found.days - texts), *calendar]).unique().sort_values()
        if days[0] <= _LAST_STAND_IN:
            raise DataError(
                f"Column {columns.date!r} has {some(map(str, days[days <= _LAST_STAND_IN].date))}, which stands "
                "for an unknown date. Correct those lines, or leave them out."
            )
        if until is None:
            until = _last_day(days, columns.date) + _LAST_MOMENT
        elif until < days[0]:
            raise DataError(f"{keyword('until')} lies before the first order, of {days[0].date()}.")

        labels: dict[str, object] = {}
        for label in sorted(found.categories, key=lambda label: (str(label).strip(), str(label))):
            labels.setdefault(answer_key(label), label)
        check(len(labels), _MOST_CATEGORIES, f"Categories in {columns.categories!r}", "Group them first.")
        return cls(columns, calendar, until, amounts, labels, found.whole_ids)

    def lines(self, partition: pd.DataFrame) -> pd.DataFrame:
        """A partition's lines up to `until`: ``customer``, ``time``, ``amount`` and any ``category``'s position."""
        columns = self.columns
        orders = columns.identified(partition)
        days, times = split_dates(orders[columns.date], columns.date_format)
        if days.dtype.kind != "M":
            days = self.calendar.reindex(days)
        lines = {
            "customer": self._customers(orders[columns.id]),
            "time": days.to_numpy("M8[us]") + times,
            "amount": self._amounts(columns.column(orders, columns.amount)),
        }
        if columns.categories is not None:
            lines["category"] = self._positions(columns.column(orders, columns.categories).distinct)
        frame = pd.DataFrame(lines, copy=False)
        is_due = frame["time"] <= self.until
        return frame if is_due.all() else frame[is_due]

    def _customers(self, given: pd.Series) -> pd.Index:
        if given.dtype.kind in "biuf":
            return pd.Index(given.astype(np.int64) if self.whole_ids else given)
        codes, distinct = given.factorize()
        return ids.as_text(distinct).take(codes)

    def _amounts(self, column: Column) -> Array:
        if column.is_numeric:
            return column.numbers
        values = column.distinct.values
        numbers = parse_numbers(values + self.amounts, column.name)[: len(values)]
        return column.distinct.by_row(numbers, np.nan)

    def _positions(self, categories: Distinct) -> Array:
        keys = [answer_key(value) for value in (*categories.values, _NO_CATEGORY)]
        return pd.Index(list(self.categories)).get_indexer(keys)[categories.codes]  # a blank is -1, the last


def _last_day(days: pd.DatetimeIndex, column: Name) -> pd.Timestamp:
    """The last day with an order. A mistyped year would add its error to everybody's recency."""
    for usual in range(max(len(days) - _STRAY_DAYS, _FEWEST_USUAL_DAYS), len(days)):
        last = days[usual - 1]
        if days[usual] - last > max(_YEAR, last - days[0]):
            raise DataError(
                f"Column {column!r} has {some(map(str, days[usual:].date))}, long after all other orders. "
                f"Correct those lines, or leave them out with {keyword('until', str(last.date()))}."
            )
    return days[-1]


def last_moment(until: str | datetime.date, zone: datetime.tzinfo | None) -> pd.Timestamp:
    """The user's `until` in the orders' local time. A day without a time lasts to its end."""
    try:
        if isinstance(until, str):
            until = datetime.datetime.fromisoformat(until.strip())
        if not isinstance(until, datetime.date | np.datetime64) or pd.isna(until):
            raise ValueError
    except ValueError:
        raise DataError(f"{keyword('until')} takes a date such as '2024-12-31', not {until!r}.") from None
    moment = pd.Timestamp(until)
    is_a_day = moment == moment.normalize()
    if moment.tzinfo is not None and zone is not None and not is_a_day:
        moment = moment.tz_convert(zone)
    moment = moment.tz_localize(None)
    return moment + _LAST_MOMENT if is_a_day else moment
