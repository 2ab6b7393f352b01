"""Columns that pandas keeps in Arrow's types, turned into its usual ones so that no other code meets them."""

import pandas as pd
import pyarrow as pa


def with_usual_types(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with no `pandas.ArrowDtype` in its columns or its index. Other columns are not copied."""
    positions = [position for position, dtype in enumerate(frame.dtypes) if _is_arrow(dtype)]
    if positions:
        frame = frame.copy(deep=False)
        for position in positions:
            frame.isetitem(position, _usual(frame.iloc[:, position]).array)
    if _is_arrow(frame.index.dtype):
        frame = frame.set_axis(pd.Index(_usual(frame.index.to_series()), name=frame.index.name))
    return frame


def _is_arrow(dtype: object) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    return isinstance(dtype, pd.ArrowDtype)


def _usual(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = pd.Index(_usual(column.cat.categories.to_series()))
        return pd.Series(pd.Categorical.from_codes(column.cat.codes, categories, column.cat.ordered))
    values = pa.chunked_array(pa.array(column.array))
    if pa.types.is_null(values.type):
        values = values.cast(pa.float64())
    elif pa.types.is_decimal(values.type):
        values = decimals_as_plain(values)
    elif values.null_count and (pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)):
        # With gaps, Arrow would make floats of integers, which rounds long ids, and objects of booleans.
        nullable = pd.array(values.drop_null()[:0].to_numpy()).dtype
        return values.to_pandas(types_mapper=lambda _: nullable)
    return values.to_pandas(date_as_object=False)


def decimals_as_plain(decimals: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals as floats or, without decimal places, as text, since that is how databases store long ids."""
    texts = decimals.cast(pa.string())  # a direct cast is off in the last digit
    return texts.cast(pa.float64()) if decimals.type.scale else texts
