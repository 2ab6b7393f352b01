"""A survey that cannot tell segments 1 from 2 or 3 from 4, and a MaxDiff that can tell only those apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax

import bayesseg as bs
from bayesseg.base.arrays import Array
from bayesseg.families.contract import draw_from
from tests.support.surveys import nominal_answers, true_membership, with_entropy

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
