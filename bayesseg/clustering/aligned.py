"""Several results for the same respondents, lined up."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data import ids
from bayesseg.results.segmentation import Segmentation, respondents_of


def aligned_labels(results: Sequence[Segmentation]) -> Array:
    """Results by respondents, in the first result's order: the position of each one's likeliest segment."""
    if len(results) < 2 or not all(isinstance(result, Segmentation) for result in results):
        raise DataError("Give two or more results of a fit. From a search, take .best or [k].")
    return np.array([r.membership.to_numpy().argmax(axis=1)[rows_in(r, results[0])] for r in results])


def rows_in(result: Segmentation, first: Segmentation) -> Array:
    """Where `result` holds each respondent of `first`."""
    ours, theirs = respondents_of(first), respondents_of(result)
    wanted, known = ours.index, theirs.index
    if (ours.roles.id is None) != (theirs.roles.id is None):
        name = theirs.roles.id if ours.roles.id is None else ours.roles.id
        wanted, known = (ids.id_column(study.frame, name, "the data") for study in (ours, theirs))
    if wanted.equals(known):
        if ours.roles.id is None and theirs.roles.id is None:
            _refuse_reordered(ours.frame, theirs.frame)
        return np.arange(len(known))
    if not (wanted.is_unique and known.is_unique):
        raise DataError(
            "The results' rows differ and their index repeats. Fit each with id= to match people."
        )
    rows = known.get_indexer(wanted) if wanted.nlevels > 1 else ids.locate(wanted, known)
    if len(wanted) != len(known) or (rows < 0).any():
        odd = wanted[rows < 0] if (rows < 0).any() else known.delete(rows)
        raise DataError(
            f"The results are not for the same respondents: only one has {some(odd)}. "
            "Fit them to the same rows, or use predict to put both on the same people."
        )
    return rows


def _refuse_reordered(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    """A table that was sorted and numbered anew has the same index for other people."""
    shared = [name for name in ours.columns if name in theirs.columns and ours[name].dtype != object]
    if not (moved := [name for name in shared if not ours[name].equals(theirs[name])]):
        return
    first, second = (pd.util.hash_pandas_object(f[moved], index=False).to_numpy() for f in (ours, theirs))
    if (first != second).any() and (np.sort(first) == np.sort(second)).all():
        raise DataError(
            "The results hold the same rows in different orders, under the same index. "
            "Fit each with id= to match people."
        )
