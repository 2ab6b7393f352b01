"""What a covariate does: heights alone barely tell men from women, and with a hormone level they do."""

import numpy as np
import pandas as pd

import bayesseg as bs

rng = np.random.default_rng(0)
man = np.arange(1000) < 500
people = pd.DataFrame(
    {
        "height": np.where(man, rng.normal(69, 4.76, 1000), rng.normal(61, 4.97, 1000)),
        "hormone": np.where(man, rng.normal(15, 8, 1000), rng.normal(125, 30, 1000)),
    }
)

# The segments are defined by height in both models. The covariate only helps to say who is in which.
for covariates in ([], ["hormone"]):
    fit = bs.LatentClass([bs.Gaussian(["height"])], covariates=covariates).fit(people, k=2)
    taller = fit.params["mean"].sel(metric="height").idxmax().item()
    correct = ((fit.labels == taller) == man).mean()
    print(f"Covariates {covariates}: {correct:.1%} classified by sex, entropy {fit.entropy:.2f}")
    print(fit.summary().dropna(subset="variable").round(2).to_string(index=False), end="\n\n")
