"""A bridge's shares, intervals and stated accuracy against the truth: ``python -m benchmarks.bridge [REPLICATES]``."""

import sys
import time
import warnings

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.scoring.bridge.building import bridge
from tests.support.customer_base import customer_base, surveyed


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
