"""MaxDiff and conjoint questions in a Qualtrics export, which has one row a respondent."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.task_layout import (
    TaskTable,
    find_roles,
    numbers_of,
    refuse_reserved,
    refuse_values,
    respondent_ids,
)

_SLOT = re.compile(r"(\d+)\.(\d+)_MAXDIFF")
_FEATURE = re.compile(r"(.+)\.(\d+)\.(\d+)_CBCONJOINT")
_ORDER = re.compile(r"DO-Q-(.+)|(.+)_DO(?:_\d+)?")


def is_qualtrics(people: pd.DataFrame) -> bool:
    return any(pattern.fullmatch(name) for name in people.columns for pattern in (_SLOT, _FEATURE, _ORDER))


def read_qualtrics(
    people: pd.DataFrame, given: Mapping[str, str], best: object, none: bool | None
) -> TaskTable:
    first = [name for name in people.attrs["metadata"] if people.attrs["questions"].get(name) == "ResponseID"]
    roles = find_roles(people, "id", {"id": first[0], **given} if first else given)
    ids = respondent_ids(people, roles)
    attributes: list[str] = []
    if any(map(_FEATURE.fullmatch, people.columns)):
        rows, attributes = _conjoint(people, ids, none)
    else:
        rows = (
            _project_items(people)
            if any(map(_SLOT.fullmatch, people.columns))
            else _matrix_items(people, ids)
        )
        rows = _best_and_worst(rows, best)
    rows = rows.sort_values(["id", "task"], kind="stable", ignore_index=True)
    person = rows["id"].to_numpy()
    return TaskTable(rows.assign(id=ids.take(person)), attributes, people, person, {"id": roles["id"]})


def _cells(people: pd.DataFrame, name: str) -> pd.Series:
    """A column as text, without the -99 that Qualtrics can write for a question seen but not answered."""
    if name not in people:
        raise DataError(
            f"The answers should be in a column {name!r}, which is absent. Rename the question to it."
        )
    positions, values = people[name].factorize()
    text = [None if (cell := code_text(value)) == "-99" else cell for value in values.tolist()]
    return pd.Series(pd.array(text, dtype="str").take(positions, allow_fill=True))


def _project_items(people: pd.DataFrame) -> pd.DataFrame:
    """A MaxDiff project: ``2.3_MAXDIFF`` is the text in task 2's third slot, and ``C2_3`` the pick for it."""
    slots = sorted((int(m[1]), int(m[2]), m[0]) for m in map(_SLOT.fullmatch, people.columns) if m)
    parts = (
        pd.DataFrame({"task": task, "item": _cells(people, name), "pick": _cells(people, f"C{task}_{slot}")})
        for task, slot, name in slots
    )
    return pd.concat(parts).dropna(subset="item").rename_axis("id").reset_index()


def _matrix_items(people: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Matrix questions: ``Q2_7`` is the pick for item 7, and the display order lists the items shown."""
    parts: list[pd.DataFrame] = []
    questions = dict.fromkeys(m[1] or m[2] for m in map(_ORDER.fullmatch, people.columns) if m)
    task = 0
    for question in questions:
        names = {
            m[1]: m[0] for n in people.columns if (m := re.fullmatch(rf"{re.escape(question)}_(\d+)", n))
        }
        picks = pd.DataFrame({number: _cells(people, name) for number, name in names.items()})
        if len(names) < 3 or not _has_two_picks(picks):
            continue
        task += 1
        labels = dict(zip(names, _item_labels(people, names), strict=True))
        listed = next((name for name in (f"DO-Q-{question}", f"{question}_DO") if name in people), None)
        lists = ("|" + _cells(people, listed) + "|") if listed else None
        for number, label in labels.items():
            if lists is None:
                shown = _cells(people, f"{question}_DO_{number}").notna()
            else:
                shown = lists.str.contains(f"|{number}|", regex=False) | lists.str.contains(
                    f"|{label}|", regex=False
                )
            if (unseen := picks[number].notna() & ~shown).any():
                raise DataError(
                    f"Id {some(ids[unseen])} picked {names[number]!r}, which is not in the display order. "
                    "Export again with the viewing order, and without recoded choices."
                )
            parts.append(pd.DataFrame({"task": task, "item": label, "pick": picks[number]})[shown])
    if not parts:
        raise DataError(
            f"No question with a display order ({some(questions)}) has one best and one worst pick. "
            "Export again with the viewing order of the MaxDiff questions."
        )
    return pd.concat(parts).rename_axis("id").reset_index()


def _has_two_picks(picks: pd.DataFrame) -> bool:
    """Whether those who answered mostly gave two different marks, unlike in a rating grid or a tick list."""
    given = picks.stack().dropna().groupby(level=0)
    return bool(((given.size() == 2) & (given.nunique() == 2)).mean() >= 0.5)


def _item_labels(people: pd.DataFrame, names: dict[str, str]) -> list[str]:
    """The question texts without the wording that they share, which ends in a dash."""
    texts = [people.attrs["questions"].get(name, "").replace("\N{EN DASH}", "-") for name in names.values()]
    dashes = (at + 1 for at, letter in enumerate(texts[0]) if letter == "-")
    cut = max((end for end in dashes if all(text[:end] == texts[0][:end] for text in texts)), default=0)
    labels = [text[cut:].strip() for text in texts]
    return labels if all(labels) and len(set(labels)) == len(labels) else list(names)


def _best_and_worst(rows: pd.DataFrame, best: object) -> pd.DataFrame:
    marks = sorted(rows["pick"].dropna().unique())
    if len(marks) != 2:
        raise DataError(
            f"MaxDiff picks need one code for best and one for worst, not {some(marks)}. Recode them."
        )
    if best is None or code_text(best) not in marks:
        raise DataError(
            f"The picks are coded {marks[0]} and {marks[1]}, and the export does not say which means best. "
            "Look it up in the survey, and pass that code as best=."
        )
    is_best = rows["pick"] == code_text(best)
    is_worst = rows["pick"].notna() & ~is_best
    return rows.drop(columns="pick").assign(best=is_best.astype(np.int64), worst=is_worst.astype(np.int64))


def _conjoint(people: pd.DataFrame, ids: pd.Index, none: bool | None) -> tuple[pd.DataFrame, list[str]]:
    """A conjoint project: ``price.2.3_CBCONJOINT`` is a level of task 2's concept 3; ``C2`` the choice."""
    concepts: dict[tuple[int, int], dict[str, pd.Series]] = defaultdict(dict)
    for match in filter(None, map(_FEATURE.fullmatch, people.columns)):
        concepts[int(match[2]), int(match[3])][match[1]] = _cells(people, match[0])
    attributes = list(dict.fromkeys(name for levels in concepts.values() for name in levels))
    refuse_reserved(attributes)
    parts = []
    for task in sorted({task for task, _ in concepts}):
        alts = sorted(alt for number, alt in concepts if number == task)
        answered = _cells(people, f"C{task}").notna().to_numpy()
        choice = np.where(answered, numbers_of(people, f"C{task}"), 0)
        alts += [alts[-1] + 1] if none else []
        refuse_values(
            answered & ~np.isin(choice, alts), choice, ids, f"'C{task}'", "a concept (or pass none=True)"
        )
        shown = pd.DataFrame(concepts[task, alts[0]]).notna().any(axis=1).to_numpy()
        refuse_values(answered & ~shown, choice, ids, f"'C{task}'", "blank where no concepts were recorded")
        for alt in alts:
            levels = concepts.get((task, alt), {})
            parts.append(
                pd.DataFrame({"task": task, "alt": alt, **levels, "chosen": (choice == alt) * 1})[shown]
            )
    rows = pd.concat(parts).rename_axis("id").reset_index()
    return rows.astype(dict.fromkeys(attributes, "category"))[
        ["id", "task", "alt", *attributes, "chosen"]
    ], attributes
