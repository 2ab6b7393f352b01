import numpy as np
import pandas as pd
import pytest

import bayesseg as bs


@pytest.fixture
def survey():
    """Two clear segments, with six yes/no answers, two measurements, a count and two covariates."""
    rng = np.random.default_rng(7)
    n = 300
    second = rng.random(n) < 0.35
    data = pd.DataFrame(rng.random((n, 6)) < np.where(second, 0.85, 0.2)[:, None], columns=list("abcdef"))
    data = data.astype(int)
    data["x"], data["y"] = rng.normal(50 + 20 * second, 6).round(1), rng.normal(5 - 2 * second).round(2)
    data["visits"] = rng.poisson(2 + 6 * second)
    data["age"] = rng.normal(45 + 8 * second, 10).round()
    data["region"] = rng.choice(["north", "south", "east"], n)
    return data


@pytest.fixture
def fit():
    """Fits two segments, by default on the yes/no answers."""

    def fit(data, *families, k=2, tasks=None, **roles):
        model = bs.LatentClass(families or [bs.Categorical(list("abcdef"))], **roles)
        return model.fit(data, k=k, tasks=tasks, starts=8)

    return fit


@pytest.fixture
def same():
    def same(first, second, within=1e-5):
        tables = [getattr(each, "membership", each).to_numpy() for each in (first, second)]
        np.testing.assert_allclose(*tables, atol=within)

    return same
