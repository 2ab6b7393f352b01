"""The survey columns that a tool may ask, read as the segmentation itself read them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.limits import FEWEST_PEOPLE
from bayesseg.columns.apart import RatingOrApart
from bayesseg.columns.describe import describe, numeric_variables
from bayesseg.columns.infer import infer_types
from bayesseg.columns.levels import Levels
from bayesseg.columns.rating_scales import Scale
from bayesseg.columns.variable import Variable
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.typing.questions import ClosedQuestion, NumericQuestion, Question, rounded

# Where a number's knots lie. The outer ones stop short of the extremes, which are one person's answers.
_KNOT_QUANTILES = (0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995)
# Over this share of answers at the least value is a heap, such as no spending, and gets a knot to itself.
_HEAP = 0.02
# How many times its own range a number may lie beyond the study's. Once rounded, this is 2 to 3, so
# that every code that the segmentation itself would reject is rejected.
_PLAUSIBLE_RANGES = 2.5


def survey_variables(
    fit: Segmentation, study: Study, names: Sequence[Name], redeclared: Collection[Name]
) -> list[Variable]:
    """The variable of each candidate: the fit's own, unless the user `redeclared` it, and else as described."""
    fitted = [name for name in fit.columns if name in names and name not in redeclared]
    known = [variable for variable in fit.variables if variable.name in fitted]
    known += _undescribed_numbers(study.people, fitted, known)
    return _with_order(study, describe(study, names, known, keep_constant=True), fitted)


def survey_questions(table: Table, variables: Sequence[Variable]) -> list[Question]:
    """A question for each variable whose answers vary."""
    wordings = table.frame.attrs.get("questions", {})
    questions: list[Question | None] = []
    for variable in variables:
        text = _text(variable, str(wordings.get(variable.name, "")))
        if variable.levels is None or _is_few_amounts(variable):
            questions.append(_numeric_question(table, variable.name, text))
        else:
            questions.append(_closed_question(table, variable.levels, text, variable.ordered))
    return [question for question in questions if question is not None]


def asked_variables(variables: Sequence[Variable], questions: Sequence[Question]) -> tuple[Variable, ...]:
    """What a tool keeps: the variables of its survey `questions`, without any respondent's own number."""
    by_name = {variable.name: variable for variable in variables}
    kept = []
    for question in questions:
        # A tool does not read the column that says who was asked.
        variable = replace(by_name[question.name], span=None, asked=None)
        if isinstance(question, NumericQuestion):
            variable = replace(variable, levels=None, ordered=False)
        elif isinstance(question, ClosedQuestion):
            variable = replace(variable, levels=question.levels)
        kept.append(variable)
    return tuple(kept)


def _text(variable: Variable, wording: str) -> str:
    """The codebook's question and label; or the file's `wording`, which says more where the label is cut from it."""
    label = variable.label
    if label in wording or label == str(variable.name):
        return wording
    return label if variable.question in ("", label) else f"{variable.question}: {label}"


def _undescribed_numbers(table: Table, fitted: Sequence[Name], known: Sequence[Variable]) -> list[Variable]:
    """The variables of columns that the fit read as numbers without recording so, as in a file of format 1."""
    described = {variable.name for variable in known if variable.numeric or variable.levels is not None}
    columns = [table.column(name) for name in fitted if name not in described and name in table]
    names = [column.name for column in columns if column.is_numeric and len(column.distinct.values) > 2]
    return numeric_variables(table, names, quantities=False)


def _with_order(study: Study, variables: Sequence[Variable], fitted: Collection[Name]) -> list[Variable]:
    """Ratings and amounts keep their order in a tool, even if the fit modelled them as unordered answers.

    Only what `column_types` also takes for nominal stays unordered. An order merely shapes the prior of the
    points, which may still depart from it.
    """
    unordered = {
        each.name for each in variables if each.name in fitted and _may_have_order(study.people, each)
    }
    if not unordered:
        return list(variables)
    typed = infer_types(study, [variable.name for variable in variables], named=True)
    ordered = unordered & {variable.name for variable in typed if variable.type != "nominal"}
    return [replace(each, ordered=True) if each.name in ordered else each for each in variables]


def _may_have_order(table: Table, variable: Variable) -> bool:
    """Whether levels that were taken as unordered are nonetheless listed from low to high."""
    if (
        variable.ordered
        or variable.numeric
        or len(variable.labels) < 3
        or isinstance(variable.levels, RatingOrApart)
    ):
        return False
    column = table.column(variable.name)
    if column.is_labelled and column.series.cat.ordered:
        return True
    return not any(isinstance(label, str) for label in variable.labels)


def _is_few_amounts(variable: Variable) -> bool:
    """Whether the levels are merely the amounts that occurred, so that a new answer may lie between them."""
    return variable.numeric and len(variable.labels) > 2 and not isinstance(variable.levels, Scale)


def _closed_question(table: Table, levels: Levels, text: str, ordered: bool) -> ClosedQuestion | None:
    column = table.column(levels.column)
    if levels.rare:
        # A questionnaire does not offer one person's write-in.
        offered = tuple(label for label in levels.labels if label not in levels.rare)
        levels = replace(levels, labels=offered, rare=(), digests=())
    level = _of_weighted_rows(table, levels.encode(table))
    if np.count_nonzero(np.bincount(level[level >= 0])) < 2:
        return None
    absent = tuple(column.missing)
    if isinstance(levels, Scale | RatingOrApart):
        given = _of_weighted_rows(table, column.distinct.codes)
        off_scale = np.unique(given[(level < 0) & (given >= 0)])
        absent = (*absent, *sorted({str(column.distinct.values[i]) for i in off_scale}))
    return ClosedQuestion(levels.column, text, levels, ordered, absent)


def _numeric_question(table: Table, name: Name, text: str) -> NumericQuestion | None:
    """Knots and bounds are rounded, so that none gives away a respondent's own answer."""
    numbers = _of_weighted_rows(table, table.column(name).numbers)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or numbers.min() == numbers.max():
        return None
    # In a small study even the outer quantiles are the extremes.
    inner = (
        numbers.clip(*np.sort(numbers)[[FEWEST_PEOPLE - 1, -FEWEST_PEOPLE]])
        if len(numbers) > 2 * FEWEST_PEOPLE
        else numbers
    )
    return NumericQuestion(
        name,
        text,
        _knots(inner if np.ptp(inner) else numbers),
        _plausible_range(numbers.min(), numbers.max()),
    )


def _knots(numbers: Array) -> tuple[float, ...]:
    """Quantiles, each rounded as far as it can be without meeting a neighbour."""
    low = numbers.min()
    if (numbers == low).mean() > _HEAP:
        exact = np.unique([low, *np.quantile(numbers[numbers > low], _KNOT_QUANTILES, method="nearest")])
    else:
        exact = np.unique(np.quantile(numbers, _KNOT_QUANTILES, method="nearest"))
    if len(exact) == 1:
        exact = np.array([low, numbers.max()])
    gaps = np.diff(exact, prepend=-np.inf, append=np.inf)
    to_nearest_knot = np.minimum(gaps[:-1], gaps[1:])
    return tuple(map(rounded, exact, to_nearest_knot / 1.5))


def _plausible_range(low: float, high: float) -> tuple[float, float]:
    """Well beyond the study's range; but not below zero, if the study's numbers start at or near it."""
    span = high - low
    greatest = rounded(high + _PLAUSIBLE_RANGES * span, span)
    if 0 <= low < 3 * span:
        return 0.0, greatest
    return rounded(low - _PLAUSIBLE_RANGES * span, span), greatest


def _of_weighted_rows(table: Table, values: Array) -> Array:
    return values if table.fitted is None else values[table.fitted]
