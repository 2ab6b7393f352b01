"""Parquet files, with the notes that pandas and `write` keep in them."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from bayesseg.base.limits import COLUMNS, check
from bayesseg.data.files import limits
from bayesseg.data.files.exports import export_metadata
from bayesseg.data.files.header import refuse_repeats
from bayesseg.data.files.notes import annotate

NOTES_KEY = b"PANDAS_ATTRS"


def read_parquet(path: Path, rows: int | None) -> Iterator[pd.DataFrame]:
    """The file as one frame, or in frames of at most `rows`."""
    with pa.OSFile(str(path)) as source:
        file = pyarrow.parquet.ParquetFile(source, pre_buffer=rows is None, buffer_size=2**16)
        schema = file.schema_arrow
        check(len(schema), COLUMNS, "Columns", "Export fewer columns.")
        refuse_repeats(schema.names, "The file")
        notes = json.loads((schema.metadata or {}).get(NOTES_KEY, "{}"))
        notes.setdefault("metadata", export_metadata(schema.names))
        if rows is None:
            check(len(schema) * file.metadata.num_rows, limits.CELLS, "Cells", "Read it in chunks.")
        for table in [file.read()] if rows is None else map(pa.table, file.iter_batches(rows)):
            yield annotate(_frame(table), **notes)


def _frame(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(date_as_object=False)
    frame.attrs = {}
    # A named index is data, usually the id. An unnamed one is left over from filtering.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name not in frame:
            continue
        if pa.types.is_decimal(column.type):
            frame[name] = (
                column.cast(pa.string())
                .cast(pa.float64() if column.type.scale else pa.string())
                .to_pandas()
                .array
            )
        elif (
            pa.types.is_integer(column.type)
            and frame[name].dtype == float
            and frame[name].abs().max() >= 2**53
        ):
            frame[name] = pd.array(column.cast(pa.string()), dtype="str")  # gaps made floats of long ids
    return frame
