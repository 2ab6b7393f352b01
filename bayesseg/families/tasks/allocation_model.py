"""Constant sums: a Dirichlet-multinomial around the conditional logit's shares.

A hundred points are far less evidence than a hundred choices. Counting them as such invents segments, and
counting them as one finds none, so the ``concentration`` learns how much they are worth.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, distinct_rows
from bayesseg.data.answers import Ragged
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Params, Priors, Work
from bayesseg.families.priors import Gamma, Prior
from bayesseg.families.tasks.choice_model import ChoicePart, Sets
from bayesseg.families.tasks.picks import logit
from bayesseg.families.tasks.responses import Shares

# Per point. There the points vary within 1% of independent choices.
_MOST_CONCENTRATED = 100


class _Block(NamedTuple):
    """An entry is a distinct number of points on a place of a set."""

    sets: Sets
    position: Array  # of each entry among places by sets
    points: Array
    givers: Matrix  # entries by respondents
    places: Matrix  # entries by the flattened places by sets
    tasks: Array  # by respondent, like the next two
    freedom: Array  # alternatives less one, summed over tasks
    constant: Array


@dataclass(frozen=True, eq=False)
class AllocationPart(ChoicePart, kind="allocation_part"):
    response: Shares

    def block(self, answers: Ragged, dtype: Any) -> _Block:
        # Differences of log-gammas need double precision, whatever the rest of the pass uses.
        (sets, cells), people = self.sets(answers, float), len(answers)
        first, entry = distinct_rows([cells.position, cells.times], len(cells.times))
        position, entries = cells.position[first], np.arange(len(first))
        orderings = answers.lengths * NUMPY.gammaln(self.response.points + 1.0)
        return _Block(
            sets,
            position,
            cells.times[first],
            incidence(entry, cells.person, (len(first), people), float),
            incidence(entries, position, (len(first), sets.design[0].size), float),
            answers.lengths.astype(float),
            np.bincount(answers.person, answers.shown.sum(axis=1) - 1, people),
            orderings - np.bincount(cells.person, NUMPY.gammaln(cells.times + 1), people),
        )

    def own_priors(self, k: int, strength: float) -> dict[str, Prior]:
        ceiling = np.array([_MOST_CONCENTRATED * float(self.response.points)])
        prior = Gamma({"allocation": ["concentration"]}, strength / 10, strength / 500, ceiling, start=5.0)
        return super().own_priors(k, strength) | {"concentration": prior}

    def natural(self, xp: Backend, params: Params) -> Params:
        return super().natural(xp, params) | {"concentration": params["concentration"][..., None]}

    def class_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        concentration = xp.cast(natural["concentration"], np.float64)
        probability, _ = block.sets.probabilities(xp, natural["utility"])
        weight = concentration * xp.take(xp.reshape(probability, 2, [block.places.shape[1]]), block.position)
        work.kept["probability"], work.kept["weight"] = probability, weight
        whole = xp.gammaln(concentration) - xp.gammaln(concentration + self.response.points)
        parts = xp.dot(xp.gammaln(weight + block.points) - xp.gammaln(weight), block.givers)
        return parts + whole * block.tasks + block.constant

    def derivatives(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        probability = work.kept["probability"]
        # The score is a plain logit's, with the points replaced by the choices that they are worth.
        worth = NUMPY.dot(membership, block.givers.T) * _worth(work.kept["weight"], block.points)
        counts = NUMPY.dot(worth, block.places).reshape(probability.shape)
        seen, people = counts.sum(axis=-2), membership.sum(axis=1)
        return {
            "score": block.sets.total(counts - probability * seen[..., None, :]),
            "worth": worth.sum(axis=(1, 2))[:, None],
            "tasks": (people @ block.tasks)[:, None],
            "freedom": (people @ block.freedom)[:, None],
        } | ({"curvature": block.sets.curvature(probability, seen)} if work.updating else {})

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        value, prior, points = params["concentration"], priors["concentration"], self.response.points
        score = value * (self._slope(value, statistics) + prior.gradient(value))
        # Of the log concentration, were the shares normal.
        information = statistics["freedom"] / 2 * value / (1 + value) * (points / (points + value)) ** 2
        step = np.clip(score / (information + prior.exposure * value + 1e-9), -1, 1)
        moved = np.minimum(value * np.exp(step), prior.ceiling)
        return super().update(params, statistics, priors) | {"concentration": moved}

    def gradient(self, params: Params, statistics: Params) -> Params:
        slope = self._slope(params["concentration"], statistics)
        return super().gradient(params, statistics) | {"concentration": slope}

    def estimates(self, params: Params) -> list[Estimate]:
        name = self.labelled(self.response.chosen)
        own = Estimate("concentration", "allocation", params["concentration"], [name], None, (0, np.inf))
        return [*super().estimates(params), own]

    def draw(self, params: Params, like: Ragged, utility: Array, rng: np.random.Generator) -> Array:
        weight = np.maximum(params["concentration"] * logit(utility, like.shown), 1e-200)
        # Gamma variates on the log scale, where small weights do not underflow.
        noisy = np.log(rng.gamma(weight + 1)) - rng.exponential(size=weight.shape) / weight
        return super().draw(params, like, noisy, rng)

    def picks_made(self, answers: Ragged) -> Array:
        return answers.lengths

    def _slope(self, concentration: Array, statistics: Params) -> Array:
        expected = statistics["tasks"] * _worth(concentration, self.response.points)
        return (statistics["worth"] - expected) / concentration


def _worth(weight: Array, points: Array | int) -> Array:
    from scipy.special import digamma

    return 1 + weight * (digamma(weight + points) - digamma(weight + 1))
