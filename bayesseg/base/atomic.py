"""The one way to write a file: never over somebody's own, and in one step, so that a failure loses nothing."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class OutputKind(NamedTuple):
    """What a writer makes: its `name` in a message, and the test by which it `recognises` an earlier one."""

    name: str
    recognises: Callable[[Path], bool]

    def is_in(self, path: Path) -> bool:
        """Whether this file is such an output. One that cannot be read is not."""
        try:
            return self.recognises(path)
        except (MemoryError, ImportError):
            raise
        except Exception:  # each parser has errors of its own for a file of another format
            return False


class WriteError(DataError, OSError):
    """The system did not let the file at `path` be written. `errno` says why."""

    path: Path


def check_destination(path: str | os.PathLike[str], kind: OutputKind | None, overwrite: bool) -> None:
    """Refuse to replace what is no earlier output of this `kind`, or with None, to replace anything.

    `replacing` does this itself. Call it beforehand too, if there is long work to do first.
    """
    target = Path(path).expanduser()
    if not target.exists():
        return
    if not target.is_file():
        raise DataError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if overwrite or target.stat().st_size == 0 or (kind is not None and kind.is_in(target)):
        return
    unlike = "" if kind is None else f" and is not {kind.name} as bayesseg wrote it"
    raise DataError(
        f"{path} exists{unlike}; it may be your data. Write elsewhere or, if that file can go, "
        f"pass {keyword('overwrite', True)}."
    )


@contextmanager
def replacing(path: str | os.PathLike[str], kind: OutputKind, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block ends without an error.

    The temporary name keeps the suffix, for writers that go by it. An earlier file's permissions carry over,
    and a symbolic link keeps pointing at the new contents.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    temporary = target.with_name(f".{target.stem[:40]}-{os.urandom(6).hex()}{target.suffix}")
    with _explained(path, temporary):
        check_destination(path, kind, overwrite)
        temporary.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, temporary)  # before any private data is in it
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def _explained(path: str | os.PathLike[str], temporary: Path) -> Iterator[None]:
    """Turn the system's error, which names a temporary file or none, into one about `path`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, WriteError) and error.path != temporary:  # of another file in the same block
            raise
        if isinstance(error, PermissionError) or error.errno in (errno.EACCES, errno.EPERM):
            reason = "it is read-only, or open in another program. Close it or use another name."
        else:
            cause = os.strerror(error.errno) if error.errno else str(error)
            room = "Free some disk space, there and for temporary files, or write elsewhere."
            reason = f"{cause}. {room if error.errno in _NO_ROOM else 'Write elsewhere.'}"
        failure = WriteError(f"Cannot write {path}: {reason}")
        failure.errno = error.errno
        failure.path = Path(path)
        raise failure from error


def starts_with(path: Path, heading: str) -> bool:
    """Whether a text file has this heading."""
    with path.open("rb") as file:
        return file.read(len(heading.encode())) == heading.encode()
