"""The result of any method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import impersonal, issue
from bayesseg.base.options import listed
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.columns.infer import ColumnType, type_table
from bayesseg.data.partitions import Partitions, is_partitioned
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study
from bayesseg.results.assignments import assignments
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.lazy import lazy_membership

if TYPE_CHECKING:
    from bayesseg.results.search import Search


def likeliest(membership: Any) -> pd.Series:
    """Each row's likeliest segment; lazily, if the memberships are a Dask DataFrame."""
    if not isinstance(membership, pd.DataFrame):
        return membership.map_partitions(likeliest, meta=likeliest(membership._meta))
    return pd.Series(
        membership.columns[membership.to_numpy().argmax(axis=1)], membership.index, name="segment"
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segmentation(Saved, Displayed, ABC):
    """Segments, each respondent's membership of them, and a rule for new respondents.

    Attributes
    ----------
    names
        The segments' names: 1, 2, ... from the largest down, until renamed.
    warnings
        What the user should know about this result.
    study, probabilities
        The input and the memberships as an array; None if saved without respondents.
    partitions
        In their place, where the respondents lie if they were fitted in partitions.
    search, inferred
        The search that it came from, if any, and the rows of `types`.
    """

    roles: Roles
    shares: Array
    names: tuple[Name, ...]
    warnings: tuple[str, ...]
    study: Study | None
    probabilities: Array | None
    partitions: Partitions | None = None
    search: "Search[Any] | None" = None
    inferred: tuple[ColumnType, ...] = ()

    @property
    @abstractmethod
    def columns(self) -> tuple[Name, ...]:
        """The columns of the respondents' table that the segments rest on."""

    @property
    def task_columns(self) -> tuple[Name, ...]:
        """The columns of the task tables that the segments rest on."""
        return ()

    @abstractmethod
    def score(self, study: Study) -> Array:
        """Respondents by segments: the method's own rule, which `predict_proba` labels."""

    def typicality(self) -> Array:
        """Orders the fitted respondents within their segment where their memberships tie."""
        return np.zeros(len(self.respondents))

    @property
    def k(self) -> int:
        """The number of segments."""
        return len(self.names)

    @property
    def segments(self) -> pd.Index:
        return pd.Index(self.names, name="segment", tupleize_cols=False)

    @property
    def sizes(self) -> pd.Series:
        """Each segment's weighted share."""
        return pd.Series(self.shares, self.segments, name="size", copy=True)

    @property
    def types(self) -> pd.DataFrame:
        """Each column's type and family as `bayesseg.segment` chose them, with its reasons."""
        return type_table(self.inferred)

    @property
    def respondents(self) -> Study:
        """The input that was fitted."""
        if self.partitions is not None:
            raise DataError(
                "This result was fitted in partitions, and this needs its respondents in memory. Pass a sample of "
                "them as data=, or use membership, labels and predict, which are lazy."
            )
        if self.study is None:
            raise DataError(
                "This result was saved without its respondents. Use predict or predict_proba on their data."
            )
        return self.study

    @property
    def membership(self) -> pd.DataFrame:
        """Every respondent's probability of belonging to each segment, in input order."""
        if self.partitions is not None:
            return lazy_membership(self, self.partitions)
        return pd.DataFrame(self.probabilities, self.respondents.index, self.segments, copy=True)

    @property
    def labels(self) -> pd.Series:
        """Every respondent's likeliest segment."""
        return likeliest(self.membership)

    def predict_proba(self, data: Any = None, *, tasks: Any = None, partial: bool = False) -> pd.DataFrame:
        """Membership probabilities of new respondents.

        Parameters
        ----------
        data, tasks
            As for the fit. Columns are found by name, and others are ignored. Dask DataFrames and Parquet
            paths give a lazy result. `data` may also be the pair ``(data, tasks)``, as `simulate` gives it.
        partial
            Score on what is there, when columns or task tables are absent.
        """
        if isinstance(data, tuple) and len(data) == 2 and tasks is None:
            data, tasks = data
        if is_partitioned(data, tasks):
            names = (*self.columns, *self.task_columns)
            return lazy_membership(self, Partitions.of(data, tasks, self.roles, names), partial)
        study = self.read(data, tasks, partial=partial)
        probabilities = self.score(study)
        issue(study.notes)
        return pd.DataFrame(probabilities, study.index, self.segments, copy=False)

    def predict(self, data: Any = None, *, tasks: Any = None, partial: bool = False) -> pd.Series:
        """The likeliest segment of new respondents. See `predict_proba`."""
        return likeliest(self.predict_proba(data, tasks=tasks, partial=partial))

    def read(self, data: Any, tasks: Any, *, partial: bool = False) -> Study:
        """New respondents as a study to score; the fitted ones if there are neither data nor tasks."""
        if data is None and tasks is None:
            return self.respondents.keeping()
        roles = self._scoring_roles
        return Study.assemble(data, tasks, roles, per_person=self.columns, scoring=True, partial=partial)

    def typical(self, n: int = 5) -> pd.DataFrame:
        """The input rows of the `n` surest members of each segment, after `segment` and `probability`."""
        if not isinstance(n, Integral):
            raise DataError(f"n must be a whole number, not {n!r}.")
        membership = self.membership.to_numpy()
        segment, probability = membership.argmax(axis=1), membership.max(axis=1)
        order = np.lexsort((-self.typicality(), -probability, segment))
        rows = np.concatenate([order[segment[order] == s][: max(n, 0)] for s in range(self.k)])
        people = self.respondents.frame.iloc[rows]
        people = people.drop(columns=[name for name in people.index.names if name in people.columns])
        people = people.rename(columns=lambda c: f"{c} (input)" if c in ("segment", "probability") else c)
        people.insert(0, "probability", probability[rows])
        people.insert(0, "segment", self.segments[segment[rows]])
        return people

    def rename(self, mapping: Mapping[Name, Name]) -> Self:
        """A copy in which the segments in `mapping` have new names."""
        if not isinstance(mapping, Mapping | pd.Series):
            raise DataError('rename takes a dict of new names by segment, such as {1: "Loyal"}.')
        self._positions(mapping.keys())
        if odd := [name for name in dict(mapping).values() if not isinstance(name, str | Integral)]:
            raise DataError(f"A segment's name must be text or a whole number, not {odd[0]!r}.")
        names = tuple(mapping.get(name, name) for name in self.names)
        if len({str(name) for name in names}) < self.k:
            raise DataError(f"Two segments would share a name: {some(names, 12)}. To join them, use merge.")
        return replace(self, names=names)

    def merge(self, segments: Sequence[Name]) -> "Segmentation":
        """A segmentation in which these segments are one. Numbered segments are numbered anew by size."""
        joined = sorted(set(self._positions(listed(segments))))
        if len(joined) < 2:
            raise DataError("merge needs at least two different segments.")
        groups = [joined, *([s] for s in range(self.k) if s not in joined)]
        groups.sort(key=lambda group: -self.shares[group].sum())
        joining = np.array([[s in group for group in groups] for s in range(self.k)], float)
        given = [[self.names[s] for s in group if self.names[s] != s + 1] for group in groups]
        return Merged(
            roles=self.roles,
            shares=self.shares @ joining,
            names=tuple(" + ".join(map(str, names)) or s for s, names in enumerate(given, 1)),
            warnings=self.warnings,
            study=self.study,
            probabilities=None if self.probabilities is None else self.probabilities @ joining,
            partitions=self.partitions,
            search=self.search,
            inferred=self.inferred,
            source=replace(self, search=None, partitions=None),
            joining=joining,
        )

    def unmerged(self) -> tuple["Segmentation", Array]:
        """The result from before any `merge`, and a 0/1 table of its segments by this one's."""
        return self, np.eye(self.k)

    def without_respondents(self) -> Self:
        """A copy that holds no row of data and names no respondent. It still predicts."""
        roles, kept, search = self._scoring_roles, impersonal(self.warnings), self._bare_search()
        return replace(
            self, roles=roles, study=None, probabilities=None, partitions=None, warnings=kept, search=search
        )

    def save(self, path: str | PathLike[str], respondents: bool = True) -> None:
        """Write a netCDF file that `bayesseg.load` opens.

        It holds the respondents' answers in the model's own columns, or with ``respondents=False`` no
        row of data. An existing file is replaced only once the new one is whole.
        """
        from bayesseg.results.storage import write

        write(self.to_save(respondents), path)

    def write(
        self,
        path: str | PathLike[str],
        data: Any = None,
        *,
        tasks: Any = None,
        partial: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write the respondents' own columns, followed by their segment and probabilities.

        Parameters
        ----------
        path
            A ``.csv``, ``.tsv``, ``.xlsx``, ``.sav`` or ``.parquet`` file. In SPSS, value labels and question
            texts are kept, and named segments become value labels.
        data, tasks, partial
            New respondents to score, as for `predict_proba`. By default, those that were fitted.
        overwrite
            Whether an existing file may be replaced. It may well be the survey itself.
        """
        from bayesseg.data.files import write

        if not overwrite and Path(path).expanduser().exists():
            raise DataError(f"{str(path)!r} exists. Choose a new name, or pass overwrite=True.")
        fitted = data is None and tasks is None
        membership = self.membership if fitted else self.predict_proba(data, tasks=tasks, partial=partial)
        write(assignments(membership, self.read(data, tasks, partial=partial).frame), path)

    def to_save(self, respondents: bool) -> Self:
        """A copy with only what `save` writes."""
        if respondents and self.study is not None:
            study = self.study.keeping([*self.columns, *self.task_columns])
            return replace(self, study=study, search=self._bare_search())
        return self.without_respondents()

    def describe(self) -> Summary:
        table = self.sizes.to_frame()
        if self.probabilities is not None:
            table["respondents"] = np.bincount(self.probabilities.argmax(axis=1), minlength=self.k)
        return Summary(f"Segmentation with {self.k} segments", table, self.warnings)

    @property
    def _scoring_roles(self) -> Roles:
        if self.study is None:
            return self.roles
        learned = self.study.scoring_roles([*self.columns, *self.task_columns])
        return replace(self.roles, foreign=learned.foreign, usual=learned.usual)

    def _bare_search(self) -> "Search[Any] | None":
        """Without the other fits, whose tiny segments or medoids would give away more respondents."""
        return None if self.search is None else replace(self.search, fits={}).to_save(respondents=False)

    def _positions(self, names: Iterable[Name]) -> list[int]:
        if unknown := [name for name in names if name not in self.names]:
            raise DataError(f"There is no segment {some(unknown)}. The segments are {some(self.names, 12)}.")
        return [self.names.index(name) for name in names]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Merged(Segmentation, kind="merged"):
    """Another segmentation with some of its segments joined; `joining` is old by new segments."""

    source: Segmentation
    joining: Array

    @property
    def columns(self) -> tuple[Name, ...]:
        return self.source.columns

    @property
    def task_columns(self) -> tuple[Name, ...]:
        return self.source.task_columns

    def score(self, study: Study) -> Array:
        return self.source.score(study) @ self.joining

    def unmerged(self) -> tuple[Segmentation, Array]:
        source, joining = self.source.unmerged()
        return source, joining @ self.joining

    def without_respondents(self) -> Self:
        return replace(super().without_respondents(), source=self.source.without_respondents())

    def to_save(self, respondents: bool) -> Self:
        saved, source = super().to_save(respondents), self.source.to_save(respondents)
        return replace(saved, source=source, study=source.study)
