"""Simulated studies that are locally independent, and others in which one answer copies another."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import bayesseg as bs
from tests.support import simulated
from tests.support.surveys import nominal_study, survey_weights


def nominal(
    rng: np.random.Generator,
    n: int = 1300,
    items: int = 12,
    levels: int = 4,
    concentration: float = 2.0,
    design_effect: float = 1.0,
    gaps: float = 0.0,
    copied: float = 0.0,
    follow_up: bool = False,
) -> simulated.Study:
    """A share of the respondents have their first answer `copied` into the second."""
    data = nominal_study(n, items, levels, simulated.SIZES.tolist(), rng, concentration)[0]
    data["q2"] = data.q2.mask(rng.random(n) < copied, data.q1)
    if follow_up:
        data["q2"] = data.q2.where((data.q1 == 1) | (data.q3 == 1))
    model = bs.LatentClass([bs.Categorical(list(data))], weights="weight")
    data = data.mask(rng.random(data.shape) < gaps)
    return model, {"data": data.assign(weight=survey_weights(n, design_effect, rng))}


def weighted(study: Callable[..., simulated.Study], rng: np.random.Generator) -> simulated.Study:
    """The study of 1,000 respondents, with survey weights of design effect 2."""
    model, inputs = study(1000, rng)
    return replace(model, weights="weight"), {
        "data": inputs["data"].assign(weight=survey_weights(1000, 2, rng))
    }


STUDIES: dict[str, Callable[[np.random.Generator], simulated.Study]] = {
    "1,300 x 12 nominal": nominal,
    "200 respondents, rare answers": partial(nominal, n=200, concentration=0.3),
    "20% gaps and a filtered question": partial(nominal, gaps=0.2, follow_up=True),
    "weights, design effect 3": partial(nominal, design_effect=3),
    "300 binary columns, design effect 2": partial(
        nominal, n=600, items=300, levels=2, concentration=0.5, design_effect=2
    ),
    "20,000 respondents": partial(nominal, n=20_000),
    "ratings": partial(simulated.ordinal, 1000),
    "ratings with continuous styles": partial(simulated.ordinal, 1000, styles="continuous"),
    "amounts, design effect 2": partial(weighted, simulated.amount),
    "counts": partial(simulated.negative_binomial, 1000),
    "one answer copied by 20%": partial(nominal, copied=0.2),
    "the same among 300 binary columns, by 40%": partial(nominal, n=600, items=300, levels=2, copied=0.4),
}
