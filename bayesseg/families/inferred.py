"""Families for the columns that the user gave none."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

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
from bayesseg.families.heaps import zeros_stand_apart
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
_TYPE_OF = {
    "Categorical": "nominal",
    "Ordinal": "rating",
    "Gaussian": "metric",
    "Poisson": "count",
    "NegativeBinomial": "count",
    "Amount": "amount",
}
# What a user may write for a column that is to be left out.
_IGNORED = ("", "ignore", "none", "id", "date", "text", "weight", "metadata", *IDLE)


def typed_with_families(study: Study, names: Sequence[Name], *, named: bool) -> list[Variable]:
    """Each column's type, and the family that models such a column."""
    return [_with_family(study, variable) for variable in infer_types(study, names, named=named)]


def _with_family(study: Study, variable: Variable) -> Variable:
    name = variable.name
    if variable.type in ("count", "metric") and name not in study.roles.types:
        column = study.people.column(name)
        if variable.type == "count" and not is_overdispersed(column, study.frequency):
            return replace(variable, family="Poisson")
        # Under a normal the zeros would be a segment of their own, whatever the floor under its variance.
        if variable.type == "metric" and _is_zero_inflated(study, name):
            return replace(
                variable, family="Amount", reason=f"{variable.reason}, with a separate heap of zeros"
            )
    return replace(variable, family=_FAMILY_OF.get(variable.type))


def _is_zero_inflated(study: Study, name: Name) -> bool:
    try:
        return zeros_stand_apart(study, name)
    except DataError:  # numbers with faults, which their family reports when it reads them
        return False


def note_families(study: Study, variables: Sequence[Variable]) -> None:
    """Tell the user which families were inferred for the columns that they only named."""
    if groups := _grouped(variables):
        listed = "; ".join(f"{family} for {some(columns, 8)}" for family, columns in groups.items())
        text = f"Inferred {listed}. bayesseg.column_types gives the reasons; to change one, name its family."
        columns = [name for names in groups.values() for name in names]
        study.people.note(Notice("inferred_families", text, severity="info", columns=columns))


def named_types(study: Study, names: Sequence[Name]) -> list[Variable]:
    """The types of columns that the user named. Those that hold no answers are refused."""
    with Problems() as problems:
        present = []
        for name in names:
            with problems.gather():
                present.append(study.people.column(name).name)
        variables = typed_with_families(study, present, named=True)
        unusable = [
            variable for variable in variables if variable.family is None and variable.type not in IDLE
        ]
        for variable in unusable:
            problems.add(holds_no_answers(variable))
        if unusable or len(present) < len(names):
            for family in families_of(variables):  # so that the other columns' faults are reported too
                with problems.gather():
                    family.learn(study)
    if idle := [variable.name for variable in variables if variable.family is None]:
        study.people.set_aside(idle)
    return variables


def given_type(column: Name, wish: object) -> Variable:
    """The user's own choice: a family, its name, a type such as ``"rating"``, or ``"ignore"``."""
    written = str(getattr(wish, "__name__", wish))
    word = "".join(filter(str.isalpha, written)).casefold()
    if word in _IGNORED:
        return Variable(column, "ignored", "set by you")
    if word in _FAMILY_OF:
        return Variable(column, word, "set by you", _FAMILY_OF[word])
    for family in _FAMILIES:
        if word == family.casefold():
            return Variable(column, _TYPE_OF[family], "set by you", family)
    known = ", ".join([*_FAMILY_OF, *_FAMILIES])
    raise DataError(f"Column {column!r} was given the type {wish!r}. Use one of {known} or ignore.")


def families_of(
    types: Sequence[Variable],
    *,
    levels: Mapping[Name, Sequence[Hashable]] | None = None,
    styles: int | str = 1,
    asked: Name | None = None,
) -> list[Family]:
    """One family for each kind of column. `levels` and `styles` are for ratings, and `asked` for ticks."""
    ticks = [variable.name for variable in types if variable.type == "ticks" and asked is not None]
    families: list[Family] = [Categorical(ticks, asked=asked)] if ticks else []
    for family, columns in _grouped([variable for variable in types if variable.name not in ticks]).items():
        if family == "Ordinal":
            stated = {name: points for name, points in (levels or {}).items() if name in columns}
            families.append(Ordinal(columns, levels=stated or None, styles=styles))
        else:
            families.append(_FAMILIES[family](columns))
    return families


def _grouped(types: Sequence[Variable]) -> dict[str, list[Name]]:
    """The columns of each family, by its name."""
    groups: dict[str, list[Name]] = {}
    for variable in types:
        if variable.family is not None:
            groups.setdefault(variable.family, []).append(variable.name)
    return groups
