"""Records as netCDF files. `docs/saved-files.md` describes the format."""

import json
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import h5netcdf
import h5py
import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.atomic import replacing
from bayesseg.base.errors import DataError
from bayesseg.base.record import Saved, kind_of, to_record

FORMAT = "bayesseg"
FORMAT_VERSION = 2
_SMALL = 2**20


class Stored(NamedTuple):
    record: Any
    arrays: dict[str, Array]
    version: int


def write(saved: Saved, path: str | PathLike[str]) -> None:
    arrays: dict[str, Array] = {}
    record = to_record(saved, arrays)
    # Each variable costs milliseconds, so the many small arrays of a type share one.
    pools: dict[str, list[Array]] = {}
    places, ends = {}, Counter[str]()
    for name, array in arrays.items():
        array = array.view(np.uint8) if array.dtype == bool else array
        pool = array.dtype.name if array.nbytes < _SMALL else name
        places[name] = pool, ends[pool], ends[pool] + len(array)
        pools.setdefault(pool, []).append(array)
        ends[pool] += len(array)
    text = json.dumps({"arrays": places, "result": record}, allow_nan=False)
    pools["record"] = [np.frombuffer(text.encode(), np.uint8)]
    with replacing(path) as temporary, h5netcdf.File(temporary, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, kind=kind_of(saved))
        for name, parts in pools.items():
            data = np.concatenate(parts) if len(parts) > 1 else parts[0]
            file.dimensions[f"{name}_entry"] = len(data)
            # The checksum turns a damaged file into an error, where it would be a wrong model.
            file.create_variable(name, (f"{name}_entry",), data=data).attrs["crc32"] = crc32(data)


def read(path: str | PathLike[str]) -> Stored:
    """What a file holds, as the release that saved it wrote it."""
    if not (source := Path(path).expanduser()).is_file():
        raise DataError(f"There is no file {str(path)!r}. Check the path.")
    try:
        with h5py.File(source, "r") as file:
            if _text(file.attrs.get("format")) != FORMAT:
                raise OSError("it has no bayesseg header")
            version = int(np.squeeze(file.attrs["format_version"]))
            if version <= FORMAT_VERSION:
                content = json.loads(_checked(file, "record").tobytes())
                places = content["arrays"]
                pools = {pool: _checked(file, pool) for pool in {place[0] for place in places.values()}}
                arrays = {name: pools[pool][start:stop] for name, (pool, start, stop) in places.items()}
                return Stored(content["result"], arrays, version)
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise DataError(
            f"{str(path)!r} is damaged or was not saved by bayesseg ({error}). Save or copy it again."
        ) from error
    raise DataError(
        f"{str(path)!r} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade bayesseg."
    )


def _text(attribute: Any) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _checked(file: h5py.File, name: str) -> Array:
    variable = file[name]
    if variable.nbytes > file.id.get_filesize() or crc32(data := variable[:]) != variable.attrs["crc32"]:
        raise ValueError(f"the checksum of {name!r} is wrong")
    return data
