"""How often 90% intervals hold the truth, over simulated studies with and without survey weights."""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.interval_coverage import DESIGNS, covered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--n", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    table: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for design, settings in DESIGNS.items():
        for study in range(options.studies):
            for what, hits in covered(options.n, *settings, np.random.default_rng([2027, study])).items():
                table[design][what] += hits.mean() / options.studies
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
