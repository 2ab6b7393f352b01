"""How far segmentations of the same respondents agree."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.results.aligned import aligned_labels
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.same_people import refuse_other_people
from bayesseg.results.segmentation import Segmentation, respondents_of
from bayesseg.stats.agreement import adjusted_rand, cross_table, match_labels


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """How far several segmentations agree: the result of `compare`.

    Attributes
    ----------
    names : tuple of hashable
        What the results are called.
    table : pandas.DataFrame
        One row per pair of results. ``agreement`` is the weighted share of respondents in matched segments,
        and ``adjusted_rand`` allows for chance.
    crosstabs : mapping of pandas.DataFrame
        For each pair, the weighted respondents by both segments, with matched segments on the diagonal.

    Examples
    --------
    >>> people = pd.DataFrame({"spend": [10.5, 12.5, 50.5, 52.5, 54.5, 70.5]})
    >>> model = bs.KCentroids(["spend"])
    >>> both = bs.compare(two=model.fit(people, k=2), three=model.fit(people, k=3))
    >>> both.crosstab("two", "three").to_numpy().tolist()
    [[3.0, 0.0, 1.0], [0.0, 2.0, 0.0]]
    """

    names: tuple[Name, ...]
    table: pd.DataFrame
    crosstabs: Mapping[tuple[Name, Name], pd.DataFrame]

    @property
    def agreement(self) -> pd.DataFrame:
        """The share of respondents in matched segments, as a table of results by results."""
        return self._square("agreement")

    @property
    def adjusted_rand(self) -> pd.DataFrame:
        """The adjusted Rand index, as a table of results by results."""
        return self._square("adjusted_rand")

    def crosstab(self, first: Name = None, second: Name = None) -> pd.DataFrame:
        """The cross-table of two results, with matched segments on the diagonal.

        Parameters
        ----------
        first, second : hashable, optional
            Two of the `names`. By default, the first two.

        Returns
        -------
        pandas.DataFrame
            Weighted respondents, with the segments of `first` in the rows.
        """
        if first is None and second is None:
            first, second = self.names[:2]
        if (first, second) in self.crosstabs:
            return self.crosstabs[first, second].copy()
        if (second, first) in self.crosstabs:
            return self.crosstabs[second, first].T
        raise DataError(
            f"Name two different results among {some(self.names, 12)}, not {some([first, second])}."
        )

    def _describe(self) -> Summary:
        return Summary(f"Agreement of {len(self.names)} segmentations", self.table)

    def _square(self, column: str) -> pd.DataFrame:
        square = np.ones((len(self.names), len(self.names)))
        upper = np.triu_indices(len(self.names), 1)
        square[upper] = square.T[upper] = self.table[column]
        return pd.DataFrame(square, list(self.names), list(self.names))


def compare(*fits: Segmentation, **named: Segmentation) -> Comparison:
    """Compare results, from any methods, for the same respondents.

    Respondents are matched by id, or else by index, and count with the weights of the first result. Results whose
    ids match but whose answers are unrelated, as in two waves that both count from 1, are refused.

    Parameters
    ----------
    *fits : Segmentation
        Results that are called 1, 2, ...
    **named : Segmentation
        Results that are called by their keywords.

    Returns
    -------
    Comparison

    References
    ----------
    Hubert, L. and Arabie, P. (1985). Comparing partitions. *Journal of Classification*, 2, 193-218.

    Examples
    --------
    >>> people = pd.DataFrame({"spend": [10.5, 12.5, 50.5, 52.5, 54.5]})
    >>> means = bs.KCentroids(["spend"]).fit(people, k=2)
    >>> tree = bs.Hierarchical(["spend"]).fit(people, k=2)
    >>> bs.compare(means, tree).table["agreement"].tolist()
    [1.0]
    """
    results: dict[Name, Segmentation] = dict(enumerate(fits, 1))
    results.update(named.items())
    labels = dict(zip(results, aligned_labels(list(results.values())), strict=True))
    refuse_other_people(list(results.values()))
    study = respondents_of(next(iter(results.values())))
    weights = np.ones(len(study)) if study.weights is None else study.weights
    crosstabs = {}
    measures = []
    for first, second in itertools.combinations(results, 2):
        table = cross_table(labels[first], labels[second], weights, (results[first].k, results[second].k))
        matched_rows, matched_columns = match_labels(table)
        agreement = table[matched_rows, matched_columns].sum() / table.sum()
        measures.append((agreement, adjusted_rand(table)))
        rows = _matched_first(matched_rows, results[first].k)
        columns = _matched_first(matched_columns, results[second].k)
        crosstabs[first, second] = pd.DataFrame(
            table[np.ix_(rows, columns)],
            results[first].segments[rows].rename(first),
            results[second].segments[columns].rename(second),
        )
    pairs = pd.MultiIndex.from_tuples(list(crosstabs), names=["first", "second"])
    summary = pd.DataFrame(measures, pairs, ["agreement", "adjusted_rand"])
    return Comparison(tuple(results), summary, crosstabs)


def _matched_first(matched: Array, k: int) -> Array:
    """The `matched` segments, and then the others."""
    return np.append(matched, np.setdiff1d(np.arange(k), matched))
