"""The respondents' columns that hold their responses to the tasks. Modelled as answers too, they would count twice."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.columns.excerpt import Excerpt
from bayesseg.columns.variable import Variable
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.selection.task_family import task_roles

# So many people's picks cannot all equal an answer by chance, and more would only take time.
_FEWEST_PEOPLE = 30
_MOST_PEOPLE = 200


def task_columns(study: Study, named: Sequence[Name]) -> dict[Name, Variable]:
    """A reader records those that it used. For a table that the user built, they are found by their values."""
    names: list[Name] = []
    for table, frame in study.task_frames.items():
        names += frame.attrs.get("answer_columns") or _holding_picks(study, frame, study.persons[table])
    if twice := [name for name in named if name in names]:
        raise DataError(
            f"Column {some(twice)} holds the responses to the tasks, which are modelled as choices. "
            f"Leave it out of {keyword('columns')}."
        )
    return {name: Variable(name, "task", "read as part of the tasks") for name in names}


def _holding_picks(study: Study, tasks: pd.DataFrame, person: Array) -> Iterator[Name]:
    """The columns that equal, person by person, the position picked in their first task, or their second, ..."""
    roles = task_roles(tasks, study.roles.id)
    people = study.frame.iloc[: min(study.given, _MOST_PEOPLE)]
    if "task" not in roles or len(people) < _FEWEST_PEOPLE:
        return
    is_early = person < len(people)
    rows = tasks[is_early].reset_index(drop=True)
    task = [pd.Series(person[is_early]), rows[roles["task"]]]
    position = rows.groupby(task).cumcount() + 1
    nth = task[1].groupby(task[0]).transform(lambda own: own.factorize()[0]).astype(int)
    picks = []
    for role in ("chosen", "best", "worst"):
        if role in roles:
            is_picked = pd.to_numeric(rows[roles[role]], errors="coerce").eq(1).fillna(False).to_numpy(bool)
            picked = np.full((len(people), nth.max() + 1 if len(nth) else 0), np.nan)
            picked[task[0][is_picked], nth[is_picked]] = position[is_picked]
            picks.append(picked)
    if not picks:
        return
    picked = np.hstack(picks)
    excerpt = Excerpt(Table(people, people.index, study.roles, []))
    for name in people.columns:
        if people[name].dtype != object and (numbers := excerpt[name].numbers) is not None:
            both = ~np.isnan(picked) & ~np.isnan(numbers[:, None])
            same = (picked == numbers[:, None]).sum(axis=0)
            if (
                len(excerpt[name].tally[0]) > 1
                and ((same >= _FEWEST_PEOPLE) & (same == both.sum(axis=0))).any()
            ):
                yield name
