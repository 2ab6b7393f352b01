"""Populations from which to draw many samples, and whether a fit's intervals hold each one's true values.

Where the model is false, the truth is the same model's fit to a very large sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

import bayesseg as bs
from tests.support.choice_studies import long_table, pick
from tests.support.surveys import nominal_answers, survey_weights

SIZES = np.array([0.5, 0.3, 0.2])
QUESTIONS = [f"q{j + 1}" for j in range(10)]
ATTRIBUTES = [f"x{j + 1}" for j in range(5)]

type Sampler = Callable[[int, np.random.Generator], dict[str, pd.DataFrame]]


@dataclass(frozen=True)
class Population:
    model: bs.LatentClass
    sample: Sampler

    def limit(self, rng: np.random.Generator, n: int = 40_000) -> bs.LatentClassFit:
        return self.model.fit(k=len(SIZES), starts=8, **self.sample(n, rng))


def survey(seed: int, *, within: float = 0.0, clustered: bool = False, declared: bool = True) -> Population:
    """Ten questions of three answers. People differ `within` a segment by a trait that leans on every question.

    A `clustered` sample has clusters of 20 in five strata, and weights. Each cluster has its own mix of
    segments and its own leaning on each question. Unless it is `declared`, the model is told only the weights.
    """
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 0.9, (len(QUESTIONS), len(SIZES), 3))
    loadings = rng.normal(0, within, (len(QUESTIONS), 1, 3))

    def sample(n: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        cluster = np.arange(n) // 20
        mix = rng.dirichlet(6 * SIZES, cluster.max() + 1)[cluster] if clustered else np.tile(SIZES, (n, 1))
        segment = (rng.random((n, 1)) > mix.cumsum(axis=1)).sum(axis=1)
        own = logits[:, segment] + loadings * rng.normal(size=(n, 1))
        if clustered:
            own = own + rng.normal(0, 0.5, (len(QUESTIONS), cluster.max() + 1, 3))[:, cluster]
        data = nominal_answers(softmax(own, axis=-1), np.arange(n), rng)
        return {"data": data.assign(cluster=cluster, stratum=cluster % 5, weight=survey_weights(n, 1.3, rng))}

    design: dict[str, Any] = {"weights": "weight"} if clustered else {}
    if clustered and declared:
        design |= {"strata": "stratum", "clusters": "cluster"}
    return Population(bs.LatentClass([bs.Categorical(QUESTIONS)], **design), sample)


def conjoint(seed: int, *, within: float = 0.0) -> Population:
    """Ten choices among three products. `within` a segment, part-worths vary normally with this sd."""
    partworths = np.random.default_rng(seed).normal(0, 1.0, (len(SIZES), len(ATTRIBUTES)))

    def sample(n: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        own = rng.normal(partworths[rng.choice(len(SIZES), n, p=SIZES)], within)
        products = rng.choice([-1.0, 1.0], (n, 10, 3, len(ATTRIBUTES)))
        chosen = pick(np.vecdot(products, own[:, None, None]), rng)
        columns = {name: products[..., j] for j, name in enumerate(ATTRIBUTES)}
        return {"tasks": long_table(chosen=chosen, **columns)}

    return Population(bs.LatentClass([bs.Choice(ATTRIBUTES)]), sample)


def covered(
    fit: bs.LatentClassFit, limit: bs.LatentClassFit, sample: dict[str, Any], **options: Any
) -> pd.Series:
    """The share of the 90% intervals that hold the `limit`'s values: of the sizes, and of the other parameters."""
    truth = limit.predict_proba(**sample).to_numpy()
    _, order = linear_sum_assignment(fit.membership.to_numpy().T @ truth, maximize=True)
    values = [array.to_numpy()[order].T.ravel() for array in limit.params.values()]
    table = fit.summary(prob=0.9, **options)
    true = np.concatenate(values)
    inside = (table["lower"] <= true) & (true <= table["upper"])
    return inside.groupby(np.where(table["parameter"] == "share", "sizes", "parameters")).mean()
