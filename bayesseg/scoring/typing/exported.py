"""What a typing tool hands to the writers of its SQL and its workbook."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.notice import Notice
from bayesseg.data.layout import Filter
from bayesseg.data.roles import Roles
from bayesseg.scoring.typing.laid_out import sources_of
from bayesseg.scoring.typing.raw_columns import CellTest, raw_tests
from bayesseg.scoring.typing.scorecard import Scorecard
from bayesseg.scoring.typing.spellings import AnswerColumn, answer_columns


@dataclass(frozen=True, eq=False)
class ExportedRule:
    """All that is needed to type a respondent. The fields are those of `TypingTool`."""

    card: Scorecard
    roles: Roles
    names: tuple[Name, ...]
    length: int
    forced: int

    @cached_property
    def answer_columns(self) -> list[list[AnswerColumn]]:
        """For each question, the columns that hold its answer: one, or a best and a worst."""
        return [answer_columns(question, self.roles) for question in self.card.questions]

    @cached_property
    def sources(self) -> tuple[Name, ...]:
        """The columns that the table of answers must have."""
        return sources_of((name for question in self.card.questions for name in question.columns), self.roles)

    @cached_property
    def tests(self) -> list[CellTest]:
        """What is asked of those columns, to find the answers that have no column of their own."""
        return raw_tests((column for columns in self.answer_columns for column in columns), self.roles)

    def for_interviews(self) -> Self:
        """The rule for answers that are entered question by question. Filters still say who is asked."""
        filters = tuple(layout for layout in self.roles.layouts if isinstance(layout, Filter))
        return replace(self, roles=replace(self.roles, layouts=filters))


@dataclass(frozen=True, eq=False)
class AccuracyReport:
    """What a workbook says of a tool's accuracy. `by_length` has a column for everyone, and for each segment."""

    accuracy: float
    baseline: float
    basis: str
    by_segment: pd.DataFrame
    by_length: pd.DataFrame
    warnings: tuple[Notice, ...]
