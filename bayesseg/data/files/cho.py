"""Sawtooth's ``.cho`` files: for each person a header and extra variables, then tasks and their answers."""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesseg.base.arrays import runs
from bayesseg.base.errors import DataError
from bayesseg.data.files.cells import Cells, choose_kinds, number_in
from bayesseg.data.files.delimited import find_encoding
from bayesseg.data.files.notes import annotate
from bayesseg.data.files.task_layout import TaskTable, as_levels, with_none


class _Words:
    """The file as one run of numbers."""

    def __init__(self, path: Path) -> None:
        self._text = path.read_text(find_encoding(path)).removeprefix("\ufeff")
        self.words = self._text.split()
        positions, distinct = pd.factorize(np.array(self.words, dtype=object))
        self.numbers = np.array([number_in(word) for word in distinct])[positions]

    def refuse(self, at: int, problem: str) -> NoReturn:
        ends = list(accumulate(len(line.split()) for line in self._text.split("\n")))
        line = bisect_right(ends, min(at, len(self.words) - 1)) + 1
        raise DataError(f"Line {line}: {problem}. Correct it there or just above, or export the file again.")

    def whole(self, at: int, what: str, low: int, high: float = 2**31) -> int:
        if at >= len(self.words):
            self.refuse(at, f"the file ends before {what}")
        value = self.numbers.item(at)
        if not (low <= value <= high and value.is_integer()):
            expected = f"{low}" if low == high else f"from {low}" + (f" to {high}" if high < 2**31 else " up")
            self.refuse(at, f"{what} is {self.words[at]!r}, but must be a whole number, {expected}")
        return int(value)


def read_cho(path: Path) -> TaskTable:
    file = _Words(path)
    if not file.words:
        raise DataError("The file is empty. Export it again.")
    extras = file.whole(1, "the number of extra variables", 0, len(file.words))
    width = file.whole(2, "the number of attributes", 1, len(file.words))
    headers, tasks, at = [], [], 0
    while at < len(file.words):
        file.whole(at + 1, "the number of extra variables", extras, extras)
        file.whole(at + 2, "the number of attributes", width, width)
        count = file.whole(at + 3, "the number of tasks", 0)
        none = file.whole(at + 4, "the None flag", 0, 2)
        if none == 2:
            raise DataError(
                "It has dual-response None, which is read only from Sawtooth's CSV exports. Use those."
            )
        headers.append(at)
        at += 5 + extras
        for task in range(1, count + 1):
            concepts = file.whole(at, "the number of concepts", 1)
            file.whole(at + 1, "the depth of preference", 1, 1)
            end = at + 2 + concepts * width
            tasks.append(
                (
                    len(headers) - 1,
                    task,
                    at + 2,
                    concepts,
                    none,
                    file.whole(end, "the choice", 0, concepts + none),
                )
            )
            at = end + 2
        if at > len(file.words):
            file.refuse(at, "the file ends in the middle of a respondent")
    if not tasks:
        raise DataError("It holds no tasks. Export it again.")
    people = _people(file, headers, extras)
    person, task_number, start, sizes, offered, choice = np.array(tasks).T
    of_task = np.repeat(np.arange(len(tasks)), sizes)
    alt = runs(np.zeros_like(sizes), sizes) + 1
    places = (start[of_task] + (alt - 1) * width)[:, None] + np.arange(width)
    levels = file.numbers[places]
    for place in places[~((levels >= 0) & (levels < 2**31) & (levels == np.floor(levels)))][:1]:
        file.whole(place, "a level", 0)
    attributes = as_levels(pd.DataFrame(levels, columns=[f"attribute{j + 1}" for j in range(width)]))
    rows = pd.DataFrame({"id": person[of_task], "task": task_number[of_task], "alt": alt, **attributes})
    rows["chosen"] = (alt == choice[of_task]).astype(np.int64)
    has_none = offered == 1
    rows = with_none(rows, list(attributes), (np.cumsum(sizes) - 1)[has_none], (choice > sizes)[has_none])
    person = rows["id"].to_numpy()
    return TaskTable(rows.assign(id=people["id"].array.take(person)), list(attributes), people, person)


def _people(file: _Words, headers: list[int], extras: int) -> pd.DataFrame:
    offsets = {"id": 0} | {f"extra{j + 1}": 5 + j for j in range(extras)}
    cells = {
        name: Cells(pa.chunked_array([[file.words[at + by] for at in headers]]))
        for name, by in offsets.items()
    }
    kinds = choose_kinds({name: column.traits for name, column in cells.items()}, ".", " ")
    people = pd.DataFrame({name: column.convert(kinds[name])[0] for name, column in cells.items()})
    for at in np.array(headers)[people["id"].duplicated() | people["id"].isna()][:1]:
        file.refuse(at, f"the id {file.words[at]!r} is missing or was used before")
    return annotate(people)
