"""Studies with overlapping questions planted in them, each with a model that counts those questions once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support import simulated
from tests.support.dependence_studies import nominal
from tests.support.reference_folder import FOLDER


class PlantedOverlap(NamedTuple):
    data: pd.DataFrame
    columns: list[str]
    model: bs.LatentClass
    counted_once: bs.LatentClass


def copied_answer(rng: np.random.Generator, share: float, **options) -> PlantedOverlap:
    """This `share` of the respondents give their first answer again as the second."""
    model, inputs = nominal(rng, copied=share, **options)
    joint = replace(model, indicators=[bs.Categorical([("q1", "q2"), *model.columns[2:]])])
    return PlantedOverlap(inputs["data"], ["q1", "q2"], model, joint)


def redundant_battery(rng: np.random.Generator, correlation: float) -> PlantedOverlap:
    """Eight ratings that carry three segments, and six of one unrelated trait, with this latent `correlation`."""
    ratings = simulated.ratings(800, rng, items=8).data
    latent = np.sqrt(correlation) * rng.normal(size=(800, 1)) + np.sqrt(1 - correlation) * rng.normal(
        size=(800, 6)
    )
    battery = pd.DataFrame(np.digitize(latent, [-1.3, -0.5, 0.5, 1.3]) + 1).add_prefix("trait ")
    data = ratings.join(battery)
    once = bs.LatentClass([bs.Ordinal([*ratings, "trait 0"])])
    return PlantedOverlap(data, list(battery), bs.LatentClass([bs.Ordinal(list(data))]), once)


def volunteers_with_copies(rng: np.random.Generator, copies: int) -> PlantedOverlap:
    """Real motives, one of them asked again. In each copy a tenth of the answers are other people's."""
    motives = pd.read_csv(FOLDER / "volunteers.csv").loc[:, "meet.people":]
    original = motives[rng.choice(motives.columns)]
    planted = {
        f"copy {number}": original.mask(rng.random(len(original)) < 0.1, rng.permutation(original))
        for number in range(1, copies + 1)
    }
    data = motives.assign(**planted)
    model, once = (bs.LatentClass([bs.Categorical(list(table))]) for table in (data, motives))
    return PlantedOverlap(data, [original.name, *planted], model, once)


def weakest_match(first: bs.Segmentation, second: bs.Segmentation) -> float:
    """The least, over the first's segments, of the Jaccard overlap with the likest of the second's."""
    both = pd.crosstab(first.labels.to_numpy(), second.labels.to_numpy()).to_numpy()
    either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
    return float((both / either).max(axis=1).min())
