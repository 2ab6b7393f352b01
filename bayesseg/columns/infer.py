"""What kind of answer each column holds, and why. `docs/columns.md` gives the rules."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns import bookkeeping
from bayesseg.columns.levels import not_an_answer
from bayesseg.columns.order import unordered
from bayesseg.columns.rating_scales import rating_points
from bayesseg.columns.ticks import are_ticks, is_box
from bayesseg.columns.variable import Variable
from bayesseg.data.column import Column, answer_key
from bayesseg.data.missing_codes import find_sentinels
from bayesseg.data.numbers import are_tick_lists
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.stats.weighted import mean_and_sd, skewness, weighted_quantile

_MOST_LEVELS = 50
SCALE_POINTS = 11
_PROBE = 5000
# Findings that later rules look at again.
_BARE_SCALE = "rating", "equal steps on a short scale"
_COUNT = "count", "whole numbers from near 0 that vary more than their mean"
_EVEN_COUNT = "count", "whole numbers that vary as their mean"
_FAULTY = "metric", "numbers with faults"
_CODED = re.compile(
    r"(.* )?(region|gender|sex|race|ethnic\w*|religion|country|state|marital( status)?|occupation|industry"
    r"|language|code|id|type|group|cell|version|segment|cluster)|brand|channel|category"
)
_OPEN = re.compile(r".* (text|oe|other|specify)|(.* )?(comments?|verbatim|please specify)( .*)?")
_POSTAL = re.compile(r"(.* )?(zip|zipcode|post ?code|postal|plz|phone|telephone)( .*)?")


def infer_types(study: Study, names: Sequence[Name], *, named: bool) -> list[Variable]:
    """The type of each column, with the reason but as yet no levels. A declaration beats any guess.

    Columns that the user `named` are set aside only on strong evidence.
    """
    table = study.people
    metadata = set() if named else bookkeeping.metadata_of(table.frame)
    metadata |= set(table.frame.attrs.get("metadata", ()))
    types = {name: _declared(study, name, metadata) or _judge(table, name, named) for name in names}
    for name, found in types.items():
        if found is _COUNT and not is_overdispersed(table.column(name), study.frequency):
            types[name] = _EVEN_COUNT
    bare = [name for name, found in types.items() if found is _BARE_SCALE]
    for name in unordered(table, bare, study.frequency):
        types[name] = "nominal", "codes whose order the other answers do not follow"
    boxes = [name for name, (kind, _) in types.items() if kind == "ticks" and name not in study.roles.types]
    if not are_ticks([_only_answer(table.column(name)) for name in boxes]):
        types |= dict.fromkeys(boxes, ("constant", "everyone who answered agrees"))
    return [_with_gaps(table, name, found) for name, found in types.items()]


def _declared(study: Study, name: Name, metadata: set[Name]) -> tuple[str, str] | None:
    """What the user or the file says that the column is."""
    roles = study.roles
    if name == roles.id:
        return "id", "given as id="
    if name in roles.reserved:
        return "weight", "given as weights=" if name == roles.weights else "given as frequency="
    if name in roles.points:
        return "rating", "its levels were given"
    if name in roles.types:
        return roles.types[name], "set by you"
    if name == study.frame.attrs.get("weight"):
        return "weight", "the file declares it as its weight"
    if name in metadata:
        return "metadata", "added by the survey software"
    if name in roles.categorical:
        return "nominal", "listed in categorical="
    return None


def _judge(table: Table, name: Name, named: bool) -> tuple[str, str]:
    column = table.column(name)
    if column.series.dtype.kind in "mM":
        return "date", "dates or times"
    if column.series.dtype == object and not all(map(pd.api.types.is_scalar, column.series.iloc[:_PROBE])):
        return "text", "lists or objects"
    if not column.is_numeric and len(table) > _PROBE:
        # Listing a million different texts would take seconds.
        head = replace(column, series=column.series.iloc[:_PROBE], rows=column.rows[:_PROBE])
        if 2 * np.count_nonzero(head.distinct.counts()) > _PROBE and not head.holds_numbers():
            return _no_closed_answer(head, named) or ("text", "mostly different texts")
    if not column.holds_numbers():
        return _of_labels(table, column, named)
    if not column.is_numeric and len(texts := column.distinct.values) > SCALE_POINTS + 1:
        digits = [text for text in map(str, texts[:_PROBE]) if text.isdecimal()]
        if 2 * len(digits) > len(texts[:_PROBE]) and any(text[0] == "0" and text[1:] for text in digits):
            return "id", "codes with leading zeros"
    try:
        values = column.tally[0]
    except DataError:  # its family will say what is wrong, along with any other column's faults
        return ("id", "named like an id") if bookkeeping.is_named_as_id(name) else _FAULTY
    if len(values) < 2:
        return _of_one_answer(table, column, len(values))
    if reason := bookkeeping.why_id(column):
        return "id", reason
    if reason := bookkeeping.why_weight(table, name, named):
        return "weight", reason
    if not named and bookkeeping.is_frequency(table, name):
        return "frequency", "counts the respondents who gave each pattern of answers"
    return _of_numbers(table, column)


def _of_labels(table: Table, column: Column, named: bool) -> tuple[str, str]:
    if found := _no_closed_answer(column, named):
        return found
    distinct = column.distinct
    answers = len({answer_key(distinct.values[i]) for i in np.flatnonzero(distinct.counts())})
    if answers < 2:
        return _of_one_answer(table, column, answers)
    if answers > 2 and (points := rating_points(table, column.name)):
        ordered = column.is_labelled and column.series.cat.ordered
        if column.is_labelled and not ordered and not any(isinstance(point, str) for point in points):
            return "nominal", f"{answers} numbers stored as unordered categories"
        return "rating", f"{len(points)} " + (
            "ordered categories" if ordered else "points of a labelled scale"
        )
    if answers > 2 and are_tick_lists([str(value).strip() for value in distinct.values]):
        return "nominal", "lists of ticks, each taken as one answer; bayesseg.prepare can split them"
    if answers == 2:
        return "binary", "two answers"
    return (
        "nominal",
        f"{answers} {'labelled codes' if table.codes_of(column.name) else 'answers'} in no known order",
    )


def _no_closed_answer(column: Column, named: bool) -> tuple[str, str] | None:
    counts = column.distinct.counts()
    different, words = np.count_nonzero(counts), bookkeeping.words_of(column.name)
    what = not_an_answer(column)
    if what == "dates":
        return "date", "dates written as text"
    if what == "e-mail addresses":
        return "text", what
    unique = counts.max(initial=0) == 1
    if bookkeeping.is_named_as_id(column.name) and (what or (unique and different > 2)):
        return "id", "named like an id, with many different values"
    if what:
        spaced = any(" " in str(value).strip() for value in column.distinct.values[:200])
        return (
            ("id", "a different code in every row")
            if unique and not spaced
            else ("text", "mostly different texts")
        )
    if named or not different:
        return None
    if unique and different >= 8 and not column.is_labelled:
        return "text", "a different text in every answer"
    if different > _MOST_LEVELS:
        return "text", f"{different:,} different answers, too many to segment on unless they are grouped"
    scattered = 2 * different > counts.sum() and 2 * counts.sum() < len(column.series)
    if not column.is_labelled and scattered and (different > 2 or _OPEN.fullmatch(words)):
        return "text", "few answers, and mostly different ones"
    return None


def _of_one_answer(table: Table, column: Column, answers: int) -> tuple[str, str]:
    if not answers:
        return "empty", "nobody answered"
    answer, boxes = _only_answer(column), table.frame.attrs.get("tick_sets", {}).values()
    worded = " " in str(answer) and not column.is_labelled
    if worded and column.distinct.counts().sum() == 1 and not any(column.name in each for each in boxes):
        return "text", "one respondent's own words"
    if is_box(table, column.name, answer):
        return "ticks", "one answer and blanks, as when ticked or not"
    return "constant", "everyone who answered agrees"


def _only_answer(column: Column) -> object:
    return column.distinct.values[column.distinct.counts().argmax()]


def _of_numbers(table: Table, column: Column) -> tuple[str, str]:
    values, counts = column.tally
    if not column.trusted:
        real = ~np.isin(values, find_sentinels(values, counts, scale=True, metric=True))
        values, counts = values[real], counts[real]
    whole, words = (values == np.round(values)).all(), bookkeeping.words_of(column.name)
    if whole and _POSTAL.fullmatch(words) and len(values) > SCALE_POINTS and values[-1] > 999:
        return "id", "named like a postal code or telephone number"
    if _are_dates(values, words):
        return "date", "dates stored as numbers"
    if len(values) == 2:
        return "binary", "two answers"
    if whole and _CODED.fullmatch(words) and len(values) <= min(_MOST_LEVELS, counts.sum() / 2):
        return "nominal", "whole numbers, named like codes"
    return _of_few_numbers(values, counts, whole) or _of_quantity(values, counts, whole)


def _of_few_numbers(values: Array, counts: Array, whole: bool) -> tuple[str, str] | None:
    short, span, steps = len(values) <= SCALE_POINTS, values[-1] - values[0], np.diff(values)
    if whole and span < SCALE_POINTS:
        if values[0] == 0 and _thins_out(counts):
            return _COUNT
        if 3 * len(values) > 2 * (span + 1) and -5 <= values[0] <= 4 and values[-1] <= SCALE_POINTS:
            return _BARE_SCALE
    if 5 * len(values) > counts.sum():  # so few rows have few values of any kind
        return None
    even = len(values) >= 5 and np.ptp(steps) == 0 and values[0] in (0, 1, steps[0])
    if even and short and steps[0] % 0.25 == 0:
        return _BARE_SCALE
    if (
        even
        and values[0] == steps[0] == 1
        and span < 30
        and 8 * counts[-len(counts) // 4 :].sum() > counts.sum()
    ):
        return "nominal", "numbered from 1, and not thinning out as a count would"
    if short and not (whole and _thins_out(counts)):
        # Codes are whole, and seldom all round.
        if not whole or (values % 5 == 0).all():
            return "discrete", f"{len(values)} different amounts"
        return "nominal", f"{len(values)} different numbers that form no scale"
    return None


def _of_quantity(values: Array, counts: Array, whole: bool) -> tuple[str, str]:
    if values[0] < 0:
        return "metric", "numbers on both sides of zero" if values[-1] > 0 else "negative numbers"
    low, middle, high = weighted_quantile(values, counts, np.array([0.01, 0.5, 0.99]))
    skew = skewness(values.clip(low, high), counts)
    if whole and low <= 3 and middle <= 20 and (values[-1] - values[0] < 2 * SCALE_POINTS or skew > 0):
        return _COUNT
    if values[0] == 0 and counts[0] >= max(0.02 * counts.sum(), 3 * np.median(counts), 5) and skew > 0:
        return "amount", "positive numbers with a heap of zeros"
    positive = values > 0
    least = max(low, values[positive][0])
    if (
        skew > 1
        and high > 5 * least
        and skewness(np.log(values.clip(least, high))[positive], counts[positive]) < skew / 2
    ):
        return "amount", "positive numbers with a long upper tail"
    return "metric", f"{len(values):,} different numbers"


def _are_dates(values: Array, words: str) -> bool:
    """As 20240131, or as the days of a spreadsheet or the seconds of a clock."""
    if values[0] > 19e6 and values[-1] < 21e6:
        day, month = values % 100, values // 100 % 100
        return bool(((day % 1 == 0) & (day >= 1) & (day <= 31) & (month >= 1) & (month <= 12)).all())
    fieldwork = values[0] > 36_000 and values[-1] < 55_000 and values[-1] - values[0] < 400
    return bool(fieldwork or (values[0] > 10_000 and re.search(r"\b(date|datetime|timestamp)\b", words)))


def _thins_out(counts: Array) -> bool:
    """Whether the highest values are rare, as those of a count are and the top of a rating is not."""
    shares = counts / counts.sum()
    if len(counts) <= 5:
        return bool(shares[-1] < 0.02 and (np.diff(counts[:-1]) < 0).all())
    # No rating runs from 0 to 7, 8 or 9, so there a smaller sign will do.
    rare = shares[-2:].sum() < 0.03 or (8 <= len(counts) <= 10 and shares[-1] < 1 / len(counts))
    return bool(rare and 2 * counts.argmax() < len(counts))


def is_overdispersed(column: Column, frequency: Array | None) -> bool:
    """Fisher's index of dispersion. In doubt the answer is yes, since the wider family covers both."""
    seen = ~np.isnan(column.numbers)
    counts, weights = (
        column.numbers[seen],
        np.ones(seen.sum()) if frequency is None else frequency[seen] + 1e-9,
    )
    mean, sd = mean_and_sd(counts, weights)
    return bool(sd**2 > mean * (1 + np.sqrt(2 / weights.sum())))


def _with_gaps(table: Table, name: Name, found: tuple[str, str]) -> Variable:
    """The variable, whose reason adds what was read as no answer and what perhaps should be."""
    variable = Variable(name, *found)
    if not variable.holds_answers:
        return variable
    column, reason = table.column(name), variable.reason
    if tokens := table.frame.attrs.get("missing_tokens", {}).get(name):
        reason += f"; {some(tokens)} read as missing"
    if column.is_numeric and not column.trusted and found is not _FAULTY:
        is_scale = variable.type not in ("count", "amount")
        if codes := find_sentinels(*column.tally, scale=is_scale, metric=True):
            reason += f"; {some(codes)} may stand for no answer (see missing=)"
    return replace(variable, reason=reason)
