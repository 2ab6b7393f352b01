"""From columns of cell text to typed columns: gaps, booleans, numbers, and ids that stay as written."""

import enum
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.numbers import (
    EXACT_INTEGERS,
    PROBE_CELLS,
    Notation,
    WrittenNumbers,
    decimal_mark,
    number_in,
)
from bayesseg.data.vocabulary import BARE_MISSING, MISSING_AMONG_NUMBERS, SPREADSHEET_ERRORS, is_no, is_yes

# What a spreadsheet would run as a formula. Writers put an apostrophe before it, and readers take that off.
FORMULA = r"'*[=+\-@\t\r]"

# Missing in every column: a spreadsheet's errors, and the nulls of a database.
_ALWAYS_MISSING = (*SPREADSHEET_ERRORS, "NULL", "\\N")
# A region's or a country's code, such as EMEA or DE.
_CODE = re.compile("[A-Z]{2,5}")
# The shortest telephone number with its plus sign and country code.
_SHORTEST_TELEPHONE = 8
# What an id may hold and a number would lose: +44, 19E1, 01.5 and 1.10.
_MORE_THAN_A_NUMBER = r"^\+|^[0-9]+[eE][0-9]+$|^0[0-9]|\.[0-9]*0$"

_PADDING = " \t\r\n\0\u00a0"
_NORMAL_FORMS: dict[str, Literal["NFC", "NFKC"]] = {
    r"[\pM\x{1100}-\x{11ff}]": "NFC",  # accents, and the parts of Korean syllables
    r"^[\x{ff0b}-\x{ff19}]+$": "NFKC",  # full-width numbers
}


class CellType(enum.Enum):
    """How the cells of a column are converted."""

    VERBATIM = enum.auto()  # text exactly as written
    TEXT = enum.auto()  # text without padding and missing tokens
    CODES = enum.auto()  # the same, but with NA as an answer
    BOOLEAN = enum.auto()
    NULLABLE_BOOLEAN = enum.auto()
    INTEGER = enum.auto()
    DECIMAL_POINT = enum.auto()
    DECIMAL_COMMA = enum.auto()


@dataclass(frozen=True)
class CellTraits:
    """What the cells of a column show. The traits of a file's chunks are joined with ``|``.

    Attributes
    ----------
    notation : Notation
        How the cells are written, taken as numbers.
    has_gaps : bool
        Whether a cell is blank or holds a missing token.
    only_booleans : bool
        Whether every filled cell is true or false.
    has_identifiers : bool
        Whether a cell holds digits that a number would not give back, such as ``007``.
    only_codes : bool
        Whether every filled cell is a short code in capitals.
    """

    notation: Notation
    has_gaps: bool
    only_booleans: bool
    has_identifiers: bool
    only_codes: bool

    def __or__(self, other: Self) -> "CellTraits":
        return CellTraits(
            self.notation | other.notation,
            self.has_gaps or other.has_gaps,
            self.only_booleans and other.only_booleans,
            self.has_identifiers or other.has_identifiers,
            self.only_codes and other.only_codes,
        )

    @property
    def is_text(self) -> bool:
        """Whether the column holds words or ids, and neither numbers nor booleans."""
        return self.has_identifiers or not (self.notation.marks or self.only_booleans)

    @property
    def is_settled(self) -> bool:
        """Whether the column is plain text, whatever further cells may show."""
        return self.is_text and not self.only_codes


class ConvertedCells(NamedTuple):
    """A typed column, and the tokens in it that were read as missing."""

    values: Array | ExtensionArray
    missing_tokens: list[str]


class CellColumn:
    """One column of cell text, in which a null stands for `BARE_MISSING`.

    Two short cuts keep large files fast. Cells that are all numbers as they stand need no tidying. And as
    answers repeat, other columns are reduced to their distinct texts where these are few.

    Parameters
    ----------
    may_be_ids : bool
        Whether the cells may name something, so that ``1.10`` is not ``1.1``.

    Attributes
    ----------
    traits : CellTraits
        What the cells show, from which `choose_types` decides how to convert them.
    """

    def __init__(self, cells: pa.ChunkedArray, *, may_be_ids: bool = False) -> None:
        self._may_be_ids = may_be_ids
        self._cells = cells
        # `_written` is the cells themselves, or their distinct texts, to which `_positions` then points.
        self._written = cells
        self._positions: pa.Array | None = None
        if _is_repetitive(cells):
            encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
            self._written = pa.chunked_array([encoded.dictionary])
            self._positions = encoded.indices

        self._tidy: pa.ChunkedArray | None = None
        self._numbers = WrittenNumbers(self._written)
        if not self._numbers.notation.marks:
            self._tidy = _tidied(self._written)
            self._numbers = WrittenNumbers(_without(self._tidy, _ALWAYS_MISSING + MISSING_AMONG_NUMBERS))
        self._filled = self._numbers.texts
        self.traits = self._find_traits()

    def __len__(self) -> int:
        return len(self._cells)

    def _find_traits(self) -> CellTraits:
        notation = self._numbers.notation
        is_empty = self._filled.null_count == len(self._filled)
        return CellTraits(
            notation,
            has_gaps=self._filled.null_count > 0,
            only_booleans=is_empty or (not notation.marks and self._are_booleans()),
            has_identifiers=not is_empty and bool(notation.marks) and self._has_identifiers(),
            only_codes=is_empty or (not notation.marks and self._are_codes()),
        )

    def _are_codes(self) -> bool:
        if self._numbers.longest > len("LATAM"):
            return False
        texts = self._filled.unique().drop_null().to_pylist()
        return all(
            _CODE.fullmatch(text) and not (is_yes(text.lower()) or is_no(text.lower())) for text in texts
        )

    def _are_booleans(self) -> bool:
        if self._numbers.longest > len("false"):
            return False
        return set(pc.ascii_lower(self._filled).unique().to_pylist()) <= {"true", "false", None}

    def _has_identifiers(self) -> bool:
        """Whether a whole number has a leading zero, a country code, or more digits than a float keeps."""
        if self._numbers.longest == 1:
            return False
        if self._may_be_ids and pc.any(pc.match_substring_regex(self._filled, _MORE_THAN_A_NUMBER)).as_py():
            # 7.0 is the id 7, after a program has held it as a float.
            return not pc.all(pc.match_substring_regex(self._filled, r"^(0|[1-9][0-9]*)\.0$")).as_py()
        if Notation.NOT_WHOLE in self._numbers.notation:
            return False
        if self._numbers.longest >= _SHORTEST_TELEPHONE and pc.any(pc.starts_with(self._filled, "+")).as_py():
            return True
        if pc.any(pc.not_equal(self._filled.filter(pc.starts_with(self._filled, "0")), "0")).as_py():
            return True
        extremes = pc.min_max(self._numbers.numbers(".")).as_py()
        return max(extremes["max"], -extremes["min"]) >= EXACT_INTEGERS

    def convert(self, cell_type: CellType) -> ConvertedCells:
        """Convert the cells to a type that `choose_types` chose for them, or to text."""
        if cell_type is CellType.VERBATIM:
            return ConvertedCells(self._as_text(_without(self._written.fill_null(BARE_MISSING), [""])), [])
        if cell_type in (CellType.TEXT, CellType.CODES):
            tidy = _tidied(self._written) if self._tidy is None else self._tidy
            if cell_type is CellType.CODES:
                tidy = tidy.fill_null(BARE_MISSING)
            texts = _without(tidy, ("", *_ALWAYS_MISSING))
            return ConvertedCells(self._as_text(texts), self._missing_tokens(texts))

        values: Array | ExtensionArray
        if cell_type in (CellType.BOOLEAN, CellType.NULLABLE_BOOLEAN):
            truths = pc.equal(pc.ascii_lower(self._filled), "true")
            values = self._for_each_cell(
                truths, pa.bool_() if cell_type is CellType.BOOLEAN else pa.float64()
            )
            if cell_type is CellType.NULLABLE_BOOLEAN:
                values = pd.array(values, dtype="boolean")
        else:
            numbers = self._numbers.numbers("," if cell_type is CellType.DECIMAL_COMMA else ".")
            values = self._for_each_cell(
                numbers, pa.int64() if cell_type is CellType.INTEGER else pa.float64()
            )
        return ConvertedCells(values, self._missing_tokens(self._filled))

    def _missing_tokens(self, kept: pa.ChunkedArray) -> list[str]:
        """List the texts, other than blanks, that are nulls in `kept`."""
        if self._tidy is None:
            return [BARE_MISSING] if self._written.null_count else []
        tokens = self._tidy.filter(kept.is_null()).unique().fill_null(BARE_MISSING)
        return sorted(set(tokens.to_pylist()) - {""})

    def _for_each_cell(self, numbers: pa.ChunkedArray, final_type: pa.DataType) -> Array:
        """Return a writable array with an entry for each cell, from one with an entry for each written text."""
        values = numbers.cast(final_type)
        if self._positions is not None:
            values = values.take(self._positions)
        # Arrow lends a lone chunk read-only, and NumPy would copy it to fresh pages. Given a second chunk,
        # Arrow makes the copy itself, several times faster, in memory that its pool already holds.
        chunks = pa.chunked_array([*values.chunks, pa.array([], final_type)])
        return np.require(chunks.to_numpy(), requirements="W")

    def _as_text(self, texts: pa.ChunkedArray) -> ExtensionArray:
        """Return a text for each cell, from one for each written text, without guards against formulas."""
        if pc.any(pc.starts_with(texts, "'")).as_py():
            texts = pc.replace_substring_regex(texts, f"^'({FORMULA})", r"\1")
        if self._positions is None:
            return pd.array(texts, dtype="str")
        if not pc.all(pc.equal(texts, self._written), min_count=0).as_py():
            return pd.array(texts.cast(pa.large_string()).take(self._positions), dtype="str")
        # No text has changed, so marking the gaps is enough, and several times faster than gathering.
        cells = self._cells
        for gap in pc.indices_nonzero(texts.is_null()).cast(self._positions.type):
            cells = pc.if_else(pc.not_equal(self._positions, gap), cells, pa.scalar(None, cells.type))
        return pd.array(cells, dtype="str")


def _is_repetitive(cells: pa.ChunkedArray) -> bool:
    """Whether a column is faster read through its distinct texts. Bare digits are as fast as they are."""
    if len(cells) <= PROBE_CELLS:
        return False
    distinct = cells[:PROBE_CELLS].unique()
    if len(distinct) >= PROBE_CELLS / 2:
        return False
    return not all(text.isdecimal() for text in distinct.to_pylist() if text)


def _without(texts: pa.ChunkedArray, tokens: Iterable[str]) -> pa.ChunkedArray:
    """Put nulls in the place of these tokens."""
    return pc.if_else(pc.invert(pc.is_in(texts, pa.array(tokens, texts.type))), texts, None)


def _tidied(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim the texts, join the accents that macOS stores in two pieces, and narrow full-width numbers."""
    texts = pc.utf8_trim(texts, _PADDING)
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    for pattern, form in _NORMAL_FORMS.items():
        unusual = pc.match_substring_regex(texts, pattern).fill_null(False).combine_chunks()
        if unusual.true_count:
            normal = [unicodedata.normalize(form, text) for text in texts.filter(unusual).to_pylist()]
            texts = pc.replace_with_mask(texts, unusual, pa.array(normal, texts.type))
    return texts


def choose_types(
    traits: Mapping[str, CellTraits], decimal: str | None, separator: str, *, lists_with_commas: bool = False
) -> dict[str, CellType]:
    """Decide how to convert each column of a file.

    Parameters
    ----------
    traits : mapping of str to CellTraits
        What each column shows over the whole file.
    decimal : {".", ","} or None
        The decimal mark that the user stated. Without one, a column whose mark is ambiguous follows the
        file's other columns.
    separator : str
        The file's field separator, which hints at its decimal mark.
    lists_with_commas : bool
        Whether the exporting program is known to write decimals with a point, and ticks with commas.
    """
    shown = {"."} if lists_with_commas else _marks_shown(traits.values())
    known = decimal
    # Between commas, a quoted "1,3" is as likely a list of ticks as a number: it raises doubt, and settles nothing.
    if not known and len(shown) == 1 and shown != {separator}:
        (known,) = shown
    points_between_commas = separator == "," and "." in shown

    types = {}
    unclear = []
    for name, column in traits.items():
        notation = column.notation
        mark = decimal_mark(notation, known, separator)
        is_in_doubt = notation.is_ambiguous and not known and bool(shown) and not points_between_commas
        if column.only_booleans and Notation.NOT_WHOLE in notation:
            types[name] = CellType.NULLABLE_BOOLEAN if column.has_gaps else CellType.BOOLEAN
        elif column.has_identifiers or not notation.marks:
            types[name] = CellType.TEXT
        elif Notation.NOT_WHOLE not in notation:
            types[name] = CellType.DECIMAL_POINT if column.has_gaps else CellType.INTEGER
        elif mark == ",":
            contradicted = decimal == "." or (separator == "," and not decimal)
            types[name] = CellType.TEXT if contradicted else CellType.DECIMAL_COMMA
        elif _may_be_lists(notation) and decimal != ".":
            has_thousands = known == "." and Notation.SHORT_GROUP in notation and not lists_with_commas
            # A model that needs numbers from the text will ask for the mark.
            types[name] = CellType.DECIMAL_POINT if has_thousands else CellType.TEXT
        elif mark is None and Notation.HAS_COMMA in notation:
            types[name] = CellType.TEXT
        elif mark is None or is_in_doubt:
            unclear.append(name)
        else:
            types[name] = CellType.DECIMAL_POINT
    if unclear:
        raise DataError(
            f"In {some(unclear)}, a value such as 1.234 could have a decimal point or a thousands point. "
            f"Say which mark the file uses for decimals, with {keyword('decimal', '.')} or {keyword('decimal', ',')}."
        )
    return types


def _marks_shown(columns: Iterable[CellTraits]) -> set[str]:
    """Return the decimal marks of the columns that can have only one."""
    return {
        column.notation.marks[0]
        for column in columns
        if len(column.notation.marks) == 1
        and not column.has_identifiers
        and not (column.notation.marks == ["."] and _may_be_lists(column.notation))
    }


def _may_be_lists(notation: Notation) -> bool:
    """Whether a column's only marks are commas. If they are not decimal, ``101,205`` may be two codes."""
    return Notation.HAS_COMMA in notation and Notation.HAS_POINT not in notation


def is_wording(cell: str | None) -> bool:
    """Whether a cell holds words, and not a number, an amount, a date in digits or a missing token."""
    cell = (cell or "").strip()
    if cell in _ALWAYS_MISSING or cell in MISSING_AMONG_NUMBERS:
        return False
    return any(map(str.isalpha, cell)) and math.isnan(number_in(cell))


def code_text(value: object) -> str:
    """Return a value as a file would show it, so that ``7.0`` is ``"7"``."""
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS:
        return str(int(value))
    return str(value)
