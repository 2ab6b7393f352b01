"""One simulated study under a sampling design, and whether its 90% intervals hold the truth."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from scipy.stats import norm, poisson

import bayesseg as bs
from bayesseg.base.arrays import Array
from tests.support.surveys import nominal_answers, survey_weights, true_membership

SIZES = np.array([0.5, 0.3, 0.2])
QUESTIONS = [f"q{j + 1}" for j in range(8)]
MODEL = bs.LatentClass(
    [bs.Categorical(QUESTIONS), bs.Gaussian(["x"]), bs.Poisson(["count"])], weights="weight"
)
# The design effect of weights that are unrelated to the answers, and how much each segment is oversampled.
DESIGNS = {
    "no weights": (1, [1, 1, 1]),
    "random weights": (2, [1, 1, 1]),
    "oversampled segment": (1.5, [1, 1.5, 3]),
}


def covered(
    n: int, design_effect: float, oversampling: list[float], rng: np.random.Generator
) -> dict[str, Array]:
    """For one study: whether each interval holds its true value."""
    probabilities = softmax(rng.normal(0, 0.8, (8, 3, 3)), axis=-1)
    mean, rate = rng.permutation([-1.0, 0.0, 1.0]), rng.permutation([1.5, 2.5, 4.0])
    segment = rng.choice(3, n, p=SIZES * oversampling / (SIZES @ oversampling))
    data = nominal_answers(probabilities, segment, rng).assign(
        x=rng.normal(mean[segment]), count=rng.poisson(rate[segment])
    )
    data["weight"] = survey_weights(n, design_effect, rng) / np.take(oversampling, segment)
    truth = (
        true_membership(probabilities, SIZES, data)
        * norm.pdf(data[["x"]], mean)
        * poisson.pmf(data[["count"]], rate)
    )
    truth /= truth.sum(axis=1, keepdims=True)

    fit = MODEL.fit(data, k=3, method="vi", starts=10)
    order = linear_sum_assignment(fit.membership.to_numpy().T @ truth, maximize=True)[1]
    values = {"share": SIZES[order], "probability": probabilities[:, order].swapaxes(1, 2).ravel()}
    values |= {"mean": mean[order], "sd": np.ones(3), "rate": rate[order]}
    rows = dict(list(fit.summary(prob=0.9).groupby("parameter")))
    hits = {
        name: ((rows[name].lower <= true) & (true <= rows[name].upper)).to_numpy()
        for name, true in values.items()
    }
    bounds = fit.membership_interval(0.9)
    inside = (bounds.lower.to_numpy() <= truth[:, order]) & (truth[:, order] <= bounds.upper.to_numpy())
    return {
        "shares": hits.pop("share"),
        "parameters": np.concatenate(list(hits.values())),
        "memberships": inside,
    }
