"""Agglomerative trees over weighted points, and their cuts."""

import numpy as np

from bayesseg.base.arrays import Array

LINKAGES = ("ward", "average", "complete", "single", "weighted")


def agglomerate(distances: Array, weights: Array, linkage: str) -> Array:
    """SciPy's linkage matrix, where a point of weight 2 acts as two points. Overwrites `distances`."""
    if len(weights) < 2 or (linkage in ("ward", "average") and (weights != weights[0]).any()):
        return _weighted_chain(distances, weights, linkage)
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    tree = hierarchy.linkage(squareform(distances, checks=False), linkage)
    tree[:, 2] *= np.sqrt(weights[0]) if linkage == "ward" else 1
    return tree


def _weighted_chain(distances: Array, weights: Array, linkage: str) -> Array:
    """The nearest-neighbour chain for Ward and average linkage, which in SciPy takes no weights."""
    n = len(distances)
    size = weights.astype(float)
    if linkage == "ward":
        np.square(distances, out=distances)
        for rows in (slice(i, i + 256) for i in range(0, n, 256)):
            distances[rows] *= 2 / (1 / size[rows, None] + 1 / size)
    np.fill_diagonal(distances, np.inf)
    # Writing a column of a large matrix is slow, so a row catches up on merges only when it is read.
    gone, current, merged = np.zeros(n), np.zeros(n, np.intp), np.empty(n, np.intp)
    merges, chain = np.empty((n - 1, 3)), [0]

    def row(i: int, step: int) -> Array:
        if current[i] < step:
            stale = merged[current[i] : step]
            stale = stale[gone[stale] == 0]
            distances[i, stale] = distances[stale, i]
            distances[i] += gone
            current[i] = step
        return distances[i]

    for step in range(n - 1):
        while True:
            a = chain[-1]
            from_a = row(a, step)
            b = int(from_a.argmin())
            if len(chain) > 1 and from_a[chain[-2]] <= from_a[b] * (1 + 1e-12):
                break
            chain.append(b)
        b = chain[-2]
        del chain[-2:]
        height = from_a[b]
        distances[b] = _joined(from_a, row(b, step), height, size[a], size[b], size, linkage)
        distances[b, [a, b]] = gone[a] = np.inf
        size[b] += size[a]
        merges[step], merged[step], current[b] = (a, b, height), b, step + 1
        chain = chain or [b]
    if linkage == "ward":
        merges[:, 2] = np.sqrt(np.maximum(merges[:, 2], 0))
    return _numbered(merges)


def _joined(
    a: Array, b: Array, between: float, size_a: float, size_b: float, size: Array, linkage: str
) -> Array:
    """The Lance-Williams update."""
    if linkage == "ward":
        return ((size + size_a) * a + (size + size_b) * b - size * between) / (size + (size_a + size_b))
    share = size_a / (size_a + size_b)
    return share * a + (1 - share) * b


def _numbered(merges: Array) -> Array:
    """Merges by height, each making a node numbered after the leaves and the nodes before it."""
    n = len(merges) + 1
    node, floor, leaves = list(range(n)), [0.0] * n, [1] * n
    rows = []
    for step, (a, b, height) in enumerate(merges.tolist()):
        a, b = int(a), int(b)
        # Rounding must not put a merge below its own parts.
        floor[b], leaves[b] = max(height, floor[a], floor[b]), leaves[a] + leaves[b]
        rows.append((node[a], node[b], floor[b], leaves[b]))
        node[b] = n + step
    tree = np.array(rows).reshape(-1, 4)
    order = np.argsort(tree[:, 2], kind="stable")
    renamed = np.concatenate([np.arange(n), n + order.argsort()])
    tree[:, :2] = np.sort(renamed[tree[:, :2].astype(np.intp)], axis=1)
    return tree[order]


def cut(tree: Array, groups: int) -> Array:
    """Each leaf's group, from 0, when the last ``groups - 1`` merges are undone."""
    n = len(tree) + 1
    parent = np.arange(2 * n - 1)
    parent[tree[: n - groups, :2].astype(np.intp)] = n + np.arange(n - groups)[:, None]
    while ((above := parent[parent]) != parent).any():
        parent = above
    return np.unique(parent[:n], return_inverse=True)[1]


def cut_sizeable(tree: Array, weights: Array, k: int, least: float) -> Array:
    """The highest cut with `k` groups that each hold the share `least`; -1 for leaves in smaller ones.

    Where there is no such cut, the share is halved until there is.
    """
    children = tree[:, :2].astype(np.intp)
    sizes = (weights / weights.sum()).tolist()
    for a, b in children.tolist():
        sizes.append(sizes[a] + sizes[b])
    while True:
        large = (np.array(sizes) >= least).astype(int)
        gained = large[children].sum(axis=1) - large[len(weights) :]
        if len(enough := np.flatnonzero(np.cumsum([1, *gained[::-1]]) >= k)) or least < min(sizes):
            break
        least /= 2
    labels = cut(tree, int(enough[0]) + 1 if len(enough) else len(weights))
    largest = np.argsort(-np.bincount(labels, weights), kind="stable")[:k]
    numbers = np.full(labels.max() + 1, -1)
    numbers[largest] = np.arange(len(largest))
    return numbers[labels]
