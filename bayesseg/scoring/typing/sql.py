"""A scorecard as one SQL query, in steps from the answers' text to the segments' probabilities."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from os import PathLike

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.scoring.typing.exported import ExportedRule
from bayesseg.scoring.typing.questions import NumericQuestion, Question
from bayesseg.scoring.typing.raw_columns import FENCE, CellTest, Dialect, raw_code
from bayesseg.scoring.typing.scorecard import Scorecard
from bayesseg.scoring.typing.spellings import REPLACED, AnswerColumn

_HEADING = """\
-- A bayesseg typing tool, for SQLite 3.35, PostgreSQL 12 and DuckDB, or later.
-- Each answer becomes a row of its question's table of points: 0 is no answer, and -1 is one that is not
-- recognised and counts as none. Each segment adds up its points, and a softmax gives the probabilities.
"""
_TALLIES = ["answered", "unrecognised"]
# A score this far below the highest has odds of 0, since a database may stop at an underflow.
_NEGLIGIBLE = 500

# The name within the query of each column's text: as it is, and as a list that is cut at some separator.
type _Cells = dict[tuple[Name, str], str]


def query(rule: ExportedRule, table: str | tuple[str, ...], keep: Name | Iterable[Name] | None) -> str:
    """The text of `TypingTool.to_sql`."""
    if isinstance(table, PathLike) or str(table).lower().endswith(".sql"):
        raise DataError("to_sql takes the name of the table of answers. Name the file to write with path=.")
    kept = _kept_columns(rule, keep)
    aliases = [f"kept_{number}" for number in range(len(kept))]
    cells = _cell_aliases(rule)
    steps = {
        "texts": [f"{_tidied(name, separator)} AS {alias}" for (name, separator), alias in cells.items()],
        "cells": _cells(rule, cells),
        "codes": _codes(rule, cells),
        "positions": _positions(rule),
        "scores": _scores(rule.card),
        "peaks": _peaks(rule.card),
        "odds": _odds(rule.card),
    }
    # Qualified, because SQLite reads a quoted name that it cannot find as a piece of text.
    passed_on = [f"given.{_name(name)} AS {alias}" for name, alias in zip(kept, aliases, strict=True)]
    source = ".".join(map(_name, listed(table))) + " AS given"
    clauses = []
    for step, columns in steps.items():
        # Materialised, or each step's expressions would be copied into every use in the next.
        clauses.append(f"typing_{step} AS MATERIALIZED (\n{_select([*passed_on, *columns], source)}\n)")
        passed_on = aliases
        source = f"typing_{step}"
    results = _select(_results(rule.names, kept, aliases), source)
    # A name may hold a line break, which would end its comment.
    needed = "".join(f"--   {' '.join(_name(name).splitlines())}\n" for name in rule.sources)
    return f"{_HEADING}-- It reads these columns:\n{needed}WITH " + ",\n".join(clauses) + f"\n{results}\n"


def _kept_columns(rule: ExportedRule, keep: Name | Iterable[Name] | None) -> Sequence[Name]:
    if keep is not None:
        return listed(keep)
    if rule.roles.id is not None:
        return [rule.roles.id]
    return rule.sources


def _cell_aliases(rule: ExportedRule) -> _Cells:
    lists = [(test.column, test.separator) for test in rule.tests if test.separator]
    cells = dict.fromkeys([*((name, "") for name in rule.sources), *lists])
    return dict(zip(cells, _numbered("cell", len(cells)), strict=True))


def _answers(rule: ExportedRule) -> Iterator[tuple[Question, AnswerColumn, str]]:
    """Every column of answers, with its question and its name within the query."""
    for number, (question, columns) in enumerate(
        zip(rule.card.questions, rule.answer_columns, strict=True), 1
    ):
        for column, alias in zip(columns, _answer_aliases(number, columns), strict=True):
            yield question, column, alias


def _answer_aliases(number: int, columns: Sequence[AnswerColumn]) -> list[str]:
    return [f"answer_{number}_{pick}" for pick in range(1, len(columns) + 1)]


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(1, count + 1)]


# The steps, in order.


def _tidied(name: Name, separator: str) -> str:
    """The cell as text in lower case, with single spaces and none at its ends. A list gets its fences."""
    text = f"COALESCE(CAST(given.{_name(name)} AS VARCHAR), '')"
    fences = [(separator, 2 * FENCE)] if separator else []
    for old, new in (*fences, *REPLACED.items(), ("    ", " "), ("  ", " "), ("  ", " ")):
        text = f"REPLACE({text}, {_text(old)}, {_text(new)})"
    return f"LOWER(TRIM({text}))"


def _cells(rule: ExportedRule, cells: _Cells) -> list[str]:
    """Lists without spaces at their fences; and decimals without their last zeros, of which a type sets the number."""
    known: dict[Name, set[str]] = defaultdict(set)
    for _, column, _ in _answers(rule):
        known[column.name].update(column.rows)
    for test in rule.tests:
        known[test.column].update(test.spellings)
    columns = []
    for (name, separator), alias in cells.items():
        if separator:
            tight = f"REPLACE(REPLACE({alias}, ' {FENCE}', '{FENCE}'), '{FENCE} ', '{FENCE}')"
            text = f"'{FENCE}' || {_without_zeros(alias, (), tight)} || '{FENCE}'"
        else:
            text = _without_zeros(alias, known[name], alias)
        columns.append(f"{text} AS {alias}")
    return columns


def _without_zeros(text: str, known: Iterable[str], otherwise: str) -> str:
    """3 for 3.000. A `known` spelling stays, since the answer "1.10" may be another than "1.1"."""
    is_decimal = f"LTRIM(RTRIM({text}, '0123456789'), '-0123456789') = '.' AND {text} LIKE '_%.%0'"
    if stays := sorted(spelling for spelling in known if "." in spelling and spelling.endswith("0")):
        is_decimal += f" AND {text} NOT IN ({', '.join(map(_text, stays))})"
    return _choice(is_decimal, f"RTRIM(RTRIM({text}, '0'), '.')", otherwise)


def _codes(rule: ExportedRule, cells: _Cells) -> list[str]:
    def tested(test: CellTest) -> str:
        cell = cells[test.column, test.separator]
        if test.separator:
            times = (
                f"(LENGTH({cell}) - LENGTH(REPLACE({cell}, {option}, ''))) / LENGTH({option})"
                for option in map(_text, test.spellings)
            )
            return f"({' + '.join(times)})"
        text = f"SUBSTR({cell}, 1, {test.start})" if test.start else cell
        return _count([f"{text} IN ({', '.join(map(_text, test.spellings))})"])

    codes = []
    for question, column, alias in _answers(rule):
        own = partial(_code, question, column, cells.get((column.name, ""), ""))
        codes.append(f"{raw_code(column, rule.roles, own, Dialect(tested, _choice))} AS {alias}")
    return codes


def _code(question: Question, column: AnswerColumn, alias: str) -> str:
    """The answer's number or, between knots, its fraction; 0 for none, and -1 if it is not recognised."""
    spellings_by_row = defaultdict(list)
    for spelling, row in column.rows.items():
        spellings_by_row[row].append(_text(spelling))
    cases = [
        f"WHEN {alias} IN ({', '.join(spellings)}) THEN {row}"
        for row, spellings in sorted(spellings_by_row.items())
    ]
    if not isinstance(question, NumericQuestion):
        return _case(cases, "-1")

    value = f"CAST({alias} AS DOUBLE PRECISION)"
    low, high = question.plausible
    cases.append(f"WHEN NOT ({_is_numeral(alias)}) THEN -1")
    cases += [f"WHEN {value} = {_number(code)} THEN 0" for code in column.missing_codes]
    cases.append(f"WHEN {value} NOT BETWEEN {_number(low)} AND {_number(high)} THEN -1")
    cases.append(f"WHEN {value} < {_number(question.knots[0])} THEN 1")
    for row, (left, right) in enumerate(pairwise(question.knots), 1):
        fraction = f"({value} - {_number(left)}) / {_number(right - left)}"
        cases.append(f"WHEN {value} < {_number(right)} THEN {row} + {fraction}")
    return _case(cases, str(len(question.knots)))


def _is_numeral(text: str) -> str:
    """SQLite would cast any other text to some number, and other databases would stop."""
    exponent = f"LTRIM(LTRIM({text}, '+-'), '0123456789.')"
    conditions = [
        f"SUBSTR(LTRIM({text}, '+-.'), 1, 1) BETWEEN '0' AND '9'",
        f"SUBSTR({text}, 2, 1) NOT IN ('+', '-')",
        f"{text} NOT LIKE '%.%.%'",
        f"RTRIM({exponent}, '0123456789') IN ('', 'e', 'e+', 'e-')",
        f"{exponent} NOT IN ('e', 'e+', 'e-')",
        f"LENGTH(LTRIM({exponent}, 'e+-')) < 3",  # PostgreSQL stops at an overflow
    ]
    return " AND ".join(conditions)


def _positions(rule: ExportedRule) -> list[str]:
    """Each question's row of points, or -1 for one item picked twice; and the count of unknown answers."""
    positions = []
    for number, columns in enumerate(rule.answer_columns, 1):
        aliases = _answer_aliases(number, columns)
        known = [f"CASE WHEN {alias} > 0 THEN {alias} ELSE 0 END" for alias in aliases]
        row = known[0]
        if len(columns) > 1:
            best, worst = aliases
            twice = f"WHEN {best} > 0 AND {best} = {worst} THEN -1"
            row = _case([twice], f"{len(columns[0].labels) + 1} * {known[0]} + {known[1]}")
        positions.append(f"{row} AS row_{number}")
    unknown = _count(f"{alias} < 0" for _, _, alias in _answers(rule))
    return [*positions, f"{unknown} AS unknown_answers"]


def _scores(card: Scorecard) -> list[str]:
    rows = _numbered("row", len(card.questions))
    scores = []
    for class_number, start in enumerate(card.start):
        # PostgreSQL would otherwise work in decimals, which is slow.
        terms = [f"CAST({_number(start)} AS DOUBLE PRECISION)"]
        for question, table, row in zip(card.questions, card.points, rows, strict=True):
            terms.append(_points(question, table[:, class_number], row))
        scores.append("\n    + ".join(terms) + f" AS score_{class_number + 1}")
    answered = _count(f"{row} > 0" for row in rows)
    picked_twice = _count(f"{row} < 0" for row in rows)
    return [*scores, f"{answered} AS answered", f"unknown_answers + {picked_twice} AS unrecognised"]


def _points(question: Question, points: Array, row: str) -> str:
    """What the answer in `row` adds to one class, whose `points` have shape (rows,)."""
    answers = range(1, len(points))
    if not isinstance(question, NumericQuestion):
        cases = [f"WHEN {answer} THEN {_number(points[answer])}" for answer in answers]
        return f"CASE {row} {' '.join(cases)} ELSE 0 END"
    slopes = np.diff(points, append=points[-1])
    cases = [
        f"WHEN {row} >= {knot} THEN {_number(points[knot])} + ({row} - {knot}) * {_number(slopes[knot])}"
        for knot in reversed(answers)
    ]
    return f"CASE {' '.join(cases)} ELSE 0 END"


def _peaks(card: Scorecard) -> list[str]:
    scores = _numbered("score", len(card.start))
    return [*_TALLIES, *scores, f"{_at_largest(scores, scores)} AS peak"]


def _odds(card: Scorecard) -> list[str]:
    """Each segment's ``exp(score - peak)``, summed over its classes."""
    of_classes = [
        f"CASE WHEN {score} < peak - {_NEGLIGIBLE} THEN 0 ELSE EXP({score} - peak) END"
        for score in _numbered("score", len(card.start))
    ]
    odds = []
    for segment, is_part in enumerate(card.joining.T, 1):
        terms = (of_classes[class_number] for class_number in np.flatnonzero(is_part))
        odds.append(f"{' + '.join(terms)} AS odds_{segment}")
    return [*_TALLIES, *odds]


def _results(names: Sequence[Name], kept: Sequence[Name], aliases: Sequence[str]) -> list[str]:
    odds = _numbered("odds", len(names))
    numbered = all(isinstance(name, int) for name in names)
    labels = [str(name) if numbered else _text(name) for name in names]
    probabilities = [f"{of_segment} / ({' + '.join(odds)})" for of_segment in odds]
    values = [*aliases, _at_largest(odds, labels), *probabilities, *_TALLIES]

    headings = ["segment", *(f"probability_{name}" for name in names), *_TALLIES]
    taken = {str(name).casefold() for name in kept}
    while any(heading.casefold() in taken for heading in headings):
        headings = [f"new_{heading}" for heading in headings]
    return [f"{value} AS {_name(name)}" for value, name in zip(values, [*kept, *headings], strict=True)]


# SQL's own forms.


def _at_largest(columns: Sequence[str], results: Sequence[str]) -> str:
    """The result that goes with the largest column, or with the first of equals."""
    cases = []
    for place, column in enumerate(columns[:-1]):
        is_largest = " AND ".join(f"{column} >= {later}" for later in columns[place + 1 :])
        cases.append(f"WHEN {is_largest} THEN {results[place]}")
    return _case(cases, results[-1])


def _case(cases: Sequence[str], otherwise: str) -> str:
    return "\n    ".join(["CASE", *cases, f"ELSE {otherwise} END"])


def _choice(condition: str, then: object, otherwise: object) -> str:
    return f"CASE WHEN {condition} THEN {then} ELSE {otherwise} END"


def _count(conditions: Iterable[str]) -> str:
    return " + ".join(_choice(condition, 1, 0) for condition in conditions)


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _number(value: float) -> str:
    """A literal with an exponent, which keeps DuckDB from taking it for a decimal of few digits."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def _text(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def _name(value: object) -> str:
    return '"' + str(value).replace('"', '""') + '"'
