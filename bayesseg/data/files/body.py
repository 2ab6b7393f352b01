"""Telling respondents from the other rows below a header: blank rows, totals, footnotes, repeated headers."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesseg.base.wording import counted, some
from bayesseg.data.files.cells import is_wording, number_in
from bayesseg.data.files.header import Header

_SUM = r"(?:.*\s)?(?:(?:sub-?)?total(?:s|e|es)?|totaal|sum|summe|somme|suma|gesamt\w*|合計|合计|итого)"
_STATISTIC = r"mean|average|avg|median|min|max|minimum|maximum|count|base|n|sd|std\.? ?dev|mittelwert|moyenne"
_LABEL = rf"(?i)^\s*(?:{_SUM}|{_STATISTIC})\s*(?:[:(=].*|\s(?:sample|respondents))?\s*$"
_TAIL = 20  # rows at the end that may be summaries or notes
_SAMPLE = 2_000  # rows that show what a column usually holds
_CHUNK_CELLS = 2_000_000


def respondents(
    tables: Iterable[pa.Table], header: Header, left_out: list[str], rows: int | None
) -> Iterator[pa.Table]:
    """The respondents, in one table or in tables of about `rows`. `left_out` gains the other rows."""
    held, whole, gaps, trailing = None, True, 0, 0
    size = rows and max(_SAMPLE, min(rows, _CHUNK_CELLS // len(header.names)))
    for table in tables:
        blank = _blank_rows(table)
        at_end = len(blank) if blank.all() else int(np.argmin(blank[::-1]))
        gaps, trailing = gaps + int(blank.sum()), at_end + trailing * (at_end == len(blank))
        table = table.filter(~blank) if blank.any() else table
        held = table if held is None else pa.concat_tables([held, table])
        # A total is judged against the rows above it, so the last table must not be a few rows alone.
        while size and len(held) >= size + _SAMPLE:
            yield _without_summaries(held[:size], header, left_out, last=False, whole=False)
            held, whole = held[size:], False
    if held is not None and len(held):
        yield _without_summaries(held, header, left_out, last=True, whole=whole)
    if gaps > trailing:
        left_out.append(f"{counted(gaps - trailing, 'empty row')} between the others")


def _blank_rows(table: pa.Table) -> np.ndarray:
    blank = np.ones(len(table), dtype=bool)
    for column in table.columns:
        if not blank.any():
            break
        empty = pc.equal(pc.utf8_trim_whitespace(column if blank.all() else column.filter(blank)), "")
        blank[blank] = empty.fill_null(False).to_numpy()
    return blank


def _row(table: pa.Table, index: int) -> list[str]:
    return [(column[index].as_py() or "").strip() for column in table.columns]


def _without_summaries(
    table: pa.Table, header: Header, left_out: list[str], *, last: bool, whole: bool
) -> pa.Table:
    dropped = _repeated_headers(table, header) | _labelled_summaries(table, last=last)
    end = len(table) - 1
    while last and end > 0 and (end in dropped or _is_footnote(table, end)):
        dropped.add(end)
        end -= 1
    if last and _adds_up(table[:end], _row(table, end), whole=whole):
        dropped.add(end)
    if not dropped:
        return table
    rows = (" ".join(filter(None, _row(table, index))) for index in sorted(dropped))
    left_out.append(f"{counted(len(dropped), 'row')} of totals, notes or repeated headers: {some(rows)}")
    return _without(table, dropped)


def _without(table: pa.Table, rows: Iterable[int]) -> pa.Table:
    keep = np.ones(len(table), dtype=bool)
    keep[list(rows)] = False
    return table.filter(keep)


def _repeated_headers(table: pa.Table, header: Header) -> set[int]:
    """Header rows further down, as pasting two exports together leaves them."""
    found: set[int] = set()
    for row in header.rows if table.num_columns > 1 else ():
        same = np.ones(len(table), dtype=bool)
        for position, column in enumerate(table.columns[: len(row.cells)]):
            if same.any():
                same &= pc.equal(column, row.cells[position]).fill_null(False).to_numpy()
        found.update(np.flatnonzero(same).tolist())
    return found


def _labelled_summaries(table: pa.Table, *, last: bool) -> set[int]:
    """Rows that start with a word such as Total, unless it is an answer: a brand, or a scale's middle."""
    tail = max(len(table) - _TAIL, 0) if last else len(table)
    labelled = {}
    for position, column in enumerate(table.columns if last else table.columns[:1]):
        searched = column[tail if position else 0 :]
        words = searched.filter(pc.invert(pc.ascii_is_decimal(searched))).unique()
        for label in words.filter(pc.match_substring_regex(words, _LABEL)).to_pylist() if len(words) else ():
            rows = np.flatnonzero(pc.equal(column, label).fill_null(False).to_numpy())
            if not any(_row(table, int(rows[0]))[:position]):
                labelled[position, label] = rows
    if not labelled:
        return set()
    usual = _without(table, np.concatenate(list(labelled.values())))[-_SAMPLE:]
    numbers = cache(lambda position: _numbers(usual.column(position)))
    found: set[int] = set()
    for (position, label), rows in labelled.items():
        others = [cell for cell in usual.column(position).to_pylist() if cell and cell.strip()]
        is_sum = bool(re.match(rf"(?i)\s*{_SUM}\b", label))
        coded = bool(others) and all(re.search(r"\d", cell) for cell in others)
        # Ids are never such words, and neither a sum nor its label is a point of a numeric scale.
        out_of_place = coded and (
            len(set(others)) == len(others) or (is_sum and not any(map(is_wording, others)))
        )
        if out_of_place or (
            (is_sum or (len(rows) == 1 and rows[0] >= tail))
            and all(_summarises(_row(table, int(index)), numbers, is_sum=is_sum) for index in rows)
        ):
            found.update(rows.tolist())
    return found


def _summarises(cells: list[str], numbers: Callable[[int], np.ndarray], *, is_sum: bool) -> bool:
    """Whether a row has no answers in words, and numbers like the sums or the means of their columns."""
    if any(is_wording(cell) and not re.match(_LABEL, cell) for cell in cells):
        return False
    given = ((number_in(cell), position) for position, cell in enumerate(cells))
    pairs = [(value, numbers(at)) for value, at in given if not np.isnan(value) and len(numbers(at))]
    if is_sum:
        return 2 * sum(value > above.max() for value, above in pairs) > len(pairs)
    near = (value not in above and abs(value - above.mean()) < 0.05 * above.std() for value, above in pairs)
    return 2 * sum(near) >= max(len(pairs), 1)


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    encoded = pc.dictionary_encode(column.fill_null("")).combine_chunks()
    values = np.array([number_in(cell) for cell in encoded.dictionary.to_pylist()])[
        encoded.indices.to_numpy()
    ]
    return values[np.isfinite(values)]


def _is_footnote(table: pa.Table, index: int) -> bool:
    first, *rest = _row(table, index)
    if not rest or any(rest) or not is_wording(first) or index < len(table) - _TAIL:
        return False
    above = table.column(0)[: max(1, min(index // 2, _SAMPLE))].to_pylist()
    return bool(re.match(r"(?i)(source|notes?|base)\s*:", first)) or (
        " " in first and len(set(above)) == len(above) > 1 and not any(map(is_wording, above))
    )


def _adds_up(above: pa.Table, cells: list[str], *, whole: bool) -> bool:
    """Whether a row, with no label that we know, holds the sums of the rows above it."""
    telling = 0
    for position, value in enumerate(map(number_in, cells)):
        if np.isnan(value):
            continue
        recent = _numbers(above.column(position)[-_SAMPLE:])
        if len(recent) and recent.min() >= 0 and value < 0.99 * recent.sum():
            return False  # spares nearly every file the sum of a whole column
        values = _numbers(above.column(position))
        if whole and not np.isclose(value, values.sum(), rtol=1e-3):
            return False
        telling += bool(
            np.count_nonzero(values) >= 3 and value > values.max() and (whole or values.min() >= 0)
        )
    return telling >= (2 if all(cells) else 1)
