"""SPSS and Stata files, with their value labels, question texts and declared missing codes."""

import math
import pickle
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from copy import deepcopy
from functools import cached_property, partial
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pandas as pd
import pyreadstat

from bayesseg.base.limits import COLUMNS, check
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.exports import export_metadata
from bayesseg.data.files.notes import annotate, warn
from bayesseg.data.wordings import NO_ANSWER

_SCALE_POINTS = 11  # as on 0 to 10, the longest scale whose ends alone are commonly labelled
# ReadStat finds a block of a compressed file by passing over all before it, so blocks are large.
_BLOCK_CELLS = 4_000_000
_MANY_VALUES = 10_000


def read_labelled(path: Path, encoding: str | None, rows: int | None, peek: bool) -> Iterator[pd.DataFrame]:
    """The whole file or, given `rows`, consecutive blocks of it. To `peek` is to read only so many rows."""
    spss = path.suffix.lower() != ".dta"
    reader: Any = partial(pyreadstat.read_sav if spss else pyreadstat.read_dta, path, encoding=encoding)
    _, meta = reader(metadataonly=True, output_format="dict")
    check(meta.number_columns, COLUMNS, "Columns", "Export fewer columns.")
    if rows is None:
        cells = meta.number_columns * (meta.number_rows or 0)
        check(cells, limits.CELLS, "Cells", "Export fewer columns or rows.")
    size = 0 if rows is None else rows if peek else max(rows, _BLOCK_CELLS // max(meta.number_columns, 1))
    total, done = meta.number_rows, 0
    columns: dict[str, _Column] = {}
    # What a column is depends on all its values, so earlier blocks wait on disk until the last is seen.
    with ExitStack() as stack:
        waiting = None
        while True:
            raw, meta = reader(
                user_missing=spss, dates_as_pandas_datetime=True, row_offset=done, row_limit=size
            )
            columns = columns or {name: _Column(name, meta) for name in raw}
            block = {name: column.take(raw[name]) for name, column in columns.items()}
            done += len(raw)
            if peek or not size or len(raw) < size or done == total:
                break
            waiting = waiting or stack.enter_context(TemporaryFile())
            pickle.dump(block, waiting)
            del raw, block
        notes = _notes(list(columns.values()), meta) | {"weight": _weight(path, meta) if spss else None}
        for each in chain(_read_back(waiting) if waiting else (), [block]):
            frame = pd.DataFrame({name: columns[name].convert(each[name]) for name in each}, copy=False)
            yield annotate(frame, **deepcopy(notes))


def _read_back(file: IO[bytes]) -> Iterator[dict[str, pd.Series]]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


class _Column:
    """One variable. It must `take` every block before it can `convert` any."""

    def __init__(self, name: str, meta: Any) -> None:
        self.name, self.ranges = name, meta.missing_ranges.get(name, [])
        self.is_text = meta.readstat_variable_types[name] == "string"
        self.ordered = meta.variable_measure.get(name) == "ordinal"
        self.labels = {
            code: label.strip()
            for code, label in meta.variable_value_labels.get(name, {}).items()
            if isinstance(code, str) == self.is_text  # Stata labels its missing values .a to .z by letter
            and label.strip()
            and not pd.isna(code)
            and not any(declared["lo"] <= code <= declared["hi"] for declared in self.ranges)
        }
        self.seen: set[Any] = set()
        self.whole, self.date_type = True, None

    def take(self, values: pd.Series) -> pd.Series:
        """Note what the values are, and return them without the declared missing codes."""
        if self.is_text:
            values = values.astype("str").where(values != "")
        elif values.dtype == object and pd.api.types.infer_dtype(values) in ("integer", "floating", "empty"):
            values = values.astype(float)
        if not self.is_text and values.dtype.kind not in "if":
            if self.date_type is None or values.notna().any():
                self.date_type = values.dtype
            return values
        for declared in self.ranges:
            values = values.mask(values.between(declared["lo"], declared["hi"]))
        if self.labels:
            found = values.dropna().unique().tolist()
            # Of a quantity with very many values, only the labelled ones still matter.
            many = not self.is_text and len(self.seen) > _MANY_VALUES + 2 * len(self.labels)
            self.seen.update(self.labels.keys() & found if many else found)
        if not self.is_text:
            numbers = values.to_numpy()
            self.whole &= bool((np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all())
        return values

    @cached_property
    def is_categorical(self) -> bool:
        return bool(self.labels) and (self.is_text or _are_categories(self.seen, self.labels))

    @cached_property
    def levels(self) -> dict[Any, str]:
        if not self.is_categorical:
            return _levels(self.labels, set())
        points = set() if self.is_text else _scale_points(self.seen, self.labels)
        return _levels(self.labels, self.seen | points)

    def convert(self, values: pd.Series) -> Any:
        if self.date_type is not None:
            return values.astype(self.date_type)
        if self.is_categorical:
            positions = pd.Index(list(self.levels)).get_indexer(values)
            return pd.Categorical.from_codes(positions, list(self.levels.values()), ordered=self.ordered)
        return values if self.is_text else values.to_numpy().astype(np.int64 if self.whole else np.float64)


def _notes(columns: list[_Column], meta: Any) -> dict[str, Any]:
    coded = [each for each in columns if each.labels and not each.is_text and each.date_type is None]
    undeclared = [
        f"{each.name}: {code_text(code)} = {label}"
        for each in coded
        for code, label in each.labels.items()
        if not each.is_categorical and code in each.seen and _no_answer(code, each.labels)
    ]
    if undeclared:
        warn(
            f"Codes that the file does not declare missing were kept as numbers: {some(undeclared)}. See missing=."
        )
    return {
        "questions": {name: label for name, label in meta.column_names_to_labels.items() if label},
        "codes": {
            each.name: {label: int(code) if code % 1 == 0 else code for code, label in each.levels.items()}
            for each in coded
        },
        "metadata": export_metadata([each.name for each in columns]),
        "tick_sets": _tick_sets(meta),
    }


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
