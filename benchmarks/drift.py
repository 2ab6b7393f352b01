"""False alarms and power of `drift`, and `migration`'s moves: ``python -m benchmarks.drift [REPLICATES]``."""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.scoring.drift import drift
from bayesseg.scoring.migration import migration
from tests.support.known_segments import ITEMS, fit_in_order, survey, wave

MIXED = [
    "origin_matters",
    "price_comes_first",
    "always_in_a_hurry",
    "cafe_is_for_meeting",
    "channel",
    "cups",
    "spend",
]


def alarms(fit: bs.Segmentation, people: Any, tasks: Any = None) -> dict[str, bool]:
    found = drift(fit, people, tasks=tasks)
    return {"any": found.drifted, **found.table.drifted}


def known_truth(seed: int, entropy: float) -> dict[str, dict[str, bool]]:
    rng = np.random.default_rng([seed, round(10 * entropy)])
    fit, _ = fit_in_order(*wave(rng, entropy))
    reworded, careless = wave(rng, entropy)[0], wave(rng, entropy)[0]
    reworded["q0"] *= rng.random(1000) > 0.15
    careless.loc[:149, ITEMS] = rng.integers(2, size=(150, len(ITEMS)), dtype=np.int8)
    waves = {
        "unchanged": wave(rng, entropy)[0],
        "unchanged, n = 150": wave(rng, entropy, n=150)[0],
        "largest share 50 to 40": wave(rng, entropy, [0.4, 0.36, 0.24])[0],
        "smallest share 20 to 30": wave(rng, entropy, [0.4375, 0.2625, 0.3])[0],
        "one item down 10 points": reworded,
        "15% answer at random": careless,
    }
    return {f"entropy {entropy}: {name}": alarms(fit, people) for name, people in waves.items()}


def other_methods(seed: int) -> dict[str, dict[str, bool]]:
    first, second = (bs.datasets.coffee(1000, 2 * seed + i) for i in range(2))
    numbers = ["cups", "spend", "age", "income"]
    fits: dict[str, Callable[[], bs.Segmentation]] = {
        "mixed, weighted": lambda: bs.LatentClass(MIXED, covariates=["age"], weights="weight").fit(
            first, k=4, starts=4
        ),
        "k-means": lambda: bs.KCentroids(numbers).fit(first, k=5, starts=5),
        "Ward": lambda: bs.Hierarchical(numbers).fit(first, k=4),
        "k-means on ratings": lambda: bs.KCentroids(MIXED[:4]).fit(first, k=6, starts=5),
        "CHAID": lambda: bs.Chaid("brand", MIXED).fit(first),
    }
    found = {f"{name}: unchanged": alarms(fit(), second) for name, fit in fits.items()}
    tasks = [bs.datasets.coffee_maxdiff(500, 2 * seed + i) for i in range(2)]
    maxdiff = bs.LatentClass([bs.MaxDiff()]).fit(tasks=tasks[0], k=4, starts=3)
    return {**found, "MaxDiff, n = 500: unchanged": alarms(maxdiff, None, tasks[1])}


def moves(seed: int, moving: float) -> dict[str, float]:
    rng = np.random.default_rng([seed, 99])
    people, segment = wave(rng, 0.6)
    fit, later = (
        fit_in_order(people, segment)[0],
        np.where(rng.random(1000) < moving, (segment + 1) % 3, segment),
    )
    found = migration(fit, fit.predict_proba(survey(later, rng)))
    return {
        "label changed": found.moved,
        "expected by error": found.expected_moved,
        "truly moved": found.truly_moved,
    }


def speed() -> None:
    rng = np.random.default_rng(0)
    fit, (people, _) = fit_in_order(*wave(rng, 0.6))[0], wave(rng, 0.6, n=1_000_000)
    before, after = fit.predict_proba(people), fit.predict_proba(wave(rng, 0.6, n=1_000_000)[0])
    for name, work in (
        ("drift", lambda: drift(fit, people)),
        ("migration", lambda: migration(before, after)),
    ):
        began = time.process_time()
        work()
        print(f"{name} of 1,000,000 people: {time.process_time() - began:.1f} CPU seconds")


def main(replicates: int) -> None:
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    runs = [known_truth(seed, entropy) for entropy in (0.6, 0.8) for seed in range(replicates)]
    runs += [other_methods(seed) for seed in range(replicates // 2)]
    rows = pd.DataFrame([{"wave": name, **row} for run in runs for name, row in run.items()]).groupby(
        "wave", sort=False
    )
    print(rows.mean().assign(runs=rows.size()).round(3).to_string())
    for moving in (0.0, 0.15):
        found = pd.DataFrame([moves(seed, moving) for seed in range(replicates // 4)])
        print(f"{moving:.0%} move, {len(found)} runs:", found.mean().round(3).to_dict())
    speed()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
