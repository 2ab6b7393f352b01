"""MaxDiff and conjoint questions in a Qualtrics export, which has one row a respondent."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.tasks.roles import find_roles, respondent_ids
from bayesseg.data.files.tasks.task_table import TaskTable, numbers_of, refuse_reserved, refuse_values

# Qualtrics can write this for a question that was seen but not answered.
SEEN_BUT_UNANSWERED = "-99"

_MAXDIFF_SLOT = re.compile(r"(?P<task>\d+)\.(?P<slot>\d+)_MAXDIFF")
_CONJOINT_LEVEL = re.compile(r"(?P<attribute>.+)\.(?P<task>\d+)\.(?P<alt>\d+)_CBCONJOINT")
_DISPLAY_ORDER = re.compile(r"DO-Q-(?P<legacy>.+)|(?P<current>.+)_DO(?:_\d+)?")
# With fewer items, the best pick would settle the worst.
_LEAST_ITEMS = 3


def is_qualtrics(people: pd.DataFrame) -> bool:
    """Whether a table has the columns in which Qualtrics records what its tasks showed."""
    return any(_matches(people, pattern) for pattern in (_MAXDIFF_SLOT, _CONJOINT_LEVEL, _DISPLAY_ORDER))


def read_qualtrics(
    people: pd.DataFrame, given: Mapping[str, str], best: int | str | None, none: bool | None
) -> TaskTable:
    """Lay out the tasks of an export. The options are those of `read_tasks`."""
    # Legacy files call the id V1, and name it only in their row of question texts.
    legacy_ids = [
        name for name in people.attrs["metadata"] if people.attrs["questions"].get(name) == "ResponseID"
    ]
    if legacy_ids:
        given = {"id": legacy_ids[0], **given}
    roles = find_roles(people, "id", given)
    ids = respondent_ids(people, roles)
    attributes: list[str] = []
    if _matches(people, _CONJOINT_LEVEL):
        rows, attributes = _conjoint(people, ids, none)
    elif _matches(people, _MAXDIFF_SLOT):
        rows = _with_best_and_worst(_project_items(people), best)
    else:
        rows = _with_best_and_worst(_matrix_items(people, ids), best)
    rows = rows.sort_values(["id", "task"], kind="stable", ignore_index=True)
    return TaskTable.of_people(rows, attributes, people, ids, id=roles["id"])


def _matches(people: pd.DataFrame, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """Return the match of each column name that fits the pattern."""
    return list(filter(None, map(pattern.fullmatch, people.columns)))


def _texts(people: pd.DataFrame, name: str) -> pd.Series:
    """Return a column as text, with a gap wherever the question was not answered."""
    if name not in people:
        raise DataError(
            f"The answers should be in a column {name!r}, which is absent. Rename the question to it."
        )
    positions, values = people[name].factorize()
    texts = [None if text == SEEN_BUT_UNANSWERED else text for text in map(code_text, values.tolist())]
    return pd.Series(pd.array(texts, dtype="str").take(positions, allow_fill=True))


def _stacked(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Join frames that are indexed by the respondent's position, which becomes the column ``id``."""
    return pd.concat(parts).rename_axis("id").reset_index()


def _project_items(people: pd.DataFrame) -> pd.DataFrame:
    """Read a MaxDiff project, where ``2.3_MAXDIFF`` is the item in task 2's third slot and ``C2_3`` its pick."""
    slots = sorted(
        (int(match["task"]), int(match["slot"]), match[0]) for match in _matches(people, _MAXDIFF_SLOT)
    )
    parts = [
        pd.DataFrame({"task": task, "item": _texts(people, name), "pick": _texts(people, f"C{task}_{slot}")})
        for task, slot, name in slots
    ]
    return _stacked(parts).dropna(subset="item")


def _matrix_items(people: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Read matrix questions, where ``Q2_7`` is the pick for item 7 and a display order lists the items shown."""
    questions = dict.fromkeys(
        match["legacy"] or match["current"] for match in _matches(people, _DISPLAY_ORDER)
    )
    parts = []
    task = 0
    for question in questions:
        item_column = re.compile(rf"{re.escape(question)}_(\d+)")
        names = {match[1]: match[0] for match in _matches(people, item_column)}  # by the item's number
        picks = pd.DataFrame({number: _texts(people, name) for number, name in names.items()})
        if len(names) < _LEAST_ITEMS or not _has_two_picks(picks):
            continue
        task += 1
        labels = dict(zip(names, _item_labels(people, names), strict=True))
        for number, was_shown in _items_shown(people, question, labels).items():
            picked_unseen = picks[number].notna() & ~was_shown
            if picked_unseen.any():
                raise DataError(
                    f"Id {some(ids[picked_unseen])} picked {names[number]!r}, which is not in the display order. "
                    "Export again with the viewing order, and without recoded choices."
                )
            parts.append(
                pd.DataFrame({"task": task, "item": labels[number], "pick": picks[number]})[was_shown]
            )
    if not parts:
        raise DataError(
            f"No question with a display order ({some(questions)}) has one best and one worst pick. "
            "Export again with the viewing order of the MaxDiff questions."
        )
    return _stacked(parts)


def _items_shown(people: pd.DataFrame, question: str, labels: dict[str, str]) -> dict[str, pd.Series]:
    """Return, by each item's number, whether each respondent was shown it.

    The display order is either one column of numbers or labels, such as ``2|1|4``, or a column for each item.
    """
    order_column = next((name for name in (f"DO-Q-{question}", f"{question}_DO") if name in people), None)
    if order_column is None:
        return {number: _texts(people, f"{question}_DO_{number}").notna() for number in labels}
    orders = "|" + _texts(people, order_column) + "|"
    return {
        number: orders.str.contains(f"|{number}|", regex=False)
        | orders.str.contains(f"|{label}|", regex=False)
        for number, label in labels.items()
    }


def _has_two_picks(picks: pd.DataFrame) -> bool:
    """Whether at least half of those who answered gave two different picks, unlike in ratings or ticks."""
    by_person = picks.stack().dropna().groupby(level=0)
    has_two = (by_person.size() == 2) & (by_person.nunique() == 2)
    return bool(has_two.mean() >= 0.5)


def _item_labels(people: pd.DataFrame, names: dict[str, str]) -> list[str]:
    """Return the question texts without their shared start, which ends in a dash, or else the items' numbers."""
    texts = [people.attrs["questions"].get(name, "").replace("\N{EN DASH}", "-") for name in names.values()]
    after_dashes = (position + 1 for position, letter in enumerate(texts[0]) if letter == "-")
    shared = max(
        (end for end in after_dashes if all(text[:end] == texts[0][:end] for text in texts)), default=0
    )
    labels = [text[shared:].strip() for text in texts]
    are_usable = all(labels) and len(set(labels)) == len(labels)
    return labels if are_usable else list(names)


def _with_best_and_worst(rows: pd.DataFrame, best: int | str | None) -> pd.DataFrame:
    """Replace the column ``pick``, which has two codes, by ``best`` and ``worst``."""
    codes = sorted(rows["pick"].dropna().unique())
    if len(codes) != 2:
        raise DataError(
            f"MaxDiff picks need one code for best and one for worst, not {some(codes)}. Recode them."
        )
    if best is None or code_text(best) not in codes:
        raise DataError(
            f"The picks are coded {codes[0]} and {codes[1]}, and the export does not say which means best. "
            "Look it up in the survey, and pass that code as best=."
        )
    is_best = rows["pick"] == code_text(best)
    is_worst = rows["pick"].notna() & ~is_best
    return rows.drop(columns="pick").assign(best=is_best.astype(np.int64), worst=is_worst.astype(np.int64))


def _conjoint(people: pd.DataFrame, ids: pd.Index, none: bool | None) -> tuple[pd.DataFrame, list[str]]:
    """Read a conjoint project into its rows and the names of its attributes.

    ``price.2.3_CBCONJOINT`` is the price in task 2's third concept, and ``C2`` is the choice in that task.
    """
    concepts: dict[tuple[int, int], dict[str, pd.Series]] = defaultdict(dict)
    for match in _matches(people, _CONJOINT_LEVEL):
        concepts[int(match["task"]), int(match["alt"])][match["attribute"]] = _texts(people, match[0])
    attributes = list(dict.fromkeys(name for levels in concepts.values() for name in levels))
    refuse_reserved(attributes)
    parts = []
    for task in sorted({task for task, _ in concepts}):
        alts = sorted(alt for number, alt in concepts if number == task)
        if none:
            alts.append(alts[-1] + 1)
        name = f"C{task}"
        answered = _texts(people, name).notna().to_numpy()
        choice = np.where(answered, numbers_of(people, name), 0)
        refuse_values(
            answered & ~np.isin(choice, alts), choice, ids, repr(name), "a concept (or pass none=True)"
        )
        was_shown = pd.DataFrame(concepts[task, alts[0]]).notna().any(axis=1).to_numpy()
        refuse_values(answered & ~was_shown, choice, ids, repr(name), "blank where no concepts were recorded")
        for alt in alts:
            levels = concepts.get((task, alt), {})
            chosen = (choice == alt).astype(np.int64)
            parts.append(pd.DataFrame({"task": task, "alt": alt, **levels, "chosen": chosen})[was_shown])
    rows = _stacked(parts).astype(dict.fromkeys(attributes, "category"))
    return rows[["id", "task", "alt", *attributes, "chosen"]], attributes
