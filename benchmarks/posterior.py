"""The variational posterior against NUTS, and NUTS against a hand-written PyMC model.

For cold times, point PYTENSOR_FLAGS=base_compiledir=... at an empty folder.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import arviz as az
import numpy as np
import nutpie
import pandas as pd

import bayesseg as bs
from bayesseg.inference import variational
from benchmarks.hand_written import hand_written
from tests.support.joint_study import JOINT, joint_study
from tests.support.reference_cases import likelihood_cases, prepare


def cases() -> Iterator[tuple[str, bs.LatentClass, dict[str, Any], int]]:
    for name in ("election_complete_k3", "heart_mixed_k2", "electricity_k3"):
        case = likelihood_cases()[name]
        yield name, *prepare(case, prior_strength=1), case["k"]
    people, tasks, _, _ = joint_study(1000, np.random.default_rng(2027))
    yield "joint_k4", JOINT, {"data": people, "tasks": tasks}, 4


def clocked(work: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    """The result, and the seconds spent compiling, sampling, and on everything else."""
    seconds = {"compiling": 0.0, "sampling": 0.0}

    def counted(stage: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments, **options)
        seconds[stage] += time.perf_counter() - began
        return result

    began = time.perf_counter()
    with (
        mock.patch.object(
            nutpie, "compile_pymc_model", partial(counted, "compiling", nutpie.compile_pymc_model)
        ),
        mock.patch.object(nutpie, "sample", partial(counted, "sampling", nutpie.sample)),
    ):
        result = work()
    return result, seconds | {"other": time.perf_counter() - began - sum(seconds.values())}


def least_ess(posterior: Any) -> float:
    return min(float(values.min()) for values in az.ess(posterior).data_vars.values())


def compare(model: bs.LatentClass, inputs: dict[str, Any], k: int) -> dict[str, float]:
    model.fit(**inputs, k=k, method="vi")
    vi, vi_seconds = clocked(lambda: model.fit(**inputs, k=k, method="vi"))
    with mock.patch.object(variational, "FULL_COVARIANCE_UP_TO", 0):
        structured = model.fit(**inputs, k=k, method="vi")
    nuts, seconds = clocked(lambda: model.fit(**inputs, k=k, method="nuts"))

    def theirs() -> Any:
        written, start = hand_written(model.fit(**inputs, k=k), inputs.get("data"), inputs.get("tasks"))
        compiled = nutpie.compile_pymc_model(written, initial_points=start, jitter_rvs=set())
        return nutpie.sample(compiled, chains=4, seed=0, progress_bar=False, save_warmup=False)

    trace, their_seconds = clocked(theirs)
    row = {"parameters": vi.n_parameters}
    for name, fit in (("vi", vi), ("structured vi", structured)):
        ratio = fit.summary().se / nuts.summary().se
        row[f"{name}: sds within 0.8 to 1.25"] = ratio.between(0.8, 1.25).mean()
        row[f"{name}: LOO gap per parameter"] = (fit.loo().elpd - nuts.loo().elpd) / fit.n_parameters
    ess, their_ess = nuts.diagnostics.ess_bulk, least_ess(trace.posterior)
    rate = ess / their_ess * their_seconds["sampling"] / seconds["sampling"]
    whole = [each["sampling"] + each["other"] for each in (seconds, their_seconds)]
    return row | {
        "vi: seconds": vi_seconds["other"],
        **{f"nuts: seconds {stage}": value for stage, value in seconds.items()},
        "nuts: largest R-hat": nuts.diagnostics.r_hat,
        "nuts: divergences": nuts.diagnostics.divergences,
        "nuts: least ESS": ess,
        **{f"by hand: seconds {stage}": value for stage, value in their_seconds.items()},
        "by hand: least ESS": their_ess,
        "ESS per second of sampling, ours over theirs": rate,
        "ESS per second of all but compiling, ours over theirs": ess / their_ess * whole[1] / whole[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    for name, *case in cases():
        if only in name:
            print(name, pd.Series(compare(*case)).round(3).to_string(), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
