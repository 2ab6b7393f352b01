"""The numerical side of a latent-class fit, from which everything that it reports is worked out."""

import math
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import issue
from bayesseg.base.threads import threads
from bayesseg.data.study import Study
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import memberships, pointwise, prior_memberships, segment_sizes
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.mixture import Mixture, batch_size, select
from bayesseg.inference.normal import matrix_power
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.posterior import Posterior, pattern_batches
from bayesseg.latent_class.bayesian import variational
from bayesseg.latent_class.estimates import Estimates
from bayesseg.latent_class.options import require_prior
from bayesseg.latent_class.problem import Problem
from bayesseg.latent_class.solution import Solution
from bayesseg.latent_class.specification import ModelSpecification
from bayesseg.results.probabilistic import Perturbed
from bayesseg.results.segmentation import Segmentation, respondents_of

_MOST_PARAMETERS = 2000
_MOST_MOVES = 150
_PATTERNS = 5000
_STEP = 1e-2
# A direction flatter than this is at a boundary, where moving along it changes no membership.
_FLATTEST = 1e-2


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """A `Solution` together with its respondents and labels. ``fitted_mixture(fit)`` gives one.

    It is also the `Probabilistic` model that profiles, bridges and monitoring correct their results by.
    """

    result: Segmentation
    model: ModelSpecification
    solution: Solution
    method: str
    seed: int
    n_respondents: float
    log_likelihood: float

    @property
    def mixture(self) -> Mixture:
        return self.solution.mixture

    @property
    def mode(self) -> Params:
        return self.solution.mode

    @property
    def shares(self) -> Array:
        return self.result.shares

    @property
    def variable_order(self) -> tuple[Name, ...]:
        """Variables as the user listed them."""
        return (*self.model.columns, *(name for family in self.model.families for name in family.variables))

    def rng(self, purpose: int) -> np.random.Generator:
        """A stream of its own for each `purpose`, so that one result does not depend on asking for another."""
        return np.random.default_rng([self.seed, self.mixture.k, purpose])

    def problem(self, study: Study | None = None) -> Problem:
        """The fitted respondents, or those of `study`, encoded with this fit's levels and scaling."""
        if study is None:
            study = respondents_of(self.result).keeping()
        return Problem.encode(self.model, self.mixture, study)

    @property
    def has_posterior(self) -> bool:
        """Whether there are draws already."""
        return bool(self.solution.posteriors)

    def posterior(self) -> Posterior:
        """The draws. After EM they are variational, and made when first asked for."""
        method = "vi" if self.method == "em" else self.method
        if method not in self.solution.posteriors:
            require_prior(self.mixture.strength)
            with threads():
                sample = (self.solution.remote or self.problem()).sample
                posterior = variational(self.solution, sample, self.rng(1))
            self.solution.posteriors[method] = posterior
            issue(posterior.warnings)
        return self.solution.posteriors[method]

    def parameter_draws(self, n: int = 1000) -> Params:
        """At most `n` posterior draws, in the form of `mode`. With no prior, they are from the asymptotic normal."""
        if self.mixture.strength:
            return select(self.posterior().draws, self.posterior().spaced(n))
        free = self.mixture.unconstrain(self.mode)[0]
        with threads():
            covariance = LogPosterior(self.mixture, self.problem().sample, jacobian=False).covariance(free)
        noise = self.rng(4).standard_normal((n, len(free)))
        return self.mixture.constrain(free + noise @ matrix_power(covariance, 0.5, 0, 100))

    def share_draws(self, n: int = 1000) -> Array:
        """The segment sizes that go with `parameter_draws`."""
        if self.mixture.strength:
            return self.posterior().shares[self.posterior().spaced(n)]
        return segment_sizes(self.mixture, self.parameter_draws(n), self.problem().sample)

    def estimates(self) -> Estimates:
        """The parameters in the user's units, as a batch of one: their mode after EM, or else their mean."""
        if self.method == "em":
            return Estimates.of(self.mixture, self.mode, self.shares[None], self.variable_order)
        return self.drawn_estimates().mean()

    def drawn_estimates(self) -> Estimates:
        """The parameters in the user's units, for every draw."""
        posterior = self.posterior()
        return Estimates.of(self.mixture, posterior.draws, posterior.shares, self.variable_order)

    def membership(self, study: Study) -> Array:
        """Probabilities of shape (respondents, segments): at the mode after EM, or else averaged over draws."""
        if not len(study):
            return np.empty((0, self.mixture.k))
        sample = self.problem(study).sample
        with threads():
            if self.method == "em":
                return memberships(self.mixture, self.mode, sample)[0][0].T[sample.pattern]
            return self.posterior().membership(self.mixture, sample).T[sample.pattern]

    @property
    def prior_columns(self) -> tuple[Name, ...]:
        return self.mixture.structure.person_columns

    def prior_membership(self, study: Study) -> Array:
        if not self.prior_columns:
            return self.shares[None]
        sample = self.problem(study).sample
        params = self.mode if self.method == "em" else self.parameter_draws(self.posterior().averaged)
        with threads():
            pieces = [
                prior_memberships(self.mixture, params, sample.subset(rows)).mean(axis=0).T
                for rows in pattern_batches(len(sample), batch_size(params) * self.mixture.k)
            ]
        return np.concatenate(pieces)[sample.pattern]

    def perturbed(self, study: Study, rows: Array) -> Perturbed | None:
        if self.mixture.n_parameters > _MOST_PARAMETERS:
            return None
        sample, free = self.problem(study).sample, self.mixture.unconstrain(self.mode)[0]
        with threads():
            moves = matrix_power(_information(self, sample, free), -0.5, _FLATTEST)
            if len(moves) > _MOST_MOVES:
                signs = np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_MOVES, len(moves)))
                moves = signs @ moves / math.sqrt(_MOST_MOVES)
            params = self.mixture.constrain(np.vstack([free, free + _STEP * moves, free - _STEP * moves]))
            some = sample.subset(sample.pattern[rows])
            posterior = memberships(self.mixture, params, some)[0].mT
            return Perturbed(
                posterior, prior_memberships(self.mixture, params, some).mT, _STEP, self.method != "em"
            )

    def person_fit(self, study: Study) -> tuple[Array, float]:
        """The log-likelihood per answer. Each parameter adds one unit to the fitted respondents' total."""
        sample = self.problem(study).sample
        answers = np.sum([each.count() for each in sample.answers], axis=0)
        with threads():
            per_answer = pointwise(self.mixture, self.mode, sample)[0] / np.where(answers, answers, np.nan)
        mean_answers = max(answers @ sample.weight / max(sample.n, 1), 1)
        optimism = (
            self.mixture.n_parameters * max(sample.design_effect if sample.n else 1, 1) / self.n_respondents
        )
        return per_answer[sample.pattern], optimism / mean_answers


def _information(fit: FittedMixture, sample: Patterns, free: Array) -> Array:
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
