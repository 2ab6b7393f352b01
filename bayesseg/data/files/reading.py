"""`read` and `read_chunks`: choosing the reader, and what all formats have in common."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.delimited import DelimitedFile
from bayesseg.data.files.dialect import ALIGNED
from bayesseg.data.files.tasks.cho import read_cho
from bayesseg.data.files.text_tables import NO_ROWS, TextSource, read_text_source

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", "")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta")
PARQUET = (".parquet", ".pq")
CHO = ".cho"

# This many rows show whether a file lists respondents or tasks, and which column is its id.
_FIRST_ROWS = 1000
_COLUMNS_LISTED = 20


class ReadKeywords(TypedDict, total=False):
    """The options of `read`, for the functions that pass them on."""

    sheet: str | int | None
    text: str | Sequence[str]
    header: int | Sequence[int] | Literal[False] | None
    decimal: str | None
    separator: str | None
    encoding: str | None


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    text: str | Sequence[str] = (),
    header: int | Sequence[int] | Literal[False] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a survey file into a table with one row per respondent.

    Parameters
    ----------
    path : str or path-like
        A CSV, TSV, Excel, SPSS, Stata or Parquet file, also as Qualtrics or SurveyMonkey export them.
        Of a Sawtooth ``.cho`` file, this reads the ids and extra variables.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0. The default is the first one with several columns.
    text : str or sequence of str, optional
        Columns to keep exactly as written, such as ids.
    header : int, sequence of int or False, optional
        The line of the column names, counted from 1. In a list, a second line holds question texts.
        False says that the file has no names, and calls its columns ``V1``, ``V2`` and so on.
    decimal : {".", ","}, optional
        The decimal mark, for a file that does not show which it uses.
    separator : str, optional
        The character between the fields of a text file, or ``"space"`` for columns that are aligned with
        spaces. The default is the comma, semicolon, tab or bar that stands on the most lines.
    encoding : str, optional
        The encoding of a text, SPSS or Stata file, such as ``"cp1251"``. UTF-8, UTF-16 with a byte-order
        mark and Windows-1252 need not be named.

    Returns
    -------
    pandas.DataFrame
        Columns with value labels are Categoricals in the order of their codes. ``attrs`` holds ``questions``,
        ``codes``, ``metadata``, ``tick_sets``, ``missing_tokens`` and, if the file declares one, ``weight``
        or ``frequency``.

    Raises
    ------
    DataError
        If the file is absent, damaged or too large, or can be read in two ways. The message then names the
        option that settles it.

    Warns
    -----
    SegmentationWarning
        If rows or sheets are left out, such as a title or a total, or if the encoding is a guess.

    See Also
    --------
    read_chunks : Read a file that is too large to hold.
    read_tasks : Read choice or MaxDiff tasks.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("survey.csv").write_text("id;brand;spend\\n007;Lavazza;12,5\\n008;Illy;#N/A\\n")
    >>> people = bs.read("survey.csv")
    >>> people
        id    brand  spend
    0  007  Lavazza   12.5
    1  008     Illy    NaN
    >>> people.attrs["missing_tokens"]
    {'spend': ['#N/A']}
    """
    request = _ReadRequest.of(
        sheet=sheet, text=text, header=header, decimal=decimal, separator=separator, encoding=encoding
    )
    (frame,) = _frames(path, request, rows=None)
    return frame


def read_chunks(
    path: str | os.PathLike[str],
    *,
    rows: int = 50_000,
    sheet: str | int | None = None,
    text: str | Sequence[str] = (),
    header: int | Sequence[int] | Literal[False] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Iterator[pd.DataFrame]:
    """Read a file in consecutive chunks, which together are the table of `read`.

    Text, SPSS, Stata and Parquet files take constant memory. Workbooks are read whole and then cut.

    Parameters
    ----------
    path : str or path-like
        A file in any format that `read` takes.
    rows : int, default 50,000
        The most rows in a chunk.
    sheet : str or int, optional
        As in `read`.
    text : str or sequence of str, optional
        As in `read`.
    header : int, sequence of int or False, optional
        As in `read`.
    decimal, separator, encoding : str, optional
        As in `read`.

    Returns
    -------
    iterator of pandas.DataFrame
        The chunks. Their index runs on from one to the next, and a column has the same type in all.

    Raises
    ------
    DataError
        As `read` does. Faults of the file are raised while the chunks are being taken.

    Examples
    --------
    >>> bs.write(bs.datasets.coffee(250), "people.csv")
    >>> [len(chunk) for chunk in bs.read_chunks("people.csv", rows=100)]
    [100, 100, 50]
    """
    if rows < 1:
        raise DataError(f"rows= must be at least 1, not {rows}.")
    request = _ReadRequest.of(
        sheet=sheet, text=text, header=header, decimal=decimal, separator=separator, encoding=encoding
    )
    return _chunks(path, request, rows)


def read_to_copy(
    path: str | os.PathLike[str], copied: Sequence[str], rows: int, **options: Unpack[ReadKeywords]
) -> Iterator[pd.DataFrame]:
    """Read in chunks a file whose `copied` columns are to be written out again as they came in.

    Unlike those in ``text``, they are numbers wherever a number gives back the text, and keep their value labels.
    """
    return _chunks(path, replace(_ReadRequest.of(**options), copied=copied), rows)


def _chunks(path: str | os.PathLike[str], request: "_ReadRequest", rows: int) -> Iterator[pd.DataFrame]:
    for frame in _frames(path, request, rows):
        for start in range(0, len(frame), rows):
            yield frame.iloc[start : start + rows]


def first_rows(path: str | os.PathLike[str], **options: Unpack[ReadKeywords]) -> pd.DataFrame:
    """Read enough of a file to tell what it holds, perhaps as text, and without warnings."""
    with warnings.catch_warnings(action="ignore"):
        return next(_frames(path, _ReadRequest.of(**options), _FIRST_ROWS, peek=True))[:_FIRST_ROWS]


@dataclass(frozen=True)
class _ReadRequest:
    """The options of `read`, checked, and with lists for those that may be one value or several."""

    sheet: str | int | None
    text: list[str]
    header_lines: list[int] | None  # empty if they are to be found, and None if there are none
    decimal: str | None
    separator: str | None
    encoding: str | None
    copied: Sequence[str] = ()

    @classmethod
    def of(cls, **options: Unpack[ReadKeywords]) -> "_ReadRequest":
        text = options.get("text", ())
        header = options.get("header")
        lines = [header] if isinstance(header, int) else sorted(header or ())
        return cls(
            sheet=options.get("sheet"),
            text=[text] if isinstance(text, str) else list(text),
            header_lines=None if header is False else lines,
            decimal=options.get("decimal"),
            separator=options.get("separator"),
            encoding=options.get("encoding"),
        )

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"{keyword('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if self.separator not in (None, ALIGNED) and not re.fullmatch(r"[\0-\x7f]", str(self.separator)):
            words = either(f" or {ALIGNED!r}", f", tab or {ALIGNED}")
            raise DataError(
                f"{keyword('separator')} must be one ASCII character{words}, not {self.separator!r}."
            )


@contextmanager
def opening(path: str | os.PathLike[str], *, whole: bool = True) -> Iterator[Path]:
    """Check that the file is there and not too large to read `whole`, and put its name before any error."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {str(file)!r}. Check the name and the folder.")
    try:
        if whole:
            remedy = "Take a sample, and score the rest in chunks."
            check(file.stat().st_size, limits.FILE_BYTES, "Bytes", remedy)
        yield file
    except DataError as error:
        raise DataError(f"{file.name}: {error}") from error.__cause__
    except UnicodeError as error:
        raise DataError(
            f"{file.name}: Its text cannot be decoded ({error}). Name its encoding, which for a file from "
            f"Excel in Western Europe or the Americas is {keyword('encoding', 'cp1252')}."
        ) from error
    except (MemoryError, ImportError, Warning):
        raise
    except Exception as error:  # each parser has errors of its own, and damage brings out others
        raise DataError(
            f"{file.name} cannot be read as a {file.suffix or 'text'} file ({error}). "
            "Check the extension, or export the file again without a password."
        ) from error


def _frames(
    path: str | os.PathLike[str], request: _ReadRequest, rows: int | None, *, peek: bool = False
) -> Iterator[pd.DataFrame]:
    """Yield the file as one frame or, given `rows`, in frames of whatever size suits its reader."""
    can_stream = Path(path).suffix.lower() in _TEXT + _LABELLED + PARQUET
    with opening(path, whole=rows is None or not can_stream) as file:
        rows_read = 0
        for frame in _read_by_extension(file, request, rows, peek):
            frame.index = pd.RangeIndex(rows_read, rows_read + len(frame))
            rows_read += len(frame)
            if len(frame):
                yield _with_text(frame, request.text)
        if not rows_read:
            raise DataError(NO_ROWS)


def _read_by_extension(
    file: Path, request: _ReadRequest, rows: int | None, peek: bool
) -> Iterator[pd.DataFrame]:
    """Start the file's reader. Those with a library of their own are imported only when they are needed."""

    def read_text(source: TextSource, rows: int | None) -> Iterator[pd.DataFrame]:
        return read_text_source(
            source,
            text=request.text,
            copied=request.copied,
            header_lines=request.header_lines,
            decimal=request.decimal,
            rows=rows,
            peek=peek,
        )

    suffix = file.suffix.lower()
    last_header_line = max(request.header_lines or (), default=0)
    if suffix in _TEXT:
        return read_text(DelimitedFile(file, request.encoding, request.separator, last_header_line), rows)
    if suffix in _EXCEL:
        from bayesseg.data.files.excel import WorkbookSheet

        sheet = WorkbookSheet(file, request.sheet, last_header_line)
        return map(sheet.restore_dates, read_text(sheet, None))
    if suffix in _LABELLED:
        from bayesseg.data.files.labelled import read_labelled

        return read_labelled(file, request.encoding, rows, peek)
    if suffix in PARQUET:
        from bayesseg.data.files.parquet import read_parquet

        return read_parquet(file, rows)
    if suffix == CHO:
        return iter([read_cho(file).people])
    known = ", ".join(filter(None, (*_TEXT, *_EXCEL, *_LABELLED, *PARQUET, CHO)))
    raise DataError(f"The extension is none of {known}. Unpack the file, or save it as one of those.")


def _with_text(frame: pd.DataFrame, text: list[str]) -> pd.DataFrame:
    """Make text of the columns named in `text`, where the file's format gave them another type."""
    if absent := [name for name in text if name not in frame]:
        present = some(frame.columns, _COLUMNS_LISTED)
        raise DataError(f"There is no column {some(absent)}. The columns are {present}.")
    for name in text:
        if frame[name].dtype != "str":
            frame[name] = frame[name].astype(object).map(code_text, na_action="ignore").astype("str")
            frame.attrs["codes"].pop(name, None)
    return frame
