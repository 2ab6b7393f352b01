"""The survey columns that a tool may ask, read as the segmentation itself read them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.columns.levels import Levels, not_an_answer
from bayesseg.columns.rating_scales import Scale, rating_points
from bayesseg.columns.ticks import is_box
from bayesseg.data.column import Column
from bayesseg.data.measures import is_serial
from bayesseg.data.table import Table
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.typing.questions import Closed, Numeric, Question, rounded

_QUANTILES = (0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995)
# How many times its own range a number may lie beyond the study's. Once rounded, this is 2 to 3, so
# that every code that the segmentation itself would reject is rejected.
_REACH = 2.5


def survey_questions(fit: Segmentation, table: Table, names: Sequence[Name]) -> list[Question]:
    """A question for each column that varies. Their faults are refused together."""
    own = set(fit.columns)
    known = {levels.column: levels for levels in _levels_in(fit) if levels.column not in fit.task_columns}
    questions = []
    with Problems() as problems:
        for name in names:
            with problems.gather():
                column = table.column(name)
                text = str(table.frame.attrs.get("questions", {}).get(name, ""))
                if name not in own:
                    _refuse_unusable(column)
                levels = known.get(name) or _learn_levels(table, column)
                questions.append(
                    _numeric(table, column, text) if levels is None else _closed(table, levels, text)
                )
    return [question for question in questions if question is not None]


def _levels_in(value: Any) -> Iterator[Levels]:
    """Every method keeps what it learned of a column's answers as `Levels`, somewhere in its record."""
    if isinstance(value, Levels):
        yield value
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _levels_in(item)
    elif is_dataclass(value):
        for field in fields(value):
            if field.init and field.name not in ("study", "search"):
                yield from _levels_in(getattr(value, field.name))


def _refuse_unusable(column: Column) -> None:
    if column.holds_numbers():
        column.refuse_sentinels()
        what = "row numbers" if is_serial(column) else None
    else:
        what = not_an_answer(column)
    if what:
        raise DataError(f"Column {column.name!r} seems to hold {what}, not answers. Leave it out.")


def _learn_levels(table: Table, column: Column) -> Levels | None:
    """None for a column of numbers that is no short list of answers."""
    name = column.name
    if name not in table.roles.categorical:
        if points := rating_points(table, name):
            return Scale(name, points)
        if column.holds_numbers() and len(column.tally[0]) > 2:
            return None
    levels = Levels.learn(table, name, codes=True)
    box = len(levels.labels) == 1 and is_box(table, name, levels.labels[0])
    return levels.as_ticks() if box else levels


def _closed(table: Table, levels: Levels, text: str) -> Closed | None:
    column, codes = table.column(levels.column), levels.encode(table)
    fitted = slice(None) if table.fitted is None else table.fitted
    codes, given = codes[fitted], column.distinct.codes[fitted]
    if np.count_nonzero(np.bincount(codes[codes >= 0])) < 2:
        return None
    off_scale = sorted({str(column.distinct.values[i]) for i in np.unique(given[(codes < 0) & (given >= 0)])})
    ordered = (
        isinstance(levels, Scale)
        or getattr(column.series.dtype, "ordered", False)
        or not (levels.column in table.roles.categorical or any(isinstance(x, str) for x in levels.labels))
    )
    absent = (*column.missing, *(off_scale if isinstance(levels, Scale) else ()))
    return Closed(levels.column, text, levels, bool(ordered), absent)


def _numeric(table: Table, column: Column, text: str) -> Numeric | None:
    """Knots and bounds are rounded, so that none gives away a respondent's own answer."""
    numbers = column.numbers if table.fitted is None else column.numbers[table.fitted]
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or (low := numbers.min()) == (high := numbers.max()):
        return None
    # A heap at the bottom, such as no spending, gets a knot to itself.
    heap = [low] if (numbers == low).mean() > 0.02 else []
    rest = numbers[numbers > low] if heap else numbers
    exact = np.unique([*heap, *np.quantile(rest, _QUANTILES, method="nearest")])
    exact = exact if len(exact) > 1 else np.array([low, high])
    gaps = np.diff(exact, prepend=-np.inf, append=np.inf)
    knots = tuple(map(rounded, exact, np.minimum(gaps[:-1], gaps[1:]) / 1.5))
    span = high - low
    least = 0.0 if 0 <= low < 3 * span else rounded(low - _REACH * span, span)
    return Numeric(column.name, text, knots, (least, rounded(high + _REACH * span, span)))
