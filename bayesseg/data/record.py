"""The neutral form of whatever can be saved: JSON, with arrays set aside by name."""

import dataclasses
import io
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesseg.data.arrays import Array
from bayesseg.data.errors import DataError


class Saved:
    """A dataclass that can be part of a record.

    Its `kind` and the names of its fields are part of the file format. Fields hold scalars, tuples,
    dicts, numeric arrays, DataFrames and other `Saved` objects. Those with ``init=False`` are left out.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Saved"]]] = {}

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            cls.kind = kind
            Saved.kinds[kind] = cls


def to_record(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON data that refers to the arrays it adds to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [to_record(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"dict": to_record(list(value.items()), arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = f"array_{len(arrays)}"
        arrays[name] = value.ravel()
        return {"array": name, "shape": list(value.shape), "dtype": value.dtype.name}
    if isinstance(value, pd.DataFrame):
        return {"table": to_record(_pack(value), arrays), "columns": to_record(list(value.columns), arrays)}
    if isinstance(value, pd.Index):
        return {"index": to_record(pd.DataFrame(index=value).assign(row=0), arrays)}
    if isinstance(value, Saved) and dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {
            "kind": value.kind,
            "fields": {name: to_record(getattr(value, name), arrays) for name in names},
        }
    raise DataError(f"{value!r} cannot be saved. Use text or numbers for names and labels.")


def from_record(value: Any, arrays: Mapping[str, Array]) -> Any:
    """The inverse of `to_record`. Only `Saved` classes are built, so a record cannot run code."""
    match value:
        case list():
            return tuple(from_record(item, arrays) for item in value)
        case {"dict": items}:
            return dict(from_record(items, arrays))
        case {"array": name, "shape": shape, "dtype": dtype}:
            return np.asarray(arrays[name], dtype).reshape(shape)
        case {"table": packed, "columns": columns}:
            frame = pd.read_parquet(io.BytesIO(from_record(packed, arrays).tobytes()))
            return frame.set_axis(pd.Index(from_record(columns, arrays), tupleize_cols=False), axis=1)
        case {"index": table}:
            return from_record(table, arrays).index
        case {"kind": kind, "fields": fields}:
            return Saved.kinds[kind](**{name: from_record(item, arrays) for name, item in fields.items()})
    return value


def _pack(frame: pd.DataFrame) -> Array:
    """The table as the bytes of a Parquet file. A column that mixes types becomes text."""
    frame = frame.set_axis([f"column {i}" for i in range(frame.shape[1])], axis=1)
    frame = frame.astype({name: "str" for name in frame if _is_mixed(frame[name])})
    if _is_mixed(frame.index) and frame.index.nlevels == 1:
        frame.index = frame.index.astype("str")
    return np.frombuffer(frame.to_parquet(), np.uint8)


def _is_mixed(values: pd.Series | pd.Index) -> bool:
    distinct = values.dtype.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    return pd.api.types.infer_dtype(distinct) in ("mixed", "mixed-integer")
