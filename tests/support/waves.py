"""Populations from which a fitted study and its later waves are drawn, and the ways in which a wave gets recoded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

RATINGS = [f"q{j}" for j in range(1, 9)]
TICKS = [f"t{j}" for j in range(1, 6)]
MEASURES = ["age", "spend", "price", "visits"]
COLUMNS = [*RATINGS, *TICKS, *MEASURES, "region"]
SHARES = np.array([0.5, 0.3, 0.2])


@dataclass(frozen=True)
class WavePopulation:
    """Three segments. Within each, the ratings share a tendency to agree, which no latent-class model has."""

    points: int
    means: np.ndarray  # of each column's underlying normal: (segments, columns)

    @classmethod
    def draw(cls, rng: np.random.Generator, points: int | None = None) -> Self:
        means = rng.normal(0, 0.7, (3, len(COLUMNS)))
        means[:, : len(RATINGS)] += rng.uniform(0, 0.7)  # people mostly agree
        return cls(points or int(rng.choice([4, 5, 7, 10])), means)

    def wave(
        self, rng: np.random.Generator, n: int, *, drift: bool = False, shares: np.ndarray = SHARES
    ) -> pd.DataFrame:
        """With `drift`, ten points of share move, every mean moves by a fifth of an sd, and prices rise by 10%."""
        means = self.means
        if drift:
            shares = shares + rng.permutation([0.1, -0.1, 0])
            sd = np.sqrt(1 + SHARES @ (means - SHARES @ means) ** 2)
            # All one way in half of the waves, as when the mood changes.
            means = means + 0.2 * sd * rng.choice([-1, 1], rng.choice([1, len(COLUMNS)]))
        normal = means[rng.choice(3, n, p=shares)] + rng.normal(size=(n, len(COLUMNS)))
        x = dict(zip(COLUMNS, normal.T, strict=True))
        agreeing = rng.normal(0, 0.4, n)
        cuts = np.linspace(-1.6, 1.6, self.points - 1)
        wave = {name: np.searchsorted(cuts, x[name] + agreeing) + 1.0 for name in RATINGS}
        for name in RATINGS:
            wave[name][rng.random(n) < 0.03] = np.nan
        inflation = 1.1 if drift else 1
        return pd.DataFrame(
            wave
            | {name: (x[name] > 0.4).astype(int) for name in TICKS}
            | {
                "age": (45 + 11 * x["age"]).clip(18, 90).round(),
                "spend": (np.exp(4 + 0.7 * x["spend"]) * inflation * (rng.random(n) > 0.2)).round(2),
                "price": ((20 + x["price"]) * inflation).round(2),
                "visits": rng.poisson(np.exp(0.7 + 0.5 * x["visits"])),
                "region": np.searchsorted([-1, 0, 1], x["region"]) + 1,
            }
        )


def recodings(points: int) -> dict[str, Callable[[pd.DataFrame], pd.DataFrame]]:
    """Changes after which a wave no longer means what the fitted one did."""

    def of(
        names: list[str], change: Callable[[pd.Series], pd.Series]
    ) -> Callable[[pd.DataFrame], pd.DataFrame]:
        return lambda wave: wave.assign(**{name: change(wave[name]) for name in names})

    return {
        "ratings start at 0": of(RATINGS, lambda x: x - 1),
        "one rating moved up": of(["q1"], lambda x: x + 1),
        "ticks as 1 and 2": of(TICKS, lambda x: 2 - x),
        "ratings on twice the points": of(RATINGS, lambda x: 2 * x - x.index % 2),
        "one rating reversed": of(["q1"], lambda x: points + 1 - x),
        "all ratings reversed": of(RATINGS, lambda x: points + 1 - x),
        "spend in cents": of(["spend"], lambda x: x * 100),
        "spend in thousands": of(["spend"], lambda x: x / 1000),
        "spend by the year": of(["spend"], lambda x: x * 12),
        "price doubled": of(["price"], lambda x: x * 2),
        "year of birth for age": of(["age"], lambda x: 2025 - x),
        "age in bands 1 to 6": of(["age"], lambda x: x // 15),
    }
