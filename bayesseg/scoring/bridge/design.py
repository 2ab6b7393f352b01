"""A customer table's columns as the numbers that a bridge's models take."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.columns.variable import Variable

# Each term is one of these, or else the indicator of the level with that position.
_VALUE, _LOGARITHM, _GAP = -1, -2, -3
_MOST_LEVELS = 40
_FEWEST_GAPS = 10
_CHUNK_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Design(Saved, kind="bridge_design"):
    """Codes are variables by people: standardised numbers and positions of levels, with NaN for gaps.

    Attributes
    ----------
    scaling
        For each variable, the lowest and highest value that counts, its centre and its spread.
    filling
        The code that stands in for a gap, or NaN where enough bridge users had gaps to learn from them.
    owner, form, mean
        For each term of the linear model: its variable, what it is, and its mean among the bridge users.
    """

    variables: tuple[Variable, ...]
    scaling: Array
    filling: Array
    owner: Array
    form: Array
    mean: Array

    @classmethod
    def learn(cls, variables: Sequence[Variable], users: Sequence[Array], base: Sequence[Array]) -> Self:
        scaling, filling, terms = [], [], []
        for i, (variable, own, all_) in enumerate(zip(variables, users, base, strict=True)):
            if variable.levels is None:
                gaps = np.isnan(own), np.isnan(all_)
                known = all_[~gaps[1]]
                low, middle, high = np.quantile(known, [0.001, 0.5, 0.999])
                low, high = (low, high) if high > low else (known.min(), known.max())
                spread = (known.clip(low, high) - middle).std() or 1.0
                scaling.append((low, high, middle, spread))
                forms = [_VALUE, *[_LOGARITHM] * int(high - middle > 3 * (middle - low))]
                usual = 0
            else:
                gaps = own < 0, all_ < 0
                counts = [
                    np.bincount(c[c >= 0], minlength=len(variable.labels)) / len(c) for c in (own, all_)
                ]
                scaling.append((0, len(variable.labels), 0, 1))
                forms = np.argsort(-np.maximum(*counts), kind="stable")[:_MOST_LEVELS].tolist()
                usual = int(counts[0].argmax())
            filling.append(np.nan if gaps[0].sum() >= _FEWEST_GAPS else usual)
            terms += [(i, form) for form in (*forms, *[_GAP] * int(gaps[0].any() or gaps[1].any()))]
        owner, form = np.array(terms).T
        design = cls(
            tuple(variables), np.array(scaling, float), np.array(filling), owner, form, np.zeros(len(form))
        )
        terms_of_users = design.terms(design.codes(users), fill=np.nan)
        seen = np.maximum((~np.isnan(terms_of_users)).sum(axis=1), 1)
        return replace(design, mean=np.nansum(terms_of_users, axis=1, dtype=float) / seen)

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(variable.name for variable in self.variables)

    def codes(self, values: Sequence[Array], rows: slice = slice(None)) -> Array:
        codes = np.empty((len(values), len(values[0][rows])), np.float32)
        for i, (variable, (low, high, centre, spread)) in enumerate(
            zip(self.variables, self.scaling, strict=True)
        ):
            own = values[i][rows]
            if variable.levels is None:
                codes[i] = (own.clip(low, high) - centre) / spread
            else:
                codes[i] = np.where(own < 0, np.float32(np.nan), own)
        return codes

    def chunks(self, values: Sequence[Array]) -> Iterator[tuple[slice, Array]]:
        """`codes` for everyone, few enough at a time that memory does not grow with the base."""
        size = max(2048, _CHUNK_CELLS // len(self.form))
        for start in range(0, len(values[0]), size):
            yield slice(start, start + size), self.codes(values, slice(start, start + size))

    def terms(self, codes: Array, fill: float = 0.0) -> Array:
        """Terms by people, centred on the bridge users. A gap puts a variable's other terms at their mean."""
        terms = np.empty((len(self.form), codes.shape[1]))
        for row, (i, form) in enumerate(zip(self.owner, self.form, strict=True)):
            if form >= 0:
                terms[row] = codes[i] == form
            elif form == _LOGARITHM:
                low, _, centre, spread = self.scaling[i]
                terms[row] = 0.7 * np.log(
                    np.maximum(codes[i] + np.float32((centre - low) / spread), 0) + np.float32(0.05)
                )
            else:
                terms[row] = codes[i] if form == _VALUE else np.isnan(codes[i])
        terms -= self.mean[:, None]
        if (gaps := np.isnan(codes)).any():
            terms[gaps[self.owner] & (self.form != _GAP)[:, None]] = fill
        return terms

    def for_trees(self, codes: Array) -> Array:
        """People by variables."""
        return np.ascontiguousarray(
            np.where(np.isnan(codes), self.filling.astype(np.float32)[:, None], codes).T
        )


def date_columns(frame: pd.DataFrame, names: Iterable[Name]) -> tuple[Name, ...]:
    """Those that hold dates, as such or written like 2024-12-31."""

    def holds_dates(series: pd.Series) -> bool:
        if series.dtype.kind in "biufm" or series.dtype.kind == "M":
            return series.dtype.kind == "M"
        head = series.iloc[:1000].dropna().astype("str")
        return bool(len(head) and head.str.fullmatch(r"\d{4}-\d\d-\d\d([ T]\d.*)?").all())

    return tuple(name for name in names if name in frame.columns and holds_dates(frame[name]))


def with_days(frame: pd.DataFrame, dates: Iterable[Name]) -> pd.DataFrame:
    """The table with these columns as days since 1970. Noon, so that no day is taken for a code or an id."""
    frame = frame.copy(deep=False)
    for name in dates:
        if name in frame.columns:
            series = frame[name]
            moments = pd.to_datetime(
                series.astype("str") if series.dtype.kind != "M" else series,
                errors="coerce",
                utc=True,
                format="ISO8601",
            )
            if (
                len(unread := series[moments.isna() & series.notna()])
                and (unread := unread[unread.astype("str").str.strip() != ""]).size
            ):
                raise DataError(
                    f"Column {name!r} should hold dates, but has {some(unread)}. Write them like 2024-12-31."
                )
            frame[name] = (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1) + 0.5
    return frame
