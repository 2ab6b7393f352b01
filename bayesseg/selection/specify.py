"""From a table or a file, and whatever the user says about it, to a latent-class model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.columns import bookkeeping
from bayesseg.columns.terms import columns_of
from bayesseg.columns.variable import Variable, type_table
from bayesseg.data.roles import Missing, Roles
from bayesseg.data.study import Study
from bayesseg.data.table import TableLike, TaskTables
from bayesseg.families.contract import Family
from bayesseg.families.inferred import families_of, named_types, typed_with_families
from bayesseg.families.inferred_tasks import TASK_OPTIONS
from bayesseg.latent_class.model import LatentClass
from bayesseg.selection.declarations import (
    Declaration,
    Stated,
    StatedLevels,
    StatedTypes,
    declaration,
    read_stated,
)
from bayesseg.selection.tables import joining_id, open_table, open_tables
from bayesseg.selection.task_family import task_families

_HOLDS_NO_ANSWERS = {
    "id": "ids",
    "date": "dates",
    "text": "free text",
    "metadata": "the survey software's metadata",
    "constant": "constant",
    "empty": "empty",
}
_NOT_APPLIED = {
    "weight": "Left out as a survey weight, and not applied: {}. To apply it, name it with weights=. "
    "If it is an answer, give it a family with types=.",
    "frequency": "Left out as a count of respondents, and not applied: {}. To apply it, name it with frequency=.",
}
# Qualtrics ends the names of the columns that hold tasks with these.
_TASK_SUFFIXES = ("_MAXDIFF", "_CBCONJOINT")


def column_types(
    data: TableLike,
    columns: Sequence[Name] | None = None,
    *,
    types: StatedTypes = None,
    levels: StatedLevels = None,
    categorical: Sequence[Name] = (),
    id: Name | None = None,
    weights: Name | None = None,
    frequency: Name | None = None,
    missing: Missing = (),
) -> pd.DataFrame:
    """What each column holds, as `segment` would take it.

    Parameters
    ----------
    data : DataFrame, Arrow table or path
        One row per respondent.
    columns : list of hashable, optional
        By default, all. A column that is named here is left out only on strong evidence.
    types : dict or Series, optional
        Overrides by column, as for `segment`.
    levels : list or dict of lists, optional
        The points of ratings from low to high, as for `segment`.
    categorical : list of hashable
        Columns whose numbers are only codes.
    id, weights, frequency : hashable, optional
        The columns that name the respondents, hold survey weights, and count identical respondents.
    missing : list or dict of lists
        Codes that mean no answer, for all columns or by column.

    Returns
    -------
    pandas.DataFrame
        Indexed by column, with its ``type``, the ``family`` that would model it (blank if it would be left
        out) and the ``reason``. An edited copy of ``family`` can be passed to `segment` as `types`.

    Examples
    --------
    >>> table = bs.column_types(bs.datasets.coffee(200), ["origin_matters", "channel", "spend"])
    >>> table["family"].to_dict()
    {'origin_matters': 'Ordinal', 'channel': 'Categorical', 'spend': 'Amount'}
    """
    roles = Roles(id, weights, frequency, missing, listed(categorical))
    study = Study.assemble(open_table(data), None, roles)
    names = list(study.frame.columns if columns is None else listed(columns))
    variables = read_stated(study, names, types, levels).variables
    unstated = [name for name in names if name not in variables]
    variables |= {each.name: each for each in typed_with_families(study, unstated, named=columns is not None)}
    return type_table([variables[name] for name in names])


class Specified(NamedTuple):
    """A model with the tables to fit it to, each column's type, and what the user should be told."""

    model: LatentClass
    data: pd.DataFrame | None
    tasks: dict[str, pd.DataFrame] | None
    inferred: tuple[Variable, ...]
    notes: tuple[Notice, ...]


def specify(
    data: TableLike | None = None,
    columns: Sequence[Name | Family] | None = None,
    *,
    tasks: TaskTables | None = None,
    types: StatedTypes = None,
    levels: StatedLevels = None,
    covariates: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    id: Name | None = None,
    weights: Name | None = None,
    frequency: Name | None = None,
    strata: Name | None = None,
    clusters: Name | None = None,
    missing: Missing = (),
    asked: Name | None = None,
    styles: int | str = 1,
    prior_strength: float = 1.0,
    **task_options: Any,
) -> Specified:
    """Open the input and write its model. `segment` describes the parameters."""
    if unknown := [name for name in task_options if name not in TASK_OPTIONS]:
        raise TypeError(f"Unknown option {some(unknown)}.")
    task_options = {name: value for name, value in task_options.items() if value is not None}
    given_families = [item for item in listed(columns) if isinstance(item, Family)]
    names = [item for item in listed(columns) if not isinstance(item, Family)]
    covariates = listed(covariates)
    side_columns = [*columns_of(covariates), *listed(asked)]

    people, task_tables = open_tables(data, tasks, id)
    notes: list[Notice] = []
    if weights is None and people is not None and people.attrs.get("weight") in people.columns:
        weights = people.attrs["weight"]
        text = f"Weighted by {weights!r}, as the file declares."
        notes.append(Notice("declared_weight", text, severity="info", columns=[weights]))
    if id is None:
        id = joining_id(people, task_tables)
    roles = Roles(id, weights, frequency, missing, listed(categorical), strata=strata, clusters=clusters)
    study = Study.assemble(people, task_tables or None, roles, per_person=(*side_columns, *names))

    if columns is None and people is not None:
        names = list(people.columns)
    limits.check(len(names), limits.COLUMNS, "Columns to segment on", "Choose fewer with columns=.")
    stated = read_stated(study, list(dict.fromkeys([*names, *side_columns])), types, levels)
    if columns is None:
        inferred, typing_notes = _type_whole_table(study, names, stated, columns_of(covariates), asked)
    else:
        roles.refuse_misuse([*names, *side_columns])
        inferred, typing_notes = _type_named_columns(study, names, stated)

    column_families = families_of(inferred, levels=stated.points, styles=styles, asked=asked)
    families_of_tasks, task_notes = task_families(study, given_families, task_options)
    families = [*given_families, *column_families, *families_of_tasks]
    notes += typing_notes + task_notes
    if not families:
        raise DataError(" ".join(["No column holds answers to segment on.", *notes]))
    model = LatentClass(
        families,
        covariates=covariates,
        categorical=roles.categorical,
        id=study.roles.id,
        weights=weights,
        frequency=frequency,
        strata=strata,
        clusters=clusters,
        missing=roles.missing,
        types=_covariate_types(study, columns_of(covariates), stated),
        prior_strength=prior_strength,
    )
    return Specified(model, people, task_tables or None, inferred, tuple(notes))


def _type_whole_table(
    study: Study, names: Sequence[Name], stated: Stated, covariates: Sequence[Name], asked: Name | None
) -> tuple[tuple[Variable, ...], list[Notice]]:
    """The variables of a table whose columns the user did not choose. Those without answers are left out."""
    design = {name: Variable(name, "design", "given as strata= or clusters=") for name in study.roles.design}
    variables = (
        design
        | stated.variables
        | {name: Variable(name, "covariate", "predicts membership") for name in covariates}
    )
    if asked is not None:
        variables[asked] = Variable(asked, "filter", "says who was asked")
    guessed = typed_with_families(study, [name for name in names if name not in variables], named=False)
    _refuse_repeated_people(study, guessed)
    notes = list(_left_out([variable for variable in guessed if variable.name not in study.roles.reserved]))
    if not study.task_frames and any(str(name).endswith(_TASK_SUFFIXES) for name in names):
        text = "The export holds MaxDiff or conjoint tasks. To segment on them, give the file as tasks=."
        notes.append(Notice("tasks_not_used", text))
    variables |= {variable.name: variable for variable in guessed}
    return tuple(variables[name] for name in names), notes


def _type_named_columns(
    study: Study, names: Sequence[Name], stated: Stated
) -> tuple[tuple[Variable, ...], list[Notice]]:
    """The variables of columns that the user chose. Those without answers are refused."""
    guessed = named_types(study, [name for name in names if name not in stated.variables])
    variables = stated.variables | {variable.name: variable for variable in guessed}
    notes = [note for note in study.notes if note.code == "set_aside"]
    return tuple(variables[name] for name in names), notes


def _covariate_types(study: Study, covariates: Sequence[Name], stated: Stated) -> dict[Name, Declaration]:
    return {
        name: declaration(study.people, name, variable.type, stated.points.get(name))
        for name, variable in stated.variables.items()
        if name in covariates and variable.holds_answers
    }


def _refuse_repeated_people(study: Study, variables: Sequence[Variable]) -> None:
    """An id that nobody named still shows that rows were duplicated, or are not respondents."""
    ids = [variable.name for variable in variables if variable.type == "id"]
    if study.roles.id is not None or any(study.frame[name].dropna().is_unique for name in ids):
        return
    for name in filter(bookkeeping.is_respondent_id, ids):
        values = study.frame[name].dropna()
        raise DataError(
            f"The id {name!r} repeats: {some(values[values.duplicated()].unique())}. Give the data one row a "
            f"respondent or, if each row should count, pass types={{{name!r}: 'ignore'}}."
        )


def _left_out(variables: Sequence[Variable]) -> Iterator[Notice]:
    for kind, what in _HOLDS_NO_ANSWERS.items():
        if names := [variable.name for variable in variables if variable.type == kind]:
            yield Notice(
                "left_out", f"Left out as {what}: {some(names, 20)}.", severity="info", columns=names
            )
    for kind, text in _NOT_APPLIED.items():
        if names := [variable.name for variable in variables if variable.type == kind]:
            yield Notice("weight_not_applied", text.format(some(names, 20)), columns=names)
