"""The pieces of a report, which the web page and the workbook each lay out in their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from bayesseg.reporting.portrait import Mark
from bayesseg.reporting.wording import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
class ColumnHead:
    """The head of a table's column. A segment's has its `colour`, and its `letter` for significance tests."""

    title: str
    subtitle: str = ""
    colour: str | None = None
    letter: str = ""


@dataclass(frozen=True)
class ReportRow:
    """A row without cells is a heading for the `nested` ones below it."""

    label: str
    cells: Sequence[Cell] = ()
    aside: str = ""
    nested: bool = False
    tone: Literal["", "muted", "chosen"] = ""


@dataclass(frozen=True)
class ReportTable:
    """A table for the page, the workbook or both.

    Attributes
    ----------
    corner : str
        The heading over the rows' labels.
    sheet : str or None
        The name of its sheet, or None to leave it out of the workbook.
    folded : bool
        Whether the page shows only its title until that is clicked.
    """

    title: str
    corner: str
    columns: Sequence[ColumnHead]
    rows: Sequence[ReportRow]
    note: str = ""
    sheet: str | None = None
    on_page: bool = True
    folded: bool = False


@dataclass(frozen=True)
class Picture:
    """`draw` returns a figure, and only the page calls it."""

    title: str
    caption: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Bullets:
    """A list of sentences. `is_caution` sets it in a coloured box."""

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
    """A segment in brief. Each of the `groups` is a heading and its marks.

    `is_weak` marks a segment that does not replicate.
    """

    title: str
    colour: str
    share: float
    size: str
    remarks: Sequence[str]
    groups: Sequence[tuple[str, Sequence[Mark]]]
    certainty: str
    is_weak: bool = False


@dataclass(frozen=True)
class Cards:
    items: Sequence[Card]


type Block = str | ReportTable | Picture | Bullets | Code | Cards


@dataclass(frozen=True)
class Section:
    """`anchor` is its id on the page. A text among the `blocks` is a paragraph."""

    anchor: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
