"""Whether a search invents segments in one skewed population, and whether it then says so."""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array

type Draw = Callable[[np.random.Generator, tuple[int, int]], Array]

STUDIES: dict[str, tuple[Any, Draw]] = {
    "negative binomial": (bs.NegativeBinomial, lambda rng, size: rng.negative_binomial(1.2, 0.2, size)),
    "negative binomial as Poisson": (bs.Poisson, lambda rng, size: rng.negative_binomial(1.2, 0.2, size)),
    "log-normal with zeros": (
        bs.Amount,
        lambda rng, size: rng.lognormal(3, 1, size) * (rng.random(size) > 0.3),
    ),
    "log-normal, whole units": (bs.Amount, lambda rng, size: rng.lognormal(2.5, 1, size).round()),
    "gamma, shape 2": (bs.Amount, lambda rng, size: rng.gamma(2, 30, size)),
    "gamma, shape 0.7": (bs.Amount, lambda rng, size: rng.gamma(0.7, 30, size)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--respondents", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=4)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    print("| Population | k = 1 | More, with the warning of shape | More, without |")
    for name, (family, draw) in STUDIES.items():
        outcomes = [0, 0, 0]
        for seed in range(options.replicates):
            data = pd.DataFrame(draw(np.random.default_rng(seed), (options.respondents, options.columns)))
            best = bs.LatentClass([family(list(data))]).search(data, k=range(1, 5), starts=10).best
            outcomes[0 if best.k == 1 else 1 if any("shuffled" in text for text in best.warnings) else 2] += 1
        print(f"| {name} |", *(f"{count} |" for count in outcomes), flush=True)


if __name__ == "__main__":
    main()
