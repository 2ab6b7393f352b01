"""Resolving a study's columns into `Variable`s: their types from `infer.py`, then their levels and checks.

Each column is resolved once, and kept in ``study.variables``. A fit hands its variables on to whatever
describes or predicts its segments, which therefore reads them as the fit did.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.columns.bookkeeping import are_dates
from bayesseg.columns.declared_order import is_declared_ordinal, off_scale, value_labels
from bayesseg.columns.infer import infer_types
from bayesseg.columns.levels import Levels
from bayesseg.columns.point_labels import is_monotone, numbered
from bayesseg.columns.rating_scales import Scale, learn_scales, rating_points
from bayesseg.columns.ticks import learn_ticks
from bayesseg.columns.variable import IDLE, QUANTITIES, Variable
from bayesseg.data.column import Column
from bayesseg.data.numbers import are_numbers
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS

# What each type that is no answer holds, as a refusal words it.
_HOLDS = {
    "id": "ids",
    "date": "dates",
    "text": "free text",
    "weight": "weights",
    "frequency": "counts of respondents",
    "metadata": "the survey software's records",
    "task": "the responses to tasks",
}
# Words in up to this share of a column's cells are slips among numbers, and not answers of their own.
_STRAY_WORDS = 0.05
# So few whole numbers may be codes, as those of the months are.
_MOST_CODES = 12


def describe(
    study: Study,
    names: Sequence[Name],
    known: Iterable[Variable] = (),
    *,
    named: bool = True,
    keep_constant: bool = False,
) -> list[Variable]:
    """The variable of each column, in the order of `names`. Every fault is reported at once.

    Parameters
    ----------
    study : Study
        It keeps the variables, and the notices about how they were read.
    names : sequence of hashable
        Columns of the respondents' table.
    known : iterable of Variable
        Those of a fit. They stand, unless the study's own options declare the column.
    named : bool
        Whether the user named these columns. If so one that holds no answers, such as an id, is refused.
        Otherwise it is left out.
    keep_constant : bool
        Whether to return constant and empty columns too, for a caller that sets them aside itself.
    """
    limits.check(len(names), limits.COLUMNS, "Columns", "Name fewer.")
    table = study.people
    resolved = study.variables
    for variable in known:
        is_readable = variable.levels is not None or variable.numeric
        if is_readable and not _is_redeclared(table, variable):
            resolved.setdefault(variable.name, variable)
    with Problems() as problems:
        for name in names:
            with problems.gather():
                table.column(name)
        new = [name for name in names if name in table and name not in resolved]
        # A column that is too scattered to segment on can still describe segments, so only strong evidence counts.
        typed = [_as_described(table, variable, named) for variable in infer_types(study, new, named=True)]
        if named:
            refuse_unusable(table, typed, problems)
        with problems.gather():
            resolved.update({variable.name: variable for variable in _resolved(table, typed)})
    _note_readings(table, typed)
    variables = [resolved[name] for name in names if name in resolved]
    if keep_constant:
        return variables
    if idle := [variable.name for variable in variables if variable.type in IDLE]:
        table.set_aside(idle)
    return [variable for variable in variables if variable.type not in IDLE]


def numeric_variables(table: Table, names: Iterable[Name], *, quantities: bool) -> list[Variable]:
    """The variables of columns that a family models as numbers.

    Ratings that are modelled so remain ratings, unless the family says that they are `quantities`.
    """
    variables = []
    for name in names:
        column = table.column(name)
        if not (column.is_labelled or column.holds_numbers()):
            continue
        declared = table.roles.type_of(name)
        if declared is not None and declared in QUANTITIES:
            variables.append(Variable(name, declared, numeric=True))
        elif quantities:
            variables.append(Variable(name, "count" if column.is_whole else "amount", numeric=True))
        elif len(column.tally[0]) <= SCALE_POINTS and (points := rating_points(table, name)):
            variables.append(Variable.closed(Scale(name, points)))
        else:
            variables.append(Variable(name, "metric", numeric=True))
    return variables


def _holds_no_answers(variable: Variable) -> str:
    """The refusal of a column that the user named."""
    return (
        f"Column {variable.name!r} seems to hold {_HOLDS[variable.type]}, not answers ({variable.reason}). "
        "Leave it out, or derive a number or a few groups from it. If it does hold answers, state its type "
        f"with {keyword('types')}."
    )


def note_numbers_that_may_be_codes(table: Table, variables: Iterable[Variable], role: str) -> None:
    """For a model that gives a few whole numbers one slope, which is wrong if they only name groups."""
    for variable in variables:
        if not variable.numeric or variable.name in table.roles.types:
            continue
        column = table.column(variable.name)
        values, _ = column.tally
        if 2 < len(values) <= _MOST_CODES and column.is_whole:
            text = (
                f"The {role} {variable.name!r} has only {len(values)} different values, and was taken as a number. "
                f"If they are only codes, list it in {keyword('categorical')}."
            )
            table.note(Notice("taken_as_number", text, severity="info", columns=[variable.name]))


def _is_redeclared(table: Table, variable: Variable) -> bool:
    """Whether the study's options give a fit's variable another type, or other points."""
    declared = table.roles.type_of(variable.name)
    if declared is None:
        return False
    if declared == "nominal":
        return variable.numeric or variable.ordered
    points = table.roles.points.get(variable.name, variable.labels)
    return declared != variable.type or points != variable.labels


def _is_guessed(table: Table, variable: Variable) -> bool:
    return table.roles.type_of(variable.name) is None


def _as_described(table: Table, variable: Variable, named: bool) -> Variable:
    """Weights can be described like any number. A list of a thousand answers cannot, nor the days of fieldwork."""
    if variable.type in ("weight", "frequency"):
        return replace(variable, type="metric")
    if not (variable.holds_answers and _is_guessed(table, variable)):
        return variable
    column = table.column(variable.name)
    if variable.type == "nominal" and np.count_nonzero(column.distinct.counts()) > limits.LEVELS:
        return replace(variable, type="text", reason=f"more than {limits.LEVELS} different answers")
    if not named and column.is_numeric:
        # Faulty numbers are refused when they are resolved, along with the other columns' faults.
        with suppress(DataError):
            if are_dates(variable.name, column.tally[0], named=False):
                return replace(variable, type="date", reason="dates stored as numbers")
    return variable


def refuse_unusable(table: Table, typed: Sequence[Variable], problems: Problems) -> None:
    """The faults of columns that the user named, which in other columns are let pass."""
    for variable in typed:
        if variable.type in _HOLDS:
            problems.add(_holds_no_answers(variable))
        elif variable.type == "nominal" and _is_guessed(table, variable) and not variable.stated:
            with problems.gather():
                _refuse_stray_words(table.column(variable.name))


def _refuse_stray_words(column: Column) -> None:
    """A slip in a few cells must not turn a column of numbers into unordered labels."""
    if column.is_labelled or column.is_numeric:
        return
    counts = column.distinct.counts()
    is_word = np.array([not any(map(str.isdigit, str(value))) for value in column.distinct.values], bool)
    others = list(compress(column.distinct.values, ~is_word))
    if len(others) > 2 and counts[is_word].sum() <= _STRAY_WORDS * counts.sum() and are_numbers(others):
        remedy = f"Correct them, list them in {keyword('missing')}, or list the column in {keyword('categorical')}."
        column.refuse(column.distinct.by_row(is_word, False), "has words among its numbers", remedy)


def _resolved(table: Table, typed: Sequence[Variable]) -> list[Variable]:
    """Those of the variables that can be read, each with its levels or checked as numbers."""
    ratings = [variable.name for variable in typed if variable.type == "rating"]
    # A tick box that was declared nominal or binary is a tick box still.
    boxes = [
        variable.name
        for variable in typed
        if variable.type == "ticks" or table.roles.type_of(variable.name) in ("nominal", "binary")
    ]
    learned: dict[Name, Levels] = {}
    variables = []
    with Problems() as problems:
        with problems.gather():
            learned |= {scale.column: scale for scale in learn_scales(table, ratings, table.roles.points)}
        with problems.gather():
            learned |= learn_ticks(table, boxes)
        for variable in typed:
            is_refused = variable.type == "rating" and variable.name not in learned
            if variable.type not in _HOLDS and not is_refused:
                with problems.gather():
                    variables.append(_resolve(table, variable, learned.get(variable.name)))
    return variables


def _resolve(table: Table, variable: Variable, levels: Levels | None) -> Variable:
    """One variable, given its `levels` if it is a rating or a tick box."""
    column = table.column(variable.name)
    if isinstance(levels, Scale):
        return replace(
            variable, levels=levels, numeric=_rates_in_numbers(table, column, levels), ordered=True
        )
    if variable.type in (*QUANTITIES, "discrete") and not len(column.tally[0]):
        variable = replace(variable, type="empty", reason="nobody answered")
    if variable.type in QUANTITIES:
        column.refuse_sentinels(scale=variable.type == "metric")
        return replace(variable, numeric=True)
    if levels is None:
        levels = Levels.learn(table, variable.name)
    is_two_numbers = variable.type == "binary" and len(levels.labels) == 2 and column.holds_numbers()
    return replace(
        variable,
        levels=levels,
        numeric=variable.type == "discrete" or (is_two_numbers and not levels.ticks),
        ordered=table.roles.type_of(variable.name) != "nominal" and is_declared_ordinal(table, column),
    )


def _rates_in_numbers(table: Table, column: Column, scale: Scale) -> bool:
    """Whether arithmetic on the column's own numbers agrees with its scale.

    It does not if one of them is a labelled code for no answer, or if they were declared in another order.
    """
    if not (column.holds_numbers() and len(column.tally[0])):
        return False
    in_order = is_monotone([parsed.number for point in scale.labels if (parsed := numbered(point))])
    if not table.codes_of(column.name):
        return in_order
    return in_order and not off_scale(table, column, value_labels(table, column)).any()


def _note_readings(table: Table, typed: Sequence[Variable]) -> None:
    if left_out := [variable.name for variable in typed if variable.type in _HOLDS]:
        text = f"Left out as ids, dates or free text: column {some(left_out, 20)}."
        table.note(Notice("left_out", text, severity="info", columns=left_out))
    nominal = [
        variable.name for variable in typed if variable.type == "nominal" and _is_guessed(table, variable)
    ]
    if codes := [name for name in nominal if table.column(name).holds_numbers()]:
        text = (
            f"The numbers in column {some(codes, 20)} were taken as codes for unordered groups; "
            f"the codebook says why. If they are amounts, pass {keyword('types', {codes[0]: 'metric'})}."
        )
        table.note(Notice("taken_as_codes", text, severity="info", columns=codes))
