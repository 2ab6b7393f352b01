"""What must be judged on a whole file, although the file is scored in pieces."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import MergedNotices
from bayesseg.base.wording import counted, some
from bayesseg.data import ids

_MANY_ROWS = 20
_KEPT = 1000
_BUCKETS = 64


@dataclass
class Unseen:
    """How much of a column holds answers that a fit does not know."""

    known: Sequence[Any]
    rows: int = 0
    answers: int = 0
    unseen: int = 0
    values: list[Any] = field(default_factory=list)

    def add(self, other: Self) -> None:
        self.rows += other.rows
        self.answers += other.answers
        self.unseen += other.unseen
        self.values = list(dict.fromkeys([*self.values, *other.values]))[:6]

    def verdict(self, name: Name) -> str:
        """The warning, unless so much is unseen that the column must be coded differently."""
        if self.rows >= _MANY_ROWS and self.unseen > max(self.answers / 2, 4):
            raise DataError(
                f"Most of column {name!r} holds answers that the fit never saw: {some(self.values)}. "
                f"It knows {some(self.known)}. Recode the column to these, as it may hold codes for labels."
            )
        return (
            f"Column {name!r} has {counted(self.unseen, 'answer')} that the fit never saw ({some(self.values)}); "
            "treated as missing."
        )


def all_blank(name: Name, rows: int) -> str | None:
    """The warning for a column that nobody answered, which in a few rows is no surprise."""
    return (
        f"Column {name!r} is blank for everyone. Check that it was exported." if rows >= _MANY_ROWS else None
    )


class WholeFile(ExitStack):
    """Travels with each piece in ``attrs["whole"]``. `read` gives the pieces anew each time it is called."""

    def __init__(self, read: Callable[[], Iterable[pd.DataFrame]], id: Name | None) -> None:
        super().__init__()
        self._read, self._id = read, id
        self.in_piece: dict[Name, Unseen] = {}
        self.blank: dict[Name, bool] = {}
        self._unseen: dict[Name, Unseen] = {}
        self.notes = MergedNotices()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies attrs with every column taken

    def pieces(self) -> Iterator[pd.DataFrame]:
        """After the last piece, whatever is wrong with the file as a whole is raised."""
        rows = 0
        for piece in self._read():
            rows += len(piece)
            piece.attrs["whole"] = self
            yield piece
            self._spill_ids(piece)
            while self.in_piece:
                name, found = self.in_piece.popitem()
                self._unseen.setdefault(name, Unseen(found.known)).add(found)
        self._refuse_repeats()
        for name, blank in self.blank.items():
            if blank and (message := all_blank(name, rows)):
                self.notes.add(message)
        with Problems() as problems:
            for name, found in self._unseen.items():
                with problems.gather():
                    if found.unseen:
                        self.notes.add(found.verdict(name))

    @cached_property
    def number_forms(self) -> dict[Name, list[str]]:
        """For each text column, a value of every shape that its numbers take, such as ``$1,200``.

        They settle the decimal mark and the unit. Only a file that needs them is read again for them.
        """
        forms: dict[Name, dict[str, str]] = {}
        for piece in self._read():
            for name in piece.columns[piece.dtypes == "str"]:
                values = piece[name].dropna().drop_duplicates()
                values = values[values.str.fullmatch(r"[^\p{L}]*\d[^\p{L}]*")]
                shapes = values.str.replace(r"[1-9]", "1", regex=True).str.replace(r"\B0", "1", regex=True)
                if len(found := forms.setdefault(name, {})) < _KEPT:
                    first = ~shapes.duplicated()
                    found |= dict(zip(shapes[first], values[first], strict=True)) | found
        return {name: list(found.values()) for name, found in forms.items()}

    @cached_property
    def _buckets(self) -> list[Any]:
        return [self.enter_context(tempfile.TemporaryFile()) for _ in range(_BUCKETS)]

    def _hashes(self, piece: pd.DataFrame) -> Any:
        keys = ids.keys(pd.Index(piece[self._id]))
        return pd.util.hash_array(keys.to_numpy(), categorize=False)

    def _spill_ids(self, piece: pd.DataFrame) -> None:
        """Hashes go to disk, where they can be checked for repeats one bucket at a time."""
        if self._id in piece.columns:
            hashes = np.sort(self._hashes(piece))
            cuts = np.searchsorted(
                hashes, np.arange(1, _BUCKETS, dtype=np.uint64) * np.uint64(2**64 // _BUCKETS)
            )
            for bucket, part in zip(self._buckets, np.split(hashes, cuts), strict=True):
                bucket.write(part.tobytes())

    def _refuse_repeats(self) -> None:
        for bucket in self.__dict__.get("_buckets", ()):
            bucket.seek(0)
            hashes = np.sort(np.frombuffer(bucket.read(), np.uint64))
            if len(twice := hashes[1:][hashes[1:] == hashes[:-1]][:100]):
                found = [piece[self._id][np.isin(self._hashes(piece), twice)] for piece in self._read()]
                ids.refuse_repeats(pd.Index(pd.concat(found)))
