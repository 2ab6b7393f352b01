"""Replacing a file in one step, so that a failed or interrupted write leaves the earlier one intact."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesseg.base.errors import DataError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block ends without an error.

    The temporary name keeps the suffix, for writers that go by it. An earlier file's permissions carry over,
    and a symbolic link keeps pointing at the new contents.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise DataError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    temporary = target.with_name(f".{target.stem[:40]}-{os.urandom(6).hex()}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)  # before any private data is in it
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except PermissionError as error:
        raise DataError(
            f"Cannot write {path}: it is read-only, or open in another program. Close it or use another name."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)
