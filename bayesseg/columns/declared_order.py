"""The order that a file or an ordered categorical declares for a column, and which labels lie off that scale.

A declaration beats a guess. A declared point is off the scale only if it stands at an end, and its whole label
means no answer, its code lies beyond a gap, or it is such as "Never used" and cannot continue the wording. Where
nothing is declared, words for no answer anywhere in a label suffice.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.columns.point_labels import is_monotone, numbered, words_in
from bayesseg.data.column import Column, answer_key
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS, is_no_answer, may_be_no_answer, mentions_no_answer
from bayesseg.data.wordings import is_negative, worded_scale

# Any two labels are in alphabetical order or its reverse.
_FEWEST_ALPHABETICAL = 3
# With so many labelled columns, a file that calls every one ordinal was not looked over.
_FEWEST_FOR_DEFAULT = 3
_UNSURE = re.compile(r"(?i)not sure|unsure")
_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")
_NUMBER_OR_WORD = re.compile(rf"{_NUMBER.pattern}|[^\W\d_]+")


class DeclaredOrder(NamedTuple):
    """The points of a column in the order in which they are stored, unused ones included.

    Attributes
    ----------
    points : list
        The labels, without those that are off the scale.
    source : {"declared", "arranged", "alphabet"}
        ``"declared"`` for a file's value labels or an ordered categorical. The others are no declaration, and
        yield to a known wording: ``"arranged"`` for an unordered categorical, whose order may be that of the
        rows, and ``"alphabet"`` for an order that sorting the labels would give.
    codes : dict
        The file's number for each label, if the order is that of the file.
    """

    points: list[Any]
    source: Literal["declared", "arranged", "alphabet"]
    codes: dict[Any, float]


def declared_order(table: Table, column: Column) -> DeclaredOrder | None:
    """The order of the column's value labels or categories; None if it has none."""
    codes = _file_codes(table, column)
    if not (codes or column.is_labelled):
        return None
    spellings = list(codes) or column.distinct.values
    labels = list({answer_key(label): label for label in spellings}.values())
    if not (codes or column.is_ordered):
        if _is_sorted(list(map(str, labels))):
            return None
        return DeclaredOrder(_arranged_points(labels), "arranged", codes)
    if _is_merely_alphabetical(labels):
        return DeclaredOrder(_sorted_points(labels), "alphabet", codes)
    numbers = [codes[label] for label in labels] if codes else None
    return DeclaredOrder(_without_no_answer_ends(labels, numbers), "declared", codes)


def is_declared_ordinal(table: Table, column: Column) -> bool:
    """Whether the column is an ordered categorical because somebody meant it to be.

    That is not so if its order is merely alphabetical, or if it is longer than any usual scale and comes from a
    file that marks every labelled column as ordinal.
    """
    if not column.is_ordered or _is_merely_alphabetical(column.distinct.values):
        return False
    points = sum(not is_no_answer(label) for label in column.distinct.values)
    if points <= SCALE_POINTS or not table.codes_of(column.name):
        return True
    return not _is_ordinal_by_default(table)


def value_labels(table: Table, column: Column) -> list[Any]:
    """The column's distinct values, with the file's label in place of each bare code that has one."""
    codes = table.codes_of(column.name)
    if not codes:
        return column.distinct.values
    label_of = {answer_key(code): label for label, code in codes.items()}
    return [label_of.get(answer_key(value), value) for value in column.distinct.values]


def off_scale(table: Table, column: Column, labels: Sequence[Any]) -> Array:
    """Which of these labels of a column, such as "Don't know", say that there is no rating."""
    suspect = np.array([mentions_no_answer(label) for label in labels], bool)
    if not suspect.any():
        return suspect
    declared = declared_order(table, column)
    points = [] if declared is None else declared.points
    if declared is None or declared.source != "declared":
        points = _numbered_points(value_labels(table, column)) or points
    kept = {answer_key(point) for point in points}
    return suspect & np.array([answer_key(label) not in kept for label in labels], bool)


def _file_codes(table: Table, column: Column) -> dict[Any, float]:
    """The file's labels and any bare numbers, with their codes, ascending. Empty if the column was recoded since."""
    absent = {answer_key(code) for code in column.missing}
    labelled = table.codes_of(column.name).items()
    codes: dict[Any, float] = {label: code for label, code in labelled if answer_key(label) not in absent}
    if not codes:
        return {}
    values = column.distinct.values
    if column.is_numeric:
        has_label = set(codes.values())
        codes |= {value: value for value in values if value not in has_label}
    else:
        used = [values[i] for i in np.flatnonzero(column.distinct.counts())]
        relabelled = not all(value in codes or mentions_no_answer(value) for value in used)
        reordered = column.is_ordered and not _is_sorted([codes[value] for value in values if value in codes])
        if relabelled or reordered:
            return {}
    return dict(sorted(codes.items(), key=lambda entry: entry[1]))


def _numbered_points(labels: Sequence[Any]) -> list[Any]:
    """Labels such as ``1 - Would refuse`` declare their own order. Empty unless every real answer has a number."""
    numbers = {label: parsed.number for label in labels if (parsed := numbered(label))}
    if not all(label in numbers or mentions_no_answer(label) for label in labels):
        return []
    ascending = sorted(numbers, key=numbers.__getitem__)
    return _without_no_answer_ends(ascending, sorted(numbers.values()))


def _arranged_points(labels: list[Any]) -> list[Any]:
    """The labels with no words for no answer, but for a "Not sure" that was placed as the midpoint."""
    midpoint = labels[len(labels) // 2] if len(labels) % 2 else None
    return [
        label
        for label in labels
        if not mentions_no_answer(label) or (label is midpoint and _UNSURE.fullmatch(str(label)))
    ]


def _sorted_points(labels: list[Any]) -> list[Any]:
    """Sorting puts no-answers anywhere. But the order may be meant after all, so doubtful ends are judged as usual."""
    answers = _without_no_answer_ends([label for label in labels if not is_no_answer(label)], None)
    return [
        label
        for i, label in enumerate(answers)
        if i in (0, len(answers) - 1) or not mentions_no_answer(label)
    ]


def _without_no_answer_ends(labels: list[Any], codes: Sequence[float] | None) -> list[Any]:
    """Declared labels, less those at either end that are off the scale. `codes` are their numbers, ascending."""
    first = _count_off_at_end(labels[::-1], None if codes is None else codes[::-1])
    end = len(labels) - _count_off_at_end(labels, codes)
    return labels[first:end]


def _count_off_at_end(labels: list[Any], codes: Sequence[float] | None) -> int:
    """How many of the last labels are off the scale."""
    plain = [i for i, label in enumerate(labels) if not mentions_no_answer(label)]
    words = [words for i in plain if (words := words_in(labels[i]))]

    def is_off(last: int) -> bool:
        if is_no_answer(labels[last]) or (may_be_no_answer(labels[last]) and _cannot_follow(words)):
            return True
        return codes is not None and _is_beyond_gap(codes[: last + 1], plain)

    return len(list(takewhile(is_off, reversed(range(len(labels))))))


def _cannot_follow(words: list[str]) -> bool:
    """Whether a label such as "Never used" cannot be the point after those with these words.

    It can be the point below ``Rarely`` or ``Not very familiar``, and those of a scale in unknown words. It cannot
    lie above ``Always``, nor below ``Very dissatisfied``, nor be the only point with a label.
    """
    if not words:
        return True
    known = worded_scale(words)
    if known is None:
        return False
    return known.index(words[-1]) > known.index(words[0]) or is_negative(words[-1])


def _is_beyond_gap(codes: Sequence[float], plain: list[int]) -> bool:
    """Whether the last code follows a longer step than any between the `plain` labels, as 9 does after 1 to 5."""
    # Scales start at 0 or 1, whatever their next label is.
    if len(plain) < 2 or len(codes) <= plain[-1] + 1 or codes[-1] in (0, 1):
        return False
    steps = np.abs(np.diff(codes))
    return bool(steps[plain[-1] :].max() > steps[plain[0] : plain[-1]].max())


def _is_merely_alphabetical(labels: Sequence[Any]) -> bool:
    """Whether sorting would give this order, and the labels were not lettered or numbered so that it does."""
    if not all(isinstance(label, str) for label in labels):
        return False
    answers = [label for label in labels if not is_no_answer(label)]
    # No-answers are often moved to the end, so they count only where the rest are too few to tell.
    telling = answers if len(answers) >= _FEWEST_ALPHABETICAL else list(labels)
    if len(telling) < _FEWEST_ALPHABETICAL:
        return False
    is_sorted = _is_sorted(telling) or _is_sorted([label.casefold() for label in telling])
    return is_sorted and not _is_enumerated(answers)


def _is_enumerated(labels: Sequence[str]) -> bool:
    """Whether the labels first differ in a lone letter or in a number in order, as ``Grade A`` and ``2nd`` do."""
    tokens = [_NUMBER_OR_WORD.findall(label) for label in labels]
    marks = next((marks for marks in zip(*tokens, strict=False) if len(set(marks)) > 1), None)
    if marks is None or len(set(marks)) < len(marks):
        return False
    if all(map(_NUMBER.fullmatch, marks)):
        return is_monotone([float(mark.replace(",", "")) for mark in marks])
    return all(len(mark) == 1 and mark.isalpha() for mark in marks)


def _is_sorted(values: list[Any]) -> bool:
    return values == sorted(values)


def _is_ordinal_by_default(table: Table) -> bool:
    """Whether every column with value labels is marked as ordinal."""
    labelled = [
        dtype for name, dtype in table.frame.dtypes.items() if dtype == "category" and table.codes_of(name)
    ]
    return len(labelled) >= _FEWEST_FOR_DEFAULT and all(dtype.ordered for dtype in labelled)
