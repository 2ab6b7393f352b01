"""One item of a ranking: the rank that each cell of its column states, however it is written."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import some
from bayesseg.columns.rating_scales import Scale
from bayesseg.data.column import Column, answer_key
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import mentions_no_answer

# What a cell can hold besides a rank, which is 1 or more.
BLANK = 0
LEFT_OUT = -1  # such as "N/A": the respondent did not judge this item
_UNREADABLE = -2

_NOT_RANKED = "Not ranked"
# A dash is a minus sign only at the start, so that "Rank-1" is 1.
_NUMBER = re.compile(r"(?:^-)?\d+(?:[.,]\d+)?")


@dataclass(frozen=True)
class RankedItem(Scale, kind="ranked_item"):
    """The places that an item can take. Its `labels` run "1st", "2nd", ... and, for a top few, "Not ranked".

    Attributes
    ----------
    items : tuple
        All the columns of the ranking.
    spellings : tuple of (str, int)
        The `answer_key` and the rank of each answer that does not state its rank itself, such as "First".
    """

    items: tuple[Name, ...] = ()
    spellings: tuple[tuple[str, int], ...] = ()

    def ranks(self, table: Table) -> Array:
        """Each row's rank, `BLANK` or `LEFT_OUT`. Answers that are no rank are reported, and left out."""
        column = table.column(self.column)
        ranks = self._of_distinct(table, column)
        self._report_unseen(table, column, ranks == _UNREADABLE)
        by_row = column.distinct.by_row(np.maximum(ranks, LEFT_OUT), BLANK)
        return np.where(table.has_rows(self.column), by_row, LEFT_OUT).astype(np.int16)

    def encode(self, table: Table) -> Array:
        """Each row's position among the labels, or -1. A blank is "Not ranked" if another item has a rank."""
        ranks = self.ranks(table)
        positions = np.maximum(ranks - 1, -1)
        if self.labels[-1] != _NOT_RANKED:
            return np.where(positions < len(self.labels), positions, -1)
        took_part = np.zeros(len(table), bool)
        for column in (table.column(name) for name in self.items if name in table):
            took_part |= column.distinct.by_row(self._of_distinct(table, column) > 0, False)
        last = len(self.labels) - 1
        return np.where(took_part & (ranks == BLANK), last, np.minimum(positions, last))

    def unreadable(self, table: Table) -> list[Hashable]:
        """The answers, of people with a weight, that are no rank."""
        column = table.column(self.column)
        is_given = column.distinct.counts(table.fitted) > 0
        is_unreadable = is_given & (self._of_distinct(table, column) == _UNREADABLE)
        return [column.distinct.values[i] for i in np.flatnonzero(is_unreadable)]

    def _of_distinct(self, table: Table, column: Column) -> Array:
        spelled = dict(self.spellings)
        label_of = {answer_key(code): label for label, code in table.codes_of(column.name).items()}
        ranks = []
        for value in column.distinct.values:
            key = answer_key(value)
            rank = spelled[key] if key in spelled else _stated_rank(value, label_of.get(key, value))
            ranks.append(rank if rank <= len(self.items) else _UNREADABLE)
        return np.array(ranks, np.int16)


def place_labels(count: int, *, top_few: bool) -> tuple[str, ...]:
    """``"1st"`` to the `count`-th. As words, so that a report says "More towards 1st" and not "Lower"."""
    endings = {1: "st", 2: "nd", 3: "rd"}
    labels = [f"{n}{'th' if n % 100 // 10 == 1 else endings.get(n % 10, 'th')}" for n in range(1, count + 1)]
    return (*labels, _NOT_RANKED) if top_few else tuple(labels)


def learn_ranked_items(
    table: Table, items: tuple[Name, ...], levels: Sequence[Hashable] | None
) -> list[RankedItem]:
    """How to read each item's column. `levels` are the user's labels for the ranks, from first to last."""
    columns = [table.column(name) for name in items]
    spelled: dict[str, int] = {}
    for column in columns:
        spelled |= dict(_declared_ranks(table, column))
    if _zero_is_unranked(columns):
        spelled["0"] = BLANK
    spelled |= {answer_key(label): rank for rank, label in enumerate(levels or (), 1)}
    labels = place_labels(len(items), top_few=False)
    ranked = [RankedItem(name, labels, items=items, spellings=tuple(spelled.items())) for name in items]
    _refuse_unreadable(table, ranked)
    return ranked


def _stated_rank(value: object, label: object) -> int:
    """The number in ``2``, ``2nd``, ``Rank 2`` or ``2 - important``. `label` is the file's, for a bare code."""
    if mentions_no_answer(label):
        return LEFT_OUT
    for text in (answer_key(label), answer_key(value)):
        numbers = _NUMBER.findall(text)
        if len(numbers) == 1 or (numbers and text.startswith(numbers[0])):
            number = float(numbers[0].replace(",", "."))
            return int(number) if number >= 1 and number.is_integer() else _UNREADABLE
    return _UNREADABLE


def _declared_ranks(table: Table, column: Column) -> Iterator[tuple[str, int]]:
    """Labels without a number have the rank of their code in the file, or of their place in an ordered categorical."""
    codes = table.codes_of(column.name)
    if not codes and column.is_ordered:
        labels = [label for label in column.distinct.values if not mentions_no_answer(label)]
        # Words that are merely sorted, as "First", "Fourth", "Second" are, declare nothing.
        if labels != sorted(labels, key=str):
            codes = {label: place for place, label in enumerate(labels, 1)}
    for label, code in codes.items():
        is_bare_word = not _NUMBER.search(answer_key(label)) and not mentions_no_answer(label)
        if is_bare_word and isinstance(code, int | float) and code >= 1 and code % 1 == 0:
            yield answer_key(label), int(code)


def _zero_is_unranked(columns: Sequence[Column]) -> bool:
    """Whether most people who gave a 0 gave several. A single 0 a row may be ranks that count from 0."""
    zeros = np.zeros(len(columns[0].series), int)
    for column in columns:
        is_zero = np.array([answer_key(value) == "0" for value in column.distinct.values], bool)
        zeros += column.distinct.by_row(is_zero, False)
    return bool(np.count_nonzero(zeros > 1) > np.count_nonzero(zeros == 1))


def _refuse_unreadable(table: Table, items: Sequence[RankedItem]) -> None:
    faults = {item.column: values for item in items if (values := item.unreadable(table))}
    if not faults:
        return
    values = list(dict.fromkeys(value for values in faults.values() for value in values))
    if any(not _NUMBER.search(answer_key(value)) for value in values):
        remedy = either(" If they are words for ranks, list all those from first to last in levels=.", "")
    elif "0" in map(answer_key, values):
        remedy = " If the ranks count from 0, add 1 to them."
    else:
        remedy = " If the question had more items, name all their columns."
    raise DataError(
        f"A ranking of {len(items)} items holds the ranks 1 to {len(items)}, but column {some(faults)} has "
        f"{some(values)}.{remedy} If they mean that an item was not ranked, list them in {keyword('missing')}."
    )
