"""A column's distinct values and counts, against those of pandas and NumPy."""

import numpy as np
import pandas as pd
import pytest

from bayesseg.data.column import Column

RATINGS = np.random.default_rng(0).integers(1, 6, 3000)


@pytest.mark.parametrize(
    "values",
    [
        RATINGS,
        np.int8([127, -128, 0, 127]),
        np.float32([3, np.nan, -2, 3]),
        [*RATINGS, 9, np.nan],
        [*RATINGS, 2.5],
        [*RATINGS, -0.5],
        [255, 0, 254],
        [65_534, 0],
        [65_535, 0],
        [2**40, 2**40 + 1],
        [np.nan, np.nan],
        np.zeros(0),
    ],
)
def test_distinct_values_and_their_counts(values):
    series = pd.Series(values)
    column = Column("q", series, series.index)
    codes, distinct = series.factorize()
    assert column.distinct.codes.tolist() == codes.tolist()
    assert list(map(str, column.distinct.values)) == list(map(str, distinct))
    assert column.distinct.counts().tolist() == [(series == value).sum() for value in distinct]
    np.testing.assert_array_equal(column.tally, np.unique(series.dropna(), return_counts=True))
