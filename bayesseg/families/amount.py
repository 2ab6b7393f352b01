"""Skewed amounts with zeros, such as spend."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.base.errors import DataError
from bayesseg.base.wording import counted, some
from bayesseg.data.answers import Grid
from bayesseg.data.column import Column
from bayesseg.data.measures import read_measures, usable_measures
from bayesseg.data.study import Study
from bayesseg.families.backend import Backend, Tensor
from bayesseg.families.contract import ColumnFamily, Estimate, Learned, LinearPart, Params, Priors
from bayesseg.families.gaussian import DiagonalGaussianPart
from bayesseg.families.priors import Dirichlet, Prior, by_segment
from bayesseg.stats.weighted import mean_and_sd, weighted_mean

_LEAST_VARIANCE = 1e-8
# From 2 to 5, or from 20 to 50: no rounding of an amount is taken to be coarser than this.
_WIDEST_STEP = np.log(2.5)


@dataclass(frozen=True)
class Amount(ColumnFamily, kind="amount"):
    """Amounts that are zero or else log-normal. Each segment has its own chance of zero, median and spread.

    Parameters
    ----------
    columns
        Numbers from zero up, in any units.
    """

    def learn(self, study: Study) -> Learned:
        table = study.people
        if not (names := usable_measures(table, canonical(self.columns), _refuse_negatives, scale=False)):
            return None
        amounts = read_measures(table, names)
        fitted = amounts if table.fitted is None else amounts[:, table.fitted]
        if flat := [name for name, row in zip(names, fitted, strict=True) if np.ptp(row[row > 0]) == 0]:
            raise DataError(f"Column {some(flat)} has only one amount above zero. Model it with Categorical.")
        centre, scale = mean_and_sd(_logarithms(amounts), study.weights)
        floor = (np.array([_log_step(row) for row in fitted]) / scale) ** 2 / (2 * np.pi)
        logs = DiagonalGaussianPart(tuple(names), centre, scale, floor.clip(_LEAST_VARIANCE, 0.5), False)
        zeros = weighted_mean(np.where(np.isnan(amounts), np.nan, amounts == 0), study.weights)
        return AmountPart(logs, zeros), Grid(amounts)


def _refuse_negatives(column: Column) -> None:
    remedy = "Correct them, list them in missing=, or model the column with Gaussian."
    column.refuse(column.numbers < 0, "should hold amounts, but has negative values", remedy)


def _logarithms(amounts: Array) -> Array:
    return np.log(np.where(amounts > 0, amounts, np.nan))


def _log_step(amounts: Array) -> float:
    """The rounding on the log scale: the widest span of amounts that a heap of equal ones stands for."""
    values, counts = np.unique(amounts[amounts > 0], return_counts=True)
    heaps = counts >= max(5, 0.03 * counts.sum())
    if heaps.sum() < 2:
        return float(np.quantile(np.diff(np.log(values)), 0.25))
    return float(min(np.gradient(np.log(values[heaps])).max(), _WIDEST_STEP))


@dataclass(frozen=True, eq=False)
class AmountPart(LinearPart, kind="amount_part"):
    """`logs` models the amounts above zero. `zeros` is the sample's share of them; with none, there is no hurdle."""

    assumes_shape = True
    holds_quantities = True

    logs: DiagonalGaussianPart
    zeros: Array

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return self.logs.names

    @cached_property
    def _hurdles(self) -> Array:
        return np.flatnonzero(self.zeros)

    def encode(self, study: Study) -> Grid:
        amounts = read_measures(study.people, self.person_columns, _refuse_negatives)
        for name, row, share in zip(self.person_columns, amounts, self.zeros, strict=True):
            if not share and (zero := row == 0).any():
                row[zero] = np.nan
                study.people.note(
                    f"Column {name!r} has {counted(zero.sum(), 'zero')}, which the fit never saw; treated as missing."
                )
        return Grid(amounts)

    def block(self, answers: Grid, dtype: Any) -> Array:
        logs, hurdled = _logarithms(answers.values), answers.values[self._hurdles]
        sides = np.stack([hurdled == 0, hurdled > 0], axis=1).reshape(2 * len(hurdled), len(answers))
        jacobian = -np.nansum(logs, axis=0, keepdims=True)
        return np.concatenate([self.logs.block(Grid(logs), dtype), sides, jacobian], dtype=dtype)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims = by_segment(k, amount=self.person_columns)
        priors = {
            f"log_{name}": replace(prior, dims=dims) for name, prior in self.logs.priors(k, strength).items()
        }
        if len(zeros := self.zeros[self._hurdles]):
            dims = by_segment(k, amount_with_zeros=self._hurdled_names, side=("zero", "positive"))
            priors["hurdle"] = Dirichlet(dims, strength / k * np.column_stack([zeros, 1 - zeros]))
        return priors

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        pieces = [self.logs.coefficients(xp, _inner(params))]
        if len(self._hurdles):
            pieces.append(xp.log(xp.reshape(params["hurdle"], 2, [2 * len(self._hurdles)])))
        return xp.concat([*pieces, 0 * pieces[0][..., :1] + 1])

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        inner, sides = self._divided(statistics)
        hurdle = {"hurdle": priors["hurdle"].mode(sides)} if sides.size else {}
        return _outer(self.logs.update(_inner(params), inner, _inner(priors))) | hurdle

    def gradient(self, params: Params, statistics: Params) -> Params:
        inner, sides = self._divided(statistics)
        hurdle = {"hurdle": sides / params["hurdle"]} if sides.size else {}
        return _outer(self.logs.gradient(_inner(params), inner)) | hurdle

    def estimates(self, params: Params) -> list[Estimate]:
        mean, sd = (estimate.values for estimate in self.logs.estimates(_inner(params)))
        names, zero = self.person_columns, self._chance_of_zero(params)
        average = (1 - zero) * np.exp(np.minimum(mean + sd**2 / 2, 300))
        estimates = [
            Estimate("mean_amount", "amount", average, names, bounds=(0, np.inf)),
            Estimate("log_mean", "amount", mean, names),
            Estimate("log_sd", "amount", sd, names, bounds=(0, np.inf)),
        ]
        if len(self._hurdles):
            estimates.append(Estimate("zero_probability", "amount", zero, names, bounds=(0, 1)))
        return estimates

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        amounts = np.exp(self.logs.simulate(_inner(params), like, segment, rng).values)
        return Grid(amounts * (rng.random(amounts.shape) >= self._chance_of_zero(params)[segment].T))

    def decode(self, answers: Grid) -> dict[Name, Any]:
        return self.logs.decode(answers)

    def collapsed(self, params: Params, priors: Priors) -> Array:
        return self.logs.collapsed(_inner(params), _inner(priors))

    def notices(self, params: Params, priors: Priors) -> list[str]:
        held = (params["log_precision"] * self.logs.floor > 0.999).any(axis=(0, 1))
        if not held.any():
            return []
        return [
            f"In column {some(name for name, own in zip(self.person_columns, held, strict=True) if own)}, a segment "
            "sits on one or a few round amounts, so its log_sd is held at the width of the rounding. It may be a "
            "habit of rounding and no segment. Compare with fewer segments, or band the amounts and use Ordinal."
        ]

    @property
    def _hurdled_names(self) -> list[Name]:
        return [self.person_columns[j] for j in self._hurdles]

    def _chance_of_zero(self, params: Params) -> Array:
        chance = np.zeros_like(params["log_mean"])
        if len(self._hurdles):
            chance[..., self._hurdles] = params["hurdle"][..., 0]
        return chance

    def _divided(self, statistics: Params) -> tuple[Params, Array]:
        """The statistics of the logarithms, and the counts on both sides of each hurdle."""
        sums, end = statistics["sums"], 3 * len(self.person_columns)
        return {"sums": sums[..., :end]}, sums[..., end:-1].reshape(*sums.shape[:-1], len(self._hurdles), 2)


def _inner(named: Priors) -> Params:
    return {name: named[f"log_{name}"] for name in ("mean", "precision")}


def _outer(named: Params) -> Params:
    return {f"log_{name}": value for name, value in named.items()}
