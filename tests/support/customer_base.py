"""A simulated customer database and a survey of some of its customers, for checking bridges."""

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array
from tests.support.known_segments import draw, fit_in_order, survey


def customer_base(
    n: int, rng: np.random.Generator, curved: bool = False
) -> tuple[pd.DataFrame, Array, Array]:
    """Customers with mixed, gappy columns; their segments; and their odds of answering a survey."""
    age, spend, visits, *noise = rng.normal(size=(6, n))
    channel = rng.integers(4, size=n)
    second = 1.3 * spend - 0.5 * age + 0.8 * (channel == 1) - 0.7
    third = 1.2 * age + 0.8 * visits - 0.8 * (channel == 2) - 1.0
    if curved:
        second = 2.5 * (spend > 0.3) + 1.2 * age * visits - 1.5
        third = 1.2 * np.abs(age) + 1.5 * (visits > 0) * (channel < 2) - 2.2
    odds = np.exp(np.column_stack([np.zeros(n), second, third]))
    table = pd.DataFrame(
        {
            "id": np.arange(n),
            "age": (45 + 11 * age).round(),
            "spend": np.exp(4 + 0.8 * spend).round(2),
            "visits": np.where(rng.random(n) < 0.15, np.nan, np.exp(1.5 + 0.6 * visits).round()),
            "channel": pd.Categorical.from_codes(channel, ["App", "Phone", "Shop", "Web"]),
            "region": pd.Categorical.from_codes(rng.integers(-1, 8, size=n), list("ABCDEFGH")),
            **{f"score_{i}": own for i, own in enumerate(noise)},
        }
    )
    keenness = np.exp(0.7 * spend - 0.5 * age + 0.7 * (channel == 0))
    return table, draw(odds / odds.sum(axis=1, keepdims=True), rng), keenness


def surveyed(
    segment: Array, keenness: Array, users: int, rng: np.random.Generator
) -> tuple[bs.LatentClassFit, Array, Array]:
    """A fit to the keener customers, the position in it of each true segment, and who they were."""
    rows = rng.choice(len(segment), users, replace=False, p=keenness / keenness.sum())
    return *fit_in_order(survey(segment[rows], rng, 0.8).assign(id=rows), segment[rows]), rows
