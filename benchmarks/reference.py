"""How often default starts reach the best known optimum of each reference case."""

import argparse
import time
import warnings

import bayesseg as bs
from tests.support.reference_cases import likelihood_cases, prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    reached = total = 0
    for name, case in likelihood_cases().items():
        if options.only in name:
            (model, inputs), began = prepare(case), time.perf_counter()
            fits = [model.fit(**inputs, k=case["k"], seed=seed) for seed in range(options.seeds)]
            seconds = (time.perf_counter() - began) / options.seeds
            hits = sum(abs(fit.log_likelihood - case["log_likelihood"]) < 0.01 for fit in fits)
            reached, total = reached + hits, total + len(fits)
            starts = sum(fit.starts for fit in fits) / len(fits)
            print(f"{name:32} {hits:4} of {len(fits)} seeds {starts:6.0f} starts {seconds:7.3f} s a fit")
    print(f"Best known optimum in {reached} of {total} fits ({reached / total:.2%})")


if __name__ == "__main__":
    main()
