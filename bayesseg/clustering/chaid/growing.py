"""Growing a tree and its cross-validation trees together, one level at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array, distinct_rows
from bayesseg.clustering.chaid.cases import Cases
from bayesseg.clustering.chaid.merging import Merger
from bayesseg.clustering.chaid.significance import COUNT, TARGET, WEIGHT, Test, multiplier


@dataclass(frozen=True, eq=False)
class Pieces:
    """Cases dealt out to folds: `counts` respondents of each `case` are in each `fold`."""

    cases: Cases
    case: Array | slice
    fold: Array
    counts: Array

    @classmethod
    def deal(cls, cases: Cases, counts: Array, folds: int, seed: int) -> Self:
        """Every respondent gets a fold at random. Every case keeps a piece, even with a count of 0."""
        if folds == 1:
            return cls(cases, slice(None), np.zeros(len(counts), np.intp), counts)
        rng = np.random.default_rng(seed)
        single, several = np.flatnonzero(counts <= 1), np.flatnonzero(counts > 1)
        whole = np.ceil(counts[several])
        dealt = rng.multinomial(whole.astype(np.int64), np.full(folds, 1 / folds))
        which, fold = np.nonzero(dealt)
        return cls(
            cases,
            np.concatenate([single, several[which]]),
            np.concatenate([rng.integers(folds, size=len(single)), fold]),
            np.concatenate([counts[single], dealt[which, fold] * (counts[several] / whole)[which]]),
        )

    @cached_property
    def codes(self) -> Array:
        return np.ascontiguousarray(self.cases.codes[:, self.case])

    @cached_property
    def target(self) -> Array:
        return self.cases.target[self.case]

    @property
    def width(self) -> int:
        """How many bins of a count one cell takes."""
        return len(self.cases.classes or (None,))

    def slots(self, cell: Array) -> Array:
        return cell * self.width + self.target if self.cases.classes else cell

    def tally(self, slots: Array, cells: int) -> Array:
        """Cells by sums, as `significance` lays them out, from each piece's `slots`."""
        sums = [np.bincount(slots, each, cells * self.width).reshape(cells, -1) for each in self._summands]
        tally = np.empty((cells, 3 + (self.width if self.cases.classes else 2)))
        weighted = self.cases.survey is not None
        tally[:, :3] = np.column_stack([part @ np.ones(self.width) for part in sums[: 3 if weighted else 1]])
        tally[:, TARGET] = sums[weighted] if self.cases.classes else np.hstack(sums[-2:])
        return tally

    def by_category(self, cell: Array, cells: int) -> Iterator[Array]:
        """For each predictor, cells by categories by sums."""
        widest, singles = self.cases.widest, iter(self.codes)
        if 8 * cells * widest**2 * self.width < len(cell):
            # Where the table stays small, one count serves two predictors.
            base = self.slots(cell * widest**2)
            for offset in self._paired:
                tally = self.tally(base + offset, cells * widest**2).reshape(cells, widest, widest, -1)
                yield from (tally.sum(axis=2), tally.sum(axis=1))
            singles = iter(self.codes[2 * len(self._paired) :])
        for codes in singles:
            slots = self.slots(cell * widest + codes)
            yield self.tally(slots, cells * widest).reshape(cells, widest, -1)

    @cached_property
    def _paired(self) -> Array:
        pairs = self.codes[:-1:2] * np.int32(self.cases.widest) + self.codes[1::2]
        return pairs * np.int32(self.width)

    @cached_property
    def _summands(self) -> list[Array | None]:
        summands: list[Array | None] = [None if (self.counts == 1).all() else self.counts]
        weights = self.counts
        if self.cases.survey is not None:
            weights = weights * (survey := self.cases.survey[self.case])
            summands += [weights, weights * survey]
        return (
            summands if self.cases.classes else [*summands, weights * self.target, weights * self.target**2]
        )


class Branching(NamedTuple):
    """A node's split. `route` is each category's child, or -1 if unseen; `children` holds their tallies."""

    predictor: int
    route: Array
    log_p: float
    multiplier: float
    children: Array
    largest: int


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose nodes are numbered together, level by level. Tree 0 has all folds; tree f + 1 lacks f.

    Attributes
    ----------
    tallies
        Nodes by sums.
    leaf
        Each case's node in tree 0.
    held_out, judges, roots
        Cells of respondents by sums, and each cell's node and root in the tree that never saw it.
    """

    tallies: Array
    splits: dict[int, Branching]
    leaf: Array
    held_out: Array
    judges: Array
    roots: Array


@dataclass(frozen=True)
class Grower:
    merger: Merger
    max_depth: int
    min_parent: int
    bonferroni: bool

    def grow(self, cases: Cases, counts: Array, folds: int, seed: int) -> Forest:
        """One tree, and one more for each of `folds` if there are at least two.

        A cell is a set of pieces that share a fold and a node in every tree. The trees mostly agree, so
        cells are few, and one count over the pieces serves all the trees.
        """
        pieces, trees = Pieces.deal(cases, counts, folds, seed), 1 + folds * (folds > 1)
        cell, fold = pieces.fold, np.arange(folds)
        node = np.repeat(np.arange(trees)[:, None], folds, axis=1)
        left_out = np.arange(trees)[:, None] - 1
        by_fold = pieces.tally(pieces.slots(cell), folds)
        levels, first = [(fold != left_out) @ by_fold], 0
        splits: dict[int, Branching] = {}
        for _ in range(self.max_depth):
            if not len(parents := first + np.flatnonzero(levels[-1][:, COUNT] >= self.min_parent)):
                break
            first += len(levels[-1])
            place = np.full(first + 1, -1)
            place[parents] = np.arange(len(parents))
            tallies = self._tallies(pieces, cell, place[np.where(fold == left_out, -1, node)], len(parents))
            if not (found := self._splits(cases, tallies, parents, first)):
                break
            splits |= found
            levels.append(np.concatenate([split.children for split in found.values()]))
            cell, node, origin = _descend(pieces, cell, node, found, first)
            fold = fold[origin]
        leaf = np.empty(len(counts), np.intp)
        leaf[pieces.case] = node[0].take(cell)
        held_out = pieces.tally(pieces.slots(cell), len(fold)) if folds > 1 else by_fold[:0]
        roots = (fold + 1)[: len(held_out)]
        return Forest(
            np.concatenate(levels), splits, leaf, held_out, node[roots, np.arange(len(roots))], roots
        )

    def _tallies(self, pieces: Pieces, cell: Array, parent: Array, parents: int) -> list[Array]:
        """For each predictor, parents by categories by sums. `parent` is trees by cells, -1 for none."""
        cells = parent.shape[1]
        if cells * pieces.cases.widest * pieces.width > 8 * len(cell) + 2**16:
            # The trees have drifted too far apart to gain from cells, so each is counted by itself.
            trees = [pieces.by_category(np.where(own < 0, parents, own)[cell], parents + 1) for own in parent]
            return [np.sum(each, axis=0)[:parents] for each in zip(*trees, strict=True)]
        return [
            _gather(tally.reshape(cells, -1), parent, parents).reshape(parents, *tally.shape[1:])
            for tally in pieces.by_category(cell, cells)
        ]

    def _splits(
        self, cases: Cases, tallies: Sequence[Array], parents: Array, free: int
    ) -> dict[int, Branching]:
        """Each significant parent's split. The children are numbered from `free`."""
        stacked = np.array(tallies)
        for tally, predictor in zip(stacked, cases.predictors, strict=True):
            tally[:, [predictor.size, -1]] = tally[:, [-1, predictor.size]]
        ordered = np.repeat([predictor.ordered for predictor in cases.predictors], len(parents))
        flat = stacked.reshape(len(ordered), *stacked.shape[2:])
        groups, log_p = np.full(flat.shape[:2], -1), np.full(len(flat), np.inf)
        if len(at := self._contenders(cases, flat)):
            groups[at], log_p[at] = self.merger.merge(flat[at], ordered[at])
        factors = np.ones(len(flat))
        if self.bonferroni:
            at = np.flatnonzero(log_p <= math.log(self.merger.alpha))
            shapes = (
                (groups[at] >= 0).sum(axis=1),
                groups[at].max(axis=1) + 1,
                ordered[at],
                groups[at, -1] >= 0,
            )
            factors[at] = [
                multiplier(*s, self.merger.exhaustive)
                for s in zip(*(x.tolist() for x in shapes), strict=True)
            ]
        adjusted = (log_p + np.log(factors)).reshape(-1, len(parents))
        best = adjusted.argmin(axis=0) * len(parents) + np.arange(len(parents))
        found = {}
        for table in best[adjusted.min(axis=0) <= math.log(self.merger.alpha)].tolist():
            j, parent = divmod(table, len(parents))
            predictor, group = cases.predictors[j], groups[table].tolist()
            children = (groups[table] == np.arange(max(group) + 1)[:, None]) @ flat[table]
            places = [*(_bridged if predictor.ordered else list)(group[: predictor.size]), group[-1]]
            route = np.array([free + child if child >= 0 else -1 for child in places])
            largest = free + int(children[:, WEIGHT].argmax())
            found[int(parents[parent])] = Branching(
                j, route, float(log_p[table]), float(factors[table]), children, largest
            )
            free += len(children)
        return found

    def _contenders(self, cases: Cases, tables: Array) -> Array:
        """The tables that could give a significant split: merging never raises an unweighted chi-square."""
        if self.merger.metric or cases.survey is not None:
            return np.arange(len(tables))
        whole = Test.of(tables.transpose(1, 0, 2), metric=False)
        at_best = Test(whole.statistic * (1 + 1e-9), np.minimum(whole.df, 1), None)
        return np.flatnonzero(at_best.log_p() <= math.log(self.merger.alpha))


def _bridged(groups: list[int]) -> list[int]:
    """An ordered category that nobody in the node has goes with the one below it, or else above."""
    last, bridged = next((group for group in groups if group >= 0), -1), []
    for group in groups:
        bridged.append(last := group if group >= 0 else last)
    return bridged


def _gather(by_cell: Array, node: Array, nodes: int) -> Array:
    """Sums over each node's cells. `node` is trees by cells, and negative where a cell is in none."""
    tree, cell = np.nonzero(node >= 0)
    if nodes * by_cell.size < 2**22:
        member = np.zeros((nodes, len(by_cell)))
        member[node[tree, cell], cell] = 1
        return member @ by_cell
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(cell)), (node[tree, cell], cell)), (nodes, len(by_cell))) @ by_cell


def _descend(
    pieces: Pieces,
    cell: Array,
    node: Array,
    splits: dict[int, Branching],
    nodes: int,
) -> tuple[Array, Array, Array]:
    """One level down: each piece's new cell, the cells' nodes, and the old cell that each came from."""
    widest = pieces.cases.widest
    predictor, route = np.full(nodes, -1), np.repeat(np.arange(nodes)[:, None], widest, axis=1)
    for parent, (j, children, *_, largest) in splits.items():
        predictor[parent], route[parent, : len(children)] = j, np.where(children < 0, largest, children)
    # Each cell is cut by every predictor that some tree asks of it: the first of them, then the second...
    asked, origin = predictor[node], np.arange(node.shape[1])
    pending, below, position = asked >= 0, node.copy(), np.arange(len(cell))
    while pending.any():
        cutter = np.where(pending, asked, 0).max(axis=0)
        keys = cell * widest + pieces.codes.ravel().take((cutter * len(cell)).take(cell) + position)
        source, code = np.divmod(used := np.flatnonzero(np.bincount(keys)), widest)
        now = (pending & (asked == cutter))[:, source]
        below = np.where(now, route[below[:, source] * now, code], below[:, source])
        kept, joined = distinct_rows([source, *below], len(source))
        renamed = np.empty(used[-1] + 1, np.intp)
        renamed[used] = joined
        cell, below, source = renamed.take(keys), below[:, kept], source[kept]
        asked, pending, origin = asked[:, source], pending[:, source] & ~now[:, kept], origin[source]
    return cell, below, origin
