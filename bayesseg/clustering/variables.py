"""The study's variables and weights, in the form on which distances and splits are worked out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bayesseg.base.arrays import Name
from bayesseg.base.errors import Problems
from bayesseg.columns.describe import describe
from bayesseg.columns.infer import SCALE_POINTS
from bayesseg.columns.variable import Variable
from bayesseg.data.measures import is_serial, usable_measures
from bayesseg.data.study import Study
from bayesseg.data.table import Table


def learn_variables(study: Study, names: Sequence[Name]) -> list[Variable]:
    """Each column as numbers where it is numeric, and otherwise as levels. Constant ones are included."""
    table = study.people
    variables = describe(study, names, keep_constant=True)
    checked = []
    with Problems() as problems:
        for variable in variables:
            with problems.gather():
                checked.append(_as_checked_numbers(table, variable))
    return checked


def fitted_variables(study: Study, used: Collection[Name]) -> tuple[Variable, ...]:
    """What a result keeps of the columns that were read, in the user's order.

    In the place of a family, those that were `used` have ``"nominal"``, ``"rating"`` or ``"metric"``.
    """
    return tuple(
        replace(variable, family=_taken_as(variable) if name in used else None)
        for name, variable in study.variables.items()
    )


def _as_checked_numbers(table: Table, variable: Variable) -> Variable:
    """A numeric variable without its levels, once its missing codes are refused and its outliers noted."""
    if not variable.numeric:
        return variable
    name = variable.name
    column = table.column(name)
    values, _ = column.tally
    if not len(values):
        return variable
    # Stated points are no missing codes, and a column that was given a type is no row number.
    vouched_for = name in table.roles.points or (name in table.roles.types and is_serial(column))
    if not vouched_for:
        # Distances are taken on the raw scale, so a long tail is no excuse for an outlier. But the check
        # of a scale would refuse the 8 that follows a gap in a small count.
        small_count = variable.type in ("count", "amount") and len(values) <= SCALE_POINTS + 1
        usable_measures(table, [name], scale=not small_count)
    return variable.as_numbers(table)


def _taken_as(variable: Variable) -> str:
    if variable.type == "rating" or variable.ordered:
        return "rating"
    if variable.type in ("binary", "nominal", "ticks"):
        return "nominal"
    return "metric"
