"""Ratings: reading them. `ordinal_model.py` has their likelihood, and `styles.py` and `hurdle.py` add to it."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import some
from bayesseg.columns.apart import given_apart, keeping_as_text, without_apart
from bayesseg.columns.levels import plain_label
from bayesseg.columns.rating_scales import MOST_POINTS, Scale, learn_scales
from bayesseg.data.answers import Grid
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.contract import ColumnFamily, Learned
from bayesseg.families.hurdle import HurdlePart
from bayesseg.families.ordinal_model import OrdinalPart
from bayesseg.families.styles import ContinuousStyles, StyleClasses

# Beyond this many classes, continuous styles say the same with far fewer parameters.
_MOST_STYLES = 20
# Response styles cannot be told from opinions in fewer ratings.
_FEWEST_FOR_STYLES = 3
# A scale needs a middle for anyone to prefer its ends.
_FEWEST_POINTS_FOR_STYLES = 3


@dataclass(frozen=True)
class Ordinal(ColumnFamily, kind="ordinal"):
    """Ratings, by the adjacent-category logit.

    ``P(point r | segment) ∝ baseline[r] · exp(location[segment] · r)``

    Each column has a baseline that all segments share, and a location for each segment.

    Parameters
    ----------
    columns : sequence of hashable
        Numbers or labels, on scales of any length. Labels are ordered by the file's value labels, by the
        numbers in them or by their wording. Answers such as "Don't know" are missing.
    levels : sequence, or mapping of column to sequence, optional
        The points from low to high: a list for all columns, or a dict of lists by column.
    styles : int or "continuous"
        Separates how people use the scale, high or low and at its ends or in its middle, from what they think.
        ``"continuous"`` lets everyone differ, and a number from 2 up gives that many classes of style.
    apart : sequence, or mapping of column to sequence, optional
        Answers given in place of a rating that say something of the respondent, such as "Unfamiliar". They are
        then not missing: each segment has its own probability of giving one of them, for each column.

    References
    ----------
    Agresti, A. (2010). *Analysis of Ordinal Categorical Data*, 2nd edition. Wiley.

    Examples
    --------
    >>> people = pd.DataFrame({"card": ["Bronze", "Silver", "Silver", "Gold"] * 5})
    >>> family = bs.Ordinal(["card"], levels=["Bronze", "Silver", "Gold"])
    >>> round(bs.LatentClass([family]).fit(people, k=1).params.mean_rating.item(), 2)
    2.0
    """

    levels: Sequence[Hashable] | Mapping[Name, Sequence[Hashable]] | None = None
    styles: int | str = 1
    apart: Sequence[Hashable] | Mapping[Name, Sequence[Hashable]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.levels, Mapping):
            if unknown := [name for name in self.levels if name not in self.columns]:
                raise DataError(
                    f"{keyword('levels')} names {some(unknown)}, which is not among this family's columns."
                )
            by_column = {name: _checked_points(points) for name, points in self.levels.items()}
            object.__setattr__(self, "levels", by_column)
        elif self.levels is not None:
            object.__setattr__(self, "levels", _checked_points(self.levels))
        is_whole = isinstance(self.styles, int | np.integer) and not isinstance(self.styles, bool)
        if is_whole and int(self.styles) > 0:
            limits.check(
                int(self.styles),
                _MOST_STYLES,
                "Classes of style",
                either('Use styles="continuous".', "Use --styles continuous."),
            )
        elif self.styles != "continuous":
            raise DataError(f'styles must be "continuous" or a number of classes, not {self.styles!r}.')
        self._check_apart()

    @property
    def declarations(self) -> dict[Name, str | Sequence[Hashable]]:
        """To a method without hurdles, the only way to count an answer apart is to give up the order."""
        points, apart = self._stated_points(), self._stated_apart()
        return {name: "nominal" if apart.get(name) else points.get(name, "rating") for name in self.columns}

    def narrowed(self, names: Collection[Name]) -> Self | None:
        family = super().narrowed(names)
        if family is not None and len(family.columns) < _FEWEST_FOR_STYLES:
            return replace(family, styles=1)
        return family

    def learn(self, study: Study) -> Learned:
        table = study.people
        apart = self._given_apart(table)
        ratings = self._varying_ratings(without_apart(table, self._stated_apart(), self.columns))
        if not ratings:
            return None
        ratings.sort(key=lambda rating: len(rating[0].labels))
        scales, codes, shares = zip(*ratings, strict=True)
        answers = Grid(np.stack(codes))
        part = self._part(scales, np.concatenate(shares), answers)
        if any(apart.get(scale.column) for scale in scales):
            return HurdlePart.before(part, scales, apart, table)
        return part, answers

    def _part(self, scales: tuple[Scale, ...], overall: Array, answers: Grid) -> OrdinalPart:
        if self.styles == 1:
            return OrdinalPart(scales, overall)
        if len(scales) < _FEWEST_FOR_STYLES or len(scales[-1].labels) < _FEWEST_POINTS_FOR_STYLES:
            raise DataError(
                f"Response styles need at least {_FEWEST_FOR_STYLES} ratings that vary, on a scale of at least "
                f"{_FEWEST_POINTS_FOR_STYLES} points. Put the whole battery in one Ordinal, "
                f"or leave {keyword('styles')} out."
            )
        if self.styles == "continuous":
            return ContinuousStyles.for_battery(scales, overall, answers)
        return StyleClasses(scales, overall, int(self.styles))

    def _check_apart(self) -> None:
        if isinstance(self.apart, Mapping):
            if unknown := [name for name in self.apart if name not in self.columns]:
                raise DataError(f"apart= names {some(unknown)}, which is not among this family's columns.")
            object.__setattr__(
                self, "apart", {name: _checked_apart(each) for name, each in self.apart.items()}
            )
        else:
            object.__setattr__(self, "apart", _checked_apart(self.apart))
        apart = self._stated_apart()
        for name, points in self._stated_points().items():
            keys = set(map(answer_key, apart.get(name, ())))
            if both := [point for point in points if answer_key(point) in keys]:
                raise DataError(f"{some(both)} is both a point of the scale and in apart=. Choose one.")

    def _stated_apart(self) -> Mapping[Name, Sequence[Hashable]]:
        return self.apart if isinstance(self.apart, Mapping) else dict.fromkeys(self.columns, self.apart)

    def _given_apart(self, table: Table) -> dict[Name, tuple[Hashable, ...]]:
        """For each column, the spellings of its answers apart; none if nobody gave one there."""
        stated = self._stated_apart()
        if not any(stated.values()):
            return {}
        present = [name for name in self.columns if name in table]
        given = {name: given_apart(table, name, stated.get(name, ())) for name in present}
        if len(present) == len(self.columns) and not any(given.values()):
            answers = dict.fromkeys(answer for each in stated.values() for answer in each)
            raise DataError(
                f"Nobody answered {some(answers)} in column {some(self.columns, 3)}. Check its spelling, and that "
                f"it is not listed in {keyword('missing')}. {keeping_as_text()}"
            )
        return given

    def _stated_points(self) -> Mapping[Name, Sequence[Hashable]]:
        if isinstance(self.levels, Sequence):
            return dict.fromkeys(self.columns, self.levels)
        return self.levels or {}

    def _varying_ratings(self, table: Table) -> list[tuple[Scale, Array, Array]]:
        """The scale, everyone's codes and the share of each point, for each column that varies."""
        ratings: list[tuple[Scale, Array, Array]] = []
        idle = []
        for scale in learn_scales(table, canonical(self.columns), self._stated_points()):
            if len(scale.labels) < 2:
                idle.append(scale.column)
                continue
            codes = scale.encode(table)
            counts = np.bincount(codes + 1, table.weights, len(scale.labels) + 1)[1:]
            if np.count_nonzero(counts) < 2:
                idle.append(scale.column)
                continue
            # Half an answer on each point keeps an unused one possible.
            ratings.append((scale, codes, (counts + 0.5) / (counts + 0.5).sum()))
        if idle:
            table.set_aside(idle)
        return ratings


def _checked_points(levels: Sequence[Hashable]) -> tuple[Hashable, ...]:
    if isinstance(levels, str | set | frozenset) or not hasattr(levels, "__len__"):
        raise DataError(
            f"{keyword('levels')} takes a list of the points from low to high, such as [1, 2, 3], not {levels!r}."
        )
    limits.check(len(levels), MOST_POINTS, "Points of a scale", "Model the columns with Gaussian.")
    points = tuple(point.item() if isinstance(point, np.generic) else point for point in levels)
    if len({answer_key(point) for point in points}) < max(len(points), 2):
        raise DataError(
            f"{keyword('levels')} needs at least two points, each named once, not {some(points, 12)}."
        )
    return points


def _checked_apart(answers: object) -> tuple[Hashable, ...]:
    if any(
        not isinstance(answer, str | Real) or pd.isna(answer) or answer == "" for answer in listed(answers)
    ):
        raise DataError(
            f'apart= takes answers, such as ["Unfamiliar"] or [9], not {answers!r}. A blank is always a gap, so '
            "fill those that mean something with such an answer."
        )
    return tuple(map(plain_label, listed(answers)))
