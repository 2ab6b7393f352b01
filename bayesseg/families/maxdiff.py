"""MaxDiff, the best and the worst of a few items: what the user declares, and what is learned."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.families.contract import Learned
from bayesseg.families.tasks.family import TaskFamily
from bayesseg.families.tasks.maxdiff_model import MaxDiffPart


@dataclass(frozen=True)
class MaxDiff(TaskFamily, kind="maxdiff"):
    """Best and worst picks: ``P(best = j) ∝ exp(u_j)`` and ``P(worst = j) ∝ exp(-u_j)``.

    The table has one row per item shown. Each segment has its own utilities u, which sum to zero unless
    they are anchored.

    Parameters
    ----------
    task, item, best, worst
        The columns that number a respondent's tasks, name the item, and mark the two picks with 1.
        For best-only tasks, `worst` is None.
    convention
        Under ``"full_set"`` the worst is picked from all the items shown, as in Sawtooth's software.
        Under ``"sequential"`` it is picked from those left after the best.
    scales
        The number of scale classes, which answer more or less consistently whatever their segment;
        or ``"continuous"``, for a log-normal scale.
    table
        Which table to read, when `tasks` is a dict.
    anchor, anchoring
        A column that says what matters at all, which puts that threshold at utility 0. Under ``"direct"`` it
        holds 1 or 0 for a row's item. Under ``"dual"`` it holds "none", "some" or "all" for a row's task.
    reference
        An item to report at utility 0, in place of centring. It does not change the fit.
    invalid_tasks
        ``"drop"`` leaves out tasks with contradictory picks or a repeated item, which are otherwise refused.
    """

    task: Name = "task"
    item: Name = "item"
    best: Name = "best"
    worst: Name | None = "worst"
    convention: str = "full_set"
    scales: int | str = 1
    table: str | None = None
    _: KW_ONLY
    anchor: Name | None = None
    anchoring: str = "direct"
    reference: Any = None
    invalid_tasks: str = "refuse"

    def __post_init__(self) -> None:
        self.check_options()
        if self.convention not in ("full_set", "sequential"):
            raise DataError(f'convention must be "full_set" or "sequential", not {self.convention!r}.')
        if self.anchoring not in ("direct", "dual"):
            raise DataError(f'anchoring must be "direct" or "dual", not {self.anchoring!r}.')
        if self.anchoring == "dual" and (self.anchor is None or self.worst is None):
            raise DataError("Dual-response anchoring needs both picks, and the column of replies in anchor=.")
        if self.anchor is not None and self.reference is not None:
            raise DataError("The anchor is at utility 0, so no item can be. Leave out reference=.")

    def learn(self, study: Study) -> Learned:
        table = self.read_table(study, self.task, self.item, self.best, self.anchor)
        try:
            self.read_table(study, self.worst)
        except DataError as error:
            raise DataError(f"{error} For best-only tasks, pass worst=None.") from None
        table.mark_design([self.item])
        items = Levels.learn(table, self.item, codes=True)
        keys = [answer_key(label) for label in items.labels]
        if self.reference is not None and answer_key(self.reference) not in keys:
            raise DataError(f"The reference {self.reference!r} is not among the items: {some(items.labels)}.")
        part = MaxDiffPart(
            table=self.table,
            task=self.task,
            invalid_tasks=self.invalid_tasks,
            scales=self.scales,
            items=items,
            best=self.best,
            worst=self.worst,
            sequential=self.convention == "sequential",
            anchor=self.anchor,
            dual=self.anchoring == "dual",
            reference=None if self.reference is None else keys.index(answer_key(self.reference)),
            shown=0,
        )
        answers = part.encode(study)
        fitted = (
            np.ones(len(answers.answer), bool) if study.weights is None else study.weights[answers.person] > 0
        )
        sizes = answers.shown.sum(axis=1)[fitted]
        if not (sizes > 1).any():
            raise DataError("No MaxDiff task has two items and a pick. Mark each best and worst row with 1.")
        item = answers.design["item"][fitted]
        if part.anchored:
            if not answers.answer[fitted, -1].any():
                raise DataError(
                    f"Column {self.anchor!r} has no reply to an answered task. Fill it in, or drop anchor=."
                )
            item[answers.answer[fitted, -1] == 0, -1] = -1
        _refuse_unlinked(part, item)
        return replace(part, shown=int(np.bincount(sizes[sizes > 1]).argmax())), answers


def _refuse_unlinked(part: MaxDiffPart, shown: Array) -> None:
    """`shown` is tasks by places, with -1 where there is no item."""
    linked = np.append(np.arange(len(part.labels)) == shown[0].max(), False)
    while not linked[reached := np.unique(shown[linked[shown].any(axis=1)])][reached >= 0].all():
        linked[reached[reached >= 0]] = True
    if not linked[:-1].all():
        inside, outside = (
            [part.labels[i] for i in np.flatnonzero(linked[:-1] == side)] for side in (True, False)
        )
        raise DataError(
            f"No chain of answered tasks links the items {some(outside)} in column {part.items.column!r} with "
            f"{some(inside)}, so they cannot share a scale. Give each group its own table and MaxDiff, "
            "or anchor them."
        )
