"""Families for the columns that the user gave none."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.columns.describe import refuse_unusable
from bayesseg.columns.infer import infer
from bayesseg.columns.laying_out import lay_out, with_laid_out_types
from bayesseg.columns.number_types import is_overdispersed
from bayesseg.columns.variable import IDLE, LAID_OUT, Variable
from bayesseg.data.study import Study
from bayesseg.families.amount import Amount
from bayesseg.families.categorical import Categorical
from bayesseg.families.contract import Family
from bayesseg.families.gaussian import Gaussian
from bayesseg.families.heaps import zeros_stand_apart
from bayesseg.families.negative_binomial import NegativeBinomial
from bayesseg.families.ordinal import Ordinal
from bayesseg.families.poisson import Poisson
from bayesseg.families.ranking import Ranking

_FAMILIES = {
    family.__name__: family
    for family in (Categorical, Ordinal, Gaussian, Poisson, NegativeBinomial, Amount, Ranking)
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
    "rank": "Ranking",
    # These are modelled through the columns that their layout derives.
    "list": "Categorical",
    "option": "Categorical",
    "place": "Ranking",
}
_TYPE_OF = {
    "Categorical": "nominal",
    "Ordinal": "rating",
    "Gaussian": "metric",
    "Poisson": "count",
    "NegativeBinomial": "count",
    "Amount": "amount",
    "Ranking": "rank",
}
# What a user may write for a column that is to be left out.
_IGNORED = (
    "",
    "ignore",
    "none",
    "id",
    "date",
    "text",
    "weight",
    "metadata",
    "frequency",
    "task",
    "ignored",
    *IDLE,
)


def with_families(study: Study, variables: Sequence[Variable]) -> list[Variable]:
    """The variables, each with the family that models such a column. A battery of counts gets one."""
    variables = [_with_family(study, variable) for variable in variables]
    dispersed = {each.question for each in variables if each.question and each.family == "NegativeBinomial"}
    return [
        replace(each, family="NegativeBinomial")
        if each.family == "Poisson" and each.question in dispersed
        else each
        for each in variables
    ]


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


def named_types(study: Study, names: Sequence[Name]) -> tuple[Study, list[Variable]]:
    """The variables of columns that the user named, and the study with any columns that stand in for some."""
    present = [name for name in names if name in study.people]
    inferred = infer(study, present, named=True)
    study, variables = lay_out(study, inferred.excerpt, with_laid_out_types(inferred))
    variables = with_families(study, variables)
    check_basis(study, variables, [name for name in names if name not in present])
    return study, variables


def check_basis(study: Study, variables: Sequence[Variable], absent: Sequence[Name] = ()) -> None:
    """Refuse to segment on columns that are `absent` or hold no answers. Constant ones are set aside."""
    table = study.people
    with Problems() as problems:
        for name in absent:
            with problems.gather():
                table.column(name)
        refuse_unusable(table, variables, problems)
        if problems:
            for family in families_of(variables):  # so that the other columns' faults are reported too
                with problems.gather():
                    family.learn(study)
    if idle := [variable.name for variable in variables if variable.type in IDLE]:
        table.set_aside(idle)


def given_type(column: Name, wish: object) -> Variable:
    """The user's own choice: a family, its name, a type such as ``"rating"``, or ``"ignore"``."""
    written = str(getattr(wish, "__name__", wish))
    word = "".join(filter(str.isalpha, written)).casefold()
    if word in _IGNORED:
        return Variable(column, "ignored", "set by you", stated=True)
    if word in _FAMILY_OF:
        return Variable(column, word, "set by you", _FAMILY_OF[word], stated=True)
    for family in _FAMILIES:
        if word == family.casefold():
            return Variable(column, _TYPE_OF[family], "set by you", family, stated=True)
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
    by_name = {variable.name: variable for variable in types}
    for family, columns in _grouped([variable for variable in types if variable.name not in ticks]).items():
        if family == "Ordinal":
            stated = {name: points for name, points in (levels or {}).items() if name in columns}
            apart = {name: by_name[name].apart for name in columns if by_name[name].apart}
            families.append(Ordinal(columns, levels=stated or None, styles=styles, apart=apart or ()))
        elif family == "Ranking":
            for question in dict.fromkeys(by_name[name].question for name in columns):
                families.append(Ranking([name for name in columns if by_name[name].question == question]))
        else:
            families.append(_FAMILIES[family](columns))
    return families


def _grouped(types: Sequence[Variable]) -> dict[str, list[Name]]:
    """The columns of each family, by its name."""
    groups: dict[str, list[Name]] = {}
    for variable in types:
        if variable.family is not None and variable.type not in LAID_OUT:
            groups.setdefault(variable.family, []).append(variable.name)
    return groups
