"""Writing a labelled SPSS file."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.notes import warn

_RESERVED = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
_NAME_BYTES, _VALUE_LABEL_BYTES, _QUESTION_BYTES = 64, 120, 255


def write_spss(frame: pd.DataFrame, notes: Mapping[Any, Any], path: Path) -> None:
    names = _variable_names(list(frame.columns))
    columns: dict[str, Any] = {}
    value_labels: dict[str, Any] = {}
    questions: dict[str, Any] = {}
    measures, formats, shortened = {}, {}, []
    for column, values in frame.items():
        name = names[str(column)]
        codes = dict(notes.get("codes", {}).get(column, {}))
        measures[name] = "nominal"
        if isinstance(values.dtype, pd.CategoricalDtype):
            measures[name] = "ordinal" if values.cat.ordered else "nominal"
            codes = _category_codes(values.cat.categories, codes)
            values = pd.Series(np.array([*codes.values(), np.nan], dtype=float)[values.cat.codes])
        elif values.dtype.kind == "b":
            codes, values = {"False": 0, "True": 1}, values.astype(float)
        elif values.dtype.kind == "f" or (values.dtype.kind in "iu" and not (values.abs() >= 2**53).any()):
            measures[name], values = "scale", values.astype(float)
        elif values.dtype.kind != "M":
            values = values.astype("str").fillna("")
            longest = max((len(text.encode()) for text in values), default=0)
            check(longest, limits.SPSS_TEXT_BYTES, f"Bytes in a cell of {column!r}", "Write CSV or Parquet.")
        if values.dtype.kind == "f":
            whole = (values.dropna() % 1 == 0).all()
            formats[name] = "F16.0" if whole and values.abs().max() >= 1e7 else "F8.0" if whole else "F12.4"
            if codes:
                value_labels[name] = {code: _cut(label, _VALUE_LABEL_BYTES) for label, code in codes.items()}
                shortened += [label for label in codes if len(label.encode()) > _VALUE_LABEL_BYTES]
        columns[name] = values
        if question := notes.get("questions", {}).get(column, column if name != column else None):
            questions[name] = _cut(question, _QUESTION_BYTES)
    if renamed := [f"{column} to {name}" for column, name in names.items() if name != column]:
        warn(f"Changed the column names that SPSS does not allow: {some(renamed)}.")
    if shortened:
        warn(f"Cut value labels to the {_VALUE_LABEL_BYTES} bytes that SPSS allows: {some(shortened)}.")
    try:
        pyreadstat.write_sav(
            pd.DataFrame(columns),
            path,
            column_labels=questions,
            variable_value_labels=value_labels,
            variable_measure=measures,
            variable_format=formats,
            row_compress=True,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise DataError(f"The table cannot be saved for SPSS ({error}). Write CSV or Parquet.") from error


def _category_codes(categories: pd.Index, known: dict[str, float]) -> dict[str, float]:
    """The file's own codes where they are known, and the next free numbers for other categories."""
    if categories.dtype.kind in "iuf":
        return {str(value): value for value in categories.tolist()}
    free = count(int(max(known.values(), default=0)) + 1)
    return {label: known[label] if label in known else next(free) for label in map(str, categories)}


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _variable_names(columns: list[str]) -> dict[str, str]:
    """Names that SPSS accepts, and that differ in more than their case."""
    wanted = {}
    for column in columns:
        name = re.sub(r"[^\w.@#$]+", "_", column)
        name = name if name[:1].isalpha() and name.lower() not in _RESERVED else f"v_{name}"
        wanted[column] = (
            name if name == column and len(name.encode()) <= _NAME_BYTES else _cut(name, 58).rstrip("._")
        )
    names, taken = {}, set()
    for column in sorted(columns, key=lambda column: wanted[column] != column):  # valid names go first
        numbered = (f"{_cut(wanted[column], 58)}_{n}" if n > 1 else wanted[column] for n in count(1))
        names[column] = next(name for name in numbered if name.lower() not in taken)
        taken.add(names[column].lower())
    return names
