"""How often each criterion finds the true number of segments in simulated surveys."""

import argparse
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.surveys import nominal_answers, survey_weights, with_entropy

N = 1000
SETTINGS = {
    "equal sizes": ([0.25] * 4, 1),
    "60/25/10/5": ([0.6, 0.25, 0.1, 0.05], 1),
    "noise": ([1.0], 1),
    "noise, design effect 3": ([1.0], 3),
    "equal sizes, design effect 3": ([0.25] * 4, 3),
}


def studies(sizes: Sequence[float], design_effect: float, count: int, seed: int) -> Iterator[pd.DataFrame]:
    """Twelve items of three levels, with an entropy of 0.8 under the true parameters."""
    for study in range(count):
        rng = np.random.default_rng([seed, study])
        probabilities = with_entropy(rng.normal(size=(12, len(sizes), 3)), np.array(sizes), 0.8, rng)
        answers = nominal_answers(probabilities, rng.choice(len(sizes), N, p=sizes), rng)
        yield answers.assign(weight=survey_weights(N, design_effect, rng))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--criteria", nargs="+", default=["bic", "loo", "cv"])
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    model = bs.LatentClass([bs.Categorical([f"q{j + 1}" for j in range(12)])], weights="weight")
    for name, (sizes, design_effect) in SETTINGS.items():
        truth = len(sizes)
        for criterion in options.criteria:
            chosen = np.array(
                [
                    model.search(data, k=range(1, truth + 3), criterion=criterion, starts=10).best.k
                    for data in studies(sizes, design_effect, options.studies, options.seed)
                ]
            )
            fewer, right, more = ((np.sign(chosen - truth) == sign).sum() for sign in (-1, 0, 1))
            print(
                f"{name:30} {criterion:4} right {right:4}  too few {fewer:4}  too many {more:4}", flush=True
            )


if __name__ == "__main__":
    main()
