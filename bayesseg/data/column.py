"""One column of the user's table, read as answers or as numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from hashlib import blake2b
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data import vocabulary
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.numbers import are_numbers, parse_numbers
from bayesseg.data.pieces import WholeFile
from bayesseg.data.whole_numbers import WholeNumbers

_WHOLE = re.compile(r"[-+]?\d{1,30}(\.0*)?")
# So many distinct texts show whether a column holds numbers, and parsing a million would take seconds.
_PROBE = 10_000
# Four bytes tell a column's answers apart, and are too few to be turned back into a sentence.
_DIGEST_BYTES = 4


def answer_key(value: Any) -> str:
    """What all spellings of one answer share: ``Yes`` and `` YES ``, or ``1``, ``1.0`` and ``True``."""
    if isinstance(value, bool | int | np.bool_ | np.integer):
        return str(int(value))
    if isinstance(value, float | np.floating):
        # Seven digits, so that a fraction matches its float32 copy.
        return str(int(value)) if float(value).is_integer() else f"{value:.7g}"
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold()
    if _WHOLE.fullmatch(text):
        return str(int(text.partition(".")[0]))
    return vocabulary.BOOLEANS.get(text, text)


def digest(column: Name, answer: object) -> str:
    """A one-way code for an answer, by which a model that does not hold it still knows it when it comes again."""
    text = f"{column}\n{answer_key(answer)}"
    return blake2b(text.encode(errors="replace"), digest_size=_DIGEST_BYTES).hexdigest()


@dataclass(frozen=True)
class Distinct:
    """A column as positions in the list of its distinct values.

    Attributes
    ----------
    codes : ndarray of int, shape (rows,)
        Each row's position among the `values`, with -1 for no answer.
    values : list
        Numbers or text.
    known_counts : ndarray of int, shape (values,), or None
        How many rows have each value, if that came with finding them.
    """

    codes: Array
    values: list[Any]
    known_counts: Array | None = None

    def counts(self, weights: Array | None = None) -> Array:
        """How many rows have each value, or their total weight."""
        if weights is None:
            return self._counts
        return np.bincount(self.codes + 1, weights, len(self.values) + 1)[1:]

    @cached_property
    def _counts(self) -> Array:
        if self.known_counts is not None:
            return self.known_counts
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def by_row(self, per_value: Array, blank: float) -> Array:
        """One entry per row, from one entry per distinct value."""
        return np.append(per_value, per_value.dtype.type(blank)).take(self.codes)


@dataclass(frozen=True, eq=False)
class Column:
    """A column, with what is needed to read it and to point at its faults.

    Attributes
    ----------
    series : pandas.Series
        Its cells. Durations become numbers of days.
    rows : pandas.Index
        How to name each row to the user.
    missing : sequence
        Values that mean no answer.
    trusted : bool
        Whether to take values that look like missing codes as they are.
    whole : WholeFile or None
        The file of which these rows are one piece.
    screen : callable or None
        For new respondents, what blanks the wild ones among its `numbers`.
    """

    name: Name
    series: pd.Series
    rows: pd.Index
    missing: Sequence[Any] = ()
    trusted: bool = False
    whole: WholeFile | None = None
    screen: Callable[[Array], Array] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "series", _in_days(self.series))

    @property
    def is_numeric(self) -> bool:
        """Whether it is stored as numbers or booleans. See also `holds_numbers`."""
        return self.series.dtype.kind in "biuf"

    @property
    def is_labelled(self) -> bool:
        """Whether it is stored as a categorical, as a file's columns with value labels are."""
        return isinstance(self.series.dtype, pd.CategoricalDtype)

    @property
    def is_ordered(self) -> bool:
        """Whether it is stored as an ordered categorical."""
        return self.is_labelled and bool(self.series.dtype.ordered)

    @property
    def is_temporal(self) -> bool:
        """Whether it is stored as dates or times."""
        return self.series.dtype.kind == "M"

    @cached_property
    def is_whole(self) -> bool:
        """Whether all its numbers are whole."""
        values, _ = self.tally
        # The first few rule out most measurements.
        return all((part == np.round(part)).all() for part in (values[:100], values))

    @cached_property
    def distinct(self) -> Distinct:
        """Its distinct answers. Labelled columns keep the order of their categories, unused ones included."""
        if self._whole_numbers is not None:
            return self._looked_up(self._whole_numbers)
        codes, values = self._factorize()
        if self.missing or not self.is_numeric:
            keep = self._are_answers(values)
            if not keep.all():
                codes = Distinct(codes, values).by_row(np.where(keep, keep.cumsum() - 1, -1), -1)
                values = list(compress(values, keep))
        return Distinct(codes.astype(_code_type(len(values)), copy=False), values)

    @cached_property
    def numbers(self) -> Array:
        """Its answers as floats, with NaN for no answer."""
        if self.is_temporal:
            raise DataError(f"Column {self.name!r} holds dates or times. Leave it out, or derive a number.")
        numbers = self.series.to_numpy(float, na_value=np.nan) if self.is_numeric else self._parsed()
        if self.missing:
            numbers = np.where(np.isin(numbers, self.missing_numbers), np.nan, numbers)
        if self.screen is not None:
            numbers = self.screen(numbers)
        if self.series.dtype.kind in "biu" or self._whole_numbers is not None:
            return numbers
        size = np.abs(numbers)
        too_large = size > limits.LARGEST_NUMBER
        self.refuse(too_large, "has infinite or absurdly large values", "Correct or blank them.")
        vanishing = (size < limits.SMALLEST_NUMBER) & (size > 0)
        return np.where(vanishing, 0.0, numbers) if vanishing.any() else numbers

    @property
    def missing_numbers(self) -> Array:
        """Its codes for no answer as floats, with NaN for those that are words."""
        return pd.to_numeric(pd.Series(self.missing, dtype=object), errors="coerce").to_numpy(float)

    def holds_numbers(self) -> bool:
        """Whether the answers are numbers, perhaps stored as text, rather than labels or lists of ticks."""
        if self.is_labelled or self.is_numeric:
            return self.is_numeric
        return are_numbers(self.distinct.values[:_PROBE])

    @property
    def blank(self) -> Array:
        """Where the cell is empty, rather than holding an answer or a code for none."""
        with_codes = replace(self, missing=()) if self.missing else self
        return with_codes.distinct.codes < 0

    def flags(self) -> Array:
        """Booleans from any spelling of yes and no, such as 1 and 0. A blank is false."""
        keys = [answer_key(value) for value in self.distinct.values]
        yes = np.array([vocabulary.is_yes(key) for key in keys], bool)
        no = np.array([vocabulary.is_no(key) for key in keys], bool)
        neither = self.distinct.by_row(~(yes | no), False)
        self.refuse(neither, "should hold only 0 and 1", "Recode it, with 1 for yes.")
        return self.distinct.by_row(yes, False)

    @cached_property
    def tally(self) -> tuple[Array, Array]:
        """The distinct numbers in ascending order, and how often each occurs."""
        if self._whole_numbers is not None and self.screen is None:
            return self._whole_numbers.tally()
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

    @cached_property
    def _whole_numbers(self) -> WholeNumbers | None:
        dtype = self.series.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "if" and not self.missing:
            return WholeNumbers.of(self.series.to_numpy())
        return None

    def _looked_up(self, numbers: WholeNumbers) -> Distinct:
        """What `_factorize` would find, but from a table of the few values."""
        used = numbers.steps_by_appearance()
        code_of = np.full(len(numbers.counts), -1, _code_type(len(used)))
        code_of[used] = np.arange(len(used))
        values = (used + numbers.origin).astype(self.series.dtype).tolist()
        return Distinct(code_of.take(numbers.steps), values, numbers.counts[used])

    def _parsed(self) -> Array:
        """Numbers from text or labels. In a piece of a file, the other pieces help to settle the decimal mark."""
        is_used = self.distinct.counts() > 0
        values = [
            value if used else np.nan for value, used in zip(self.distinct.values, is_used, strict=True)
        ]
        forms = [] if self.whole is None else self.whole.number_forms.get(self.series.name, [])
        elsewhere = [text for text in forms if text not in self.missing]
        numbers = parse_numbers(values + elsewhere, self.name)[: len(values)]
        return self.distinct.by_row(numbers, np.nan)

    def _are_answers(self, values: list[Any]) -> Array:
        """Which of the distinct values are neither blank nor a spelling of no answer."""
        absent = vocabulary.BLANKS | {answer_key(code) for code in self.missing}
        keep = np.array([answer_key(value) not in absent for value in values], bool)
        texts = (value.strip() if isinstance(value, str) else None for value in values)
        gaps = np.array([text in vocabulary.GAPS_AMONG_NUMBERS for text in texts], bool)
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


def _in_days(series: pd.Series) -> pd.Series:
    """Durations as numbers of days. Any other column stays as it is."""
    is_duration = series.dtype.kind == "m" or (series.dtype == object and infer_dtype(series) == "timedelta")
    return series.astype("timedelta64[us]") / pd.Timedelta(days=1) if is_duration else series


def _code_type(values: int) -> np.dtype:
    """The smallest integer type that holds a position among so many values, with 1 added."""
    return np.min_scalar_type(-values - 2)


def _plain_values(values: Any) -> list[Any]:
    """As numbers or text, which is all that later steps need know: an interval of `pd.cut` is its label."""
    if values.dtype.kind in "biuf" or isinstance(values.dtype, pd.StringDtype):
        return values.tolist()
    return [_plain_value(value) for value in values.tolist()]


def _plain_value(value: object) -> object:
    if isinstance(value, str | int | float | np.number | np.bool_):
        return value
    return float(value) if isinstance(value, Decimal) else str(value)
