"""Metric answers that correlate within a segment.

With zeros in the gaps the density is linear in 1, x and the cross-products. Integrating a respondent's
gaps M out then adds ``(h' A⁻¹ h - ln|A| + |M| ln 2π) / 2``, where ``A`` is the precision among the gaps
and ``h`` the gaps' entries of ``precision (mean - x)``. Given the answers, the gaps have mean ``A⁻¹ h``
and covariance ``A⁻¹``. So only matrices as small as the gaps are inverted, once for each pattern.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, distinct_rows
from bayesseg.data.answers import Grid
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Params, Priors, Work
from bayesseg.families.metric import SPIKE, MetricPart
from bayesseg.families.priors import Prior
from bayesseg.families.wishart import Wishart


class _Gaps(NamedTuple):
    """The respondents of a block who have the same number m of gaps."""

    rows: Array
    cells: Array  # m by m by patterns: positions in the flattened precision
    pattern: Array  # each respondent's
    places: Array  # m by respondents: positions in the flattened columns by incomplete respondents
    units: Array  # each respondent's log Jacobian and 2π terms
    scatter: Matrix  # adds m by m by respondents into the flattened columns by columns


class _Block(NamedTuple):
    features: Array
    gaps: list[_Gaps]
    incomplete: Array  # 1 and x, by the respondents of all the groups in turn
    order: Array  # each respondent's position among those, plus 1; 0 if complete


@dataclass(frozen=True, eq=False)
class FullGaussianPart(MetricPart, kind="full_gaussian_part"):
    @cached_property
    def _upper(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.names))

    def block(self, answers: Grid, dtype: Any) -> _Block:
        d, x, missing = len(self.names), self._standardised(answers), ~answers.seen
        sizes = missing.sum(axis=0)
        features = np.concatenate([(sizes < d)[None], x, x[self._upper[0]] * x[self._upper[1]]], dtype=dtype)
        groups = [np.flatnonzero(sizes == m) for m in np.unique(sizes) if 0 < m < d]
        incomplete = np.concatenate([np.empty(0, int), *groups])
        order = np.zeros(len(answers), int)
        order[incomplete] = np.arange(1, len(incomplete) + 1)
        gaps = []
        for rows in groups:
            columns = np.nonzero(missing[:, rows].T)[1].reshape(len(rows), -1).T
            first, pattern = distinct_rows(columns, len(rows))
            cells = columns[:, None] * d + columns
            units = np.log(np.sqrt(2 * np.pi) * self.scale)[columns].sum(axis=0).astype(dtype)
            scatter = incidence(np.arange(cells.size), cells.ravel(), (cells.size, d * d), dtype)
            places = columns * len(incomplete) + order[rows] - 1
            gaps.append(_Gaps(rows, cells[..., first], pattern, places, units, scatter))
        return _Block(features, gaps, features[: d + 1, incomplete], order)

    def extent(self, block: _Block) -> int:
        return block.incomplete.size + sum(gaps.scatter.shape[0] for gaps in block.gaps)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims, count = self._spread_prior(k, strength, metric=self.names, other_metric=self.names)
        return {"mean": self._mean_prior(k, strength), "precision": Wishart(dims, count, self.floor)}

    def natural(self, xp: Backend, params: Params) -> Params:
        d, (i, j) = len(self.names), self._upper
        mean, precision = params["mean"], self._precision(params)
        pull = (precision * mean[..., None, :]).sum(axis=-1)
        constant = (xp.logdet(precision) - (pull * mean).sum(axis=-1)) / 2
        constant = constant - np.log(np.sqrt(2 * np.pi) * self.scale).sum()
        by_segment = precision + 0 * pull[..., None]
        quadratic = xp.take(xp.reshape(by_segment, 2, [d * d]), i * d + j) * np.where(i == j, -0.5, -1.0)
        return {
            "coefficients": xp.concat([constant[..., None], pull, quadratic]),
            "pull": xp.concat([pull[..., None], -by_segment]),
            "precision": xp.reshape(precision, 2, [d * d]),
        }

    def log_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        density = xp.dot(natural["coefficients"], block.features)
        if not block.gaps:
            return density
        pull = xp.reshape(xp.dot(natural["pull"], block.incomplete), 2, [block.incomplete[1:].size])
        corrections, work.kept["gaps"] = [0 * density[..., :1]], []
        for gaps in block.gaps:
            inverse, logdet = xp.invert(xp.take(natural["precision"], gaps.cells), len(gaps.cells))
            covariance, h = xp.take(inverse, gaps.pattern), xp.take(pull, gaps.places)
            expected = (covariance * h[..., None, :, :]).sum(axis=-2)
            corrections.append(((expected * h).sum(axis=-2) - xp.take(logdet, gaps.pattern)) / 2 + gaps.units)
            work.kept["gaps"].append((expected, covariance))
        return density + xp.take(xp.concat(corrections), block.order)

    def statistics(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        d, (i, j), lead = len(self.names), self._upper, membership.shape[:2]
        sums = NUMPY.dot(membership, block.features.T)
        count, total, products = sums[..., 0], sums[..., 1 : d + 1], np.empty((*lead, d, d), sums.dtype)
        products[..., i, j] = products[..., j, i] = sums[..., d + 1 :]
        if block.gaps:
            filled = np.zeros((*lead, block.incomplete[1:].size), sums.dtype)
            for gaps, (expected, covariance) in zip(block.gaps, work.kept["gaps"], strict=True):
                weight = membership.take(gaps.rows, axis=-1)[..., None, :]
                filled[..., gaps.places] = weight * expected
                among = (expected[..., None, :] * expected[..., None, :, :] + covariance) * weight[
                    ..., None, :
                ]
                products += NUMPY.dot(among.reshape(*lead, -1), gaps.scatter).reshape(*lead, d, d)
            across = NUMPY.dot(filled.reshape(*lead, d, -1), block.incomplete.T)
            total = total + across[..., 0]
            products += across[..., 1:] + across[..., 1:].mT
        return {"count": count, "total": total, "products": products}

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        count, total, precision = statistics["count"], statistics["total"], self._precision(params)
        mean = total / (count[..., None] + 1e-100)
        if priors["mean"].precision:
            posterior = count[..., None, None] * precision + priors["mean"].precision * np.eye(
                len(self.names)
            )
            mean = np.linalg.solve(posterior, precision @ total[..., None])[..., 0]
        scatter = self._pooled(self._scatter(mean, statistics))
        return {"mean": mean, "precision": priors["precision"].mode(self._pooled(count), scatter)}

    def gradient(self, params: Params, statistics: Params) -> Params:
        mean, precision, count = params["mean"], self._precision(params), statistics["count"][..., None]
        spread = count[..., None] * np.linalg.inv(precision) - self._scatter(mean, statistics)
        shift = (precision @ (statistics["total"] - count * mean)[..., None])[..., 0]
        return {"mean": shift, "precision": self._pooled(spread) / 2}

    def estimates(self, params: Params) -> list[Estimate]:
        covariance = np.linalg.inv(self._precision(params))
        variance, (i, j) = covariance.diagonal(0, -2, -1), np.triu_indices(len(self.names), 1)
        correlation = covariance[..., i, j] / np.sqrt(variance[..., i] * variance[..., j])
        correlation = np.broadcast_to(correlation, (*params["mean"].shape[:2], len(i)))
        pairs = [self.names[a] for a in i], [self.names[b] for b in j]
        return [
            *self._means_and_sds(params["mean"], variance),
            Estimate("correlation", "pair", correlation, *pairs, (-1, 1)),
        ]

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        mean, values = params["mean"], rng.standard_normal((len(segment), len(self.names)))
        factors = np.linalg.cholesky(np.linalg.inv(self._precision(params)))
        for s in range(len(mean)):
            values[segment == s] = values[segment == s] @ factors[0 if self.tied else s].T + mean[s]
        return self._in_units(values)

    def collapsed(self, params: Params, priors: Priors) -> Array:
        spike = np.linalg.eigvalsh(params["precision"])[..., -1] > 1 / SPIKE
        return (spike & priors["precision"].on_floor(params["precision"])).reshape(len(spike), -1).any(axis=1)

    def _precision(self, params: Params) -> Tensor:
        return params["precision"][..., None, :, :] if self.tied else params["precision"]

    @staticmethod
    def _scatter(mean: Array, statistics: Params) -> Array:
        half = (
            mean[..., None] * (statistics["total"] - statistics["count"][..., None] * mean / 2)[..., None, :]
        )
        return statistics["products"] - half - half.mT
