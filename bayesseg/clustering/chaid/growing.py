"""Growing a tree and its cross-validation trees together, one level at a time.

Tree 0 is grown on every fold, and tree f + 1 on all but fold f. Their nodes are numbered together, level by
level, so that the root of tree t is node t. A *cell* is a set of pieces that share a fold and a node in every
tree. The trees mostly agree, so cells are few, and one count over the pieces serves all the trees.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, distinct_rows
from bayesseg.clustering.chaid.cases import ChaidCases, ChaidPredictor
from bayesseg.clustering.chaid.clusters import design_effects
from bayesseg.clustering.chaid.merging import CategoryMerger
from bayesseg.clustering.chaid.pieces import FoldPieces
from bayesseg.clustering.chaid.significance import (
    COUNT,
    WEIGHT,
    HomogeneityTest,
    bonferroni_multiplier,
    deflated,
)

# Counting by cell stops paying at about this many bins for each piece, beyond a number that is always cheap.
_BINS_PER_PIECE, _CHEAP_BINS = 8, 2**16
# Cells are summed into nodes by a dense product of up to this many terms, and past it by a sparse one.
_DENSE_TERMS = 2**22
# Raises a bound on a statistic by more than rounding could lower it.
_SLACK = 1 + 1e-9


class GrownSplit(NamedTuple):
    """A node's split.

    Attributes
    ----------
    predictor : int
        Its position among the predictors.
    route : ndarray of int, shape (the predictor's categories,)
        Each category's child, or -1 if the node never saw it.
    log_p, multiplier : float
        The log p-value before the adjustment, and Bonferroni's multiplier.
    design_effect : float
        What the test's effective sizes were divided by.
    child_tallies : ndarray, shape (children, sums)
    largest_child : int
    """

    predictor: int
    route: Array
    log_p: float
    multiplier: float
    design_effect: float
    child_tallies: Array
    largest_child: int


@dataclass(frozen=True, eq=False)
class GrownTrees:
    """A tree and any cross-validation trees.

    Attributes
    ----------
    tallies : ndarray, shape (nodes, sums)
    splits : dict
        By node.
    leaf : ndarray of int, shape (cases,)
        Each case's leaf in tree 0.
    held_out : ndarray, shape (cells, sums)
        The cells' tallies; none without cross-validation.
    held_out_leaves, held_out_roots : ndarray of int, shape (cells,)
        Each cell's leaf and root in the tree that never saw it.
    """

    tallies: Array
    splits: dict[int, GrownSplit]
    leaf: Array
    held_out: Array
    held_out_leaves: Array
    held_out_roots: Array


class _TreeCells(NamedTuple):
    """Each piece's cell, shape (pieces,); each cell's fold, (cells,); and its node in each tree, (trees, cells)."""

    of_piece: Array
    fold: Array
    node: Array

    @property
    def in_training(self) -> Array:
        """Whether each tree is grown on each cell, shape (trees, cells)."""
        return self.fold + 1 != np.arange(len(self.node))[:, None]


@dataclass(frozen=True)
class TreeGrower:
    """The rules of splitting, with the options of `Chaid`.

    Every test takes the `design_effect`, unless the cases have clusters, from which each then gets its own.
    """

    merger: CategoryMerger
    max_depth: int
    min_parent: int
    bonferroni: bool
    design_effect: float = 1.0

    def grow(self, cases: ChaidCases, counts: Array, n_folds: int = 1, seed: int = 0) -> GrownTrees:
        """One tree for cases with these `counts`, and one more for each fold if there are several."""
        pieces = FoldPieces.deal(cases, counts, n_folds, seed)
        n_trees = 1 + n_folds if n_folds > 1 else 1
        roots = np.repeat(np.arange(n_trees)[:, None], n_folds, axis=1)
        cells = _TreeCells(pieces.fold, np.arange(n_folds), roots)
        levels = [cells.in_training @ pieces.tally(cells.of_piece, n_folds)]
        splits: dict[int, GrownSplit] = {}
        first_of_level = 0
        for _ in range(self.max_depth):
            parents = first_of_level + np.flatnonzero(levels[-1][:, COUNT] >= self.min_parent)
            if not len(parents):
                break
            n_nodes = first_of_level + len(levels[-1])
            new_splits = self._splits(pieces, cells, parents, n_nodes)
            if not new_splits:
                break
            splits |= new_splits
            levels.append(np.concatenate([split.child_tallies for split in new_splits.values()]))
            cells = _descend(pieces, cells, new_splits, n_nodes)
            first_of_level = n_nodes
        tallies = np.concatenate(levels)
        leaf = np.empty(len(counts), np.intp)
        leaf[pieces.case] = cells.node[0].take(cells.of_piece)
        if n_folds == 1:
            return GrownTrees(tallies, splits, leaf, tallies[:0], leaf[:0], leaf[:0])
        n_cells = len(cells.fold)
        tree = cells.fold + 1
        held_out = pieces.tally(cells.of_piece, n_cells)
        return GrownTrees(tallies, splits, leaf, held_out, cells.node[tree, np.arange(n_cells)], tree)

    def _splits(
        self, pieces: FoldPieces, cells: _TreeCells, parents: Array, first_child: int
    ) -> dict[int, GrownSplit]:
        """The split of each parent that has a significant one, on the predictor with the least adjusted p-value.

        The children are numbered from `first_child`.
        """
        cases = pieces.cases
        tables = _stacked_with_missing_last(_tables(pieces, cells, parents, first_child), cases.predictors)
        ordered = np.repeat([predictor.ordered for predictor in cases.predictors], len(parents))
        groups = np.full(tables.shape[:2], -1)
        log_p = np.full(len(tables), np.inf)
        contenders = self._contenders(cases, tables)
        effects = np.full(len(tables), self.design_effect)
        if cases.cluster is not None:
            effects[contenders] = _cluster_effects(pieces, cells, parents, contenders)
        if len(contenders):
            tested = deflated(tables[contenders], effects[contenders, None])
            groups[contenders], log_p[contenders] = self.merger.merge(tested, ordered[contenders])
        multipliers = self._multipliers(groups, log_p, ordered)
        adjusted = (log_p + np.log(multipliers)).reshape(len(cases.predictors), len(parents))
        best_predictor = adjusted.argmin(axis=0).tolist()
        splits = {}
        for position in np.flatnonzero(adjusted.min(axis=0) <= math.log(self.merger.alpha)).tolist():
            predictor = best_predictor[position]
            table = predictor * len(parents) + position
            group = groups[table].tolist()
            in_child = groups[table] == np.arange(max(group) + 1)[:, None]
            child_tallies = in_child @ tables[table]
            splits[int(parents[position])] = GrownSplit(
                predictor=predictor,
                route=_route(cases.predictors[predictor], group, first_child),
                log_p=float(log_p[table]),
                multiplier=float(multipliers[table]),
                design_effect=float(effects[table]),
                child_tallies=child_tallies,
                largest_child=first_child + int(child_tallies[:, WEIGHT].argmax()),
            )
            first_child += len(child_tallies)
        return splits

    def _contenders(self, cases: ChaidCases, tables: Array) -> Array:
        """The tables that could give a significant split: merging never raises an unweighted chi-square."""
        if cases.metric or cases.survey_weights is not None:
            return np.arange(len(tables))
        unmerged = HomogeneityTest.of(tables.transpose(1, 0, 2), metric=False)
        at_best = HomogeneityTest(unmerged.statistic * _SLACK, np.minimum(unmerged.df, 1), None)
        return np.flatnonzero(at_best.log_p() <= math.log(self.merger.alpha))

    def _multipliers(self, groups: Array, log_p: Array, ordered: Array) -> Array:
        """Each table's Bonferroni multiplier. It is left at 1 where the table is not significant even so."""
        multipliers = np.ones(len(groups))
        if not self.bonferroni:
            return multipliers
        significant = np.flatnonzero(log_p <= math.log(self.merger.alpha))
        groups = groups[significant]
        n_categories = (groups >= 0).sum(axis=1).tolist()
        n_groups = (groups.max(axis=1) + 1).tolist()
        has_gaps = (groups[:, -1] >= 0).tolist()
        shapes = zip(n_categories, n_groups, ordered[significant].tolist(), has_gaps, strict=True)
        multipliers[significant] = [bonferroni_multiplier(*shape, self.merger.exhaustive) for shape in shapes]
        return multipliers


def _tables(pieces: FoldPieces, cells: _TreeCells, parents: Array, n_nodes: int) -> list[Array]:
    """For each predictor, the tallies of shape (parents, categories, sums)."""
    n_parents = len(parents)
    n_cells = len(cells.fold)
    position = np.full(n_nodes, -1)
    position[parents] = np.arange(n_parents)
    # Shape (trees, cells), with -1 where the cell counts towards no parent.
    parent = np.where(cells.in_training, position[cells.node], -1)
    n_bins = n_cells * pieces.cases.n_categories * pieces.bins_per_cell
    if n_bins <= _BINS_PER_PIECE * len(cells.of_piece) + _CHEAP_BINS:
        return [
            _by_node(tallies, parent, n_parents) for tallies in pieces.by_category(cells.of_piece, n_cells)
        ]
    # The trees have drifted too far apart to gain from cells, so each is counted by itself.
    parent_or_spare = np.where(parent < 0, n_parents, parent)
    by_tree = [pieces.by_category(tree[cells.of_piece], n_parents + 1) for tree in parent_or_spare]
    return [np.sum(tallies, axis=0)[:n_parents] for tallies in zip(*by_tree, strict=True)]


def _cluster_effects(pieces: FoldPieces, cells: _TreeCells, parents: Array, tables: Array) -> Array:
    """The design effects of these `tables`, which are numbered by predictor and then by parent."""
    predictor, position = np.divmod(tables, len(parents))
    effects = np.empty(len(tables))
    for parent in np.unique(position):
        in_parent = ((cells.node == parents[parent]) & cells.in_training).any(axis=0)
        # With clusters, the pieces are the cases.
        case = np.flatnonzero(in_parent[cells.of_piece] & (pieces.counts > 0))
        of_parent = position == parent
        effects[of_parent] = design_effects(pieces.cases, case, pieces.counts[case], predictor[of_parent])
    return effects


def _by_node(by_cell: Array, node: Array, n_nodes: int) -> Array:
    """Sums of shape (nodes, ...) from those of shape (cells, ...). `node` is (trees, cells), with -1 for none."""
    tree, cell = np.nonzero(node >= 0)
    n_cells = len(by_cell)
    if n_nodes * by_cell.size < _DENSE_TERMS:
        in_node = np.zeros((n_nodes, n_cells))
        in_node[node[tree, cell], cell] = 1
    else:
        from scipy.sparse import csr_array

        in_node = csr_array((np.ones(len(cell)), (node[tree, cell], cell)), (n_nodes, n_cells))
    return (in_node @ by_cell.reshape(n_cells, -1)).reshape(n_nodes, *by_cell.shape[1:])


def _stacked_with_missing_last(by_predictor: Sequence[Array], predictors: Sequence[ChaidPredictor]) -> Array:
    """The tables as `CategoryMerger` takes them, shape (predictors * parents, categories, sums)."""
    stacked = np.array(by_predictor)
    for tables, predictor in zip(stacked, predictors, strict=True):
        tables[:, [predictor.size, -1]] = tables[:, [-1, predictor.size]]
    return stacked.reshape(-1, *stacked.shape[2:])


def _route(predictor: ChaidPredictor, group: list[int], first_child: int) -> Array:
    """The child for each category, or -1, from a `group` for each of a table's categories."""
    answered = group[: predictor.size]
    if predictor.ordered:
        answered = _without_holes(answered)
    return np.array([first_child + child if child >= 0 else -1 for child in [*answered, group[-1]]])


def _without_holes(groups: list[int]) -> list[int]:
    """An ordered category that nobody in the node has goes with the one below it, or else above."""
    latest = next((group for group in groups if group >= 0), -1)
    filled = []
    for group in groups:
        if group >= 0:
            latest = group
        filled.append(latest)
    return filled


def _descend(
    pieces: FoldPieces, cells: _TreeCells, splits: dict[int, GrownSplit], n_nodes: int
) -> _TreeCells:
    """The cells one level down. A held-out category that a node never saw goes to its largest child.

    The trees may split one cell on different predictors, so it is cut by each of those in turn.
    """
    n_categories = pieces.cases.n_categories
    predictor_of_node = np.full(n_nodes, -1)
    route = np.repeat(np.arange(n_nodes)[:, None], n_categories, axis=1)
    for parent, split in splits.items():
        predictor_of_node[parent] = split.predictor
        route[parent, : len(split.route)] = np.where(split.route < 0, split.largest_child, split.route)
    cell, fold, node = cells
    n_pieces = len(cell)
    every_piece = np.arange(n_pieces)
    # Shape (trees, cells): the predictor on which the tree has yet to split the cell, or -1.
    pending = predictor_of_node[node]
    while (pending >= 0).any():
        cut_by = pending.max(axis=0).clip(min=0)
        category_of_piece = pieces.codes.ravel().take((cut_by * n_pieces).take(cell) + every_piece)
        # A *part* is the pieces of one cell that have one category.
        part_of_piece = cell * n_categories + category_of_piece
        parts = np.flatnonzero(np.bincount(part_of_piece))
        old_cell, category = np.divmod(parts, n_categories)
        moves = (pending == cut_by)[:, old_cell]
        node = node[:, old_cell]
        node = np.where(moves, route[np.where(moves, node, 0), category], node)
        pending = np.where(moves, -1, pending[:, old_cell])
        # Parts of one cell that every tree sends the same way are a cell again.
        first_part, new_cell = distinct_rows([old_cell, *node], len(parts))
        cell_of_part = np.empty(parts[-1] + 1, np.intp)
        cell_of_part[parts] = new_cell
        cell = cell_of_part.take(part_of_piece)
        fold = fold[old_cell[first_part]]
        node = node[:, first_part]
        pending = pending[:, first_part]
    return _TreeCells(cell, fold, node)
