"""A tree's conditions in the words of its questions."""

from collections.abc import Iterator

import pandas as pd

from bayesseg.clustering.chaid.fit import ChaidFit
from bayesseg.reporting.subject import Subject


def leaf_rules(subject: Subject) -> list[list[str]]:
    """For each segment, the conditions of each of its leaves."""
    tree = subject.require(ChaidFit, "Chaid")
    nodes = tree.nodes
    rules: list[list[str]] = [[] for _ in subject.titles]
    for leaf, joined in zip(tree.leaves, subject.joining, strict=True):
        rule = rules[joined.argmax()]
        if path := list(_path(subject, nodes, leaf)):
            opening = "Or else" if rule else "Rule"
            rule.append(f"{opening}: {path[0]}")
            rule.extend(f"and {condition}" for condition in path[1:])
    return rules


def _path(subject: Subject, nodes: pd.DataFrame, node: int) -> Iterator[str]:
    """The conditions from the root, which is node 0, down to this node."""
    if node:
        parent = nodes.parent[node]
        yield from _path(subject, nodes, parent)
        yield f"“{subject.question(nodes.column[parent])}” is {nodes.answers[node]}"
