"""Scoring respondents who lie in partitions, without gathering them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesseg.data.partitions import Partitions, Piece

if TYPE_CHECKING:
    from bayesseg.results.segmentation import Segmentation


def lazy_membership(fit: "Segmentation", partitions: Partitions, partial: bool = False) -> Any:
    """A Dask DataFrame of memberships. Warnings and refusals come from each partition, when it is computed."""
    import dask.dataframe

    rule = fit.without_respondents()

    def score(piece: Piece) -> pd.DataFrame:
        return rule.predict_proba(piece[0], tasks=piece[1] or None, partial=partial)

    meta = pd.DataFrame(np.empty((0, fit.k)), partitions.empty_index, fit.segments)
    return dask.dataframe.from_delayed(partitions.map(score), meta=meta, verify_meta=False)
