"""Bias, coverage and false alarms of profiles, and their speed.

``python -m benchmarks.profiles [--surveys N] [SETTING ...]``
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.latent_class.fit import bootstrapped
from bayesseg.stats.classification_error import bch_matrix
from tests.support import outcomes
from tests.support.known_segments import ITEMS, fit_in_order

type Study = tuple[pd.DataFrame, np.ndarray]

PEOPLE = 1000
POPULATION = 400_000
# An indicator, two independent columns, and one of each other kind.
SOME = ["q4", "number", "owns", "total_of_4", "noisy_copy", "both_number"]
ALL = ["q4", *outcomes.INDEPENDENT, *outcomes.FUNCTIONS, *outcomes.RELATIVES, *outcomes.BOTH]


@dataclass(frozen=True)
class Setting:
    """How surveys are drawn and fitted. `share` is of the number of surveys asked for."""

    draw: Callable[[int, np.random.Generator], Study]
    share: float
    columns: list[str]
    methods: tuple[str, ...] = ("em", "bootstrap")
    roles: dict[str, str] = field(default_factory=dict)
    model_is_true: bool = True


def six_answers(n: int, rng: np.random.Generator) -> Study:
    """Splitting each answer at random into three adds parameters and no information."""
    people, segment = outcomes.people_with_outcomes(n, rng)
    people[ITEMS] = 3 * people[ITEMS] + rng.integers(3, size=(n, len(ITEMS)))
    return people, segment


SETTINGS = {
    "true": Setting(outcomes.people_with_outcomes, 1, ALL),
    "weights": Setting(outcomes.people_with_outcomes, 0.4, SOME, ("bootstrap",), {"weights": "weight"}),
    "six-answers": Setting(six_answers, 0.5, ["number", "owns"], ("bootstrap",)),
    "varied": Setting(outcomes.varied_people, 0.6, SOME, model_is_true=False),
    "clusters": Setting(
        outcomes.clustered_people, 1, SOME, roles={"strata": "stratum", "clusters": "cluster"}
    ),
    "clusters-ignored": Setting(outcomes.clustered_people, 0.2, SOME, ("em",)),
}


def study(setting: Setting, n: int, rng: np.random.Generator) -> Study:
    people, segment = setting.draw(n, rng)
    people = outcomes.with_relatives(people, segment, rng)
    return people.assign(weight=rng.lognormal(0, 0.5, n)), segment


def profiled(fit: bs.Segmentation, place: np.ndarray, columns: list[str]) -> pd.DataFrame:
    """Each column's mean or share of yes, with its 90% interval, by true segment."""
    totals = {name: "metric" for name in columns if name.startswith("total")}
    table = bs.profile(fit, columns, alpha=0.1, types=totals).table
    table = table.groupby("variable", sort=False).tail(3)
    table.loc[table.level.notna(), ["estimate", "lower", "upper"]] /= 100
    table["true_segment"] = np.argsort(place)[table.segment - 1]
    return table.set_index(["variable", "true_segment"])[["estimate", "lower", "upper", "method"]]


def rivals(
    fit: bs.Segmentation, place: np.ndarray, people: pd.DataFrame, weights: np.ndarray
) -> pd.DataFrame:
    """The means by BCH with no direct effects, and by a cross-table of labels."""
    membership = fit.membership.to_numpy()[:, place]
    segment_weights = {
        "plain BCH": membership @ bch_matrix(membership, weights),
        "labels": np.eye(3)[membership.argmax(axis=1)],
    }
    means = {}
    for name, values in segment_weights.items():
        weighted = values * weights[:, None]
        means[name] = (people.fillna(0).T @ weighted / (people.notna().T @ weighted)).stack()
    return pd.DataFrame(means).rename_axis(["variable", "true_segment"])


def truth_of(setting: Setting) -> pd.DataFrame:
    """The segments' means in a population or, where the model is false, the profile of its fit to one."""
    people, segment = study(setting, POPULATION, np.random.default_rng(0))
    means = people[setting.columns].groupby(segment).mean().T.stack()
    if not setting.model_is_true:
        means = profiled(*fit_in_order(people, segment), setting.columns).estimate
    truth = means.rename("truth").rename_axis(["variable", "true_segment"]).to_frame()
    return truth.join(people[setting.columns].std().rename("sd"), on="variable")


def one_survey(setting: Setting, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, float]]:
    people, segment = study(setting, PEOPLE, rng)
    fit, place = fit_in_order(people, segment, **setting.roles)
    weights = people["weight"].to_numpy() if fit.roles.weights else np.ones(PEOPLE)
    others = rivals(fit, place, people[setting.columns], weights)
    tables = {}
    for method in setting.methods:
        fit = fit if method == "em" else bootstrapped(fit)
        tables[method] = profiled(fit, place, setting.columns).join(others)
    noise = bs.profile(fit, outcomes.NOISE)
    alarms = {
        "entropy": fit.entropy,
        "one test": (noise.tests.p < 0.05).mean(),
        "any adjusted test": (noise.tests.p_adjusted < 0.05).any(),
        "any letter": (noise.table.above != "").any(),
        "noise taken to follow the answers": (noise.tests.method != "bch").mean(),
    }
    return pd.concat(tables, names=["fit"]), alarms


def summary(cells: pd.DataFrame) -> pd.Series:
    """Of one column. A bias is the largest over the segments, in standard deviations of the column.

    The range is the highest segment's mean less the lowest one's.
    """
    by_segment = cells.groupby("true_segment")[["estimate", "plain BCH", "labels", "truth", "sd"]].mean()
    truth = by_segment.pop("truth")
    bias = by_segment.sub(truth, axis=0).abs().div(by_segment.pop("sd"), axis=0).max()
    ranges = (by_segment.loc[truth.idxmax()] - by_segment.loc[truth.idxmin()]) / np.ptp(truth)
    return pd.Series(
        {
            "bias": bias["estimate"],
            "bias of plain BCH": bias["plain BCH"],
            "range / true": ranges["estimate"],
            "that of labels": ranges["labels"],
            "coverage": ((cells.lower <= cells.truth) & (cells.truth <= cells.upper)).mean(),
            **{method: (cells.method == method).mean() for method in ("bch", "direct", "membership")},
        }
    )


def accuracy(name: str, surveys: int) -> None:
    setting = SETTINGS[name]
    count = max(round(surveys * setting.share), 1)
    stream = list(SETTINGS).index(name)
    tables, alarms = zip(
        *(one_survey(setting, np.random.default_rng([stream, seed])) for seed in range(count)), strict=True
    )
    cells = pd.concat(tables).reset_index().join(truth_of(setting), on=["variable", "true_segment"])
    print(f"\n{name}: {count} surveys of {PEOPLE:,}")
    print(cells.groupby(["fit", "variable"], sort=False).apply(summary).round(3).to_string())
    print(pd.DataFrame(alarms).mean().round(3).to_dict(), flush=True)


def speed(n: int) -> None:
    people, segment = outcomes.people_with_outcomes(n, np.random.default_rng(0))
    fit, _ = fit_in_order(people, segment)
    columns = [*ITEMS, "number", "owns", *outcomes.NOISE]
    for when in ("with its bootstrap", "again"):
        began = time.process_time()
        bs.profile(fit, columns)
        seconds = time.process_time() - began
        print(f"{n:,} respondents, {len(columns)} variables, {when}: {seconds:.2f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=160)
    parser.add_argument("settings", nargs="*", choices=[*SETTINGS, "speed"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    for name in options.settings or [*SETTINGS, "speed"]:
        if name == "speed":
            speed(1000)
            speed(1_000_000)
        else:
            accuracy(name, options.surveys)


if __name__ == "__main__":
    main()
