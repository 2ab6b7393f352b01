"""How well a joint model finds four segments that neither the survey nor the MaxDiff can find alone."""

import argparse
import warnings

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.joint_study import JOINT, joint_study
from tests.support.recovery import accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--contrast", type=float, default=0.9)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    rows = []
    for seed in range(options.studies):
        people, tasks, segment, best_accuracy = joint_study(
            1000, np.random.default_rng([2027, seed]), options.contrast
        )
        search = JOINT.search(people, tasks=tasks, k=range(1, 7), criterion="bic", starts=20)
        survey = bs.LatentClass(JOINT.indicators[:1]).fit(people, k=4, starts=20)
        maxdiff = bs.LatentClass(JOINT.indicators[1:]).fit(tasks=tasks, k=4, starts=20)
        fits = {"joint": search[4], "survey alone": survey, "MaxDiff alone": maxdiff}
        row = {"true parameters": best_accuracy} | {
            name: accuracy(f.labels, segment) for name, f in fits.items()
        }
        rows.append(row | {"shortfall": best_accuracy - row["joint"], "BIC finds 4": search.best.k == 4})
    print(pd.DataFrame(rows).astype(float).agg(["mean", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
