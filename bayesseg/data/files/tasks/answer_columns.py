"""Which columns of a file with one row a respondent hold the answers to a design's tasks."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED
from bayesseg.data.files.tasks.task_table import numbers_of

_PICK = re.compile(r"(?i)best|most|worst|least")
_WORST = re.compile(r"(?i)worst|least|(?<![a-z])w(?![a-z])")
_DUAL_RESPONSE = re.compile(r"(?i)none|dual|buy")


def find_answers(people: pd.DataFrame, names: list[str], sizes: Collection[int], highest: float) -> list[str]:
    """Return the one group of like-named columns that has one of these `sizes` and values up to `highest`.

    The columns come in the order of the tasks, with those of fixed tasks last.
    """
    fitting = {
        tuple(group)
        for group in _like_named(people, names)
        if len(group) in sizes and _could_be_answers(people, group, highest)
    }
    # The random tasks alone are a group too, beside that of the random and the fixed ones.
    fitting -= {
        smaller
        for smaller in fitting
        for larger in fitting
        if set(smaller) < set(larger) and all(map(names_fixed_task, set(larger) - set(smaller)))
    }
    if len(fitting) != 1:
        rivals = f"; they could start at {some(sorted(group[0] for group in fitting))}" if fitting else ""
        raise DataError(
            f"The design needs {' or '.join(map(str, sorted(sizes)))} columns of answers, and it is unclear "
            f"which of {some(names, COLUMNS_LISTED)} they are{rivals}. "
            "List them in the order of the tasks with answers=."
        )
    return sorted(_in_task_order(list(fitting.pop())), key=names_fixed_task)


def names_fixed_task(name: str) -> bool:
    """Whether a column's name says that it answers a fixed task, as Sawtooth's ``CBC_Fixed1`` does."""
    return "fix" in name.lower()


def best_first(names: list[str]) -> list[str]:
    """Return pairs of best and worst, also where the names show that the worst comes first, or all bests do."""
    worst = [name for name in names if _WORST.search(name)]
    best = [name for name in names if name not in worst]
    if len(best) != len(worst):
        return names
    return [name for pair in zip(best, worst, strict=True) for name in pair]


def _like_named(people: pd.DataFrame, names: list[str]) -> Iterable[list[str]]:
    """Group the columns in every way that could single out the answers. A column is in several groups."""
    groups: dict[object, list[str]] = defaultdict(list)
    for name in names:
        stem = re.split(r"\d", name)[0]
        first_word = re.split(r"[\W\d_]", name)[0]
        value_labels = tuple(people.attrs["codes"].get(name, ()))
        groups["first word", first_word].append(name)
        groups["stem", stem].append(name)
        groups["stem and labels", stem, value_labels].append(name)
        if stem != name:
            groups["numbered"].append(name)
        if _PICK.search(name):
            groups["picks"].append(name)
    return groups.values()


def _could_be_answers(people: pd.DataFrame, group: list[str], highest: float) -> bool:
    """Whether every column is mostly in range, and they are not all ticks. Stray values are refused later."""
    values = np.column_stack([numbers_of(people, name, strict=False) for name in group])
    outside = ((values < 0) | (values > highest)).sum(axis=0)
    answered = (~np.isnan(values)).sum(axis=0)
    return bool((values > 1).any() and (2 * outside <= answered).all())


def _in_task_order(names: list[str]) -> list[str]:
    """Sort the names by their last numbers, if these count the tasks from 1 with at most two columns each."""
    numbers = {}
    for name in names:
        found = re.findall(r"\d+", name)
        numbers[name] = int(found[-1]) if found else 0
    distinct = set(numbers.values())
    if distinct != set(range(1, len(distinct) + 1)) or len(names) > 2 * len(distinct):
        return names
    return sorted(names, key=lambda name: (numbers[name], bool(_DUAL_RESPONSE.search(name))))
