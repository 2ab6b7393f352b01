"""The segments on two principal components."""

import math
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayesseg.data.table import TableLike, TaskTables
from bayesseg.reporting.colours import MUTED, text_on
from bayesseg.reporting.plane import Plane
from bayesseg.reporting.plot.canvas import chart, styled, text_size, wrapped
from bayesseg.reporting.subject import Subject
from bayesseg.results.search import Search
from bayesseg.results.segmentation import Segmentation

# Segments that overlap less are not joined, since the line would be under a point wide.
_LEAST_OVERLAP = 0.08


def separation(
    fit: Segmentation | Search[Any],
    data: TableLike | None = None,
    *,
    tasks: TaskTables | None = None,
    points: bool = True,
) -> Figure:
    """Respondents on two principal components of their standardised answers.

    Outlines hold 50% and 95% of each segment. A line joins the centres of neighbours, and is wider the more
    of their members lie between them.

    Parameters
    ----------
    fit : Segmentation or Search
        The result of any method. A search stands for its best fit.
    data, tasks : table, optional
        Other people to score and draw.
    points : bool
        Whether to draw the respondents themselves: about 4,000 of them, if there are more.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Leisch, F. (2010). Neighborhood graphs, stripes and shadow plots for cluster visualization.
    *Statistics and Computing*, 20(4), 457-469.

    Examples
    --------
    >>> fit = bs.KCentroids(["cups", "spend"]).fit(bs.datasets.coffee(100), k=3, starts=2)
    >>> bs.plot.separation(fit).axes[0].get_xlabel()
    'Component 1: ...% of the variance'
    """
    return draw_separation(Subject.of(fit, data, tasks), points)


@styled()
def draw_separation(subject: Subject, points: bool) -> Figure:
    """`separation`, without the segments that the subject withholds."""
    plane = Plane.of(subject)
    shown = np.flatnonzero(~subject.withheld & np.isfinite(plane.centres[:, 0])).tolist()
    entries = _legend_entries(subject, shown)
    entry_width, entry_height = text_size(entries)
    across = max(1, min(int(6.3 / (entry_width + 0.45)), len(entries)))
    # Numbered segments need no legend, since their centres show their numbers.
    has_legend = any(not isinstance(name, int) for name in subject.fit.names)
    legend_rows = math.ceil(len(entries) / across) if has_legend else 0
    figure = chart(6.4, 4.6 + legend_rows * (entry_height + 0.06))
    axes = figure.subplots()
    if points:
        # Shuffled, so that no segment lies on top.
        order = np.random.default_rng(0).permutation(len(plane.points))
        colours = np.array(subject.colours)[plane.labels[order]]
        axes.scatter(plane.points[order, 0], plane.points[order, 1], s=7, c=colours, alpha=0.45, linewidths=0)
    for s in shown:
        _draw_segment(axes, plane, s, subject.colours[s])
    for a, b in combinations(shown, 2):
        overlap = (plane.overlap[a, b] + plane.overlap[b, a]) / 2
        if overlap >= _LEAST_OVERLAP:
            axes.plot(*plane.centres[[a, b]].T, color=MUTED, alpha=0.7, linewidth=8 * overlap, zorder=3)
    axes.set_xlabel(f"Component 1: {plane.explained[0]:.0%} of the variance")
    axes.set_ylabel(f"Component 2: {plane.explained[1]:.0%} of the variance")
    axes.set(xticks=[], yticks=[])
    if has_legend:
        handles = [Line2D([], [], marker="o", linestyle="", color=subject.colours[s]) for s in shown]
        figure.legend(
            handles, entries, loc="outside lower center", ncols=across, handletextpad=0.2, columnspacing=1
        )
    return figure


def _draw_segment(axes: Axes, plane: Plane, s: int, colour: str) -> None:
    """Its two outlines, and its number at its centre."""
    axes.fill(*plane.hull(s, 0.95).T, fill=False, edgecolor=colour, linewidth=0.9, linestyle=(0, (4, 2)))
    axes.fill(*plane.hull(s, 0.5).T, facecolor=(colour, 0.2), edgecolor=colour, linewidth=1.4)
    x, y = plane.centres[s]
    axes.plot(x, y, "o", color=colour, markersize=17, markeredgecolor="white", zorder=4)
    ink = text_on(colour)
    axes.text(x, y, str(s + 1), color=ink, weight="bold", ha="center", va="center_baseline", zorder=4)


def _legend_entries(subject: Subject, shown: list[int]) -> list[str]:
    titles = wrapped(subject.titles, 30, 2)
    return [titles[s] if subject.fit.names[s] == s + 1 else f"{s + 1}  {titles[s]}" for s in shown]
