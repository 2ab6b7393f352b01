"""Finding the tasks of a long table by what makes them tasks: several rows, of which one is picked."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.data.files.tasks.bookkeeping import flags_of

# The rest may have been skipped.
_LEAST_ANSWERED = 0.75
# Slips, which the model then refuses by name.
_MOST_DOUBLES = 0.02
# Without any usual names, it takes this many respondents to tell tasks from chance.
_FEWEST_PEOPLE = 10
# Bounds on the work for a table that nothing suggests holds tasks.
_ROWS_PROBED = 20_000
_MOST_COLUMNS = 100


def task_column(frame: pd.DataFrame, id: Any, pick: Any, besides: Collection[Any] = ()) -> Any | None:
    """The column that divides each respondent's rows into tasks with one `pick`; `id` itself if they have one."""
    picked = flags_of(frame[pick])
    if picked is None:
        return None
    person = frame[id].factorize(use_na_sentinel=False)[0]
    if _has_one_pick_each(person, picked == 1):
        return id
    others = [name for name in frame.columns if name not in (id, pick, *besides)]
    found = {
        name: task
        for name, task in _divisions(frame, person, others)
        if _has_one_pick_each(task, picked == 1)
    }
    first = next(iter(found), None)
    # Columns that divide the rows alike, such as a number that restarts and one that runs on, are no rivals.
    return first if all((task == found[first]).all() for task in found.values()) else None


def unnamed_roles(frame: pd.DataFrame) -> dict[str, Any] | None:
    """The likely id, task and chosen of a table in which respondents have several tasks of one size."""
    if frame.shape[1] > _MOST_COLUMNS:
        return None
    frame = frame.iloc[:_ROWS_PROBED]
    flags = {name: flags_of(frame[name]) for name in frame.columns}
    picks = {
        name: flag == 1 for name, flag in flags.items() if flag is not None and 0 < (flag == 1).mean() <= 0.5
    }
    for id in frame.columns if picks else ():
        person = frame[id].factorize(use_na_sentinel=False)[0]
        # A respondent has two tasks of two rows at least, and their rows stand together.
        n_people, n_runs = person.max() + 1, 1 + np.count_nonzero(np.diff(person))
        if not _FEWEST_PEOPLE <= n_people == n_runs <= len(frame) / 4:
            continue
        for name, task in _divisions(frame, person, [name for name in frame.columns if name != id]):
            sizes = np.bincount(task)[:-1]  # the probe may have cut the last task
            if len(sizes) < 2 * n_people - 1 or np.ptp(sizes):
                continue
            for pick, picked in picks.items():
                # In a table of couples, say, the 1 is always on the same row of the two.
                if _has_one_pick_each(task, picked) and len(np.unique(np.flatnonzero(picked) % sizes[0])) > 1:
                    return {"id": id, "task": name, "chosen": pick}
    return None


def _divisions(frame: pd.DataFrame, person: Array, names: list[Any]) -> Iterator[tuple[Any, Array]]:
    """Each column, with the groups that it makes of each respondent's rows."""
    for name in names:
        codes, values = frame[name].factorize(use_na_sentinel=False)
        yield name, pd.factorize(person.astype(np.int64) * len(values) + codes)[0]


def _has_one_pick_each(group: Array, picked: Array) -> bool:
    picks = np.bincount(group, picked)
    if not len(picks) or (np.bincount(group) > 1).mean() < _LEAST_ANSWERED:
        return False
    return bool((picks == 1).mean() >= _LEAST_ANSWERED and (picks > 1).mean() <= _MOST_DOUBLES)
