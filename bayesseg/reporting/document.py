"""The pieces of a report, which the web page and the workbook each lay out in their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bayesseg.reporting.portrait import Mark
from bayesseg.reporting.wording import number


@dataclass(frozen=True)
class Cell:
    """A text, or a number with its format. Percentages run from 0 to 100, and `digits` of None means as it is."""

    value: str | float | None
    digits: int | None = 0
    unit: str = ""
    letters: str = ""
    fill: str | None = None

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str)

    @property
    def text(self) -> str:
        if self.value is None or isinstance(self.value, str):
            return self.value or ""
        return f"{self.value:g}" if self.digits is None else number(self.value, self.digits, self.unit)


@dataclass(frozen=True)
class Column:
    title: str
    subtitle: str = ""
    colour: str | None = None
    letter: str = ""


@dataclass(frozen=True)
class Row:
    """A row without cells is a heading for the `nested` ones below it."""

    label: str
    cells: Sequence[Cell] = ()
    aside: str = ""
    nested: bool = False
    tone: Literal["", "muted", "chosen"] = ""


@dataclass(frozen=True)
class Table:
    """`sheet` names its sheet in the workbook. It is left off the page without `on_page`, or the book without that."""

    title: str
    corner: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""
    sheet: str | None = None
    on_page: bool = True
    folded: bool = False


@dataclass(frozen=True)
class Picture:
    """`draw` returns a figure, and only the page calls it."""

    title: str
    caption: str
    draw: Callable[[], Any]


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]
    sheet: str | None = None
    is_caution: bool = False


@dataclass(frozen=True)
class Code:
    title: str
    text: str
    sheet: str | None = None


@dataclass(frozen=True)
class Card:
    """A segment in brief. Each of the `groups` is a heading and its marks."""

    title: str
    colour: str
    share: float
    size: str
    remarks: Sequence[str]
    groups: Sequence[tuple[str, Sequence[Mark]]]
    certainty: str


@dataclass(frozen=True)
class Cards:
    items: Sequence[Card]


type Block = str | Table | Picture | Bullets | Code | Cards


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
