"""A model with only some of its columns."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.columns.terms import parts_of
from bayesseg.families.contract import ColumnFamily, Family
from bayesseg.latent_class.model import LatentClass

# Response styles cannot be told from opinions in fewer ratings.
_FEWEST_FOR_STYLES = 3


def kept_families(model: LatentClass, names: Collection[Name]) -> list[Family]:
    """Each family with its options and those of its columns that are in `names`. Tasks stay as they are."""
    families = (_narrowed(each, names) if isinstance(each, ColumnFamily) else each for each in model.families)
    return [family for family in families if family is not None]


def _narrowed(family: ColumnFamily, names: Collection[Name]) -> Family | None:
    sets = [tuple(name for name in parts_of(column) if name in names) for column in family.columns]
    if not (columns := [own if len(own) > 1 else own[0] for own in sets if own]):
        return None
    changes: dict[str, Any] = {"columns": columns}
    for option in fields(family):
        if isinstance(by_column := getattr(family, option.name), Mapping):
            changes[option.name] = {name: value for name, value in by_column.items() if name in names}
        elif option.name == "styles" and len(columns) < _FEWEST_FOR_STYLES:
            changes["styles"] = 1
    return replace(family, **changes)
