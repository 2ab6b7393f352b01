"""Records as netCDF files. `docs/saved-files.md` describes the format."""

import io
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
from bayesseg.results.output_kinds import FORMAT, SAVED_RESULT

FORMAT_VERSION = 2
# Each netCDF variable costs milliseconds, so the arrays of one type share a variable up to this many bytes each.
_POOLED_BELOW = 2**20

# An array's variable, and its start and stop there.
type _Place = tuple[str, int, int]


class Stored(NamedTuple):
    """A file's content: the `record` as JSON gives it, the flat `arrays` that it names, and the format's `version`."""

    record: Any
    arrays: dict[str, Array]
    version: int


def write(saved: Saved, path: str | PathLike[str], overwrite: bool = False) -> None:
    """An earlier saved result is replaced once the new one is whole, and any other file only with `overwrite`."""
    arrays: dict[str, Array] = {}
    record = to_record(saved, arrays)
    pools, places = _pooled(arrays)
    text = json.dumps({"arrays": places, "result": record}, allow_nan=False)
    pools["record"] = [np.frombuffer(text.encode(), np.uint8)]
    # HDF5 crashes the process after a failed write, so it never gets to see the disk.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, kind=kind_of(saved))
        for name, pieces in pools.items():
            data = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
            file.dimensions[f"{name}_entry"] = len(data)
            variable = file.create_variable(name, (f"{name}_entry",), data=data)
            # The checksum turns a damaged file into an error, where it would be a wrong model.
            variable.attrs["crc32"] = crc32(data)
    with replacing(path, SAVED_RESULT, overwrite) as temporary:
        temporary.write_bytes(image.getvalue())


def read(path: str | PathLike[str]) -> Stored:
    """What a file holds, as the release that saved it wrote it."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise DataError(f"There is no file {str(path)!r}. Check the path.")
    try:
        with h5py.File(source, "r") as file:
            if _text(file.attrs.get("format")) != FORMAT:
                raise OSError("it has no bayesseg header")
            version = int(np.squeeze(file.attrs["format_version"]))
            if version <= FORMAT_VERSION:
                return _content(file, version)
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise DataError(
            f"{str(path)!r} is damaged or was not saved by bayesseg ({error}). Save or copy it again."
        ) from error
    raise DataError(
        f"{str(path)!r} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade bayesseg."
    )


def _pooled(arrays: dict[str, Array]) -> tuple[dict[str, list[Array]], dict[str, _Place]]:
    """The arrays by the variable that will hold them end to end, and the place of each."""
    pools: dict[str, list[Array]] = {}
    places = {}
    lengths = Counter[str]()
    for name, array in arrays.items():
        stored = array.view(np.uint8) if array.dtype == bool else array
        pool = stored.dtype.name if stored.nbytes < _POOLED_BELOW else name
        places[name] = pool, lengths[pool], lengths[pool] + len(stored)
        pools.setdefault(pool, []).append(stored)
        lengths[pool] += len(stored)
    return pools, places


def _content(file: h5py.File, version: int) -> Stored:
    content = json.loads(_checked(file, "record").tobytes())
    places: dict[str, _Place] = content["arrays"]
    pools = {pool: _checked(file, pool) for pool in {pool for pool, _, _ in places.values()}}
    arrays = {name: pools[pool][start:stop] for name, (pool, start, stop) in places.items()}
    return Stored(content["result"], arrays, version)


def _text(attribute: object) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _checked(file: h5py.File, name: str) -> Array:
    variable = file[name]
    # A damaged length must not be trusted with memory.
    if variable.nbytes <= file.id.get_filesize():
        data = variable[:]
        if crc32(data) == variable.attrs["crc32"]:
            return data
    raise ValueError(f"the checksum of {name!r} is wrong")
