"""A survey that cannot tell segments 1 from 2 or 3 from 4, and a MaxDiff that can tell only those apart."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax

import bayesseg as bs
from bayesseg.base.arrays import Array
from bayesseg.families.contract import draw_from
from benchmarks.workloads import nominal_answers, true_membership, with_entropy

SIZES = np.array([0.35, 0.3, 0.2, 0.15])
QUESTIONS = [f"q{j + 1}" for j in range(8)]
JOINT = bs.LatentClass([bs.Categorical(QUESTIONS), bs.MaxDiff(convention="sequential")], id="id")


class JointStudy(NamedTuple):
    people: pd.DataFrame
    tasks: pd.DataFrame
    segment: Array
    best_accuracy: float  # of Bayes' rule with the true parameters


def joint_study(n: int, rng: np.random.Generator, contrast: float = 0.9) -> JointStudy:
    """`contrast` is how far the two kinds of MaxDiff utilities lie from their mean, at most."""
    segment = rng.choice(4, n, p=SIZES)
    probabilities = with_entropy(rng.normal(size=(8, 2, 3)), np.array([0.65, 0.35]), 0.75, rng)[
        :, [0, 0, 1, 1]
    ]
    people = nominal_answers(probabilities, segment, rng).assign(id=np.arange(n))
    difference = rng.permutation(np.linspace(-contrast, contrast, 10))
    utilities = rng.normal(0, 0.5, 10) + np.outer([1, -1, 1, -1], difference)
    item = rng.random((n, 6, 10)).argsort()[..., :4]
    utility, places = utilities[:, item], np.arange(4)
    best = draw_from(np.exp(utility[segment, np.arange(n)]), rng)[..., None] == places
    worst = draw_from(np.exp(-utility[segment, np.arange(n)]) * ~best, rng)[..., None] == places
    picks = log_softmax(utility, -1) * best + log_softmax(np.where(best, -1e9, -utility), -1) * worst
    truth = np.log(true_membership(probabilities, SIZES, people)) + picks.sum(axis=(2, 3)).T
    person, task, _ = np.indices(item.shape)
    columns = {"id": person, "task": task, "item": item, "best": best * 1, "worst": worst * 1}
    tasks = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return JointStudy(people, tasks, segment, float((truth.argmax(axis=1) == segment).mean()))


def accuracy(labels: pd.Series, truth: Array) -> float:
    """The share classified correctly, under the best matching of labels."""
    table = pd.crosstab(labels.to_numpy(), truth).to_numpy()
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(truth))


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
        search = JOINT.search(people, tasks=tasks, k=range(1, 7), starts=20)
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
