"""Metric answers, and their model where they are independent within a segment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, canonical
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.answers import Grid
from bayesseg.data.measures import read_measures, rounding_step, usable_measures
from bayesseg.data.study import Study
from bayesseg.families.backend import Backend, Tensor
from bayesseg.families.contract import ColumnFamily, Estimate, Learned, LinearPart, Params, Priors
from bayesseg.families.gaussian_full import FullGaussianPart
from bayesseg.families.metric import SPIKE, MetricPart
from bayesseg.families.priors import Gamma, Prior
from bayesseg.stats.weighted import mean_and_sd

_COVARIANCES = ("diagonal", "tied_diagonal", "tied", "full")
_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Gaussian(ColumnFamily, kind="gaussian"):
    """Metric answers: normal within each segment.

    No variance falls below step² / 2π, where step is the rounding of the column, so a segment cannot
    gain by sitting on a single value.

    Parameters
    ----------
    columns
        Numbers, in any units.
    covariance
        ``"diagonal"`` gives each segment its own variances and ``"full"`` its own correlations too.
        ``"tied_diagonal"`` and ``"tied"`` are the same, shared by all segments.
    """

    covariance: str = "diagonal"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance not in _COVARIANCES:
            raise DataError(f"covariance must be one of {some(_COVARIANCES)}, not {self.covariance!r}.")
        if not self.covariance.endswith("diagonal"):
            what, remedy = "Columns with a full covariance", 'Use covariance="diagonal", or fewer columns.'
            limits.check(len(self.columns), limits.FULL_COVARIANCE_COLUMNS, what, remedy)

    def learn(self, study: Study) -> Learned:
        if not (names := usable_measures(study.people, canonical(self.columns))):
            return None
        values = read_measures(study.people, names)
        centre, scale = mean_and_sd(values, study.weights)
        step = np.array([rounding_step(study.people.column(name)) for name in names])
        floor = np.maximum((step / scale) ** 2 / (2 * np.pi), _LEAST_VARIANCE)
        part = (
            DiagonalGaussianPart
            if self.covariance.endswith("diagonal") or len(names) < 2
            else FullGaussianPart
        )
        return part(tuple(names), centre, scale, floor, self.covariance.startswith("tied")), Grid(values)


@dataclass(frozen=True, eq=False)
class DiagonalGaussianPart(MetricPart, LinearPart, kind="diagonal_gaussian_part"):
    """The features are whether each column was answered, its standardised value, and that squared."""

    def block(self, answers: Grid, dtype: Any) -> Array:
        x = self._standardised(answers)
        return np.concatenate([answers.seen, x, x * x], dtype=dtype)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims, count = self._spread_prior(k, strength, metric=self.names)
        return {
            "mean": self._mean_prior(k, strength),
            "precision": Gamma(dims, count / 2, count / 2, 1 / self.floor),
        }

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        mean, precision = params["mean"], xp.broadcast(self._precision(params), params["mean"])
        constant = xp.log(precision / (2 * np.pi * self.scale**2)) - precision * mean**2
        return xp.concat([constant / 2, precision * mean, -precision / 2])

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        count, total, squares = np.split(statistics["sums"], 3, axis=-1)
        mean = total / (count + priors["mean"].precision / self._precision(params) + 1e-100)
        scatter = squares - mean * (2 * total - count * mean)
        return {
            "mean": mean,
            "precision": priors["precision"].mode(self._pooled(count) / 2, self._pooled(scatter) / 2),
        }

    def gradient(self, params: Params, statistics: Params) -> Params:
        count, total, squares = np.split(statistics["sums"], 3, axis=-1)
        mean, precision = params["mean"], self._precision(params)
        scatter = squares - mean * (2 * total - count * mean)
        return {
            "mean": precision * (total - count * mean),
            "precision": self._pooled(count / precision - scatter) / 2,
        }

    def estimates(self, params: Params) -> list[Estimate]:
        return self._means_and_sds(params["mean"], 1 / self._precision(params))

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        sd = np.broadcast_to(self._precision(params), params["mean"].shape) ** -0.5
        return self._in_units(rng.normal(params["mean"][segment], sd[segment]))

    def collapsed(self, params: Params, priors: Priors) -> Array:
        return ((self._precision(params) * self.floor > 0.999) & (self.floor < SPIKE)).any(axis=(1, 2))

    def _precision(self, params: Params) -> Tensor:
        return params["precision"][..., None, :] if self.tied else params["precision"]
