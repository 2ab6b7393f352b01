"""Finding the column names among the first rows of a sheet or text file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bayesseg.base import limits
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.cells import FORMULA, is_wording
from bayesseg.data.files.notes import warn
from bayesseg.data.wordings import NO_ANSWER

HEAD_ROWS = 100
_REMEDY = "give the line of the column names with header="


class Row(NamedTuple):
    """A row that is not blank. Quoted line breaks can make it span several lines, counted from 1."""

    line: int
    last_line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position].strip() if position < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell.strip()]


@dataclass
class Header:
    """Column names by position (empty where there is no column), and what the header rows say of them."""

    names: list[str]
    rows: list[Row]
    questions: dict[str, str] = field(default_factory=dict)
    metadata: list[str] = field(default_factory=list)
    tick_sets: dict[str, list[str]] = field(default_factory=dict)
    decimal: str | None = None


def skip_titles(head: list[Row], lines: Sequence[int]) -> list[Row]:
    """The rows from the column names on, with a warning about those above."""
    if not head:
        raise DataError("The file is empty. Export it again.")
    limits.check(max(len(row.filled) for row in head), limits.COLUMNS, "Columns", "Export fewer columns.")
    if absent := set(lines) - {row.line for row in head}:
        raise DataError(f"header= names line {some(absent)}, which is blank or absent. Lines count from 1.")
    if lines:
        return [row for row in head if row.line >= lines[0]]
    width = max(len(row.filled) for row in head)
    start = next(index for index, row in enumerate(head) if not _is_title(row, width))
    if start and _looks_like_answers(head[start:]):
        start = 0
    if start:
        titles = (" ".join(filter(None, map(str.strip, row.cells))) for row in head[:start])
        warn(
            f"Left out the text above the column names on line {head[start].line}: {some(titles)}. "
            f"If that is wrong, {_REMEDY}."
        )
    return head[start:]


def _is_title(row: Row, width: int) -> bool:
    filled = row.filled
    if len(filled) == width or filled == list(range(1, width)):  # the latter has row names, as from R
        return False
    return len(filled) <= max(2, width / 2)


def _looks_like_answers(rows: list[Row]) -> bool:
    """Whether the first row has numbers, and words only where the rows below have words too."""
    first, below = rows[0], rows[1:]
    worded = [position for position in first.filled if is_wording(first.cell(position))]
    return len(worded) < len(first.filled) and not any(_is_numeric(below, position) for position in worded)


def _is_numeric(rows: list[Row], position: int) -> bool:
    cells = [cell for row in rows if (cell := row.cell(position))]
    return 2 * sum(map(is_wording, cells)) < len(cells)


def plain_header(rows: list[Row], lines: Sequence[int]) -> Header:
    """The header of an ordinary table. `lines` are the user's word on it: names, question text, others."""
    first = rows[0]
    if not lines:
        if _looks_like_answers(rows) and first.cell(0):
            raise DataError(
                f"Line {first.line} looks like answers, not column names: {some(first.cells)}. "
                f"Add a row of names, or {_REMEDY}."
            )
        _refuse_second_header(rows)
    header = Header(names_of(first), [row for row in rows if row.line <= max(lines, default=first.line)])
    if not header.names[0] and any(row.cell(0) for row in rows):
        header.names[0] = "(row)"
        header.metadata.append("(row)")
    if len(header.rows) > 1:
        header.questions = questions_of(header.names, header.rows[1])
    return header


def _refuse_second_header(rows: list[Row]) -> None:
    if len(rows) < 4 or not all(is_wording(cell) or cell.strip() in "%$€£#-" for cell in rows[1].cells):
        return
    second, below = rows[1], rows[2:]
    odd = [
        cell
        for position in second.filled
        if _is_numeric(below, position)
        and not NO_ANSWER.search(cell := second.cell(position))
        and all(row.cell(position) != cell for row in below)
    ]
    if len(odd) >= min(2, len(second.filled)):
        raise DataError(
            f"Line {second.line} has words ({some(odd)}) where the rows below have numbers. If it holds "
            f"question text or units, pass header=[{rows[0].line}, {second.line}]. If it is a respondent, "
            f"pass header={rows[0].line}."
        )


def names_of(row: Row) -> list[str]:
    names = (unicodedata.normalize("NFC", cell.strip()) for cell in row.cells)
    return [re.sub(f"^'({FORMULA})", r"\1", name) for name in names]


def questions_of(names: list[str], row: Row) -> dict[str, str]:
    return {name: row.cell(position) for position, name in enumerate(names) if name and row.cell(position)}


def refuse_repeats(names: Sequence[str], where: str, otherwise: str = "") -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(
            f"{where} repeats the column name {some(repeated)}. Give each column its own name{otherwise}."
        )
