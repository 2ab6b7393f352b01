"""Choosing the number of segments."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.base.progress import Progress
from bayesseg.base.wording import some
from bayesseg.inference.criteria import CRITERIA, information_criterion
from bayesseg.latent_class.estimation import fit_problem
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.latent_class.held_out import HeldOut
from bayesseg.latent_class.options import Options, require_prior
from bayesseg.latent_class.problem import Problem
from bayesseg.results.search import Search

_COLUMNS = (
    *("log_likelihood", "n_parameters", *CRITERIA),
    *("entropy", "classification_error", "smallest_segment", "best_found", "starts"),
)
# On the scale of BIC, a difference below this is not strong evidence (Kass and Raftery 1995).
_CLOSE = 6
# What further starts might add to the best log-likelihood of the first round.
_WITHIN_REACH = 15
_USEFUL_SHARE = 0.03


def search_problem(
    problem: Problem, counts: list[int], options: Options, criterion: str, min_size: float
) -> Search[LatentClassFit]:
    if criterion not in (known := (*CRITERIA, "loo", "cv")):
        raise DataError(f"criterion must be one of {some(known, 10)}, not {criterion!r}.")
    if criterion == "loo":
        require_prior(problem.model.prior_strength)
    if not (isinstance(min_size, int | float) and 0 <= min_size < 1):
        raise DataError(f"min_size is a share of the respondents, such as 0.05, not {min_size!r}.")
    feasible = [k for k in counts if k <= problem.answer_patterns] or counts[:1]
    fits: dict[int, LatentClassFit] = {}
    held_out = None if criterion in CRITERIA else HeldOut(problem, criterion, options)
    with Progress("Searching", sum(feasible)) as progress:
        for k in feasible:
            progress.advance(0, f"Fitting {k} segments")
            fits[k] = fit_problem(problem, k, options, _futile_below(problem, k, fits, criterion))
            if held_out is not None:
                held_out.add(fits[k])
            progress.advance(k)
    columns = list(_COLUMNS)
    if problem.sample.is_weighted:
        columns.insert(1, "unweighted_log_likelihood")
    table = pd.DataFrame({name: [getattr(fit, name) for fit in fits.values()] for name in columns})
    table.index = pd.Index(feasible, name="k")
    eligible = _eligible(fits, min_size)
    if held_out is None:
        loss = table.loc[eligible, criterion]
        best, close, notes = int(loss.idxmin()), loss.index[loss < loss.min() + _CLOSE], []
    else:
        table = table.join(held_out.table(eligible))
        loss, close = -table.loc[eligible, criterion], held_out.as_good(eligible)
        best = min(close)
        close, notes = [best, loss.idxmin()], held_out.notes(best)
    shortlist = _shortlist(loss, best, close, table.smallest_segment)
    notes += _notes(fits, criterion, best, counts, shortlist)
    fits[best] = replace(fits[best], warnings=(*fits[best].warnings, *notes))
    return Search(fits, table, criterion, best, shortlist, fits[best].warnings)


def _futile_below(problem: Problem, k: int, fits: dict[int, LatentClassFit], criterion: str) -> float:
    """The log-likelihood from which further starts could not bring k near the best so far."""
    if not fits or criterion not in CRITERIA:
        return -math.inf
    best = min(getattr(fit, criterion) for fit in fits.values())
    penalty = information_criterion(criterion, 0.0, problem.mixture(k).n_parameters, problem.sample.n)
    return (penalty - best) / 2 - _WITHIN_REACH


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
    return [k for k in large if not _has_spike(fits[k])] or large


def _has_spike(fit: LatentClassFit) -> bool:
    return bool(fit.solution.mixture.collapsed(fit.solution.mode)[0])


def _shortlist(loss: pd.Series, best: int, close: Iterable[int], smallest: pd.Series) -> list[int]:
    """The best k, those `close` to it, and the smaller ones that already bring most of its gain."""
    candidates = set(close)
    if loss[best] < loss.iloc[0]:
        gained = (loss.iloc[0] - loss.loc[:best]) / (loss.iloc[0] - loss[best])
        candidates |= {(gained >= share).idxmax() for share in (0.75, 0.9)}
    return sorted({best, *(int(k) for k in candidates if smallest[k] >= _USEFUL_SHARE)})


def _notes(
    fits: dict[int, LatentClassFit], criterion: str, best: int, asked: list[int], shortlist: list[int]
) -> Iterator[str]:
    top, trend = max(fits), "falling" if criterion in CRITERIA else "improving"
    if top < asked[-1]:
        yield f"The search stopped at k = {top}: the data has too few distinct answer patterns for more."
    elif best == top and len(fits) > 1:
        yield (
            f"{criterion.upper()} is still {trend} at k = {top}, the largest tried, so that is only the top "
            "of the range. This is usual for real data, above all for choices. Compare the shortlist, "
            f"k = {some(shortlist, 10)}, by how useful their segments are."
        )
    if unidentified := [k for k, fit in fits.items() if not fit.identified]:
        yield f"Not considered, with more parameters than the answers can identify: k = {some(unidentified, 20)}."
    if spiked := [k for k, fit in fits.items() if k != best and _has_spike(fit)]:
        yield f"Not considered, with a segment that has shrunk onto a few values: k = {some(spiked, 20)}."
