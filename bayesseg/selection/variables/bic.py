"""Model-based selection, after Raftery and Dean (2006). `docs/variable-selection.md` describes the steps.

Correlated noise would take over a model of all the columns. So each group of related columns must first
show segments by itself, against a continuum; the stepwise search then starts from those that do.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.progress import Progress
from bayesseg.base.wording import some
from bayesseg.selection.association import Association
from bayesseg.selection.variables.classes import SubsetFit
from bayesseg.selection.variables.continuum import chain_of_regressions, one_trait
from bayesseg.selection.variables.regression import Regressions
from bayesseg.selection.variables.stepwise import Stepwise
from bayesseg.selection.variables.verdict import ColumnVerdict, SelectionFindings, redundant

# Groups of columns stay apart where the mean squared correlation between them is below these. Both are tried.
# `benchmarks/selection.py` checks them on studies with correlated noise.
_APART = (0.002, 0.02)
# In log-likelihood: very strong evidence (Kass and Raftery 1995).
_DECISIVE = 5.0


class _GroupTrial(NamedTuple):
    """A group's classes, and by how much they beat the better of one trait and a chain of regressions."""

    group: frozenset[int]
    fit: SubsetFit
    evidence: float


def by_bic(
    association: Association, segment_counts: Sequence[int], rng: np.random.Generator
) -> SelectionFindings:
    """Keep the columns that need class-specific parameters."""
    if max(segment_counts) < 2:
        raise DataError("Selection asks which columns tell segments apart, so k must reach 2 or more.")
    names = association.candidates.names
    groups = _related_groups(association)
    with Progress("Selecting variables") as progress:
        stepwise = Stepwise(Regressions(association), segment_counts, rng, progress)
        winners = _winners(_trials(stepwise, groups))
        fit = _final_fit(stepwise, winners)
        verdicts = _verdicts(stepwise, fit, groups)
    if fit is None:
        return SelectionFindings(verdicts, (_nothing_selected(groups, names),), k=1)
    return SelectionFindings(verdicts, tuple(_cautions(winners, fit, names)), k=fit.k)


def shows_segments(association: Association, segment_counts: Sequence[int], rng: np.random.Generator) -> bool:
    """Whether some group of columns is decisively better explained by classes than by a continuum."""
    with Progress("Comparing models") as progress:
        stepwise = Stepwise(Regressions(association), segment_counts, rng, progress)
        return any(trial.evidence > _DECISIVE for trial in _trials(stepwise, _related_groups(association)))


def _related_groups(association: Association) -> list[frozenset[int]]:
    """Sets of columns that are related within and hardly at all to others: the widest, then parts of them."""
    from scipy.cluster.hierarchy import fcluster, linkage

    n_columns = len(association.candidates)
    n_pairs = n_columns * (n_columns - 1) // 2
    linked = np.flatnonzero(association.significant(n_pairs).any(axis=1))
    if not len(linked):
        return []
    # For two ordered columns, this is their squared correlation less what chance gives.
    df = association.degrees_of_freedom
    similarity = (association.chi_square - df) / np.sqrt(df) / association.answered
    distances = 1 - similarity[np.ix_(linked, linked)].clip(-1, 1)
    tree = linkage(distances[np.triu_indices(len(linked), 1)], "average")
    groups = []
    for apart in _APART:
        labels = fcluster(tree, 1 - apart, "distance")
        for label in np.flatnonzero(np.bincount(labels) > 1):
            groups.append(frozenset(linked[labels == label].tolist()))
    return list(dict.fromkeys(groups))


def _trials(stepwise: Stepwise, groups: list[frozenset[int]]) -> Iterator[_GroupTrial]:
    """Select within each group, and yield those whose classes beat one trait."""
    regressions = stepwise.regressions
    settled: set[int] = set()
    for group in groups:
        if group <= settled:
            continue
        fit = stepwise.run(stepwise.start(group), group)
        if fit is None:
            continue
        columns = sorted(fit.chosen)
        over_trait = fit.score - one_trait(regressions.association, columns)
        if over_trait <= 0:
            continue
        evidence = min(over_trait, fit.score - chain_of_regressions(regressions, columns))
        yield _GroupTrial(group, fit, evidence)
        if evidence > _DECISIVE and _is_one_whole(fit.chosen, groups):
            settled |= group


def _is_one_whole(chosen: frozenset[int], groups: list[frozenset[int]]) -> bool:
    """Whether no more than one of the narrower groups has the three chosen columns that it takes to show classes."""
    narrower = [group for group in groups if not chosen <= group]
    return len([group for group in narrower if len(group & chosen) >= 3]) <= 1


def _winners(trials: Iterable[_GroupTrial]) -> list[_GroupTrial]:
    """The trial with the most evidence, and any on other columns whose evidence is decisive."""
    ranked = sorted(trials, key=lambda trial: -trial.evidence)
    winners = ranked[:1]
    for trial in ranked[1:]:
        if trial.evidence > _DECISIVE and all(trial.group.isdisjoint(winner.group) for winner in winners):
            winners.append(trial)
    return winners


def _final_fit(stepwise: Stepwise, winners: list[_GroupTrial]) -> SubsetFit | None:
    """Select again from the winners' columns, with every column as a candidate."""
    if not winners:
        return None
    fit = winners[0].fit
    if len(winners) > 1:
        fit = stepwise.start(j for trial in winners for j in trial.fit.chosen)
    return stepwise.run(fit, range(len(stepwise.candidates)))


def _nothing_selected(groups: list[frozenset[int]], names: Sequence[Name]) -> Notice:
    if not groups:
        text = "Nothing was selected: the columns are no more related than independent noise would be."
        return Notice("nothing_selected", text)
    widest = max(groups, key=len)
    related = [names[j] for j in sorted(widest)]
    return Notice(
        "nothing_selected",
        f"Nothing was selected. {some(related)} go together, but a continuous trait explains that as well as "
        "segments do. To divide such a continuum, segment on them without selection.",
        columns=related,
    )


def _cautions(winners: list[_GroupTrial], fit: SubsetFit, names: Sequence[Name]) -> Iterator[Notice]:
    if winners[0].evidence < 0:
        yield Notice(
            "selected_may_be_continuum",
            "Correlations alone explain the selected variables as well as segments do. The segments may be "
            "slices of one continuous population; bayesseg.preview tells how reproducible they are.",
        )
    for trial in winners[1:]:
        if separate := [names[j] for j in sorted(trial.fit.chosen & fit.chosen)]:
            yield Notice(
                "two_segmentations",
                f"{some(separate)} form segments that have little to do with those of the other selected "
                "variables. Consider two segmentations, as a single one has to cross them.",
                columns=separate,
            )


def _verdicts(
    stepwise: Stepwise, fit: SubsetFit | None, groups: list[frozenset[int]]
) -> dict[Name, ColumnVerdict]:
    association = stepwise.regressions.association
    names = stepwise.candidates.names
    chosen = frozenset[int]() if fit is None else fit.chosen
    k = 1 if fit is None else fit.k
    scores = dict.fromkeys(range(len(names)), 0.0)
    if fit is not None:
        scores = stepwise.scores_of_chosen(fit) | stepwise.scores_of_others(
            fit.membership, scores.keys() - chosen
        )
    unused_group_of = {j: group for group in groups if chosen.isdisjoint(group) for j in group}

    verdicts = {}
    for j, name in enumerate(names):
        fall_in_bic = 2 * (scores[j] - stepwise.score_to_beat(j, chosen, k))
        regressors = stepwise.rival(j, chosen).regressors
        if j in chosen:
            verdicts[name] = ColumnVerdict("relevant", fall_in_bic, "differs between the segments")
            continue
        if regressors:
            verdicts[name] = redundant(association, j, regressors[0], fall_in_bic)
            continue
        if j in unused_group_of:
            nearest = max(sorted(unused_group_of[j]), key=association.correlation[j].__getitem__)
            reason = f"goes with {names[nearest]!r}, but not with any segments"
        elif scores[j] > 0:
            reason = "is borderline: it differs little between the segments"
        elif chosen:
            reason = "does not differ between the segments"
        else:
            reason = "shows no sign of segments"
        verdicts[name] = ColumnVerdict("masking", fall_in_bic, reason)
    return verdicts
