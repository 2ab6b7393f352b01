"""Answers so rare that their label is somebody's own words or number, and what stands in for them in shared files."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.base.limits import FEWEST_PEOPLE
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS, is_no, is_yes


def rare_labels(table: Table, name: Name, labels: Iterable[Any]) -> tuple[Any, ...]:
    """Those that fewer than `FEWEST_PEOPLE` gave, other than what any questionnaire would offer."""
    column = table.column(name)
    if column.is_ordered:
        return ()
    # A row with a frequency is that many people. One with a survey weight is still one.
    people = table.fitted if table.roles.frequency is None else table.weights
    given: dict[str, float] = {}
    for value, count in zip(column.distinct.values, column.distinct.counts(people), strict=True):
        given[answer_key(value)] = given.get(answer_key(value), 0) + count
    wording = answer_key(f"{name} {table.frame.attrs.get('questions', {}).get(name, '')}")
    rare = [label for label in labels if given[answer_key(label)] < FEWEST_PEOPLE]
    return tuple(label for label in rare if not _is_offered(label, wording))


def is_small_code(number: float) -> bool:
    """Whether a number could be a point of any rating, and so is nobody's own."""
    return bool(abs(number) <= SCALE_POINTS and number == np.round(number))


def _is_offered(label: Any, wording: str) -> bool:
    """A small code, a yes or no, or the option that a tick box is named after."""
    if not isinstance(label, str):
        return is_small_code(label)
    key = answer_key(label)
    return is_yes(key) or is_no(key) or wording.endswith(f" {key}")
