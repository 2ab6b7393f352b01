"""What the Gaussian parts share: standardised columns, a floor under the variances, and means."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.data.answers import Grid
from bayesseg.data.measures import read_measures
from bayesseg.data.study import Study
from bayesseg.families.contract import ColumnValues, Estimate, Params, Part, Priors
from bayesseg.families.priors import Dims, Normal, by_segment, prior_sd

# The lowest floor, as a share of a column's variance. It keeps the precisions of unrounded numbers finite.
LEAST_VARIANCE = 1e-8
# A floor below this share of a column's variance is a spike, not the width of a rounded answer.
SPIKE = 2e-3


def rounding_floor(step: Array) -> Array:
    """The least variance for values rounded to this `step`: ``step² / 2π``.

    A normal density of that variance peaks at ``1 / step``, so it gives no value a probability above 1.
    """
    return np.maximum(step**2 / (2 * np.pi), LEAST_VARIANCE)


@dataclass(frozen=True, eq=False)
class MetricPart[Block](Part[Grid, Block]):
    """Columns of numbers, modelled as ``x = (value - centre) / scale``.

    `floor` is each column's least variance, in those units. `tied` segments share their variances.
    """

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

    def decode(self, answers: Grid) -> dict[Name, ColumnValues]:
        return dict(zip(self.names, answers.values, strict=True))

    def notices(self, params: Params, priors: Priors) -> list[Notice]:
        if not np.any(self.collapsed(params, priors)):
            return []
        text = (
            "A segment has shrunk onto a few identical or aligned values of the Gaussian columns. "
            "Use fewer segments, a prior_strength above 0, or another family for columns with a spike."
        )
        return [Notice("collapsed_variance", text, severity="serious", columns=self.names)]

    def _standardised(self, answers: Grid) -> Array:
        """x, of shape (columns, respondents), with 0 in the gaps."""
        return np.where(answers.seen, (answers.values - self.centre[:, None]) / self.scale[:, None], 0)

    def _in_units(self, standardised: Array) -> Grid:
        """The answers whose x, of shape (respondents, columns), is given."""
        return Grid((standardised * self.scale + self.centre).T.copy())

    def _mean_prior(self, k: int, strength: float) -> Normal:
        return Normal(by_segment(k, metric=self.names), prior_sd(strength))

    def _precision_prior(self, k: int, strength: float, **dims: Sequence[Hashable]) -> tuple[Dims, float]:
        """The axes of the precision, and the number of respondents that its prior is worth."""
        if self.tied:
            return dims, strength
        return by_segment(k, **dims), strength / k

    def _pooled(self, sums: Array) -> Array:
        """Statistics of the variances, added over the segments if those are tied."""
        return sums.sum(axis=1) if self.tied else sums

    def _means_and_sds(self, mean: Array, variance: Array) -> list[Estimate]:
        sd = np.broadcast_to(np.sqrt(variance) * self.scale, mean.shape)
        return [
            Estimate("mean", "metric", mean * self.scale + self.centre, self.names, headline=True),
            Estimate("sd", "metric", sd, self.names, bounds=(0, np.inf)),
        ]
