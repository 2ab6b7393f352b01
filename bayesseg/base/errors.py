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

    # The faults that were gathered into this one.
    faults: tuple["DataError", ...] = ()

    def joined(self, other: "DataError") -> "DataError | None":
        """One error for both, if they are the same fault. A subclass may join that of several columns."""
        return self if str(other) == str(self) else None


class Problems:
    """Gathers the `DataError`s of a ``with`` block, so that the user can fix them all in one go."""

    def __init__(self) -> None:
        self._faults: list[DataError] = []

    def __bool__(self) -> bool:
        return bool(self._faults)

    def add(self, fault: str | DataError) -> None:
        """Record a fault, to be raised when the block ends."""
        error = DataError(fault) if isinstance(fault, str) else fault
        for i, earlier in enumerate(self._faults):
            if joined := earlier.joined(error):
                self._faults[i] = joined
                return
        self._faults.append(error)

    @contextmanager
    def gather(self) -> Iterator[None]:
        """Record a `DataError` raised inside, and carry on after the block."""
        try:
            yield
        except DataError as error:
            for fault in error.faults or [error]:
                self.add(fault)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._faults:
            error = DataError("\n".join(map(str, self._faults)))
            error.faults = tuple(self._faults)
            raise error
