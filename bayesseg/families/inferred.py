"""Families for the columns that the user gave none."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.columns.codebook import holds_no_answers
from bayesseg.columns.infer import infer_types
from bayesseg.columns.number_types import is_overdispersed
from bayesseg.columns.variable import IDLE, Variable
from bayesseg.data.study import Study
from bayesseg.families.amount import Amount
from bayesseg.families.categorical import Categorical
from bayesseg.families.contract import Family
from bayesseg.families.gaussian import Gaussian
from bayesseg.families.negative_binomial import NegativeBinomial
from bayesseg.families.ordinal import Ordinal
from bayesseg.families.poisson import Poisson

_FAMILIES = {
    family.__name__: family for family in (Categorical, Ordinal, Gaussian, Poisson, NegativeBinomial, Amount)
}
_FAMILY_OF = {
    "binary": "Categorical",
    "nominal": "Categorical",
    "ticks": "Categorical",
    "discrete": "Categorical",
    "rating": "Ordinal",
    "count": "NegativeBinomial",
    "amount": "Amount",
    "metric": "Gaussian",
}
_TYPE_OF = {family: kind for kind, family in _FAMILY_OF.items()} | {
    "Categorical": "nominal",
    "Poisson": "count",
}


def typed_with_families(study: Study, names: Sequence[Name], *, named: bool) -> list[Variable]:
    """Each column's type, and the family that models such a column."""
    variables = []
    for variable in infer_types(study, names, named=named):
        family = _FAMILY_OF.get(variable.type)
        guessed_count = variable.type == "count" and variable.name not in study.roles.types
        if guessed_count and not is_overdispersed(study.people.column(variable.name), study.frequency):
            family = "Poisson"
        variables.append(replace(variable, family=family))
    return variables


def note_families(study: Study, variables: Sequence[Variable]) -> None:
    """Tell the user which families were inferred for the columns that they only named."""
    if groups := _grouped(variables):
        found = "; ".join(f"{family} for {some(columns, 8)}" for family, columns in groups.items())
        text = f"Inferred {found}. bayesseg.column_types gives the reasons; to change one, name its family."
        study.people.note(Notice("inferred_families", text, severity="info"))


def named_types(study: Study, names: Sequence[Name]) -> list[Variable]:
    """The types of columns that the user named. Those that hold no answers are refused."""
    with Problems() as problems:
        present = []
        for name in names:
            with problems.gather():
                present.append(study.people.column(name).name)
        variables = typed_with_families(study, present, named=True)
        unusable = [each for each in variables if each.family is None and each.type not in IDLE]
        for variable in unusable:
            problems.add(holds_no_answers(variable))
        if unusable or len(present) < len(names):
            for family in families_of(variables):  # so that the other columns' faults are reported too
                with problems.gather():
                    family.learn(study)
    if idle := [each.name for each in variables if each.family is None]:
        study.people.set_aside(idle)
    return variables


def given_type(column: Name, wish: object) -> Variable:
    """The user's own choice: a family, its name, a type such as ``"rating"``, or ``"ignore"``."""
    word = "".join(filter(str.isalpha, str(getattr(wish, "__name__", wish)))).casefold()
    if word in ("", "ignore", "none", "id", "date", "text", "weight", "metadata", *IDLE):
        return Variable(column, "ignored", "set by you")
    if word in _FAMILY_OF:
        return Variable(column, word, "set by you", _FAMILY_OF[word])
    for family in _FAMILIES:
        if word == family.casefold():
            return Variable(column, _TYPE_OF[family], "set by you", family)
    raise DataError(
        f"Column {column!r} was given the type {wish!r}. Use one of {', '.join([*_FAMILY_OF, *_FAMILIES])} or ignore."
    )


def families_of(
    types: Sequence[Variable],
    *,
    levels: Mapping[Name, Sequence[Any]] | None = None,
    styles: int | str = 1,
    asked: Name | None = None,
) -> list[Family]:
    """One family for each kind of column. `levels` and `styles` are for ratings, and `asked` for ticks."""
    ticks = [each.name for each in types if each.type == "ticks" and asked is not None]
    families: list[Family] = [Categorical(ticks, asked=asked)] if ticks else []
    for family, columns in _grouped([each for each in types if each.name not in ticks]).items():
        if family == "Ordinal":
            own = {name: points for name, points in (levels or {}).items() if name in columns}
            families.append(Ordinal(columns, levels=own or None, styles=styles))
        else:
            families.append(_FAMILIES[family](columns))
    return families


def _grouped(types: Sequence[Variable]) -> dict[str, list[Name]]:
    groups: dict[str, list[Name]] = {}
    for each in types:
        if each.family is not None:
            groups.setdefault(each.family, []).append(each.name)
    return groups
