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


def sum_out(xp: Backend, joint: Tensor, work: Work, spread: Matrix | None = None) -> Tensor:
    """(..., segments, respondents) from ``log share + log density`` as (..., segments, classes, respondents).

    Where many respondents have the same `joint`, its last axis may hold the distinct ones, with `spread` as
    their incidence among the respondents.
    """
    work.kept["class_given_segment"], density = xp.softmax(joint, -2)
    work.kept["class_spread"] = spread
    return density if spread is None else xp.dot(density, spread)


def split(membership: Array, work: Work) -> Array:
    """Each segment's membership shared out among the classes, in the shape of `sum_out`'s `joint`."""
    if (spread := work.kept["class_spread"]) is not None:
        membership = NUMPY.dot(membership, spread.T)
    return work.kept["class_given_segment"] * membership[..., None, :]


def by_respondent(membership: Array, work: Work) -> Array:
    """As `split`, but with every respondent on the last axis."""
    given, spread = work.kept["class_given_segment"], work.kept["class_spread"]
    return (given if spread is None else NUMPY.dot(given, spread)) * membership[..., None, :]


def share_prior(name: str, count: int, strength: float) -> Dirichlet:
    """Of the classes' shares, over a dimension called `name`."""
    return Dirichlet({name: range(1, count + 1)}, strength / count)


def spaced(count: int) -> Array:
    """Values from -1 to 1, for a prior's `start`: classes that start alike would stay alike."""
    return np.linspace(-1, 1, count)


def ordered(name: str, share: Array, **effects: Array) -> Nuisance:
    """Classes that are numbered by their first effect plus a quarter of any second, which breaks near ties.

    Classes that tie even so would swap numbers between posterior draws, so draws are matched to the first.
    """
    values = np.stack(list(effects.values()), axis=-1)
    key = values @ 0.25 ** np.arange(len(effects))
    order = np.argsort(key, axis=-1, kind="stable")
    if len(effects) > 1 and len(values) > 1:
        matched = np.array([match_labels(values[0] @ own.T)[1] for own in values])
        order = matched[:, np.take_along_axis(key, matched, axis=-1).mean(axis=0).argsort(kind="stable")]
    return Nuisance(name, share, effects, order)


def class_estimates(nuisance: Nuisance, variable: str = "") -> list[Estimate]:
    """The share and effects of `ordered` classes, as ``<name>_share`` and ``<name>_<effect>``."""
    assert nuisance.order is not None
    name, count = nuisance.name, nuisance.share.shape[-1]
    return [
        Estimate(
            f"{name}_{effect}",
            name,
            np.take_along_axis(values, nuisance.order, axis=-1),
            [variable or name] * count,
            range(1, count + 1),
            (0, 1) if effect == "share" else (-np.inf, np.inf),
        )
        for effect, values in {"share": nuisance.share, **nuisance.effects}.items()
    ]


def draw_classes(share: Array, people: int, rng: np.random.Generator) -> Array:
    """A class for each simulated respondent, from unbatched shares."""
    return draw_from(np.broadcast_to(share, (people, len(share))), rng)
