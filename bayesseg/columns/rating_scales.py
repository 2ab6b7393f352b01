"""Rating scales: which answers are points of the scale, and in what order."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Count, Notice
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels
from bayesseg.data.column import Column, answer_key
from bayesseg.data.missing_codes import refuse_sentinels
from bayesseg.data.table import Table
from bayesseg.data.wordings import NO_ANSWER, worded_scale

MOST_POINTS = 101
_SHORT = 11
# An end point that fewer than this share chose may well have an unused one beyond it.
_THIN = 0.05
_UNSURE = re.compile(r"(?i)not sure|unsure")
_NUMBER = r"(?P<number>[-+]?\d{1,3})(\.0+)?"
_NUMBERED = (
    re.compile(rf"[(\[]?{_NUMBER}[)\]]?(\s*[-=:.\u2013]?\s*(?P<words>[^\W\d]\D*|\(\D+\)))?"),
    re.compile(rf"(?P<words>[^\W\d]\D*?)\s*[-=:\u2013]?\s*[(\[]?{_NUMBER}[)\]]?"),
)
_AMOUNT = re.compile(r"\d[\d,]*(?:\.\d+)?")
_BELOW = re.compile(r"(?i)\b(under|below|less|fewer|up to)\b|<")
_ABOVE = re.compile(r"(?i)\b(over|above|more|older)\b|[>+]")
_FILLER = re.compile(r"(?i)\b(to|and|or|than|between)\b|[\W\d_]|s\b")
_PERIOD = re.compile(r"(?i)\b(second|minute|hour|day|week|month|year)s?\b")


@dataclass(frozen=True)
class Scale(Levels, kind="rating_scale"):
    """The points of one rating, equally spaced and in order, whether or not anyone used them."""

    def encode(self, table: Table) -> Array:
        column = table.column(self.column)
        codes = Levels.encode(replace(self, labels=_respelled(self.labels, column.distinct.values)), table)
        if (off := self._off(table, column)).any():
            counts = column.distinct.counts()
            codes[column.distinct.by_row(off, False)] = -1
            for i in np.flatnonzero(off & (counts > 0)):
                answer = some([column.distinct.values[i]])
                table.note(
                    Notice(
                        "off_scale",
                        f"Column {self.column!r} has ",
                        Count(counts[i], "answer"),
                        f" of {answer}, which is off the scale; treated as missing.",
                        severity="info",
                        columns=[self.column],
                    )
                )
        return codes

    def _report_unseen(self, table: Table, column: Column, unseen: Array) -> None:
        super()._report_unseen(table, column, unseen & ~self._off(table, column))

    def _off(self, table: Table, column: Column) -> Array:
        """Such as "Don't know", unless those very words are a point."""
        off, points = _off_scale(table, column), {answer_key(x) for x in self.labels if isinstance(x, str)}
        for i in np.flatnonzero(off):
            off[i] = answer_key(column.distinct.values[i]) not in points
        return off


def _respelled(labels: Sequence[Any], values: Sequence[Any]) -> tuple[Any, ...]:
    """The labels as a column spells them, where one side has ``5`` and the other ``5 - Agree``."""
    if not any(isinstance(each, str) for each in (*labels, *values)):
        return tuple(labels)
    keys = {answer_key(value) for value in values}
    spellings = {pair[0]: (value, pair[1]) for value in values if (pair := _numbered(value))}

    def spelled(label: Any) -> Any:
        if answer_key(label) in keys or (own := _numbered(label)) is None or own[0] not in spellings:
            return label
        # With words on both sides, the scale may have been reversed.
        return label if own[1] and spellings[own[0]][1] else spellings[own[0]][0]

    return tuple(map(spelled, labels))


class _Battery(NamedTuple):
    """The scales of questions that were asked together, longest first: as ends, and as labels."""

    ranges: list[tuple[float, float]]
    wordings: list[list[str]]

    @classmethod
    def of(cls, columns: Sequence[Mapping[Any, float]]) -> Self:
        ranges, wordings = set(), set()
        for given in {frozenset(given): given for given in columns}.values():
            if numbers := _numbers(given):
                ranges.add((min(numbers), max(numbers)))
            elif points := worded_scale([str(label) for label in given]):
                wordings.add(tuple(points))
        return cls(
            sorted(ranges, key=lambda ends: (ends[0] - ends[1], ends)),
            sorted(map(list, wordings), key=lambda points: (-len(points), points)),
        )


def rating_points(table: Table, name: Name) -> tuple[Any, ...] | None:
    """The points of a column that is evidently a rating, in order and with unused ones; otherwise None.

    Evident are an ordered categorical, known wordings, numbers of which some carry a label, and bare whole
    numbers on a scale of 3 to 11 points that starts at 0 or 1 or is symmetric about 0.
    """
    try:
        given = _given(table, name)
        points = _points(table, name, given, _Battery([], []))
    except DataError:
        return None
    if not 3 <= len(points) <= _SHORT:
        return None
    if not any(isinstance(point, str) for point in points):
        usual = points[0] in (0, 1, -points[-1]) and points[1] - points[0] == 1
        return tuple(points) if usual and len(given) > 2 else None
    numbered = [_numbered(point) for point in points]
    words = [pair[1] if pair else str(point) for pair, point in zip(numbered, points, strict=True)]
    partly_labelled = any(pair and not pair[1] for pair in numbered) and sum(map(bool, words)) <= 3
    ordered = getattr(table.column(name).series.dtype, "ordered", False)
    return tuple(points) if ordered or partly_labelled or worded_scale(list(filter(None, words))) else None


def learn_scales(table: Table, names: Sequence[Name], levels: Mapping[Name, Sequence[Any]]) -> list[Scale]:
    """The scales of columns that are said to be ratings. `levels` states the points of some."""
    given, scales = {}, []
    with Problems() as problems:
        for name in names:
            with problems.gather():
                given[name] = _given(table, name)
        battery = _Battery.of([answers for name, answers in given.items() if name not in levels])
        for name, answers in given.items():
            with problems.gather():
                if name in levels:
                    points = _stated(table, name, levels[name], answers)
                else:
                    points = _points(table, name, answers, battery)
                scales.append(Scale(name, tuple(points)))
    return scales


def _off_scale(table: Table, column: Column) -> Array:
    """Which of the column's distinct values say that there is no rating."""
    labels = {answer_key(code): label for label, code in table.codes_of(column.name).items()}
    texts = (labels.get(answer_key(value), value) for value in column.distinct.values)
    return np.array([_is_no_rating(text) for text in texts], bool)


def _is_no_rating(label: Any) -> bool:
    return isinstance(label, str) and bool(NO_ANSWER.search(label) or label.strip() in (".", "-", "?"))


def _given(table: Table, name: Name) -> dict[Any, float]:
    """The ratings that people with a weight gave, each in its commonest spelling, with their counts."""
    column = table.column(name)
    values = column.distinct.values
    remedy = "Leave it out, or model it with Gaussian."
    counts = column.distinct.counts(table.fitted)
    limits.check(
        int(np.count_nonzero(counts)), 2 * MOST_POINTS, f"Different ratings in column {name!r}", remedy
    )
    counts = counts * ~_off_scale(table, column)
    spelling: dict[str, Any] = {}
    given: dict[Any, float] = {}
    for i in sorted(np.flatnonzero(counts), key=lambda i: (-counts[i], str(values[i]))):
        value = " ".join(values[i].split()) if isinstance(values[i], str) else values[i]
        label = spelling.setdefault(answer_key(value), value)
        given[label] = given.get(label, 0) + counts[i]
    return given


def _stated(table: Table, name: Name, levels: Sequence[Any], given: Mapping[Any, float]) -> Sequence[Any]:
    keys, codes = {answer_key(level) for level in _respelled(levels, list(given))}, table.codes_of(name)
    if stray := [value for value in given if not {answer_key(value), answer_key(codes.get(value))} & keys]:
        raise DataError(
            f"Column {name!r} has answers that are not among its levels: {some(stray)}. "
            "Add them to levels=, or list them in missing=."
        )
    return levels


def _points(table: Table, name: Name, given: Mapping[Any, float], battery: _Battery) -> list[Any]:
    column = table.column(name)
    if len(given) < 2:
        return list(given)
    if (numbers := _numbers(given)) is not None:
        return _numeric_points(table, column, numbers, battery)
    labels = [str(label) for label in given]
    worded = worded_scale(labels, battery.wordings)
    if declared := _declared(table, column, given):
        # A declared order that jumbles a known wording is an accident, such as an alphabetical sort.
        keys = [answer_key(label) for label in worded or ()]
        places = [keys.index(key) for key in map(answer_key, declared) if key in keys]
        if sorted(places) in (places, places[::-1]):
            return declared
    if points := worded or _bands(labels):
        return points
    raise DataError(
        f"The order of the answers in column {name!r} is not known: {some(sorted(labels), 8)}. List them from "
        "low to high with levels=, or model the column with Categorical."
    )


def _declared(table: Table, column: Column, given: Mapping[Any, float]) -> list[Any]:
    """The points in the order of the file's value labels, or of categories that someone arranged."""
    codes = table.codes_of(column.name)
    if all(label in codes for label in given):
        absent = {answer_key(code) for code in column.missing}
        labels = [label for label in sorted(codes, key=codes.__getitem__) if answer_key(label) not in absent]
        if not column.trusted:
            used = [label for label in labels if label in given]
            numbers, counts = np.array([(codes[label], given[label]) for label in used], float).T
            refuse_sentinels(column.name, numbers, counts, scale=True, metric=False)
    elif column.is_labelled:
        labels = column.distinct.values
        if not column.series.cat.ordered and list(map(str, labels)) == sorted(map(str, labels)):
            return []
    else:
        return []
    middle = labels[len(labels) // 2] if len(labels) % 2 else None
    kept = (x for x in labels if not _is_no_rating(x) or (x is middle and _UNSURE.fullmatch(x)))
    return list({answer_key(label): label for label in kept}.values())


def _numbered(label: Any) -> tuple[float, str] | None:
    """The number and the words of ``4``, ``4 - Agree`` or ``Agree (4)``."""
    if not isinstance(label, str):
        return (float(label), "") if isinstance(label, int | float | np.number) else None
    if re.fullmatch(r"[-+]?\d+([.,]\d\d?)?", label):
        return float(label.replace(",", ".")), ""
    found = _NUMBERED[0].fullmatch(label) or _NUMBERED[1].fullmatch(label)
    if found is None or any(form.search(label) for form in (_PERIOD, _BELOW, _ABOVE)):
        return None
    return float(found["number"]), found["words"] or ""


def _numbers(given: Mapping[Any, float]) -> dict[float, tuple[Any, float]] | None:
    """Each answer's label and count by its number, if they all have a number of their own."""
    numbers = {}
    for label, count in given.items():
        if (pair := _numbered(label)) is None or pair[0] in numbers:
            return None
        bare = answer_key(label) == answer_key(pair[0])
        numbers[pair[0]] = _plain(pair[0]) if bare else label, count
    return dict(sorted(numbers.items()))


def _plain(number: float) -> int | float:
    return int(number) if float(number).is_integer() else round(float(number), 6)


def _numeric_points(
    table: Table,
    column: Column,
    numbers: Mapping[float, tuple[Any, float]],
    battery: _Battery,
) -> list[Any]:
    name, values = column.name, np.array(list(numbers))
    counts = np.array([count for _, count in numbers.values()])
    remedy = "Correct it, list it in missing=, state the scale with levels=, or use another family."
    if not (np.abs(values) < 1e9).all():
        raise DataError(f"Column {name!r} has an infinite or vast rating. {remedy}")
    if not column.trusted:
        refuse_sentinels(name, values, counts, scale=True, metric=True)
    low, high = values[0], values[-1]
    hundredths = np.round(100 * (values - low))
    short = high - low < _SHORT and (values == np.round(values)).all()
    step = 1.0 if short else math.gcd(*hundredths.astype(int).tolist()) / 100
    gaps = np.diff(values)
    if (
        not np.allclose(hundredths, 100 * (values - low), atol=1e-3, rtol=0)
        or high - low >= MOST_POINTS * step
    ):
        raise DataError(
            f"Column {name!r} is not on a scale of up to {MOST_POINTS} equal steps: {some(values)}. {remedy}"
        )
    if high - low > _SHORT * step and gaps.max() > (high - low) / 2:
        ends = map(_plain, values[gaps.argmax() :][:2])
        raise DataError(
            f"Column {name!r} has a rating far off its scale: it jumps between {some(ends)}. {remedy}"
        )
    if short:
        low, high = _ends(table, name, low, high, counts / counts.sum(), battery)
    points = (_plain(low + step * i) for i in range(round((high - low) / step) + 1))
    labels = {_plain(number): label for number, (label, _) in numbers.items()}
    return [labels.get(point, point) for point in points]


def _ends(
    table: Table,
    name: Name,
    low: float,
    high: float,
    shares: Array,
    battery: _Battery,
) -> tuple[float, float]:
    """A short scale's ends, moved out to unused ones that the file labels or that its battery shares."""
    absent = {answer_key(label) for label in table.column(name).missing}
    codes = table.codes_of(name).items()
    labelled = [code for label, code in codes if not _is_no_rating(label) and answer_key(label) not in absent]
    if len(labelled) > 1 and max(high, *labelled) - min(low, *labelled) < _SHORT:
        return min(low, *labelled), max(high, *labelled)
    for first, last in battery.ranges:
        same_start = first == low or (first < low and (low > 1 or shares[0] < _THIN))
        same_end = last == high or (last > high and high not in (5, 7, 10) and shares[-1] < _THIN)
        if same_start and same_end and last - first < _SHORT and first % 1 == last % 1 == 0:
            return first, last
    return low, high


def _bands(labels: Sequence[str]) -> list[str] | None:
    """Ranges of one quantity, such as ``Under 18``, ``18-24`` and ``65+``, in order."""
    places = {}
    for label in labels:
        if not (amounts := [float(text.replace(",", "")) for text in _AMOUNT.findall(label)]):
            return None
        side = 0 if len(amounts) > 1 else bool(_ABOVE.search(label)) - bool(_BELOW.search(label))
        places[sum(amounts) / len(amounts), side] = label
    units = {_FILLER.sub("", _ABOVE.sub("", _BELOW.sub("", label))).casefold() for label in labels} - {""}
    signed = any(re.search(r"(^|[a-z(] ?)-\d", label) for label in labels)
    if len(places) < len(labels) or len(units) > 1 or signed:
        return None
    return [places[place] for place in sorted(places)]
