"""Opening saved results."""

from importlib import import_module
from os import PathLike
from typing import Any

from bayesseg.data.errors import DataError
from bayesseg.data.record import from_record
from bayesseg.segmentation.storage import read

# Importing a package makes known the kinds that its classes are saved as.
_PACKAGES = ("bayesseg.segmentation.search",)


def load(path: str | PathLike[str]) -> Any:
    """Open a file written by any result's ``save``. Loading never runs code from the file."""
    record, arrays = read(path)
    for package in _PACKAGES:
        import_module(package)
    try:
        return from_record(record, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(
            f"{str(path)!r} is damaged, or comes from a newer release ({error!r}). Save it again, or upgrade."
        ) from error
