"""Writing tables as CSV, Excel, SPSS or Parquet: in one step, and with users' text kept as text."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesseg.base.arrow_types import with_usual_types
from bayesseg.base.atomic import OutputKind, replacing
from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.cells import FORMULA
from bayesseg.data.files.column_forms import plain_column
from bayesseg.data.files.header import refuse_repeated_names
from bayesseg.data.files.own_tables import MARK, SHEET, table_with
from bayesseg.data.files.reading import PARQUET
from bayesseg.data.files.workbooks import new_workbook
from bayesseg.data.numbers import EXACT_INTEGERS

# Rows go to a workbook this many at a time, so that the table is never held whole as Python objects.
_ROWS_AT_ONCE = 50_000
# Excel keeps 15 digits of a number.
_EXACT_IN_EXCEL = 10**15
# Excel has no dates before 1900, and takes that year for a leap year.
_FIRST_EXCEL_DATE = pd.Timestamp("1900-03-01")
_DAY = pd.Timedelta(days=1).as_unit("s")
_TEXT_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# From here on, Arrow writes a float with an exponent, which would spoil a long id.
_EXPONENT_FROM = 1e10
# These start as a formula does, but are numbers or, with at least eight digits, telephone numbers.
_SIGNED_NUMBER = r"^([-+][0-9]*\.?[0-9]+|\+( ?[0-9]){8,})$"


def write(frame: pd.DataFrame, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a table in the format that the extension names. A failure leaves any earlier file intact.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table. A named index becomes the first column, and an unnamed one is left out. In an SPSS file,
        Categoricals become value labels, with the codes of ``attrs["codes"]``, and ``attrs["questions"]``
        become variable labels.
    path : str or path-like
        A ``.csv``, ``.tsv``, ``.xlsx``, ``.sav`` or ``.parquet`` file.
    overwrite : bool, default False
        Whether to replace a file that is not an earlier table of this function's, such as a survey's export.

    Raises
    ------
    DataError
        If the path holds such a file, the extension is unknown, a column name repeats, the table is too large
        for the format, or the disk is full.

    Warns
    -----
    SegmentationWarning
        If names or value labels must be changed to suit SPSS.

    Examples
    --------
    >>> people = pd.DataFrame({"id": [1, 2], "brand": pd.Categorical(["Illy", "Lavazza"])})
    >>> bs.write(people, "people.sav")
    >>> bs.read("people.sav").attrs["codes"]
    {'brand': {'Illy': 1, 'Lavazza': 2}}
    """
    write_chunks([frame], path, overwrite=overwrite)


def write_chunks(
    frames: Iterable[pd.DataFrame], path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write tables with the same columns one below the other, as `write` does.

    CSV, TSV and Parquet files take constant memory. For other formats the tables are joined first.

    Parameters
    ----------
    frames : iterable of pandas.DataFrame
        The tables. The ``attrs`` of the first one stand for all.
    path : str or path-like
        A ``.csv``, ``.tsv``, ``.xlsx``, ``.sav`` or ``.parquet`` file.
    overwrite : bool, default False
        As in `write`.

    Raises
    ------
    DataError
        As `write` does, and if the tables differ in their columns or, for Parquet, in their types.

    Examples
    --------
    >>> from bayesseg.data.files import write_chunks
    >>> bs.write(bs.datasets.coffee(250), "people.csv")
    >>> write_chunks(bs.read_chunks("people.csv", rows=100), "people.parquet")
    >>> len(bs.read("people.parquet"))
    250
    """
    write_tables(frames, path, None, overwrite)


def write_tables(
    frames: Iterable[pd.DataFrame], path: str | os.PathLike[str], kind: OutputKind | None, overwrite: bool
) -> None:
    """`write_chunks`, for an output that replaces only tables of its own `kind`. With None, it is any table."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_TEXT_SEPARATORS, ".xlsx", ".sav", *PARQUET):
        raise DataError(f"Cannot write {path}: the name must end in .csv, .tsv, .xlsx, .sav or .parquet.")
    flat = _flat_frames(frames, suffix)
    if kind is None:
        first = next(flat)
        kind = table_with(_names_in_file(list(first.columns), suffix))
        flat = chain([first], flat)
    with replacing(path, kind, overwrite) as temporary:
        if suffix in PARQUET:
            _write_parquet(flat, temporary)
        elif suffix == ".xlsx":
            _write_excel(pd.concat(flat), temporary)
        elif suffix == ".sav":
            from bayesseg.data.files.spss_writer import write_spss

            first = next(flat)
            write_spss(pd.concat([first, *flat], ignore_index=True), first.attrs, temporary)
        else:
            _write_text(flat, temporary, _TEXT_SEPARATORS[suffix])


def _names_in_file(columns: list[str], suffix: str) -> list[str]:
    if suffix == ".sav":
        from bayesseg.data.files.spss_writer import variable_names

        names = variable_names(columns)
        return [names[column] for column in columns]
    return _guarded(pa.array(columns)).to_pylist() if suffix in _TEXT_SEPARATORS else columns


def _flat_frames(frames: Iterable[pd.DataFrame], suffix: str) -> Iterator[pd.DataFrame]:
    """Yield the frames with the index as a column, names as text, and one type in each column."""
    names = None
    for frame in frames:
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        flat = frame.reset_index(levels) if levels else frame
        flat = with_usual_types(flat.rename(columns=str))
        refuse_repeated_names(list(flat.columns), "The table")
        names = names or list(flat.columns)
        if list(flat.columns) != names:
            raise DataError(
                f"The tables differ in their columns: {some(names)} against {some(flat.columns)}."
            )
        if not names:
            break
        for name, dtype in flat.dtypes.items():
            if dtype not in ("float64", "int64", "str"):  # which most are, and every format takes
                flat[name] = plain_column(
                    flat[name], has_dates=suffix not in _TEXT_SEPARATORS, has_periods=suffix in PARQUET
                )
        yield flat
    if not names:
        raise DataError("There is nothing to write: the table has no columns.")


def _durations_in_days(frame: pd.DataFrame) -> pd.DataFrame:
    """Text has no type for durations, and Arrow would write their microseconds."""
    durations = [name for name, dtype in frame.dtypes.items() if dtype.kind == "m"]
    frame = frame.copy(deep=False)
    for name in durations:
        frame[name] = frame[name] / _DAY
    return frame


def _guarded(text: pa.Array) -> pa.Array:
    """Put an apostrophe before whatever a spreadsheet would run. A signed number needs none."""
    risky = pc.match_substring_regex(text, f"^{FORMULA}")
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _write_text(frames: Iterable[pd.DataFrame], path: Path, separator: str) -> None:
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # without it, Excel garbles accents
        for index, frame in enumerate(frames):
            table = pa.Table.from_pandas(_durations_in_days(frame), preserve_index=False, nthreads=1)
            names = _guarded(pa.array(table.column_names)).to_pylist()
            table = pa.table([_as_written(column) for column in table.columns], names=names)
            options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=separator)
            pyarrow.csv.write_csv(table, file, options)


def _as_written(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give a column the type in which Arrow writes it as a spreadsheet should read it."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return _guarded(column)
    if pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):  # spreadsheets do not take six zeros after the seconds for a time
            return column.cast(pa.timestamp("s", column.type.tz))
    if pa.types.is_floating(column.type) and pc.any(pc.greater_equal(pc.abs(column), _EXPONENT_FROM)).as_py():
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), float(EXACT_INTEGERS)))
        if pc.all(whole).as_py():
            return column.cast(pa.int64())
    return column


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    from bayesseg.data.files.parquet import CATEGORIES_KEY, NOTES_KEY, numeric_categories

    first = next(frames)
    schema = pa.Schema.from_pandas(first, preserve_index=False)
    for position, field in enumerate(schema):
        if pa.types.is_dictionary(field.type):  # later tables may have more categories
            wide = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            schema = schema.set(position, field.with_type(wide))
    notes = {
        NOTES_KEY: json.dumps(first.attrs, default=str),
        CATEGORIES_KEY: json.dumps(numeric_categories(first)),
        MARK.encode(): "",
    }
    schema = schema.with_metadata(schema.metadata | notes)
    with pa.OSFile(str(path), "wb") as file, ParquetWriter(file, schema, write_page_checksum=True) as writer:
        for frame in chain([first], frames):
            try:
                writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False, nthreads=1))
            except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
                raise DataError(f"A column changes its type between tables ({error}). Write CSV.") from error


def _write_excel(frame: pd.DataFrame, path: Path) -> None:
    check(len(frame), limits.EXCEL_ROWS, "Rows in an Excel sheet", "Write CSV or Parquet.")
    check(frame.shape[1], limits.EXCEL_COLUMNS, "Columns in an Excel sheet", "Write CSV or Parquet.")
    with new_workbook(path, constant_memory=True, default_date_format="yyyy-mm-dd hh:mm:ss") as book:
        book.set_properties({"comments": MARK})
        sheet = book.add_worksheet(SHEET)
        hours = book.add_format({"num_format": "[h]:mm:ss"})
        sheet.add_write_handler(
            pd.Timedelta,
            lambda sheet, row, column, time, *_: sheet.write_number(row, column, time / _DAY, hours),
        )
        # Left to itself, XlsxWriter makes formulas and links out of text.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            block = frame.iloc[start : start + _ROWS_AT_ONCE]
            columns = [_excel_values(values) for _, values in block.items()]
            for line, row in enumerate(zip(*columns, strict=True), start + 1):
                sheet.write_row(line, 0, row)


def _excel_values(values: pd.Series) -> list[object]:
    """Return a column's cells, with None for gaps, and as text the numbers and dates that Excel cannot hold."""
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind in "iuf":
        numbers = pd.array(values.cat.categories.to_numpy())  # nullable, as floats would round long ids
        values = pd.Series(numbers.take(values.cat.codes.to_numpy(), allow_fill=True), name=values.name)
    if values.dtype.kind == "M":
        values = values.dt.tz_localize(None)
    cells = values.astype(object).where(values.notna(), None).tolist()
    if values.dtype.kind == "M":
        return [str(cell) if cell is not None and cell < _FIRST_EXCEL_DATE else cell for cell in cells]
    if values.dtype.kind in "iuf":
        limit = float("inf") if values.dtype.kind == "f" else _EXACT_IN_EXCEL
        return [str(cell) if cell is not None and abs(cell) >= limit else cell for cell in cells]
    longest = max((len(cell) for cell in cells if isinstance(cell, str)), default=0)
    check(
        longest, limits.EXCEL_CHARACTERS, f"Characters in a cell of {values.name!r}", "Write CSV or Parquet."
    )
    return cells
