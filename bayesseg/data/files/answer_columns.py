"""Which columns of a file with one row a respondent hold the answers to a design's tasks."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.task_layout import numbers_of

_WORST = re.compile(r"(?i)worst|least|(?<![a-z])w(?![a-z])")


def find_answers(
    people: pd.DataFrame, names: list[str], counts: Collection[int], highest: float
) -> list[str]:
    """The one family among `names` whose size is in `counts`, and whose values run up to `highest`."""
    families: dict[object, list[str]] = defaultdict(list)
    for name in names:
        labels = tuple(people.attrs["codes"].get(name, ()))
        stem = re.split(r"\d", name)[0]
        for key in (
            ("numbered", stem != name),
            ("word", re.split(r"[\W\d_]", name)[0]),
            ("stem", stem),
            ("labels", stem, labels),
        ):
            families[key].append(name)
        if re.search(r"(?i)best|most|worst|least", name):
            families["picks"].append(name)
    fitting = {
        tuple(family)
        for key, family in families.items()
        if key != ("numbered", False) and len(family) in counts and _could_be_answers(people, family, highest)
    }
    # The random tasks alone are a family too, beside the random and the fixed ones.
    fitting -= {
        f for f in fitting for g in fitting if set(f) < set(g) and all(map(is_fixed, set(g) - set(f)))
    }
    if len(fitting) != 1:
        rivals = f"; they could start at {some(sorted(f[0] for f in fitting))}" if fitting else ""
        raise DataError(
            f"The design needs {' or '.join(map(str, sorted(counts)))} columns of answers, and it is unclear "
            f"which of {some(names, 12)} they are{rivals}. List them in the order of the tasks with answers=."
        )
    return sorted(_in_task_order(list(fitting.pop())), key=is_fixed)


def is_fixed(name: str) -> bool:
    return "fix" in name.lower()


def _could_be_answers(people: pd.DataFrame, family: list[str], highest: float) -> bool:
    """Whether every column is mostly in range, and they are not all ticks. Stray values are refused later."""
    values = np.column_stack([numbers_of(people, name, strict=False) for name in family])
    outside = ((values < 0) | (values > highest)).sum(axis=0)
    return bool((values > 1).any() and (2 * outside <= (~np.isnan(values)).sum(axis=0)).all())


def _in_task_order(names: list[str]) -> list[str]:
    """Sorted by the numbers in the names if these count the tasks from 1, and otherwise left as they are."""
    numbers = {name: int((re.findall(r"\d+", name) or [0])[-1]) for name in names}
    distinct = set(numbers.values())
    if distinct != set(range(1, len(distinct) + 1)) or len(distinct) * 2 < len(names):
        return names
    return sorted(names, key=lambda name: (numbers[name], bool(re.search("(?i)none|dual|buy", name))))


def best_first(names: list[str]) -> list[str]:
    """Pairs of best and worst, also where the names show that the worst comes first, or all bests do."""
    worst = [name for name in names if _WORST.search(name)]
    best = [name for name in names if name not in worst]
    return (
        [name for pair in zip(best, worst, strict=True) for name in pair]
        if len(best) == len(worst)
        else names
    )
