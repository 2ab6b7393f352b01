"""k-means and its relatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import one_of
from bayesseg.clustering.fit import DistanceFit, by_size
from bayesseg.clustering.lloyd import Lloyd, nearest
from bayesseg.clustering.medoids import Medoids
from bayesseg.clustering.method import DistanceMethod
from bayesseg.clustering.points import DISTANCES, MATRIX_ROWS
from bayesseg.clustering.sample import Sample
from bayesseg.clustering.starts import Starts, repeats
from bayesseg.data.study import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KCentroidsFit(DistanceFit, kind="kcentroids_fit"):
    """The result of `KCentroids.fit`.

    Attributes
    ----------
    objectives
        What each run of the search reached: the sum of distances, squared for k-means.
    """

    objectives: Array
    medoid_rows: Array | None = None
    trimmed_rows: Array | None = None

    @property
    def title(self) -> str:
        return f"KCentroids ({self.model.distance} distance, {self.model.center} centres)"

    @property
    def medoids(self) -> pd.Series:
        """The id, or else the index, of the respondent at the centre of each segment."""
        index = self._respondents.index
        if self.medoid_rows is None:
            raise DataError("This fit has no medoids. Use center='medoid', or typical() for central members.")
        return pd.Series(list(index[self.medoid_rows]), self.segments, name="medoid")

    @property
    def trimmed(self) -> pd.Series:
        """Whether each respondent was left out of the centres. They still have their nearest segment."""
        trimmed = pd.Series(False, self._respondents.index, name="trimmed")
        trimmed.iloc[self.trimmed_rows] = True
        return trimmed

    def _without_respondents(self) -> Self:
        return replace(super()._without_respondents(), medoid_rows=None, trimmed_rows=None)

    def _to_save(self, respondents: bool) -> Self:
        if not respondents and self.model.center == "medoid":
            issue(["Medoids are respondents' own answers, and the saved file needs them to predict."])
        return super()._to_save(respondents)


@dataclass(frozen=True)
class KCentroids(DistanceMethod[KCentroidsFit], kind="kcentroids"):
    """Segments around k centres: k-means, k-medians, medoids and trimmed k-means.

    Parameters
    ----------
    columns
        Numeric, rating or nominal columns, with or without gaps.
    distance
        ``"euclidean"``, ``"manhattan"``, ``"gower"`` for mixed data, or ``"jaccard"`` for ticks,
        where two blanks are no likeness.
    center
        ``"mean"``, ``"median"`` or ``"medoid"``.
    trim
        The share of respondents, those farthest out, that the centres ignore.
    standardize
        Whether each column gets unit variance. Gower and Jaccard have their own scaling.
    categorical, id, weights, frequency, missing
        As for `LatentClass`.
    """

    distance: str = "euclidean"
    center: str = "mean"
    trim: float = 0.0
    standardize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.distance, "distance", DISTANCES)
        one_of(self.center, "center", ("mean", "median", "medoid"))
        if not isinstance(self.trim, Real) or not 0 <= self.trim <= 0.5:
            raise DataError(f"trim must be a share from 0 to 0.5, such as 0.05, not {self.trim!r}.")

    def encode(self, study: Study) -> Sample:
        return Sample.encode(study, self.columns, self.distance, self.standardize)

    def solve(
        self, sample: Sample, ks: Sequence[int], starts: int | None, seed: int
    ) -> Iterator[KCentroidsFit]:
        lloyd, weights = Lloyd(sample.points, self.center, self.trim), sample.weights
        search, pam = Starts(lloyd, weights), Medoids(lloyd, weights)
        for k in ks:
            medoids, notes = None, []
            if self.center == "medoid":
                medoids, objectives = pam.best(k, starts or 10, seed, weights)
                centres = pam.centres(medoids, weights)
                if len(sample) > MATRIX_ROWS:
                    notes.append(f"The medoids were chosen among a sample of {MATRIX_ROWS:,} respondents.")
            else:
                centres, objectives = search.best(k, starts, seed)
            # A tie goes to the first centre, so ordering the centres by size can move respondents.
            for _ in range(10):
                if medoids is None:
                    centres = search.finish(centres[None], weights[None])[0]
                (labels,), costs = nearest(sample.points, centres[None])
                if ((order := by_size(labels, weights, k)) == np.arange(k)).all():
                    break
                centres, medoids = centres[order], None if medoids is None else medoids[order]
            (labels,), costs = nearest(sample.points, centres[None])
            (kept,) = lloyd.kept(weights[None], costs)
            if len(objectives) > 1 and repeats(objectives) < 2:
                notes.append("The best solution was found only once, so a better may exist. Raise starts=.")
            yield KCentroidsFit.of(
                sample,
                centres,
                np.eye(k)[labels],
                kept,
                model=self,
                warnings=tuple(notes),
                objectives=objectives,
                medoid_rows=None if medoids is None else _representatives(sample, medoids),
                trimmed_rows=np.flatnonzero(sample.by_respondent(kept < weights / 2, False)),
            )

    def partitions(
        self, sample: Sample, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Iterator[Array]:
        lloyd = Lloyd(sample.points, self.center, self.trim)
        search, pam = Starts(lloyd, sample.weights), Medoids(lloyd, sample.weights)
        batch = np.broadcast_to(sample.weights if weights is None else weights, (len(seeds), len(sample)))
        for k in ks:
            if self.center == "medoid":
                runs = zip(seeds, batch, strict=True)
                centres = np.array([pam.centres(pam.best(k, starts, s, w)[0], w) for s, w in runs])
            else:
                centres = search.finish(search.several(k, seeds, batch, starts), batch)
            yield nearest(sample.points, centres)[0]


def _representatives(sample: Sample, patterns: Array) -> Array:
    """For each pattern, the row of the respondent whose id sorts first."""
    groups = [np.flatnonzero(sample.pattern == pattern) for pattern in patterns]
    return np.array([rows[np.argmin(list(map(str, sample.study.index[rows])))] for rows in groups])
