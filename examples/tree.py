"""Who responds to an offer? A CHAID tree, its rules and its gains.

``python examples/tree.py [FILE TARGET PREDICTOR ...]`` uses simulated customers if given no file.
"""

import sys

import numpy as np
import pandas as pd

import bayesseg as bs


def simulated_customers(n: int = 20_000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    customers = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "region": rng.choice(["North", "East", "South", "West"], n),
            "channel": rng.choice(["shop", "web", "phone"], n),
            "orders": np.where(rng.random(n) < 0.1, np.nan, rng.integers(0, 6, n)),
        }
    )
    young_online = (customers["age"] < 36) & (customers["channel"] == "web")
    chance = 0.04 + 0.2 * young_online + 0.08 * (customers["orders"] >= 4)
    return customers.assign(responded=np.where(rng.random(n) < chance, "yes", "no"))


if len(sys.argv) > 1:
    path, target, *predictors = sys.argv[1:]
    data = bs.read(path)
else:
    data, target, predictors = simulated_customers(), "responded", ["age", "region", "channel", "orders"]

tree = bs.Chaid(target, predictors).fit(data)
print(tree)
print("\nFrom the most responsive segment down:")
print(tree.gains().round(3).to_string())
