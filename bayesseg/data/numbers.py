"""Numbers that were stored as text: ``1,5``, ``$1,200``, ``45%``."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some

_NO_NUMBER = {"", ".", "na", "n/a", "nan", "null", "#n/a", "#null!"}
_CURRENCY = "[$£€¥₹]"
_NUMBER = re.compile(
    rf"(?P<sign>[-+(]?)\s*(?P<before>{_CURRENCY}?)\s*(?P<inner>-?)"
    r"(?P<digits>\d{1,3}(?:[\s']\d{3})+(?:[.,]\d+)?|[\d.,]*\d\.?)(?P<power>[eE][-+]?\d+)?"
    rf"\s*(?P<after>%|{_CURRENCY}?)\)?"
)
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TICK_LIST = re.compile(r"[1-9]\d?(,[1-9]\d?)*")
_WELL_FORMED = {
    ".": re.compile(r"(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|\d{1,3}(\.\d{3})+)(,\d*)?"),
}


def are_numbers(values: Sequence[Any]) -> bool:
    """Whether a column's distinct values are meant as numbers, even if `parse_numbers` finds faults in them.

    A stray word does not make labels of a long list of numbers, as ``5+`` does of a short one.
    """
    texts = [str(value).strip().replace("\N{MINUS SIGN}", "-") for value in values]
    numbers = sum(
        isinstance(value, int | float | np.number | np.bool_) or _is_number(text)
        for value, text in zip(values, texts, strict=True)
    )
    words = sum(text.casefold() not in _NO_NUMBER for text in texts) - numbers
    return numbers > (max(12, 4 * words) if words > 0 else 0) and not are_tick_lists(texts)


def _is_number(text: str) -> bool:
    """Under either decimal mark. ``1.2.2024`` and ``10.0.0.1`` are not."""
    if (match := _NUMBER.fullmatch(text)) is None:
        return False
    return any(form.fullmatch(re.sub(r"[\s']", "", match["digits"])) for form in _WELL_FORMED.values())


def are_tick_lists(texts: Sequence[str]) -> bool:
    """Whether cells such as ``1,3`` list the options that were ticked, and have no decimal comma."""
    if not all(_TICK_LIST.fullmatch(text) for text in texts):
        return False
    lists = [[int(option) for option in text.split(",")] for text in texts]
    later, first = {option for each in lists for option in each[1:]}, {each[0] for each in lists}
    ascending = all(each == sorted(set(each)) for each in lists)
    return any(len(each) > 2 for each in lists) or (
        ascending and len(later) > 1 and 2 * len(later & first) > len(later)
    )


def parse_numbers(values: Sequence[Any], column: Name) -> Array:
    """The distinct values of one column as floats, with NaN for the usual spellings of no number.

    The decimal mark is settled for the column as a whole, and refused where it cannot be.
    """
    numbers = np.full(len(values), np.nan)
    matches: dict[int, re.Match[str]] = {}
    words = []
    for i, value in enumerate(values):
        if isinstance(value, int | float | np.number | np.bool_):
            numbers[i] = value
        elif match := _NUMBER.fullmatch(text := str(value).strip().replace("\N{MINUS SIGN}", "-")):
            matches[i] = match
        elif text.casefold() not in _NO_NUMBER:
            words.append(value)
    if words:
        raise DataError(
            f"Column {column!r} should hold numbers, but has {some(words)}. "
            "Correct them, list them in missing=, or treat the column as categorical."
        )
    if len(matches) < 10_000 and are_tick_lists([match[0] for match in matches.values()]):
        raise DataError(
            f"Column {column!r} lists ticks ({some(match[0] for match in matches.values() if ',' in match[0])}), "
            "and holds no numbers. Give each option a column, as bayesseg.prepare does, or treat the column as "
            "categorical."
        )
    units = {match["before"] or match["after"] for match in matches.values()} - {""}
    if len(units) > 1:
        raise DataError(f"Column {column!r} mixes the units {some(sorted(units))}. Convert it to one unit.")
    digits = {i: re.sub(r"[\s']", "", match["digits"]) for i, match in matches.items()}
    mark = _decimal_mark(list(digits.values()), units, column)
    for i, match in matches.items():
        plain = digits[i].replace("," if mark == "." else ".", "").replace(",", ".")
        negative = match["sign"] in ("-", "(") or match["inner"]
        numbers[i] = float(plain + (match["power"] or "")) * (-1 if negative else 1)
    return numbers


def _decimal_mark(digits: list[str], units: set[str], column: Name) -> str:
    marks = [mark for mark, form in _WELL_FORMED.items() if all(map(form.fullmatch, digits))]
    marked = [text for text in digits if not text.isdigit()]
    if len(marks) == 2 and (telling := [text for text in marked if not _MAY_BE_THOUSANDS.fullmatch(text)]):
        return "." if "." in telling[0] else ","
    if len(marks) == 1:
        return marks[0]
    only_points = not units and len(marked) == len(digits) and not any("," in text for text in marked)
    if marks and (not marked or only_points or units & set("$£¥₹")):
        return "."
    raise DataError(
        f"Column {column!r} has numbers whose decimal mark is unclear: {some(marked)}. "
        "Write them with one kind of decimal mark and no thousands separator."
    )
