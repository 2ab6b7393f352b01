"""One pass over the data for a whole batch of parameters."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.threads import in_parallel
from bayesseg.families.backend import NUMPY
from bayesseg.families.contract import Component, Params, Part, Work
from bayesseg.inference.mixture import Mixture, batch_size, select
from bayesseg.inference.patterns import Patterns
from bayesseg.structure.contract import LatentStructure

# Entries of a batch by segments by respondents array, such that a few of them stay in cache.
_TILE = 150_000
# The work is cut the same way for any number of threads, so that sums are added in the same order.
_LANES = 16


class Evaluated[Kind: Component](NamedTuple):
    """A component with what it needs on one tile."""

    component: Kind
    natural: Params
    block: Any
    work: Work


@dataclass
class Tile:
    """Some `entries` of the batch against one block of patterns, at `span`.

    Its arrays have the shape (entries, segments, patterns).
    """

    entries: slice
    span: slice
    weight: Array
    structure: Evaluated[LatentStructure]
    parts: list[Evaluated[Part]]

    def prior(self) -> Array:
        """The probability of each segment before the answers. One column may serve all patterns."""
        structure, natural, block, work = self.structure
        return np.exp(structure.log_prior(NUMPY, natural, block, work))

    def log_density(self) -> Array:
        """``ln f(answers | segment)``: the sum over the families."""
        total, *others = (
            part.log_density(NUMPY, natural, block, work) for part, natural, block, work in self.parts
        )
        for density in others:
            total += density
        return total

    def posterior(self) -> tuple[Array, Array]:
        """Membership probabilities, and the log-likelihoods, of shape (entries, patterns)."""
        structure, natural, block, work = self.structure
        return structure.posterior(NUMPY, natural, block, self.log_density(), work)

    def under(self, mixture: Mixture, params: Params) -> "Tile":
        """The same block of patterns under other parameters, which may be those of another k."""
        blocks = [self.structure.block, *(part.block for part in self.parts)]
        terms: list[Evaluated[Any]] = [
            Evaluated(component, component.natural(NUMPY, values), block, Work())
            for component, values, block in zip(
                mixture.components, mixture.split(params), blocks, strict=True
            )
        ]
        structure, *parts = terms
        return Tile(slice(0, batch_size(params)), self.span, self.weight, structure, parts)

    def statistics(self, membership: Array) -> list[Params]:
        """Each component's sums over the block, given weighted memberships. `posterior` must come first."""
        terms: list[Evaluated[Any]] = [self.structure, *self.parts]
        return [
            component.statistics(natural, block, membership, work)
            for component, natural, block, work in terms
        ]


def visit(
    mixture: Mixture,
    params: Params,
    sample: Patterns,
    action: Callable[[Tile], dict[Any, Array] | None],
    dtype: Any = np.float64,
    updating: bool = False,
) -> dict[Any, Array]:
    """Run `action` on every tile. What it returns, with the tile's entries first, is added up over blocks."""
    batch, spans = batch_size(params), sample.spans
    natural = [
        {name: value.astype(dtype, copy=False) for name, value in part.natural(NUMPY, own).items()}
        for part, own in zip(mixture.components, mixture.split(params), strict=True)
    ]
    first = sample.blocks(0, dtype)
    extent = max(
        spans[0].stop, 1, *(part.extent(block) for part, block in zip(mixture.components, first, strict=True))
    )
    tiles = max(1, round(batch * mixture.k * extent / _TILE))
    chunks = _cut(batch, tiles + (tiles % 2 if tiles > 1 and len(spans) == 1 else 0))
    lanes = _cut(len(spans), min(_LANES, batch * mixture.k * extent * len(spans) // _TILE))
    groups = _cut(len(chunks), _LANES // len(lanes) if len(lanes) < 8 else 1)

    def run(job: tuple[slice, slice]) -> dict[int, dict[Any, Array]]:
        sums: dict[int, dict[Any, Array]] = {}
        for number in range(len(spans))[job[0]]:
            blocks = sample.blocks(number, dtype) if number else first
            for chunk in range(len(chunks))[job[1]]:
                own = natural if len(chunks) == 1 else [select(each, chunks[chunk]) for each in natural]
                terms: list[Evaluated[Any]] = [
                    Evaluated(*each, Work(updating))
                    for each in zip(mixture.components, own, blocks, strict=True)
                ]
                structure, *parts = terms
                tile = Tile(chunks[chunk], spans[number], sample.weight[spans[number]], structure, parts)
                _add(sums.setdefault(chunk, {}), action(tile) or {})
        return sums

    totals: list[dict[Any, Array]] = [{} for _ in chunks]
    for sums in in_parallel(run, list(itertools.product(lanes, groups))):
        for chunk, values in sums.items():
            _add(totals[chunk], values)
    return (
        totals[0]
        if len(totals) == 1
        else {key: np.concatenate([t[key] for t in totals]) for key in totals[0]}
    )


def e_step(
    mixture: Mixture,
    params: Params,
    sample: Patterns,
    *,
    weights: Array | None = None,
    dtype: Any = np.float64,
    updating: bool = True,
    membership: Callable[[Tile], Array] | None = None,
) -> tuple[Array, list[Params]]:
    """The E-step: each entry's log-likelihood, and each part's statistics.

    `weights` gives every entry its own weight for each pattern, as for bootstrap replicates.
    `membership` supplies weighted memberships in place of the posterior ones.
    """

    def action(tile: Tile) -> dict[Any, Array]:
        weight = tile.weight if weights is None else weights[tile.entries, tile.span]
        posterior, log_likelihood = tile.posterior()
        posterior *= weight.astype(dtype)[..., None, :]
        statistics = tile.statistics(posterior if membership is None else membership(tile).astype(dtype))
        sums = {(i, name): value for i, own in enumerate(statistics) for name, value in own.items()}
        return {**sums, None: np.vecdot(log_likelihood.astype(float, copy=False), weight)}

    totals = sample.total(lambda part: visit(mixture, params, part, action, dtype, updating))
    log_likelihood = totals.pop(None)
    statistics: list[Params] = [{} for _ in mixture.components]
    for (i, name), value in totals.items():
        statistics[i][name] = value
    return log_likelihood, statistics


def pointwise(mixture: Mixture, params: Params, sample: Patterns) -> Array:
    """Entries by patterns: unweighted log-likelihoods."""
    values = np.empty((batch_size(params), len(sample)))

    def action(tile: Tile) -> None:
        values[tile.entries, tile.span] = tile.posterior()[1]

    visit(mixture, params, sample, action)
    return values


def memberships(mixture: Mixture, params: Params, sample: Patterns) -> tuple[Array, Array]:
    """Entries by segments by patterns: posterior probabilities. Also what `pointwise` gives."""
    values = np.empty((batch_size(params), mixture.k, len(sample)))
    log_likelihoods = np.empty((len(values), len(sample)))

    def action(tile: Tile) -> None:
        values[tile.entries, :, tile.span], log_likelihoods[tile.entries, tile.span] = tile.posterior()

    visit(mixture, params, sample, action)
    return values, log_likelihoods


def prior_memberships(mixture: Mixture, params: Params, sample: Patterns) -> Array:
    """The probabilities before any answer is seen, of shape (entries, segments, patterns)."""
    priors = np.empty((batch_size(params), mixture.k, len(sample)))

    def action(tile: Tile) -> None:
        priors[tile.entries, :, tile.span] = tile.prior()

    visit(mixture, params, sample, action)
    return priors


def segment_sizes(mixture: Mixture, params: Params, sample: Patterns) -> Array:
    """Entries by segments: the weighted mean of the prior probabilities."""

    def action(tile: Tile) -> dict[Any, Array]:
        prior, weight = tile.prior(), tile.weight
        return {"size": prior[..., 0] * weight.sum() if prior.shape[-1] == 1 else prior @ weight}

    if not mixture.structure.has_covariates:  # anyone's prior will do
        sample = sample.subset(np.arange(1)).with_weight(np.ones(1))
    sizes = sample.total(lambda part: visit(mixture, params, part, action))["size"]
    return sizes / sizes.sum(axis=1, keepdims=True)


def classified(mixture: Mixture, mode: Params, sample: Patterns, into: Array | None = None) -> Array:
    """The log-likelihood, the total entropy of the memberships, and the expected number misclassified.

    The memberships of the patterns at hand are written `into` an array of patterns by segments.
    """

    def action(tile: Tile, into: Array | None) -> dict[Any, Array]:
        (membership,), (log_likelihood,) = tile.posterior()
        if into is not None:
            into[tile.span] = membership.T
        entropy = -(membership * np.log(membership)).sum(axis=0)
        return {"sums": (np.array([log_likelihood, entropy, 1 - membership.max(axis=0)]) @ tile.weight)[None]}

    if sample.local is sample:
        return visit(mixture, mode, sample, lambda tile: action(tile, into))["sums"][0]
    visit(mixture, mode, sample.local, lambda tile: action(tile, into))
    return sample.total(lambda part: visit(mixture, mode, part, lambda tile: action(tile, None)))["sums"][0]


def _cut(length: int, pieces: int) -> list[slice]:
    pieces = min(max(pieces, 1), length)
    return [slice(length * i // pieces, length * (i + 1) // pieces) for i in range(pieces)]


def _add(total: dict[Any, Array], values: dict[Any, Array]) -> None:
    for key, value in values.items():
        if key in total:
            total[key] += value
        else:
            total[key] = value.astype(float, copy=False)
