import numpy as np
import pandas as pd
from scipy.special import log_softmax

import bayesseg as bs
from tests.families.cases import Case
from tests.families.cases.survey import categorical, survey


def choices(n=120):
    """Two to four alternatives, three to seven tasks, a None in some and a few tasks skipped."""
    rng, rows = np.random.default_rng(2), []
    for person in range(100, 100 + n):
        sign = 1 if rng.random() < 0.6 else -1
        for task in range(rng.integers(3, 8)):
            size = rng.integers(2, 5)
            brand, price = rng.choice(list("ABC"), size).tolist(), rng.integers(100, 400, size).tolist()
            utility = [
                1.5 * sign * "ABC".index(b) - p / 150 - sign for b, p in zip(brand, price, strict=True)
            ]
            if task % 2:
                brand, price, utility = [*brand, None], [*price, None], [*utility, -2]
            pick = np.argmax(utility + rng.gumbel(size=len(utility))) if rng.random() > 0.03 else -1
            rows += [(person, task, brand[j], price[j], int(j == pick)) for j in range(len(brand))]
    return None, pd.DataFrame(rows, columns=["id", "task", "brand", "price", "chosen"])


def maxdiff(n=120):
    """Three or four of six items a task; some tasks lack a worst."""
    rng, rows = np.random.default_rng(3), []
    for person in range(100, 100 + n):
        utility = np.linspace(-1.5, 1.5, 6)[slice(None) if rng.random() < 0.6 else [4, 5, 2, 3, 0, 1]]
        for task in range(rng.integers(3, 7)):
            shown = rng.permutation(6)[: rng.integers(3, 5)]
            order = np.argsort(utility[shown] + rng.gumbel(size=len(shown)))
            worst = order[0] if rng.random() > 0.1 else -1
            rows += [
                (person, task, "uvwxyz"[i], int(j == order[-1]), int(j == worst)) for j, i in enumerate(shown)
            ]
    return None, pd.DataFrame(rows, columns=["id", "task", "item", "best", "worst"])


def choice_density(params, person, rows):
    worth = params.partworth.to_series().to_dict()
    total = 0
    for _, task in rows.groupby("task"):
        utility = [
            worth["(none)"] if pd.isna(brand) else worth[f"brand: {brand}"] + worth["price"] * price
            for brand, price in zip(task.brand, task.price, strict=True)
        ]
        total += log_softmax(utility) @ task.chosen.to_numpy()
    return total


def maxdiff_density(sequential):
    def density(params, person, rows):
        worth, total = params.utility.to_series().to_dict(), 0
        for _, task in rows.groupby("task"):
            utility = np.array([worth[item] for item in task.item])
            best, worst = task.best.to_numpy(), task.worst.to_numpy()
            left = best == 0 if sequential else slice(None)
            total += log_softmax(utility) @ best + log_softmax(-utility[left]) @ worst[left]
        return total

    return density


CASES = [
    Case("choice", bs.LatentClass([bs.Choice(["brand", "price"])]), choices, choice_density),
    Case(
        "maxdiff_sequential",
        bs.LatentClass([bs.MaxDiff(convention="sequential")]),
        maxdiff,
        maxdiff_density(True),
    ),
    Case("maxdiff_full_set", bs.LatentClass([bs.MaxDiff()]), maxdiff, maxdiff_density(False)),
    Case(
        "survey_and_choice",
        bs.LatentClass([bs.Categorical(list("abcd")), bs.Choice(["brand", "price"])], covariates=["age"]),
        lambda: (survey(140)[0], choices()[1]),
        lambda *one: categorical(*one) + choice_density(*one),
    ),
]
