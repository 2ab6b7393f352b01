"""`read` and `read_chunks`: choosing the reader, and what all formats have in common."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.delimited import Delimited
from bayesseg.data.files.grid import NO_ROWS, read_grid

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", "")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta")
PARQUET = (".parquet", ".pq")


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    text: str | Sequence[str] = (),
    header: int | Sequence[int] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a survey file into a table with one row per respondent.

    Parameters
    ----------
    path
        A CSV, TSV, Excel, SPSS, Stata or Parquet file, also as Qualtrics or SurveyMonkey export them.
        Of a Sawtooth ``.cho`` file, this reads the ids and extra variables.
    sheet
        A workbook's sheet, by name or by position from 0.
    text
        Columns to keep exactly as written, such as ids.
    header
        The line of the column names, counted from 1. In a list, a second line holds question texts.
    decimal
        ``"."`` or ``","``, for a file that does not show which it uses.
    separator, encoding
        Those of a text file, where they are not recognised.

    Returns
    -------
    pandas.DataFrame
        Columns with value labels are Categoricals in the order of their codes. ``attrs`` holds ``questions``,
        ``codes``, ``metadata``, ``tick_sets``, ``missing_tokens`` and, if the file declares one, ``weight``.

    Raises
    ------
    DataError
        If the file is damaged, too large or ambiguous. Rows that are left out, such as a title or a total,
        are reported with a `SegmentationWarning`.
    """
    (frame,) = _frames(path, None, sheet, text, header, decimal, separator, encoding)
    return frame


def read_chunks(
    path: str | os.PathLike[str],
    *,
    rows: int = 50_000,
    sheet: str | int | None = None,
    text: str | Sequence[str] = (),
    header: int | Sequence[int] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Iterator[pd.DataFrame]:
    """Read a file in consecutive pieces of at most `rows` rows, which together are the table of `read`.

    Text, SPSS, Stata and Parquet files take constant memory. Workbooks are read whole and then cut.
    The other parameters are those of `read`.
    """
    if rows < 1:
        raise DataError(f"rows= must be at least 1, not {rows}.")
    return (
        frame.iloc[start : start + rows]
        for frame in _frames(path, rows, sheet, text, header, decimal, separator, encoding)
        for start in range(0, len(frame), rows)
    )


def first_rows(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """Enough of a file to tell what it holds, perhaps as text. It takes `read`'s options, and gives no warnings."""
    given = dict.fromkeys(("sheet", "header", "decimal", "separator", "encoding")) | options
    with warnings.catch_warnings(action="ignore"):
        return next(_frames(path, 1000, text=(), peek=True, **given))[:1000]


@contextmanager
def opening(path: str | os.PathLike[str], *, whole: bool = True) -> Iterator[Path]:
    """Check that the file is there, and put its name before any error of reading it."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {str(file)!r}. Check the name and the folder.")
    try:
        if whole:
            check(
                file.stat().st_size,
                limits.FILE_BYTES,
                "Bytes",
                "Take a sample, and score the rest in chunks.",
            )
        yield file
    except DataError as error:
        raise DataError(f"{file.name}: {error}") from error.__cause__
    except UnicodeError as error:
        raise DataError(f"{file.name}: Its text cannot be decoded ({error}). Pass encoding=.") from error
    except (MemoryError, ImportError, Warning):
        raise
    except Exception as error:  # each parser has errors of its own, and damage brings out others
        raise DataError(
            f"{file.name} cannot be read as a {file.suffix or 'text'} file ({error}). "
            "Check the extension, or export the file again without a password."
        ) from error


def _frames(
    path: str | os.PathLike[str],
    rows: int | None,
    sheet: str | int | None,
    text: str | Sequence[str],
    header: int | Sequence[int] | None,
    decimal: str | None,
    separator: str | None,
    encoding: str | None,
    peek: bool = False,
) -> Iterator[pd.DataFrame]:
    text = [text] if isinstance(text, str) else list(text)
    lines = [header] if isinstance(header, int) else sorted(header or ())
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal= must be '.' or ',', not {decimal!r}.")
    if separator is not None and len(separator) != 1:
        raise DataError(f"separator= must be one character, not {separator!r}.")
    suffix = Path(path).suffix.lower()
    options: dict[str, Any] = {"text": text, "lines": lines, "decimal": decimal, "peek": peek}
    with opening(path, whole=rows is None or suffix not in _TEXT + _LABELLED + PARQUET) as file:
        if suffix in _TEXT:
            grid = Delimited(file, encoding, separator, max(lines, default=0))
            frames = read_grid(grid, rows=rows, **options)
        elif suffix in _EXCEL:
            from bayesseg.data.files.excel import Sheet

            cells = Sheet(file, sheet, max(lines, default=0))
            frames = map(cells.restore_dates, read_grid(cells, rows=None, **options))
        elif suffix in _LABELLED:
            from bayesseg.data.files.labelled import read_labelled

            frames = read_labelled(file, encoding, rows, peek)
        elif suffix in PARQUET:
            from bayesseg.data.files.parquet import read_parquet

            frames = read_parquet(file, rows)
        elif suffix == ".cho":
            from bayesseg.data.files.cho import read_cho

            frames = iter([read_cho(file).people])
        else:
            known = ", ".join((*_TEXT[:-1], *_EXCEL, *_LABELLED, *PARQUET, ".cho"))
            raise DataError(f"The extension is none of {known}. Unpack the file, or save it as one of those.")
        done = 0
        for frame in frames:
            frame.index = pd.RangeIndex(done, done + len(frame))
            done += len(frame)
            if len(frame):
                yield _with_text(frame, text)
        if not done:
            raise DataError(NO_ROWS)


def _with_text(frame: pd.DataFrame, text: list[str]) -> pd.DataFrame:
    if absent := [name for name in text if name not in frame]:
        raise DataError(f"There is no column {some(absent)}. The columns are {some(frame.columns, 20)}.")
    for name in text:
        if frame[name].dtype != "str":
            frame[name] = frame[name].astype(object).map(code_text, na_action="ignore").astype("str")
            frame.attrs["codes"].pop(name, None)
    return frame
