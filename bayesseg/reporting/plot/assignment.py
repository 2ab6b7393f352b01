"""How surely people are assigned: by the full model, and by a short typing tool."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayesseg.base.errors import DataError
from bayesseg.reporting.colours import INK, MUTED, segment_colour, text_on, tint
from bayesseg.reporting.plot.canvas import chart, extent, require, styled, wrapped
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import segment_title
from bayesseg.scoring.typing.tool import TypingTool

_BANDS = {"Over 95% sure": 0.95, "80 to 95%": 0.8, "60 to 80%": 0.6, "Under 60%": 0.0}
_STRENGTHS = (1, 0.6, 0.33, 0.14)


@styled()
def membership(fit: Any, data: Any = None, *, tasks: Any = None) -> Figure:
    """Each segment's members by their probability of belonging to it. `data` and `tasks` are other people."""
    subject = Subject.of(fit, data, tasks)
    top = subject.membership.max(axis=1)
    if subject.latent is None and not hasattr(subject.source, "reproducibility"):
        raise DataError("This method gives no membership probabilities. Use plot.separation.")
    ends = np.nan_to_num([subject.average(1.0 * (top > least)) for least in _BANDS.values()])
    widths = np.diff(ends, axis=0, prepend=0)
    labels, places = [wrapped(title, 32, 2) for title in subject.titles], np.arange(subject.fit.k)
    figure = chart(6.4, 0.9 + len(labels) * (extent(labels)[1] + 0.17))
    axes = figure.subplots()
    for end, width, strength in zip(ends, widths, _STRENGTHS, strict=True):
        fills = [tint(colour, strength) for colour in subject.colours]
        axes.barh(places, width, 0.74, end - width, color=fills, edgecolor="white", linewidth=0.6)
        for s in np.flatnonzero(width > 0.07).tolist():
            middle, colour = end[s] - width[s] / 2, text_on(fills[s])
            axes.text(middle, s, f"{width[s]:.0%}", ha="center", va="center_baseline", size=8, color=colour)
    axes.set_yticks(places, labels, color=INK)
    axes.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.tick_params(length=0)
    handles = [Patch(color=tint(MUTED, strength)) for strength in _STRENGTHS]
    figure.legend(handles, list(_BANDS), loc="outside lower right", ncols=len(_BANDS), handlelength=1.2)
    return figure


@styled()
def typing_accuracy(tool: TypingTool) -> Figure:
    """A typing tool's accuracy against its number of questions: overall, with a 95% band, and by segment."""
    require(tool, TypingTool, "typing_tool")
    curve = tool.curve
    figure = chart(6.8, max(3.8, 0.8 + 0.3 * tool.k))
    axes = figure.subplots()
    reach = 1.96 * curve.se
    axes.fill_between(curve.index, curve.accuracy - reach, curve.accuracy + reach, color=INK, alpha=0.1, lw=0)
    handles = axes.plot(curve.accuracy, "o-", color=INK, linewidth=2, markersize=4, zorder=3)
    for s, found in enumerate(tool.curve_by_segment.to_numpy().T):
        handles += axes.plot(curve.index, found, ".-", color=segment_colour(s), linewidth=1.1, markersize=3)
    handles.append(axes.axhline(tool.baseline, color=MUTED, linestyle=":", linewidth=1))
    chosen = f"{tool.accuracy:.0%} with {tool.length}"
    handles += axes.plot(tool.length, tool.accuracy, "o", color=INK, markersize=12, fillstyle="none")
    names = ["Everyone", *(wrapped(segment_title(name), 24, 2) for name in tool.names), "Guessing", chosen]
    figure.legend(handles, names, loc="outside right center")
    axes.set(xlabel="Questions", ylabel="Placed in the right segment", ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(axis="y")
    return figure
