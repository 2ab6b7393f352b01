"""The respondents on their first two principal components, and how far the segments overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse.linalg import svds
from scipy.spatial import ConvexHull

from bayesseg.analysis.features import Features
from bayesseg.analysis.profile.result import read_members
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.latent_class.fit import fitted_mixture
from bayesseg.reporting.subject import Subject
from bayesseg.stats.weighted import weighted_mean

_PEOPLE, _LEAST_PER_SEGMENT = 4000, 100
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Plane:
    """A sample of the people.

    Attributes
    ----------
    explained
        Each component's share of the variance.
    overlap
        Segments by segments: Leisch's shadow values, in all dimensions. A person's shadow is 0 at their own
        centre and 1 halfway to the next. Entry (i, j) averages over i, counting those whose next is j.
    """

    points: Array
    labels: Array
    weights: Array
    centres: Array
    explained: Array
    overlap: Array

    @classmethod
    def of(cls, subject: Subject) -> Self:
        rows, weights = _sampled(subject)
        labels, k = subject.labels[rows], subject.fit.k
        answers = np.vstack([np.zeros((3, len(rows))), *_standardised(subject, rows, weights)]).T
        scaled = answers * np.sqrt(weights / weights.sum())[:, None]
        if len(rows) < 3 or not scaled.any():
            raise DataError("There is nothing to draw: too few people, or no answers that differ.")
        _, sizes, axes = svds(scaled, 2, rng=np.random.default_rng(0))
        axes = axes[sizes.argsort()[::-1]]
        axes *= np.sign(axes[[0, 1], np.abs(axes).argmax(axis=1)])[:, None]
        inside = (labels == np.arange(k)[:, None]) * weights
        size = np.where(inside.any(axis=1), inside.sum(axis=1), np.nan)[:, None]
        centres = inside @ answers / size
        squared = (answers**2).sum(axis=1)[:, None] - 2 * answers @ centres.T + (centres**2).sum(axis=1)
        distance = np.nan_to_num(np.sqrt(np.maximum(squared, 1e-300)), nan=np.inf)
        own, others = distance[np.arange(len(rows)), labels], np.where(inside.T > 0, np.inf, distance)
        shadow = np.minimum(2 * own / (own + others.min(axis=1)), 1)
        overlap = np.nan_to_num(inside * shadow @ np.eye(k)[others.argmin(axis=1)] / size)
        explained = np.sort(sizes)[::-1] ** 2 / (scaled**2).sum()
        return cls(answers @ axes.T, labels, weights, centres @ axes.T, explained, overlap)

    def hull(self, segment: int, share: float) -> Array:
        """A rounded convex outline around this share of the segment. No point of it is a respondent's."""
        own = self.labels == segment
        offsets, weights = self.points[own] - self.centres[segment], self.weights[own]
        margin = 0.01 * self.points.std(axis=0).max()
        covariance = (offsets.T * weights) @ offsets / weights.sum() + margin**2 * np.eye(2)
        depth = np.vecdot(offsets @ np.linalg.inv(covariance), offsets)
        inner = offsets[depth <= np.quantile(depth, share, weights=weights, method="inverted_cdf")]
        # The margin gives an area even to people who lie on a line.
        corners = margin * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        cloud = (np.vstack([inner, [0, 0]])[:, None] + corners).reshape(-1, 2)
        outline = cloud[ConvexHull(cloud).vertices]
        for _ in range(_ROUNDS):
            step = np.roll(outline, -1, axis=0) - outline
            outline = np.stack([outline + step / 4, outline + 3 * step / 4], axis=1).reshape(-1, 2)
        middle = outline.mean(axis=0)
        faces = ConvexHull(outline - middle).equations
        reach = ((offsets - middle) @ faces[:, :2].T / -faces[:, 2]).max(axis=1)
        scale = max(np.quantile(reach, share, weights=weights, method="inverted_cdf") * 1.001, 1)
        return self.centres[segment] + middle + scale * (outline - middle)


def _sampled(subject: Subject) -> tuple[Array, Array]:
    """Some rows of every segment, with weights that make them stand for everyone."""
    rng, weights = np.random.default_rng(0), subject.members.weights
    rows, factors = [], []
    for segment in range(subject.fit.k):
        own = np.flatnonzero((subject.labels == segment) & (weights > 0))
        count = min(len(own), max(_PEOPLE * len(own) // len(weights), _LEAST_PER_SEGMENT))
        rows.append(np.sort(rng.choice(own, count, replace=False)))
        factors.append(weights[rows[-1]] * len(own) / max(count, 1))
    return np.concatenate(rows), np.concatenate(factors)


def _standardised(subject: Subject, rows: Array, weights: Array) -> Iterator[Array]:
    """Each variable as features by people, with a variance of 1 in all and its mean in the gaps."""
    for values in _answers(subject, rows):
        mean = weighted_mean(values, weights)
        centred = np.nan_to_num(values - mean[:, None])
        if (variance := (centred**2 @ weights).sum() / weights.sum()) > 1e-20 * (mean**2).sum():
            yield centred / np.sqrt(variance)


def _answers(subject: Subject, rows: Array) -> Iterator[Array]:
    members, latent = subject.members, subject.latent
    covariates = () if latent is None else fitted_mixture(latent).prior_columns
    if columns := [name for name in subject.fit.columns if name not in covariates]:
        variables, values, _ = read_members(members, columns)
        for variable, own in zip(variables, values, strict=True):
            features, seen = Features([variable], [own[rows]]).at(slice(None))
            yield np.where(seen > 0, features if variable.scores is None else features[:1], np.nan)
    if latent is not None and latent.task_columns:
        sample = fitted_mixture(latent).problem(members.study).sample
        sample = sample.subset(sample.pattern[rows])
        for part, answers in zip(sample.parts, sample.answers, strict=True):
            for summary in part.indicators(answers).values() if part.task_columns else ():
                is_nominal = isinstance(summary, pd.Categorical)
                yield np.atleast_2d(np.asarray(pd.get_dummies(summary).T if is_nominal else summary, float))
