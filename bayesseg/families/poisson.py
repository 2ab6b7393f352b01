"""Counts whose variance within a segment equals their mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.data.answers import Grid
from bayesseg.data.column import Column
from bayesseg.data.measures import read_measures, usable_measures
from bayesseg.data.study import Study
from bayesseg.families.backend import Backend, Tensor
from bayesseg.families.contract import ColumnFamily, Estimate, Learned, LinearPart, Params, Part, Priors
from bayesseg.families.priors import Gamma, Prior, by_segment
from bayesseg.stats.weighted import weighted_mean


@dataclass(frozen=True)
class Poisson(ColumnFamily, kind="poisson"):
    """Counts: each segment has its own rate for every column.

    Parameters
    ----------
    columns
        Whole numbers from zero up.
    """

    def learn(self, study: Study) -> Learned:
        names, counts = usable_counts(study, self.columns)
        return (PoissonPart(names, weighted_mean(counts, study.weights)), Grid(counts)) if names else None


def usable_counts(study: Study, columns: Sequence[Name]) -> tuple[tuple[Name, ...], Array]:
    """The columns that vary, and their counts."""
    names = usable_measures(study.people, canonical(columns), refuse_non_counts, scale=False)
    return tuple(names), read_measures(study.people, names)


def refuse_non_counts(column: Column) -> None:
    counts = column.numbers
    column.refuse(
        (counts < 0) | (counts > np.floor(counts)) | (counts > 1e15),
        "should hold counts, but has negative, fractional or vast values",
        "Correct them, list them in missing=, or use another family.",
    )


@dataclass(frozen=True, eq=False)
class CountPart(Part):
    """Columns of counts, with the sample's mean of each in `overall`."""

    assumes_shape = True
    holds_quantities = True

    names: tuple[Name, ...]
    overall: Array

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return self.names

    def encode(self, study: Study) -> Grid:
        return Grid(read_measures(study.people, self.names, refuse_non_counts))

    def decode(self, answers: Grid) -> dict[Name, Any]:
        return dict(zip(self.names, answers.values.astype(np.int64), strict=True))

    def group_of(self, indicator: Name) -> Name:
        return indicator


@dataclass(frozen=True, eq=False)
class PoissonPart(CountPart, LinearPart, kind="poisson_part"):
    """The density is written relative to that at the sample's mean, so large counts lose no precision."""

    def block(self, answers: Grid, dtype: Any) -> Array:
        from scipy.special import gammaln

        seen, mean = answers.seen, self.overall[:, None]
        counts = np.where(seen, answers.values, 0)
        baseline = (seen * (counts * np.log(mean) - mean - gammaln(counts + 1))).sum(axis=0, keepdims=True)
        return np.concatenate([seen * (counts - mean), seen, baseline], dtype=dtype)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        return {"rate": Gamma(by_segment(k, count=self.names), strength / k * self.overall, strength / k)}

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        rate = params["rate"]
        log_ratio = xp.log(rate / self.overall)
        return xp.concat([log_ratio, self.overall * (log_ratio + 1) - rate, 0 * rate[..., :1] + 1])

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        return {"rate": priors["rate"].mode(*self._totals(statistics))}

    def gradient(self, params: Params, statistics: Params) -> Params:
        events, answered = self._totals(statistics)
        return {"rate": events / params["rate"] - answered}

    def estimates(self, params: Params) -> list[Estimate]:
        return [Estimate("rate", "count", params["rate"], self.names, bounds=(0, np.inf))]

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        return Grid(rng.poisson(params["rate"][segment].T).astype(float))

    def _totals(self, statistics: Params) -> tuple[Array, Array]:
        excess, answered = np.split(statistics["sums"][..., :-1], 2, axis=-1)
        return np.maximum(excess + self.overall * answered, 0), answered
