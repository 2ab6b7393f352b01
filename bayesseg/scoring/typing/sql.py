"""A scorecard as one SQL query."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.scoring.typing.questions import Numeric, Question
from bayesseg.scoring.typing.spellings import SPACES, Field, fields_of
from bayesseg.scoring.typing.tool import TypingTool

_HEADING = """\
-- A bayesseg typing tool, for SQLite 3.35 or later and DuckDB.
-- Each answer becomes a row of its question's table of points: 0 is no answer, and -1 is one that is not
-- recognised and counts as none. Each segment adds up its points, and a softmax gives the probabilities.
"""


def query(tool: TypingTool, table: Any, keep: Any) -> str:
    if isinstance(table, PathLike) or str(table).lower().endswith(".sql"):
        raise DataError("to_sql takes the name of the table of answers. Name the file to write with path=.")
    card = tool.card
    fields = [fields_of(question, tool.roles) for question in card.questions]
    if keep is None:
        keep = [field.column for own in fields for field in own] if tool.roles.id is None else [tool.roles.id]
    keep = listed(keep)
    carried = [f"kept_{i}" for i in range(len(keep))]
    texts, codes, rows = [], [], []
    for number, (question, own) in enumerate(zip(card.questions, fields, strict=True), 1):
        names = [f"answer_{number}_{pick}" for pick in range(1, len(own) + 1)]
        for name, field in zip(names, own, strict=True):
            texts.append(f"{_tidied(field)} AS {name}")
            codes.append(f"{_code(question, field, name)} AS {name}")
        rows.append(f"{_row(question, own, names)} AS row_{number}")
    numbers, classes = range(1, len(rows) + 1), range(1, len(card.start) + 1)
    unknown = (f"answer_{n}_{pick}" for n, own in enumerate(fields, 1) for pick in range(1, len(own) + 1))
    rows.append(f"{_count(f'{name} < 0' for name in unknown)} AS unknown_answers")
    scores = [
        "\n    + ".join(
            [
                _number(start),
                *(
                    _points(q, p[:, c], f"row_{n}")
                    for n, q, p in zip(numbers, card.questions, card.points, strict=True)
                ),
            ]
        )
        + f" AS score_{c + 1}"
        for c, start in enumerate(card.start)
    ]
    scores += [
        f"{_count(f'row_{n} > 0' for n in numbers)} AS answered",
        f"unknown_answers + {_count(f'row_{n} < 0' for n in numbers)} AS unrecognised",
    ]
    score_names, tallies = [f"score_{c}" for c in classes], ["answered", "unrecognised"]
    odds = [
        " + ".join(
            f"CASE WHEN score_{c} < peak - 500 THEN 0 ELSE EXP(score_{c} - peak) END"
            for c in np.flatnonzero(own) + 1
        )
        + f" AS odds_{s}"
        for s, own in enumerate(card.joining.T, 1)
    ]
    steps = {
        "texts": texts,
        "codes": codes,
        "positions": rows,
        "scores": scores,
        "peaks": [*tallies, *score_names, f"{_at_largest(score_names, score_names)} AS peak"],
        "odds": [*tallies, *odds],
    }
    # Qualified, because SQLite reads a quoted name that it cannot find as a piece of text.
    passed = [f"given.{_name(column)} AS {name}" for column, name in zip(keep, carried, strict=True)]
    source, clauses = ".".join(map(_name, listed(table))) + " AS given", []
    for step, columns in steps.items():
        # Materialised, or each step's expressions would be copied into every use in the next.
        clauses.append(f"typing_{step} AS MATERIALIZED (\n{_select([*passed, *columns], source)}\n)")
        passed, source = carried, f"typing_{step}"
    return f"{_HEADING}WITH " + ",\n".join(clauses) + f"\n{_select(_results(tool, keep, carried), source)}\n"


def _results(tool: TypingTool, keep: Sequence[Any], carried: Sequence[str]) -> list[str]:
    odds = [f"odds_{s}" for s in range(1, tool.k + 1)]
    numbered = all(isinstance(name, int) for name in tool.names)
    labels = [str(name) if numbered else _text(name) for name in tool.names]
    values = [
        _at_largest(odds, labels),
        *(f"{own} / ({' + '.join(odds)})" for own in odds),
        "answered",
        "unrecognised",
    ]
    headings = ["segment", *(f"probability_{name}" for name in tool.names), "answered", "unrecognised"]
    while {str(name).casefold() for name in keep} & set(map(str.casefold, headings)):
        headings = [f"new_{heading}" for heading in headings]
    return [
        f"{value} AS {_name(name)}"
        for value, name in zip([*carried, *values], [*keep, *headings], strict=True)
    ]


def _tidied(field: Field) -> str:
    text = f"COALESCE(CAST(given.{_name(field.column)} AS VARCHAR), '')"
    for space in [*(f"'{space}'" for space in SPACES), "'    '", "'  '", "'  '"]:
        text = f"REPLACE({text}, {space}, ' ')"
    return f"LOWER(TRIM({text}))"


def _code(question: Question, field: Field, name: str) -> str:
    by_row = defaultdict(list)
    for spelling, row in field.rows.items():
        by_row[row].append(_text(spelling))
    cases = [f"WHEN {name} IN ({', '.join(own)}) THEN {row}" for row, own in sorted(by_row.items())]
    if not isinstance(question, Numeric):
        return _case(cases, "-1")
    value, knots, (low, high) = f"CAST({name} AS DOUBLE PRECISION)", question.knots, question.plausible
    # SQLite would cast any other text to some number, and other databases would stop.
    rest = f"LTRIM(LTRIM({name}, '+-'), '0123456789.')"
    plain = (
        f"SUBSTR(LTRIM({name}, '+-.'), 1, 1) BETWEEN '0' AND '9' AND SUBSTR({name}, 2, 1) NOT IN ('+', '-') "
        f"AND {name} NOT LIKE '%.%.%' AND RTRIM({rest}, '0123456789') IN ('', 'e', 'e+', 'e-') "
        f"AND {rest} NOT IN ('e', 'e+', 'e-')"
    )
    cases.append(f"WHEN NOT ({plain}) THEN -1")
    cases += [f"WHEN {value} = {_number(code)} THEN 0" for code in field.codes]
    cases.append(f"WHEN {value} NOT BETWEEN {_number(low)} AND {_number(high)} THEN -1")
    cases.append(f"WHEN {value} < {_number(knots[0])} THEN 1")
    for row, (left, right) in enumerate(pairwise(knots), 1):
        cases.append(
            f"WHEN {value} < {_number(right)} THEN {row} + ({value} - {_number(left)}) / {_number(right - left)}"
        )
    return _case(cases, str(len(knots)))


def _row(question: Question, fields: Sequence[Field], names: Sequence[str]) -> str:
    known = [f"CASE WHEN {name} > 0 THEN {name} ELSE 0 END" for name in names]
    if len(names) == 1 or fields[0].levels is None:
        return known[0]
    twice = f"WHEN {names[0]} > 0 AND {names[0]} = {names[1]} THEN -1"
    return _case([twice], f"{len(fields[0].levels.labels) + 1} * {known[0]} + {known[1]}")


def _points(question: Question, points: Array, row: str) -> str:
    if isinstance(question, Numeric):
        slopes = np.diff(points, append=points[-1])
        cases = [
            f"WHEN {row} >= {r} THEN {_number(points[r])} + ({row} - {r}) * {_number(slopes[r])}"
            for r in range(len(points) - 1, 0, -1)
        ]
        return f"CASE {' '.join(cases)} ELSE 0 END"
    return f"CASE {row} {' '.join(f'WHEN {r} THEN {_number(points[r])}' for r in range(1, len(points)))} ELSE 0 END"


def _at_largest(columns: Sequence[str], results: Sequence[str]) -> str:
    """The result that goes with the largest column, or with the first of equals."""
    tests = (
        " AND ".join(f"{own} >= {later}" for later in columns[i + 1 :]) for i, own in enumerate(columns[:-1])
    )
    return _case(
        [f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=False)], results[-1]
    )


def _case(cases: Sequence[str], otherwise: str) -> str:
    return "\n    ".join(["CASE", *cases, f"ELSE {otherwise} END"])


def _count(conditions: Iterable[str]) -> str:
    return " + ".join(f"CASE WHEN {condition} THEN 1 ELSE 0 END" for condition in conditions)


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _number(value: float) -> str:
    """With an exponent, which makes it a float and no decimal in every database."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def _text(value: Any) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def _name(value: Any) -> str:
    return '"' + str(value).replace('"', '""') + '"'
