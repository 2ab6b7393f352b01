"""Which columns of a file with one row a respondent hold the answers to a design's tasks.

Names and neighbours propose families of columns, and the design decides among them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.files.tasks.designs import TaskDesign
from bayesseg.data.files.tasks.dual_response import CLEAR_Z, Replies
from bayesseg.data.files.tasks.evidence import LUCK, ShownTasks
from bayesseg.data.files.tasks.positions import MANY_PICKS, counted_labels, positions_of
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED

# Columns in the order of the tasks. For MaxDiff each best is followed by its worst.
type Family = tuple[str, ...]
# The tasks that a family would answer, and its picks as positions in them.
type BesideTasks = Callable[[Family], tuple[ShownTasks, Array]]

_PICK = re.compile(r"(?i)best|most|worst|least")
_WORST = re.compile(r"(?i)worst|least|(?<![a-z])w(?![a-z])")
_DUAL_RESPONSE = re.compile(r"(?i)none|dual|buy")
_TOKEN = re.compile(r"\d+|[A-Z](?=[\W_]|$)|[^\W\d_]+?(?=[A-Z](?:[\W_]|$))|[^\W\d_]+|.")
_PART = re.compile(r"(?P<task>.*\d(?:.*[\W_]|.*[^\W\d_](?=\d))?)(?P<part>(?<!\d)\d+|[^\W\d_]+)")
# Beside the picks, a column may hold this many different codes for no answer or slips.
_MOST_STRAYS = 10
_RIVALS_LISTED = 3


def find_picks(
    people: pd.DataFrame,
    names: list[str],
    design: TaskDesign,
    sizes: Collection[int],
    highest: float,
    beside_tasks: BesideTasks,
) -> Family:
    """Return the family among `names` that has one of these `sizes` and holds the picks.

    It is the one that the design explains or, if none is, the only like-named one with values up to
    `highest`. The columns of fixed tasks come last.
    """
    values = _columns_in_range(people, names, highest)

    def could_be_picks(family: Family) -> bool:
        if len(family) not in sizes or not all(name in values for name in family):
            return False
        picks = np.concatenate([values[name] for name in family])
        # Neither ticks, nor a yes or no where there were more alternatives.
        is_many = np.isfinite(picks).sum() >= MANY_PICKS
        return bool((picks > (2 if is_many and design.size.min() > 2 else 1)).any())

    named = _without_parts(list(filter(could_be_picks, _named_families(people, names, design.is_maxdiff))))
    strength = _explained(named, beside_tasks)
    if not strength and len(named) > 1:
        luck = {family: ShownTasks.luck(*beside_tasks(family)) for family in named}
        strength = {family: -chance for family, chance in luck.items() if chance < LUCK}
    # Shifted by one column, a MaxDiff's worsts would pass for its bests.
    if not strength and not design.is_maxdiff:
        in_named = {name for family in named for name in family}
        adjacent = [family for family in _adjacent(names, sizes) if in_named.isdisjoint(family)]
        strength = _explained(list(filter(could_be_picks, adjacent)), beside_tasks)
    if strength:
        best = max(strength, key=strength.__getitem__)
        rivals = [best, *(family for family in strength if not set(family) & set(best))]
    else:
        twins = {_twin(people, names, family) for family in named if not design.is_maxdiff}
        is_mixed = {
            family: len({bool(_DUAL_RESPONSE.search(name)) for name in family}) > 1 for family in named
        }
        rivals = [family for family in named if family not in twins and not is_mixed[family]]
    if len(rivals) != 1:
        raise DataError(_unclear(rivals, names, sizes, are_explained=bool(strength)))
    return rivals[0]


def find_dual_responses(
    people: pd.DataFrame, names: list[str], picks: Family, tasks: ShownTasks, chosen: Array
) -> Family | None:
    """Return the family of two replies that says after each of the `picks` whether they would buy, if any does.

    Either the names tie it to the picks, or its replies follow how well the `chosen` alternatives are liked.
    """
    names = [name for name in names if name not in picks]
    extended = _extended(picks, names)
    if extended and all(
        _DUAL_RESPONSE.search(name[len(pick) :]) for pick, name in zip(picks, extended, strict=True)
    ):
        return extended  # whatever it holds, so that a stray code is refused and not passed over
    twin = _twin(people, names, picks)
    two_valued = [name for name in names if _has_two_replies(people, [name])]
    families = [twin] if twin else []
    families += _named_families(people, two_valued, is_maxdiff=False)
    strength = {}
    for family in dict.fromkeys(families):
        if len(family) != len(picks) or not set(family).issubset(two_valued):
            continue
        replies = Replies.of(people, family)
        # A second question on the same alternatives has such labels as Candidate A, or follows the design.
        names_alternatives = len(counted_labels(label for label in replies.labels if " " in label)) > 1
        if len(replies.labels) > 2 or names_alternatives:
            continue
        as_picks = np.column_stack([positions_of(people, name) for name in family])
        if tasks.shown.shape[2] == 2 and tasks.explains(as_picks).is_clear:
            continue
        is_named_so = all(map(_DUAL_RESPONSE.search, family))
        if family == twin and (is_named_so or _stem(family[0]) == _stem(picks[0])):
            return family
        z = abs(replies.evidence(tasks, chosen))
        if z > CLEAR_Z or (is_named_so and _numbers_in(family) == _numbers_in(picks)):
            strength[family] = z
    return max(strength, key=strength.__getitem__, default=None)


def names_fixed_task(name: str) -> bool:
    """Whether a column's name says that it answers a fixed task, as Sawtooth's ``CBC_Fixed1`` does."""
    return "fix" in name.lower()


def _explained(families: list[Family], beside_tasks: BesideTasks) -> dict[Family, float]:
    """The families that the design clearly explains, and how well."""
    results = {family: ShownTasks.explains(*beside_tasks(family)) for family in families}
    return {family: result.strength for family, result in results.items() if result.is_clear}


def _unclear(rivals: list[Family], names: list[str], sizes: Collection[int], are_explained: bool) -> str:
    needed = f"The design needs {' or '.join(map(str, sorted(sizes)))} columns of picks"
    if not rivals:
        return (
            f"{needed}, and it is unclear which of {some(names, COLUMNS_LISTED)} they are. "
            f"List them in the order of the tasks with {keyword('answers')}."
        )
    spans = " or ".join(f"{family[0]!r} to {family[-1]!r}" for family in rivals[:_RIVALS_LISTED])
    verdict = "each" if are_explained else "none"
    remedies = " or ".join(keyword("answers", list(family)) for family in rivals[:_RIVALS_LISTED])
    return (
        f"{needed}. They could be {spans}, and the design explains {verdict} of these. "
        f"Look up the right ones in the survey, and pass {remedies}."
    )


def _columns_in_range(people: pd.DataFrame, names: list[str], highest: float) -> dict[str, Array]:
    """The positions in each column that is mostly in range. Stray values are refused later."""
    in_range = {}
    for name in names:
        if people[name].dtype.kind in "mM" or people[name].nunique() > highest + _MOST_STRAYS:
            continue
        values = positions_of(people, name)
        if 2 * ((values < 0) | (values > highest)).sum() <= (~np.isnan(values)).sum():
            in_range[name] = values
    return in_range


def _named_families(people: pd.DataFrame, names: list[str], is_maxdiff: bool) -> list[Family]:
    """Group the columns in every way that could single out the answers. A column is in several groups."""
    groups: dict[object, list[str]] = defaultdict(list)
    for name in names:
        groups["first word", re.split(r"[\W\d_]", name)[0]].append(name)
        groups["stem", _stem(name)].append(name)
        groups["stem and labels", _stem(name), tuple(people.attrs["codes"].get(name, ()))].append(name)
        if question := re.match(r"\D*\d+", name):
            groups["question", question[0]].append(name)
            groups["numbered"].append(name)
        if _PICK.search(name):
            groups["picks"].append(name)
        tokens = _TOKEN.findall(name)
        for at, token in enumerate(tokens):
            if token.isdecimal() or len(token) == 1:  # what counts the tasks, as in Q7a1 and Q7b1
                groups[*tokens[:at], None, *tokens[at + 1 :]].append(name)
    families = []
    for group in groups.values():
        ordered = sorted(_in_task_order(group), key=names_fixed_task)
        families.append(tuple(_best_first(ordered) if is_maxdiff else ordered))
        if not is_maxdiff and len(group) % 2 == 0 and _has_two_replies(people, ordered[1::2]):
            families.append(tuple(ordered[::2]))  # every other column may be a dual response
    return list(dict.fromkeys(families))


def _adjacent(names: list[str], sizes: Collection[int]) -> Iterator[Family]:
    """Columns that stand side by side, or with one or two other questions after each task."""
    for size in sorted(sizes):
        for step in (1, 2, 3):
            for start in range(len(names) - step * (size - 1)):
                yield tuple(names[start : start + step * size : step])


def _without_parts(families: list[Family]) -> list[Family]:
    """The random tasks alone are a family too, beside that of the random and the fixed ones."""

    def is_part(smaller: Family, larger: Family) -> bool:
        return set(smaller) < set(larger) and all(map(names_fixed_task, set(larger) - set(smaller)))

    return [family for family in families if not any(is_part(family, other) for other in families)]


def _twin(people: pd.DataFrame, names: list[str], picks: Family) -> Family | None:
    """The two-valued columns that go with the picks one by one.

    Each extends a pick's name, as ``c1_none`` does, or comes right after it, or is another part of the same
    question, as ``Q7a2`` is beside ``Q7a1``.
    """
    others = [name for name in names if name not in picks]
    after = dict(zip(people.columns[:-1], people.columns[1:], strict=True))
    twins = [extended] if (extended := _extended(picks, others)) else []
    if len(picks) > 1:
        twins.append(tuple(after.get(pick, "") for pick in picks))
        twins += _other_parts(picks, others)
    present = set(others)
    return next((twin for twin in twins if present.issuperset(twin) and _has_two_replies(people, twin)), None)


def _extended(picks: Family, names: list[str]) -> Family | None:
    """The one name that extends each pick's, if each has just one."""
    found = [[name for name in names if re.match(rf"{re.escape(pick)}\D", name)] for pick in picks]
    return tuple(own[0] for own in found) if all(len(own) == 1 for own in found) else None


def _other_parts(picks: Family, names: list[str]) -> list[Family]:
    """The names of the `picks` with another ending, where they share one that follows the task's number."""
    parts = [_PART.fullmatch(pick) for pick in picks]
    stems = [part["task"] for part in parts if part]
    if len(stems) < len(picks) or len({part["part"] for part in parts if part}) > 1:
        return []
    endings = [part["part"] for part in map(_PART.fullmatch, names) if part and part["task"] == stems[0]]
    return [tuple(stem + ending for stem in stems) for ending in endings]


def _has_two_replies(people: pd.DataFrame, names: Sequence[str]) -> bool:
    if any(people[name].nunique() > _MOST_STRAYS for name in names):
        return False
    return len(Replies.of(people, names).labels) <= 2


def _stem(name: str) -> str:
    return re.split(r"\d", name)[0]


def _numbers_in(names: Sequence[str]) -> list[int]:
    """The last number in each name, or 0."""
    return [int(["0", *re.findall(r"\d+", name)][-1]) for name in names]


def _best_first(names: list[str]) -> list[str]:
    """Return pairs of best and worst, also where the names show that the worst comes first, or all bests do."""
    worst = [name for name in names if _WORST.search(name)]
    best = [name for name in names if name not in worst]
    if len(best) != len(worst):
        return names
    return [name for pair in zip(best, worst, strict=True) for name in pair]


def _in_task_order(names: list[str]) -> list[str]:
    """Sort the names by their last numbers, if these count the tasks from 1 with at most two columns each."""
    numbers = dict(zip(names, _numbers_in(names), strict=True))
    distinct = set(numbers.values())
    if distinct != set(range(1, len(distinct) + 1)) or len(names) > 2 * len(distinct):
        return names
    return sorted(names, key=lambda name: (numbers[name], bool(_DUAL_RESPONSE.search(name))))
