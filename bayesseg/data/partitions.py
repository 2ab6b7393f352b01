"""Respondents that lie in the partitions of a Dask DataFrame, or in Parquet files too large to hold."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.data import ids
from bayesseg.data.roles import Roles
from bayesseg.data.study import ONLY_TABLE, Study
from bayesseg.data.table import as_frame

PILOT = 50_000
# A column with more different values than this is represented by its extremes.
_LEVELS = 1000
_FAN_IN = 16
_BUCKET = "bayesseg bucket"

type Piece = tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]


def is_partitioned(data: Any, tasks: Any = None) -> bool:
    """Whether any of the tables is a Dask DataFrame or the path of Parquet data."""
    tables = [data, *(tasks.values() if isinstance(tasks, Mapping) else [tasks])]
    return any(hasattr(type(table), "npartitions") or _is_parquet(table) for table in tables)


@dataclass(frozen=True)
class Partitions:
    """Delayed pieces, each of some respondents' rows of the data together with all their tasks."""

    pieces: Sequence[Any]
    roles: Roles
    empty_index: pd.Index

    @classmethod
    def of(cls, data: Any, tasks: Any, roles: Roles, names: Collection[Name]) -> Self:
        """Only the columns in `names`, and those that `roles` reserves, are ever read."""
        try:
            import dask.dataframe
        except ImportError:
            raise DataError('Data in partitions needs Dask: pip install "bayesseg[dask]".') from None
        named = {} if tasks is None else tasks if isinstance(tasks, Mapping) else {ONLY_TABLE: tasks}
        roles = replace(roles, id="id") if named and roles.id is None else roles
        given = {name: table for name, table in {None: data, **named}.items() if table is not None}
        tables = {name: _as_dask(table, {*names, *roles.reserved}, roles.id) for name, table in given.items()}
        first = next(iter(tables.values()))._meta
        index = pd.Index(first[roles.id]) if roles.id in first.columns else first.index
        if named:
            count = max(table.npartitions for table in tables.values())
            tables = {name: _by_person(table, roles.id, count) for name, table in tables.items()}
        parts = zip(*(table.to_delayed() for table in tables.values()), strict=True)
        return cls([dask.delayed(_piece)(list(tables), *part) for part in parts], roles, index)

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

        def listed(piece: Piece) -> pd.DataFrame:
            found = pd.Index([]) if piece[0] is None else ids.id_column(piece[0], id, "the data")
            return pd.DataFrame({id: ids.as_text(found)})

        table = dask.dataframe.from_delayed(self.map(listed), meta=listed((None, {})), verify_meta=False)
        checks = _by_person(table, id, len(self.pieces)).to_delayed()
        dask.compute(
            [dask.delayed(lambda part: ids.refuse_repeats(pd.Index(part[id])))(part) for part in checks]
        )


def reduced(delayed: Sequence[Any], combine: Callable[[list[Any]], Any]) -> Any:
    """Combine the results a few at a time, in a fixed order, so that only the last reaches the client."""
    import dask

    while len(delayed) > 1:
        delayed = [
            dask.delayed(combine)(list(delayed[i : i + _FAN_IN])) for i in range(0, len(delayed), _FAN_IN)
        ]
    return delayed[0].compute()


def _is_parquet(table: Any) -> bool:
    if not isinstance(table, str | PathLike):
        return False
    return Path(table).suffix.lower() in (".parquet", ".pq") or Path(table).is_dir()


def _as_dask(table: Any, names: Collection[Name], id: Name | None) -> Any:
    import dask.dataframe

    if _is_parquet(table):
        try:
            table = dask.dataframe.read_parquet(table)
        except (OSError, ValueError) as error:
            raise DataError(f"{str(table)!r} cannot be read as Parquet ({error}). Check the path.") from error
    elif not hasattr(type(table), "npartitions"):
        table = dask.dataframe.from_pandas(as_frame(table), npartitions=1, sort=False)
    if id is not None and id not in table.columns and table.index.name == id:
        table = table.reset_index()
    return table[[name for name in table.columns if name in names]]


def _by_person(table: Any, id: Name, count: int) -> Any:
    """The table in `count` partitions, with equal ids in the same one however they are typed."""
    if id not in table.columns:
        raise DataError(f"The id column {id!r} is not in every table. Name it with id=.")

    def keyed(part: pd.DataFrame) -> pd.DataFrame:
        text = ids.as_text(ids.id_column(part, id, "a table")).str.lstrip("0")
        return part.assign(**{_BUCKET: pd.util.hash_array(text.to_numpy(object), categorize=False)})

    with_keys = table.map_partitions(keyed, meta=table._meta.assign(**{_BUCKET: np.uint64(0)}))
    if with_keys.npartitions != count:
        with_keys = with_keys.repartition(npartitions=count)
    return with_keys.shuffle(_BUCKET, npartitions=count, shuffle_method="tasks").drop(columns=_BUCKET)


def _piece(names: list[str | None], *frames: pd.DataFrame) -> Piece:
    tables = dict(zip(names, frames, strict=True))
    return tables.get(None), {name: frame for name, frame in tables.items() if name is not None}


def _thinned(pieces: list[Piece], roles: Roles, number: int | None = None) -> Piece:
    """The pieces as one, cut down to a pilot. `number` is that of a partition, whose rows then get unique labels."""
    data = None if pieces[0][0] is None else pd.concat([piece[0] for piece in pieces])
    tasks = {name: pd.concat([piece[1][name] for piece in pieces]) for name in pieces[0][1]}
    if data is not None and roles.id is None and number is not None:
        data = data.set_axis(np.arange(len(data)) + (number << 40))
    study = Study.assemble(data, tasks or None, roles, scoring=True)
    keep = np.zeros(len(study), bool)
    keep[pd.util.hash_pandas_object(study.index).to_numpy().argsort()[:PILOT]] = True
    for frame, person in [
        (study.frame, np.arange(len(study))),
        *((tasks[n], study.persons[n]) for n in tasks),
    ]:
        keep[person[_witnesses(frame, roles)]] = True
    kept = {name: frame[keep[study.persons[name]]] for name, frame in tasks.items()}
    return None if data is None else data[keep[: len(data)]], kept


def _witnesses(frame: pd.DataFrame, roles: Roles) -> Array:
    """The first row with each value of each column, preferring rows that have a weight."""
    weightless = frame[[name for name in (roles.weights, roles.frequency) if name in frame]].eq(0).any(axis=1)
    order, rows = np.argsort(weightless.to_numpy(bool), kind="stable"), [np.empty(0, int)]
    for name in frame.columns.difference([roles.id], sort=False) if len(frame) else ():
        values = frame[name].iloc[order].reset_index(drop=True)
        firsts = values.drop_duplicates()
        if len(firsts) > _LEVELS:
            firsts = (
                firsts.sort_values().dropna().iloc[[0, 1, -2, -1]]
                if values.dtype.kind in "iuf"
                else firsts[:0]
            )
        rows.append(order[firsts.index])
    return np.concatenate(rows)
