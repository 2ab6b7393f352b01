"""Whether segments replicate as well with variable selection as without, on real batteries.

The respondents are split at random. Each half selects its own columns and fits its own segments, both fits
assign everyone, and the agreement is the share of people who get the same segment once labels are matched.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array
from bayesseg.stats.agreement import cross_table, match_labels
from tests.support.real_batteries import BATTERIES, battery, types_of, with_planted_columns

_STARTS = 10


def _assigned(answers: pd.DataFrame, half: Array, columns: Sequence[Any], k: int) -> Array:
    """Everyone's segment from 0, by a fit to one half. With no columns, all share one segment."""
    if not columns:
        return np.zeros(len(answers), int)
    types = types_of(answers[columns])
    fit = bs.segment(answers.iloc[half], columns, types=types, k=k, starts=_STARTS)
    return fit.predict(answers).to_numpy() - 1


def _agreement(first: Array, second: Array) -> float:
    """NaN where a half has no segments, which would agree perfectly."""
    if not (first.any() and second.any()):
        return np.nan
    table = cross_table(first, second, None)
    return float(table[match_labels(table)].sum() / table.sum())


def compare(answers: pd.DataFrame, halves: Sequence[Array], ks: Sequence[int]) -> Iterator[dict[str, float]]:
    """For each k, the agreement of the halves on all columns and on those that each selected."""
    everything = list(answers)
    types = types_of(answers)
    selected = [bs.select_variables(answers.iloc[half], everything, types=types).selected for half in halves]
    kept = np.mean([len(columns) for columns in selected])
    noise_kept = np.mean([sum("planted noise" in name for name in columns) for columns in selected])
    for k in ks:
        without = [_assigned(answers, half, everything, k) for half in halves]
        with_selection = [
            labels if columns == everything else _assigned(answers, half, columns, k)
            for half, columns, labels in zip(halves, selected, without, strict=True)
        ]
        yield {
            "n": len(answers),
            "columns": len(everything),
            "kept": kept,
            "noise kept": noise_kept,
            "without": _agreement(*without),
            "with": _agreement(*with_selection),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("battery", nargs="*", choices=list(BATTERIES), help="by default, all")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--k", type=int, nargs="+", default=[3, 5])
    parser.add_argument(
        "--planted", action="store_true", help="add copies, recodes and noise to each battery"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    rows = []
    for name in options.battery or BATTERIES:
        for split in range(options.splits):
            rng = np.random.default_rng(split)
            answers = battery(name)
            halves = np.array_split(rng.permutation(len(answers)), 2)
            if options.planted:
                answers = with_planted_columns(answers, rng)
            rows += [{"battery": name, "split": split} | row for row in compare(answers, halves, options.k)]
    results = pd.DataFrame(rows)
    results["gain"] = results["with"] - results["without"]
    print(
        results.drop(columns="split").groupby("battery", sort=False).mean(skipna=False).round(3).to_string()
    )
    # The values of k share a split, so they are not independent.
    gains = results.groupby(["battery", "split"])["gain"].mean(skipna=False)
    print(f"Mean gain from selection {gains.mean():+.3f}, standard error {gains.sem():.3f}.")


if __name__ == "__main__":
    main()
