"""Respondents as distinct answer patterns, in blocks that fit the processor's cache."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, distinct_rows
from bayesseg.data.answers import Answers, Ragged
from bayesseg.families.contract import Part
from bayesseg.stats.sampling import systematic_sample
from bayesseg.stats.weighted import design_effect
from bayesseg.structure.contract import LatentStructure

type Sums = dict[Any, Array]

_BLOCK_ROWS = 2048
_BLOCK_BYTES = 8 * 2**20
_CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True, eq=False)
class Patterns:
    """The distinct combinations of covariates and answers, each with the weight of those who gave it.

    Attributes
    ----------
    structure, covariates
        The latent structure, and what it encodes of each pattern.
    parts, answers
        Each family's part, and what it encodes.
    weight, count, square
        Per pattern: the summed weights, the number of respondents, and the summed squared survey weights.
        All are 0 for those who are only scored.
    pattern
        Each respondent's pattern.
    """

    structure: LatentStructure
    covariates: Answers
    parts: tuple[Part, ...]
    answers: tuple[Answers, ...]
    weight: Array
    count: Array
    square: Array
    pattern: Array
    _cache: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def merged(
        cls,
        structure: LatentStructure,
        covariates: Answers,
        parts: Sequence[Part],
        answers: Sequence[Answers],
        survey: Array | None = None,
        count: Array | None = None,
        rescaled: bool = True,
    ) -> Self:
        """Merge equal respondents and sort by content, so that the order of rows cannot matter.

        `count` is each respondent's frequency. `survey` weights are `rescaled` to average 1.
        """
        n = len(covariates)
        first, group = distinct_rows([each.fingerprint() for each in (covariates, *answers)], n)
        pattern: Array = group.astype(np.int32 if n < 2**31 else np.intp, copy=False)
        merged = tuple(each.take(first) for each in answers)
        answered = np.any([each.count() > 0 for each in merged], axis=0)
        encoded = structure, covariates.take(first), tuple(parts), merged
        if survey is not None:
            count = (survey > 0) * (1.0 if count is None else count)
        counts = np.bincount(pattern, count) * answered.astype(float)
        if survey is None:
            return cls(*encoded, counts, counts, counts, pattern)
        weight, square = (np.bincount(pattern, count * survey**power) * answered for power in (1, 2))
        rescale = counts.sum() / max(weight.sum(), 1e-300) if rescaled else 1.0
        return cls(*encoded, weight * rescale, counts, square * rescale**2, pattern)

    def __len__(self) -> int:
        return len(self.weight)

    @cached_property
    def n(self) -> float:
        """The number of respondents who are fitted."""
        return float(self.count.sum())

    @cached_property
    def design_effect(self) -> float:
        """Kish's: 1 without survey weights."""
        return design_effect(self.n, self.n, self.square.sum())

    @property
    def is_weighted(self) -> bool:
        return self.design_effect > 1 + 1e-9

    @property
    def local(self) -> "Patterns":
        """The patterns that are at hand: here all of them, but see `Partitioned`."""
        return self

    def total(self, work: Callable[["Patterns"], Sums]) -> Sums:
        """The sums that `work` gives, over everyone. It must read weights from the sample it is handed."""
        return work(self)

    def unweighted(self) -> Self:
        return replace(self, weight=self.count, square=self.count)

    def with_weight(self, weight: Array) -> Self:
        """The same patterns and blocks, as if `weight` people had given each."""
        return replace(self, weight=weight, count=weight, square=weight)

    def with_answers(self, answers: Sequence[Answers]) -> Self:
        return replace(self, answers=tuple(answers), _cache={})

    def systematic(self, size: int) -> Array:
        """Patterns in proportion to their weight. They are in random order, so even spacing will do."""
        return systematic_sample(self.weight, size)

    def thinned(self, size: int) -> "Patterns":
        """A `systematic` sample of `size` respondents, in which each pattern weighs as often as it was drawn."""
        rows, times = np.unique(self.systematic(size), return_counts=True)
        return self.subset(rows).with_weight(times.astype(float))

    def subset(self, rows: Array) -> "Patterns":
        """Some of the patterns, each as one respondent."""
        answers = tuple(each.take(rows) for each in self.answers)
        weights = self.weight[rows], self.count[rows], self.square[rows]
        return Patterns(
            self.structure, self.covariates.take(rows), self.parts, answers, *weights, np.arange(len(rows))
        )

    @cached_property
    def spans(self) -> list[slice]:
        """The patterns of each block."""
        bytes_each = sum(each.nbytes for each in (self.covariates, *self.answers)) / max(len(self), 1)
        rows = np.clip(_BLOCK_BYTES // max(bytes_each, 1), 64, _BLOCK_ROWS)
        edges = np.linspace(0, len(self), max(1, round(len(self) / rows)) + 1).astype(int).tolist()
        return [slice(start, end) for start, end in itertools.pairwise(edges)]

    def blocks(self, number: int, dtype: Any) -> list[Any]:
        """Each component's block. They are kept within a memory budget, past which they are built on demand."""
        if self._cache.get("dtype") != dtype and self._cache.get("bytes", 0) > self._budget / 3:
            self._cache.clear()
        self._cache["dtype"] = dtype
        if (blocks := self._cache.get((number, dtype))) is None:
            blocks = self.expand(self.spans[number], dtype)
            if (used := self._cache.get("bytes", 0) + _nbytes(blocks)) < self._budget:
                self._cache.update({(number, dtype): blocks, "bytes": used})
        return blocks

    def expand(self, span: slice, dtype: Any) -> list[Any]:
        whole = span == slice(0, len(self))
        pairs = zip((self.structure, *self.parts), (self.covariates, *self.answers), strict=True)
        return [part.block(each if whole else each.take(span), dtype) for part, each in pairs]

    @cached_property
    def _budget(self) -> int:
        # Blocks of tasks are slow to build, and hardly larger than the tasks.
        return _CACHE_BYTES + 2 * sum(each.nbytes for each in self.answers if isinstance(each, Ragged))


def _nbytes(block: Any) -> int:
    if isinstance(block, tuple | list):
        return sum(map(_nbytes, block))
    return 3 * block.data.nbytes if hasattr(block, "indptr") else getattr(block, "nbytes", 0)
