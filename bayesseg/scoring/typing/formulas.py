"""A scorecard as spreadsheet formulas. They hold only numbers and references, and never a user's text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_range_abs, xl_rowcol_to_cell

from bayesseg.scoring.typing.adaptive import GAIN_DIGITS
from bayesseg.scoring.typing.questions import Numeric, Question
from bayesseg.scoring.typing.spellings import Field, fields_of
from bayesseg.scoring.typing.tool import TypingTool

# On the Points sheet, counted from 0: the headings' row, and the first column of points.
POINTS_TOP, POINTS_LEFT = 2, 2


class Layout:
    """Where the Points and Spellings sheets hold each question.

    Attributes
    ----------
    first_rows
        The row of Points with each question's "no answer", and after them the first free row.
    spellings
        For each column of answers, its first and last row on Spellings.
    """

    def __init__(self, tool: TypingTool) -> None:
        self.tool, self.card = tool, tool.card
        self.fields = [fields_of(question, tool.roles) for question in tool.card.questions]
        self.inputs = [
            (q, field) for q, own in zip(tool.card.questions, self.fields, strict=True) for field in own
        ]
        self.first_rows = (POINTS_TOP + 2 + np.cumsum([0, *map(len, tool.card.points)])).tolist()
        ends = np.cumsum([1, *(len(spellings_of(field)) for _, field in self.inputs)]).tolist()
        self.spellings = [(first, end - 1) for first, end in pairwise(ends)]
        self.classes = len(tool.card.start)

    def points(self, number: int, column: int, skip: int = 0, spare: int = 0) -> str:
        """A question's rows of Points, in one column."""
        first, last = self.first_rows[number] + skip, self.first_rows[number + 1] - 1 + spare
        return f"Points!{xl_range_abs(first, column, last, column)}"

    def chances(self, number: int, own_class: int) -> str:
        return self.points(number, POINTS_LEFT + self.classes + 1 + own_class)


def spellings_of(field: Field) -> list[tuple[str | float, int]]:
    """A fraction is also listed as a number, which the spreadsheet spells with its own decimal mark."""
    labels = () if field.levels is None else field.levels.labels
    return [*field.rows.items(), *((x, row) for row, x in enumerate(labels, 1) if isinstance(x, float))]


@dataclass
class Working:
    """One respondent's calculation, in the cells of one row from a `first` column on.

    `codes` has a cell for each column of answers: its row of points, 0 for none and -1 if not recognised.
    """

    layout: Layout
    row: int
    first: int
    answers: Sequence[str]
    anything: str

    def __post_init__(self) -> None:
        self.cells: list[tuple[str, str]] = []
        layout, card = self.layout, self.layout.card
        self.used = self._add("In use", f"COUNTA({self.anything})>0")
        self.codes: list[str] = []
        self.rows = [self._question(number, question) for number, question in enumerate(card.questions)]
        scores = [self._add(f"Score {c + 1}", self._score(c)) for c in range(layout.classes)]
        span = f"{scores[0]}:{scores[-1]}"
        self.odds = [self._add(f"Odds {c}", f"EXP({score}-MAX({span}))") for c, score in enumerate(scores, 1)]
        self.total = f"SUM({self.odds[0]}:{self.odds[-1]})"
        twice = [f"({row}<0)" for row in self.rows]
        self.faults = self._add("Not recognised", "+".join([*(f"({code}<0)" for code in self.codes), *twice]))
        self.answered = self._add("Answered", "+".join(f"({row}>0)" for row in self.rows) + "+0")

    def probability(self, segment: int) -> str:
        own = np.flatnonzero(self.layout.card.joining[:, segment])
        return f'=IF({self.used},({"+".join(self.odds[c] for c in own)})/{self.total},"")'

    def likeliest(self, names: str, probabilities: str) -> str:
        return f'=IF({self.used},INDEX({names},MATCH(MAX({probabilities}),{probabilities},0)),"")'

    def check(self) -> str:
        length = self.layout.tool.length
        return (
            f'=IF({self.used},IF({self.faults}>0,{self.faults}&" not recognised",'
            f'IF({self.answered}<{length},{self.answered}&" of {length} answered","")),"")'
        )

    def next_question(self) -> str:
        """The cell with the number of the question to ask next, as `adaptive.next_questions` chooses it."""
        layout, tool = self.layout, self.layout.tool
        answers, gains, asked = iter(self.answers), [], []
        for number, fields in enumerate(layout.fields):
            asked.append(self._add("Asked", f"MIN(COUNTA({','.join(next(answers) for _ in fields)}),1)"))
            joint = [f"{layout.chances(number, c)}*{odds}" for c, odds in enumerate(self.odds)]
            squares = (f"({'+'.join(np.compress(own, joint))})^2" for own in layout.card.joining.T > 0)
            gain = f"ROUND(SUMPRODUCT(({'+'.join(squares)})/({'+'.join(joint)}+1E-300))/{self.total},{GAIN_DIGITS})"
            gains.append(f"IF({asked[-1]}>0,-1,{2 if number < tool.forced else gain})")
        cells = [self._add("Gain", gain) for gain in gains]
        span = f"{cells[0]}:{cells[-1]}"
        return self._add(
            "Next", f"IF(SUM({asked[0]}:{asked[-1]})>={tool.length},0,MATCH(MAX({span}),{span},0))"
        )

    def _add(self, heading: str, formula: str) -> str:
        self.cells.append((heading, f"={formula}"))
        return f"{xl_col_to_name(self.first + len(self.cells) - 1)}{self.row + 1}"

    def _question(self, number: int, question: Question) -> str:
        fields, own = self.layout.fields[number], []
        for field in fields:
            answer, (first, last) = self.answers[len(self.codes)], self.layout.spellings[len(self.codes)]
            spaced = f'SUBSTITUTE(SUBSTITUTE(SUBSTITUTE({answer}&"",_xlfn.UNICHAR(160)," "),CHAR(10)," "),CHAR(9)," ")'
            text = self._add(f"Text {number + 1}", f'IFERROR(LOWER(TRIM({spaced})),"")')
            # MATCH would take * and ? in an answer for wildcards.
            keys, rows = (f"Spellings!{xl_range_abs(first, column, last, column)}" for column in (1, 2))
            code = f"SUMPRODUCT(MAX(EXACT({keys},{text})*({rows}+1)))-1"
            if isinstance(question, Numeric):
                code = f"IF({code}=0,0,{self._between_knots(number, question, field, answer, text)})"
            own.append(self._add(f"Answer {number + 1}", code))
            self.codes.append(own[-1])
        row = f"MAX({own[0]},0)"
        if len(own) > 1 and fields[0].levels is not None:
            row = f"IF(AND({own[0]}>0,{own[0]}={own[1]}),-1,{len(fields[0].levels.labels) + 1}*{row}+MAX({own[1]},0))"
        return self._add(f"Row {number + 1}", row)

    def _between_knots(self, number: int, question: Numeric, field: Field, answer: str, text: str) -> str:
        # Text must be a plain numeral: VALUE would make 15 of "1,5", and a date of "1-2".
        digits = ",".join(f'"{symbol}"' for symbol in "0123456789.")
        plain = (
            f'SUMPRODUCT(LEN({text})-LEN(SUBSTITUTE({text},{{{digits}}},"")))+(LEFT({text})="-")=LEN({text})'
        )
        parsed = f'IF({plain},IFERROR(_xlfn.NUMBERVALUE({text},".",","),""),"")'
        value = self._add(f"Number {number + 1}", f"IF(ISNUMBER({answer}),{answer},{parsed})")
        knots, (low, high) = self.layout.points(number, 1, skip=1), question.plausible
        row = f"MATCH({value},{knots},1)"
        inside = f"{row}+({value}-INDEX({knots},{row}))/(INDEX({knots},{row}+1)-INDEX({knots},{row}))"
        position = f"IF({value}<=MIN({knots}),1,IF({value}>=MAX({knots}),{len(question.knots)},{inside}))"
        position = f"IF(OR({value}<{_number(low)},{value}>{_number(high)}),-1,{position})"
        if field.codes:
            position = f"IF(OR({','.join(f'{value}={_number(code)}' for code in field.codes)}),0,{position})"
        return f"IF(ISNUMBER({value}),{position},-1)"

    def _score(self, own_class: int) -> str:
        column = POINTS_LEFT + own_class
        terms = [f"Points!{xl_rowcol_to_cell(POINTS_TOP + 1, column, True, True)}"]
        for number, (question, row) in enumerate(zip(self.layout.card.questions, self.rows, strict=True)):
            if isinstance(question, Numeric):
                points = self.layout.points(number, column, spare=1)
                terms.append(
                    f"INDEX({points},INT({row})+1)*(1+INT({row})-{row})+INDEX({points},INT({row})+2)*({row}-INT({row}))"
                )
            else:
                terms.append(f"INDEX({self.layout.points(number, column)},MAX({row},0)+1)")
        return "+".join(terms)


def _number(value: float) -> str:
    return repr(float(value)).upper()
