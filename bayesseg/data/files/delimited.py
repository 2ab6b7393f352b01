"""CSV and TSV files as tables of text. Arrow parses them, and the `csv` module only words what is wrong."""

import codecs
import csv
import io
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesseg.base import limits
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import counted, some
from bayesseg.data.files.dialect import ALIGNED, find_encoding, find_separator, is_aligned, tab_separated
from bayesseg.data.files.header import HEAD_ROWS, FileHeader, HeadRow
from bayesseg.data.files.text_tables import NO_ROWS
from bayesseg.data.vocabulary import BARE_MISSING

# Arrow parses a block at a time, and a row must fit in one. Its default size suits the processor's cache.
_BLOCK_BYTES = 2**20
_BLOCK_BYTES_PER_COLUMN = 4096
# Lines to read for each row of the head. Blank lines and line breaks in cells call for the larger numbers.
_LINES_PER_ROW = (2, 16, 128)
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*')  # which some programs write for Excel

type _RowHandler = Callable[[pyarrow.csv.InvalidRow], str]


@dataclass(frozen=True)
class _BodyShape:
    """Where the rows below the header start, and how many fields they have.

    Attributes
    ----------
    header_lines : int
        The number of lines above them.
    named : int
        The number of fields up to the last one with a name. No row may have fewer.
    width : int
        The usual number of fields, which trailing separators can make larger. All beyond it must be blank.
    may_have_quotes : bool
        False if they are known to have no quotation mark, and so no line break in a cell.
    """

    header_lines: int
    named: int
    width: int
    may_have_quotes: bool


class DelimitedFile:
    """A text file as a `TextSource`.

    Parameters
    ----------
    path : Path
        The file.
    encoding, separator : str or None
        Those that the user stated.
    last_header_line : int
        The last line that the user named as part of the header, or 0. The head reaches beyond it.
    """

    def __init__(
        self, path: Path, encoding: str | None, separator: str | None, last_header_line: int
    ) -> None:
        self._path = path
        self._encoding = codecs.lookup(encoding or find_encoding(path)).name
        self._rewritten: bytes | None = None
        self._last_quote = _last_quote_in_utf8(path) if self._encoding == "utf-8" else math.inf

        lines = self._first_lines(_LINES_PER_ROW[0] * HEAD_ROWS)
        if not lines:
            raise DataError("The file is empty. Export it again.")
        if "\0" in lines[0]:
            raise DataError(
                f"It is not plain text. Check the extension or, for UTF-16, pass {keyword('encoding', 'utf-16-le')}."
            )
        declared = _SEPARATOR_LINE.fullmatch(lines[0])
        if declared and not separator:
            separator = declared[1]
        self.separator = separator or find_separator("".join(lines))
        self.quotes_text = (
            re.search(rf'(^|{re.escape(self.separator)})"\w*"', "".join(lines), re.M) is not None
        )
        if self.separator == ALIGNED or (self.separator == " " and is_aligned(lines)):
            self._rewrite(tab_separated)
            self.separator = "\t"
        else:
            self._remove_spaces_before_quotes("".join(lines))
        head = self._read_head(HEAD_ROWS + last_header_line)
        self.head = head[1:] if declared else head
        self._lines_above_table = 1 if declared else 0

    def tables(self, header: FileHeader, *, whole: bool) -> Iterator[pa.Table]:
        """Yield the rows below the header, a block at a time unless the file is wanted `whole`."""
        shape = self._shape_below(header)
        with self._open_text() as text:
            search = _ForwardSearch(text)
            try:
                at_once = self._parse_at_once(shape) if whole else None
                for table in self._parse_in_order(shape) if at_once is None else [at_once]:
                    if shape.may_have_quotes:
                        suspects = _cells_like_rows(table, self.separator, shape.named)
                        if not all(search.finds(_quoted(cell)) for cell in suspects):
                            raise self._fault(shape)
                    yield table
            except pa.ArrowInvalid as error:
                raise self._fault(shape) from error

    def stores_numbers(self, header: FileHeader, name: str) -> bool:
        """Never: a text file has only text."""
        return False

    def _open(self) -> pa.NativeFile:
        return pa.OSFile(str(self._path)) if self._rewritten is None else pa.BufferReader(self._rewritten)

    def _open_text(self) -> TextIO:
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        return io.TextIOWrapper(self._open(), encoding, newline="")

    def _first_lines(self, count: int) -> list[str]:
        with self._open_text() as text:
            return list(islice(text, count))

    def _remove_spaces_before_quotes(self, start: str) -> None:
        """Rewrite a file typed as ``1, "a, b"`` in memory, as Arrow sees a quote only at a field's start."""
        separator = re.escape(self.separator)
        if re.search(rf'{separator} +"[^"{separator}\r\n]', start):
            opening_quote = rf'"(?:"")*+(?!")|""(?:{separator}|[\r\n]|\Z)'
            self._rewrite(partial(re.sub, rf"(?<={separator}) +(?={opening_quote})", ""))

    def _rewrite(self, change: Callable[[str], str]) -> None:
        """From now on, read a changed copy of the file that is held in memory."""
        with self._open_text() as text:
            content = change(text.read())
        self._rewritten = content.encode()
        self._encoding = "utf-8"
        self._last_quote = content.rfind('"')

    def _read_head(self, wanted: int) -> list[HeadRow]:
        """Return the first rows that are not blank, each with as many cells as it has."""
        for lines_per_row in _LINES_PER_ROW:
            lines = self._first_lines(lines_per_row * wanted)
            start = "".join(lines)
            rows = [row for row in self._split_rows(start) if any(map(str.strip, row.cells))]
            if len(rows) > wanted or len(lines) < lines_per_row * wanted:
                break
        else:
            rows = rows[:-1] or rows  # the last one may be cut short
        rows = rows[:wanted]
        spanning = (row for row in rows if row.last_line > row.line)
        if any(
            _quoted(cell) not in start for row in spanning for cell in row.cells if _LINE_BREAK.search(cell)
        ):
            raise self._fault(None)
        return rows

    def _split_rows(self, text: str) -> Iterator[HeadRow]:
        """Yield rows of any lengths. Arrow takes only even ones, so it first counts their fields."""
        split: dict[int, pyarrow.csv.InvalidRow] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            split[row.number] = row
            return "skip"

        unsplit = _as_rows(self._parse_text(text, 1, set_aside))
        row_count = len(unsplit) + len(split)
        padded: deque[list[str]] = deque()
        if split:
            width = max(row.actual_columns for row in split.values())
            widest_filled = max(
                row.actual_columns - (len(row.text) - len(row.text.rstrip(self.separator)))
                for row in split.values()
            )
            limits.check(widest_filled, limits.COLUMNS, "Columns", "Export fewer columns.")
            # The padding goes in front, where an unclosed quotation mark cannot swallow it.
            texts = (self.separator * (width - row.actual_columns) + row.text for row in split.values())
            padded = _as_rows(self._parse_text("\n".join(texts), width))

        line = 1
        for number in range(1, row_count + 1):
            cells = (
                padded.popleft()[-split[number].actual_columns :] if number in split else unsplit.popleft()
            )
            last_line = line + len(_LINE_BREAK.findall(self.separator.join(cells)))
            yield HeadRow(line, last_line, cells)
            line = last_line + 1

    def _shape_below(self, header: FileHeader) -> _BodyShape:
        header_lines = header.rows[-1].last_line if header.rows else self._lines_above_table
        named = max(position for position, name in enumerate(header.names) if name) + 1
        widths = Counter(
            len(row.cells) for row in self.head if row.line > header_lines and len(row.cells) >= named
        )
        width = max(widths, key=widths.__getitem__, default=named)
        # Many programs quote the names and nothing else.
        header_length = sum(map(len, self._first_lines(header_lines)))
        return _BodyShape(header_lines, named, width, may_have_quotes=self._last_quote >= header_length)

    def _parse_at_once(self, shape: _BodyShape) -> pa.Table | None:
        """Parse the file on all cores, or return None if that fails, as it does on uneven rows."""
        # To share out the blocks, Arrow makes an extra pass for the ends of rows, which one thread can spare.
        reading = self._read_options(shape, use_threads=pa.cpu_count() > 1)
        # Expecting no line breaks in cells is faster, but makes Arrow lose rows in silence if there is one.
        parsing = pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=shape.may_have_quotes)
        try:
            with self._open() as file:
                return pyarrow.csv.read_csv(file, reading, parsing, _as_text(shape.width))
        except pa.ArrowInvalid:
            return None

    def _parse_in_order(self, shape: _BodyShape) -> Iterator[pa.Table]:
        """Parse block by block, which takes constant memory and allows for uneven trailing separators."""
        uneven = _UnevenRows(self.separator, shape)
        reading = self._read_options(shape, use_threads=False)  # with threads, Arrow does not number the rows
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=shape.may_have_quotes,
            invalid_row_handler=uneven.set_aside,
        )
        even_rows = 0
        with self._open() as file:
            for batch in pyarrow.csv.open_csv(file, reading, parsing, _as_text(shape.width)):
                table = pa.table(batch)
                places, texts = uneven.take(even_rows + len(batch))
                if texts:
                    mended = self._parse_text("\n".join(texts), shape.width)
                    order = np.insert(
                        np.arange(len(batch)),
                        np.array(places) - even_rows,
                        len(batch) + np.arange(len(texts)),
                    )
                    table = pa.concat_tables([table, mended]).take(order)
                even_rows += len(batch)
                yield table
        _, texts = uneven.take(even_rows)
        if texts:
            yield self._parse_text("\n".join(texts), shape.width)

    def _read_options(self, shape: _BodyShape, *, use_threads: bool) -> pyarrow.csv.ReadOptions:
        return pyarrow.csv.ReadOptions(
            column_names=_positions(shape.width),
            skip_rows=shape.header_lines,
            encoding=self._encoding,
            block_size=max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * shape.width),
            use_threads=use_threads,
        )

    def _parse_text(self, text: str, width: int, handler: _RowHandler | None = None) -> pa.Table:
        """Parse a few rows in one block. An empty line counts as a row."""
        content = text.encode()
        reading = pyarrow.csv.ReadOptions(
            column_names=_positions(width), block_size=len(content) + 1, use_threads=False
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=handler,
        )
        return pyarrow.csv.read_csv(pa.BufferReader(content), reading, parsing, _as_text(width))

    def _fault(self, shape: _BodyShape | None) -> DataError:
        """Word the error for a file that has failed. Arrow does not give the line, so `csv` looks for it."""
        line = 1
        has_rows = False
        with self._open_text() as text:
            reader = csv.reader(text, delimiter=self.separator, strict=True)
            try:
                for cells in reader:
                    if shape and line > shape.header_lines and any(map(str.strip, cells)):
                        has_rows = True
                        if len(cells) < shape.named or any(map(str.strip, cells[shape.width :])):
                            return DataError(
                                f"Line {line} has {counted(len(cells), 'field')} where the header has "
                                f"{shape.named}: {some(cells)}. Complete or delete the line, and put quotes "
                                f"around text that holds {self.separator!r}. If the fields are split wrongly, "
                                f"pass {keyword('separator')} or {keyword('header')}."
                            )
                    line = reader.line_num + 1
            except csv.Error as error:
                return DataError(
                    f"Line {line} has a quotation mark that is not closed properly ({error}). "
                    "Close it, or double the marks inside the text."
                )
        if shape and not has_rows:
            return DataError(NO_ROWS)
        return DataError(
            f"Its rows cannot be told apart. Check its quotation marks, or pass {keyword('separator')}."
        )


class _UnevenRows:
    """The rows that differ from the others only in trailing separators, which Arrow sets aside."""

    def __init__(self, separator: str, shape: _BodyShape) -> None:
        self._separator = separator
        self._shape = shape
        self._count = 0
        self._waiting: deque[tuple[int, str]] = deque()

    def set_aside(self, row: pyarrow.csv.InvalidRow) -> str:
        """Keep a row with the usual number of fields, drop it if it is blank, or tell Arrow to fail."""
        place = row.number - 1 - self._shape.header_lines - self._count
        self._count += 1
        if not row.text.replace(self._separator, "").replace('""', "").strip():
            return "skip"
        if row.actual_columns < self._shape.named:
            return "error"
        surplus = row.actual_columns - self._shape.width
        if surplus < 0:
            text = row.text + self._separator * -surplus
        else:
            text, *beyond = row.text.rsplit(self._separator, surplus)
            if any(field.strip() not in ("", '""') for field in beyond):
                return "error"
        self._waiting.append((place, text))
        return "skip"

    def take(self, even_rows: int) -> tuple[list[int], list[str]]:
        """Hand over the rows among the first `even_rows`: how many even rows precede each, and their texts."""
        places = []
        texts = []
        while self._waiting and self._waiting[0][0] <= even_rows:
            place, text = self._waiting.popleft()
            places.append(place)
            texts.append(text)
        return places, texts


class _ForwardSearch:
    """A search of a file for texts in the order in which they stand there, in constant memory."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._window = ""
        self._start = 0

    def finds(self, text: str) -> bool:
        """Whether the text stands in the file after the one that was found last."""
        while (found := self._window.find(text, self._start)) < 0:
            more = self._file.read(_BLOCK_BYTES)
            if not more:
                return False
            self._window = self._window[self._start :][-len(text) :] + more
            self._start = 0
        self._start = found + 1
        return True


def _last_quote_in_utf8(path: Path) -> int:
    """Return the number of characters before a file's last quotation mark, or -1 if it has none.

    This also checks the encoding, faster than Arrow would.
    """
    last_quote = -1
    start = 0
    with path.open("rb") as file:
        for block in codecs.iterdecode(iter(partial(file.read, _BLOCK_BYTES), b""), "utf-8"):
            if (found := block.rfind('"')) >= 0:
                last_quote = start + found
            start += len(block)
    return last_quote


def _cells_like_rows(table: pa.Table, separator: str, fields: int) -> list[str]:
    """Return, row by row, the cells with a line break and with separators enough for a row.

    Arrow lets an unclosed quotation mark swallow the rows that follow, which leaves such a cell.
    It is a real answer only if it stands in the file properly quoted.
    """
    found = []
    for position, column in enumerate(table.columns):
        if (pc.max(pc.binary_length(column)).as_py() or 0) < fields:
            continue
        has_break = pc.match_substring_regex(column, r"[\r\n]").fill_null(False)
        rows = np.flatnonzero(has_break.to_numpy())
        for row, cell in zip(rows, column.filter(has_break).to_pylist(), strict=True):
            if cell.count(separator) >= fields - 1:
                found.append((row, position, cell))
    return [cell for _, _, cell in sorted(found)]


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _positions(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def _as_text(width: int) -> pyarrow.csv.ConvertOptions:
    """Return the options that leave every cell as text, except that a bare NA is a null."""
    return pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(_positions(width), pa.string()),
        check_utf8=False,
        null_values=[BARE_MISSING],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )


def _as_rows(table: pa.Table) -> deque[list[str]]:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return deque([BARE_MISSING if cell is None else cell for cell in row] for row in rows)
