"""Counts that vary more than a Poisson count within a segment."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.data.answers import Grid
from bayesseg.data.study import Study
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import ColumnFamily, Estimate, Learned, Params, Priors, Work
from bayesseg.families.poisson import CountPart, usable_counts
from bayesseg.families.priors import Gamma, Prior, by_segment
from bayesseg.stats.weighted import mean_and_sd

# Added to every dispersion: nearer to the Poisson limit, differences of log gammas lose their digits.
_LEAST = 1e-6


@dataclass(frozen=True)
class NegativeBinomial(ColumnFamily, kind="negative_binomial"):
    """Counts with ``variance = rate + dispersion · rate²``. Each segment has its own of both for every column.

    Prefer it to `Poisson` for purchases, visits and the like, whose long tail would otherwise become segments.

    Parameters
    ----------
    columns
        Whole numbers from zero up.
    """

    def learn(self, study: Study) -> Learned:
        names, counts = usable_counts(study, self.columns)
        if not names:
            return None
        mean, sd = mean_and_sd(counts, study.weights)
        dispersion = np.maximum((sd**2 - mean) / mean**2, np.clip(0.25 / mean, 10 * _LEAST, 1))
        return NegativeBinomialPart(names, mean, dispersion), Grid(counts)


class _Block(NamedTuple):
    value: Array  # the distinct counts of every column, end to end
    column: Array  # whose each of them is
    constant: Array  # minus its log factorial
    given: Matrix  # distinct counts by respondents
    columns: Matrix  # distinct counts by columns


@dataclass(frozen=True, eq=False)
class NegativeBinomialPart(CountPart, kind="negative_binomial_part"):
    """Rates are relative to the sample's mean. `dispersion` is the whole sample's, which centres the prior."""

    dispersion: Array

    def block(self, answers: Grid, dtype: Any) -> _Block:
        seen = answers.seen
        found = [
            np.unique(row[own], return_inverse=True) for row, own in zip(answers.values, seen, strict=True)
        ]
        sizes = np.array([len(distinct) for distinct, _ in found])
        count, column = (
            np.concatenate([distinct for distinct, _ in found]),
            np.repeat(np.arange(len(sizes)), sizes),
        )
        which = np.concatenate(
            [at + first for (_, at), first in zip(found, sizes.cumsum() - sizes, strict=True)]
        )
        given = incidence(which, np.nonzero(seen)[1], (len(count), len(answers)), dtype)
        columns = incidence(np.arange(len(count)), column, (len(count), len(sizes)), float)
        return _Block(count, column, -NUMPY.gammaln(count + 1), given, columns)

    def extent(self, block: _Block) -> int:
        return 8 * len(block.value)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims, people = by_segment(k, count=self.names), strength / k
        # What one respondent tells of the log rate, which is far less than their count when it is dispersed.
        information = self.overall / (1 + self.dispersion * self.overall)
        return {
            "relative_rate": Gamma(dims, people * information, people * information),
            "dispersion": Gamma(dims, people / 2, people / 2 / self.dispersion, start=self.dispersion / 2),
        }

    def log_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        rate, size = self._rate_and_size(xp, natural)
        constant = -xp.gammaln(size) - size * xp.log1p(rate / size)
        table = (
            xp.gammaln(xp.take(size, block.column) + block.value)
            + xp.take(constant, block.column)
            - xp.take(xp.log1p(size / rate), block.column) * block.value
            + block.constant
        )
        return xp.dot(xp.cast(table, block.given.dtype), block.given)

    def statistics(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        from scipy.special import digamma

        rate, size = self._rate_and_size(NUMPY, natural)
        people = NUMPY.dot(membership, block.given.T).astype(float)
        constant = (digamma(size) + np.log1p(rate / size)).take(block.column, -1)
        rate, size = rate.take(block.column, -1), size.take(block.column, -1)
        score = size**2 * (constant - digamma(size + block.value) + (block.value - rate) / (size + rate))
        terms = {"answered": 1, "events": block.value, "score": score, "score_squares": score**2}
        return {name: NUMPY.dot(people * term, block.columns) for name, term in terms.items()}

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        (rate, size), answered = self._rate_and_size(NUMPY, params), statistics["answered"]
        inflation, dispersion, prior = 1 + rate / size, params["dispersion"], priors["dispersion"]
        # Squared scores measure the curvature near the optimum, and overstate it far away.
        curvature = np.minimum(statistics["score_squares"], answered * (rate / inflation) ** 2)
        step = (statistics["score"] + prior.gradient(dispersion)) / (
            curvature + prior.events / dispersion**2 + 1e-100
        )
        return {
            "relative_rate": priors["relative_rate"].mode(
                statistics["events"] / inflation, answered * self.overall / inflation
            ),
            "dispersion": dispersion + np.clip(step, -0.8 * dispersion, 4 * dispersion + 1 / (1 + rate)),
        }

    def gradient(self, params: Params, statistics: Params) -> Params:
        rate, size = self._rate_and_size(NUMPY, params)
        excess = (statistics["events"] - statistics["answered"] * rate) / (1 + rate / size)
        return {"relative_rate": excess / params["relative_rate"], "dispersion": statistics["score"]}

    def estimates(self, params: Params) -> list[Estimate]:
        rate, size = self._rate_and_size(NUMPY, params)
        return [
            Estimate("rate", "count", rate, self.names, bounds=(0, np.inf)),
            Estimate("dispersion", "count", 1 / size, self.names, bounds=(0, np.inf)),
        ]

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        rate, size = (values[segment].T for values in self._rate_and_size(NUMPY, params))
        return Grid(rng.poisson(rng.gamma(size, rate / size)).astype(float))

    def _rate_and_size(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        return params["relative_rate"] * self.overall, 1 / (xp.cast(params["dispersion"], float) + _LEAST)
