"""How often a fit warns of overlapping questions, rightly and wrongly, and what the check costs."""

import argparse
import time
import warnings
from functools import partial

import numpy as np

import bayesseg as bs
from bayesseg.latent_class.checks.indicators import FittedIndicators
from bayesseg.latent_class.checks.overlap import overlap_notices
from bayesseg.latent_class.fit import fitted_mixture
from bayesseg.results.replication import REPLICATES_FROM
from tests.support.dependence_studies import STUDIES
from tests.support.overlap_studies import (
    copied_answer,
    redundant_battery,
    volunteers_with_copies,
    weakest_match,
)

INDEPENDENT = {name: study for name, study in STUDIES.items() if "copied" not in name and "same" not in name}
PLANTED = {
    **{
        f"one answer copied by {share:.0%}": partial(copied_answer, share=share)
        for share in (0.2, 0.4, 0.6, 0.9)
    },
    **{
        f"a battery of six, correlated {r}": partial(redundant_battery, correlation=r)
        for r in (0.45, 0.6, 0.8)
    },
    "volunteers, one motive asked twice": partial(volunteers_with_copies, copies=1),
    "volunteers, one motive asked four times": partial(volunteers_with_copies, copies=3),
}
STARTS = 8
SEED = 2027


def warned(fit: bs.LatentClassFit) -> bool:
    return any(notice.code == "overlapping_questions" for notice in fit.warnings)


def check_seconds(fit: bs.LatentClassFit) -> float:
    fitted = fitted_mixture(fit)
    problem = fitted.problem()
    began = time.process_time()
    indicators = FittedIndicators.sampled(problem, fitted.mixture, fitted.mode)
    list(overlap_notices(indicators, np.random.default_rng(0)))
    return time.process_time() - began


def false_alarms(only: str, replicates: int) -> None:
    print("| Data | Warned | The check | A fit with default starts |")
    for name, study in INDEPENDENT.items():
        if only not in name:
            continue
        fits = []
        for seed in range(replicates):
            model, inputs = study(np.random.default_rng([SEED, seed]))
            fits.append(model.fit(**inputs, k=3, starts=STARTS))
        began = time.process_time()
        model.fit(**inputs, k=3)
        whole = time.process_time() - began
        check = np.median([check_seconds(fit) for fit in fits])
        count = sum(map(warned, fits))
        print(
            f"| {name} | {count} of {replicates} | {1000 * check:.1f} ms | {1000 * whole:.0f} ms |",
            flush=True,
        )


def power(only: str, replicates: int) -> None:
    print("| Overlap | Warned where it made a segment | Warned where it did not | The check |")
    for name, study in PLANTED.items():
        if only not in name:
            continue
        outcomes: dict[bool, list[bool]] = {True: [], False: []}
        seconds = []
        for seed in range(replicates):
            planted = study(np.random.default_rng([SEED, seed]))
            fit = planted.model.fit(planted.data, k=3, starts=STARTS)
            right = planted.counted_once.fit(planted.data, k=3, starts=STARTS)
            outcomes[weakest_match(fit, right) < REPLICATES_FROM].append(warned(fit))
            seconds.append(check_seconds(fit))
        cells = [f"{sum(outcome)} of {len(outcome)}" for outcome in outcomes.values()]
        print(f"| {name} | {' | '.join(cells)} | {1000 * np.median(seconds):.0f} ms |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--only", default="", help="run the studies whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    false_alarms(options.only, options.replicates)
    power(options.only, options.replicates)


if __name__ == "__main__":
    main()
