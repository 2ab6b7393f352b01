"""Simulated choice and MaxDiff tasks whose utilities and segments are known."""

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp

from bayesseg.base.arrays import Array
from bayesseg.latent_class.choices.consistency import consistency_notices
from bayesseg.latent_class.fit import fitted_mixture

SIZES = np.array([0.4, 0.35, 0.25])
# All three segments want the features and a low price. They differ in which feature matters most.
PARTWORTHS = np.array([[1.6, 0.7, 0.7, -1.2], [0.7, 1.6, 0.7, -1.2], [0.7, 0.7, 1.6, -1.2]])
ATTRIBUTES = ["a", "b", "c", "price"]
UTILITIES = np.linspace(1.5, -1.5, 12) + 0.9 * (np.arange(12) % 3 == np.arange(3)[:, None])


def long_table(**columns: Array) -> pd.DataFrame:
    """A task table with `id` and `task`, from arrays of people by tasks by alternatives."""
    person, task, _ = np.indices(next(iter(columns.values())).shape)
    return pd.DataFrame({name: x.ravel() for name, x in {"id": person, "task": task, **columns}.items()})


def pick(utility: Array, rng: np.random.Generator) -> Array:
    """One multinomial logit choice along the last axis, as booleans."""
    noisy = utility + rng.gumbel(size=utility.shape)
    return noisy == noisy.max(axis=-1, keepdims=True)


def consistency_of(fit):
    """The fit's notices of random and faint segments."""
    fitted = fitted_mixture(fit)
    return list(consistency_notices(fitted.mixture, fitted.mode, fitted.problem().sample))


def scaled_study(kind: str, continuous: bool, seed: int, n: int = 900) -> tuple[pd.DataFrame, Array, Array]:
    """Tasks, true segments, and the segments that the true parameters would assign."""
    rng = np.random.default_rng(seed)
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    factors, shares = (
        (np.exp(0.7 * nodes), weights / weights.sum()) if continuous else ([0.35, 1.8], [0.4, 0.6])
    )
    segment = rng.choice(3, n, p=SIZES)
    scale = rng.lognormal(0, 0.7, n) if continuous else rng.choice(factors, n, p=shares)
    if kind == "choice":
        x = rng.integers(3, size=(n, 16, 4, 4)) - 1.0
        by_segment = np.moveaxis(x @ PARTWORTHS.T, -1, 0)
    else:
        item = rng.random((n, 16, 12)).argsort()[..., :4]
        by_segment = UTILITIES[:, item]
    utility = by_segment[segment, np.arange(n)] * scale[:, None, None]
    best = pick(utility, rng)
    every = np.multiply.outer(factors, by_segment)
    density = (log_softmax(every, axis=-1) * best).sum(axis=(-1, -2))
    if kind == "choice":
        table = long_table(**dict(zip(ATTRIBUTES, np.moveaxis(x, -1, 0), strict=True)), chosen=best)
    else:
        worst = pick(np.where(best, -np.inf, -utility), rng)
        density += (log_softmax(np.where(best, -1e9, -every), axis=-1) * worst).sum(axis=(-1, -2))
        table = long_table(item=item, best=best, worst=worst)
    joint = logsumexp(density, axis=0, b=np.reshape(shares, (-1, 1, 1))) + np.log(SIZES)[:, None]
    return table, segment, joint.argmax(axis=0)


def sparse_design(
    people: int, items: int = 100, k: int = 4, seed: int = 0
) -> tuple[pd.DataFrame, Array, Array]:
    """Each respondent sees every item once, five at a time. Also gives the utilities and the segments."""
    rng = np.random.default_rng(seed)
    utility, segment = rng.normal(size=(k, items)), rng.integers(k, size=people)
    item = rng.random((people, items)).argsort().reshape(people, -1, 5)
    own = utility[segment[:, None, None], item]
    liked = own + rng.gumbel(size=item.shape)
    best = liked == liked.max(axis=-1, keepdims=True)
    disliked = np.where(best, -np.inf, rng.gumbel(size=item.shape) - own)
    worst = disliked == disliked.max(axis=-1, keepdims=True)
    person, task, _ = np.indices(item.shape)
    columns = {"id": person, "task": task, "item": item, "best": best, "worst": worst}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}), utility, segment
