"""New answers from a mixture, to the questions and tasks of existing respondents."""

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.data.answers import Answers
from bayesseg.families.contract import Params, draw_from
from bayesseg.inference.e_step import prior_memberships
from bayesseg.inference.mixture import Mixture, select
from bayesseg.inference.patterns import Patterns


def simulate(
    mixture: Mixture, params: Params, sample: Patterns, rows: Array, rng: np.random.Generator, *, gaps: bool
) -> tuple[list[Answers], Array]:
    """Each part's answers, and the segments, of new people with the covariates and designs of `rows`.

    `params` is a batch of one. With `gaps`, they skip what the patterns in `rows` skipped.
    """
    (prior,) = prior_memberships(mixture, params, sample)
    segment = draw_from(prior.T[rows], rng)
    answers = []
    for (part, own, _), given in zip(mixture.by_part(select(params, 0)), sample.answers, strict=True):
        like = given.take(rows)
        new = part.simulate(own, like, segment, rng)
        answers.append(new.with_gaps_of(like) if gaps else new)
    return answers, segment
