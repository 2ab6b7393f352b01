"""MaxDiff questions in a Qualtrics export, which has one row a respondent."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.roles import find_roles, respondent_ids
from bayesseg.data.files.tasks.task_table import TaskTable

# Qualtrics can write this for a question that was seen but not answered.
SEEN_BUT_UNANSWERED = "-99"

_MAXDIFF_SLOT = re.compile(r"(?P<task>\d+)\.(?P<slot>\d+)_MAXDIFF")
_SLOT_FIELD = re.compile(r"\[Field-(\d+\.\d+_MAXDIFF)\]")
_DISPLAY_ORDER = re.compile(r"DO-Q-(?P<legacy>.+)|(?P<current>.+)_DO(?:_\d+)?")
# With fewer items, the best pick would settle the worst.
_LEAST_ITEMS = 3


def is_qualtrics(people: pd.DataFrame) -> bool:
    """Whether a table has the columns in which Qualtrics records what its MaxDiff tasks showed."""
    return any(_matches(people, pattern) for pattern in (_MAXDIFF_SLOT, _DISPLAY_ORDER))


def read_qualtrics(people: pd.DataFrame, options: TaskOptions) -> TaskTable:
    """Lay out the MaxDiff tasks of an export."""
    ids = export_ids(people, options.given)
    if _matches(people, _MAXDIFF_SLOT):
        rows, used = _project_items(people, options.answers)
    else:
        rows, used = _matrix_items(people, ids)
    rows = _with_best_and_worst(rows, options.best)
    rows = rows.sort_values(["id", "task"], kind="stable", ignore_index=True)
    return TaskTable.of_people(rows, [], people, ids, id=ids.name, answer_columns=tuple(used))


def export_ids(people: pd.DataFrame, given: Mapping[str, str]) -> pd.Index:
    """The respondents' ids, under the name of their column."""
    # Legacy files call the id V1, and name it only in their row of question texts.
    legacy_ids = [
        name for name in people.attrs["metadata"] if people.attrs["questions"].get(name) == "ResponseID"
    ]
    if legacy_ids:
        given = {"id": legacy_ids[0], **given}
    return respondent_ids(people, find_roles(people, "id", given))


def without_unanswered(people: pd.DataFrame) -> pd.DataFrame:
    """The export with a gap for each question that was seen but not answered."""
    is_unanswered = people.isin([SEEN_BUT_UNANSWERED, int(SEEN_BUT_UNANSWERED)])
    affected = people.columns[is_unanswered.any()]
    return people.assign(**{name: people[name].mask(is_unanswered[name]) for name in affected})


def _matches(people: pd.DataFrame, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """Return the match of each column name that fits the pattern."""
    return list(filter(None, map(pattern.fullmatch, people.columns)))


def texts_of(people: pd.DataFrame, name: str) -> pd.Series:
    """Return a column as text, with a gap wherever the question was not answered."""
    if name not in people:
        raise DataError(f"The export has no column {name!r}. Check the name, or export all the fields.")
    positions, values = people[name].factorize()
    texts = [None if text == SEEN_BUT_UNANSWERED else text for text in map(code_text, values.tolist())]
    return pd.Series(pd.array(texts, dtype="str").take(positions, allow_fill=True))


def _stacked(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Join frames that are indexed by the respondent's position, which becomes the column ``id``."""
    return pd.concat(parts).rename_axis("id").reset_index()


def _project_items(people: pd.DataFrame, answers: Sequence[str] | None) -> tuple[pd.DataFrame, list[str]]:
    """Read a MaxDiff project, where ``2.3_MAXDIFF`` is the item in task 2's third slot, and list its columns."""
    slots = sorted(
        (int(match["task"]), int(match["slot"]), match[0]) for match in _matches(people, _MAXDIFF_SLOT)
    )
    picks = _slot_picks(people, slots) if answers is None else list(answers)
    if len(picks) != len(slots):
        raise DataError(
            f"The tasks have {len(slots)} slots, and each needs a column of picks such as 'C1_1'. "
            f"List them task by task with {keyword('answers')}."
        )
    parts = [
        pd.DataFrame({"task": task, "item": texts_of(people, name), "pick": texts_of(people, pick)})
        for (task, _, name), pick in zip(slots, picks, strict=True)
    ]
    design = [name for name in people.columns if name.endswith("_MAXDIFF")]
    return _stacked(parts).dropna(subset="item"), [*picks, *design]


def _slot_picks(people: pd.DataFrame, slots: list[tuple[int, int, str]]) -> list[str]:
    """The picks that can be found: in ``C2_3``, or in the one question whose text shows the slot's item."""
    showing = defaultdict(list)
    for name, text in people.attrs["questions"].items():
        if len(fields := _SLOT_FIELD.findall(text)) == 1:
            showing[fields[0]].append(name)
    picks = []
    for task, slot, name in slots:
        if len(showing[name]) == 1:
            picks += showing[name]
        elif f"C{task}_{slot}" in people:
            picks.append(f"C{task}_{slot}")
    return picks


def _matrix_items(people: pd.DataFrame, ids: pd.Index) -> tuple[pd.DataFrame, list[str]]:
    """Read matrix questions, where ``Q2_7`` is the pick for item 7 and a display order lists the items shown."""
    questions = dict.fromkeys(
        match["legacy"] or match["current"] for match in _matches(people, _DISPLAY_ORDER)
    )
    parts = []
    used: list[str] = []
    task = 0
    for question in questions:
        item_column = re.compile(rf"{re.escape(question)}_(\d+)")
        names = {match[1]: match[0] for match in _matches(people, item_column)}  # by the item's number
        picks = pd.DataFrame({number: texts_of(people, name) for number, name in names.items()})
        if len(names) < _LEAST_ITEMS or not _has_two_picks(picks):
            continue
        task += 1
        orders = [m[0] for m in _matches(people, _DISPLAY_ORDER) if question in (m["legacy"], m["current"])]
        used += [*names.values(), *orders]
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
    return _stacked(parts), used


def _items_shown(people: pd.DataFrame, question: str, labels: dict[str, str]) -> dict[str, pd.Series]:
    """Return, by each item's number, whether each respondent was shown it.

    The display order is either one column of numbers or labels, such as ``2|1|4``, or a column for each item.
    """
    order_column = next((name for name in (f"DO-Q-{question}", f"{question}_DO") if name in people), None)
    if order_column is None:
        return {number: texts_of(people, f"{question}_DO_{number}").notna() for number in labels}
    orders = "|" + texts_of(people, order_column) + "|"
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
            f"Look it up in the survey, and pass that code as {keyword('best')}."
        )
    is_best = rows["pick"] == code_text(best)
    is_worst = rows["pick"].notna() & ~is_best
    return rows.drop(columns="pick").assign(best=is_best.astype(np.int64), worst=is_worst.astype(np.int64))
