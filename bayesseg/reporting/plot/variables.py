"""Which variables were selected to segment on."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayesseg.base import limits
from bayesseg.data.table import TableLike, as_frame
from bayesseg.reporting.colours import ABOVE, BELOW, FAINT, INK, MUTED
from bayesseg.reporting.plot.canvas import (
    LINE,
    MOST_ROWS,
    chart,
    line_count,
    require,
    styled,
    text_size,
    wrapped,
)
from bayesseg.reporting.wording import Questions, heading_of
from bayesseg.selection.variables.result import Selection

_ROLES = {
    "relevant": ("Selected", ABOVE),
    "redundant": ("Repeats others", BELOW),
    "masking": ("Only adds noise", FAINT),
}


@styled()
def selection(result: Selection, data: TableLike | None = None) -> Figure:
    """Each candidate's score and role, with the cutoff if the method has one.

    Parameters
    ----------
    result : Selection
        The result of `bayesseg.select_variables`.
    data : table, optional
        The table that holds the question texts.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = bs.select_variables(bs.datasets.coffee(200), ["channel", "brand", "region"], k=2)
    >>> sorted(label.get_text() for label in bs.plot.selection(result).axes[0].get_yticklabels())
    ['Brand', 'Channel', 'Region']
    """
    require(result, Selection, "select_variables")
    table = result.table.sort_values("score", ascending=False, kind="stable")
    limits.check(len(table), MOST_ROWS, "Rows in a plot", "Read the selection's table instead.")
    question = Questions({} if data is None else as_frame(data).attrs.get("questions", {}))
    labels = wrapped(map(question, table.index), 52)
    heights = np.array([LINE * line_count(label) + 0.07 for label in labels])
    places = heights.cumsum() - heights / 2
    label_width, _ = text_size(labels)
    figure = chart(4.6 + label_width, 1.1 + heights.sum())
    axes = figure.subplots()
    scores = np.nan_to_num(table.score, posinf=0, neginf=0)
    colours = [_ROLES[role][1] for role in table.role]
    axes.barh(places, scores, 0.15, color=colours)
    # A score near 0 has no bar to show its role by.
    axes.scatter(np.zeros(len(places)), places, 110, colours, marker="|", linewidths=4)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    roles = [_ROLES[role] for role in _ROLES if role in set(table.role)]
    handles: list[Artist] = [Patch(color=colour, label=label) for label, colour in roles]
    if result.cutoff is not None:
        handles.append(axes.axvline(result.cutoff, color=INK, linestyle="--", linewidth=0.8, label="Cutoff"))
    axes.set_yticks(places, labels, color=INK)
    axes.set(ylim=(heights.sum() + 0.05, -0.05), xlabel=f"Score by {heading_of(result.method)}")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    figure.legend(handles=handles, loc="outside upper right", ncols=len(handles), handlelength=1.2)
    return figure
