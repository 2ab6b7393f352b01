"""The answers that a nominal column can take, learned once and applied to any later data."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.data.column import Column, answer_key
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.pieces import Unseen
from bayesseg.data.table import Table

NOT_TICKED = "(not ticked)"
_EMAIL = re.compile(r"\S+@\S+\.\S+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rf"|([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[- ]?{_MONTH}|{_MONTH} \d\d?(st|nd|rd|th)?),?[- ]?\d{{2,4}})(,?[ T]\d.*)?"
)


@dataclass(frozen=True)
class Levels(Saved, kind="levels"):
    """The levels of one column. With `ticks`, a blank is the first level, not a gap."""

    column: Name
    labels: tuple[Any, ...]
    ticks: bool = False

    @classmethod
    def learn(cls, table: Table, name: Name, *, codes: bool = False) -> Self:
        """The answers given by people with a weight, in the order of the value labels or else sorted.

        Unless its numbers are known to be mere `codes`, one such as 99 after a short scale is refused.
        """
        column = table.column(name)
        values, counts = column.distinct.values, column.distinct.counts(table.fitted)
        used = np.flatnonzero(counts)
        limits.check(
            len(used),
            limits.LEVELS,
            f"Different answers in column {name!r}",
            "Leave out an id, a date or free text; otherwise group the answers or treat them as numbers.",
        )
        if len(used) and (column.is_numeric or _has_ordered_numbers(column)):
            numbers = np.array(values, float)
            column.refuse(column.distinct.by_row(np.isinf(numbers), False), "is infinite", "Correct it.")
            if not (codes or column.trusted or table.roles.type_of(name) == "nominal"):
                order = used[numbers[used].argsort()]
                refuse_sentinels(name, numbers[order], counts[order], scale=True, metric=False)
        spellings: dict[str, Any] = {}
        for i in sorted(used, key=lambda i: i if column.is_labelled else (-counts[i], str(values[i]))):
            spellings.setdefault(answer_key(values[i]), plain_label(values[i]))
        labels = list(spellings.values())
        if strays := [
            label for key, label in spellings.items() if key[-1] in ".,;" and key[:-1] in spellings
        ]:
            table.note(
                f"Column {name!r} has {some(strays)} beside the same answer without the last mark. They were kept "
                "apart; if they are one answer, correct the spelling."
            )
        return cls(name, tuple(labels if column.is_labelled else sorted(labels, key=_natural_order)))

    def as_ticks(self) -> Self:
        return type(self)(self.column, (NOT_TICKED, *self.labels), ticks=True)

    def encode(self, table: Table) -> Array:
        """Each row's position among the labels; -1 for no answer or one that the fit never saw."""
        column = table.column(self.column)
        distinct = column.distinct
        position = {answer_key(label): i for i, label in enumerate(self.labels)}
        if self.ticks:
            position = {"0": 0, "1": 1} | position
        # Labelled data may come back as its bare codes.
        for label, code in table.codes_of(self.column).items():
            if answer_key(code) in position:
                position.setdefault(answer_key(label), position[answer_key(code)])
        found = np.array([position.get(answer_key(value), -1) for value in distinct.values], np.int16)
        if table.whole is not None:
            answers = np.count_nonzero(distinct.codes >= 0)
            table.whole.in_piece[self.column] = Unseen(self.labels, len(table), int(answers))
        if (found < 0).any():
            self._report_unseen(table, column, found < 0)
        codes = distinct.by_row(found.astype(np.min_scalar_type(-len(self.labels) - 1)), -1)
        if self.ticks:
            codes[column.blank & table.has_rows(self.column)] = 0
        return codes

    def decode(self, codes: Array) -> Any:
        """Labels from positions, as they would stand in the user's table."""
        labels = pd.Series([None, *self.labels[1:]] if self.ticks else self.labels)
        return labels.array.take(codes, allow_fill=True)

    def _report_unseen(self, table: Table, column: Column, unseen: Array) -> None:
        counts = column.distinct.counts()
        if not (total := counts[unseen].sum()):
            return
        values = [column.distinct.values[i] for i in np.flatnonzero(unseen & (counts > 0))[:6]]
        # While fitting, only people without a weight can have an unseen answer.
        found = Unseen(self.labels, len(table) * table.scoring, int(counts.sum()), int(total), values)
        if table.whole is None:
            table.note(found.verdict(self.column))
        else:
            table.whole.in_piece[self.column] = found


def _has_ordered_numbers(column: Column) -> bool:
    ordered = column.is_labelled and column.series.cat.ordered
    return bool(ordered and column.series.cat.categories.dtype.kind in "iuf")


def not_an_answer(column: Column) -> str | None:
    """What the column holds, if it is plainly no answer to a closed question."""
    if column.series.dtype.kind in "mM":
        return "dates"
    values = column.distinct.values
    if not column.is_numeric:
        head = [str(value) for value in values[:200]]
        for what, pattern in (("e-mail addresses", _EMAIL), ("dates", _DATE)):
            if 2 * sum(bool(pattern.fullmatch(text)) for text in head) > len(head):
                return what
    if len(values) >= 20 and 2 * np.count_nonzero(counts := column.distinct.counts()) > max(counts.sum(), 39):
        return "ids or measurements" if column.is_numeric else "ids or free text"
    return None


def plain_label(value: Any) -> Any:
    """An answer as a plain number or tidy text, in which form it can be saved."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float) else " ".join(str(value).split())


def _natural_order(label: Any) -> tuple[Any, ...]:
    """Numbers by value, then text with ``item 2`` before ``item 10``."""
    if not isinstance(label, str):
        return 0, label
    if re.fullmatch(r"-?\d+(\.\d+)?", label):
        return 0, float(label)
    return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(30), label.casefold())
