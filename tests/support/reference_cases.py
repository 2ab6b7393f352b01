"""The reference cases: public data sets with the likelihoods that established packages reach on them."""

import json
from typing import Any

import pandas as pd

import bayesseg as bs
from tests.support.reference_folder import FOLDER


def likelihood_cases() -> dict[str, dict[str, Any]]:
    """The cases that state a log-likelihood, by name. Empty where the folder is absent."""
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
