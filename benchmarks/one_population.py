"""Whether a search invents segments in one skewed population, and whether it then says so."""

import argparse
import warnings

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.skewed_populations import STUDIES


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
            best = (
                bs.LatentClass([family(list(data))])
                .search(data, k=range(1, 5), criterion="bic", starts=10)
                .best
            )
            outcomes[0 if best.k == 1 else 1 if any("shuffled" in text for text in best.warnings) else 2] += 1
        print(f"| {name} |", *(f"{count} |" for count in outcomes), flush=True)


if __name__ == "__main__":
    main()
