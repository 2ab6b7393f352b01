"""Whether three segments of content are found under strong differences in how people use the scale."""

import argparse
import warnings

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.recovery import accuracy
from tests.support.simulated import Ratings, ratings


def trial(study: Ratings, largest: int, starts: int | None) -> dict[str, float]:
    data, shift = study.data, pd.Series(study.style[:, 0])
    plain, classes = (
        bs.LatentClass([bs.Ordinal(list(data), styles=n)]).fit(data, k=3, starts=starts) for n in (1, 3)
    )
    search = bs.LatentClass([bs.Ordinal(list(data), styles="continuous")]).search(
        data, k=range(1, largest + 1), criterion="bic", starts=starts
    )
    best, found = accuracy(study.best_guess, study.segment), accuracy(search[3].labels, study.segment)
    return {
        "accuracy, true parameters": best,
        "accuracy, plain": accuracy(plain.labels, study.segment),
        "accuracy, styles=3": accuracy(classes.labels, study.segment),
        "accuracy, continuous": found,
        "continuous falls short by": best - found,
        "BIC finds three": search.best.k == 3,
        "shift explained by plain segments": shift.groupby(plain.labels).transform("mean").var()
        / shift.var(),
        "plain fit warns of rating level": any("rating level" in text for text in plain.warnings),
        "estimated shift against true, r": search[3].styles().style_shift.corr(shift),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--respondents", type=int, default=1000)
    parser.add_argument("--items", type=int, default=12)
    parser.add_argument("--points", type=int, default=5)
    parser.add_argument("--largest", type=int, default=5, help="the largest k to search")
    parser.add_argument("--starts", type=int, default=10, help="0 for the default of a fit")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    for styles in ("classes", "continuous", "linked"):
        studies = (
            ratings(options.respondents, np.random.default_rng(seed), styles, options.items, options.points)
            for seed in range(options.replicates)
        )
        table = pd.DataFrame(
            [trial(study, options.largest, options.starts or None) for study in studies], dtype=float
        )
        print(f"True styles: {styles}", table.agg(["mean", "min", "max"]).T.round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main()
