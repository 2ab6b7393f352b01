"""Anchored MaxDiff: answers that place the items above or below a threshold, which acts as one more item.

The anchor takes a last place in every task, where the answer is the reply. With u measured from the anchor,
let ``A = Σ exp(u)`` over the items shown and ``B = Σ exp(-u)`` over those that the worst was picked from.
A dual response multiplies the probability of the best and the worst by::

    none:  1 / (1 + A)                  the anchor wins a further pick of the best
    some:  A / (1 + A) · B / (1 + B)    it competes in both picks, and loses them
    all:   1 / (1 + B)                  it wins a further pick of the worst

Under the sequential convention "all" also has the factor ``A / (1 + A)``, so that the three add up to one.

A direct question is a task that shows one item with no pick, and has the reply "all" or "none".
That gives the binary logit ``P(matters) = 1 / (1 + exp(-u))``.

References
----------
Lattery, K. (2010). Anchoring maximum difference scaling against a threshold: dual response and direct binary
responses. Sawtooth Software Conference Proceedings.
"""

import re

import numpy as np

from bayesseg.base.arrays import Array, Name, distinct_rows, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import either
from bayesseg.base.wording import some
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.contract import draw_from
from bayesseg.families.tasks.picks import Picks, last_place
from bayesseg.families.tasks.rows import Tasks, zero_one

ANCHOR = "(anchor)"
REPLIES = ("none", "some", "all")
# Their codes. A task without a reply has 0.
NONE, SOME, ALL = 1, 2, 3
# Keeps the product of two odds finite.
_LARGEST_UTILITY = 100


def dual_replies(tasks: Tasks, name: Name) -> tuple[Array, Array]:
    """Each task's reply in the column `name`, and which tasks have two different ones."""
    column = tasks.table.column(name)
    codes = column.distinct.by_row(
        np.array([_reply_code(text) for text in column.distinct.values], np.int8), 0
    )
    column.refuse(codes < 0, 'should say whether "none", "some" or "all" of the items matter', "Recode it.")
    by_place = tasks.gather(codes)
    reply = by_place.max(axis=1)
    return reply, ((by_place > 0) & (by_place != reply[:, None])).any(axis=1)


def _reply_code(text: object) -> int:
    """The code of the one reply whose word is in `text`, or else -1."""
    words = re.findall(r"\w+", str(text).casefold())
    codes = [code for code, reply in enumerate(REPLIES, NONE) if reply in words]
    return codes[0] if len(codes) == 1 else -1


def direct_tasks(study: Study, table: Table, person: Array, item: Array, name: Name) -> tuple[Tasks, Array]:
    """A task for each item that a respondent was asked about, however many rows repeat it, and the reply."""
    column = table.column(name)
    yes = zero_one(
        column, 'For "none", "some" or "all", pass ' + either('anchoring="dual".', "--anchoring dual.")
    )
    asked = np.flatnonzero((column.distinct.codes >= 0) & (item >= 0))
    first, question = distinct_rows([person[asked], item[asked]], len(asked))
    rows = asked[first]
    contradicts = yes[asked] != yes[rows][question]
    if contradicts.any():
        who = study.index[np.unique(person[asked[contradicts]])]
        raise DataError(
            f"Column {name!r} has both 0 and 1 for one item of id {some(who)}. "
            "Give a respondent one answer about each item, and leave other rows blank."
        )
    if not table.scoring and not 0 < yes[rows].sum() < len(rows):
        raise DataError(f"Column {name!r} needs both 1 for items that matter and 0 for those that do not.")
    # Taken twice, so that the key differs from that of a MaxDiff task with this item alone.
    key = fingerprint([item[rows], item[rows]], len(rows))
    return Tasks(study, table, name, rows[:, None], person[rows], key), np.where(yes[rows], ALL, NONE)


def with_anchor(answers: Ragged, best: Picks, worst: Picks, sequential: bool) -> list[Picks]:
    """The `best` and `worst` picks with the anchor added where it lost them, and then the picks that it won."""
    anchor = last_place(answers.answer)
    reply = answers.answer[:, -1:]
    lost_worst = reply == SOME
    lost_best = (lost_worst | (reply == ALL)) if sequential else lost_worst
    return [
        best._replace(offered=best.offered | (anchor & lost_best)),
        worst._replace(offered=worst.offered | (anchor & lost_worst)),
        Picks(answers.shown | anchor, anchor & (reply == NONE)),
        Picks(worst.offered | anchor, anchor & (reply == ALL), sign=-1),
    ]


def draw_replies(
    answers: Ragged, utility: Array, left: Array, sequential: bool, rng: np.random.Generator
) -> Array:
    """New replies to the tasks that have one. `left` marks the places that the worst was picked from.

    Under the sequential convention, none, some and all have the odds ``1 + B : A·B : A``. Under the full set
    their factors do not add up to one. The odds ``B : A·B : A`` then give each pick of the anchor the model's
    probability among the tasks where it competes.
    """
    odds = np.exp(np.clip(utility - utility[:, -1:], -_LARGEST_UTILITY, _LARGEST_UTILITY))
    above = (odds * answers.shown).sum(axis=1)  # A
    below = (left / odds).sum(axis=1)  # B
    dual = np.stack([1 + below if sequential else below, above * below, above], axis=1)
    direct = np.stack([np.ones_like(above), np.zeros_like(above), above], axis=1)
    is_direct = answers.shown.sum(axis=1, keepdims=True) == 1
    reply = NONE + draw_from(np.where(is_direct, direct, dual), rng)
    return np.where(answers.answer[:, -1] > 0, reply, 0)
