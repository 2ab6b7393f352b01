"""Random forests whose importances are measured on rows that a tree never saw.

A split on a useless column fits held-out rows no better, however many ways there were to make it, so such
a column scores about 0. Shuffled copies of the columns go into every forest and show how far from 0.
"""

from collections.abc import Callable

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.base.threads import in_parallel

type Task = Callable[[Array, np.random.Generator], tuple[Array, Array]]

_TREES = 200
_ROWS_A_TREE = 1000
_DECOYS = 30
# The cut-off lies this many of the decoys' standard deviations above the best of them.
_MARGIN = 3.0


def real_against_shuffled(codes: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Each column's importance for telling real rows from column-shuffled ones, and the cut-off."""
    table = _with_decoys(codes, rng)

    def task(rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        real = table[rows]
        return np.vstack([real, rng.permuted(real, axis=0)]), np.repeat([[1.0], [-1.0]], len(rows), axis=0)

    return _importances(task, codes, rng)


def predicting(codes: Array, outcome: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """The same for predicting `outcome`, which is standardised features by respondents."""
    table = _with_decoys(codes, rng)
    return _importances(lambda rows, _: (table[rows], outcome.T[rows] / np.sqrt(len(outcome))), codes, rng)


def _with_decoys(codes: Array, rng: np.random.Generator) -> Array:
    """Respondents by the columns, and then by shuffled copies of some."""
    decoys = rng.permuted(codes[np.resize(rng.permutation(len(codes)), _DECOYS)], axis=1)
    return np.ascontiguousarray(np.vstack([codes, decoys]).T, np.float32)


def _importances(task: Task, codes: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """The held-out covariance of the outcome with what each column's splits add to the prediction."""
    from sklearn.tree import DecisionTreeRegressor

    (count, n), progress = codes.shape, Progress("Growing the forest", _TREES)
    size = min(n // 2, _ROWS_A_TREE)

    def grow(rng: np.random.Generator) -> Array:
        rows = rng.permutation(n)
        (x, y), (new_x, new_y) = task(rows[:size], rng), task(rows[size : 2 * size], rng)
        grower = DecisionTreeRegressor(
            min_samples_leaf=5, max_features=0.25, random_state=rng.integers(2**31)
        )
        tree = grower.fit(x, y).tree_
        sums, means = tree.decision_path(new_x).T @ new_y, tree.value[..., 0]
        splits = np.flatnonzero(tree.children_left >= 0)
        children = (tree.children_left[splits], tree.children_right[splits])
        gains = sum(np.vecdot(means[child] - means[splits], sums[child]) for child in children)
        return np.bincount(tree.feature[splits], gains, count + _DECOYS) / len(new_y)

    trees = []
    with progress:
        for _ in range(_TREES // 20):
            trees += in_parallel(grow, rng.spawn(20))
            progress.advance(20)
    scores, decoys = np.split(np.mean(trees, axis=0), [count])
    return scores, float(decoys.max() + _MARGIN * decoys.std())
