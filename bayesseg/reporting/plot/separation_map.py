"""The segments on two principal components."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayesseg.reporting.colours import MUTED, text_on
from bayesseg.reporting.plane import Plane
from bayesseg.reporting.plot.canvas import chart, extent, styled, wrapped
from bayesseg.reporting.subject import Subject

_FAINTEST_LINK = 0.08


def separation(fit: Any, data: Any = None, *, tasks: Any = None, points: bool = True) -> Figure:
    """Respondents on two principal components of their standardised answers.

    Outlines hold 50% and 95% of each segment. A line joins the centres of neighbours, and is wider the more
    of their members lie between them.

    Parameters
    ----------
    data, tasks
        Other people to score and draw.
    points
        Whether to draw the respondents themselves: about 4,000 of them, if there are more.
    """
    return draw_separation(Subject.of(fit, data, tasks), points)


@styled()
def draw_separation(subject: Subject, points: bool) -> Figure:
    plane = Plane.of(subject)
    shown = np.flatnonzero(~subject.withheld & np.isfinite(plane.centres[:, 0])).tolist()
    names = [_legend_entry(subject, s) for s in shown]
    named = any(not isinstance(name, int) for name in subject.fit.names)
    across = max(1, min(int(6.3 / (extent(names)[0] + 0.45)), len(names)))
    figure = chart(6.4, 4.6 + named * -(-len(names) // across) * (extent(names)[1] + 0.06))
    axes = figure.subplots()
    if points:
        order = np.random.default_rng(0).permutation(len(plane.points))
        colours = np.array(subject.colours)[plane.labels[order]]
        axes.scatter(plane.points[order, 0], plane.points[order, 1], s=7, c=colours, alpha=0.45, linewidths=0)
    for s in shown:
        colour = subject.colours[s]
        axes.fill(*plane.hull(s, 0.95).T, fill=False, edgecolor=colour, linewidth=0.9, linestyle=(0, (4, 2)))
        axes.fill(*plane.hull(s, 0.5).T, facecolor=(colour, 0.2), edgecolor=colour, linewidth=1.4)
        axes.plot(*plane.centres[s], "o", color=colour, markersize=17, markeredgecolor="white", zorder=4)
        axes.text(
            plane.centres[s, 0],
            plane.centres[s, 1],
            str(s + 1),
            color=text_on(colour),
            weight="bold",
            ha="center",
            va="center_baseline",
            zorder=4,
        )
    for a, b in combinations(shown, 2):
        if (overlap := (plane.overlap[a, b] + plane.overlap[b, a]) / 2) >= _FAINTEST_LINK:
            axes.plot(*plane.centres[[a, b]].T, color=MUTED, alpha=0.7, linewidth=8 * overlap, zorder=3)
    first, second = (
        f"Component {i}: {share:.0%} of the variance" for i, share in enumerate(plane.explained, 1)
    )
    axes.set(xlabel=first, ylabel=second, xticks=[], yticks=[])
    if named:
        handles = [Line2D([], [], marker="o", linestyle="", color=subject.colours[s]) for s in shown]
        figure.legend(
            handles, names, loc="outside lower center", ncols=across, handletextpad=0.2, columnspacing=1
        )
    return figure


def _legend_entry(subject: Subject, s: int) -> str:
    title = wrapped(subject.titles[s], 30, 2)
    return title if subject.fit.names[s] == s + 1 else f"{s + 1}  {title}"
