"""The short summary that every result prints, as text and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd

from bayesseg.base.notice import Notice
from bayesseg.base.ranking import RankedNotices, flagged

# How a notice's line begins, with the gravest first.
# As many as pandas prints of any table.
_MOST_ROWS = 60


@dataclass(frozen=True)
class Summary:
    """A heading, then a table, then the notices ranked by severity."""

    heading: str
    table: pd.DataFrame | None = None
    warnings: Sequence[Notice] = ()

    def __str__(self) -> str:
        lines = [self.heading]
        if self.table is not None:
            lines.append(self.table.to_string(float_format=_number, max_rows=_MOST_ROWS))
        return "\n".join([*lines, *self._notice_lines()])

    def html(self) -> str:
        heading = escape(self.heading).replace("\n", "<br>")
        table = "" if self.table is None else self.table.to_html(float_format=_number, max_rows=_MOST_ROWS)
        notices = "".join(f"<li>{escape(line)}</li>" for line in self._notice_lines())
        # The classes keep notebooks from typesetting a label such as $x$.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}<ul>{notices}</ul></div>'

    def _notice_lines(self) -> list[str]:
        ranked = RankedNotices.of(self.warnings)
        return [
            *(f"! {flagged(notice)}" for notice in ranked.warnings),
            *(f"Note: {note}" for note in ranked.notes),
        ]


class Displayed:
    """Gives both forms to a class that has a `Summary`."""

    def _describe(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self._describe())

    def _repr_html_(self) -> str:
        return self._describe().html()


def summary_of(result: Displayed) -> Summary:
    """What a result prints."""
    return result._describe()


def _number(value: float) -> str:
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"
