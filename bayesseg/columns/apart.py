"""A rating together with the answers, such as "Unfamiliar", that are given in place of one and still count."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import either
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels, plain_label
from bayesseg.columns.point_labels import numbered
from bayesseg.columns.rating_scales import Scale
from bayesseg.data.column import Column, answer_key
from bayesseg.data.pieces import Evidence
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import NO_NUMBERS

# Fewer blanks than this among new respondents may all be real gaps.
_MANY_BLANKS = 20


@dataclass(frozen=True, kw_only=True)
class RatingOrApart(Levels, kind="rating_or_apart"):
    """The points of a `scale`, and then one level for all the answers apart from it.

    Attributes
    ----------
    apart : tuple
        Those answers, in every spelling that is known. The first is the level's label.
    """

    scale: Scale
    apart: tuple[Hashable, ...]

    @classmethod
    def beside(cls, scale: Scale, apart: Sequence[Hashable]) -> Self:
        return cls(scale.column, (*scale.labels, apart[0]), scale=scale, apart=tuple(apart))

    def encode(self, table: Table) -> Array:
        column = table.column(self.column)
        is_apart = _are_apart(table, column, self.apart)
        if table.scoring:
            self._check_not_blanked(table, column)
        points = self.scale.encode(without_apart(table, {self.column: self.apart}, [self.column]))
        points[column.distinct.by_row(is_apart, False)] = len(self.scale.labels)
        return points

    def _check_not_blanked(self, table: Table, column: Column) -> None:
        """Readers of files blank an "N/A" among numbers, and everyone would then seem to know every item."""
        if all(answer_key(answer) in NO_NUMBERS for answer in self.apart):
            blanks = np.count_nonzero(column.blank & table.has_rows(self.column))
            table.weigh(self.column, _Blanked(self.apart, int(blanks), column.is_numeric))


@dataclass(frozen=True)
class _Blanked(Evidence):
    """The blanks in a column of new ratings, and whether it is stored as numbers, which cannot hold `apart`."""

    apart: tuple[Hashable, ...]
    blanks: int
    is_numeric: bool

    def __add__(self, other: Self) -> Self:
        return type(self)(self.apart, self.blanks + other.blanks, self.is_numeric and other.is_numeric)

    def verdict(self, name: Name) -> Notice | None:
        if not (self.blanks and self.is_numeric):
            return None
        # Without the column's name, so that a whole battery gives one message.
        text = (
            f"The fit counts {some(self.apart)} as an answer, but the new ratings are stored as numbers with "
            f"blanks, which may have stood for it. {keeping_as_text()}"
        )
        if self.blanks >= _MANY_BLANKS:
            raise DataError(text)
        return Notice("apart_may_be_blank", text)


def apart_among_numbers(levels: Levels | None) -> bool:
    """Whether these levels count an answer, such as "N/A", that a file's reader would blank among numbers."""
    return isinstance(levels, RatingOrApart) and not NO_NUMBERS.isdisjoint(map(answer_key, levels.apart))


def keeping_as_text() -> str:
    """The remedy for answers that were lost when a file was read."""
    return either(
        'To keep an "N/A" among numbers, open the file with bayesseg.read(path, text=columns).',
        'To keep an "N/A" among numbers, reword it in the file, for instance as "Unfamiliar".',
    )


def _are_apart(table: Table, column: Column, apart: Sequence[Hashable]) -> Array:
    """Which of the column's distinct values are among `apart`: as they stand, or by their label or their code."""
    keys = set(map(answer_key, apart))
    return np.array([not keys.isdisjoint(map(answer_key, forms)) for forms in _forms(table, column)], bool)


def given_apart(table: Table, name: Name, apart: Sequence[Hashable]) -> tuple[Hashable, ...]:
    """The spellings of `apart` for this column, the commonest first. Empty if nobody with a weight gave any."""
    column = table.column(name)
    counts = column.distinct.counts(table.fitted) * _are_apart(table, column, apart)
    forms = _forms(table, column)
    given = sorted(np.flatnonzero(counts), key=lambda i: (-counts[i], str(forms[i][0])))
    if not given:
        return ()
    spellings = [*(form for i in given for form in forms[i]), *apart]
    return tuple(dict.fromkeys(map(plain_label, spellings)))


def without_apart(table: Table, apart: Mapping[Name, Sequence[Hashable]], names: Iterable[Name]) -> Table:
    """A view of the table for reading the columns `names`, in which their answers `apart` are missing.

    That holds for one that nobody gave, too, or its value label would make it a point of the scale.
    """
    missing = {}
    for name, answers in apart.items():
        if answers and name in table:
            column = table.column(name)
            missing[name] = (*answers, *compress(column.distinct.values, _are_apart(table, column, answers)))
    if not missing:
        return table
    return replace(table, roles=table.roles.also_missing(missing, (), names), _columns={})


def _forms(table: Table, column: Column) -> list[list[Hashable]]:
    """For each distinct value: itself, its label or code in the file, and the halves of ``9 - Unfamiliar``."""
    counterpart: dict[str, Hashable] = {}
    for label, code in table.codes_of(column.name).items():
        counterpart |= {answer_key(code): label, answer_key(label): code}
    forms = []
    for value in column.distinct.values:
        own = [value, counterpart.get(answer_key(value), value)]
        halves = [half for form in own if (parsed := numbered(form)) and parsed.words for half in parsed]
        forms.append([*own, *halves])
    return forms
