"""Scoring a file that is too large to hold."""

import warnings
from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from bayesseg.base.notice import SegmentationWarning, issue
from bayesseg.data.pieces import WholeFile
from bayesseg.results.scorer import Scorer


def scored_pieces(
    model: Scorer, read: Callable[[], Iterable[pd.DataFrame]], *, partial: bool = False
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each piece of a file with its memberships. Warnings and refusals are those of the file as a whole.

    Some refusals come only after the last piece, so nothing should be kept until then.
    """
    with WholeFile(read, model.roles.id) as whole:
        for piece in whole.pieces():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", SegmentationWarning)
                membership = model.predict_proba(piece, partial=partial)
            for warning in caught:
                if isinstance(warning.message, SegmentationWarning):
                    whole.notes.add(warning.message.notice)
            yield piece, membership
        issue(whole.notes)
