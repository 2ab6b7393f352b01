"""How often the warning of a large residual is raised, rightly and wrongly, and what it costs."""

import argparse
import time
import warnings

import numpy as np

import bayesseg as bs
from bayesseg.latent_class.checks.answer_notices import answer_cautions
from bayesseg.latent_class.fit import fitted_mixture
from tests.support.dependence_studies import STUDIES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--only", default="", help="run the studies whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    print("| Data | Warned | CPU time of the checks |")
    for name, study in STUDIES.items():
        if options.only in name:
            warned, seconds = 0, []
            for seed in range(options.replicates):
                model, inputs = study(np.random.default_rng(seed))
                fit = model.fit(**inputs, k=3, starts=8)
                warned += any("residuals()" in text for text in fit.warnings)
                problem, membership, began = (
                    fitted_mixture(fit).problem(),
                    fit.membership.to_numpy(),
                    time.process_time(),
                )
                list(
                    answer_cautions(
                        problem, fit.solution.mixture, fit.solution.mode, membership, np.random.default_rng(0)
                    )
                )
                seconds.append(time.process_time() - began)
            print(
                f"| {name} | {warned} of {options.replicates} | {1000 * np.median(seconds):.1f} ms |",
                flush=True,
            )


if __name__ == "__main__":
    main()
