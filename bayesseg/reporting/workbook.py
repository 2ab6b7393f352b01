"""A report as an Excel workbook, with a sheet for each table."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bayesseg.base.limits import check
from bayesseg.data.files.limits import EXCEL_ROWS
from bayesseg.data.files.workbooks import new_workbook
from bayesseg.reporting.colours import INK, MUTED, RULE, text_on
from bayesseg.reporting.document import Bullets, Cell, Code, Document, ReportRow, ReportTable
from bayesseg.results.output_kinds import REPORT_SIGNATURE

# A fixed date, so that the same input gives the same bytes.
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)
# The row of the columns' headings, below the title, the note and a gap.
_HEADING_ROW = 3
# In characters: the widest column of a table, and the one column of a list of sentences.
_WIDEST = 70
_WIDEST_LIST = 100
# Excel's default, in points.
_LINE_HEIGHT = 15
# Widths are judged on the first rows only, since there may be a million.
_MEASURED_ROWS = 2000


def write(document: Document, path: Path) -> None:
    tables = list(_tables(document))
    most_rows = EXCEL_ROWS - _HEADING_ROW
    for table in tables:
        check(len(table.rows), most_rows, "Rows in an Excel sheet", "Use fit.write for the respondents.")
    with new_workbook(path, constant_memory=True) as book:
        book.set_properties({"title": document.title, "comments": REPORT_SIGNATURE, "created": _CREATED})
        styles = _Styles(book)
        uses = Counter[str | None]()
        for table in tables:
            uses[table.sheet] += 1
            name = table.sheet if uses[table.sheet] == 1 else f"{table.sheet} {uses[table.sheet]}"
            _Sheet(book.add_worksheet(name), styles, table).write()


def _tables(document: Document) -> Iterator[ReportTable]:
    """The blocks that name a sheet. Sentences and code become tables with no columns."""
    for block in (block for section in document.sections for block in section.blocks):
        if isinstance(block, ReportTable) and block.sheet:
            yield block
        elif isinstance(block, Bullets | Code) and block.sheet:
            texts = block.items if isinstance(block, Bullets) else block.text.split("\n")
            yield ReportTable(
                block.title, "", [], [ReportRow(text, [Cell(None)]) for text in texts], sheet=block.sheet
            )


class _Styles:
    """Each combination of properties as one format."""

    def __init__(self, book: Any) -> None:
        self._book = book
        self._known: dict[tuple[Any, ...], Any] = {}

    def __call__(self, **properties: Any) -> Any:
        key = tuple((name, value) for name, value in properties.items() if value)
        if key not in self._known:
            self._known[key] = self._book.add_format({"valign": "vcenter", **dict(key)})
        return self._known[key]


class _Sheet:
    """Lays one table out on an XlsxWriter worksheet. A `line` is a row of the sheet, and a `place` a column."""

    def __init__(self, sheet: Any, styles: _Styles, table: ReportTable) -> None:
        self.sheet = sheet
        self.style = styles
        self.table = table
        self.widths = _widths(table)
        # Significance letters get a column of their own, so that the figures stay numbers.
        self.places = [1]
        for column in table.columns:
            self.places.append(self.places[-1] + (2 if column.letter else 1))

    def write(self) -> None:
        sheet = self.sheet
        table = self.table
        for place, width in enumerate(self.widths):
            sheet.set_column(place, place, width)
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        self._write_text(0, 0, table.title, self.style(bold=True, font_size=14, font_color=INK))
        if table.note:
            sheet.set_row(1, _LINE_HEIGHT * math.ceil(1.1 * len(table.note) / sum(self.widths)))
            style = self.style(font_color=MUTED, text_wrap=True)
            sheet.merge_range(1, 0, 1, self.places[-1] - 1, "", style)
            self._write_text(1, 0, table.note, style)
        if table.columns:
            self._write_headings()
        first_line = _HEADING_ROW + 1 if table.columns else 2
        for line, row in enumerate(table.rows, first_line):
            self._write_row(line, row)

    def _write_text(self, line: int, place: int, text: str, style: Any) -> None:
        """Never as a formula or a link; nor as markup, which is what XlsxWriter takes ``<r>...</r>`` for."""
        if text.startswith("<r>") and text.endswith("</r>"):
            self.sheet.write_rich_string(line, place, text[0], text[1], text[2:], style)
        else:
            self.sheet.write_string(line, place, text, style)

    def _fit_row(self, line: int, texts: Sequence[str]) -> None:
        """Not every spreadsheet program makes room for wrapped text by itself."""
        rooms = (self.widths[place] - 1 for place in (0, *self.places[:-1]))
        counts = [
            len(textwrap.wrap(text, int(room)))
            for text, room in zip(texts, rooms, strict=False)
            if len(text) > room
        ]
        if counts:
            self.sheet.set_row(line, _LINE_HEIGHT * max(counts))

    def _write_headings(self) -> None:
        table = self.table
        first = next((row.cells for row in table.rows if row.cells and row.cells[0].value is not None), ())
        self._fit_row(_HEADING_ROW, [table.corner, *(column.title for column in table.columns)])
        self._write_text(_HEADING_ROW, 0, table.corner, self.style(bold=True, bg_color=RULE))
        for i, (column, place) in enumerate(zip(table.columns, self.places, strict=False)):
            fill = column.colour or RULE
            look = {"bold": True, "bg_color": fill, "font_color": text_on(fill), "text_wrap": True}
            align = "left" if first and first[i].is_text else "right"
            self._write_text(_HEADING_ROW, place, column.title, self.style(**look, align=align))
            if column.letter:
                self._write_text(_HEADING_ROW, place + 1, f"({column.letter})", self.style(**look))
        self.sheet.freeze_panes(_HEADING_ROW + 1, 1)
        self.sheet.repeat_rows(_HEADING_ROW)

    def _write_row(self, line: int, row: ReportRow) -> None:
        look = {
            "bold": row.tone == "chosen" or not row.cells,
            "font_color": MUTED if row.tone == "muted" else None,
            "top": 0 if row.nested or not self.table.columns else 1,
            "top_color": RULE,
        }
        self._fit_row(line, [_label(row), *(cell.text if cell.is_text else "" for cell in row.cells)])
        label_style = self.style(**look, text_wrap=True, align="left", indent=1 if row.nested else 0)
        self._write_text(line, 0, _label(row), label_style)
        cells = row.cells or [Cell(None)] * len(self.table.columns)
        for cell, column, place in zip(cells, self.table.columns, self.places, strict=False):
            filled = {**look, "bg_color": cell.fill}
            self._write_cell(line, place, cell, filled)
            if column.letter:
                self._write_text(line, place + 1, cell.letters, self.style(**filled, font_size=9))

    def _write_cell(self, line: int, place: int, cell: Cell, look: dict[str, Any]) -> None:
        if isinstance(cell.value, str):
            self._write_text(line, place, cell.value, self.style(**look, text_wrap=True))
        elif cell.value is None or not math.isfinite(cell.value):
            self._write_text(line, place, cell.text, self.style(**look, align="right"))
        else:
            # Excel holds a percentage as a share.
            value = cell.value / 100 if cell.unit else cell.value
            self.sheet.write_number(line, place, value, self.style(**look, num_format=_number_format(cell)))


def _widths(table: ReportTable) -> list[float]:
    """The width in characters of each of the sheet's columns: the labels, the figures and their letters."""
    rows = table.rows[:_MEASURED_ROWS]
    longest = max([len(table.corner), *(len(_label(row)) for row in rows)])
    widths: list[float] = [min(max(longest + 4, 14), _WIDEST if table.columns else _WIDEST_LIST)]
    for i, column in enumerate(table.columns):
        cells = [row.cells[i] for row in rows if row.cells]
        lengths = [len(cell.text) for cell in cells] + [len(word) for word in column.title.split()]
        narrowest = 9 if column.letter else 12
        widths.append(min(max([narrowest, *lengths]) + 2, _WIDEST))
        if column.letter:
            letters = max([2, *(len(cell.letters) for cell in cells)])
            widths.append(min(1.3 * letters + 1, _WIDEST))
    return widths


def _label(row: ReportRow) -> str:
    return f"{row.label} ({row.aside})" if row.aside else row.label


def _number_format(cell: Cell) -> str:
    if cell.digits is None:
        return "General"
    fraction = "." + "0" * cell.digits if cell.digits else ""
    return f"#,##0{fraction}{cell.unit}"
