"""Ratings: reading them. `ordinal_model.py` has their likelihood, and `styles.py` adds scale use to it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Name, canonical
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns.rating_scales import MOST_POINTS, learn_scales
from bayesseg.data.answers import Grid
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.families.contract import ColumnFamily, Learned
from bayesseg.families.ordinal_model import OrdinalPart
from bayesseg.families.styles import ContinuousStyles, StyleClasses

_MOST_STYLES = 20
# Response styles cannot be told from opinions in fewer ratings.
_FEWEST_FOR_STYLES = 3


@dataclass(frozen=True)
class Ordinal(ColumnFamily, kind="ordinal"):
    """Ratings, by the adjacent-category logit: ``P(point r) ∝ baseline_r · exp(location · r)``.

    The baseline is shared by all segments, and each segment has one location per column.

    Parameters
    ----------
    columns
        Numbers or labels, on scales of any length. Labels are ordered by the file's value labels, by the
        numbers in them or by their wording. Answers such as "Don't know" are missing.
    levels
        The points from low to high: a list for all columns, or a dict of lists by column.
    styles
        Separates how people use the scale, high or low and at its ends or in its middle, from what they think.
        ``"continuous"`` lets everyone differ, and a number from 2 up gives that many classes of style.
    """

    levels: Sequence[Any] | Mapping[Name, Sequence[Any]] | None = None
    styles: int | str = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.levels, Mapping):
            if unknown := [name for name in self.levels if name not in self.columns]:
                raise DataError(f"levels= names {some(unknown)}, which is not among this family's columns.")
            object.__setattr__(self, "levels", {name: _checked(own) for name, own in self.levels.items()})
        elif self.levels is not None:
            object.__setattr__(self, "levels", _checked(self.levels))
        if (
            isinstance(self.styles, int | np.integer)
            and not isinstance(self.styles, bool)
            and self.styles > 0
        ):
            limits.check(int(self.styles), _MOST_STYLES, "Classes of style", 'Use styles="continuous".')
        elif self.styles != "continuous":
            raise DataError(f'styles must be "continuous" or a number of classes, not {self.styles!r}.')

    @property
    def declarations(self) -> dict[Name, str | Sequence[Any]]:
        stated = (
            dict.fromkeys(self.columns, self.levels)
            if isinstance(self.levels, Sequence)
            else self.levels or {}
        )
        return {name: stated.get(name, "rating") for name in self.columns}

    def narrowed(self, names: Collection[Name]) -> Self | None:
        family = super().narrowed(names)
        if family is not None and len(family.columns) < _FEWEST_FOR_STYLES:
            return replace(family, styles=1)
        return family

    def learn(self, study: Study) -> Learned:
        table, names = study.people, canonical(self.columns)
        stated = self.levels if isinstance(self.levels, Mapping) else {}
        if isinstance(self.levels, Sequence):
            stated = dict.fromkeys(names, self.levels)
        items, idle = [], []
        for scale in learn_scales(table, names, stated):
            codes = scale.encode(table) if len(scale.labels) > 1 else np.zeros(0, int)
            counts = np.bincount(codes + 1, table.weights if len(codes) else None, len(scale.labels) + 1)[1:]
            if np.count_nonzero(counts) > 1:
                # Half an answer on each point keeps an unused one possible.
                items.append((scale, codes, (counts + 0.5) / (counts + 0.5).sum()))
            else:
                idle.append(scale.column)
        if idle:
            table.set_aside(idle)
        if not items:
            return None
        scales, rows, shares = zip(*sorted(items, key=lambda item: len(item[0].labels)), strict=True)
        answers, overall = Grid(np.stack(rows)), np.concatenate(shares)
        if self.styles == 1:
            return OrdinalPart(scales, overall), answers
        if len(scales) < _FEWEST_FOR_STYLES or len(scales[-1].labels) < 3:
            raise DataError(
                "Response styles need at least 3 ratings that vary, on a scale of at least 3 points. "
                "Put the whole battery in one Ordinal, or leave styles= out."
            )
        if self.styles == "continuous":
            return ContinuousStyles.for_battery(scales, overall, answers), answers
        return StyleClasses(scales, overall, int(self.styles)), answers


def _checked(levels: Any) -> tuple[Any, ...]:
    if isinstance(levels, str | set | frozenset) or not hasattr(levels, "__len__"):
        raise DataError(
            f"levels= takes a list of the points from low to high, such as [1, 2, 3], not {levels!r}."
        )
    limits.check(len(levels), MOST_POINTS, "Points of a scale", "Model the columns with Gaussian.")
    points = tuple(point.item() if isinstance(point, np.generic) else point for point in levels)
    if len({answer_key(point) for point in points}) < max(len(points), 2):
        raise DataError(f"levels= needs at least two points, each named once, not {some(points, 12)}.")
    return points
