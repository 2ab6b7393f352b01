"""Respondents with further columns whose true means are known, for checking profiles."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

from tests.support.known_segments import ITEMS, SHARES, draw, survey

# By segment: the true mean of `number`, and the true chance of `owns`.
MEANS = np.array([0.0, 0.5, 1.0])
CHANCES = np.array([0.25, 0.5, 0.75])
NOISE = ["noise_number", "noise_skewed", "noise_brand", "noise_rare"]
# The columns of `with_relatives`, by how they stand to the answers given the segment.
INDEPENDENT = ["number", "owns", "gappy"]
FUNCTIONS = ["copy", "total_of_4", "total_of_9", "high_total"]
RELATIVES = ["noisy_copy", "noisy_total"]
BOTH = ["both_number", "both_owns", "both_slight", "filtered"]


def people_with_outcomes(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """The survey's answers with the outcomes beside them, and the true segments."""
    segment = draw(np.broadcast_to(SHARES, (n, 3)), rng)
    return _with_outcomes(survey(segment, rng), segment, rng), segment


def varied_people(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """As `people_with_outcomes`, but each has their own taste for each three items, so the model is false."""
    segment = draw(np.broadcast_to(SHARES, (n, 3)), rng)
    usual = np.array([[1, 1, -1], [1, -1, 1], [-1, 1, 1]])[segment]
    taste = 1.3 * usual + rng.normal(0, 0.8, (n, 3))
    answers = rng.random((n, len(ITEMS))) < expit(taste.repeat(3, axis=1))
    people = pd.DataFrame(answers.astype(np.int8), columns=ITEMS).assign(id=np.arange(n))
    return _with_outcomes(people, segment, rng), segment


def clustered_people(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """As `people_with_outcomes`, in clusters of 25 within four strata.

    Clusters differ in their mix of segments. Within a cluster, members of a segment are alike in every outcome,
    which leaves the segments' true means as they are.
    """
    cluster = np.arange(n) // 25
    n_clusters = cluster.max() + 1
    segment = draw(rng.dirichlet(8 * SHARES, n_clusters)[cluster], rng)

    def normal() -> np.ndarray:
        shared = rng.normal(size=(n_clusters, 1)) + rng.normal(size=(n_clusters, 3))
        return np.sqrt(0.15) * shared[cluster, segment] + np.sqrt(0.7) * rng.normal(size=n)

    people = survey(segment, rng).assign(
        cluster=cluster,
        stratum=cluster % 4,
        number=MEANS[segment] + normal(),
        owns=(ndtr(normal()) < CHANCES[segment]).astype(int),
        noise_number=normal(),
        noise_skewed=np.exp(normal()),
        noise_brand=pd.Categorical.from_codes((5 * ndtr(normal())).astype(int), list("VWXYZ")),
        noise_rare=(ndtr(normal()) < 0.03).astype(int),
    )
    return people, segment


def with_relatives(people: pd.DataFrame, segment: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Add columns that follow the answers, wholly or in part, and two with gaps."""
    n = len(people)
    answers = people[ITEMS].to_numpy(float)
    first_six = answers[:, :6].sum(axis=1)
    return people.assign(
        gappy=people["number"].mask(rng.random(n) < np.array([0.1, 0.3, 0.5])[segment]),
        copy=people["q0"],
        total_of_4=answers[:, :4].sum(axis=1),
        total_of_9=answers.sum(axis=1),
        high_total=(first_six >= 4).astype(int),
        noisy_copy=np.where(rng.random(n) < 0.2, 1 - people["q3"], people["q3"]),
        noisy_total=first_six + rng.normal(0, 1.5, n),
        both_number=people["number"] + answers[:, 6],
        both_owns=(rng.random(n) < expit(logit(CHANCES[segment]) + 1.5 * answers[:, 7] - 1)).astype(int),
        both_slight=people["number"] + 0.25 * answers[:, 6],
        filtered=people["number"].where(people["q8"] == 1),
    )


def _with_outcomes(people: pd.DataFrame, segment: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    n = len(people)
    return people.assign(
        number=rng.normal(MEANS[segment]),
        owns=(rng.random(n) < CHANCES[segment]).astype(int),
        noise_number=rng.normal(size=n),
        noise_skewed=rng.lognormal(size=n),
        noise_brand=pd.Categorical.from_codes(rng.integers(5, size=n), list("VWXYZ")),
        noise_rare=(rng.random(n) < 0.03).astype(int),
    )
