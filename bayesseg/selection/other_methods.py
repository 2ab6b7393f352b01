"""Handing the columns that `segment` has typed to a method that has no families."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from bayesseg.data.study import Study
from bayesseg.results.search import Search
from bayesseg.results.segmentation import Segmentation
from bayesseg.selection.declarations import Declaration, declaration
from bayesseg.selection.specify import Specified

_METHODS: dict[str, Any] = {
    "kcentroids": KCentroids,
    "hierarchical": Hierarchical,
    "ensemble": Ensemble,
    "chaid": Chaid,
}


def options_of(method: str) -> set[str]:
    """The options of the method's specification and of its fit."""
    of_fit = {"seed"} if method == "chaid" else {"seed", "starts"}
    of_specification = {field.name for field in fields(_METHODS[method])} - {"columns", "predictors"}
    return of_fit | of_specification


def fit_other_method(
    specified: Specified,
    method: str,
    target: Name | None,
    segment_counts: list[int],
    options: Mapping[str, Any],
) -> Segmentation | Search:
    """The method's search or, for CHAID, its one tree. The `specified` model still holds the target."""
    model, data = specified.model, specified.data
    if specified.tasks or data is None:
        raise DataError(
            f"Only a latent-class model reads choices and MaxDiff tasks. Use {keyword('method', 'em')}."
        )
    in_table_order = [variable.name for variable in specified.inferred if variable.family]
    named = [name for family in model.families for name in family.declarations]
    columns = [name for name in dict.fromkeys([*in_table_order, *named]) if name != target]

    of_fit = {name: options[name] for name in ("seed", "starts") if name in options}
    of_specification = {name: value for name, value in options.items() if name not in of_fit}
    of_specification |= model.roles.options() | {
        "types": model.roles.types | _declared_types(specified, data)
    }
    if method == "hierarchical":
        # Ward's linkage lowers the sum of squares about the means, and so does joining the nearest.
        of_specification.setdefault("reassign", of_specification.get("linkage", "ward") == "ward")
    if method == "chaid":
        return Chaid(target, columns, **of_specification).fit(data, **of_fit)
    return _METHODS[method](columns, **of_specification).search(data, k=segment_counts, **of_fit)


def _declared_types(specified: Specified, data: pd.DataFrame) -> dict[Name, Declaration]:
    """Each column's stated points, or else the type that `segment` resolved or that its family implies."""
    table = Study.assemble(data, None, specified.model.roles).people
    resolved = {variable.name: variable.type for variable in specified.inferred if variable.family}
    types: dict[Name, Declaration] = {}
    for family in specified.model.families:
        for name, implied in family.declarations.items():
            if isinstance(implied, str):
                types[name] = declaration(table, name, resolved.get(name, implied))
            else:
                types[name] = implied
    return types
