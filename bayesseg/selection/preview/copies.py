"""Data without segments, to compare the real data with. Every copy keeps each column's answers and gaps.

Arrays of values have shape (columns, respondents), with NaN for a gap.
"""

from collections.abc import Iterator

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import normal_scores

# Rounds of raising the latent correlations.
_CALIBRATIONS = 6


def shuffled(values: Array, rng: np.random.Generator) -> Array:
    """A copy whose columns are independent."""
    return _dealt(values, values, rng.random(values.shape))


def clouds(
    values: Array, association: Association, n_copies: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Copies from a Gaussian copula: one normal cloud underneath, which correlates as the real columns do."""
    n_respondents = values.shape[1]
    sort_keys = np.where(association.candidates.ordered[:, None], values, _along_first_component(association))
    sort_keys[np.isnan(values)] = np.nan
    scores = np.full_like(sort_keys, np.nan)
    for j, keys in enumerate(sort_keys):
        answered = ~np.isnan(keys)
        scores[j, answered] = normal_scores(keys[answered])
    # Coarse answers and gaps weaken correlations, so the latent ones are raised until the copies match.
    wanted = _correlations(scores)
    latent = wanted
    for _ in range(_CALIBRATIONS):
        reached = _correlations(_dealt(scores, scores, _normal_draws(latent, n_respondents, rng)))
        latent = (latent + wanted - reached).clip(-1, 1)
    return (_dealt(values, sort_keys, _normal_draws(latent, n_respondents, rng)) for _ in range(n_copies))


def _along_first_component(association: Association) -> Array:
    """Each answer's place along the first principal component, which gives nominal levels an order."""
    candidates = association.candidates
    loadings = np.linalg.eigh(association.cross_products).eigenvectors[:, -1]
    places = np.empty(candidates.values.shape)
    for j in range(len(candidates)):
        places[j] = loadings[association.column_of_feature == j] @ candidates.features(j)
    return places


def _dealt(values: Array, sort_keys: Array, draws: Array) -> Array:
    """Each column's answers, in the order of their `sort_keys`, go to those who answered in the order of `draws`."""
    dealt = values.copy()
    for column, keys, draw in zip(dealt, sort_keys, draws, strict=True):
        answered = np.flatnonzero(~np.isnan(column))
        givers = answered[keys[answered].argsort(kind="stable")]
        receivers = answered[draw[answered].argsort()]
        column[receivers] = column[givers]
    return dealt


def _correlations(scores: Array) -> Array:
    """The correlation matrix, with a gap as the column's mean."""
    centred = np.nan_to_num(scores - np.nanmean(scores, axis=1, keepdims=True))
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12
    return centred @ centred.T


def _normal_draws(correlations: Array, n_respondents: int, rng: np.random.Generator) -> Array:
    """Draws that have these correlations in the sample itself, as nearly as is possible."""
    variances, axes = np.linalg.eigh(correlations)
    draws = rng.normal(size=(len(axes), n_respondents))
    if n_respondents > len(axes):
        draws = np.linalg.qr(draws.T).Q.T
    return (axes * np.sqrt(variances.clip(0))) @ draws
