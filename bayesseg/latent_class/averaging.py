"""What changes in a fit when its memberships are averaged over draws, and no longer taken at the mode."""

from dataclasses import replace
from typing import NamedTuple

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.base.threads import threads
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.posterior import Posterior
from bayesseg.latent_class.fitted import FittedMixture
from bayesseg.latent_class.solution import Resampling, Solution


class Averaged(NamedTuple):
    """New values for these fields of a `LatentClassFit`."""

    method: str
    solution: Solution
    names: tuple[Name, ...]
    shares: Array
    probabilities: Array | None
    warnings: tuple[Notice, ...]


def over_bootstrap(fitted: FittedMixture, draws: int | None) -> Averaged:
    """The estimates and sizes remain those of the mode."""
    fit = fitted.result
    solution = replace(fitted.solution, resampling=replace(fitted.solution.resampling, confusion=None))
    fitted = replace(fitted, method="bootstrap", solution=solution)
    posterior = fitted.posterior(draws)
    fitted.confusion()  # worked out now, so that a copy without respondents has it
    probabilities = None
    if fit.probabilities is not None:
        sample = fitted.everyone.sample
        with threads():
            probabilities = posterior.membership(fitted.mixture, sample).T[sample.pattern]
    return Averaged("bootstrap", solution, fit.names, fit.shares, probabilities, fit.warnings)


def over_posterior(fitted: FittedMixture, sample: Patterns, method: str, posterior: Posterior) -> Averaged:
    """The sizes average over a sampler's draws too, and the segments are numbered anew by them."""
    fit, mixture = fitted.result, fitted.mixture
    order = mixture.structure.numbering(posterior.shares.mean(axis=0))
    posterior = posterior.permuted(mixture, order)
    mode = mixture.permute(fitted.mode, order[None])
    # A name that the user gave follows its segment.
    names = [fit.names[old] if fit.names[old] != old + 1 else new for new, old in enumerate(order, 1)]
    stale = [notice for earlier in fitted.solution.posteriors.values() for notice in earlier.warnings]
    return Averaged(
        method=method,
        solution=replace(fitted.solution, mode=mode, posteriors={method: posterior}, resampling=Resampling()),
        names=tuple(names),
        shares=posterior.shares.mean(axis=0),
        probabilities=posterior.membership(mixture, sample).T[sample.pattern],
        warnings=(*(notice for notice in fit.warnings if notice not in stale), *posterior.warnings),
    )
