"""The customer columns that a bridge predicts from: those of the fit read as it read them, the rest as described."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.columns.describe import describe
from bayesseg.columns.levels import Levels
from bayesseg.columns.variable import IDLE, Variable
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.data.table import Table


def customer_variables(
    base: Study, names: Sequence[Name], fitted: Sequence[Variable], *, named: bool
) -> list[Variable]:
    """The variable of each column that can predict. `fitted` are the survey's, and `named` is as for `describe`."""
    table = base.people
    undeclared = [name for name in names if name in table and base.roles.type_of(name) is None]
    with Problems() as problems:
        known = []
        for variable in fitted:
            with problems.gather():
                if variable.name in undeclared and (carried := _carried_over(variable, table)):
                    known.append(carried)
        with problems.gather():
            variables = describe(base, names, known, named=named)
    # A declared type is taken on trust, even for a column without a value.
    if empty := [each.name for each in variables if each.name in base.roles.types and _is_empty(each, table)]:
        table.set_aside(empty)
        variables = [variable for variable in variables if variable.name not in empty]
    if not variables:
        raise DataError("The customer table has no column to predict from. " + " ".join(base.notes))
    return [_open_ended(variable, table) for variable in variables]


def _carried_over(variable: Variable, table: Table) -> Variable | None:
    """The fit's variable for a customer column of its name; None if the column is constant, or coded otherwise."""
    if variable.type in IDLE:
        return None
    column = table.column(variable.name)
    # A bridge reads no column that says who was asked, and keeps no respondent's own number.
    variable = replace(variable, asked=None, span=None)
    if variable.numeric and len(variable.labels) != 2:
        if not column.is_numeric or len(column.tally[0]) < 2:
            return None
        column.refuse_sentinels(scale=variable.type not in ("count", "amount"))
        return replace(variable, levels=None, ordered=False)
    if variable.levels is None:
        return None

    counts = column.distinct.counts()
    used = np.flatnonzero(counts)
    if not 2 <= len(used) <= limits.LEVELS:
        return None
    fitted_keys = set(map(answer_key, variable.labels))
    is_fitted = np.array([answer_key(column.distinct.values[i]) in fitted_keys for i in used])
    if is_fitted.all():
        return variable
    is_unordered = not (variable.ordered or variable.numeric or variable.levels.ticks)
    if is_unordered and 2 * counts[used[is_fitted]].sum() > counts.sum():
        # The same codes, with some that no respondent had.
        return replace(variable, type="nominal", levels=Levels.learn(table, variable.name))
    return None


def _is_empty(variable: Variable, table: Table) -> bool:
    return not table.column(variable.name).distinct.counts().any()


def _open_ended(variable: Variable, table: Table) -> Variable:
    """Next year's customers may go beyond today's range, so a short scale of numbers stays a number."""
    if variable.scores is not None and table.column(variable.name).is_numeric:
        return replace(variable, levels=None, ordered=False, numeric=True)
    return variable
