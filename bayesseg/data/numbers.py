"""Numbers that were stored as text, such as ``1,5``, ``$1,200`` or ``45%``, in a file or in a DataFrame.

`WrittenNumbers` finds out how a column's numbers are written and converts them. `decimal_mark` decides
between the point and the comma, also for ``1.234`` and ``1,234``, which are numbers under both.
"""

import enum
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import some
from bayesseg.data.vocabulary import NO_NUMBERS

# From here on, a float cannot hold every whole number.
EXACT_INTEGERS = 2**53
# Most columns show what they are in their first cells, so every test tries these before the rest.
PROBE_CELLS = 512
# Python looks at this many texts in less time than a call to Arrow takes.
_FIRST_CELLS = 8
# Given in these types, they spare Arrow a cast of the whole column.
_NO_LENGTH = pa.scalar(0, pa.int32())
_NO_TEXT = pa.scalar(None, pa.string())

# The patterns that are not compiled serve Python's `re` and Arrow alike.
_WHOLE = r"[+-]?[0-9]+"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_INFINITY = r"(?i:inf(?:inity)?)"
_THOUSANDS_SEPARATORS = {".": ",", ",": "[. \u00a0\u202f]"}
_NUMBER_WITH = {
    # Groups of two digits are Indian: 12,34,567.
    ".": (
        rf"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}|{_INFINITY}"
        r"|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?)"
    ),
    ",": (
        rf"[+-]?(?:(?:[0-9]+,?[0-9]*|,[0-9]+){_EXPONENT}|{_INFINITY}"
        rf"|[1-9][0-9]{{0,2}}(?:{_THOUSANDS_SEPARATORS[',']}[0-9]{{3}})+(?:,[0-9]+)?)"
    ),
}
_ANY_NUMBER = "|".join(_NUMBER_WITH.values())
_CURRENCY = "[$£€¥₹]"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?)\s*(?P<before>{_CURRENCY}?)\s*(?P<inner_sign>-?)"
    r"(?P<digits>(?:\d{1,3}(?:[\s']\d{3})+(?:[.,]\d+)?|[\d.,]*\d\.?)(?:[eE][-+]?\d+)?)"
    rf"\s*(?P<after>%|{_CURRENCY}?)\)?"
)
# The countries of these currencies write a decimal point. Those of the euro write either mark.
_POINT_CURRENCIES = frozenset("$£¥₹")
_TICK_LIST = re.compile(r"[1-9]\d?(,[1-9]\d?)*")
# Options of one or two digits make fewer distinct lists than this in any real question.
_MOST_TICK_LISTS = 10_000
# Beside a word such as "5+", this many distinct numbers can still be the labels of a scale.
_MOST_NUMBERED_LABELS = 12
# Words are strays among numbers if there are more than this many distinct numbers for each.
_NUMBERS_PER_STRAY_WORD = 4


class Notation(enum.Flag):
    """What some text of a column shows. The notation of a column read in pieces is the union of theirs."""

    NOT_WHOLE = enum.auto()  # it is more than a sign and digits
    NOT_POINT = enum.auto()  # it is no number if the decimal mark is a point
    NOT_COMMA = enum.auto()  # it is no number if the decimal mark is a comma
    HAS_POINT = enum.auto()
    HAS_COMMA = enum.auto()
    HAS_WHOLE = enum.auto()  # it is a whole number; only looked for while the mark is ambiguous
    SHORT_GROUP = enum.auto()  # it starts as 57,884 does, and so is no list of three-digit codes

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which every text is a number."""
        ruled_out_by = {".": Notation.NOT_POINT, ",": Notation.NOT_COMMA}
        return [mark for mark, flag in ruled_out_by.items() if flag not in self]

    @property
    def is_ambiguous(self) -> bool:
        """Whether the texts are numbers under both marks, and different ones, as ``1.234`` is."""
        return len(self.marks) == 2 and bool(self & (Notation.HAS_POINT | Notation.HAS_COMMA))


def decimal_mark(notation: Notation, known: str | None = None, separator: str | None = None) -> str | None:
    """Decide the decimal mark of a column, or return None if it has none or the evidence leaves it open.

    The column's own texts come first. If they are ambiguous, a `known` mark settles it. Failing that,
    ``1.234`` and ``1,234`` are taken for decimals where their mark is the customary one, which is the comma
    between semicolons and the point elsewhere. They are never taken for thousands on custom alone.

    Parameters
    ----------
    notation : Notation
        What the column's texts show.
    known : {".", ","}, optional
        The mark that the user stated, or that the neighbouring columns or a currency show.
    separator : str, optional
        The field separator of the file that the column comes from.
    """
    if not notation.is_ambiguous:
        return next(iter(notation.marks), None)
    if known:
        return known
    if separator == ";":
        return None if Notation.HAS_POINT in notation else ","
    if Notation.HAS_COMMA in notation:
        return None
    # 950 beside 1.200 suggests thousands.
    if Notation.HAS_WHOLE in notation:
        return None
    return "."


class WrittenNumbers:
    """A column of texts that may be numbers, without units or surrounding spaces.

    Arrow's cast does the work wherever it can, as matching a pattern takes several times as long.

    Attributes
    ----------
    texts : pyarrow.ChunkedArray
        The texts, with nulls for the gaps, which include the empty texts.
    longest : int
        The length of the longest text, in bytes.
    notation : Notation
        How the texts are written.
    """

    def __init__(self, texts: pa.ChunkedArray) -> None:
        lengths = pc.binary_length(texts)
        extremes = pc.min_max(lengths).as_py()
        if extremes["min"] == 0:
            texts = pc.if_else(pc.greater(lengths, _NO_LENGTH), texts, _NO_TEXT)
        self.texts = texts
        self.longest: int = extremes["max"] or 0
        self._numbers: dict[str, pa.ChunkedArray | None] = {}
        self.notation = self._examine()

    def numbers(self, mark: str) -> pa.ChunkedArray:
        """Return the numbers under one of ``notation.marks``, as integers or floats."""
        return self._numbers[mark]

    def _examine(self) -> Notation:
        texts = self.texts
        integers = _unsigned_integers(texts, self.longest)
        if integers is not None:
            self._numbers = dict.fromkeys(".,", integers)
            return Notation.HAS_WHOLE
        if not _first_match(texts, _ANY_NUMBER):
            return Notation.NOT_WHOLE | Notation.NOT_POINT | Notation.NOT_COMMA
        plain = _floats(texts)
        if plain is not None and _all_match(texts, _WHOLE):
            self._numbers = dict.fromkeys(".,", plain)
            return Notation.HAS_WHOLE

        self._numbers = {".": plain, ",": _floats_with_comma(texts)}
        notation = Notation.NOT_WHOLE
        if self._numbers[","] is None and _any_holds(texts, "."):
            notation |= Notation.HAS_POINT
        if plain is None and _any_holds(texts, ","):
            notation |= Notation.HAS_COMMA
            if pc.any(pc.match_substring_regex(texts, "^[+-]?[0-9]{1,2},")).as_py():
                notation |= Notation.SHORT_GROUP
        for mark, ruled_out in ((".", Notation.NOT_POINT), (",", Notation.NOT_COMMA)):
            if self._numbers[mark] is None:
                self._numbers[mark] = _floats_with_thousands(texts, mark)
            if self._numbers[mark] is None:
                notation |= ruled_out
        if len(notation.marks) == 2 and pc.any(pc.match_substring_regex(texts, f"^{_WHOLE}$")).as_py():
            notation |= Notation.HAS_WHOLE
        return notation


def _first_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    """Whether the first few texts match, which is known sooner than Arrow can compile the pattern."""
    return all(text is None or re.fullmatch(pattern, text) for text in texts[:_FIRST_CELLS].to_pylist())


def _all_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    """Whether every text that is not null matches the pattern from its start to its end."""
    if not _first_match(texts, pattern):
        return False
    parts = (texts[:PROBE_CELLS], texts[PROBE_CELLS:])
    matches = (pc.match_substring_regex(part, f"^(?:{pattern})$") for part in parts if len(part))
    return all(pc.all(matched, min_count=0).as_py() for matched in matches)


def _any_holds(texts: pa.ChunkedArray, character: str) -> bool:
    parts = (texts[:PROBE_CELLS], texts[PROBE_CELLS:])
    return any(pc.any(pc.match_substring(part, character)).as_py() for part in parts)


def _cast(texts: pa.ChunkedArray, number_type: pa.DataType) -> pa.ChunkedArray | None:
    try:
        texts[:PROBE_CELLS].cast(number_type)  # Arrow is slow to fail on a whole column
        return texts.cast(number_type)
    except pa.ArrowInvalid:
        return None


def _unsigned_integers(texts: pa.ChunkedArray, longest: int) -> pa.ChunkedArray | None:
    """Return the texts as integers, or None unless all are bare digits, and few enough for a float too."""
    if longest >= len(str(EXACT_INTEGERS)) or not _first_match(texts, "[0-9]+"):
        return None
    if longest < len("0x0"):  # most answers are this short, and leave no room for Arrow's hexadecimals
        return _cast(texts, pa.uint8())
    return texts.cast(pa.int64()) if pc.all(pc.ascii_is_decimal(texts)).as_py() else None


def _floats(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return the texts as floats, or None if one is not a plain number with a decimal point."""
    floats = _cast(texts, pa.float64())
    return None if floats is None or pc.any(pc.is_nan(floats)).as_py() else floats


def _floats_with_comma(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return the texts as floats, or None if one is not a plain number with a decimal comma."""
    if _any_holds(texts[:PROBE_CELLS], "."):
        return None
    pointed = pc.replace_substring(texts, ",", ".", max_replacements=1)
    # A point beside a comma makes the cast fail, so only the texts without a comma need searching.
    return None if _any_holds(texts.filter(pc.equal(texts, pointed)), ".") else _floats(pointed)


def _floats_with_thousands(texts: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    """Return the texts as floats, or None if one is not a number under this decimal mark."""
    if not _all_match(texts, _NUMBER_WITH[mark]):
        return None
    ungrouped = pc.replace_substring_regex(texts, _THOUSANDS_SEPARATORS[mark], "")
    return _floats(pc.replace_substring(ungrouped, mark, "."))


def number_in(text: str | None) -> float:
    """Return one text as a number, or NaN. A lone mark is taken for the decimal one.

    This serves to recognise a file's layout and to read codes. Answers are judged column by column.
    """
    text = (text or "").strip()
    if text.isascii() and text.isdigit():
        return float(text)
    marks = ",." if "," in text else ".,"
    for mark in marks:
        if re.fullmatch(_NUMBER_WITH[mark], text):
            return float(re.sub(_THOUSANDS_SEPARATORS[mark], "", text).replace(mark, "."))
    return np.nan


def are_numbers(values: Sequence[object]) -> bool:
    """Whether a column's distinct values are meant as numbers, even if `parse_numbers` finds faults in them.

    A stray word does not make labels of a long list of numbers, as ``5+`` does of a short one.
    """
    texts = [_tidy_text(value) for value in values]
    numbers = sum(
        isinstance(value, int | float | np.number | np.bool_) or _is_amount(text)
        for value, text in zip(values, texts, strict=True)
    )
    words = sum(text.casefold() not in NO_NUMBERS for text in texts) - numbers
    too_few = max(_MOST_NUMBERED_LABELS, _NUMBERS_PER_STRAY_WORD * words) if words > 0 else 0
    return numbers > too_few and not are_tick_lists(texts)


def are_tick_lists(texts: Sequence[str]) -> bool:
    """Whether cells such as ``1,3`` list the options that were ticked, and have no decimal comma."""
    if not all(_TICK_LIST.fullmatch(text) for text in texts):
        return False
    lists = [[int(option) for option in text.split(",")] for text in texts]
    if any(len(options) > 2 for options in lists):
        return True
    # Pairs are ticks if they ascend, and half of what follows a comma also comes first. Halves are numbers.
    ascending = all(options == sorted(set(options)) for options in lists)
    first = {options[0] for options in lists}
    later = {option for options in lists for option in options[1:]}
    return ascending and not later <= {5} and 2 * len(later & first) >= len(later)


def parse_numbers(values: Sequence[object], column: Name) -> Array:
    """Return the distinct values of one column as floats, with NaN for the usual spellings of no number.

    Units, accountants' brackets and thousands separators are taken off. The decimal mark is settled for the
    column as a whole, and the column is refused where it cannot be.
    """
    numbers = np.full(len(values), np.nan)
    amounts: dict[int, re.Match[str]] = {}
    words = []
    for position, value in enumerate(values):
        if isinstance(value, int | float | np.number | np.bool_):
            numbers[position] = value
            continue
        text = _tidy_text(value)
        if amount := _AMOUNT.fullmatch(text):
            amounts[position] = amount
        elif text.casefold() not in NO_NUMBERS:
            words.append(value)
    if words:
        raise DataError(
            f"Column {column!r} should hold numbers, but has {some(words)}. "
            f"Correct them, list them in {keyword('missing')}, or {_as_categorical()}."
        )
    if amounts:
        numbers[list(amounts)] = _parse_amounts(list(amounts.values()), column)
    return numbers


def _parse_amounts(amounts: list[re.Match[str]], column: Name) -> Array:
    texts = [amount[0] for amount in amounts]
    if len(texts) < _MOST_TICK_LISTS and are_tick_lists(texts):
        raise DataError(
            f"Column {column!r} lists ticks ({some(text for text in texts if ',' in text)}), "
            f"and holds no numbers. Give each option a column, as bayesseg.prepare does, or {_as_categorical()}."
        )
    units = {amount["before"] or amount["after"] for amount in amounts} - {""}
    if len(units) > 1:
        raise DataError(f"Column {column!r} mixes the units {some(sorted(units))}. Convert it to one unit.")

    digits = [_digits_of(amount) for amount in amounts]
    written = WrittenNumbers(pa.chunked_array([digits]))
    known = "." if units & _POINT_CURRENCIES else None
    mark = decimal_mark(written.notation, known)
    # A unit shows that the numbers were formatted for the eye, so 1.200 € may well have thousands.
    if mark is None or (units and not known and written.notation.is_ambiguous):
        remedy = "Write them with one kind of decimal mark and no thousands separator"
        if written.notation.is_ambiguous and not units:
            remedy += f", or read their file with {keyword('decimal', '.')} or {keyword('decimal', ',')}"
        marked = some(text for text in digits if not text.isdigit())
        raise DataError(f"Column {column!r} has numbers whose decimal mark is unclear: {marked}. {remedy}.")
    sizes = written.numbers(mark).to_numpy().astype(float)
    negative = [amount["sign"] in ("-", "(") or bool(amount["inner_sign"]) for amount in amounts]
    return np.where(negative, -sizes, sizes)


def _as_categorical() -> str:
    return either("treat the column as categorical", "pass --type COLUMN=nominal")


def _tidy_text(value: object) -> str:
    return str(value).strip().replace("\N{MINUS SIGN}", "-")


def _is_amount(text: str) -> bool:
    """Whether a text is a number under either decimal mark. ``1.2.2024`` and ``10.0.0.1`` are not."""
    amount = _AMOUNT.fullmatch(text)
    return amount is not None and re.fullmatch(_ANY_NUMBER, _digits_of(amount)) is not None


def _digits_of(amount: re.Match[str]) -> str:
    """Return an amount's number in ASCII, without its sign and without spaces or apostrophes for thousands."""
    digits = re.sub(r"[\s']", "", amount["digits"])
    return digits if digits.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), digits)
