"""What `demo` and `segment` print."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesseg.base.shortening import shortened
from bayesseg.base.wording import some
from bayesseg.cli.printing import show
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.reporting.headlines import estimate_table, headline_rows
from bayesseg.reporting.reliability import Reliability, grade
from bayesseg.reporting.wording import answer_text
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
# In characters. A table of figures cuts longer names, so that its rows fit a terminal.
_LONGEST_NAME = 60
# The table of types gives names whole, to be typed as options, and pads them only this far.
_MOST_PADDING = 40


def print_types(types: pd.DataFrame) -> None:
    """The codebook with a line for each column."""
    headings = ["type", "family", "role", "reason"]
    _print_rows([("column", *headings), *types[headings].rename(index=str).itertuples()])


def print_questions(types: pd.DataFrame) -> None:
    """The codebook in brief: a line for each question of the basis, and one for each other role."""
    rows = [("role", "type", "base", "question")]
    basis = types[types.role == "basis"]
    for _, group in basis.groupby(
        basis.question.mask(basis.question == "", basis.index.map(repr)), sort=False
    ):
        first = group.iloc[0]
        text = f"{first.question}: {some(group.label, 3)}" if first.question else str(first.label)
        type = "/".join(group.type.unique()) + (f" x {len(group)}" if len(group) > 1 else "")
        rows.append(("basis", type, "" if pd.isna(first.base) else f"{first.base:,}", text))
    for role, group in types[types.role != "basis"].groupby("role", sort=False):
        rows.append(
            (str(role), "", "", some(group.question.mask(group.question == "", group.label).unique(), 8))
        )
    _print_rows(rows)


def _print_rows(rows: Sequence[Sequence[str]]) -> None:
    widths = [min(max(len(row[i]) for row in rows), _MOST_PADDING) for i in range(len(rows[0]) - 1)]
    show("\n".join("  ".join([*map(str.ljust, cells, widths), last]) for *cells, last in rows))


def print_fit(fit: Segmentation) -> None:
    if len(fit.types):
        print_questions(fit.types)
    search = fit.search
    if search is not None and len(search) > 1:
        # Replication decides where AIC3 does not level off, so the two are seen together.
        kept = "aic3" if search.criterion == "weakest_segment" else search.criterion
        others = [name for name in _CRITERIA if name != kept]
        show(Summary(summary_of(search).heading, search.table.drop(columns=others, errors="ignore")))
    show(_with_reliability(fit))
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


def _with_reliability(fit: Segmentation) -> Summary:
    """The fit's summary, with each segment's replication, and the expected accuracy."""
    summary = replace(summary_of(fit), warnings=())
    reliability = Reliability.of(fit)
    if summary.table is None or reliability.overlaps is None:
        return summary
    replication = [f"{overlap:.2f} {grade(overlap):6}" for overlap in reliability.overlaps]
    heading = "\n".join([summary.heading, " ".join(reliability.in_words())])
    return Summary(heading, summary.table.assign(replication=replication))


def _estimates(fit: LatentClassFit) -> pd.DataFrame:
    """The estimates that say most about each segment, side by side, in the order of the variables."""
    rows = headline_rows(fit, estimate_table(fit), utilities=True)
    # Each quantity has a row for every segment in turn.
    quantities = rows.iloc[:: fit.k]
    labels = [
        parameter.replace("_", " ") if pd.isna(level) else answer_text(level)
        for parameter, level in zip(quantities.parameter, quantities.level, strict=True)
    ]
    index = pd.MultiIndex.from_arrays([list(map(str, quantities.variable)), labels])
    table = pd.DataFrame(rows.estimate.to_numpy().reshape(-1, fit.k), index, fit.segments)
    place = {variable.name: position for position, variable in enumerate(fit.variables)}
    return table.iloc[
        np.argsort([place.get(name, len(place)) for name in quantities.variable], kind="stable")
    ]
