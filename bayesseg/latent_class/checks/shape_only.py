"""Segments that only imitate the shape of a distribution, which their family cannot take by itself."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.notice import Notice
from bayesseg.inference.e_step import pointwise
from bayesseg.inference.patterns import Patterns
from bayesseg.latent_class.checks.bivariate_residuals import (
    FALSE_ALARM,
    critical_value,
    one_class,
    pair_statistics,
)
from bayesseg.latent_class.checks.design_effect import in_subsample
from bayesseg.latent_class.checks.indicators import MOST_LEVELS, MOST_PATTERNS, FittedIndicators
from bayesseg.stats.association import wilson_hilferty

# Shuffling must cost the fit this many standard deviations, measured on this many shuffles, beyond its
# overfitting. `benchmarks/one_population.py` checks both.
_CLEAR = 3
_SHUFFLES = 6


def shape_notices(indicators: FittedIndicators, rng: np.random.Generator) -> Iterator[Notice]:
    if any(part.assumes_shape for part in indicators.mixture.parts) and _fits_only_shape(indicators, rng):
        yield Notice(
            "shape_only",
            "These segments fit column-shuffled data as well as the real data. So they describe the shape of a "
            "distribution, such as its skew, and no pattern across answers. A family that suits the shape may "
            "need fewer segments: NegativeBinomial for counts, Amount for spend, or the logarithm of a skewed "
            "outcome.",
        )


def _fits_only_shape(indicators: FittedIndicators, rng: np.random.Generator) -> bool:
    """Whether shuffling each column costs the fit no more log-likelihood than overfitting and chance explain."""
    mixture, mode = indicators.mixture, indicators.mode
    everyone = indicators.problem.sample.local
    size = min(math.ceil(everyone.n), MOST_PATTERNS)
    real = everyone.subset(everyone.unweighted().systematic(size))
    shares = indicators.membership @ indicators.sample.weight
    shuffled = _shuffled(indicators, real, shares, rng)
    if shuffled is None:
        return False
    (real_terms,) = pointwise(mixture, mode, real)

    def loss(sample: Patterns | None) -> float:
        assert sample is not None
        return real_terms.sum() - pointwise(mixture, mode, sample).sum()

    fraction = size / everyone.n
    overfitting = mixture.n_parameters * indicators.design_effect * fraction
    margin = _CLEAR * math.sqrt(in_subsample(indicators.design_effect, fraction))
    losses = [loss(shuffled)]
    # Real segments mostly show at the first shuffle, even against the whole variance of the log-likelihood.
    if losses[0] > overfitting + margin * math.sqrt(size) * real_terms.std():
        return False
    losses += [loss(_shuffled(indicators, real, shares, rng)) for _ in range(_SHUFFLES - 1)]
    if np.mean(losses) < overfitting + margin * np.std(losses, ddof=1):
        return True
    # A family far from the shape overfits by more than its parameters, so the columns get the last word.
    return _columns_are_unrelated(indicators)


def _shuffled(
    indicators: FittedIndicators, real: Patterns, shares: Array, rng: np.random.Generator
) -> Patterns | None:
    """None if a part cannot be shuffled: a respondent's several choices are a pattern across answers."""
    answers = []
    for (part, params, _), given in zip(
        indicators.mixture.by_part(indicators.mode), real.answers, strict=True
    ):
        dealt = part.shuffled(params, shares, given, rng)
        if dealt is None:
            return None
        answers.append(dealt)
    return real.with_answers(answers)


def _columns_are_unrelated(indicators: FittedIndicators) -> bool:
    """Whether, with no segments at all, neither any one pair of columns nor all pairs together show dependence."""
    sample = indicators.sample
    columns = len(sample.structure.person_columns)
    columns += sum(len(part.person_columns) + len(part.task_columns) for part in sample.parts)
    # Every column that the model reads must be among those tested.
    if not max(2, columns) <= len(indicators) <= MOST_LEVELS / 2:
        return False
    everything = np.arange(len(indicators))
    coded = replace(indicators.coded(everything), groups=everything)
    pairs = pair_statistics(coded, one_class, sample.weight, indicators.inflated_square)
    tables = pairs.table_test[~np.isnan(pairs.table_test)]
    trends = pairs.trend_test[~np.isnan(pairs.trend_test)]
    # The level is shared by three tests: of all tables, of all trends, and of the worst pair.
    critical = -NormalDist().inv_cdf(FALSE_ALARM / 3)
    if tables.sum() > critical * math.sqrt(len(tables)):
        return False
    if wilson_hilferty(trends @ trends, max(len(trends), 1)) > critical:
        return False
    return not (pairs.largest_test >= critical_value(len(indicators))).any()
