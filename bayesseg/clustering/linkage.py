"""Agglomerative trees over weighted points, and their cuts.

A tree is SciPy's linkage matrix, of shape (leaves - 1, 4). Row i joins two nodes into the node ``leaves + i``,
and holds their numbers, the height at which they join, and how many leaves they have together.
"""

import numpy as np

from bayesseg.base.arrays import Array

LINKAGES = ("ward", "average", "complete", "single", "weighted")
# Distances that differ by less than this share tie. Rounding could otherwise lead the chain round in a circle.
_TIE = 1e-12
# The matrix is scaled this many rows at a time, so that no second one of its size is made.
_ROWS_AT_ONCE = 256


def agglomerate(distances: Array, weights: Array, linkage: str) -> Array:
    """The tree of points in which one of weight 2 acts as two. Overwrites `distances`, shape (points, points)."""
    weights_matter = linkage in ("ward", "average") and (weights != weights[0]).any()
    if weights_matter or len(weights) < 2:
        return _nearest_neighbour_chain(distances, weights, linkage)
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    tree = hierarchy.linkage(squareform(distances, checks=False), linkage)
    if linkage == "ward":
        tree[:, 2] *= np.sqrt(weights[0])
    return tree


def _nearest_neighbour_chain(distances: Array, weights: Array, linkage: str) -> Array:
    """The tree for Ward or average linkage, which in SciPy take no weights.

    The chain goes from a cluster to its nearest neighbour until two are each other's nearest, and joins those.
    A joined cluster takes over the row of one of its parts.
    """
    n = len(distances)
    size = weights.astype(float)
    if linkage == "ward":
        _to_ward_costs(distances, size)
    np.fill_diagonal(distances, np.inf)
    retired = np.zeros(n)  # infinite for a row that was joined into another
    row_of_step = np.empty(n, np.intp)
    steps_seen = np.zeros(n, np.intp)

    def current_row(i: int, step: int) -> Array:
        # Writing a column of a large matrix is slow, so a row catches up on merges only when it is read.
        if steps_seen[i] < step:
            changed = row_of_step[steps_seen[i] : step]
            changed = changed[retired[changed] == 0]
            distances[i, changed] = distances[changed, i]
            distances[i] += retired
            steps_seen[i] = step
        return distances[i]

    merges = np.empty((n - 1, 3))
    chain = [0]
    for step in range(n - 1):
        while True:
            from_a = current_row(chain[-1], step)
            neighbour = int(from_a.argmin())
            if len(chain) > 1 and from_a[chain[-2]] <= from_a[neighbour] * (1 + _TIE):
                break
            chain.append(neighbour)
        a = chain.pop()
        b = chain.pop()
        height = from_a[b]
        distances[b] = _lance_williams(from_a, current_row(b, step), height, size[a], size[b], size, linkage)
        distances[b, [a, b]] = np.inf
        retired[a] = np.inf
        size[b] += size[a]
        merges[step] = a, b, height
        row_of_step[step] = b
        steps_seen[b] = step + 1
        if not chain:
            chain.append(b)
    if linkage == "ward":
        merges[:, 2] = np.sqrt(np.maximum(merges[:, 2], 0))
    return _linkage_matrix(merges)


def _to_ward_costs(distances: Array, size: Array) -> None:
    """Replace each d by twice the rise in the sum of squares from joining the pair: ``2 d² / (1/n_a + 1/n_b)``."""
    np.square(distances, out=distances)
    for start in range(0, len(size), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        distances[rows] *= 2 / (1 / size[rows, None] + 1 / size)


def _lance_williams(
    from_a: Array, from_b: Array, between: float, size_a: float, size_b: float, size: Array, linkage: str
) -> Array:
    """The distance from the union of a and b to every cluster c, shape (clusters,), with n for sizes::

    ward      ((n_c + n_a) d_ac + (n_c + n_b) d_bc - n_c d_ab) / (n_c + n_a + n_b)
    average   (n_a d_ac + n_b d_bc) / (n_a + n_b)
    """
    if linkage == "ward":
        numerator = (size + size_a) * from_a + (size + size_b) * from_b - size * between
        return numerator / (size + (size_a + size_b))
    share_a = size_a / (size_a + size_b)
    return share_a * from_a + (1 - share_a) * from_b


def _linkage_matrix(merges: Array) -> Array:
    """The tree, from the chain's merges of a row into another at some height, which come in no order."""
    n = len(merges) + 1
    node = list(range(n))
    node_height = [0.0] * n
    n_leaves = [1] * n
    rows = []
    for step, (first, second, height) in enumerate(merges.tolist()):
        a, b = int(first), int(second)
        # Rounding must not put a merge below its own parts.
        node_height[b] = max(height, node_height[a], node_height[b])
        n_leaves[b] += n_leaves[a]
        rows.append((node[a], node[b], node_height[b], n_leaves[b]))
        node[b] = n + step
    tree = np.array(rows).reshape(-1, 4)
    by_height = np.argsort(tree[:, 2], kind="stable")
    new_number = np.concatenate([np.arange(n), n + by_height.argsort()])
    tree[:, :2] = np.sort(new_number[tree[:, :2].astype(np.intp)], axis=1)
    return tree[by_height]


def cut(tree: Array, n_groups: int) -> Array:
    """Each leaf's group, from 0, when the last ``n_groups - 1`` merges are undone."""
    n = len(tree) + 1
    n_merges = n - n_groups
    ancestor = np.arange(2 * n - 1)
    ancestor[tree[:n_merges, :2].astype(np.intp)] = n + np.arange(n_merges)[:, None]
    while True:
        further_up = ancestor[ancestor]
        if (further_up == ancestor).all():
            return np.unique(ancestor[:n], return_inverse=True)[1]
        ancestor = further_up


def cut_sizeable(tree: Array, weights: Array, k: int, least_share: float) -> Array:
    """The highest cut with `k` groups that each hold `least_share` of the weight; -1 for leaves in smaller ones.

    Where there is no such cut, the share is halved until there is. Groups are numbered from the largest down.
    """
    labels = cut(tree, _groups_needed(tree, weights, k, least_share))
    largest = np.argsort(-np.bincount(labels, weights), kind="stable")[:k]
    new_label = np.full(labels.max() + 1, -1)
    new_label[largest] = np.arange(len(largest))
    return new_label[labels]


def _groups_needed(tree: Array, weights: Array, k: int, least_share: float) -> int:
    """Into how many groups the tree must be cut for `k` of them to be sizeable."""
    n_leaves = len(weights)
    children = tree[:, :2].astype(np.intp)
    shares = (weights / weights.sum()).tolist()
    for a, b in children.tolist():
        shares.append(shares[a] + shares[b])
    while True:
        sizeable = (np.array(shares) >= least_share).astype(int)
        gained_by_undoing = sizeable[children].sum(axis=1) - sizeable[n_leaves:]
        enough = np.flatnonzero(np.cumsum([1, *gained_by_undoing[::-1]]) >= k)
        if len(enough):
            return int(enough[0]) + 1
        if least_share < min(shares):
            return n_leaves
        least_share /= 2
