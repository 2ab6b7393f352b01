"""The CHAID tree and the dendrogram."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from bayesseg.base import limits
from bayesseg.base.options import whole_number
from bayesseg.clustering.chaid.fit import ChaidFit
from bayesseg.clustering.hierarchical import HierarchicalFit
from bayesseg.reporting.colours import FAINT, INK, MUTED, text_on, tint
from bayesseg.reporting.plot.canvas import LINE, Chart, chart, extent, styled, wrapped
from bayesseg.reporting.rules import branch_answers
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text, decimals_of, number, percent

_BOX, _STEP, _CHARACTERS = 1.85, 2.15, 27
_MOST_LEAVES = 150
_OUTCOME = "#37424f"


@styled()
def tree(fit: Any) -> Figure:
    """A CHAID tree from left to right, with each node's answers, size and outcome."""
    subject = Subject.of(fit)
    source = subject.require(ChaidFit, "Chaid")
    limits.check(source.k, _MOST_LEAVES, "Leaves in a plot", "Grow a smaller tree, or read fit.rules().")
    nodes, target = source.nodes, subject.question(source.model.target)
    names = [f"{source.model.target}: {label}" for label in source.classes or ()] or ["mean"]
    outcomes = nodes[names].to_numpy()
    segment_of = dict(zip(source.leaves, subject.joining.argmax(axis=1), strict=True))
    questions = [wrapped(subject.question(nodes.column[p]), _CHARACTERS) for p in nodes.parent[1:]]
    answers = [wrapped(branch_answers(nodes, node), _CHARACTERS - 3) for node in nodes.index[1:]]
    texts = list(zip(["", *questions], ["Everyone", *answers], strict=True))
    heights = np.array([LINE * (len(q.splitlines()) + len(a.splitlines()) + 1) + 0.27 for q, a in texts])
    y = np.zeros(len(nodes))
    y[sorted(source.leaves)] = (np.arange(source.k) + 0.5) * (heights.max() + 0.1)
    for node in sorted(source.splits, reverse=True):
        children = y[list(source.splits[node].groups)]
        y[node] = (children.min() + children.max()) / 2
    x, titles = nodes.depth.to_numpy() * _STEP + 0.1, [wrapped(title, 16) for title in subject.titles]
    width = max(x.max() + _BOX + extent(titles, bold=True)[0] + 0.3, 4.5)
    classes = [wrapped(answer_text(label), 24, 2) for label in source.classes or ()]
    across = max(int(width / (extent(classes or [""])[0] + 0.7)), 1)
    height = (
        source.k * (heights.max() + 0.1)
        + 0.55
        + -(-len(classes) // across) * (extent(classes or [""])[1] + 0.05)
    )
    figure = Chart((width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height - 0.05, -0.05))
    axes.set_axis_off()
    greys = [tint(_OUTCOME, strength) for strength in np.linspace(0.18, 1, max(len(names), 2))]
    for node, (question, answer) in enumerate(texts):
        left, top = x[node] + 0.08, y[node] - heights[node] / 2
        colour = subject.colours[segment_of[node]] if node in segment_of else FAINT
        axes.add_patch(Rectangle((x[node], top), _BOX, heights[node], fc=tint(colour, 0.1), ec=colour))
        for row, line in enumerate([*question.splitlines(), *answer.splitlines()]):
            look: dict[str, Any] = (
                {"color": MUTED} if row < len(question.splitlines()) else {"weight": "bold"}
            )
            axes.text(left, top + 0.17 + row * LINE, line, size=8, **look)
        bottom, size = top + heights[node], f"{percent(nodes['size'][node])} · n = {nodes.n[node]:,.0f}"
        axes.text(left, bottom - 0.25, size, size=8, color=MUTED)
        if source.classes:
            ends = left + (_BOX - 0.16) * np.cumsum([0, *outcomes[node]])
            axes.barh(bottom - 0.13, np.diff(ends), 0.14, ends[:-1], color=greys)
            for middle, share, grey in zip((ends[1:] + ends[:-1]) / 2, outcomes[node], greys, strict=False):
                if share > 0.16:
                    axes.text(middle, bottom - 0.09, f"{share:.0%}", size=7, ha="center", color=text_on(grey))
        else:
            axes.text(
                left, bottom - 0.08, f"Average {number(outcomes[node, 0], decimals_of(outcomes))}", size=8
            )
        if node:
            bend, parent = x[node] - (_STEP - _BOX) / 2, nodes.parent[node]
            axes.plot([x[parent] + _BOX, bend, bend, x[node]], y[[parent, parent, node, node]], color=FAINT)
        if node in segment_of:
            axes.text(x[node] + _BOX + 0.08, y[node], titles[segment_of[node]], va="center", weight="bold")
    handles = [Patch(color=grey) for grey in greys[: len(classes)]]
    figure.legend(
        handles, classes, title=wrapped(target, int(width * 12), 2), loc="lower center", ncols=across
    )
    return figure


@styled()
def dendrogram(fit: Any, *, leaves: int = 40) -> Figure:
    """The top of a hierarchical tree, down to this many `leaves`, with the cut that gives the segments."""
    subject = Subject.of(fit)
    source = subject.require(HierarchicalFit, "Hierarchical")
    merges, k = source.tree, source.k
    assert source.leaf_segments is not None
    count = len(merges) + 1
    first = count - min(max(whole_number(leaves, "leaves", 2, 1000), k), count)
    segment = list(subject.joining.argmax(axis=1)[source.leaf_segments])
    for a, _ in merges[:, :2].astype(int):
        segment.append(segment[a])
    x, order, pending = {}, list[int](), [2 * count - 2]
    while pending:
        if (node := pending.pop()) < count + first:
            x[node] = float(len(order))
            order.append(node)
        else:
            pending += merges[node - count, :2].astype(int).tolist()
    titles = [wrapped(title, 24, 2) for title in subject.titles]
    figure = chart(6.8, max(3.6, 0.3 * len(titles)))
    axes = figure.subplots()
    heights = np.concatenate([np.zeros(count + first), merges[first:, 2]])
    for step, (a, b) in enumerate(merges[first:, :2].astype(int), first):
        x[count + step], top = (x[a] + x[b]) / 2, heights[count + step]
        for child in (a, b):
            colour = subject.colours[segment[child]] if child < 2 * count - k else MUTED
            axes.plot([x[child], x[child], x[count + step]], [heights[child], top, top], color=colour, lw=1.4)
    if k > 1:
        axes.axhline(heights[2 * count - k - 1 : 2 * count - k + 1].mean(), color=INK, linestyle="--", lw=0.8)
    axes.set(
        xticks=[], xlabel=f"The last {len(order)} groups to be joined", ylabel="Distance", ylim=(0, None)
    )
    handles = [Patch(color=colour) for colour in subject.colours]
    figure.legend(handles, titles, loc="outside right center", handlelength=1)
    return figure
