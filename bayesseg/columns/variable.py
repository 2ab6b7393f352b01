"""The one description of a column, from which every method, profile, typing tool and scorer reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import Problems
from bayesseg.base.record import Saved
from bayesseg.columns.levels import Levels
from bayesseg.columns.rating_scales import Scale
from bayesseg.data.column import Column
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.table import Table

# The types of answers. Any other type, such as "id" or "date", says why a column is left out.
CLOSED = ("binary", "nominal", "ticks", "rating", "discrete")
QUANTITIES = ("count", "amount", "metric")
IDLE = ("constant", "empty")
# Whole numbers that run over no more than this are taken to have used every step between.
_SHORT_RANGE = 12


@dataclass(frozen=True)
class Variable(Saved, kind="variable"):
    """What a column holds, and how to read it in this study or a later one.

    Attributes
    ----------
    name : hashable
        The column.
    type : str
        One of `CLOSED` or `QUANTITIES`, or else what the column holds in place of answers.
    reason : str
        Why, in words that quote nobody's own answer, since it is saved with a model that holds none.
    family : str or None
        How the fit models it; None if it does not.
    levels : Levels or None
        The possible answers of a closed question.
    numeric : bool
        Whether the answers are numbers that mean their amount. A rating from 1 to 5 has levels and is numeric;
        a region coded 1 to 5 only has levels.
    ordered : bool
        Whether the levels run from low to high.
    asked : hashable or None
        A 0/1 column that says who was asked.
    span : tuple of float or None
        The least and greatest fitted number, against which new ones are judged. See `as_numbers`.
    """

    name: Name
    type: str
    reason: str = ""
    family: str | None = None
    levels: Levels | None = None
    numeric: bool = False
    ordered: bool = False
    asked: Name | None = None
    span: tuple[float, float] | None = None

    @classmethod
    def closed(cls, levels: Levels, asked: Name | None = None) -> Self:
        """The variable that a model takes a column for when it gives it these levels."""
        if isinstance(levels, Scale):
            numeric = not any(isinstance(label, str) for label in levels.labels)
            return cls(levels.column, "rating", levels=levels, numeric=numeric, ordered=True, asked=asked)
        if levels.ticks:
            return cls(levels.column, "ticks", levels=levels, asked=asked)
        return cls(
            levels.column, "binary" if len(levels.labels) == 2 else "nominal", levels=levels, asked=asked
        )

    @property
    def holds_answers(self) -> bool:
        return self.type in (*CLOSED, *QUANTITIES)

    @property
    def labels(self) -> tuple[Any, ...]:
        return () if self.levels is None else self.levels.labels

    @property
    def scores(self) -> Array | None:
        """The number that each level stands for, if they have an order: its own, or else 1, 2, ..."""
        if not isinstance(self.levels, Scale):
            return None
        places = np.arange(len(self.labels), dtype=float)
        numbered = [(place, label) for place, label in enumerate(self.labels) if not isinstance(label, str)]
        if not numbered:
            return places + 1
        (first_place, first), (last_place, last) = numbered[0], numbered[-1]
        step = (last - first) / (last_place - first_place) if len(numbered) > 1 else 1
        return first + (places - first_place) * step

    def as_numbers(self, table: Table) -> Self:
        """For methods that do arithmetic on the answers: without its levels, if it is numeric."""
        if not self.numeric:
            return self
        values, _ = table.column(self.name).tally
        return replace(self, levels=None, ordered=False, span=(float(values[0]), float(values[-1])))

    def read(self, table: Table) -> Array:
        """Each row's position among the levels, with -1 for a gap; or, with no levels, floats with NaN."""
        if self.levels is None:
            column = table.column(self.name)
            if table.scoring and self.span is not None and not column.trusted:
                _refuse_new_codes(column, *self.span)
            return column.numbers
        codes = self.levels.encode(table)
        if self.asked is None:
            return codes
        return np.where(table.column(self.asked).flags(), codes, -1)


def read_variables(variables: Sequence[Variable], table: Table) -> list[Array]:
    """Each variable's values. Every fault is reported at once."""
    values = []
    with Problems() as problems:
        for variable in variables:
            with problems.gather():
                values.append(variable.read(table))
    return values


def type_table(variables: Sequence[Variable]) -> pd.DataFrame:
    """The variables as users see them: each column's ``type``, ``family`` and ``reason``."""
    return pd.DataFrame(
        [(each.type, each.family or "", each.reason) for each in variables],
        pd.Index([each.name for each in variables], name="column", tupleize_cols=False),
        ["type", "family", "reason"],
    )


def explained(described: Sequence[Variable], typed: Sequence[Variable]) -> tuple[Variable, ...]:
    """A fit's `described` variables, with the types and reasons that led to them and the columns left out."""
    others = {variable.name: variable for variable in described}
    variables = [
        replace(others.pop(each.name, each), type=each.type, family=each.family, reason=each.reason)
        for each in typed
    ]
    return (*variables, *others.values())


def _refuse_new_codes(column: Column, low: float, high: float) -> None:
    """Judge new numbers against the fitted range, since a few rows say little about their scale."""
    values, _ = column.tally
    outside = values[(values < low) | (values > high)]
    if len(outside):
        known = np.arange(low, high + 0.5) if 1 <= high - low <= _SHORT_RANGE else np.array([low, high])
        values = np.union1d(known, outside)
        refuse_sentinels(column.name, values, np.ones(len(values)), scale=True, metric=True)
