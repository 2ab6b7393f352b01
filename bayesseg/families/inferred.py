"""Families for the columns that the user named without one."""

from collections.abc import Sequence

from bayesseg.data.arrays import Name
from bayesseg.data.errors import Problems
from bayesseg.data.kinds import kind_of
from bayesseg.data.study import Study
from bayesseg.families.categorical import Categorical
from bayesseg.families.contract import Family
from bayesseg.families.gaussian import Gaussian

_FAMILIES = {"nominal": Categorical, "metric": Gaussian}


def infer_families(study: Study, names: Sequence[Name]) -> list[Family]:
    groups: dict[str, list[Name]] = {}
    with Problems() as problems:
        for name in names:
            with problems.gather():
                kind = "nominal" if name in study.roles.categorical else kind_of(study.people.column(name))
                if kind not in _FAMILIES:
                    problems.add(f"Column {name!r} seems to hold {kind}, not answers. Leave it out.")
                groups.setdefault(kind, []).append(name)
    return [_FAMILIES[kind](columns) for kind, columns in groups.items()]
