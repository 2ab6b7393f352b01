"""A table of the user's, of people or of task rows, from which columns are read by name."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.arrow_types import with_usual_types
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice, Severity
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.column import Column, answer_key
from bayesseg.data.expected import SKIPPED, Spread, Translation
from bayesseg.data.layout import Filter, Layout
from bayesseg.data.listed_codes import ListedCodes, labelled_codes
from bayesseg.data.pieces import Blank, Evidence, WholeFile
from bayesseg.data.ranges import Strayed
from bayesseg.data.roles import Roles


class ArrowTable(Protocol):
    """A table that offers Arrow's stream interface, as those of Polars and PyArrow do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class PartitionedTable(Protocol):
    """A Dask DataFrame."""

    @property
    def npartitions(self) -> int: ...


# What users may pass as a table. Which functions take paths and partitions, their docstrings say.
type TableLike = pd.DataFrame | ArrowTable | PartitionedTable | str | PathLike[str]
type TaskTables = TableLike | Mapping[str, TableLike]


def as_frame(data: Any, what: str = "data") -> pd.DataFrame:
    """A pandas, Polars or Arrow table as a DataFrame that later changes to the original cannot reach."""
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=False)
    elif hasattr(type(data), "npartitions"):
        raise DataError(
            f"{what} lies in Dask's partitions, which only LatentClass, predict and rfm read. Pass a sample in "
            "memory, such as .sample(frac=0.01).compute()."
        )
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame.from_arrow(data)
    else:
        raise DataError(
            f"{what} must be a pandas, Polars or Arrow table, not {type(data).__name__}. "
            "Open a file with bayesseg.read first."
        )
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()].unique()
        raise DataError(f"{what} has several columns named {some(twice)}. Rename them.")
    return with_usual_types(frame)


@dataclass(eq=False)
class Table:
    """Reads each column once, and collects what the user should be told about it.

    Attributes
    ----------
    rows : pandas.Index
        How to name each row to the user.
    weights : ndarray of shape (rows,), or None
        Each row's weight, or None where all are 1.
    given : int or None
        How many leading rows came with the frame; the rest are people known only from their tasks.
    scoring, partial : bool
        Whether these are new respondents for an existing fit, and whether columns may then be absent.
    translations : dict
        How to read the columns of a later wave that are written otherwise than in the fit.
    findings : dict
        What was worked out once about the table as a whole, by the class of the result.
    """

    frame: pd.DataFrame
    rows: pd.Index
    roles: Roles
    notes: list[Notice]
    title: str = "the data"
    weights: Array | None = None
    given: int | None = None
    scoring: bool = False
    partial: bool = False
    translations: Mapping[Name, Translation] = field(default_factory=dict)
    findings: dict[type, Any] = field(default_factory=dict, init=False)
    _unchecked: dict[Name, Column] = field(default_factory=dict, init=False)
    _design: set[Name] = field(default_factory=set)
    _columns: dict[Name, Column] = field(default_factory=dict)
    _filtered: dict[Filter, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: Name) -> bool:
        return self._own_name(name) in self.frame.columns

    @property
    def fitted(self) -> Array | None:
        """Which rows have a weight, or None if all do."""
        return None if self.weights is None or self.weights.all() else self.weights > 0

    @property
    def whole(self) -> WholeFile | None:
        """The file of which this table is one piece."""
        return self.frame.attrs.get("whole")

    def column(self, name: Name) -> Column:
        """The column of that name, with its codes for no answer. One that is absent is refused, unless `partial`."""
        if name not in self._columns:
            column = self.unchecked(name)
            if column.missing and not self.scoring:
                self._listed_codes().refuse_harm(name)
            self._columns[name] = column
            self._note_doubts(column)
        return self._columns[name]

    def unchecked(self, name: Name) -> Column:
        """A column that only lends evidence about others. Nothing is said or refused on its own account."""
        if name not in self._unchecked:
            self._unchecked[name] = self._read(name)
        return self._unchecked[name]

    def mark_design(self, names: Iterable[Name]) -> None:
        """Say which columns the researcher wrote, such as items and prices. A list of missing codes skips them."""
        self._design.update(names)

    def key(self, name: Name) -> Column:
        """A column that gives the table its structure, to which a list of missing codes never applies."""
        return Column(name, self._series(name), self.rows)

    def codes_of(self, name: Name) -> dict[str, float]:
        """The numbers behind a column's value labels, where its file or else the fitted one gave them."""
        expected = self.roles.expected.get(name)
        if name in self.translations and self.translations[name].closed:
            return {}
        return self.own_codes(name) or ({} if expected is None else dict(expected.codes))

    def own_codes(self, name: Name) -> dict[str, float]:
        """Those that this table's file gave."""
        return self.frame.attrs.get("codes", {}).get(self._own_name(name), {})

    def as_given(self, name: Name) -> Column:
        """A column of a later wave with its known codes for no answer, before anything is translated."""
        series = self._series(name)
        missing = self._missing_in(name)
        if not self.roles.trusts(name):
            missing += (*self._labelled_codes(name, series), *self._declared_missing(name, series))
        return Column(name, series, self.rows, missing, whole=self.whole)

    def weigh(self, name: Name, evidence: Evidence) -> None:
        """Warn of or refuse a column on this evidence, or count it towards the verdict on a whole file."""
        if self.whole is not None:
            self.whole.in_piece[type(evidence), name] = evidence
        elif notice := evidence.verdict(name):
            self.note(notice)

    def has_rows(self, name: Name) -> Array:
        """Where a blank in the column was left by the respondent, not by our joining of tables."""
        has_rows = np.zeros(len(self), bool)
        if name in self:
            has_rows[: self.given] = True
        unasked = self._unasked(name)
        return has_rows if unasked is None else has_rows & ~unasked

    def note(self, notice: Notice) -> None:
        """Tell the user, once."""
        if notice not in self.notes:
            self.notes.append(notice)

    def note_answers(self, code: str, text: str, count: int, name: Name, severity: Severity) -> None:
        """Tell the user of some answers in a column, in one notice with the other columns that have such."""
        names, at = [name], len(self.notes)
        for i, earlier in enumerate(self.notes):
            if earlier.code == code and earlier.parts[0] == text:
                if name in earlier.columns:
                    return
                names, at, count = [*earlier.columns, name], i, count + int(earlier.counts[0].number)
        # The pieces of a file must say the same, to be added up.
        where = "." if self.scoring else f" in column {some(names)}."
        self.notes[at : at + 1] = [
            Notice(code, text, Count(int(count), "answer"), where, severity=severity, columns=names)
        ]

    def set_aside(self, names: Iterable[Name], what: str = "column") -> None:
        """Tell the user that these columns were not used, since they do not vary."""
        names = tuple(names)
        text = f"Set aside as constant or empty: {what} {some(names, 20)}."
        self.note(Notice("set_aside", text, severity="info", columns=names))

    def _read(self, name: Name) -> Column:
        series = self._translated(name)
        if (unasked := self._unasked(name)) is not None:
            series = series.astype(float).mask(unasked) if series.dtype == bool else series.mask(unasked)
        missing = self._missing_in(name)
        trusted = self.roles.trusts(name)
        if not trusted:
            missing += tuple(self._labelled_codes(name, series))
        if self.scoring and not trusted:
            missing += self._declared_missing(name, series)
            missing += self._new_missing_codes(name, series, missing)
        spread = self.roles.expected[name].spread if name in self.roles.expected else None
        is_screened = spread is not None and not (
            trusted or name in self.roles.trusted or self.roles.expected[name].designed
        )
        screen = partial(self._without_wild, name, spread) if spread is not None and is_screened else None
        return Column(name, series, self.rows, missing, trusted, self.whole, screen)

    def _translated(self, name: Name) -> pd.Series:
        """The cells as the fit would have had them."""
        series = self._series(name)
        if name not in self.roles.expected or name not in self:
            return series
        expected, codes = self.roles.expected[name], self.own_codes(name)
        translation = self.translations.get(name)
        if expected.stored_as == "numbers" and series.dtype.kind not in "biufmM":
            # Labels become the numbers that the fit had, and its own code for a label comes first.
            numbers = {answer_key(label): code for label, code in {**codes, **expected.codes}.items()}
            if numbers and not (translation is not None and translation.closed):
                series = Translation(numbers).applied(Column(name, series, self.rows), {}, self.given)
        if translation is None:
            return series
        missing = (
            self.as_given(name).missing if translation.factor != 1 or translation.blank == SKIPPED else ()
        )
        return translation.applied(
            Column(name, series, self.rows, missing, whole=self.whole), codes, self.given
        )

    def _without_wild(self, name: Name, spread: Spread, numbers: Array) -> Array:
        """One slip must not decide a segment."""
        if not (is_wild := spread.are_wild(numbers)).any():
            return numbers
        notice = Notice(
            "wild_values",
            f"Column {name!r} has ",
            Count(int(is_wild.sum()), "number"),
            " far from all the fitted ones; treated as missing.",
            columns=[name],
            personal=f"{self.rows.name or 'row'} {some(self.rows[is_wild])}.",
        )
        self.note(notice)
        return np.where(is_wild, np.nan, numbers)

    def _unasked(self, name: Name) -> Array | None:
        """The rows that a filter kept from this tick box, if it has one."""
        filter = self.roles.filters.get(name)
        if filter is None or name not in self:
            return None
        if filter.by in self:
            return self.unasked_by(filter)
        if self.scoring and not filter.optional:
            self._series(filter.by)  # which refuses, or warns of partial scoring
        return None

    def unasked_by(self, filter: Filter) -> Array:
        """The rows that fail a filter and have none of its ticks."""
        if filter not in self._filtered:
            self._filtered[filter] = filter.unasked(*self._filtering(filter))
        return self._filtered[filter]

    def unread_by(self, layout: Layout) -> tuple[int, int] | None:
        """How many rows hold an answer that the layout cannot place, and any answer. None without its columns."""
        if not all(name in self for name in layout.sources) or not (
            layout.derived or isinstance(layout, Filter)
        ):
            return None
        if isinstance(layout, Filter):
            if not any(name in self for name in layout.columns):
                return None
            fails, has_tick = layout.failed_and_ticked(*self._filtering(layout))
            return int((fails & has_tick).sum()), int(has_tick.sum())
        sources = [self.unchecked(name) for name in layout.sources]
        answered = np.any([source.distinct.codes >= 0 for source in sources], axis=0)
        return int(layout.unread(sources).sum()), int(answered.sum())

    def _filtering(self, filter: Filter) -> tuple[Column, dict[str, float], list[Column]]:
        by, *boxes = (
            Column(name, self._translated(name), self.rows)
            for name in (filter.by, *filter.columns)
            if name in self
        )
        return by, self.codes_of(filter.by), boxes

    @property
    def _has_one_list_of_codes(self) -> bool:
        """Whether ``missing=`` was one list for all columns, and no dict."""
        return not isinstance(self.roles.missing, dict)

    def _labelled_codes(self, name: Name, series: pd.Series) -> dict[float, str]:
        """The numbers in a column of answers that the file labels as no answer, with their labels."""
        is_other = (
            name in self._design or name in self.roles.reserved or self.roles.type_of(name) == "nominal"
        )
        return {} if is_other else labelled_codes(series, self.codes_of(name))

    def _declared_missing(self, name: Name, series: pd.Series) -> tuple[float, ...]:
        """The numbers in a column without labels of its own that the fitted file declared missing."""
        ranges = self.roles.missing_ranges.get(name)
        if not ranges or series.dtype.kind in "mM" or self.own_codes(name):
            return ()
        numbers = pd.to_numeric(pd.Series(series.unique(), dtype=object), errors="coerce")
        return tuple(number for low, high in ranges for number in numbers[numbers.between(low, high)])

    def _listed_codes(self) -> ListedCodes:
        if ListedCodes not in self.findings:
            listed = {name: codes for name in self.frame.columns if (codes := self._missing_in(name))}
            self.findings[ListedCodes] = ListedCodes(self.frame, listed, self._has_one_list_of_codes)
        return self.findings[ListedCodes]

    def _missing_in(self, name: Name) -> tuple[Any, ...]:
        """The values that mean no answer in a column: the user's codes, and the file's labels for them."""
        if self._has_one_list_of_codes and name in self._design:
            return ()
        codes = self.roles.missing_in(name)
        if not codes:
            return ()
        keys = {answer_key(code) for code in codes}
        labels = [label for label, code in self.codes_of(name).items() if answer_key(code) in keys]
        return (*codes, *labels)

    def _note_doubts(self, column: Column) -> None:
        if column.missing:
            self._note_labelled_codes(column)
        if not self.scoring:
            if self._missing_in(column.name) and column.is_numeric and self._has_one_list_of_codes:
                self._note_codes_in_range(column)
            return
        if column.name in self and column.name not in self._design:
            self._note_if_blank(column)
        if column.name in self.roles.usual and column.is_numeric and column.name not in self.roles.trusted:
            self._note_if_strayed(column)

    def _note_labelled_codes(self, column: Column) -> None:
        for code, label in self._labelled_codes(column.name, column.series).items():
            if code not in self.roles.missing_in(column.name) and (count := (column.series == code).sum()):
                text = f"{code:g} is labelled {some([label])}, and was treated as missing: "
                self.note_answers("labelled_no_answer", text, count, column.name, "info")

    def _new_missing_codes(self, name: Name, series: pd.Series, missing: tuple[Any, ...]) -> tuple[Any, ...]:
        """Codes such as 999 among new respondents' numbers, which the fit would have refused."""
        codes = [code for code in self.roles.foreign.get(name, ()) if code not in missing]
        if not codes or series.dtype.kind in "mM":
            return ()
        numbers = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
        numbers = numbers[np.abs(numbers) >= min(map(abs, codes))]
        new_codes, counts = np.unique(numbers[np.isin(numbers, codes)].astype(int), return_counts=True)
        for code, count in zip(new_codes, counts, strict=True):
            self.note(
                Notice(
                    "new_missing_code",
                    f"Column {name!r} has ",
                    Count(count, "answer"),
                    f" of {code}, which the fit never saw and which looks like a code for no answer; "
                    "treated as missing.",
                    columns=[name],
                )
            )
        return tuple(new_codes.tolist())

    def _note_codes_in_range(self, column: Column) -> None:
        """One list of codes for all columns is apt to blank the real 8s and 9s of a count."""
        is_code = column.series.isin(column.missing)
        if not is_code.any():
            return
        answers = column.series[~is_code].dropna()
        if answers.empty:
            return
        codes = column.series[is_code].unique()
        if inside := sorted(codes[(codes > answers.min()) & (codes < answers.max())]):
            text = (
                f"{keyword('missing')} blanks {some(inside)} in column {column.name!r}, which has answers on "
                "both sides. If those are real answers too, give the codes by column."
            )
            self.note(Notice("missing_code_in_range", text, columns=[column.name]))

    def _own_name(self, name: Name) -> Name:
        """A later wave may write ``Q1_a`` as ``q1 A``. Only one clear match is taken, and the user is told."""
        if not self.scoring or name in self.frame.columns:
            return name
        matches = [column for column in self.frame.columns if _spelling(column) == _spelling(name)]
        if len(matches) != 1 or matches[0] in self._columns:
            return name
        text = f"Column {matches[0]!r} was taken for {name!r}."
        self.note(Notice("similar_column_name", text, severity="info", columns=[name]))
        return matches[0]

    def _note_if_blank(self, column: Column) -> None:
        is_blank = not column.series.count()
        self.weigh(column.name, Blank(len(self), is_blank))

    def _note_if_strayed(self, column: Column) -> None:
        series = column.series.mask(column.series.isin(column.missing)) if column.missing else column.series
        numbers = series.to_numpy(float, na_value=np.nan)
        self.weigh(column.name, Strayed.of(numbers, self.roles.usual[column.name]))

    def _series(self, name: Name) -> pd.Series:
        if name in self:
            return self.frame[self._own_name(name)]
        if self.partial:
            text = f"Column {name!r} is absent, so everyone was scored without it."
            self.note(Notice("absent_column", text, columns=[name]))
            return pd.Series(np.nan, self.frame.index)
        if name in self.roles.derived:
            name = next(source for source in self.roles.derived[name].sources if source not in self)
        if self.scoring:
            raise DataError(
                f"Column {name!r} is not in {self.title}. Add it, or pass {keyword('partial', True)} to score "
                "without it."
            )
        raise DataError(f"Column {name!r} is not in {self.title}. {_hint(name, self.frame.columns)}")


def _hint(name: Name, columns: pd.Index) -> str:
    """The column that was perhaps meant, or else the first few."""
    names = [str(column) for column in columns]
    folded = [text.casefold() for text in names]
    if nearest := difflib.get_close_matches(str(name).casefold(), folded, 1):
        return f"Did you mean {names[folded.index(nearest[0])]!r}?"
    return f"It has {some(names, 8)}."


def _spelling(name: Name) -> str:
    return re.sub(r"[\s_.]+", " ", str(name)).strip().casefold()
