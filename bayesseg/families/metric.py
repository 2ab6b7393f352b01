"""What the Gaussian parts share: standardised columns, a floor under the variances, and means."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import either
from bayesseg.base.wording import some
from bayesseg.data.answers import Grid
from bayesseg.data.measures import read_measures
from bayesseg.data.study import Study
from bayesseg.families.contract import ColumnValues, Estimate, Params, Part, Priors
from bayesseg.families.priors import Dims, Normal, by_segment, prior_sd
from bayesseg.families.wishart import ON_FLOOR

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

    `floor` is the least variance that each column's rounding allows, in those units. `heap_floor` is the least that
    its heaps allow (`heaps.py`), which belongs to the prior: maximum likelihood goes without it, as in other
    programs. `tied` segments share their variances.
    """

    assumes_shape = True

    names: tuple[Name, ...]
    centre: Array
    scale: Array
    floor: Array
    tied: bool
    heap_floor: Array | None = None

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return self.names

    def encode(self, study: Study) -> Grid:
        return Grid(read_measures(study.people, self.names))

    def decode(self, answers: Grid) -> dict[Name, ColumnValues]:
        return dict(zip(self.names, answers.values, strict=True))

    @abstractmethod
    def floors_reached(self, params: Params, priors: Priors) -> Array:
        """For each column, its floor if that holds up a segment's variance at this mode, and otherwise 0."""

    def notices(self, params: Params, priors: Priors) -> list[Notice]:
        if np.any(self.collapsed(params, priors)):
            text = (
                "A segment has shrunk onto a few identical or aligned values of the Gaussian columns. "
                f"Use fewer segments, a {either('prior_strength', '--prior-strength')} above 0, or another family "
                "for columns with a spike."
            )
            return [Notice("collapsed_variance", text, severity="serious", columns=self.names)]
        on_heap_floor = ON_FLOOR * self.floors_reached(params, priors) > self.floor
        names = [self.names[j] for j in np.flatnonzero(on_heap_floor)]
        if not names:
            return []
        text = (
            f"Column {some(names)} has a heap of identical values. So that no segment shrinks onto it, sd has a "
            "floor there, and a segment has reached it. Check that this segment differs in more than the heap. "
            "Ordinal suits scores with few values, and Amount a heap of zeros."
        )
        return [Notice("segment_on_heap", text, columns=names)]

    def _floor_at(self, strength: float) -> Array:
        if self.heap_floor is None or not strength:
            return self.floor
        return np.maximum(self.floor, self.heap_floor)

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
