"""The answers in a file with one row a respondent, set beside the tasks that each respondent saw.

A respondent's first, second and later tasks are called places. The array ``seen``, of shape
(n_respondents, n_places), has the position in the design of the task at each place, or -1 if there was none.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, runs
from bayesseg.base.errors import DataError
from bayesseg.base.limits import check
from bayesseg.base.notice import Count, Notice
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.files import limits
from bayesseg.data.files.tasks.answer_columns import Family, find_dual_responses, find_picks, names_fixed_task
from bayesseg.data.files.tasks.designs import FIXED_VERSION, TaskDesign
from bayesseg.data.files.tasks.dual_response import Replies
from bayesseg.data.files.tasks.evidence import ShownTasks
from bayesseg.data.files.tasks.options import TaskOptions
from bayesseg.data.files.tasks.positions import positions_of, refuse_counting_from_zero
from bayesseg.data.files.tasks.roles import COLUMNS_LISTED
from bayesseg.data.files.tasks.task_table import (
    TaskTable,
    none_assumed,
    numbers_of,
    refuse_values,
    whole_if_possible,
    with_none,
)

# Real tastes show in so many picks, far beyond what luck does with this probability.
_PICKS_TO_JUDGE = 300
_LIKE_LUCK = 0.005


@dataclass(frozen=True)
class SeenTasks:
    """Who saw which task of a design.

    Attributes
    ----------
    people : pandas.DataFrame
        The file, with `ids` for its rows.
    is_fixed : ndarray of bool, shape (n_places,)
        Whether everybody saw the same task there, as one of version 0.
    used : list of str
        The file's columns that say what was seen.
    """

    people: pd.DataFrame
    ids: pd.Index
    design: TaskDesign
    seen: Array
    is_fixed: Array
    used: list[str]

    def answered(self, options: TaskOptions, usual: Sequence[str] = ()) -> TaskTable:
        """The long table. Unless the options name the answers, the picks are the `usual` ones or are searched for."""
        if options.answers is not None:
            picks, replies = self._stated(options.answers)
            tasks = self
        else:
            picks, replies = tuple(usual) or self._found(options), None
            tasks = self._in_order_of(picks)
        notices = []
        if len(picks) < self._picks_a_task * len(self.is_fixed):
            count = Count(int(self.is_fixed.sum()), "fixed task")
            left_out = ("Left out ", count, " of version 0, for which no answers were found.")
            notices.append(Notice("fixed_tasks_left_out", *left_out))
            tasks = tasks._without_fixed
        if options.answers is None:
            span = repr(picks[0]) if len(picks) == 1 else f"{picks[0]!r} to {picks[-1]!r}"
            text = (
                f"The picks were read from {span}. To use other columns, list them with {keyword('answers')}."
            )
            notices.append(Notice("picks_found", text, severity="info"))

        values = tasks._values(picks, options.none)
        notices += tasks._unexplained(picks, options.picks == "items")
        rows = tasks._rows()
        if self.design.is_maxdiff:
            return tasks._table(tasks._with_best_and_worst(rows, values, options.picks), picks, notices)
        chosen = values[..., 0]
        offers_none = options.none or (chosen > tasks._sizes).any() or self._lists_none.any()
        if options.answers is None and not offers_none:
            replies = find_dual_responses(self.people, self._free_columns, picks, tasks._shown, chosen)
        if replies is None:
            if options.buy is not None:
                raise DataError(
                    f"{keyword('buy')} is for dual responses, and none were found. "
                    f"List each pick and then its dual response with {keyword('answers')}."
                )
            return tasks._table(tasks._with_choices(rows, chosen, options.none, notices), picks, notices)
        rows = tasks._with_choices(rows, chosen, False, notices)
        rows["buy"] = tasks._would_buy(replies, chosen, options.buy, notices)
        paired = [name for pair in zip(picks, replies, strict=True) for name in pair]
        return tasks._table(rows, paired, notices)

    # Which columns hold the answers.

    @property
    def _picks_a_task(self) -> int:
        return 2 if self.design.is_maxdiff else 1

    @property
    def _pick_counts(self) -> set[int]:
        """How many columns of picks would fit the design. The fixed tasks may have none."""
        return {self._picks_a_task * places for places in (int((~self.is_fixed).sum()), len(self.is_fixed))}

    @property
    def _free_columns(self) -> list[str]:
        taken = {self.ids.name, *self.used, *self.people.attrs["metadata"]}
        return [name for name in self.people.columns if name not in taken]

    @cached_property
    def _shown(self) -> ShownTasks:
        return ShownTasks.of(self.design.shown, self.design.size, self.seen)

    def _stated(self, answers: Sequence[str]) -> tuple[Family, Family | None]:
        """The user's list as picks and dual responses."""
        with_replies = set() if self.design.is_maxdiff else {2 * count for count in self._pick_counts}
        if len(answers) not in self._pick_counts | with_replies:
            raise DataError(
                f"{keyword('answers')} names {len(answers)} columns, but the design needs one of "
                f"{sorted(self._pick_counts | with_replies)}."
            )
        if absent := [name for name in answers if name not in self.people]:
            present = some(self.people.columns, COLUMNS_LISTED)
            raise DataError(f"There is no column {some(absent)}. The columns are {present}.")
        if len(answers) in self._pick_counts:
            return tuple(answers), None
        return tuple(answers[::2]), tuple(answers[1::2])

    def _found(self, options: TaskOptions) -> Family:
        by_item = options.picks == "items"
        highest = self.design.shown["item"].nunique() if by_item else self.design.size.max() + 1
        beside_tasks = partial(self._beside_tasks, by_item=by_item)
        return find_picks(
            self.people, self._free_columns, self.design, self._pick_counts, highest, beside_tasks
        )

    def _beside_tasks(self, family: Family, by_item: bool) -> tuple[ShownTasks, Array]:
        """The tasks that a family of picks would answer, and its choices or bests as positions in them."""
        names = [name for name in family[:: self._picks_a_task] if not names_fixed_task(name)]
        if len(names) != (~self.is_fixed).sum():
            names = list(family[:: self._picks_a_task])
        tasks = self if len(names) == len(self.is_fixed) else self._without_fixed
        picks = np.column_stack([positions_of(self.people, name) for name in names])
        return tasks._shown, _positions_of_items(self.design, tasks.seen, picks) if by_item else picks

    @cached_property
    def _without_fixed(self) -> Self:
        return self._at(~self.is_fixed)

    def _unexplained(self, picks: Family, by_item: bool) -> list[Notice]:
        """Say so if many picks have nothing to do with the design. A fit may miss it, as it sees no positions."""
        tasks, positions = self._beside_tasks(picks, by_item)
        is_enough = (positions[tasks.people] > 0).sum() >= _PICKS_TO_JUDGE
        if not is_enough or tasks.explains(positions).is_clear or not tasks.luck(positions) > _LIKE_LUCK:
            return []
        text = (
            f"The design explains the picks in {some(picks, 3)} no better than chance. They may be other answers, "
            f"or belong to another design or version. List the right columns with {keyword('answers')}."
        )
        return [Notice("picks_unexplained", text, severity="serious")]

    def _in_order_of(self, picks: Family) -> Self:
        """Put the places in the order of these columns, which their names or the task numbers must settle."""
        if not self.is_fixed.any() or len(picks) < self._picks_a_task * len(self.is_fixed):
            return self
        if sum(map(names_fixed_task, picks)) == self._picks_a_task * self.is_fixed.sum():
            return self._at(np.argsort(self.is_fixed, kind="stable"))
        is_fixed_task = self.design.version == FIXED_VERSION
        if np.isin(self.design.number[is_fixed_task], self.design.number[~is_fixed_task]).any():
            raise DataError(
                f"It is unclear which of {some(picks, COLUMNS_LISTED)} answer version 0's fixed tasks. "
                f"List them with {keyword('answers')}, the fixed tasks last."
            )
        return self

    def _at(self, places: Array) -> Self:
        return replace(self, seen=self.seen[:, places], is_fixed=self.is_fixed[places])

    # Laying them out.

    @property
    def _sizes(self) -> Array:
        """The number of alternatives at each of `seen`."""
        return np.where(self.seen >= 0, self.design.size[self.seen], 0)

    @cached_property
    def _lists_none(self) -> Array:
        """Whether each task of the design ends in a None of its own."""
        return self.design.shown.isna().all(axis=1).to_numpy()[np.cumsum(self.design.size) - 1]

    @property
    def _id_grid(self) -> Array:
        return np.broadcast_to(np.asarray(self.ids)[:, None], self.seen.shape)

    def _values(self, picks: Family, none: bool | None) -> Array:
        """The picks, of shape (n_respondents, n_places, columns a task), with 0 for a blank."""
        values = np.column_stack([positions_of(self.people, name) for name in picks])
        is_word = np.isinf(values)
        words = list(pd.unique(self.people[list(picks)].to_numpy(object)[is_word])) if is_word.any() else []
        if words and not (none and len(words) == 1 and not self.design.is_maxdiff):
            raise DataError(
                f"Column {picks[is_word.any(axis=0).argmax()]!r} should hold numbers, but has {some(words)}. "
                f"Correct them, or export the file with numeric codes. If that is None, pass {keyword('none', True)}."
            )
        if not self.design.is_maxdiff:
            refuse_counting_from_zero(values, self.design.size.max(), f"The picks in {some(picks, 3)}")
            values = np.where(is_word, self._sizes + ~self._lists_none[self.seen], values)
        values = np.nan_to_num(values).reshape(*self.seen.shape, -1)
        is_stray = (self.seen < 0) & values.any(axis=2)
        expected = "blank where the respondent has no version or no such task"
        refuse_values(is_stray, values[..., 0], self._id_grid, "An answer", expected)
        return values

    def _rows(self) -> pd.DataFrame:
        """One row for each alternative that somebody saw, with their position in `people` as the id."""
        person, place = np.nonzero(self.seen >= 0)
        design_task = self.seen[person, place]
        size = self.design.size[design_task]
        check(size.sum(), limits.TASK_ROWS, "Rows of tasks", "Take a sample of the respondents.")
        shown = self.design.shown.take(runs(self.design.first_row[design_task], size)).reset_index(drop=True)
        keys = pd.DataFrame({"id": np.repeat(person, size), "task": np.repeat(place, size) + 1})
        return pd.concat([keys, shown], axis=1)

    def _by_row(self, by_place: Array) -> Array:
        return np.repeat(by_place.ravel(), self._sizes.ravel())

    def _with_best_and_worst(self, rows: pd.DataFrame, values: Array, picks: str | None) -> pd.DataFrame:
        sizes = self._sizes
        for at, name in enumerate(("best", "worst")):
            pick = values[..., at]
            position = _positions_of_items(self.design, self.seen, pick) if picks == "items" else pick
            is_bad = (pick != 0) & ((position < 1) | (position > sizes) | (position != np.floor(position)))
            expected = f"one of its task's {picks} (see {keyword('picks')})"
            refuse_values(is_bad, pick, self._id_grid, f"The {name} pick", expected)
            place_in_task = runs(np.ones(sizes.size, dtype=int), sizes.ravel())
            rows[name] = (place_in_task == self._by_row(position)).astype(np.int64)
        return rows

    def _with_choices(
        self, rows: pd.DataFrame, chosen: Array, none: bool | None, notices: list[Notice]
    ) -> pd.DataFrame:
        """Add ``alt``, ``chosen`` and any None rows."""
        sizes = self._sizes
        lacks_none = ~self._lists_none[self.seen]
        is_bad = (chosen < 0) | (chosen > sizes + (lacks_none & (none is not False))) | (chosen % 1 != 0)
        refuse_values(is_bad, chosen, self._id_grid, "A choice", "the number of an alternative in its task")
        rows.insert(2, "alt", runs(np.ones(sizes.size, dtype=int), sizes.ravel()))
        rows["chosen"] = (rows["alt"] == self._by_row(chosen)).astype(np.int64)
        chose_none = chosen > sizes
        if not none and not chose_none.any():
            return rows
        if not none:
            notices.append(none_assumed(int(chose_none.sum())))
        gets_none = lacks_none & (self.seen >= 0)
        last_rows = sizes.cumsum().reshape(sizes.shape) - 1
        return with_none(rows, list(self.design.shown), last_rows[gets_none], chose_none[gets_none])

    def _would_buy(self, names: Family, chosen: Array, buy: int | str | None, notices: list[Notice]) -> Array:
        """The column ``buy``."""
        replies = Replies.of(self.people, names)
        if replies.labels == ["1"] and (replies.index < 0)[chosen > 0].any():
            raise DataError("The dual responses are 1 or else blank. Code them 1 (buy) or 2 (would not buy).")
        flags, reading = replies.would_buy(replies.evidence(self._shown, chosen), buy)
        notices += reading
        return whole_if_possible(self._by_row(flags))

    def _table(self, rows: pd.DataFrame, answers: Sequence[str], notices: list[Notice]) -> TaskTable:
        attributes = [] if self.design.is_maxdiff else list(self.design.shown.columns)
        notes = {"answers": list(answers), "id": self.ids.name, "answer_columns": (*answers, *self.used)}
        return replace(TaskTable.of_people(rows, attributes, self.people, self.ids, **notes), notices=notices)


def _positions_of_items(design: TaskDesign, seen: Array, items: Array) -> Array:
    """Where in the task at each of `seen` these `items` stood, from 1, or 0 if they were not in it."""
    position = np.arange(design.size.max())
    is_shown = position < design.size[:, None]
    offered = np.full(is_shown.shape, np.nan)
    offered[is_shown] = numbers_of(design.shown, "item")
    matches = offered[seen] == items[..., None]
    return np.where(matches.any(axis=2), matches.argmax(axis=2) + 1, 0)
