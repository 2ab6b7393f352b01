"""A bridge's shares, intervals and stated accuracy against the truth: ``python -m benchmarks.bridge [REPLICATES]``."""

import sys
import time
import warnings

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array
from bayesseg.scoring.bridge.building import bridge
from benchmarks.known_segments import draw, fit_in_order, survey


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


def replicate(seed: int, users: int, curved: bool) -> dict[str, float]:
    rng = np.random.default_rng([seed, users, curved])
    customers, segment, keenness = customer_base(30_000, rng, curved)
    fit, place, rows = surveyed(segment, keenness, users, rng)
    found = bridge(fit, customers, on="id")
    truth, sizes = np.bincount(segment) / len(segment), found.sizes(customers).iloc[place]
    labels = found.predict(customers).to_numpy() - 1
    # Fresh people like the users are the other customers, weighted by their keenness.
    keenness[rows] = 0
    return {
        "entropy": fit.entropy,
        "survey's largest error": np.abs(fit.shares[place] - truth).max(),
        "labels' largest error": np.abs(np.bincount(labels, minlength=3)[place] / len(labels) - truth).max(),
        "plain mean's largest error": np.abs(found.shares[place] - truth).max(),
        "largest error": (error := np.abs(sizes.estimate - truth).max()),
        "all within 0.03": error < 0.03,
        "coverage": ((sizes.lower <= truth) & (truth <= sizes.upper)).mean(),
        "stated accuracy": found.accuracy,
        "fresh accuracy": np.average(labels == place[segment], weights=keenness),
        "boosting chosen": found.model == "boosting",
    }


def speed(curved: bool) -> None:
    rng = np.random.default_rng(0)
    customers, segment, keenness = customer_base(1_000_000, rng, curved)
    fit, clock = surveyed(segment, keenness, 3000, rng)[0], [time.process_time()]
    found = bridge(fit, customers, on="id")
    for step in (lambda _: None, found.predict_proba, found.sizes):
        step(customers)
        clock.append(time.process_time())
    learn, score, sizes = np.diff(clock)
    print(
        f"1,000,000 customers, {found.model}: learn {learn:.1f}, score {score:.1f}, sizes {sizes:.1f} CPU seconds"
    )


def main(replicates: int) -> None:
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    settings = [(3000, False, replicates), (3000, True, replicates // 2), (500, False, replicates // 2)]
    results = {
        f"{users} users, {'curved' if curved else 'smooth'}, {count} runs": pd.DataFrame(
            [replicate(seed, users, curved) for seed in range(count)]
        ).mean()
        for users, curved, count in settings
    }
    print(pd.DataFrame(results).round(3).to_string())
    for curved in (False, True):
        speed(curved)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
