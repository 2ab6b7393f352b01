"""Where respondents go: from one number of segments to the next, and from one wave to the next."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bayesseg.analysis.stability.result import Stability
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.reporting.colours import INK, MUTED, segment_colour, text_on, tint
from bayesseg.reporting.plot.against_k import search_of
from bayesseg.reporting.plot.canvas import chart, extent, require, styled, wrapped
from bayesseg.reporting.wording import number, percent, segment_title
from bayesseg.results.segmentation import respondents_of
from bayesseg.scoring.drift import Drift
from bayesseg.scoring.migration import Migration
from bayesseg.stats.agreement import cross_table

_GAP = 0.025
_THINNEST = 0.002


@styled()
def flow(result: Any) -> Figure:
    """How respondents regroup as k grows, for a search, a fit that carries one, or the result of `stability`."""
    fits = result.fits if isinstance(result, Stability) else search_of(result).fits
    if len(fits) < 2 or any(fit.probabilities is None for fit in fits.values()):
        raise DataError("This plot needs two or more fits with their respondents. Pass the search itself.")
    ks = sorted(fits)
    labels = {k: fits[k].membership.to_numpy().argmax(axis=1) for k in ks}
    study = respondents_of(fits[ks[0]])
    weights = np.ones(len(study)) if study.weights is None else study.weights
    moves = [cross_table(labels[a], labels[b], weights, (a, b)) / weights.sum() for a, b in pairwise(ks)]
    figure = chart(max(4.5, 1.05 * len(ks)), max(3.6, 0.45 * ks[-1]))
    axes = figure.subplots()
    for x, (tops, sizes) in enumerate(_ribbons(axes, moves, 0.24, untangle=True)):
        for s in np.flatnonzero(sizes > 0.025).tolist():
            colour = text_on(segment_colour(s))
            axes.text(
                x, tops[s] + sizes[s] / 2, str(s + 1), color=colour, ha="center", va="center_baseline", size=8
            )
    axes.set_xticks(range(len(ks)), [f"k = {k}" for k in ks])
    return figure


@styled()
def migration(result: Migration, *, corrected: bool = False) -> Figure:
    """The moves between segments from one wave to the next: as labelled, or `corrected` for classification error."""
    require(result, Migration, "migration")
    table = result.corrected if corrected else result.table
    titles = [wrapped(segment_title(name), 24, 2) for name in table.index]
    figure = chart(4.2 + 2 * extent(titles)[0], max(3.6, 0.6 * len(titles)))
    axes = figure.subplots()
    moves = table.to_numpy() / table.to_numpy().sum()
    for x, (tops, sizes) in enumerate(_ribbons(axes, [moves], 0.05, untangle=False)):
        for title, middle, size in zip(titles, tops + sizes / 2, sizes, strict=True):
            text = f"{percent(size)} · {title}" if x else f"{title} · {percent(size)}"
            axes.text(1.045 if x else -0.045, middle, text, ha="left" if x else "right", va="center")
    axes.set_xticks([0, 1], ["Before", "After"])
    axes.set_title(
        f"{percent(result.moved)} changed label; an estimated {percent(result.truly_moved)} changed segment"
    )
    return figure


@styled()
def drift(result: Drift) -> Figure:
    """Each segment's share before and after, with the change and its 95% margin."""
    require(result, Drift, "drift")
    sizes = result.sizes
    titles, places = (
        [wrapped(segment_title(name), 26, 2) for name in sizes.index],
        np.arange(len(sizes), dtype=float),
    )
    colours = list(map(segment_colour, range(len(sizes))))
    figure = chart(6.4, 1.1 + 0.45 * len(sizes))
    axes = figure.subplots()
    axes.barh(places - 0.19, sizes.before, 0.36, color=[tint(colour, 0.35) for colour in colours])
    axes.barh(places + 0.19, sizes.after, 0.36, color=colours)
    longest = sizes[["before", "after"]].max(axis=1)
    for place, end, change, se in zip(places, longest, sizes.change, sizes.se, strict=True):
        text = f"  {'+' * int(change >= 0.0005)}{number(100 * change, 1)} ± {number(196 * se, 1)} points"
        axes.text(end, place, text, va="center", size=8, color=INK if abs(change) > 1.96 * se else MUTED)
    axes.set_yticks(places, titles, color=INK)
    axes.set(
        xlim=(0, 1.4 * longest.max()), ylim=(len(sizes) - 0.4, -0.6), xlabel="Share before (pale) and after"
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    drifted = ", ".join(result.table.index[result.table.drifted])
    axes.set_title(f"Drift in: {drifted}" if drifted else "No drift was found")
    return figure


def _ribbons(axes: Axes, moves: Sequence[Array], width: float, untangle: bool) -> list[tuple[Array, Array]]:
    """Draw stacks of segments joined by each table of shares, and return each stack's tops and sizes."""
    sizes = [moves[0].sum(axis=1), *(table.sum(axis=0) for table in moves)]
    tops = [_stacked(sizes[0], np.arange(len(sizes[0])))]
    ease = (1 - np.cos(np.linspace(0, np.pi, 24))) / 2
    for x, (table, size) in enumerate(zip(moves, sizes[1:], strict=True)):
        # Each segment sits opposite the middle of where its people come from.
        origin = (tops[x] + sizes[x] / 2) @ table / np.maximum(size, 1e-300)
        tops.append(_stacked(size, origin.argsort(kind="stable") if untangle else np.arange(len(size))))
        leaving, arriving = tops[x].copy(), tops[x + 1].copy()
        for a in tops[x].argsort().tolist():
            for b in tops[x + 1].argsort().tolist():
                if table[a, b] >= _THINNEST:
                    top = leaving[a] + ease * (arriving[b] - leaving[a])
                    along = np.linspace(x + width / 2, x + 1 - width / 2, len(ease))
                    axes.fill_between(
                        along, top, top + table[a, b], color=segment_colour(a), alpha=0.35, lw=0
                    )
                leaving[a] += table[a, b]
                arriving[b] += table[a, b]
    for x, (top, size) in enumerate(zip(tops, sizes, strict=True)):
        axes.bar(x, size, width, top, color=list(map(segment_colour, range(len(size)))))
    reach = 0.51 + _GAP * max(map(len, sizes)) / 2
    axes.set(xlim=(-width, len(moves) + width), ylim=(reach, -reach), yticks=[], frame_on=False)
    axes.tick_params(length=0)
    return list(zip(tops, sizes, strict=True))


def _stacked(sizes: Array, order: Array) -> Array:
    """The segments' tops, when stacked in this order around 0."""
    steps, tops = sizes[order] + _GAP, np.empty(len(sizes))
    tops[order] = steps.cumsum() - steps - (steps.sum() - _GAP) / 2
    return tops
