"""The predictors as categories, and the respondents as distinct cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, distinct_rows
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.record import Saved
from bayesseg.base.wording import counted, some
from bayesseg.clustering.variables import exact_weights, learn_variables
from bayesseg.columns.levels import plain_label
from bayesseg.columns.variable import Variable
from bayesseg.data.study import Study
from bayesseg.data.table import Table

CATEGORIES = 100
MISSING = "(missing)"


@dataclass(frozen=True)
class Predictor(Saved, kind="chaid_predictor"):
    """A column's categories. A numeric one has bins up to each of `edges`, and a last one above them.

    If no bin holds two different numbers, `values` lists them.
    """

    variable: Variable
    edges: tuple[float, ...] = ()
    values: tuple[float, ...] = ()

    @classmethod
    def learn(cls, table: Table, variable: Variable, bins: int, weights: Array | None) -> Self:
        if variable.labels:
            what = f"Categories of {variable.name!r}"
            limits.check(len(variable.labels), CATEGORIES, what, "Group them, or treat them as numbers.")
            return cls(variable)
        column = table.column(variable.name)
        values, totals = column.tally
        if weights is not None:
            seen = ~np.isnan(column.numbers)
            totals = np.bincount(values.searchsorted(column.numbers[seen]), weights[seen], len(values))
            values, totals = values[totals > 0], totals[totals > 0]
        if len(values) <= bins:
            plain = tuple(int(value) if value.is_integer() else value for value in values.tolist())
            return cls(variable, plain[:-1], plain)
        cuts = totals.cumsum().searchsorted(np.arange(1, bins) * totals.sum() / bins)
        return cls(variable, tuple(values[np.unique(cuts.clip(max=len(values) - 2))].tolist()))

    @property
    def ordered(self) -> bool:
        return self.variable.ordered or not self.variable.labels

    @property
    def size(self) -> int:
        """The number of categories before the missing one."""
        return len(self.variable.labels) or len(self.edges) + 1

    def encode(self, table: Table) -> Array:
        """Each row's category; `size` for a gap."""
        answers = self.variable.read(table)
        if self.variable.labels:
            return np.minimum(answers.astype(np.uint8), self.size)
        codes = np.isnan(answers).view(np.uint8) * np.uint8(self.size)
        for edge in self.edges:
            codes += answers > edge
        return codes

    def categories(self, codes: Sequence[int]) -> list[Any]:
        """The labels of one group's categories. Neighbouring bins make one interval."""
        given = [code for code in codes if code < self.size]
        labels = self.variable.labels or self.values
        named = [labels[code] for code in given] if labels else [self._interval(given)] if given else []
        return named + [MISSING] * (len(given) < len(codes))

    def condition(self, codes: Sequence[int]) -> str:
        name, given = self.variable.name, [code for code in codes if code < self.size]
        if not given:
            return f"{name} is missing"
        if len(given) == self.size:
            return f"{name} is answered"
        if self.variable.labels or self.values:
            text = f"{name} is {' or '.join(map(str, self.categories(given)))}"
        else:
            text = f"{name} is {self._interval(given)}"
        return text + " or missing" * (len(given) < len(codes))

    def _interval(self, given: Sequence[int]) -> str:
        above = [f"above {self.edges[given[0] - 1]:.12g}"] if given[0] else []
        up_to = [f"up to {self.edges[given[-1]]:.12g}"] if given[-1] < len(self.edges) else []
        return ", ".join(above + up_to) or "any"


@dataclass(frozen=True, eq=False)
class Cases:
    """The distinct combinations of categories, target and weight, in an order set by their content.

    Attributes
    ----------
    classes
        The target's levels; None for a metric target, which is held as ``(value - origin) / unit``.
    codes
        Predictors by cases.
    counts, survey
        The respondents in each case, and the survey weight of each of them (None if all are 1).
    pattern
        Each respondent's case, or -1 if they are not fitted.
    """

    study: Study
    predictors: tuple[Predictor, ...]
    classes: tuple[Any, ...] | None
    origin: float
    unit: float
    codes: Array
    target: Array
    counts: Array
    survey: Array | None
    pattern: Array

    @property
    def widest(self) -> int:
        """The most categories of any predictor, the missing one included."""
        return max(predictor.size for predictor in self.predictors) + 1

    @classmethod
    def encode(cls, study: Study, target: Name, names: Sequence[Name], bins: int, drawn: bool) -> Self:
        """Cases are sorted only if row order could matter: if they will be `drawn` at random, or sums round."""
        table = study.people
        weights = None if study.weights is None else exact_weights(study.weights, len(study))
        outcome, *variables = learn_variables(study, [target, *sorted(names, key=str)])
        classes, values = _read_target(table, outcome)
        known = values >= 0 if classes else ~np.isnan(values)
        if blank := len(study) - np.count_nonzero(known):
            table.note(
                f"Without a value of {target!r}, so placed but not fitted: {counted(blank, 'respondent')}."
            )
            weights = known * (1.0 if weights is None else weights)
        rows = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
        if not len(values := values[rows]) or values.min() == values.max():
            raise DataError(f"The target {target!r} does not vary, so there is nothing to explain.")
        with Problems() as problems:
            predictors = []
            for variable in variables:
                with problems.gather():
                    predictors.append(Predictor.learn(table, variable, bins, weights))
        coded = [(predictor, predictor.encode(table)[rows]) for predictor in predictors]
        if idle := [predictor.variable.name for predictor, codes in coded if codes.min() == codes.max()]:
            table.set_aside(idle)
        if not (coded := [pair for pair in coded if pair[0].variable.name not in idle]):
            raise DataError(f"No predictor varies ({some(idle)}), so there is nothing to split on.")
        codes = np.array([pair[1] for pair in coded])
        survey = (
            None if study.survey_weights is None else exact_weights(study.survey_weights, len(study))[rows]
        )
        ranks = values if classes else np.unique(values, return_inverse=True)[1]
        found, first = _distinct([*codes, ranks], survey, drawn or not classes or weights is not None)
        pattern = found
        if len(found) < len(study):
            pattern = np.full(len(study), -1)
            pattern[rows] = found
        values, origin, unit = values[first], 0.0, 1.0
        if not classes:
            origin, unit = float(np.median(values)), float(np.ptp(values))
            values = (values - origin) / unit
        counts = np.bincount(found, None if study.frequency is None else study.frequency[rows]).astype(float)
        kept, survey = tuple(pair[0] for pair in coded), None if survey is None else survey[first]
        return cls(
            study,
            kept,
            classes,
            origin,
            unit,
            np.ascontiguousarray(codes[:, first]),
            values,
            counts,
            survey,
            pattern,
        )


def _read_target(table: Table, variable: Variable) -> tuple[tuple[Any, ...] | None, Array]:
    name = variable.name
    if not variable.labels:
        values = table.column(name).tally[0]
        if len(values) == 2:
            numbers = table.column(name).numbers
            codes = (numbers == values[1]).view(np.int8) - np.isnan(numbers).view(np.int8)
            labels = (False, True) if table.column(name).series.dtype.kind == "b" else values
            return tuple(map(plain_label, labels)), codes
        if len(values) <= 12 and (values == values.round()).all():
            table.note(
                f"The target {name!r} was read as a number. If it holds codes, list it in categorical=."
            )
    limits.check(len(variable.labels), CATEGORIES, f"Categories of {name!r}", "Group them.")
    return variable.labels or None, variable.read(table)


def _distinct(columns: Sequence[Array], weights: Array | None, needed: bool) -> tuple[Array, Array | slice]:
    """Each row's position among the distinct rows, and one row of each. If not `needed`, only where it is cheap."""
    n, sizes = len(columns[0]), [int(column.max()) + 1 for column in columns]
    if weights is None and np.prod(sizes, dtype=float) < 2**16:
        # So few combinations can be counted off without sorting.
        keys: Array = np.zeros(n, np.uint16)
        for column, size in zip(columns, sizes, strict=True):
            keys = keys * np.uint16(size) + column.astype(np.uint16)
        keys, holder = keys.astype(np.intp), np.full(np.prod(sizes), -1)
        holder[keys] = np.arange(n)
        return (np.cumsum(holder >= 0) - 1).take(keys), holder[holder >= 0]
    if not needed:
        return np.arange(n), slice(None)
    first, group = distinct_rows([*columns, *([] if weights is None else [weights])], n)
    return group, first
