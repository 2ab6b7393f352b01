"""Telling respondents from the other rows below a header: blank rows, totals, footnotes, repeated headers."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesseg.base.arrays import Array
from bayesseg.base.notice import Count, Notice
from bayesseg.base.wording import some
from bayesseg.data.files.cells import is_wording
from bayesseg.data.files.header import FileHeader
from bayesseg.data.numbers import number_in

_SUM = r"(?:.*\s)?(?:(?:sub-?)?total(?:s|e|es)?|totaal|sum|summe|somme|suma|gesamt\w*|合計|合计|итого)"
_STATISTIC = r"mean|average|avg|median|min|max|minimum|maximum|count|base|n|sd|std\.? ?dev|mittelwert|moyenne"
_SUMMARY_LABEL = rf"(?i)^\s*(?:{_SUM}|{_STATISTIC})\s*(?:[:(=].*|\s(?:sample|respondents))?\s*$"
_FOOTNOTE_LABEL = re.compile(r"(?i)(source|notes?|base)\s*:")

# Statistics and footnotes are looked for in this many rows at the end, more than anyone adds below a table.
_TAIL_ROWS = 20
# This many rows show what a column usually holds.
_SAMPLE_ROWS = 2_000
# A chunk holds at most this many cells, so that the memory does not grow with the width of the file.
_CHUNK_CELLS = 2_000_000
# A mean that was rounded for display lies within this many standard deviations of the true one.
_MEAN_TOLERANCE = 0.05
# A sum that was rounded for display lies within this share of the true one.
_SUM_TOLERANCE = 1e-3
# A value below this share of the sum of some rows cannot be the sum of all, however it was rounded.
_LEAST_SHARE_OF_SUM = 0.99
# One value equals the sum of one or two others by chance too often to tell anything.
_LEAST_TERMS = 3


def respondent_tables(
    tables: Iterable[pa.Table], header: FileHeader, notices: list[Notice], rows: int | None
) -> Iterator[pa.Table]:
    """Yield the respondents in one table or, given `rows`, in tables of about that many.

    After the last table, `notices` has gained those about the rows that were left out.
    """
    size = None if rows is None else max(_SAMPLE_ROWS, min(rows, _CHUNK_CELLS // len(header.names)))
    held = None
    is_whole_file = True
    blank_rows = 0
    blank_rows_at_end = 0
    summaries: list[str] = []
    for table in tables:
        is_blank = _are_blank(table)
        blank_rows += int(is_blank.sum())
        if is_blank.all():
            blank_rows_at_end += len(table)
        else:
            blank_rows_at_end = int(np.argmin(is_blank[::-1]))
        if is_blank.any():
            table = table.filter(~is_blank)
        held = table if held is None else pa.concat_tables([held, table])
        # A total is judged against the rows above it, so the last table must not be a few rows alone.
        while size and len(held) >= size + _SAMPLE_ROWS:
            yield _without_summaries(held[:size], header, summaries, is_last=False, is_whole_file=False)
            held = held[size:]
            is_whole_file = False
    if held is not None and len(held):
        yield _without_summaries(held, header, summaries, is_last=True, is_whole_file=is_whole_file)

    if summaries:
        parts = ("Left out ", Count(len(summaries), "row"), " of totals, notes or repeated headers.")
        # A row that was misjudged is a respondent.
        notices.append(Notice("summary_rows_left_out", *parts, personal=some(summaries)))
    if blank_rows > blank_rows_at_end:
        parts = ("Left out ", Count(blank_rows - blank_rows_at_end, "empty row"), " between the others.")
        notices.append(Notice("empty_rows_left_out", *parts, severity="info"))


def _are_blank(table: pa.Table) -> Array:
    """Whether each row is blank. Each column is looked at only in the rows that are still in question."""
    is_blank = np.ones(len(table), dtype=bool)
    for column in table.columns:
        if not is_blank.any():
            break
        cells = column if is_blank.all() else column.filter(is_blank)
        is_empty = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))
        is_blank[is_blank] = is_empty.fill_null(False).to_numpy()
    return is_blank


def _cells_of(table: pa.Table, row: int) -> list[str]:
    return [(column[row].as_py() or "").strip() for column in table.columns]


def _without_summaries(
    table: pa.Table, header: FileHeader, summaries: list[str], *, is_last: bool, is_whole_file: bool
) -> pa.Table:
    """Leave out totals, footnotes and repeated headers, and add the text of each to `summaries`."""
    left_out = _repeated_headers(table, header) | _labelled_summaries(table, is_last=is_last)
    if is_last:
        end = len(table) - 1
        while end > 0 and (end in left_out or _is_footnote(table, end)):
            left_out.add(end)
            end -= 1
        if _adds_up(table[:end], _cells_of(table, end), is_whole_file=is_whole_file):
            left_out.add(end)
    if not left_out:
        return table
    summaries += [" ".join(filter(None, _cells_of(table, row))) for row in sorted(left_out)]
    return _without_rows(table, left_out)


def _without_rows(table: pa.Table, rows: Iterable[int]) -> pa.Table:
    keep = np.ones(len(table), dtype=bool)
    keep[list(rows)] = False
    return table.filter(keep)


def _equals(column: pa.ChunkedArray, text: str) -> Array:
    return pc.equal(column, text).fill_null(False).to_numpy()


def _repeated_headers(table: pa.Table, header: FileHeader) -> set[int]:
    """Find header rows further down, as pasting two exports together leaves them."""
    found: set[int] = set()
    if table.num_columns == 1:  # a single answer may well equal the name of its column
        return found
    for header_row in header.rows:
        same = np.ones(len(table), dtype=bool)
        for column, cell in zip(table.columns, header_row.cells, strict=False):
            if same.any():
                same &= _equals(column, cell)
        found.update(np.flatnonzero(same).tolist())
    return found


def _labelled_summaries(table: pa.Table, *, is_last: bool) -> set[int]:
    """Find rows that start with a word such as Total, unless it is an answer: a brand, or a scale's middle."""
    tail = max(len(table) - _TAIL_ROWS, 0) if is_last else len(table)
    labelled = _rows_by_label(table, tail)
    if not labelled:
        return set()
    usual = _without_rows(table, np.concatenate(list(labelled.values())))[-_SAMPLE_ROWS:]
    usual_numbers = cache(lambda position: _numbers_in(usual.column(position)))
    found: set[int] = set()
    for (position, label), rows in labelled.items():
        is_sum = bool(re.match(rf"(?i)\s*{_SUM}\b", label))
        # Subtotals can stand anywhere, but a statistic stands once, at the end.
        could_be_summary = is_sum or (len(rows) == 1 and rows[0] >= tail)
        if _is_out_of_place(usual.column(position), is_sum=is_sum) or (
            could_be_summary
            and all(_summarises(_cells_of(table, int(row)), usual_numbers, is_sum=is_sum) for row in rows)
        ):
            found.update(rows.tolist())
    return found


def _rows_by_label(table: pa.Table, tail: int) -> dict[tuple[int, str], Array]:
    """Find the rows whose first filled cell is a summary's label, by the position of its column and the label.

    The first column is searched throughout, and the others from the row `tail` on.
    """
    searched = [column[tail:] if position else column for position, column in enumerate(table.columns)]
    # All columns are matched in one call, as compiling the pattern takes longer than matching it.
    cells = pa.chunked_array([chunk for column in searched for chunk in column.chunks])
    words = cells.filter(pc.invert(pc.ascii_is_decimal(cells))).unique()
    labels = words.filter(pc.match_substring_regex(words, _SUMMARY_LABEL))
    if not len(labels):
        return {}
    labelled = {}
    for position, column in enumerate(table.columns):
        for label in searched[position].filter(pc.is_in(searched[position], labels)).unique().to_pylist():
            rows = np.flatnonzero(_equals(column, label))
            if not any(_cells_of(table, int(rows[0]))[:position]):
                labelled[position, label] = rows
    return labelled


def _is_out_of_place(usual: pa.ChunkedArray, *, is_sum: bool) -> bool:
    """Whether a label cannot be a value of its column: ids are never such words, nor is Total a scale point."""
    cells = [cell for cell in usual.to_pylist() if cell and cell.strip()]
    if not cells or not all(re.search(r"\d", cell) for cell in cells):
        return False
    are_ids = len(set(cells)) == len(cells)
    return are_ids or (is_sum and not any(map(is_wording, cells)))


def _summarises(cells: list[str], usual_numbers: Callable[[int], Array], *, is_sum: bool) -> bool:
    """Whether a row has no answers in words, and mostly numbers like the sums or the means of their columns."""
    if any(is_wording(cell) and not re.match(_SUMMARY_LABEL, cell) for cell in cells):
        return False
    pairs = [
        (value, usual_numbers(position))
        for position, value in enumerate(map(number_in, cells))
        if not np.isnan(value) and len(usual_numbers(position))
    ]
    if is_sum:
        like_sums = sum(value > usual.max() for value, usual in pairs)
        return 2 * like_sums > len(pairs)
    like_means = sum(
        value not in usual and abs(value - usual.mean()) < _MEAN_TOLERANCE * usual.std()
        for value, usual in pairs
    )
    return bool(2 * like_means >= max(len(pairs), 1))


def _numbers_in(column: pa.ChunkedArray) -> Array:
    """Return the finite numbers among a column's cells."""
    encoded = pc.dictionary_encode(column.fill_null("")).combine_chunks()
    distinct = np.array([number_in(cell) for cell in encoded.dictionary.to_pylist()])
    numbers = distinct[encoded.indices.to_numpy()]
    return numbers[np.isfinite(numbers)]


def _is_footnote(table: pa.Table, row: int) -> bool:
    """Whether a row near the end has only a first cell, with a label such as Source or a phrase below ids."""
    first, *rest = _cells_of(table, row)
    if not rest or any(rest) or not is_wording(first) or row < len(table) - _TAIL_ROWS:
        return False
    if _FOOTNOTE_LABEL.match(first):
        return True
    # Only the upper half is looked at, to keep clear of other footnotes.
    above = table.column(0)[: max(1, min(row // 2, _SAMPLE_ROWS))].to_pylist()
    are_ids = len(set(above)) == len(above) > 1 and not any(map(is_wording, above))
    return are_ids and " " in first


def _adds_up(above: pa.Table, cells: list[str], *, is_whole_file: bool) -> bool:
    """Whether a row, with no label that we know, holds the sums of the rows above it.

    Of a file in chunks only the last rows are at hand, and it is enough that the row exceeds their sums.
    """
    telling_sums = 0
    for position, value in enumerate(map(number_in, cells)):
        if np.isnan(value):
            continue
        recent = _numbers_in(above.column(position)[-_SAMPLE_ROWS:])
        if len(recent) and recent.min() >= 0 and value < _LEAST_SHARE_OF_SUM * recent.sum():
            return False  # this spares nearly every file the sum of a whole column
        terms = _numbers_in(above.column(position))
        if is_whole_file and not np.isclose(value, terms.sum(), rtol=_SUM_TOLERANCE):
            return False
        exceeds_all = np.count_nonzero(terms) >= _LEAST_TERMS and value > terms.max()
        if exceeds_all and (is_whole_file or terms.min() >= 0):
            telling_sums += 1
    # A row without a blank cell looks like a respondent, so it takes a second sum to leave it out.
    return telling_sums >= (2 if all(cells) else 1)
