"""Columns that nearly duplicate others: copies, recodes such as a top box, and totals.

Real questions on one topic correlate, and each still says something of its own. A column is redundant
only if other columns all but give its answers.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bayesseg.selection.association import Association
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.variables.regression import Regressions

# The correlation from which one column is a copy of another. In the real batteries of
# `benchmarks/selection_real.py`, two questions correlate at up to 0.77.
NEAR_DUPLICATE = 0.8
# A column that has nothing of its own is a copy from this much below the limit: by default, where its original
# gives half of its variance. `benchmarks/selection.py` has such copies.
_ALLOWANCE = 0.1
# In log-likelihood: strong evidence (Kass and Raftery 1995).
_STRONG = 3.0
# Among fewer respondents, even a partial correlation of 0.25 would not give that evidence.
_FEWEST_TO_TELL = 200
# A recode or a total is worked out from other columns, and falls short of 1 only because numbers are banded.
_DERIVED = 0.95
# To save time, only pairs that correlate this much are looked at. A rare top box hardly does with its rating.
_WORTH_A_LOOK = 0.1
# An original must have been answered by this share of those who answered its copy, or the copy tells more.
_OVERLAP = 0.5
# A total's parts together leave at most this share of the variance that the best of them leaves alone.
# Several parallel measures of one thing never leave less than half.
_LEFT_BY_PARTS = 1 / 3
# A total's parts are sought among this many columns, those that it correlates with most.
_MOST_PARTS = 50


class Duplicate(NamedTuple):
    """The column that gives most of a redundant one's answers, and the reason in words."""

    original: int
    reason: str


def find_duplicates(
    association: Association, ranked: Sequence[int], max_correlation: float, distinct: Collection[int] = ()
) -> dict[int, Duplicate]:
    """Those of the `ranked` columns that others of them nearly duplicate.

    Recodes and totals give way to the columns that they come from, and a copy to a column that is ranked
    before it. The `distinct` columns are known to be neither totals nor copies, however they correlate.
    """
    derived_from = max(_DERIVED, max_correlation)
    duplicates = _recodes(association, ranked, derived_from)
    duplicates |= _totals(association, [j for j in ranked if j not in duplicates], derived_from, distinct)
    duplicates |= _copies(association, [j for j in ranked if j not in duplicates], max_correlation, distinct)
    return duplicates


def noisy_copies(
    regressions: Regressions, columns: Collection[int], originals: Collection[int], max_correlation: float
) -> dict[int, Duplicate]:
    """Those of the `columns` that are one of the `originals` plus noise, and correlate with it nearly to the limit.

    Given its original, no other column helps to predict such a copy. A real question that overlaps with
    another has links of its own.
    """
    association = regressions.association
    copies = {}
    for j in sorted(set(columns) - set(originals)):
        original, ratio = _best_predictor(association, j, sorted(originals))
        if ratio < max_correlation - _ALLOWANCE or association.answered[j, original] < _FEWEST_TO_TELL:
            continue
        if regressions.best(j, columns).score < regressions.best(j, [original]).score + _STRONG:
            name = association.candidates.names[original]
            copies[j] = Duplicate(original, f"repeats {name!r} (r = {ratio:.2f}), and adds only noise")
    return copies


def correlation_ratio(association: Association, j: int, predictor: int) -> float:
    """How well the predictor's levels give column j: ``η = √(SS_between / SS_total)``, over j's features.

    It is taken over those who answered both, and adjusted for the number of levels as R² is. For a linear
    relation it is the correlation, and for any recode of the predictor it is 1.
    """
    candidates = association.candidates
    table = candidates.cross_table(predictor, j)
    table = table[table.any(axis=1)]
    n = table.sum()
    if n <= len(table) or np.count_nonzero(table.any(axis=0)) < 2:
        return 0.0
    scores = candidates.contrasts[j].T  # Shape (levels of j, features).
    centred = scores - table.sum(axis=0) @ scores / n
    total = (table @ centred**2).sum()
    between = ((table @ centred) ** 2 / table.sum(axis=1, keepdims=True)).sum()
    unexplained = (1 - between / total) * (n - 1) / (n - len(table))
    # Rounded, so that an exact copy reaches 1.
    return float(np.sqrt(np.clip(1 - unexplained, 0, 1)).round(9))


def _recodes(association: Association, columns: Sequence[int], least: float) -> dict[int, Duplicate]:
    """Columns that follow from one with more levels."""
    candidates = association.candidates
    n_levels = [len(counts) for counts in candidates.counts]
    recodes = {}
    kept: list[int] = []
    # From the finest down, so that an original is never a recode itself.
    for j in sorted(columns, key=lambda j: -n_levels[j]):
        original, ratio = _best_predictor(association, j, [i for i in kept if n_levels[i] > n_levels[j]])
        if ratio >= least:
            recodes[j] = Duplicate(original, f"is a recode of {candidates.names[original]!r}")
        else:
            kept.append(j)
    return recodes


def _totals(
    association: Association, columns: Sequence[int], least: float, distinct: Collection[int]
) -> dict[int, Duplicate]:
    """Columns that are nearly a weighted sum of others.

    A total and its parts all predict each other. The total is predicted best, so it goes first, and that
    clears its parts.
    """
    correlation = association.correlation
    remaining = list(columns)
    # A total's squared correlations with its parts add up to about 1 or more. This screen saves time.
    suspects = [j for j in columns if j not in distinct and (correlation[j, remaining] ** 2).sum() > 0.5]
    totals: dict[int, Duplicate] = {}
    while True:
        multiple = {j: _multiple_correlation(association, j, remaining) for j in suspects}
        left_by_best_part = {j: 1 - correlation[j, remaining].max() ** 2 for j in suspects}
        suspects = [
            j for j, r in multiple.items() if r >= least and 1 - r**2 < _LEFT_BY_PARTS * left_by_best_part[j]
        ]
        if not suspects:
            return totals
        total = max(suspects, key=multiple.__getitem__)
        suspects.remove(total)
        remaining.remove(total)
        part = remaining[correlation[total, remaining].argmax()]
        name = association.candidates.names[part]
        totals[total] = Duplicate(part, f"follows from {name!r} and others (R = {multiple[total]:.2f})")


def _copies(
    association: Association, ranked: Sequence[int], least: float, distinct: Collection[int]
) -> dict[int, Duplicate]:
    copies = {}
    kept: list[int] = []
    for j in ranked:
        original, ratio = _best_predictor(association, j, [] if j in distinct else kept)
        if ratio >= least:
            name = association.candidates.names[original]
            copies[j] = Duplicate(original, f"repeats {name!r} (r = {ratio:.2f})")
        else:
            kept.append(j)
    return copies


def _best_predictor(association: Association, j: int, others: Sequence[int]) -> tuple[int, float]:
    """The one of `others` that gives column j best, and how well as a correlation; 0 if there is none."""
    overlaps = association.answered[j] >= _OVERLAP * association.answered[j, j]
    worth_a_look = overlaps & (association.correlation[j] >= _WORTH_A_LOOK)
    ratios = {
        i: max(correlation_ratio(association, j, i), _correlation_as_listed(association.candidates, j, i))
        for i in others
        if worth_a_look[i]
    }
    return max(ratios.items(), key=lambda entry: entry[1], default=(j, 0.0))


def _correlation_as_listed(candidates: Candidates, j: int, other: int) -> float:
    """For a nominal column with the same levels as the other: their correlation in the order listed; or else 0.

    A rating in bare numbers may have been read as nominal. Its copy then misses by a point often, and by more
    seldom, which the correlation ratio of unordered levels gives no credit for.
    """
    if candidates.ordered[j] or candidates.labels[j] != candidates.labels[other]:
        return 0.0
    values = candidates.values[[j, other]]
    values = values[:, ~np.isnan(values).any(axis=0)]
    if not np.ptp(values, axis=1).all():
        return 0.0
    return abs(float(np.corrcoef(values)[0, 1]))


def _multiple_correlation(association: Association, j: int, columns: Sequence[int]) -> float:
    """Column j's adjusted multiple correlation with the other `columns`, over those who answered it.

    A gap in a predictor counts as an average answer. A ridge of 1 keeps exact sums solvable.
    """
    candidates = association.candidates
    by_correlation = sorted(set(columns) - {j}, key=lambda i: (-association.correlation[j, i], i))
    answered = np.flatnonzero(candidates.codes[j] >= 0)
    terms = [candidates.features(i, candidates.codes[i, answered]) for i in by_correlation[:_MOST_PARTS]]
    design = np.vstack([np.ones(len(answered)), *terms])  # Shape (terms, respondents).
    residual_df = len(answered) - len(design)
    # With about as many predictors as respondents, anything can be predicted.
    if residual_df < len(design):
        return 0.0
    outcome = candidates.features(j)[:, answered]
    products = design @ outcome.T
    explained = np.vdot(products, np.linalg.solve(design @ design.T + np.eye(len(design)), products))
    unexplained = (1 - explained / np.vdot(outcome, outcome)) * (len(answered) - 1) / residual_df
    return float(np.sqrt(max(1 - unexplained, 0)))
