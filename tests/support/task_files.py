"""One simulated conjoint as plain arrays, from which tests write the layouts of different programs."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd

BRANDS = np.array(["Lindt", "Milka", "Zotter"])
PRICES = np.array([1.5, 2.0, 3.5])


def conjoint(people=150, tasks=6, alternatives=3, versions=30, strength=1.0, seed=0):
    """Level codes of shape (people, tasks, alternatives), with picks from 1 and whether each would be bought."""
    rng = np.random.default_rng(seed)
    designed = rng.integers(1, 4, (2, versions, tasks, alternatives))
    version = np.arange(people) % versions
    brand, price = designed[:, version]
    utility = strength * (np.array([1.0, 0, -1])[brand - 1] - PRICES[price - 1] + 2)
    noisy = utility + rng.gumbel(size=utility.shape)
    design = pd.MultiIndex.from_product(
        [range(1, versions + 1), range(1, tasks + 1), range(1, alternatives + 1)],
        names=["Version", "Task", "Concept"],
    ).to_frame(index=False)
    return SimpleNamespace(
        rng=rng,
        brand=brand,
        price=price,
        utility=utility,
        pick=noisy.argmax(axis=2) + 1,
        buy=noisy.max(axis=2) > 1 + rng.gumbel(size=(people, tasks)),
        design=design.assign(brand=designed[0].ravel(), price=designed[1].ravel()),
        people=pd.DataFrame({"id": np.arange(people) + 1, "version": version + 1}),
    )


def columns(pattern, values):
    """A column for each task, named by a pattern with its number ``{n}`` or its letter ``{a}``."""
    return {pattern.format(n=t + 1, a=chr(97 + t)): column for t, column in enumerate(values.T)}


def chosen(study):
    """The 0/1 column of the long table."""
    return (study.pick[..., None] == np.arange(1, study.brand.shape[2] + 1)).ravel().astype(int).tolist()


def long_table(study):
    people, tasks, alternatives = study.brand.shape
    keys = [range(1, count + 1) for count in (people, tasks, alternatives)]
    rows = pd.MultiIndex.from_product(keys, names=["id", "task", "alt"]).to_frame(index=False)
    return rows.assign(
        brand=BRANDS[study.brand.ravel() - 1], price=PRICES[study.price.ravel() - 1], chosen=chosen(study)
    )


def heard(call, *arguments, **options):
    """The result, and the notices that it raised by their codes."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call(*arguments, **options)
    return result, {each.message.notice.code: each.message.notice for each in caught}
