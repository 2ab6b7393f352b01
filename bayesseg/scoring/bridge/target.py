"""What a bridge's models are trained against: the users' uncertain segments, in folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.stats.multinomial_logit import MultinomialLogit, latent_log_likelihood
from bayesseg.stats.probabilities import softmax

FOLDS = 5
# A prior sd of 10 on an intercept, which only keeps it finite.
INTERCEPT_PRECISION = 0.01


@dataclass(frozen=True)
class BridgeTarget:
    """What is known of the users' classes.

    With P a model's probabilities, a user's log-likelihood is ``ln Σ_c P_c values_c``, as in the ML three-step
    method; or if `soft`, the cross-entropy ``Σ_c values_c ln P_c``.

    Attributes
    ----------
    values : ndarray, shape (classes, users)
        The likelihood of their answers or, if `soft`, their posterior itself.
    weights, fold : ndarray, shape (users,)
    """

    values: Array
    soft: bool
    weights: Array
    fold: Array

    @property
    def n_classes(self) -> int:
        return len(self.values)

    def log_likelihood_and_posterior(self, probability: Array) -> tuple[Array, Array]:
        """Each user's log-likelihood, and their posterior. That less `probability` is its gradient in the logits.

        `probability` has shape (..., classes, users).
        """
        if self.soft:
            return (self.values * np.log(np.maximum(probability, TINY))).sum(axis=-2), self.values
        return latent_log_likelihood(probability, self.values)

    def posterior(self, probability: Array) -> Array:
        """The users' classes, given both their answers and this `probability` from their columns."""
        return self.values if self.soft else latent_log_likelihood(probability, self.values)[1]

    def log_likelihood(self, logits: Array) -> Array:
        """Each user's log-likelihood, under `logits` of shape (classes, users or 1)."""
        return self.log_likelihood_and_posterior(softmax(logits))[0]

    def mean_log_likelihood(self, logits: Array) -> float:
        return float(self.log_likelihood(logits) @ self.weights / self.weights.sum())

    @cached_property
    def training_weights(self) -> Array:
        """The users' weights in each fold's training set and last in the whole, of shape (folds + 1, users)."""
        in_training_set = self.fold != np.arange(FOLDS + 1)[:, None]
        return np.where(in_training_set, self.weights, 0.0)

    @cached_property
    def null_logits(self) -> Array:
        """The logits of a model with only intercepts, of shape (classes, 1)."""
        ones = np.ones((1, len(self.weights)))
        return self.fit_mnl(ones, np.zeros((1, self.n_classes, 1)), INTERCEPT_PRECISION)[0]

    def fit_mnl(self, terms: Array, start: Array, precision: Array | float) -> Array:
        """Ridge MNL coefficients, shaped like `start`: (models, classes, terms), for the last training sets."""
        weights = self.training_weights[-len(start) :]
        return MultinomialLogit(terms, self.values, weights, precision, latent=not self.soft).fit(start)

    def held_out(self, logits: Array | Sequence[Array]) -> Array:
        """Each user's logits under the fold that left them out, from all of shape (folds, classes, users)."""
        return np.asarray(logits)[self.fold, :, np.arange(len(self.fold))].T
