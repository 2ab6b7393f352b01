"""The recodes that `prepare` made. They travel with its table, so that a model fitted on it can repeat them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.record import from_record, to_record
from bayesseg.data.column import Column
from bayesseg.data.expected import Expected
from bayesseg.data.layout import Layout

_KEY = "recodes"


@dataclass(frozen=True)
class InPlace(Layout):
    """A recode that keeps its column's name, so that only the cells tell whether a wave has had it."""

    column: Name

    @property
    def sources(self) -> tuple[Name, ...]:
        return (self.column,)


@dataclass(frozen=True)
class TopBox(InPlace, kind="top_box"):
    """The `digest` of each answer that became 1, 0 or a gap, as a label and as a code.

    `rating` has one entry: what to expect of the column in a wave that has not been prepared.
    """

    top: Sequence[str]
    others: Sequence[str]
    gaps: Sequence[str]
    rating: Sequence[Expected] = ()

    def contradicts(self, other: "TopBox") -> bool:
        """Whether some answer is in the top box of only one of the two."""
        return bool(set(self.top) & set(other.others) or set(self.others) & set(other.top))


@dataclass(frozen=True)
class Skipping(InPlace, kind="skipping"):
    """Blanks, and the answers in `gaps`, became a level of their own."""

    gaps: Sequence[Any]


@dataclass(frozen=True)
class Replacing(Layout, kind="replacing"):
    """A layout whose sources were removed, with what a fit can then no longer learn of them.

    Attributes
    ----------
    layouts : tuple of one Layout
    gaps : tuple of tuple
        Each source's codes for no answer.
    unread_share : float
        Of the answers, those that it could not place.
    """

    layouts: Sequence[Layout]
    gaps: Sequence[Sequence[Any]]
    unread_share: float

    @property
    def sources(self) -> tuple[Name, ...]:
        return self.layouts[0].sources

    @property
    def derived(self) -> tuple[Name, ...]:
        return self.layouts[0].derived

    def derive(self, sources: Sequence[Column]) -> list[Any]:
        return self.layouts[0].derive(self._with_gaps(sources))

    def unread(self, sources: Sequence[Column]) -> Array:
        return self.layouts[0].unread(self._with_gaps(sources))

    def _with_gaps(self, sources: Sequence[Column]) -> list[Column]:
        pairs = zip(sources, self.gaps, strict=True)
        return [replace(column, missing=(*column.missing, *gaps)) for column, gaps in pairs]


def recodes_in(frame: pd.DataFrame) -> tuple[Layout, ...]:
    """Those that made any of the frame's columns."""
    recodes = from_record(json.loads(frame.attrs.get(_KEY, "[]")), {})
    return tuple(each for each in recodes if _still_holds(each, frame))


def _still_holds(recode: Layout, frame: pd.DataFrame) -> bool:
    """The user may since have dropped a column, or put other answers in it."""
    if isinstance(recode, TopBox):
        return recode.column in frame and bool(frame[recode.column].dropna().isin((0, 1)).all())
    return any(name in frame for name in recode.derived or recode.sources)


def as_attrs(recodes: Iterable[Layout]) -> dict[str, str]:
    """As one text, which pandas copies at no cost and writes to Parquet."""
    record = to_record(list(recodes), {})
    return {_KEY: json.dumps(record)} if record else {}
