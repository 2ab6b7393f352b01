"""A DataFrame as the bytes of an Arrow file, with what Arrow cannot hold set aside as plain values."""

from datetime import datetime
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError

_PLAIN = str | int | float | np.integer | np.floating | np.bool_ | UUID
# What pandas calls the Python objects that Arrow has a type for.
_ARROW_OBJECTS = ("string", "bytes", "boolean", "date", "time", "timedelta", "decimal", "empty")


def pack(frame: pd.DataFrame) -> dict[str, Any]:
    """The parts of a frame's record.

    The index levels come first among the Arrow columns, unless the index is a mere range. Categorical columns,
    and those that mix types, are held as integer codes, with their values under ``"coded"`` by position.
    """
    index = frame.index
    is_range = isinstance(index, pd.RangeIndex)
    levels = [] if is_range else [pd.Series(index.get_level_values(i)) for i in range(index.nlevels)]
    columns: list[pd.Series] = []
    coded: dict[int, dict[str, object]] = {}
    for position, column in enumerate([*levels, *(column for _, column in frame.items())]):
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        if column.dtype == object and pd.api.types.infer_dtype(column) == "datetime":
            column = column.infer_objects()
        if isinstance(column.dtype, pd.CategoricalDtype):
            coded[position] = {"values": _packed(column.cat.categories), "ordered": bool(column.cat.ordered)}
            column = column.cat.codes
        elif _is_mixed(column):
            codes, values = column.map(_plain, na_action="ignore").astype(object).factorize()
            coded[position] = {"values": _packed(values), "ordered": None}
            column = pd.Series(codes)
        columns.append(column.reset_index(drop=True))
    return {
        "arrow": _to_arrow(columns),
        "coded": coded,
        "columns": list(frame.columns),
        "index": list(index.names),
        "range": (index.start, index.stop, index.step) if is_range else None,
        "attrs": {key: frame.attrs[key] for key in ("codes", "questions") if key in frame.attrs},
    }


def unpack(packed: dict[str, Any]) -> pd.DataFrame:
    """The inverse of `pack`."""
    columns = _from_arrow(packed["arrow"])
    for position, coded in packed["coded"].items():
        columns[position] = _decoded(columns[position], coded["values"], coded["ordered"])
    names = list(packed["index"])
    if packed["range"]:
        index = pd.RangeIndex(*packed["range"], name=names[0])
    else:
        levels = columns[: len(names)]
        columns = columns[len(names) :]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index))).set_axis(index.set_names(names))
    frame.columns = pd.Index(packed["columns"], tupleize_cols=False)
    frame.attrs = packed["attrs"]
    return frame


def _decoded(codes: pd.Series, values: tuple[Any, ...] | Array, ordered: bool | None) -> pd.Series:
    """A column from its codes. `ordered` is None for one that mixed types and was no categorical."""
    categories = (
        pd.Index(values, object, tupleize_cols=False)
        if isinstance(values, tuple)
        else pd.Index(_from_arrow(values)[0])
    )
    labelled = pd.Categorical.from_codes(codes, categories.rename(None), bool(ordered))
    return pd.Series(labelled, dtype=object if ordered is None else None)


def _is_mixed(values: pd.Series | pd.Index) -> bool:
    """Whether these are Python objects for which Arrow has no one type."""
    if values.dtype != object:
        return False
    kind = pd.api.types.infer_dtype(values)
    if kind == "date":  # Arrow would drop the time of day from those that have one
        return any(isinstance(value, datetime) for value in values.dropna())
    return kind not in _ARROW_OBJECTS


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value if isinstance(value, _PLAIN) else str(value)


def _packed(values: pd.Index) -> list[object] | Array:
    if _is_mixed(values):
        return [_plain(value) for value in values]
    return _to_arrow([pd.Series(values)])


def _to_arrow(columns: list[pd.Series]) -> Array:
    frame = pd.DataFrame({str(position): column for position, column in enumerate(columns)})
    frame.attrs = {}
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise DataError(
            f"A column or the ids cannot be saved ({error}). Convert them to text or numbers."
        ) from error
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _from_arrow(data: Array) -> list[pd.Series]:
    table = pa.ipc.open_file(pa.py_buffer(data)).read_all()
    table.validate(full=True)
    return [column for _, column in table.to_pandas().items()]
