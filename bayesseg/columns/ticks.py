"""Tick boxes: the words for ticked and unticked, and when a blank means not ticked."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.wording import counted, some
from bayesseg.columns.levels import NOT_TICKED, Levels
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table

_MARKS = {"1", "x", "yes", "y", "checked", "selected", "ticked"}
_UNTICKED = {"0", "no", "n", "unchecked", "not selected", "not mentioned", "not quoted", "not ticked"}
_WRITE_ZEROS = "leave theirs blank and write 0 in the other blanks"


def is_unticked(answer: Any) -> bool:
    """Whether the answer is one of the ways in which survey software writes an empty box."""
    key = answer_key(answer)
    return key in _UNTICKED or key == NOT_TICKED or key.startswith("no to ")


def is_box(table: Table, name: Name, answer: Any) -> bool:
    """Whether a column that holds only this `answer` may be a tick box, with its blanks unticked."""
    return not is_unticked(answer) and bool(_left_blank(table, name).any())


def are_ticks(answers: Sequence[Any]) -> bool:
    """Whether the boxes with these answers are ticks. A lone label could as well be a constant with gaps."""
    return len(answers) > 1 or any(answer_key(answer) in _MARKS for answer in answers)


def learn_ticks(
    table: Table, names: Iterable[Name], *, asked: bool = False, remedy: str = _WRITE_ZEROS
) -> dict[Name, Levels]:
    """The levels of those columns in which a blank means not ticked. The user is told of them.

    With `asked`, the user has said who saw the boxes. Otherwise `remedy` tells them how to.
    """
    boxes = [Levels.learn(table, name) for name in names if _has_one_answer(table, name)]
    boxes = [box for box in boxes if is_box(table, box.column, box.labels[0])]
    if not (boxes and (asked or are_ticks([box.labels[0] for box in boxes]))):
        return {}
    ticks = {box.column: box.as_ticks() for box in boxes}
    message = f"A blank means not ticked in column {some(ticks)}."
    if not asked and (none := np.all([_left_blank(table, name) for name in ticks], axis=0).sum()):
        message += f" {counted(none, 'respondent')} ticked nothing. If some were not asked, {remedy}."
    table.note(message)
    return ticks


def _has_one_answer(table: Table, name: Name) -> bool:
    """Absent columns and dates have none: whoever reads them reports that, along with other faults."""
    if name not in table or (column := table.column(name)).series.dtype.kind in "mM":
        return False
    # Listing the values of a million measurements would take longer than reading them.
    if column.is_numeric and not (column.series.hasnans and column.series[:1000].nunique() <= 20):
        return False
    used = np.flatnonzero(column.distinct.counts(table.fitted))
    return len(used) <= 20 and len({answer_key(column.distinct.values[i]) for i in used}) == 1


def _left_blank(table: Table, name: Name) -> Array:
    return table.column(name).blank & table.has_rows(name)
