"""The people that a bridge learns from: customers who were surveyed, or respondents with shared variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.analysis.features import study_of
from bayesseg.analysis.members import Members
from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.wording import counted, some
from bayesseg.columns.codebook import describe
from bayesseg.columns.variable import Variable, read_variables
from bayesseg.data import ids
from bayesseg.data.roles import Missing, Roles
from bayesseg.scoring.bridge.design import date_columns, with_days

_FEWEST = 50


@dataclass(frozen=True)
class Users:
    """`rows` are the users' positions in the survey. `values` and `base` hold one array for each variable."""

    rows: Array
    variables: list[Variable]
    values: list[Array]
    base: list[Array]
    dates: tuple[Name, ...]
    roles: Roles
    notes: list[str]

    @classmethod
    def find(
        cls,
        members: Members,
        customers: pd.DataFrame,
        on: Any,
        columns: Any,
        missing: Missing,
        categorical: Sequence[Name],
    ) -> Self:
        if not len(customers):
            raise DataError("The customer table has no rows. Check the file, and any filter applied to it.")
        link, survey = _link(on, members), members.study.roles
        if link is None:
            if columns is not None:
                raise DataError("With shared variables in on=, those are the columns. Leave out columns=.")
            names, id = list(dict.fromkeys(listed(on))), None
        else:
            id, skipped = link[1], {link[1], survey.id, survey.weights, survey.frequency}
            names = (
                [c for c in customers.columns if c not in skipped]
                if columns is None
                else [*dict.fromkeys(listed(columns))]
            )
        roles, dates = Roles(id=id), date_columns(customers, names)
        roles.refuse_misuse(names)
        study = study_of(with_days(customers, dates), roles, names, missing, categorical)
        learned = describe(study, names, named=link is None or columns is not None)
        if not learned:
            raise DataError("The customer table has no column to predict from. " + " ".join(study.notes))
        # Next year's customers may go beyond today's range, so a short scale of numbers stays a number.
        variables = [
            replace(each, levels=None, ordered=False)
            if each.scores is not None and study.people.column(each.name).is_numeric
            else each
            for each in learned
        ]
        base, notes = read_variables(variables, study.people), study.notes
        if link is None:
            rows, values = _respondents(members, variables, dates, study.roles, notes)
        else:
            rows, places = _surveyed(members, customers, *link, notes)
            values = [own[places] for own in base]
        if (count := members.weights[rows].sum() if survey.weights is None else len(rows)) < _FEWEST or len(
            rows
        ) < 10:
            raise DataError(
                f"A bridge needs at least {_FEWEST} surveyed people to learn from, and there are {count:,.0f}. "
                "Check the ids, or bridge on shared variables with on=[...]."
            )
        # In an order of their own, so that the order of either table cannot change the folds.
        order = fingerprint([*values, members.posterior[rows, 0].round(5)], len(rows)).argsort(kind="stable")
        roles = study.scoring_roles(each.name for each in variables if each.levels is None)
        return cls(rows[order], variables, [own[order] for own in values], base, dates, roles, notes)


def _link(on: Any, members: Members) -> tuple[Name, Name] | None:
    """The id's name in the survey and among the customers; None if `on` lists shared variables."""
    if isinstance(on, Mapping):
        if len(on) != 1:
            raise DataError(
                "A dict in on= has one entry: the id's name in the survey, and that among the customers."
            )
        return next(iter(on.items()))
    if not (names := listed(on)):
        raise DataError(
            "on= needs the id column that links the two tables, or a list of the variables they share."
        )
    if isinstance(on, str | int) or names == (members.study.roles.id,):
        return names[0], names[0]
    return None


def _surveyed(
    members: Members, customers: pd.DataFrame, ours: Name, theirs: Name, notes: list[str]
) -> tuple[Array, Array]:
    """The surveyed customers' positions in the survey and in the base."""
    frame = members.frame
    if ours not in [*frame.columns, *frame.index.names]:
        raise DataError(
            f"The survey has no column {ours!r}. Pass it with data=, or give the id's two names as "
            f"on={{{members.study.roles.id or 'survey id'!r}: {theirs!r}}}."
        )
    if theirs not in [*customers.columns, *customers.index.names]:
        raise DataError(
            f"The customer table has no column {theirs!r}; it has {some(customers.columns, 8)}. Give the id's two "
            f"names as on={{{ours!r}: 'its name there'}}."
        )
    keys = pd.Series(frame[ours] if ours in frame.columns else frame.index.get_level_values(ours))
    rows = np.flatnonzero(
        (keys.notna() & (keys.astype("str").str.strip() != "")).to_numpy() & (members.weights > 0)
    )
    wanted = ids.id_column(keys.iloc[rows].to_frame(ours), ours, "the survey")
    known = ids.id_column(customers, theirs, "the customer table")
    for own in (wanted, known):
        try:
            ids.refuse_repeats(own)
        except DataError:
            raise DataError(
                f"The id {own.name!r} repeats in the {'survey' if own is wanted else 'customer table'}: "
                f"{some(own[ids.keys(own).duplicated()].unique())}. Give it one row a person. If this is a shared "
                f"variable and no id, put it in a list: on=[{theirs!r}]."
            ) from None
    places = ids.locate(wanted, known)
    if (places < 0).all():
        raise DataError(
            f"No id of the survey ({some(wanted, 3)}) is among the customers ({some(known, 3)}). Check that "
            "on= is the same id in both, or bridge on shared variables with on=[...]."
        )
    if unmatched := np.count_nonzero(members.weights) - int((places >= 0).sum()):
        notes.append(f"Not among the customers, so not learned from: {counted(unmatched, 'respondent')}.")
    return rows[places >= 0], places[places >= 0]


def _respondents(
    members: Members, variables: list[Variable], dates: tuple[Name, ...], roles: Roles, notes: list[str]
) -> tuple[Array, list[Array]]:
    """All the respondents, with their shared variables read as the customers' are."""
    names = [variable.name for variable in variables]
    if absent := [name for name in names if name not in members.frame.columns]:
        raise DataError(
            f"The survey has no column {some(absent)}. Give it the customers' name, and pass it with data=."
        )
    codes = {name: own for name in names if (own := roles.missing_in(name))}
    study = study_of(with_days(members.frame, dates), members.study.roles, names, codes, ())
    table = replace(study, scoring=True).people
    try:
        values = read_variables(variables, table)
        for variable in variables:
            if variable.levels is None and not roles.trusts(variable.name):
                table.column(variable.name).refuse_sentinels(scale=False)
    except DataError as error:
        raise DataError(
            f"The survey's variables must be coded as the customers' are. In the survey: {error}"
        ) from None
    notes.extend(f"In the survey: {note}" for note in table.notes)
    rows = np.flatnonzero(members.weights)
    return rows, [own[rows] for own in values]
