"""EM for a batch of starts, accelerated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import Tile, e_step
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns

# Of the objective's size: what rounding alone can change it by.
_NOISE = {np.float32: 2e-8, np.float64: 1e-14}
# Cycles without a measurable gain after which a climb has stopped, even if a coefficient still drifts.
_PATIENCE = 25
_MEMORY = 8
_LARGE, _ROUGH = 20_000, 1e-6
# Above this many patterns, creeping along a ridge takes minutes.
_COSTLY_PATTERNS = 12_000


@dataclass(frozen=True)
class Climb:
    """Where each entry ended, in root coordinates, and its log-likelihood plus log prior there."""

    root: Array
    objective: Array
    converged: Array


def rough_tolerance(n: float) -> float:
    """The gain in a cycle of `squarem` below which a climb on `n` respondents has shown which optimum it is on.

    It grows with n, to stay above the rounding of a log-likelihood in single precision.
    """
    return max(2e-3, 5e-7 * n)


def first_m_step(
    mixture: Mixture, params: Params, sample: Patterns, membership: Callable[[Tile], Array]
) -> Params:
    """A start: one M-step from `params` under the `guided` prior, with weighted memberships that are given."""
    with np.errstate(all="ignore"):
        _, statistics = e_step(mixture.guided, params, sample, dtype=np.float32, membership=membership)
        return mixture.guided.m_step(params, statistics)


def converge(mixture: Mixture, sample: Patterns, root: Array, exact: bool) -> Climb:
    """Take one point, of shape (1, coordinates), to its mode. Without `exact`, only the objective is settled."""
    step = float(np.clip(1e-4 / sample.n, 1e-9, 1e-8)) if exact else 1e-5
    end = anderson(mixture, sample, root, step)
    if end.converged[0]:
        return end
    # With too many segments EM creeps along a ridge. On large data, its last hundredths are not worth minutes.
    if len(sample) > _COSTLY_PATTERNS or sample.local is not sample:
        end = squarem(mixture, sample, end.root, step=step, gain=2e-8 * sample.n, cycles=200)
        return replace(anderson(mixture, sample, end.root, step), converged=end.converged)
    return squarem(mixture, sample, end.root, step=step, gain=0 if exact else 1e-5)


def squarem(
    mixture: Mixture,
    sample: Patterns,
    root: Array,
    *,
    gain: float = 0.0,
    step: float = 0.0,
    cycles: int = 1500,
    dtype: Any = np.float64,
    weights: Array | None = None,
) -> Climb:
    """Raise the objective from each row of `root` by SQUAREM (Varadhan and Roland 2008). It never falls.

    An entry retires once a cycle of two passes gains less than `gain`, or no coordinate moves by `step`.
    `weights` gives each entry its own weight for every pattern.
    """
    batch = len(root)
    result = Climb(root.copy(), np.full(batch, -np.inf), np.zeros(batch, bool))
    active = np.arange(batch)
    # How far extrapolation may reach, how much of a Newton step is safe, and cycles without a gain.
    reach, damping, idle = np.full(batch, 4.0), np.ones((batch, 1)), np.zeros(batch, int)

    def em(point: Array) -> tuple[Array, Array, Array]:
        return _em_step(mixture, sample, point, dtype, None if weights is None else weights[active])

    with np.errstate(all="ignore"), Progress("Fitting") as progress:
        here, height, move = em(root)
        for _ in range(cycles):
            first = damping * move
            plain, plain_height, plain_move = em(here + first)
            bend = damping * plain_move - first
            length = np.sqrt(np.vecdot(first, first) / (np.vecdot(bend, bend) + 1e-300)).clip(1, reach)
            leap, leap_height, leap_move = em(here + length[:, None] * (2 * first + length[:, None] * bend))

            noise = _NOISE[dtype] * np.abs(height)
            overshot = plain_height < height - 4 * noise
            leapt = leap_height >= np.maximum(plain_height, height) - noise
            for i in np.flatnonzero(~leapt):
                fallback = (here, height, move) if overshot[i] else (plain, plain_height, plain_move)
                leap[i], leap_height[i], leap_move[i] = (array[i] for array in fallback)
            gained = leap_height - height
            here, height, move = leap, leap_height, leap_move
            reach = np.where(leapt, np.where(length == reach, 4 * reach, reach), np.maximum(length / 4, 1))
            damping = np.where(overshot[:, None], damping / 2, np.minimum(1.25 * damping, 1))
            idle = np.where(gained > 100 * noise, 0, idle + 1)

            done = (idle >= _PATIENCE) | ~np.isfinite(height)
            if gain:
                # A rejected leap leaves only a plain step, whose small gain says little.
                done |= ~overshot & (gained < np.where(leapt, gain, gain / 8))
            if step:
                done |= np.abs(move).max(axis=1) < step
            if done.any():
                result.root[active[done]], result.objective[active[done]] = here[done], height[done]
                result.converged[active[done]] = True
                state: tuple[Any, ...] = active, here, height, move, reach, damping, idle
                active, here, height, move, reach, damping, idle = (array[~done] for array in state)
                if not len(active):
                    break
            progress.advance(0)
    result.root[active], result.objective[active] = here, height
    return result


def anderson(mixture: Mixture, sample: Patterns, root: Array, step: float, passes: int = 60) -> Climb:
    """From near a mode, go on until no coordinate moves by `step`, or the passes run out.

    Anderson mixing is no match for SQUAREM far from a mode, but finishes in a third of its passes.
    """
    # On large data the first passes run in float32, at half the cost.
    dtype: Any = np.float32 if sample.n > _LARGE and step < _ROUGH else np.float64
    with np.errstate(all="ignore"):
        here, height, move = _em_step(mixture, sample, root, dtype, None)
        move_changes, target_changes = np.zeros((2, len(root), _MEMORY, root.shape[1]))
        boldness, ridge = np.ones((len(root), 1)), np.eye(_MEMORY)
        for i in range(passes):
            noise = 4 * _NOISE[dtype] * np.abs(height)
            if dtype == np.float64 and np.abs(move).max() < step:
                break
            if np.abs(move).max() < _ROUGH or boldness.min() < 1 or i > 2 * _MEMORY:
                dtype = np.float64
            gram = move_changes @ move_changes.mT
            mixing = np.linalg.solve(gram + (1e-10 * gram + 1e-300) * ridge, move_changes @ move[..., None])
            trial = here + move - boldness * np.nan_to_num(mixing.mT @ target_changes)[:, 0].clip(-0.5, 0.5)
            there, there_height, there_move = _em_step(mixture, sample, trial, dtype, None)
            move_changes[:, i % _MEMORY] = there_move - move
            target_changes[:, i % _MEMORY] = there - here + there_move - move
            better = there_height >= height - noise
            here[better], height[better], move[better] = (
                there[better],
                there_height[better],
                there_move[better],
            )
            boldness = np.where(better[:, None], 1, boldness / 4)
    return Climb(here, height, np.abs(move).max(axis=1) < step)


def _em_step(
    mixture: Mixture, sample: Patterns, point: Array, dtype: Any, weights: Array | None
) -> tuple[Array, Array, Array]:
    """The nearest valid point, the objective there, and the move of one EM step."""
    params = mixture.from_root(point)
    log_likelihood, statistics = e_step(mixture, params, sample, weights=weights, dtype=dtype)
    objective = log_likelihood + mixture.log_prior(params)
    point = mixture.to_root(params)
    move = mixture.to_root(mixture.m_step(params, statistics)) - point
    if not np.isfinite(objective.sum() + move.sum()):
        broken = ~np.isfinite(objective + move.sum(axis=1))
        objective[broken], move[broken] = -np.inf, 0
    return point, objective, move
