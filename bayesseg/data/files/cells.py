"""From columns of cell text to typed columns: missing tokens, decimal marks, and ids that stay as written."""

import enum
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesseg.data.errors import DataError, some

# A bare NA arrives as a null, because the parser alone can tell it from a quoted "NA".
SPREADSHEET_ERRORS = ("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NV")
MISSING_AMONG_NUMBERS = (".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>")
# What a spreadsheet would run as a formula. Writers put an apostrophe before it, and readers take that off.
FORMULA = r"'*[=+\-@\t\r]"

WITH_POINT = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[Ii]nf(?:inity)?)"
_GROUPING = "[. \u00a0\u202f]"
_WITH_COMMA = (
    rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{_GROUPING}[0-9]{{3}})+)(?:,[0-9]+)?|,[0-9]+)"
    r"(?:[eE][+-]?[0-9]+)?"
)
_EITHER = r"[+-]?(?:[0-9]+|[1-9][0-9]{0,2}[.,][0-9]{3})"  # 1.234 and 1,234 are numbers under both marks
_PROBE = 512


class Trait(enum.Flag):
    """What some cell of a column shows. A whole file's traits are the union of its chunks'."""

    NOT_POINT = enum.auto()  # no number, if the decimal mark is a point
    NOT_COMMA = enum.auto()
    NOT_WHOLE = enum.auto()
    NOT_BOOLEAN = enum.auto()
    CLEAR_MARK = enum.auto()  # its mark cannot be a thousands separator
    IDENTIFIER = enum.auto()  # digits that a number would not give back
    GAP = enum.auto()


_WORDS = Trait.NOT_POINT | Trait.NOT_COMMA


class Cells:
    """One column of text. Answers repeat, so the work is done on the distinct values where they are few."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self._positions: np.ndarray | None = None
        if len(column) > _PROBE and len(pc.unique(column[:_PROBE])) < _PROBE / 2:
            encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
            self._written = encoded.dictionary.cast(pa.large_string())
            compact = np.min_scalar_type(len(self._written))
            self._positions = encoded.indices.to_numpy().astype(compact)
        else:
            self._written = column.cast(pa.large_string()).combine_chunks()
        self._trimmed = pc.utf8_trim(self._written, " \t\r\n\0\u00a0")
        self._numbers: np.ndarray | None = None
        self._gaps = self._among(("", *SPREADSHEET_ERRORS, *MISSING_AMONG_NUMBERS))
        self._filled = self._trimmed.filter(~self._gaps) if self._gaps.any() else self._trimmed
        self.traits = self._examine() | (Trait.GAP if self._gaps.any() else Trait(0))

    def _among(self, tokens: Iterable[str]) -> np.ndarray:
        found = pc.is_in(self._trimmed, pa.array([*tokens, None], pa.large_string()))
        return found.to_numpy(zero_copy_only=False)

    def _examine(self) -> Trait:
        filled = self._filled
        if not len(filled):
            return Trait(0)
        traits = Trait.NOT_BOOLEAN
        if pc.all(pc.ascii_is_decimal(filled)).as_py() or _all_match(filled, r"[+-]?[0-9]+"):
            self._numbers = filled.cast(pa.float64()).to_numpy()
            if np.abs(self._numbers).max() >= 2**53:
                traits |= Trait.IDENTIFIER
            # In sorting order, exactly the texts that start with a zero and another digit.
            if pc.any(pc.and_(pc.greater_equal(filled, "00"), pc.less(filled, "0:"))).as_py():
                traits |= Trait.IDENTIFIER
            return traits
        traits |= Trait.NOT_WHOLE
        if _all_match(filled[:_PROBE], WITH_POINT):
            with suppress(pa.ArrowInvalid):
                self._numbers = filled.cast(pa.float64()).to_numpy()
        if self._numbers is None:
            traits |= Trait.NOT_POINT
        if not _all_match(filled, _WITH_COMMA):
            traits |= Trait.NOT_COMMA
        if not _all_match(filled, _EITHER):
            traits |= Trait.CLEAR_MARK
        return traits ^ Trait.NOT_BOOLEAN if _all_match(filled, "(?i:true|false)") else traits

    def convert(self, kind: str) -> tuple[Any, list[str]]:
        """The column as one of the kinds of `choose_kinds`, and the tokens that were read as missing."""
        if kind == "verbatim":
            written = self._written.fill_null("NA")
            return self._text(written, pc.equal(written, "")), []
        gaps = self._among(("", *SPREADSHEET_ERRORS)) if kind == "text" else self._gaps
        tokens = sorted(set(pc.unique(self._trimmed.filter(gaps)).fill_null("NA").to_pylist()) - {""})
        if kind == "text":
            return self._text(self._trimmed, gaps), tokens
        if kind in ("bool", "boolean"):
            filled = pc.equal(pc.ascii_lower(self._filled), "true").to_numpy(zero_copy_only=False)
        elif kind == "comma":
            plain = self._filled
            if not _all_match(plain, "[-0-9,]*"):
                plain = pc.replace_substring_regex(plain, _GROUPING, "")
            filled = pc.replace_substring(plain, ",", ".").cast(pa.float64()).to_numpy()
        else:
            filled = np.empty(0) if self._numbers is None else self._numbers
        values = np.full(len(gaps), np.nan)
        values[~gaps] = filled
        values = values.astype(kind if kind in ("int64", "bool") else float, copy=False)
        values = values if self._positions is None else values[self._positions]
        return pd.array(values, dtype="boolean") if kind == "boolean" else values, tokens

    def _text(self, values: pa.Array, gaps: Any) -> Any:
        values = pc.if_else(gaps, None, values)
        if pc.any(pc.starts_with(values, "'")).as_py():
            values = pc.replace_substring_regex(values, f"^'({FORMULA})", r"\1")
        return pd.array(values if self._positions is None else values.take(self._positions), dtype="str")


def _all_match(values: pa.Array, pattern: str) -> bool:
    # Most columns that fail do so at once.
    parts = (values[:_PROBE], values[_PROBE:])
    return all(pc.all(pc.match_substring_regex(v, f"^(?:{pattern})$")).as_py() for v in parts if len(v))


def choose_kinds(traits: dict[str, Trait], decimal: str | None, separator: str) -> dict[str, str]:
    """How to read each column: text, bool, boolean (with gaps), int64, or floats with a point or a comma.

    A column whose every mark could also group thousands follows the file's other columns.
    """
    shown = {
        "," if Trait.NOT_POINT in seen else "."
        for seen in traits.values()
        if Trait.CLEAR_MARK in seen and _WORDS not in seen and Trait.IDENTIFIER not in seen
    }
    usual = decimal or (next(iter(shown)) if len(shown) == 1 else None)
    kinds, unclear = {}, []
    for name, seen in traits.items():
        if Trait.NOT_WHOLE in seen and Trait.NOT_BOOLEAN not in seen:
            kinds[name] = "boolean" if Trait.GAP in seen else "bool"
        elif _WORDS in seen or Trait.IDENTIFIER in seen:
            kinds[name] = "text"
        elif Trait.NOT_WHOLE not in seen:
            kinds[name] = "point" if Trait.GAP in seen else "int64"
        elif Trait.NOT_POINT in seen:
            certain = Trait.CLEAR_MARK in seen or usual == "," or (separator == ";" and not usual)
            kinds[name] = "comma" if certain and decimal != "." else "text"
        elif Trait.CLEAR_MARK in seen:
            kinds[name] = "point"
        else:
            kinds[name] = "comma" if usual == "," else "point"
            if not usual and (separator == ";" or shown):
                unclear.append(name)
    if unclear:
        raise DataError(
            f"In {some(unclear)}, a value such as 1.234 could have a decimal point or a thousands point. "
            "Say which mark the file uses for decimals, with decimal='.' or decimal=','."
        )
    return kinds


def number_in(cell: str | None) -> float:
    """One cell as a number under either decimal mark, or NaN. Only for recognising a file's layout."""
    cell = (cell or "").strip()
    if re.fullmatch(WITH_POINT, cell):
        return float(cell)
    if re.fullmatch(_WITH_COMMA, cell):
        return float(re.sub(_GROUPING, "", cell).replace(",", "."))
    return np.nan


def is_wording(cell: str | None) -> bool:
    """Whether a cell holds words, and not a number, an amount, a date in digits or a missing token."""
    cell = (cell or "").strip()
    if cell in SPREADSHEET_ERRORS or cell in MISSING_AMONG_NUMBERS:
        return False
    return any(map(str.isalpha, cell)) and not re.fullmatch(WITH_POINT, cell)


def code_text(value: Any) -> str:
    """A value as a file would show it: ``7.0`` is ``"7"``."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return str(int(value) if whole else value)
