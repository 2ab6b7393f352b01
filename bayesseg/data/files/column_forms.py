"""Any column of a DataFrame in a type that every writer takes."""

import pandas as pd

from bayesseg.data.files.cells import code_text


def plain_column(values: pd.Series, *, has_dates: bool, has_periods: bool) -> pd.Series:
    """The column with one type, for a format that has a type for dates and for periods, or lacks it."""
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if isinstance(values.dtype, pd.CategoricalDtype):
        categories = values.cat.categories
        if categories.dtype.kind in "mM":
            return pd.Series(
                categories.array.take(values.cat.codes.to_numpy(), allow_fill=True), values.index
            )
        return _with_text_labels(values) if categories.dtype.kind == "O" else values
    if values.dtype == object:
        values = _one_type(values, has_dates)
    if isinstance(values.dtype, pd.PeriodDtype) and has_periods:
        return values
    if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype) or values.dtype.kind == "c":
        return values.astype("str")
    return values.astype("float32") if values.dtype == "float16" else values


def _with_text_labels(values: pd.Series) -> pd.Series:
    """The categories 1 and "1" become one."""
    positions, labels = pd.Index(map(str, values.cat.categories), dtype="str").factorize()
    codes = pd.api.extensions.take(positions, values.cat.codes.to_numpy(), allow_fill=True, fill_value=-1)
    return pd.Series(pd.Categorical.from_codes(codes, labels, values.cat.ordered), values.index)


def _one_type(values: pd.Series, has_dates: bool) -> pd.Series:
    """Python objects as the type that they all have, or else as text."""
    if has_dates and pd.api.types.infer_dtype(values) == "date":
        try:
            return pd.to_datetime(values)
        except ValueError:  # some have a time zone
            pass
    converted = values.convert_dtypes()
    return values.map(code_text, na_action="ignore").astype("str") if converted.dtype == object else converted
