"""The adjacent-category logit of ratings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.data.answers import Grid
from bayesseg.families.backend import NUMPY, Backend, Tensor
from bayesseg.families.coded import CodedPart, Group, by_feature, by_group, grouped, one_hot
from bayesseg.families.contract import Estimate, Params, Priors, draw_from
from bayesseg.families.priors import Dirichlet, Normal, Prior, by_segment, prior_sd

_LONGEST_STEP = 1.5


def scores(points: int) -> Array:
    """Equal steps with mean 0 and variance 1, so that an effect means the same on scales of any length."""
    steps = np.arange(points) - (points - 1) / 2
    return steps / steps.std()


class Layout(NamedTuple):
    """Every length of scale side by side as rows, and the items as columns, so that one array holds them all."""

    score: Array  # of each row
    feature: Array  # rows by items: which feature each cell is
    real: Array  # rows by items: 1 where the row is a point of the item's scale
    row: Array  # of each feature
    item: Array  # of each feature


@dataclass(frozen=True, eq=False)
class OrdinalPart(CodedPart, kind="ordinal_part"):
    """``P(point | segment, style) ∝ baseline · exp(location · score) · tilt``, here with one style and no tilt.

    Locations sum to zero over the segments, so the baseline is that of a segment in their middle.
    """

    ordered = True

    @cached_property
    def _groups(self) -> list[Group]:
        return grouped("baseline", self.items)

    @cached_property
    def _layout(self) -> Layout:
        shapes = [group.shape for group in self._groups]
        firsts = np.cumsum([0, *(points for _, points in shapes)])
        row = np.concatenate(
            [np.tile(np.arange(n) + firsts[g], count) for g, (count, n) in enumerate(shapes)]
        )
        item = np.repeat(np.arange(len(self.items)), [len(item.labels) for item in self.items])
        feature, real = np.zeros((firsts[-1], len(self.items)), int), np.zeros((firsts[-1], len(self.items)))
        feature[row, item], real[row, item] = np.arange(len(row)), 1
        return Layout(np.concatenate([scores(points) for _, points in shapes]), feature, real, row, item)

    def block(self, answers: Grid, dtype: Any) -> Any:
        return one_hot(self._groups, answers.values, dtype)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        overall = by_group(self._groups, self.overall)
        priors: dict[str, Prior] = {
            group.name: Dirichlet(
                self._dims(group, "rating", "point"),
                strength * overall[group.name],
                start=overall[group.name],
            )
            for group in self._groups
        }
        return {
            **priors,
            "location": Normal(by_segment(k, rating=self.person_columns), prior_sd(strength), -2),
        }

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        normaliser = xp.log(self._odds(xp, params).sum(axis=-2))
        return self._logits(xp, params) - xp.take(normaliser, self._layout.item)

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        """A Newton step for each location, then proportional fitting of the baselines."""
        score, pseudo_counts = self._layout.score, self._wide(NUMPY, self._pseudo_counts(priors))
        observed, tilt = self._wide(NUMPY, statistics["sums"]), self._tilt(NUMPY, params)
        answered, location = self._answered(statistics, observed), params["location"]
        baseline, odds = self._wide(NUMPY, self._baseline(NUMPY, params)), self._odds(NUMPY, params)
        total = tilt @ odds
        expected, mean = odds * (tilt.mT @ (answered / total)), (tilt * score) @ odds / total
        # What all locations move by goes into the baseline, whose prior therefore has a say.
        pull = score @ (pseudo_counts - pseudo_counts.sum(axis=0) * baseline)[:, None] / location.shape[1]
        slope = score @ (observed - expected) + priors["location"].gradient(location) + pull
        curvature = score**2 @ expected - (answered * mean**2).sum(axis=-2)
        curvature += priors["location"].precision + score**2 @ pseudo_counts / location.shape[1] + 1e-9
        step = np.clip(slope / curvature, -_LONGEST_STEP, _LONGEST_STEP)
        common = step.mean(axis=1, keepdims=True)
        odds *= np.exp(step[:, :, None] * score[:, None])
        baseline = baseline * np.exp(common * score[:, None])
        baseline /= baseline.sum(axis=1, keepdims=True)
        expected = (odds * (tilt.mT @ (answered / (tilt @ odds)))).sum(axis=1)
        baseline *= (observed.sum(axis=1) + pseudo_counts) / (
            expected + pseudo_counts.sum(axis=0) * baseline + 1e-200
        )
        roots = by_group(self._groups, np.sqrt(self._narrow(baseline)))
        baselines = {name: priors[name].from_root(root) for name, root in roots.items()}
        return {**baselines, "location": location + step - common}

    def gradient(self, params: Params, statistics: Params) -> Params:
        observed, tilt = self._wide(NUMPY, statistics["sums"]), self._tilt(NUMPY, params)
        odds = self._odds(NUMPY, params)
        excess = observed - odds * (tilt.mT @ (self._answered(statistics, observed) / (tilt @ odds)))
        baseline = self._narrow(excess.sum(axis=1)) / self._baseline(NUMPY, params)
        return {**by_group(self._groups, baseline), "location": self._layout.score @ excess}

    def estimates(self, params: Params) -> list[Estimate]:
        probability, names = self._probabilities(params), self.person_columns
        means = [
            own @ point_values(item.labels)
            for own, item in zip(self._by_item(probability).values(), self.items, strict=True)
        ]
        steps = np.array([np.diff(scores(len(item.labels)))[0] for item in self.items])
        return [
            Estimate("mean_rating", "rating", np.stack(means, axis=-1), names),
            Estimate("location", "rating", params["location"] * steps, names),
            self._shares("baseline", "point", self._baseline(NUMPY, params)),
            self._shares("probability", "answer", probability),
        ]

    def answer_probabilities(self, params: Params) -> dict[Name, Array]:
        return self._by_item(self._probabilities(params))

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        layout, tilt = self._layout, self._draw_tilts(params, len(segment), rng)
        odds, rows = self._odds(NUMPY, params), []
        for j, real in enumerate(layout.real.T > 0):
            rows.append(draw_from(odds[:, real, j][segment] * tilt[:, real], rng))
        return Grid(np.array(rows, like.values.dtype))

    def _tilt(self, xp: Backend, params: Params) -> Tensor:
        """(..., 1, styles, rows): the factor by which each style multiplies the odds of each point."""
        return np.ones((1, len(self._layout.score)))

    def _draw_tilts(self, params: Params, people: int, rng: np.random.Generator) -> Array:
        return self._tilt(NUMPY, params)

    def _answered(self, statistics: Params, observed: Array) -> Array:
        """Batch by segments by styles by items: how many answers there are."""
        return observed.sum(axis=-2, keepdims=True)

    def _probabilities(self, params: Params) -> Array:
        return np.exp(self.coefficients(NUMPY, params))

    def _baseline(self, xp: Backend, params: Params) -> Tensor:
        return xp.concat(by_feature(xp, self._groups, params))

    def _pseudo_counts(self, priors: Priors) -> Array:
        return np.concatenate([priors[group.name].pseudo_counts.ravel() for group in self._groups])

    def _logits(self, xp: Backend, params: Params) -> Tensor:
        """(..., segments, features), not yet normalised."""
        layout = self._layout
        slope = xp.take(params["location"], layout.item) * layout.score[layout.row]
        return xp.log(self._baseline(xp, params))[..., None, :] + slope

    def _odds(self, xp: Backend, params: Params) -> Tensor:
        """(..., segments, rows, items)."""
        baseline = self._wide(xp, self._baseline(xp, params))[..., None, :, :]
        return baseline * xp.exp(params["location"][..., None, :] * self._layout.score[:, None])

    def _wide(self, xp: Backend, features: Tensor) -> Tensor:
        return xp.take(features, self._layout.feature) * self._layout.real

    def _narrow(self, cells: Array) -> Array:
        return cells[..., self._layout.row, self._layout.item]


def point_values(labels: tuple[Any, ...]) -> Array:
    """The points as numbers: their own, or 1, 2, ... if they are words."""
    worded = any(isinstance(label, str) for label in labels)
    return np.arange(1.0, len(labels) + 1) if worded else np.array(labels, float)
