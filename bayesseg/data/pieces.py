"""What must be judged on a whole file, although the file is scored in pieces."""

from abc import ABC, abstractmethod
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


class Evidence(ABC):
    """Counts about one column, which add over the pieces of a file and are judged once."""

    @abstractmethod
    def __add__(self, other: Self) -> Self: ...

    @abstractmethod
    def verdict(self, name: Name) -> Notice | None:
        """What the user is to be told, if anything. It may raise a `DataError`."""


type Findings = dict[tuple[type, Name], Evidence]


def pooled(first: Findings, second: Findings) -> Findings:
    """The findings of two pieces together."""
    return first | {key: first[key] + each if key in first else each for key, each in second.items()}


def verdicts(findings: Findings) -> list[Notice]:
    """The notices on a whole file. All its refusals are raised together."""
    notices = []
    with Problems() as problems:
        for (_, name), evidence in findings.items():
            with problems.gather():
                notices.append(evidence.verdict(name))
    return [notice for notice in notices if notice]


@dataclass
class Unseen(Evidence):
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

    def __add__(self, other: Self) -> Self:
        values = list(dict.fromkeys([*self.values, *other.values]))[:SHOWN_VALUES]
        counts = self.rows + other.rows, self.answers + other.answers, self.unseen + other.unseen
        return type(self)(self.known, *counts, values)

    def verdict(self, name: Name) -> Notice | None:
        """The warning, unless so much is unseen that the column must be coded differently."""
        if not self.unseen:
            return None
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


@dataclass(frozen=True)
class Blank(Evidence):
    """Whether nobody answered a column, which in a few rows is no surprise."""

    rows: int
    is_blank: bool

    def __add__(self, other: Self) -> Self:
        return type(self)(self.rows + other.rows, self.is_blank and other.is_blank)

    def verdict(self, name: Name) -> Notice | None:
        if not self.is_blank or self.rows < _MANY_ROWS:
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
    in_piece : dict of Evidence
        For the piece at hand. A column that is encoded twice replaces its entry, and so counts once.
    census : dict
        That of the piece at hand, during a first pass over the file.
    translations : dict or None
        How the file's columns are to be read, once that pass has settled it.
    notes : MergedNotices
        What the user is to be told after the last piece.
    """

    def __init__(self, read: Callable[[], Iterable[pd.DataFrame]], id: Name | None) -> None:
        self._read = read
        self._id = id
        self._id_hashes: list[Array] = []
        self.in_piece: Findings = {}
        self.census: dict[Any, Any] = {}
        self.translations: dict[Name, Any] | None = None
        self.notes = MergedNotices()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies attrs with every column taken

    def __exit__(self, *_: object) -> None:
        self._id_hashes.clear()  # a piece that the caller keeps would keep them alive

    def pieces(self) -> Iterator[pd.DataFrame]:
        """The pieces in turn. After the last, whatever is wrong with the file as a whole is raised."""
        findings: Findings = {}
        for piece in self._read():
            piece.attrs["whole"] = self
            self.in_piece = {}
            yield piece
            if self._id in piece.columns:
                self._id_hashes.append(self._hashed_ids(piece))
            findings = pooled(findings, self.in_piece)
        self._refuse_repeated_ids()
        for notice in verdicts(findings):
            self.notes.add(notice)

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
