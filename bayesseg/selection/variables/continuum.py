"""How well columns are explained with no segments at all. Scores are gains less their BIC penalty."""

from collections.abc import Sequence

import numpy as np

from bayesseg.families.backend import NUMPY
from bayesseg.selection.association import Association
from bayesseg.selection.variables.regression import Regressions
from bayesseg.stats.association import indicator_matrix
from bayesseg.stats.multinomial_logit import RestrictedLogit

_NODES = np.linspace(-4, 4, 41)


def one_trait(association: Association, columns: Sequence[int]) -> float:
    """The score of one normally distributed trait behind all the columns, fitted by EM on a grid."""
    candidates, own = association.candidates, np.isin(association.owner, columns)
    columns = sorted(columns)
    loadings = np.linalg.eigh(association.products[np.ix_(own, own)])[1][:, -1]
    guess = loadings @ np.concatenate([candidates.features(j) for j in columns])
    posterior = NUMPY.softmax(-2 * (_NODES[:, None] - guess / guess.std()) ** 2, 0)[0]
    sizes = np.array([len(candidates.counts[j]) for j in columns])
    answers = indicator_matrix(candidates.codes[columns], sizes).astype(float)
    logits = [RestrictedLogit(candidates.scores[j], candidates.counts[j], 1) for j in columns]
    log_prior = -(_NODES**2) / 2 - np.log(np.exp(-(_NODES**2) / 2).sum())
    height = -np.inf
    for _ in range(100):
        # Fitting on nodes standardised by their posterior speeds up what is EM's slowest direction.
        mass = posterior.mean(axis=1)
        centred = _NODES - mass @ _NODES
        design = np.array([np.ones(len(_NODES)), centred / np.sqrt(mass @ centred**2)])
        for logit, counts in zip(logits, np.split(answers @ posterior.T, np.cumsum(sizes)), strict=False):
            logit.newton_step(design, counts)
        design[1] = _NODES
        table = np.concatenate([logit.log_probabilities(design) for logit in logits])
        posterior, each = NUMPY.softmax(table.T @ answers + log_prior[:, None], 0)
        if height + 0.05 > (height := each.sum()):
            break
    return float(height - candidates.baselines[columns].sum() - candidates.price * own.sum())


def chained(regressions: Regressions, columns: Sequence[int]) -> float:
    """The score of regressing each column on those before it, which suits any pattern of correlations."""
    return sum(regressions.best(j, columns[:place]).score for place, j in enumerate(columns))
