"""Choosing the number of segments."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bayesseg.data.errors import DataError, some
from bayesseg.data.progress import Progress
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.latent_class.fitting import Options, fit_problem
from bayesseg.latent_class.problem import Problem
from bayesseg.segmentation.search import Search

_CRITERIA = ("bic", "aic", "aic3", "caic", "sabic", "icl")
_COLUMNS = (
    *("log_likelihood", "n_parameters", *_CRITERIA),
    *("entropy", "classification_error", "smallest_segment", "best_found", "starts"),
)
# On the scale of BIC, a difference below this is not strong evidence (Kass and Raftery 1995).
_CLOSE = 6
_USEFUL_SHARE = 0.03


def search_problem(
    problem: Problem, counts: list[int], options: Options, criterion: str, min_size: float
) -> Search[LatentClassFit]:
    if criterion not in _CRITERIA:
        raise DataError(f"criterion must be one of {some(_CRITERIA, 10)}, not {criterion!r}.")
    if not (isinstance(min_size, int | float) and 0 <= min_size < 1):
        raise DataError(f"min_size is a share of the respondents, such as 0.05, not {min_size!r}.")
    feasible = [k for k in counts if k <= problem.answer_patterns] or counts[:1]
    fits = {}
    with Progress("Searching", sum(feasible)) as progress:
        for k in feasible:
            progress.advance(0, f"Fitting {k} segments")
            fits[k] = fit_problem(problem, k, options)
            progress.advance(k)
    columns = list(_COLUMNS)
    if problem.sample.is_weighted:
        columns.insert(1, "unweighted_log_likelihood")
    table = pd.DataFrame({name: [getattr(fit, name) for fit in fits.values()] for name in columns})
    table.index = pd.Index(feasible, name="k")
    eligible = table.loc[_eligible(fits, min_size)]
    best = int(eligible[criterion].idxmin())
    shortlist = _shortlist(eligible, criterion, best)
    notes = list(_notes(fits, table[criterion], best, counts, shortlist))
    fits[best] = replace(fits[best], warnings=(*fits[best].warnings, *notes))
    return Search(fits, table, criterion, best, shortlist, fits[best].warnings)


def _eligible(fits: dict[int, LatentClassFit], min_size: float) -> list[int]:
    if not (identified := [k for k, fit in fits.items() if fit.identified]):
        raise DataError(
            f"Even k = {min(fits)} has more parameters than these answers can identify. "
            "Search from k = 1, or use more questions or respondents."
        )
    if not (large := [k for k in identified if fits[k].smallest_segment >= min_size]):
        raise DataError(
            f"Every solution has a segment below min_size = {min_size}. Lower it, or try a smaller k."
        )
    return [k for k in large if not fits[k].mixture.collapsed(fits[k].mode)[0]] or large


def _shortlist(table: pd.DataFrame, criterion: str, best: int) -> list[int]:
    """The best k, those nearly as good, and the smaller ones that already bring most of its gain."""
    values = table[criterion]
    candidates = set(values.index[values < values[best] + _CLOSE])
    if best > values.index[0]:
        gained = (values.iloc[0] - values.loc[:best]) / (values.iloc[0] - values[best])
        candidates |= {(gained >= share).idxmax() for share in (0.75, 0.9)}
    return sorted({best, *(int(k) for k in candidates if table.smallest_segment[k] >= _USEFUL_SHARE)})


def _notes(
    fits: dict[int, LatentClassFit], values: pd.Series, best: int, asked: list[int], shortlist: list[int]
) -> Iterator[str]:
    top, name = max(fits), str(values.name).upper()
    if top < asked[-1]:
        yield f"The search stopped at k = {top}: the data has too few distinct answer patterns for more."
    elif best == top and len(fits) > 1:
        yield (
            f"{name} is still falling at k = {top}, the largest tried, so that is only the top of the range. This is "
            f"usual for real data, above all for choices. Compare the shortlist, k = {some(shortlist, 10)}, by "
            "how useful their segments are."
        )
    if unidentified := [k for k, fit in fits.items() if not fit.identified]:
        yield f"Not considered, with more parameters than the answers can identify: k = {some(unidentified, 20)}."
    if spiked := [k for k, fit in fits.items() if k != best and fit.mixture.collapsed(fit.mode)[0]]:
        yield f"Not considered, with a segment that has shrunk onto a few values: k = {some(spiked, 20)}."
