"""The log posterior in free coordinates, its curvature, and the covariance of the estimates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.inference.e_step import e_step, pointwise
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns, Sums

STEP = 1e-4
# The least curvature of any direction. A flat one then gets a vast error, not a small or negative one.
_FLATTEST = 1e-7


@dataclass(frozen=True)
class LogPosterior:
    """With `jacobian`, a density over the free coordinates; without, the objective that EM maximises."""

    mixture: Mixture
    sample: Patterns
    jacobian: bool

    def __call__(self, free: Array, dtype: Any = np.float64) -> tuple[Array, Array]:
        """The value and the gradient at each row of `free`."""
        values, gradients = np.empty(len(free)), np.empty_like(free)
        for rows in batches(*free.shape):
            params = self.mixture.constrain(free[rows])
            log_likelihood, statistics = e_step(
                self.mixture, params, self.sample, dtype=dtype, updating=False
            )
            values[rows], gradients[rows] = self.prior(
                free[rows], params, self.mixture.gradient(params, statistics)
            )
            values[rows] += log_likelihood
        return values, gradients

    def prior(self, free: Array, params: Any = None, added: Any = None) -> tuple[Array, Array]:
        """The prior's share. `added` is a gradient in the parameters, to be carried along."""
        params = self.mixture.constrain(free) if params is None else params
        values, gradients = np.zeros(len(free)), np.empty_like(free)
        for name, prior, at in self.mixture.free_layout:
            value = params[name]
            values += prior.log_density(value)
            gradients[:, at] = prior.chain_rule(
                free[:, at], value, prior.gradient(value) + (added[name] if added else 0)
            )
            if self.jacobian:
                log_determinant, slope = prior.jacobian(free[:, at], value)
                values += log_determinant
                gradients[:, at] += slope
        return values, gradients

    def negative_hessian(self, free: Array, *, prior_only: bool = False) -> Array:
        """Minus the Hessian at one point, from central differences of the gradient."""
        what, remedy = (
            "Parameters with standard errors",
            "Use fewer columns or segments; fit.params needs none.",
        )
        limits.check(len(free), limits.PARAMETERS_WITH_ERRORS, what, remedy)
        curvature = np.empty((len(free), len(free)))
        with Progress("Measuring curvature", len(free)) as progress:
            for rows in batches(len(free), 2 * len(free)):
                points = around(free, rows)
                curvature[rows] = -slopes((self.prior(points) if prior_only else self(points))[1])
                progress.advance(rows.stop - rows.start)
        return (curvature + curvature.T) / 2

    def score_products(self, free: Array, *, excess: bool = False) -> Array:
        """``Σ w² g g'`` over the respondents' scores g: the middle of a sandwich. The `excess` has ``w² - w``."""
        mixture, size = self.mixture, len(free)
        params = mixture.constrain(around(free, slice(None)))

        def products(part: Patterns) -> Sums:
            total, weight = np.zeros((size, size)), part.square - excess * part.weight
            for span in part.spans:
                scores = slopes(pointwise(mixture, params, part.subset(np.arange(span.start, span.stop))))
                total += (scores * weight[span]) @ scores.T
            return {"products": total}

        return self.sample.total(products)["products"]

    def covariance(self, free: Array) -> Array:
        """The inverse curvature at a mode; under survey weights, the sandwich."""
        inverse = inverted(self.negative_hessian(free))
        if not self.sample.is_weighted:
            return inverse
        n = self.sample.n
        middle = self.score_products(free) * n / max(n - 1, 1)
        return inverse @ (middle + self.negative_hessian(free, prior_only=True)) @ inverse


def inverted(curvature: Array, flattest: float = _FLATTEST) -> Array:
    values, vectors = np.linalg.eigh(curvature)
    return (vectors / np.maximum(np.abs(values), flattest)) @ vectors.T


def around(free: Array, coordinates: slice) -> Array:
    """A step up each of these coordinates, then a step down each."""
    start, stop, _ = coordinates.indices(len(free))
    steps = STEP * np.eye(stop - start, len(free), start)
    return free + np.concatenate([steps, -steps])


def slopes(values: Array) -> Array:
    """Derivatives from the values at the points of `around`."""
    up, down = np.split(values, 2)
    return (up - down) / (2 * STEP)


def batches(count: int, width: int) -> Iterator[slice]:
    """Rows in groups small enough for their working arrays to stay within a few tens of MB."""
    size = int(np.clip(400_000 // max(width, 1), 1, 512))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
