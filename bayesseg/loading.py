"""Opening saved results."""

from os import PathLike
from typing import Any

import bayesseg
from bayesseg.data.errors import DataError
from bayesseg.data.record import from_record
from bayesseg.segmentation.storage import read


def load(path: str | PathLike[str]) -> Any:
    """Open a file written by any result's ``save``. Loading never runs code from the file."""
    record, arrays = read(path)
    # Importing a public name makes known the kinds that it and its results are saved as.
    for name in dir(bayesseg):
        getattr(bayesseg, name)
    try:
        return from_record(record, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(
            f"{str(path)!r} is damaged, or comes from a newer release ({error!r}). Save it again, or upgrade."
        ) from error
