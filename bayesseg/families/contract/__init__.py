"""What a family of answers supplies to the engine.

A `Family` is what the user writes. From the data it learns a `Part` of the mixture, which holds levels and
scaling but no parameters and no respondents. A part reports its parameters as `Estimate`s.
"""

from bayesseg.base.arrays import canonical
from bayesseg.families.contract.estimate import Estimate, Nuisance
from bayesseg.families.contract.family import ColumnFamily, Family, Learned
from bayesseg.families.contract.part import (
    ColumnValues,
    Component,
    LinearPart,
    Params,
    Part,
    Priors,
    Work,
    draw_from,
)

__all__ = [
    "ColumnFamily",
    "ColumnValues",
    "Component",
    "Estimate",
    "Family",
    "Learned",
    "LinearPart",
    "Nuisance",
    "Params",
    "Part",
    "Priors",
    "Work",
    "canonical",
    "draw_from",
]
