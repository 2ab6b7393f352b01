"""A workbook's sheet as tables of text."""

import datetime
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import batched, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.notice import Notice, issue
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.cells import FORMULA, code_text
from bayesseg.data.files.header import HEAD_ROWS, FileHeader, HeadRow
from bayesseg.data.vocabulary import BARE_MISSING, SPREADSHEET_ERRORS

# Rows are turned into text this many at a time, so that the sheet is never held twice as Python objects.
_ROWS_AT_ONCE = 10_000
# A sheet declares its used range, such as A1:AD5000, within this many bytes of its start.
_SHEET_START_BYTES = 4096
_USED_RANGE = re.compile(rb'<dimension ref="\w+:(?P<column>[A-Z]+)(?P<row>\d+)"')
# Answers repeat, so the texts of this many values are remembered.
_REMEMBERED_VALUES = 4096
_SHEETS_LISTED = 20
_MARKED_DIGITS = re.compile(r"\d[.,]|[.,]\d")


class WorkbookSheet:
    """One sheet of a workbook as a `TextSource`.

    Parameters
    ----------
    path : Path
        The workbook.
    sheet : str, int or None
        The sheet that the user chose, by name or by position from 0.
    last_header_line : int
        The last line that the user named as part of the header, or 0. The head reaches beyond it.
    """

    separator = ","  # numbers are written out with a point, as between commas
    quotes_text = False

    def __init__(self, path: Path, sheet: str | int | None, last_header_line: int) -> None:
        _check_archive(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = _sheet_of_answers(book) if sheet is None else _sheet_called(book, sheet)
        self._first_line = chosen.start[0] + 1 if chosen.start else 1
        self._values: Sequence[Sequence[object]] = chosen.to_python(preserve_errors=True)
        self._date_columns: list[str] = []
        self._duration_columns: list[str] = []
        numbered: Iterator[tuple[int, Sequence[object]]] = enumerate(self._values, self._first_line)
        rows = (HeadRow(line, line, list(map(_cell_text, values))) for line, values in numbered)
        self.head = list(islice((row for row in rows if row.filled), HEAD_ROWS + last_header_line))

    def tables(self, header: FileHeader, *, whole: bool) -> Iterator[pa.Table]:
        """Yield the rows below the header, and remember which columns hold dates."""
        body = self._body(header)
        self._date_columns = _columns_with(datetime.date, header, body)
        self._duration_columns = _columns_with(datetime.timedelta, header, body)
        for rows in batched(body, _ROWS_AT_ONCE):
            columns = {}
            for position, values in enumerate(zip(*rows, strict=True)):
                texts = pa.array(list(map(_cell_text, values)), pa.string())
                columns[str(position)] = pc.if_else(pc.equal(texts, BARE_MISSING), None, texts)
            yield pa.table(columns)

    def stores_numbers(self, header: FileHeader, name: str) -> bool:
        """Whether every cell with a point or a comma is a number, and no text whose mark could be either."""
        position = header.names.index(name)
        cells = (row[position] for row in self._body(header))
        return not any(isinstance(cell, str) and _MARKED_DIGITS.search(cell) for cell in cells)

    def _body(self, header: FileHeader) -> Sequence[Sequence[object]]:
        return self._values[header.rows[-1].line - self._first_line + 1 :] if header.rows else self._values

    def restore_dates(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Turn the columns that held dates or durations from text back into those."""
        for name in self._date_columns:
            with suppress(ValueError):  # dates mixed with words stay text
                frame[name] = pd.to_datetime(frame[name], format="ISO8601")
        for name in self._duration_columns:
            with suppress(ValueError):
                frame[name] = pd.to_timedelta(frame[name])
        return frame


def _columns_with(kind: type, header: FileHeader, body: Sequence[Sequence[object]]) -> list[str]:
    return [
        name
        for position, name in enumerate(header.names)
        if name and any(isinstance(row[position], kind) for row in body[:HEAD_ROWS])
    ]


def _cell_text(value: object) -> str:
    if isinstance(value, CellError):
        return value.value if value.value in SPREADSHEET_ERRORS else "#N/A"
    return _value_text(value)


@lru_cache(maxsize=_REMEMBERED_VALUES, typed=True)
def _value_text(value: object) -> str:
    """Return a value as `write` would put it in a CSV file, so that the user's own apostrophe survives."""
    text = code_text(value)
    return f"'{text}" if text[:1] == "'" and re.match(FORMULA, text) else text


def _check_archive(path: Path) -> None:
    """Refuse a zipped workbook that is damaged, or too large by what it declares before it is unpacked."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        unpacked = sum(part.file_size for part in parts)
        check(unpacked, limits.WORKBOOK_BYTES, "Bytes in the unpacked workbook", "Save the sheet as CSV.")
        for part in parts:
            with archive.open(part) as file:
                corner = _USED_RANGE.search(file.read(_SHEET_START_BYTES))
            if corner:
                cells = _column_number(corner["column"]) * int(corner["row"])
                remedy = "Delete stray cells far from the table, or save the sheet as CSV."
                check(cells, limits.SHEET_CELLS, "Cells in a sheet's used range", remedy)
        # The parser stops reading a part before its end, and so never sees that the checksum is wrong.
        if damaged := archive.testzip():
            raise DataError(
                f"The workbook is damaged: {damaged} fails its checksum. Copy or export it again."
            )


def _column_number(letters: bytes) -> int:
    """Return 1 for column A, and 27 for column AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _sheet_called(book: CalamineWorkbook, sheet: str | int) -> CalamineSheet:
    names = book.sheet_names
    if sheet not in names and sheet not in range(len(names)):
        raise DataError(
            f"There is no sheet {sheet!r}. Pass one of {some(names, _SHEETS_LISTED)} as {keyword('sheet')}."
        )
    name = sheet if isinstance(sheet, str) else names[sheet]
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _sheet_of_answers(book: CalamineWorkbook) -> CalamineSheet:
    """Return the first visible sheet with several columns, provided that it is the largest."""
    visible = (
        book.get_sheet_by_name(entry.name, load_merged_cells=False)
        for entry in book.sheets_metadata
        if entry.visible == SheetVisibleEnum.Visible and entry.typ == SheetTypeEnum.WorkSheet
    )
    filled = [sheet for sheet in visible if sheet.height]
    if not filled:
        names = some(book.sheet_names, _SHEETS_LISTED)
        raise DataError(f"The visible sheets are empty. Pass one of {names} as {keyword('sheet')}.")
    first = next((sheet for sheet in filled if sheet.width > 1), filled[0])  # one column is a page of notes
    others = [sheet for sheet in filled if sheet is not first]
    if any(other.height * other.width >= first.height * first.width for other in others):
        names = some((sheet.name for sheet in filled), _SHEETS_LISTED)
        raise DataError(f"The answers could be in any of {names}. Pass {keyword('sheet')}.")
    if others:
        names = some(sheet.name for sheet in others)
        text = f"Read the sheet {first.name!r} and left out {names}. Choose with {keyword('sheet')}."
        issue([Notice("sheets_left_out", text, severity="info")])
    return first
