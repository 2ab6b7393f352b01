"""The short summary that every result prints, as text and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd


@dataclass(frozen=True)
class Summary:
    heading: str
    table: pd.DataFrame | None = None
    warnings: Sequence[str] = ()

    def __str__(self) -> str:
        table = [] if self.table is None else [self.table.to_string(float_format=_number, max_rows=60)]
        return "\n".join([self.heading, *table, *(f"! {message}" for message in self.warnings)])


class Displayed:
    """Gives both forms to a class that has a `Summary`."""

    def _describe(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self._describe())

    def _repr_html_(self) -> str:
        summary = self._describe()
        table = "" if summary.table is None else summary.table.to_html(float_format=_number, max_rows=60)
        heading = escape(summary.heading).replace("\n", "<br>")
        notes = "".join(f"<li>{escape(message)}</li>" for message in summary.warnings)
        # The classes keep notebooks from typesetting a label such as $x$.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}<ul>{notes}</ul></div>'


def summary_of(result: Displayed) -> Summary:
    """What a result prints."""
    return result._describe()


def _number(value: float) -> str:
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"
