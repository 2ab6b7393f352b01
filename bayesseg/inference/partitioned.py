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
    partitions : sequence of dask.delayed.Delayed
        Each gives `Patterns`, with their weights as the user gave them.
    totals : ndarray, shape (3,)
        Over all of them: the respondents, their weights, and their squared weights.
    ignores_weights : bool
        Whether the partitions' survey weights are dropped on each pass.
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
        """The pilot sample."""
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

        count, weight, _ = self.totals
        # Read here, so that the workers are not sent `self` and its pilot sample.
        scale = float(count / weight)
        ignores_weights = self.ignores_weights

        def run(partition: Patterns) -> Sums:
            if not len(partition):
                return {}
            # A copy, so the blocks built for this pass are not kept with the partition.
            partition = partition.rescaled(scale)
            return work(partition.unweighted() if ignores_weights else partition)

        return reduced([dask.delayed(run)(partition) for partition in self.partitions], _added)


def _added(pieces: list[Sums]) -> Sums:
    """The sums of several partitions. An empty partition has none."""
    pieces = [piece for piece in pieces if piece]
    if not pieces:
        return {}
    first, *others = pieces
    return {key: sum(piece[key] for piece in others) + value for key, value in first.items()}
