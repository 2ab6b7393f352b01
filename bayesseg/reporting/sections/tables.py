"""Lines and data frames as tables of a report."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.reporting.colours import shade
from bayesseg.reporting.document import Cell, ColumnHead, ReportRow
from bayesseg.reporting.lines import Line, with_headings
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text, percent, segment_title


def segment_columns(subject: Subject, letters: Sequence[str] = ()) -> list[ColumnHead]:
    """A column for each segment, with its share and, if they are given, its letter for significance tests."""
    return [
        ColumnHead(title, percent(subject.shares[s]), subject.colours[s], letters[s] if letters else "")
        for s, title in enumerate(subject.titles)
    ]


def source_columns(subject: Subject) -> list[ColumnHead]:
    """The model's own segments, each in the colour of the segment that it was merged into."""
    if not subject.is_merged:
        return segment_columns(subject)
    source = subject.source
    merged_into = subject.joining.argmax(axis=1)
    return [
        ColumnHead(f"{segment_title(name)} before merging", percent(share), subject.colours[s])
        for name, share, s in zip(source.names, source.shares, merged_into, strict=True)
    ]


def line_rows(lines: Sequence[Line], *, total: bool = True, letters: bool = False) -> list[ReportRow]:
    """A cell is shaded where its segment stands out, and a line is muted where none does.

    A question that only some answered ends with its base.
    """
    rows = []
    last_of = {line.variable: line for line in lines}
    for label, line, nested in with_headings(lines):
        if line is None:
            rows.append(ReportRow(label))
            continue
        cells = [_segment_cell(line, s, letters) for s in range(len(line.estimate))]
        if total:
            cells.append(Cell(line.total, line.digits, line.unit))
        # Without a total or an interval, there was nothing to stand out from.
        was_compared = len(line.marked) > 1 and (total or np.isfinite(line.lower).any())
        muted = was_compared and not line.marked.any()
        rows.append(ReportRow(label, cells, line.scale, nested, "muted" if muted else ""))
        if line is last_of[line.variable] and line.is_partial and line.base is not None:
            bases = [*line.base, line.base.sum()] if total else line.base
            rows.append(
                ReportRow("Base: those who answered", list(map(Cell, bases)), nested=True, tone="muted")
            )
    return rows


def _segment_cell(line: Line, s: int, letters: bool) -> Cell:
    fill = shade(line.effect[s]) if line.marked[s] else None
    return Cell(line.estimate[s], line.digits, line.unit, line.above[s] if letters else "", fill)


def plain_cell(value: Any) -> Cell:
    """Any value of a data frame, unrounded."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return Cell(float(value) if np.isfinite(float(value)) else None, None)
    return Cell(None if value is None or value is pd.NA else answer_text(value))
