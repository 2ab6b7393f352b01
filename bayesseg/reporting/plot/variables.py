"""Which variables were selected to segment on."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayesseg.base import limits
from bayesseg.data.table import as_frame
from bayesseg.reporting.colours import ABOVE, BELOW, FAINT, INK, MUTED
from bayesseg.reporting.plot.canvas import LINE, chart, extent, require, styled, wrapped
from bayesseg.reporting.wording import Questions, heading_of
from bayesseg.selection.variables.result import Selection

_ROLES = {
    "relevant": ("Selected", ABOVE),
    "redundant": ("Repeats others", BELOW),
    "masking": ("Only adds noise", FAINT),
}
_MOST_ROWS = 400


@styled()
def selection(result: Selection, data: Any = None) -> Figure:
    """Each candidate's score and role, with the cutoff if the method has one. `data` gives the question texts."""
    require(result, Selection, "select_variables")
    table = result.table.sort_values("score", ascending=False, kind="stable")
    limits.check(len(table), _MOST_ROWS, "Rows in a plot", "Read the selection's table instead.")
    question = Questions({} if data is None else as_frame(data).attrs.get("questions", {}))
    labels = [wrapped(question(name), 52) for name in table.index]
    heights = np.array([LINE * (label.count("\n") + 1) + 0.07 for label in labels])
    places = heights.cumsum() - heights / 2
    figure = chart(4.6 + extent(labels)[0], 1.1 + heights.sum())
    axes = figure.subplots()
    scores, colours = np.nan_to_num(table.score, posinf=0, neginf=0), [_ROLES[role][1] for role in table.role]
    axes.barh(places, scores, 0.15, color=colours)
    # A score near 0 has no bar to show its role by.
    axes.scatter(np.zeros(len(places)), places, 110, colours, marker="|", linewidths=4)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    roles = [_ROLES[role] for role in _ROLES if role in set(table.role)]
    handles: list[Any] = [Patch(color=colour, label=label) for label, colour in roles]
    if result.cutoff is not None:
        handles.append(axes.axvline(result.cutoff, color=INK, linestyle="--", linewidth=0.8, label="Cutoff"))
    axes.set_yticks(places, labels, color=INK)
    axes.set(ylim=(heights.sum() + 0.05, -0.05), xlabel=f"Score by {heading_of(result.method)}")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    figure.legend(handles=handles, loc="outside upper right", ncols=len(handles), handlelength=1.2)
    return figure
