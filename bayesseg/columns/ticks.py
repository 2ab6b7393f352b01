"""Tick boxes: when a blank means not ticked."""

from collections.abc import Iterable, Sequence

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Count, Notice
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import is_no, is_yes

_WRITE_ZEROS = "leave theirs blank and write 0 in the other blanks"
# Bounds on the work of finding that a column has more than one answer.
_MOST_SPELLINGS = 20
_PROBE = 1000


def is_unticked(answer: object) -> bool:
    """Whether the answer is one of the ways in which survey software writes an empty box."""
    return is_no(answer_key(answer))


def is_box(table: Table, name: Name, answer: object) -> bool:
    """Whether a column that holds only this `answer` may be a tick box, with its blanks unticked."""
    return not is_unticked(answer) and bool(_left_blank(table, name).any())


def are_ticks(answers: Sequence[object]) -> bool:
    """Whether the boxes with these answers are ticks. A lone label could as well be a constant with gaps."""
    return len(answers) > 1 or any(is_yes(answer_key(answer)) for answer in answers)


def learn_ticks(
    table: Table, names: Iterable[Name], *, asked: bool = False, remedy: str = _WRITE_ZEROS
) -> dict[Name, Levels]:
    """The levels of those columns in which a blank means not ticked. The user is told of them.

    With `asked`, the user has said who saw the boxes. Otherwise `remedy` tells them how to.
    """
    lone = [Levels.learn(table, name) for name in names if _has_one_answer(table, name)]
    boxes = [levels for levels in lone if is_box(table, levels.column, levels.labels[0])]
    if not (asked or are_ticks([box.labels[0] for box in boxes])):
        boxes = [box for box in boxes if table.roles.type_of(box.column) == "ticks"]
    ticks = {box.column: box.as_ticks() for box in boxes}
    if ticks:
        _note_ticks(table, list(ticks), asked, remedy)
    return ticks


def _note_ticks(table: Table, names: list[Name], asked: bool, remedy: str) -> None:
    text = f"A blank means not ticked in column {some(names)}."
    all_blank = 0 if asked else np.all([_left_blank(table, name) for name in names], axis=0).sum()
    # Where a filter says who was asked, the others did tick nothing.
    if all_blank and not all(name in table.roles.filters for name in names):
        advice = f" ticked nothing. If some were not asked, {remedy}."
        table.note(
            Notice("nothing_ticked", f"{text} ", Count(int(all_blank), "respondent"), advice, columns=names)
        )
    else:
        table.note(Notice("blank_is_unticked", text, severity="info", columns=names))


def _has_one_answer(table: Table, name: Name) -> bool:
    """Absent columns and dates have none: whoever reads them reports that, along with other faults."""
    if name not in table or table.column(name).is_temporal:
        return False
    column = table.column(name)
    # Listing the values of a million measurements would take longer than reading them.
    if column.is_numeric and not (
        column.series.hasnans and column.series[:_PROBE].nunique() <= _MOST_SPELLINGS
    ):
        return False
    used = np.flatnonzero(column.distinct.counts(table.fitted))
    return len(used) <= _MOST_SPELLINGS and len({answer_key(column.distinct.values[i]) for i in used}) == 1


def _left_blank(table: Table, name: Name) -> Array:
    return table.column(name).blank & table.has_rows(name)
