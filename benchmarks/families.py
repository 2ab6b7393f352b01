"""The time that each family takes to fit three segments, from 1,000 to 100,000 respondents."""

import argparse
import math
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

import bayesseg as bs
from tests.support import simulated

STUDIES: dict[str, Callable[[int, np.random.Generator], simulated.Study]] = {
    "Categorical": simulated.categorical,
    "Categorical, one joint pair": partial(simulated.categorical, joint=True),
    "Ordinal": simulated.ordinal,
    "Ordinal, 3 styles": partial(simulated.ordinal, styles=3),
    "Ordinal, continuous styles": partial(simulated.ordinal, styles="continuous"),
    "Gaussian": simulated.gaussian,
    "Gaussian, full": partial(simulated.gaussian, covariance="full"),
    "Poisson": simulated.poisson,
    "NegativeBinomial": simulated.negative_binomial,
    "Amount": simulated.amount,
    "Regression, 1 row": simulated.regression,
    "Regression, 8 rows": partial(simulated.regression, rows=8),
    "Regression, binary, 8 rows": partial(simulated.regression, rows=8, binary=True),
    "Choice": simulated.choice,
    "MaxDiff": simulated.maxdiff,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--starts", type=int, default=10, help="0 for the default, which adapts to the size")
    parser.add_argument("--only", default="", help="run the families whose name holds this")
    parser.add_argument("--cpu", action="store_true", help="report CPU time, not wall time")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    clock = time.process_time if options.cpu else time.perf_counter
    print("| Family |", *(f"{n:,} |" for n in options.sizes), "Exponent |")
    for name, study in STUDIES.items():
        if options.only in name:
            seconds = []
            # The first, tiny fit pays for the imports.
            for n in (200, *options.sizes):
                model, inputs = study(n, np.random.default_rng(0))
                began = clock()
                model.fit(**inputs, k=3, starts=options.starts or None)
                seconds.append(clock() - began)
            growth = math.log(seconds[-1] / seconds[1]) / (
                math.log(options.sizes[-1] / options.sizes[0]) or 1
            )
            print(f"| {name} |", *(f"{own:.3f} s |" for own in seconds[1:]), f"{growth:.2f} |", flush=True)


if __name__ == "__main__":
    main()
