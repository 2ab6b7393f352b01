"""Sawtooth's ``.cho`` files, which are one run of numbers.

Each respondent has five numbers (the id, how many extra variables, attributes and tasks there are, and
whether None was offered), then the extra variables, then the tasks. Each task has two numbers (how many
concepts, and the depth of preference), then every concept's levels, then the choice and the time it took.
"""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesseg.base.arrays import Array, runs
from bayesseg.base.errors import DataError
from bayesseg.data.files.cells import CellColumn, choose_types
from bayesseg.data.files.dialect import find_encoding
from bayesseg.data.files.notes import annotate
from bayesseg.data.files.tasks.task_table import TaskTable, as_levels, with_none
from bayesseg.data.numbers import number_in

_NUMBERS_BEFORE_EXTRAS = 5
_NUMBERS_BEFORE_LEVELS = 2
_NUMBERS_AFTER_LEVELS = 2
_DUAL_RESPONSE_FLAG = 2
# No count or level reaches this, so a number that does is damage.
_TOO_LARGE = 2**31


class _ChoTask(NamedTuple):
    """One task of one respondent. Its levels start at the word `first_level`."""

    person: int
    number: int
    first_level: int
    concepts: int
    offers_none: int
    choice: int


class _ChoWords:
    """The words of the file, and each as a number or NaN."""

    def __init__(self, path: Path) -> None:
        self._text = path.read_text(find_encoding(path)).removeprefix("\ufeff")
        self.words = self._text.split()
        positions, distinct = pd.factorize(np.array(self.words, dtype=object))
        self.numbers = np.array([number_in(word) for word in distinct])[positions]

    def refuse(self, position: int, problem: str) -> NoReturn:
        """Refuse the file, naming the line of the word at `position`."""
        line_ends = list(accumulate(len(line.split()) for line in self._text.split("\n")))
        line = bisect_right(line_ends, min(position, len(self.words) - 1)) + 1
        raise DataError(f"Line {line}: {problem}. Correct it there or just above, or export the file again.")

    def integer(self, position: int, what: str, low: int, high: int = _TOO_LARGE) -> int:
        """Return the word at `position`, which must be a whole number from `low` to `high`."""
        if position >= len(self.words):
            self.refuse(position, f"the file ends before {what}")
        value = self.numbers.item(position)
        if not (low <= value <= high and value.is_integer()):
            word = self.words[position]
            self.refuse(position, f"{what} is {word!r}, but must be a whole number, {_range_text(low, high)}")
        return int(value)


def _range_text(low: int, high: int) -> str:
    if low == high:
        return str(low)
    return f"from {low} to {high}" if high < _TOO_LARGE else f"from {low} up"


def read_cho(path: Path) -> TaskTable:
    """Read the tasks of a ``.cho`` file, and its respondents with their extra variables."""
    file = _ChoWords(path)
    if not file.words:
        raise DataError("The file is empty. Export it again.")
    n_extras = file.integer(1, "the number of extra variables", 0, len(file.words))
    n_attributes = file.integer(2, "the number of attributes", 1, len(file.words))
    person_starts, tasks = _find_tasks(file, n_extras, n_attributes)
    if not tasks:
        raise DataError("It holds no tasks. Export it again.")
    people = _people(file, person_starts, n_extras)

    # Each of these has one entry a task.
    person, number, first_level, concepts, offers_none, choice = np.array(tasks).T
    task_of_row = np.repeat(np.arange(len(tasks)), concepts)
    alt = runs(np.ones_like(concepts), concepts)
    levels = _levels(file, first_level[task_of_row] + (alt - 1) * n_attributes, n_attributes)
    rows = pd.DataFrame({"id": person[task_of_row], "task": number[task_of_row], "alt": alt, **levels})
    rows["chosen"] = (alt == choice[task_of_row]).astype(np.int64)
    has_none = offers_none == 1
    last_rows = np.cumsum(concepts) - 1
    rows = with_none(rows, list(levels), last_rows[has_none], (choice > concepts)[has_none])
    return TaskTable.of_people(rows, list(levels), people, pd.Index(people["id"]))


def _find_tasks(file: _ChoWords, n_extras: int, n_attributes: int) -> tuple[list[int], list[_ChoTask]]:
    """Walk through the file, and return the position at which each respondent starts, and all tasks."""
    person_starts: list[int] = []
    tasks = []
    position = 0
    while position < len(file.words):
        file.integer(position + 1, "the number of extra variables", n_extras, n_extras)
        file.integer(position + 2, "the number of attributes", n_attributes, n_attributes)
        n_tasks = file.integer(position + 3, "the number of tasks", 0)
        none = file.integer(position + 4, "the None flag", 0, _DUAL_RESPONSE_FLAG)
        if none == _DUAL_RESPONSE_FLAG:
            raise DataError(
                "It has dual-response None, which is read only from Sawtooth's CSV exports. Use those."
            )
        person = len(person_starts)
        person_starts.append(position)
        position += _NUMBERS_BEFORE_EXTRAS + n_extras
        for number in range(1, n_tasks + 1):
            concepts = file.integer(position, "the number of concepts", 1)
            file.integer(position + 1, "the depth of preference", 1, 1)
            first_level = position + _NUMBERS_BEFORE_LEVELS
            position = first_level + concepts * n_attributes
            choice = file.integer(position, "the choice", 0, concepts + none)
            tasks.append(_ChoTask(person, number, first_level, concepts, none, choice))
            position += _NUMBERS_AFTER_LEVELS
        if position > len(file.words):
            file.refuse(position, "the file ends in the middle of a respondent")
    return person_starts, tasks


def _levels(file: _ChoWords, concept_starts: Array, n_attributes: int) -> dict[str, pd.Categorical]:
    """Return each attribute's levels in the concepts that start at these positions."""
    positions = concept_starts[:, None] + np.arange(n_attributes)  # (concepts, attributes)
    levels = file.numbers[positions]
    is_valid = (levels >= 0) & (levels < _TOO_LARGE) & (levels == np.floor(levels))
    if not is_valid.all():
        file.integer(positions[~is_valid][0], "a level", 0)  # which refuses it
    names = [f"attribute{number}" for number in range(1, n_attributes + 1)]
    return as_levels(pd.DataFrame(levels, columns=names))


def _people(file: _ChoWords, person_starts: list[int], n_extras: int) -> pd.DataFrame:
    """Return the ids and extra variables, typed as the columns of any text file are."""
    offsets = {"id": 0} | {f"extra{index + 1}": _NUMBERS_BEFORE_EXTRAS + index for index in range(n_extras)}
    columns = {
        name: CellColumn(pa.chunked_array([[file.words[start + offset] for start in person_starts]]))
        for name, offset in offsets.items()
    }
    types = choose_types(
        {name: column.traits for name, column in columns.items()}, decimal=".", separator=" "
    )
    people = pd.DataFrame({name: column.convert(types[name]).values for name, column in columns.items()})
    is_bad = people["id"].duplicated() | people["id"].isna()
    if is_bad.any():
        start = person_starts[int(is_bad.argmax())]
        file.refuse(start, f"the id {file.words[start]!r} is missing or was used before")
    return annotate(people)
