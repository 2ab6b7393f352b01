"""Which columns to segment on, and which only to describe the segments by."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from bayesseg.base.arrays import Name
from bayesseg.base.wording import some
from bayesseg.columns.bookkeeping import describes_people, is_fieldwork, likely_id
from bayesseg.columns.excerpt import Excerpt
from bayesseg.columns.questions import SurveyQuestion
from bayesseg.columns.recodes import find_exclusive_boxes, find_recodes, find_totals
from bayesseg.columns.stems import stem_of
from bayesseg.columns.variable import QUANTITIES, Variable

# A question is narrowly filtered if it reaches less than this share of those whom the widest one reaches.
_NARROW = 0.5
# So many measures beside tick sets make a customer base. One or two are a questionnaire's numbers, such as age.
_FEWEST_MEASURES = 3
# Without batteries, measures are the basis if they are at least this share of the answers.
_SHARE_OF_MEASURES = 1 / 3


def proposed_basis(
    excerpt: Excerpt, variables: Sequence[Variable], questions: Sequence[SurveyQuestion], has_tasks: bool
) -> set[Name]:
    """The batteries, or else the measures, or else all answers but the demographics."""
    answers = {variable.name: variable for variable in variables if variable.family}
    batteries = [question for question in questions if question.kind != "choice"]
    items = {name for question in batteries for name in question.columns if name in answers}
    items |= {name for name, variable in answers.items() if variable.type == "list"}
    others = [name for name in answers if name not in items and not _is_background(excerpt, answers[name])]
    in_measures = {name for question in batteries if question.kind == "measures" for name in question.columns}
    measures = [name for name in others if _is_measure(excerpt, answers[name])]
    closed = items - in_measures
    # Columns numbered x1, x2, ... are one list of questions, whatever their types, and no customer base.
    are_numbered = (
        sum(bool(stem and stem.kind == "serial") for stem in map(stem_of, others)) > len(others) / 2
    )

    if has_tasks:
        basis = items
    elif any(question.kind in ("ratings", "ranking", "podium") for question in batteries):
        basis = items | set(measures if len(measures) > len(items) else ())
    elif len(closed) >= max(_FEWEST_MEASURES, len(others) / 2):
        basis = items | set(measures if len(measures) >= _FEWEST_MEASURES else ())
    elif (
        len(items) + len(measures) >= max(2, _SHARE_OF_MEASURES * (len(items) + len(others)))
        and not are_numbered
    ):
        basis = items | set(measures)
    else:
        basis = items | set(others) if len(items) + len(others) >= _FEWEST_MEASURES else set(answers)
    widest = max((answers[name].base or 0 for name in items or basis), default=0)
    return {name for name in basis if not _is_narrow(answers[name], widest)}


def candidates(
    excerpt: Excerpt, variables: Sequence[Variable], questions: Sequence[SurveyQuestion]
) -> set[Name]:
    """The proposed basis, and the single questions that are not demographic."""
    singles = [each for each in variables if each.family and not each.question and each.filter is None]
    others = {variable.name for variable in singles if not _is_background(excerpt, variable)}
    return proposed_basis(excerpt, variables, questions, has_tasks=False) | others


def _is_background(excerpt: Excerpt, variable: Variable) -> bool:
    return describes_people(excerpt.table, variable.name)


def _is_measure(excerpt: Excerpt, variable: Variable) -> bool:
    """A short scale from 0 is as likely a small count as a rating, and unlikely to be codes."""
    if variable.type in (*QUANTITIES, "discrete"):
        return True
    values, _ = excerpt[variable.name].tally
    return variable.type == "rating" and len(values) > 0 and values[0] == 0


def _is_narrow(variable: Variable, widest: int) -> bool:
    """A single measure with many gaps is kept, unless a filter made them."""
    is_filtered = bool(variable.question) or variable.filter is not None
    return is_filtered and (variable.base or 0) < _NARROW * widest


def repetitions(excerpt: Excerpt, variables: Sequence[Variable], basis: Collection[Name]) -> dict[Name, str]:
    """The basis columns that only repeat others, or a record of the fieldwork, each with the reason."""
    types = {
        variable.name: variable.type
        for variable in variables
        if variable.holds_answers and variable.type != "rank"
        if variable.name in basis or is_fieldwork(variable.name)
    }
    if len(types) < 2:
        return {}
    recodes = find_recodes(excerpt, types, [name for name in types if name in basis])
    reasons = {name: f"a recode of {some([source])}" for name, source in recodes.items()}
    numbers = [name for name in types if name in basis and name not in recodes and types[name] in QUANTITIES]
    for name, parts in find_totals(excerpt, numbers):
        reasons[name] = f"follows by addition from {some(parts, 3)}"
    tick_sets: dict[str, list[Name]] = {}
    for each in variables:
        if (
            each.question
            and each.type in ("ticks", "binary")
            and each.name in basis
            and each.name not in reasons
        ):
            tick_sets.setdefault(each.question, []).append(each.name)
    for boxes in tick_sets.values():
        reasons |= dict.fromkeys(find_exclusive_boxes(excerpt, boxes), "ticked only if no other box is")
    return reasons


def with_roles(
    excerpt: Excerpt, variables: Sequence[Variable], basis: Collection[Name]
) -> Iterator[Variable]:
    """Whatever holds answers and is not the `basis` is for profiles. Only one column is the id, and one the weight."""
    table = excerpt.table
    roles = table.roles
    answered = [variable.name for variable in variables if variable.family]
    special = {"id": roles.id, "weight": roles.weights, "frequency": roles.frequency}
    for variable in variables:
        if variable.type in ("weight", "frequency") and special[variable.type] is None:
            special[variable.type] = variable.name
    if roles.id is None:
        special["id"] = likely_id(table.frame, answered)
    role_of = {name: role for role, name in special.items() if name is not None}
    for variable in variables:
        is_described = variable.family or variable.type == "covariate"
        role = role_of.get(variable.name, "profile" if is_described else "ignore")
        is_basis = variable.name in basis and variable.type != "ignored"
        yield replace(variable, role="basis" if is_basis else role)
