"""The error that users see, and the means to report several at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class DataError(ValueError):
    """The input cannot be used. The message names the cause and the remedy.

    It is a `ValueError`. Where the input has several faults, the message gives each on a line of its own.

    Examples
    --------
    >>> bs.LatentClass(["chanel"]).fit(bs.datasets.coffee(50), k=2)
    Traceback (most recent call last):
    bayesseg.base.errors.DataError: Column 'chanel' is not in the data. Did you mean 'channel'?
    """


class Problems:
    """Gathers the `DataError`s of a ``with`` block, so that the user can fix them all in one go."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, message: str) -> None:
        """Record a fault, to be raised when the block ends."""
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
