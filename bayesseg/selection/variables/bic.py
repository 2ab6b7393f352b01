"""Model-based selection, after Raftery and Dean (2006). `docs/variable-selection.md` describes the steps.

Correlated noise would take over a model of all the columns. So each group of related columns must first
show segments by itself, against a continuum; the stepwise search then starts from those that do.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.progress import Progress
from bayesseg.base.wording import some
from bayesseg.selection.association import Association
from bayesseg.selection.variables.classes import Classes
from bayesseg.selection.variables.continuum import chained, one_trait
from bayesseg.selection.variables.regression import Regressions
from bayesseg.selection.variables.stepwise import Stepwise
from bayesseg.selection.variables.verdict import Findings, Verdict, repeating

# Groups of columns stay apart where the mean squared correlation between them is below these. Both are tried.
_APART = (0.002, 0.02)
# In log-likelihood: very strong evidence (Kass and Raftery 1995).
_DECISIVE = 5.0


class _Trial(NamedTuple):
    """A group's classes, and by how much they beat the better of one trait and a chain of regressions."""

    group: frozenset[int]
    classes: Classes
    evidence: float


def by_bic(association: Association, counts: Sequence[int], rng: np.random.Generator) -> Findings:
    if max(counts) < 2:
        raise DataError("Selection asks which columns tell segments apart, so k must reach 2 or more.")
    names, classes = association.candidates.names, None
    with Progress("Selecting variables") as progress:
        stepwise, groups = Stepwise(Regressions(association), counts, rng, progress), _groups(association)
        if winners := _winners(_trials(stepwise, groups)):
            classes = winners[0].classes
            if len(winners) > 1:
                classes = stepwise.start(j for trial in winners for j in trial.classes.chosen)
            classes = stepwise.run(classes, range(len(names)))
        verdicts = _verdicts(stepwise, classes, groups)
    notes = _no_segments(groups, names) if classes is None else _notes(winners, classes, names)
    return Findings(verdicts, tuple(notes), {"k": 1 if classes is None else classes.k})


def shows_segments(association: Association, counts: Sequence[int], rng: np.random.Generator) -> bool:
    """Whether some group of columns is decisively better explained by classes than by a continuum."""
    with Progress("Comparing models") as progress:
        trials = _trials(Stepwise(Regressions(association), counts, rng, progress), _groups(association))
        return any(trial.evidence > _DECISIVE for trial in trials)


def _groups(association: Association) -> list[frozenset[int]]:
    """Sets of columns that are related within and hardly at all to others: the widest, then parts of them."""
    from scipy.cluster.hierarchy import fcluster, linkage

    count = len(association.candidates)
    related = association.beyond_chance(count * (count - 1) // 2)
    if not len(linked := np.flatnonzero(related.any(axis=1))):
        return []
    excess = (association.chi_square - association.freedom) / np.sqrt(association.freedom)
    shared = (excess / association.answered)[np.ix_(linked, linked)].clip(-1, 1)
    tree = linkage(1 - shared[np.triu_indices(len(linked), 1)], "average")
    cuts = [fcluster(tree, 1 - apart, "distance") for apart in _APART]
    found = (linked[labels == label] for labels in cuts for label in np.flatnonzero(np.bincount(labels) > 1))
    return list(dict.fromkeys(frozenset(group.tolist()) for group in found))


def _trials(stepwise: Stepwise, groups: list[frozenset[int]]) -> Iterator[_Trial]:
    """The groups whose classes beat one trait."""
    settled: set[int] = set()
    for group in groups:
        if not group <= settled and (classes := stepwise.run(stepwise.start(group), group)):
            columns, regressions = sorted(classes.chosen), stepwise.regressions
            if (over_trait := classes.score - one_trait(regressions.association, columns)) > 0:
                yield (
                    trial := _Trial(
                        group, classes, min(over_trait, classes.score - chained(regressions, columns))
                    )
                )
                if trial.evidence > _DECISIVE and _is_one_whole(classes.chosen, groups):
                    settled |= group


def _is_one_whole(chosen: frozenset[int], groups: list[frozenset[int]]) -> bool:
    """Whether no more than one of the narrower groups has enough of the chosen columns to show classes."""
    return sum(len(group & chosen) > 2 for group in groups if not chosen <= group) < 2


def _winners(trials: Iterator[_Trial]) -> list[_Trial]:
    """The trial with the most evidence, and any on other columns whose evidence is decisive."""
    winners: list[_Trial] = []
    for trial in sorted(trials, key=lambda trial: -trial.evidence):
        if not winners or (
            trial.evidence > _DECISIVE and all(trial.group.isdisjoint(w.group) for w in winners)
        ):
            winners.append(trial)
    return winners


def _no_segments(groups: list[frozenset[int]], names: Sequence[Name]) -> Iterator[str]:
    if widest := max(groups, key=len, default=None):
        yield (
            f"Nothing was selected. {some(names[j] for j in sorted(widest))} go together, but a "
            "continuous trait explains that as well as segments do. To divide such a continuum, segment on them "
            "without selection."
        )
    else:
        yield "Nothing was selected: the columns are no more related than independent noise would be."


def _notes(winners: list[_Trial], classes: Classes, names: Sequence[Name]) -> Iterator[str]:
    if winners[0].evidence < 0:
        yield (
            "Correlations alone explain the selected variables as well as segments do. The segments may be "
            "slices of one continuous population; bayesseg.preview tells how reproducible they are."
        )
    for trial in winners[1:]:
        if own := sorted(trial.classes.chosen & classes.chosen):
            yield (
                f"{some(names[j] for j in own)} form segments that have little to do with those of the other "
                "selected variables. Consider two segmentations, as a single one has to cross them."
            )


def _verdicts(
    stepwise: Stepwise, classes: Classes | None, groups: list[frozenset[int]]
) -> dict[Name, Verdict]:
    association, names = stepwise.regressions.association, stepwise.candidates.names
    chosen, scores = frozenset[int](), dict.fromkeys(range(len(names)), 0.0)
    if classes is not None:
        chosen = classes.chosen
        scores = stepwise.inside(classes) | stepwise.outside(classes.membership, scores.keys() - chosen)
    companions = {j: group for group in groups if chosen.isdisjoint(group) for j in group}
    verdicts = {}
    for j, name in enumerate(names):
        rival = stepwise.rival(j, chosen)
        score = 2 * (scores[j] - stepwise.to_beat(j, chosen, classes.k if classes else 1))
        if j in chosen:
            verdicts[name] = Verdict("relevant", score, "differs between the segments")
        elif rival.regressors:
            verdicts[name] = repeating(association, j, rival.regressors[0], score)
        elif j in companions:
            nearest = names[max(sorted(companions[j]), key=association.correlation[j].__getitem__)]
            verdicts[name] = Verdict("masking", score, f"goes with {nearest!r}, but not with any segments")
        elif scores[j] > 0:
            verdicts[name] = Verdict(
                "masking", score, "is borderline: it differs little between the segments"
            )
        else:
            reason = "does not differ between the segments" if chosen else "shows no sign of segments"
            verdicts[name] = Verdict("masking", score, reason)
    return verdicts
