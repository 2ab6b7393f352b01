"""A workbook's sheet as a grid of text."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.cells import FORMULA, SPREADSHEET_ERRORS, code_text
from bayesseg.data.files.grid import tables_of
from bayesseg.data.files.header import HEAD_ROWS, Header, Row
from bayesseg.data.files.notes import warn


class Sheet:
    separator = ","  # numbers are written out with a point, as between commas

    def __init__(self, path: Path, sheet: str | int | None, last_header_line: int) -> None:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = _choose(book, sheet)
        self._first_line = chosen.start[0] + 1 if chosen.start else 1
        self._values: list[Any] = chosen.to_python(preserve_errors=True)
        rows: Iterator[tuple[int, Any]] = enumerate(self._values, self._first_line)
        filled = (Row(line, line, list(map(_cell_text, values))) for line, values in rows)
        self.head = list(islice((row for row in filled if row.filled), HEAD_ROWS + last_header_line))
        self._dates: list[str] = []

    def tables(self, header: Header, *, whole: bool) -> Iterator[pa.Table]:
        body = self._values[header.rows[-1].line - self._first_line + 1 :]
        self._dates = [
            name
            for position, name in enumerate(header.names)
            if name and any(isinstance(row[position], datetime.date) for row in body[:HEAD_ROWS])
        ]
        return tables_of(list(map(_cell_text, row)) for row in body)

    def restore_dates(self, frame: pd.DataFrame) -> pd.DataFrame:
        for name in self._dates:
            with suppress(ValueError):  # dates mixed with words stay text
                frame[name] = pd.to_datetime(frame[name], format="ISO8601")
        return frame


def _cell_text(value: object) -> str:
    if isinstance(value, CellError):
        return value.value if value.value in SPREADSHEET_ERRORS else "#N/A"
    return _value_text(value)


@lru_cache(maxsize=4096, typed=True)
def _value_text(value: Any) -> str:
    """A value as `write` would put it in a CSV file, so that an apostrophe of the user's own survives."""
    text = code_text(value)
    return f"'{text}" if text[:1] == "'" and re.match(FORMULA, text) else text


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        unpacked = sum(part.file_size for part in parts)
        check(unpacked, limits.WORKBOOK_BYTES, "Bytes in the unpacked workbook", "Save the sheet as CSV.")
        for part in parts:
            with archive.open(part) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if corner:
                width = reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0)
                remedy = "Delete stray cells far from the table, or save the sheet as CSV."
                check(width * int(corner[2]), limits.SHEET_CELLS, "Cells in a sheet's used range", remedy)


def _choose(book: Any, sheet: str | int | None) -> CalamineSheet:
    names = book.sheet_names
    if sheet is not None:
        if sheet not in names and sheet not in range(len(names)):
            raise DataError(f"There is no sheet {sheet!r}. Pass one of {some(names, 20)} as sheet=.")
        return book.get_sheet_by_name(
            sheet if isinstance(sheet, str) else names[sheet], load_merged_cells=False
        )
    visible = (
        book.get_sheet_by_name(entry.name, load_merged_cells=False)
        for entry in book.sheets_metadata
        if entry.visible == SheetVisibleEnum.Visible and entry.typ == SheetTypeEnum.WorkSheet
    )
    filled = [found for found in visible if found.height]
    if not filled:
        raise DataError(f"The visible sheets are empty. Pass one of {some(names, 20)} as sheet=.")
    first = next((found for found in filled if found.width > 1), filled[0])  # one column is a page of notes
    others = [found for found in filled if found is not first]
    if any(other.height * other.width >= first.height * first.width for other in others):
        raise DataError(f"The answers could be in any of {some((s.name for s in filled), 20)}. Pass sheet=.")
    if others:
        warn(
            f"Read the sheet {first.name!r} and left out {some(s.name for s in others)}. Choose with sheet=."
        )
    return first
