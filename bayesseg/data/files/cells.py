"""From columns of cell text to typed columns: missing tokens, decimal marks, and ids that stay as written."""

import enum
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some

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
    """One column of text.

    Two short cuts keep large files fast. Bare numbers are recognised from their bytes, with nothing to trim
    or look up. And as answers repeat, other columns are reduced to their distinct values where these are few.
    """

    def __init__(self, column: pa.ChunkedArray) -> None:
        self._positions: np.ndarray | None = None
        self._numbers: np.ndarray | None = None
        column = column.cast(pa.large_string()) if column.get_total_buffer_size() >= 2**30 else column
        if len(column) > _PROBE and _worth_reducing(column[:_PROBE]):
            encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
            self._written, self._positions = encoded.dictionary, encoded.indices.to_numpy()
            self._column = column
        else:
            self._written = column.combine_chunks()
        offsets, data = _buffers(self._written)
        self._bare = _within(data, "0", "9") or (
            _within(data, ",", "9") and not (data[offsets[:-1][np.diff(offsets) == 1]] == ord(".")).any()
        )
        if self._bare:
            self._trimmed, self._gaps = self._written, offsets[1:] == offsets[:-1]
            count = len(self._gaps) - np.count_nonzero(self._gaps)
            if count == len(data):
                offsets = np.arange(count + 1, dtype=offsets.dtype)
            elif count < len(self._gaps):
                offsets = np.append(offsets[:-1][~self._gaps], offsets[-1])
            self._filled = _from_buffers(self._written.type, offsets, data)
        else:
            self._trimmed = pc.utf8_trim(self._written, " \t\r\n\0\u00a0")
            if not _within(data, "\0", "\x7f"):
                self._trimmed = _normalised(self._trimmed)
            self._gaps = self._among(("", *SPREADSHEET_ERRORS, *MISSING_AMONG_NUMBERS))
            self._filled = self._trimmed.filter(~self._gaps)
        self.traits = self._examine() | (Trait.GAP if self._gaps.any() else Trait(0))

    def __len__(self) -> int:
        return len(self._written if self._positions is None else self._positions)

    def _among(self, tokens: Iterable[str]) -> np.ndarray:
        found = pc.is_in(self._trimmed, pa.array([*tokens, None], self._trimmed.type))
        return found.to_numpy(zero_copy_only=False)

    def _examine(self) -> Trait:
        filled = self._filled
        offsets, data = _buffers(filled)
        traits = Trait.NOT_BOOLEAN if len(filled) else Trait(0)
        digits = _within(data, "0", "9")
        if digits and len(data) == len(filled):
            self._numbers = data - ord("0")
            return traits
        if digits or _all_match(filled, r"[+-]?[0-9]+"):
            self._numbers = filled.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
            padded = ((data.take(offsets[:-1]) == ord("0")) & (np.diff(offsets) > 1)).any()
            too_long = max(self._numbers.max(), -self._numbers.min()) >= 2**53
            return traits | Trait.IDENTIFIER if padded or too_long else traits
        traits |= Trait.NOT_WHOLE
        self._numbers = _floats(filled) if _all_match(filled[:_PROBE], WITH_POINT) else None
        if self._numbers is None:
            traits |= Trait.NOT_POINT
            if self._bare and not (data == ord(".")).any():
                self._numbers = _floats(
                    _from_buffers(filled.type, offsets, np.where(data == ord(","), np.uint8(ord(".")), data))
                )
            elif _all_match(filled, _WITH_COMMA):
                self._numbers = _comma_floats(filled)
            traits |= Trait.NOT_COMMA if self._numbers is None else Trait(0)
        elif not _all_match(filled, _WITH_COMMA):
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
        if self._bare:
            tokens = ["NA"] if self._written.null_count else []
        else:
            tokens = sorted(set(self._trimmed.filter(gaps).unique().fill_null("NA").to_pylist()) - {""})
        if kind == "text":
            return self._text(self._trimmed, gaps), tokens
        filled: Any = self._numbers
        if kind in ("bool", "boolean"):
            filled = pc.equal(pc.ascii_lower(self._filled), "true").to_numpy(zero_copy_only=False)
        elif kind == "comma" and Trait.NOT_WHOLE in self.traits and Trait.NOT_POINT not in self.traits:
            filled = _comma_floats(self._filled)  # its points group thousands after all
        if Trait.GAP in self.traits:
            values = np.full(len(gaps), np.nan)
            values[~gaps] = filled
        else:
            values = filled.astype(kind if kind in ("int64", "bool") else float, copy=False)
        values = values if self._positions is None else values.take(self._positions)
        return pd.array(values, dtype="boolean") if kind == "boolean" else values, tokens

    def _text(self, values: pa.Array, gaps: Any) -> Any:
        values = pc.if_else(gaps, None, values.cast(pa.large_string()))
        if pc.any(pc.starts_with(values, "'")).as_py():
            values = pc.replace_substring_regex(values, f"^'({FORMULA})", r"\1")
        if self._positions is None:
            return pd.array(values, dtype="str")
        if not pc.all(pc.equal(values, self._written), min_count=0).as_py():
            return pd.array(values.take(self._positions), dtype="str")
        # No text has changed, so marking the gaps is enough, and several times faster than gathering.
        column = self._column.cast(pa.large_string()).combine_chunks()
        valid = pa.array(values.is_valid().to_numpy(zero_copy_only=False).take(self._positions))
        buffers = [valid.buffers()[1], *column.buffers()[1:]]
        return pd.array(pa.Array.from_buffers(column.type, len(column), buffers), dtype="str")


def _worth_reducing(probe: pa.ChunkedArray) -> bool:
    distinct = probe.unique()
    return len(distinct) < len(probe) / 2 and not _within(_buffers(distinct)[1], "0", "9")


def _normalised(text: pa.Array) -> pa.Array:
    """Accents in one piece, which macOS stores in two, and full-width numbers in plain digits."""
    odd = pc.match_substring_regex(text, r"[\pM\x{1100}-\x{11ff}]|^[\x{ff0b}-\x{ff19}]+$").fill_null(False)
    plain = [
        unicodedata.normalize("NFKC" if cell[-1].isdigit() and not is_wording(cell) else "NFC", cell)
        for cell in text.filter(odd).to_pylist()
    ]
    return pc.replace_with_mask(text, odd, pa.array(plain, text.type)) if plain else text


def _buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell starts in the bytes of all cells, with their end last; and those bytes."""
    _, starts, data = text.buffers()
    offsets = np.frombuffer(starts, np.int32 if text.type == pa.string() else np.int64)
    offsets = offsets[text.offset : text.offset + len(text) + 1]
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0] if offsets[0] else offsets, content


def _from_buffers(kind: pa.DataType, offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(kind, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def _within(data: np.ndarray, low: str, high: str) -> bool:
    return not len(data) or bool(data.min() >= ord(low) and data.max() <= ord(high))


def _floats(text: pa.Array) -> np.ndarray | None:
    try:
        text[:_PROBE].cast(pa.float64())  # Arrow is slow to fail on a whole column
        return np.frombuffer(text.cast(pa.float64()).buffers()[1], float, len(text))  # writable, uncopied
    except pa.ArrowInvalid:
        return None


def _comma_floats(text: pa.Array) -> np.ndarray | None:
    return _floats(pc.replace_substring(pc.replace_substring_regex(text, _GROUPING, ""), ",", "."))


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
