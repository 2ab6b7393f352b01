"""The multinomial logit (MNL) of a class on a case's terms: ``p_si = softmax_s(offset_si + b_s · x_i)``.

A case is a respondent, or all those with the same terms. Cases are on the last axis, and any leading axes
hold a batch of models. No class is the reference: a ridge penalty identifies the coefficients.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.stats.optimise import minimise
from bayesseg.stats.probabilities import softmax, softmax_and_logsumexp

# Stands in for p (1 - p) times the number of classes. It bears on the speed of a fit, not on its optimum.
_TYPICAL_VARIANCE = 0.4
# Of `RestrictedLogit`, whose fits are compared by BIC: there a tenth of a unit of log-likelihood is nothing.
_RIDGE = 0.01
_LEAST_RISE = 0.1
_MOST_STEPS = 40
_MOST_HALVINGS = 12


def mnl_score(probabilities: Array, counts: Array, design: Array) -> Array:
    """The gradient ``Σ_i (y_si - n_i p_si) x_i`` of the log-likelihood ``Σ_si y_si log p_si``.

    Parameters
    ----------
    probabilities : ndarray, shape (..., n_classes, n_cases)
    counts : ndarray, shape (..., n_classes, n_cases)
        The weight y of each case in each class. A case's total is ``n_i``.
    design : ndarray, shape (n_terms, n_cases)

    Returns
    -------
    ndarray, shape (..., n_classes, n_terms)
    """
    expected = probabilities * counts.sum(axis=-2, keepdims=True)
    return _product(counts - expected, design.T)


def mnl_score_and_information(probabilities: Array, counts: Array, design: Array) -> tuple[Array, Array]:
    """The `mnl_score`, and minus the Hessian, whose block (s, t) is ``Σ_i n_i p_si ([s = t] - p_ti) x_i x_i'``.

    Parameters
    ----------
    probabilities, counts, design : ndarray
        As for `mnl_score`.

    Returns
    -------
    score : ndarray, shape (..., n_classes, n_terms)
    information : ndarray, shape (..., n_classes * n_terms, n_classes * n_terms)
        In the order of the flattened score.
    """
    *batch, n_classes, n_cases = probabilities.shape
    n_terms = len(design)
    expected = probabilities * counts.sum(axis=-2, keepdims=True)
    score = _product(counts - expected, design.T)

    stacked = (*batch, n_classes * n_terms, n_cases)
    expected_terms = expected[..., None, :] * design
    probable_terms = probabilities[..., None, :] * design
    information = -(expected_terms.reshape(stacked) @ probable_terms.reshape(stacked).mT)
    blocks = information.reshape(*batch, n_classes, n_terms, n_classes, n_terms)
    diagonal_blocks = np.einsum("...sasb->...sab", blocks)  # a view
    diagonal_blocks += _product(expected_terms, design.T)
    return score, information


def latent_log_likelihood(probabilities: Array, likelihoods: Array) -> tuple[Array, Array]:
    """Where the class is not observed: each case's ``log Σ_s p_si L_si``, and its posterior by Bayes' rule.

    The gradient in the logits is the posterior less the `probabilities`.

    Parameters
    ----------
    probabilities : ndarray, shape (..., n_classes, n_cases)
    likelihoods : ndarray, shape (n_classes, n_cases)
        L, the likelihood of what is known of each case, were it in each class.

    Returns
    -------
    log_likelihood : ndarray, shape (..., n_cases)
    posterior : ndarray, shape (..., n_classes, n_cases)
    """
    joint = probabilities * likelihoods
    marginal = np.maximum(joint.sum(axis=-2, keepdims=True), TINY)
    joint /= marginal
    return np.log(marginal[..., 0, :]), joint


@dataclass(frozen=True, eq=False)
class MultinomialLogit:
    """A weighted MNL with a ridge penalty, on hard, soft or latent classes. It minimises::

        Σ precision · b² / 2  -  Σ_i w_i Σ_s t_si log p_si       or, if `latent`,
        Σ precision · b² / 2  -  Σ_i w_i log Σ_s t_si p_si

    Attributes
    ----------
    design : ndarray, shape (n_terms, n_cases)
        An intercept is a row of ones.
    targets : ndarray, shape (n_classes, n_cases)
        Each case's class as 0 and 1, or its probabilities, which sum to 1. If `latent`, its likelihoods.
    weights : ndarray, shape (..., n_cases)
        One row for each model of the batch, such as each fold's training set.
    precision : float or ndarray
        Of the coefficients' normal priors. It broadcasts to (..., n_classes, n_terms).
    offset : ndarray, optional
        The fixed part of the logits. It broadcasts to (..., n_classes, n_cases).
    latent : bool
        Whether the `targets` are likelihoods, which allows for classification error.
    """

    design: Array
    targets: Array
    weights: Array
    precision: Array | float
    offset: Array | None = None
    latent: bool = False

    def loss(self, coefficients: Array) -> tuple[float, Array]:
        """Minus the penalised log-likelihood, summed over the batch, and its gradient.

        Parameters
        ----------
        coefficients : ndarray, shape (..., n_classes, n_terms)

        Returns
        -------
        value : float
        gradient : ndarray, shape (..., n_classes, n_terms)
        """
        logits = _product(coefficients, self.design)
        if self.offset is not None:
            logits += self.offset
        if self.latent:
            probabilities = softmax(logits)
            by_case, posterior = latent_log_likelihood(probabilities, self.targets)
            log_likelihood = float(np.vdot(by_case, self.weights))
            excess = probabilities - posterior
            excess *= self.weights[..., None, :]
        else:
            probabilities, log_normaliser = softmax_and_logsumexp(logits, -2)
            log_likelihood = float(np.vdot(self._counts, logits))
            log_likelihood -= float(np.vdot(log_normaliser, self.weights))
            excess = probabilities * self.weights[..., None, :]
            excess -= self._counts
        penalty_gradient = self.precision * coefficients
        penalty = float(np.vdot(penalty_gradient, coefficients)) / 2
        return penalty - log_likelihood, _product(excess, self.design.T) + penalty_gradient

    def fit(self, start: Array) -> Array:
        """The coefficients that minimise the `loss`, by one run of L-BFGS for the whole batch.

        Parameters
        ----------
        start : ndarray, shape (..., n_classes, n_terms)

        Returns
        -------
        ndarray, shape (..., n_classes, n_terms)
        """
        total_weight = self.weights.sum(axis=-1).max()

        def mean_loss(coefficients: Array) -> tuple[float, Array]:
            value, gradient = self.loss(coefficients)
            return value / total_weight, gradient / total_weight

        return minimise(mean_loss, start)

    def fit_whitened(self, start: Array | None, tolerance: float) -> Array:
        """Like `fit`, in few steps however the terms correlate. It needs one model, with one `precision`.

        L-BFGS runs on ``b R``, where ``R R' = c X W X' + precision · I`` is roughly each class's information.

        Parameters
        ----------
        start : ndarray, shape (n_classes, n_terms), or None for zeros
        tolerance : float
            The fit stops at a gradient this small, which is about the error in standard errors, or when a
            step lowers the loss by less than a tenth of this share.

        Returns
        -------
        ndarray, shape (n_classes, n_terms)
        """
        n_classes, n_terms = len(self.targets), len(self.design)
        products = (self.design * self.weights) @ self.design.T
        information = products * (_TYPICAL_VARIANCE / n_classes) + self.precision * np.eye(n_terms)
        root = np.linalg.cholesky(information)
        inverse_root = np.linalg.inv(root)

        def whitened_loss(whitened: Array) -> tuple[float, Array]:
            value, gradient = self.loss(whitened @ inverse_root)
            return value, gradient @ inverse_root.T

        first = np.zeros((n_classes, n_terms)) if start is None else start @ root
        best = minimise(whitened_loss, first, ftol=tolerance / 10, gtol=tolerance, max_iterations=300)
        return best @ inverse_root

    @cached_property
    def _counts(self) -> Array:
        return self.targets * self.weights[..., None, :]


class RestrictedLogit:
    """An MNL whose slopes act through fixed scores of the classes, fitted by Newton's method::

        p_si ∝ exp(intercept_s + Σ_r class_scores_rs · slopes_r · x_i)

    One row of equally spaced scores gives the adjacent-category logit, and a full set of contrasts gives the
    ordinary MNL. It keeps its parameters between calls, so that EM can take one step at a time.

    Parameters
    ----------
    class_scores : ndarray, shape (n_scores, n_classes)
    class_counts : ndarray, shape (n_classes,)
        The intercepts start at their shares, and the slopes at 0.
    n_regressors : int
        The number of terms besides the intercept.

    References
    ----------
    Agresti, A. (2010). *Analysis of Ordinal Categorical Data*, 2nd edition. Wiley.
    """

    def __init__(self, class_scores: Array, class_counts: Array, n_regressors: int) -> None:
        n_classes = len(class_counts)
        terms = np.eye(1 + n_regressors)
        intercepts = np.kron(np.eye(n_classes), terms[:, :1])
        slopes = np.kron(class_scores.T, terms[:, 1:])
        # Takes the free parameters to the MNL's flattened coefficients.
        self._expand = np.hstack([intercepts, slopes])
        self._free = np.zeros(self._expand.shape[1])
        self._ridge = _RIDGE * np.eye(len(self._free))
        smoothed = class_counts + 0.1
        self._free[:n_classes] = np.log(smoothed / smoothed.mean())

    def log_probabilities(self, design: Array) -> Array:
        """``log p_si`` at the present parameters.

        Parameters
        ----------
        design : ndarray, shape (1 + n_regressors, n_cases)
            Its first row is ones.

        Returns
        -------
        ndarray, shape (n_classes, n_cases)
        """
        return self._log_probabilities(self._free, design)

    def newton_step(self, design: Array, counts: Array) -> float:
        """Take one Newton step, halved until the log-likelihood rises, and return that rise; or 0, unmoved.

        Parameters
        ----------
        design : ndarray, shape (1 + n_regressors, n_cases)
        counts : ndarray, shape (n_classes, n_cases)

        Returns
        -------
        float
        """
        before = self.log_probabilities(design)
        score, information = mnl_score_and_information(np.exp(before), counts, design)
        free_score = score.ravel() @ self._expand - _RIDGE * self._free
        free_information = self._expand.T @ information @ self._expand + self._ridge
        step = np.linalg.solve(free_information, free_score)
        for _ in range(_MOST_HALVINGS):
            trial = self._free + step
            rise = np.vdot(counts, self._log_probabilities(trial, design) - before)
            if rise > 0:
                self._free = trial
                return float(rise)
            step /= 2
        return 0.0

    def fit(self, design: Array, counts: Array) -> Array:
        """Take Newton steps until they gain next to nothing, and return the `log_probabilities`.

        Parameters
        ----------
        design : ndarray, shape (1 + n_regressors, n_cases)
        counts : ndarray, shape (n_classes, n_cases)

        Returns
        -------
        ndarray, shape (n_classes, n_cases)
        """
        for _ in range(_MOST_STEPS):
            if self.newton_step(design, counts) < _LEAST_RISE:
                break
        return self.log_probabilities(design)

    def _log_probabilities(self, free: Array, design: Array) -> Array:
        coefficients = (self._expand @ free).reshape(-1, len(design))
        logits = coefficients @ design
        return logits - softmax_and_logsumexp(logits, 0)[1]


def _product(stack: Array, matrix: Array) -> Array:
    """``stack @ matrix`` as one product, where NumPy would make one for each entry of the leading axes."""
    if stack.ndim == 2:
        return stack @ matrix
    flat = stack.reshape(-1, stack.shape[-1]) @ matrix
    return flat.reshape(*stack.shape[:-1], matrix.shape[1])
