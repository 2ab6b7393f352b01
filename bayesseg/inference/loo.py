"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari et al. 2024)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.base.threads import in_parallel
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import pointwise
from bayesseg.inference.mixture import Mixture, batch_size
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.posterior import pattern_batches

FEWEST_DRAWS = 25


@dataclass(frozen=True)
class LooUnits:
    """What is left out in turn: respondents, each with a pattern, a weight, a label and a row of the study."""

    patterns: Array
    weights: Array
    labels: Any
    rows: Array


def good_pareto_k(draws: int) -> float:
    """Above this, the estimate for a respondent is unreliable."""
    return min(1 - 1 / math.log10(draws), 0.7)


def leave_one_out(mixture: Mixture, draws: Params, sample: Patterns, units: LooUnits) -> Array:
    """Three rows by units: held-out and in-sample log density, and Pareto k.

    Only a few respondents meet all the draws at a time, and equal ones are worked out once.
    """
    distinct, position = np.unique(units.patterns + 1j * units.weights, return_inverse=True)
    with Progress("Leaving one out", len(distinct)) as progress:

        def work(rows: Array) -> Array:
            terms = pointwise(mixture, draws, sample.subset(distinct.real[rows].astype(int))).T
            progress.advance(len(rows))
            return smoothed(terms * distinct.imag[rows, None])

        pieces = in_parallel(work, list(pattern_batches(len(distinct), 8 * batch_size(draws))))
    return np.concatenate(pieces, axis=1)[:, position]


def smoothed(log_likelihood: Array) -> Array:
    """PSIS on respondents by draws. ArviZ takes respondents one by one, which is too slow for a search."""
    draws = log_likelihood.shape[1]
    length = int(min(draws / 5, 3 * math.sqrt(draws)))
    ordered = np.sort(log_likelihood, axis=1)
    least, most = ordered[:, 0], ordered[:, -1]
    ratios = np.exp(np.maximum(least[:, None] - ordered, -700))
    tail, cutoff = ratios[:, length - 1 :: -1], ratios[:, length, None]
    with np.errstate(all="ignore"):
        shape, scale = _generalised_pareto(tail - cutoff)
        quantiles = cutoff + scale * np.expm1(-shape * np.log1p(-(np.arange(length) + 0.5) / length)) / shape
    # A tail that cannot be fitted is a constant one, or one of repeated draws, and stays as it is.
    quantiles = np.where(np.isfinite(quantiles), np.minimum(quantiles, 1), tail)
    # Outside the tail, each ratio times its likelihood is the same.
    held_out = least + np.log(
        (draws - length + (quantiles / tail).sum(axis=1))
        / (ratios[:, length:].sum(axis=1) + quantiles.sum(axis=1))
    )
    in_sample = most + np.log(np.exp(ordered - most[:, None]).mean(axis=1))
    return np.array([held_out, in_sample, np.nan_to_num(shape[:, 0], nan=0)])


def _generalised_pareto(excess: Array) -> tuple[Array, Array]:
    """Zhang and Stephens' (2009) estimate for each ascending row, with the shape drawn a little towards 0.5."""
    n = excess.shape[1]
    points = 30 + int(math.sqrt(n))
    quartile = excess[:, int(n / 4 + 0.5) - 1, None]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.stack([np.log1p(-theta[:, None] * excess).mean(axis=1) for theta in grid.T], axis=1)
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    weight = np.exp(profile - profile.max(axis=1, keepdims=True))
    theta = (weight * grid).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
    shape = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
    return (n * shape + 5) / (n + 10), -shape / theta
