"""Finding the column names among the first rows of a sheet or a text file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bayesseg.base import limits
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import counted, some
from bayesseg.data.files.cells import FORMULA, is_wording
from bayesseg.data.vocabulary import NO_ANSWER

# The head of a file is this many rows: more than any titles take, and enough to show what the columns hold.
HEAD_ROWS = 100
# The name for a first column that has none, in which R and pandas write their row labels.
_ROW_LABELS = "(row)"
# A title fills at most half of the columns or, like "Exported: | 5 May", this many.
_TITLE_CELLS = 2
# A second row is judged only against at least this many rows below it.
_ROWS_TO_COMPARE = 2
# One word above numbers can be a respondent's, so it takes this many to suspect a second header.
_WORDS_OF_SECOND_HEADER = 2
# Beside words, a row of units may hold these.
_UNITS = "%$€£#-"


class HeadRow(NamedTuple):
    """One of a file's first rows. Quoted line breaks can make it span several lines, counted from 1."""

    line: int
    last_line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        """Return a cell without surrounding spaces. Beyond the end of the row, cells are empty."""
        return self.cells[position].strip() if position < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        """The positions of the cells that are not blank."""
        return [position for position, cell in enumerate(self.cells) if cell.strip()]


@dataclass
class FileHeader:
    """The column names, and what the header rows say about the columns.

    Attributes
    ----------
    names : list of str
        The names by position. A name is empty where there is no column.
    rows : list of HeadRow
        The rows that the header takes up, which are none in a file without names.
    questions, metadata, tick_sets
        The notes of these names, which `docs/files.md` describes.
    lists_with_commas : bool
        Whether the exporting program is known to write two ticks as ``1,3``, and never a decimal comma.
    """

    names: list[str]
    rows: list[HeadRow]
    questions: dict[str, str] = field(default_factory=dict)
    metadata: list[str] = field(default_factory=list)
    tick_sets: dict[str, list[str]] = field(default_factory=dict)
    lists_with_commas: bool = False


def skip_titles(head: list[HeadRow], header_lines: Sequence[int]) -> list[HeadRow]:
    """Return the rows from the column names on. Unless the user gave their lines, titles get a notice."""
    if not head:
        raise DataError("The file is empty. Export it again.")
    width = max(len(row.filled) for row in head)
    limits.check(width, limits.COLUMNS, "Columns", "Export fewer columns.")
    if absent := set(header_lines) - {row.line for row in head}:
        raise DataError(
            f"{keyword('header')} names line {some(absent)}, which is blank or absent. Lines count from 1. "
            f"For a file without column names, pass {_no_header()}."
        )
    if header_lines:
        return [row for row in head if row.line >= header_lines[0]]

    start = next(index for index, row in enumerate(head) if not _is_title(row, width))
    if not start or _looks_like_answers(head[start:]):
        return head
    titles = (" ".join(map(row.cell, row.filled)) for row in head[:start])
    notice = Notice(
        "titles_left_out",
        f"Left out {counted(start, 'row')} of text above the column names on line {head[start].line}. "
        f"If that is wrong, give the line of the column names with {keyword('header')}.",
        personal=some(titles),  # if the names were misjudged, these rows are respondents
    )
    issue([notice])
    return head[start:]


def _is_title(row: HeadRow, width: int) -> bool:
    filled = row.filled
    lacks_only_row_labels = filled == list(range(1, width))
    if len(filled) == width or lacks_only_row_labels:
        return False
    return len(filled) <= max(_TITLE_CELLS, width / 2)


def _looks_like_answers(rows: list[HeadRow]) -> bool:
    """Whether the first row has numbers, and words only where the rows below have words too."""
    first, *below = rows
    worded = [position for position in first.filled if is_wording(first.cell(position))]
    has_numbers = len(worded) < len(first.filled)
    return has_numbers and not any(_is_numeric(below, position) for position in worded)


def _is_numeric(rows: list[HeadRow], position: int) -> bool:
    """Whether fewer than half of a column's filled cells are words."""
    cells = [row.cell(position) for row in rows if row.cell(position)]
    return 2 * sum(map(is_wording, cells)) < len(cells)


def plain_header(rows: list[HeadRow], header_lines: Sequence[int]) -> FileHeader:
    """Return the header of an ordinary table, whose names are in the first of `rows`.

    The user's `header_lines` are those of the names, of the question texts, and of anything else to skip.
    Without them, a table that seems to have no header or two is refused.
    """
    first = rows[0]
    if not header_lines:
        if _looks_like_answers(rows) and first.cell(0):
            raise DataError(
                f"Line {first.line} looks like answers, not column names: {some(first.cells)}. "
                f"If the file has no names, pass {_no_header()}. Otherwise give their line with "
                f"{keyword('header')}."
            )
        if out_of_place := words_above_numbers(rows):
            raise DataError(
                f"Line {rows[1].line} has words ({some(out_of_place)}) where the rows below have numbers. If it "
                f"holds question text or units, pass {keyword('header', [first.line, rows[1].line])}. If it is "
                f"a respondent, pass {keyword('header', first.line)}."
            )
    last_line = max(header_lines, default=first.line)
    header = FileHeader(names_of(first), [row for row in rows if row.line <= last_line])
    if not header.names[0] and any(row.cell(0) for row in rows):
        header.names[0] = _ROW_LABELS
        header.metadata.append(_ROW_LABELS)
    return header


def _no_header() -> str:
    return either("header=False", "--header none")


def numbered_header(head: list[HeadRow]) -> FileHeader:
    """Return names for a file that has none: V1, V2 and so on, as R and SPSS give them."""
    if not head:
        raise DataError("The file is empty. Export it again.")
    filled = max(row.filled[-1] for row in head) + 1
    width = max(filled, min(len(row.cells) for row in head))
    limits.check(width, limits.COLUMNS, "Columns", "Export fewer columns.")
    return FileHeader([f"V{number}" for number in range(1, width + 1)], [])


def words_above_numbers(rows: list[HeadRow]) -> list[str]:
    """Return the words of a second row that has nothing else, where the rows below have numbers."""
    below = rows[2:]
    if len(below) < _ROWS_TO_COMPARE:
        return []
    second = rows[1]
    if not all(is_wording(cell) or cell.strip() in _UNITS for cell in second.cells):
        return []
    out_of_place = []
    for position in second.filled:
        cell = second.cell(position)
        is_answer = NO_ANSWER.search(cell) or any(row.cell(position) == cell for row in below)
        if _is_numeric(below, position) and not is_answer:
            out_of_place.append(cell)
    return out_of_place if len(out_of_place) >= min(_WORDS_OF_SECOND_HEADER, len(second.filled)) else []


def names_of(row: HeadRow) -> list[str]:
    """Return a row's cells as column names, with accents in one piece and no guard against formulas."""
    names = (unicodedata.normalize("NFC", cell.strip()) for cell in row.cells)
    return [re.sub(f"^'({FORMULA})", r"\1", name) for name in names]


def questions_of(names: list[str], row: HeadRow) -> dict[str, str]:
    """Return the question text that a row gives for each named column."""
    return {name: row.cell(position) for position, name in enumerate(names) if name and row.cell(position)}


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the repeats of a name, as in ``Q2 (2)``, with a notice. Survey programs let names repeat."""
    taken = set(names)
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        if name and uses[name] > 1:
            while f"{name} ({uses[name]})" in taken:
                uses[name] += 1
            name = f"{name} ({uses[name]})"
        distinct.append(name)
    if renamed := [new for old, new in zip(names, distinct, strict=True) if new != old]:
        text = f"The export repeats column names, so the later ones were numbered: {some(renamed)}."
        issue([Notice("columns_renamed", text, severity="info", columns=renamed)])
    return distinct


def refuse_repeated_names(names: Sequence[str], where: str, other_remedy: str = "") -> None:
    """Refuse column names that occur more than once. `where` is the subject of the message."""
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(
            f"{where} repeats the column name {some(repeated)}. Give each column its own name{other_remedy}."
        )
