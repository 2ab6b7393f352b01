"""Handing the columns that `segment` has typed to a method that has no families."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from bayesseg.columns.rating_scales import learn_scales
from bayesseg.data.study import Study
from bayesseg.families.categorical import Categorical
from bayesseg.families.ordinal import Ordinal
from bayesseg.selection.basis import basis_columns
from bayesseg.selection.specify import Specified

_METHODS: dict[str, Any] = {
    "kcentroids": KCentroids,
    "hierarchical": Hierarchical,
    "ensemble": Ensemble,
    "chaid": Chaid,
}
_TAKEN_AS = {"Categorical": "nominal", "Ordinal": "rating"}


def options_of(method: str) -> set[str]:
    """The options of the method's specification and of its fit."""
    fitting = {"seed"} if method == "chaid" else {"seed", "starts"}
    return fitting | {field.name for field in fields(_METHODS[method])} - {"columns", "predictors"}


def with_types_in_data(found: Specified) -> Specified:
    """These methods go by the data alone, so it has to carry the codes and the orders that were stated."""
    if found.tasks or found.data is None:
        raise DataError("Only a latent-class model reads choices and MaxDiff tasks. Use method='em'.")
    model, data = found.model, found.data.copy(deep=False)
    study, coded = Study.assemble(data, None, model.roles), list(model.categorical)
    people = study.people
    for family in model.families:
        worded = [name for name in family.person_columns if not people.column(name).holds_numbers()]
        if isinstance(family, Categorical):
            numeric = [name for name in family.person_columns if name not in worded]
            coded += [name for name in numeric if len(people.column(name).tally[0]) > 2]
        elif isinstance(family, Ordinal) and worded:
            stated = family.levels
            levels = dict.fromkeys(worded, stated) if isinstance(stated, Sequence) else stated or {}
            for scale in learn_scales(people, worded, levels):
                data[scale.column] = pd.Categorical.from_codes(scale.encode(people), scale.labels, True)
        else:
            for name in worded:
                data[name] = people.column(name).numbers  # refuses words where numbers were promised
    return found._replace(
        model=replace(model, categorical=tuple(dict.fromkeys(coded))),
        data=data,
        notes=(*found.notes, *study.notes),
    )


def fitted(
    found: Specified, method: str, target: Name | None, counts: list[int], options: Mapping[str, Any]
) -> tuple[Specified, Any]:
    """The columns as the method takes them, and its search or, for CHAID, its one tree."""
    model, used = found.model, basis_columns(found.model)
    columns = list(dict.fromkeys([*(each.column for each in found.inferred if each.family), *used]))
    fitting = {name: options[name] for name in ("seed", "starts") if name in options}
    own = {name: value for name, value in options.items() if name not in fitting}
    own |= {name: getattr(model, name) for name in ("id", "weights", "frequency", "missing")}
    own["categorical"] = [name for name in model.categorical if name in used or name == target]
    if method == "chaid":
        result: Any = Chaid(target, columns, **own).fit(found.data, **fitting)
    else:
        result = _METHODS[method](columns, **own).search(found.data, k=counts, **fitting)
    inferred = tuple(
        replace(each, family=each.family and _TAKEN_AS.get(each.family, "metric")) for each in found.inferred
    )
    return found._replace(inferred=inferred), result
