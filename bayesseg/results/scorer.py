"""Whatever assigns new people to segments: a segmentation, a typing tool or a bridge.

Methods with a leading underscore are for subclasses to supply. The rest of the package reaches them through
the functions below, so that users see only the members that are meant for them.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.record import Saved
from bayesseg.data.partitions import Partitions, Piece, is_partitioned
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study
from bayesseg.data.table import TableLike, TaskTables
from bayesseg.results.display import Displayed

type NewData = TableLike | tuple[TableLike | None, TaskTables | None] | None


class Scorer(Saved, Displayed, ABC):
    """Named segments, and a rule that gives anyone's probability of belonging to each."""

    roles: Roles
    names: tuple[Name, ...]

    @property
    @abstractmethod
    def columns(self) -> tuple[Name, ...]:
        """The columns of the respondents' table that the rule reads."""

    @property
    def task_columns(self) -> tuple[Name, ...]:
        """The columns of the task tables that the rule reads."""
        return ()

    @property
    def k(self) -> int:
        """The number of segments."""
        return len(self.names)

    @property
    def segments(self) -> pd.Index:
        """The segments' names, as the index that results carry."""
        return pd.Index(self.names, name="segment", tupleize_cols=False)

    def predict_proba(
        self, data: NewData = None, *, tasks: TaskTables | None = None, partial: bool = False
    ) -> pd.DataFrame:
        """Membership probabilities of new respondents.

        Parameters
        ----------
        data : DataFrame, Arrow table or path, optional
            One row per respondent. Columns are found by name, and others are ignored. It may also be the
            pair ``(data, tasks)``, as `simulate` gives it.
        tasks : DataFrame, Arrow table, path, or a dict of them, optional
            Their choices or MaxDiff tasks, as for the fit.
        partial : bool
            Score on what is there, when columns or task tables are absent.

        Returns
        -------
        pandas.DataFrame
            Respondents by segments. Dask DataFrames and Parquet paths give a lazy Dask DataFrame.

        Examples
        --------
        >>> fit = bs.LatentClass(["channel", "brand", "cups"]).fit(bs.datasets.coffee(300), k=2, starts=5)
        >>> fit.predict_proba(bs.datasets.coffee(50, seed=1)).shape
        (50, 2)
        """
        if isinstance(data, tuple):
            if len(data) != 2 or tasks is not None:
                raise DataError("Give one table as data, or the pair (data, tasks) without tasks=.")
            data, tasks = data
        if is_partitioned(data, tasks):
            names = (*self.columns, *self.task_columns, *self.roles.sources, *self.roles.filters)
            return self._lazy_membership(Partitions.of(data, tasks, self.roles, names), partial)
        study = self._read(data, tasks, partial=partial)
        probabilities = self._score(study)
        issue(study.notes)
        return pd.DataFrame(probabilities, study.index, self.segments, copy=False)

    def predict(
        self, data: NewData = None, *, tasks: TaskTables | None = None, partial: bool = False
    ) -> pd.Series:
        """The likeliest segment of new respondents.

        Parameters
        ----------
        data, tasks, partial
            As for `predict_proba`.

        Returns
        -------
        pandas.Series
            A segment's name for each respondent. It is lazy where `predict_proba` is.

        Examples
        --------
        >>> fit = bs.LatentClass(["channel", "brand", "cups"]).fit(bs.datasets.coffee(300), k=2, starts=5)
        >>> set(fit.predict(bs.datasets.coffee(50, seed=1))) == {1, 2}
        True
        """
        return likeliest(self.predict_proba(data, tasks=tasks, partial=partial))

    @abstractmethod
    def _read(self, data: TableLike | None, tasks: TaskTables | None, *, partial: bool = False) -> Study:
        """New respondents as a study to score."""

    @abstractmethod
    def _score(self, study: Study) -> Array:
        """The rule itself: probabilities of shape (respondents, segments)."""

    def _without_respondents(self) -> Self:
        """A copy that holds no row of data and names no respondent. It still predicts."""
        return self

    def _with_invalid_tasks(self, policy: str) -> Self:
        """A copy in which whatever reads tasks follows this `policy`."""
        return self

    def _lazy_membership(self, partitions: Partitions, partial: bool = False) -> Any:
        """A Dask DataFrame of memberships. Each partition gives its warnings and refusals when it is computed."""
        import dask.dataframe

        rule = self._without_respondents()

        def score(piece: Piece) -> pd.DataFrame:
            people, tasks = piece
            return rule.predict_proba(people, tasks=tasks or None, partial=partial)

        meta = pd.DataFrame(np.empty((0, self.k)), partitions.empty_index, self.segments)
        return dask.dataframe.from_delayed(partitions.map(score), meta=meta, verify_meta=False)


def read_study(
    scorer: Scorer, data: TableLike | None, tasks: TaskTables | None = None, *, partial: bool = False
) -> Study:
    """New respondents as a study to score. With neither data nor tasks, a segmentation gives its own."""
    return scorer._read(data, tasks, partial=partial)


def score_study(scorer: Scorer, study: Study) -> Array:
    """Membership probabilities of shape (respondents, segments). Any notices are left in the study."""
    return scorer._score(study)


def with_invalid_tasks[Kind: Scorer](scorer: Kind, policy: str) -> Kind:
    """A copy that refuses or drops invalid tasks, as `policy` says."""
    return scorer._with_invalid_tasks(policy)


def likeliest(membership: Any) -> pd.Series:
    """Each row's likeliest segment; lazily, if the memberships are a Dask DataFrame."""
    if not isinstance(membership, pd.DataFrame):
        if membership.columns.dtype == object:  # names beside numbers, which no partition's column can mix
            membership = membership.rename(columns=str)
        return membership.map_partitions(likeliest, meta=likeliest(membership._meta))
    positions = membership.to_numpy().argmax(axis=1)
    return pd.Series(membership.columns[positions], membership.index, name="segment")
