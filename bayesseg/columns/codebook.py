"""Resolving a study's columns into `Variable`s: their types from `infer.py`, then their levels and checks.

Each column is resolved once, and kept in ``study.variables``. A fit hands its variables on to whatever
describes or predicts its segments, which therefore reads them as the fit did.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import Problems
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.columns.infer import SCALE_POINTS, infer_types
from bayesseg.columns.levels import Levels
from bayesseg.columns.rating_scales import Scale, learn_scales, rating_points
from bayesseg.columns.ticks import learn_ticks
from bayesseg.columns.variable import CLOSED, IDLE, QUANTITIES, Variable
from bayesseg.data.column import Column
from bayesseg.data.numbers import are_numbers
from bayesseg.data.study import Study
from bayesseg.data.table import Table

_HOLDS = {
    "id": "ids",
    "date": "dates",
    "text": "free text",
    "weight": "weights",
    "frequency": "counts of respondents",
    "metadata": "the survey software's records",
}
# Words in up to this share of a column's cells are slips among numbers, and not answers of their own.
_STRAY_WORDS = 0.05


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
    known : iterable of Variable
        Those of a fit. They stand, unless the study's own options declare the column.
    named : bool
        Whether the user named these columns. If so one that holds no answers, such as an id, is refused.
        Otherwise it is left out.
    keep_constant : bool
        Whether to return constant and empty columns too, for a caller that sets them aside itself.
    """
    limits.check(len(names), limits.COLUMNS, "Columns", "Name fewer.")
    table, resolved = study.people, study.variables
    with Problems() as problems:
        for name in names:
            with problems.gather():
                table.column(name)
        for variable in known:
            usable = variable.levels is not None or variable.numeric
            if usable and not _is_redeclared(table, variable):
                resolved.setdefault(variable.name, variable)
        new = [name for name in names if name in table and name not in resolved]
        typed = [_as_answers(table, each) for each in infer_types(study, new, named=True)]
        with problems.gather():
            resolved |= {variable.name: variable for variable in _with_levels(table, typed)}
        for variable in typed:
            if named and variable.type in _HOLDS:
                problems.add(holds_no_answers(variable))
    variables = [resolved[name] for name in names if name in resolved]
    _note_readings(table, typed)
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
        if quantities:
            whole = (column.tally[0] % 1 == 0).all()
            variables.append(Variable(name, "count" if whole else "amount", numeric=True))
        elif len(column.tally[0]) <= SCALE_POINTS and (points := rating_points(table, name)):
            variables.append(Variable.closed(Scale(name, points)))
        else:
            variables.append(Variable(name, "metric", numeric=True))
    return variables


def holds_no_answers(variable: Variable) -> str:
    """The refusal of a column that the user named."""
    return (
        f"Column {variable.name!r} seems to hold {_HOLDS[variable.type]}, not answers ({variable.reason}). "
        "Leave it out, or derive a number or a few groups from it. If it does hold answers, state its type "
        "with types=."
    )


def note_numbers_that_may_be_codes(table: Table, variables: Iterable[Variable], role: str) -> None:
    """For a model that gives a few whole numbers one slope, which is wrong if they only name groups."""
    for variable in variables:
        if not variable.numeric or variable.name in table.roles.types:
            continue
        values, _ = table.column(variable.name).tally
        if 2 < len(values) <= SCALE_POINTS + 1 and (values % 1 == 0).all():
            text = (
                f"The {role} {variable.name!r} ({some(values.astype(int), 12)}) was taken as a number. "
                "If its values are only codes, list it in categorical=."
            )
            table.note(Notice("taken_as_number", text, severity="info", columns=[variable.name]))


def _is_redeclared(table: Table, variable: Variable) -> bool:
    """Whether the study's options give a fit's variable another type."""
    declared = table.roles.type_of(variable.name)
    if declared == "nominal":
        return variable.numeric or variable.ordered
    return isinstance(declared, str) and declared != variable.type


def _as_answers(table: Table, variable: Variable) -> Variable:
    """Weights can be described like any number, and a list of a thousand answers cannot."""
    if variable.type in ("weight", "frequency"):
        return replace(variable, type="metric")
    if variable.type == "nominal":
        different = np.count_nonzero(table.column(variable.name).distinct.counts())
        if different > limits.LEVELS:
            return replace(variable, type="text", reason=f"more than {limits.LEVELS} different answers")
    return variable


def _with_levels(table: Table, typed: Sequence[Variable]) -> list[Variable]:
    """Those of the variables that can be read, each with its levels or checked as numbers."""
    ratings = [variable.name for variable in typed if variable.type == "rating"]
    boxes = [variable.name for variable in typed if variable.type == "ticks"]
    levels: dict[Name, Levels] = {}
    variables = []
    with Problems() as problems:
        with problems.gather():
            levels |= {scale.column: scale for scale in learn_scales(table, ratings, table.roles.points)}
        with problems.gather():
            levels |= learn_ticks(table, boxes)
        for variable in typed:
            with problems.gather():
                if variable.type in QUANTITIES:
                    table.column(variable.name).refuse_sentinels(scale=variable.type == "metric")
                    variables.append(replace(variable, numeric=True))
                elif variable.type in (*CLOSED, *IDLE) and (
                    variable.name in levels or variable.type != "rating"
                ):
                    variables.append(_closed(table, variable, levels.get(variable.name)))
    return variables


def _closed(table: Table, variable: Variable, levels: Levels | None) -> Variable:
    column = table.column(variable.name)
    if variable.type == "nominal" and table.roles.type_of(variable.name) is None:
        _refuse_stray_words(column)
    numeric = variable.type in ("binary", "rating", "discrete") and column.holds_numbers()
    if levels is None:
        levels = Levels.learn(table, variable.name)
    declared_order = (
        column.is_labelled and column.series.cat.ordered and variable.name not in table.roles.categorical
    )
    return replace(
        variable, levels=levels, numeric=numeric, ordered=variable.type == "rating" or bool(declared_order)
    )


def _refuse_stray_words(column: Column) -> None:
    """A slip in a few cells must not turn a column of numbers into unordered labels."""
    if column.is_labelled or column.is_numeric:
        return
    values, counts = column.distinct.values, column.distinct.counts()
    words = np.array([not any(map(str.isdigit, str(value))) for value in values], bool)
    others = [value for value, is_word in zip(values, words, strict=True) if not is_word]
    if len(others) > 2 and counts[words].sum() <= _STRAY_WORDS * counts.sum() and are_numbers(others):
        remedy = "Correct them, list them in missing=, or list the column in categorical=."
        column.refuse(column.distinct.by_row(words, False), "has words among its numbers", remedy)


def _note_readings(table: Table, typed: Sequence[Variable]) -> None:
    if left_out := [variable.name for variable in typed if variable.type in _HOLDS]:
        text = f"Left out as ids, dates or free text: column {some(left_out, 20)}."
        table.note(Notice("left_out", text, severity="info", columns=left_out))
    guessed = [
        variable.name
        for variable in typed
        if variable.type == "nominal" and table.roles.type_of(variable.name) is None
    ]
    if codes := [name for name in guessed if table.column(name).holds_numbers()]:
        text = (
            f"The numbers in column {some(codes, 20)} were taken as codes for unordered groups; "
            f"bayesseg.column_types says why. If they are amounts, pass types={{{codes[0]!r}: 'metric'}}."
        )
        table.note(Notice("taken_as_codes", text, severity="info", columns=codes))
