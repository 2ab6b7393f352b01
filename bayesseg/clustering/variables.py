"""The study's variables and weights, in the form on which distances and splits are worked out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.codebook import describe
from bayesseg.columns.variable import Variable
from bayesseg.data.measures import usable_measures
from bayesseg.data.study import Study

_WEIGHT_STEP = 2.0**-28


def learn_variables(study: Study, names: Sequence[Name]) -> list[Variable]:
    """Each column as numbers where it is numeric, and otherwise as levels. Constant ones are included."""
    table = study.people
    variables = describe(study, names, keep_constant=True)
    usable_measures(table, [variable.name for variable in variables if variable.numeric], scale=False)
    return [variable.as_numbers(table) for variable in variables]


def fitted_variables(study: Study) -> tuple[Variable, ...]:
    """What a result keeps of the columns that were read, with how these methods take each."""
    return tuple(replace(variable, family=taken_as(variable)) for variable in study.variables.values())


def taken_as(variable: Variable) -> str | None:
    """What stands in the place of a family: ``"nominal"``, ``"rating"`` or ``"metric"``."""
    if not variable.holds_answers:
        return None
    if variable.type == "rating":
        return "rating"
    return "nominal" if variable.type in ("binary", "nominal", "ticks") else "metric"


def exact_weights(weights: Array | None, n: int) -> Array:
    """Weights on a grid on which sums are exact, so that the order of the rows cannot break a tie."""
    if weights is None:
        return np.ones(n)
    return np.maximum(np.round(weights / _WEIGHT_STEP), weights > 0) * _WEIGHT_STEP
