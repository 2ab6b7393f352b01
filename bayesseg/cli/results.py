"""What `demo` and `segment` print."""

from dataclasses import replace
from typing import Any

import pandas as pd

from bayesseg.cli.printing import show
from bayesseg.latent_class.fit import LatentClassFit, fitted_mixture
from bayesseg.results.display import Summary, summary_of
from bayesseg.results.segmentation import Segmentation

_CRITERIA = (
    "aic",
    "aic3",
    "bic",
    "caic",
    "sabic",
    "icl",
    "classification_error",
    "unweighted_log_likelihood",
)
# Each variable is shown by the first of these that it has.
_SHOWN = ("mean_rating", "mean_amount", "mean", "rate", "probability", "utility", "partworth")


def print_types(types: pd.DataFrame) -> None:
    rows = [("column", "type", "family", "reason"), *types.rename(index=str).itertuples()]
    widths = [min(max(len(row[i]) for row in rows), 40) for i in range(3)]
    show("\n".join("  ".join([*map(str.ljust, row, widths), row[3]]) for row in rows))


def print_fit(fit: Segmentation) -> None:
    if len(fit.types):
        print_types(fit.types)
    if (search := fit.search) is not None and len(search) > 1:
        summary = summary_of(search)
        others = [name for name in _CRITERIA if name != search.criterion]
        show(Summary(summary.heading, search.table.drop(columns=others, errors="ignore")))
    print_result(fit)
    if isinstance(fit, LatentClassFit):
        print_table(_estimates(fit))
    elif (centroids := getattr(fit, "centroids", None)) is not None:
        print_table(centroids.T)


def print_result(result: Any) -> None:
    """Its summary, without the warnings, which come last."""
    show(replace(summary_of(result), warnings=()))


def print_table(table: pd.DataFrame) -> None:
    show(table.to_string(float_format="{:,.2f}".format))


def _estimates(fit: LatentClassFit) -> pd.DataFrame:
    """The estimates that say most about each segment, side by side."""
    items = fitted_mixture(fit).estimates().items
    rows: dict[Any, dict[tuple[str, str], Any]] = {each.name: {} for each in fit.variables}
    for parameter in _SHOWN:
        done = {name for name, found in rows.items() if found}
        for item in (item for item in items if item.parameter == parameter and item.values.ndim == 3):
            for name, level, values in zip(item.variables, item.levels or (), item.values[0].T, strict=True):
                if name not in done:
                    rows.setdefault(name, {})[
                        str(name), parameter.replace("_", " ") if level is None else str(level)
                    ] = values
    flat = {key: values for found in rows.values() for key, values in found.items()}
    return pd.DataFrame(
        list(flat.values()), pd.MultiIndex.from_tuples(flat, names=[None, None]), fit.segments
    )
