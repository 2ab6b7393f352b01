"""Evidence on the number of segments: criteria, and stability across starts and samples."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from bayesseg.analysis.stability.result import Stability
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.reporting.colours import INK, MUTED, RULE, segment_colour
from bayesseg.reporting.plot.canvas import chart, require, styled
from bayesseg.reporting.wording import heading_of
from bayesseg.results.search import Search

_ACROSS = 4
# The least bandwidth of the contours, in shares, so that runs which all agree still show a peak.
_NARROWEST = 0.008


def search_of(result: Any) -> Search[Any]:
    search = result if isinstance(result, Search) else getattr(result, "search", None)
    if not isinstance(search, Search):
        raise DataError("This plot needs a search over k. Pass the result of search, or of bayesseg.segment.")
    return search


@styled()
def criteria(search: Any, names: Any = None, *, k: int | None = None) -> Figure:
    """Criteria against the number of segments, each in a panel.

    Parameters
    ----------
    search
        A search, or a fit that carries one.
    names
        Columns of the search's table. By default its criterion, and for distance methods the elbow too.
    k
        The solution to ring; by default the search's choice.
    """
    found = search_of(search)
    table = found.table
    names = listed(names) or [name for name in (found.criterion, "within_ss") if name in table]
    if unknown := [name for name in names if name not in table]:
        raise DataError(f"The search has no column {some(unknown)}. It has {some(table.columns, 20)}.")
    k = found.best_k if k is None else k
    figure, panels = _grid(len(names), 2, (5.6, 2.9) if len(names) == 1 else (3.2, 2.7))
    for axes, name in zip(panels, names, strict=True):
        axes.plot(table.index, table[name], "o-", color=INK, linewidth=1.6, markersize=4.5)
        if k in table.index:
            axes.plot(k, table[name][k], "o", color=segment_colour(0), markersize=14, fillstyle="none", mew=2)
        axes.set(xlabel="Segments", ylabel=heading_of(name))
        axes.margins(0.06, 0.1)
        axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 10):z,.10g}"))
        axes.grid(axis="y")
    return figure


@styled()
def stability(result: Stability) -> Figure:
    """For each k, every run's largest segment against its second, with density contours.

    One tight peak means that the starts agree.
    """
    require(result, Stability, "stability")
    ks = [k for k in result.table.index if k > 1] or [1]
    figure, panels = _grid(len(ks), _ACROSS if len(ks) > 6 else 3, (2.2, 2.3))
    for axes, k in zip(panels, ks, strict=True):
        runs, row = result.runs.loc[k][["largest", "second"]].to_numpy(), result.table.loc[k]
        width = np.maximum(runs.std(axis=0) * len(runs) ** (-1 / 6), _NARROWEST)
        low, high = runs.min(axis=0) - 3 * width, runs.max(axis=0) + 3 * width
        reach = np.maximum(high - low, 0.15) / 2
        x, y = np.linspace((low + high) / 2 - reach, (low + high) / 2 + reach, 60).T
        density = _kernel(y, runs[:, 1], width[1]) @ _kernel(x, runs[:, 0], width[0]).T
        colour = segment_colour(0) if row.single_peak else MUTED
        axes.contour(x, y, density / density.max(), [0.1, 0.3, 0.55, 0.8], colors=colour, linewidths=0.8)
        axes.scatter(runs[:, 0], runs[:, 1], s=9, color=INK, alpha=0.4, linewidths=0, zorder=3)
        verdict = "one peak" if row.single_peak else f"{row.peaks} peaks" if row.peaks > 1 else "scattered"
        axes.set_title(f"k = {k}: {verdict}", weight="bold" if k == result.best_k else "normal")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(PercentFormatter(1, 0))
    figure.supxlabel("Largest segment", size=9, color=MUTED)
    figure.supylabel("Second largest", size=9, color=MUTED)
    return figure


@styled()
def bootstrap(result: Stability) -> Figure:
    """How well each k comes back in bootstrap samples: as a whole, and segment by segment."""
    require(result, Stability, "stability")
    ks = [k for k in result.table.index if k > 1] or [1]
    figure, (whole, parts) = _grid(2, 2, (max(3.2, 0.3 * len(ks)), 3))
    # Not `boxplot`, which makes matplotlib settle on a backend.
    least, low, median, high, most = np.quantile(result.bootstrap[ks], [0, 0.25, 0.5, 0.75, 1], axis=0)
    whole.vlines(ks, least, most, MUTED, linewidth=0.9, zorder=1)
    whole.bar(ks, high - low, 0.55, low, color=RULE, edgecolor=MUTED, zorder=2)
    whole.hlines(median, np.subtract(ks, 0.275), np.add(ks, 0.275), INK, linewidth=1.8, zorder=3)
    for k in ks:
        own = result.segments.loc[k]
        places, colours = k + np.linspace(-0.25, 0.25, k), list(map(segment_colour, range(k)))
        parts.scatter(places, own.stability, 12 + 150 * own["size"], colours, edgecolors="white", lw=0.5)
    parts.vlines(np.array(ks[1:]) - 0.5, 0, 1.05, RULE, linewidth=0.8)
    whole.set(title="The whole solution", ylabel="Agreement of samples (adjusted Rand)")
    parts.set(title="Each segment, by size", ylabel="Overlap with its match (Jaccard)")
    for axes in (whole, parts):
        axes.set(xlabel="Segments", xticks=ks, ylim=(min(result.bootstrap.min(axis=None), 0), 1.05))
        axes.grid(axis="y")
    return figure


def _grid(count: int, across: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    across, down = min(count, across), -(-count // across)
    figure = chart(size[0] * across, size[1] * down)
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _kernel(grid: Array, values: Array, width: float) -> Array:
    return np.exp(-0.5 * ((grid[:, None] - values) / width) ** 2)
