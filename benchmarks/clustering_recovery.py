"""How well each method recovers simulated segments, and how often CHAID splits on noise.

``python -m benchmarks.clustering_recovery [--studies N] [--trees N]``
"""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayesseg as bs
from bayesseg.clustering import Chaid, Ensemble, Hierarchical, KCentroids
from tests.support.clustering_studies import EQUAL, UNEQUAL, study

CONDITIONS: dict[str, dict[str, Any]] = {
    "equal": {"sizes": EQUAL},
    "equal, outliers": {"sizes": EQUAL, "outliers": 0.02},
    "equal, masking": {"sizes": EQUAL, "masking": 10},
    "unequal": {"sizes": UNEQUAL},
    "unequal, clear": {"sizes": UNEQUAL, "spread": 1.0},
    "unequal, weak": {"sizes": UNEQUAL, "spread": 2.0},
    "unequal, outliers": {"sizes": UNEQUAL, "outliers": 0.02},
    "unequal, masking": {"sizes": UNEQUAL, "masking": 10},
}
TIE = 0.01


def methods(columns: list[str]) -> dict[str, tuple[Any, int | None]]:
    """Each specification, and its number of starts."""
    return {
        "k-means": (KCentroids(columns), 10),
        "k-medians": (KCentroids(columns, "manhattan", "median"), 10),
        "medoids": (KCentroids(columns, center="medoid"), None),
        "trimmed": (KCentroids(columns, trim=0.05), 10),
        "Ward": (Hierarchical(columns), None),
        "average": (Hierarchical(columns, "average"), None),
        "ensemble": (Ensemble(columns), None),
        "latent class": (bs.LatentClass([bs.Gaussian(columns)]), 10),
    }


def recovery(studies: int, only: list[str] | None) -> None:
    names = [name for name in methods(["q"]) if not only or name in only]
    print("| study | " + " | ".join(names) + " | ensemble beats or ties k-means |")
    print("|---" * (len(names) + 2) + "|")
    for condition, options in CONDITIONS.items():
        rows = []
        for seed in range(studies):
            data, truth = study(seed, **options)
            chosen = [methods(list(data))[name] for name in names]
            labels = (model.fit(data, k=4, starts=starts).labels for model, starts in chosen)
            rows.append([adjusted_rand_score(truth[truth >= 0], found[truth >= 0]) for found in labels])
        scores = pd.DataFrame(rows, columns=names)
        wins = (scores["ensemble"] >= scores["k-means"] - TIE).mean()
        print(
            f"| {condition} | " + " | ".join(f"{x:.2f}" for x in scores.mean()) + f" | {wins:.0%} |",
            flush=True,
        )


def false_splits(trees: int, n: int = 1000) -> None:
    print(f"\n| one unrelated predictor | share of {trees:,} trees that split |\n|---|---|")
    cases: dict[str, dict[str, Any]] = {
        "2 categories": {"levels": 2},
        "5 nominal categories": {"categorical": "x"},
        "10 nominal categories": {"levels": 10, "categorical": "x"},
        "5 ordinal categories": {},
        "continuous, 15% gaps": {"levels": 10**6, "gaps": 0.15},
        "continuous, exhaustive": {"levels": 10**6, "exhaustive": True},
        "5 ordinal categories, continuous target": {"metric": True},
        "5 ordinal categories, weights with a design effect of 2.7": {"weights": "w"},
    }
    for name, options in cases.items():
        levels, gaps, metric = options.pop("levels", 5), options.pop("gaps", 0), options.pop("metric", False)
        model, rng, split = Chaid("y", ["x"], **options), np.random.default_rng(0), 0
        for _ in range(trees):
            x = np.where(rng.random(n) < gaps, np.nan, rng.integers(levels, size=n))
            y = rng.normal(size=n) if metric else rng.random(n) < 0.3
            split += model.fit(pd.DataFrame({"x": x, "y": y, "w": rng.lognormal(size=n)})).k > 1
        print(f"| {name} | {split / trees:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--trees", type=int, default=2000)
    parser.add_argument("--methods", nargs="*", help="k-means, ensemble and any others; by default all")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    if options.studies:
        recovery(options.studies, options.methods)
    if options.trees:
        false_splits(options.trees)


if __name__ == "__main__":
    main()
