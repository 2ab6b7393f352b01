"""`load`: from a saved file to the result that wrote it."""

from os import PathLike
from typing import Any

from bayesseg.base.errors import DataError
from bayesseg.base.record import from_record, kinds_in
from bayesseg.base.wording import some
from bayesseg.loading.kinds import import_kinds
from bayesseg.loading.upgrades import upgraded
from bayesseg.results.storage import read


def load(path: str | PathLike[str]) -> Any:
    """Open a file written by any result's ``save``, in this release or an earlier one.

    Loading never runs code from the file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Segmentation, Search or Bridge
        Whatever was saved. A `TypingTool` is a `Segmentation`.

    Raises
    ------
    DataError
        If the file is damaged, was not saved by bayesseg, or comes from a newer release.

    Examples
    --------
    >>> people = bs.datasets.coffee(200)
    >>> fit = bs.LatentClass(["channel", "brand", "cups"]).fit(people, k=2)
    >>> fit.save("segments.nc")
    >>> bs.load("segments.nc").predict(people).equals(fit.labels)
    True
    """
    stored = read(path)
    try:
        record = upgraded(stored.record, stored.version)
        unknown = import_kinds(kinds_in(record))
        if not unknown:
            return from_record(record, stored.arrays)
    except (LookupError, TypeError, ValueError, AttributeError, OSError) as error:
        raise DataError(
            f"{str(path)!r} is damaged, or comes from a newer release ({error!r}). Save it again, or upgrade."
        ) from error
    raise DataError(
        f"{str(path)!r} holds {some(sorted(unknown))}, from a newer release or from a family of your own. "
        "Upgrade bayesseg, or import that family first."
    )
