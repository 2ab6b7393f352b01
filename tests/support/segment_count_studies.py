"""Simulated surveys of every size and strength, in which the number of segments is known."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr, softmax

import bayesseg as bs
from bayesseg.base.arrays import Array
from tests.support.surveys import nominal_answers, survey_weights, with_entropy

KINDS = ("nominal", "nominal", "binary", "ratings", "metric", "mixed")


class KnownK(NamedTuple):
    kind: str
    model: bs.LatentClass
    data: pd.DataFrame
    segment: Array
    k: int


def study(number: int, seed: int) -> KnownK:
    """400 to 2,000 people in 2 to 6 segments, with an entropy of 0.6 to 0.9. Half have a segment of 5 to 10%."""
    rng = np.random.default_rng([seed, number])
    kind = KINDS[number % len(KINDS)]
    n = int(rng.choice([400, 600, 1000, 1500, 2000]))
    k = int(rng.integers(2, 7))
    sizes = rng.dirichlet(np.full(k, 10))
    if rng.random() < 0.5:
        sizes[-1] = rare = rng.uniform(0.05, 0.1)
        sizes[:-1] *= (1 - rare) / sizes[:-1].sum()
    entropy = rng.uniform(0.6, 0.9)
    # Very unequal sizes have a high entropy even if the answers tell nothing, and then there are no segments.
    of_sizes_alone = 1 - entr(sizes).sum() / np.log(k)
    entropy = max(entropy, of_sizes_alone + 0.4 * (1 - of_sizes_alone))
    segment = rng.choice(k, n, p=sizes)
    items = int(rng.integers(10, 21))
    families: list[Any]
    if kind == "metric":
        data = _metric_answers(items // 2, sizes, entropy, segment, rng)
        families = [bs.Gaussian(list(data))]
    elif kind == "mixed":
        of_each = of_sizes_alone + 0.7 * (entropy - of_sizes_alone)
        closed = _closed_answers("nominal", items // 2, sizes, of_each, segment, rng)
        metric = _metric_answers(4, sizes, of_each, segment, rng)
        data = closed.join(metric)
        families = [bs.Categorical(list(closed)), bs.Gaussian(list(metric))]
    else:
        data = _closed_answers(kind, items, sizes, entropy, segment, rng)
        families = [(bs.Ordinal if kind == "ratings" else bs.Categorical)(list(data))]
    return KnownK(kind, bs.LatentClass(families), data, segment, k)


def noise(number: int, seed: int, design: str) -> KnownK:
    """One population. Under ``"clusters"`` each cluster leans its own way on each question, independently."""
    rng = np.random.default_rng([seed, number])
    n = int(rng.choice([400, 1000, 2000]))
    levels = int(rng.choice([2, 4]))
    cluster = np.arange(n) // int(rng.choice([10, 20]))
    logits = rng.normal(0, 0.5, (12, 1, levels))
    if design == "clusters":
        logits = logits + rng.normal(0, 0.5, (12, cluster.max() + 1, levels))
    data = nominal_answers(softmax(logits, axis=-1), cluster * (design == "clusters"), rng)
    family = bs.Categorical(list(data))
    data = data.assign(weight=survey_weights(n, 3, rng), cluster=cluster)
    options = {"plain": {}, "weights": {"weights": "weight"}, "clusters": {"clusters": "cluster"}}[design]
    return KnownK(design, bs.LatentClass([family], **options), data, np.zeros(n, int), 1)


def _closed_answers(
    kind: str, items: int, sizes: Array, entropy: float, segment: Array, rng: np.random.Generator
) -> pd.DataFrame:
    k = len(sizes)
    if kind == "ratings":
        logits = rng.normal(0, 0.6, (items, k, 1)) * np.arange(-2, 3)
    else:
        logits = rng.normal(size=(items, k, 2 if kind == "binary" else 4))
    return nominal_answers(with_entropy(logits, sizes, entropy, rng), segment, rng)


def _metric_answers(
    items: int, sizes: Array, entropy: float, segment: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """Unit normals, with means that are scaled until the true memberships have this relative entropy."""
    means = rng.normal(size=(len(sizes), items))
    for _ in range(8):
        trial = rng.normal(means[rng.choice(len(sizes), 3000, p=sizes)])
        membership = softmax(np.log(sizes) - ((trial[:, None] - means) ** 2).sum(axis=2) / 2, axis=1)
        reached = 1 - entr(membership).sum(axis=1).mean() / np.log(len(sizes))
        means *= np.exp(1.2 * (entropy - reached))
    return pd.DataFrame(rng.normal(means[segment]), columns=[f"x{j + 1}" for j in range(items)])
