"""From a grid of cell text, out of a text file or a sheet, to DataFrames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import Protocol

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.body import respondents
from bayesseg.data.files.cells import Cells, Trait, choose_kinds
from bayesseg.data.files.exports import export_metadata, qualtrics_header, surveymonkey_header
from bayesseg.data.files.header import Header, Row, plain_header, refuse_repeats, skip_titles
from bayesseg.data.files.notes import annotate, warn

NO_ROWS = "The file has column names but no rows of answers. Export it again."


class Grid(Protocol):
    separator: str
    head: list[Row]

    def tables(self, header: Header, *, whole: bool) -> Iterator[pa.Table]:
        """The rows below the header as tables of text, in which a bare NA is a null."""


def tables_of(rows: Iterable[Sequence[str]]) -> Iterator[pa.Table]:
    """Rows of equal length, in the form of `Grid.tables`."""
    for batch in batched(rows, 10_000):
        columns = [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]
        columns = [pc.if_else(pc.equal(column, "NA"), None, column) for column in columns]
        yield pa.table(columns, names=[str(position) for position in range(len(columns))])


def read_grid(
    grid: Grid,
    *,
    text: Sequence[str],
    lines: Sequence[int],
    decimal: str | None,
    rows: int | None,
    peek: bool,
) -> Iterator[pd.DataFrame]:
    """The grid as one frame or, given `rows`, as many.

    Chunks take two passes, so that each column has in every chunk the type that the whole file gives it.
    A `peek` skips the first, and leaves every column as text.
    """
    header = _find_header(grid.head, lines)
    left_out: list[str] = []
    whole = rows is None

    def chunks(report: list[str]) -> Iterator[dict[str, Cells]]:
        for table in respondents(grid.tables(header, whole=whole), header, report, rows):
            if len(table):
                yield _named_cells(table, header)

    if peek:
        yield from (_frame(chunk, {}, header) for chunk in chunks([]))
        return
    traits: dict[str, Trait] = {}
    for columns in chunks(left_out):
        traits = {name: traits.get(name, Trait(0)) | cells.traits for name, cells in columns.items()}
    if not traits:
        raise DataError(NO_ROWS)
    for what in left_out:
        warn(f"Left out {what}.")
    typed = {name: seen for name, seen in traits.items() if name not in text}
    # Between commas, a quoted "1,3" is as likely a list of ticks as a number.
    decimal = decimal or header.decimal or ("." if grid.separator == "," else None)
    kinds = choose_kinds(typed, decimal, grid.separator)
    for chunk in [columns] if whole else chunks([]):
        yield _frame(chunk, kinds, header)


def _find_header(head: list[Row], lines: Sequence[int]) -> Header:
    # SurveyMonkey's first row is so sparse that it would pass for a title.
    header = None if lines else next(filter(None, (surveymonkey_header(head[i:]) for i in range(4))), None)
    if header:
        skip_titles([*head[: head.index(header.rows[0])], Row(*header.rows[0][:2], header.names)], ())
    else:
        rows = skip_titles(head, lines)
        header = (None if lines else qualtrics_header(rows)) or plain_header(rows, lines)
    refuse_repeats(header.names, f"Line {header.rows[0].line}", ", or give another line with header=")
    header.metadata = list(dict.fromkeys(header.metadata + export_metadata(header.names)))
    return header


def _named_cells(table: pa.Table, header: Header) -> dict[str, Cells]:
    columns = {}
    for position, column in enumerate(table.columns):
        if position < len(header.names) and header.names[position]:
            columns[header.names[position]] = column
        elif values := [value for value in column.unique().to_pylist() if value and value.strip()]:
            raise DataError(
                f"Column {position + 1} has values ({some(values)}) but no name on line "
                f"{header.rows[0].line}. Name it or delete it, or give the line of the names with header=."
            )
    return dict(zip(columns, _each(Cells, list(columns.values()), len(table)), strict=True))


def _each[T, R](work: Callable[[T], R], columns: list[T], rows: int) -> list[R]:
    """Long columns are shared among as many threads as Arrow has."""
    if rows < 20_000 or pa.cpu_count() == 1:
        return list(map(work, columns))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, columns))


def _frame(columns: dict[str, Cells], kinds: dict[str, str], header: Header) -> pd.DataFrame:
    names, rows = list(columns), len(next(iter(columns.values())))
    # Popping frees each column's text as soon as it is converted.
    converted = _each(lambda name: columns.pop(name).convert(kinds.get(name, "verbatim")), names, rows)
    values = {name: column for name, (column, _) in zip(names, converted, strict=True)}
    tokens = {name: found for name, (_, found) in zip(names, converted, strict=True) if found}
    return annotate(
        pd.DataFrame(values, copy=False),
        questions=header.questions,
        metadata=header.metadata,
        tick_sets=header.tick_sets,
        missing_tokens=tokens,
    )
