"""The simulated coffee study as survey software would export it, with the usual mess."""

import numpy as np
import pandas as pd

from bayesseg.datasets.coffee import coffee

_STATEMENTS = {
    "origin_matters": "Where the beans come from matters",
    "price_comes_first": "Price comes first",
    "always_in_a_hurry": "I am always in a hurry",
    "cafe_is_for_meeting": "A cafe is for meeting people",
    "likes_new_things": "I like to try new things",
    "loyal_to_one_brand": "I stay with one brand",
}
# By segment, in alphabetical order: the chance of each tick, and the utility of each item to rank.
_PLACES = {
    "At home": [0.9, 0.3, 0.7, 0.3],
    "At work": [0.5, 0.8, 0.4, 0.3],
    "On the way": [0.1, 0.9, 0.2, 0.2],
    "In a cafe": [0.1, 0.3, 0.8, 0.9],
}
_NEEDS = {"Speed": [0, 2, -1, -1], "Taste": [0, 0, 2, 0], "Price": [2, 0, -1, 0], "Seating": [-1, -1, 0, 2]}
_APPS = {"Ordering": [0.3, 0.9, 0.3, 0.3], "Stamps": [0.9, 0.5, 0.3, 0.5], "News": [0.2, 0.1, 0.6, 0.3]}
_INCOMES = {"Under $30k": 0, "$30k-$50k": 30_000, "$50k-$75k": 50_000, "$75k+": 75_000}


def coffee_export(n: int = 800, seed: int = 0) -> pd.DataFrame:
    """The people of `coffee` in a raw questionnaire, to practise on.

    It has a screener, a battery in which 9 is "Don't know", ticks joined in one cell, a ranking, a tick set that
    few were asked, demographics, a weight and the fieldwork's own columns.

    Parameters
    ----------
    n : int
        The number of respondents.
    seed : int
        With the same `n` and `seed`, the people are those of `coffee`.

    Returns
    -------
    pandas.DataFrame
        One row a respondent, under the questions' wordings.

    Examples
    --------
    >>> bs.column_types(bs.datasets.coffee_export(300))["role"].value_counts().to_dict()
    {'basis': 11, 'profile': 9, 'id': 1, 'ignore': 1, 'weight': 1}
    """
    people = coffee(n, seed)
    segment = pd.factorize(people["true_segment"], sort=True)[0]
    rng = np.random.default_rng([seed, 4])

    def draws(chances: dict[str, list[float]]) -> pd.DataFrame:
        return pd.DataFrame(
            {item: rng.random(n) < np.take(chance, segment) for item, chance in chances.items()}
        )

    export = pd.DataFrame({"Respondent ID": 90_000 + people["id"]})
    export["Date"] = (pd.Timestamp("2025-03-03") + pd.to_timedelta(rng.integers(14, size=n), "D")).astype(str)
    drinks = rng.random(n) < 0.92
    export["S1. Do you drink coffee?"] = np.where(drinks, "Yes", "No")
    for name, statement in _STATEMENTS.items():
        codes = (people[name].cat.codes + 1).replace(0, 9).astype("Int64")
        export[f"Q1. How far do you agree? (READ OUT) - {statement}"] = codes.where(drinks)
    places = draws(_PLACES).apply(lambda row: ";".join(row.index[row]) or "At home", axis=1)
    export["Q2. Where do you drink it? Select all that apply."] = places.where(drinks)
    utility = np.array(list(_NEEDS.values())).T[segment] + rng.gumbel(size=(n, len(_NEEDS)))
    for need, rank in zip(_NEEDS, (-utility).argsort().argsort().T + 1, strict=True):
        export[f"Q3. Rank what you want from a coffee shop - {need}"] = pd.Series(rank, dtype="Int64").where(
            drinks
        )
    has_app = drinks & (rng.random(n) < 0.3)
    export["Q4. Do you have a coffee shop's app?"] = pd.Series(np.where(has_app, "Yes", "No")).where(drinks)
    for use, ticked in draws(_APPS).items():
        export[f"Q5. What do you use the app for? - {use}"] = pd.Series(use, export.index).where(
            ticked & has_app
        )
    export["Gender"] = rng.choice(["Female", "Male"], n)
    export["Age"] = people["age"]
    bands = pd.cut(people["income"], [*_INCOMES.values(), np.inf], labels=list(_INCOMES), right=False)
    export["Income"] = bands.astype(str)
    export["Region"] = people["region"]
    export["weight"] = people["weight"]
    return export
