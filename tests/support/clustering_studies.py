"""Simulated studies with known segments, for the tests and benchmarks of the distance-based methods."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

EQUAL, UNEQUAL = (0.25, 0.25, 0.25, 0.25), (0.60, 0.25, 0.10, 0.05)


def study(
    seed: int,
    sizes: Sequence[float] = EQUAL,
    *,
    n: int = 1000,
    spread: float = 1.5,
    outliers: float = 0.0,
    masking: int = 0,
    columns: int = 10,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Answers and true segments. Segment means are whole numbers from 1 to 5, with normal noise of sd `spread`.

    Outliers (segment -1) are five times as spread out, and `masking` more columns are noise alone.
    """
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(sizes), n, p=sizes)
    answers = rng.integers(1, 6, (len(sizes), columns))[truth] + spread * rng.normal(size=(n, columns))
    wild = rng.random(n) < outliers
    answers[wild], truth[wild] = 3 + 5 * spread * rng.normal(size=(wild.sum(), columns)), -1
    answers = np.hstack([answers, 3 + 2 * rng.normal(size=(n, masking))])
    return pd.DataFrame(answers, columns=[f"q{j}" for j in range(answers.shape[1])]), truth


def customers(n: int, seed: int = 0) -> pd.DataFrame:
    """Whether people bought, by four nominal and six ordinal predictors, half of which matter."""
    rng = np.random.default_rng(seed)
    nominal = {"gender": 2, "channel": 3, "region": 6, "job": 8}
    ordinal = {"age": 6, "income": 10, "education": 4, "visits": 5, "rating": 5, "household": 5}
    frame = pd.DataFrame({name: rng.integers(size, size=n) for name, size in (nominal | ordinal).items()})
    odds = 0.2 * frame["age"] - 0.1 * frame["income"] * frame["gender"] + 0.5 * (frame["region"] % 3 == 0)
    frame["bought"] = (odds + 0.2 * frame["visits"] + rng.logistic(size=n) > 1.5).astype(int)
    return frame.assign(**{name: f"{name} " + frame[name].astype("str") for name in nominal})


def stepped_customers(n: int, seed: int = 0) -> pd.DataFrame:
    """The same predictors, where buying follows a tree of three leaves: by age, and among the young by gender."""
    frame = customers(n, seed)
    among_the_young = np.where(frame["gender"] == "gender 0", 0.15, 0.4)
    chance = np.where(frame["age"] > 2, 0.6, among_the_young)
    return frame.assign(bought=(np.random.default_rng([seed, 1]).random(n) < chance).astype(int))


def agreement(first: Sequence[int], second: Sequence[int]) -> float:
    """The share on whom two labellings agree, once their groups are matched one to one."""
    table = pd.crosstab(np.asarray(first), np.asarray(second)).to_numpy()
    return table[linear_sum_assignment(table, maximize=True)].sum() / table.sum()
