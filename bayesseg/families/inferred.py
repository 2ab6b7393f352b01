"""Families for the columns that the user gave none."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.wording import some
from bayesseg.columns.infer import FAMILY_OF, ColumnType, infer_types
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
_TYPE_OF = {family: kind for kind, family in FAMILY_OF.items()} | {
    "Categorical": "nominal",
    "Poisson": "count",
}
_IDLE = ("constant", "empty")


def infer_families(study: Study, names: Sequence[Name]) -> list[Family]:
    """Families for columns that the user named. The study's notes say what was inferred."""
    types = named_types(study, names) if names else []
    if groups := _grouped(types):
        found = "; ".join(f"{family} for {some(columns, 8)}" for family, columns in groups.items())
        study.people.note(
            f"Inferred {found}. bayesseg.column_types gives the reasons; to change one, name its family."
        )
    return families_of(types)


def named_types(study: Study, names: Sequence[Name]) -> list[ColumnType]:
    """The types of columns that the user named. Those that hold no answers are refused."""
    with Problems() as problems:
        present = []
        for name in names:
            with problems.gather():
                present.append(study.people.column(name).name)
        types = infer_types(study, present, named=True)
        unusable = [each for each in types if each.family is None and each.type not in _IDLE]
        for each in unusable:
            problems.add(
                f"Column {each.column!r} seems to hold no answers but {_WHAT[each.type]} ({each.reason}). "
                "Leave it out or, if it does hold answers, give it a family."
            )
        if unusable or len(present) < len(names):
            for family in families_of(types):  # so that the other columns' faults are reported too
                with problems.gather():
                    family.learn(study)
    if idle := [each.column for each in types if each.family is None]:
        study.people.set_aside(idle)
    return types


_WHAT = {"id": "ids", "date": "dates", "text": "free text", "weight": "weights", "metadata": "metadata"}


def given_type(column: Name, wish: Any) -> ColumnType:
    """The user's own choice: a family, its name, a type such as ``"rating"``, or ``"ignore"``."""
    word = "".join(filter(str.isalpha, str(getattr(wish, "__name__", wish)))).casefold()
    if word in ("", "ignore", "none", "id", "date", "text", "weight", "metadata", *_IDLE):
        return ColumnType(column, "ignored", None, "set by you")
    if word in FAMILY_OF:
        return ColumnType(column, word, FAMILY_OF[word], "set by you")
    for family in _FAMILIES:
        if word == family.casefold():
            return ColumnType(column, _TYPE_OF[family], family, "set by you")
    raise DataError(
        f"Column {column!r} was given the type {wish!r}. Use one of {', '.join([*FAMILY_OF, *_FAMILIES])} or ignore."
    )


def families_of(
    types: Sequence[ColumnType],
    *,
    levels: Mapping[Name, Sequence[Any]] | None = None,
    styles: int | str = 1,
    asked: Name | None = None,
) -> list[Family]:
    """One family for each kind of column. `levels` and `styles` are for ratings, and `asked` for ticks."""
    ticks = [each.column for each in types if each.type == "ticks" and asked is not None]
    families: list[Family] = [Categorical(ticks, asked=asked)] if ticks else []
    for family, columns in _grouped([each for each in types if each.column not in ticks]).items():
        if family == "Ordinal":
            own = {name: points for name, points in (levels or {}).items() if name in columns}
            families.append(Ordinal(columns, levels=own or None, styles=styles))
        else:
            families.append(_FAMILIES[family](columns))
    return families


def _grouped(types: Sequence[ColumnType]) -> dict[str, list[Name]]:
    groups: dict[str, list[Name]] = {}
    for each in types:
        if each.family is not None:
            groups.setdefault(each.family, []).append(each.column)
    return groups
