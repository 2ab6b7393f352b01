"""Reading and writing against pandas: ``python -m benchmarks.reading [--rows N]``."""

import argparse
import multiprocessing
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayesseg.data.files import read, read_chunks, write, write_chunks

COLUMNS = 30
LABELS = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]


def survey(kind: str, rows: int) -> pd.DataFrame:
    """An id and 29 answers: all ratings, all measurements, or ratings, labels and amounts with 5% gaps."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(rows) + 1})
    for j in range(1, COLUMNS):
        values = pd.Series(rng.integers(1, 6, rows, dtype=np.int8))
        if kind == "measurements" or (kind == "mixed" and j % 6 == 0):
            values = pd.Series(rng.lognormal(3, 1, rows).round(4))
        elif kind == "mixed" and j % 6 == 1:
            values = pd.Series(pd.Categorical.from_codes(values.to_numpy() - 1, pd.Index(LABELS)))
        frame[f"q{j}"] = values.mask(rng.random(rows) < 0.05) if kind == "mixed" else values
    return frame


def seconds(job: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The least wall-clock and CPU time."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in runs), min(cpu for _, cpu in runs)


def compare(what: str, ours: Callable[[], object], theirs: Callable[[], object], repeats: int = 2) -> None:
    (wall, cpu), (peer_wall, peer_cpu) = seconds(ours, repeats), seconds(theirs, repeats)
    print(
        f"| {what} | {wall:.3f} ({cpu:.3f}) | {peer_wall:.3f} ({peer_cpu:.3f}) "
        f"| {wall / peer_wall:.2f} ({cpu / peer_cpu:.2f}) |",
        flush=True,
    )


def _peak_of_copying(source: Path) -> float:
    write_chunks(read_chunks(source), source.with_name("copy.csv"))
    # Unlike getrusage, this does not start from the parent's peak.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "survey.csv"

        def save(frame: pd.DataFrame) -> None:
            pyarrow.csv.write_csv(pa.table(frame), path, pyarrow.csv.WriteOptions(quoting_style="none"))

        print("| job | bayesseg, s (CPU) | pandas, s (CPU) | ratio (CPU) |\n|---|---|---|---|")
        for kind, size in ("mixed", 1_000), ("ratings", rows), ("measurements", rows), ("mixed", rows):
            save(survey(kind, size))
            compare(
                f"read {size:,} x {COLUMNS}, {kind}",
                partial(read, path),
                partial(pd.read_csv, path),
                2 if size > 1_000 else 20,
            )
        compare(
            "the same in chunks",
            lambda: deque(read_chunks(path), 0),
            lambda: deque(pd.read_csv(path, chunksize=50_000), 0),
            1,
        )
        frame = survey("mixed", rows // 10)
        compare(
            f"write {len(frame):,} x {COLUMNS}, mixed",
            partial(write, frame, path),
            partial(frame.to_csv, path, index=False),
            1,
        )
        for size in (rows // 2, rows) if Path("/proc/self/status").exists() else ():
            save(survey("mixed", size))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                peak = fresh.submit(_peak_of_copying, path).result()
            print(f"Peak memory to copy {size:,} rows in chunks: {peak:.0f} MB")


if __name__ == "__main__":
    main()
