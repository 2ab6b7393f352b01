"""From an encoded problem to a labelled fit."""

import math

import numpy as np

from bayesseg.inference.criteria import classification
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.sample import Sample
from bayesseg.inference.starts import Optimum, best_optimum
from bayesseg.inference.sweep import memberships, pointwise, segment_sizes
from bayesseg.latent_class.bayesian import RIVAL_WITHIN, with_posterior
from bayesseg.latent_class.cautions import cautions, is_identified
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.latent_class.options import Options, require_prior
from bayesseg.latent_class.problem import Problem

# Optima that would assign fewer respondents than this share differently are one solution to the user.
_DIFFERENT = 0.05


def fit_problem(problem: Problem, k: int, options: Options) -> LatentClassFit:
    if options.method == "em":
        return _mode(problem, k, options)
    require_prior(problem.model.prior_strength)
    return with_posterior(_mode(problem, k, options), problem, options)


def _mode(problem: Problem, k: int, options: Options) -> LatentClassFit:
    mixture, sample = problem.mixture(k), problem.sample
    rng = np.random.default_rng([options.seed, k])
    optimum = best_optimum(mixture, sample, options.starts, rng)
    sizes = segment_sizes(mixture, optimum.params, sample)
    order = np.argsort(-sizes.round(7), kind="stable")
    mode, shares = mixture.permute(optimum.params, order), sizes[0, order[0]]
    (membership,), (log_likelihoods,) = memberships(mixture, mode, sample)
    log_likelihood = unweighted = float(log_likelihoods @ sample.weight)
    if sample.is_weighted:
        plain = best_optimum(
            mixture, sample.unweighted(), options.starts, rng, also_from=mixture.to_root(mode), exact=False
        )
        unweighted = float(pointwise(mixture, plain.params, sample)[0] @ sample.count)
    uncertainty, classification_error = classification(membership, sample.weight)
    probabilities = np.ascontiguousarray(membership.T).take(sample.pattern, axis=0)
    return LatentClassFit(
        model=problem.model,
        mixture=mixture,
        mode=mode,
        roles=problem.study.roles,
        study=problem.snapshot,
        names=tuple(range(1, k + 1)),
        shares=shares,
        probabilities=probabilities,
        log_likelihood=log_likelihood,
        unweighted_log_likelihood=unweighted,
        n_parameters=mixture.n_parameters,
        n_respondents=int(sample.n) if sample.n.is_integer() else sample.n,
        uncertainty=uncertainty,
        classification_error=classification_error,
        starts=optimum.starts,
        best_found=optimum.repeats,
        converged=optimum.converged,
        identified=is_identified(mixture, sample),
        rival_gap=_rival_gap(mixture, sample, optimum),
        seed=options.seed,
        warnings=(*problem.study.notes, *cautions(problem, mixture, optimum, shares, probabilities, rng)),
    )


def _rival_gap(mixture: Mixture, sample: Sample, optimum: Optimum) -> float:
    """How far below the best lies the next optimum with other segments; infinite if none is near."""
    near = np.abs(optimum.shortfall) < RIVAL_WITHIN
    if not near.any():
        return math.inf
    few, rivals = sample.subset(sample.systematic(600)), mixture.from_root(optimum.others[near])
    ours, theirs = (memberships(mixture, params, few)[0] for params in (optimum.params, rivals))
    # Each of our segments against its closest among the rival's.
    moved = sum(np.abs(theirs - segment).mean(axis=-1).min(axis=-1) for segment in ours[0]) / 2
    return float(np.abs(optimum.shortfall[near][moved > _DIFFERENT]).min(initial=math.inf))
