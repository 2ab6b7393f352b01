"""What the distance-based methods share: checking, encoding once, fitting and searching."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.options import checked_seed, segment_counts, whole_number
from bayesseg.base.progress import Progress
from bayesseg.base.threads import threads
from bayesseg.base.wording import counted, some
from bayesseg.clustering import quality
from bayesseg.clustering.fit import DistanceFit
from bayesseg.clustering.points import MATRIX_ROWS
from bayesseg.clustering.sample import Sample
from bayesseg.clustering.specification import Specification
from bayesseg.data.study import Study
from bayesseg.results.search import Search

SHAPE_ONLY = (
    "The columns are no more related than if each had been shuffled, so the segments only slice up "
    "one population. They describe the distribution's shape and not natural groups."
)


@dataclass(frozen=True)
class DistanceMethod[Fit: DistanceFit](Specification, ABC):
    """A method that groups respondents by how far apart their answers are."""

    columns: Any

    def __post_init__(self) -> None:
        self._freeze("columns")

    @abstractmethod
    def encode(self, study: Study) -> Sample: ...

    @abstractmethod
    def solve(self, sample: Sample, ks: Sequence[int], starts: int | None, seed: int) -> Iterator[Fit]:
        """One fit for each k, with only the warnings that are particular to the method."""

    @abstractmethod
    def partitions(
        self, sample: Sample, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Iterable[Array]:
        """See `Prepared.partitions`."""

    def prepare(self, data: Any, *, tasks: Any = None) -> "Prepared[Fit]":
        """The data encoded once, for many fits."""
        study = Study.assemble(data, tasks, self.roles, per_person=self.columns)
        return Prepared(self, self.encode(study))

    def fit(
        self, data: Any = None, *, k: int, tasks: Any = None, starts: int | None = None, seed: int = 0
    ) -> Fit:
        """Find `k` segments.

        Parameters
        ----------
        data
            One row per respondent.
        starts
            The number of random starts; for an ensemble, of solutions. None chooses it.
        seed
            The same data and seed give the same segments, in any order of rows and columns.
        """
        k = whole_number(k, "k", 1, limits.SEGMENTS)
        (fit,) = self.prepare(data, tasks=tasks).fits([k], starts, seed)
        issue(fit.warnings)
        return fit

    def search(
        self,
        data: Any = None,
        *,
        k: int | Iterable[int] = range(1, 9),
        tasks: Any = None,
        starts: int | None = None,
        seed: int = 0,
    ) -> Search[Fit]:
        """Fit each `k` and choose by silhouette, or choose 1 if the segments only slice up one population.

        The table has ``within_ss`` and ``distance_sum`` for an elbow, ``silhouette``,
        ``calinski_harabasz`` and ``smallest_size``.
        """
        wanted = segment_counts(k)
        prepared = self.prepare(data, tasks=tasks)
        ks = [count for count in wanted if count <= prepared.largest_k] or wanted[:1]
        fits = dict(zip(ks, prepared.fits(ks, starts, seed), strict=True))
        widths = quality.silhouettes(prepared.sample, [prepared.labels(fit) for fit in fits.values()])
        for fit, width in zip(fits.values(), widths, strict=True):
            vars(fit)["silhouette"] = width
        rows = [{name: getattr(fit, name) for name in fit.measures} for fit in fits.values()]
        table = pd.DataFrame(rows, pd.Index(ks, name="k"))
        ranked = table["silhouette"].fillna(-1).sort_values(ascending=False, kind="stable")
        best, notes = int(ranked.index[0]), []
        shortlist = sorted(int(count) for count in ranked.index[ranked >= ranked[best] - 0.05][:3])
        if SHAPE_ONLY in fits[best].warnings and 1 in fits:
            best, shortlist, notes = 1, [1], [SHAPE_ONLY]
        if ks != wanted:
            notes.append(f"The search stopped at k={ks[-1]}: the answers allow no more segments.")
        elif len(ks) > 2 and best == ks[-1]:
            notes.append(f"The silhouette is best at the largest k tried, {best}. Try larger k as well.")
        warnings = (*fits[best].warnings, *notes)
        issue(warnings)
        return Search(fits, table, "silhouette", best, shortlist, warnings)


@dataclass(frozen=True, eq=False)
class Prepared[Fit: DistanceFit]:
    """A method and its encoded data."""

    method: DistanceMethod[Fit]
    sample: Sample

    @property
    def study(self) -> Study:
        return self.sample.study

    @property
    def pattern(self) -> Array:
        return self.sample.pattern

    @property
    def largest_k(self) -> int:
        return min(len(self.sample), MATRIX_ROWS)

    def fits(self, ks: Sequence[int], starts: int | None, seed: int) -> list[Fit]:
        """One fit for each k. Their warnings are not issued."""
        starts = None if starts is None else whole_number(starts, "starts", 1, limits.STARTS)
        if max(ks) > self.largest_k:
            raise DataError(
                f"k={max(ks)} is more than the {counted(len(self.sample), 'distinct pattern')} of answers. "
                "Choose a smaller k, or use more columns."
            )
        fits = []
        with threads(), Progress("Fitting", len(ks)) as progress:
            for fit in self.method.solve(self.sample, ks, starts, checked_seed(seed)):
                warnings = (*self.study.notes, *fit.warnings, *self._doubts(fit))
                fits.append(replace(fit, warnings=warnings, seed=int(seed), starts=starts))
                progress.advance()
        return fits

    def partitions(self, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int) -> list[Array]:
        """For each k, runs by patterns: the segments found with each seed and each row of `weights`."""
        with threads():
            return list(self.method.partitions(self.sample, ks, seeds, weights, starts))

    def labels(self, fit: Fit) -> Array:
        return fit.pattern_labels(self.sample)

    @cached_property
    def _related(self) -> bool:
        return quality.columns_are_related(self.sample)

    def _doubts(self, fit: Fit) -> Iterator[str]:
        if fit.k == 1:
            return
        if not (self._related or quality.splits_a_column(self.sample, fit.within, fit.total, fit.k)):
            yield SHAPE_ONLY
        labels = self.labels(fit)
        counts = np.bincount(labels, self.sample.counts, fit.k)
        if not counts.all():
            yield f"The answers set only {np.count_nonzero(counts)} segments apart, so the rest are empty. Lower k."
        if len(tiny := np.flatnonzero((counts > 0) & (counts < min(5, 0.02 * counts.sum())))):
            members = self.study.index[np.isin(self.sample.by_respondent(labels, -1), tiny)]
            yield Notice(
                "tiny_segment",
                f"Segment {some(tiny + 1, 10)} has fewer than 5 respondents, who may be outliers. Check them, "
                "choose a smaller k, or use KCentroids with trim=.",
                personal=f"{some(members)}.",
            )
