"""A study's codebook: each column's type, question, filter and role, with whatever the user has stated."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.columns.codebook_table import NO_CODES, Cells
from bayesseg.columns.excerpt import Excerpt
from bayesseg.columns.filters import codes_for_unasked, with_filters
from bayesseg.columns.infer import Inferred, infer, wording_of
from bayesseg.columns.laying_out import lay_out, with_laid_out_types
from bayesseg.columns.rating_scales import Scale, learn_scales
from bayesseg.columns.recodes import find_exclusive_boxes
from bayesseg.columns.stems import short_label
from bayesseg.columns.tick_lists import declared_options
from bayesseg.columns.variable import LAID_OUT, Variable
from bayesseg.data.layout import Filter
from bayesseg.data.missing_codes import UnlistedCodes, find_sentinels
from bayesseg.data.study import Study
from bayesseg.families.inferred import with_families
from bayesseg.selection.codebook.edits import edited, retyped
from bayesseg.selection.codebook.roles import candidates, proposed_basis, repetitions, with_roles


@dataclass(frozen=True)
class Wishes:
    """What the user says of the columns.

    Attributes
    ----------
    basis : list or None
        The columns that were named to segment on.
    stated : mapping
        The variables whose type was given, and those that have another job, such as covariates.
    rows : mapping or None
        The cells of an edited codebook.
    target : hashable or None
        An outcome, which is read as the basis is. Any answer may predict it, demographics included.
    selecting : bool
        Whether a selection of variables follows, which is to choose among the single questions too.
    """

    basis: Sequence[Name] | None
    stated: Mapping[Name, Variable]
    rows: Mapping[Name, Cells] | None
    target: Name | None = None
    selecting: bool = False


def resolve_codebook(study: Study, names: Sequence[Name], wishes: Wishes) -> tuple[Study, list[Variable]]:
    """The study with its layouts, and the variables of the columns `names` and of those that the layouts add."""
    named = wishes.basis is not None and wishes.rows is None
    study, inferred = _inferred(study, names, wishes, named)
    excerpt = inferred.excerpt
    deciding = [variable.name for variable in inferred.variables if variable.holds_answers]
    if named and any(question.kind == "ticks" for question in inferred.questions):
        deciding = [name for name in study.frame.columns if study.frame[name].dtype != object]
    variables = with_filters(excerpt, inferred.variables, inferred.questions, deciding)
    variables = with_families(study, with_laid_out_types(inferred._replace(variables=variables)))
    left_out = {variable.name for variable in variables if not variable.family}

    if wishes.rows is not None:
        columns = list(study.frame.columns)
        variables = [
            edited(each, wishes.rows[each.name], columns) if each.name in wishes.rows else each
            for each in variables
        ]
    variables = [_as_stated(each, wishes.stated.get(each.name)) for each in variables]
    variables = _with_labels_and_bases(study, excerpt, variables)

    if wishes.basis is not None:
        basis = set(wishes.basis)
    elif wishes.target is not None or all(each.stated for each in variables if each.family):
        # With a type for every column, as in an edited list of families, the user has chosen.
        basis = {variable.name for variable in variables if variable.family}
    elif wishes.selecting:
        basis = candidates(excerpt, variables, inferred.questions)
    else:
        basis = proposed_basis(excerpt, variables, inferred.questions, bool(study.task_frames))
        # To give a type to a column that would be left out is to ask for it.
        basis |= {
            each.name
            for each in variables
            if each.family and each.name in left_out and each.name in wishes.stated
        }
    # A selection looks for recodes and totals itself, and reports them with its other findings.
    repeats = {} if wishes.selecting else repetitions(excerpt, variables, basis - {wishes.target})
    variables = list(with_roles(excerpt, variables, basis - repeats.keys()))
    variables = [
        replace(each, reason=repeats[each.name]) if each.name in repeats else each for each in variables
    ]
    if wishes.rows is not None:
        variables = [replace(each, role=_stated_role(each, wishes)) for each in variables]
    if unused := [each.name for each in variables if each.name in repeats and each.role != "basis"]:
        text = f"Not segmented on, since they only repeat other columns: {some(unused, 8)}."
        study.people.note(Notice("repeats_others", text, severity="info", columns=unused))

    study = _without_codes_in_profiles(study, variables)
    variables = [
        replace(each, missing=study.roles.missing_in(each.name)) if each.family else each
        for each in variables
    ]
    used = [each for each in variables if each.role in ("basis", "profile")]
    study, laid_out = lay_out(study, excerpt, used)
    added: dict[Name, list[Variable]] = {}
    for variable in laid_out:
        if variable.name in names:
            source = variable
        else:
            added.setdefault(source.name, []).append(replace(variable, base=source.base))
    return study, [
        new for each in variables for new in (each, *_as_modelled(study, added.get(each.name, [])))
    ]


def _as_modelled(study: Study, derived: Sequence[Variable]) -> list[Variable]:
    """The columns that one layout adds, with their families. "None of these" in a list only describes."""
    variables = with_families(study, derived)
    boxes = [
        variable.name for variable in variables if variable.type == "binary" and variable.role == "basis"
    ]
    exclusive = find_exclusive_boxes(Excerpt.of(study.people), boxes) if boxes else []
    return [replace(each, role="profile") if each.name in exclusive else each for each in variables]


def _inferred(study: Study, names: Sequence[Name], wishes: Wishes, named: bool) -> tuple[Study, Inferred]:
    """The columns are read a second time if a battery turns out to have a code for "not asked"."""
    ignored = {name: each for name, each in wishes.stated.items() if name in names and not each.family}
    inferred = infer(study, [name for name in names if name not in ignored], named=named)
    codes: dict[Name, tuple[Any, ...]] = {}
    notices = []
    for question, code in codes_for_unasked(inferred.excerpt, inferred.questions):
        if not any(
            study.roles.trusts(name) or (name in wishes.stated and wishes.stated[name].order)
            for name in question.columns
        ):
            codes |= dict.fromkeys(question.columns, (code,))
            text = (
                f"Taken as not asked: the answer {code!r} in column {some(question.columns, 3)}, "
                "which people give to all of these or to none."
            )
            notices.append(Notice("code_for_not_asked", text, severity="info", columns=question.columns))
    if codes:
        study = study.also_missing(codes)
        study.notes.extend(notices)
        inferred = infer(study, [name for name in names if name not in ignored], named=named)
    by_name = {variable.name: variable for variable in inferred.variables} | ignored
    return study, inferred._replace(variables=[by_name[name] for name in names])


def _without_codes_in_profiles(study: Study, variables: Sequence[Variable]) -> Study:
    """A code such as 99 in a column that only describes cannot change the segments, so it is blanked unasked."""
    codes = {each.name: _suspected_codes(study, each) for each in variables if each.role == "profile"}
    if not (codes := {name: found for name, found in codes.items() if found}):
        return study
    text = (
        f"Taken as no answer when describing the segments: {some(sorted(set().union(*codes.values())))} in column "
        f"{some(codes)}. If a column has no such codes, say so as in {keyword('missing', {next(iter(codes)): []})}."
    )
    study.people.note(Notice("profile_codes_missing", text, severity="info", columns=codes))
    return study.also_missing(codes)


def _as_stated(variable: Variable, stated: Variable | None) -> Variable:
    """To name the family that models a list of ticks or a single choice does not take it apart."""
    if stated is None or (variable.type in LAID_OUT and stated.family == variable.family):
        return variable
    return retyped(variable, stated)


def _stated_role(variable: Variable, wishes: Wishes) -> str:
    """A column without a row is not used. Options that were given beside the codebook come first."""
    assert wishes.rows is not None
    if variable.name == wishes.target:
        return variable.role
    role = wishes.rows.get(variable.name, {"role": "ignore"}).get("role") or variable.role
    if wishes.basis is not None and "basis" in (role, variable.role):
        return "basis" if variable.name in wishes.basis else "profile"
    has_other_job = variable.name in wishes.stated and not variable.family
    return variable.role if has_other_job else role


def _with_labels_and_bases(study: Study, excerpt: Excerpt, variables: Sequence[Variable]) -> list[Variable]:
    """A question's base is everyone who answered any of its columns, or could have ticked one."""
    table = study.people
    columns: dict[Name, list[Variable]] = {}
    for variable in variables:
        if variable.family:
            columns.setdefault(variable.question or (variable.name,), []).append(variable)
    bases: dict[Name, int] = {}
    for group in columns.values():
        names = [variable.name for variable in group]
        asked = np.zeros(len(table), bool)
        for name in names:
            column = table.column(name)
            is_plain = column.is_numeric and not column.missing
            asked |= column.series.notna().to_numpy() if is_plain else column.distinct.codes >= 0
            if asked.all():
                break
        first = group[0]
        if any(variable.type == "ticks" for variable in group):
            asked[: study.given] = True
        if first.filter is not None and first.type in ("ticks", "binary") and first.question:
            filter = Filter(names, first.filter, answers=first.filter_answers, ticks=excerpt.ticks(names))
            asked &= ~table.unasked_by(filter)
        bases |= dict.fromkeys(names, int(asked.sum()))
    return [
        replace(
            variable,
            label=variable.label or short_label(wording_of(table, variable.name)),
            base=bases.get(variable.name),
        )
        for variable in variables
    ]


def for_editing(study: Study, variables: Sequence[Variable]) -> list[Variable]:
    """The file's own columns, each with its points or options, and with the codes that look like no answer."""
    table = study.people
    variables = [variable for variable in variables if variable.name not in study.roles.derived]
    suspects = {variable.name: _suspected_codes(study, variable) for variable in variables}
    suspects = {name: codes for name, codes in suspects.items() if codes}
    cleaned = study.also_missing(suspects).people if suspects else table

    ratings = [variable for variable in variables if variable.type == "rating"]
    names = [variable.name for variable in ratings]
    points = {variable.name: variable.order for variable in ratings if variable.order}
    try:
        learn_scales(cleaned, names, points)
    except DataError as error:
        # Some codes show only beside the rest of their battery.
        for fault in error.faults or [error]:
            if isinstance(fault, UnlistedCodes):
                suspects |= {name: [*suspects.get(name, ()), *codes] for name, codes in fault.codes.items()}
        cleaned = study.also_missing(suspects).people
    scales: dict[Name, Scale] = {}
    for together in _all_then_each(names, scales):
        with suppress(DataError):  # A fit reports the fault. Here the order stays blank.
            scales |= {scale.column: scale for scale in learn_scales(cleaned, together, points)}
    shown = []
    for variable in variables:
        name = variable.name
        tokens = (
            table.frame.attrs.get("missing_tokens", {}).get(name, ()) if variable.type == "rating" else ()
        )
        order, missing = variable.order, (*variable.missing, *suspects.get(name, ()), *tokens)
        if name in scales:
            order = scales[name].labels
            missing = (
                *missing,
                *(code for code in scales[name].off if code not in variable.apart),
            )
        elif variable.type == "list" and not order:
            _, order = declared_options(table.column(name))
        if study.roles.trusts(name):
            missing = (NO_CODES,)
        shown.append(replace(variable, order=order, missing=tuple(dict.fromkeys(missing))))
    return shown


def _all_then_each(names: list[Name], done: Collection[Name]) -> Iterator[list[Name]]:
    """Ratings are learned together, as in a fit. If one of them is refused, the others are tried alone."""
    yield names
    yield from ([name] for name in names if name not in done)


def _suspected_codes(study: Study, variable: Variable) -> list[Any]:
    if not variable.family or variable.type in LAID_OUT or variable.name in study.roles.categorical:
        return []
    column = study.people.column(variable.name)
    with suppress(DataError):
        if column.is_numeric and not column.trusted:
            return find_sentinels(*column.tally, scale=variable.type not in ("count", "amount"), metric=True)
    return []
