"""Metric answers that correlate within a segment: the multivariate normal, with gaps integrated out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array, distinct_rows
from bayesseg.data.answers import Grid
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Params, Priors, Work
from bayesseg.families.metric import SPIKE, MetricPart
from bayesseg.families.priors import Prior
from bayesseg.families.wishart import Wishart


class _GapGroup(NamedTuple):
    """The respondents of a block who have the same number m of gaps."""

    rows: Array  # (respondents,): their positions in the block
    cells: Array  # (m, m, patterns of gaps): positions in the flattened precision
    pattern: Array  # (respondents,): each one's pattern of gaps
    places: Array  # (m, respondents): positions in a flattened (columns, incomplete respondents)
    constant: Array  # (respondents,): ln(√2π scale), summed over their gaps
    into_cells: Matrix  # adds a flattened (m, m, respondents) into a flattened (columns, columns)


class _GaussianBlock(NamedTuple):
    features: Array  # (features, respondents): whether anything was answered, x, and the products of x
    groups: list[_GapGroup]
    incomplete: Array  # (1 + columns, incomplete respondents): 1 and x, for all the groups in turn
    order: Array  # (respondents,): each one's position among the incomplete, plus 1; 0 if complete


@dataclass(frozen=True, eq=False)
class FullGaussianPart(MetricPart[_GaussianBlock], kind="full_gaussian_part"):
    """The multivariate normal, with mean μ and precision matrix P in standardised units.

    ``ln f(y) = (ln|P| - (x - μ)' P (x - μ)) / 2 - Σ ln(√2π scale)``

    With zeros in the gaps that is linear in 1, x and the products of x. Integrating a respondent's gaps out
    then adds ``(h' A⁻¹ h - ln|A|) / 2`` and gives back their share of the last sum. Here A is the precision
    among the gaps, and h the gaps' entries of ``P (μ - x)``. Given the answers, the gaps have mean ``A⁻¹ h``
    and covariance ``A⁻¹``. So only matrices as small as the gaps are inverted, once for each pattern.
    """

    def block(self, answers: Grid, dtype: DTypeLike) -> _GaussianBlock:
        d = len(self.names)
        i, j = self._upper_triangle
        x = self._standardised(answers)
        missing = ~answers.seen
        gap_count = missing.sum(axis=0)
        features = np.concatenate([(gap_count < d)[None], x, x[i] * x[j]], dtype=dtype)

        rows_by_count = [np.flatnonzero(gap_count == m) for m in np.unique(gap_count) if 0 < m < d]
        incomplete = np.concatenate([np.empty(0, int), *rows_by_count])
        order = np.zeros(len(answers), int)
        order[incomplete] = np.arange(1, len(incomplete) + 1)
        groups = []
        for rows in rows_by_count:
            columns = np.nonzero(missing[:, rows].T)[1].reshape(len(rows), -1).T  # (m, respondents)
            first, pattern = distinct_rows(columns, len(rows))
            cells = columns[:, None] * d + columns
            places = columns * len(incomplete) + order[rows] - 1
            constant = self._log_units[columns].sum(axis=0).astype(dtype)
            into_cells = incidence(np.arange(cells.size), cells.ravel(), (cells.size, d * d), dtype)
            groups.append(_GapGroup(rows, cells[..., first], pattern, places, constant, into_cells))
        return _GaussianBlock(features, groups, features[: d + 1, incomplete], order)

    def extent(self, block: _GaussianBlock) -> int:
        return block.incomplete.size + sum(group.into_cells.shape[0] for group in block.groups)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims, count = self._precision_prior(k, strength, metric=self.names, other_metric=self.names)
        precision = Wishart(dims, count, self._floor_at(strength))
        return {"mean": self._mean_prior(k, strength), "precision": precision}

    def natural(self, xp: Backend, params: Params) -> Params:
        """The features' coefficients, the matrix ``[P μ, -P]`` that turns (1, x) into h, and P flattened."""
        d = len(self.names)
        i, j = self._upper_triangle
        mean = params["mean"]
        precision = self._precision(params)
        linear = (precision * mean[..., None, :]).sum(axis=-1)  # P μ
        constant = (xp.logdet(precision) - (linear * mean).sum(axis=-1)) / 2 - self._log_units.sum()
        for_each_segment = precision + xp.zeros_like(linear[..., None])
        quadratic = xp.take(xp.reshape(for_each_segment, 2, [d * d]), i * d + j) * np.where(
            i == j, -0.5, -1.0
        )
        return {
            "coefficients": xp.concat([constant[..., None], linear, quadratic]),
            "to_h": xp.concat([linear[..., None], -for_each_segment]),
            "precision": xp.reshape(precision, 2, [d * d]),
        }

    def log_density(self, xp: Backend, natural: Params, block: _GaussianBlock, work: Work) -> Tensor:
        density = xp.dot(natural["coefficients"], block.features)
        if not block.groups:
            return density
        all_h = xp.reshape(xp.dot(natural["to_h"], block.incomplete), 2, [block.incomplete[1:].size])
        corrections = [xp.zeros_like(density[..., :1])]  # for the complete respondents
        work.kept["gaps"] = []
        for group in block.groups:
            inverse, logdet = xp.invert(xp.take(natural["precision"], group.cells), len(group.cells))
            covariance = xp.take(inverse, group.pattern)  # (..., segments, m, m, respondents)
            h = xp.take(all_h, group.places)  # (..., segments, m, respondents)
            expected = (covariance * h[..., None, :, :]).sum(axis=-2)
            quadratic = (expected * h).sum(axis=-2)
            corrections.append((quadratic - xp.take(logdet, group.pattern)) / 2 + group.constant)
            work.kept["gaps"].append((expected, covariance))
        return density + xp.take(xp.concat(corrections), block.order)

    def statistics(self, natural: Params, block: _GaussianBlock, membership: Array, work: Work) -> Params:
        """Each segment's ``Σ w``, ``Σ w E[x]`` and ``Σ w E[x x']``, with the expectations over the gaps."""
        d = len(self.names)
        i, j = self._upper_triangle
        leading = membership.shape[:2]
        sums = NUMPY.dot(membership, block.features.T)
        count = sums[..., 0]
        total = sums[..., 1 : d + 1]
        products = np.empty((*leading, d, d), sums.dtype)
        products[..., i, j] = products[..., j, i] = sums[..., d + 1 :]
        if block.groups:
            filled = np.zeros((*leading, block.incomplete[1:].size), sums.dtype)
            for group, (expected, covariance) in zip(block.groups, work.kept["gaps"], strict=True):
                weight = membership.take(group.rows, axis=-1)[..., None, :]
                filled[..., group.places] = weight * expected
                second_moments = expected[..., None, :] * expected[..., None, :, :] + covariance
                among_gaps = (second_moments * weight[..., None, :]).reshape(*leading, -1)
                products += NUMPY.dot(among_gaps, group.into_cells).reshape(*leading, d, d)
            gaps_by_answers = NUMPY.dot(filled.reshape(*leading, d, -1), block.incomplete.T)
            total = total + gaps_by_answers[..., 0]
            products += gaps_by_answers[..., 1:] + gaps_by_answers[..., 1:].mT
        return {"count": count, "total": total, "products": products}

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        """The M-step: the means given the old precision, and then the precision given the new means."""
        count = statistics["count"]
        total = statistics["total"]
        if priors["mean"].precision:
            precision = self._precision(params)
            prior_precision = priors["mean"].precision * np.eye(len(self.names))
            posterior_precision = count[..., None, None] * precision + prior_precision
            mean = np.linalg.solve(posterior_precision, precision @ total[..., None])[..., 0]
        else:
            mean = total / (count[..., None] + 1e-100)
        scatter = self._pooled(_scatter(mean, statistics))
        return {"mean": mean, "precision": priors["precision"].mode(self._pooled(count), scatter)}

    def gradient(self, params: Params, statistics: Params) -> Params:
        mean = params["mean"]
        precision = self._precision(params)
        count = statistics["count"][..., None]
        residual = statistics["total"] - count * mean
        missing_scatter = count[..., None] * np.linalg.inv(precision) - _scatter(mean, statistics)
        return {
            "mean": (precision @ residual[..., None])[..., 0],
            "precision": self._pooled(missing_scatter) / 2,
        }

    def estimates(self, params: Params) -> list[Estimate]:
        covariance = np.linalg.inv(self._precision(params))
        variance = covariance.diagonal(0, -2, -1)
        i, j = np.triu_indices(len(self.names), 1)
        correlation = covariance[..., i, j] / np.sqrt(variance[..., i] * variance[..., j])
        correlation = np.broadcast_to(correlation, (*params["mean"].shape[:2], len(i)))
        firsts = [self.names[column] for column in i]
        seconds = [self.names[column] for column in j]
        return [
            *self._means_and_sds(params["mean"], variance),
            Estimate("correlation", "pair", correlation, firsts, seconds, (-1, 1)),
        ]

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        values = rng.standard_normal((len(segment), len(self.names)))
        factors = np.linalg.cholesky(np.linalg.inv(self._precision(params)))
        for s, mean in enumerate(params["mean"]):
            factor = factors[0 if self.tied else s]
            values[segment == s] = values[segment == s] @ factor.T + mean
        return self._in_units(values)

    def floors_reached(self, params: Params, priors: Priors) -> Array:
        prior = priors["precision"]
        return np.where(prior.columns_on_floor(params["precision"]), prior.floor, 0)

    def collapsed(self, params: Params, priors: Priors) -> Array:
        precision = params["precision"]
        narrow = np.linalg.eigvalsh(precision)[..., -1] > 1 / SPIKE
        spike = narrow & priors["precision"].on_floor(precision)
        return spike.reshape(len(spike), -1).any(axis=1)

    @cached_property
    def _upper_triangle(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.names))

    @cached_property
    def _log_units(self) -> Array:
        """What each column takes from the log density for 2π and for being standardised."""
        return np.log(np.sqrt(2 * np.pi) * self.scale)

    def _precision(self, params: Params) -> Tensor:
        """Of shape (..., segments, columns, columns), with one segment if it is tied."""
        return params["precision"][..., None, :, :] if self.tied else params["precision"]


def _scatter(mean: Array, statistics: Params) -> Array:
    """``Σ w (x - μ)(x - μ)'``, of shape (batch, segments, columns, columns)."""
    offset = statistics["total"] - statistics["count"][..., None] * mean / 2
    half = mean[..., None] * offset[..., None, :]
    return statistics["products"] - half - half.mT
