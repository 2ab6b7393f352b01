"""A table of the user's, of people or of task rows, from which columns are read by name."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice
from bayesseg.base.wording import some
from bayesseg.data.column import Column, answer_key
from bayesseg.data.pieces import WholeFile, all_blank
from bayesseg.data.ranges import strayed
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
    return frame


@dataclass(eq=False)
class Table:
    """Reads each column once, and collects what the user should be told about it.

    Attributes
    ----------
    rows
        How to name each row to the user.
    weights
        Each row's weight, or None where all are 1.
    given
        How many leading rows came with the frame; the rest are people known only from their tasks.
    scoring, partial
        Whether these are new respondents for an existing fit, and whether columns may then be absent.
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
    _design: set[Name] = field(default_factory=set)
    _columns: dict[Name, Column] = field(default_factory=dict)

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
        if name not in self._columns:
            listed_for_all = not isinstance(self.roles.missing, dict)
            missing = () if listed_for_all and name in self._design else self.roles.missing_in(name)
            if missing and (labels := self.codes_of(name)):
                keys = {answer_key(code) for code in missing}
                missing += tuple(label for label, code in labels.items() if answer_key(code) in keys)
            trusted, series = self.roles.trusts(name), self._series(name)
            if self.scoring and not trusted:
                missing += self._foreign(name, series, missing)
            self._columns[name] = Column(name, series, self.rows, missing, trusted, self.whole)
            if self.scoring and name in self and name not in self._design:
                self._note_if_blank(self._columns[name])
            if self.scoring and name in self.roles.usual and self._columns[name].is_numeric:
                self._note_if_strayed(self._columns[name])
            if missing and not self.scoring and listed_for_all:
                self._note_codes_in_range(self._columns[name])
        return self._columns[name]

    def mark_design(self, names: Iterable[Name]) -> None:
        """Say which columns the researcher wrote, such as items and prices. A list of missing codes skips them."""
        self._design.update(names)

    def key(self, name: Name) -> Column:
        """A column that gives the table its structure, to which a list of missing codes never applies."""
        return Column(name, self._series(name), self.rows)

    def codes_of(self, name: Name) -> dict[str, float]:
        """The numbers behind a column's value labels, where its file gave them."""
        return self.frame.attrs.get("codes", {}).get(self._own_name(name), {})

    def has_rows(self, name: Name) -> Array:
        """Where a blank in the column was left by the respondent, not by our joining of tables."""
        return np.arange(len(self)) < (name in self) * (len(self) if self.given is None else self.given)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def set_aside(self, names: Iterable[Name], what: str = "column") -> None:
        names = tuple(names)
        text = f"Set aside as constant or empty: {what} {some(names, 20)}."
        self.note(Notice("set_aside", text, severity="info", columns=names))

    def _foreign(self, name: Name, series: pd.Series, missing: tuple[Any, ...]) -> tuple[Any, ...]:
        """Codes such as 999 among new respondents' numbers, which the fit would have refused."""
        codes = [code for code in self.roles.foreign.get(name, ()) if code not in missing]
        if not codes or series.dtype.kind in "mM":
            return ()
        numbers = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
        numbers = numbers[np.abs(numbers) >= min(map(abs, codes))]
        found, counts = np.unique(numbers[np.isin(numbers, codes)].astype(int), return_counts=True)
        for code, count in zip(found, counts, strict=True):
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
        return tuple(found.tolist())

    def _note_codes_in_range(self, column: Column) -> None:
        """One list of codes for all columns is apt to blank the real 8s and 9s of a count."""
        if column.is_numeric and len(lost := column.series[column.series.isin(column.missing)].unique()):
            rest = column.series[~column.series.isin(column.missing)]
            if rest.notna().any() and len(inside := sorted(lost[(lost > rest.min()) & (lost < rest.max())])):
                self.note(
                    f"missing= blanks {some(inside)} in column {column.name!r}, which has answers on both sides. "
                    "If those are real answers too, give the codes by column."
                )

    def _own_name(self, name: Name) -> Name:
        """A later wave may write ``Q1_a`` as ``q1 A``. Only one clear match is taken, and the user is told."""
        if not self.scoring or name in self.frame.columns:
            return name
        matches = [column for column in self.frame.columns if _spelling(column) == _spelling(name)]
        if len(matches) != 1 or matches[0] in self._columns:
            return name
        self.note(f"Column {matches[0]!r} was taken for {name!r}.")
        return matches[0]

    def _note_if_blank(self, column: Column) -> None:
        if self.whole is not None:
            self.whole.blank[column.name] = (
                self.whole.blank.get(column.name, True) and not column.series.count()
            )
        elif not column.series.count() and (message := all_blank(column.name, len(self))):
            self.note(message)

    def _note_if_strayed(self, column: Column) -> None:
        series = column.series.mask(column.series.isin(column.missing)) if column.missing else column.series
        numbers = series.to_numpy(float, na_value=np.nan)
        if message := strayed(column.name, numbers, self.roles.usual[column.name]):
            self.note(message)

    def _series(self, name: Name) -> pd.Series:
        if name in self:
            return self.frame[self._own_name(name)]
        if self.partial:
            self.note(f"Column {name!r} is absent, so everyone was scored without it.")
            return pd.Series(np.nan, self.frame.index)
        if self.scoring:
            raise DataError(
                f"Column {name!r} is not in {self.title}. Add it, or pass partial=True to score without it."
            )
        names = [str(column) for column in self.frame.columns]
        near = difflib.get_close_matches(str(name).casefold(), [text.casefold() for text in names], 1)
        hint = [f"Did you mean {text!r}?" for text in names if [text.casefold()] == near]
        raise DataError(
            f"Column {name!r} is not in {self.title}. {hint[0] if hint else f'It has {some(names, 8)}.'}"
        )


def _spelling(name: Name) -> str:
    return re.sub(r"[\s_.]+", " ", str(name)).strip().casefold()
