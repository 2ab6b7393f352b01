"""From the cell text of a text file or a sheet to DataFrames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

import pandas as pd
import pyarrow as pa

from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.exports import export_metadata
from bayesseg.data.files.body import respondent_tables
from bayesseg.data.files.cells import CellColumn, CellTraits, CellType, ConvertedCells, choose_types
from bayesseg.data.files.export_headers import (
    are_questions,
    limesurvey_columns,
    named_tick_sets,
    qualtrics_header,
    surveymonkey_header,
)
from bayesseg.data.files.header import (
    FileHeader,
    HeadRow,
    distinct_names,
    names_of,
    numbered_header,
    plain_header,
    questions_of,
    refuse_repeated_names,
    skip_titles,
    words_above_numbers,
)
from bayesseg.data.files.notes import annotate
from bayesseg.data.ids import is_named_as_id
from bayesseg.data.numbers import Notation
from bayesseg.data.vocabulary import BARE_MISSING

NO_ROWS = "The file has column names but no rows of answers. Export it again."

# SurveyMonkey's header is looked for below at most this many titles.
_SURVEYMONKEY_TITLES = 3
# Below this many rows, starting threads takes longer than they save.
_ROWS_FOR_THREADS = 20_000


class TextSource(Protocol):
    """A file or a sheet whose cells are all text, and whose header is yet to be found.

    Attributes
    ----------
    separator : str
        The field separator, which hints at the decimal mark.
    quotes_text : bool
        Whether it puts even single words in quotation marks, as R does, so that a bare NA is no word.
    head : list of HeadRow
        The first rows that are not blank.
    """

    separator: str
    quotes_text: bool
    head: list[HeadRow]

    def tables(self, header: FileHeader, *, whole: bool) -> Iterator[pa.Table]:
        """Yield the rows below the header as tables of text, in which a bare NA is a null."""

    def stores_numbers(self, header: FileHeader, name: str) -> bool:
        """Whether a column's decimals were stored as numbers, so that their text has a point for certain."""


def read_text_source(
    source: TextSource,
    *,
    text: Sequence[str],
    copied: Sequence[str],
    header_lines: Sequence[int] | None,
    decimal: str | None,
    rows: int | None,
    peek: bool,
) -> Iterator[pd.DataFrame]:
    """Yield the source as one frame or, given `rows`, in chunks of about that many rows.

    Chunks take two passes, so that each column has in every chunk the type that the whole file gives it.
    A `peek` skips the first pass, and leaves every column as text. `header_lines` is empty if they are to be
    found, and None if the file has no header.
    """
    header = _find_header(source.head, header_lines)
    whole = rows is None

    def chunks(notices: list[Notice]) -> Iterator[dict[str, pa.ChunkedArray]]:
        for table in respondent_tables(source.tables(header, whole=whole), header, notices, rows):
            if len(table):
                yield _named_columns(table, header)

    labels = {*copied, *(name for name in header.names if is_named_as_id(name) and name.lower() != "index")}
    examined = partial(_examined, labels=labels)
    if peek:
        for columns in map(examined, chunks([])):
            yield _frame(columns, {}, header)
        return

    notices: list[Notice] = []
    traits: dict[str, CellTraits] = {}
    with_na: set[str] = set()
    for cells in chunks(notices):
        with_na.update(name for name in cells if cells[name].null_count)
        # Text stays text, whatever later chunks hold. Popping lets `_frame` free each column as it goes.
        settled = {name for name in traits if traits[name].is_settled}
        columns = examined({name: cells.pop(name) for name in list(cells) if name not in settled})
        for name, column in columns.items():
            traits[name] = traits.get(name, column.traits) | column.traits
    if not traits:
        raise DataError(NO_ROWS)
    issue(notices)

    typed = {name: column for name, column in traits.items() if name not in text}
    types = _types(typed, source, header, decimal)
    if not source.quotes_text:
        types |= _where_na_is_a_code({name: typed[name] for name in typed if name in with_na})
    types |= {name: CellType.VERBATIM for name in copied if name in typed and typed[name].is_text}
    second_pass: Iterable[dict[str, CellColumn]] = [columns] if whole else map(examined, chunks([]))
    for columns in second_pass:
        yield _frame(columns, types, header)


def _types(
    traits: dict[str, CellTraits], source: TextSource, header: FileHeader, decimal: str | None
) -> dict[str, CellType]:
    # Qualtrics writes numbers alike between tabs and between commas.
    separator = "," if header.lists_with_commas else source.separator
    # A sheet's own numbers say nothing about those typed as text, and need no help from them.
    stored = {
        name: column
        for name, column in traits.items()
        if Notation.HAS_POINT in column.notation and source.stores_numbers(header, name)
    }
    written = {name: column for name, column in traits.items() if name not in stored}
    types = choose_types(written, decimal, separator, lists_with_commas=header.lists_with_commas)
    return types | choose_types(stored, ".", separator)


def _where_na_is_a_code(with_na: dict[str, CellTraits]) -> dict[str, CellType]:
    """NA is North America or Namibia if it stands only among such codes. Anywhere else, it is the file's gap."""
    if not with_na or not all(column.only_codes and column.is_text for column in with_na.values()):
        return {}
    codes = {name: [BARE_MISSING] for name in with_na}
    text = (
        f"In {some(with_na)}, NA stands among other codes in capitals and was kept as an answer. "
        f"If it is a gap, pass {keyword('missing', codes)}."
    )
    issue([Notice("na_is_an_answer", text, severity="info", columns=with_na)])
    return dict.fromkeys(with_na, CellType.CODES)


def _find_header(head: list[HeadRow], header_lines: Sequence[int] | None) -> FileHeader:
    if header_lines is None:
        return numbered_header(head)
    header = _stated_header(head, header_lines) if header_lines else _recognise_header(head)
    header.metadata = list(dict.fromkeys(header.metadata + export_metadata(header.names, header.questions)))
    return header


def _stated_header(head: list[HeadRow], header_lines: Sequence[int]) -> FileHeader:
    rows = skip_titles(head, header_lines)
    # Whichever of Qualtrics's lines names the columns, its others are no respondents.
    qualtrics = qualtrics_header(rows)
    if qualtrics and qualtrics.rows[-1].line >= header_lines[-1]:
        return qualtrics
    return _other_header(rows, header_lines)


def _recognise_header(head: list[HeadRow]) -> FileHeader:
    # SurveyMonkey comes first, as its first row is so sparse that it would pass for a title.
    for titles in range(_SURVEYMONKEY_TITLES + 1):
        if header := surveymonkey_header(head[titles:]):
            filled_in = header.rows[0]._replace(cells=header.names)
            skip_titles([*head[:titles], filled_in], ())
            return header
    rows = skip_titles(head, ())
    return qualtrics_header(rows) or _other_header(rows, ())


def _other_header(rows: list[HeadRow], header_lines: Sequence[int]) -> FileHeader:
    """Return the header of a table, or of an export that is laid out as one. Only an export may repeat names."""
    has_own_columns = bool(export_metadata(names_of(rows[0])))
    if has_own_columns and not header_lines and words_above_numbers(rows):
        header_lines = [rows[0].line, rows[1].line]  # SoSci and LimeSurvey can add a row of question texts
    header = plain_header(rows, header_lines)
    written = header.names
    below = rows[len(header.rows) :]
    header.tick_sets = named_tick_sets(written, below)
    limesurvey = limesurvey_columns(written, below)
    header.metadata += limesurvey
    is_worded = are_questions(written) or bool(header.tick_sets)
    if not (has_own_columns or limesurvey or is_worded):
        other_line = f", or give another line with {keyword('header')}"
        refuse_repeated_names(written, f"Line {rows[0].line}", other_line)
    header.names = distinct_names(written)
    if len(header.rows) > 1:
        header.questions = questions_of(header.names, header.rows[1])
    elif is_worded:
        header.questions = {name: text for name, text in zip(header.names, written, strict=True) if name}
    return header


def _named_columns(table: pa.Table, header: FileHeader) -> dict[str, pa.ChunkedArray]:
    """Return the columns that have a name, and refuse values in any other."""
    named = {}
    for position, column in enumerate(table.columns):
        if position < len(header.names) and header.names[position]:
            named[header.names[position]] = column
            continue
        values = [value for value in column.unique().to_pylist() if value and value.strip()]
        if values:
            raise DataError(
                f"Column {position + 1} has values ({some(values)}) but no name. Name it or delete it, or give "
                f"the line of the names with {keyword('header')}. If the fields are split wrongly, pass "
                f"{keyword('separator')}."
            )
    return named


def _examined(cells: dict[str, pa.ChunkedArray], labels: set[str]) -> dict[str, CellColumn]:
    def examine(name: str) -> CellColumn:
        return CellColumn(cells[name], may_be_ids=name in labels)

    rows = max(map(len, cells.values()), default=0)
    return dict(zip(cells, _map_columns(examine, list(cells), rows), strict=True))


def _map_columns[Job, Result](work: Callable[[Job], Result], jobs: list[Job], rows: int) -> list[Result]:
    """Do one job for each column. Long columns are shared among as many threads as Arrow has."""
    if rows < _ROWS_FOR_THREADS or pa.cpu_count() == 1:
        return list(map(work, jobs))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, jobs))


def _frame(columns: dict[str, CellColumn], types: dict[str, CellType], header: FileHeader) -> pd.DataFrame:
    """Convert the columns, which empties `columns`. Those without a type stay exactly as written."""
    names = list(columns)
    rows = len(columns[names[0]])

    def convert(name: str) -> ConvertedCells:
        return columns.pop(name).convert(types.get(name, CellType.VERBATIM))  # popping frees the text

    converted = dict(zip(names, _map_columns(convert, names, rows), strict=True))
    return annotate(
        pd.DataFrame({name: cells.values for name, cells in converted.items()}, copy=False),
        questions=header.questions,
        metadata=header.metadata,
        tick_sets=header.tick_sets,
        missing_tokens={
            name: cells.missing_tokens for name, cells in converted.items() if cells.missing_tokens
        },
    )
