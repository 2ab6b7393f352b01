"""Columns that record who a respondent is and how they were interviewed, not what they answered."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.data.column import Column, answer_key
from bayesseg.data.exports import export_metadata
from bayesseg.data.ids import is_named_as_id, words_of
from bayesseg.data.measures import FEWEST_SERIALS, is_serial
from bayesseg.data.table import Table
from bayesseg.data.vocabulary import SCALE_POINTS

_DEMOGRAPHIC = re.compile(
    r"\b((pp|resp|hh)?(age|gender|sex|educ?(ation)?|income)|agegroup|birth ?year|yob|ethnic\w*|race|religion"
    r"|marital|married|occupation|employment|(household|hh|family) ?size|region|country|state|province|city"
    r"|(fe)?male|alter|geschlecht|bildung|einkommen|bundesland|âge|sexe|revenus?|région|edad|sexo|g[eéê]nero"
    r"|ingresos?|idade|renda|escolaridade|regi(ão|ón|one)|età|sesso|reddito|leeftijd|geslacht|wiek|płeć)\b"
)
_SEX = re.compile(
    "(fe)?male|[mf]|(wo)?m[ae]n|männlich|weiblich|homme|femme|hombre|mujer|masculino|fem[ei]nino|uomo|donna|vrouw"
    "|kobieta|mężczyzna|мужской|женский|[男女]性?"
)
_ASKS_DEMOGRAPHIC = re.compile(
    r"\bhow old\b|\b(what|which) .*\byour (\w+ )?(age|gender|sex|income|education|ethnicity)$"
)
_FIELDWORK = re.compile(
    r"(.* )?(version|wave|quota|rotation|interviewer|device|segment|cluster)( \d+)?|cell|block|mode|source|panel"
)
_WEIGHT = re.compile(r"(.* )?([pfi]?weights?|wts?|wgh?ts?|gewicht|poids|pond)( .*)?|wt(ss|final|int|mec)\w*")
_ONLY_WEIGHT = re.compile(
    r"((survey|sampl\w+|final|design|case|post|rim|rake\w*) )?(weights?|wt|wgh?t)( \d+)?"
)
_PHYSICAL = re.compile(r"\b(kg|lbs?|g|grams?|pounds|body|birth|loss|gain)\b")
_FREQUENCY = re.compile("freq|frequency|count|n")
_PARADATA = re.compile(
    r"loi|(interview|survey) (length|duration|time)|duration (in )?(sec|min)\w*|qtime|time ?stamp"
    r"|(start|end) ?time|ip( address)?|user ?agent|interviewer|straight liner|mostly empty"
)
_POSTAL = re.compile(r"(.* )?(zip|zipcode|post ?code|postal|plz|phone|telephone)( .*)?")
_DATE = re.compile(r"(?<!\bto )\b(date|datetime|timestamp)\b")
_EVENT = re.compile(r"\b(day|time|start(ed)?|end(ed)?|submitted|completed|created|recorded|when)\b")

# A longer text is a statement or a question, in which a word such as "age" may only be mentioned.
_LONGEST_TOPIC = 5
# A column with more different values than this is no closed question.
_MOST_OPTIONS = 20
# Eight digits, as in account numbers. Few amounts are so long.
_LONG_ID = 1e7
# Measurements that would be expected to have so many ties have none about once in 160,000 columns.
_EXPECTED_TIES = 12
_FEWEST_FOR_TIES = 100
# Survey weights are scaled to average 1, and still do roughly so in a subset of the respondents.
_MEAN_WEIGHT = (0.8, 1.25)
_MEAN_WEIGHT_ROUNDING = 1e-4
# A bound on the work: so many columns show whether the rows are all different.
_PATTERN_COLUMNS = 200
# Postal codes have four digits or more.
_LEAST_POSTAL_CODE = 1000
# Every program's count of days or seconds has passed this, whereas a day of the month or a year has not.
_LEAST_DAY_COUNT = 10_000
# From 1998 to 2050, in a spreadsheet's count of days.
_SPREADSHEET_DAYS = (36_000, 55_000)
# Fieldwork takes a quarter of a year at most, and a tracking study's file a little over a year.
_FIELDWORK_DAYS = 92
_TRACKING_DAYS = 400


def metadata_of(frame: pd.DataFrame) -> set[Name]:
    """What survey software adds to an export, also where the file was not opened with `read`."""
    names = [name for name in frame.columns if isinstance(name, str)]
    timings = [name for name in names if _PARADATA.fullmatch(words_of(name))]
    return {*frame.attrs.get("metadata", ()), *export_metadata(names), *timings}


def describes_people(table: Table, name: Name) -> bool:
    """Whether a column's name or answers are those of a demographic question, or of a record of the fieldwork."""
    wording = table.frame.attrs.get("questions", {}).get(name) or name
    for words in {words_of(name), words_of(wording)}:
        # A statement such as "Brands for my age group appeal to me" is no question about age.
        pattern = _DEMOGRAPHIC if len(words.split()) <= _LONGEST_TOPIC else _ASKS_DEMOGRAPHIC
        if is_fieldwork(words) or pattern.search(words):
            return True
    column = table.column(name)
    if column.is_numeric or len(column.distinct.values) > _MOST_OPTIONS:
        return False
    return sum(bool(_SEX.fullmatch(answer_key(value))) for value in column.distinct.values) > 1


def is_fieldwork(name: Name) -> bool:
    """Whether the name is that of a questionnaire's version, a quota cell, an earlier segment or the like."""
    return bool(_FIELDWORK.fullmatch(words_of(name)))


def why_id(column: Column) -> str | None:
    """The sign that a column of numbers names its rows."""
    values, counts = column.tally
    if len(values) < 3 or not column.is_whole:
        return None
    all_differ = counts.max() == 1
    if is_named_as_id(column.name) and (all_differ or len(values) > _MOST_OPTIONS):
        return "named like an id, with many different values"
    if not all_differ or len(values) < FEWEST_SERIALS:
        return None
    if is_serial(column) or np.ptp(np.diff(values)) == 0:
        return "numbers the rows"
    # Amounts have all sorts of lengths, and come in no order.
    if values[0] >= _LONG_ID and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}"):
        return "long numbers of one length, all different"
    has_no_gaps = len(values) == len(column.series)
    if has_no_gaps and len(values) >= _FEWEST_FOR_TIES and _expected_ties(values) > _EXPECTED_TIES:
        return "whole numbers that are all different, although they lie close together"
    return None


def _expected_ties(values: Array) -> float:
    """As in the birthday problem: m whole measurements over a width w have about m² / 2w ties.

    Only the central half of the values is used, over which most distributions are nearly flat.
    """
    low, high = values[[len(values) // 4, 3 * len(values) // 4]]
    return float((len(values) / 2) ** 2 / (2 * (high - low)))


def why_weight(table: Table, name: Name, named: bool) -> str | None:
    """The sign that a column of numbers is a weight. One that the user `named` needs a strong sign."""
    column = table.column(name)
    values, counts = column.tally
    words = words_of(name)
    may_be_named_so = bool(_WEIGHT.fullmatch(words))
    if values[0] < 0 or _PHYSICAL.search(words) or (named and not may_be_named_so):
        return None
    mean = values @ counts / counts.sum()
    least, most = _MEAN_WEIGHT
    if may_be_named_so and not column.is_whole and (not named or least < mean < most):
        return "named like a survey weight"
    if named:
        return None
    if _ONLY_WEIGHT.fullmatch(words):
        return "named like a survey weight"
    if not column.is_whole and values[0] > 0 and abs(mean - 1) < _MEAN_WEIGHT_ROUNDING:
        return "positive and averages exactly 1, like a survey weight"
    return None


def is_frequency(table: Table, name: Name) -> bool:
    """Whether a column counts the respondents in a table that lists each pattern of answers once."""
    if not _FREQUENCY.fullmatch(words_of(name)):
        return False
    frame = table.frame
    others = [frame[other].factorize() for other in frame.columns[:_PATTERN_COLUMNS] if other != name]
    if not others or any(len(values) > _MOST_OPTIONS for _, values in others):
        return False
    patterns = fingerprint([codes for codes, _ in others], len(table))
    return len(np.unique(patterns)) == len(table)


def are_postal_codes(name: Name, values: Array) -> bool:
    """Whether a column's distinct whole numbers, ascending, are postal codes or telephone numbers."""
    are_long = len(values) > SCALE_POINTS and values[-1] >= _LEAST_POSTAL_CODE
    return bool(are_long and _POSTAL.fullmatch(words_of(name)))


def are_dates(name: Name, values: Array, *, named: bool) -> bool:
    """Whether a column's distinct numbers, ascending, are dates.

    Strong evidence is the form 20240131, or a count of days or seconds that is called a date. Unless the user
    `named` the column, it is enough that the numbers are a spreadsheet's days over a period of fieldwork.
    """
    words = words_of(name)
    if _are_calendar_dates(values) or (values[0] > _LEAST_DAY_COUNT and _DATE.search(words)):
        return True
    earliest, latest = _SPREADSHEET_DAYS
    if named or not (earliest < values[0] and values[-1] < latest):
        return False
    period = values[-1] - values[0]
    if _EVENT.search(words):
        return bool(period < _TRACKING_DAYS)
    # Interviews come in on most days. Amounts of this size would differ by hundreds, or in round steps.
    return bool(period <= _FIELDWORK_DAYS and 2 * len(np.unique(np.floor(values))) > period)


def _are_calendar_dates(values: Array) -> bool:
    """Whether every number reads as a year from 1900 to 2099, a month and a day."""
    if not (values[0] > 19_000_000 and values[-1] < 21_000_000):
        return False
    day = values % 100
    month = values // 100 % 100
    return bool(np.isin(day, range(1, 32)).all() and np.isin(month, range(1, 13)).all())


def likely_id(frame: pd.DataFrame, besides: Collection[Name] = ()) -> Name | None:
    """The first column that is named like an id, and has a value of its own in every row."""

    def rank(name: Name) -> tuple[bool, bool]:
        """A plain "id" comes first, and row numbers that a program saved along with the data come last."""
        words = words_of(name)
        return words != "id", words.startswith(("unnamed", "index", "row"))

    candidates = sorted(
        (name for name in frame.columns if is_named_as_id(name) and name not in besides), key=rank
    )
    return next((name for name in candidates if not frame[name].hasnans and frame[name].is_unique), None)
