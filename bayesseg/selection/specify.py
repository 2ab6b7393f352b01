"""From a table or a file, and whatever the user says about it, to a latent-class model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.columns import bookkeeping
from bayesseg.columns.terms import columns_of
from bayesseg.columns.variable import Variable, type_table
from bayesseg.data.column import answer_key
from bayesseg.data.files import read, read_tasks
from bayesseg.data.files.reading import first_rows
from bayesseg.data.roles import Missing, Roles
from bayesseg.data.study import ONLY_TABLE, Study
from bayesseg.data.table import as_frame
from bayesseg.families.contract import Family
from bayesseg.families.inferred import families_of, given_type, named_types, typed_with_families
from bayesseg.latent_class.model import LatentClass
from bayesseg.selection.task_family import OPTIONS, holds_tasks, task_family, task_roles

type Levels = Sequence[Any] | Mapping[Name, Sequence[Any]] | None

_LEFT_OUT = {
    "id": "Left out as ids: {}.",
    "date": "Left out as dates: {}.",
    "text": "Left out as free text: {}.",
    "metadata": "Left out as the survey software's metadata: {}.",
    "constant": "Left out as constant: {}.",
    "empty": "Left out as empty: {}.",
    "weight": "Left out as a survey weight, and not applied: {}. To apply it, name it with weights=. "
    "If it is an answer, give it a family with types=.",
    "frequency": "Left out as a count of respondents, and not applied: {}. To apply it, name it with frequency=.",
}


def column_types(
    data: Any,
    columns: Sequence[Name] | None = None,
    *,
    types: Mapping[Name, Any] | None = None,
    levels: Levels = None,
    categorical: Sequence[Name] = (),
    id: Name | None = None,
    weights: Name | None = None,
    frequency: Name | None = None,
    missing: Missing = (),
) -> pd.DataFrame:
    """What each column holds, as `segment` would take it. The parameters are those of `segment`.

    Returns
    -------
    pandas.DataFrame
        Indexed by column, with its ``type``, the ``family`` that would model it (blank if it would be left
        out) and the ``reason``. An edited copy of ``family`` can be passed to `segment` as `types`.
    """
    study = Study.assemble(_opened(data), None, Roles(id, weights, frequency, missing, listed(categorical)))
    names = list(study.frame.columns if columns is None else listed(columns))
    given = _given_types(study, names, types, _levels_by_column(study, names, levels))
    rest = iter(
        typed_with_families(study, [name for name in names if name not in given], named=columns is not None)
    )
    return type_table([given.get(name) or next(rest) for name in names])


class Specified(NamedTuple):
    """A model with the tables to fit it to, each column's type, and what the user should be told."""

    model: LatentClass
    data: pd.DataFrame | None
    tasks: dict[str, pd.DataFrame] | None
    inferred: tuple[Variable, ...]
    notes: tuple[str, ...]


def specify(
    data: Any = None,
    columns: Sequence[Name | Family] | None = None,
    *,
    tasks: Any = None,
    types: Mapping[Name, Any] | None = None,
    levels: Levels = None,
    covariates: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    id: Name | None = None,
    weights: Name | None = None,
    frequency: Name | None = None,
    missing: Missing = (),
    asked: Name | None = None,
    styles: int | str = 1,
    prior_strength: float = 1.0,
    **task_options: Any,
) -> Specified:
    """Open the input and write its model. `segment` describes the parameters."""
    notes: list[str] = []
    if unknown := [name for name in task_options if name not in OPTIONS]:
        raise TypeError(f"Unknown option {some(unknown)}.")
    task_options = {name: value for name, value in task_options.items() if value is not None}
    own = [item for item in listed(columns) if isinstance(item, Family)]
    columns = None if columns is None else [item for item in listed(columns) if not isinstance(item, Family)]
    data, tables = _tables(data, tasks, id)
    if weights is None and data is not None and (declared := data.attrs.get("weight")) in data.columns:
        weights = declared
        notes.append(f"Weighted by {declared!r}, as the file declares.")
    roles = Roles(
        _joining_id(data, tables) if id is None else id, weights, frequency, missing, listed(categorical)
    )
    covariates = listed(covariates)
    reserved = (*columns_of(covariates), *listed(asked))
    study = Study.assemble(data, tables or None, roles, per_person=(*reserved, *listed(columns)))
    names = list(listed(columns) if columns is not None else () if data is None else data.columns)
    limits.check(len(names), limits.COLUMNS, "Columns to segment on", "Choose fewer with columns=.")
    stated = _levels_by_column(study, names, levels)
    given = _given_types(study, [*names, *reserved], types, stated)
    declared = {
        name: given[name].type
        for name in columns_of(covariates)
        if name in given and given[name].holds_answers
    }
    if columns is None:
        given |= {name: Variable(name, "covariate", "predicts membership") for name in reserved}
        if asked is not None:
            given[asked] = Variable(asked, "filter", "says who was asked")
        found = typed_with_families(study, [name for name in names if name not in given], named=False)
        _refuse_repeated_people(study, found)
        notes += _left_out([each for each in found if each.name not in roles.reserved])
        if not tables and any(str(name).endswith(("_MAXDIFF", "_CBCONJOINT")) for name in names):
            notes.append(
                "The export holds MaxDiff or conjoint tasks. To segment on them, give the file as tasks=."
            )
    else:
        roles.refuse_misuse([*names, *reserved])
        found = named_types(study, [name for name in names if name not in given])
        notes += [note for note in study.notes if getattr(note, "code", "") == "set_aside"]
    given |= {each.name: each for each in found}
    inferred = tuple(given[name] for name in names)
    families = [*own, *families_of(inferred, levels=stated, styles=styles, asked=asked)]
    taken = [name for family in own for name in family.tables_in(study)]
    for name, table in study.task_frames.items():
        if name in taken or None in taken:
            continue
        which = None if name == ONLY_TABLE and len(tables) == 1 else name
        families.append(task_family(table, which, study.roles.id, task_options))
        notes += _numbers_as_codes(table, families[-1], roles)
    if not families:
        raise DataError(" ".join(["No column holds answers to segment on.", *notes]))
    model = LatentClass(
        families,
        covariates=covariates,
        categorical=roles.categorical,
        id=study.roles.id,
        weights=weights,
        frequency=frequency,
        missing=roles.missing,
        types=declared,
        prior_strength=prior_strength,
    )
    return Specified(model, data, tables or None, inferred, tuple(notes))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _opened(data: Any) -> pd.DataFrame:
    return read(data) if _is_path(data) else as_frame(data)


def _tables(source: Any, tasks: Any, id: Name | None) -> tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]:
    """The respondents' table, if `source` is one, and the task tables by name."""
    data = None if source is None else _opened(source)
    if tasks is None and data is not None:
        if _is_path(source) and str(source).lower().endswith(".cho"):
            return None, {
                ONLY_TABLE: read_tasks(source, keep=[name for name in data.columns if name != "id"])
            }
        if holds_tasks(data, id):
            data, tasks = None, source if _is_path(source) else data
    named = {} if tasks is None else tasks if isinstance(tasks, Mapping) else {ONLY_TABLE: tasks}
    return data, {name: _task_table(table, id) for name, table in named.items()}


def _task_table(source: Any, id: Name | None) -> pd.DataFrame:
    if not _is_path(source):
        return as_frame(source, "tasks")
    try:
        return read_tasks(source)
    except DataError:
        if id is None or id not in first_rows(source).columns:
            raise
        return read_tasks(source, columns={"id": str(id)})


def _joining_id(data: pd.DataFrame | None, tables: Mapping[str, pd.DataFrame]) -> Name | None:
    """The id that the tables share. Without tasks there is none, so results keep the index of the input."""
    if not tables:
        return None
    first = next(iter(tables.values()))
    own = task_roles(first, None).get("id", "id")
    if data is None or own in [*data.columns, *data.index.names]:
        return own
    if "attributes" not in first.attrs:
        return next((name for name in data.columns if name in first.columns and data[name].is_unique), own)
    return first.attrs["id"] if first.attrs.get("id") in data.columns else bookkeeping.likely_id(data) or own


def _given_types(
    study: Study, names: Sequence[Name], types: Mapping[Name, Any] | None, levels: Mapping[Name, Any]
) -> dict[Name, Variable]:
    if types is not None and not hasattr(types, "items"):
        raise DataError("types= maps columns to families, such as {'region': 'nominal'}.")
    wishes = {} if types is None else dict(types.items())
    for option, columns in (("types", wishes), ("levels", levels)):
        if unknown := [name for name in columns if name not in names]:
            raise DataError(
                f"{option}= names {some(unknown)}, which is not among the columns. Check the spelling."
            )
    given = {name: Variable(name, "rating", "its levels were given", "Ordinal") for name in levels}
    given |= {name: given_type(name, wish) for name, wish in wishes.items()}
    study.roles.refuse_misuse(name for name, each in given.items() if each.family)
    return given


def _levels_by_column(study: Study, names: Sequence[Name], levels: Levels) -> Mapping[Name, Sequence[Any]]:
    if levels is None or isinstance(levels, Mapping):
        return dict(levels or {})
    points = listed(levels)
    keys, found = set(map(answer_key, points)), {}
    for name in names:
        if (
            name not in study.roles.reserved
            and len((distinct := study.people.column(name).distinct).values) < 200
        ):
            counts = distinct.counts()
            inside = np.array([answer_key(value) in keys for value in distinct.values], bool) & (counts > 0)
            if inside.sum() > 1 and counts[inside].sum() > 0.75 * counts.sum():
                found[name] = points
    if not found:
        raise DataError(f"No column holds the levels {some(points, 12)}. Check their spelling in levels=.")
    return found


def _refuse_repeated_people(study: Study, types: Sequence[Variable]) -> None:
    """An id that nobody named still shows that rows were duplicated, or are not respondents."""
    ids = [each.name for each in types if each.type == "id"]
    if study.roles.id is None and not any(study.frame[name].dropna().is_unique for name in ids):
        for name in filter(bookkeeping.is_respondent_id, ids):
            values = study.frame[name].dropna()
            raise DataError(
                f"The id {name!r} repeats: {some(values[values.duplicated()].unique())}. Give the data one row a "
                f"respondent or, if each row should count, pass types={{{name!r}: 'ignore'}}."
            )


def _left_out(types: Sequence[Variable]) -> Iterator[str]:
    for kind, message in _LEFT_OUT.items():
        if names := [each.name for each in types if each.type == kind]:
            yield message.format(some(names, 20))


def _numbers_as_codes(table: pd.DataFrame, family: Family, roles: Roles) -> Iterator[str]:
    """Attributes that run 1, 2, 3 ... get one slope, which is wrong if those only number the levels."""
    numeric = [
        name for name in columns_of(family.variables) if name in table and table[name].dtype.kind in "iuf"
    ]
    runs = {
        name: set(table[name].dropna().unique()) - {0} for name in numeric if name not in roles.categorical
    }
    if coded := [
        name for name, seen in runs.items() if len(seen) > 2 and seen == set(range(1, len(seen) + 1))
    ]:
        yield (
            f"The attribute {some(coded, 20)} was taken as a number. "
            "If its values are only codes, list it in categorical=."
        )
