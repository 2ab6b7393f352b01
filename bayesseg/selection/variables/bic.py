"""Model-based selection, after Raftery and Dean (2006). `docs/variable-selection.md` describes the steps.

Correlated noise would take over a model of all the columns. So each group of related columns must first
show segments by itself, against a continuum; the stepwise search then starts from those that do.
It ends at a core of columns, from which `roles.py` decides what to keep.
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
from bayesseg.selection.variables.options import SelectionOptions
from bayesseg.selection.variables.regression import Regressions
from bayesseg.selection.variables.roles import roles_around_core, roles_without_core
from bayesseg.selection.variables.stepwise import Stepwise
from bayesseg.selection.variables.verdict import SelectionFindings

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
    association: Association, options: SelectionOptions, rng: np.random.Generator
) -> SelectionFindings:
    """Keep the columns that need class-specific parameters, and those that go with them."""
    if max(options.segment_counts) < 2:
        raise DataError("Selection asks which columns tell segments apart, so k must reach 2 or more.")
    with Progress("Selecting variables") as progress:
        stepwise = Stepwise(
            Regressions(association), options.segment_counts, rng, progress, options.max_correlation
        )
        winners = _winners(_trials(stepwise, _related_groups(association)))
        fit = _final_fit(stepwise, winners)
    if fit is None:
        verdicts = roles_without_core(association, options.max_correlation)
        selected = [name for name, verdict in verdicts.items() if verdict.role == "relevant"]
        return SelectionFindings(verdicts, (_no_segments(selected),), k=1)
    verdicts = roles_around_core(stepwise, fit)
    return SelectionFindings(verdicts, tuple(_cautions(winners, fit, association.candidates.names)), k=fit.k)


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


def _no_segments(selected: Sequence[Name]) -> Notice:
    if not selected:
        text = "Nothing was selected: no three columns go together more than independent noise would."
        return Notice("nothing_selected", text)
    return Notice(
        "selected_is_continuum",
        f"No distinct segments stand out. {some(selected)} go together and were kept, but a continuous trait "
        "explains that as well as segments do. Any segments on them are slices of one population; "
        "bayesseg.preview tells how reproducible they are.",
        columns=selected,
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
