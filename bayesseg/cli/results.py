"""What `demo` and `segment` print and write."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesseg.cli.printing import show
from bayesseg.data.errors import DataError
from bayesseg.data.files import write
from bayesseg.latent_class.estimates import Estimates
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.segmentation.assignments import assignments
from bayesseg.segmentation.display import Summary

MEMBERSHIP, MODEL = "membership.csv", "model.nc"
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


def outputs(folder: Path) -> list[Path]:
    """The files that will be written. A folder that cannot be made is refused before the work is done."""
    folder = folder.expanduser()
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise DataError(f"--out names a folder, but {nearest} is a file. Choose another name.")
    return [folder / MEMBERSHIP, folder / MODEL]


def print_types(types: pd.DataFrame) -> None:
    rows = [("column", "type", "family", "reason"), *types.rename(index=str).itertuples()]
    widths = [min(max(len(row[i]) for row in rows), 40) for i in range(3)]
    show("\n".join("  ".join([*map(str.ljust, row, widths), row[3]]) for row in rows))


def print_fit(fit: LatentClassFit) -> None:
    if fit.inferred:
        print_types(fit.types)
    if (search := fit.search) is not None and len(search) > 1:
        summary = search.describe()
        others = [name for name in _CRITERIA if name != search.criterion]
        show(Summary(summary.heading, search.table.drop(columns=others, errors="ignore")))
    show(replace(fit.describe(), warnings=()), _estimates(fit).to_string(float_format="{:,.2f}".format))


def _estimates(fit: LatentClassFit) -> pd.DataFrame:
    """The estimates that say most about each segment, side by side."""
    items = Estimates.of(fit.mixture, fit.mode, fit.shares[None], fit.variable_order).items
    rows: dict[Any, dict[tuple[str, str], Any]] = {each.column: {} for each in fit.inferred}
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


def write_fit(fit: LatentClassFit, folder: Path) -> None:
    membership, model = outputs(folder)
    membership.parent.mkdir(parents=True, exist_ok=True)
    write(assignments(fit.membership), membership)
    fit.save(model, respondents=False)
    show(f"Wrote {membership} and {model}.")
