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
from bayesseg.latent_class.checks.answer_notices import answer_cautions
from bayesseg.latent_class.problem import Problem


def cautions(
    problem: Problem,
    mixture: Mixture,
    optimum: Optimum,
    shares: Array,
    membership: Array,
    rng: np.random.Generator,
) -> Iterator[Notice]:
    """`shares` and `membership` (respondents by segments) are in the segments' final order."""
    sample, k = problem.sample, mixture.k
    if not optimum.converged:
        yield Notice(
            "not_converged",
            f"EM did not converge at k = {k}: the likelihood is nearly flat. Fewer segments should fit as well.",
        )
    if k > 1 and optimum.repeats < 2:
        yield Notice(
            "best_found_once",
            f"The best optimum at k = {k} was found only once in {counted(optimum.starts, 'start')}, so a better "
            "one may exist. Raise starts, or use fewer segments.",
        )
    if not is_identified(mixture, sample):
        yield Notice(
            "unidentified",
            f"At k = {k} the model has {mixture.n_parameters:,} parameters, more than these answers can identify. "
            "Use fewer segments, or more questions or respondents.",
            severity="serious",
        )
    for part, own, priors in mixture.by_part(optimum.params):
        yield from part.notices(own, priors)
    if k > 1 and shares[-1] * sample.n < min(0.02 * sample.n, 20) + 1:
        members = problem.study.index[membership.argmax(axis=1) == k - 1]
        yield Notice(
            "tiny_segment",
            f"Segment {k} is tiny ({shares[-1]:.2%}, or about {counted(shares[-1] * sample.n, 'respondent')}). It may "
            "be a few outliers.",
            personal=f"respondent {some(members)}." if len(members) else "",
        )
    yield from answer_cautions(problem, mixture, optimum.params, membership, rng)


def is_identified(mixture: Mixture, sample: Patterns) -> bool:
    """Whether the parameters are no more than the answers given, or than the possible patterns allow."""
    if mixture.k == 1:
        return True
    families = list(zip(mixture.parts, sample.answers, strict=True))
    cells = math.prod(part.patterns(answers) for part, answers in families)
    given = sum(answers.count() @ sample.count for _, answers in families)
    # Each covariate moves the patterns' frequencies in a way of its own.
    covariates = sample.covariates.take(slice(0)).table().shape[1]
    return bool(mixture.n_parameters <= min((cells - 1) * (1 + covariates), given))
