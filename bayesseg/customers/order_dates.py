"""The dates of orders, as local times without a zone.

Text is cut into a day and a time. Days are few, so those of a whole table can be gathered from its partitions,
and the order of day and month settled once for all.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import listing, some

# The counts that can stand for a date, by their names as a date_format: the unit and the origin.
_COUNTS = {"unix": ("s", "1970-01-01"), "excel": ("D", "1899-12-30")}
# A zone is dropped, so that an order keeps the day on which it was written down.
_DAY_AND_TIME = (
    r"^(?P<day>.*?)[ T,:]+(?P<hours>\d{1,2}):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:[A-Z]{1,4})? ?(?:[+-]\d\d(?::?\d\d)?)?$"
)
# These are tried on text whose punctuation has become hyphens. Each can be read in one way only.
_CLEAR_FORMATS = ["%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d%b%Y", "%d-%b-%y"]
# Of these, one must fit all the remaining days, and no other.
_RIVAL_FORMATS = ["%d-%m-%Y", "%m-%d-%Y", "%Y%m%d", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"]
# A reading that spreads the orders over more years than this has taken the days of the month for years.
_MOST_YEARS = 20


def split_dates(dates: pd.Series, date_format: str | None) -> tuple[pd.Series, Array]:
    """Cut each date into its day and its time of day.

    Returns
    -------
    days : pandas.Series
        Midnights or, where `calendar_of` must read them, text. A blank is missing.
    times : ndarray of timedelta64, shape (rows,)
    """
    if date_format in _COUNTS:
        unit, origin = _COUNTS[date_format]
        counts = pd.to_numeric(dates, errors="coerce")
        dates = pd.to_datetime(counts, unit=unit, origin=origin, errors="coerce").dt.round("ms")
    if dates.dtype.kind == "M":
        local = dates.dt.tz_localize(None).to_numpy("M8[us]")
    else:
        texts = _as_text(dates)
        try:
            if date_format is not None:
                return _split_text(texts)
            local = texts.cast(pa.timestamp("us")).to_numpy()  # ISO 8601 without a zone, which is most text
        except pa.ArrowInvalid:
            return _split_text(texts)
    days = local.astype("M8[D]").astype("M8[us]")
    return pd.Series(days), local - days


def _as_text(dates: pd.Series) -> pa.ChunkedArray:
    if dates.dtype.kind == "f":  # 20240131, in a column with gaps
        dates = dates.astype("str").str.removesuffix(".0")
    texts = dates.astype("str").str.strip()
    return pa.chunked_array(pa.array(texts.mask(texts == "").array))


def _split_text(texts: pa.ChunkedArray) -> tuple[pd.Series, Array]:
    encoded = texts.combine_chunks().dictionary_encode(null_encoding="encode")
    parts = pc.extract_regex(encoded.dictionary, _DAY_AND_TIME)

    def number(field: str) -> Array:
        digits = pc.struct_field(parts, field).fill_null("")
        return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy()

    half = pc.ascii_lower(pc.struct_field(parts, "half").fill_null("")).to_numpy(zero_copy_only=False)
    hours = np.where(half == "", number("hours"), number("hours") % 12 + 12 * (half == "pm"))
    seconds = 3600 * hours + 60 * number("minutes") + number("seconds")
    days = pc.coalesce(pc.struct_field(parts, "day"), encoded.dictionary).take(encoded.indices)
    times = np.round(seconds * 1e6).astype("m8[us]")
    return pd.Series(days, dtype="str"), times[encoded.indices.to_numpy()]


def calendar_of(days: Collection[str], column: Name, date_format: str | None) -> pd.Series:
    """The date of each day's text, indexed by that text. Days that can be read in two ways are refused."""
    texts = pd.Series(sorted(days), sorted(days), dtype="str")
    if date_format is not None:
        of_day = re.split("[ T,:]*%[HIT]", date_format)[0]
        try:
            dates = _parsed(texts, of_day)
        except ValueError as error:
            raise DataError(f"{keyword('date_format', date_format)} is no format ({error}).") from error
        if dates.hasnans:
            raise DataError(
                f"Column {column!r} has dates that do not fit {keyword('date_format', date_format)}: "
                f"{some(texts[dates.isna()])}. Correct them, or the format."
            )
        return dates

    hyphenated = texts.str.replace(r"[\s./,\-年月日]+", "-", regex=True).str.strip("-")
    dates = _parsed(hyphenated, _CLEAR_FORMATS[0])
    for clear in _CLEAR_FORMATS[1:]:
        dates = dates.fillna(_parsed(hyphenated, clear))
    if dates.hasnans:
        dates = dates.fillna(_only_reading(hyphenated[dates.isna()], column))
    return dates


def _parsed(texts: pd.Series, date_format: str) -> pd.Series:
    if date_format == "%Y%m%d":  # pandas would also take 45123, a spreadsheet's count, for 3 February 4512
        texts = texts.where(texts.str.fullmatch(r"[12]\d{7}"))
    texts = texts.where(texts.str.contains(r"\d"))  # and "today" for a date in any format
    return pd.to_datetime(texts, format=date_format, errors="coerce").astype("M8[us]")


def _only_reading(hyphenated: pd.Series, column: Name) -> pd.Series:
    readings = {rival: _parsed(hyphenated, rival) for rival in _RIVAL_FORMATS}
    fitting = {rival: dates for rival, dates in readings.items() if not dates.hasnans}
    if not fitting:
        unread = min(readings.values(), key=lambda dates: dates.isna().sum()).isna()
        raise DataError(
            f"Column {column!r} has values that are no dates, or not written as the others are: "
            f"{some(hyphenated.index[unread])}. Correct them, or give their form, as in "
            f"{keyword('date_format', '%d/%m/%Y')}. For counts of seconds or of a spreadsheet's days, pass "
            f"{keyword('date_format', 'unix')} or {keyword('date_format', 'excel')}."
        )
    recent = {rival: dates for rival, dates in fitting.items() if dates.dt.year.nunique() <= _MOST_YEARS}
    first, *others = (recent or fitting).values()
    differ = [day for dates in others for day in dates.index[dates != first]]
    if differ:
        mark = re.findall(r"\D+", differ[0])[0]
        options = [keyword("date_format", rival.replace("-", mark)) for rival in recent or fitting]
        raise DataError(
            f"In column {column!r}, the order of day and month is unclear, as in {differ[0]!r}. "
            f"Say which it is, with {listing(options, 'or')}."
        )
    return first
