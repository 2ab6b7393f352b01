"""Cases dealt out to the folds of a cross-validation, and their tallies (see `significance`)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.chaid.cases import ChaidCases
from bayesseg.clustering.chaid.significance import COUNT, SQUARED_WEIGHT, TARGET, WEIGHT

# Two predictors are counted at once if their joint table has this many pieces for each of its bins, so that
# adding up its margins costs less than a second pass over the pieces.
_PIECES_PER_BIN = 8


class _Summands(NamedTuple):
    """What each piece adds to a tally, as arrays of shape (pieces,)."""

    # None if every count is 1.
    counts: Array | None
    # The weights and their squares; none without survey weights, where both equal the counts.
    weights: tuple[Array, ...]
    # The weighted value and square of a metric target; none for classes.
    moments: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class FoldPieces:
    """A *piece* is the respondents of one case who are in one fold.

    Attributes
    ----------
    case : ndarray of int, shape (pieces,), or a slice if the pieces are the cases
    fold : ndarray of int, shape (pieces,)
    counts : ndarray, shape (pieces,)
        The number of respondents.
    """

    cases: ChaidCases
    case: Array | slice
    fold: Array
    counts: Array

    @classmethod
    def deal(cls, cases: ChaidCases, counts: Array, n_folds: int, seed: int) -> Self:
        """Every respondent, or cluster, gets a fold at random. Every case keeps a piece, even with a count of 0."""
        if n_folds == 1:
            return cls(cases, slice(None), np.zeros(len(counts), np.intp), counts)
        rng = np.random.default_rng(seed)
        if cases.cluster is not None:
            fold_of_cluster = rng.permutation(cases.cluster.max() + 1) % n_folds
            return cls(cases, slice(None), fold_of_cluster[cases.cluster], counts)
        single = np.flatnonzero(counts <= 1)
        several = np.flatnonzero(counts > 1)
        # A fractional count is dealt as whole respondents, who then count a little less each.
        whole = np.ceil(counts[several])
        dealt = rng.multinomial(whole.astype(np.int64), np.full(n_folds, 1 / n_folds))
        which, fold = np.nonzero(dealt)
        return cls(
            cases,
            case=np.concatenate([single, several[which]]),
            fold=np.concatenate([rng.integers(n_folds, size=len(single)), fold]),
            counts=np.concatenate([counts[single], dealt[which, fold] * (counts[several] / whole)[which]]),
        )

    @cached_property
    def codes(self) -> Array:
        """Each predictor's category, shape (predictors, pieces)."""
        return np.ascontiguousarray(self.cases.codes[:, self.case])

    @property
    def bins_per_cell(self) -> int:
        """Pieces are counted in a bin for each class of the target."""
        return 1 if self.cases.classes is None else len(self.cases.classes)

    def tally(self, cell: Array, n_cells: int) -> Array:
        """The tallies, shape (cells, sums), from each piece's `cell`."""
        return self._tally_bins(self._bins(cell), n_cells)

    def by_category(self, cell: Array, n_cells: int) -> Iterator[Array]:
        """For each predictor in turn, the tallies of shape (cells, categories, sums)."""
        n_categories = self.cases.n_categories
        n_joint_cells = n_cells * n_categories**2
        n_done = 0
        if _PIECES_PER_BIN * n_joint_cells * self.bins_per_cell < len(cell):
            first_bins = self._bins(cell * n_categories**2)
            for offset in self._paired_offsets:
                joint = self._tally_bins(first_bins + offset, n_joint_cells)
                joint = joint.reshape(n_cells, n_categories, n_categories, -1)
                yield joint.sum(axis=2)
                yield joint.sum(axis=1)
                n_done += 2
        for codes in self.codes[n_done:]:
            tallies = self.tally(cell * n_categories + codes, n_cells * n_categories)
            yield tallies.reshape(n_cells, n_categories, -1)

    def _bins(self, cell: Array) -> Array:
        if self.cases.metric:
            return cell
        return cell * self.bins_per_cell + self._target

    def _tally_bins(self, bins: Array, n_cells: int) -> Array:
        def sums(summand: Array | None) -> Array:
            return np.bincount(bins, summand, n_cells * self.bins_per_cell).reshape(n_cells, -1)

        counts = weights = squares = sums(self._summands.counts)
        if self._summands.weights:
            weights, squares = map(sums, self._summands.weights)
        target = np.hstack(list(map(sums, self._summands.moments))) if self.cases.metric else weights
        tallies = np.empty((n_cells, TARGET.start + target.shape[1]))
        # A product with ones adds up a few classes several times faster than `sum` does.
        ones = np.ones(self.bins_per_cell)
        tallies[:, COUNT] = counts @ ones
        if self._summands.weights:
            tallies[:, WEIGHT] = weights @ ones
            tallies[:, SQUARED_WEIGHT] = squares @ ones
        else:
            tallies[:, WEIGHT] = tallies[:, SQUARED_WEIGHT] = tallies[:, COUNT]
        tallies[:, TARGET] = target
        return tallies

    @cached_property
    def _target(self) -> Array:
        return self.cases.target[self.case]

    @cached_property
    def _paired_offsets(self) -> Array:
        """For the predictors two by two, each piece's bin within its cell's joint table: (pairs, pieces)."""
        joint_category = self.codes[:-1:2] * np.int32(self.cases.n_categories) + self.codes[1::2]
        return joint_category * np.int32(self.bins_per_cell)

    @cached_property
    def _summands(self) -> _Summands:
        counts = None if (self.counts == 1).all() else self.counts
        weight = self.counts
        weights: tuple[Array, ...] = ()
        if self.cases.survey_weights is not None:
            survey_weight = self.cases.survey_weights[self.case]
            weight = self.counts * survey_weight
            weights = weight, weight * survey_weight
        if self.cases.metric:
            return _Summands(counts, weights, (weight * self._target, weight * self._target**2))
        return _Summands(counts, weights, ())
