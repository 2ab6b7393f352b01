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
from bayesseg.data.table import TableLike, TaskTables
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.reporting.colours import FAINT, INK, MUTED, shade
from bayesseg.reporting.lines import Line, with_headings
from bayesseg.reporting.parameters import effect_lines, parameter_table
from bayesseg.reporting.plot.canvas import (
    CHARACTER,
    LINE,
    MOST_ROWS,
    Chart,
    line_count,
    styled,
    text_size,
    wrapped,
)
from bayesseg.reporting.portrait import Portrait
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.tastes import Tastes
from bayesseg.reporting.wording import percent
from bayesseg.results.search import Search
from bayesseg.results.segmentation import Segmentation

_LABEL_CHARACTERS = 52
# In inches: around the figure, a panel's bars, between panels, a heat map's cell, and a bar's thickness.
_MARGIN = 0.15
_PANEL = 1.45
_GAP = 0.12
_CELL = 0.95
_BAR = 0.14
# A plot of more is wider than anyone will read.
_MOST_SEGMENTS = 60
_TRACK = "#f1f3f5"
_GREY_NOTE = "Grey does not clearly differ."


@styled()
def profile(
    fit: Segmentation | Search[Any],
    columns: Name | Iterable[Name] | None = None,
    data: TableLike | None = None,
    *,
    tasks: TaskTables | None = None,
) -> Figure:
    """A panel of bars for each segment, with the overall level marked and what does not set it apart in grey.

    Parameters
    ----------
    fit : Segmentation or Search
        The result of any method. A search stands for its best fit.
    columns : hashable or iterable of hashable, optional
        By default, those that made the segments. Ratings and numbers show means, and other answers percentages.
    data, tasks : table, optional
        Further columns, or other people to score, as for `bayesseg.profile`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> fit = bs.KCentroids(["cups", "spend"]).fit(bs.datasets.coffee(100), k=3, starts=2)
    >>> figure = bs.plot.profile(fit, ["age", "channel"])
    >>> len(figure.axes)
    3
    """
    subject = Subject.of(fit, data, tasks)
    return _bars(subject, Portrait.of(subject, columns).summary, _GREY_NOTE)


@styled()
def heatmap(
    fit: Segmentation | Search[Any],
    columns: Name | Iterable[Name] | None = None,
    data: TableLike | None = None,
    *,
    tasks: TaskTables | None = None,
) -> Figure:
    """Means and percentages by segment, shaded by their distance from the total.

    Parameters
    ----------
    fit : Segmentation or Search
        The result of any method. A search stands for its best fit.
    columns : hashable or iterable of hashable, optional
        By default, those that made the segments. Ratings and numbers show means, and other answers percentages.
    data, tasks : table, optional
        Further columns, or other people to score, as for `bayesseg.profile`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> fit = bs.KCentroids(["cups", "spend"]).fit(bs.datasets.coffee(100), k=3, starts=2)
    >>> [label.get_text() for label in bs.plot.heatmap(fit).axes[0].get_yticklabels()]
    ['Cups', 'Spend']
    """
    subject = Subject.of(fit, data, tasks)
    k = subject.fit.k
    rows = _PanelRows.of(Portrait.of(subject, columns).summary, subject)
    for_figures = CHARACTER * max(len(line.text(line.total)) + 3 for line in rows.lines)
    for_titles = min(CHARACTER * max(map(len, subject.titles)) / 3, _PANEL)
    cell = max(_CELL, for_figures, for_titles)
    headers = [*_headers(subject, int(cell / CHARACTER) - 1, "\n"), "Total"]
    notes = [*_scale_note(rows.lines), "Blue is above the total and orange below; the deeper, the further."]
    figure, (axes,) = rows.figure([cell * (k + 1)], headers, notes)
    cells, fills = [], []
    for line, y, height in zip(rows.lines, rows.middles, rows.heights, strict=True):
        for s, value in enumerate([*line.estimate, line.total]):
            marked = s < k and line.marked[s]
            axes.text(s + 0.5, y, line.text(value), ha="center", va="center", color=INK if marked else MUTED)
            cells.append(_box(s, s + 1, y, height))
            plain = "#ffffff" if s < k else _TRACK
            fills.append(shade(line.effect[s]) if marked else plain)
    axes.add_collection(PolyCollection(cells, facecolors=fills, edgecolors="white"))
    lefts = np.arange(k)
    axes.hlines([0] * k, lefts + 0.02, lefts + 0.98, subject.colours, linewidth=3, clip_on=False)
    axes.set_xlim(0, k + 1)
    axes.set_xticks(np.arange(k + 1) + 0.5, headers, color=INK)
    axes.tick_params(labeltop=True, labelbottom=False, pad=5)
    return figure


@styled()
def scores(fit: Segmentation | Search[Any], kind: str | None = None, *, table: str | None = None) -> Figure:
    """MaxDiff scores, or a conjoint's zero-centred utilities, by segment.

    Parameters
    ----------
    fit : Segmentation or Search
        A latent-class fit with `Choice` or `MaxDiff`. A search stands for its best fit.
    kind : {"probability", "zero_centred", "utility"}, optional
        The scale, as in ``fit.scores``.
    table : str, optional
        Which table of tasks, if the model has several.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> fit = bs.LatentClass([bs.MaxDiff()]).fit(tasks=bs.datasets.coffee_maxdiff(60), k=2, starts=2)
    >>> len(bs.plot.scores(fit).axes)
    2
    """
    subject = Subject.of(fit)
    return _bars(subject, Tastes.of(subject, table, kind).scores, _GREY_NOTE)


def utilities(fit: Segmentation | Search[Any], *, table: str | None = None) -> Figure:
    """The utilities (part-worths) of levels or items by segment, centred on the logit scale.

    Parameters
    ----------
    fit : Segmentation or Search
        A latent-class fit with `Choice` or `MaxDiff`. A search stands for its best fit.
    table : str, optional
        Which table of tasks, if the model has several.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = bs.LatentClass([bs.Choice(["roast", "price"])])
    >>> fit = model.fit(tasks=bs.datasets.coffee_choices(60), k=2, starts=2)
    >>> len(bs.plot.utilities(fit).axes)
    2
    """
    return scores(fit, "utility", table=table)


@styled()
def importance(fit: Segmentation | Search[Any], *, table: str | None = None) -> Figure:
    """The importance of a conjoint's attributes by segment.

    Parameters
    ----------
    fit : Segmentation or Search
        A latent-class fit with `Choice`. A search stands for its best fit.
    table : str, optional
        Which table of tasks, if the model has several.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = bs.LatentClass([bs.Choice(["roast", "price"])])
    >>> fit = model.fit(tasks=bs.datasets.coffee_choices(60), k=2, starts=2)
    >>> sorted(label.get_text() for label in bs.plot.importance(fit).axes[0].get_yticklabels())
    ['Price', 'Roast']
    """
    subject = Subject.of(fit)
    lines = Tastes.of(subject, table).importance
    if not lines:
        raise DataError("MaxDiff items have no attributes to weigh. Use plot.scores.")
    return _bars(subject, sorted(lines, key=lambda line: -line.total), _GREY_NOTE)


@styled()
def covariates(fit: Segmentation | Search[Any]) -> Figure:
    """How each covariate moves the log odds of each segment against the first, before any merging.

    Parameters
    ----------
    fit : Segmentation or Search
        A latent-class fit with covariates. A search stands for its best fit.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = bs.LatentClass(["channel", "brand", "cups"], covariates=["age"])
    >>> fit = model.fit(bs.datasets.coffee(200), k=2, starts=2)
    >>> [label.get_text() for label in bs.plot.covariates(fit).axes[0].get_yticklabels()]
    ['Age']
    """
    subject = Subject.of(fit)
    source = subject.require(LatentClassFit, "LatentClass")
    subject = replace(subject, fit=source, joining=np.eye(source.k))
    lines = effect_lines(subject, parameter_table(source), "slope")
    if not lines:
        raise DataError("This model has no covariates. Fit it with covariates=, or use plot.profile.")
    note = f"Log odds against {subject.titles[0]}, per unit or answer, each on its own scale. Grey may be 0."
    return _bars(subject, lines, note, first=min(1, source.k - 1))


@dataclass(frozen=True, eq=False)
class _PanelRows:
    """Where the rows lie, in inches from the top.

    `labels`, `places` and `is_heading` are of every row. `lines`, `middles` and `heights` leave out the headings.
    """

    labels: list[str]
    places: Array
    is_heading: Array
    lines: list[Line]
    middles: Array
    heights: Array
    total_height: float

    @classmethod
    def of(cls, lines: Sequence[Line], subject: Subject) -> Self:
        limits.check(len(lines), MOST_ROWS, "Rows in a plot", "Name fewer columns, or use bayesseg.report.")
        remedy = "Merge some, or use bayesseg.report."
        limits.check(subject.fit.k, _MOST_SEGMENTS, "Segments in a plot", remedy)
        rows = list(with_headings(lines))
        labels = wrapped([label for label, _, _ in rows], _LABEL_CHARACTERS)
        is_heading = np.array([line is None for _, line, _ in rows])
        is_nested = np.array([nested for _, _, nested in rows])
        heights = LINE * np.array([line_count(label) for label in labels]) + 0.08
        follows_group = np.roll(is_nested, 1) & ~is_nested
        gaps = np.where(is_heading | follows_group, 0.07, 0)
        gaps[0] = 0.06
        ends = np.cumsum(heights + gaps)
        places = ends - heights / 2
        has_line = ~is_heading
        return cls(labels, places, is_heading, list(lines), places[has_line], heights[has_line], ends[-1])

    def figure(
        self, widths: Sequence[float], headers: Sequence[str], notes: Sequence[str]
    ) -> tuple[Chart, list[Axes]]:
        """Panels of these widths side by side, with the labels to their left and the notes below."""
        labels = zip(self.labels, self.is_heading, strict=True)
        left = max(text_size([label], bold)[0] for label, bold in labels) + 2 * _MARGIN
        width = left + sum(widths) + _GAP * (len(widths) - 1) + _MARGIN
        # The note's smaller type fits about a quarter more characters.
        (note,) = wrapped([" ".join(notes)], int((width - 2 * _MARGIN) / CHARACTER * 1.24), 6)
        _, note_height = text_size([note])
        _, header_height = text_size(headers)
        bottom = note_height + 2 * _MARGIN
        height = bottom + self.total_height + header_height + 2 * _MARGIN
        figure = Chart((width, height))
        panels = []
        for panel_width in widths:
            place = (left / width, bottom / height, panel_width / width, self.total_height / height)
            axes = figure.add_axes(place)
            axes.set(ylim=(self.total_height, 0), xticks=[], yticks=[], frame_on=False)
            axes.tick_params(length=0)
            panels.append(axes)
            left += panel_width + _GAP
        panels[0].set_yticks(self.places, self.labels, color=INK)
        for label, bold in zip(panels[0].get_yticklabels(), self.is_heading, strict=True):
            label.set(fontweight="bold" if bold else "normal", va="center")
        figure.text(1 - _MARGIN / width, _MARGIN / height, note, color=MUTED, size=8, ha="right", va="bottom")
        return figure, panels


def _headers(subject: Subject, width: int, separator: str) -> list[str]:
    """Each segment's title, over its share and count."""
    sizes = [percent(share) for share in subject.shares]
    if subject.counts is not None:
        sizes = [f"{size}{separator}n = {n:,.0f}" for size, n in zip(sizes, subject.counts, strict=True)]
    return [f"{title}\n{size}" for title, size in zip(wrapped(subject.titles, width, 4), sizes, strict=True)]


def _bars(subject: Subject, lines: Sequence[Line], note: str, first: int = 0) -> Figure:
    """A panel for each segment from the `first` on. Its bars lie on a track from 0 to 1, with figures beyond."""
    rows = _PanelRows.of(lines, subject)
    headers = _headers(subject, 18, " · ")[first:]
    figures_width = CHARACTER * max(len(line.text(value)) for line in lines for value in line.estimate) + 0.12
    track_width = _PANEL - 0.4 if len(headers) > 4 else _PANEL
    has_total = any(np.isfinite(line.total) for line in lines)
    notes = _scale_note(lines)
    if has_total:
        notes.append("The tick is the total.")
    notes.append(note)
    if any(np.isfinite(line.lower).any() for line in lines):
        notes.append("Lines are 95% intervals.")
    figure, panels = rows.figure([track_width + figures_width] * len(headers), headers, notes)
    origins = np.array([line.place(0) for line in lines])
    ticks = np.array([line.place(line.total) for line in lines]) if has_total else origins
    for s, (axes, header) in enumerate(zip(panels, headers, strict=True), first):
        _draw_panel(axes, subject, s, rows, origins, ticks, right=1 + figures_width / track_width)
        axes.set_title(header, size=9, pad=6, y=1)
    return figure


def _draw_panel(
    axes: Axes, subject: Subject, s: int, rows: _PanelRows, origins: Array, ticks: Array, right: float
) -> None:
    places = [line.place(np.array([line.estimate[s], line.lower[s], line.upper[s]])) for line in rows.lines]
    estimates, lower, upper = np.transpose(places)
    ends = np.where(np.isnan(estimates), origins, estimates)
    marked = [line.marked[s] or subject.fit.k == 1 for line in rows.lines]
    tracks = [_box(0, 1, y, _BAR) for y in rows.middles]
    bars = [_box(origin, end, y, _BAR) for origin, end, y in zip(origins, ends, rows.middles, strict=True)]
    fills = [subject.colours[s] if is_marked else FAINT for is_marked in marked]
    axes.add_collection(PolyCollection(tracks, facecolors=_TRACK))
    axes.add_collection(PolyCollection(bars, facecolors=fills))
    axes.hlines(rows.middles, lower, upper, INK, linewidth=0.7)
    axes.vlines(ticks, rows.middles - 0.1, rows.middles + 0.1, INK, linewidth=1.2)
    axes.hlines(0, 0, right, subject.colours[s], linewidth=3, clip_on=False)
    for line, y, is_marked in zip(rows.lines, rows.middles, marked, strict=True):
        colour = INK if is_marked else MUTED
        axes.text(right - 0.03, y, line.text(line.estimate[s]), ha="right", va="center", size=8, color=colour)
    axes.set(xlim=(-0.01, right), ylim=(rows.total_height, 0))


def _scale_note(lines: Sequence[Line]) -> list[str]:
    """A sentence on the ratings' scale, if they all have the same."""
    scales = {line.scale for line in lines if line.scale}
    return [f"Ratings run from {scales.pop()}."] if len(scales) == 1 else []


def _box(left: float, right: float, middle: float, height: float) -> list[tuple[float, float]]:
    top = middle - height / 2
    bottom = middle + height / 2
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
