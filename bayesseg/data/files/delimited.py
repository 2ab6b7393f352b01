"""CSV and TSV files as a grid of text."""

import codecs
import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from bayesseg.base.errors import DataError
from bayesseg.base.wording import counted, some
from bayesseg.data.files.grid import tables_of
from bayesseg.data.files.header import HEAD_ROWS, Header, Row
from bayesseg.data.files.notes import warn

_SEPARATORS = "\t;,|"  # in a tie the first wins, since decimals and wording also hold commas
_BLOCK_BYTES = 2**20


def find_encoding(path: Path) -> str:
    """UTF-8 if the whole file is that. Otherwise charset-normalizer judges the first block that is not."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            try:
                if not block.isascii() or decoder.getstate()[0]:
                    decoder.decode(block, final=len(block) < _BLOCK_BYTES)
            except UnicodeDecodeError:
                break
        else:
            return "utf-8"
    from charset_normalizer import from_bytes

    # Given all code pages, it takes a few Western accents for Baltic or Czech ones.
    best = from_bytes(block, cp_isolation=["utf_16", "utf_32", "cp1252"], threshold=1.0).best()
    if best is None:
        raise DataError(
            "The file is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with encoding=."
        )
    if best.encoding == "cp1252":
        warn(
            f"{path.name} is not Unicode, and was read as Windows-1252. If letters are wrong, pass encoding=."
        )
    return best.encoding


class Delimited:
    def __init__(
        self, path: Path, encoding: str | None, separator: str | None, last_header_line: int
    ) -> None:
        self._path = path
        self._encoding = codecs.lookup(encoding or find_encoding(path)).name
        self._unchecked_utf8 = encoding is not None
        self._quotes_checked = False
        csv.field_size_limit(max(csv.field_size_limit(), 2**24))  # open answers can pass the default
        lines = list(islice(self._lines(), 2 * HEAD_ROWS))
        if "\0" in "".join(lines[:1]):
            raise DataError(
                "It is not plain text. Check the extension or, for UTF-16, pass encoding='utf-16-le'."
            )
        hint = re.fullmatch(r'"?sep=(.)"?[,;\s]*', "".join(lines[:1]))  # a line meant for Excel
        self.separator = separator or (hint[1] if hint else max(_SEPARATORS, key=partial(_regularity, lines)))
        if not separator and not _regularity(lines, self.separator):
            self.separator = ","
        self._spaced = bool(
            re.search(rf'{re.escape(self.separator)} +"[^"{re.escape(self.separator)}\r\n]', "".join(lines))
        )
        rows = (row for row in self._rows(strict=False) if any(map(str.strip, row.cells)))
        self.head = list(islice(rows, 1 if hint else 0, HEAD_ROWS + last_header_line))

    def _lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        with self._path.open(encoding=encoding, newline="") as file:
            yield from file

    def _rows(self, *, strict: bool) -> Iterator[Row]:
        reader = csv.reader(
            self._lines(), delimiter=self.separator, skipinitialspace=self._spaced, strict=strict
        )
        line = 1
        try:
            for cells in reader:
                yield Row(line, reader.line_num, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise DataError(
                f"Line {line} has a quotation mark that is not closed properly ({error}). "
                "Close it, or double the marks inside the text."
            ) from error

    def tables(self, header: Header, *, whole: bool) -> Iterator[pa.Table]:
        """Arrow parses regular files. From an irregular row on, the slower csv module takes over."""
        skip = header.rows[-1].last_line
        named = max(position for position, name in enumerate(header.names) if name) + 1
        widths = Counter(len(row.cells) for row in self.head if row.line > skip and len(row.cells) >= named)
        width = max(widths, key=widths.__getitem__, default=named)
        done = 0
        # Arrow is faster if it need not expect line breaks in cells, and fails if one gets in its way.
        for breaks in () if self._spaced else (False, True) if whole else (True,):
            with suppress(pa.ArrowInvalid):
                for table in self._arrow_tables(skip, width, whole=whole, breaks=breaks):
                    self._check_quotes(table)
                    yield table
                    done += len(table)
                return
        yield from tables_of(islice(self._even_rows(skip, named, width), done, None))

    def _arrow_tables(self, skip: int, width: int, *, whole: bool, breaks: bool) -> Iterator[pa.Table]:
        names = [str(position) for position in range(width)]
        patient = whole and breaks  # a second try, which also passes over lines of spaces
        options = (
            pyarrow.csv.ReadOptions(
                skip_rows=skip,
                use_threads=not patient,
                column_names=names,
                encoding=self._encoding,
                block_size=max(_BLOCK_BYTES, 4096 * width),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=breaks,
                invalid_row_handler=(lambda row: "error" if row.text.strip() else "skip")
                if patient
                else None,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=self._unchecked_utf8,
                null_values=["NA"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        with pa.OSFile(str(self._path)) as file:
            if whole:
                yield pyarrow.csv.read_csv(file, *options)
            else:
                yield from (pa.table(batch) for batch in pyarrow.csv.open_csv(file, *options))

    def _check_quotes(self, table: pa.Table) -> None:
        """Arrow lets an unclosed quotation mark swallow later rows, so a line break in a cell is suspect."""
        texts = (chunk.buffers()[2].to_pybytes() for column in table.columns for chunk in column.chunks)
        if not self._quotes_checked and any(b"\n" in text or b"\r" in text for text in texts):
            deque(self._rows(strict=True), maxlen=0)
            self._quotes_checked = True

    def _even_rows(self, skip: int, named: int, width: int) -> Iterator[list[str]]:
        for line, _, cells in self._rows(strict=True):
            if line <= skip:
                continue
            if len(cells) != width:
                if not any(map(str.strip, cells)):
                    continue
                if any(map(str.strip, cells[width:] if len(cells) >= named else cells)):
                    raise DataError(
                        f"Line {line} has {counted(len(cells), 'field')} where the header has {named}: "
                        f"{some(cells)}. Complete or delete the line, and put quotes around text that holds "
                        f"{self.separator!r}. If the fields are split wrongly, pass separator= or header=."
                    )
                cells = (cells + [""] * width)[:width]
            yield cells


def _regularity(lines: list[str], separator: str) -> float:
    """The share of rows that this separator splits into the same number of fields."""
    if not any(separator in line for line in lines):
        return 0
    widths = [len(cells) for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True) if cells]
    split = Counter(width for width in widths if width > 1)
    return max(split.values(), default=0) / max(len(widths), 1)
