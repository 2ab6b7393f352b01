"""Which number of segments comes back run after run?

``python examples/stability.py [FILE]`` segments on every 0/1 column of the file, or on simulated ticks.
"""

import sys

import numpy as np
import pandas as pd

import bayesseg as bs


def simulated_motives(n: int = 1400) -> pd.DataFrame:
    """Three kinds of people, each of whom often ticks five motives of their own."""
    rng = np.random.default_rng(0)
    kind = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    chance = np.where(np.arange(18) // 5 == kind[:, None], 0.65, 0.15)
    return pd.DataFrame(rng.random((n, 18)) < chance, dtype=int).add_prefix("motive ")


people = bs.read(sys.argv[1]) if len(sys.argv) > 1 else simulated_motives()
ticks = [name for name in people if set(people[name].dropna()) == {0, 1}]

model = bs.KCentroids(ticks, distance="jaccard")
result = bs.stability(model, people, k=range(2, 11), runs=300)
print(result)

k = result.best_k or result.single_peak_k
if k is not None:
    print(f"\nThe segments at k = {k}, and how well each survives resampling:")
    print(result.segments.loc[k].round(2))
    print("\nThe share who tick each motive:")
    print(result.fits[k].centroids.T.round(2))
