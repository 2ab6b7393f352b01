"""MaxDiff fits from DataFrame to memberships: the usual 13 items, and sparse designs with 100."""

import time
import warnings

import pandas as pd

import bayesseg as bs
from tests.support.choice_studies import sparse_design
from tests.support.reference_folder import FOLDER


def timed(name: str, table: pd.DataFrame, k: int, starts: int | None, convention: str) -> bs.LatentClassFit:
    wall, cpu = time.perf_counter(), time.process_time()
    fit = bs.LatentClass([bs.MaxDiff(convention=convention)]).fit(tasks=table, k=k, starts=starts)
    print(
        f"{name:28} k = {k}, {fit.starts:3} starts: {time.perf_counter() - wall:6.2f} s, "
        f"{time.process_time() - cpu:6.2f} s of CPU, log-likelihood {fit.log_likelihood:.2f}"
    )
    return fit


def main() -> None:
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    bs.LatentClass([bs.MaxDiff()]).fit(tasks=sparse_design(50)[0], k=1)  # imports
    if FOLDER.is_dir():
        for k in (3, 5):
            timed("13 issues, 350 people", pd.read_csv(FOLDER / "maxdiff_issues.csv"), k, None, "full_set")
    for people in (1000, 10_000):
        table, utility, segment = sparse_design(people)
        fit = timed(f"100 items, {people:,} people", table, 4, 10, "sequential")
        match = pd.crosstab(segment, fit.labels.to_numpy()).to_numpy()
        error = fit.params.utility.values[match.argmax(axis=1)] - (
            utility - utility.mean(axis=1, keepdims=True)
        )
        print(
            f"    {match.max(axis=1).sum() / people:.1%} classified correctly; utilities off by {error.std():.3f} (RMS)"
        )


if __name__ == "__main__":
    main()
