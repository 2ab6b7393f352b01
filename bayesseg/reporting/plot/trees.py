"""The CHAID tree."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from bayesseg.base import limits
from bayesseg.base.arrays import Array
from bayesseg.clustering.chaid.fit import ChaidFit
from bayesseg.reporting.colours import FAINT, MUTED, text_on, tint
from bayesseg.reporting.plot.canvas import LINE, Chart, styled, text_size, wrapped
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text, decimals_of, number, percent
from bayesseg.results.segmentation import Segmentation

# In inches: a node's width, the padding within it, and the step from one depth to the next.
_BOX = 1.85
_PADDING = 0.08
_STEP = 2.15
# What fits across a node.
_CHARACTERS = 27
# A tree of more is taller than anyone will read.
_MOST_LEAVES = 150
# A smaller share of the outcome has no room for its percentage.
_LEAST_LABELLED = 0.16
_OUTCOME = "#37424f"


@styled()
def tree(fit: Segmentation) -> Figure:
    """A CHAID tree from left to right, with each node's answers, size and outcome.

    Parameters
    ----------
    fit : Segmentation
        The result of `Chaid`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> fit = bs.Chaid("brand", ["channel", "cups"]).fit(bs.datasets.coffee(300))
    >>> bs.plot.tree(fit).legends[0].get_title().get_text()
    'Brand'
    """
    subject = Subject.of(fit)
    source = subject.require(ChaidFit, "Chaid")
    limits.check(source.k, _MOST_LEAVES, "Leaves in a plot", "Grow a smaller tree, or read fit.rules().")
    nodes = source.nodes
    texts = _node_texts(subject, nodes)
    heights = np.array([LINE * (len(question) + len(answer) + 1) + 0.27 for question, answer in texts])
    leaf_height = heights.max() + 0.1
    x = nodes.depth.to_numpy() * _STEP + 0.1
    y = _node_middles(source, len(nodes), leaf_height)
    titles = wrapped(subject.titles, 16)
    title_width, _ = text_size(titles, bold=True)
    figure, axes = _figure(subject, source, max(x.max() + _BOX + title_width + 0.3, 4.5), leaf_height)

    outcomes = _outcomes(source, nodes)
    segment_of = dict(zip(source.leaves, subject.joining.argmax(axis=1), strict=True))
    for node, (question, answer) in enumerate(texts):
        left = x[node] + _PADDING
        top = y[node] - heights[node] / 2
        bottom = top + heights[node]
        colour = subject.colours[segment_of[node]] if node in segment_of else FAINT
        axes.add_patch(Rectangle((x[node], top), _BOX, heights[node], fc=tint(colour, 0.1), ec=colour))
        for row, line in enumerate(question):
            axes.text(left, top + 0.17 + row * LINE, line, size=8, color=MUTED)
        for row, line in enumerate(answer, len(question)):
            axes.text(left, top + 0.17 + row * LINE, line, size=8, weight="bold")
        size = f"{percent(nodes['size'][node])} · n = {nodes.n[node]:,.0f}"
        axes.text(left, bottom - 0.25, size, size=8, color=MUTED)
        if source.classes:
            _draw_shares(axes, outcomes[node], left, bottom)
        else:
            average = number(outcomes[node, 0], decimals_of(outcomes))
            axes.text(left, bottom - 0.08, f"Average {average}", size=8)
        if node:
            parent = nodes.parent[node]
            bend = x[node] - (_STEP - _BOX) / 2
            axes.plot([x[parent] + _BOX, bend, bend, x[node]], y[[parent, parent, node, node]], color=FAINT)
        if node in segment_of:
            title = titles[segment_of[node]]
            axes.text(x[node] + _BOX + _PADDING, y[node], title, va="center", weight="bold")
    return figure


def _node_texts(subject: Subject, nodes: pd.DataFrame) -> list[tuple[list[str], list[str]]]:
    """The lines of the question, and of the answers, that lead to each node."""
    questions = wrapped([subject.question(nodes.column[parent]) for parent in nodes.parent[1:]], _CHARACTERS)
    # The answers are in bold, which is wider.
    answers = wrapped(nodes.answers[1:], _CHARACTERS - 3)
    texts = zip(["", *questions], ["Everyone", *answers], strict=True)
    return [(question.splitlines(), answer.splitlines()) for question, answer in texts]


def _node_middles(source: ChaidFit, n_nodes: int, leaf_height: float) -> Array:
    """In inches from the top. Leaves are evenly spaced, and any other node lies midway among its children."""
    y = np.zeros(n_nodes)
    y[sorted(source.leaves)] = (np.arange(source.k) + 0.5) * leaf_height
    for node in sorted(source.splits, reverse=True):
        children = y[list(source.splits[node].groups)]
        y[node] = (children.min() + children.max()) / 2
    return y


def _outcomes(source: ChaidFit, nodes: pd.DataFrame) -> Array:
    """The shares of the target's categories, of shape (nodes, categories); or its means, of shape (nodes, 1)."""
    columns = [f"{source.model.target}: {label}" for label in source.classes or ()]
    return nodes[columns or ["mean"]].to_numpy()


def _figure(subject: Subject, source: ChaidFit, width: float, leaf_height: float) -> tuple[Figure, Axes]:
    """An empty figure that is measured in inches from its top left, with the target's legend at its foot."""
    classes = wrapped(map(answer_text, source.classes or ()), 24, 2)
    class_width, class_height = text_size(classes or [""])
    across = max(int(width / (class_width + 0.7)), 1)
    height = source.k * leaf_height + 0.55 + math.ceil(len(classes) / across) * (class_height + 0.05)
    figure = Chart((width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height - 0.05, -0.05))
    axes.set_axis_off()
    handles = [Patch(color=grey) for grey in _greys(len(classes))]
    (target,) = wrapped([subject.question(source.model.target)], int(width * 12), 2)
    figure.legend(handles, classes, title=target, loc="lower center", ncols=across)
    return figure, axes


def _draw_shares(axes: Axes, shares: Array, left: float, bottom: float) -> None:
    """A stacked bar along the foot of a node."""
    greys = _greys(len(shares))
    ends = left + (_BOX - 2 * _PADDING) * np.cumsum([0, *shares])
    axes.barh(bottom - 0.13, np.diff(ends), 0.14, ends[:-1], color=greys)
    for middle, share, grey in zip((ends[1:] + ends[:-1]) / 2, shares, greys, strict=True):
        if share > _LEAST_LABELLED:
            axes.text(middle, bottom - 0.09, f"{share:.0%}", size=7, ha="center", color=text_on(grey))


def _greys(count: int) -> Sequence[str]:
    return [tint(_OUTCOME, strength) for strength in np.linspace(0.18, 1, count)]
