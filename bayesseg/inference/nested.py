"""Keeping the log-likelihood of a model from falling below that of one with fewer segments.

The larger model contains the smaller: copy a segment, and share its members among the copies. So its greatest
likelihood is never lower. Yet a fit's can be, if its starts miss, or if the prior holds the added parameters
back by more than they gain.
"""

from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import Tile, e_step, segment_sizes
from bayesseg.inference.em import Climb, converge
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns

# A fall that does not show in a log-likelihood printed to two decimals.
_TOLERANCE = 0.005
# The shares of the prior's strength that are tried in turn.
_WEAKENING = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 256)
# Between two of those, so many halvings at most, or until the gain would not sway a choice of k.
_BISECTIONS = 12
_NEGLIGIBLE_GAIN = 0.05
# A bound on the M-steps that copy a segment. Most families need one, and those with Newton steps a few.
_MOST_M_STEPS = 200


def no_worse_than(
    smaller: tuple[Mixture, Params],
    mixture: Mixture,
    sample: Patterns,
    best: Climb,
    rivals: Array,
    exact: bool,
) -> tuple[Climb, float]:
    """The `best` mode or, if its log-likelihood is below the `smaller` model's, the next that is not.

    To maximise ``ln L + ln p`` subject to ``ln L ≥ floor`` is to maximise ``(1 + λ) ln L + ln p`` for some
    λ ≥ 0, which is to weaken the prior. That is tried on the best mode and its `rivals`, and then on the smaller
    model with a segment copied. The last resort is that copy's maximum likelihood, which cannot be too low.

    Returns
    -------
    mode : Climb
        A batch of one.
    strength : float
        The strength of the prior under which it is a mode.
    """
    floor = _log_likelihood(*smaller, sample) - _TOLERANCE
    if best.objective - mixture.log_prior(mixture.from_root(best.root)) >= floor:
        return best, mixture.strength
    if passed := _first_above(floor, mixture, sample, [best.root, *rivals[:, None]], exact):
        return passed
    unpenalised = replace(mixture, strength=0.0)
    copy = _with_copies(smaller, unpenalised, sample, floor)
    if passed := _first_above(floor, mixture, sample, [copy], exact):
        return passed
    return converge(unpenalised, sample, copy, exact), 0.0


def _first_above(
    floor: float, mixture: Mixture, sample: Patterns, roots: list[Array], exact: bool
) -> tuple[Climb, float] | None:
    """The first mode near `roots` that reaches `floor` and is no spike, under the strongest prior that has one."""

    def attempt(root: Array, strength: float) -> tuple[Climb, float]:
        """The mode under this prior, and by how much it clears the floor."""
        weaker = replace(mixture, strength=strength)
        end = converge(weaker, sample, root, exact)
        params = weaker.from_root(end.root)
        if weaker.collapsed(params)[0]:
            return end, -np.inf
        return end, (end.objective - weaker.log_prior(params))[0] - floor

    too_strong = mixture.strength
    for strength in dict.fromkeys(mixture.strength * share for share in _WEAKENING):
        for root in roots:
            end, margin = attempt(root, strength)
            if margin >= 0:
                # A prior that is weaker than need be would flatter this k, so the rest is found by bisection.
                for _ in range(_BISECTIONS):
                    if strength == too_strong or margin < _NEGLIGIBLE_GAIN:
                        break
                    middle = (strength + too_strong) / 2
                    trial, trial_margin = attempt(end.root, middle)
                    if trial_margin >= 0:
                        end, margin, strength = trial, trial_margin, middle
                    else:
                        too_strong = middle
                return end, strength
        too_strong = strength
    return None


def _with_copies(smaller: tuple[Mixture, Params], mixture: Mixture, sample: Patterns, floor: float) -> Array:
    """The smaller model with its largest segment copied until there are k, in root coordinates.

    Parameters cannot simply be repeated, since some sum to one or to zero over the segments. So the memberships
    are shared out and held fixed, and M-steps follow. They raise EM's lower bound on the log-likelihood, whose
    maximum is at least the smaller model's log-likelihood.
    """
    fewer, mode = smaller
    largest = segment_sizes(fewer, mode, sample.local).argmax()
    parents = np.append(np.arange(fewer.k), np.full(mixture.k - fewer.k, largest))
    fractions = 1 / np.bincount(parents)[parents, None]

    def shared_out(tile: Tile) -> Array:
        membership, _ = tile.under(fewer, mode).posterior()
        return membership[:, parents] * fractions * tile.weight

    params = mixture.nearest_valid(fewer.permute(mode, parents[None]))
    for _ in range(_MOST_M_STEPS):
        log_likelihood, statistics = e_step(mixture, params, sample, membership=shared_out)
        if log_likelihood >= floor:
            break
        params = mixture.m_step(params, statistics)
    return mixture.to_root(params)


def _log_likelihood(mixture: Mixture, mode: Params, sample: Patterns) -> float:
    (log_likelihood,), _ = e_step(mixture, mode, sample, updating=False)
    return float(log_likelihood)
