"""From an encoded problem to a labelled fit."""

from dataclasses import dataclass

import numpy as np

from bayesseg.data import limits
from bayesseg.data.errors import DataError
from bayesseg.inference.criteria import classification
from bayesseg.inference.starts import best_optimum
from bayesseg.inference.sweep import memberships, pointwise, segment_sizes
from bayesseg.latent_class.cautions import cautions, is_identified
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.latent_class.problem import Problem
from bayesseg.segmentation.search import whole_number


@dataclass(frozen=True)
class Options:
    """How to fit, checked before any work is done."""

    method: str = "em"
    starts: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method != "em":
            raise DataError(f'method must be "em", not {self.method!r}.')
        if self.starts is not None:
            whole_number(self.starts, "starts", 1, limits.STARTS)
        whole_number(self.seed, "seed", 0, 2**128)


def fit_problem(problem: Problem, k: int, options: Options) -> LatentClassFit:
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
        seed=options.seed,
        warnings=(*problem.study.notes, *cautions(problem, mixture, optimum, shares, probabilities, rng)),
    )
