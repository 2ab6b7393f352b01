"""Quantities by segment: as a panel of bars for each segment, or as a heat map."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.reporting.colours import FAINT, INK, MUTED, shade
from bayesseg.reporting.lines import Line, with_headings
from bayesseg.reporting.parameters import effect_lines, parameter_table, tastes
from bayesseg.reporting.plot.canvas import CHARACTER, LINE, Chart, extent, styled, wrapped
from bayesseg.reporting.portrait import Portrait
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import percent

_LABEL_WIDTH = 52
_MARGIN, _PANEL, _GAP, _CELL = 0.15, 1.45, 0.12, 0.95
_MOST_ROWS, _MOST_SEGMENTS = 400, 60
_TRACK = "#f1f3f5"
_INTERVAL = "Lines are 95% intervals."


@styled()
def profile(
    fit: Any, columns: Name | Iterable[Name] | None = None, data: Any = None, *, tasks: Any = None
) -> Figure:
    """A panel of bars for each segment, with the overall level marked and what does not set it apart in grey.

    Parameters
    ----------
    fit
        The result of any method, or a search.
    columns
        By default, those that made the segments. Ratings and numbers show means, and other answers percentages.
    data, tasks
        As for `bayesseg.profile`.
    """
    subject = Subject.of(fit, data, tasks)
    return _bars(subject, Portrait.of(subject, columns).summary, "Grey does not clearly differ.")


@styled()
def heatmap(
    fit: Any, columns: Name | Iterable[Name] | None = None, data: Any = None, *, tasks: Any = None
) -> Figure:
    """Means and percentages by segment, shaded by their distance from the total. The options are as in `profile`."""
    subject = Subject.of(fit, data, tasks)
    rows, k = _Rows.of(Portrait.of(subject, columns).summary, subject), subject.fit.k
    cell = max(_CELL, CHARACTER * max(len(line.text(line.total)) + 3 for line in rows.lines))
    cell = max(cell, min(CHARACTER * max(map(len, subject.titles)) / 3, _PANEL))
    headers = [*_headers(subject, int(cell / CHARACTER) - 1, "\n"), "Total"]
    note = " ".join(
        [*_scale_note(rows.lines), "Blue is above the total and orange below; the deeper, the further."]
    )
    figure, (axes,) = rows.figure([cell * (k + 1)], headers, note)
    cells, fills = [], []
    for line, y, height in zip(rows.lines, rows.middles, rows.heights, strict=True):
        for s, value in enumerate([*line.estimate, line.total]):
            marked = s < k and line.marked[s]
            axes.text(s + 0.5, y, line.text(value), ha="center", va="center", color=INK if marked else MUTED)
            cells.append(_box(s, s + 1, y, height))
            fills.append(shade(line.effect[s]) if marked else "#ffffff" if s < k else _TRACK)
    axes.add_collection(PolyCollection(cells, facecolors=fills, edgecolors="white"))
    axes.hlines(
        [0] * k, np.arange(k) + 0.02, np.arange(k) + 0.98, subject.colours, linewidth=3, clip_on=False
    )
    axes.set_xlim(0, k + 1)
    axes.set_xticks(np.arange(k + 1) + 0.5, headers, color=INK)
    axes.tick_params(labeltop=True, labelbottom=False, pad=5)
    return figure


@styled()
def scores(fit: Any, kind: str | None = None, *, table: str | None = None) -> Figure:
    """MaxDiff scores, or a conjoint's zero-centred utilities, by segment. The options are as in ``fit.scores``."""
    subject = Subject.of(fit)
    return _bars(subject, tastes(subject, table, kind).scores, "Grey does not clearly differ.")


def utilities(fit: Any, *, table: str | None = None) -> Figure:
    """The utilities of levels or items by segment, centred on the logit scale."""
    return scores(fit, "utility", table=table)


@styled()
def importance(fit: Any, *, table: str | None = None) -> Figure:
    """The importance of a conjoint's attributes by segment."""
    subject = Subject.of(fit)
    if not (lines := tastes(subject, table).importance):
        raise DataError("MaxDiff items have no attributes to weigh. Use plot.scores.")
    return _bars(subject, sorted(lines, key=lambda line: -line.total), "Grey does not clearly differ.")


@styled()
def covariates(fit: Any) -> Figure:
    """How each covariate moves the log odds of each segment against the first, before any merging."""
    subject = Subject.of(fit)
    source = subject.require(LatentClassFit, "LatentClass")
    subject = replace(subject, fit=source, joining=np.eye(source.k))
    if not (lines := effect_lines(subject, parameter_table(source), "slope")):
        raise DataError("This model has no covariates. Fit it with covariates=, or use plot.profile.")
    note = f"Log odds against {subject.titles[0]}, per unit or answer, each on its own scale. Grey may be 0."
    return _bars(subject, lines, note, first=min(1, source.k - 1))


@dataclass(frozen=True, eq=False)
class _Rows:
    """Where the rows lie, in inches from the top. Headings have a label and a place, but no line."""

    labels: list[str]
    places: Array
    is_heading: Array
    lines: list[Line]
    middles: Array
    heights: Array
    height: float

    @classmethod
    def of(cls, lines: Sequence[Line], subject: Subject) -> Self:
        limits.check(len(lines), _MOST_ROWS, "Rows in a plot", "Name fewer columns, or use bayesseg.report.")
        limits.check(
            subject.fit.k, _MOST_SEGMENTS, "Segments in a plot", "Merge some, or use bayesseg.report."
        )
        rows = list(with_headings(lines))
        labels = [wrapped(label, _LABEL_WIDTH) for label, _, _ in rows]
        is_heading = np.array([line is None for _, line, _ in rows])
        nested = np.array([under for _, _, under in rows])
        heights = LINE * np.array([label.count("\n") + 1 for label in labels]) + 0.08
        gaps = 0.07 * (is_heading | (np.roll(nested, 1) & ~nested))
        gaps[0] = 0.06
        ends = np.cumsum(heights + gaps)
        places = ends - heights / 2
        return cls(
            labels, places, is_heading, list(lines), places[~is_heading], heights[~is_heading], ends[-1]
        )

    def figure(self, widths: Sequence[float], headers: Sequence[str], note: str) -> tuple[Chart, list[Axes]]:
        """Panels of these widths side by side, with the labels to their left and the note below."""
        left = max(extent([label], bold)[0] for label, bold in zip(self.labels, self.is_heading, strict=True))
        left += 2 * _MARGIN
        width = left + sum(widths) + _GAP * (len(widths) - 1) + _MARGIN
        note = wrapped(note, int((width - 2 * _MARGIN) / CHARACTER * 1.24), 6)
        bottom = extent([note])[1] + 2 * _MARGIN
        height = bottom + self.height + extent(headers)[1] + 2 * _MARGIN
        figure, panels = Chart((width, height)), []
        for own in widths:
            axes = figure.add_axes((left / width, bottom / height, own / width, self.height / height))
            axes.set(ylim=(self.height, 0), xticks=[], yticks=[], frame_on=False)
            axes.tick_params(length=0)
            panels.append(axes)
            left += own + _GAP
        panels[0].set_yticks(self.places, self.labels, color=INK)
        for label, bold in zip(panels[0].get_yticklabels(), self.is_heading, strict=True):
            label.set(fontweight="bold" if bold else "normal", va="center")
        figure.text(1 - _MARGIN / width, _MARGIN / height, note, color=MUTED, size=8, ha="right", va="bottom")
        return figure, panels


def _headers(subject: Subject, width: int, separator: str) -> list[str]:
    sizes = [percent(share) for share in subject.shares]
    if subject.counts is not None:
        sizes = [f"{size}{separator}n = {n:,.0f}" for size, n in zip(sizes, subject.counts, strict=True)]
    return [f"{wrapped(title, width, 4)}\n{size}" for title, size in zip(subject.titles, sizes, strict=True)]


def _bars(subject: Subject, lines: Sequence[Line], note: str, first: int = 0) -> Figure:
    rows, headers = _Rows.of(lines, subject), _headers(subject, 18, " · ")[first:]
    figures = CHARACTER * max(len(line.text(value)) for line in lines for value in line.estimate) + 0.12
    track = _PANEL - 0.4 if len(headers) > 4 else _PANEL
    has_total = any(np.isfinite(line.total) for line in lines)
    has_interval = any(np.isfinite(line.lower).any() for line in lines)
    notes = [
        *_scale_note(lines),
        *["The tick is the total."] * has_total,
        note,
        *[_INTERVAL] * has_interval,
    ]
    figure, panels = rows.figure([track + figures] * len(headers), headers, " ".join(notes))
    origin, total = np.transpose([[line.place(0), line.place(line.total)] for line in lines])
    y, right = rows.middles, 1 + figures / track
    for s, (axes, header) in enumerate(zip(panels, headers, strict=True), first):
        value, lower, upper = np.transpose(
            [line.place(np.array([line.estimate[s], line.lower[s], line.upper[s]])) for line in lines]
        )
        marked = [line.marked[s] or subject.fit.k == 1 for line in lines]
        ends = np.nan_to_num(value) + np.isnan(value) * origin
        bars = [_box(a, b, own, 0.14) for a, b, own in zip(origin, ends, y, strict=True)]
        axes.add_collection(PolyCollection([_box(0, 1, own, 0.14) for own in y], facecolors=_TRACK))
        axes.add_collection(
            PolyCollection(bars, facecolors=[subject.colours[s] if own else FAINT for own in marked])
        )
        axes.hlines(y, lower, upper, INK, linewidth=0.7)
        axes.vlines(total if has_total else origin, y - 0.1, y + 0.1, INK, linewidth=1.2)
        axes.hlines(0, 0, right, subject.colours[s], linewidth=3, clip_on=False)
        for line, own, telling in zip(lines, y, marked, strict=True):
            text = line.text(line.estimate[s])
            axes.text(
                right - 0.03, own, text, ha="right", va="center", size=8, color=INK if telling else MUTED
            )
        axes.set(xlim=(-0.01, right), ylim=(rows.height, 0))
        axes.set_title(header, size=9, pad=6, y=1)
    return figure


def _scale_note(lines: Sequence[Line]) -> list[str]:
    scales = {line.scale for line in lines if line.scale}
    return [f"Ratings run from {scales.pop()}."] if len(scales) == 1 else []


def _box(left: float, right: float, middle: float, height: float) -> list[tuple[float, float]]:
    top, bottom = middle - height / 2, middle + height / 2
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
