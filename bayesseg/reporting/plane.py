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
from bayesseg.latent_class.fit import LatentClassFit, fitted_mixture
from bayesseg.reporting.subject import Subject
from bayesseg.stats.weighted import weighted_mean

# More points than this hide each other.
_SAMPLE_SIZE = 4000
# A small segment is oversampled to this many, which its outline needs.
_LEAST_PER_SEGMENT = 100
# After so many rounds of cutting its corners, an outline looks smooth.
_SMOOTHING_ROUNDS = 4
# A variance this small beside the squared mean is rounding error in a constant.
_LEAST_RELATIVE_VARIANCE = 1e-20


@dataclass(frozen=True, eq=False)
class Plane:
    """A sample of the people, after a weighted principal component analysis (PCA) of their answers.

    Attributes
    ----------
    points : ndarray, shape (people, 2)
    labels, weights : ndarray, shape (people,)
    centres : ndarray, shape (segments, 2)
        NaN for a segment with nobody in it.
    explained : ndarray, shape (2,)
        Each component's share of the variance.
    overlap : ndarray, shape (segments, segments)
        The average shadow values, in all dimensions. See `_overlap`.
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
        labels = subject.labels[rows]
        # `svds` needs more columns than components, so three of zeros are added.
        answers = np.vstack([np.zeros((3, len(rows))), *_standardised(subject, rows, weights)]).T
        axes, explained = _principal_axes(answers, weights)
        member_weights = np.where(labels == np.arange(subject.fit.k)[:, None], weights, 0.0)
        centres = member_weights @ answers / _sizes(member_weights)
        overlap = _overlap(answers, centres, labels, member_weights)
        return cls(answers @ axes.T, labels, weights, centres @ axes.T, explained, overlap)

    def hull(self, segment: int, share: float) -> Array:
        """A rounded convex outline around this share of the segment, of shape (corners, 2).

        It is the convex hull of the members who are nearest the centre by Mahalanobis distance, smoothed
        and then widened until it holds that share again. No corner of it is a respondent.
        """
        is_member = self.labels == segment
        offsets = self.points[is_member] - self.centres[segment]
        weights = self.weights[is_member]
        # The margin gives an area even to people who lie on a line.
        margin = 0.01 * self.points.std(axis=0).max()
        covariance = (offsets.T * weights) @ offsets / weights.sum() + margin**2 * np.eye(2)
        mahalanobis = np.vecdot(offsets @ np.linalg.inv(covariance), offsets)
        inner = offsets[mahalanobis <= _quantile(mahalanobis, share, weights)]
        corners = margin * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        cloud = (np.vstack([inner, [0, 0]])[:, None] + corners).reshape(-1, 2)
        outline = _smoothed(cloud[ConvexHull(cloud).vertices])

        middle = outline.mean(axis=0)
        faces = ConvexHull(outline - middle).equations
        # For each member, the factor by which the outline must grow to touch them.
        growth = ((offsets - middle) @ faces[:, :2].T / -faces[:, 2]).max(axis=1)
        scale = max(_quantile(growth, share, weights) * 1.001, 1)
        return self.centres[segment] + middle + scale * (outline - middle)


def _principal_axes(answers: Array, weights: Array) -> tuple[Array, Array]:
    """The first two axes, of shape (2, features), and their shares of the variance.

    `answers` are centred, and of shape (people, features). Each axis's largest loading is positive.
    """
    scaled = answers * np.sqrt(weights / weights.sum())[:, None]
    if len(answers) < 3 or not scaled.any():
        raise DataError("There is nothing to draw: too few people, or no answers that differ.")
    _, singular_values, axes = svds(scaled, 2, rng=np.random.default_rng(0))
    order = singular_values.argsort()[::-1]
    axes = axes[order]
    axes *= np.sign(axes[[0, 1], np.abs(axes).argmax(axis=1)])[:, None]
    return axes, singular_values[order] ** 2 / (scaled**2).sum()


def _overlap(answers: Array, centres: Array, labels: Array, member_weights: Array) -> Array:
    """Leisch's shadow values, averaged by segment.

    A person's shadow is ``2 d1 / (d1 + d2)``, from the distances to their own centre and to the next: 0 at
    the centre, and 1 halfway. Entry (i, j) adds the shadows of the members of i whose next centre is j, and
    divides by the size of i. `member_weights` has shape (segments, people), with 0 outside the segment.
    """
    squared = (answers**2).sum(axis=1)[:, None] - 2 * answers @ centres.T + (centres**2).sum(axis=1)
    distance = np.nan_to_num(np.sqrt(np.maximum(squared, 1e-300)), nan=np.inf)
    to_centre = distance[np.arange(len(labels)), labels]
    to_others = np.where(member_weights.T > 0, np.inf, distance)
    shadow = np.minimum(2 * to_centre / (to_centre + to_others.min(axis=1)), 1)
    is_next = np.eye(len(centres))[to_others.argmin(axis=1)]
    return np.nan_to_num((member_weights * shadow) @ is_next / _sizes(member_weights))


def _sizes(member_weights: Array) -> Array:
    """The segments' weights, of shape (segments, 1), with NaN for an empty one."""
    return np.where(member_weights.any(axis=1), member_weights.sum(axis=1), np.nan)[:, None]


def _smoothed(outline: Array) -> Array:
    """Chaikin's corner cutting: each side gives way to the points a quarter and three quarters along it."""
    for _ in range(_SMOOTHING_ROUNDS):
        side = np.roll(outline, -1, axis=0) - outline
        outline = np.stack([outline + side / 4, outline + 3 * side / 4], axis=1).reshape(-1, 2)
    return outline


def _quantile(values: Array, share: float, weights: Array) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _sampled(subject: Subject) -> tuple[Array, Array]:
    """A sample stratified by segment: its rows, and the weights that make them stand for everyone."""
    rng = np.random.default_rng(0)
    weights = subject.members.weights
    rows, sample_weights = [], []
    for segment in range(subject.fit.k):
        members = np.flatnonzero((subject.labels == segment) & (weights > 0))
        proportional = _SAMPLE_SIZE * len(members) // len(weights)
        count = min(len(members), max(proportional, _LEAST_PER_SEGMENT))
        chosen = np.sort(rng.choice(members, count, replace=False))
        rows.append(chosen)
        sample_weights.append(weights[chosen] * len(members) / max(count, 1))
    return np.concatenate(rows), np.concatenate(sample_weights)


def _standardised(subject: Subject, rows: Array, weights: Array) -> Iterator[Array]:
    """Each variable, of shape (features, people), with a variance of 1 in all and its mean in the gaps."""
    variables = list(_column_answers(subject, rows))
    if subject.latent is not None and subject.latent.task_columns:
        variables += _task_answers(subject, subject.latent, rows)
    for values in variables:
        mean = weighted_mean(values, weights)
        centred = np.nan_to_num(values - mean[:, None])
        variance = (centred**2 @ weights).sum() / weights.sum()
        if variance > _LEAST_RELATIVE_VARIANCE * (mean**2).sum():
            yield centred / np.sqrt(variance)


def _column_answers(subject: Subject, rows: Array) -> Iterator[Array]:
    """A number or rating is one feature, and a nominal answer has one for each level. Gaps are NaN."""
    covariates = subject.covariates
    columns = [name for name in subject.fit.columns if name not in covariates]
    if not columns:
        return
    variables, values, _ = read_members(subject.members, columns)
    for variable, answers in zip(variables, values, strict=True):
        features, seen = Features([variable], [answers[rows]]).at(slice(None))
        yield np.where(seen > 0, features if variable.scores is None else features[:1], np.nan)


def _task_answers(subject: Subject, latent: LatentClassFit, rows: Array) -> Iterator[Array]:
    """The summaries of each respondent's choices that the model's own checks use."""
    sample = fitted_mixture(latent).problem(subject.members.study).sample
    sample = sample.subset(sample.pattern[rows])
    for part, answers in zip(sample.parts, sample.answers, strict=True):
        if not part.task_columns:
            continue
        for summary in part.indicators(answers).values():
            features = pd.get_dummies(summary).T if isinstance(summary, pd.Categorical) else summary
            yield np.atleast_2d(np.asarray(features, float))
