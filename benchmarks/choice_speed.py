"""Latent-class choice against `lcl-choice`, from DataFrame to memberships, and how its time grows."""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.reference_folder import FOLDER

STARTS = 10
NO_REPEATS = "no task repeats"


class Timing(NamedTuple):
    wall: float
    cpu: float
    log_likelihood: float


def own_designs(people: int, tasks: int = 12, k: int = 4, seed: int = 0) -> pd.DataFrame:
    """Choices among four alternatives whose six attributes are drawn anew for every task."""
    rng = np.random.default_rng(seed)
    partworth = rng.normal(0, 0.8, (k, 6))[rng.integers(k, size=people)]
    x = rng.normal(size=(people, tasks, 4, 6)).round(3)
    utility = np.einsum("ntjp,np->ntj", x, partworth) + rng.gumbel(size=x.shape[:-1])
    chosen = utility == utility.max(axis=-1, keepdims=True)
    person, task, alt = np.indices(chosen.shape).reshape(3, -1) + 1
    table = pd.DataFrame({"id": person, "task": task, "alt": alt, "chosen": chosen.ravel().astype(int)})
    return table.assign(**{f"x{j + 1}": x[..., j].ravel() for j in range(6)})


def ours(table: pd.DataFrame, k: int, repeats: int = 5) -> Timing:
    """The median over seeds."""
    model = bs.LatentClass([bs.Choice(table.columns[4:])], prior_strength=0)
    runs = []
    for seed in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        fit = model.fit(tasks=table, k=k, starts=STARTS, seed=seed)
        assert len(fit.membership)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu, fit.log_likelihood))
    return Timing(*np.median(runs, axis=0))


def peer(python: str, table: pd.DataFrame, k: int) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "tasks.csv", index=False)
        command = [python, "-P", Path(__file__).with_name("choice_peer.py"), path, str(STARTS), str(k)]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return Timing(*json.loads(output.splitlines()[-1]))


def workloads() -> Iterator[tuple[str, pd.DataFrame]]:
    for name in ("electricity", "camera"):
        yield name, pd.read_csv(FOLDER / f"{name}.csv")
    yield NO_REPEATS, own_designs(500)


def compare(python: str | None) -> None:
    ratios: dict[str, list[tuple[float, float]]] = {}
    print(f"{'':16} k {'seconds':>8} {'CPU':>7} {'log-lik.':>10} | lcl-choice, compiled")
    for name, table in workloads():
        for k in range(3, 7):
            own = ours(table, k)
            line = f"{name:16} {k} {own.wall:8.3f} {own.cpu:7.3f} {own.log_likelihood:10.2f} |"
            if python:
                other = peer(python, table, k)
                ratio = other.wall / own.wall, other.cpu / own.cpu
                ratios.setdefault(name if name == NO_REPEATS else "electricity and camera", []).append(ratio)
                line += f" {other.wall:7.2f} {other.cpu:7.2f} {other.log_likelihood:10.2f} {ratio[0]:6.0f}x"
            print(line, flush=True)
    for name, pairs in ratios.items():
        wall, cpu = map(geometric_mean, zip(*pairs, strict=True))
        print(f"{name}: {wall:.0f} times as fast in geometric mean ({cpu:.0f} by CPU time)")


def growth() -> None:
    for people, tasks in ((1000, 12), (10_000, 12), (100_000, 12), (1000, 120)):
        own = ours(own_designs(people, tasks), 4, repeats=3 if people < 100_000 else 1)
        print(f"{people:7,} people, {tasks:3} tasks each, k = 4: {own.wall:6.2f} s, {own.cpu:6.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has lcl-choice; without it, only ours is timed")
    parser.add_argument("--only", choices=["compare", "growth"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    if options.only != "growth":
        compare(options.peer_python)
    if options.only != "compare":
        growth()


if __name__ == "__main__":
    main()
