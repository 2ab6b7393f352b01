"""Specifications, such as a `LatentClass` or a family, as the Python that makes them.

The code expects ``import bayesseg as bs``. Options that are at their defaults are left out.
"""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np

from bayesseg.families.contract import Family


def call(specification: Any) -> str:
    """On one line: ``bs.Ordinal(['q1', 'q2'], styles=2)``."""
    arguments = [prefix + literal(value) for prefix, value in _arguments(specification)]
    return f"bs.{type(specification).__name__}({', '.join(arguments)})"


def long_call(specification: Any) -> str:
    """The same as `call`, with a line for each argument and for each family."""
    lines = []
    for prefix, value in _arguments(specification):
        if isinstance(value, list) and any(isinstance(item, Family) for item in value):
            lines += [f"    {prefix}[", *(f"        {literal(item)}," for item in value), "    ],"]
        else:
            lines.append(f"    {prefix}{literal(value)},")
    return "\n".join([f"bs.{type(specification).__name__}(", *lines, ")"])


def keywords(specification: Any, names: Collection[str]) -> list[str]:
    """Those of the options in `names` that are set, each as ``"id='respondent'"``, to pass to another call."""
    return [f"{name}={literal(value)}" for name, value in _options(specification).items() if name in names]


def literal(value: Any) -> str:
    """A name, a number, a specification, or a container of them."""
    if is_dataclass(value):
        return call(value)
    if isinstance(value, Mapping):
        entries = [f"{literal(key)}: {literal(_as_list(entry))}" for key, entry in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        comma = "," if len(value) == 1 else ""
        return f"({', '.join(map(literal, value))}{comma})"
    return repr(value.item() if isinstance(value, np.generic) else value)


def _arguments(specification: Any) -> list[tuple[str, Any]]:
    """Each argument's ``"name="`` and value. Required ones come first, by position, and so have no prefix."""
    options = _options(specification)
    required = [
        field.name
        for field in fields(specification)
        if field.name in options and field.default is MISSING and not field.kw_only
    ]
    by_position = [("", options[name]) for name in required]
    by_name = [(f"{name}=", value) for name, value in options.items() if name not in required]
    return by_position + by_name


def _options(specification: Any) -> dict[str, Any]:
    """The constructor's arguments that are not at their defaults."""
    in_order = sorted(fields(specification), key=lambda field: bool(field.kw_only))
    options = {
        field.name: getattr(specification, field.name)
        for field in in_order
        if field.init and getattr(specification, field.name) != field.default
    }
    return {name: _as_list(value) for name, value in options.items()}


def _as_list(value: Any) -> Any:
    """Specifications freeze the user's lists as tuples. A tuple within one is an interaction, and stays."""
    return list(value) if isinstance(value, tuple) else value
