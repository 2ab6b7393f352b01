"""Anchored MaxDiff: answers that place the items above or below a threshold, which acts as one more item.

The anchor takes a last place in every task, where the answer is the reply. A direct question about one item
is a task that shows it alone, with the reply that `ALL` or `NONE` of it matters.
"""

import re

import numpy as np

from bayesseg.base.arrays import Array, Name, distinct_rows, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.contract import draw_from
from bayesseg.families.tasks.picks import Picks, last_place
from bayesseg.families.tasks.rows import Tasks, marks

ANCHOR = "(anchor)"
REPLIES = ("none", "some", "all")
NONE, SOME, ALL = 1, 2, 3


def dual_replies(tasks: Tasks, name: Name) -> tuple[Array, Array]:
    """Each task's reply, or 0, and which tasks have two different ones."""
    column = tasks.table.column(name)
    words = [set(re.findall(r"\w+", str(value).casefold())) for value in column.distinct.values]
    found = [[code for code, reply in enumerate(REPLIES, 1) if reply in own] for own in words]
    codes = column.distinct.by_row(np.array([own[0] if len(own) == 1 else -1 for own in found], np.int8), 0)
    column.refuse(codes < 0, 'should say whether "none", "some" or "all" of the items matter', "Recode it.")
    replies = tasks.gather(codes)
    reply = replies.max(axis=1)
    return reply, ((replies > 0) & (replies != reply[:, None])).any(axis=1)


def direct_tasks(study: Study, table: Table, person: Array, item: Array, name: Name) -> tuple[Tasks, Array]:
    """A task for each item that a respondent was asked about, however many rows repeat it, and the reply."""
    column = table.column(name)
    yes = marks(column, 'For "none", "some" or "all", pass anchoring="dual".')
    asked = np.flatnonzero((column.distinct.codes >= 0) & (item >= 0))
    first, question = distinct_rows([person[asked], item[asked]], len(asked))
    rows = asked[first]
    if (differs := yes[asked] != yes[rows][question]).any():
        who = study.index[np.unique(person[asked[differs]])]
        raise DataError(
            f"Column {name!r} has both 0 and 1 for one item of id {some(who)}. "
            "Give a respondent one answer about each item, and leave other rows blank."
        )
    if not table.scoring and not 0 < yes[rows].sum() < len(rows):
        raise DataError(f"Column {name!r} needs both 1 for items that matter and 0 for those that do not.")
    key = fingerprint([item[rows], item[rows]], len(rows))
    return Tasks(study, table, name, rows[:, None], person[rows], key), np.where(yes[rows], ALL, NONE)


def with_anchor(answers: Ragged, best: Picks, worst: Picks, sequential: bool) -> list[Picks]:
    """The picks of tasks in which the anchor competes.

    Under "some" it lost both picks. Under "none" it is a best pick of its own, and under "all" a worst one.
    With `sequential`, "all" also says that it lost the best pick, which makes the replies add up to one.
    """
    anchor, reply = last_place(answers.answer), answers.answer[:, -1:]
    beaten = (reply == SOME) | ((reply == ALL) & sequential)
    return [
        best._replace(offered=best.offered | (anchor & beaten)),
        worst._replace(offered=worst.offered | (anchor & (reply == SOME))),
        Picks(answers.shown | anchor, anchor & (reply == NONE)),
        Picks(worst.offered | anchor, anchor & (reply == ALL), -1),
    ]


def draw_replies(
    answers: Ragged, utility: Array, left: Array, sequential: bool, rng: np.random.Generator
) -> Array:
    """Replies to the tasks that have one. `left` are the places that the worst was picked from."""
    odds = np.exp(np.clip(utility - utility[:, -1:], -100, 100))
    above, below = (odds * answers.shown).sum(axis=1), (left / odds).sum(axis=1)
    # Under the full set, each pick of the anchor gets the model's probability where it competes.
    weights = [sequential + below, above * below, above]
    direct = np.stack([np.ones_like(above), np.zeros_like(above), above], axis=1)
    alone = answers.shown.sum(axis=1, keepdims=True) == 1
    return (1 + draw_from(np.where(alone, direct, np.stack(weights, axis=1)), rng)) * (
        answers.answer[:, -1] > 0
    )
