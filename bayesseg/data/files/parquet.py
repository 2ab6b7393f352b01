"""Parquet files, with the notes that pandas and `write` keep in them."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from bayesseg.base.arrow_types import decimals_as_plain, with_usual_types
from bayesseg.base.limits import COLUMNS, check
from bayesseg.data.exports import export_metadata
from bayesseg.data.files import limits
from bayesseg.data.files.header import refuse_repeated_names
from bayesseg.data.files.notes import annotate
from bayesseg.data.numbers import EXACT_INTEGERS

# pandas keeps a frame's attrs under this key of the file's metadata.
NOTES_KEY = b"PANDAS_ATTRS"
# Parquet keeps categories only if they are text. `write` lists the others under this key.
CATEGORIES_KEY = b"bayesseg categories"
# Without a buffer, Arrow loads each column of a row group whole, and the memory would not be constant.
_BUFFER_BYTES = 2**16


def read_parquet(path: Path, rows: int | None) -> Iterator[pd.DataFrame]:
    """Yield the file as one frame or, given `rows`, in frames of at most that many."""
    with pa.OSFile(str(path)) as source:
        file = pyarrow.parquet.ParquetFile(
            source, pre_buffer=rows is None, buffer_size=_BUFFER_BYTES, page_checksum_verification=True
        )
        schema = file.schema_arrow
        check(len(schema), COLUMNS, "Columns", "Export fewer columns.")
        refuse_repeated_names(schema.names, "The file")
        notes = json.loads((schema.metadata or {}).get(NOTES_KEY, "{}"))
        notes.setdefault("metadata", export_metadata(schema.names))
        dtypes = _lost_categoricals(file)
        if rows is None:
            check(len(schema) * file.metadata.num_rows, limits.CELLS, "Cells", "Read it in chunks.")
            yield annotate(_frame(file.read(), dtypes), **notes)
        else:
            for batch in file.iter_batches(rows):
                yield annotate(_frame(pa.table(batch), dtypes), **notes)


def numeric_categories(frame: pd.DataFrame) -> dict[str, list[float]]:
    """The categories, in their order, of each Categorical of numbers."""
    return {
        str(name): dtype.categories.tolist()
        for name, dtype in frame.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iuf"
    }


def _lost_categoricals(file: pyarrow.parquet.ParquetFile) -> dict[str, pd.CategoricalDtype]:
    """The types of the Categoricals that Arrow reads as plain numbers, whereupon brands 1 to 5 would be a scale."""
    schema = file.schema_arrow
    listed = json.loads((schema.metadata or {}).get(CATEGORIES_KEY, "{}"))
    numbers = {
        field.name for field in schema if pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    }
    dtypes = {}
    for column in (schema.pandas_metadata or {}).get("columns", []):
        name = column.get("field_name")
        if column.get("pandas_type") != "categorical" or name not in numbers:
            continue
        # Every chunk gets the same categories, so the whole column is seen first.
        seen = set()
        for batch in file.iter_batches(columns=[name]):
            seen.update(batch.column(0).drop_null().unique().to_pylist())
        categories = dict.fromkeys([*listed.get(name, []), *sorted(seen)])
        dtypes[name] = pd.CategoricalDtype(list(categories), bool((column["metadata"] or {}).get("ordered")))
    return dtypes


def _frame(table: pa.Table, categoricals: dict[str, pd.CategoricalDtype]) -> pd.DataFrame:
    """Convert a table, with decimals as floats, and as text the ids that floats would round."""
    # pandas records the dtype of an Arrow dictionary under a name that it cannot parse, and so cannot restore.
    columns = (table.schema.pandas_metadata or {}).get("columns", [])
    has_dictionary = any(str(column["numpy_type"]).startswith("dictionary<") for column in columns)
    frame = with_usual_types(table.to_pandas(date_as_object=False, ignore_metadata=has_dictionary))
    frame = frame.drop(columns="__index_level_0__", errors="ignore")
    frame.attrs = {}
    # A named index is data, usually the id. An unnamed one is left over from filtering.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    frame = frame.rename(columns=str)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name not in frame:
            continue
        if name in categoricals:
            labels = pa.array(categoricals[name].categories.tolist(), column.type)
            codes = pc.index_in(column, labels).fill_null(-1).to_numpy()
            frame[name] = pd.Categorical.from_codes(codes, dtype=categoricals[name])
        if pa.types.is_decimal(column.type):
            frame[name] = decimals_as_plain(column).to_pandas().array
        became_floats = pa.types.is_integer(column.type) and frame[name].dtype == float  # for its gaps
        if became_floats and frame[name].abs().max() >= EXACT_INTEGERS:
            frame[name] = pd.array(column.cast(pa.string()), dtype="str")
    return frame
