"""What the results of the distance-based methods share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import issue
from bayesseg.base.wording import counted
from bayesseg.clustering import quality
from bayesseg.clustering.lloyd import nearest
from bayesseg.clustering.points import Points
from bayesseg.clustering.sample import Sample
from bayesseg.clustering.space import Space
from bayesseg.clustering.variables import fitted_variables
from bayesseg.data.study import Study
from bayesseg.results.display import Summary
from bayesseg.results.segmentation import Segmentation


def by_size(labels: Array, weights: Array, k: int) -> Array:
    """The groups from the largest down; of equal ones, that with the first pattern comes first."""
    first = np.full(k, len(labels))
    first[labels[::-1]] = np.arange(len(labels))[::-1]
    return np.lexsort((first, -np.bincount(labels, weights, k)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DistanceFit(Segmentation):
    """Segments of points in a space.

    Attributes
    ----------
    model
        The specification that was fitted.
    distance_sum
        The weighted sum of the respondents' distances to their own segment's centre.
    n_respondents
        The total weight of those who were fitted.
    centres
        Segments by features, on the scale on which distances are taken.
    spread
        Segments by average distance, maximum distance and separation.
    within, total
        Each feature's sum of squares within the segments and overall.
    """

    measures: ClassVar[tuple[str, ...]] = (
        "within_ss",
        "distance_sum",
        "silhouette",
        "calinski_harabasz",
        "smallest_size",
    )

    model: Any
    space: Space
    centres: Array
    distance_sum: float
    n_respondents: float
    seed: int = 0
    starts: int | None = None
    spread: Array
    within: Array
    total: Array

    @classmethod
    def of(
        cls, sample: Sample, centres: Array, membership: Array, kept: Array | None = None, **own: Any
    ) -> Self:
        """The result for patterns with this `membership`. `kept` is their weights after any trimming."""
        k, labels = len(centres), membership.argmax(axis=1)
        kept = sample.weights if kept is None else kept
        distances = sample.points.to_centres(centres)
        inside = labels == np.arange(k)[:, None]
        mine = np.take_along_axis(distances, labels[None], axis=0)[0]
        spread = [
            np.bincount(labels, kept * mine, k) / np.maximum(np.bincount(labels, kept, k), 1e-300),
            distances.max(axis=1, where=inside & (kept > 0), initial=0),
            distances.min(axis=1, where=~inside & (kept > 0), initial=np.inf)
            if k > 1
            else np.full(1, np.nan),
        ]
        within, total = quality.sums_of_squares(sample, labels)
        shares = np.bincount(labels, sample.weights, k) / sample.weights.sum()
        fit = cls(
            roles=sample.study.roles,
            shares=shares,
            names=tuple(range(1, k + 1)),
            study=sample.study.keeping(),
            probabilities=np.vstack([membership, shares])[sample.pattern],
            variables=fitted_variables(sample.study),
            space=sample.space,
            centres=centres,
            distance_sum=float(kept @ mine),
            n_respondents=float(sample.weights.sum()),
            spread=np.transpose(spread),
            within=within,
            total=total,
            **own,
        )
        if (unfitted := sample.pattern < 0).any() and fit.probabilities is not None:
            answers = [column[unfitted] for column in sample.space.read(sample.study.people)]
            fit.probabilities[unfitted] = fit._place(sample.space.points(answers))[0]
        return fit

    @property
    @abstractmethod
    def title(self) -> str: ...

    def assign(self, points: Points) -> Array:
        """Points by segments: the rule for those who gave some answer."""
        return np.eye(self.k)[nearest(points, self.centres[None])[0][0]]

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(self.model.columns)

    def _score(self, study: Study) -> Array:
        probabilities, silent = self._place(self._points(study))
        if silent:
            study.people.note(
                f"Without any answer, and given the segments' shares: {counted(silent, 'respondent')}."
            )
        return probabilities

    @property
    def centroids(self) -> pd.DataFrame:
        """Segments by columns, in the user's units. A nominal column has the share of each level."""
        return self.space.labelled(self.centres, self.segments)

    def distances(self, data: Any = None, *, partial: bool = False) -> pd.DataFrame:
        """Each respondent's distance to every segment's centre: the fitted ones, or those in `data`."""
        study = self._read(data, None, partial=partial)
        points = self._points(study)
        distances = np.where(points.presence.any(axis=1), points.to_centres(self.centres), np.nan)
        issue(study.notes if data is not None else ())
        return pd.DataFrame(distances.T, study.index, self.segments)

    def summary(self) -> pd.DataFrame:
        """Each segment's size, its members' distances to its centre, and that of the nearest outsider."""
        table = pd.DataFrame(self.spread, self.segments, ["average_distance", "max_distance", "separation"])
        return pd.concat([self.sizes, table], axis=1)

    @property
    def within_ss(self) -> float:
        """The weighted sum of squares about the segments' means, of the scaled columns."""
        return float(self.within.sum())

    @property
    def calinski_harabasz(self) -> float:
        """Variance between segments over variance within them; NaN for one segment."""
        if self.k == 1 or self.within_ss <= 1e-12 * self.total.sum():
            return np.nan if self.k == 1 else np.inf
        return float((self.total.sum() / self.within_ss - 1) * (self.n_respondents - self.k) / (self.k - 1))

    @cached_property
    def silhouette(self) -> float:
        """The mean silhouette width, from a sample past 5,000 distinct patterns; NaN for one segment."""
        sample = self.model.encode(self._respondents.keeping())
        return quality.silhouettes(sample, [self.pattern_labels(sample)])[0]

    @property
    def smallest_size(self) -> float:
        return float(self.shares.min())

    def pattern_labels(self, sample: Sample) -> Array:
        assert self.probabilities is not None
        labels = np.empty(len(sample) + 1, np.intp)
        labels[sample.pattern] = self.probabilities.argmax(axis=1)
        return labels[:-1]

    def _typicality(self) -> Array:
        own = self.membership.to_numpy().argmax(axis=1)
        return -self.distances().to_numpy()[np.arange(len(own)), own]

    def _to_save(self, respondents: bool) -> Self:
        if not respondents and (self.spread[:, 1] < 1e-6 * self.spread[:, 1].max()).any():
            issue(["A segment has one pattern of answers, which its centre in the saved file gives away."])
        return super()._to_save(respondents)

    def _describe(self) -> Summary:
        table = super()._describe().table
        assert table is not None
        heading = f"{self.title}: {counted(self.k, 'segment')}, distance sum {self.distance_sum:,.2f}"
        return Summary(heading, table.join(self.summary().drop(columns="size")), self.warnings)

    def _points(self, study: Study) -> Points:
        return self.space.points(self.space.read(study.people))

    def _place(self, points: Points) -> tuple[Array, int]:
        """The membership, and how many gave no answer."""
        if not len(points):
            return np.empty((0, self.k)), 0
        probabilities, silent = self.assign(points), ~points.presence.any(axis=1)
        probabilities[silent] = self.shares
        return probabilities, int(silent.sum())
