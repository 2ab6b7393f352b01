"""What must be judged on a whole file, although the file is scored in pieces."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Count, MergedNotices, Notice
from bayesseg.base.wording import some
from bayesseg.data import ids

# In fewer rows, a column may be blank, or hold mostly unseen answers, by chance.
_MANY_ROWS = 20
# So few unseen answers are slips, even in a column that few people answered.
_FEW_UNSEEN = 4
# A message shows five values, and the sixth tells it that there are more.
SHOWN_VALUES = 6
# Bounds on what is kept of a file with very many shapes of number in a column, or very many repeated ids.
_MOST_FORMS = 1000
_MOST_REPEATS = 100


@dataclass
class Unseen:
    """How much of a column holds answers that a fit does not know.

    Attributes
    ----------
    known : sequence
        The fit's levels.
    rows, answers, unseen : int
        How many rows were scored, how many of them have an answer, and how many an unknown one.
    values : list
        The first few unknown answers.
    """

    known: Sequence[Any]
    rows: int = 0
    answers: int = 0
    unseen: int = 0
    values: list[Any] = field(default_factory=list)

    def add(self, other: Self) -> None:
        """Count another piece of the same column."""
        self.rows += other.rows
        self.answers += other.answers
        self.unseen += other.unseen
        self.values = list(dict.fromkeys([*self.values, *other.values]))[:SHOWN_VALUES]

    def verdict(self, name: Name) -> Notice:
        """The warning, unless so much is unseen that the column must be coded differently."""
        if self.rows >= _MANY_ROWS and self.unseen > max(self.answers / 2, _FEW_UNSEEN):
            raise DataError(
                f"Most of column {name!r} holds answers that the fit never saw: {some(self.values)}. "
                f"It knows {some(self.known)}. Recode the column to these, as it may hold codes for labels."
            )
        return Notice(
            "unseen_answers",
            f"Column {name!r} has ",
            Count(self.unseen, "answer"),
            " that the fit never saw; treated as missing.",
            columns=[name],
            personal=f"those who answered {some(self.values)}.",
        )


def all_blank(name: Name, rows: int) -> Notice | None:
    """The warning for a column that nobody answered, which in a few rows is no surprise."""
    if rows < _MANY_ROWS:
        return None
    text = f"Column {name!r} is blank for everyone. Check that it was exported."
    return Notice("blank_column", text, columns=[name])


class WholeFile(AbstractContextManager["WholeFile"]):
    """What the pieces of one file have shown so far. It travels with each piece in ``attrs["whole"]``.

    Parameters
    ----------
    read : callable
        Gives the pieces anew each time that it is called.
    id : hashable or None
        The column that must not repeat.

    Attributes
    ----------
    in_piece : dict of Unseen
        By column, for the piece at hand. A column that is encoded twice replaces its entry, and so counts once.
    notes : MergedNotices
        What the user is to be told after the last piece.
    """

    def __init__(self, read: Callable[[], Iterable[pd.DataFrame]], id: Name | None) -> None:
        self._read = read
        self._id = id
        self._id_hashes: list[Array] = []
        self._is_blank: dict[Name, bool] = {}
        self._unseen: dict[Name, Unseen] = {}
        self.in_piece: dict[Name, Unseen] = {}
        self.notes = MergedNotices()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies attrs with every column taken

    def __exit__(self, *_: object) -> None:
        self._id_hashes.clear()  # a piece that the caller keeps would keep them alive

    def pieces(self) -> Iterator[pd.DataFrame]:
        """The pieces in turn. After the last, whatever is wrong with the file as a whole is raised."""
        rows = 0
        for piece in self._read():
            rows += len(piece)
            piece.attrs["whole"] = self
            yield piece
            if self._id in piece.columns:
                self._id_hashes.append(self._hashed_ids(piece))
            while self.in_piece:
                name, unseen = self.in_piece.popitem()
                self._unseen.setdefault(name, Unseen(unseen.known)).add(unseen)
        self._refuse_repeated_ids()
        for name, is_blank in self._is_blank.items():
            if is_blank and (notice := all_blank(name, rows)):
                self.notes.add(notice)
        with Problems() as problems:
            for name, unseen in self._unseen.items():
                if unseen.unseen:
                    with problems.gather():
                        self.notes.add(unseen.verdict(name))

    def record_blank(self, name: Name, is_blank: bool) -> None:
        """Record whether a column is blank throughout the piece at hand."""
        self._is_blank[name] = is_blank and self._is_blank.get(name, True)

    @cached_property
    def number_forms(self) -> dict[Name, list[str]]:
        """For each text column, a value of every shape that its numbers take, such as ``$1,200``.

        They settle the decimal mark and the unit. Only a file that needs them is read again for them.
        """
        forms: dict[Name, dict[str, str]] = {}
        for piece in self._read():
            for name in piece.columns[piece.dtypes == "str"]:
                earlier = forms.get(name, {})
                if len(earlier) < _MOST_FORMS:
                    forms[name] = earlier | numbers_by_shape(piece[name]) | earlier
        return {name: list(by_shape.values()) for name, by_shape in forms.items()}

    def _hashed_ids(self, piece: pd.DataFrame) -> Array:
        """Eight bytes for each row, however long its id."""
        keys = ids.keys(pd.Index(piece[self._id]))
        return pd.util.hash_array(keys.to_numpy(), categorize=False)

    def _refuse_repeated_ids(self) -> None:
        if not self._id_hashes:
            return
        hashes, counts = np.unique(np.concatenate(self._id_hashes), return_counts=True)
        repeated = hashes[counts > 1][:_MOST_REPEATS]
        if len(repeated):
            # Different ids may share a hash, so the ids themselves decide.
            suspects = [piece[self._id][np.isin(self._hashed_ids(piece), repeated)] for piece in self._read()]
            ids.refuse_repeats(pd.Index(pd.concat(suspects)))


def numbers_by_shape(texts: pd.Series) -> dict[str, str]:
    """The first number of each shape. A shape has 1 for every digit but a leading zero."""
    texts = texts.dropna().drop_duplicates()
    numbers = texts[texts.str.fullmatch(r"[^\p{L}]*\d[^\p{L}]*")]
    shapes = numbers.str.replace(r"[1-9]", "1", regex=True).str.replace(r"\B0", "1", regex=True)
    is_first = ~shapes.duplicated()
    return dict(zip(shapes[is_first], numbers[is_first], strict=True))
