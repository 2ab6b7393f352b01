"""The predictors as categories, and the respondents as distinct cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, distinct_rows
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Count, Notice
from bayesseg.base.record import Saved
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.clustering.variables import learn_variables
from bayesseg.columns.infer import SCALE_POINTS
from bayesseg.columns.levels import plain_label
from bayesseg.columns.rare_answers import is_small_code
from bayesseg.columns.variable import Variable
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.stats.weighted import exact_weights

type Label = str | float

# Merging takes time in the cube of the number of categories. Their codes fit in a byte.
MOST_CATEGORIES = 100
_MISSING = "(missing)"
# Fewer combinations of categories than this can be numbered in 16 bits, and counted off without sorting.
_FEW_COMBINATIONS = 2**16

# The rows to take: some, or all by a slice, which copies nothing.
type _Rows = Array | slice


@dataclass(frozen=True)
class ChaidPredictor(Saved, kind="chaid_predictor"):
    """A column's categories. A numeric one has bins up to each of `edges`, and a last one above them.

    If no bin holds two different numbers, `values` lists them. A gap is one more category, after these.
    """

    variable: Variable
    edges: tuple[float, ...] = ()
    values: tuple[float, ...] = ()

    @classmethod
    def learn(cls, table: Table, variable: Variable, bins: int, weights: Array | None) -> Self:
        """A column's levels or numbers as they are or, past `bins` numbers, cut at its weighted quantiles."""
        if variable.labels:
            what = f"Categories of {variable.name!r}"
            limits.check(len(variable.labels), MOST_CATEGORIES, what, "Group them, or treat them as numbers.")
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
        quantiles = totals.cumsum().searchsorted(np.arange(1, bins) * totals.sum() / bins)
        # The greatest value is no edge, or the last bin would be empty.
        edges = values[np.unique(quantiles.clip(max=len(values) - 2))]
        return cls(variable, tuple(edges.tolist()))

    def shareable(self) -> Self:
        """With intervals in place of listed numbers, the greatest of which may be one person's own."""
        return self if all(map(is_small_code, self.values)) else replace(self, values=())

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
            # As an unsigned byte, the -1 of a gap is beyond every category.
            return np.minimum(answers.astype(np.uint8), self.size)
        # Counting the edges below each answer is faster than a binary search among so few.
        codes = np.isnan(answers).view(np.uint8) * np.uint8(self.size)
        for edge in self.edges:
            codes += answers > edge
        return codes

    def categories(self, codes: Sequence[int]) -> list[Label]:
        """The labels of one group's categories. Neighbouring bins make one interval."""
        answered = [code for code in codes if code < self.size]
        labels = self.variable.labels or self.values
        categories: list[Label] = []
        if labels:
            categories += [labels[code] for code in answered]
        elif answered:
            categories.append(self._interval(answered))
        if self.size in codes:
            categories.append(_MISSING)
        return categories

    def alternatives(self, codes: Sequence[int]) -> list[str]:
        """One group's categories in words, such as ``["North", "missing"]``. All but a gap is "answered"."""
        answered = [code for code in codes if code < self.size]
        if len(answered) == self.size:
            return ["answered"]
        words = [str(category) for category in self.categories(answered)]
        return [*words, "missing"] if self.size in codes or not answered else words

    def condition(self, codes: Sequence[int], *, among_others: bool = False) -> str:
        """Such as ``"region is North or East"``. `among_others` brackets what an "and" would make ambiguous."""
        name = str(self.variable.name)
        alternatives = self.alternatives(codes)
        text = f"{name} is {' or '.join(alternatives)}"
        # The user's own name or label may hold an "or" as well.
        has_or = len(alternatives) > 1 or any(" or " in words for words in (name, *alternatives))
        return f"({text})" if among_others and has_or else text

    def _interval(self, bins: Sequence[int]) -> str:
        bounds = []
        if bins[0] > 0:
            bounds.append(f"above {self.edges[bins[0] - 1]:.12g}")
        if bins[-1] < len(self.edges):
            bounds.append(f"up to {self.edges[bins[-1]]:.12g}")
        return ", ".join(bounds) or "any"


@dataclass(frozen=True, eq=False)
class ChaidCases:
    """The distinct combinations of categories, target, weight and cluster, in an order set by their content.

    Attributes
    ----------
    predictors : tuple of ChaidPredictor
        Those that vary, sorted by name so that the order of the columns cannot break a tie.
    classes : tuple or None
        The target's levels; None for a metric target.
    codes : ndarray of int, shape (predictors, cases)
    target : ndarray, shape (cases,)
        The position of the class, or ``(value - origin) / unit``.
    counts : ndarray, shape (cases,)
        The respondents in each case.
    survey_weights : ndarray, shape (cases,), or None if all are 1
        The weight of each of them.
    pattern : ndarray of int, shape (respondents,)
        Each respondent's case, or -1 if they are not fitted.
    cluster : ndarray of int, shape (cases,), or None if the survey has none
    """

    study: Study
    predictors: tuple[ChaidPredictor, ...]
    classes: tuple[Label, ...] | None
    origin: float
    unit: float
    codes: Array
    target: Array
    counts: Array
    survey_weights: Array | None
    pattern: Array
    cluster: Array | None

    @property
    def metric(self) -> bool:
        """Whether the target is a number."""
        return self.classes is None

    @property
    def n_categories(self) -> int:
        """The most categories of any predictor, the missing one included."""
        return max(predictor.size for predictor in self.predictors) + 1

    @classmethod
    def encode(cls, study: Study, target: Name, names: Sequence[Name], bins: int, drawn: bool) -> Self:
        """The cases of the respondents who have a target and a weight.

        They are sorted only if the order of rows could matter: if they will be `drawn` at random, or sums round.
        """
        target_variable, *variables = learn_variables(study, [target, *names])
        classes, values = _read_target(study.people, target_variable)
        weights = _fitting_weights(study, target, has_target=values >= 0 if classes else ~np.isnan(values))
        rows: _Rows = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
        values = values[rows]
        if not len(values) or values.min() == values.max():
            raise DataError(f"The target {target!r} does not vary, so there is nothing to explain.")
        predictors, codes = _varying_predictors(study.people, variables, bins, weights, rows)

        survey_weights = None
        if study.survey_weights is not None:
            survey_weights = exact_weights(study.survey_weights, len(study))[rows]
        ranks = values if classes else np.unique(values, return_inverse=True)[1]
        sums_round = classes is None or weights is not None
        _, cluster = study.strata_and_clusters
        keys = [*codes, ranks] if cluster is None else [*codes, ranks, cluster[rows]]
        case, representative = _distinct(
            keys, survey_weights, sort=drawn or sums_round or cluster is not None
        )
        pattern = case
        if len(case) < len(study):
            pattern = np.full(len(study), -1)
            pattern[rows] = case

        values = values[representative]
        origin, unit = 0.0, 1.0
        if classes is None:
            origin = float(np.median(values))
            # Not the range itself, which from zero would be the greatest answer.
            unit = float(values.std())
            values = (values - origin) / unit
        frequency = None if study.frequency is None else study.frequency[rows]
        return cls(
            study=study,
            predictors=predictors,
            classes=classes,
            origin=origin,
            unit=unit,
            codes=np.ascontiguousarray(codes[:, representative]),
            target=values,
            counts=np.bincount(case, frequency).astype(float),
            survey_weights=None if survey_weights is None else survey_weights[representative],
            pattern=pattern,
            cluster=None if cluster is None else cluster[rows][representative],
        )


def _read_target(table: Table, variable: Variable) -> tuple[tuple[Label, ...] | None, Array]:
    """The target's classes and each row's position among them, or -1; or else None and its numbers."""
    name = variable.name
    if variable.labels:
        limits.check(len(variable.labels), MOST_CATEGORIES, f"Categories of {name!r}", "Group them.")
        return variable.labels, variable.read(table)
    column = table.column(name)
    values, _ = column.tally
    if len(values) == 2:
        # 1 for the higher number, 0 for the lower and -1 for a gap, without a pass of np.where for each.
        codes = (column.numbers == values[1]).view(np.int8) - np.isnan(column.numbers).view(np.int8)
        labels = (False, True) if column.series.dtype.kind == "b" else values
        return tuple(map(plain_label, labels)), codes
    could_be_codes = len(values) <= SCALE_POINTS + 1 and (values == values.round()).all()
    if could_be_codes and table.roles.type_of(name) != "metric":
        text = f"The target {name!r} was read as a number. If it holds codes, list it in {keyword('categorical')}."
        table.note(Notice("taken_as_number", text, severity="info", columns=[name]))
    return None, column.numbers


def _fitting_weights(study: Study, target: Name, has_target: Array) -> Array | None:
    """Each respondent's weight, which is 0 without a target; None if all are 1."""
    n_without = len(study) - int(np.count_nonzero(has_target))
    if not n_without:
        return None if study.weights is None else exact_weights(study.weights, len(study))
    text = f"Without a value of {target!r}, so placed but not fitted: "
    count = Count(n_without, "respondent")
    study.people.note(Notice("without_target", text, count, ".", severity="info", columns=[target]))
    return np.where(has_target, exact_weights(study.weights, len(study)), 0.0)


def _varying_predictors(
    table: Table, variables: Sequence[Variable], bins: int, weights: Array | None, rows: _Rows
) -> tuple[tuple[ChaidPredictor, ...], Array]:
    """The predictors that vary in these `rows`, and their codes, shape (predictors, rows)."""
    learned = []
    with Problems() as problems:
        for variable in sorted(variables, key=lambda variable: str(variable.name)):
            with problems.gather():
                learned.append(ChaidPredictor.learn(table, variable, bins, weights))
    varying, all_codes, constant = [], [], []
    for predictor in learned:
        codes = predictor.encode(table)[rows]
        if codes.min() == codes.max():
            constant.append(predictor.variable.name)
        else:
            varying.append(predictor)
            all_codes.append(codes)
    if not varying:
        raise DataError(f"No predictor varies ({some(constant)}), so there is nothing to split on.")
    if constant:
        table.set_aside(constant)
    return tuple(varying), np.array(all_codes)


def _distinct(columns: Sequence[Array], weights: Array | None, *, sort: bool) -> tuple[Array, _Rows]:
    """Each row's position among the distinct rows, and one row of each.

    Without `sort`, equal rows are merged only where that is cheap.
    """
    n_rows = len(columns[0])
    sizes = [int(column.max()) + 1 for column in columns]
    if weights is None and math.prod(sizes) < _FEW_COMBINATIONS:
        keys: Array = np.zeros(n_rows, np.uint16)
        for column, size in zip(columns, sizes, strict=True):
            keys = keys * np.uint16(size) + column.astype(np.uint16)
        keys = keys.astype(np.intp)
        row_of_key = np.full(math.prod(sizes), -1)
        row_of_key[keys] = np.arange(n_rows)
        occurs = row_of_key >= 0
        return (np.cumsum(occurs) - 1).take(keys), row_of_key[occurs]
    if not sort:
        return np.arange(n_rows), slice(None)
    if weights is not None:
        columns = [*columns, weights]
    first, case = distinct_rows(columns, n_rows)
    return case, first
