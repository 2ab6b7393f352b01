"""The reference cases: public data sets with the likelihoods that established packages reach on them.

Run as a study, it counts how often default starts reach each best known optimum.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

import bayesseg as bs

FOLDER = Path(os.environ.get("BAYESSEG_REFERENCE", Path(__file__).parents[2] / "shared" / "reference"))


def likelihood_cases() -> dict[str, dict[str, Any]]:
    """Empty where the folder is absent."""
    cases = json.loads((FOLDER / "expected.json").read_text()) if FOLDER.is_dir() else []
    return {case["name"]: case for case in cases if "log_likelihood" in case}


def prepare(case: dict[str, Any], prior_strength: float = 0) -> tuple[bs.LatentClass, dict[str, Any]]:
    """The case's model, and the ``data`` or ``tasks`` argument to fit it to."""
    spec, table = case["model"], pd.read_csv(FOLDER / case["file"])
    options = {
        "covariates": spec["covariates"],
        "frequency": spec["weights"],
        "prior_strength": prior_strength,
    }
    if spec["kind"] == "choice":
        return bs.LatentClass([bs.Choice(spec["attributes"])], **options), {"tasks": table}
    if spec["kind"] == "maxdiff":
        family = bs.MaxDiff(convention=spec["worst_convention"], reference=spec["reference_item"])
        return bs.LatentClass([family], **options), {"tasks": table}
    makers = {
        ("binary", "nominal"): bs.Categorical,
        ("count",): bs.Poisson,
        ("continuous",): lambda columns: bs.Gaussian(columns, spec["covariance"]),
    }
    groups = {kinds: [name for name, kind in spec["indicators"].items() if kind in kinds] for kinds in makers}
    required = {"all": [], "complete_covariates": spec["covariates"]}.get(
        spec["rows"], [*spec["indicators"], *spec["covariates"]]
    )
    families = [makers[kinds](columns) for kinds, columns in groups.items() if columns]
    return bs.LatentClass(families, **options), {"data": table.dropna(subset=required)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    reached = total = 0
    for name, case in likelihood_cases().items():
        if options.only in name:
            (model, inputs), began = prepare(case), time.perf_counter()
            fits = [model.fit(**inputs, k=case["k"], seed=seed) for seed in range(options.seeds)]
            seconds = (time.perf_counter() - began) / options.seeds
            hits = sum(abs(fit.log_likelihood - case["log_likelihood"]) < 0.01 for fit in fits)
            reached, total = reached + hits, total + len(fits)
            starts = sum(fit.starts for fit in fits) / len(fits)
            print(f"{name:32} {hits:4} of {len(fits)} seeds {starts:6.0f} starts {seconds:7.3f} s a fit")
    print(f"Best known optimum in {reached} of {total} fits ({reached / total:.2%})")


if __name__ == "__main__":
    main()
