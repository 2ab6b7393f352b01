"""The people that a bridge learns from: customers who were surveyed, or respondents with shared variables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesseg.analysis.features import study_of
from bayesseg.analysis.members import Members
from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice
from bayesseg.base.options import listed
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.columns.variable import Variable, read_variables
from bayesseg.data import ids
from bayesseg.data.roles import Missing, Roles, Types
from bayesseg.data.study import Study
from bayesseg.scoring.bridge.dates import date_columns, with_days
from bayesseg.scoring.bridge.predictors import customer_variables

type Linkage = Name | Sequence[Name] | Mapping[Name, Name]

# Each of the five folds then holds out ten people or, where rows have frequencies, two rows.
_FEWEST_PEOPLE = 50
_FEWEST_ROWS = 10


class _LinkingId(NamedTuple):
    """The names of the id that links the two tables."""

    in_survey: Name
    in_base: Name


@dataclass(frozen=True)
class BridgeUsers:
    """The users, in an order that depends on neither table's, so that those cannot change the folds.

    Attributes
    ----------
    rows : ndarray of int, shape (users,)
        Their positions in the survey.
    values, base : list of ndarray
        For each variable, its values among the users and among all customers.
    dates : tuple
        The columns that hold dates.
    roles : Roles
        How to read a customer table.
    """

    rows: Array
    variables: list[Variable]
    values: list[Array]
    base: list[Array]
    dates: tuple[Name, ...]
    roles: Roles
    notices: list[Notice]

    @classmethod
    def find(
        cls,
        members: Members,
        customers: pd.DataFrame,
        on: Linkage,
        columns: Iterable[Name] | None,
        missing: Missing,
        categorical: Sequence[Name],
        types: Types,
    ) -> Self:
        """From the survey's `members` and the customer table. The options are those of `bridge`."""
        if not len(customers):
            raise DataError("The customer table has no rows. Check the file, and any filter applied to it.")
        link = _linking_id(on, members)
        names = _predictor_names(members, customers, link, on, columns)
        roles = Roles(id=None if link is None else link.in_base, types=types)
        roles.refuse_misuse(names)
        if unknown := [name for name in roles.types if name not in customers.columns]:
            raise DataError(
                f"{keyword('types')} names {some(unknown)}, which is not in the data. Check the spelling."
            )
        dates = date_columns(customers, names)
        study = study_of(with_days(customers, dates), roles, names, missing, categorical)
        named = link is None or columns is not None
        variables = customer_variables(study, names, members.variables, named=named)
        base = read_variables(variables, study.people)

        if link is None:
            rows, values = _respondents(members, variables, dates, study)
        else:
            rows, rows_in_base = _surveyed_customers(members, customers, link, study.notes)
            values = [of_base[rows_in_base] for of_base in base]
        _refuse_too_few(members, rows)
        order = fingerprint([*values, members.posterior[rows, 0].round(5)], len(rows)).argsort(kind="stable")
        return cls(
            rows=rows[order],
            variables=variables,
            values=[of_users[order] for of_users in values],
            base=base,
            dates=dates,
            roles=study.scoring_roles([variable.name for variable in variables], variables),
            notices=study.notes,
        )

    @property
    def n_customers(self) -> int:
        return len(self.base[0])


def _linking_id(on: Linkage, members: Members) -> _LinkingId | None:
    """The id that `on` names; None if it lists shared variables."""
    if isinstance(on, Mapping):
        if len(on) != 1:
            raise DataError(
                "A dict in on= has one entry: the id's name in the survey, and that among the customers."
            )
        return _LinkingId(*next(iter(on.items())))
    names = listed(on)
    if not names:
        raise DataError(
            "on= needs the id column that links the two tables, or a list of the variables they share."
        )
    if isinstance(on, str | int) or names == (members.study.roles.id,):
        return _LinkingId(names[0], names[0])
    return None


def _predictor_names(
    members: Members,
    customers: pd.DataFrame,
    link: _LinkingId | None,
    on: Linkage,
    columns: Iterable[Name] | None,
) -> list[Name]:
    if link is None:
        if columns is not None:
            raise DataError(
                f"With shared variables in on=, those are the columns. Leave out {keyword('columns')}."
            )
        return list(dict.fromkeys(listed(on)))
    if columns is not None:
        return list(dict.fromkeys(listed(columns)))
    skipped = {link.in_base, *members.study.roles.reserved}
    return [name for name in customers.columns if name not in skipped]


def _refuse_too_few(members: Members, rows: Array) -> None:
    people = members.weights[rows].sum() if members.study.roles.weights is None else len(rows)
    if people < _FEWEST_PEOPLE or len(rows) < _FEWEST_ROWS:
        raise DataError(
            f"A bridge needs at least {_FEWEST_PEOPLE} surveyed people to learn from, and there are "
            f"{people:,.0f}. Check the ids, or bridge on shared variables with on=[...]."
        )


def _surveyed_customers(
    members: Members, customers: pd.DataFrame, link: _LinkingId, notices: list[Notice]
) -> tuple[Array, Array]:
    """The surveyed customers' positions in the survey and in the base."""
    _refuse_absent_id(members, customers, link)
    survey = members.frame
    name = link.in_survey
    given = pd.Series(survey[name] if name in survey.columns else survey.index.get_level_values(name))
    has_id = given.notna() & (given.astype("str").str.strip() != "")
    rows = np.flatnonzero(has_id.to_numpy() & (members.weights > 0))
    survey_ids = ids.id_column(given.iloc[rows].to_frame(name), name, "the survey")
    customer_ids = ids.id_column(customers, link.in_base, "the customer table")
    _refuse_repeats(survey_ids, "survey", link)
    _refuse_repeats(customer_ids, "customer table", link)

    rows_in_base = ids.locate(survey_ids, customer_ids)
    matched = rows_in_base >= 0
    if not matched.any():
        raise DataError(
            f"No id of the survey ({some(survey_ids, 3)}) is among the customers ({some(customer_ids, 3)}). "
            "Check that on= is the same id in both, or bridge on shared variables with on=[...]."
        )
    if unmatched := int(np.count_nonzero(members.weights) - matched.sum()):
        text = "Not among the customers, so not learned from: "
        notices.append(Notice("not_among_customers", text, Count(unmatched, "respondent"), "."))
    return rows[matched], rows_in_base[matched]


def _refuse_absent_id(members: Members, customers: pd.DataFrame, link: _LinkingId) -> None:
    if link.in_survey not in [*members.frame.columns, *members.frame.index.names]:
        raise DataError(
            f"The survey has no column {link.in_survey!r}. Pass it with data=, or give the id's two names as "
            f"on={{{members.study.roles.id or 'survey id'!r}: {link.in_base!r}}}."
        )
    if link.in_base not in [*customers.columns, *customers.index.names]:
        raise DataError(
            f"The customer table has no column {link.in_base!r}; it has {some(customers.columns, 8)}. "
            f"Give the id's two names as on={{{link.in_survey!r}: 'its name there'}}."
        )


def _refuse_repeats(id_column: pd.Index, table: str, link: _LinkingId) -> None:
    try:
        ids.refuse_repeats(id_column)
    except DataError:
        repeated = id_column[ids.keys(id_column).duplicated()].unique()
        raise DataError(
            f"The id {id_column.name!r} repeats in the {table}: {some(repeated)}. Give it one row a person. "
            f"If this is a shared variable and no id, put it in a list: on=[{link.in_base!r}]."
        ) from None


def _respondents(
    members: Members, variables: list[Variable], dates: tuple[Name, ...], base: Study
) -> tuple[Array, list[Array]]:
    """All the respondents with a weight, and their shared variables, read as those of the `base` are."""
    names = [variable.name for variable in variables]
    if absent := [name for name in names if name not in members.frame.columns]:
        raise DataError(
            f"The survey has no column {some(absent)}. Give it the customers' name, and pass it with data=."
        )
    missing = {name: base.roles.missing_in(name) for name in names if base.roles.missing_in(name)}
    survey = study_of(with_days(members.frame, dates), members.study.roles, names, missing, ())
    table = replace(survey, scoring=True).people
    try:
        values = read_variables(variables, table)
        for variable in variables:
            if variable.levels is None and not base.roles.trusts(variable.name):
                table.column(variable.name).refuse_sentinels(scale=False)
    except DataError as error:
        raise DataError(
            f"The survey's variables must be coded as the customers' are. In the survey: {error}"
        ) from None
    base.notes.extend(notice.reworded("In the survey: ", *notice.parts) for notice in table.notes)
    rows = np.flatnonzero(members.weights)
    return rows, [of_survey[rows] for of_survey in values]
