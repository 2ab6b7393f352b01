"""How well columns are explained with no segments at all. Scores are gains less their BIC penalty."""

from collections.abc import Sequence

import numpy as np

from bayesseg.families.backend import NUMPY
from bayesseg.selection.association import Association
from bayesseg.selection.variables.regression import Regressions
from bayesseg.stats.association import indicator_matrix
from bayesseg.stats.multinomial_logit import RestrictedLogit

# The quadrature grid of a standard normal trait.
_NODES = np.linspace(-4, 4, 41)
_LOG_PRIOR = -(_NODES**2) / 2 - np.log(np.exp(-(_NODES**2) / 2).sum())
# EM stops when a step gains less log-likelihood than this, which is far below the penalty of a parameter.
_TOLERANCE = 0.05
_MOST_STEPS = 100


def one_trait(association: Association, columns: Sequence[int]) -> float:
    """The score of an item response model: one normal trait θ behind all the columns, fitted by EM on a grid.

    ``P(level l | θ) ∝ exp(intercept_l + slopes · contrasts_l · θ)`` is the generalised partial credit model for
    an ordered column, and the nominal response model for the others.
    """
    candidates = association.candidates
    columns = sorted(columns)
    is_used = np.isin(association.column_of_feature, columns)
    n_levels = np.array([len(candidates.counts[j]) for j in columns])
    answers = indicator_matrix(candidates.codes[columns], n_levels).astype(float)
    logits = [RestrictedLogit(candidates.contrasts[j], candidates.counts[j], 1) for j in columns]

    # The posterior, shape (nodes, respondents), starts around each person's first principal component.
    loadings = np.linalg.eigh(association.cross_products[np.ix_(is_used, is_used)]).eigenvectors[:, -1]
    component = loadings @ np.concatenate([candidates.features(j) for j in columns])
    posterior, _ = NUMPY.softmax(-2 * (_NODES[:, None] - component / component.std()) ** 2, 0)
    log_likelihood = -np.inf
    for _ in range(_MOST_STEPS):
        # Fitting on nodes standardised by their posterior speeds up what is EM's slowest direction.
        mass = posterior.mean(axis=1)
        centred = _NODES - mass @ _NODES
        design = np.array([np.ones(len(_NODES)), centred / np.sqrt(mass @ centred**2)])
        expected_counts = np.split(answers @ posterior.T, np.cumsum(n_levels)[:-1])
        for logit, counts in zip(logits, expected_counts, strict=True):
            logit.newton_step(design, counts)

        design[1] = _NODES
        log_probabilities = np.concatenate([logit.log_probabilities(design) for logit in logits])
        posterior, by_respondent = NUMPY.softmax(log_probabilities.T @ answers + _LOG_PRIOR[:, None], 0)
        previous = log_likelihood
        log_likelihood = by_respondent.sum()
        if log_likelihood < previous + _TOLERANCE:
            break
    gain = log_likelihood - candidates.null_log_likelihoods[columns].sum()
    return float(gain - candidates.bic_penalty * is_used.sum())


def chain_of_regressions(regressions: Regressions, columns: Sequence[int]) -> float:
    """The score of regressing each column on those before it, which suits any pattern of correlations."""
    return sum(regressions.best(j, columns[:place]).score for place, j in enumerate(columns))
