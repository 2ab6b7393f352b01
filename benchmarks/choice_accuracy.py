"""Simulated truth for choice models: scale classes, constant sums, intervals and random answering."""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

import bayesseg as bs
from tests.support.choice_studies import (
    ATTRIBUTES,
    PARTWORTHS,
    SIZES,
    long_table,
    pick,
    scaled_study,
)
from tests.support.recovery import accuracy


def scale_classes(replicates: int) -> None:
    families: dict[str, Callable] = {
        "choice": lambda scales: bs.Choice(ATTRIBUTES, scales=scales),
        "maxdiff": lambda scales: bs.MaxDiff(convention="sequential", scales=scales),
    }
    for kind, family in families.items():
        for continuous in (False, True):
            rows = []
            for seed in range(replicates):
                tasks, truth, ideal = scaled_study(kind, continuous, seed)
                row, best = {"true parameters": accuracy(truth, ideal)}, []
                for scales in (1, 2, "continuous"):
                    search = bs.LatentClass([family(scales)]).search(
                        tasks=tasks, k=range(2, 5), criterion="bic", starts=6
                    )
                    row[f"scales={scales}"] = accuracy(truth, search[3].labels.to_numpy())
                    row[f"BIC finds 3, scales={scales}"] = search.best.k == 3
                    best.append(search.best)
                rows.append(row | {"BIC finds 3, over all": min(best, key=lambda fit: fit.bic).k == 3})
            found = pd.DataFrame(rows)
            gaps = found[["scales=2", "scales=continuous"]].rsub(found["true parameters"], axis=0).max()
            means = pd.concat([found.mean(), gaps.add_prefix("widest gap, ")]).round(3).to_string()
            print(f"{kind}, {'continuous' if continuous else 'two'} scales\n{means}", flush=True)


def constant_sums(replicates: int) -> None:
    """One question that spreads 100 points, in fives, over five brands."""
    means = softmax(
        np.array([[1.2, 0.5, 0, -0.5, -1], [-0.5, 1.2, 0.5, 0, -1], [0, -1, -0.5, 1.2, 0.5]]), axis=1
    )
    for k in (1, 3):
        chosen: dict[str, Counter] = {"shares": Counter(), "counts": Counter()}
        for seed in range(replicates):
            rng = np.random.default_rng(seed)
            points = (
                5
                * rng.multinomial(20, [rng.dirichlet(15 * means[s]) for s in rng.integers(k, size=600)])[
                    :, None
                ]
            )
            tasks = long_table(chosen=points, brand=np.broadcast_to(list("ABCDE"), points.shape))
            for answer, tally in chosen.items():
                model = bs.LatentClass([bs.Choice(["brand"], answer=answer)])
                tally[model.search(tasks=tasks, k=range(1, 6), criterion="bic", starts=8).best.k] += 1
        print(
            f"constant sums, true k = {k}; BIC chose:",
            {answer: dict(tally) for answer, tally in chosen.items()},
        )


def coverage(replicates: int) -> None:
    """Of 90% intervals, at twenty times the replicates, and how well random answering is caught."""
    products = pd.DataFrame([[1, 0, 0, 1], [0, 1, 0, 0], [-1, 0, 1, -1]], columns=ATTRIBUTES)
    shares, amounts = softmax(products.to_numpy() @ PARTWORTHS.T, axis=0), PARTWORTHS[:, :3].T / 1.2
    covered: dict[str, list] = {"market shares": [], "overall shares": [], "willingness to pay": []}
    flagged: dict[str, list] = {"random": [], "attentive": []}
    model = bs.LatentClass([bs.Choice(ATTRIBUTES, signs={"price": "negative"})])
    for seed in range(20 * replicates):
        rng = np.random.default_rng(seed)
        x, segment = rng.integers(3, size=(600, 12, 4, 4)) - 1.0, rng.choice(3, 600, p=SIZES)
        utility = np.einsum("ntjp,np->ntj", x, PARTWORTHS[segment])
        design = dict(zip(ATTRIBUTES, np.moveaxis(x, -1, 0), strict=True))
        fit = model.fit(tasks=long_table(**design, chosen=pick(utility, rng)), k=3, starts=4)
        order = linear_sum_assignment(-fit.params.partworth.values @ PARTWORTHS.T)[1]
        market, paying = fit.market_shares(products), fit.willingness_to_pay()
        for name, result, columns, truth in (
            ("market shares", market, [1, 2, 3], shares[:, order]),
            ("overall shares", market, ["overall"], shares @ SIZES[:, None]),
            ("willingness to pay", paying, [1, 2, 3], amounts[:, order]),
        ):
            covered[name].append((result.lower[columns] <= truth) & (truth <= result.upper[columns]))
        if seed < replicates:
            utility[:60] = 0
            fit = model.fit(tasks=long_table(**design, chosen=pick(utility, rng)), k=3, starts=4)
            for own, marks in zip(
                flagged.values(), np.split(fit.root_likelihood().like_random.to_numpy(), [60]), strict=True
            ):
                own.append(marks)
    print("90% intervals cover:", ", ".join(f"{name} {np.mean(own):.3f}" for name, own in covered.items()))
    print("marked like_random:", ", ".join(f"{name} {np.mean(own):.3f}" for name, own in flagged.items()))


def main() -> None:
    studies = {study.__name__: study for study in (scale_classes, constant_sums, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=5)
    parser.add_argument("--only", choices=studies)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    for name, study in studies.items():
        if options.only in (None, name):
            study(options.replicates)


if __name__ == "__main__":
    main()
