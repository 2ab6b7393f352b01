"""Batteries of questions that real people answered, from the reference folder, as numbers with NaN for a gap."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tests.support.reference_folder import FOLDER

_FAVOUR = {
    "Very unfavorably": 1,
    "Somewhat unfavorably": 2,
    "Neither favorably nor unfavorably (neutral)": 3,
    "Somewhat favorably": 4,
    "Very favorably": 5,
}


def _election() -> pd.DataFrame:
    traits = pd.read_csv(FOLDER / "election.csv").loc[:, "MORALG":"INTELB"]
    return traits.apply(lambda answers: answers.str[0].astype(float))


def _volunteers() -> pd.DataFrame:
    return pd.read_csv(FOLDER / "volunteers.csv").loc[:, "meet.people":"mind.off"]


def _whiskies() -> pd.DataFrame:
    patterns = pd.read_csv(FOLDER / "whiskey.csv")
    households = patterns.loc[patterns.index.repeat(patterns["Freq"])]
    return households.drop(columns="Freq")


def _civic_attitudes() -> pd.DataFrame:
    ratings = pd.read_csv(FOLDER / "studies" / "nonvoters.csv").loc[:, "Q2_1":"Q4_6"]
    return ratings.mask(ratings == -1)


def _voting_reforms() -> pd.DataFrame:
    boxes = pd.read_csv(FOLDER / "studies" / "nonvoters.csv").loc[:, "Q19_1":"Q19_10"]
    return (boxes == 1).astype(int)


def _characters() -> pd.DataFrame:
    export = pd.read_csv(FOLDER / "studies" / "starwars.csv", header=1, encoding="latin-1")
    return export.loc[:, "Han Solo":"Yoda"].apply(lambda answers: answers.map(_FAVOUR))


def _cuisines() -> pd.DataFrame:
    ratings = pd.read_csv(FOLDER / "studies" / "food.csv", encoding="latin-1").iloc[:, 3:43]
    return ratings.set_axis([f"cuisine {number}" for number in range(1, 41)], axis=1)


BATTERIES: dict[str, Callable[[], pd.DataFrame]] = {
    "election": _election,
    "volunteers": _volunteers,
    "whiskies": _whiskies,
    "civic attitudes": _civic_attitudes,
    "voting reforms": _voting_reforms,
    "characters": _characters,
    "cuisines": _cuisines,
}


def battery(name: str) -> pd.DataFrame:
    """One row for each person who answered any of the battery's questions."""
    return BATTERIES[name]().dropna(how="all").reset_index(drop=True)


def types_of(answers: pd.DataFrame) -> dict[str, str]:
    """Every column of a battery is a yes or no, or else a rating."""
    return {name: "binary" if answers[name].nunique() <= 2 else "rating" for name in answers}


def with_planted_columns(answers: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The battery with columns that should go, each named ``"planted ..."``.

    They are made from its best-answered questions: a copy in which a tenth of the answers are other people's,
    a reversed question, a top box if there are ratings, and five questions shuffled into noise.
    """
    first, second, third, *others = answers.count().sort_values(ascending=False, kind="stable").index[:8]
    replaced = rng.random(len(answers)) < 0.1
    planted = {
        "planted copy": answers[first].mask(replaced, rng.permutation(answers[first].to_numpy())),
        "planted reversal": answers[second].min() + answers[second].max() - answers[second],
    }
    if answers[third].nunique() > 2:
        planted["planted top box"] = (
            (answers[third] == answers[third].max()).astype(float).where(answers[third].notna())
        )
    for number, name in enumerate(others, 1):
        planted[f"planted noise {number}"] = rng.permutation(answers[name].to_numpy())
    return answers.assign(**planted)
