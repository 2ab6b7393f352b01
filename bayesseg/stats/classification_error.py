"""How often respondents are put in the wrong segment, and the three-step corrections for it: BCH and ML."""

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.stats.optimise import minimise
from bayesseg.stats.probabilities import normalised

# Past this condition number the answers cannot tell some segments apart, and a correction is only noise.
_WORST_CONDITION = 1e6


def expected_confusion(membership: Array, assigned: Array, weights: Array) -> Array:
    """The expected weight of each true segment s that is assigned to t: ``Σ_i w_i p_is [assigned_i = t]``.

    With its rows `normalised`, this is the matrix of classification errors, ``P(assigned t | true s)``.

    Parameters
    ----------
    membership : ndarray, shape (n_respondents, n_segments)
        Posterior probabilities, or BCH weights.
    assigned : ndarray of int, shape (n_respondents,)
        Segments from 0.
    weights : ndarray, shape (n_respondents,)

    Returns
    -------
    ndarray, shape (n_segments, n_segments)
        True segments by assigned ones.
    """
    n_segments = membership.shape[1]
    return np.array([np.bincount(assigned, weights * column, n_segments) for column in membership.T])


def bch_matrix(membership: Array, weights: Array, calibration: Array | None = None) -> Array | None:
    """The inverse of the classification error matrix D, so that ``membership @ bch_matrix`` are the BCH weights.

    Under proportional assignment, D is ``P' W P`` with its rows scaled to sum to 1. Given a respondent's true
    segment, the BCH weights ``P D⁻¹`` have expectation 1 for it and 0 for the others. Some are negative.

    Parameters
    ----------
    membership : ndarray, shape (n_respondents, n_segments)
        The posterior probabilities P.
    weights : ndarray, shape (n_respondents,)
    calibration : ndarray, shape (n_segments, n_segments), optional
        Where P is too sure, a matrix C such that ``P C`` is not. D then comes from ``(P C)' W P``.

    Returns
    -------
    ndarray, shape (n_segments, n_segments), or None
        None if the segments cannot be told apart.

    References
    ----------
    Bolck, A., Croon, M. and Hagenaars, J. (2004). Estimating latent structure models with categorical
    variables: one-step versus three-step estimators. *Political Analysis*, 12, 3-27.

    Vermunt, J. K. (2010). Latent class modeling with covariates: two improved three-step approaches.
    *Political Analysis*, 18, 450-469.
    """
    true_by_assigned = membership.T @ (membership * weights[:, None])
    if calibration is not None:
        true_by_assigned = calibration.T @ true_by_assigned
    errors = normalised(true_by_assigned)
    return np.linalg.inv(errors) if np.linalg.cond(errors) < _WORST_CONDITION else None


def ml_joint_shares(first: Array, second: Array, weights: Array) -> Array:
    """The maximum-likelihood table of two true segments of each respondent, such as those in two waves.

    It maximises ``Σ_i w_i log Σ_st π_st first_is second_it``, which takes the two errors as independent.

    Parameters
    ----------
    first : ndarray, shape (n_respondents, n_first_segments)
        The likelihood of each respondent's answers in each segment. A factor per respondent does not matter.
    second : ndarray, shape (n_respondents, n_second_segments)
    weights : ndarray, shape (n_respondents,)

    Returns
    -------
    ndarray, shape (n_first_segments, n_second_segments)
        The shares π, which sum to 1.
    """
    weights = weights / weights.sum()

    def objective(shares: Array) -> tuple[float, Array]:
        density = np.maximum(np.vecdot(first @ shares, second), TINY)
        # Adding the total makes it 1 at the optimum, so that bounds are the only constraint.
        value = shares.sum() - weights @ np.log(density)
        gradient = 1 - first.T @ (second * (weights / density)[:, None])
        return value, gradient

    shape = first.shape[1], second.shape[1]
    shares = minimise(objective, np.full(shape, 1 / np.prod(shape)), lower=1e-9)
    return shares / shares.sum()


def ml_shares(likelihoods: Array, weights: Array) -> Array:
    """The segments' shares among these respondents: the π that maximises ``Σ_i w_i log Σ_s π_s L_is``.

    Parameters
    ----------
    likelihoods : ndarray, shape (n_respondents, n_segments)
        L, the likelihood of each respondent's answers in each segment, free of any prior.
    weights : ndarray, shape (n_respondents,)

    Returns
    -------
    ndarray, shape (n_segments,)
    """
    return ml_joint_shares(likelihoods, np.ones((len(likelihoods), 1)), weights)[:, 0]
