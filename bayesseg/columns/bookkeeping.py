"""Columns that record who a respondent is and how they were interviewed, not what they answered."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.data.column import Column
from bayesseg.data.measures import is_serial
from bayesseg.data.table import Table

_ID = re.compile(
    r"(.* )?(id|uuid|guid)( \d+)?|id .*|(resp|respondent|case|person|user|cust|customer|panel\w*|hh|p|s|u)id"
    r"|(sys )?(resp|respondent|case|customer|account|record|row|person|participant"
    r"|interview|subject) ?(num|number|nr|no)?"
    r"|serial|index|unnamed \d+|lfdn"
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


def words_of(name: Name) -> str:
    """``"RespondentID_2"`` as ``"respondent id 2"``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()


def metadata_of(frame: pd.DataFrame) -> set[Name]:
    """What survey software adds to an export, also where the file was not opened with `read`."""
    from bayesseg.data.files.exports import export_metadata

    names = [name for name in frame.columns if isinstance(name, str)]
    timings = [name for name in names if _PARADATA.fullmatch(words_of(name))]
    return {*frame.attrs.get("metadata", ()), *export_metadata(names), *timings}


def is_named_as_id(name: Name) -> bool:
    return bool(_ID.fullmatch(words_of(name)))


def is_respondent_id(name: Name) -> bool:
    """As against the id of a household or a shop, which may repeat."""
    return bool(re.fullmatch(r"(resp|respondent|response|case|panel\w*) ?id|id|uuid", words_of(name)))


def why_id(column: Column) -> str | None:
    """The sign that a column of numbers names its rows."""
    values, counts = column.tally
    if len(values) < 3 or (values != np.round(values)).any():
        return None
    unique = counts.max() == 1
    if is_named_as_id(column.name) and (unique or len(values) > 20):
        return "named like an id, with many different values"
    if is_serial(column) or (unique and len(values) >= 30 and np.ptp(np.diff(values)) == 0):
        return "numbers the rows"
    # Amounts have all sorts of lengths, and come in no order.
    if (
        unique
        and len(values) >= 30
        and values[0] >= 1e7
        and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    ):
        return "long numbers of one length, all different"
    if unique and len(values) >= 100 and counts.sum() == len(column.series) and _is_even(values):
        return "whole numbers that are all different, although they lie close together"
    return None


def _is_even(values: Array) -> bool:
    """Whether so many measurements in so narrow a range would have had dozens of ties."""
    low, high = values[[len(values) // 4, 3 * len(values) // 4]]
    return bool((len(values) / 2) ** 2 / (2 * (high - low)) > 12)


def why_weight(table: Table, name: Name, named: bool) -> str | None:
    """The sign that a column of numbers is a weight. One that the user `named` needs a strong sign."""
    values, counts = table.column(name).tally
    words = words_of(name)
    if values[0] < 0 or _PHYSICAL.search(words):
        return None
    mean, whole = values @ counts / counts.sum(), (values == np.round(values)).all()
    if _WEIGHT.fullmatch(words) and not whole and (not named or 0.8 < mean < 1.25):
        return "named like a survey weight"
    if named:
        return None
    if _ONLY_WEIGHT.fullmatch(words):
        return "named like a survey weight"
    if not whole and values[0] > 0 and abs(mean - 1) < 1e-4:
        return "positive and averages exactly 1, like a survey weight"
    return None


def is_frequency(table: Table, name: Name) -> bool:
    """Whether a column counts the respondents in a table that lists each pattern of answers once."""
    if not _FREQUENCY.fullmatch(words_of(name)):
        return False
    others = [table.frame[other].factorize() for other in table.frame.columns[:200] if other != name]
    if not others or any(len(values) > 20 for _, values in others):
        return False
    return len(np.unique(fingerprint([codes for codes, _ in others], len(table)))) == len(table)


def likely_id(frame: pd.DataFrame, besides: Collection[Name] = ()) -> Name | None:
    """The first column that is named like an id, and has a value of its own in every row."""
    named = [name for name in frame.columns if is_named_as_id(name) and name not in besides]
    # Row numbers that a program saved along with the data come last.
    named.sort(
        key=lambda name: (words_of(name) != "id", words_of(name).startswith(("unnamed", "index", "row")))
    )
    return next((name for name in named if not frame[name].hasnans and frame[name].is_unique), None)
