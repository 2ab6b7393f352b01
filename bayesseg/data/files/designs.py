"""A design joined to a file with one row a respondent: Sawtooth's two-file exports, and their like."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.base.arrays import runs
from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.wording import counted, some
from bayesseg.data.files import limits
from bayesseg.data.files.answer_columns import best_first, find_answers, is_fixed
from bayesseg.data.files.exports import plain_name
from bayesseg.data.files.notes import warn
from bayesseg.data.files.task_layout import (
    TaskTable,
    as_levels,
    find_roles,
    numbers_of,
    refuse_reserved,
    refuse_values,
    require,
    respondent_ids,
    with_none,
)


@dataclass
class Design:
    """`shown` has a row for each alternative, sorted by task; the other members have one entry a task."""

    shown: pd.DataFrame
    version: np.ndarray
    number: np.ndarray
    start: np.ndarray
    size: np.ndarray
    is_maxdiff: bool


def join_design(
    people: pd.DataFrame,
    design: Design,
    given: Mapping[str, str],
    answers: Sequence[str] | None,
    picks: str | None,
    none: bool | None,
) -> TaskTable:
    if design.is_maxdiff and picks not in ("positions", "items"):
        raise DataError(
            "MaxDiff answers can be positions on the screen or item numbers, and the files do not say which. "
            "Pass picks='positions' or picks='items'."
        )
    if picks and not design.is_maxdiff:
        raise DataError(
            f"picks= is for MaxDiff, but the design has {some(design.shown.columns)}. "
            "Name its columns Item1, Item2 and so on."
        )
    roles = find_roles(people, "id version", given)
    ids = respondent_ids(people, roles)
    pointers = [name for name in people.columns if re.fullmatch(r"task\d+", plain_name(name))]
    if (
        pointers
        and len(set(design.number)) == len(design.number) > len(pointers)
        and set(pointers) != set(answers or ())
    ):
        pointers.sort(key=lambda name: int(plain_name(name)[4:]))
        seen, fixed = _tasks_pointed_at(people, pointers, design, ids), np.zeros(len(pointers), dtype=bool)
    else:
        pointers = []
        seen, fixed = _tasks_of_versions(people, roles, design, ids)

    widths = (2,) if design.is_maxdiff else (1, 2)
    counts = {width * n: n for n in (int((~fixed).sum()), len(fixed)) for width in widths[::-1] if n}
    if answers is None:
        skipped = {*roles.values(), *pointers, *people.attrs["metadata"]}
        highest = design.shown["item"].nunique() if picks == "items" else design.size.max() + 1
        answers = find_answers(
            people, [name for name in people.columns if name not in skipped], counts, highest
        )
        answers = best_first(answers) if design.is_maxdiff else answers
        if fixed.any() and counts[len(answers)] == len(fixed):
            order = _order_with_fixed(answers, fixed, design)
            seen, fixed = seen[:, order], fixed[order]
    elif len(answers) not in counts:
        raise DataError(
            f"answers= names {len(answers)} columns, but the design needs one of {sorted(counts)}."
        )
    elif absent := [name for name in answers if name not in people]:
        raise DataError(f"There is no column {some(absent)}. The columns are {some(people.columns, 12)}.")
    if counts[len(answers)] < len(fixed):
        warn(f"Left out {counted(fixed.sum(), 'fixed task')} of version 0, for which no answers were found.")
        seen = seen[:, ~fixed]

    person, place = np.nonzero(seen >= 0)
    task = seen[person, place]
    size = design.size[task]
    check(size.sum(), limits.TASK_ROWS, "Rows of tasks", "Take a sample of the respondents.")
    values = np.column_stack([numbers_of(people, name) for name in answers])
    values = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf).reshape(len(people), seen.shape[1], -1)
    refuse_values(
        (seen < 0) & values.any(axis=2),
        values[..., 0],
        np.repeat(np.asarray(ids)[:, None], seen.shape[1], axis=1),
        "An answer",
        "blank where the respondent has no version or no such task",
    )
    values, who = values[person, place], np.asarray(ids)[person]
    of_task = np.repeat(np.arange(len(task)), size)
    alt = runs(np.zeros_like(size), size) + 1
    shown = design.shown.take(design.start[task][of_task] + alt - 1).reset_index(drop=True)
    rows = pd.concat([pd.DataFrame({"id": person[of_task], "task": place[of_task] + 1}), shown], axis=1)
    attributes = [] if design.is_maxdiff else list(shown.columns)
    if design.is_maxdiff:
        offered = numbers_of(rows, "item") if picks == "items" else alt
        for name, pick in zip(("best", "worst"), values.T, strict=True):
            rows[name] = (offered == pick[of_task]).astype(np.int64)
            unmatched = (pick != 0) & (np.bincount(of_task, rows[name], len(task)) == 0)
            refuse_values(unmatched, pick, who, f"The {name} pick", f"one of its task's {picks} (see picks=)")
    else:
        rows.insert(2, "alt", alt)
        rows = _with_choices(rows, attributes, values, size, who, none)
    person = rows["id"].to_numpy()
    notes = {"answers": list(answers), "id": roles["id"]}
    return TaskTable(rows.assign(id=ids.take(person)), attributes, people, person, notes)


def read_design(table: pd.DataFrame, given: Mapping[str, str]) -> Design:
    roles = find_roles(table, "version task alt", given)
    require(table, roles, "task", "The design")
    keys = pd.DataFrame({role: numbers_of(table, name) for role, name in roles.items()})
    if not np.isfinite(keys).all(axis=None) or (keys.duplicated().any() and "alt" in roles):
        rows = np.flatnonzero(~np.isfinite(keys).all(axis=1) | keys.duplicated()) + 1
        raise DataError(
            f"The design's {some(roles.values())} are blank or repeat in data row {some(rows)}. Correct them."
        )
    keys = keys if "version" in roles else keys.assign(version=1.0)
    keys = keys.sort_values([role for role in ("version", "task", "alt") if role in keys], kind="stable")
    # A second task counter, such as Question beside a Task that runs on, is no attribute.
    counters = {*roles.values(), *table.attrs["metadata"], *(n for n in table if plain_name(n) == "question")}
    shown = table.take(keys.index)[[name for name in table.columns if name not in counters]]
    shown.attrs = {}
    start = np.flatnonzero(~keys.duplicated(["version", "task"]))
    size = np.diff(start, append=len(keys))
    is_maxdiff = shown.shape[1] > 0 and all(
        re.fullmatch(r"(item|pos|position)\d*", plain_name(n)) for n in shown
    )
    if not shown.shape[1]:
        raise DataError(
            f"The design has no attributes or items beside {some(table.columns)}. Export it again."
        )
    if is_maxdiff:
        order = sorted(shown.columns, key=lambda name: int(re.sub(r"\D", "", name) or 0))
        items = shown[order].astype(object).to_numpy()
        present = pd.notna(items) & (items != 0)
        if len(order) > 1 and size.max() > 1:
            raise DataError(
                f"The design repeats set {some(keys['task'].to_numpy()[start[size > 1]])}. Correct it."
            )
        size = np.add.reduceat(present.sum(axis=1), start)
        shown = pd.DataFrame({"item": pd.Series(items[present]).convert_dtypes().tolist()})
    else:
        refuse_reserved(list(shown.columns))
        alts = keys["alt"].to_numpy() if "alt" in keys else None
        if alts is not None and (gaps := np.flatnonzero(alts != runs(np.ones_like(size), size))).size:
            raise DataError(
                f"The design's {roles['alt']!r} does not count 1, 2, 3 within each task, in data row "
                f"{some(keys.index[gaps] + 1)}. Restore the missing rows, or renumber them."
            )
        shown = shown.assign(**as_levels(shown))
    version, number = (keys[role].to_numpy()[start] for role in ("version", "task"))
    return Design(shown, version, number, np.cumsum(size) - size, size, is_maxdiff)


def _order_with_fixed(answers: list[str], fixed: np.ndarray, design: Design) -> np.ndarray:
    """The places in the order of the answer columns, which their names or the task numbers must settle."""
    if sum(map(is_fixed, answers)) * len(fixed) == fixed.sum() * len(answers):
        return np.argsort(fixed, kind="stable")
    if np.isin(design.number[design.version == 0], design.number[design.version != 0]).any():
        raise DataError(
            f"It is unclear which of {some(answers, 12)} answer version 0's fixed tasks. "
            "List them with answers=, the fixed tasks last."
        )
    return np.arange(len(fixed))


def _tasks_pointed_at(people: pd.DataFrame, pointers: list[str], design: Design, ids: pd.Index) -> np.ndarray:
    """Respondents by places: the design's task whose number the respondent's row gives, or -1."""
    columns = []
    for name in pointers:
        numbers = numbers_of(people, name)
        columns.append(pd.Index(design.number).get_indexer(numbers))
        refuse_values(
            (columns[-1] < 0) & ~np.isnan(numbers), numbers, ids, repr(name), "a task of the design"
        )
    return np.column_stack(columns)


def _tasks_of_versions(
    people: pd.DataFrame, roles: Mapping[str, str], design: Design, ids: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """Respondents by places: the design's task, or -1. And which places hold version 0's fixed tasks."""
    own = people[roles["version"]] if "version" in roles else pd.Series()
    in_all = (design.version == 0) & ~(own == 0).any() & (design.version != 0).any()
    random = np.flatnonzero(~in_all)
    versions, which, counts = np.unique(design.version[random], return_inverse=True, return_counts=True)
    if len(versions) > 1:
        require(people, roles, "version", "The file of responses")
    given = numbers_of(people, roles["version"]) if "version" in roles else np.full(len(people), versions[0])
    version = pd.Index(versions).get_indexer(given)
    refuse_values((version < 0) & ~np.isnan(given), given, ids, "The version", "one that the design has")
    numbers = np.unique(design.number[random])
    if len(numbers) == counts.max():
        place = np.searchsorted(numbers, design.number[random])
    elif counts.min() == counts.max():  # task numbers run on through the versions
        place = runs(np.zeros_like(counts), counts)
    else:
        raise DataError(
            f"The design's version {some(versions[counts < counts.max()])} lacks tasks. Restore them."
        )
    tasks = np.full((len(versions) + 1, counts.max()), -1)
    tasks[which, place] = random
    tasks = np.column_stack([tasks, np.tile(np.flatnonzero(in_all), (len(tasks), 1))])
    order = np.arange(tasks.shape[1])
    if len(numbers) == counts.max() and not np.isin(design.number[in_all], numbers).any():
        order = np.argsort(np.append(numbers, design.number[in_all]))  # one numbering gives the order
    return tasks[version][:, order], order >= counts.max()


def _with_choices(
    rows: pd.DataFrame,
    attributes: list[str],
    values: np.ndarray,
    size: np.ndarray,
    who: np.ndarray,
    none: bool | None,
) -> pd.DataFrame:
    choice, dual = values[:, 0], values.shape[1] == 2
    last = np.cumsum(size) - 1
    has_row = rows[attributes].isna().all(axis=1).to_numpy()[last]  # the design lists None itself
    highest = size + ((none is not False and not dual) & ~has_row)
    bad = (choice < 0) | (choice > highest) | (choice != np.floor(choice))
    refuse_values(bad, choice, who, "A choice", "the number of an alternative in its task")
    rows["chosen"] = (rows["alt"] == np.repeat(choice, size)).astype(np.int64)
    if dual:
        refuse_values(~np.isin(values[:, 1], (0, 1, 2)), values[:, 1], who, "A dual response", "1 (buy) or 2")
        if (values[:, 1] == 0)[choice > 0].any() and not (values[:, 1] == 2).any():
            raise DataError(
                "The dual responses are 1 or else 0 or blank. Code them 1 (buy) or 2 (would not buy)."
            )
        buy = np.repeat(np.array([np.nan, 1, 0])[values[:, 1].astype(int)], size)
        rows["buy"] = buy if np.isnan(buy).any() else buy.astype(np.int64)
    elif none or (choice > size).any():
        if not none:
            warn(
                f"Read {counted(int((choice > size).sum()), 'choice')} past the last alternative as None, "
                "and added None to every task. Pass none=True to confirm that, or none=False to refuse."
            )
        rows = with_none(rows, attributes, last[~has_row], (choice > size)[~has_row])
    return rows
