"""Time, peak memory and quality of every feature, at several sizes, in one run. Needs Linux.

Each cell runs in a process of its own, after a small run that pays for the imports. With --peer-python the
comparisons with other packages follow.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from benchmarks.families import STUDIES
from benchmarks.timing import measured
from tests.support.recovery import accuracy

type Work = Callable[[], Any]

SURVEY = [
    "origin_matters",
    "price_comes_first",
    "always_in_a_hurry",
    "cafe_is_for_meeting",
    "likes_new_things",
]
FAMILIES = [bs.Ordinal(SURVEY), bs.Categorical(["channel"]), bs.Poisson(["cups"]), bs.Amount(["spend"])]
MODEL, COLUMNS = bs.LatentClass(FAMILIES, id="id"), [*SURVEY, "channel", "cups", "spend"]
PEERS = {"peers": "--peer-python", "choice_speed": "--peer-python", "clustering_speed": "--python"}


def family(name: str, n: int, _: Path) -> Work:
    model, inputs = STUDIES[name](n, np.random.default_rng(2027))
    return lambda: f"entropy {model.fit(**inputs, k=3, starts=10).entropy:.2f}"


def fitted(model: Any, n: int, _: Path, gaps: float = 0, joint: bool = False, **options: Any) -> Work:
    people, tasks = bs.datasets.coffee(n, 2027), bs.datasets.coffee_maxdiff(n, 2027) if joint else None
    people[COLUMNS] = people[COLUMNS].mask(np.random.default_rng(0).random((n, len(COLUMNS))) < gaps)
    truth = pd.factorize(people.true_segment)[0]
    return lambda: f"accuracy {accuracy(model.fit(people, tasks=tasks, k=4, **options).labels, truth):.2f}"


def on_data(work: Callable[[pd.DataFrame], Any], n: int, _: Path) -> Work:
    return partial(work, bs.datasets.coffee(n, 2027))


def on_fit(work: Callable[[Any, pd.DataFrame, Path], Any], n: int, folder: Path, method: str = "em") -> Work:
    people = bs.datasets.coffee(n, 2027)
    return partial(work, MODEL.fit(people, k=4, starts=5, method=method), people, folder)


def on_file(command: list[str], n: int, folder: Path) -> Work:
    people = bs.datasets.coffee(n, 2027)
    people.to_csv(path := folder / f"{n}.csv", index=False)
    MODEL.fit(people[:2000], k=4, starts=5).save(folder / "model.nc", respondents=False)
    if not command:
        return lambda: bs.read(path)
    words = [word.format(file=path, folder=folder, n=n) for word in command]
    return lambda: subprocess.run([sys.executable, "-m", "bayesseg", *words], check=True, capture_output=True)


CELLS: dict[str, tuple[float, Callable[[int, Path], Work]]] = {
    **{f"EM: {name}": (1e5, partial(family, name)) for name in STUDIES},
    "EM: mixed survey": (1e6, partial(fitted, MODEL, starts=10)),
    "EM: with 10% gaps": (1e6, partial(fitted, MODEL, gaps=0.1, starts=10)),
    "EM: with covariates": (1e6, partial(fitted, replace(MODEL, covariates=["age", "region"]), starts=10)),
    "EM: with weights": (1e6, partial(fitted, replace(MODEL, weights="weight"), starts=10)),
    "EM: with MaxDiff": (
        1e5,
        partial(fitted, replace(MODEL, indicators=[*FAMILIES, bs.MaxDiff()]), joint=True, starts=10),
    ),
    "variational fit": (1e5, partial(fitted, MODEL, method="vi", starts=10)),
    "NUTS, with compiling": (1e3, partial(fitted, MODEL, method="nuts", starts=10)),
    "search, k = 1 to 6": (
        1e6,
        partial(on_data, lambda data: f"k = {MODEL.search(data, k=range(1, 7)).best.k}"),
    ),
    "standard errors": (1e6, partial(on_fit, lambda fit, *_: fit.summary())),
    "LOO": (
        1e5,
        partial(on_fit, lambda fit, *_: f"p_loo {fit.loo().p:.0f} of {fit.n_parameters}", method="vi"),
    ),
    "prediction": (1e6, partial(on_fit, lambda fit, data, _: fit.predict_proba(data))),
    "k-means": (1e6, partial(fitted, bs.KCentroids(COLUMNS), starts=10)),
    "ensemble": (1e5, partial(fitted, bs.Ensemble(COLUMNS))),
    "CHAID, nodes of 50": (
        1e6,
        partial(on_data, lambda data: f"{bs.Chaid('brand', COLUMNS, min_child=50).fit(data).k} leaves"),
    ),
    "variable selection": (
        1e5,
        partial(
            on_data, lambda data: f"{len(bs.select_variables(data, [*COLUMNS, 'region']).selected)} of 9 kept"
        ),
    ),
    "stability, 20 runs": (1e5, partial(on_data, lambda data: bs.stability(MODEL, data, k=[3, 4], runs=20))),
    "profile": (1e6, partial(on_fit, lambda fit, *_: bs.profile(fit, ["age", "income", "brand", "region"]))),
    "typing tool": (
        1e6,
        partial(on_fit, lambda fit, *_: f"accuracy {bs.typing_tool(fit, questions=4).accuracy:.2f}"),
    ),
    "save and load": (
        1e6,
        partial(on_fit, lambda fit, _, folder: (fit.save(folder / "f.nc"), bs.load(folder / "f.nc"))),
    ),
    "HTML report": (
        1e6,
        partial(on_fit, lambda fit, _, folder: bs.report(fit, folder / f"{fit.n_respondents}.html")),
    ),
    "read CSV": (1e6, partial(on_file, [])),
    "command: segment": (
        1e5,
        partial(
            on_file,
            [
                "segment",
                "{file}",
                "--id",
                "id",
                "--k",
                "1-6",
                "--out",
                "{folder}/{n}",
                *(w for c in COLUMNS for w in ("--columns", c)),
            ],
        ),
    ),
    "command: score": (
        1e6,
        partial(on_file, ["score", "{folder}/model.nc", "{file}", "--out", "{folder}/out{n}.csv"]),
    ),
}


def cell(name: str, n: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        if not name.startswith(("NUTS", "command")):
            CELLS[name][1](400, Path(folder))()
        seconds, megabytes, result = measured(CELLS[name][1](n, Path(folder)))
    memory = "" if name.startswith("command") else f", {math.ceil(megabytes):,} MB"
    return f"{seconds:.3g} s{memory}" + (f", {result}" if isinstance(result, str) else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", default=[""], help="run the rows whose name holds one of these")
    parser.add_argument("--peer-python", help="an interpreter with the peers extra")
    parser.add_argument("--cell", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    if options.cell:
        print(cell(options.cell, options.sizes[0]))
        return
    print("| respondents |", *(f"{n:,} |" for n in options.sizes), "\n|---|" + "---|" * len(options.sizes))
    for name, (largest, _) in CELLS.items():
        if any(word in name for word in options.only):
            command = [sys.executable, "-m", "benchmarks.matrix", "--cell", name, "--sizes"]
            cells = [
                subprocess.run([*command, str(n)], stdout=subprocess.PIPE, text=True).stdout.strip()
                or "failed"
                if n <= largest
                else ""
                for n in options.sizes
            ]
            print(f"| {name} |", *(f"{text} |" for text in cells), flush=True)
    for module, option in PEERS.items() if options.peer_python else ():
        subprocess.run(
            [sys.executable, "-m", f"benchmarks.{module}", option, options.peer_python], check=True
        )


if __name__ == "__main__":
    main()
