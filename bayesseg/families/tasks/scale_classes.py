"""Scale-adjusted latent class (SALC): people who share a segment's tastes, but differ in consistency.

A class multiplies all of a segment's utilities by its factor λ, which is inversely proportional to the standard
deviation of the logit's error. Shares and factors have shape (..., classes).

References
----------
Magidson, J. and Vermunt, J. K. (2007). Removing the scale factor confound in multinomial logit choice models to
obtain better estimates of preference. Sawtooth Software Conference Proceedings.

Fiebig, D. G., Keane, M. P., Louviere, J. and Wasi, N. (2010). The generalized multinomial logit model:
accounting for scale and coefficient heterogeneity. Marketing Science, 29(3), 393-421.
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
from bayesseg.families.tasks.newton import RIDGE, kept_positive, log_barrier

# Even spacing resolves one respondent's scale better than Gauss-Hermite nodes, which waste the tails.
_NODES = np.linspace(-2.6, 2.6, 9)
_NODE_WEIGHTS = NUMPY.softmax(-(_NODES**2) / 2, 0)[0]
# At this standard deviation of ln λ, neighbouring nodes already differ by a factor of 2.7.
_LARGEST_SD = 1.5
# The factors are exponential in that standard deviation, so a Newton step holds only nearby.
_LONGEST_SD_STEP = 0.2
# The classes' factors start from 1 less this to 1 plus this, since classes that start alike stay alike.
_START_RANGE = 0.8


class ScaleModel(ABC):
    """A distribution of the scale factor over respondents, on `count` classes.

    In the methods, `sizes` is the expected number of respondents in each class. `score` and `information` are
    those of the factors, of shape (batch, classes) and (batch, classes, classes).
    """

    count: int

    @abstractmethod
    def priors(self, strength: float) -> dict[str, Prior]: ...

    @abstractmethod
    def shares_and_factors(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def gradient(self, params: Params, sizes: Array, score: Array) -> Params:
        """The gradient of the log-likelihood in this model's parameters."""

    @abstractmethod
    def update(
        self, params: Params, sizes: Array, score: Array, information: Array, priors: Priors
    ) -> Params:
        """The M-step for this model's parameters."""

    @abstractmethod
    def nuisance(self, share: Array, factor: Array) -> Nuisance: ...

    @abstractmethod
    def estimates(self, params: Params, nuisance: Nuisance, variable: str) -> list[Estimate]: ...


@dataclass(frozen=True)
class ScaleClasses(ScaleModel):
    """Discrete classes with ``λ = count · scale_portion``, where the portions sum to one.

    That identifies the scale with no reference class, and makes random answering (λ = 0) an ordinary boundary.
    """

    count: int

    def priors(self, strength: float) -> dict[str, Prior]:
        share = crossed.share_prior("scale", self.count, strength)
        start = (1 + _START_RANGE * crossed.spaced(self.count)) / self.count
        return {
            "scale_share": share,
            "scale_portion": Dirichlet(share.dims, share.pseudo_counts, start=start),
        }

    def shares_and_factors(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        return params["scale_share"], self.count * params["scale_portion"]

    def gradient(self, params: Params, sizes: Array, score: Array) -> Params:
        return {"scale_share": sizes / params["scale_share"], "scale_portion": self.count * score}

    def update(
        self, params: Params, sizes: Array, score: Array, information: Array, priors: Priors
    ) -> Params:
        """The shares have a closed form. The factors take the Newton step ``Z (Z' H Z)⁻¹ Z' g``.

        Z is a basis of the vectors that sum to zero, so the factors keep their sum.
        """
        _, factor = self.shares_and_factors(NUMPY, params)
        prior = log_barrier(factor, score, priors["scale_portion"].pseudo_counts)
        information = information + np.expand_dims(prior.information + RIDGE, -1) * np.eye(self.count)
        basis = contrasts(self.count)
        projected_score = (score + prior.gradient) @ basis
        step = np.linalg.solve(basis.T @ information @ basis, projected_score[..., None])[..., 0]
        factor = kept_positive(factor, step @ basis.T)
        return {
            "scale_share": priors["scale_share"].mode(sizes),
            "scale_portion": factor / factor.sum(axis=1, keepdims=True),
        }

    def nuisance(self, share: Array, factor: Array) -> Nuisance:
        return crossed.ordered("scale", share, factor=factor)

    def estimates(self, params: Params, nuisance: Nuisance, variable: str) -> list[Estimate]:
        share, factor = crossed.class_estimates(nuisance, variable)
        return [share, replace(factor, bounds=(0, np.inf))]


class ContinuousScale(ScaleModel):
    """A log-normal factor with mean one, ``λ = exp(sd · z - sd² / 2)``, summed over a fixed grid of normal z."""

    count = len(_NODES)

    def priors(self, strength: float) -> dict[str, Prior]:
        ceiling = np.array([_LARGEST_SD])
        return {"scale_sd": Gamma({"scale_spread": ["sd"]}, strength / 2, strength, ceiling, start=0.5)}

    def shares_and_factors(self, xp: Backend, params: Params) -> tuple[Tensor, Tensor]:
        sd = params["scale_sd"]
        factor = xp.exp(sd * _NODES - sd**2 / 2)
        # Adding zero gives the weights the factors' shape and tensor type, on either backend.
        return 0 * factor + _NODE_WEIGHTS, factor

    def gradient(self, params: Params, sizes: Array, score: Array) -> Params:
        return {"scale_sd": np.vecdot(self._jacobian(params), score)[:, None]}

    def update(
        self, params: Params, sizes: Array, score: Array, information: Array, priors: Priors
    ) -> Params:
        """One Gauss-Newton step, ``J' g / (J' H J)`` with the prior's terms added, where J is `_jacobian`."""
        sd = params["scale_sd"]
        gamma = priors["scale_sd"]
        jacobian = self._jacobian(params)
        sd_score = np.vecdot(jacobian, score)[:, None] - gamma.exposure
        sd_information = np.vecdot(jacobian, np.matvec(information, jacobian))[:, None]
        barrier = log_barrier(sd, sd_score, gamma.events)
        step = (sd_score + barrier.gradient) / (sd_information + barrier.information + RIDGE)
        step = step.clip(-_LONGEST_SD_STEP, _LONGEST_SD_STEP)
        return {"scale_sd": np.minimum(kept_positive(sd, step), _LARGEST_SD)}

    def nuisance(self, share: Array, factor: Array) -> Nuisance:
        return Nuisance("scale", share, {"factor": factor}, None)

    def estimates(self, params: Params, nuisance: Nuisance, variable: str) -> list[Estimate]:
        return [Estimate("scale_sd", "scale_spread", params["scale_sd"], [variable], None, (0, _LARGEST_SD))]

    def _jacobian(self, params: Params) -> Array:
        """``dλ / d sd = λ · (z - sd)``, of shape (batch, classes)."""
        _, factor = self.shares_and_factors(NUMPY, params)
        return factor * (_NODES - params["scale_sd"])


def scale_model(scales: int | str) -> ScaleModel | None:
    """The model that the option ``scales=`` asks for, or None for one scale."""
    if isinstance(scales, str):
        return ContinuousScale()
    return ScaleClasses(scales) if scales > 1 else None
