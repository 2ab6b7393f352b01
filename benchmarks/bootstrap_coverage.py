"""How often 90% intervals hold the truth: where the model is true, where it is not, and under clusters."""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.bootstrap_studies import SIZES, conjoint, covered, survey

# Each setting's population, given a seed, and its sample size.
SETTINGS = {
    "survey, model true": (survey, 1000),
    "survey, people vary": (partial(survey, within=0.5), 1000),
    "survey, clustered": (partial(survey, clustered=True), 1000),
    "choices, model true": (conjoint, 400),
    "choices, people vary": (partial(conjoint, within=0.6), 400),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--populations", type=int, default=4)
    parser.add_argument("--samples", type=int, default=15, help="from each population")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    for name, (make, n) in SETTINGS.items():
        rows = []
        for number in range(options.populations):
            population = make(options.seed + number)
            rng = np.random.default_rng([options.seed, number])
            limit = population.limit(rng)
            for _ in range(options.samples):
                sample = population.sample(n, rng)
                fit = population.model.fit(k=len(SIZES), starts=16, **sample)
                by_errors = {
                    str(errors): covered(fit, limit, sample, errors=errors)
                    for errors in (None, "classical", "robust")
                }
                rows.append(pd.concat(by_errors).rename({"None": "bootstrap"}))
        print(name, pd.DataFrame(rows).mean().unstack().round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main()
