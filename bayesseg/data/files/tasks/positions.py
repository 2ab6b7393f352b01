"""Picks as positions on the screen, however a file writes them: ``2``, ``Option 2`` or ``Candidate B``."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.data.files.cells import code_text
from bayesseg.data.numbers import number_in
from bayesseg.data.vocabulary import is_no_answer

_NUMBERED = re.compile(r"(\D*)(\d{1,3})(\D*)")
_LETTERED = re.compile(r"((?:.*[\W_]|.*[^\x00-\x7f]|.*[a-z](?=[A-Z]))?)([A-Za-z])(\W*)")
# Among this many picks, every position on the screen has been picked by somebody.
MANY_PICKS = 50


def counted_labels(labels: Iterable[str]) -> dict[str, int]:
    """The position that each label states, for the largest set of labels that differ only in it."""
    by_wording: dict[object, dict[str, int]] = defaultdict(dict)
    for label in labels:
        if match := _NUMBERED.fullmatch(label.strip()):
            by_wording[match[1].casefold(), 0, match[3].casefold()][label] = int(match[2])
        elif match := _LETTERED.fullmatch(label.strip()):
            by_wording[match[1].casefold(), "a", match[3]][label] = ord(match[2].lower()) - ord("a") + 1
    return max(by_wording.values(), key=len, default={})


def positions_of(frame: pd.DataFrame, name: str) -> Array:
    """Return a column of picks as floats, with NaN for no answer and infinity for any other word.

    Labels that count the alternatives come before their codes, which survey programs leave with gaps.
    """
    column = frame[name]
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    codes = frame.attrs.get("codes", {}).get(name, {})
    rows, values = column.factorize()
    labels = [code_text(value) for value in values.tolist()]
    counted = counted_labels(codes or labels)
    if codes and (len(counted) < 2 or len(codes) > 2 * len(counted)):
        counted = {}

    def position(label: str) -> float:
        if is_no_answer(label):
            return np.nan
        number = counted.get(label, codes.get(label, number_in(label)))
        clashes = bool(codes) and label not in counted and number in counted.values()
        return np.inf if clashes or np.isnan(number) else number

    return np.array([*map(position, labels), np.nan], dtype=float)[rows]  # a gap is row -1


def refuse_counting_from_zero(picks: Array, n_alternatives: int, what: str) -> None:
    """A 0 means no answer, which cannot be so where it is common and the last alternative is never picked."""
    zeros, answers = (picks == 0).sum(), np.isfinite(picks).sum()
    is_common = answers >= MANY_PICKS and 4 * n_alternatives * zeros > answers
    if is_common and not (picks == n_alternatives).any():
        raise DataError(
            f"{what} count the alternatives from 0, as nobody picked number {n_alternatives}. "
            "Number them from 1, and leave unanswered tasks blank."
        )
