"""One column of the user's table, read as answers or as numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.numbers import are_numbers, parse_numbers
from bayesseg.data.pieces import WholeFile

_BLANK = frozenset({"", "#n/a", "#null!"})
_WHOLE = re.compile(r"[-+]?\d{1,30}(\.0*)?")
_GAP_AMONG_NUMBERS = frozenset({".", "NA", "NaN", "nan"})
_PROBE = 10_000
_TRUTH = {"true": "1", "false": "0"}
_YES, _NO = {"1", "yes", "y", "x"}, {"0", "no", "n"}


def answer_key(value: Any) -> str:
    """What all spellings of one answer share: ``Yes`` and `` YES ``, or ``1``, ``1.0`` and ``True``."""
    if isinstance(value, bool | int | np.bool_ | np.integer):
        return str(int(value))
    if isinstance(value, float | np.floating):
        # Seven digits, so that a fraction matches its float32 copy.
        return str(int(value)) if float(value).is_integer() else f"{value:.7g}"
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold()
    return str(int(text.partition(".")[0])) if _WHOLE.fullmatch(text) else _TRUTH.get(text, text)


@dataclass(frozen=True)
class Distinct:
    """A column as positions in the list of its distinct values; -1 is no answer."""

    codes: Array
    values: list[Any]

    def counts(self, weights: Array | None = None) -> Array:
        if weights is None:
            return self._counts
        return np.bincount(self.codes + 1, weights, len(self.values) + 1)[1:]

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def by_row(self, per_value: Array, blank: float) -> Array:
        """One entry per row, from one entry per distinct value."""
        return np.append(per_value, per_value.dtype.type(blank)).take(self.codes)


@dataclass(frozen=True, eq=False)
class Column:
    """A column, with what is needed to read it and to point at its faults.

    Attributes
    ----------
    rows
        How to name each row to the user.
    missing
        Values that mean no answer.
    trusted
        Whether to take values that look like missing codes as they are.
    whole
        The file of which these rows are one piece.
    """

    name: Name
    series: pd.Series
    rows: pd.Index
    missing: Sequence[Any] = ()
    trusted: bool = False
    whole: WholeFile | None = None

    @property
    def is_numeric(self) -> bool:
        return self.series.dtype.kind in "biuf"

    @property
    def is_labelled(self) -> bool:
        return isinstance(self.series.dtype, pd.CategoricalDtype)

    @cached_property
    def distinct(self) -> Distinct:
        """Labelled columns keep the order of their categories, unused ones included."""
        codes, values = self._factorize()
        if self.missing or not self.is_numeric:
            keep = self._are_answers(values)
            if not keep.all():
                codes = Distinct(codes, values).by_row(np.where(keep, keep.cumsum() - 1, -1), -1)
                values = [value for value, kept in zip(values, keep, strict=True) if kept]
        return Distinct(codes.astype(np.min_scalar_type(-len(values) - 2), copy=False), values)

    @cached_property
    def numbers(self) -> Array:
        """Floats, with NaN for no answer."""
        if self.series.dtype.kind in "mM":
            raise DataError(f"Column {self.name!r} holds dates or times. Leave it out, or derive a number.")
        if self.is_numeric:
            numbers = self.series.to_numpy(float, na_value=np.nan)
        else:
            used = self.distinct.counts() > 0
            values = [
                value if seen else np.nan for value, seen in zip(self.distinct.values, used, strict=True)
            ]
            elsewhere = [] if self.whole is None else self.whole.number_forms.get(self.series.name, [])
            elsewhere = [text for text in elsewhere if text not in self.missing]
            numbers = self.distinct.by_row(
                parse_numbers(values + elsewhere, self.name)[: len(values)], np.nan
            )
        if self.missing:
            codes = pd.to_numeric(pd.Series(self.missing, dtype=object), errors="coerce").to_numpy(float)
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        if self.series.dtype.kind not in "biu":
            size = np.abs(numbers)
            self.refuse(size > 1e100, "has infinite or absurdly large values", "Correct or blank them.")
            if (vanishing := (size < 1e-100) & (size > 0)).any():  # their squares would be zero
                numbers = np.where(vanishing, 0.0, numbers)
        return numbers

    def holds_numbers(self) -> bool:
        """Whether the answers are numbers, perhaps stored as text, rather than labels or lists of ticks."""
        if self.is_labelled or self.is_numeric:
            return self.is_numeric
        return are_numbers(self.distinct.values[:_PROBE])

    @property
    def blank(self) -> Array:
        """Where the cell is empty, rather than holding an answer or a code for none."""
        return (replace(self, missing=()) if self.missing else self).distinct.codes < 0

    def flags(self) -> Array:
        """Booleans from 0/1, true/false or yes/no. A blank is false."""
        keys = [answer_key(value) for value in self.distinct.values]
        odd = np.array([key not in _YES | _NO for key in keys], bool)
        self.refuse(
            self.distinct.by_row(odd, False), "should hold only 0 and 1", "Recode it, with 1 for yes."
        )
        return self.distinct.by_row(np.array([key in _YES for key in keys], bool), False)

    @cached_property
    def tally(self) -> tuple[Array, Array]:
        """The distinct numbers in ascending order, and how often each occurs."""
        if isinstance(self.series.dtype, np.dtype) and self.series.dtype.kind == "i" and not self.missing:
            values = self.series.to_numpy()
            if len(values) and int(values.max()) - (low := int(values.min())) < 2**16 and abs(low) < 2**52:
                counts = np.bincount(values.astype(np.int64, copy=False) - low)
                return np.flatnonzero(counts) + float(low), counts[counts > 0]
        return np.unique(self.numbers[~np.isnan(self.numbers)], return_counts=True)

    def refuse_sentinels(self, *, scale: bool = True) -> None:
        """Refuse undeclared missing codes among the numbers. Counts pass ``scale=False``."""
        if not self.trusted:
            refuse_sentinels(self.name, *self.tally, scale=scale, metric=True)

    def refuse(self, offending: Array, fault: str, remedy: str) -> None:
        """Raise a `DataError` that shows the first `offending` rows, if there are any."""
        if offending.any():
            at = np.flatnonzero(offending)[:6]
            raise DataError(
                f"Column {self.name!r} {fault}: {some(self.series.iloc[at])} "
                f"({self.rows.name or 'row'} {some(self.rows[at])}). {remedy}"
            )

    def _are_answers(self, values: list[Any]) -> Array:
        absent = _BLANK | {answer_key(code) for code in self.missing}
        keep = np.array([answer_key(value) not in absent for value in values], bool)
        # NA and a lone point are gaps among numbers, but may be answers among words.
        gaps = np.array(
            [isinstance(value, str) and value.strip() in _GAP_AMONG_NUMBERS for value in values], bool
        )
        if gaps.any() and not self.is_labelled and are_numbers(list(compress(values, keep & ~gaps))[:_PROBE]):
            keep &= ~gaps
        return keep

    def _factorize(self) -> tuple[Array, list[Any]]:
        if self.is_labelled:
            return self.series.array.codes, _plain_values(self.series.array.categories)
        try:
            codes, values = self.series.array.factorize()
        except TypeError:
            raise DataError(
                f"Column {self.name!r} holds lists or objects. Give it one value a cell."
            ) from None
        return codes, _plain_values(values)


def _plain_values(values: Any) -> list[Any]:
    """As numbers or text, which is all that later steps need know: an interval of `pd.cut` is its label."""
    if values.dtype.kind in "biuf" or isinstance(values.dtype, pd.StringDtype):
        return values.tolist()
    plain = str | int | float | np.number | np.bool_
    return [
        x if isinstance(x, plain) else float(x) if isinstance(x, Decimal) else str(x) for x in values.tolist()
    ]
