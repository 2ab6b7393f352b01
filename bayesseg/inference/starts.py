"""Random starts, and the search among their optima for the best."""

from dataclasses import dataclass, replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import Tile, e_step
from bayesseg.inference.em import Climb, anderson, squarem
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns

# Each segment starts from this many random respondents, in turn. No one number suits all data.
_SEEDS = (1, 3, 1, 8)
# They are joined by this many average respondents, so that no answer starts out impossible.
_AVERAGE = 2.0
_LARGEST_BATCH = 200
_SCREENING_PATTERNS = 12_000


@dataclass(frozen=True)
class Optimum:
    """The best mode found.

    Attributes
    ----------
    params
        A batch of one.
    starts, repeats
        How many starts were run, and how many of them ended here.
    others, shortfall
        The next-best modes in root coordinates, and how far below this one each lies.
    """

    params: Params
    converged: bool
    starts: int
    repeats: int
    others: Array
    shortfall: Array


def random_starts(mixture: Mixture, sample: Patterns, count: int, rng: np.random.Generator) -> Array:
    """Starting points in root coordinates. They depend on the patterns' content, not on the order of rows."""
    k, cumulative = mixture.k, sample.weight.cumsum()
    drawn = cumulative.searchsorted(rng.random((count, k, max(_SEEDS))) * cumulative[-1], "right")
    used = np.arange(max(_SEEDS)) < np.resize(_SEEDS, count)[:, None, None]

    def membership(tile: Tile) -> Array:
        local = drawn[tile.entries] - tile.span.start
        average = sample.weight[tile.span] * (_AVERAGE / cumulative[-1])
        values = np.tile(average, (len(local), k, 1))
        at = np.nonzero(used[tile.entries] & (local >= 0) & (local < len(average)))
        np.add.at(values, (at[0], at[1], local[at]), 1)
        return values

    # So few respondents need a prior, whatever the fit itself uses.
    guided = mixture if mixture.strength == 1 else replace(mixture, strength=1.0)
    neutral = guided.neutral(count)
    with np.errstate(all="ignore"):
        _, statistics = e_step(guided, neutral, sample, dtype=np.float32, membership=membership)
        params = guided.m_step(neutral, statistics)
    return mixture.to_root(params | guided.of_structure(neutral))


def best_optimum(
    mixture: Mixture,
    sample: Patterns,
    starts: int | None,
    rng: np.random.Generator,
    *,
    smaller: tuple[Mixture, Params] | None = None,
    futile_below: float = -np.inf,
    exact: bool = True,
) -> Optimum:
    """Run `starts` starts or, given None, add starts until the best optimum has repeated.

    None are added while the log-likelihood is `futile_below` a value. Without `exact`, only the height of the
    mode is settled.
    """
    screen = screening_sample(mixture, sample)
    batch, needed, most = (1, 1, 1) if mixture.has_one_mode else _budget(mixture, screen)
    if starts is not None and not mixture.has_one_mode:
        batch, needed, most = min(starts, _LARGEST_BATCH), starts + 1, starts
    field, run = _Field(mixture, screen), 0
    while run < most and field.repeats < needed:
        field.enter(random_starts(mixture, screen, count := min(batch, most - run), rng))
        run += count
        if (
            starts is None
            and (screen is sample or futile_below == np.inf)
            and field.log_likelihood < futile_below
        ):
            break
    if not np.isfinite(field.heights[0]):
        raise DataError("No start reached a finite likelihood. Check the data for extreme values.")
    repeats = field.repeats
    if screen is not sample:
        leaders = field.roots[
            field.heights > field.heights[0] - 0.1 * mixture.n_parameters * screen.n / len(screen)
        ]
        if len(leaders) > 1:
            field = _Field(mixture, sample)
            field.enter(leaders[:3])
    final = _finished(mixture, sample, field.roots[:1], exact)
    shortfall = field.heights[0] - field.heights[1:6]
    return Optimum(
        mixture.from_root(final.root), bool(final.converged[0]), run, repeats, field.roots[1:6], shortfall
    )


def _finished(mixture: Mixture, sample: Patterns, root: Array, exact: bool) -> Climb:
    step = float(np.clip(1e-4 / sample.n, 1e-9, 1e-8)) if exact else 1e-5
    final = anderson(mixture, sample, root, step)
    if final.converged[0]:
        return final
    # With too many segments EM creeps along a ridge. On large data, its last hundredths are not worth minutes.
    costly = len(sample) > _SCREENING_PATTERNS or sample.local is not sample
    gain = 2e-8 * sample.n if costly else 0 if exact else 1e-5
    final = squarem(mixture, sample, final.root, step=step, gain=gain, cycles=200 if costly else 1500)
    return (
        replace(anderson(mixture, sample, final.root, step), converged=final.converged) if costly else final
    )


class _Field:
    """The distinct optima so far, best first, with how many starts reached each."""

    def __init__(self, mixture: Mixture, sample: Patterns) -> None:
        self._mixture, self._sample = mixture, sample
        self.roots: Array = np.empty((0, 0))
        self.heights, self._counts, self._settled = np.empty(0), np.empty(0, int), np.empty(0, bool)

    @property
    def repeats(self) -> int:
        return int(self._counts[0]) if len(self._counts) else 0

    @property
    def log_likelihood(self) -> float:
        return float((self.heights[:1] - self._mixture.log_prior(self._mixture.from_root(self.roots[:1])))[0])

    def enter(self, roots: Array) -> None:
        """Climb from these points in float32, and go on in float64 from those that may be the best."""
        gain = max(2e-3, 5e-7 * self._sample.n)
        rough = squarem(self._mixture, self._sample, roots, gain=gain, cycles=500, dtype=np.float32)
        self.roots = np.concatenate([self.roots.reshape(-1, roots.shape[1]), rough.root])
        self.heights = np.concatenate([self.heights, rough.objective])
        self._counts = np.concatenate([self._counts, np.ones(len(roots), int)])
        self._settled = np.concatenate([self._settled, np.zeros(len(roots), bool)])
        self._rank(2 * gain)
        close = np.flatnonzero(np.abs(self.heights - self.heights[0]) < 150 * gain)[:8]
        if len(close) > 1 and len(unsettled := close[~self._settled[close]]):
            fine = anderson(
                self._mixture, self._sample, self.roots[unsettled], 1e-3 / self._sample.n**0.5, 30
            )
            self.roots[unsettled], self.heights[unsettled], self._settled[unsettled] = (
                fine.root,
                fine.objective,
                True,
            )
            self._rank(2 * gain)

    def _rank(self, tolerance: float) -> None:
        """Join optima of the same height. One on a spike of the likelihood ranks below all others."""
        order = np.lexsort((-self.heights, self._mixture.collapsed(self._mixture.from_root(self.roots))))
        heights, leaders = self.heights[order].tolist(), [0]
        for i, height in enumerate(heights[1:], 1):
            if not abs(heights[leaders[-1]] - height) < tolerance:
                leaders.append(i)
        self._counts = np.add.reduceat(self._counts[order], leaders)
        kept = order[leaders]
        self.roots, self.heights, self._settled = self.roots[kept], self.heights[kept], self._settled[kept]


def _budget(mixture: Mixture, sample: Patterns) -> tuple[int, int, int]:
    """Starts per round, repeats wanted, and starts at most: generous while a start is cheap."""
    blocks = sample.blocks(0, np.float32)
    extent = sum(part.extent(block) for part, block in zip(mixture.components, blocks, strict=True)) * len(
        sample.spans
    )
    cost = mixture.k * (len(sample) + extent) + len(sample) * mixture.n_parameters / 100
    batch = int(np.clip(4e6 / cost, 16, 100))
    return batch, 5 if batch > 50 else 3, (5 if batch > 50 else 4) * batch


def screening_sample(mixture: Mixture, sample: Patterns) -> Patterns:
    """On large data, a systematic sample of the patterns, drawn in proportion to their weight."""
    size = max(_SCREENING_PATTERNS, 20 * mixture.n_parameters, 1000 * mixture.k)
    sample = sample.local
    if np.count_nonzero(sample.weight) < 4 * size:
        return sample
    rows, times = np.unique(sample.systematic(size), return_counts=True)
    return sample.subset(rows).with_weight(times.astype(float))
