"""SPSS and Stata files, with their value labels, question texts and declared missing codes."""

import math
import struct
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from bayesseg.data.errors import some
from bayesseg.data.files import limits
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.exports import export_metadata
from bayesseg.data.files.notes import annotate, warn
from bayesseg.data.limits import COLUMNS, check
from bayesseg.data.wordings import NO_ANSWER

_SCALE_POINTS = 11  # as on 0 to 10, the longest scale whose ends alone are commonly labelled


def read_labelled(path: Path, encoding: str | None) -> pd.DataFrame:
    spss = path.suffix.lower() != ".dta"
    reader: Any = pyreadstat.read_sav if spss else pyreadstat.read_dta
    _, meta = reader(path, metadataonly=True, encoding=encoding, output_format="dict")
    check(meta.number_columns, COLUMNS, "Columns", "Export fewer columns.")
    check(
        meta.number_columns * (meta.number_rows or 0), limits.CELLS, "Cells", "Export fewer columns or rows."
    )
    raw, meta = reader(path, user_missing=spss, encoding=encoding, dates_as_pandas_datetime=True)
    columns, codes, undeclared = {}, {}, []
    for name, values in raw.items():
        ranges = meta.missing_ranges.get(name, [])
        is_text = meta.readstat_variable_types[name] == "string"
        if is_text:
            values = values.astype("str").where(values != "")
        elif values.dtype == object and pd.api.types.infer_dtype(values) in ("integer", "floating", "empty"):
            values = values.astype(float)
        if not is_text and values.dtype.kind not in "if":
            columns[name] = values
            continue
        for declared in ranges:
            values = values.mask(values.between(declared["lo"], declared["hi"]))
        labels = {
            code: label.strip()
            for code, label in meta.variable_value_labels.get(name, {}).items()
            if isinstance(code, str) == is_text  # Stata labels its missing values .a to .z by letter
            and label.strip()
            and not pd.isna(code)
            and not any(declared["lo"] <= code <= declared["hi"] for declared in ranges)
        }
        seen = set(values.dropna().unique().tolist()) if labels else set()
        if labels and (is_text or _are_categories(seen, labels)):
            levels = _levels(labels, seen if is_text else seen | _scale_points(seen, labels))
            positions = pd.Index(list(levels)).get_indexer(values)
            ordered = meta.variable_measure.get(name) == "ordinal"
            columns[name] = pd.Categorical.from_codes(positions, list(levels.values()), ordered=ordered)
        else:
            levels = _levels(labels, set())
            columns[name] = values if is_text else _whole_if_possible(values.to_numpy())
            undeclared += [
                (name, code, labels[code]) for code in seen & set(labels) if _no_answer(code, labels)
            ]
        if levels and not is_text:
            codes[name] = {label: int(code) if code % 1 == 0 else code for code, label in levels.items()}
    if undeclared:
        found = (f"{name}: {code_text(code)} = {label}" for name, code, label in undeclared)
        warn(
            f"Codes that the file does not declare missing were kept as numbers: {some(found)}. See missing=."
        )
    return annotate(
        pd.DataFrame(columns, copy=False),
        questions={name: label for name, label in meta.column_names_to_labels.items() if label},
        codes=codes,
        metadata=export_metadata(columns),
        tick_sets=_tick_sets(meta),
        weight=_weight(path, meta) if spss else None,
    )


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
    return values.astype(np.int64 if whole else np.float64)


def _no_answer(code: float, labels: dict[Any, str]) -> bool:
    return bool(NO_ANSWER.search(labels[code]))


def _are_categories(seen: set[float], labels: dict[Any, str]) -> bool:
    """False for a quantity that has labels on a few special values, or on the ends of a long range."""
    bare = seen - set(labels)
    if not bare:
        return True
    answers = [code for code in labels if not _no_answer(code, labels)]
    if len(answers) < 2 or any(code % 1 != 0 for code in bare):
        return False
    if len(seen.intersection(answers)) > max(len(bare), 2):
        return True
    inside = any(min(answers) <= code <= max(answers) for code in seen)
    return inside and max(*bare, *answers) - min(*bare, *answers) < _SCALE_POINTS


def _scale_points(seen: set[float], labels: dict[Any, str]) -> set[float]:
    """The points between the labelled ones of a partly labelled scale, also those that nobody used."""
    answers = sorted(code for code in labels if not _no_answer(code, labels) and code % 1 == 0)
    between = {
        point
        for low, high in pairwise(answers)
        if high - low < _SCALE_POINTS
        for point in range(int(low) + 1, int(high))
    }
    return set(between) if between & (seen - set(labels)) else set()


def _levels(labels: dict[Any, str], others: set[Any]) -> dict[Any, str]:
    """A distinct label for every code, in the order of the codes."""
    levels = {code: labels.get(code) or code_text(code) for code in sorted(others | set(labels))}
    uses = Counter(levels.values())
    return {code: f"{text} ({code_text(code)})" if uses[text] > 1 else text for code, text in levels.items()}


def _tick_sets(meta: Any) -> dict[str, list[str]]:
    names = {name.lower(): name for name in meta.column_names}
    sets = {
        key: [names[member.lower()] for member in entry["variable_list"] if member.lower() in names]
        for key, entry in (meta.mr_sets or {}).items()
        if entry["is_dichotomy"]
    }
    return {key: members for key, members in sets.items() if members}


def _weight(path: Path, meta: Any) -> str | None:
    """The variable of SPSS's WEIGHT BY. pyreadstat omits it; the file's header gives its 8-byte slot."""
    with path.open("rb") as file:
        start = file.read(80)
    layout, _, _, wanted = struct.unpack("<4i" if start[64] else ">4i", start[64:])
    slot = 1
    for name in meta.column_names if layout in (2, 3) else ():
        if meta.readstat_variable_types[name] == "string":
            width = int("".join(filter(str.isdigit, meta.original_variable_types[name] or "")) or 8)
            full = (width - 1) // 252 if width > 255 else 0  # long text is stored in pieces
            slot += 32 * full + math.ceil((width - 252 * full) / 8)
        elif slot == wanted:
            return name
        else:
            slot += 1
    return None
