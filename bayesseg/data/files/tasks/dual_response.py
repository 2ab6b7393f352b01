"""Which of a dual response's two replies means that the respondent would buy.

The user's word comes first. Then come the labels, checked against the data: people more often buy a pick
that is generally liked. Bare codes follow the data or, where that says nothing, Sawtooth's 1 for buy.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.column import answer_key
from bayesseg.data.files.tasks.evidence import ShownTasks
from bayesseg.data.vocabulary import is_no_answer

# These spare small studies a question. Any other wording is settled by the data.
_YES = re.compile(
    r"(yes|y|ja|oui|s[iíì]|sim|tak|ano|da|evet|igen|kyllä|ya|да|так|\u03bd\u03b1\u03b9|نعم|כן)\b|はい|是|예|네"
)
_NO = re.compile(
    r"\b(no|n|not|none|never|neither|nein|nicht|kein\w*|non|pas|aucun\w*|n[aã]o|nee|niet|geen|nej|nei|inte|ikke"
    r"|nie|ne|nem|nu|ei|hay[ıi]r|tidak|нет|не|ні|όχι|لا|לא)\b|n['\u2019]t\b|いいえ|ない|ません|不|否|아니"  # noqa: RUF001
)
# A z value that luck reaches about once in 2,000 studies.
CLEAR_Z = 3.5
# This is enough where nothing speaks against it, since a real dual response never runs the other way.
_LIKELY_Z = 2.5


@dataclass(frozen=True)
class Replies:
    """Some columns' replies, without those that mean no answer.

    Attributes
    ----------
    labels : list of str
        The different replies, as the file writes them, in the order of their codes.
    codes : list of str
        The code of each, or the label again where it has none.
    index : ndarray of int, shape (rows, columns)
        Each cell's position in `labels`, or -1.
    """

    names: Sequence[str]
    labels: list[str]
    codes: list[str]
    index: Array

    @classmethod
    def of(cls, frame: pd.DataFrame, names: Sequence[str]) -> Self:
        found: dict[str, tuple[str, str]] = {}
        factorized = []
        for name in names:
            rows, values = frame[name].factorize()
            codes = frame.attrs.get("codes", {}).get(name, {})
            factorized.append((rows, [answer_key(value) for value in values.tolist()]))
            for value, key in zip(values.tolist(), factorized[-1][1], strict=True):
                if key and not is_no_answer(value):
                    label = key if key.isdecimal() else str(value).strip()
                    found.setdefault(key, (answer_key(codes.get(value, value)), label))
        if "2" in found and "0" in found:  # beside Sawtooth's 1 and 2, a 0 is a blank
            del found["0"]
        keys = sorted(found, key=found.__getitem__)
        position = {key: at for at, key in enumerate(keys)}
        index = [np.array([*(position.get(key, -1) for key in own), -1])[rows] for rows, own in factorized]
        return cls(
            names, [found[key][1] for key in keys], [found[key][0] for key in keys], np.column_stack(index)
        )

    def evidence(self, tasks: ShownTasks, picks: Array) -> float:
        """The z value by which the second reply, and not the first, follows well-liked picks."""
        if len(self.labels) != 2:
            return 0.0
        return tasks.goes_with_liking(picks, np.where(self.index < 0, np.nan, self.index))

    def would_buy(self, z: float, stated: int | str | None) -> tuple[Array, list[Notice]]:
        """Return 1, 0 or NaN for each cell, and how that was decided. `z` is the `evidence`."""
        if len(self.labels) > 2:
            raise DataError(
                f"The dual responses in {some(self.names, 3)} are {some(self.labels)}, but must be two: "
                "would buy and would not. Recode the others, or leave them blank."
            )
        if not self.labels:
            return np.full(self.index.shape, np.nan), []
        if stated is not None:
            return self._flags(self._stated(stated)), []
        buys, reason, is_usual = self._inferred(z)
        if not 0 <= buys < len(self.labels):
            return self._flags(buys), []
        text = f"In the dual responses {some(self.names, 3)}, {self.labels[buys]!r} was read as would buy, {reason}."
        if not is_usual:
            text += f" To be sure of the same in later files, pass {self._remedy(buys)}."
        notice = Notice("dual_response_read", text, severity="info" if is_usual else "warning")
        return self._flags(buys), [notice]

    def _flags(self, buys: int) -> Array:
        return np.where(self.index < 0, np.nan, self.index == buys)

    def _stated(self, stated: int | str) -> int:
        for names in (self.labels, self.codes):
            keys = [answer_key(name) for name in names]
            if answer_key(stated) in keys:
                return keys.index(answer_key(stated))
        if len(self.labels) == 1:  # a few new respondents may all decline
            return -1
        raise DataError(f"{keyword('buy', stated)} is neither of the dual responses {some(self.labels)}.")

    def _inferred(self, z: float) -> tuple[int, str, bool]:
        """The position of the reply that buys or -1, the reason, and whether a small file would be read so too."""
        by_data = int(z > 0) if abs(z) > _LIKELY_Z else None
        has_words = not all(label.isdecimal() for label in self.labels)
        expected = _by_words(self.labels) if has_words else _by_custom(self.labels)
        is_clear = abs(z) > CLEAR_Z
        if expected is not None and (by_data in (None, expected) or (has_words and not is_clear)):
            return expected, "as its label says" if has_words else "as is usual for that code", True
        if by_data is not None and (expected is None or (is_clear and not has_words)):
            return by_data, "since it follows the better-liked picks", False
        fault = "neither they nor the data say" if expected is None else "they and the data disagree on"
        remedies = " or ".join(self._remedy(at) for at in range(len(self.labels)))
        raise DataError(
            f"The dual responses in {some(self.names, 3)} are {some(self.labels)}, and {fault} which means "
            f"would buy. Look it up in the survey, and pass {remedies}."
        )

    def _remedy(self, buys: int) -> str:
        label = self.labels[buys]
        return keyword("buy", int(label) if label.isdecimal() else label)


def _by_custom(codes: list[str]) -> int | None:
    if not set(codes) <= {"0", "1", "2"}:
        return None
    return codes.index("1") if "1" in codes else -1


def _by_words(labels: list[str]) -> int | None:
    senses = [_sense(label.casefold().lstrip("0123456789.-=) ")) for label in labels]
    if len(senses) == 1:
        return {1: 0, -1: -1}.get(senses[0])
    return None if senses[0] == senses[1] else int(senses[1] > senses[0])


def _sense(label: str) -> int:
    """1 for a label that opens with yes, -1 for one with a negation, and otherwise 0."""
    return 1 if _YES.match(label) else -1 if _NO.search(label) else 0
