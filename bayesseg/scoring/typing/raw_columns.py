"""How an export finds a question's answer in the file's own columns, as the question's `Layout` does in Python.

The reckoning is written once, as sums of tests on cells, and the SQL and the workbook each spell it their way.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.columns.layouts import Dummies, TickList
from bayesseg.data.column import answer_key
from bayesseg.data.layout import Filter
from bayesseg.data.roles import Roles
from bayesseg.data.vocabulary import BLANKS, NO, NO_PREFIX, YES
from bayesseg.scoring.typing.spellings import NOT_RECOGNISED, AnswerColumn, spellings_of

# Stands in a list for its separator, which may be a line break that tidying would make a space of. It is doubled
# between options, so that each has one to itself on either side.
FENCE = "\N{BROKEN BAR}"


@dataclass(frozen=True)
class CellTest:
    """1 if a column's tidied text is one of the `spellings`, and else 0.

    Attributes
    ----------
    separator : str
        If there is one, the cell is a list, and the test counts how often it holds any of them between fences.
    start : int
        If it is not 0, only so many of the first characters are compared.
    """

    column: Name
    spellings: tuple[str, ...]
    separator: str = ""
    start: int = 0


class Dialect(NamedTuple):
    """How one export writes a test, and a choice from its condition and its two outcomes."""

    test: Callable[[CellTest], str]
    choice: Callable[[str, object, object], str]


def raw_code(column: AnswerColumn, roles: Roles, own: Callable[[], str], dialect: Dialect) -> str:
    """The expression for the answer's row of points. `own` gives that of a column that stands in the file itself."""
    layout, filter = roles.derived.get(column.name), roles.filters.get(column.name)
    if layout is None:
        code = own()
    elif isinstance(layout, TickList) and column.labels:
        code = _of_list(layout, column, roles, dialect)
    elif isinstance(layout, Dummies) and column.labels:
        code = _of_dummies(layout, column, roles, dialect)
    else:
        raise _beyond_export(column.name)
    if filter is None:
        return code
    if not roles.derived.keys().isdisjoint([filter.by, *filter.columns]):
        raise _beyond_export(column.name)
    return dialect.choice(f"{_signs_of_asking(filter, dialect)} > 0", code, 0)


def raw_tests(columns: Iterable[AnswerColumn], roles: Roles) -> list[CellTest]:
    """Every test that `raw_code` makes for these columns."""
    tests: dict[CellTest, str] = {}
    for column in columns:
        raw_code(column, roles, str, Dialect(lambda test: tests.setdefault(test, ""), lambda *_: ""))
    return list(tests)


def _of_list(layout: TickList, column: AnswerColumn, roles: Roles, dialect: Dialect) -> str:
    def times(option: str) -> str:
        """An option may be part of a longer one, as "Tea" is of "Tea, iced". That is no tick for it."""
        own = _fenced(answer_key(option), layout.separator)
        longer = [
            other
            for other in map(str, layout.options)
            if own in (fenced := _fenced(answer_key(other), layout.separator)) and own != fenced
        ]
        spellings = sorted({_fenced(spelling, layout.separator) for spelling in spellings_of([option])})
        listed = dialect.test(CellTest(layout.column, tuple(spellings), _cut_at(layout.separator)))
        return f"({' - '.join([listed, *map(times, longer)])})"

    option = str(layout.options[layout.derived.index(str(column.name))])
    ticked = dialect.choice(f"{times(option)} > 0", _row(column, 1), _row(column, 0))
    return dialect.choice(f"{_is_blank(layout.column, roles, dialect)} > 0", 0, ticked)


def _of_dummies(layout: Dummies, column: AnswerColumn, roles: Roles, dialect: Dialect) -> str:
    ticks = [_is_ticked(box, layout.ticks, roles.missing_in(box), dialect) for box in layout.columns]
    rows = [_row(column, label) for label in layout.labels]
    chosen = " + ".join(f"{tick} * ({row})" for tick, row in zip(ticks, rows, strict=False))
    otherwise = "0"
    if len(rows) > len(ticks):
        blanks = [_is_blank(box, roles, dialect) for box in layout.columns]
        otherwise = dialect.choice(f"{' + '.join([*ticks, *blanks])} = 0", rows[-1], 0)
    return dialect.choice(f"{' + '.join(ticks)} = 1", chosen, otherwise)


def _signs_of_asking(filter: Filter, dialect: Dialect) -> str:
    """A sum that is 0 for whoever fails the filter and has no tick."""
    if filter.answers:
        passes = dialect.test(CellTest(filter.by, spellings_of(filter.answers)))
    else:
        passes = f"(1 - {dialect.test(CellTest(filter.by, spellings_of(BLANKS)))})"
    return " + ".join([passes, *(_is_ticked(box, filter.ticks, (), dialect) for box in filter.columns)])


def _is_ticked(box: Name, ticks: Sequence[Any], missing: Sequence[Any], dialect: Dialect) -> str:
    if ticks:
        codes = set(map(answer_key, missing))
        marks = [mark for mark in (*ticks, *YES) if answer_key(mark) not in codes]
        return dialect.test(CellTest(box, spellings_of(marks)))
    no = dialect.test(CellTest(box, spellings_of([*NO, *BLANKS, *missing])))
    return f"(1 - {no}) * (1 - {dialect.test(CellTest(box, (NO_PREFIX,), start=len(NO_PREFIX)))})"


def _is_blank(name: Name, roles: Roles, dialect: Dialect) -> str:
    return dialect.test(CellTest(name, spellings_of([*BLANKS, *roles.missing_in(name)])))


def _row(column: AnswerColumn, answer: object) -> int:
    return column.rows.get(answer_key(answer), NOT_RECOGNISED)


def _cut_at(separator: str) -> str:
    """A separator counts with or without spaces around it."""
    return separator.strip(" ") or " "


def _fenced(option: str, separator: str) -> str:
    pieces = (piece.strip() for piece in option.split(_cut_at(separator)))
    return "".join(f"{FENCE}{piece}{FENCE}" for piece in pieces if piece)


def _beyond_export(name: Name) -> DataError:
    return DataError(
        f"An export cannot work out column {name!r} from the file's own columns. Pass raw=False, and give it a "
        "table with one column for each of the tool's questions."
    )
