"""The typing tool as an Excel workbook: plain formulas, with no macros and no respondents."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_range, xl_range_abs, xl_rowcol_to_cell

from bayesseg.base import limits
from bayesseg.base.atomic import replacing
from bayesseg.base.errors import DataError
from bayesseg.base.options import whole_number
from bayesseg.scoring.typing.formulas import POINTS_LEFT, POINTS_TOP, Layout, Working, spellings_of
from bayesseg.scoring.typing.questions import Numeric, Question, Task
from bayesseg.scoring.typing.spellings import Field
from bayesseg.scoring.typing.tool import TypingTool

MOST_ROWS = 20_000
_FORMULA_CHARACTERS = 8192
_RESULTS_TOP = 6
_INK, _RULE = "#1F3A5F", "#D0D7E1"
_LINED = {"bottom": 1, "bottom_color": _RULE, "valign": "vcenter"}
_INPUT = {"bg_color": "#FFF9E5", "border": 1, "border_color": "#E3D5A3", "valign": "vcenter", "align": "left"}
_HEADING = {"bold": True, "font_color": "white", "bg_color": _INK, "valign": "vcenter", "text_wrap": True}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 16, "font_color": _INK},
    "note": {"font_color": "#5A6675"},
    "heading": {**_HEADING, "align": "left"},
    "over_numbers": {**_HEADING, "align": "right"},
    "text": {**_LINED, "text_wrap": True, "align": "left"},
    "result": {**_LINED, "bold": True, "font_color": _INK, "align": "left", "indent": 1},
    "verdict": {
        "bold": True,
        "font_size": 14,
        "font_color": _INK,
        "bg_color": "#EAF1F9",
        **_LINED,
        "align": "left",
    },
    "alert": {"font_color": "#B3541E", "indent": 1, "valign": "vcenter"},
    "percent": {**_LINED, "num_format": "0.0%"},
    "points": {**_LINED, "num_format": "0.000"},
    "number_input": _INPUT,
    # As text, or Excel would make a date of an answer such as 1-2, and a formula of =1+1.
    "text_input": {**_INPUT, "num_format": "@"},
}


def write_workbook(tool: TypingTool, path: str | PathLike[str], rows: int) -> None:
    rows = whole_number(rows, "rows", 1, MOST_ROWS)
    if Path(path).suffix.lower() != ".xlsx":
        raise DataError(f"Cannot write {path}: the name must end in .xlsx.")
    with replacing(path) as temporary, xlsxwriter.Workbook(temporary) as book:
        _Writer(book, tool).write(rows)


class _Writer:
    def __init__(self, book: Any, tool: TypingTool) -> None:
        self.book, self.tool, self.layout = book, tool, Layout(tool)
        self.styles = {name: book.add_format(style) for name, style in _STYLES.items()}

    def write(self, rows: int) -> None:
        self._respondent(self._sheet("Respondent"))
        self._batch(self._sheet("Batch"), rows)
        if self.tool.card.tasks:
            self._tasks(self._sheet("Tasks"))
        self._accuracy(self._sheet("Accuracy"))
        self._points(self._sheet("Points"))
        self._spellings(self._sheet("Spellings"))

    def _sheet(self, name: str) -> Any:
        sheet = self.book.add_worksheet(name)
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def _put(self, sheet: Any, row: int, column: int, values: Sequence[Any], style: str = "text") -> None:
        """Values along a row. Text stays text, whatever it starts with."""
        for at, value in enumerate(values, column):
            if pd.isna(value) or value == "":
                sheet.write_blank(row, at, None, self.styles[style])
            elif pd.api.types.is_number(value) and not pd.api.types.is_bool(value):
                sheet.write_number(row, at, value, self.styles[style])
            elif str(value).startswith("<r>"):  # which XlsxWriter would pass on as its own markup
                sheet.write_rich_string(row, at, "<", "r", str(value)[2:], self.styles[style])
            else:
                sheet.write_string(row, at, str(value), self.styles[style])

    def _formula(self, sheet: Any, row: int, column: int, formula: str, style: str | None = None) -> None:
        limits.check(
            len(formula), _FORMULA_CHARACTERS, "Characters in an Excel formula", "Use SQL, or a shorter tool."
        )
        # No stored result, so that every program calculates on opening.
        sheet.write_formula(row, column, formula, self.styles.get(style or ""), "")

    def _working(self, sheet: Any, working: Working) -> None:
        for column, (_, formula) in enumerate(working.cells, working.first):
            self._formula(sheet, working.row, column, formula)

    def _hide(self, sheet: Any, working: Working) -> None:
        self._put(sheet, 0, working.first, [heading for heading, _ in working.cells], "note")
        sheet.set_column(working.first, working.first + len(working.cells) - 1, 12, None, {"hidden": True})

    def _inputs(self, sheet: Any, number: int, column: int, rows: range) -> None:
        """The cells for one column of answers, with its list or its range."""
        question, field = self.layout.inputs[number]
        worded = field.levels is not None and any(isinstance(label, str) for label in field.levels.labels)
        for row in rows:
            self._put(sheet, row, column, [""], "text_input" if worded else "number_input")
        if isinstance(question, Numeric):
            low, high = question.plausible
            rule = {"validate": "decimal", "criteria": "between", "minimum": low, "maximum": high}
        else:
            count = len(field.levels.labels) if field.levels else 0
            rule = {
                "validate": "list",
                "source": f"=Spellings!{xl_range_abs(1, 4 + number, count, 4 + number)}",
            }
        warning = {"error_type": "warning", "error_message": "The tool does not expect this answer."}
        sheet.data_validation(rows[0], column, rows[-1], column, rule | warning)

    def _respondent(self, sheet: Any) -> None:
        tool, inputs = self.tool, self.layout.inputs
        top = _RESULTS_TOP + tool.k + 2
        last = top + len(inputs) - 1
        for column, width in enumerate([4, 72, 30, 18]):
            sheet.set_column(column, column, width)
        self._put(sheet, 0, 0, ["Typing tool"], "title")
        advice = "Follow 'ask next', and type #N/A to skip." if tool.adaptive else "A gap is allowed."
        self._put(sheet, 1, 0, [f"Enter one person's answers in the yellow cells. {advice}"], "note")
        self._put(sheet, top - 1, 0, ["", "Question", "Answer"], "heading")
        cells = [xl_rowcol_to_cell(row, 2) for row in range(top, last + 1)]
        working = Working(self.layout, 1, 5, cells, xl_range(top, 2, last, 2))
        coming = working.next_question() if tool.adaptive else None
        for number, (question, field) in enumerate(inputs):
            row, place, wording = top + number, tool.card.questions.index(question), _wording(question, field)
            self._put(sheet, row, 0, [place + 1 if field.column == question.columns[0] else "", wording])
            sheet.set_row(row, 7 + 15 * sum(math.ceil(len(line) / 72) for line in wording.split("\n")))
            self._inputs(sheet, number, 2, range(row, row + 1))
            otherwise = f'IF({coming}={place + 1},"ask next","")' if coming else '""'
            status = f'IF({working.rows[place]}<0,"picked twice",{otherwise})'
            self._formula(sheet, row, 3, f'=IF({working.codes[number]}<0,"not recognised",{status})', "alert")
        self._results(sheet, working)
        self._working(sheet, working)
        self._hide(sheet, working)
        sheet.set_selection(top, 2, top, 2)
        sheet.print_area(0, 0, last, 3)

    def _results(self, sheet: Any, working: Working) -> None:
        top, last = _RESULTS_TOP, _RESULTS_TOP + self.tool.k - 1
        self._put(sheet, top - 1, 0, ["", "Segment"], "heading")
        self._put(sheet, top - 1, 2, ["Probability"], "over_numbers")
        for segment, name in enumerate(self.tool.names):
            self._put(sheet, top + segment, 0, ["", name])
            self._formula(sheet, top + segment, 2, working.probability(segment), "percent")
        bar = {
            "type": "data_bar",
            "bar_color": "#9DC3E6",
            "bar_solid": True,
            "min_type": "num",
            "max_type": "num",
        }
        sheet.conditional_format(top, 2, last, 2, bar | {"min_value": 0, "max_value": 1})
        names, probabilities = (xl_range_abs(top, column, last, column) for column in (1, 2))
        self._put(sheet, top - 3, 1, ["Likeliest segment"], "verdict")
        self._formula(sheet, top - 3, 2, working.likeliest(names, probabilities), "verdict")
        self._formula(sheet, top - 3, 3, working.check(), "alert")
        sheet.set_row(top - 3, 26)

    def _batch(self, sheet: Any, rows: int) -> None:
        tool, columns = self.tool, [field.column for _, field in self.layout.inputs]
        result = len(columns) + 1
        check = result + tool.k + 1
        self._put(
            sheet, 0, 0, ["id" if tool.roles.id is None else tool.roles.id, *columns, "Segment"], "heading"
        )
        self._put(sheet, 0, result + 1, tool.names, "over_numbers")
        self._put(sheet, 0, check, ["  Check"], "heading")
        for column, (_, field) in enumerate(self.layout.inputs, 1):
            texts = [field.column, *(field.levels.labels if field.levels else ())]
            sheet.set_column(column, column, _width(texts))
            self._inputs(sheet, column - 1, column, range(1, rows + 1))
        sheet.set_column(result, check - 1, _width(tool.names))
        sheet.set_column(check, check, 18)
        names = xl_range_abs(0, result + 1, 0, check - 1)
        for row in range(1, rows + 1):
            cells = [xl_rowcol_to_cell(row, column) for column in range(1, result)]
            working = Working(self.layout, row, check + 1, cells, xl_range(row, 0, row, result - 1))
            self._put(sheet, row, 0, [""], "text_input")
            self._formula(
                sheet,
                row,
                result,
                working.likeliest(names, xl_range(row, result + 1, row, check - 1)),
                "result",
            )
            for segment in range(tool.k):
                self._formula(sheet, row, result + 1 + segment, working.probability(segment), "percent")
            self._formula(sheet, row, check, working.check(), "alert")
            self._working(sheet, working)
        self._hide(sheet, working)
        end = "The formulas end here. For more people, insert rows above and copy a whole row into them."
        self._put(sheet, rows + 1, result, [end], "note")
        sheet.set_row(0, 32)
        sheet.freeze_panes(1, 1)
        sheet.repeat_rows(0)

    def _tasks(self, sheet: Any) -> None:
        table = self.tool.questions.iloc[len(self.tool.columns) :].dropna(axis=1, how="all")
        self._put(sheet, 0, 0, list(table.columns), "heading")
        for row, values in enumerate(table.itertuples(index=False), 1):
            self._put(sheet, row, 0, values)
        for column, (name, values) in enumerate(table.items()):
            sheet.set_column(column, column, _width([name, *values], 60))
        sheet.freeze_panes(1, 0)

    def _accuracy(self, sheet: Any) -> None:
        tool, curve = self.tool, self.tool.curve
        sheet.set_column(0, 0, _width([*tool.names, "Questions"]) + 2)
        sheet.set_column(1, max(tool.k + 1, 4), max(_width(tool.names), 14))
        word = "Simulated accuracy" if tool.simulated else "Accuracy"
        self._put(sheet, 0, 0, [f"{word}: {tool.accuracy:.0%}"], "title")
        notes = [tool.basis, f"Putting everyone in the largest segment would get {tool.baseline:.0%} right."]
        notes += [
            "Simulated people are all alike within a segment, so real ones may be typed less well."
        ] * tool.simulated
        for row, note in enumerate([*notes, *tool.warnings], 1):
            self._put(sheet, row, 0, [note], "note")
        headings = ["Size", "Typed as it", "Share found", "Typed rightly"]
        top = self._table(sheet, row + 2, "Segment", tool.by_segment.set_axis(headings, axis=1))
        by_length = pd.concat([curve["accuracy"].rename("Everyone"), tool.curve_by_segment], axis=1)
        end = self._table(sheet, top, "Questions", by_length)
        chart = self.book.add_chart({"type": "line"})
        for column in range(1, min(tool.k, 10) + 2):
            line = {"width": 3.0, "color": _INK} if column == 1 else {"width": 1.25}
            ranges = ([sheet.name, top + 1, at, end - 2, at] for at in (0, column))
            series = dict(zip(("categories", "values"), ranges, strict=True))
            chart.add_series({"name": [sheet.name, top, column], "line": line, **series})
        grid = {"visible": True, "line": {"color": _RULE}}
        chart.set_x_axis({"name": "Questions"})
        chart.set_y_axis({"name": word, "min": 0, "max": 1, "num_format": "0%", "major_gridlines": grid})
        chart.set_size({"width": 680, "height": 320})
        sheet.insert_chart(end, 0, chart)
        sheet.fit_to_pages(1, 1)

    def _table(self, sheet: Any, top: int, corner: str, shares: pd.DataFrame) -> int:
        """Writes a table of percentages, and gives the row at which the next may start."""
        self._put(sheet, top, 0, [corner], "heading")
        self._put(sheet, top, 1, list(shares.columns), "over_numbers")
        for row, (name, values) in enumerate(shares.iterrows(), top + 1):
            self._put(sheet, row, 0, [name])
            self._put(sheet, row, 1, list(values), "percent")
        return top + len(shares) + 2

    def _points(self, sheet: Any) -> None:
        tool, card, right = self.tool, self.tool.card, POINTS_LEFT + self.layout.classes + 1
        rule = (
            "Add each answer's points to the start; numbers between two rows get points in proportion. "
            "A probability is exp(score) over the sum of all exp(score)."
        )
        self._put(sheet, 0, 0, [rule], "note")
        self._put(sheet, POINTS_TOP, 0, ["Question", "Answer"], "heading")
        self._put(sheet, POINTS_TOP, POINTS_LEFT, tool.score_names, "over_numbers")
        self._put(sheet, POINTS_TOP + 1, 0, ["Start", ""])
        self._put(sheet, POINTS_TOP + 1, POINTS_LEFT, card.start.tolist(), "points")
        if tool.adaptive:
            self._put(
                sheet, POINTS_TOP, right, [f"Chance in {name}" for name in tool.score_names], "over_numbers"
            )
        for number, question in enumerate(card.questions):
            name = f"Task {question.name}" if isinstance(question, Task) else question.name
            for offset, label in enumerate(["(no answer)", *question.labels]):
                row = self.layout.first_rows[number] + offset
                self._put(sheet, row, 0, [name, label])
                self._put(sheet, row, POINTS_LEFT, card.points[number][offset].tolist(), "points")
                if tool.adaptive:
                    self._put(sheet, row, right, card.chances[number][offset].tolist(), "percent")
        sheet.set_column(0, 0, _width([question.name for question in card.questions]))
        sheet.set_column(
            1, 1, _width([label for question in card.questions for label in question.labels], 60)
        )
        sheet.set_column(POINTS_LEFT, right + self.layout.classes, _width(tool.score_names))
        sheet.freeze_panes(POINTS_TOP + 1, 0)

    def _spellings(self, sheet: Any) -> None:
        self._put(sheet, 0, 0, ["Column", "Spelling", "Answer number"], "heading")
        for number, ((_, field), (first, _)) in enumerate(
            zip(self.layout.inputs, self.layout.spellings, strict=True)
        ):
            for row, pair in enumerate(spellings_of(field), first):
                self._put(sheet, row, 0, [field.column, *pair])
            self._put(sheet, 0, 4 + number, [field.column], "heading")
            for row, label in enumerate(field.levels.labels if field.levels else ["(a number)"], 1):
                self._put(sheet, row, 4 + number, [label])
        sheet.set_column(0, 4 + len(self.layout.inputs), 22)
        sheet.hide()


def _wording(question: Question, field: Field) -> str:
    if not isinstance(question, Task):
        return f"{question.name}: {question.text}" if question.text else str(question.name)
    pick = str(field.column).split("_", 2)[2]
    if field.column != question.columns[0]:
        return f"Task {question.name}: {pick}"
    if question.shown.shape[1] == 1:
        return f"Task {question.name}: {pick} of " + "; ".join(map(_shown, question.shown.iloc[:, 0]))
    lines = (
        f"{place}) "
        + ("; ".join(f"{name}: {_shown(value)}" for name, value in row.dropna().items()) or "None of these")
        for place, (_, row) in enumerate(question.shown.iterrows(), 1)
    )
    return "\n".join([f"Task {question.name}: {pick}", *lines])


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _width(texts: Sequence[Any], most: int = 32) -> int:
    return min(max([10, *(len(str(text)) for text in texts)]) + 3, most)
