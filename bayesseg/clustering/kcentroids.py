"""k-means and its relatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.limits import FEWEST_PEOPLE
from bayesseg.base.notice import Notice
from bayesseg.base.options import one_of, proportion
from bayesseg.base.remedies import keyword
from bayesseg.clustering.distance_refitter import MOST_PATTERNS
from bayesseg.clustering.fit import MOST_REORDERINGS, DistanceFit, by_size, distance_fit
from bayesseg.clustering.lloyd import Lloyd, nearest, nearest_labels
from bayesseg.clustering.medoids import MedoidSearch
from bayesseg.clustering.method import DistanceMethod
from bayesseg.clustering.points import DISTANCES, MATRIX_ROWS
from bayesseg.clustering.sample import DistanceSample
from bayesseg.clustering.starts import CentroidSearch, times_best_reached
from bayesseg.data.study import Study
from bayesseg.results.disclosure import refusal

# Each start of PAM passes over the whole distance matrix, so it gets fewer than k-means does.
_MEDOID_STARTS = 10
# Past a half, the outliers would be the majority.
_MOST_TRIMMED = 0.5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KCentroidsFit(DistanceFit, kind="kcentroids_fit"):
    """The result of `KCentroids.fit`.

    Attributes
    ----------
    model : KCentroids
        The specification that was fitted.
    distance_sum : float
        The weighted sum of the respondents' distances, not squared, to their own centre, without the trimmed.
    objectives : ndarray, shape (runs,)
        What each run of the search reached: the sum of distances, squared for k-means.

    Examples
    --------
    >>> people = pd.DataFrame({"spend": [10.5, 11.5, 12.5, 50.5, 52.5, 54.5, 56.5, 58.5, 60.5, 140.5]})
    >>> fit = bs.KCentroids(["spend"], trim=0.1).fit(people, k=2)
    >>> fit.centroids.round(1)
             spend
    segment
    1         55.5
    2         11.5
    >>> people[fit.trimmed]
       spend
    9  140.5
    """

    model: "KCentroids"
    objectives: Array
    medoid_rows: Array | None = None
    trimmed_rows: Array | None = None

    @property
    def medoids(self) -> pd.Series:
        """The id, or else the index, of the respondent at the centre of each segment."""
        index = self._respondents.index
        if self.medoid_rows is None:
            raise DataError(
                f"This fit has no medoids. Use {keyword('center', 'medoid')}, or typical() for central members."
            )
        return pd.Series(list(index[self.medoid_rows]), self.segments, name="medoid")

    @property
    def trimmed(self) -> pd.Series:
        """Whether each respondent was left out of the centres. They still have their nearest segment."""
        trimmed = pd.Series(False, self._respondents.index, name="trimmed")
        trimmed.iloc[self.trimmed_rows] = True
        return trimmed

    @property
    def _title(self) -> str:
        return f"KCentroids ({self.model.distance} distance, {self.model.center} centres)"

    def _without_respondents(self) -> Self:
        return replace(super()._without_respondents(), medoid_rows=None, trimmed_rows=None)

    def _to_save(self, respondents: bool) -> Self:
        if not respondents and self.model.center == "medoid" and not self._has_common_medoids():
            remedy = f"Use {keyword('center', 'median')}, or share a typing tool."
            raise refusal("Medoids are single respondents", remedy)
        return super()._to_save(respondents)

    def _has_common_medoids(self) -> bool:
        """Whether each medoid's answers are also those of several others, as they may be for a few ticks."""
        if self.study is None or self.medoid_rows is None:
            return False
        sample = DistanceSample.in_space(self.study.keeping(), self.space)
        return bool(sample.counts[sample.pattern[self.medoid_rows]].min() >= FEWEST_PEOPLE)


@dataclass(frozen=True)
class KCentroids(DistanceMethod[KCentroidsFit], kind="kcentroids"):
    """Segments around k centres: k-means, k-medians, medoids (PAM) and trimmed k-means.

    Parameters
    ----------
    columns : sequence of str
        Numeric, rating or nominal columns, with or without gaps. Each is read as `column_types` says.
    distance : {"euclidean", "manhattan", "gower", "jaccard"}
        Gower's is for mixed data. Jaccard's is for ticks, where two blanks are no likeness.
    center : {"mean", "median", "medoid"}
        What stands for a segment. A medoid is its most central respondent.
    trim : float
        The share of respondents, those farthest out, that the centres ignore. At most 0.5.
    standardize : bool
        Whether each column gets unit variance. Gower and Jaccard have their own scaling.
    types : mapping, optional
        Overrules the types of some columns. Each gets a type of `column_types`, such as ``"nominal"``,
        ``"rating"`` or ``"metric"``, or a list of a rating's points from low to high.
    categorical : sequence of str
        Columns whose numbers are codes for unordered groups.
    id, weights, frequency : str, optional
        The columns that hold the respondents' ids, their survey weights, and how many each row stands for.
    strata, clusters : str, optional
        The columns of the survey's design. Refits resample whole clusters within strata, and tests allow for
        clusters.
    missing : sequence or mapping
        The codes that mean no answer, for all columns or by column.

    References
    ----------
    Leisch, F. (2006). A toolbox for k-centroids cluster analysis. *Computational Statistics & Data
    Analysis*, 51(2).

    Arthur, D. and Vassilvitskii, S. (2007). k-means++: the advantages of careful seeding. *Proceedings of the
    18th ACM-SIAM Symposium on Discrete Algorithms*.

    Cuesta-Albertos, J. A., Gordaliza, A. and Matrán, C. (1997). Trimmed k-means: an attempt to robustify
    quantizers. *Annals of Statistics*, 25(2).

    Schubert, E. and Rousseeuw, P. J. (2021). Fast and eager k-medoids clustering: O(k) runtime improvement of
    the PAM, CLARA, and CLARANS algorithms. *Information Systems*, 101.

    Gower, J. C. (1971). A general coefficient of similarity and some of its properties. *Biometrics*, 27(4).

    Examples
    --------
    >>> people = bs.datasets.coffee(300)
    >>> model = bs.KCentroids(["origin_matters", "cups", "channel"], weights="weight")
    >>> list(model.fit(people, k=3).centroids)
    ['origin_matters', 'cups', 'channel: At home', 'channel: Cafe', 'channel: Takeaway']
    """

    distance: str = "euclidean"
    center: str = "mean"
    trim: float = 0.0
    standardize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.distance, "distance", DISTANCES)
        one_of(self.center, "center", ("mean", "median", "medoid"))
        if proportion(self.trim, "trim", zero=True) > _MOST_TRIMMED:
            raise DataError(f"trim must be at most {_MOST_TRIMMED}, such as 0.05, not {self.trim!r}.")

    def encode(self, study: Study) -> DistanceSample:
        return DistanceSample.encode(study, self.columns, self.distance, self.standardize)

    def solve(
        self, sample: DistanceSample, ks: Sequence[int], starts: int | None, seed: int
    ) -> Iterator[KCentroidsFit]:
        lloyd = Lloyd(sample.points, self.center, self.trim)
        centroid_search = CentroidSearch(lloyd, sample.weights)
        medoid_search = MedoidSearch(lloyd, sample.weights)
        for k in ks:
            medoid_rows = None
            if self.center == "medoid":
                medoids, objectives = medoid_search.best(k, starts or _MEDOID_STARTS, seed, sample.weights)
                centres, order = _ordered_by_size(sample, medoid_search.centres(medoids, sample.weights))
                medoid_rows = _representatives(sample, medoids[order])
            else:
                centres, objectives = centroid_search.best(k, starts, seed)
                centres, _ = _ordered_by_size(sample, centres, finisher=centroid_search)
            labels, costs = nearest(sample.points, centres[None])
            trimmed_weights = lloyd.trimmed_weights(sample.weights[None], costs)[0]
            is_trimmed = trimmed_weights < sample.weights / 2
            yield distance_fit(
                KCentroidsFit,
                sample,
                centres,
                np.eye(k)[labels[0]],
                trimmed_weights,
                model=self,
                warnings=tuple(self._search_notices(sample, objectives)),
                objectives=objectives,
                medoid_rows=medoid_rows,
                trimmed_rows=np.flatnonzero(sample.by_respondent(is_trimmed, False)),
            )

    def partitions(
        self, sample: DistanceSample, ks: Sequence[int], seeds: Array, weights: Array | None, starts: int
    ) -> Iterator[Array]:
        lloyd = Lloyd(sample.points, self.center, self.trim)
        centroid_search = CentroidSearch(lloyd, sample.weights)
        weights = np.broadcast_to(sample.weights if weights is None else weights, (len(seeds), len(sample)))
        for k in ks:
            if self.center == "medoid":
                centres = np.empty((len(seeds), k, sample.points.n_features))
                for run, seed in enumerate(seeds):
                    # Only those who are in a resample can be its medoids. If they are too few, some repeat.
                    medoid_search = MedoidSearch(lloyd, weights[run])
                    n_medoids = min(k, int(np.count_nonzero(weights[run])))
                    medoids, _ = medoid_search.best(n_medoids, starts, seed, weights[run])
                    centres[run] = medoid_search.centres(np.resize(medoids, k), weights[run])
            else:
                centres = centroid_search.best_of_each(k, seeds, weights, starts)
                centres = centroid_search.finish(centres, weights)
            labels, _ = nearest(sample.points, centres)
            yield labels

    def _is_cheap_to_refit(self, sample: DistanceSample, starts: int | None) -> bool:
        return self.center == "mean" and starts is None and len(sample) <= MOST_PATTERNS

    def _search_notices(self, sample: DistanceSample, objectives: Array) -> Iterator[Notice]:
        if self.center == "medoid" and len(sample) > MATRIX_ROWS:
            text = f"The medoids were chosen among a sample of {MATRIX_ROWS:,} respondents."
            yield Notice("medoids_from_sample", text, severity="info")
        if len(objectives) > 1 and times_best_reached(objectives) < 2:
            text = f"The best solution was found only once, so a better may exist. Raise {keyword('starts')}."
            yield Notice("best_found_once", text)


def _ordered_by_size(
    sample: DistanceSample, centres: Array, finisher: CentroidSearch | None = None
) -> tuple[Array, Array]:
    """The centres from the largest segment down, and the position that each had.

    A tie goes to the first centre, so a new order can move respondents, and with them the sizes and the means.
    The `finisher` lets the means converge in each order.
    """
    k = len(centres)
    former_position = np.arange(k)
    for _ in range(MOST_REORDERINGS):
        if finisher is not None:
            centres = finisher.finish(centres[None], sample.weights[None])[0]
        order = by_size(nearest_labels(sample.points, centres), sample.weights, k)
        if (order == np.arange(k)).all():
            break
        centres = centres[order]
        former_position = former_position[order]
    return centres, former_position


def _representatives(sample: DistanceSample, patterns: Array) -> Array:
    """For each pattern, the row of the respondent whose id sorts first."""
    representatives = []
    for pattern in patterns:
        rows = np.flatnonzero(sample.pattern == pattern)
        ids = [str(name) for name in sample.study.index[rows]]
        representatives.append(rows[np.argmin(ids)])
    return np.array(representatives)
