"""What a typing tool hands to the writers of its SQL and its workbook."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.notice import Notice
from bayesseg.data.roles import Roles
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


@dataclass(frozen=True, eq=False)
class AccuracyReport:
    """What a workbook says of a tool's accuracy. `by_length` has a column for everyone, and for each segment."""

    accuracy: float
    baseline: float
    basis: str
    by_segment: pd.DataFrame
    by_length: pd.DataFrame
    warnings: tuple[Notice, ...]
