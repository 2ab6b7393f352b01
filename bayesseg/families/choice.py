"""Conjoint and purchase choices: what the user declares, and what is learned from the table."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.columns.terms import columns_of, parts_of
from bayesseg.data.study import Study
from bayesseg.families.contract import Learned
from bayesseg.families.tasks.allocation_model import AllocationPart
from bayesseg.families.tasks.attributes import Attributes
from bayesseg.families.tasks.choice_model import ChoicePart
from bayesseg.families.tasks.family import TaskFamily
from bayesseg.families.tasks.responses import Counts, DualResponse, Pick, Ranks, Shares
from bayesseg.families.tasks.units import Design, Sign, Units, identified

_RESPONSES = {"pick": Pick, "counts": Counts, "shares": Shares, "ranks": Ranks}
_SIGNS = {"negative": -1, "positive": 1, -1: -1, 1: 1}


@dataclass(frozen=True)
class Choice(TaskFamily, kind="choice"):
    """Choices among alternatives: ``P(j) ∝ exp(attributes of j · the segment's part-worths)``.

    The table has one row per alternative shown. All of a respondent's tasks belong to one segment.

    Parameters
    ----------
    attributes
        Columns that describe an alternative. Text and categorical ones get a part-worth per level, numeric
        ones a slope, and a tuple is an interaction. A row with all of them blank is a None alternative.
    task, chosen
        The columns that number a respondent's tasks, and that hold the answer.
    scales
        The number of scale classes, which answer more or less consistently whatever their segment;
        or ``"continuous"``, for a log-normal scale.
    table
        Which table to read, when `tasks` is a dict.
    answer
        What `chosen` holds: 1 on the ``"pick"``; ``"counts"`` of independent choices, such as purchases;
        ``"shares"`` of a constant sum, in any unit; or ``"ranks"`` from 1 for the favourite.
    buy
        For a dual-response None, the column that says whether the respondent would buy their pick.
    constants
        A column that names the alternatives, each of which gets a constant.
    partial
        The attributes that may be blank, or True for all: partial profiles and alternative-specific designs.
    signs
        Constraints by attribute: ``"negative"``, ``"positive"``, or the levels from least to most liked.
    invalid_tasks
        ``"drop"`` leaves out tasks whose answers contradict each other, which are otherwise refused.
    """

    attributes: Sequence[Name]
    task: Name = "task"
    chosen: Name = "chosen"
    scales: int | str = 1
    table: str | None = None
    _: KW_ONLY
    answer: str = "pick"
    buy: Name | None = None
    constants: Name | None = None
    partial: bool | Sequence[Name] = ()
    signs: Mapping[Name, Any] | Sequence[tuple[Name, Any]] = ()
    invalid_tasks: str = "refuse"

    def __post_init__(self) -> None:
        object.__setattr__(self, "attributes", listed(self.attributes))
        self.check_options()
        columns = columns_of(self.attributes)
        distinct = {frozenset(parts_of(term)) for term in self.attributes}
        if not self.attributes or len(distinct) < len(self.attributes):
            raise DataError("Choice needs at least one attribute, each named once.")
        if answers := [
            name
            for name in (self.chosen, self.buy)
            if name in (*columns, self.constants) and name is not None
        ]:
            raise DataError(f"Column {answers[0]!r} holds answers. Leave it out of the attributes.")
        if self.answer not in tuple(_RESPONSES):
            raise DataError(f"answer must be one of {some(_RESPONSES)}, not {self.answer!r}.")
        if self.buy is not None and self.answer != "pick":
            raise DataError(f"buy= follows a single pick. With {self.answer}, add a None row to each task.")
        partial = columns if self.partial is True else listed(self.partial or ())
        if unknown := [name for name in partial if name not in columns]:
            raise DataError(f"partial= names {some(unknown)}, but the attributes are {some(columns, 20)}.")
        object.__setattr__(self, "partial", tuple(dict.fromkeys(partial)))
        object.__setattr__(self, "signs", self._checked_signs())

    @property
    def variables(self) -> tuple[Name, ...]:
        return (*(() if self.constants is None else (self.constants,)), *self.attributes)

    def learn(self, study: Study) -> Learned:
        table = self.read_table(study, self.task, self.chosen, self.buy)
        response = (
            _RESPONSES[self.answer](self.chosen) if self.buy is None else DualResponse(self.chosen, self.buy)
        )
        assert not isinstance(self.partial, bool)
        attributes = Attributes.learn(table, self.attributes, self.constants, self.partial)
        unlearned = Units(None, np.empty((0, 0)), (), ())
        kind: type[ChoicePart] = AllocationPart if self.answer == "shares" else ChoicePart
        part = kind(self.table, self.task, self.invalid_tasks, self.scales, attributes, response, unlearned)
        answers = part.encode(study)
        weights = np.ones(len(answers.answer)) if study.weights is None else study.weights[answers.person]
        if not weights.any():
            raise DataError(f"No task has a choice in column {self.chosen!r}. Mark each chosen row with 1.")
        if self.buy is None and "buy" in table and "buy" not in attributes.levels:
            table.note("Column 'buy' was not used. If it is a dual-response None, pass buy=\"buy\".")
        pared = identified(attributes, Design.of(answers, weights, response.follow_up), table)
        part = replace(part, attributes=pared)
        if isinstance(response, Shares):
            part = replace(part, response=replace(response, points=self._points(answers.answer[weights > 0])))
        if self.partial or part.response != response:
            answers = part.encode(study)
        elif not pared.none:
            answers = answers.with_design(x=answers.design["x"][..., :-1])
        design = Design.of(answers, weights, response.follow_up)
        return replace(part, units=Units.learn(pared, design, dict(self.signs), table)), answers

    def _points(self, percentages: Array) -> int:
        """The fewest points, up to 100, in which nearly all the shares are whole."""
        percent, counts = np.unique(percentages, return_counts=True)
        counts[percent == 0] = 0
        for points in range(1, 100):
            if counts @ (np.abs((percent * points / 100 + 0.5) % 1 - 0.5) > 1e-6) <= 0.02 * counts.sum():
                if points == 1 and not counts[percent < 100].any():
                    raise DataError(
                        f'Column {self.chosen!r} gives all to one row of each task. Pass answer="pick".'
                    )
                if points > 1:
                    return points
        return 100

    def _checked_signs(self) -> tuple[tuple[Name, Sign], ...]:
        try:
            signs = dict(self.signs or ())
        except (TypeError, ValueError):
            raise DataError('signs must be a dict, such as {"price": "negative"}.') from None
        crossed = columns_of(term for term in self.attributes if len(parts_of(term)) > 1)
        for name, sign in signs.items():
            if name not in self.attributes or isinstance(name, tuple):
                raise DataError(f"signs= names {name!r}, which is not one of the plain attributes.")
            if name in crossed:
                raise DataError(
                    f"An interaction could overturn the sign of {name!r}. Leave out one of the two."
                )
            signs[name] = tuple(sign) if isinstance(sign, list | tuple) else _SIGNS.get(sign)
            if signs[name] is None:
                raise DataError(
                    f'The sign of {name!r} must be "negative", "positive" or its levels in order.'
                )
        return tuple(signs.items())
