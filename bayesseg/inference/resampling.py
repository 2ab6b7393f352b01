"""Judging a number of segments by refitting: cross-validation and the parametric bootstrap."""

from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import pointwise
from bayesseg.inference.em import squarem
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.simulation import simulate
from bayesseg.inference.starts import best_optimum, random_starts

FOLDS = 10
_FRESH_STARTS = 3


def deal_folds(sample: Patterns, rng: np.random.Generator) -> Array:
    """Folds by patterns: the share of each pattern's respondents that is held out."""
    people = np.maximum(sample.count.round(), 1).astype(np.int64)
    # Dealt in turn from a random first fold, so that equal respondents are spread over the folds.
    first = rng.integers(FOLDS, size=len(sample))
    return ((people + (first - np.arange(FOLDS)[:, None]) % FOLDS) // FOLDS / people).astype(np.float32)


def cross_validated(
    mixture: Mixture, mode: Params, sample: Patterns, folds: Array, rng: np.random.Generator
) -> Array:
    """Each pattern's log-likelihood under the modes that were fitted without it.

    All folds climb at once, from the full data's mode and from fresh starts.
    """
    weights, gain = (1 - folds) * sample.weight.astype(np.float32), max(2e-3, 5e-7 * sample.n)
    best = squarem(
        mixture, sample, mixture.to_root(mode).repeat(FOLDS, 0), gain=gain, dtype=np.float32, weights=weights
    )
    for _ in range(_FRESH_STARTS * (not mixture.has_one_mode)):
        starts = random_starts(mixture, sample, FOLDS, rng)
        fresh = squarem(mixture, sample, starts, gain=gain, dtype=np.float32, weights=weights)
        better = (fresh.objective > best.objective) & ~mixture.collapsed(mixture.from_root(fresh.root))
        best.root[better], best.objective[better] = fresh.root[better], fresh.objective[better]
    return (folds * pointwise(mixture, mixture.from_root(best.root), sample)).sum(axis=0)


def likelihood_ratios(
    mixture: Mixture, sample: Patterns, replicates: int, starts: int, rng: np.random.Generator
) -> tuple[float, Array]:
    """Twice the gain from k - 1 to k segments: in the sample, and in samples simulated with k - 1.

    All get the same number of starts, as a harder search of the real data would favour k.
    """
    fewer, sample = replace(mixture, k=mixture.k - 1), sample.unweighted()

    def statistic(data: Patterns) -> tuple[float, Params]:
        modes = [best_optimum(each, data, starts, rng, exact=False).params for each in (fewer, mixture)]
        low, high = (
            pointwise(m, mode, data)[0] @ data.weight for m, mode in zip((fewer, mixture), modes, strict=True)
        )
        return max(2 * (high - low), 0.0), modes[0]

    observed, null = statistic(sample)
    people, simulated = sample.systematic(round(sample.n)), np.empty(replicates)
    with Progress("Bootstrapping", replicates) as progress:
        for i in range(replicates):
            answers, _ = simulate(fewer, null, sample, people, rng, gaps=True)
            simulated[i], _ = statistic(
                Patterns.merged(sample.structure, sample.covariates.take(people), sample.parts, answers)
            )
            progress.advance()
    return observed, simulated
