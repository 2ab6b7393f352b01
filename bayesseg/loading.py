"""Opening saved results."""

from os import PathLike
from typing import Any

import bayesseg
from bayesseg.data.errors import DataError, some
from bayesseg.data.record import Saved, from_record, kinds_in
from bayesseg.segmentation.storage import read


def load(path: str | PathLike[str]) -> Any:
    """Open a file written by any result's ``save``. Loading never runs code from the file.

    Raises
    ------
    DataError
        If the file is damaged, was not saved by bayesseg, or comes from a newer release.
    """
    record, arrays = read(path)
    if unknown := _import_classes(kinds_in(record)):
        raise DataError(
            f"{str(path)!r} holds {some(sorted(unknown))}, from a newer release. Upgrade bayesseg."
        )
    try:
        return from_record(record, arrays)
    except (LookupError, TypeError, ValueError, AttributeError, OSError) as error:
        raise DataError(
            f"{str(path)!r} is damaged, or comes from a newer release ({error!r}). Save it again, or upgrade."
        ) from error


def _import_classes(kinds: set[str]) -> set[str]:
    """Import public names, each of which brings the kinds of its results, until all `kinds` are known."""
    # Classes sort before functions, and functions before the modules that need heavy libraries.
    for name in sorted(
        dir(bayesseg), key=lambda name: (name != "LatentClass", name in ("plot", "sklearn"), name)
    ):
        if kinds <= Saved.kinds.keys():
            break
        getattr(bayesseg, name)
    return kinds - Saved.kinds.keys()
