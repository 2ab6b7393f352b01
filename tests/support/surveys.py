"""Simulated nominal answers, metric answers and survey weights, with the true memberships."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import entr, softmax

from bayesseg.base.arrays import Array
from bayesseg.families.contract import draw_from


def nominal_answers(probabilities: Array, segment: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Answers coded from 1, given probabilities of items by segments by levels."""
    return pd.DataFrame(
        {f"q{j + 1}": draw_from(own[segment], rng) + 1 for j, own in enumerate(probabilities)}
    )


def nominal_study(
    n: int,
    items: int,
    levels: int,
    sizes: Sequence[float],
    rng: np.random.Generator,
    concentration: float = 2.0,
) -> tuple[pd.DataFrame, Array, Array]:
    """Answers, true segments and true probabilities. A higher `concentration` makes the segments more alike."""
    probabilities = rng.dirichlet(np.full(levels, concentration), (items, len(sizes)))
    segment = rng.choice(len(sizes), n, p=np.divide(sizes, sum(sizes)))
    return nominal_answers(probabilities, segment, rng), segment, probabilities


def metric_study(n: int, columns: int, k: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Array]:
    """Overlapping normal segments with their own correlations, and the true segments."""
    segment, values = rng.choice(k, n, p=rng.dirichlet(np.full(k, 8))), rng.standard_normal((n, columns))
    for s in range(k):
        mixing = np.eye(columns) + rng.normal(0, 0.15, (columns, columns))
        values[segment == s] = values[segment == s] @ mixing + rng.normal(0, 0.9, columns)
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(columns)]), segment


def survey_weights(n: int, design_effect: float, rng: np.random.Generator) -> Array:
    """Log-normal weights with this Kish design effect in expectation."""
    return rng.lognormal(0, np.sqrt(np.log(design_effect)), n)


def true_membership(probabilities: Array, sizes: Array, answers: pd.DataFrame) -> Array:
    """Respondents by segments under the true parameters, for answers from `nominal_answers`."""
    joint = np.log(sizes) + sum(
        np.log(own.T[answers[f"q{j + 1}"] - 1]) for j, own in enumerate(probabilities)
    )
    return softmax(joint, axis=1)


def with_entropy(logits: Array, sizes: Array, entropy: float, rng: np.random.Generator) -> Array:
    """Answer probabilities from logits, scaled until the true memberships have this relative entropy."""
    scale = 0.8
    for _ in range(6 * (len(sizes) > 1)):
        probabilities = softmax(scale * logits, axis=-1)
        answers = nominal_answers(probabilities, rng.choice(len(sizes), 3000, p=sizes), rng)
        reached = 1 - entr(true_membership(probabilities, sizes, answers)).sum(axis=1).mean() / np.log(
            len(sizes)
        )
        scale *= np.exp(2 * (entropy - reached))
    return softmax(scale * logits, axis=-1)
