"""The codebook as users see and edit it: a table with a row for each column, and plain text in its cells."""

import csv
import io
import os
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns.variable import Variable
from bayesseg.data.column import answer_key
from bayesseg.data.vocabulary import NO_NUMBERS

type Codebook = pd.DataFrame | str | os.PathLike[str]
# A row's cells by their heading, as text. Headings that the table lacks are absent.
type Cells = dict[str, str]

ROLES = ("basis", "profile", "id", "weight", "frequency", "ignore")
# In the column of missing codes, the user's word that every value is real.
NO_CODES = "(none)"
_KEY = "column"
_EDITABLE = (
    "type",
    "family",
    "role",
    "question",
    "label",
    "order",
    "missing",
    "apart",
    "filter",
    "filter_answers",
)
_BETWEEN = "|"


def codebook_table(variables: Sequence[Variable]) -> pd.DataFrame:
    """A row for each variable. `column_types` describes the columns."""
    headings = [*_EDITABLE[:2], "reason", *_EDITABLE[2:], "base"]
    index = pd.Index([variable.name for variable in variables], name=_KEY, tupleize_cols=False)
    return pd.DataFrame(list(map(_row, variables)), index, headings).astype({"base": "Int64"})


def _row(variable: Variable) -> tuple[Any, ...]:
    role = "basis" if variable.family else "profile" if variable.holds_answers else "ignore"
    order = variable.order or (variable.labels if variable.type == "rating" else ())
    return (
        variable.type,
        variable.family or "",
        variable.reason,
        variable.role or role,
        variable.question,
        variable.label or str(variable.name),
        *map(_joined, (order, variable.missing, variable.apart)),
        "" if variable.filter is None else str(variable.filter),
        _joined(variable.filter_answers),
        variable.base,
    )


def _joined(answers: Sequence[Any]) -> str:
    """``a | b``. An answer that holds the bar or starts with a quote is quoted, as in CSV."""
    texts = map(str, answers)
    quoted = (
        '"' + text.replace('"', '""') + '"' if _BETWEEN in text or text[:1] == '"' else text for text in texts
    )
    return f" {_BETWEEN} ".join(quoted)


def answers_in(cell: str) -> tuple[Any, ...]:
    """The answers that a cell lists, with plain numbers as numbers."""
    rows = csv.reader(io.StringIO(cell), delimiter=_BETWEEN, skipinitialspace=True)
    return tuple(_number_or_text(text.strip()) for row in rows for text in row if text.strip())


def _number_or_text(text: str) -> int | float | str:
    if re.fullmatch(r"0|-?[1-9]\d{0,17}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d+\.\d*[1-9]", text) else text


def read_codebook(codebook: Codebook, columns: Sequence[Name]) -> dict[Name, Cells]:
    """Each row's cells, under the data's own name for its column where the data has it."""
    table = _opened(codebook)
    if _KEY in table.columns:
        table = table.set_index(_KEY)
    headings = [heading for heading in _EDITABLE if heading in table.columns]
    if not headings or isinstance(table.index, pd.RangeIndex):
        raise DataError(
            f"This is no codebook: it needs the heading {_KEY!r}, and others such as 'role' and 'type'. "
            f"It has {some(table.columns)}."
        )
    name_of = own_names(columns)
    rows: dict[Name, Cells] = {}
    for key, cells in zip(table.index, table[headings].itertuples(index=False), strict=True):
        if not (written := _text(key)):
            continue
        name = key if key in columns else name_of.get(written, written)
        if name in rows:
            raise DataError(f"The codebook has two rows for column {name!r}. Keep one.")
        rows[name] = dict(zip(headings, map(_text, cells), strict=True))
        if "role" in headings:
            rows[name]["role"] = rows[name]["role"].casefold()
    if odd := {
        name: cells["role"] for name, cells in rows.items() if cells.get("role", "") not in ("", *ROLES)
    }:
        raise DataError(
            f"The codebook gives column {some(odd)} the role {some(dict.fromkeys(odd.values()))}. "
            f"Use one of {', '.join(ROLES)}."
        )
    return rows


def columns_to_keep_as_text(codebook: Codebook | None) -> list[Name]:
    """Those in which an "N/A" is to count as an answer. A file's reader would blank it among numbers."""
    rows = {} if codebook is None else read_codebook(codebook, ())
    apart = {name: answers_in(cells.get("apart", "")) for name, cells in rows.items()}
    return [name for name, answers in apart.items() if NO_NUMBERS.intersection(map(answer_key, answers))]


def own_names(columns: Sequence[Name]) -> dict[str, Name]:
    """The columns by how a spreadsheet gives their names back: as text, without spaces at the ends."""
    return {_text(name): name for name in columns}


def _opened(codebook: Codebook) -> pd.DataFrame:
    # Imported here, so that only those who read files pay for loading the readers.
    from bayesseg.data.files.reading import first_rows, read

    if isinstance(codebook, pd.DataFrame):
        table = codebook
    elif isinstance(codebook, str | os.PathLike):
        table = read(codebook, text=list(first_rows(codebook).columns))
    else:
        raise DataError("codebook= takes the table of bayesseg.column_types, or its .csv or .xlsx file.")
    return table.rename(columns=lambda heading: _text(heading).casefold().replace(" ", "_"))


def _text(cell: Any) -> str:
    if isinstance(cell, list | tuple):
        return _joined(cell)
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()
