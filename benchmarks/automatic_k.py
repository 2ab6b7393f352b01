"""The default choice of k, and the certainty that it states: on simulated surveys, on noise and on real studies."""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array
from bayesseg.stats.agreement import cross_table, match_labels
from tests.support.real_studies import RealStudy, real_studies
from tests.support.segment_count_studies import noise, study
from tests.support.surveys import nominal_study


def matched(first: Array, second: Array) -> Array:
    """The cross-table of two labellings as shares, with matches on the diagonal."""
    first, second = (np.asarray(labels) - 1 for labels in (first, second))
    k = max(first.max(), second.max()) + 1
    table = cross_table(first, second, None, (k, k)) / len(first)
    return table[:, match_labels(table)[1]]


def simulated(options: argparse.Namespace) -> None:
    rows = []
    for number in range(options.first, options.first + options.studies):
        known = study(number, options.seed)
        search = known.model.search(known.data, method="bootstrap", starts=options.starts)
        fit = search[known.k]
        row: dict[str, Any] = {"kind": known.kind, "k": known.k, "auto": search.best_k}
        row |= {name: search.table[name].idxmin() for name in ("aic3", "bic")}
        row |= {"at_mode": 1 - fit.classification_error, "expected": fit.expected_accuracy}
        rows.append(row | {"real": np.trace(matched(known.segment + 1, fit.labels))})
        print(number, rows[-1], flush=True)
    table = pd.DataFrame(rows)
    for name in ("auto", "aic3", "bic"):
        error = table[name] - table["k"]
        print(
            f"{name:5} right {(error == 0).sum()}, too few {(error < 0).sum()}, too many {(error > 0).sum()}"
        )
    for name in ("at_mode", "expected"):
        error = table[name] - table["real"]
        print(
            f"{name:8} less real accuracy: mean {error.mean():+.3f}, mean absolute {error.abs().mean():.3f}"
        )


def one_population(options: argparse.Namespace) -> None:
    for design in ("plain", "weights", "clusters"):
        studies = (noise(number, options.seed, design) for number in range(options.studies))
        chosen = [
            each.model.search(each.data, k=range(1, 5), starts=options.starts).best_k for each in studies
        ]
        print(f"{design:8} one segment in {chosen.count(1)} of {len(chosen)}", flush=True)


def real(options: argparse.Namespace) -> None:
    """The default k, checked by plain refits and by fitting two halves, neither of which uses the bootstrap."""
    rng = np.random.default_rng(options.seed)
    for each in real_studies():
        search = each.model.search(**each.inputs(), method="bootstrap", seed=options.seed)
        fit, k = search.best, search.best_k
        labels = each.model.fit(**each.inputs(), k=k).labels
        overlaps = []
        for _ in range(options.refits):
            table = matched(labels, _assigned(each, rng.integers(each.n, size=each.n), k, options)[1])
            overlaps.append(np.diag(table) / (table.sum(axis=0) + table.sum(axis=1) - np.diag(table)))
        predicted, observed = [], []
        for _ in range(options.splits):
            halves = [
                _assigned(each, half, k, options) for half in np.array_split(rng.permutation(each.n), 2)
            ]
            predicted.append(halves[0][0].replication.between_samples)
            observed.append(np.trace(matched(halves[0][1], halves[1][1])))
        print(
            f"{each.name:15} n {each.n:5} BIC {search.table['bic'].idxmin()} default {k} by {search.criterion:15}"
            f" accuracy {1 - fit.classification_error:.2f} at the mode, {fit.expected_accuracy:.2f} expected;"
            f" weakest {fit.replication.segments.min():.2f} stated, {np.mean(overlaps, axis=0).min():.2f} refitted;"
            f" halves agree {np.mean(predicted):.2f} predicted, {np.mean(observed):.2f} observed",
            flush=True,
        )


def speed(options: argparse.Namespace) -> None:
    for n in (1000, 10_000, 100_000):
        data, _, _ = nominal_study(n, 20, 4, [4, 3, 2, 1], np.random.default_rng(options.seed))
        model = bs.LatentClass([bs.Categorical(list(data))])
        times = []
        for seed in range(3):
            fit = model.fit(data, k=4, seed=seed)
            start = time.perf_counter()
            fit.size_interval()
            times.append(time.perf_counter() - start)
        print(f"{n:7,} respondents: {np.median(times):.2f} s")


def _assigned(
    each: RealStudy, people: Array, k: int, options: argparse.Namespace
) -> tuple[bs.LatentClassFit, pd.Series]:
    """A fit to these people, and the segments that it gives everyone."""
    fit = each.model.fit(**each.inputs(people), k=k, starts=options.starts)
    return fit, fit.predict(**each.inputs())


def main() -> None:
    parts = {"simulated": simulated, "noise": one_population, "real": real, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--studies", type=int, default=60)
    parser.add_argument("--first", type=int, default=0, help="the number of the first simulated study")
    parser.add_argument("--starts", type=int, help="random starts; by default, as many as a user would get")
    parser.add_argument("--refits", type=int, default=30)
    parser.add_argument("--splits", type=int, default=6)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    parts[options.part](options)


if __name__ == "__main__":
    main()
