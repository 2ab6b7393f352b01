"""The time and size of reports: ``python -m benchmarks.report [RESPONDENTS ...]``."""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesseg as bs

SEGMENTS, QUESTIONS = 5, 30
# Larger studies are fitted at the true k alone, since the search is not what is timed here.
SEARCHED_UP_TO = 10_000


def survey(n: int) -> pd.DataFrame:
    """Five-point ratings from five segments, with an income and a brand to profile by."""
    rng = np.random.default_rng(0)
    means, segment = rng.normal(3, 0.6, (QUESTIONS, SEGMENTS)), rng.integers(SEGMENTS, size=n)
    ratings = {
        f"q{j}": rng.normal(own[segment]).round().clip(1, 5).astype(np.int8) for j, own in enumerate(means)
    }
    brand = pd.Categorical.from_codes((segment + rng.integers(3, size=n)) % 4, list("WXYZ"))
    return pd.DataFrame({**ratings, "income": rng.lognormal(10 + segment / 10, 0.4), "brand": brand})


def main() -> None:
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    print("respondents   step          CPU s   wall s       kB")
    for n in [int(text) for text in sys.argv[1:]] or [2_000, 1_000_000]:
        people = survey(n)
        model = bs.LatentClass([bs.Ordinal(list(people.columns[:QUESTIONS]))])
        with tempfile.TemporaryDirectory() as folder:
            for step in ("search" if n <= SEARCHED_UP_TO else "fit", "report.html", "report.xlsx"):
                path, cpu, wall = Path(folder, step), time.process_time(), time.perf_counter()
                if step == "search":
                    fit = model.search(people).best
                elif step == "fit":
                    fit = model.fit(people, k=SEGMENTS, starts=2)
                else:
                    bs.report(fit, path, profile=["income", "brand"])
                size = f"{path.stat().st_size / 1000:8,.0f}" if path.exists() else ""
                seconds = f"{time.process_time() - cpu:7.1f} {time.perf_counter() - wall:8.1f}"
                print(f"{n:11,}   {step:11} {seconds} {size}", flush=True)


if __name__ == "__main__":
    main()
