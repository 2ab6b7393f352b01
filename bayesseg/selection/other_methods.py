"""Handing the columns that `segment` has typed to a method that has no families."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from bayesseg.selection.basis import basis_columns
from bayesseg.selection.specify import Specified

_METHODS: dict[str, Any] = {
    "kcentroids": KCentroids,
    "hierarchical": Hierarchical,
    "ensemble": Ensemble,
    "chaid": Chaid,
}


def options_of(method: str) -> set[str]:
    """The options of the method's specification and of its fit."""
    fitting = {"seed"} if method == "chaid" else {"seed", "starts"}
    return fitting | {field.name for field in fields(_METHODS[method])} - {"columns", "predictors"}


def fitted(
    whole: Specified,
    found: Specified,
    method: str,
    target: Name | None,
    counts: list[int],
    options: Mapping[str, Any],
) -> Any:
    """The method's search or, for CHAID, its one tree. `whole` has the target, and `found` does not."""
    if found.tasks or found.data is None:
        raise DataError("Only a latent-class model reads choices and MaxDiff tasks. Use method='em'.")
    model, used = found.model, basis_columns(found.model)
    columns = list(dict.fromkeys([*(each.name for each in found.inferred if each.family), *used]))
    fitting = {name: options[name] for name in ("seed", "starts") if name in options}
    own = {name: value for name, value in options.items() if name not in fitting}
    own |= {name: getattr(model, name) for name in ("id", "weights", "frequency", "missing")}
    own["categorical"] = [name for name in model.categorical if name in used or name == target]
    own["types"] = _declarations(whole)
    if method == "chaid":
        return Chaid(target, columns, **own).fit(found.data, **fitting)
    return _METHODS[method](columns, **own).search(found.data, k=counts, **fitting)


def _declarations(found: Specified) -> dict[Name, str | Sequence[Any]]:
    """Each column's type as `segment` resolved it, or the points that were stated for it."""
    declared: dict[Name, str | Sequence[Any]] = {}
    for family in found.model.families:
        declared |= family.declarations
    typed = {each.name: each.type for each in found.inferred if each.family}
    return declared | {name: kind for name, kind in typed.items() if isinstance(declared.get(name, ""), str)}
