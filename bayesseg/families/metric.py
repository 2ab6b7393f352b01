"""What the Gaussian parts share: standardised columns, a floor under the variances, and means."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.data.answers import Grid
from bayesseg.data.measures import read_measures
from bayesseg.data.study import Study
from bayesseg.families.contract import Estimate, Params, Part, Priors
from bayesseg.families.priors import Dims, Normal, by_segment, prior_sd

# A floor below this share of a column's variance is a spike, not the width of a rounded answer.
SPIKE = 2e-3


@dataclass(frozen=True, eq=False)
class MetricPart(Part):
    """`floor` is each column's least variance, in standardised units. `tied` segments share their spread."""

    assumes_shape = True

    names: tuple[Name, ...]
    centre: Array
    scale: Array
    floor: Array
    tied: bool

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return self.names

    def encode(self, study: Study) -> Grid:
        return Grid(read_measures(study.people, self.names))

    def decode(self, answers: Grid) -> dict[Name, Any]:
        return dict(zip(self.names, answers.values, strict=True))

    def notices(self, params: Params, priors: Priors) -> list[str]:
        if not np.any(self.collapsed(params, priors)):
            return []
        return [
            "A segment has shrunk onto a few identical or aligned values of the Gaussian columns. "
            "Use fewer segments, a prior_strength above 0, or another family for columns with a spike."
        ]

    def _standardised(self, answers: Grid) -> Array:
        """With zero, the column's mean, in the gaps."""
        return np.where(answers.seen, (answers.values - self.centre[:, None]) / self.scale[:, None], 0)

    def _in_units(self, standardised: Array) -> Grid:
        """From respondents by columns."""
        return Grid((standardised * self.scale + self.centre).T.copy())

    def _mean_prior(self, k: int, strength: float) -> Normal:
        return Normal(by_segment(k, metric=self.names), prior_sd(strength))

    def _spread_prior(self, k: int, strength: float, **dims: Any) -> tuple[Dims, float]:
        """The dimensions and the pseudo-count of the precision."""
        return (dims, strength) if self.tied else (by_segment(k, **dims), strength / k)

    def _pooled(self, sums: Array) -> Array:
        return sums.sum(axis=1) if self.tied else sums

    def _means_and_sds(self, mean: Array, variance: Array) -> list[Estimate]:
        sd = np.broadcast_to(np.sqrt(variance) * self.scale, mean.shape)
        return [
            Estimate("mean", "metric", mean * self.scale + self.centre, self.names),
            Estimate("sd", "metric", sd, self.names, bounds=(0, np.inf)),
        ]
