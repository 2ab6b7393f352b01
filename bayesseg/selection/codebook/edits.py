"""What an edited codebook changes. A cell that says what we would have inferred changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns.codebook_table import NO_CODES, Cells, answers_in, own_names
from bayesseg.columns.variable import Variable
from bayesseg.data.column import answer_key
from bayesseg.data.roles import Roles
from bayesseg.families.inferred import given_type

_OPTION_OF_ROLE = {"id": "id", "weight": "weights", "frequency": "frequency"}


def edited_roles(roles: Roles, rows: Mapping[Name, Cells], columns: Sequence[Name]) -> Roles:
    """The roles with the codebook's id, weight and missing codes. An option that the user gave as well stands."""
    rows = {
        name: cells for name, cells in rows.items() if name in columns or cells.get("role") in _OPTION_OF_ROLE
    }
    for role, option in _OPTION_OF_ROLE.items():
        names = [name for name, cells in rows.items() if cells.get("role") == role]
        if len(names) > 1:
            raise DataError(f"The codebook gives the role {role!r} to {some(names)}. Give it to one column.")
        if names and getattr(roles, option) is None:
            roles = roles.with_column(option, names[0])
    codes: dict[Name, tuple[Any, ...]] = {}
    for name, cells in rows.items():
        apart = set(map(answer_key, answers_in(cells.get("apart", ""))))
        if cells.get("missing") == NO_CODES:
            codes[name] = ()
        elif listed := [
            code for code in answers_in(cells.get("missing", "")) if answer_key(code) not in apart
        ]:
            codes[name] = tuple(listed)
    return roles.also_missing(codes, (), [name for name in columns if name not in roles.reserved])


def retyped(variable: Variable, stated: Variable) -> Variable:
    """The variable with the type that the user `stated`, in its place in the questionnaire."""
    return replace(
        variable,
        type=stated.type,
        family=stated.family,
        reason=stated.reason,
        order=stated.order,
        stated=stated.stated,
    )


def edited(variable: Variable, cells: Cells, columns: Sequence[Name]) -> Variable:
    """The variable as the cells have it, but for its role."""
    name = variable.name
    order = answers_in(cells.get("order", ""))
    type, family = cells.get("type", "").casefold(), cells.get("family", "")
    if type and type != variable.type:
        stated = given_type(name, type)
        is_family_edited = bool(family) and family != variable.family
        variable = retyped(
            variable, given_type(name, family) if is_family_edited and stated.family else stated
        )
    elif family and family != variable.family:
        variable = retyped(variable, given_type(name, family))
    elif order and variable.type not in ("rating", "list", "rank"):
        variable = retyped(variable, given_type(name, "rating"))

    changes: dict[str, Any] = {"order": order if variable.type in ("rating", "list") else ()}
    changes["apart"] = answers_in(cells.get("apart", ""))
    if changes["apart"] and variable.type != "rating":
        raise DataError(
            f"The codebook sets answers apart in column {name!r}, which is no rating. Blank that cell."
        )
    changes |= {heading: cells[heading] for heading in ("question", "label") if heading in cells}
    if "filter" in cells:
        changes["filter"] = _filter_column(name, cells["filter"], columns)
        changes["filter_answers"] = answers_in(cells.get("filter_answers", ""))
    return replace(variable, **changes)


def _filter_column(name: Name, cell: str, columns: Sequence[Name]) -> Name | None:
    if not cell or cell in columns:
        return cell or None
    if cell not in (names := own_names(columns)):
        raise DataError(f"The codebook filters column {name!r} by {cell!r}, which is not in the data.")
    return names[cell]
