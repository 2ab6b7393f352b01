"""SPSS and Stata files, with their value labels, question texts and declared missing codes."""

import pickle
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

from bayesseg.base.arrays import Array
from bayesseg.base.limits import COLUMNS, check
from bayesseg.base.notice import Count, Notice, issue
from bayesseg.base.wording import some
from bayesseg.data.exports import export_metadata
from bayesseg.data.files import limits
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.date_formats import clock_of
from bayesseg.data.files.notes import annotate
from bayesseg.data.files.spss_weight import are_frequencies, weight_variable
from bayesseg.data.numbers import EXACT_INTEGERS
from bayesseg.data.vocabulary import NO_ANSWER, SCALE_POINTS

# A variable's codes are all numbers or all text, which a type checker cannot follow.
type _Code = Any
type _FileMetadata = pyreadstat.metadata_container

# ReadStat finds a block of a compressed file by passing over all before it, so blocks are large.
_BLOCK_CELLS = 4_000_000
# With this many unlabelled values a variable is a quantity, and further ones need not be remembered.
_MANY_VALUES = 10_000


def read_labelled(path: Path, encoding: str | None, rows: int | None, peek: bool) -> Iterator[pd.DataFrame]:
    """Yield the whole file or, given `rows`, consecutive blocks of it. A `peek` reads only so many rows."""
    is_spss = path.suffix.lower() != ".dta"
    read = partial(pyreadstat.read_sav if is_spss else pyreadstat.read_dta, path, encoding=encoding)
    _, meta = read(metadataonly=True, output_format="dict")
    n_columns = len(meta.column_names)
    check(n_columns, COLUMNS, "Columns", "Export fewer columns.")
    total_rows = meta.number_rows
    if rows is None:
        check(n_columns * (total_rows or 0), limits.CELLS, "Cells", "Export fewer columns or rows.")
        block_rows = 0  # which to pyreadstat means all
    elif peek:
        block_rows = rows
    else:
        block_rows = max(rows, _BLOCK_CELLS // max(n_columns, 1))

    rows_read = 0
    weight = weight_variable(path, meta) if is_spss else None
    variables: dict[str, _LabelledVariable] = {}
    # What a variable is depends on all its values, so earlier blocks wait on disk until the last is seen.
    with ExitStack() as stack:
        waiting = None
        while True:
            raw, meta = read(
                user_missing=is_spss,
                disable_datetime_conversion=True,
                row_offset=rows_read,
                row_limit=block_rows,
            )
            variables = variables or {name: _LabelledVariable(name, meta, name == weight) for name in raw}
            block = {name: variable.observe(raw[name]) for name, variable in variables.items()}
            rows_read += len(raw)
            if peek or not block_rows or len(raw) < block_rows or rows_read == total_rows:
                break
            waiting = waiting or stack.enter_context(TemporaryFile())
            pickle.dump(block, waiting)
            del raw, block

        notes = _notes(list(variables.values()), meta)
        _warn_of_unusable_values(list(variables.values()))
        if weight is not None:
            # A table of patterns is small, so it is judged only where one block holds it all.
            is_small = not waiting and rows_read * n_columns <= _BLOCK_CELLS
            if is_small and are_frequencies(block[weight], pd.DataFrame(block).drop(columns=weight)):
                notes["frequency"] = weight
            else:
                notes["weight"] = weight
        earlier_blocks = _read_back(waiting) if waiting else ()
        for values in chain(earlier_blocks, [block]):
            frame = pd.DataFrame({name: variables[name].convert(values[name]) for name in values}, copy=False)
            yield annotate(frame, **deepcopy(notes))


def _read_back(file: IO[bytes]) -> Iterator[dict[str, pd.Series]]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


class _LabelledVariable:
    """One variable of the file. It must `observe` every block before it can `convert` any."""

    def __init__(self, name: str, meta: _FileMetadata, is_weight: bool) -> None:
        self.name = name
        self.is_weight = is_weight
        self.missing_ranges: list[tuple[_Code, _Code]] = [
            (missing["lo"], missing["hi"])
            for missing in meta.missing_ranges.get(name, [])
            if isinstance(missing, dict)  # as all of SPSS's are, even single codes
        ]
        self.is_text = meta.readstat_variable_types[name] == "string"
        self.is_ordered = meta.variable_measure.get(name) == "ordinal"
        self.clock = None if self.is_text else clock_of(meta.original_variable_types.get(name))
        self.labels: dict[_Code, str] = {
            code: label.strip()
            for code, label in meta.variable_value_labels.get(name, {}).items()
            if label.strip() and self._is_valid(code) and not (self.clock or is_weight)
        }
        self.seen: set[_Code] = set()
        self.is_whole = True
        self.unusable = 0  # impossible dates, or weights that SPSS takes for 0

    def _is_valid(self, code: _Code) -> bool:
        # Stata labels the missing values .a to .z of a numeric variable by letter.
        if isinstance(code, str) != self.is_text or pd.isna(code):
            return False
        return not any(low <= code <= high for low, high in self.missing_ranges)

    @property
    def has_numeric_codes(self) -> bool:
        return bool(self.labels) and not self.is_text

    def observe(self, values: pd.Series) -> pd.Series:
        """Take note of what the values are, and return them without the declared missing codes."""
        if self.is_text:
            values = values.astype("str").where(values != "")
        elif values.dtype == object:
            values = values.astype(float)
        for low, high in self.missing_ranges:
            values = values.mask(values.between(low, high))
        if self.clock:
            times = pd.Series(self.clock.times(values.to_numpy(float)))
            self.unusable += values.count() - times.count()
            return times
        if self.is_weight:
            self.unusable += int((~(values >= 0)).sum())
            values = values.where(values >= 0, 0)
        if self.labels:
            found = values.dropna().unique().tolist()
            is_quantity = not self.is_text and len(self.seen) > _MANY_VALUES + 2 * len(self.labels)
            self.seen.update(self.labels.keys() & found if is_quantity else found)
        if not self.is_text:
            numbers = values.to_numpy()
            self.is_whole &= bool(((np.abs(numbers) < EXACT_INTEGERS) & (numbers == np.round(numbers))).all())
        return values

    @cached_property
    def is_categorical(self) -> bool:
        return bool(self.labels) and (self.is_text or _are_categories(self.seen, self.labels))

    @cached_property
    def levels(self) -> dict[_Code, str]:
        """A distinct label for each category or, of a quantity, for each labelled code."""
        if not self.is_categorical:
            return _distinct_labels(self.labels, set())
        points = set() if self.is_text else _scale_points(self.seen, self.labels)
        return _distinct_labels(self.labels, self.seen | points)

    def convert(self, values: pd.Series) -> pd.Series | pd.Categorical | Array:
        """Give a block's values the type that the whole variable has."""
        if self.is_categorical:
            positions = pd.Index(list(self.levels)).get_indexer(values)
            return pd.Categorical.from_codes(positions, list(self.levels.values()), ordered=self.is_ordered)
        if self.is_text or self.clock:
            return values
        return values.to_numpy().astype(np.int64 if self.is_whole else np.float64)


def _warn_of_unusable_values(variables: list[_LabelledVariable]) -> None:
    dates = {
        variable.name: variable.unusable for variable in variables if variable.clock and variable.unusable
    }
    if dates:
        count = Count(sum(dates.values()), "date")
        parts = ("Read as missing ", count, f" outside the years 1 to 9999, in {some(dates)}.")
        issue([Notice("impossible_dates", *parts, columns=dates)])
    for variable in variables:
        if variable.is_weight and variable.unusable:
            parts = (
                f"The file's weight {variable.name!r} is missing or negative in ",
                Count(variable.unusable, "row"),
                ". As in SPSS, that is a weight of 0: such a row is scored, but not fitted.",
            )
            issue([Notice("missing_weights", *parts, columns=[variable.name])])


def _notes(variables: list[_LabelledVariable], meta: _FileMetadata) -> dict[str, object]:
    codes = {
        variable.name: {
            label: int(code) if code % 1 == 0 else code for code, label in variable.levels.items()
        }
        for variable in variables
        if variable.has_numeric_codes
    }
    questions = {name: label for name, label in meta.column_names_to_labels.items() if label}
    missing = {
        each.name: list(map(list, each.missing_ranges))
        for each in variables
        if each.missing_ranges and not each.is_text
    }
    return {
        **({"missing_ranges": missing} if missing else {}),
        "questions": questions,
        "codes": codes,
        "metadata": export_metadata([variable.name for variable in variables], questions),
        "tick_sets": _tick_sets(meta),
    }


def _answer_codes(labels: dict[float, str]) -> list[float]:
    """Return the labelled codes other than those for no answer."""
    return [code for code, label in labels.items() if not NO_ANSWER.search(label)]


def _are_categories(seen: set[float], labels: dict[float, str]) -> bool:
    """Whether codes are categories, and not a quantity with labels on special values or on a long range's ends."""
    unlabelled = seen - set(labels)
    if not unlabelled:
        return True
    answers = _answer_codes(labels)
    if len(answers) < 2 or any(code % 1 != 0 for code in unlabelled):
        return False
    # Most of the codes in use have labels, and these are more than the two ends of a range.
    if len(seen.intersection(answers)) > max(len(unlabelled), 2):
        return True
    labels_fit_values = any(min(answers) <= code <= max(answers) for code in seen)
    span = max(*unlabelled, *answers) - min(*unlabelled, *answers)
    return labels_fit_values and span < SCALE_POINTS


def _scale_points(seen: set[float], labels: dict[float, str]) -> set[float]:
    """Return the points between the labelled ones of a partly labelled scale, also those that nobody used."""
    answers = sorted(code for code in _answer_codes(labels) if code % 1 == 0)
    between: set[float] = {
        point
        for low, high in pairwise(answers)
        if high - low < SCALE_POINTS
        for point in range(int(low) + 1, int(high))
    }
    is_partly_labelled = bool(between & (seen - set(labels)))
    return between if is_partly_labelled else set()


def _distinct_labels(labels: dict[_Code, str], other_codes: set[_Code]) -> dict[_Code, str]:
    """Return a distinct label for every code, in the order of the codes."""
    texts = {code: labels.get(code) or code_text(code) for code in sorted(other_codes | set(labels))}
    uses = Counter(texts.values())
    return {code: f"{text} ({code_text(code)})" if uses[text] > 1 else text for code, text in texts.items()}


def _tick_sets(meta: _FileMetadata) -> dict[str, list[str]]:
    """Return the multiple-response sets that have a variable for each option."""
    names = {name.lower(): name for name in meta.column_names}  # a set lists them in another case
    sets = {
        key: [names[member.lower()] for member in entry["variable_list"] if member.lower() in names]
        for key, entry in (meta.mr_sets or {}).items()
        if entry["is_dichotomy"]
    }
    return {key: members for key, members in sets.items() if members}
