"""What the user says of columns through `types=` and `levels=`, and that as a specification's `types=`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels
from bayesseg.columns.variable import Variable
from bayesseg.data.column import Column, answer_key
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.contract import Family
from bayesseg.families.inferred import given_type

type StatedTypes = Mapping[Name, str | type[Family] | Sequence[Any]] | pd.Series | None
type StatedLevels = Sequence[Any] | Mapping[Name, Sequence[Any]] | None
type Declaration = str | Sequence[Any]

# One list of levels serves a column if it covers this share of the answers; the rest may be "Don't know".
_COVERED = 0.75
# A column with this many different answers is no rating, and is not worth searching for the levels.
_TOO_VARIED = 200


def stated_variables(
    study: Study, names: Sequence[Name], types: StatedTypes, levels: StatedLevels
) -> dict[Name, Variable]:
    """The variables that `types` and `levels` state. One list of levels serves those of `names` that it suits."""
    if types is not None and not hasattr(types, "items"):
        raise DataError("types= maps columns to families, such as {'region': 'nominal'}.")
    wishes = {} if types is None else dict(types.items())
    points = _points_by_column(study, names, levels)
    ignored = [name for name, wish in wishes.items() if isinstance(wish, str) and wish == "ignore"]
    known = {*names, *(name for name in ignored if name in study.frame)}
    for option, columns in (("types", wishes), ("levels", points)):
        if unknown := [name for name in columns if name not in known]:
            raise DataError(
                f"{keyword(option)} names {some(unknown)}, which is not among the columns. Check the spelling."
            )
    points |= {name: wish for name, wish in wishes.items() if isinstance(wish, list | tuple)}
    variables = {name: replace(given_type(name, "rating"), reason="its levels were given") for name in points}
    variables |= {
        name: given_type(name, wish) for name, wish in wishes.items() if not isinstance(wish, list | tuple)
    }
    study.roles.refuse_misuse(name for name, variable in variables.items() if variable.family)
    return {name: replace(each, order=listed(points.get(name))) for name, each in variables.items()}


def declaration(table: Table, name: Name, type: str, points: Sequence[Any] | None = None) -> Declaration:
    """The entry of a specification's ``types=`` under which a column is read as its family would read it.

    To `segment`, "binary", "nominal" and "ticks" all name one family, which tells them apart by the answers.
    A specification takes each word literally, so that a tick box declared "nominal" would be a constant.
    """
    if type == "rating" and points:
        return points
    if type not in ("binary", "nominal", "ticks"):
        return type
    if name in table.roles.categorical:
        return "nominal"
    n_answers = len(Levels.learn(table, name).labels)
    return {1: "ticks", 2: "binary"}.get(n_answers, "nominal")


def _points_by_column(study: Study, names: Sequence[Name], levels: StatedLevels) -> dict[Name, Sequence[Any]]:
    if levels is None:
        return {}
    if isinstance(levels, Mapping):
        return dict(levels)
    points = listed(levels)
    keys = set(map(answer_key, points))
    answered = [name for name in names if name not in study.roles.reserved]
    served = [name for name in answered if _is_rated_on(study.people.column(name), keys)]
    if not served:
        raise DataError(
            f"No column holds the levels {some(points, 12)}. Check their spelling in {keyword('levels')}."
        )
    return dict.fromkeys(served, points)


def _is_rated_on(column: Column, keys: set[str]) -> bool:
    distinct = column.distinct
    if len(distinct.values) >= _TOO_VARIED:
        return False
    counts = distinct.counts()
    on_scale = np.array([answer_key(value) in keys for value in distinct.values], bool) & (counts > 0)
    return bool(on_scale.sum() > 1 and counts[on_scale].sum() > _COVERED * counts.sum())
