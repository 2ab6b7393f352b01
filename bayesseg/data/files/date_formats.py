"""Dates and durations in SPSS and Stata files, which store them as numbers with a display format.

pyreadstat converts only a fixed list of formats, fails on a date past the year 9999 and wraps durations at
24 hours. So it is asked for the numbers, and is given numbers to write.
"""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array

_MICROSECONDS = {"ms": 10**3, "s": 10**6, "D": 86_400 * 10**6}
# Python has no dates outside these, and no interview or purchase lies there.
_EARLIEST = np.datetime64("0001-01-01", "us")
_LATEST = np.datetime64("9999-12-31T23:59:59", "us")
# About 30,000 years, which is beyond any date and within a 64-bit integer.
_MOST_MICROSECONDS = 1e18
_MOST_PERIODS = 10**6
_STATA_WEEKS = 52  # its years all have as many, and the last is longer


class Clock(NamedTuple):
    """What a variable's numbers count: so many `unit`s each, since `origin`. Durations have no origin."""

    origin: str | None
    unit: Literal["ms", "s", "D", "W", "M"]
    step: int = 1

    def times(self, numbers: Array) -> Array:
        """Return the numbers as dates or durations, with NaT for gaps and for those that can be neither."""
        if self.unit in ("W", "M"):
            return _possible(self._periods(numbers))
        ticks = _MICROSECONDS[self.unit]
        numbers = np.where(np.abs(numbers) < _MOST_MICROSECONDS / ticks, numbers, np.nan)
        # A float holds the seconds since 1582 only to some microseconds, so milliseconds are all that is real.
        durations = np.round(numbers * (ticks // 1000)).astype("m8[ms]").astype("m8[us]")
        return durations if self.origin is None else _possible(np.datetime64(self.origin, "us") + durations)

    def _periods(self, numbers: Array) -> Array:
        counts = np.floor(np.where(np.abs(numbers) < _MOST_PERIODS, numbers, np.nan))
        origin = np.datetime64(self.origin, "M")
        if self.unit == "M":
            return origin + (counts * self.step).astype("m8[M]")
        years, weeks = np.divmod(counts, _STATA_WEEKS)
        return (origin + years.astype("m8[Y]")).astype("M8[D]") + weeks.astype("m8[W]")


_SPSS_ORIGIN = "1582-10-14"
_CLOCKS = {
    r"[AEJS]?DATE[\d.]*|(DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": Clock(_SPSS_ORIGIN, "s"),
    r"[DM]?TIME[\d.]*": Clock(None, "s"),
    r"%-?t[cC].*": Clock("1960-01", "ms"),
    r"%-?t?d.*": Clock("1960-01", "D"),
    r"%-?tw.*": Clock("1960-01", "W"),
    r"%-?tm.*": Clock("1960-01", "M"),
    r"%-?tq.*": Clock("1960-01", "M", 3),
    r"%-?th.*": Clock("1960-01", "M", 6),
    r"%-?ty.*": Clock("0000-01", "M", 12),
}


def clock_of(display_format: str | None) -> Clock | None:
    """Return what a variable with this format counts, or None if it is no date or duration."""
    return next((_CLOCKS[form] for form in _CLOCKS if re.fullmatch(form, display_format or "")), None)


def _possible(dates: Array) -> Array:
    is_possible = (dates >= _EARLIEST.astype(dates.dtype)) & (dates <= _LATEST.astype(dates.dtype))
    return np.where(is_possible, dates, np.datetime64("NaT", "D")).astype("M8[us]")


def spss_seconds(times: pd.Series) -> tuple[pd.Series, str]:
    """Return dates or durations as SPSS's numbers, with their format. A time zone leaves its local time."""
    if times.dtype.kind == "m":
        return times.dt.total_seconds(), "TIME12"
    local = times.dt.tz_localize(None).dt.as_unit("us")
    return (local - np.datetime64(_SPSS_ORIGIN, "us")).dt.total_seconds(), "DATETIME20"
