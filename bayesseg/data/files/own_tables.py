"""Telling a table that `write` made from one that came from elsewhere. `docs/saved-files.md` has the rule."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from bayesseg.base.atomic import OutputKind
from bayesseg.data.files.workbooks import unedited_outline

# SPSS's file label, and a key of Parquet's metadata.
MARK = "Table written by bayesseg"
SHEET = "Data"

# Enough for a header of 10,000 long names and some rows. Another program's habits show within a few.
_HEAD_BYTES = 2**21
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
# All that Arrow writes without quotation marks: numbers, dates, truth values and gaps.
_BARE = rb"-?[0-9][0-9.e+\-: Z]*+|-?inf|nan|true|false|"
# The library that writes SPSS files names itself within so many bytes.
_SPSS_PRODUCT_BYTES = 64
_SPSS_FORMATS = re.compile(r"F8\.0|F16\.0|F12\.4|DATETIME20|TIME12|A\d+")


class EarlierTable(NamedTuple):
    """A file that is laid out as `write` does it. It is not `certain` if other programs write just the same."""

    columns: list[str]
    certain: bool


def table_with(columns: list[str]) -> OutputKind:
    """The kind of a table with these columns. A doubtful file is an earlier one only if it has the same."""

    def recognises(path: Path) -> bool:
        earlier = earlier_table(path)
        return earlier is not None and (earlier.certain or earlier.columns == columns)

    return OutputKind("a table", recognises)


def earlier_table(path: Path) -> EarlierTable | None:
    """What `write` left in this file, or None if it is laid out otherwise."""
    match path.suffix.lower():
        case ".csv":
            return _text(path, b",")
        case ".tsv":
            return _text(path, b"\t")
        case ".xlsx":
            return _workbook(path)
        case ".sav":
            return _spss(path)
    return _parquet(path)


def _text(path: Path, separator: bytes) -> EarlierTable | None:
    """Text has no place for a mark. Ours has a byte-order mark, bare line feeds, and quotes around all text."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    header = re.match(rb"%b(%b(?:%b%b)*+)\n" % (codecs.BOM_UTF8, _QUOTED, separator, _QUOTED), head)
    if header is None:
        return None
    body = head[header.end() :]
    # With each text cut down to its quotation marks, a line is a row. The last text may have no end.
    *rows, unfinished = re.sub(rb'(?:"[^"]*+(?:"|\Z))++', b'""', body).split(b"\n")
    cells = {cell for row in rows for cell in row.split(separator)} - {b'""'}
    if not all(re.fullmatch(_BARE, cell) for cell in cells) or (unfinished and len(head) < _HEAD_BYTES):
        return None
    names = [name[1:-1].replace(b'""', b'"').decode() for name in re.findall(_QUOTED, header[1])]
    # Some survey programs quote every cell, and so does `write` in a table of nothing but text.
    return EarlierTable(names, certain=bool(cells) or not body)


def _workbook(path: Path) -> EarlierTable | None:
    import zipfile
    from xml.etree.ElementTree import iterparse

    outline = unedited_outline(path)
    if outline is None or outline.sheets != [SHEET] or outline.shares_strings:
        return None
    with zipfile.ZipFile(path) as archive, archive.open("xl/worksheets/sheet1.xml") as sheet:
        header = next(element for _, element in iterparse(sheet) if element.tag.endswith("}row"))
    return EarlierTable(["".join(cell.itertext()) for cell in header], certain=outline.comments == MARK)


def _spss(path: Path) -> EarlierTable | None:
    import pyreadstat

    with path.open("rb") as file:
        if b"ReadStat" not in file.read(_SPSS_PRODUCT_BYTES):  # SPSS keeps the label when it saves an edit
            return None
    _, meta = pyreadstat.read_sav(str(path), metadataonly=True, user_missing=True)
    is_plain = not meta.missing_ranges and not meta.notes and meta.file_label in (None, "", MARK)
    has_measures = "unknown" not in meta.variable_measure.values()
    has_formats = all(_SPSS_FORMATS.fullmatch(form or "") for form in meta.original_variable_types.values())
    if not (is_plain and has_measures and has_formats):
        return None
    return EarlierTable(list(meta.column_names), certain=meta.file_label == MARK)


def _parquet(path: Path) -> EarlierTable | None:
    from pyarrow.parquet import read_schema

    from bayesseg.data.files.parquet import NOTES_KEY

    with path.open("rb") as file:
        schema = read_schema(file)
    metadata = schema.metadata or {}
    if NOTES_KEY not in metadata or schema.pandas_metadata["index_columns"]:
        return None
    return EarlierTable(schema.names, certain=MARK.encode() in metadata)
