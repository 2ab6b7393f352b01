"""The distance-based methods and CHAID against their peers.

``python -m benchmarks.clustering_speed [--rscript PATH] [--python PATH]``, with an R that has flexclust and
a Python that has CHAID. Each peer times its own fit, so starting it and reading the data do not count.
"""

import argparse
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import KMeans

import bayesseg as bs
from bayesseg.analysis.stability.result import stability
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from benchmarks.reading import seconds
from tests.support.clustering_studies import UNEQUAL, customers, study
from tests.support.reference_folder import FOLDER

FLEXCLUST = """
suppressMessages(library(flexclust))
args <- commandArgs(TRUE)
x <- as.matrix(read.csv(args[1])[, -(1:2)])
set.seed(1)
took <- system.time(fit <- stepFlexclust(
  x, k = as.integer(args[2]), nrep = 50, family = kccaFamily("ejaccard"), verbose = FALSE, multicore = FALSE))
cat(took[["elapsed"]], took[["user.self"]] + took[["sys.self"]], info(fit, "distsum"))
"""
CHAID = """
import sys, time, pandas, CHAID
data = pandas.read_csv(sys.argv[1])
*predictors, target = data
kinds = {name: "ordinal" if data[name].dtype.kind == "i" else "nominal" for name in predictors}
runs = []
for _ in range(3):
    wall, cpu = time.perf_counter(), time.process_time()
    tree = CHAID.Tree.from_pandas_df(
        data, kinds, target, max_depth=3, min_parent_node_size=100, min_child_node_size=50)
    nodes = len(list(tree))
    runs.append((time.perf_counter() - wall, time.process_time() - cpu, nodes))
print(*min(runs))
"""


def peer(*command: object) -> list[float]:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return [float(number) for number in done.stdout.split()]


def row(
    job: str, ours: Callable[[], object], theirs: tuple[float, float] | None, note: str = "", repeats: int = 5
) -> None:
    wall, cpu = seconds(ours, repeats)
    against = (
        " | "
        if theirs is None
        else f"{theirs[0]:.3f} ({theirs[1]:.3f}) | {theirs[0] / wall:.1f} ({theirs[1] / cpu:.1f})"
    )
    print(f"| {job} | {wall:.4f} ({cpu:.4f}) | {against} | {note} |", flush=True)


def against_flexclust(rscript: str, folder: Path) -> None:
    data = pd.read_csv(FOLDER / "volunteers.csv")
    model = KCentroids(list(data)[2:], "jaccard")
    (folder / "peer.R").write_text(FLEXCLUST)
    for k in (3, 8):
        wall, cpu, best = peer(rscript, folder / "peer.R", FOLDER / "volunteers.csv", k)
        sums = [model.fit(data, k=k, starts=50, seed=seed).distance_sum for seed in range(20)]
        note = f"distance sum {min(sums):.1f} to {max(sums):.1f} over 20 seeds; flexclust {best:.1f}"
        row(
            f"volunteers, Jaccard, k={k}, 50 starts",
            partial(model.fit, data, k=k, starts=50),
            (wall, cpu),
            note,
        )
    row(
        "volunteers, stability, k=2 to 10, 300 runs",
        lambda: stability(model, data, k=range(2, 11), runs=300),
        None,
        repeats=1,
    )


def against_chaid(python: str, folder: Path) -> None:
    titanic = pd.read_csv(FOLDER / "titanic.csv")[["sex", "pclass", "embarked", "survived"]].dropna()
    tables = {
        "titanic resampled": titanic.sample(100_000, replace=True, random_state=0),
        "simulated": customers(100_000),
    }
    for name, table in tables.items():
        table.to_csv(folder / "data.csv", index=False)
        data = pd.read_csv(folder / "data.csv")
        *predictors, target = data
        wall, cpu, nodes = peer(python, "-c", CHAID, folder / "data.csv")
        model = Chaid(target, predictors, min_child=50)  # the peer's size
        note = f"{len(model.fit(data).nodes)} nodes; CHAID {nodes:.0f}"
        row(f"CHAID, {name}, 100,000 x {len(predictors)}", partial(model.fit, data), (wall, cpu), note, 20)
        row("the same, with five-fold cross-validation", lambda m=model, d=data: m.fit(d).skill, (wall, cpu))


def against_scikit_learn() -> None:
    for n in (2_000, 100_000):
        data, _ = study(0, UNEQUAL, n=n, columns=20)
        ours, theirs = KCentroids(list(data), standardize=False), KMeans(6, n_init=20, random_state=0)
        timing = seconds(partial(theirs.fit, data), 2)
        note = f"sum of squares {ours.fit(data, k=6, starts=20).within_ss / theirs.inertia_:.4f} of scikit-learn's"
        row(f"k-means, {n:,} x 20, k=6, 20 starts", partial(ours.fit, data, k=6, starts=20), timing, note, 2)
        row(f"ensemble, {n:,} x 20", partial(Ensemble(list(data)).fit, data, k=4), None, repeats=1)
        tree = seconds(partial(linkage, data, "ward"), 2) if n < 5000 else None
        row(
            f"Ward, {n:,} x 20",
            partial(Hierarchical(list(data)).fit, data, k=4),
            tree,
            "SciPy" * bool(tree),
            2,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="an Rscript with flexclust")
    parser.add_argument("--python", help="a Python with the CHAID package")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    print("| job | seconds (CPU) | peer | times as fast | result |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        if options.rscript:
            against_flexclust(options.rscript, Path(folder))
        if options.python:
            against_chaid(options.python, Path(folder))
    against_scikit_learn()


if __name__ == "__main__":
    main()
