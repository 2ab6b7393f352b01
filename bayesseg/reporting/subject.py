"""The result that a plot or a report is about, with the people who stand behind it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesseg.analysis.members import Members, require_segmentation
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.reporting.colours import segment_colour
from bayesseg.reporting.wording import Questions, segment_title
from bayesseg.results.scorer import score_study
from bayesseg.results.search import Search
from bayesseg.results.segmentation import Merged, Segmentation


@dataclass(frozen=True, eq=False)
class Subject:
    """A result of any method.

    Attributes
    ----------
    source, joining
        The result before any merging, and its segments by those of `fit`.
    fewest
        Figures that rest on fewer respondents are withheld, since they would give those people's answers away.
    """

    fit: Segmentation
    source: Segmentation
    joining: Array
    search: Search[Any] | None
    data: Any
    tasks: Any
    fewest: int

    @classmethod
    def of(cls, result: Any, data: Any = None, tasks: Any = None, fewest: int = 0) -> Self:
        """A search stands for its best fit."""
        fit = result.best if isinstance(result, Search) else result
        require_segmentation(fit)
        source, joining = fit, np.eye(fit.k)
        while isinstance(source, Merged):
            joining = source.joining @ joining
            source = source.source
        return cls(fit, source, joining, result if fit is not result else fit.search, data, tasks, fewest)

    @property
    def has_people(self) -> bool:
        return not (self.fit.study is None and self.data is None and self.tasks is None)

    @property
    def latent(self) -> LatentClassFit | None:
        return self.source if isinstance(self.source, LatentClassFit) else None

    @cached_property
    def members(self) -> Members:
        return Members.of(self.fit, self.data, self.tasks)

    @property
    def is_rescored(self) -> bool:
        """Whether the people came through ``data=``, and so may not be those who were fitted."""
        return self.has_people and not self.members.fitted

    @cached_property
    def membership(self) -> Array:
        if not self.is_rescored and self.fit.probabilities is not None:
            return self.fit.probabilities
        if self.members.model is None:
            return score_study(self.fit, self.members.study)
        return self.members.membership(by_answers=False) @ self.joining

    @cached_property
    def labels(self) -> Array:
        return self.membership.argmax(axis=1)

    @cached_property
    def shares(self) -> Array:
        return self.members.shares @ self.members.joining if self.is_rescored else self.fit.shares

    @cached_property
    def counts(self) -> Array | None:
        """The respondents assigned to each segment, without survey weights."""
        return np.bincount(self.labels, self.members.study.frequency, self.fit.k) if self.has_people else None

    @cached_property
    def withheld(self) -> Array:
        """The segments that are too small to describe."""
        if self.counts is not None:
            return self.counts < self.fewest
        return self.shares * getattr(self.source, "n_respondents", np.inf) < self.fewest

    @property
    def withheld_sources(self) -> Array:
        """The same of the segments before any merging."""
        small = self.source.shares * getattr(self.source, "n_respondents", np.inf) < self.fewest
        return (self.joining @ self.withheld > 0) | (small & (self.source is not self.fit))

    @cached_property
    def titles(self) -> list[str]:
        return [segment_title(name) for name in self.fit.names]

    @cached_property
    def colours(self) -> list[str]:
        return [segment_colour(s) for s in range(self.fit.k)]

    @cached_property
    def question(self) -> Questions:
        return Questions(self.members.frame.attrs.get("questions", {}) if self.has_people else {})

    def require[Kind](self, kind: type[Kind], what: str) -> Kind:
        """The result before any merging, which must be of this kind."""
        if not isinstance(self.source, kind):
            raise DataError(f"This needs the result of {what}, not a {type(self.source).__name__}.")
        return self.source

    def average(self, values: Array) -> Array:
        """The weighted mean of one value a person, by assigned segment. NaN is no value."""
        weights = self.members.weights * ~np.isnan(values)
        total = np.bincount(self.labels, weights, self.fit.k)
        sums = np.bincount(self.labels, weights * np.nan_to_num(values), self.fit.k)
        return sums / np.where(total > 0, total, np.nan)
