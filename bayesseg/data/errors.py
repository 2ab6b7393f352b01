"""The error and the warning that users see, and the means to word and gather them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Self, SupportsFloat

import numpy as np

# A warning names respondents or their answers only after this, so that a shared model can leave them out.
PERSONAL = " Affected: "


class DataError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


class SegmentationWarning(UserWarning):
    """Something the user should know about a result."""


class Problems:
    """Gathers the `DataError`s of a ``with`` block, so that the user can fix them all in one go."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def add(self, message: str) -> None:
        if message not in self._messages:
            self._messages.append(message)

    @contextmanager
    def gather(self) -> Iterator[None]:
        """Record a `DataError` raised inside, and carry on after the block."""
        try:
            yield
        except DataError as error:
            self.add(str(error))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._messages:
            raise DataError("\n".join(self._messages))


def some(values: Iterable[Any], most: int = 5) -> str:
    """The first few values, quoted for a message."""
    head = [value.item() if isinstance(value, np.generic) else value for value in islice(values, most + 1)]
    return ", ".join(_shorten(repr(value)) for value in head[:most]) + (", ..." if len(head) > most else "")


def counted(count: SupportsFloat, noun: str) -> str:
    """``"1 task"`` or ``"2,400 tasks"``."""
    return f"{float(count):,.0f} {noun}{'' if round(float(count)) == 1 else 's'}"


def _shorten(text: str) -> str:
    return text if len(text) <= 60 else text[:56] + "..." + text[-1]
