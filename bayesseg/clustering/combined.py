"""The consensus of results that the user brings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, distinct_rows
from bayesseg.base.errors import DataError
from bayesseg.base.options import whole_number
from bayesseg.clustering.aligned import aligned_labels, rows_in
from bayesseg.clustering.consensus import Consensus, agreement
from bayesseg.clustering.variables import exact_weights
from bayesseg.data.study import Study
from bayesseg.results.display import Summary
from bayesseg.results.scorer import score_study
from bayesseg.results.segmentation import Segmentation, respondents_of, without_respondents


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CombinedFit(Segmentation, kind="combined_fit"):
    """The result of `Ensemble.combine`. New respondents are scored by every source, which then vote.

    Attributes
    ----------
    reproducibility
        From 0 (chance) to 1: how far two halves of the sources lead to the same segments.
    """

    sources: tuple[Segmentation, ...]
    votes: Array
    reproducibility: float

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(name for source in self.sources for name in source.columns))

    @property
    def task_columns(self) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(name for source in self.sources for name in source.task_columns))

    def _score(self, study: Study) -> Array:
        solutions = []
        for source in self.sources:
            own = replace(
                study,
                roles=replace(source.roles, id=study.roles.id, foreign=study.roles.foreign),
                scoring=True,
            )
            solutions.append(score_study(source, own).argmax(axis=1))
            study.notes.extend(own.notes)
        return agreement(np.array(solutions), np.array([source.k for source in self.sources]), self.votes)

    def _with_invalid_tasks(self, policy: str) -> Self:
        return replace(self, sources=tuple(source._with_invalid_tasks(policy) for source in self.sources))

    def _without_respondents(self) -> Self:
        sources = tuple(without_respondents(source) for source in self.sources)
        return replace(super()._without_respondents(), sources=sources)

    def _to_save(self, respondents: bool) -> Self:
        return replace(
            super()._to_save(respondents), sources=tuple(s._to_save(respondents) for s in self.sources)
        )

    def _describe(self) -> Summary:
        heading = f"Consensus of {len(self.sources)} results, reproducibility {self.reproducibility:.2f}"
        return replace(super()._describe(), heading=heading)


def combine(results: Iterable[Segmentation], k: int) -> CombinedFit:
    k = whole_number(k, "k", 1, limits.SEGMENTS)
    sources = tuple(getattr(results, "fits", {}).values() or results)
    labels = aligned_labels(sources)
    study = _united(sources)
    sizes, weights = np.array([source.k for source in sources]), exact_weights(study.weights, len(study))
    first, pattern = distinct_rows(labels, len(study))
    totals = np.bincount(pattern, weights)
    if k > (distinct := np.count_nonzero(totals)):
        raise DataError(f"These results tell only {distinct} groups apart. Choose k={distinct} or fewer.")
    consensus = Consensus.of(labels[:, first], sizes, totals)
    votes = consensus.votes(k)
    membership = agreement(labels, sizes, votes)
    return CombinedFit(
        roles=study.roles,
        shares=np.bincount(membership.argmax(axis=1), weights, k) / weights.sum(),
        names=tuple(range(1, k + 1)),
        warnings=(),
        study=study,
        probabilities=membership,
        variables=tuple({each.name: each for source in sources for each in source.variables}.values()),
        sources=sources,
        votes=votes,
        reproducibility=consensus.reproducibility([k])[0],
    )


def _united(sources: tuple[Segmentation, ...]) -> Study:
    """The first source's respondents, with the columns and tasks that only the others have."""
    study = respondents_of(sources[0])
    frame, tasks, persons = study.frame.copy(deep=False), dict(study.task_frames), dict(study.persons)
    for source in sources[1:]:
        other, rows = respondents_of(source), rows_in(source, sources[0])
        for name in other.frame.columns.difference(frame.columns, sort=False):
            frame[name] = other.frame[name].array[rows]
        for name in other.task_frames.keys() - tasks.keys():
            tasks[name], persons[name] = other.task_frames[name], rows.argsort()[other.persons[name]]
    return replace(study, frame=frame, task_frames=tasks, persons=persons)
