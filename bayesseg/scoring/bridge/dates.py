"""A customer table's dates, which a bridge takes as numbers of days."""

from collections.abc import Iterable

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some

_ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d.*)?"
# The first rows settle whether a column holds dates. A later cell that is none is refused by `with_days`.
_PROBE = 1000


def date_columns(frame: pd.DataFrame, names: Iterable[Name]) -> tuple[Name, ...]:
    """Those of the columns that hold dates, as such or written like 2024-12-31."""
    return tuple(name for name in names if name in frame.columns and _holds_dates(frame[name]))


def with_days(frame: pd.DataFrame, dates: Iterable[Name]) -> pd.DataFrame:
    """The table with these columns as days since 1970."""
    frame = frame.copy(deep=False)
    for name in dates:
        if name in frame.columns:
            frame[name] = _days(frame[name])
    return frame


def _holds_dates(series: pd.Series) -> bool:
    if series.dtype.kind == "M":
        return True
    if series.dtype.kind in "biufm":
        return False
    head = series.iloc[:_PROBE].dropna().astype("str")
    return bool(len(head) and head.str.fullmatch(_ISO_DATE).all())


def _days(series: pd.Series) -> pd.Series:
    given = series if series.dtype.kind == "M" else series.astype("str")
    moments = pd.to_datetime(given, errors="coerce", utc=True, format="ISO8601")
    unread = series[moments.isna() & series.notna()]
    unread = unread[unread.astype("str").str.strip() != ""]
    if len(unread):
        raise DataError(
            f"Column {series.name!r} should hold dates, but has {some(unread)}. Write them like 2024-12-31."
        )
    # Noon, so that no day is taken for a code or an id.
    return (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1) + 0.5
