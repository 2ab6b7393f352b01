"""From a survey to a million scored customers: ``python examples/customer_base.py [--customers N]``."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesseg as bs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--customers", type=int, default=1_000_000, help="size of the base, from 6,000")
size = max(parser.parse_args().customers, 6000)

# A simulated coffee chain. It knows a few things about every customer, some with gaps.
everyone, rng = bs.datasets.coffee(size), np.random.default_rng(0)
customers = everyone[["id", "age", "region", "income", "brand"]].assign(
    income=everyone.income.mask(rng.random(size) < 0.2)
)

# 3,000 of them answer a survey, the younger ones more readily.
keenness = np.exp(-everyone.age / 20)
attitudes = list(everyone.columns[1:7])
survey = everyone.iloc[rng.choice(size, 3000, replace=False, p=keenness / keenness.sum())]

began = time.perf_counter()
fit = bs.LatentClass([bs.Ordinal(attitudes), bs.Categorical(["channel"])], id="id").fit(survey, k=4)
marks = bs.profile(fit, [*attitudes, "channel", "age", "brand"]).marks
print(marks.groupby("segment").head(2)[["segment", "phrase"]].to_string(index=False), end="\n\n")

bridge = bs.bridge(fit, customers, on="id")
print(bridge, bridge.importance.round(2).to_string(), sep="\n", end="\n\n")

# The saved bridge holds no customer's data, and `bayesseg score` takes it too.
with tempfile.TemporaryDirectory() as folder:
    bridge.save(Path(folder) / "bridge.nc")
    scores = bs.load(Path(folder) / "bridge.nc").predict_proba(customers)
sizes = bridge.sizes(customers)
seconds = time.perf_counter() - began

# Only a simulation can check this: each segment's true share, found by its commonest true name.
names = pd.crosstab(fit.labels.to_numpy(), survey.true_segment.to_numpy()).idxmax(axis=1)
truth = names.map(everyone.true_segment.value_counts(normalize=True))
print(sizes.assign(survey=fit.sizes, truth=truth, name=names).round(3))
print(f"\nSegmented, bridged and scored {len(scores):,} customers in {seconds:.1f} seconds.")
