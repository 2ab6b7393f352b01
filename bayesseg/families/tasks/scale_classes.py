"""Scale classes: people who share a segment's tastes, but answer more or less consistently.

A class multiplies all of a segment's utilities by its factor. Factors and shares have classes last.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.columns.terms import contrasts
from bayesseg.families import crossed
from bayesseg.families.backend import NUMPY, Backend, Tensor
from bayesseg.families.contract import Estimate, Nuisance, Params, Priors
from bayesseg.families.priors import Dirichlet, Gamma, Prior
from bayesseg.families.tasks.newton import barrier, kept_positive

# Even spacing resolves one respondent's scale better than Gauss-Hermite nodes, which waste the tails.
_NODES = np.linspace(-2.6, 2.6, 9)
_WEIGHTS = NUMPY.softmax(-(_NODES**2) / 2, 0)[0]
_WIDEST = 1.5


class Scales(ABC):
    count: int

    @abstractmethod
    def priors(self, strength: float) -> dict[str, Prior]: ...

    @abstractmethod
    def classes(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        """The classes' shares and factors."""

    @abstractmethod
    def gradient(self, params: Params, counts: Array, score: Array) -> Params:
        """From the people in each class, and the score of each factor."""

    @abstractmethod
    def update(
        self, params: Params, counts: Array, score: Array, curvature: Array, priors: Priors
    ) -> Params: ...

    @abstractmethod
    def nuisance(self, share: Array, factor: Array) -> Nuisance: ...

    @abstractmethod
    def estimates(self, params: Params, nuisance: Nuisance, variable: str) -> list[Estimate]: ...


@dataclass(frozen=True)
class ScaleClasses(Scales):
    """The factors are `count` times ``scale_portion``, which sums to one.

    So no class is a reference, and answering at random is an ordinary edge.
    """

    count: int

    def priors(self, strength: float) -> dict[str, Prior]:
        share = crossed.share_prior("scale", self.count, strength)
        start = (1 + 0.8 * crossed.spaced(self.count)) / self.count
        return {
            "scale_share": share,
            "scale_portion": Dirichlet(share.dims, share.pseudo_counts, start=start),
        }

    def classes(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        return params["scale_share"], self.count * params["scale_portion"]

    def gradient(self, params: Params, counts: Array, score: Array) -> Params:
        return {"scale_share": counts / params["scale_share"], "scale_portion": self.count * score}

    def update(self, params: Params, counts: Array, score: Array, curvature: Array, priors: Priors) -> Params:
        factor, basis = self.classes(NUMPY, params)[1], contrasts(self.count)
        edge = barrier(factor, score, priors["scale_portion"].pseudo_counts)
        curvature = curvature + np.expand_dims(edge.stiffness + 1e-9, -1) * np.eye(self.count)
        step = np.linalg.solve(basis.T @ curvature @ basis, ((score + edge.gradient) @ basis)[..., None])
        factor = kept_positive(factor, step[..., 0] @ basis.T)
        return {
            "scale_share": priors["scale_share"].mode(counts),
            "scale_portion": factor / factor.sum(axis=1, keepdims=True),
        }

    def nuisance(self, share: Array, factor: Array) -> Nuisance:
        return crossed.ordered("scale", share, factor=factor)

    def estimates(self, params: Params, nuisance: Nuisance, variable: str) -> list[Estimate]:
        share, factor = crossed.class_estimates(nuisance, variable)
        return [share, replace(factor, bounds=(0, np.inf))]


class ContinuousScale(Scales):
    """A log-normal factor with mean one and log standard deviation ``scale_sd``, summed over a fixed grid."""

    count = len(_NODES)

    def priors(self, strength: float) -> dict[str, Prior]:
        return {
            "scale_sd": Gamma(
                {"scale_spread": ["sd"]}, strength / 2, strength, np.array([_WIDEST]), start=0.5
            )
        }

    def classes(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        sd = params["scale_sd"]
        factor = xp.exp(sd * _NODES - sd**2 / 2)
        return 0 * factor + _WEIGHTS, factor

    def gradient(self, params: Params, counts: Array, score: Array) -> Params:
        return {"scale_sd": np.vecdot(self._slopes(params), score)[:, None]}

    def update(self, params: Params, counts: Array, score: Array, curvature: Array, priors: Priors) -> Params:
        sd, prior, slopes = params["scale_sd"], priors["scale_sd"], self._slopes(params)
        score = self.gradient(params, counts, score)["scale_sd"] - prior.exposure
        edge, information = barrier(sd, score, prior.events), np.vecdot(slopes, np.matvec(curvature, slopes))
        step = (score + edge.gradient) / (information[:, None] + edge.stiffness + 1e-9)
        return {"scale_sd": np.minimum(kept_positive(sd, step.clip(-0.2, 0.2)), _WIDEST)}

    def nuisance(self, share: Array, factor: Array) -> Nuisance:
        return Nuisance("scale", share, {"factor": factor}, None)

    def estimates(self, params: Params, nuisance: Nuisance, variable: str) -> list[Estimate]:
        return [Estimate("scale_sd", "scale_spread", params["scale_sd"], [variable], None, (0, _WIDEST))]

    def _slopes(self, params: Params) -> Array:
        """Of the factors in the standard deviation."""
        return self.classes(NUMPY, params)[1] * (_NODES - params["scale_sd"])


def scales_of(option: int | str) -> Scales | None:
    return ContinuousScale() if isinstance(option, str) else ScaleClasses(option) if option > 1 else None


def differ_in_scale(coefficients: Array) -> str | None:
    """What suggests that segments, one a row, differ in how carefully they answer rather than in taste."""
    length = np.linalg.norm(coefficients, axis=1)
    if len(length) < 2 or coefficients.shape[1] < 3:
        return None
    faintest, *others = length.argsort()
    if length[faintest] < 0.25 * np.median(length[others]):
        return "One segment answers almost at random"
    aligned = coefficients @ coefficients.T > 0.97 * np.outer(length, length)
    if (aligned & (length[:, None] < 0.5 * length)).any():
        return "One segment has the tastes of another, only fainter,"
    return None
