"""Small data sets on which other packages' results are stored in the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit


def peer_data():
    # The legacy generator's stream is frozen, so the stored results stay those of these data.
    rng = np.random.RandomState(7)
    person = np.arange(150).repeat(6)
    second = (rng.rand(150) < 0.4)[person]
    x, group = rng.normal(5, 2, 900), rng.choice(["a", "b", "c"], 900)
    line = np.where(second, 3 - 0.7 * x, -4 + 0.8 * x + (group == "b"))
    return pd.DataFrame(
        {
            "id": person,
            "x": x,
            "group": group,
            "y": rng.normal(line, 0.6 + 0.5 * second),
            "buys": (rng.rand(900) < expit(line)).astype(int),
            "count": rng.negative_binomial(1.5, 0.25, 900),
            "spend": rng.lognormal(3, 0.8, 900) * (rng.rand(900) > 0.3),
            **{f"c{j}": rng.poisson(np.where(second, 2 + j, 8 - j)) for j in range(3)},
        }
    )
