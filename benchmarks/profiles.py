"""Bias, coverage and false alarms of profiles, and their speed: ``python -m benchmarks.profiles [REPLICATES]``."""

import sys
import time

import numpy as np
import pandas as pd

from bayesseg.analysis.profile.result import profile
from tests.support.known_segments import ITEMS, fit_in_order
from tests.support.outcomes import CHANCES, MEANS, people_with_outcomes

PAIRS = [(1, 0), (2, 0), (2, 1)]
NOISE = ["noise_number", "noise_skewed", "noise_brand", "noise_rare"]


def replicate(seed: int, weighted: bool, many: bool) -> tuple[list[dict], dict]:
    rng = np.random.default_rng([seed, weighted, many])
    people, segment = people_with_outcomes(1000, rng)
    people["weight"] = rng.lognormal(0, 0.5, len(people))
    if many:
        # Splitting each answer at random into three adds parameters and no information.
        people[ITEMS] = 3 * people[ITEMS] + rng.integers(3, size=(len(people), len(ITEMS)))
    fit, place = fit_in_order(people, segment, weights="weight" if weighted else None)
    found = profile(fit, ["number", "owns"])
    rows = []
    for name, truth in (("number", MEANS), ("owns", 100 * CHANCES)):
        pairs = found.pairs[found.pairs.variable == name].tail(3).set_index(["segment", "other"])
        crossed = people[name].groupby(fit.labels.to_numpy()).mean() * (100 if name == "owns" else 1)
        for one, other in PAIRS:
            a, b, true = place[one] + 1, place[other] + 1, truth[one] - truth[other]
            pair, sign = pairs.loc[min(a, b), max(a, b)], 1 if a < b else -1
            rows.append(
                {
                    "variable": name,
                    "pair": f"{one + 1} - {other + 1}",
                    "bias": sign * pair.difference / true - 1,
                    "bias of labels": (crossed[a] - crossed[b]) / true - 1,
                    "coverage": pair.lower <= sign * true <= pair.upper,
                }
            )
    noise = profile(fit, NOISE)
    alarms = {
        "any test": (noise.tests.p_adjusted < 0.05).any(),
        "any letter": (noise.table.above != "").any(),
    }
    return rows, {"entropy": fit.entropy, **alarms}


def speed(n: int) -> None:
    people, segment = people_with_outcomes(n, np.random.default_rng(0))
    fit, _ = fit_in_order(people, segment)
    columns, began = [*ITEMS, "number", "owns", *NOISE], time.process_time()
    profile(fit, columns)
    print(f"{n:,} respondents, {len(columns)} variables: {time.process_time() - began:.2f} CPU seconds")


def main(replicates: int) -> None:
    settings = {
        "two answers an item": (False, False, replicates),
        "survey weights": (True, False, replicates // 2),
        "six answers an item": (False, True, replicates // 4),
    }
    for name, (weighted, many, count) in settings.items():
        results = [replicate(seed, weighted, many) for seed in range(count)]
        print(f"\n{count} surveys of 1,000, {name}")
        rows = pd.DataFrame([row for own, _ in results for row in own])
        print(rows.groupby(["variable", "pair"]).mean().round(3))
        print(pd.DataFrame([summary for _, summary in results]).mean().round(3).to_dict())
    for n in (1000, 1_000_000):
        speed(n)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
