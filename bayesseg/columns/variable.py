"""The one description of a column, from which every method, profile, typing tool and scorer reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import Problems
from bayesseg.base.record import Saved
from bayesseg.columns.levels import Levels
from bayesseg.columns.point_labels import point_scores
from bayesseg.columns.rating_scales import Scale
from bayesseg.data.column import Column
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.numbers import are_numbers
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS

# The types of answers. Any other type, such as "id" or "date", says why a column is left out.
CLOSED = ("binary", "nominal", "ticks", "rating", "discrete")
QUANTITIES = ("count", "amount", "metric", "rank")
# The types of columns whose answers a `Layout` turns into other columns.
LAID_OUT = ("list", "option", "place")
IDLE = ("constant", "empty")
# Whole numbers that run over no more than this are taken to have used every step between: any rating, with
# a little to spare.
_SHORT_RANGE = SCALE_POINTS + 1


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
    stated : bool
        Whether the user gave its type.
    role : str
        In the codebook: ``basis``, ``profile``, ``id``, ``weight``, ``frequency`` or ``ignore``.
    question, label : str
        The battery, tick set or ranking that it belongs to, if any, and its short name.
    order : tuple
        A rating's points from low to high, or the options of a list of ticks, as the codebook has them.
    missing, apart : tuple
        Its codes for no answer, and the answers off its scale that are modelled beside it.
    filter : hashable or None
        The column that decided who was asked.
    filter_answers : tuple
        Those of its answers that led here. Empty for any answer.
    base : int or None
        How many were asked.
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
    stated: bool = False
    role: str = ""
    question: str = ""
    label: str = ""
    order: tuple[Any, ...] = ()
    missing: tuple[Any, ...] = ()
    apart: tuple[Any, ...] = ()
    filter: Name | None = None
    filter_answers: tuple[Any, ...] = ()
    base: int | None = None

    @classmethod
    def closed(cls, levels: Levels, asked: Name | None = None) -> Self:
        """The variable that a model takes a column for when it gives it these levels."""
        if isinstance(levels, Scale):
            numeric = not any(isinstance(label, str) for label in levels.labels)
            return cls(levels.column, "rating", levels=levels, numeric=numeric, ordered=True, asked=asked)
        if levels.ticks:
            return cls(levels.column, "ticks", levels=levels, asked=asked)
        type = "binary" if len(levels.labels) == 2 else "nominal"
        return cls(levels.column, type, levels=levels, asked=asked)

    @property
    def holds_answers(self) -> bool:
        """Whether its type is one that can be modelled."""
        return self.type in (*CLOSED, *QUANTITIES)

    @property
    def labels(self) -> tuple[Any, ...]:
        """The labels of its levels; none for a quantity."""
        return () if self.levels is None else self.levels.labels

    @property
    def scores(self) -> Array | None:
        """The number that each point of a rating stands for: its own, or else 1, 2, ... None for other types."""
        return point_scores(self.labels) if isinstance(self.levels, Scale) else None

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
            # Where the model knows more of the column than its span, the table has screened it.
            if (
                table.scoring
                and self.span is not None
                and not column.trusted
                and not _is_expected(table, self.name)
            ):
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


def explained(described: Sequence[Variable], typed: Sequence[Variable]) -> tuple[Variable, ...]:
    """A fit's `described` variables, with the types and reasons that led to them and the columns left out."""
    remaining = {variable.name: variable for variable in described}
    variables = []
    for guess in typed:
        read = remaining.pop(guess.name, None)
        variables.append(guess if read is None else _retyped(read, guess))
    return (*variables, *remaining.values())


def _retyped(read: Variable, guess: Variable) -> Variable:
    """A family knows only levels or numbers, so the type that chose it says what else holds of them."""
    variable = replace(
        guess,
        levels=read.levels,
        numeric=read.numeric,
        ordered=read.ordered,
        asked=read.asked,
        span=read.span,
    )
    if guess.type in QUANTITIES and read.type != "rank":
        return replace(variable, levels=None, numeric=True, ordered=False)
    if guess.type in ("binary", "discrete") and read.labels:
        return replace(variable, numeric=are_numbers(read.labels))
    return variable


def _is_expected(table: Table, name: Name) -> bool:
    return name in table.roles.expected and table.roles.expected[name].spread is not None


def _refuse_new_codes(column: Column, low: float, high: float) -> None:
    """Judge new numbers against the fitted range, since a few rows say little about their scale."""
    values, _ = column.tally
    outside = values[(values < low) | (values > high)]
    if not len(outside):
        return
    is_short = 1 <= high - low <= _SHORT_RANGE
    fitted = np.arange(low, high + 0.5) if is_short else np.array([low, high])
    together = np.union1d(fitted, outside)
    refuse_sentinels(column.name, together, np.ones(len(together)), scale=True, metric=True)
