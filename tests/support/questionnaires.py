"""A clean simulated questionnaire, and the ways in which real exports write the same answers."""

import numpy as np
import pandas as pd

FRUIT = ["Apple", "Pear", "Plum", "Fig", "Lime", "Date"]
RATINGS = [f"Q1_{i}" for i in range(1, 9)]
TICKS = [f"Q2_{i}" for i in range(1, 7)]


def questionnaire(n=600, seed=0):
    """Three segments in a battery and a tick set, beside demographics that go with each other and not with them."""
    rng = np.random.default_rng(seed)
    segment = rng.choice(3, n, p=[0.45, 0.33, 0.22])
    means = 3 + 1.1 * np.array(
        [[1, 1, 1, -1, -1, -1, 0, 0], [-1, -1, 0, 1, 1, 0, 1, -1], [0, -1, -1, -1, 0, 1, -1, 1]]
    )
    ratings = np.clip(np.round(means[segment] + rng.normal(0, 0.9, (n, 8))), 1, 5).astype(int)
    chances = np.array([[7, 7, 2, 2, 4, 3], [2, 2, 7, 7, 4, 3], [2, 7, 2, 4, 1, 8]]) / 10
    ticks = (rng.random((n, 6)) < chances[segment]).astype(int)
    ticks[~ticks.any(axis=1), 4] = 1
    woman = rng.random(n) < 0.5
    data = pd.DataFrame({"RespID": np.arange(5001, 5001 + n), "S1": 1 + woman})
    data["S2"] = np.where(woman, rng.choice(3, n, p=[0.7, 0.2, 0.1]), rng.choice(3, n, p=[0.1, 0.2, 0.7])) + 1
    data[RATINGS] = ratings
    data[TICKS] = ticks
    data["D1"] = rng.normal(178 - 14 * woman, 5).round()
    data["D2"] = rng.normal(85 - 18 * woman, 8).round()
    return data, segment


def far_segments(k, spread, items, n, seed):
    """Five-point ratings around means that differ by this `spread`, so that whole segments sit at an end."""
    rng = np.random.default_rng(seed)
    means = rng.normal(3, spread, (k, items))[rng.integers(k, size=n)]
    return pd.DataFrame(rng.normal(means, 0.8).round().clip(1, 5)).add_prefix("q")


def accuracy(fit, segment):
    """The share of people whose segment is mostly of their own true one."""
    return pd.crosstab(fit.labels.to_numpy(), segment).max(axis=1).sum() / len(segment)


def joined_ticks(data, separator, options=FRUIT):
    cells = [separator.join(np.compress(row, options)) for row in data[TICKS].to_numpy(bool)]
    return data.drop(columns=TICKS).assign(Q2=cells)
