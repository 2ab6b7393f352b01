"""From the core of columns that the stepwise search found, to each column's role.

The search assumes local independence, which real questions on one topic do not have. Its core shows where
the segments are, but is too narrow to segment on. So a column is dropped only on evidence against it: it is
masking if nothing links it to the core, and redundant if it nearly duplicates other columns.
"""

from collections.abc import Collection

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.selection.association import Association
from bayesseg.selection.variables.classes import SubsetFit
from bayesseg.selection.variables.duplicates import find_duplicates, noisy_copies
from bayesseg.selection.variables.stepwise import Stepwise
from bayesseg.selection.variables.verdict import ColumnVerdict, redundant

# One false link lets a whole block of correlated noise in, so links are tested more strictly than usual.
_LINK_ALPHA = 0.01
# Cohen's (1988) small correlation. In a large sample a smaller one is significant, and still of no use.
_WEAKEST_LINK = 0.1
# A pair of columns may only overlap in wording. It takes three to show a trait.
_SMALLEST_BATTERY = 3


def roles_around_core(stepwise: Stepwise, fit: SubsetFit) -> dict[Name, ColumnVerdict]:
    """Keep the core and whatever is linked to it, directly or through other columns, less the duplicates."""
    association = stepwise.regressions.association
    core = fit.chosen
    everything = range(len(association.candidates))
    scores = stepwise.scores_of_chosen(fit) | stepwise.scores_of_others(
        fit.membership, set(everything) - core
    )
    links = _links(association)
    battery = _components(links)
    linked = np.flatnonzero(np.isin(battery, battery[list(core)])).tolist()

    ranked = sorted(linked, key=lambda j: (j not in core, -scores[j]))
    # Well-separated segments make columns correlate highly. Those that they explain best are no duplicates.
    distinct = [j for j in core if scores[j] > stepwise.score_to_beat(j, frozenset(linked), fit.k)]
    duplicates = find_duplicates(association, ranked, stepwise.max_correlation, distinct)
    kept = set(linked) - duplicates.keys()
    duplicates |= noisy_copies(stepwise.regressions, kept, kept & core, stepwise.max_correlation)
    kept -= duplicates.keys()

    verdicts = {}
    for j, name in enumerate(association.candidates.names):
        fall_in_bic = 2 * scores[j]
        if j in duplicates:
            verdicts[name] = redundant(association, duplicates[j], fall_in_bic)
        elif j in kept and (j in core or scores[j] > 0):
            verdicts[name] = ColumnVerdict("relevant", fall_in_bic, "differs between the segments")
        elif j in kept:
            reason = f"goes with {_nearest(association, j, kept)!r}, which is selected"
            verdicts[name] = ColumnVerdict("relevant", fall_in_bic, reason)
        else:
            verdicts[name] = ColumnVerdict(
                "masking", fall_in_bic, _why_masking(association, j, links, scores[j])
            )
    return verdicts


def roles_without_core(association: Association, max_correlation: float) -> dict[Name, ColumnVerdict]:
    """Where no segments stand out there are none to mask. Keep each battery of linked columns, less the duplicates."""
    links = _links(association)
    linked = np.flatnonzero(links.any(axis=1)).tolist()
    # Of two copies, the original is the one that shares more with the other columns.
    shared = (association.correlation**2).sum(axis=1)
    ranked = sorted(linked, key=lambda j: -shared[j])
    duplicates = find_duplicates(association, ranked, max_correlation)

    # A duplicate is linked to its original in any data, so it makes no battery.
    links[list(duplicates)] = False
    links[:, list(duplicates)] = False
    battery = _components(links)
    kept = np.flatnonzero(np.bincount(battery)[battery] >= _SMALLEST_BATTERY).tolist()

    verdicts = {}
    for j, name in enumerate(association.candidates.names):
        if j in duplicates:
            verdicts[name] = redundant(association, duplicates[j], 0.0)
        elif j in kept:
            reason = f"goes with {_nearest(association, j, kept)!r}, which is selected"
            verdicts[name] = ColumnVerdict("relevant", 0.0, reason)
        else:
            verdicts[name] = ColumnVerdict("masking", 0.0, "shows no sign of segments")
    return verdicts


def _links(association: Association) -> Array:
    """Which pairs of columns are related beyond chance, and more than negligibly. Shape (columns, columns)."""
    n_columns = len(association.candidates)
    significant = association.significant(n_columns * (n_columns - 1) // 2, _LINK_ALPHA)
    return significant & (association.correlation >= _WEAKEST_LINK)


def _components(links: Array) -> Array:
    """A number for each column, which it shares with all that it is linked to, directly or through others."""
    from scipy.sparse.csgraph import connected_components

    _, labels = connected_components(links, directed=False)
    return labels


def _nearest(association: Association, j: int, others: Collection[int]) -> Name:
    nearest = max(sorted(others), key=association.correlation[j].__getitem__)
    return association.candidates.names[nearest]


def _why_masking(association: Association, j: int, links: Array, score: float) -> str:
    if companions := np.flatnonzero(links[j]).tolist():
        return f"goes with {_nearest(association, j, companions)!r}, but with no selected column"
    if score > 0:
        return "is borderline: it differs little between the segments"
    return "does not differ between the segments"
