"""How the uncertainty of a fit's parameters moves its memberships, for the statistics that are built on them."""

import math
from typing import Protocol

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.threads import threads
from bayesseg.data.study import Study
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import memberships, pointwise, prior_memberships
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.normal import matrix_power
from bayesseg.inference.patterns import Patterns
from bayesseg.latent_class.problem import Problem
from bayesseg.results.probabilistic import Perturbed

_MOST_PARAMETERS = 2000
_MOST_MOVES = 150
_PATTERNS = 5000
_STEP = 1e-2
# A direction flatter than this is at a boundary, where moving along it changes no membership.
_FLATTEST = 1e-2


class Perturbable(Protocol):
    """What this needs of a `FittedMixture`."""

    @property
    def mixture(self) -> Mixture: ...

    @property
    def mode(self) -> Params: ...

    @property
    def method(self) -> str: ...

    @property
    def log_likelihood(self) -> float: ...

    @property
    def n_respondents(self) -> float: ...

    def problem(self, study: Study | None = None) -> Problem: ...


def perturbed(fit: Perturbable, study: Study, rows: Array) -> Perturbed | None:
    """See `Probabilistic.perturbed`."""
    if fit.mixture.n_parameters > _MOST_PARAMETERS:
        return None
    sample, free = fit.problem(study).sample, fit.mixture.unconstrain(fit.mode)[0]
    with threads():
        moves = matrix_power(_information(fit, sample, free), -0.5, _FLATTEST)
        if len(moves) > _MOST_MOVES:
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_MOVES, len(moves)))
            moves = signs @ moves / math.sqrt(_MOST_MOVES)
        params = fit.mixture.constrain(np.vstack([free, free + _STEP * moves, free - _STEP * moves]))
        some = sample.subset(sample.pattern[rows])
        posterior = memberships(fit.mixture, params, some)[0].mT
        return Perturbed(
            posterior, prior_memberships(fit.mixture, params, some).mT, _STEP, fit.method != "em"
        )


def _information(fit: Perturbable, sample: Patterns, free: Array) -> Array:
    """The estimates' precision, reduced by the design effect of any survey weights."""
    if len(sample) <= _PATTERNS:
        log_likelihood = pointwise(fit.mixture, fit.mode, sample)[0] @ sample.weight
        if math.isclose(log_likelihood, fit.log_likelihood, rel_tol=1e-7):
            return (
                LogPosterior(fit.mixture, sample, jacobian=False).negative_hessian(free)
                / sample.design_effect
            )
    # Away from the fitted sample the curvature need not be positive, but the scores' products are.
    some = sample.subset(sample.systematic(max(_PATTERNS, 5 * len(free))))
    weight = np.full(len(some), fit.n_respondents / sample.design_effect / len(some))
    density = LogPosterior(fit.mixture, some.with_weight(weight), jacobian=False)
    return density.score_products(free) + density.negative_hessian(free, prior_only=True)
