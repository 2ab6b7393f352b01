"""A sample that lies in partitions. Only parameters go out, and only sums come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from bayesseg.base.arrays import Array
from bayesseg.data.partitions import reduced
from bayesseg.inference.patterns import Patterns, Sums
from bayesseg.stats.weighted import design_effect


@dataclass(frozen=True, eq=False, kw_only=True)
class Partitioned(Patterns):
    """Its own arrays are those of a pilot sample, on which starts are tried. `total` goes over everyone.

    Attributes
    ----------
    partitions
        Delayed samples, with their weights as the user gave them.
    totals
        Over all of them: the respondents, their weights, and their squared weights.
    """

    partitions: Sequence[Any]
    totals: Array
    ignores_weights: bool = False

    @cached_property
    def n(self) -> float:
        return float(self.totals[0])

    @cached_property
    def design_effect(self) -> float:
        count, weight, square = self.totals
        return 1.0 if self.ignores_weights else design_effect(count, weight, square)

    @cached_property
    def local(self) -> Patterns:
        return Patterns(
            self.structure,
            self.covariates,
            self.parts,
            self.answers,
            self.weight,
            self.count,
            self.square,
            self.pattern,
        )

    def unweighted(self) -> Self:
        return replace(super().unweighted(), ignores_weights=True)

    def total(self, work: Callable[[Patterns], Sums]) -> Sums:
        import dask

        rescale, plain = float(self.totals[0] / self.totals[1]), self.ignores_weights

        def run(part: Patterns) -> Sums:
            # A fresh copy, so that the blocks built for this pass are not kept with the partition.
            part = replace(part, weight=part.weight * rescale, square=part.square * rescale**2, _cache={})
            return work(part.unweighted() if plain else part) if len(part) else {}

        return reduced([dask.delayed(run)(part) for part in self.partitions], _added)


def _added(pieces: list[Sums]) -> Sums:
    pieces = [piece for piece in pieces if piece]
    return (
        {key: sum(piece[key] for piece in pieces[1:]) + value for key, value in pieces[0].items()}
        if pieces
        else {}
    )
