"""What kind of answer a column holds, judged from its values."""

import numpy as np

from bayesseg.data.column import Column
from bayesseg.data.levels import not_an_answer
from bayesseg.data.measures import is_serial


def kind_of(column: Column) -> str:
    """``"nominal"`` or ``"metric"``, or else a description of what is no answer at all."""
    if not column.holds_numbers():
        return not_an_answer(column) or "nominal"
    if is_serial(column):
        return "row numbers"
    values = column.tally[0]
    few = len(values) <= 2 or (len(values) <= 13 and (values == np.round(values)).all())
    return "nominal" if few else "metric"
