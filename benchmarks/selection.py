"""Variable selection and the preview, on simulated studies whose truth is known."""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.stats.agreement import adjusted_rand, cross_table
from tests.support.selection_studies import KINDS, SIZES, Simulated, cloud, simulate

_SHAPES = ("metric", "skewed", "heavy-tailed", "rating", "binary", "nominal", "count", "mixed")


def _recovery(study: Simulated, columns: list[Any]) -> float:
    """The adjusted Rand index with the true segments, of a search over k on these columns."""
    if not columns:
        return 0.0
    labels = (
        bs.LatentClass(study.families(columns))
        .search(study.data, criterion="bic", starts=10)
        .best.labels.to_numpy()
    )
    return adjusted_rand(cross_table(study.segment, labels - 1, np.ones(len(labels))))


def _scores(study: Simulated, rivals: bool) -> Iterator[dict[str, Any]]:
    truth, everything = _recovery(study, study.relevant), list(study.kinds)
    for method in ("bic", "forest", "none") if rivals else ("bic",):
        chosen: list[Any] = everything
        if method != "none":
            chosen = bs.select_variables(study.data, study.families(), method=method).selected
        rand = truth if set(chosen) == set(study.relevant) else _recovery(study, chosen)
        yield {
            "method": method,
            "relevant kept": _share_kept(study, chosen, "x"),
            "masking dropped": 1 - _share_kept(study, chosen, "m"),
            "copies dropped": 1 - _share_kept(study, chosen, "r"),
            "rand": rand,
            "loss": truth - rand,
        }


def _share_kept(study: Simulated, chosen: list[Any], initial: str) -> float:
    return float(np.mean([name in chosen for name in study.kinds if name.startswith(initial)]))


def accuracy(options: argparse.Namespace) -> None:
    rows = []
    cells = itertools.product(options.n, SIZES, (0.0, 0.35, 0.6), KINDS)
    for (cell, (n, sizes, noise, kind)), replicate in itertools.product(
        enumerate(cells), range(options.replicates)
    ):
        study = simulate(
            n,
            kind,
            sizes,
            copies=tuple(options.copies),
            noise_correlation=noise,
            separation=options.separation,
            gaps=options.gaps,
            seed=[n, cell, replicate],
        )
        setting = {"n": n, "sizes": sizes, "noise": noise, "kind": kind}
        rows += [setting | row for row in _scores(study, replicate < options.rivals)]
    results = pd.DataFrame(rows)
    measures = ["relevant kept", "masking dropped", "copies dropped", "rand", "loss"]
    print(
        f"{options.replicates} replicates a cell, and {options.rivals} for the forest and for no selection."
    )
    print("loss: the adjusted Rand index on the true variables, less that on the selected ones.")
    for by in (["n", "sizes"], ["noise"], ["kind"]):
        print(results.groupby(["method", *by])[measures].mean().round(3).to_string(), end="\n\n")
    cell_means = results[results.method == "bic"].groupby(["n", "sizes", "noise", "kind"])[measures].mean()
    print(cell_means.round(3).to_string())


def _seconds(job: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began, result = time.process_time(), job(*arguments)
    return time.process_time() - began, result


def speed(options: argparse.Namespace) -> None:
    bs.select_variables(simulate(200).data)
    sizes = [
        *((2000, kind, 12, 36, 12) for kind in KINDS),
        (2000, "mixed", 30, 240, 30),
        (100_000, "mixed", 12, 36, 12),
    ]
    for n, kind, relevant, masking, redundant in sizes:
        study = simulate(
            n, kind, relevant=relevant, masking=masking, redundant=redundant, noise_correlation=0.35
        )
        seconds, selection = _seconds(bs.select_variables, study.data, study.families())
        right = len(set(selection.selected) & set(study.relevant))
        line = f"{n:7,} x {len(study.kinds):3} {kind:11} selection {seconds:5.2f} s"
        line += f" ({right} of {relevant} relevant, {len(selection.selected) - right} others)"
        line += f"  preview {_seconds(bs.preview, study.data, study.families())[0]:5.2f} s"
        if study.data.shape == (2000, 60):
            plain = _seconds(bs.LatentClass(study.families()).search, study.data)[0]
            line += f"  search {plain:5.2f} s  selection / search {seconds / plain:.2f}"
        print(line, "(CPU time)", flush=True)


def structure(options: argparse.Namespace) -> None:
    rows = []
    for n, replicate in itertools.product(options.n, range(options.replicates)):
        seeds = ([n, replicate, number] for number in itertools.count())
        studies = [("independent noise", cloud(n, shape, 0.0, seed=next(seeds))) for shape in _SHAPES]
        studies += [
            ("one cloud", cloud(n, shape, r, seed=next(seeds))) for shape in _SHAPES for r in (0.35, 0.6, 0.9)
        ]
        studies += [
            ("separated", simulate(n, kind, sizes, masking=0, redundant=0, separation=2, seed=next(seeds)))
            for kind, sizes in itertools.product(KINDS, SIZES)
        ]
        for label, study in studies:
            found = bs.preview(study.data, study.families())
            verdicts = {name: found.structure == name for name in ("natural", "reproducible", "constructive")}
            measures = {"p <= 0.05": found.p_value <= 0.05, "hopkins": found.hopkins}
            rows.append({"data": label, "studies": 1} | verdicts | measures)
    groups = pd.DataFrame(rows).groupby("data")
    print(
        groups.sum()
        .drop(columns="hopkins")
        .join(groups.hopkins.agg(["min", "max"]).add_prefix("hopkins "))
        .round(2)
        .to_string()
    )


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, speed, structure)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="*", choices=list(parts), help="by default, all")
    parser.add_argument("--replicates", type=int, default=4)
    parser.add_argument(
        "--rivals", type=int, default=1, help="replicates for the forest and for no selection"
    )
    parser.add_argument("--n", type=int, nargs="+", default=[500, 2000])
    parser.add_argument(
        "--copies", type=float, nargs=2, default=[0.7, 0.9], help="their range of correlations"
    )
    parser.add_argument("--separation", type=float, default=1.0)
    parser.add_argument("--gaps", type=float, default=0.0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    for name in options.part or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
