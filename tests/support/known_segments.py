"""Surveys whose true segments are known, for checking profiles, bridges and monitoring against the truth."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array

SHARES = np.array([0.5, 0.3, 0.2])
ITEMS = [f"q{i}" for i in range(9)]
# The chance of a segment's usual answer that gives each entropy, at these shares.
AGREEMENT = {0.6: 0.726, 0.8: 0.80}
_USUAL = np.array([[1, 1, 1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1, 1, 1]])


def draw(probabilities: Array, rng: np.random.Generator) -> Array:
    """One segment for each row of probabilities."""
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def survey(segment: Array, rng: np.random.Generator, entropy: float = 0.6) -> pd.DataFrame:
    """Nine yes-or-no answers of people in these segments, with an `id`."""
    usual = rng.random((len(segment), len(ITEMS))) < AGREEMENT[entropy]
    answers = np.where(usual, _USUAL[segment], 1 - _USUAL[segment]).astype(np.int8)
    return pd.DataFrame(answers, columns=ITEMS).assign(id=np.arange(len(segment)))


def fit_in_order(people: pd.DataFrame, segment: Array, **options: object) -> tuple[bs.LatentClassFit, Array]:
    """A three-class fit, and the position in it of each true segment."""
    from scipy.optimize import linear_sum_assignment

    with warnings.catch_warnings(action="ignore", category=bs.SegmentationWarning):
        fit = bs.LatentClass([bs.Categorical(ITEMS)], id="id", **options).fit(people, k=3, starts=6)
    return fit, linear_sum_assignment(np.eye(3)[segment].T @ fit.membership.to_numpy(), maximize=True)[1]


def wave(
    rng: np.random.Generator, entropy: float, shares: Any = SHARES, n: int = 1000
) -> tuple[pd.DataFrame, Array]:
    """One wave of the survey in a population with these segment `shares`, and the true segments."""
    segment = rng.choice(3, n, p=shares)
    return survey(segment, rng, entropy), segment
