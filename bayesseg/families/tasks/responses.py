"""The ways to answer a choice task. Each is read, reduced to picks from sets, drawn and written back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.record import Saved
from bayesseg.families.tasks.picks import Picks, draw_pick, last_place, logit
from bayesseg.families.tasks.rows import Tasks, marks

type Faults = Mapping[str, Array]

_DECLINED, _BOUGHT = 1, 2


@dataclass(frozen=True)
class Pick(Saved, kind="pick_response"):
    """One alternative a task. In every method, `answer` and `shown` are tasks by places."""

    # Whether a task has one more place, a None that is not among its rows, with an answer of its own.
    follow_up: ClassVar[bool] = False

    chosen: Name

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.chosen,)

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        """The answers, which are all zero in a skipped task, and the tasks that contradict themselves."""
        others = 'For other numbers, pass answer="counts", "shares" or "ranks".'
        answer = tasks.gather(marks(tasks.table.column(self.chosen), others).astype(np.float32))
        return answer, {
            'more than one choice (for allocations, pass answer="counts")': answer.sum(axis=1) > 1
        }

    def picks(self, answer: Array, shown: Array) -> list[Picks]:
        return [Picks(shown, answer)]

    def favourite(self, answer: Array) -> Array:
        """How much of each task's first choice fell on each place."""
        return answer

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        return draw_pick(utility, shown, rng)

    def write(self, answer: Array, task: Array, place: Array) -> dict[Name, Array]:
        return {self.chosen: answer[task, place].astype(int)}

    def _amounts(self, tasks: Tasks, whole: bool) -> Array:
        column = tasks.table.column(self.chosen)
        amounts = np.nan_to_num(column.numbers)
        column.refuse(amounts < 0, "is negative", "Correct it, or name the code in missing=.")
        if whole:
            column.refuse(amounts % 1 > 0, "has fractions", 'For parts of a whole, pass answer="shares".')
        return tasks.gather(amounts)


@dataclass(frozen=True)
class DualResponse(Pick, kind="dual_response"):
    """A forced choice, and then whether the respondent would `buy` it."""

    follow_up = True

    buy: Name

    @property
    def columns(self) -> tuple[Name, ...]:
        return self.chosen, self.buy

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        answer, faults = super().read(tasks)
        column = tasks.table.column(self.buy)
        yes, given = tasks.gather(column.flags()), tasks.gather(column.distinct.codes >= 0)
        # The reply stands on every row of its task, or on the chosen row alone.
        bought, unclear = yes.any(axis=1), (given & ~yes & (answer > 0)).any(axis=1)
        reply = np.where(bought, _BOUGHT, _DECLINED) * (given.any(axis=1) & answer.any(axis=1))
        if not tasks.table.scoring and not (reply == _DECLINED).any():
            raise DataError(f"Column {self.buy!r} never declines. Put 0 where the respondent would not buy.")
        tasks.note_left_out(
            (reply == 0) & answer.any(axis=1), f"no answer in {self.buy!r}", "the follow-up of "
        )
        faults = {**faults, f"both 0 and 1 in {self.buy!r}": bought & unclear}
        return np.column_stack([answer, reply]).astype(np.float32), faults

    def picks(self, answer: Array, shown: Array) -> list[Picks]:
        # To buy is to pick the product over the None too. To decline is a second pick, of the None.
        none, reply = last_place(shown), answer[:, -1:]
        return [
            Picks(shown | (none & (reply == _BOUGHT)), self.favourite(answer)),
            Picks(shown | none, none & (reply == _DECLINED)),
        ]

    def favourite(self, answer: Array) -> Array:
        return answer * ~last_place(answer)

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        drawn = draw_pick(utility, shown, rng).astype(int)
        declined = draw_pick(utility, shown | last_place(shown), rng)[:, -1]
        drawn[:, -1] = np.where(declined, _DECLINED, _BOUGHT) * (answer[:, -1] > 0)
        return drawn

    def write(self, answer: Array, task: Array, place: Array) -> dict[Name, Array]:
        return super().write(answer, task, place) | {
            self.buy: np.array([np.nan, 0, 1])[answer[task, -1].astype(int)]
        }


@dataclass(frozen=True)
class Counts(Pick, kind="counts_response"):
    """Several independent choices from the same set, such as purchases."""

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        answer = self._amounts(tasks, whole=True)
        totals = np.unique(answer.sum(axis=1)[answer.any(axis=1)])
        if len(totals) == 1 and totals[0] >= 10 and not tasks.table.scoring:
            tasks.table.note(
                f"Every task hands out {totals[0]:.0f} in column {self.chosen!r}, counted as that many independent "
                'choices. If they are points, that overstates the evidence: pass answer="shares".'
            )
        return answer, {}

    def favourite(self, answer: Array) -> Array:
        return answer / np.maximum(answer.sum(axis=1, keepdims=True), 1e-300)

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        return rng.multinomial(answer.sum(axis=1).round().astype(int), logit(utility, shown))


@dataclass(frozen=True)
class Shares(Counts, kind="shares_response"):
    """Parts of a whole, whatever its size, read as so many `points`."""

    points: int = 100

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        # Rounded, so that 0.3 of 1 and 30 of 100 are the same answer.
        return (self.favourite(self._amounts(tasks, whole=False)) * self.points).round(9), {}

    def write(self, answer: Array, task: Array, place: Array) -> dict[Name, Array]:
        return {self.chosen: answer[task, place]}


@dataclass(frozen=True)
class Ranks(Pick, kind="ranks_response"):
    """An order from 1 for the favourite, perhaps of the first few only: a pick from what is left, in turn."""

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        answer = self._amounts(tasks, whole=True)
        descending = -np.sort(-answer, axis=1)
        expected = np.maximum((answer > 0).sum(axis=1, keepdims=True) - np.arange(answer.shape[1]), 0)
        return answer, {"ranks that tie or do not run 1, 2, 3, ...": (descending != expected).any(axis=1)}

    def picks(self, answer: Array, shown: Array) -> list[Picks]:
        picks = []
        for rank in range(1, int(answer.max(initial=1)) + 1):
            left = shown & ((answer == 0) | (answer >= rank))
            picks.append(Picks(left, (answer == rank) & (left.sum(axis=1, keepdims=True) > 1)))
        return picks

    def favourite(self, answer: Array) -> Array:
        return answer == 1

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        noisy = np.where(shown, utility + rng.gumbel(size=utility.shape), -np.inf)
        rank = (-noisy).argsort(axis=1).argsort(axis=1) + 1
        return rank * (rank <= answer.max(axis=1, keepdims=True))
