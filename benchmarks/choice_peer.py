"""Times `lcl-choice` on one table. `choice_speed.py` runs this file with the peer's own Python.

Usage: ``python choice_peer.py TABLE.csv STARTS K``. The last line of output is JSON.
"""

import json
import sys
import time
import warnings

import lcl
import pandas as pd

ROLES = {"panel": "id", "case": "task", "alt": "alt", "choice": "chosen"}


def fit(table: pd.DataFrame, k: int, starts: int) -> float:
    """The log-likelihood, with standard errors switched off since ours are not timed either."""
    attributes = [name for name in table.columns if name not in ROLES.values()]
    spec = lcl.LCLSpec(ids=lcl.ChoiceIds(**ROLES), utility=attributes, classes=k)
    options = lcl.Options(fit=lcl.FitOptions(starts=starts), inference=lcl.InferenceOptions(skip=True))
    return float(lcl.fit(table, spec, options=options).em_res.unconditional_loglik)


def main() -> None:
    warnings.simplefilter("ignore")
    table, starts, k = pd.read_csv(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    table["task"] = table.groupby(["id", "task"]).ngroup()
    fit(table, k, 1)  # compiles
    wall, cpu = time.perf_counter(), time.process_time()
    log_likelihood = fit(table, k, starts)
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, log_likelihood]))


if __name__ == "__main__":
    main()
