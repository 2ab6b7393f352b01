"""The signs that a fit should not be taken at face value."""

import math
from collections.abc import Iterator

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.notice import Notice
from bayesseg.base.wording import counted, some
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.starts import Optimum
from bayesseg.latent_class.checks.indicators import FittedIndicators
from bayesseg.latent_class.checks.one_population import one_population_notices
from bayesseg.latent_class.checks.overlap import overlap_notices
from bayesseg.latent_class.checks.rating_level import rating_level_notices
from bayesseg.latent_class.checks.shape_only import shape_notices
from bayesseg.latent_class.problem import Problem

# A segment is tiny up to this share of the respondents and up to this many: too few to describe, and as
# few as outliers may be.
_TINY_SHARE = 0.02
_TINY_COUNT = 20


def fit_notices(
    problem: Problem,
    mixture: Mixture,
    optimum: Optimum,
    shares: Array,
    membership: Array,
    rng: np.random.Generator,
) -> Iterator[Notice]:
    """`shares` and `membership`, of shape (respondents, segments), are in the segments' final order."""
    k = mixture.k
    if not optimum.converged:
        yield Notice(
            "not_converged",
            f"EM did not converge at k = {k}: the likelihood is nearly flat. Fewer segments should fit as well.",
        )
    for part, params, priors in mixture.by_part(optimum.params):
        yield from part.notices(params, priors)
    if k == 1:
        return
    yield from _tiny_segment(problem, shares, membership)
    if not is_identified(mixture, problem.sample):
        yield Notice(
            "unidentified",
            f"At k = {k} the model has {mixture.n_parameters:,} parameters, more than these answers can identify. "
            "Use fewer segments, or more questions or respondents.",
            severity="serious",
        )
        # Many optima then fit equally well, so whatever else is said of this one holds only by chance.
        return
    if optimum.repeats < 2:
        yield Notice(
            "best_found_once",
            f"The best optimum at k = {k} was found only once in {counted(optimum.starts, 'start')}, so a better "
            "one may exist. Try other seeds, or use fewer segments.",
        )
    indicators = FittedIndicators.sampled(problem, mixture, optimum.params)
    yield from shape_notices(indicators, rng)
    yield from one_population_notices(indicators, rng)
    yield from rating_level_notices(indicators)
    yield from overlap_notices(indicators, rng)


def is_identified(mixture: Mixture, sample: Patterns) -> bool:
    """Whether the parameters are no more than the answers given, or than the possible patterns allow."""
    if mixture.k == 1:
        return True
    families = list(zip(mixture.parts, sample.answers, strict=True))
    cells = math.prod(part.patterns(answers) for part, answers in families)
    answers_given = sum(answers.count() @ sample.count for _, answers in families)
    # Each covariate moves the patterns' frequencies in a way of its own.
    covariates = sample.covariates.take(slice(0)).table().shape[1]
    return bool(mixture.n_parameters <= min((cells - 1) * (1 + covariates), answers_given))


def _tiny_segment(problem: Problem, shares: Array, membership: Array) -> Iterator[Notice]:
    n = problem.sample.n
    k = len(shares)
    size = shares[-1] * n
    if size >= min(_TINY_SHARE * n, _TINY_COUNT) + 1:
        return
    members = problem.study.index[membership.argmax(axis=1) == k - 1]
    yield Notice(
        "tiny_segment",
        f"Segment {k} is tiny ({shares[-1]:.2%}, or about {counted(size, 'respondent')}). It may be a few "
        "outliers.",
        personal=f"respondent {some(members)}." if len(members) else "",
    )
