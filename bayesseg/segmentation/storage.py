"""Records as netCDF files. `docs/saved-files.md` describes the format."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from bayesseg.data.arrays import Array
from bayesseg.data.atomic import replacing
from bayesseg.data.errors import DataError
from bayesseg.data.record import Saved, to_record

FORMAT = "bayesseg"
FORMAT_VERSION = 1


def write(saved: Saved, path: str | PathLike[str]) -> None:
    arrays: dict[str, Array] = {}
    record = json.dumps(to_record(saved, arrays))
    arrays["record"] = np.frombuffer(record.encode(), np.uint8)
    with replacing(Path(path)) as temporary, h5netcdf.File(temporary, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, kind=saved.kind)
        for name, array in arrays.items():
            file.dimensions[f"{name}_entry"] = len(array)
            data = array.astype(np.uint8) if array.dtype == bool else array
            # The checksum turns a damaged file into an error, where it would be a wrong model.
            file.create_variable(name, (f"{name}_entry",), data=data, fletcher32=True)


def read(path: str | PathLike[str]) -> tuple[Any, dict[str, Array]]:
    """A file's record and its arrays."""
    if not Path(path).is_file():
        raise DataError(f"There is no file {str(path)!r}. Check the path.")
    try:
        with h5netcdf.File(path, "r") as file:
            if file.attrs.get("format") != FORMAT:
                raise OSError("it has no bayesseg header")
            version = int(file.attrs["format_version"])
            if version <= FORMAT_VERSION:
                arrays = {name: variable[:] for name, variable in file.variables.items()}
                return json.loads(arrays["record"].tobytes()), arrays
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise DataError(
            f"{str(path)!r} is damaged or was not saved by bayesseg ({error}). Save or copy it again."
        ) from error
    raise DataError(
        f"{str(path)!r} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade bayesseg."
    )
