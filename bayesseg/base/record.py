"""The neutral form of whatever can be saved: JSON, with arrays set aside by name."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar
from uuid import UUID

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.frame_record import pack, unpack
from bayesseg.base.notice import Count, Notice

# Every `Saved` class that has been imported, by its kind. Users' own families land here too.
CLASSES: dict[str, type["Saved"]] = {}


class Saved:
    """A dataclass that can be part of a record: ``class Fit(Saved, kind="fit")``.

    Its `kind` and the names of its fields are part of the file format, while its own name and module are
    not. Fields hold scalars, tuples, dicts, notices, numeric arrays, DataFrames and other `Saved` objects.
    Those with ``init=False`` are left out.
    """

    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            other = CLASSES.get(kind, cls)
            if other.__qualname__ != cls.__qualname__:
                raise TypeError(f"{cls.__name__} and {other.__name__} are both saved as {kind!r}")
            cls._kind = kind
            CLASSES[kind] = cls


def kind_of(saved: Saved) -> str:
    """The name under which an object's class is saved."""
    return saved._kind


def to_record(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON data that refers to the arrays it adds to `arrays`. Shared data is stored once."""
    done: dict[int, tuple[Any, Any]] = {}  # keeps each value alive, so that its id is not used again

    def convert(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, UUID):
            return {"uuid": str(value)}
        if isinstance(value, Notice):
            about = {name: convert(getattr(value, name)) for name in ("severity", "columns", "personal")}
            return {"notice": value.code, "parts": convert(value.parts), **about}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list | range):
            return [convert(item) for item in value]
        if isinstance(value, Mapping):
            return {"dict": convert(list(value.items()))}
        if id(value) not in done:
            done[id(value)] = value, convert_object(value)
        return done[id(value)][1]

    def convert_object(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = f"array_{len(arrays)}"
            arrays[name] = value.ravel()
            return {"array": name, "shape": list(value.shape), "dtype": value.dtype.name}
        if isinstance(value, pd.DataFrame):
            return {"table": {key: convert(part) for key, part in pack(value).items()}}
        if isinstance(value, pd.Index):
            return {"index": convert(pd.DataFrame(index=value))}
        # A subclass with no kind of its own would come back as its parent.
        if isinstance(value, Saved) and dataclasses.is_dataclass(value) and "_kind" in vars(type(value)):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            return {"kind": kind_of(value), "fields": {name: convert(getattr(value, name)) for name in names}}
        raise DataError(f"{value!r} cannot be saved. Use text or numbers for names and labels.")

    return convert(value)


def from_record(record: Any, arrays: Mapping[str, Array]) -> Any:
    """The inverse of `to_record`. Only `Saved` classes are built, so a record cannot run code."""
    tables: dict[str, pd.DataFrame] = {}

    def build(value: Any) -> Any:
        match value:
            case list():
                return tuple(build(item) for item in value)
            case {"float": text}:
                return float(text)
            case {"uuid": text}:
                return UUID(text)
            case {"notice": code, "parts": parts, **about}:
                pieces = (part if isinstance(part, str) else Count(*part) for part in parts)
                return Notice(code, *pieces, **{str(name): build(item) for name, item in about.items()})
            case {"dict": items}:
                return dict(build(items))
            case {"array": name, "shape": shape, "dtype": dtype}:
                return np.asarray(arrays[name], dtype).reshape(shape)
            case {"table": {"arrow": {"array": name}} as parts}:
                if name not in tables:
                    tables[name] = unpack({key: build(part) for key, part in parts.items()})
                return tables[name]
            case {"index": table}:
                return build(table).index
            case {"kind": kind, "fields": fields}:
                return CLASSES[kind](**{name: build(item) for name, item in fields.items()})
            case dict():
                raise ValueError(f"an entry has the keys {list(value)}")
        return value

    return build(record)


def kinds_in(record: Any) -> set[str]:
    """The kinds of every `Saved` object in a record."""
    if isinstance(record, list):
        return set().union(*map(kinds_in, record))
    if not isinstance(record, dict):
        return set()
    kinds = kinds_in(list(record.values()))
    if record.keys() == {"kind", "fields"}:
        kinds.add(str(record["kind"]))
    return kinds
