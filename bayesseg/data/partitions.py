"""Respondents that lie in the partitions of a Dask DataFrame, or in Parquet files too large to hold."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.data import ids
from bayesseg.data.roles import Roles
from bayesseg.data.study import ONLY_TABLE, Study
from bayesseg.data.table import TableLike, TaskTables, as_frame

# The respondents in a pilot sample: enough to settle each column's centre and scale, and few enough to hold.
PILOT = 50_000
# A column with more different values than this is represented by its extremes.
_LEVELS = 1000
# How many results one task combines, which bounds the memory that a worker needs.
_FAN_IN = 16
_BUCKET = "bayesseg bucket"
# Rows without an id are labelled by their partition in the high bits, and their position in so many low ones.
_ROW_BITS = 40

# Some respondents' rows of the data, if there is any, and their rows of each task table.
type Piece = tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]


def is_partitioned(data: TableLike | None, tasks: TaskTables | None = None) -> bool:
    """Whether any of the tables is a Dask DataFrame or the path of Parquet data."""
    tables = [data, *_by_name(tasks).values()]
    return any(is_dask(table) or _is_parquet(table) for table in tables)


@dataclass(frozen=True)
class Partitions:
    """Delayed pieces, each of some respondents' rows of the data together with all their tasks.

    `rereading` has the same pieces under other keys. A computation that passes over them twice takes those for one
    pass, or Dask would hold every partition until the second.
    """

    pieces: Sequence[Any]
    roles: Roles
    empty_index: pd.Index
    rereading: Sequence[Any]

    @classmethod
    def of(
        cls, data: TableLike | None, tasks: TaskTables | None, roles: Roles, names: Collection[Name]
    ) -> Self:
        """Only the columns in `names`, and those that `roles` reserves, are ever read."""
        _dask()
        task_tables = _by_name(tasks)
        if task_tables and roles.id is None:
            roles = replace(roles, id="id")
        # The data goes by the name None.
        given = {name: table for name, table in [(None, data), *task_tables.items()] if table is not None}
        tables = {name: _as_dask(table, {*names, *roles.reserved}, roles.id) for name, table in given.items()}
        first = next(iter(tables.values()))._meta
        index = pd.Index(first[roles.id]) if roles.id in first.columns else first.index
        if task_tables:
            count = max(table.npartitions for table in tables.values())
            tables = {name: _by_person(table, roles.id, count) for name, table in tables.items()}
        # Dask fuses this step with the reading, and so gives that another key.
        copies = {name: table.map_partitions(_unchanged, meta=table._meta) for name, table in tables.items()}
        return cls(_pieces(tables), roles, index, _pieces(copies))

    def map(self, work: Callable[[Piece], Any]) -> list[Any]:
        """Delayed results, one for each piece."""
        import dask

        return [dask.delayed(work)(piece) for piece in self.pieces]

    def pilot(self) -> Piece:
        """A bounded sample to learn levels and scaling from.

        It holds random respondents, and someone with each answer and each extreme, so no level is missed.
        """
        import dask

        roles = self.roles
        firsts = [dask.delayed(_thinned)([piece], roles, i) for i, piece in enumerate(self.pieces)]
        return reduced(firsts, lambda pieces: _thinned(pieces, roles))

    def refuse_repeated_ids(self) -> None:
        """Partitions that were not regrouped by id may each hold the same one."""
        import dask.dataframe

        id = self.roles.id
        if id is None or len(self.pieces) < 2:
            return

        def ids_of(piece: Piece) -> pd.DataFrame:
            data, _ = piece
            given = pd.Index([]) if data is None else ids.id_column(data, id, "the data")
            return pd.DataFrame({id: ids.as_text(given)})

        def refuse_repeats(partition: pd.DataFrame) -> None:
            ids.refuse_repeats(pd.Index(partition[id]))

        table = dask.dataframe.from_delayed(self.map(ids_of), meta=ids_of((None, {})), verify_meta=False)
        regrouped = _by_person(table, id, len(self.pieces)).to_delayed()
        dask.compute([dask.delayed(refuse_repeats)(partition) for partition in regrouped])


def reduced(delayed: Sequence[Any], combine: Callable[[list[Any]], Any]) -> Any:
    """The results, `combined` and computed. Only the last reaches the client."""
    return combined(delayed, combine).compute()


def combined(delayed: Sequence[Any], combine: Callable[[list[Any]], Any]) -> Any:
    """One delayed result from many, which are combined a few at a time and in a fixed order."""
    import dask

    while len(delayed) > 1:
        delayed = [dask.delayed(combine)(list(group)) for group in batched(delayed, _FAN_IN)]
    return delayed[0]


def _by_name(tasks: TaskTables | None) -> Mapping[str, TableLike]:
    if tasks is None:
        return {}
    return tasks if isinstance(tasks, Mapping) else {ONLY_TABLE: tasks}


def _dask() -> Any:
    try:
        import dask.dataframe
    except ImportError:
        raise DataError('Data in partitions needs Dask: pip install "bayesseg[dask]".') from None
    return dask


def read_partitions(path: str | PathLike[str]) -> Any:
    """A Parquet file, or a folder of them, as a Dask DataFrame."""
    dask = _dask()
    try:
        return dask.dataframe.read_parquet(path)
    except (OSError, ValueError) as error:
        raise DataError(f"{str(path)!r} cannot be read as Parquet ({error}). Check the path.") from error


def is_dask(table: object) -> bool:
    """Whether it is a Dask DataFrame."""
    # Asked of the class, since a pandas table would answer with a column of that name.
    return hasattr(type(table), "npartitions")


def _is_parquet(table: object) -> bool:
    if not isinstance(table, str | PathLike):
        return False
    path = Path(str(table).removeprefix("file://")).expanduser()
    return path.suffix.lower() in (".parquet", ".pq") or path.is_dir()


def _as_dask(table: Any, names: Collection[Name], id: Name | None) -> Any:
    """Any table as a Dask DataFrame with only the columns in `names`."""
    import dask.dataframe

    if _is_parquet(table):
        table = read_partitions(table)
    elif not is_dask(table):
        table = dask.dataframe.from_pandas(as_frame(table), npartitions=1, sort=False)
    if id is not None and id not in table.columns and table.index.name == id:
        table = table.reset_index()
    return table[[name for name in table.columns if name in names]]


def _by_person(table: Any, id: Name, count: int) -> Any:
    """The table in `count` partitions, with equal ids in the same one however they are typed."""
    if id not in table.columns:
        raise DataError(f"The id column {id!r} is not in every table. Name it with {keyword('id')}.")

    def keyed(part: pd.DataFrame) -> pd.DataFrame:
        text = ids.as_text(ids.id_column(part, id, "a table")).str.lstrip("0")
        return part.assign(**{_BUCKET: pd.util.hash_array(text.to_numpy(object), categorize=False)})

    with_keys = table.map_partitions(keyed, meta=table._meta.assign(**{_BUCKET: np.uint64(0)}))
    if with_keys.npartitions != count:
        with_keys = with_keys.repartition(npartitions=count)
    return with_keys.shuffle(_BUCKET, npartitions=count, shuffle_method="tasks").drop(columns=_BUCKET)


def _unchanged(partition: pd.DataFrame) -> pd.DataFrame:
    return partition


def _pieces(tables: Mapping[str | None, Any]) -> list[Any]:
    parts = zip(*(table.to_delayed() for table in tables.values()), strict=True)
    return [_dask().delayed(_piece)(list(tables), *part) for part in parts]


def _piece(names: list[str | None], *frames: pd.DataFrame) -> Piece:
    tables = dict(zip(names, frames, strict=True))
    return tables.get(None), {name: frame for name, frame in tables.items() if name is not None}


def _thinned(pieces: list[Piece], roles: Roles, partition: int | None = None) -> Piece:
    """The pieces as one, cut down to a pilot. Given the number of a `partition`, its rows get unique labels."""
    first_data, first_tasks = pieces[0]
    data = None if first_data is None else pd.concat([frame for frame, _ in pieces])
    tasks = {name: pd.concat([tables[name] for _, tables in pieces]) for name in first_tasks}
    if data is not None and roles.id is None and partition is not None:
        data = data.set_axis(np.arange(len(data)) + (partition << _ROW_BITS))
    study = Study.assemble(data, tasks or None, roles, scoring=True)
    keep = np.zeros(len(study), bool)
    # The lowest hashes are a random sample that is the same however the rows were partitioned.
    keep[pd.util.hash_pandas_object(study.index).to_numpy().argsort()[:PILOT]] = True
    keep[_rows_with_every_value(study.frame, roles)] = True
    for name, frame in tasks.items():
        keep[study.persons[name][_rows_with_every_value(frame, roles)]] = True
    kept_tasks = {name: frame[keep[study.persons[name]]] for name, frame in tasks.items()}
    kept_data = None if data is None else data[keep[: len(data)]]
    return kept_data, kept_tasks


def _rows_with_every_value(frame: pd.DataFrame, roles: Roles) -> Array:
    """The first row with each value of each column, preferring rows that have a weight."""
    rows = [np.empty(0, int)]
    if not len(frame):
        return rows[0]
    weights = frame[[name for name in (roles.weights, roles.frequency) if name in frame]]
    order = np.argsort(weights.eq(0).any(axis=1).to_numpy(bool), kind="stable")
    for name in frame.columns.difference([roles.id], sort=False):
        firsts = frame[name].iloc[order].reset_index(drop=True).drop_duplicates()
        if len(firsts) <= _LEVELS:
            rows.append(order[firsts.index])
        elif firsts.dtype.kind in "iuf":
            extremes = firsts.sort_values().dropna().iloc[[0, 1, -2, -1]]
            rows.append(order[extremes.index])
    return np.concatenate(rows)
