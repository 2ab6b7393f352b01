"""A simulated study of coffee drinkers: a survey, a MaxDiff and a conjoint on the same people."""

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.families.contract import draw_from

_SEGMENTS = ["Commuters", "Enthusiasts", "Bargain hunters", "Sociable"]
_AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
_ATTITUDES = {
    "origin_matters": [-0.5, 1.0, -0.6, 0.0],
    "price_comes_first": [0.0, -0.8, 1.0, -0.2],
    "always_in_a_hurry": [1.0, -0.3, 0.0, -0.7],
    "cafe_is_for_meeting": [-0.6, -0.1, -0.4, 1.1],
    "likes_new_things": [-0.3, 0.8, -0.5, 0.4],
    "loyal_to_one_brand": [0.6, -0.2, -0.7, 0.2],
}
_BENEFITS = {
    "Short queue": [1.8, -0.6, 0.2, -0.6],
    "Order ahead": [1.3, -0.8, -0.2, -0.8],
    "Single-origin beans": [-1.0, 1.9, -1.1, -0.3],
    "Skilled barista": [-0.3, 1.4, -0.7, 0.3],
    "Low price": [0.3, -1.0, 2.0, -0.2],
    "Loyalty card": [0.4, -0.6, 1.2, -0.1],
    "Comfortable seats": [-1.3, 0.0, -0.6, 1.6],
    "Good cakes": [-1.2, -0.3, -0.8, 1.0],
}
_ROASTS = {
    "House blend": [0.2, -0.8, 0.2, 0.2],
    "Dark": [0.4, -0.2, 0.0, -0.2],
    "Single origin": [-0.6, 1.0, -0.2, 0.0],
}


def coffee(n: int = 800, seed: int = 0) -> pd.DataFrame:
    """The survey: six ratings, a channel, cups a week, spend and background, with the `true_segment`."""
    segment, rng = _segments(n, seed), np.random.default_rng([seed, 1])
    people = pd.DataFrame({"id": np.arange(1, n + 1)})
    scores = np.arange(-2, 3)
    for name, location in _ATTITUDES.items():
        codes = draw_from(np.exp(np.outer(location, scores) - 0.3 * scores**2)[segment], rng)
        people[name] = pd.Categorical.from_codes(
            np.where(rng.random(n) < 0.02, -1, codes), _AGREEMENT, ordered=True
        )
    channels = np.array([[7, 2, 1], [2, 4, 4], [2, 1, 7], [1, 8, 1]])
    people["channel"] = np.array(["Takeaway", "Cafe", "At home"])[draw_from(channels[segment], rng)]
    people["cups"] = rng.poisson(np.array([11, 14, 9, 5])[segment])
    spend = rng.lognormal(np.array([3.0, 3.4, 2.0, 2.9])[segment], 0.45).round(2)
    people["spend"] = spend * (rng.random(n) > np.array([0.03, 0.03, 0.3, 0.05])[segment])
    people["age"] = rng.normal(np.array([36, 40, 48, 44])[segment], 11).clip(18, 85).astype(int)
    people["region"] = rng.choice(["North", "East", "South", "West"], n)
    people["income"] = rng.lognormal(np.array([10.8, 11.0, 10.4, 10.7])[segment], 0.4).round(-2)
    brands = np.array([[5, 1, 2], [1, 6, 1], [1, 1, 6], [3, 3, 1]])
    people["brand"] = np.array(["Chain", "Independent", "Supermarket"])[draw_from(brands[segment], rng)]
    people["weight"] = rng.lognormal(0, 0.3, n).round(3)
    people["true_segment"] = np.array(_SEGMENTS)[segment]
    return people


def coffee_maxdiff(n: int = 800, seed: int = 0) -> pd.DataFrame:
    """Six tasks of four benefits each, for the people of `coffee` with the same `n` and `seed`."""
    segment, rng = _segments(n, seed), np.random.default_rng([seed, 2])
    item = rng.random((n, 6, len(_BENEFITS))).argsort()[..., :4]
    utility = 0.7 * np.array(list(_BENEFITS.values()))[item, segment[:, None, None]]
    best = _pick(utility, rng)
    worst = _pick(np.where(best, -np.inf, -utility), rng)
    return _long(item=np.array(list(_BENEFITS))[item], best=best, worst=worst)


def coffee_choices(n: int = 800, seed: int = 0) -> pd.DataFrame:
    """Eight choices among three cups, for the people of `coffee` with the same `n` and `seed`."""
    segment, rng = _segments(n, seed)[:, None, None], np.random.default_rng([seed, 3])
    roast, minutes = rng.integers(3, size=(n, 8, 3)), rng.choice([1, 4, 8], (n, 8, 3))
    price = rng.choice([2.0, 3.0, 4.0, 5.0], (n, 8, 3))
    utility = np.array(list(_ROASTS.values()))[roast, segment]
    utility -= (
        np.array([0.5, 0.2, 1.6, 0.5])[segment] * price + np.array([0.4, 0.05, 0.08, 0.0])[segment] * minutes
    )
    return _long(
        roast=np.array(list(_ROASTS))[roast], minutes=minutes, price=price, chosen=_pick(utility, rng)
    )


def _segments(n: int, seed: int) -> Array:
    return np.random.default_rng([seed, 0]).choice(4, n, p=[0.36, 0.27, 0.22, 0.15])


def _pick(utility: Array, rng: np.random.Generator) -> Array:
    noisy = utility + rng.gumbel(size=utility.shape)
    return (noisy == noisy.max(axis=-1, keepdims=True)).astype(int)


def _long(**columns: Array) -> pd.DataFrame:
    place: Array = np.indices(next(iter(columns.values())).shape) + 1
    columns = {"id": place[0], "task": place[1], **columns}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
