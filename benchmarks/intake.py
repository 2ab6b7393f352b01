"""The cost of inferring types, encoding, saving and scoring: ``python -m benchmarks.intake``."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.latent_class.model import problem_of

_SCORE = (
    "import sys, bayesseg.cli\ntry: bayesseg.cli.main(sys.argv[1:])\n"
    "finally: print(*(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
)


def survey(rows: int) -> pd.DataFrame:
    """An id, 18 ratings, six nominal answers, two counts and three amounts."""
    rng = np.random.default_rng(0)
    second = rng.random(rows) < 0.4
    brands = pd.array(["Alpha", "Beta", "Gamma", "Delta", "Other"], "str")
    columns = {"id": np.arange(rows)}
    columns |= {f"rating_{i}": 1 + rng.binomial(4, 0.4 + 0.2 * second) for i in range(18)}
    columns |= {f"brand_{i}": brands.take(rng.integers(4, size=rows) + second) for i in range(6)}
    columns |= {f"count_{i}": rng.poisson(2 + 3 * second) for i in range(2)}
    columns |= {f"amount_{i}": rng.lognormal(3 + second).round(2) for i in range(3)}
    return pd.DataFrame(columns)


def seconds(job: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    job(*arguments)
    return time.process_time() - began


def main() -> None:
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    fit = bs.segment(survey(2000), id="id", k=[1, 2, 3], starts=4)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fit.save(model := folder / "model.nc")
        print(f"save {seconds(fit.save, model):.3f} s, load {seconds(bs.load, model):.3f} s")
        print("rows       read_csv   types  encode   score  score MB")
        for rows in (1000, 250_000, 1_000_000):
            bs.write(data := survey(rows), path := folder / "survey.csv")
            costs = [
                seconds(pd.read_csv, path),
                seconds(bs.column_types, data),
                seconds(problem_of, fit.model, data, None),
            ]
            line = [
                sys.executable,
                "-c",
                _SCORE,
                "score",
                str(model),
                str(path),
                "--out",
                str(folder / "out.csv"),
            ]
            before = sum(os.times()[2:4])
            peak = int(subprocess.run(line, capture_output=True, check=True).stdout.split()[-1]) / 1024
            costs.append(sum(os.times()[2:4]) - before)
            print(f"{rows:<11,}" + "".join(f"{cost:8.2f}" for cost in costs) + f"{peak:10.0f}")


if __name__ == "__main__":
    main()
