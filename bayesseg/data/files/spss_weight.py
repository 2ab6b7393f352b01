"""SPSS's ``WEIGHT BY``: which variable it names, and whether that holds survey weights or frequencies."""

import math
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

# The layout of an SPSS file's header and rows, as the PSPP developers' guide describes it.
_HEADER_INTEGERS = slice(64, 80)  # layout code, slots in a row, compression, slot of the weight
_LAYOUT_CODES = (2, 3)
_SLOT_BYTES = 8
_LONGEST_SHORT_TEXT = 255  # longer text is stored in segments
_SEGMENT_BYTES = 252
_SEGMENT_SLOTS = 32

# Respondents who would be expected to have so many equal pairs have none less than once in a hundred files.
_EXPECTED_TIES = 5
# A small table has few pairs, and shows itself by filling this share of all possible patterns.
_FILLED_SHARE = 0.25
# Where patterns are too many to repeat often, most were given once, twice or so many times.
_MEDIAN_OF_RARE_PATTERNS = 3
# In fewer rows, a real question can have a different answer in each, as an id does.
_FEWEST_IDS = 12


def are_frequencies(weights: pd.Series, others: pd.DataFrame) -> bool:
    """Whether the weights count the respondents in a table that lists each pattern of answers once.

    SPSS uses one command for both. The respondents of a long questionnaire all differ too, and their weights
    can be whole numbers that sum to a population. So the rows must differ where respondents would not, or
    else the counts must be those of rare patterns.
    """
    counts = weights[weights > 0]
    if len(counts) < 2 or counts.max() == 1 or (counts % 1).any():
        return False
    rows = len(others)
    ids = [name for name in others if rows >= _FEWEST_IDS and others[name].is_unique]
    answers = others.drop(columns=ids)
    if answers.empty or answers.duplicated().any():
        return False
    # The chance that two rows agree, were the columns independent. Real answers agree more often still.
    shares = (column.value_counts(normalize=True, dropna=False) for _, column in answers.items())
    agreement = np.prod([(share**2).sum() for share in shares])
    if math.comb(rows, 2) * agreement >= _EXPECTED_TIES or rows * agreement >= _FILLED_SHARE:
        return True
    return bool(not ids and counts.min() == 1 and counts.median() <= _MEDIAN_OF_RARE_PATTERNS)


def weight_variable(path: Path, meta: pyreadstat.metadata_container) -> str | None:
    """Return the variable of SPSS's WEIGHT BY. pyreadstat omits it, but the file's header gives its slot."""
    with path.open("rb") as file:
        integers = file.read(_HEADER_INTEGERS.stop)[_HEADER_INTEGERS]
    byte_order = "<" if integers[0] else ">"  # the layout code is small, so its first byte tells
    layout_code, _, _, weight_slot = struct.unpack(f"{byte_order}4i", integers)
    if layout_code not in _LAYOUT_CODES:
        return None
    slot = 1
    for name in meta.column_names:
        if meta.readstat_variable_types[name] == "string":
            slot += _text_slots(meta.original_variable_types[name] or "")
        elif slot == weight_slot:
            return name
        else:
            slot += 1
    return None


def _text_slots(print_format: str) -> int:
    """Return how many slots of a row a text variable takes, given its format, such as ``A20``."""
    width = int("".join(filter(str.isdigit, print_format)) or _SLOT_BYTES)
    if print_format.startswith("AHEX"):  # which shows each byte as two digits
        width //= 2
    full_segments = (width - 1) // _SEGMENT_BYTES if width > _LONGEST_SHORT_TEXT else 0
    return _SEGMENT_SLOTS * full_segments + math.ceil((width - _SEGMENT_BYTES * full_segments) / _SLOT_BYTES)
