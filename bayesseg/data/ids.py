"""Matching respondents between tables whose ids differ in type."""

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some


def id_column(frame: pd.DataFrame, name: Name, title: str) -> pd.Index:
    """The ids of a table's rows, from a column or from the index of that name."""
    if name in frame.columns:
        ids = pd.Index(frame[name], name=name)
    elif name in frame.index.names:
        ids = frame.index.get_level_values(name)
    else:
        raise DataError(
            f"The id column {name!r} is not in {title}, which has {some(frame.columns, 8)}. Name it with id=."
        )
    if isinstance(ids, pd.CategoricalIndex):
        ids = pd.Index(ids.to_numpy(), name=name)
    blank = ids.isna() if ids.dtype.kind in "biufM" else ids.isna() | (ids.astype("str").str.strip() == "")
    if blank.any():
        raise DataError(
            f"The id {name!r} is blank in {title}, in row {some(frame.index[blank])}. Fill it in."
        )
    return ids


def keys(ids: pd.Index) -> pd.Index:
    """What makes two ids of one table the same."""
    return ids if ids.dtype.kind in "biufM" else as_text(ids)


def refuse_repeats(ids: pd.Index) -> None:
    if (found := keys(ids)).has_duplicates:
        raise DataError(
            f"The id {ids.name!r} repeats: {some(ids[found.duplicated()].unique())}. "
            "Give the data one row a respondent; rows of tasks go in tasks=."
        )


def factorize(ids: pd.Index) -> tuple[Array, pd.Index]:
    """Each row's position among the distinct ids, and those ids in order of first appearance."""
    codes, distinct = ids.factorize()
    if distinct.dtype.kind in "biufM":
        return codes, distinct.rename(ids.name)
    merged, _ = as_text(distinct).factorize()
    return merged[codes], distinct[np.unique(merged, return_index=True)[1]].rename(ids.name)


def locate(wanted: pd.Index, known: pd.Index) -> Array:
    """The position of each wanted id among the known ones, or -1. ``7``, ``7.0`` and ``"7"`` match."""
    numeric = [ids.dtype.kind in "biuf" for ids in (wanted, known)]
    if all(numeric):
        return known.get_indexer(wanted)
    texts = [as_text(wanted), as_text(known)]
    # A table that ever stored its ids as numbers has lost their leading zeros.
    bare = [text.str.replace(r"^0+(\d+)$", r"\1", regex=True) for text in texts]
    texts = bare if all(text.is_unique for text in bare) else texts
    return texts[1].get_indexer(texts[0])


def as_text(ids: pd.Index) -> pd.Index:
    """The same text for ``7``, ``7.0`` and ``" 7"``."""
    return ids.astype("str").str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
