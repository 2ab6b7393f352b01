"""A DataFrame as the bytes of an Arrow file, with what Arrow cannot hold set aside as plain values."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesseg.base.arrays import Array

_PLAIN = str | int | float | np.integer | np.floating | np.bool_


def pack(frame: pd.DataFrame) -> dict[str, Any]:
    """The index levels come first among the Arrow columns, unless the index is a mere range."""
    index = frame.index
    ranged = isinstance(index, pd.RangeIndex)
    levels = [] if ranged else [pd.Series(index.get_level_values(i)) for i in range(index.nlevels)]
    columns: list[pd.Series] = []
    coded = {}
    for position, column in enumerate([*levels, *(column for _, column in frame.items())]):
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        if isinstance(column.dtype, pd.CategoricalDtype):
            coded[position] = {"values": _values(column.cat.categories), "ordered": bool(column.cat.ordered)}
            column = column.cat.codes
        elif _is_mixed(column):
            codes, values = column.map(_plain, na_action="ignore").astype(object).factorize()
            coded[position], column = {"values": _values(values), "ordered": None}, pd.Series(codes)
        columns.append(column.reset_index(drop=True))
    return {
        "arrow": _to_arrow(columns),
        "coded": coded,
        "columns": list(frame.columns),
        "index": list(index.names),
        "range": (index.start, index.stop, index.step) if ranged else None,
        "attrs": {key: frame.attrs[key] for key in ("codes", "questions") if key in frame.attrs},
    }


def unpack(packed: dict[str, Any]) -> pd.DataFrame:
    columns = _from_arrow(packed["arrow"])
    for position, coded in packed["coded"].items():
        values = coded["values"]
        values = pd.Index(values, object) if isinstance(values, tuple) else pd.Index(_from_arrow(values)[0])
        labelled = pd.Categorical.from_codes(columns[position], values.rename(None), bool(coded["ordered"]))
        columns[position] = pd.Series(labelled, dtype=object if coded["ordered"] is None else None)
    names = list(packed["index"])
    if packed["range"]:
        index = pd.RangeIndex(*packed["range"], name=names[0])
    else:
        levels, columns = columns[: len(names)], columns[len(names) :]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index))).set_axis(index.set_names(names))
    frame.columns = pd.Index(packed["columns"], tupleize_cols=False)
    frame.attrs = packed["attrs"]
    return frame


def _is_mixed(values: pd.Series | pd.Index) -> bool:
    if values.dtype != object:
        return False
    return pd.api.types.infer_dtype(values) not in ("string", "boolean", "date", "time", "decimal", "empty")


def _plain(value: Any) -> Any:
    return value if isinstance(value, _PLAIN) else str(value)


def _values(values: pd.Index) -> Any:
    return [_plain(value) for value in values] if _is_mixed(values) else _to_arrow([pd.Series(values)])


def _to_arrow(columns: list[pd.Series]) -> Array:
    frame = pd.DataFrame({str(position): column for position, column in enumerate(columns)})
    frame.attrs = {}
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _from_arrow(data: Array) -> list[pd.Series]:
    table = pa.ipc.open_file(pa.py_buffer(data)).read_all()
    table.validate(full=True)
    return [column for _, column in table.to_pandas().items()]
