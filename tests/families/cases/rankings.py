from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import bayesseg as bs
from tests.families.cases import Case
from tests.families.cases.ratings import POINTS, ratings, style_classes

FULL, TOP = list("abcd"), list("wxyz")
WITH_APART = ["r1", "r2", "r5", "r7"]


def drawn_ranks(utility, rng):
    """From utilities of shape (respondents, items)."""
    return 1.0 + (-utility - rng.gumbel(size=utility.shape)).argsort(axis=1).argsort(axis=1)


def two_rankings(n=200):
    rng = np.random.default_rng(4)
    side = np.where(rng.random(n) < 0.35, 1, -1)[:, None]
    full = pd.DataFrame(drawn_ranks(side * [1.5, -1, 1, -1.5], rng), columns=FULL)
    top = pd.DataFrame(drawn_ranks(side * [1, 0, -1, 0.5], rng), columns=TOP)
    full.iloc[:10] = np.nan
    full.iloc[10:20, 1] = np.nan
    return full.join(top.where(top <= 2)).assign(id=np.arange(n)), None


def ranking(params, person, columns):
    """The sum over all complete rankings that agree with the answers."""
    ranks = person[columns].dropna().sort_values()
    has_gap = len(ranks) and ranks.max() > len(ranks)
    utility = params.rank_utility.to_series().to_dict()
    terms = []
    for order in permutations(columns):
        given = [name for name in order if name in ranks.index] if has_gap else order[: len(ranks)]
        if list(given) == list(ranks.index):
            u = np.array([utility[name] for name in order])
            terms.append(np.sum(u - np.log(np.exp(u[::-1]).cumsum()[::-1])))
    return logsumexp(terms)


def ratings_and_apart():
    data, _ = ratings()
    rng = np.random.default_rng(5)
    for name in WITH_APART:
        is_apart = rng.random(len(data)) < np.where(data.r3 > data.r4, 0.35, 0.1)
        data[name] = data[name].mask(is_apart, 99)
    return data, None


def behind_a_hurdle(of_ratings):
    def log_density(params, person, rows):
        total = np.sum(of_ratings(params, person.mask(person == 99), rows))
        for name in WITH_APART:
            chance = params.apart_probability.sel(apart=f"{name}: 99").item()
            if pd.notna(person[name]):
                total += np.log(chance if person[name] == 99 else 1 - chance)
        return total

    return log_density


CASES = [
    Case(
        "two_rankings",
        bs.LatentClass([bs.Ranking(FULL), bs.Ranking(TOP)], id="id"),
        two_rankings,
        lambda params, person, rows: ranking(params, person, FULL) + ranking(params, person, TOP),
    ),
    Case(
        "ordinal_apart_style_classes",
        bs.LatentClass([bs.Ordinal(POINTS, styles=2, apart=[99])], id="id"),
        ratings_and_apart,
        behind_a_hurdle(style_classes),
    ),
]
