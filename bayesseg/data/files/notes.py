"""What a file says beside its values, which is kept as notes in ``frame.attrs``."""

import pandas as pd


# pandas deep-copies attrs on nearly every operation, down to taking one column. These stop it at one level.
class _ShallowDict(dict[str, object]):
    def __deepcopy__(self, memo: object) -> "_ShallowDict":
        return _ShallowDict(self)


class _ShallowList(list[str]):
    def __deepcopy__(self, memo: object) -> "_ShallowList":
        return _ShallowList(self)


def annotate(frame: pd.DataFrame, **notes: object) -> pd.DataFrame:
    """Set the frame's attrs to `notes`, with an empty entry for each standard note that is absent.

    Notes that are None are left out. All others must be plain data, as Parquet files store them as JSON.
    """
    standard: dict[str, object] = {
        "questions": {},
        "codes": {},
        "metadata": [],
        "tick_sets": {},
        "missing_tokens": {},
    }
    frame.attrs = {key: _shallow(note) for key, note in (standard | notes).items() if note is not None}
    return frame


def _shallow(note: object) -> object:
    if isinstance(note, dict):
        return _ShallowDict(note)
    if isinstance(note, list):
        return _ShallowList(note)
    return note
