"""Response styles: how people use a rating scale, as nuisance classes crossed with the segments.

A style adds ``shift · score + extremity · bend`` to the logit of every rating. It sees a respondent only
through their two totals of score and bend and through which items they answered, so the crossed table is
worked out once for each distinct such summary.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array, Name, distinct_rows
from bayesseg.columns.levels import Levels
from bayesseg.data.answers import Grid
from bayesseg.families import crossed
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Nuisance, Params, Priors, Work
from bayesseg.families.ordinal_model import OrdinalPart, scores
from bayesseg.families.priors import Gamma, Normal, Prior, newton_step, prior_sd

EFFECTS = ("shift", "extremity")
_USUAL_SD = 0.5
# How many standard deviations the grid of continuous styles reaches from its centre.
_REACH = 3.1


def bends(points: int) -> Array:
    """The squared scores with mean 0 and variance 1: high at both ends of the scale."""
    squares = scores(points) ** 2 - 1
    return squares / squares.std() if points > 2 else np.zeros(points)


class _Block(NamedTuple):
    answers: Array  # one-hot features by respondents
    summaries: Array  # which items were answered, the two totals and a 1, by distinct summary
    spread: Matrix | None  # distinct summaries by respondents; None where each respondent has their own


@dataclass(frozen=True, eq=False)
class StyledPart(OrdinalPart):
    """Ratings with styles, whose shares and effects a subclass supplies."""

    @property
    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def _styles(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        """Shares as (..., styles), and effects as (..., styles, 2)."""

    @abstractmethod
    def _style_update(
        self, params: Params, counts: Array, score: Array, curvature: Array, priors: Priors
    ) -> Params:
        """From each style's count of respondents, and its score and curvature in the two effects."""

    @abstractmethod
    def _style_gradient(self, params: Params, counts: Array, score: Array) -> Params: ...

    @cached_property
    def _shapes(self) -> Array:
        """The score and the bend of each row of the layout."""
        return np.stack(
            [self._layout.score, np.concatenate([bends(group.shape[1]) for group in self._groups])]
        )

    def block(self, answers: Grid, dtype: Any) -> _Block:
        people, features = len(answers), super().block(answers, dtype)
        totals = self._shapes[:, self._layout.row] @ features
        summaries = np.concatenate([answers.seen, totals, np.ones((1, people))], dtype=dtype)
        first, which = distinct_rows([*answers.seen, *totals.round(9)], people)
        if len(first) > 0.85 * people:
            return _Block(features, summaries, None)
        among = incidence(which, np.arange(people), (len(first), people), dtype)
        return _Block(features, np.ascontiguousarray(summaries[:, first]), among)

    def extent(self, block: _Block) -> int:
        return self._count * block.summaries.shape[1]

    def natural(self, xp: Backend, params: Params) -> Params:
        share, effects = self._styles(xp, params)
        normaliser = xp.log(self._tilt(xp, params) @ self._odds(xp, params))
        own = xp.concat([effects, xp.log(share)[..., None]])[..., None, :, :] + 0 * normaliser[..., :1]
        return {"coefficients": self._logits(xp, params), "styles": xp.concat([-normaliser, own])}

    def log_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        joint = xp.dot(natural["styles"], block.summaries)
        return xp.dot(natural["coefficients"], block.answers) + crossed.sum_out(xp, joint, work, block.spread)

    def statistics(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        return {
            "sums": NUMPY.dot(membership, block.answers.T),
            "styles": NUMPY.dot(crossed.split(membership, work), block.summaries.T),
        }

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        params = {**params, **super().update(params, statistics, priors)}
        return {**params, **self._style_update(params, *self._derivatives(params, statistics), priors)}

    def gradient(self, params: Params, statistics: Params) -> Params:
        counts, score, _ = self._derivatives(params, statistics)
        return {**super().gradient(params, statistics), **self._style_gradient(params, counts, score)}

    def answer_probabilities(self, params: Params) -> dict[Name, Array]:
        # Styles tie the ratings together, so a segment's probabilities do not multiply out to a pair's.
        return {}

    def _derivatives(self, params: Params, statistics: Params) -> tuple[Array, Array, Array]:
        shapes, tilt, odds = self._shapes, self._tilt(NUMPY, params), self._odds(NUMPY, params)
        answered, totals = statistics["styles"][..., :-3], statistics["styles"][..., -3:].sum(axis=1)
        inverse = 1 / (tilt @ odds)
        expected = tilt[:, 0] * ((answered * inverse) @ odds.mT).sum(axis=1)
        means = [(tilt * shape) @ odds * inverse for shape in shapes]
        curvature = np.empty((*expected.shape[:2], 2, 2))
        for a, b in ((0, 0), (0, 1), (1, 1)):
            squares = np.einsum("bksj,bksj,bksj->bs", answered, means[a], means[b])
            curvature[..., a, b] = curvature[..., b, a] = expected @ (shapes[a] * shapes[b]) - squares
        return totals[..., 2], totals[..., :2] - expected @ shapes.T, curvature

    def _tilt(self, xp: Backend, params: Params) -> Tensor:
        return xp.exp(xp.dot(self._styles(xp, params)[1], self._shapes))[..., None, :, :]

    def _draw_tilts(self, params: Params, people: int, rng: np.random.Generator) -> Array:
        return self._tilt(NUMPY, params)[0, crossed.draw_classes(self._styles(NUMPY, params)[0], people, rng)]

    def _answered(self, statistics: Params, observed: Array) -> Array:
        return statistics["styles"][..., :-3]

    def _probabilities(self, params: Params) -> Array:
        """Averaged over the styles."""
        share, tilt, odds = (
            self._styles(NUMPY, params)[0],
            self._tilt(NUMPY, params),
            self._odds(NUMPY, params),
        )
        return self._narrow(odds * (tilt.mT @ (share[..., None, :, None] / (tilt @ odds))))


@dataclass(frozen=True, eq=False)
class StyleClasses(StyledPart, kind="style_classes_part"):
    """A few classes, whose shifts and extremities each sum to zero."""

    classes: int

    @property
    def _count(self) -> int:
        return self.classes

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        angle = 2 * np.pi * np.arange(self.classes) / self.classes + 0.6
        start = _USUAL_SD * np.column_stack([np.cos(angle), np.sin(angle)])
        share = crossed.share_prior("style", self.classes, strength)
        effect = Normal({**share.dims, "effect": EFFECTS}, prior_sd(strength), -2, start=start)
        return {**super().priors(k, strength), "style_share": share, "style_effect": effect}

    def nuisance(self, params: Params) -> Nuisance:
        effect = params["style_effect"]
        return crossed.ordered("style", params["style_share"], shift=effect[..., 0], extremity=effect[..., 1])

    def estimates(self, params: Params) -> list[Estimate]:
        return [
            *super().estimates(params),
            *_sourced(crossed.class_estimates(self.nuisance(params)), self.items),
        ]

    def _styles(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        return params["style_share"], params["style_effect"]

    def _style_update(
        self, params: Params, counts: Array, score: Array, curvature: Array, priors: Priors
    ) -> Params:
        effect, prior = params["style_effect"], priors["style_effect"]
        inverse = np.linalg.inv(curvature + (prior.precision + 1e-6) * np.eye(2))
        free = inverse @ (score + prior.gradient(effect))[..., None]
        # The Newton step that keeps the sums at zero, by a Lagrange multiplier.
        multiplier = np.linalg.inv(inverse.sum(axis=1, keepdims=True)) @ free.sum(axis=1, keepdims=True)
        step = (free - inverse @ multiplier)[..., 0]
        step /= np.maximum(np.abs(step).max(axis=(1, 2), keepdims=True) / _USUAL_SD, 1)
        return {"style_share": priors["style_share"].mode(counts), "style_effect": effect + step}

    def _style_gradient(self, params: Params, counts: Array, score: Array) -> Params:
        return {"style_share": counts / params["style_share"], "style_effect": score}


@dataclass(frozen=True, eq=False)
class ContinuousStyles(StyledPart, kind="continuous_styles_part"):
    """Styles over a grid of `nodes` (z1, z2), whose `masses` are those of two standard normals.

    ``shift = scale_1 z1`` and ``extremity = link_1 z1 + link_2 (z1² - 1) / 2 + scale_2 z2``. Without the links,
    a tie between the two would become a segment.
    """

    nodes: Array
    masses: Array

    @classmethod
    def for_battery(cls, items: tuple[Levels, ...], overall: Array, answers: Grid) -> Self:
        """An even grid that is finer the more ratings pin a respondent's style down.

        The integrand is then a narrow peak, which the wide gaps of a Gauss-Hermite rule would miss.
        """
        answered = np.sqrt(answers.count().max())
        axes = [
            np.linspace(-2.8, 2.8, int(np.clip(round(fine * answered), least, most)))
            for fine, least, most in ((2.2, 7, 21), (1.5, 5, 11))
        ]
        nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
        nodes = nodes[np.hypot(*nodes.T) < _REACH]
        masses = np.exp(-0.5 * (nodes**2).sum(axis=1))
        masses /= masses.sum()
        return cls(items, overall, nodes / np.sqrt(masses @ nodes**2), masses)

    @property
    def _count(self) -> int:
        return len(self.masses)

    @cached_property
    def _loadings(self) -> Array:
        """Nodes by effects by the two scales and the two links."""
        (z1, z2), zero = self.nodes.T, np.zeros(self._count)
        bend = (z1**2 - 1) / 2
        return np.array([[z1, zero, zero, zero], [zero, z2, z1, bend]]).transpose(2, 0, 1)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        return {
            **super().priors(k, strength),
            "style_scale": Gamma({"effect": EFFECTS}, strength * _USUAL_SD, strength, start=_USUAL_SD),
            "style_link": Normal({"link": ("linear", "quadratic")}, prior_sd(strength)),
        }

    def nuisance(self, params: Params) -> Nuisance:
        share, effects = self._styles(NUMPY, params)
        return Nuisance("style", share, {name: effects[..., i] for i, name in enumerate(EFFECTS)}, None)

    def estimates(self, params: Params) -> list[Estimate]:
        styles = self.nuisance(params)
        shift, extremity = styles.effects.values()
        sd = np.sqrt(np.stack([np.vecdot(styles.share, own**2) for own in (shift, extremity)], axis=-1))
        correlation = np.vecdot(styles.share, shift * extremity) / sd.prod(axis=-1)
        own = [
            Estimate("style_link", "link", params["style_link"], ["link"] * 2, ("linear", "quadratic")),
            Estimate("style_sd", "effect", sd, ["effect"] * 2, EFFECTS, (0, math.inf)),
            Estimate(
                "style_correlation", "effects", correlation[:, None], ["shift x extremity"], None, (-1, 1)
            ),
        ]
        return [*super().estimates(params), *_sourced(own, self.items)]

    def _styles(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        effects = xp.dot(
            xp.concat([params["style_scale"], params["style_link"]]), self._loadings.reshape(-1, 4).T
        )
        return self.masses + 0 * effects[..., :1], xp.reshape(effects, 1, [self._count, 2])

    def _style_update(
        self, params: Params, counts: Array, score: Array, curvature: Array, priors: Priors
    ) -> Params:
        gradient, scale = self._style_gradient(params, counts, score), params["style_scale"]
        slope = np.hstack(
            [gradient[name] + priors[name].gradient(params[name]) for name in ("style_scale", "style_link")]
        )
        precision = np.hstack(
            [
                priors["style_scale"].events / scale**2,
                np.full((len(scale), 2), priors["style_link"].precision),
            ]
        )
        curvature = np.tensordot(
            curvature, self._loadings[:, :, None, :, None] * self._loadings[:, None, :, None], 3
        )
        step = newton_step(slope, curvature, precision).clip(-_USUAL_SD, _USUAL_SD)
        return {
            "style_scale": np.maximum(scale + step[:, :2], scale / 2),
            "style_link": params["style_link"] + step[:, 2:],
        }

    def _style_gradient(self, params: Params, counts: Array, score: Array) -> Params:
        slope = np.tensordot(score, self._loadings, 2)
        return {"style_scale": slope[:, :2], "style_link": slope[:, 2:]}


def _sourced(estimates: list[Estimate], items: tuple[Levels, ...]) -> list[Estimate]:
    """Named after the battery's first column, in case the model has two batteries with styles."""
    return [replace(estimate, source=items[0].column) for estimate in estimates]
