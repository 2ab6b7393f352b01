"""Everything that a new family of answers needs. The manual's "Adding a family" writes two with it."""

from bayesseg.base.arrays import canonical
from bayesseg.data.answers import Answers, Grid
from bayesseg.data.column import Column
from bayesseg.data.measures import read_measures, usable_measures
from bayesseg.data.study import Study
from bayesseg.families.backend import Backend, Tensor
from bayesseg.families.contract import (
    ColumnFamily,
    Estimate,
    Family,
    Learned,
    LinearPart,
    Params,
    Part,
    Priors,
    Work,
    draw_from,
)
from bayesseg.families.priors import Dirichlet, Gamma, Normal, Prior, by_segment, prior_sd
from bayesseg.families.smooth import SmoothPart
from bayesseg.families.wishart import Wishart
from bayesseg.stats.weighted import mean_and_sd

__all__ = [
    "Answers",
    "Backend",
    "Column",
    "ColumnFamily",
    "Dirichlet",
    "Estimate",
    "Family",
    "Gamma",
    "Grid",
    "Learned",
    "LinearPart",
    "Normal",
    "Params",
    "Part",
    "Prior",
    "Priors",
    "SmoothPart",
    "Study",
    "Tensor",
    "Wishart",
    "Work",
    "by_segment",
    "canonical",
    "draw_from",
    "mean_and_sd",
    "prior_sd",
    "read_measures",
    "usable_measures",
]
