"""Ranges of one quantity, such as ``Under $25k``, ``1.000 - 1.499 €`` and ``65+``, in numeric order.

The numbers give the order, in any language: ranges must not overlap, and a label with one number lies below the
ranges that start there, or above those that end there. Words only serve to refuse, as where the units differ.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bayesseg.data.numbers import WrittenNumbers, are_numbers, are_tick_lists

# No questionnaire offers more bands than this.
MOST_BANDS = 40
BELOW = re.compile(
    r"(?i)\b(under|below|less|fewer|younger|up to|unter|weniger|bis|menos|menor|hasta|até|moins|meno|fino"
    r"|minder|poniżej|менее|меньше|до)\b|[<≤]|以下|未満"
)
ABOVE = re.compile(
    r"(?i)\b(over|above|more|older|and up|über|mehr|älter|más|mais|mayor|acima|plus|più|oltre|meer|ouder"
    r"|powyżej|więcej|более|больше|старше)\b|[>≥+]|以上"
)
_MULTIPLIERS = {
    **dict.fromkeys(["k", "thousand", "tsd", "mil", "mila", "tys", "тыс", "千"], 1e3),
    **dict.fromkeys(["万", "萬", "만"], 1e4),
    **dict.fromkeys(["lakh", "lakhs"], 1e5),
    **dict.fromkeys(["m", "mn", "mio", "mln", "million", "millions", "millón", "millones", "млн"], 1e6),
    **dict.fromkeys(["milhão", "milhões", "millionen"], 1e6),
    **dict.fromkeys(["crore", "crores"], 1e7),
    **dict.fromkeys(["bn", "billion", "mrd"], 1e9),
}
_MULTIPLIER = "|".join(sorted(_MULTIPLIERS, key=len, reverse=True))
_AMOUNT = re.compile(
    rf"(\d{{1,3}}(?:[ '\u2019]\d{{3}})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*)(?: ?({_MULTIPLIER})(?![a-zà-\u04ff]))?"
)
_NEGATIVE = re.compile(r"(^|\b[^\W\d]+ |[(\[<>] ?)[-\u2212]\d")
# As pandas and R write them: (0, 100] and [0,100).
_INTERVAL = re.compile(r"[(\[](-?[\d.]+|-inf), ?([\d.]+|inf)[)\]]")
_LETTERED = re.compile(r"^(\d\d?|[a-z])(\. |\) ?|: )(?=\D*\d)")
_WORD = re.compile(r"[^\W\d_]+")
_JOINING = frozenset("and or than to und oder als o y de ou e et en of i lub и или".split())  # noqa: SIM905
_ZERO = re.compile(r"(?i)none|never|nothing|zero|no income")


class _Band(NamedTuple):
    """A label, its one or two numbers with their multipliers, and the words before and after them."""

    label: str
    digits: list[str]
    multipliers: list[float]
    before: list[str]
    after: list[str]
    side: int  # -1 or 1, where a word or sign says that it is open below or above


def ordered_bands(labels: Sequence[str]) -> list[str] | None:
    """Ranges of one quantity, such as ``Under 18``, ``18-24`` and ``65+``, in order; None for other labels."""
    order = _ordered(tuple(labels)) if 1 < len(labels) <= MOST_BANDS else None
    return None if order is None else list(order)


def in_band_order(labels: list[Any]) -> list[Any]:
    """Bands in their order, and then any labels without a number. Other answers stay as they are."""
    texts = [label for label in labels if isinstance(label, str)]
    if len(texts) < len(labels) or len(labels) > MOST_BANDS:
        return labels
    bands = [text for text in texts if _ZERO.fullmatch(text) or any(map(str.isdigit, text))]
    order = ordered_bands(bands) if 2 * len(bands) > len(labels) else None
    return labels if order is None else [*order, *(label for label in labels if label not in bands)]


def has_ranges(labels: Sequence[str]) -> bool:
    """Whether these bands are ranges, or counts such as 1, 2 and ``3+``, and no names such as ``Shop 1``."""
    bands = [band for label in labels if (band := _parsed(label))]
    ranges = [band for band in bands if len(set(band.digits)) == 2]
    return len(ranges) > 1 or any(band.side for band in bands)


def are_exhaustive(bands: Sequence[str]) -> tuple[bool, bool]:
    """Whether ordered bands leave no room for an answer below them, and none above them."""
    first, last = _parsed(bands[0]), _parsed(bands[-1])
    from_zero = first is None or not first.digits[0].strip("0.,")
    return from_zero, last is not None and len(last.digits) == 1 and last.side > 0


@lru_cache(1024)
def _ordered(labels: tuple[str, ...]) -> tuple[str, ...] | None:
    zero = [label for label in labels if _ZERO.fullmatch(label)]
    bands = [band for label in labels if (band := _parsed(label))]
    if len(zero) > 1 or len(zero) + len(bands) < len(labels) or are_tick_lists(labels):
        return None
    if not _share_a_unit(bands) or (zero and not has_ranges(labels) and not are_numbers(labels)):
        return None
    written = WrittenNumbers(pa.chunked_array([[digits for band in bands for digits in band.digits]]))
    readings = [written.numbers(mark).to_numpy().astype(float) for mark in written.notation.marks]
    # Where 1.000 could be either, it is a thousand: no band has three decimals.
    for numbers in sorted(readings, key=sum, reverse=True):
        each = np.split(numbers, np.cumsum([len(band.digits) for band in bands])[:-1])
        if order := _in_order(bands, list(map(_ends, bands, each))):
            return (*zero, *order)
    return None


def _parsed(label: str) -> _Band | None:
    text = _LETTERED.sub("", unicodedata.normalize("NFKC", label).casefold().strip())
    if interval := _INTERVAL.fullmatch(text):
        low, high = interval.groups()
        text = f"<{high}" if low[0] == "-" else f">{low}" if high == "inf" else f"{low} - {high}"
    amounts = list(_AMOUNT.finditer(text))
    if not 0 < len(amounts) <= 2 or _NEGATIVE.search(text):
        return None
    return _Band(
        label,
        [re.sub(r"\d", lambda digit: str(int(digit[0])), re.sub(r"[ '\u2019]", "", m[1])) for m in amounts],
        [_MULTIPLIERS.get(amount[2], 1) for amount in amounts],
        _words(text[: amounts[0].start()]),
        _words(text[amounts[-1].end() :]),
        bool(ABOVE.search(text)) - bool(BELOW.search(text)) if len(amounts) == 1 else 0,
    )


def _words(text: str) -> list[str]:
    """The words that may name a unit."""
    return [word for word in _WORD.findall(ABOVE.sub(" ", BELOW.sub(" ", text))) if word not in _JOINING]


def _share_a_unit(bands: Sequence[_Band]) -> bool:
    """Whether the same words, or none, follow every range. An open end may add words of its own to them."""
    ranges = [band for band in bands if len(band.digits) == 2]
    if not ranges and len({tuple(band.before) for band in bands if band.before and not band.side}) > 1:
        return False
    units = [band.after for band in ranges or bands if band.after]
    if not units:
        return True
    unit = min(units, key=len)
    for band in bands:
        is_open = bool(ranges) and len(band.digits) == 1
        if not band.after:
            # In "100-500m" beside "1-2km", the m is the unit.
            if max(band.multipliers) > 1 and not band.before:
                return False
        else:
            has_unit = all(any(_is_same_word(word, own) for own in band.after) for word in unit)
            if not has_unit or (len(band.after) > len(unit) and not is_open):
                return False
    return True


def _is_same_word(first: str, second: str) -> bool:
    """Whether they differ at most by the ending of a plural, or by what is joined on in a script without spaces."""
    short, long = sorted([first, second], key=len)
    is_unspaced = unicodedata.east_asian_width(short[0]) == "W"
    return long.startswith(short) and (is_unspaced or len(long) - len(short) <= min(2, len(short) - 1))


def _ends(band: _Band, numbers: np.ndarray) -> tuple[float, float]:
    """A band's lowest and highest number. In ``$40-75k`` the multiplier serves both, and in ``$500-1k`` not."""
    low, high = numbers[0] * band.multipliers[0], numbers[-1] * band.multipliers[-1]
    if band.multipliers[0] == 1 and numbers[0] < numbers[-1]:
        low *= band.multipliers[-1]
    return low, high


def _in_order(bands: Sequence[_Band], ends: Sequence[tuple[float, float]]) -> list[str] | None:
    """The labels by their numbers, unless bands overlap, tie, or are open on the wrong side."""
    places = sorted((*span, band.side, band.label) for band, span in zip(bands, ends, strict=True))
    if any(low > high for low, high in ends) or any(
        a[:3] == b[:3] or a[1] > b[0] for a, b in pairwise(places)
    ):
        return None
    # "Less than 1" may follow "0", but otherwise what is open below comes first.
    is_misplaced = [side < 0 and before[1] > 0 for before, (_, _, side, _) in pairwise(places)]
    if places[-1][2] < 0 and any(is_misplaced) and any(len(band.digits) == 2 for band in bands):
        return None
    if places[0][2] > 0 and places[1][2] <= 0:
        return None
    return [label for *_, label in places]
