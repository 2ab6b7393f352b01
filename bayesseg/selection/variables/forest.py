"""Random forests whose importances are measured on rows that a tree never saw.

A split on a useless column fits held-out rows no better, however many ways there were to make it, so such
a column scores about 0. Shuffled copies of the columns, the decoys, go into every forest and show how far from 0.
"""

from collections.abc import Callable

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.base.threads import in_parallel
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.variables.options import SelectionOptions
from bayesseg.selection.variables.verdict import SelectionFindings, verdicts_by_rank

# From some respondents' rows to predictors, shape (cases, columns), and outcomes, shape (cases, outputs).
type CaseMaker = Callable[[Array, np.random.Generator], tuple[Array, Array]]

_TREES = 200
_TREES_AT_ONCE = 20
_MOST_ROWS_PER_TREE = 1000
_SMALLEST_LEAF = 5
_SHARE_OF_COLUMNS_PER_SPLIT = 0.25
_DECOYS = 30
# The cut-off lies this many of the decoys' standard deviations above the best of them.
_MARGIN = 3.0


def by_forest(
    candidates: Candidates, options: SelectionOptions, rng: np.random.Generator
) -> SelectionFindings:
    """Keep the columns that help an unsupervised forest to tell real rows from column-shuffled ones."""
    codes = candidates.imputed_codes(rng)
    table = _with_decoys(codes, rng)

    def real_and_shuffled(rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        real = table[rows]
        is_real = np.repeat([[1.0], [-1.0]], len(rows), axis=0)
        return np.vstack([real, rng.permuted(real, axis=0)]), is_real

    scores, cutoff = _importances(real_and_shuffled, codes, rng)
    verdicts = verdicts_by_rank(
        Association(candidates),
        scores,
        scores > cutoff,
        options,
        why_passed="depends on other columns",
        why_failed="depends on other columns no more than noise does",
    )
    return SelectionFindings(verdicts, cutoff=cutoff)


def importances_for_outcome(codes: Array, outcome: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Each column's importance for predicting an outcome, and the cut-off.

    `codes` has shape (columns, respondents), and `outcome`, which is standardised, (features, respondents).
    """
    table = _with_decoys(codes, rng)
    scaled = outcome.T / np.sqrt(len(outcome))
    return _importances(lambda rows, _: (table[rows], scaled[rows]), codes, rng)


def _with_decoys(codes: Array, rng: np.random.Generator) -> Array:
    """Shape (respondents, columns + decoys)."""
    copied = np.resize(rng.permutation(len(codes)), _DECOYS)
    decoys = rng.permuted(codes[copied], axis=1)
    return np.ascontiguousarray(np.vstack([codes, decoys]).T, np.float32)


def _importances(make_cases: CaseMaker, codes: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """The held-out covariance of the outcome with what each column's splits add to the prediction; and the cut-off.

    A split adds ``Σ_child (mean_child - mean_parent) · Σ held-out outcomes in the child``, over the held-out cases.
    """
    from sklearn.tree import DecisionTreeRegressor

    n_columns, n_respondents = codes.shape
    size = min(n_respondents // 2, _MOST_ROWS_PER_TREE)

    def one_tree(rng: np.random.Generator) -> Array:
        rows = rng.permutation(n_respondents)
        x, y = make_cases(rows[:size], rng)
        held_out_x, held_out_y = make_cases(rows[size : 2 * size], rng)
        regressor = DecisionTreeRegressor(
            min_samples_leaf=_SMALLEST_LEAF,
            max_features=_SHARE_OF_COLUMNS_PER_SPLIT,
            random_state=rng.integers(2**31),
        )
        tree = regressor.fit(x, y).tree_
        # Both have shape (nodes, outputs).
        means = tree.value[..., 0]
        held_out_sums = tree.decision_path(held_out_x).T @ held_out_y
        splits = np.flatnonzero(tree.children_left >= 0)
        children = (tree.children_left[splits], tree.children_right[splits])
        gains = sum(np.vecdot(means[child] - means[splits], held_out_sums[child]) for child in children)
        return np.bincount(tree.feature[splits], gains, n_columns + _DECOYS) / len(held_out_y)

    by_tree = []
    with Progress("Growing the forest", _TREES) as progress:
        for _ in range(_TREES // _TREES_AT_ONCE):
            by_tree += in_parallel(one_tree, rng.spawn(_TREES_AT_ONCE))
            progress.advance(_TREES_AT_ONCE)
    scores, decoys = np.split(np.mean(by_tree, axis=0), [n_columns])
    return scores, float(decoys.max() + _MARGIN * decoys.std())
