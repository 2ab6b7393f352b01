"""The segments' shares in a customer base, corrected for a model's shrinkage and with their uncertainty.

Picture a ridge MNL fitted on top of the bridge, to its held-out predictions. Its first Newton step removes
what the bridge's own penalty and form bias the shares by, and its sandwich covariance gives their interval by
the delta method. Both are sums over the users, so nothing of any one user is kept.
`benchmarks/bridge.py` checks the shares' error and the intervals' coverage.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.record import Saved
from bayesseg.results.probabilistic import Perturbed
from bayesseg.scoring.bridge.target import BridgeTarget
from bayesseg.stats.probabilities import normalised, softmax

# The side of the covariance matrix, which a saved bridge holds.
_MOST_COEFFICIENTS = 400
# Priors on a logit per standard deviation. The step's is firm, as a weaker one adds more noise than it removes
# bias. The interval's is weak, so that it is wide for customers of a kind that no user was.
_STEP_PRECISION = 25.0
_INTERVAL_PRECISION = 2.0
# Users at a time, so that their scores take little memory.
_BLOCK = 4096
# A share stays above zero, so that it has a logit.
_LEAST_SHARE = 1e-6


@dataclass(frozen=True, eq=False)
class ShareAdjustment(Saved, kind="bridge_adjustment"):
    """The second MNL, whose regressors are a constant, the bridge's logits and some of its terms.

    Attributes
    ----------
    chosen : ndarray of int
        Those terms.
    step : ndarray, shape (classes * regressors,)
    covariance : ndarray, shape (classes * regressors, classes * regressors)
    """

    chosen: Array
    step: Array
    covariance: Array

    @classmethod
    def learn(
        cls,
        terms: Array,
        relevance: Array,
        logits: Array,
        target: BridgeTarget,
        squared_weights: Array,
        perturbed: Perturbed | None,
        perturbed_users: Array,
    ) -> Self:
        """The Newton step from 0, and the sandwich ``H⁻¹ (meat + the survey model's part) H⁻¹``.

        Parameters
        ----------
        terms : ndarray, shape (terms, users)
        relevance : ndarray, shape (terms,)
            The most relevant are chosen.
        logits : ndarray, shape (classes, users)
            The bridge's, held out.
        squared_weights : ndarray, shape (users,)
        perturbed, perturbed_users
            How the survey model's uncertainty moves the probabilities of some users, and which those are.
        """
        k = len(logits)
        room = max(_MOST_COEFFICIENTS // k - k - 1, 0)
        chosen = np.sort(np.argsort(-relevance, kind="stable")[:room])
        regressors = _regressors(terms[chosen], logits)
        probability = softmax(logits)
        posterior = target.posterior(probability)
        residual = posterior - probability

        latent_residual = None if target.soft else residual
        information = _information(regressors, probability, latent_residual, target.weights)
        meat = _information(regressors, probability, latent_residual, squared_weights)
        if perturbed is not None:
            meat += _survey_model_variance(regressors, posterior, target.weights, perturbed, perturbed_users)
        score = (residual * target.weights) @ regressors.T
        firmer_prior = (_STEP_PRECISION - _INTERVAL_PRECISION) * np.eye(len(information))
        step = np.linalg.solve(information + firmer_prior, score.ravel())
        bread = np.linalg.inv(information)
        return cls(chosen, step, bread @ meat @ bread)

    def shares(self, chunks: Iterable[tuple[Array, Array]], joining: Array) -> tuple[Array, Array]:
        """The shares ``mean P + G step`` and their standard errors, both of shape (segments,).

        G is the derivative of the mean probabilities in the coefficients, from ``∂P_c / ∂b_d = P_c ([c = d] - P_d) x``.

        Parameters
        ----------
        chunks : iterable of (ndarray, ndarray)
            Some customers' terms, of shape (terms, people), and logits, of shape (classes, people).
        """
        k, n_segments = joining.shape
        customers = 0
        totals = np.zeros(k)
        bernoulli_variance = np.zeros(n_segments)
        derivative = np.zeros((k, k, len(self.step) // k))
        for terms, logits in chunks:
            regressors = _regressors(terms[self.chosen], logits)
            probability = softmax(logits)
            customers += logits.shape[1]
            totals += probability.sum(axis=1)
            of_segments = joining.T @ probability
            bernoulli_variance += np.vecdot(of_segments, 1 - of_segments)
            products = (probability[:, None] * probability).reshape(k * k, -1)
            derivative -= (products @ regressors.T).reshape(derivative.shape)
            derivative[np.arange(k), np.arange(k)] += probability @ regressors.T
        gradient = joining.T @ derivative.reshape(k, -1) / customers
        shares = normalised(np.maximum(totals @ joining / customers + gradient @ self.step, _LEAST_SHARE))
        # The last term is the chance in these very customers' segments, which matters for a short list.
        variance = np.vecdot(gradient @ self.covariance, gradient) + bernoulli_variance / customers**2
        return shares, np.sqrt(variance)


def _regressors(terms: Array, logits: Array) -> Array:
    return np.vstack([np.ones(logits.shape[1]), logits - logits.mean(axis=0), terms])


def _information(
    regressors: Array, probability: Array, latent_residual: Array | None, weights: Array
) -> Array:
    """The interval's prior precision plus ``Σ_i w_i V_i ⊗ x_i x_i'``, with a row for each class and regressor.

    Where classes are known, V is the MNL's ``diag(P) - P P'``. Where they are latent it is ``r r'``, the outer
    product of the scores, with r the `latent_residual`: the posterior less P.
    """
    k = len(probability)
    width = len(regressors)
    total = _INTERVAL_PRECISION * np.eye(k * width)
    for start in range(0, len(weights), _BLOCK):
        users = slice(start, start + _BLOCK)
        weighted = regressors[:, users] * np.sqrt(weights[users])
        if latent_residual is not None:
            scores = (latent_residual[:, None, users] * weighted).reshape(k * width, -1)
            total += scores @ scores.T
            continue
        expected = (probability[:, None, users] * weighted).reshape(k * width, -1)
        total -= expected @ expected.T
        for number in range(k):
            block = slice(number * width, (number + 1) * width)
            total[block, block] += (weighted * probability[number, users]) @ weighted.T
    return total


def _survey_model_variance(
    regressors: Array, posterior: Array, weights: Array, perturbed: Perturbed, users: Array
) -> Array:
    """What the uncertainty of the survey's model adds to the variance of the score, judged from some `users`."""
    likelihood = np.maximum(perturbed.posterior, 1e-150) / np.maximum(perturbed.prior, 1e-150)
    moved_posterior = normalised(posterior.T[users] * likelihood / likelihood[0])
    deviations = perturbed.errors(moved_posterior)  # shape (moves, users, classes)
    scaled_up = weights[users] * (weights.sum() / weights[users].sum())
    score_deviations = (deviations.mT @ (regressors[:, users] * scaled_up).T).reshape(len(deviations), -1)
    return score_deviations.T @ score_deviations
