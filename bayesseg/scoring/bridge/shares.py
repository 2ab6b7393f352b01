"""The segments' shares in a customer base, corrected for a model's shrinkage and with their uncertainty.

Picture a penalised linear model fitted on top of the bridge, to its held-out predictions. Its first
Newton step removes what the bridge's own penalty and form bias the shares by, and its covariance gives their
interval. Both are sums over the bridge users, so nothing of any one user is kept.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.record import Saved
from bayesseg.results.probabilistic import Perturbed
from bayesseg.scoring.bridge.models import Target
from bayesseg.stats.probabilities import normalised, softmax

_MOST_COEFFICIENTS = 400
# Priors on a logit per standard deviation. The step's is firm, as a weaker one adds more noise than it removes
# bias. The interval's is weak, so that it is wide for customers of a kind that no bridge user was.
_STEP_PRECISION, _INTERVAL_PRECISION = 25.0, 2.0


@dataclass(frozen=True, eq=False)
class Adjustment(Saved, kind="bridge_adjustment"):
    """The `step` and `covariance` of coefficients, by segment, on 1, the logits and the `chosen` terms."""

    chosen: Array
    step: Array
    covariance: Array

    @classmethod
    def learn(
        cls,
        terms: Array,
        relevance: Array,
        logits: Array,
        target: Target,
        squares: Array,
        moves: tuple[Array, Perturbed] | None,
    ) -> Self:
        """`moves` are some users and how the survey model's uncertainty changes their probabilities."""
        k = len(logits)
        chosen = np.sort(np.argsort(-relevance, kind="stable")[: max(_MOST_COEFFICIENTS // k - k - 1, 0)])
        basis, probability = _basis(terms[chosen], logits), softmax(logits)
        posterior, eye = target.judge(probability)[1], np.eye(k * len(basis))

        def information(weights: Array) -> Array:
            total = _INTERVAL_PRECISION * eye
            for start in range(0, len(weights), 4096):
                rows = slice(start, start + 4096)
                own = basis[:, rows] * np.sqrt(weights[rows])
                factor = probability[:, rows] if target.soft else posterior[:, rows] - probability[:, rows]
                scores = (factor[:, None] * own).reshape(len(total), -1)
                total += scores @ scores.T * (-1 if target.soft else 1)
                for s in range(k * target.soft):
                    block = slice(s * len(basis), (s + 1) * len(basis))
                    total[block, block] += (own * probability[s, rows]) @ own.T
            return total

        curvature, middle = information(target.weights), information(squares)
        if moves is not None:
            rows, perturbed = moves
            likelihood = np.maximum(perturbed.posterior, 1e-150) / np.maximum(perturbed.prior, 1e-150)
            change = perturbed.errors(normalised(posterior.T[rows] * likelihood / likelihood[0]))
            weights = target.weights[rows] * (target.weights.sum() / target.weights[rows].sum())
            errors = (change.mT @ (basis[:, rows] * weights).T).reshape(len(change), -1)
            middle += errors.T @ errors
        score = ((posterior - probability) * target.weights) @ basis.T
        step = np.linalg.solve(curvature + (_STEP_PRECISION - _INTERVAL_PRECISION) * eye, score.ravel())
        inverse = np.linalg.inv(curvature)
        return cls(chosen, step, inverse @ middle @ inverse)

    def shares(self, chunks: Iterable[tuple[Array, Array]], joining: Array) -> tuple[Array, Array]:
        """The shares and their standard errors, from the terms and logits of the customers."""
        k, count = len(joining), 0
        total, own, slope = np.zeros(k), np.zeros(joining.shape[1]), np.zeros((k, k, len(self.step) // k))
        for terms, logits in chunks:
            basis, probability = _basis(terms[self.chosen], logits), softmax(logits)
            count, total = count + logits.shape[1], total + probability.sum(axis=1)
            joined = joining.T @ probability
            own += np.vecdot(joined, 1 - joined)
            slope -= ((probability[:, None] * probability).reshape(k * k, -1) @ basis.T).reshape(slope.shape)
            slope[np.arange(k), np.arange(k)] += probability @ basis.T
        gradient = joining.T @ slope.reshape(k, -1) / count
        shares = normalised(np.maximum(total @ joining / count + gradient @ self.step, 1e-6))
        # The last term is the chance in these very customers' segments, which matters for a short list.
        return shares, np.sqrt(np.vecdot(gradient @ self.covariance, gradient) + own / count**2)


def _basis(terms: Array, logits: Array) -> Array:
    return np.vstack([np.ones(logits.shape[1]), logits - logits.mean(axis=0), terms])
