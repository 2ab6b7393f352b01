"""From the tables and all that the user says about them to a study with its codebook."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.columns.codebook_table import Cells, Codebook, read_codebook
from bayesseg.columns.variable import Variable
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study
from bayesseg.selection.codebook.edits import edited_roles
from bayesseg.selection.codebook.notices import whole_table_notices
from bayesseg.selection.codebook.proposal import Wishes, resolve_codebook
from bayesseg.selection.codebook.task_columns import task_columns
from bayesseg.selection.declarations import StatedLevels, StatedTypes, stated_variables
from bayesseg.selection.tables import joining_id

# The notices of reading that a fit would not give again.
_OF_THE_CODEBOOK = ("laid_out", "not_asked", "code_for_not_asked", "repeats_others", "profile_codes_missing")


class CodedStudy(NamedTuple):
    """A `study` of the table `people`, with its `variables`, those that the user `stated`, and the named
    columns that are `absent`.
    """

    study: Study
    people: pd.DataFrame | None
    variables: list[Variable]
    stated: Mapping[Name, Variable]
    absent: list[Name]
    notes: list[Notice]


def read_coded(
    people: pd.DataFrame | None,
    tasks: Mapping[str, pd.DataFrame],
    roles: Roles,
    basis: Sequence[Name] | None,
    *,
    types: StatedTypes,
    levels: StatedLevels,
    codebook: Codebook | None,
    jobs: Mapping[Name, Variable] | None = None,
    target: Name | None = None,
    selecting: bool = False,
) -> CodedStudy:
    """`basis` are the columns that the user named, if any, and `jobs` those with another use, such as covariates."""
    jobs = dict(jobs or {})
    own = [] if people is None else list(people.columns)
    rows = None if codebook is None else read_codebook(codebook, own)
    if rows is not None:
        roles = edited_roles(roles, rows, own)
    roles, notes = _as_declared(roles, people)
    if roles.id is None:
        roles = replace(roles, id=joining_id(people, tasks))
    study = Study.assemble(people, tasks or None, roles, per_person=(*jobs, *(basis or ())))

    if basis is not None:
        roles.refuse_misuse([*basis, *jobs])
    absent = [name for name in basis or () if name not in study.frame]
    names = [name for name in basis or () if name not in absent]
    if basis is None or rows is not None:
        names = list(dict.fromkeys([*own, *names]))
    limits.check(
        len(names), limits.COLUMNS, "Columns to segment on", f"Choose fewer with {keyword('columns')}."
    )
    stated = stated_variables(study, list(dict.fromkeys([*names, *absent, *jobs])), types, levels)
    others = task_columns(study, basis or ()) | _design_columns(roles, basis or ())
    if rows is not None:
        others = {
            name: each
            for name, each in others.items()
            if rows.get(name, {}).get("type", each.type) == each.type
        }
    study, variables = resolve_codebook(
        study, names, Wishes(basis, others | stated | jobs, rows, target, selecting)
    )

    if rows is not None:
        notes += _check_rows(rows, variables)
    if basis is None:
        notes += whole_table_notices(study, variables)
    notes += [note for note in study.notes if note.code in _OF_THE_CODEBOOK]
    return CodedStudy(study, people, variables, stated, absent, notes)


def _as_declared(roles: Roles, people: pd.DataFrame | None) -> tuple[Roles, list[Notice]]:
    """With the weight or the frequency that the file declares, unless the user has given that column a use."""
    notes = []
    for option, declared, how in (
        ("weights", "weight", "Weighted by"),
        ("frequency", "frequency", "Counted by"),
    ):
        name = None if people is None else people.attrs.get(declared)
        if (
            people is not None
            and name in people.columns
            and getattr(roles, option) is None
            and name not in roles.reserved
        ):
            roles = roles.with_column(option, name)
            notes.append(
                Notice(
                    "declared_weight",
                    f"{how} {name!r}, as the file declares.",
                    severity="info",
                    columns=[name],
                )
            )
    return roles, notes


def _design_columns(roles: Roles, named: Sequence[Name]) -> dict[Name, Variable]:
    reason = f"given as {keyword('strata')} or {keyword('clusters')}"
    return {name: Variable(name, "design", reason) for name in roles.design if name not in named}


def _check_rows(rows: Mapping[Name, Cells], variables: Sequence[Variable]) -> list[Notice]:
    """Refuse a codebook whose basis is not in the data, and name the columns that it does not know."""
    present = {variable.name for variable in variables}
    if lacking := [
        name for name, cells in rows.items() if cells.get("role") == "basis" and name not in present
    ]:
        raise DataError(
            f"The codebook segments on {some(lacking)}, which is not in the data. Correct the name, or give it "
            "the role 'ignore'."
        )
    unknown = [
        variable.name for variable in variables if variable.name not in rows and variable.role == "ignore"
    ]
    text = f"Left out, since the codebook has no row for them: {some(unknown, 8)}."
    return [Notice("left_out", text, severity="info", columns=unknown)] if unknown else []
