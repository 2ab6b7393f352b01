"""What `demo` and `segment` print."""

from dataclasses import replace

import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.shortening import shortened
from bayesseg.cli.printing import show
from bayesseg.latent_class.fit import LatentClassFit, fitted_mixture
from bayesseg.results.display import Displayed, Summary, summary_of
from bayesseg.results.segmentation import Segmentation

# Of these columns of a search's table, only the one that chose k is printed.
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
# In characters. A table of figures cuts longer names, so that its rows fit a terminal.
_LONGEST_NAME = 60
# The table of types gives names whole, to be typed as options, and pads them only this far.
_MOST_PADDING = 40


def print_types(types: pd.DataFrame) -> None:
    rows = [("column", "type", "family", "reason"), *types.rename(index=str).itertuples()]
    widths = [min(max(len(row[i]) for row in rows), _MOST_PADDING) for i in range(3)]
    lines = ["  ".join([*map(str.ljust, cells, widths), reason]) for *cells, reason in rows]
    show("\n".join(lines))


def print_fit(fit: Segmentation) -> None:
    if len(fit.types):
        print_types(fit.types)
    search = fit.search
    if search is not None and len(search) > 1:
        others = [name for name in _CRITERIA if name != search.criterion]
        show(Summary(summary_of(search).heading, search.table.drop(columns=others, errors="ignore")))
    print_result(fit)
    if isinstance(fit, LatentClassFit):
        print_table(_estimates(fit))
        return
    # Imported only here, so that a latent-class run does not wait for it.
    from bayesseg.clustering.fit import DistanceFit

    if isinstance(fit, DistanceFit):
        print_table(fit.centroids.T)


def print_result(result: Displayed) -> None:
    """Its summary, without the warnings, which come last."""
    show(replace(summary_of(result), warnings=()))


def print_table(table: pd.DataFrame) -> None:
    """Figures by variable, or by variable and level, with long names cut short."""
    for level in range(table.index.nlevels):
        names = [name for name in table.index.unique(level) if isinstance(name, str)]
        short = dict(zip(names, shortened(names, _LONGEST_NAME), strict=True))
        table = table.rename(index=short, level=level)
    show(table.to_string(float_format="{:,.2f}".format))


def _estimates(fit: LatentClassFit) -> pd.DataFrame:
    """The estimates that say most about each segment, side by side, in the order of the variables."""
    by_segment = [item for item in fitted_mixture(fit).estimates().items if item.values.ndim == 3]
    estimates = {item.parameter: item for item in by_segment}
    rows: dict[Name, dict[tuple[str, str], Array]] = {variable.name: {} for variable in fit.variables}
    for estimate in (estimates[parameter] for parameter in _SHOWN if parameter in estimates):
        done = {name for name in rows if rows[name]}
        entries = zip(estimate.variables, estimate.levels or (), estimate.values[0].T, strict=True)
        for name, level, values in entries:
            if name not in done:
                label = estimate.parameter.replace("_", " ") if level is None else str(level)
                rows.setdefault(name, {})[str(name), label] = values
    flat = {key: values for of_variable in rows.values() for key, values in of_variable.items()}
    index = pd.MultiIndex.from_tuples(flat, names=[None, None])
    return pd.DataFrame(list(flat.values()), index, fit.segments)
