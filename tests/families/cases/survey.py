import numpy as np
import pandas as pd
from scipy import stats

import bayesseg as bs
from tests.families.cases import Case

METRIC = ["x", "y", "z", "w"]


def survey(n=240):
    rng = np.random.default_rng(1)
    second = rng.random(n) < 0.35
    data = pd.DataFrame({"id": np.arange(n) + 100})
    for name in "abc":
        data[name] = np.where(rng.random(n) < np.where(second, 0.85, 0.2), "yes", "no")
    data["d"] = np.where(second, rng.choice([1, 2, 5], n, p=[0.7, 0.2, 0.1]), rng.choice([1, 2, 5], n))
    shared = rng.normal(size=n)
    for j, name in enumerate(METRIC):
        data[name] = (
            10**j * (rng.normal(size=n) * (1 + second / 2) + 0.5 * shared + 4 * second * (-1) ** j) + 50
        )
    data["visits"], data["calls"] = rng.poisson(1 + 6 * second), rng.poisson(30 - 12 * second)
    answers = data.columns[1:]
    data[answers] = data[answers].mask(rng.random((n, len(answers))) < 0.12)
    data["age"] = rng.normal(40 + 8 * second, 10).round(1)
    data["region"] = np.where(rng.random(n) < 0.2 + 0.3 * second, "north", rng.choice(["east", "west"], n))
    data["weight"] = rng.lognormal(0, 0.5, n)
    return data, None


def categorical(params, person, rows):
    given = [f"{c}: {person[c] if c != 'd' else int(person[c])}" for c in "abcd" if pd.notna(person[c])]
    return np.log(params.probability.sel(answer=given).values).sum()


def poisson(params, person, rows):
    seen = [c for c in ("visits", "calls") if pd.notna(person[c])]
    return sum(stats.poisson.logpmf(person[c], params.rate.sel(count=c).item()) for c in seen)


def gaussian(params, person, rows):
    seen = [c for c in params.metric.values if pd.notna(person[c])]
    correlation = np.eye(len(seen))
    for pair in params.pair.values if "correlation" in params else []:
        a, b = pair.split(": ")
        if a in seen and b in seen:
            at = seen.index(a), seen.index(b)
            correlation[at] = correlation[at[::-1]] = params.correlation.sel(pair=pair).item()
    mean, sd = params["mean"].sel(metric=seen).values, params.sd.sel(metric=seen).values
    standardised = (person[seen].to_numpy(float) - mean) / sd
    return stats.multivariate_normal.logpdf(standardised, cov=correlation) - np.log(sd).sum() if seen else 0


CASES = [
    Case("categorical", bs.LatentClass([bs.Categorical(list("abcd"))], id="id"), survey, categorical),
    Case("poisson", bs.LatentClass([bs.Poisson(["visits", "calls"])], id="id"), survey, poisson),
    *(
        Case(f"gaussian_{form}", bs.LatentClass([bs.Gaussian(METRIC, form)], id="id"), survey, gaussian)
        for form in ("diagonal", "tied_diagonal", "tied", "full")
    ),
    Case(
        "mixed_with_covariates_and_weights",
        bs.LatentClass(
            [
                bs.Gaussian(["x"]),
                bs.Categorical(list("abcd")),
                bs.Poisson(["visits", "calls"]),
                bs.Gaussian(["y"]),
            ],
            covariates=["age", "region"],
            weights="weight",
            id="id",
        ),
        survey,
        lambda *one: categorical(*one) + poisson(*one) + gaussian(*one),
    ),
]
