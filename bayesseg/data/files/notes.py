"""What a file says beside its values: the notes kept in ``frame.attrs``, and warnings about its layout."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from bayesseg.base.notice import SegmentationWarning

_PACKAGE = str(Path(__file__).parents[2])


# pandas deep-copies attrs on nearly every operation, down to taking one column. These stop it at one level.
class _Table(dict[str, Any]):
    def __deepcopy__(self, memo: object) -> "_Table":
        return _Table(self)


class _Names(list[str]):
    def __deepcopy__(self, memo: object) -> "_Names":
        return _Names(self)


def annotate(frame: pd.DataFrame, **notes: Any) -> pd.DataFrame:
    """Set the frame's attrs to `notes`, with an empty entry for each standard note that is absent."""
    standard: dict[str, Any] = {
        "questions": {},
        "codes": {},
        "metadata": [],
        "tick_sets": {},
        "missing_tokens": {},
    }
    frame.attrs = {
        key: _Table(note) if isinstance(note, dict) else _Names(note) if isinstance(note, list) else note
        for key, note in (standard | notes).items()
        if note is not None
    }
    return frame


def warn(message: str) -> None:
    warnings.warn(message, SegmentationWarning, skip_file_prefixes=(_PACKAGE,))
