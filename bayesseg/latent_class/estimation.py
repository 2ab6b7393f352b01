"""From an encoded problem to a labelled fit."""

import math
from dataclasses import replace

import numpy as np

from bayesseg.inference.e_step import classified, memberships, segment_sizes
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.resampling import effective_parameters
from bayesseg.inference.starts import Optimum, best_optimum
from bayesseg.latent_class.bayesian import RIVAL_WITHIN, sampled
from bayesseg.latent_class.checks.fit_notices import cautions, is_identified
from bayesseg.latent_class.fit import LatentClassFit, bootstrapped, fitted_mixture, with_posterior
from bayesseg.latent_class.fitted import Stream
from bayesseg.latent_class.options import SAMPLERS, Options, require_prior
from bayesseg.latent_class.problem import Problem
from bayesseg.latent_class.solution import Solution

# Optima that would assign fewer respondents than this share differently are one solution to the user.
_DIFFERENT = 0.05


def fit_problem(
    problem: Problem, k: int, options: Options, futile_below: float = -math.inf
) -> LatentClassFit:
    """No starts are added to the first round if its unweighted log-likelihood is `futile_below` this."""
    if options.method in SAMPLERS:
        require_prior(problem.model.prior_strength)
    fit = _mode(problem, k, options, futile_below)
    if options.method in SAMPLERS:
        posterior = sampled(fit.solution, problem, options, fitted_mixture(fit).rng(Stream.POSTERIOR))
        fit = with_posterior(fit, problem.sample, options.method, posterior)
    if problem.partitions is not None:
        solution = replace(fit.solution, remote=problem)
        fit = replace(fit, study=None, probabilities=None, partitions=problem.partitions, solution=solution)
    return bootstrapped(fit, problem, options.draws) if options.method == "bootstrap" else fit


def _mode(problem: Problem, k: int, options: Options, futile_below: float) -> LatentClassFit:
    mixture, sample = problem.mixture(k), problem.sample
    rng = np.random.default_rng([options.seed, k])
    unweighted = unweighted_mode = None
    if sample.is_weighted:
        plain, own_rng = sample.unweighted(), np.random.default_rng([options.seed, k])
        found = best_optimum(mixture, plain, options.starts, own_rng, futile_below=futile_below, exact=False)
        unweighted_mode = found.params
        unweighted = float(classified(mixture, found.params, plain)[0])
        futile_below = math.inf if unweighted < futile_below else -math.inf
    optimum = best_optimum(mixture, sample, options.starts, rng, futile_below=futile_below)
    sizes = segment_sizes(mixture, optimum.params, sample)
    order = mixture.structure.numbering(sizes[0])[None]
    mode, shares = mixture.permute(optimum.params, order), sizes[0, order[0]]
    membership = np.empty((len(sample), k))
    log_likelihood, uncertainty, misclassified = classified(mixture, mode, sample, membership).tolist()
    probabilities = membership.take(sample.pattern, axis=0)
    del membership
    design = problem.clustered_design
    effective = (
        None
        if design is None
        else effective_parameters(mixture, unweighted_mode or mode, sample.unweighted(), design)
    )
    at_hand = replace(problem, sample=sample.local)
    return LatentClassFit(
        model=problem.model,
        solution=Solution(
            mixture,
            mode,
            abs(uncertainty),
            _rival_gap(mixture, sample, optimum),
            rivals=optimum.others,
            effective_parameters=effective,
        ),
        variables=problem.variables,
        roles=problem.study.roles,
        study=problem.snapshot,
        names=tuple(range(1, k + 1)),
        shares=shares,
        probabilities=probabilities,
        log_likelihood=log_likelihood,
        unweighted_log_likelihood=log_likelihood if unweighted is None else unweighted,
        n_parameters=mixture.n_parameters,
        n_respondents=int(sample.n) if sample.n.is_integer() else sample.n,
        classification_error=misclassified / sample.n,
        starts=optimum.starts,
        best_found=optimum.repeats,
        converged=optimum.converged,
        identified=is_identified(mixture, sample.local),
        seed=options.seed,
        warnings=(*problem.study.notes, *cautions(at_hand, mixture, optimum, shares, probabilities, rng)),
    )


def _rival_gap(mixture: Mixture, sample: Patterns, optimum: Optimum) -> float:
    """How far below the best lies the next optimum with other segments; infinite if none is near."""
    near = np.abs(optimum.shortfall) < RIVAL_WITHIN
    if not near.any():
        return math.inf
    few, rivals = sample.subset(sample.systematic(600)), mixture.from_root(optimum.others[near])
    ours, theirs = (memberships(mixture, params, few)[0] for params in (optimum.params, rivals))
    # Each of our segments against its closest among the rival's.
    moved = sum(np.abs(theirs - segment).mean(axis=-1).min(axis=-1) for segment in ours[0]) / 2
    return float(np.abs(optimum.shortfall[near][moved > _DIFFERENT]).min(initial=math.inf))
