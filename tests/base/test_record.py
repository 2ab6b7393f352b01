import datetime as dt
import json
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from bayesseg.base.errors import DataError
from bayesseg.base.record import from_record, to_record

TIMES = pd.date_range("2024-03-01 10:00", periods=3, tz="America/New_York")
VALUES = [
    TIMES,
    TIMES - TIMES[0],
    pd.period_range("2024", periods=3, freq="Q"),
    pd.cut([1, 5, 9], 3),
    pd.Categorical([3, 1, 3], [3, 2, 1], ordered=True),
    pd.Categorical([1, "1", "ä"]),
    pd.array([1, None, 2**62], "Int64"),
    np.array([2**64 - 1, 0, 1], "uint64"),
    *(
        pd.Series(objects, dtype=object)
        for objects in (
            [UUID(int=1), UUID(int=2), UUID(int=3)],
            [b"a", b"\xff", b""],
            [(1, "a"), (2, "b"), (1, "b")],
            [2**70, "x", 1.5],
            [Decimal("1.10"), Decimal(2), Decimal("0.5")],
            [dt.date(1890, 1, 2), dt.date(2020, 1, 1), dt.date(2020, 1, 2)],
            [dt.datetime(2020, 1, 1, hour) for hour in range(3)],
        )
    ),
]


@pytest.mark.parametrize("values", VALUES, ids=range(len(VALUES)))
def test_answers_and_ids_come_back_as_they_were(values):
    column = pd.Series(values).array
    frame = pd.DataFrame({("q", 1): column}).set_axis(pd.Index(column, name=0, tupleize_cols=False))
    arrays = {}
    loaded = from_record(json.loads(json.dumps(to_record(frame, arrays))), arrays)
    assert list(loaded.columns) == [("q", 1)] and loaded.index.name == 0
    assert list(loaded.iloc[:, 0].dropna()) == list(frame.iloc[:, 0].dropna())
    assert list(loaded.index.dropna()) == list(frame.index.dropna())


def test_what_has_no_form_is_refused():
    with pytest.raises(DataError, match="cannot be saved"):
        to_record(pd.DataFrame({"z": [1j]}), {})
