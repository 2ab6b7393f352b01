"""Which attribute of which alternative each column of a wide file holds, as ``price2`` or ``CAR_TIME`` does."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.column import answer_key
from bayesseg.data.files.tasks.bookkeeping import is_named_available
from bayesseg.data.files.tasks.positions import counted_labels

# The ways to cut a name in two: at its first mark, at its last, or before a final number or capital.
_CUTS = (
    re.compile(r"([^\W_]+)[\W_]+(.+)"),
    re.compile(r"(.*[^\W_])[\W_]+([^\W_]+)"),
    re.compile(r"(.*[^\W\d_])[\W_]*(\d+)"),
    re.compile(r"(.*[a-z])([A-Z])"),
)
# One reading of the names is clearly the right one if its attributes' columns are this many times more alike.
_CLEARLY = 2
_ROWS_PROBED = 2000


@dataclass(frozen=True)
class ColumnGrid:
    """The `alternatives` in order, and for each attribute the column of each alternative that has it."""

    alternatives: tuple[str, ...]
    columns: dict[str, dict[str, str]]

    @property
    def names(self) -> list[str]:
        return [name for by_alternative in self.columns.values() for name in by_alternative.values()]

    @property
    def numbers(self) -> list[int] | None:
        """The alternatives' own numbers, if they are called such as ``1``, ``alt2`` or ``C``."""
        counted = counted_labels(self.alternatives)
        numbers = [counted.get(name, -1) for name in self.alternatives]
        return numbers if sorted(numbers) in ([*range(len(numbers))], [*range(1, len(numbers) + 1)]) else None


def find_grid(
    frame: pd.DataFrame, names: Sequence[str], picks: Sequence[str], highest: int
) -> ColumnGrid | None:
    """Read the `names` as alternatives by attributes, or return None if they are no such grid.

    The choices tell which side of a name is the alternative: by their words, `picks`, or by their `highest`
    number. If both sides fit, the values tell, since the columns of one attribute are alike.
    """
    said = {answer_key(pick) for pick in picks}

    def fit(grid: ColumnGrid) -> tuple[int, int]:
        count = len(grid.alternatives)
        is_named = len(said & {answer_key(name) for name in grid.alternatives}) > 1
        # One more is a None, and one less is an alternative that nobody picked.
        return 2 if is_named else 1 if abs(highest - count) <= 1 else 0, len(grid.names)

    grids = list(_grids(names))
    best = max(map(fit, grids), default=(0, 0))
    if not best[0]:
        return None
    rivals: list[ColumnGrid] = []
    for grid in grids:
        groups = sorted(sorted(columns.values()) for columns in grid.columns.values())
        is_new = all(groups != sorted(sorted(c.values()) for c in other.columns.values()) for other in rivals)
        if fit(grid) == best and is_new:
            rivals.append(grid)
    if len(rivals) == 1:
        return rivals[0]
    probe = frame.iloc[:_ROWS_PROBED]
    (least, first), (next_least, second), *_ = sorted(
        ((_unlikeness(probe, grid), grid) for grid in rivals), key=lambda pair: pair[0]
    )
    for is_likely in (lambda grid: len(grid.alternatives) == highest, lambda grid: grid.numbers is not None):
        if _CLEARLY * least >= next_least and is_likely(first) != is_likely(second):
            return first if is_likely(first) else second
    if _CLEARLY * least < next_least:
        return first
    raise DataError(
        f"The alternatives could be {some(first.alternatives)} or {some(second.alternatives)}. "
        "Write their names in the column of choices, in place of their numbers."
    )


def _grids(names: Sequence[str]) -> Iterator[ColumnGrid]:
    """Every reading in which some attribute has a column for each of several alternatives."""
    for cut in _CUTS:
        pieces = [match for match in map(cut.fullmatch, names) if match]
        for side in (1, 2):
            columns: dict[str, dict[str, str]] = defaultdict(dict)
            for match in pieces:
                columns[match[3 - side]][match[side]] = match[0]
            in_file_order = list(dict.fromkeys(match[side] for match in pieces))
            for members in dict.fromkeys(frozenset(own) for own in columns.values() if len(own) > 1):
                alternatives = tuple(name for name in in_file_order if name in members)
                # An attribute of one alternative is plain in CAR_PARKING, but not in Q1.
                fewest = 1 if ColumnGrid(alternatives, {}).numbers is None else 2
                kept = {
                    name: own
                    for name, own in columns.items()
                    if members >= set(own) and (len(own) >= fewest or is_named_available(name))
                }
                yield ColumnGrid(alternatives, kept)


def _unlikeness(frame: pd.DataFrame, grid: ColumnGrid) -> float:
    """How much the values differ between the columns of one attribute, on average."""
    pairs = [pair for columns in grid.columns.values() for pair in pairwise(columns.values())]
    return float(np.mean([_distance(frame[one].dropna(), frame[other].dropna()) for one, other in pairs]))


def _distance(one: pd.Series, other: pd.Series) -> float:
    """From 0 for the same values to 1: by the quantiles of numbers, or by the share of words not in common."""
    if all(
        column.dtype.kind in "iuf" and len(column) and np.isfinite(column).all() for column in (one, other)
    ):
        quantiles = np.array([np.quantile(column, [0.1, 0.3, 0.5, 0.7, 0.9]) for column in (one, other)])
        return float(np.abs(quantiles[0] - quantiles[1]).sum() / max(np.abs(quantiles).sum(), 1e-300))
    first, second = set(one), set(other)
    return len(first ^ second) / max(len(first | second), 1)
