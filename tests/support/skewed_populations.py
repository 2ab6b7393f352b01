"""Skewed populations without segments, each with the family to fit to it."""

from collections.abc import Callable
from typing import Any

import numpy as np

import bayesseg as bs
from bayesseg.base.arrays import Array

type Draw = Callable[[np.random.Generator, tuple[int, int]], Array]

STUDIES: dict[str, tuple[Any, Draw]] = {
    "negative binomial": (bs.NegativeBinomial, lambda rng, size: rng.negative_binomial(1.2, 0.2, size)),
    "negative binomial as Poisson": (bs.Poisson, lambda rng, size: rng.negative_binomial(1.2, 0.2, size)),
    "log-normal with zeros": (
        bs.Amount,
        lambda rng, size: rng.lognormal(3, 1, size) * (rng.random(size) > 0.3),
    ),
    "log-normal, whole units": (bs.Amount, lambda rng, size: rng.lognormal(2.5, 1, size).round()),
    "gamma, shape 2": (bs.Amount, lambda rng, size: rng.gamma(2, 30, size)),
    "gamma, shape 0.7": (bs.Amount, lambda rng, size: rng.gamma(0.7, 30, size)),
}
