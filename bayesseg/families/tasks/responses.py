"""The ways to answer a choice task. Each is read, reduced to picks from sets, drawn and written back.

Throughout, `answer`, `shown` and `utility` have shape (tasks, places), and v_j is the utility of place j.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.record import Saved
from bayesseg.base.remedies import either, keyword
from bayesseg.data.answers import Ragged
from bayesseg.data.table import Table
from bayesseg.families.tasks.picks import Picks, draw_pick, last_place, logit
from bayesseg.families.tasks.rows import Faults, Tasks, zero_one

# The reply of a dual response, which stands in a task's last place. It is 0 where there is none.
_DECLINED, _BOUGHT = 1, 2
# The same total in every task suggests points to hand out. Few of them do little harm as counts.
_FEWEST_POINTS = 10


def answer_option(kind: str) -> str:
    """How the user says what the column of answers holds."""
    return either(f'answer="{kind}"', f"--answer {kind}")


@dataclass(frozen=True)
class SingleChoice(Saved, kind="pick_response"):
    """One alternative a task, with ``P(j) = exp(v_j) / Σ exp(v)``."""

    # Whether a task has one more place, a None that is not among its rows, with an answer of its own.
    follow_up: ClassVar[bool] = False

    chosen: Name

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.chosen,)

    def picked(self, table: Table) -> Array:
        """Which of the table's rows got any pick, point or rank."""
        column = table.column(self.chosen)
        return column.numbers > 0 if column.holds_numbers() else column.flags()

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        """The answers, which are all zero in a skipped task, and the tasks that contradict themselves."""
        remedy = f'For other numbers, pass {answer_option("counts")}, "shares" or "ranks".'
        answer = tasks.gather(zero_one(tasks.table.column(self.chosen), remedy).astype(np.float32))
        several = answer.sum(axis=1) > 1
        return answer, {f"more than one choice (for allocations, pass {answer_option('counts')})": several}

    def picks(self, answer: Array, shown: Array) -> list[Picks]:
        """The independent picks whose probabilities multiply to that of the answer."""
        return [Picks(shown, answer)]

    def first_choice(self, answer: Array) -> Array:
        """How much of each task's first choice among its own rows fell on each place."""
        return answer

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        """New answers, as complete as those in `answer`."""
        return draw_pick(utility, shown, rng)

    def write(self, answer: Array, task: Array, place: Array) -> dict[Name, Array]:
        """The answer columns of a table with a row for each of these tasks and places."""
        return {self.chosen: answer[task, place].astype(int)}

    def _amounts(self, tasks: Tasks, whole: bool) -> Array:
        """The answer column as numbers that are not negative, with 0 for a blank."""
        column = tasks.table.column(self.chosen)
        amounts = np.nan_to_num(column.numbers)
        column.refuse(amounts < 0, "is negative", f"Correct it, or name the code in {keyword('missing')}.")
        if whole:
            column.refuse(
                amounts % 1 > 0, "has fractions", f"For parts of a whole, pass {answer_option('shares')}."
            )
        return tasks.gather(amounts)


@dataclass(frozen=True)
class DualResponse(SingleChoice, kind="dual_response"):
    """A dual-response None: a forced choice, and then whether the respondent would `buy` it.

    With ``Z = Σ exp(v)`` over the products, the reply has ``P(buy) = Z / (Z + exp(v_none))``. So::

        P(j, buy)     = exp(v_j) / (Z + exp(v_none))                     one pick, with the None in the set
        P(j, decline) = exp(v_j) / Z · exp(v_none) / (Z + exp(v_none))   two picks

    References
    ----------
    Brazell, J. D., Diener, C. G., Karniouchina, E., Moore, W. L., Séverin, V. and Uldry, P.-F. (2006). The
    no-choice option and dual response choice designs. Marketing Letters, 17(4), 255-268.
    """

    follow_up = True

    buy: Name

    @property
    def columns(self) -> tuple[Name, ...]:
        return self.chosen, self.buy

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        answer, faults = super().read(tasks)
        column = tasks.table.column(self.buy)
        yes = tasks.gather(column.flags())
        given = tasks.gather(column.distinct.codes >= 0)
        # The reply stands on every row of its task, or on the chosen row alone.
        bought = yes.any(axis=1)
        answered = answer.any(axis=1)
        replied = given.any(axis=1) & answered
        if not tasks.table.scoring and not (replied & ~bought).any():
            raise DataError(f"Column {self.buy!r} never declines. Put 0 where the respondent would not buy.")
        tasks.note_left_out(answered & ~replied, f"no answer in {self.buy!r}", "the follow-up of ")
        no_on_chosen_row = (given & ~yes & (answer > 0)).any(axis=1)
        faults[f"both 0 and 1 in {self.buy!r}"] = bought & no_on_chosen_row
        reply = np.where(replied, np.where(bought, _BOUGHT, _DECLINED), 0)
        return np.column_stack([answer, reply]).astype(np.float32), faults

    def picks(self, answer: Array, shown: Array) -> list[Picks]:
        none = last_place(shown)
        reply = answer[:, -1:]
        return [
            Picks(shown | (none & (reply == _BOUGHT)), self.first_choice(answer)),
            Picks(shown | none, none & (reply == _DECLINED)),
        ]

    def first_choice(self, answer: Array) -> Array:
        return answer * ~last_place(answer)

    def share_declined(self, answers: Ragged) -> Array:
        """The share of each respondent's replies that decline to buy, or NaN if they gave none."""
        reply = answers.answer[:, -1]
        declined = np.bincount(answers.person[reply == _DECLINED], minlength=len(answers))
        replies = np.bincount(answers.person[reply > 0], minlength=len(answers))
        return declined / np.where(replies, replies, np.nan)

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        drawn = draw_pick(utility, shown, rng).astype(int)
        declined = draw_pick(utility, shown | last_place(shown), rng)[:, -1]
        replied = answer[:, -1] > 0
        drawn[:, -1] = np.where(replied, np.where(declined, _DECLINED, _BOUGHT), 0)
        return drawn

    def write(self, answer: Array, task: Array, place: Array) -> dict[Name, Array]:
        reply = answer[task, -1]
        buy = np.where(reply > 0, reply == _BOUGHT, np.nan)
        return super().write(answer, task, place) | {self.buy: buy}


@dataclass(frozen=True)
class ChoiceCounts(SingleChoice, kind="counts_response"):
    """Several independent choices from one set, such as purchases: ``ln L = Σ_j n_j ln P(j)``."""

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        answer = self._amounts(tasks, whole=True)
        totals = np.unique(answer.sum(axis=1)[answer.any(axis=1)])
        if len(totals) == 1 and totals[0] >= _FEWEST_POINTS and not tasks.table.scoring:
            text = (
                f"Every task hands out {totals[0]:.0f} in column {self.chosen!r}, counted as that many independent "
                f"choices. If they are points, that overstates the evidence: pass {answer_option('shares')}."
            )
            tasks.table.note(Notice("points_as_counts", text, columns=[self.chosen]))
        return answer, {}

    def first_choice(self, answer: Array) -> Array:
        return answer / np.maximum(answer.sum(axis=1, keepdims=True), 1e-300)

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        return rng.multinomial(answer.sum(axis=1).round().astype(int), logit(utility, shown))


@dataclass(frozen=True)
class ConstantSum(ChoiceCounts, kind="shares_response"):
    """Parts of a whole, whatever its size, read as so many `points`. `allocation_model.py` has the likelihood."""

    points: int = 100

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        shares = self.first_choice(self._amounts(tasks, whole=False))
        # Rounded, so that 0.3 of 1 and 30 of 100 are the same answer.
        return (shares * self.points).round(9), {}

    def write(self, answer: Array, task: Array, place: Array) -> dict[Name, Array]:
        return {self.chosen: answer[task, place]}


@dataclass(frozen=True)
class RankedChoice(SingleChoice, kind="ranks_response"):
    """An order from 1 for the favourite, perhaps of the first few only, with 0 for the unranked.

    In the exploded, or rank-ordered, logit each rank r is a pick from the alternatives that are left::

        L = Π_r exp(v_(r)) / Σ_{j not ranked above r} exp(v_j)

    References
    ----------
    Beggs, S., Cardell, S. and Hausman, J. (1981). Assessing the potential demand for electric cars. Journal of
    Econometrics, 17(1), 1-19.
    """

    def read(self, tasks: Tasks) -> tuple[Array, Faults]:
        answer = self._amounts(tasks, whole=True)
        descending = -np.sort(-answer, axis=1)
        ranked = (answer > 0).sum(axis=1, keepdims=True)
        expected = np.maximum(ranked - np.arange(answer.shape[1]), 0)
        return answer, {"ranks that tie or do not run 1, 2, 3, ...": (descending != expected).any(axis=1)}

    def picks(self, answer: Array, shown: Array) -> list[Picks]:
        picks = []
        for rank in range(1, int(answer.max(initial=1)) + 1):
            left = shown & ((answer == 0) | (answer >= rank))
            has_a_choice = left.sum(axis=1, keepdims=True) > 1
            picks.append(Picks(left, (answer == rank) & has_a_choice))
        return picks

    def first_choice(self, answer: Array) -> Array:
        return answer == 1

    def draw(self, answer: Array, shown: Array, utility: Array, rng: np.random.Generator) -> Array:
        noisy = np.where(shown, utility + rng.gumbel(size=utility.shape), -np.inf)
        rank = (-noisy).argsort(axis=1).argsort(axis=1) + 1
        return np.where(rank <= answer.max(axis=1, keepdims=True), rank, 0)
