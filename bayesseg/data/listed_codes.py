"""The codes that the user lists as missing, or that a file labels so, and where a list would blank real answers.

One list for all columns is written with some columns in mind. In others the same number may be the box that was not
ticked, or the top of a scale. Such columns are refused together, with the list that spares them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.column import Column, answer_key
from bayesseg.data.end_points import PARTNERS, EndPoint, sampled_rows
from bayesseg.data.missing_codes import THIN_TAIL, is_usual_code
from bayesseg.data.vocabulary import SCALE_POINTS, is_no, is_no_answer, is_yes, mentions_no_answer

# A column with more labelled numbers than its two ends and its middle is a list of options, and no quantity.
_MOST_ANCHORS = 3
# From here up, a usual code is no point of a scale.
_FAR_CODE = 77
# A run is at least so many numbers in a row.
_SHORTEST_RUN = 4
# A code that so many times more people have than the number before it is a heap, and no part of the run.
_HEAP_RATIO = 3
# Among fewer answers, everyone may agree but for a code.
_FEWEST_ANSWERS = 20
# So many rows show that texts are ids or free text, which would take long to list.
_PROBE = 1000


def labelled_codes(series: pd.Series, codes: Mapping[str, float]) -> dict[float, str]:
    """The numbers of a quantity that its file labels as no answer, with their labels.

    In unknown words, that is a label on a code such as 99 or -1, unless it has digits as ``99 or older`` has. The
    values play no part, so that one new respondent is read as the whole sample was.
    """
    if not codes or series.dtype.kind not in "iuf":
        return {}

    def is_code(label: str, code: float) -> bool:
        is_apart = abs(code) >= _FAR_CODE or (code < 0 and -code not in codes.values())
        return is_no_answer(label) or (is_apart and is_usual_code(code) and not any(map(str.isdigit, label)))

    found = {code: label for label, code in codes.items() if is_code(label, code)}
    others = [code for code in codes.values() if code not in found]
    # A "Don't know" between labelled points is a declared midpoint.
    outer = {
        code: label for code, label in found.items() if not (others and min(others) < code < max(others))
    }
    return outer if len(others) <= _MOST_ANCHORS else {}


def as_listed(answers: Iterable[Any], file_codes: Mapping[str, float]) -> list[Any]:
    """Answers as a user would list them: by their whole numbers or the file's codes, and otherwise by their words."""
    codes = [_plain(file_codes.get(answer, answer)) for answer in answers]
    return sorted(codes, key=lambda code: (isinstance(code, str), code))


@dataclass(frozen=True, eq=False)
class _Listed:
    """A column as it came, and which of its distinct values the user lists as missing."""

    column: Column
    is_listed: Array
    file_codes: Mapping[str, float]

    @cached_property
    def codes(self) -> list[Any]:
        """The listed values that occur."""
        return self._used(self.is_listed)

    @cached_property
    def answers(self) -> list[Any]:
        """The other values that occur."""
        return self._used(~self.is_listed)

    @cached_property
    def numbers(self) -> Array:
        """The number or the file's code of each distinct value, with NaN where it has none."""
        values = self.column.distinct.values
        if not self.column.is_numeric:
            values = [self.file_codes.get(value, value) for value in values]
        return pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").to_numpy(float)

    @cached_property
    def rows(self) -> Array:
        """Which rows have a listed value."""
        return self.column.distinct.by_row(self.is_listed, False)

    @cached_property
    def top_of_run(self) -> dict[float, Any]:
        """The listed values, by their numbers, that go on in steps of one from the run of the others."""
        counts = self.column.distinct.counts()
        kept = self.numbers[~self.is_listed & (counts > 0)]
        if not len(kept) or not np.isin(kept.max() - np.arange(_SHORTEST_RUN - 1), kept).all():
            return {}
        listed = {
            self.numbers[i]: self.column.distinct.values[i]
            for i in np.flatnonzero(self.is_listed & (counts > 0))
        }
        top: dict[float, Any] = {}
        while (number := kept.max() + len(top) + 1) in listed and not mentions_no_answer(listed[number]):
            is_heap = self.count(number) > _HEAP_RATIO * (self.count(number - 1) + 1)
            if is_heap and (len(kept) > SCALE_POINTS or self.count(number - 1) < THIN_TAIL * counts.sum()):
                break
            top[number] = listed[number]
        return top

    @cached_property
    def within_scale(self) -> list[Any]:
        """The listed values that lie between the points of a short scale, as 8 and 9 do on 0 to 10."""
        used = self.numbers[self.column.distinct.counts() > 0]
        kept = self.numbers[~self.is_listed & (self.column.distinct.counts() > 0)]
        if not (len(kept) and np.isfinite(kept).all()):
            return []
        if not _SHORTEST_RUN <= np.ptp(kept) < SCALE_POINTS or (used % 1).any():
            return []
        is_within = self.is_listed & (self.numbers > kept.min()) & (self.numbers < kept.max())
        return [code for code in self._used(is_within) if not mentions_no_answer(code)]

    def count(self, number: float) -> int:
        return int(self.column.distinct.counts()[self.numbers == number].sum())

    def _used(self, wanted: Array) -> list[Any]:
        distinct = self.column.distinct
        return [distinct.values[i] for i in np.flatnonzero(wanted & (distinct.counts() > 0))]


@dataclass(frozen=True, eq=False)
class ListedCodes:
    """The codes for no answer that apply to each column of a frame, and whether they were one list for all."""

    frame: pd.DataFrame
    listed: Mapping[Name, Sequence[Any]]
    is_one_list: bool

    def refuse_harm(self, name: Name) -> None:
        """Refuse the column if its codes are real answers, in a message that covers all such columns."""
        if name not in self._columns or name not in self._harmed:
            return
        spared = {}
        for other, listed in self._columns.items():
            if codes := [code for code in listed.codes if code not in self._harmed.get(other, ())]:
                spared[other] = as_listed(codes, listed.file_codes)
        lost = dict.fromkeys(_plain(code) for codes in self._harmed.values() for code in codes)
        remedy = f"Pass {keyword('missing', spared)} instead." if spared else "Do not list it."
        if any(len(self._columns[other].answers) > 1 for other in self._harmed):
            example = keyword("missing", {name: [_plain(code) for code in self._harmed[name]]})
            remedy += f" Where it does mean no answer, name the column too, as in {example}."
        raise DataError(
            f"{keyword('missing')} would blank {some(lost)} in column {some(self._harmed)}, where it is one of "
            f"only two answers, such as a box that was not ticked, or the top of a run of real ones. {remedy}"
        )

    @cached_property
    def _columns(self) -> dict[Name, _Listed]:
        """The columns in which a listed code occurs."""
        columns = {}
        for name, codes in self.listed.items():
            column = Column(name, self.frame[name], self.frame.index)
            if column.is_numeric:
                numbers = pd.to_numeric(pd.Series(codes, dtype=object), errors="coerce").to_numpy(float)
                if not np.isin(column.series.to_numpy(float, na_value=np.nan), numbers).any():
                    continue
                is_listed = np.isin(np.array(column.distinct.values, float), numbers)
            elif column.is_temporal or column.series.iloc[:_PROBE].astype(str).nunique() > _PROBE // 2:
                continue
            else:
                keys = set(map(answer_key, codes))
                try:
                    is_listed = np.array(
                        [answer_key(value) in keys for value in column.distinct.values], bool
                    )
                except DataError:  # lists or objects
                    continue
            listed = _Listed(column, is_listed, self.frame.attrs.get("codes", {}).get(name, {}))
            if listed.codes:
                columns[name] = listed
        return columns

    @cached_property
    def _harmed(self) -> dict[Name, list[Any]]:
        """The real answers that each column would lose."""
        boxes = [listed for listed in self._columns.values() if len(listed.answers) == 1]
        harmed = {}
        for i, box in enumerate(boxes):
            if codes := _second_answers(box, [*boxes[i - 1 : i], *boxes[i + 1 : i + 2]]):
                harmed[box.column.name] = codes
        if self.is_one_list:
            harmed |= self._real_tops()
        return harmed

    def _real_tops(self) -> dict[Name, list[Any]]:
        """The codes that are part of a column's run, if the list has another use or the run is plainly real."""
        runs: dict[float, list[_Listed]] = {}
        elsewhere = set()
        for listed in self._columns.values():
            in_run = [*listed.top_of_run.values(), *listed.within_scale]
            elsewhere |= {answer_key(code) for code in listed.codes if code not in in_run}
            if listed.top_of_run:
                runs.setdefault(min(listed.top_of_run), []).append(listed)
        real = {
            name: listed.within_scale
            for name, listed in self._columns.items()
            if listed.within_scale and elsewhere
        }
        for first, alike in runs.items():
            numbers = [listed.column.distinct.by_row(listed.numbers, np.nan) for listed in alike]
            rows = sampled_rows(numbers[:PARTNERS], None)
            evidence = EndPoint.of(np.array([each[rows] for each in numbers]), first)
            unclear = [i for i in range(len(alike)) if not evidence.keeps_order([i])]
            are_codes = bool(unclear) and evidence.breaks_order(unclear)
            for i, listed in enumerate(alike):
                # The same words on a code beyond a gap say that it is none of the run.
                top = [
                    code
                    for code in listed.top_of_run.values()
                    if not (_is_worded(code) and answer_key(code) in elsewhere)
                ]
                thins_out = listed.count(first - 1) < THIN_TAIL * len(self.frame) and i in unclear
                is_real = i not in unclear or thins_out or (bool(elsewhere) and not are_codes)
                if top and is_real:
                    real[listed.column.name] = top
        return real


def _second_answers(box: _Listed, neighbours: Sequence[_Listed]) -> list[Any]:
    """The listed codes that are answers beside the column's only other one, as -1, 0 or 2 are beside 1.

    Where ticks are 1 and blank, a code may mark those who were not asked. They then have it in the next box too.
    """
    has_blanks = box.column.blank.any()
    marks_unasked = has_blanks and any(np.array_equal(box.rows, other.rows) for other in neighbours)
    if marks_unasked or box.column.distinct.counts().sum() < _FEWEST_ANSWERS:
        return []
    codes = [code for code in box.codes if not mentions_no_answer(code)]
    if len(box.codes) == 1 and is_yes(answer_key(box.answers[0])) and not has_blanks:
        return codes
    numbers = [_plain(box.file_codes.get(code, code)) for code in codes]
    return [
        code
        for code, number in zip(codes, numbers, strict=True)
        if number in (-1, 0, 1, 2) or is_no(answer_key(code))
    ]


def _is_worded(code: Any) -> bool:
    return isinstance(code, str) and not answer_key(code).isdecimal()


def _plain(code: Any) -> Any:
    key = answer_key(code)
    return int(key) if key.lstrip("-").isdecimal() else code
