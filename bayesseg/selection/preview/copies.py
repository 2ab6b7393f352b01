"""Data without segments, to compare the real data with. Every copy keeps each column's answers and gaps."""

from collections.abc import Iterator

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import normal_scores

_CALIBRATIONS = 6


def shuffled(values: Array, rng: np.random.Generator) -> Array:
    """Columns by respondents, with the columns independent."""
    return _dealt(values, values, rng.random(values.shape))


def clouds(values: Array, association: Association, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """Copies that are one normal cloud underneath, and correlate as the real columns do."""
    keys = np.where(association.candidates.ordered[:, None], values, _positions(association))
    keys[np.isnan(values)] = np.nan
    scores = np.full_like(keys, np.nan)
    for own, key in zip(scores, keys, strict=True):
        own[~np.isnan(key)] = normal_scores(key[~np.isnan(key)])
    # Coarse answers and gaps weaken correlations, so those underneath are raised until the copies match.
    wanted = latent = _correlations(scores)
    for _ in range(_CALIBRATIONS):
        reached = _correlations(_dealt(scores, scores, _normals(latent, keys.shape[1], rng)))
        latent = (latent + wanted - reached).clip(-1, 1)
    return (_dealt(values, keys, _normals(latent, keys.shape[1], rng)) for _ in range(count))


def _positions(association: Association) -> Array:
    """Each answer's place along the first principal component, which gives nominal levels an order."""
    candidates, loadings = association.candidates, np.linalg.eigh(association.products)[1][:, -1]
    return np.array(
        [loadings[association.owner == j] @ candidates.features(j) for j in range(len(candidates))]
    )


def _dealt(values: Array, keys: Array, draws: Array) -> Array:
    """Each column's answers, in the order of their `keys`, go to those who answered in the order of `draws`."""
    dealt = values.copy()
    for own, key, draw in zip(dealt, keys, draws, strict=True):
        seen = np.flatnonzero(~np.isnan(own))
        own[seen[draw[seen].argsort()]] = own[seen[key[seen].argsort(kind="stable")]]
    return dealt


def _correlations(scores: Array) -> Array:
    centred = np.nan_to_num(scores - np.nanmean(scores, axis=1, keepdims=True))
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12
    return centred @ centred.T


def _normals(correlations: Array, n: int, rng: np.random.Generator) -> Array:
    """Draws that have these correlations in the sample itself, as nearly as is possible."""
    variances, axes = np.linalg.eigh(correlations)
    draws = rng.normal(size=(len(axes), n))
    if n > len(axes):
        draws = np.linalg.qr(draws.T)[0].T
    return (axes * np.sqrt(variances.clip(0))) @ draws
