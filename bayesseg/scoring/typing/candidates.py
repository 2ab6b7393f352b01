"""The survey columns that a tool may ask, read as the segmentation itself read them."""

from collections.abc import Sequence

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.columns.codebook import describe
from bayesseg.columns.levels import Levels
from bayesseg.columns.rating_scales import Scale
from bayesseg.columns.variable import Variable
from bayesseg.data.column import Column
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.typing.questions import Closed, Numeric, Question, rounded

_QUANTILES = (0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995)
# How many times its own range a number may lie beyond the study's. Once rounded, this is 2 to 3, so
# that every code that the segmentation itself would reject is rejected.
_REACH = 2.5


def survey_questions(fit: Segmentation, study: Study, names: Sequence[Name]) -> list[Question]:
    """A question for each column that varies. Their faults are refused together."""
    table = study.people
    questions: list[Question | None] = []
    for variable in describe(study, names, fit.variables, keep_constant=True):
        text = str(table.frame.attrs.get("questions", {}).get(variable.name, ""))
        if variable.levels is None or variable.type == "discrete":
            questions.append(_numeric(table, table.column(variable.name), text))
        else:
            questions.append(_closed(table, variable, variable.levels, text))
    return [question for question in questions if question is not None]


def _closed(table: Table, variable: Variable, levels: Levels, text: str) -> Closed | None:
    column, codes = table.column(levels.column), levels.encode(table)
    fitted = slice(None) if table.fitted is None else table.fitted
    codes, given = codes[fitted], column.distinct.codes[fitted]
    if np.count_nonzero(np.bincount(codes[codes >= 0])) < 2:
        return None
    off_scale = sorted({str(column.distinct.values[i]) for i in np.unique(given[(codes < 0) & (given >= 0)])})
    absent = (*column.missing, *(off_scale if isinstance(levels, Scale) else ()))
    return Closed(levels.column, text, levels, variable.ordered or variable.numeric, absent)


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
