"""Segments that lie far apart must not make a real end of a scale look like a code for no answer."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs


@pytest.mark.parametrize(("k", "spread"), list(product((3, 4, 6), (1.5, 2.5))))
def test_no_point_is_doubted(k, spread):
    for seed, (items, n) in enumerate(product((4, 8, 20), (300, 2000))):
        rng = np.random.default_rng([k, seed])
        means = rng.normal(3, spread, (k, items))[rng.integers(k, size=n)]
        ratings = pd.DataFrame(rng.normal(means, 0.8).round().clip(1, 5)).add_prefix("q")
        assert set(bs.column_types(ratings).missing) == {""}
