"""Respondents with outcomes that differ by segment and others that are noise, for checking profiles."""

import numpy as np
import pandas as pd

from tests.support.known_segments import SHARES, draw, survey

# By segment: the true mean of `number`, and the true chance of `owns`.
MEANS = np.array([0.0, 0.5, 1.0])
CHANCES = np.array([0.25, 0.5, 0.75])


def people_with_outcomes(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """The survey's answers with the outcomes beside them, and the true segments."""
    segment = draw(np.broadcast_to(SHARES, (n, 3)), rng)
    people = survey(segment, rng).assign(
        number=rng.normal(MEANS[segment]),
        owns=(rng.random(n) < CHANCES[segment]).astype(int),
        noise_number=rng.normal(size=n),
        noise_skewed=rng.lognormal(size=n),
        noise_brand=pd.Categorical.from_codes(rng.integers(5, size=n), list("VWXYZ")),
        noise_rare=(rng.random(n) < 0.03).astype(int),
    )
    return people, segment
