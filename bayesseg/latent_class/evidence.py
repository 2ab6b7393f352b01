"""A latent-class fit as a `Probabilistic` result: what profiles, bridges and monitoring ask of it."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.threads import threads
from bayesseg.columns.levels import Levels
from bayesseg.data.study import Study
from bayesseg.families.coded import CodedPart
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import Tile, memberships, pointwise, visit
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.mixture import Mixture, batch_size, select
from bayesseg.inference.normal import matrix_power
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.posterior import pattern_batches
from bayesseg.results.probabilistic import Perturbed

if TYPE_CHECKING:
    from bayesseg.latent_class.fit import LatentClassFit

_MOST_PARAMETERS = 2000
_MOST_MOVES = 150
_PATTERNS = 5000
_STEP = 1e-2
# A direction flatter than this is at a boundary, where moving along it changes no membership.
_FLATTEST = 1e-2


class Evidence:
    """The methods of `Probabilistic`, for `LatentClassFit`."""

    @property
    def prior_columns(self) -> tuple[Name, ...]:
        return cast("LatentClassFit", self).mixture.parts[0].person_columns

    def prior_membership(self, study: Study) -> Array:
        fit = cast("LatentClassFit", self)
        if not self.prior_columns:
            return fit.shares[None]
        sample, params = fit.problem(study).sample, fit.mode
        if fit.method != "em" and fit.posterior is not None:
            params = select(fit.posterior.draws, fit.posterior.spaced(fit.posterior.averaged))
        with threads():
            pieces = [
                _priors(fit.mixture, params, sample.subset(rows)).mean(axis=0)
                for rows in pattern_batches(len(sample), batch_size(params) * fit.k)
            ]
        return np.concatenate(pieces)[sample.pattern]

    def perturbed(self, study: Study, rows: Array) -> Perturbed | None:
        fit = cast("LatentClassFit", self)
        if fit.n_parameters > _MOST_PARAMETERS:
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
            return Perturbed(posterior, _priors(fit.mixture, params, some), _STEP, fit.method != "em")

    def person_fit(self, study: Study) -> tuple[Array, float]:
        """The log-likelihood per answer. Each parameter adds one unit to the fitted respondents' total."""
        fit = cast("LatentClassFit", self)
        sample = fit.problem(study).sample
        answers = np.sum([each.count() for each in sample.answers[1:]], axis=0)
        with threads():
            per_answer = pointwise(fit.mixture, fit.mode, sample)[0] / np.where(answers, answers, np.nan)
        mean_answers = max(answers @ sample.weight / max(sample.n, 1), 1)
        optimism = fit.n_parameters * max(sample.design_effect if sample.n else 1, 1) / fit.n_respondents
        return per_answer[sample.pattern], optimism / mean_answers

    def learned_levels(self) -> Mapping[Name, tuple[Levels, Name | None]]:
        parts = [part for part in cast("LatentClassFit", self).mixture.parts if isinstance(part, CodedPart)]
        return {item.column: (item, getattr(part, "asked", None)) for part in parts for item in part.items}


def _priors(mixture: Mixture, params: Params, sample: Patterns) -> Array:
    """Entries by patterns by segments."""
    priors = np.empty((batch_size(params), mixture.k, len(sample)))

    def action(tile: Tile) -> None:
        priors[tile.entries, :, tile.span] = np.exp(next(tile.densities()))

    visit(mixture, params, sample, action)
    return priors.mT


def _information(fit: "LatentClassFit", sample: Patterns, free: Array) -> Array:
    """The estimates' precision, reduced by the design effect of any survey weights."""
    if len(sample) <= _PATTERNS:
        log_likelihood = pointwise(fit.mixture, fit.mode, sample)[0] @ sample.weight
        if math.isclose(log_likelihood, fit.log_likelihood, rel_tol=1e-7):
            return LogPosterior(fit.mixture, sample, jacobian=False).curvature(free) / sample.design_effect
    # Away from the fitted sample the curvature need not be positive, but the scores' products are.
    some = sample.subset(sample.systematic(max(_PATTERNS, 5 * len(free))))
    weight = np.full(len(some), fit.n_respondents / sample.design_effect / len(some))
    density = LogPosterior(fit.mixture, some.with_weight(weight), jacobian=False)
    return density.score_products(free) + density.curvature(free, prior_only=True)
