"""One peer's run of one job, in the peers' own interpreter. It reads a job as JSON and prints the result.

Each peer gets the table already coded as it wants it, skips its standard errors, and is timed from that
table to memberships.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

type Job = dict[str, Any]


def polca(table: pd.DataFrame, job: Job) -> Callable[[], float]:
    import polars
    import pypolca

    codes = {name: pd.factorize(table[name], sort=True)[0] + 1 for name in job["nominal"]}
    data = polars.DataFrame(codes | {name: table[name].to_numpy(float) for name in job["covariates"]})
    formula = f"cbind({', '.join(job['nominal'])}) ~ {' + '.join(job['covariates']) or 1}"
    return lambda: pypolca.fit(formula, data, job["k"], nrep=job["starts"], seed=0, calc_se=False).loglik


def stepmix(table: pd.DataFrame, job: Job) -> Callable[[], float]:
    from stepmix.stepmix import StepMix

    codes = pd.DataFrame({name: pd.factorize(table[name], sort=True)[0] for name in job["nominal"]})
    answers = pd.concat([codes.where(codes >= 0), table[job["metric"]]], axis=1)
    gaps = "_nan" if answers.isna().any(axis=None) else ""
    groups = {f"categorical{gaps}": job["nominal"], f"gaussian_diag{gaps}": job["metric"]}
    measurement = {kind: {"model": kind, "n_columns": len(names)} for kind, names in groups.items() if names}
    covariates = table[job["covariates"]] if job["covariates"] else None
    options = {"structural": "covariate", "structural_params": {"method": "newton-raphson", "lr": 1}}

    def run() -> float:
        model = StepMix(
            job["k"],
            measurement=measurement if len(measurement) > 1 else next(iter(measurement)),
            n_init=job["starts"],
            random_state=0,
            progress_bar=0,
            **(options if job["covariates"] else {}),
        ).fit(answers, covariates)
        model.predict_proba(answers, covariates)
        return model.score(answers, covariates) * len(table)

    return run


def gaussian_mixture(table: pd.DataFrame, job: Job) -> Callable[[], float]:
    from sklearn.mixture import GaussianMixture

    def run() -> float:
        # Its default tolerance of 1e-3 a row stops tens of nats short; this one stops within 0.1.
        form = {"diagonal": "diag", "full": "full"}[job["covariance"]]
        model = GaussianMixture(job["k"], covariance_type=form, n_init=job["starts"], tol=1e-7, max_iter=2000)
        model.set_params(random_state=0).fit(table).predict_proba(table)
        return model.score(table) * len(table)

    return run


def kmeans(table: pd.DataFrame, job: Job) -> Callable[[], float]:
    from sklearn.cluster import KMeans

    one_hot = pd.get_dummies(table.astype("category")).to_numpy(np.float32, copy=True)
    one_hot = np.ascontiguousarray(one_hot)

    def run() -> float:
        KMeans(job["k"], n_init=job["starts"], random_state=0).fit_predict(one_hot)
        return np.nan

    return run


def main() -> None:
    warnings.simplefilter("ignore")
    job = json.load(sys.stdin)
    peer = {"polca": polca, "StepMix": stepmix, "GaussianMixture": gaussian_mixture, "KMeans": kmeans}[
        job["peer"]
    ]
    run, times = peer(pd.read_csv(job["path"]), job), []
    while sum(times) < 3:
        began = time.perf_counter()
        log_likelihood = run()
        times.append(time.perf_counter() - began)
    print(json.dumps([float(np.median(times)), float(log_likelihood)]))


if __name__ == "__main__":
    main()
