"""How far segmentations of the same respondents agree."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.clustering.aligned import aligned_labels
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.segmentation import Segmentation, respondents_of
from bayesseg.stats.agreement import adjusted_rand, cross_table, match_labels


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """The result of `compare`.

    Attributes
    ----------
    table
        One row per pair of results. ``agreement`` is the weighted share of respondents in matched segments,
        and ``adjusted_rand`` allows for chance.
    crosstabs
        For each pair, the weighted respondents by both segments, with matched segments on the diagonal.
    """

    names: tuple[Name, ...]
    table: pd.DataFrame
    crosstabs: Mapping[tuple[Name, Name], pd.DataFrame]

    @property
    def agreement(self) -> pd.DataFrame:
        """Results by results: the share of respondents in matched segments."""
        return self._square("agreement")

    @property
    def adjusted_rand(self) -> pd.DataFrame:
        """Results by results: the adjusted Rand index."""
        return self._square("adjusted_rand")

    def crosstab(self, first: Name = None, second: Name = None) -> pd.DataFrame:
        """The matched cross-table of two results, by name; by default, of the first two."""
        pair = self.names[:2] if first is None and second is None else (first, second)
        if pair in self.crosstabs:
            return self.crosstabs[pair[0], pair[1]].copy()
        if pair[::-1] in self.crosstabs:
            return self.crosstabs[pair[1], pair[0]].T
        raise DataError(f"Name two different results among {some(self.names, 12)}, not {some(pair)}.")

    def _describe(self) -> Summary:
        return Summary(f"Agreement of {len(self.names)} segmentations", self.table)

    def _square(self, column: str) -> pd.DataFrame:
        square = np.ones((len(self.names), len(self.names)))
        upper = np.triu_indices(len(self.names), 1)
        square[upper] = square.T[upper] = self.table[column]
        return pd.DataFrame(square, list(self.names), list(self.names))


def compare(*fits: Segmentation, **named: Segmentation) -> Comparison:
    """Compare results, from any methods, for the same respondents.

    Results are called 1, 2, ... or by their keywords. Respondents are matched by id, or else by index,
    and count with the weights of the first result.
    """
    results: dict[Name, Segmentation] = dict(enumerate(fits, 1))
    results.update(named.items())
    labels = dict(zip(results, aligned_labels(list(results.values())), strict=True))
    study = respondents_of(next(iter(results.values())))
    weights = np.ones(len(study)) if study.weights is None else study.weights
    crosstabs, rows = {}, []
    for a, b in itertools.combinations(results, 2):
        table = cross_table(labels[a], labels[b], weights, (results[a].k, results[b].k))
        matched = match_labels(table)
        rows.append((table[matched].sum() / table.sum(), adjusted_rand(table)))
        orders = [
            np.append(m, np.setdiff1d(np.arange(k), m)) for m, k in zip(matched, table.shape, strict=True)
        ]
        axes = [
            results[name].segments[order].rename(name) for name, order in zip((a, b), orders, strict=True)
        ]
        crosstabs[a, b] = pd.DataFrame(table[np.ix_(*orders)], *axes)
    index = pd.MultiIndex.from_tuples(list(crosstabs), names=["first", "second"])
    return Comparison(tuple(results), pd.DataFrame(rows, index, ["agreement", "adjusted_rand"]), crosstabs)
