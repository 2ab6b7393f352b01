"""Large data: memory at ten million rows, growth, the gain from threads, and the cost of partitions. Needs Linux."""

import argparse
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import bayesseg as bs
from benchmarks.timing import measured, timed
from tests.support.surveys import nominal_answers


def survey(n: int, items: int = 20) -> pd.DataFrame:
    """Five-level answers of six segments, as one byte each."""
    rng = np.random.default_rng(2027)
    probabilities, segment = rng.dirichlet(np.full(5, 2.0), (items, 6)), rng.integers(6, size=n)
    pieces = np.array_split(segment, n // 200_000 + 1)
    return pd.concat(
        [nominal_answers(probabilities, own, rng).astype(np.int8) for own in pieces], ignore_index=True
    )


def fit(data: object, items: int = 20) -> bs.LatentClassFit:
    return bs.LatentClass([bs.Categorical([f"q{j + 1}" for j in range(items)])]).fit(data, k=6, starts=10)


def rows() -> None:
    for n in (10_000, 100_000, 1_000_000, 10_000_000):
        seconds, megabytes, _ = measured(partial(lambda data: fit(data).membership, survey(n)))
        print(f"{n:>12,} x 20: {seconds:6.2f} s, {megabytes:6,.0f} MB beyond the input", flush=True)


def columns() -> None:
    for items in (20, 200):
        print(f"20,000 x {items}: {timed(partial(fit, survey(20_000, items), items))[0]:.2f} s", flush=True)


def threads() -> None:
    for n in (40_000, 1_000_000):
        data, seconds = survey(n), []
        for count in (1, 2):
            with threadpool_limits(count, "blas"):
                seconds.append(timed(partial(fit, data), 4)[0])
        print(
            f"{n:,} x 20: {seconds[0]:.2f} s on one thread, {seconds[0] / seconds[1]:.2f} times as fast on two"
        )


def partitions() -> None:
    import dask.dataframe
    from distributed import Client, LocalCluster

    data = survey(2_000_000)
    seconds, _, whole = measured(partial(fit, data))
    print(f"2,000,000 x 20 in memory: {seconds:.1f} s")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as folder, LocalCluster(**options) as cluster, Client(cluster):
        for i, rows in enumerate(np.array_split(np.arange(len(data)), 8)):
            data.iloc[rows].to_parquet(f"{folder}/{i}.parquet")
        seconds, megabytes, parted = measured(partial(fit, dask.dataframe.read_parquet(folder)))
        gap = np.abs(parted.predict_proba(data[:100_000]) - whole.membership[:100_000]).max(axis=None)
    print(
        f"from Parquet on two workers: {seconds:.1f} s, {megabytes:,.0f} MB on the client, memberships within {gap:.0e}"
    )


def main() -> None:
    studies = {study.__name__: study for study in (rows, columns, threads, partitions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(studies), default=list(studies))
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    for name in parser.parse_args().only:
        studies[name]()


if __name__ == "__main__":
    main()
