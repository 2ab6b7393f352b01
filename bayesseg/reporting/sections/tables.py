"""Lines and data frames as tables of a report."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.reporting.colours import shade
from bayesseg.reporting.document import Cell, Column, Row
from bayesseg.reporting.lines import Line, with_headings
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text, percent, segment_title


def segment_columns(subject: Subject, letters: Sequence[str] = ()) -> list[Column]:
    return [
        Column(title, percent(share), colour, letters[s] if letters else "")
        for s, (title, share, colour) in enumerate(
            zip(subject.titles, subject.shares, subject.colours, strict=True)
        )
    ]


def source_columns(subject: Subject) -> list[Column]:
    """The model's own segments, each in the colour of the segment that it was merged into."""
    if subject.source is subject.fit:
        return segment_columns(subject)
    return [
        Column(f"{segment_title(name)} before merging", percent(share), subject.colours[joined.argmax()])
        for name, share, joined in zip(
            subject.source.names, subject.source.shares, subject.joining, strict=True
        )
    ]


def line_rows(lines: Sequence[Line], *, total: bool = True, letters: bool = False) -> list[Row]:
    """A cell is shaded where its segment stands out, and a line is muted where none does."""
    rows = []
    for label, line, nested in with_headings(lines):
        if line is None:
            rows.append(Row(label))
            continue
        cells = [
            Cell(
                value,
                line.digits,
                line.unit,
                line.above[s] if letters else "",
                shade(line.effect[s]) if line.marked[s] else None,
            )
            for s, value in enumerate(line.estimate)
        ]
        cells += [Cell(line.total, line.digits, line.unit)] * total
        muted = len(line.marked) > 1 and not line.marked.any() and (total or np.isfinite(line.lower).any())
        rows.append(Row(label, cells, line.scale, nested, "muted" if muted else ""))
    return rows


def plain_cell(value: Any) -> Cell:
    """Any value of a data frame, unrounded."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return Cell(float(value) if np.isfinite(float(value)) else None, None)
    return Cell(None if value is None or value is pd.NA else answer_text(value))
