"""The answers that a nominal column can take, learned once and applied to any later data."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.columns.bands import in_band_order
from bayesseg.columns.rare_answers import rare_labels
from bayesseg.data.column import Column, answer_key, digest
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.pieces import SHOWN_VALUES, Unseen
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import NOT_TICKED

# So many distinct texts show what form they take.
_PROBE = 200
# Fewer answers than this may mostly differ although they come from a list.
_FEWEST_OPEN_ANSWERS = 20
_EMAIL = re.compile(r"\S+@\S+\.\S+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rf"|([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[- ]?{_MONTH}|{_MONTH} \d\d?(st|nd|rd|th)?),?[- ]?\d{{2,4}})(,?[ T]\d.*)?"
)


@dataclass(frozen=True)
class Levels(Saved, kind="levels"):
    """The levels of one column.

    Attributes
    ----------
    column : hashable
        The column's name.
    labels : tuple
        Its possible answers, as plain numbers or text.
    ticks : bool
        Whether a blank is the first level, and no gap.
    rare : tuple
        The labels that are one or two people's own, which no file for clients may hold.
    digests : tuple of str
        Once those are `masked`, the `digest` of what each stood for.
    """

    column: Name
    labels: tuple[Any, ...]
    ticks: bool = False
    rare: tuple[Any, ...] = field(default=(), kw_only=True, compare=False)
    digests: tuple[str, ...] = field(default=(), kw_only=True)

    @classmethod
    def learn(cls, table: Table, name: Name, *, codes: bool = False) -> Self:
        """The answers given by people with a weight, in the order of the value labels, of their bands, or sorted.

        Unless its numbers are known to be mere `codes`, one such as 99 after a short scale is refused.
        """
        column = table.column(name)
        values = column.distinct.values
        counts = column.distinct.counts(table.fitted)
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
                ascending = used[numbers[used].argsort()]
                refuse_sentinels(name, numbers[ascending], counts[ascending], scale=True, metric=False)
        # Of several spellings of one answer, the first category or else the commonest is its label.
        preferred = used if column.is_labelled else sorted(used, key=lambda i: (-counts[i], str(values[i])))
        label_of: dict[str, Any] = {}
        for i in preferred:
            label_of.setdefault(answer_key(values[i]), plain_label(values[i]))
        _note_similar_spellings(table, name, label_of)
        labels = list(label_of.values())
        if not column.is_labelled:
            labels.sort(key=natural_order)
        is_arranged = codes or (column.is_labelled and labels != sorted(labels, key=str))
        learned = cls(name, tuple(labels if is_arranged else in_band_order(labels)))
        return replace(learned, rare=rare_labels(table, name, learned.labels))

    def masked(self) -> Self:
        """The levels with a placeholder for each rare answer. They encode any data as before."""
        if self.digests or not self.rare:
            return self
        masks = {label: f"(rare answer {number})" for number, label in enumerate(self.rare, 1)}
        labels = tuple(masks.get(label, label) for label in self.labels)
        digests = tuple(digest(self.column, label) for label in self.rare)
        return replace(self, labels=labels, rare=tuple(masks.values()), digests=digests)

    def as_ticks(self) -> Self:
        """The levels of a tick box, from its one answer."""
        return type(self)(self.column, (NOT_TICKED, *self.labels), ticks=True, rare=self.rare)

    def encode(self, table: Table) -> Array:
        """Each row's position among the labels; -1 for no answer or one that the fit never saw."""
        column = table.column(self.column)
        positions = self._positions(table, column)
        self._report_unseen(table, column, positions < 0)
        return self._by_row(table, column, positions)

    def decode(self, codes: Array) -> pd.api.extensions.ExtensionArray:
        """Labels from positions, as they would stand in the user's table."""
        labels = pd.Series([None, *self.labels[1:]] if self.ticks else self.labels)
        return labels.array.take(codes, allow_fill=True)

    def _positions(self, table: Table, column: Column) -> Array:
        """The position among the labels of each of the column's distinct values, or -1."""
        position = {answer_key(label): i for i, label in enumerate(self.labels)}
        if self.ticks:
            position = {"0": 0, "1": 1} | position
        if self.digests:
            masks = dict(zip(self.digests, self.rare, strict=True))
            for value in (*column.distinct.values, *table.codes_of(self.column).values()):
                if mask := masks.get(digest(self.column, value)):
                    position.setdefault(answer_key(value), position[answer_key(mask)])
        if self.column in table.translations:
            # A model holds the label of a rare code only as its digest.
            hidden = {digest(self.column, label): label for label in self.labels}
            hidden |= zip(self.digests, self.rare, strict=False)
            position = {
                answer_key(key): position[answer_key(label)] for key, label in hidden.items()
            } | position
        # Bare codes may come back with their labels.
        for label, code in table.codes_of(self.column).items():
            if answer_key(code) in position:
                position.setdefault(answer_key(label), position[answer_key(code)])
        positions = [position.get(answer_key(value), -1) for value in column.distinct.values]
        return np.array(positions, np.min_scalar_type(-len(self.labels) - 1))

    def _by_row(self, table: Table, column: Column, positions: Array) -> Array:
        codes = column.distinct.by_row(positions, -1)
        if self.ticks:
            codes[column.blank & table.has_rows(self.column)] = 0
        return codes

    def _report_unseen(self, table: Table, column: Column, is_unseen: Array) -> None:
        """Warn of the distinct values that are no level, or count them towards the verdict on a whole file."""
        if table.whole is None and not is_unseen.any():
            return
        counts = column.distinct.counts()
        shown = np.flatnonzero(is_unseen & (counts > 0))[:SHOWN_VALUES]
        unseen = Unseen(
            self.labels,
            # While fitting, only people without a weight can have an unseen answer, which is never refused.
            rows=len(table) if table.scoring else 0,
            answers=int(counts.sum()),
            unseen=int(counts[is_unseen].sum()),
            values=[column.distinct.values[i] for i in shown],
        )
        table.weigh(self.column, unseen)


def not_an_answer(column: Column) -> str | None:
    """What the column holds, if it is plainly no answer to a closed question."""
    if holds_dates(column):
        return "dates"
    if holds_email_addresses(column):
        return "e-mail addresses"
    if not mostly_differs(column):
        return None
    return "ids or measurements" if column.is_numeric else "ids or free text"


def holds_dates(column: Column) -> bool:
    """Whether it is stored as dates, or most of its texts are written as dates."""
    return column.is_temporal or _mostly_match(_DATE, column)


def holds_email_addresses(column: Column) -> bool:
    """Whether most of its texts are e-mail addresses."""
    return _mostly_match(_EMAIL, column)


def mostly_differs(column: Column) -> bool:
    """Whether it has many different answers, and fewer than two respondents for each."""
    if len(column.distinct.values) < _FEWEST_OPEN_ANSWERS:
        return False
    counts = column.distinct.counts()
    different = np.count_nonzero(counts)
    return bool(different >= _FEWEST_OPEN_ANSWERS and 2 * different > counts.sum())


def plain_label(value: object) -> int | float | str:
    """An answer as a plain number or tidy text, in which form it can be saved."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float) else " ".join(str(value).split())


def _has_ordered_numbers(column: Column) -> bool:
    return column.is_ordered and column.series.cat.categories.dtype.kind in "iuf"


def _mostly_match(pattern: re.Pattern[str], column: Column) -> bool:
    if column.is_numeric:
        return False
    texts = column.distinct.values[:_PROBE]
    return 2 * sum(bool(pattern.fullmatch(str(text))) for text in texts) > len(texts)


def _note_similar_spellings(table: Table, name: Name, label_of: dict[str, Any]) -> None:
    """Point out answers such as ``Yes.`` beside ``Yes``. `label_of` has the labels by their `answer_key`."""
    if similar := [label for key, label in label_of.items() if key[-1] in ".,;" and key[:-1] in label_of]:
        text = (
            f"Column {name!r} has answers that differ only in a last mark, such as a full stop. They were kept "
            "apart; if they are one answer, correct the spelling."
        )
        personal = f"those who answered {some(similar)}."
        table.note(Notice("similar_spellings", text, columns=[name], personal=personal))


def natural_order(label: Any) -> tuple[Any, ...]:
    """Numbers by value, then text with ``item 2`` before ``item 10``."""
    if not isinstance(label, str):
        return 0, label
    if re.fullmatch(r"-?\d+(\.\d+)?", label):
        return 0, float(label)
    return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(30), label.casefold())
