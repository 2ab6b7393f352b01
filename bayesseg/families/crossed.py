"""Nuisance classes, such as response styles, that are crossed with the segments and summed out.

``P(answers | segment) = Σ_c share_c · P(answers | segment, class c)``

The sum stays inside the family's own density, so the engine sees only segments. A family calls `sum_out`
in `log_density` and `split` in `statistics`, and describes its classes in `Part.nuisance`.
"""

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor
from bayesseg.families.contract import Estimate, Nuisance, Work, draw_from
from bayesseg.families.priors import Dirichlet
from bayesseg.stats.agreement import match_labels

# Classes are numbered by their first effect plus this much of their second, which breaks near ties.
_WEIGHT_OF_NEXT_EFFECT = 0.25


def sum_out(xp: Backend, joint: Tensor, work: Work, given_by: Matrix | None = None) -> Tensor:
    """``ln Σ_c exp(joint)``, of shape (..., segments, respondents).

    `joint` is ``ln share + ln density``, of shape (..., segments, classes, respondents). Where many respondents
    have the same, its last axis may hold only the distinct ones. `given_by`, of shape (distinct, respondents),
    then says whose each is.
    """
    work.kept["class_given_segment"], density = xp.softmax(joint, -2)
    work.kept["class_given_by"] = given_by
    return density if given_by is None else xp.dot(density, given_by)


def split(membership: Array, work: Work) -> Array:
    """Each segment's membership shared out among the classes, in the shape of `sum_out`'s `joint`."""
    given_by = work.kept["class_given_by"]
    if given_by is not None:
        membership = NUMPY.dot(membership, given_by.T)
    return work.kept["class_given_segment"] * membership[..., None, :]


def by_respondent(membership: Array, work: Work) -> Array:
    """As `split`, but with every respondent on the last axis."""
    class_given_segment = work.kept["class_given_segment"]
    given_by = work.kept["class_given_by"]
    if given_by is not None:
        class_given_segment = NUMPY.dot(class_given_segment, given_by)
    return class_given_segment * membership[..., None, :]


def share_prior(name: str, count: int, strength: float) -> Dirichlet:
    """The prior of the classes' shares, over a dimension called `name`."""
    return Dirichlet({name: range(1, count + 1)}, strength / count)


def spaced(count: int) -> Array:
    """Values from -1 to 1, for a prior's `start`: classes that start alike would stay alike."""
    return np.linspace(-1, 1, count)


def ordered(name: str, share: Array, **effects: Array) -> Nuisance:
    """Classes that are numbered by their effects, each of shape (batch, classes).

    Classes that tie would swap numbers between posterior draws (label switching), so with several effects the
    draws are matched to the first.
    """
    values = np.stack(list(effects.values()), axis=-1)
    key = values @ _WEIGHT_OF_NEXT_EFFECT ** np.arange(len(effects))
    order = np.argsort(key, axis=-1, kind="stable")
    if len(effects) > 1 and len(values) > 1:
        matched = np.array([match_labels(values[0] @ draw.T)[1] for draw in values])
        mean_key = np.take_along_axis(key, matched, axis=-1).mean(axis=0)
        order = matched[:, mean_key.argsort(kind="stable")]
    return Nuisance(name, share, effects, order)


def class_estimates(nuisance: Nuisance, variable: str = "") -> list[Estimate]:
    """The share and effects of `ordered` classes, as ``<name>_share`` and ``<name>_<effect>``."""
    assert nuisance.order is not None
    name = nuisance.name
    numbers = range(1, nuisance.share.shape[-1] + 1)
    variables = [variable or name] * len(numbers)
    estimates = []
    for effect, values in {"share": nuisance.share, **nuisance.effects}.items():
        in_order = np.take_along_axis(values, nuisance.order, axis=-1)
        bounds = (0, 1) if effect == "share" else (-np.inf, np.inf)
        estimates.append(Estimate(f"{name}_{effect}", name, in_order, variables, numbers, bounds))
    return estimates


def draw_classes(share: Array, people: int, rng: np.random.Generator) -> Array:
    """A class for each simulated respondent, from unbatched shares."""
    return draw_from(np.broadcast_to(share, (people, len(share))), rng)
