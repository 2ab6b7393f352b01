"""Whether a column of answers has anything to do with what the tasks showed.

Real picks follow the attributes. Ratings that merely have the same range do not, since versions of a design
are dealt out at random. The tests here compare respondents who saw different tasks at the same place in
the questionnaire, so a design with one version gives no evidence either way.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array

# A wide file offers hundreds of families of columns, none of which should pass by luck.
LUCK = 1e-5
# A numeric attribute with more values than this counts by its rank, and any other with more is left out.
_MOST_VALUES = 12
_MOST_LEVELS = 200
# Bounds on the work. Real picks show in a few hundred tasks.
_MOST_TASKS = 6_000
_MOST_CELLS = 10_000_000
# Fewer respondents than this do not give a standard error that can be trusted.
_FEWEST_PEOPLE = 20
_SHUFFLES = 100
_MOST_ALIKE = 0.75


class Explained(NamedTuple):
    """How well the design explains some picks: Hotelling's T², and whether luck is ruled out."""

    strength: float
    is_clear: bool


@dataclass(frozen=True)
class ShownTasks:
    """What the first respondents saw at each place in the questionnaire.

    Attributes
    ----------
    x : ndarray, shape (people, places, alternatives, terms)
    shown : ndarray of bool, shape (people, places, alternatives)
    people : ndarray of int, shape (people,)
        Their positions among all the respondents.
    """

    x: Array
    shown: Array
    people: Array

    @classmethod
    def of(cls, attributes: pd.DataFrame, size: Array, seen: Array) -> Self:
        """From the rows of all tasks, each task's `size`, and the task `seen` by each respondent at each place."""
        people = np.flatnonzero((seen >= 0).any(axis=1))[: max(_MOST_TASKS // seen.shape[1], _FEWEST_PEOPLE)]
        width = sum(min(column.nunique(), _MOST_LEVELS) for _, column in attributes.items())
        people = people[: 1 + _MOST_CELLS // (seen.shape[1] * size.max() * max(width, 1))]
        tasks = seen[people]
        position = np.arange(size.max())
        shown = (position < size[tasks][..., None]) & (tasks >= 0)[..., None]
        rows = (np.cumsum(size) - size)[tasks][..., None] + position
        terms = _terms(attributes.take(rows[shown]))
        x = np.zeros((*shown.shape, terms.shape[1]))
        x[shown] = terms
        return cls(x, shown, people)

    def at(self, places: Array) -> Self:
        """Only these places."""
        return type(self)(self.x[:, places], self.shown[:, places], self.people)

    def explains(self, picks: Array) -> Explained:
        """Test `picks`, of shape (all respondents, places), against each position's mere popularity.

        A respondent's score is the sum of their picks' attributes, less what that popularity predicts.
        """
        picked = self._picked(picks)
        popularity = picked.sum(axis=0) * self.shown
        expected = popularity / np.maximum(popularity.sum(axis=2, keepdims=True), 1)
        surprise = (picked - expected) * picked.any(axis=2, keepdims=True)
        scores = np.einsum("itj,itjp->ip", surprise, self.x)[picked.any(axis=(1, 2))]
        n = len(scores)
        if n < _FEWEST_PEOPLE:
            return Explained(0.0, False)
        coefficients, _, rank, _ = np.linalg.lstsq(scores, np.ones(n), rcond=1e-8)
        if not 0 < rank < n or np.abs(scores).max() < 1e-8:
            return Explained(0.0, False)
        from scipy.special import fdtrc

        fitted = float((scores @ coefficients).sum())
        odds = max(fitted, 0) / max(n - fitted, 1e-9)
        return Explained(n * odds, bool(fdtrc(rank, n - rank, odds * (n - rank) / rank) < LUCK))

    def luck(self, picks: Array) -> float:
        """The chance that `picks` would follow the design so well if they were other respondents', or NaN.

        This is slower than `explains`, but needs fewer respondents, and also sees tastes that cancel out
        overall: they show in how far each respondent's own picks point one way.
        """
        picked = self._picked(picks)
        answered = np.flatnonzero(picked.any(axis=(1, 2)))
        if len(answered) < _FEWEST_PEOPLE:
            return np.nan
        from scipy.special import gammaincc, ndtr

        picked, centred = picked[answered], self._centred_x[answered]
        terms = centred.reshape(-1, centred.shape[-1])
        variances, axes = np.linalg.eigh(terms.T @ terms)
        used = variances > 1e-8 * variances.max(initial=0)
        whitened = (terms @ (axes[:, used] / np.sqrt(variances[used]))).reshape(
            len(picked), picked[0].size, -1
        )
        # If nearly all saw one version, shuffling changes too little.
        _, versions = np.unique(whitened.round(9).reshape(len(picked), -1), axis=0, return_counts=True)
        if versions.max() > _MOST_ALIKE * len(picked):
            return np.nan
        surprise = (picked - picked.mean(axis=0)).reshape(len(picked), 1, -1)
        rng = np.random.default_rng(0)
        statistics = []
        for order in [np.arange(len(picked)), *(rng.permutation(len(picked)) for _ in range(_SHUFFLES))]:
            scores = (surprise[order] @ whitened)[:, 0]
            statistics.append([(scores.sum(axis=0) ** 2).sum(), (scores**2).sum()])
        (overall, personal), *shuffled = statistics
        mean, variance = np.mean(shuffled, axis=0), np.var(shuffled, axis=0, ddof=1)
        if not (variance > 1e-20).all():
            return np.nan
        # The shuffles give the moments: of a Gamma for the one square, and of a normal for the sum of many.
        by_overall = gammaincc(mean[0] ** 2 / variance[0], overall * mean[0] / variance[0])
        return float(min(by_overall, ndtr((mean[1] - personal) / np.sqrt(variance[1]))))

    def goes_with_liking(self, picks: Array, replies: Array) -> float:
        """The z value by which a reply of 1, and not 0, follows the picks that people generally like.

        `replies` is shaped like `picks`, with NaN for none. Each respondent is compared with themselves,
        since a survey answer may well go with their tastes.
        """
        picked = self._picked(picks)
        replies = np.where(picked.any(axis=2), replies[self.people], np.nan)
        if np.isfinite(replies).any(axis=1).sum() < _FEWEST_PEOPLE:
            return 0.0
        answered = self.shown & picked.any(axis=2, keepdims=True)
        # A linear probability model gives the direction of the logit's part-worths.
        worth = np.linalg.lstsq(self._centred_x[answered], picked[answered], rcond=1e-8)[0]
        liking = np.where(np.isnan(replies), np.nan, np.vecdot(self.x @ worth, picked))
        by_person = np.nansum(_centred(liking) * _centred(replies), axis=1)
        return float(by_person.sum() / max(np.sqrt(by_person @ by_person), 1e-9))

    @cached_property
    def _centred_x(self) -> Array:
        """`x` less each task's mean, and 0 where nothing was shown."""
        share = self.shown / np.maximum(self.shown.sum(axis=2, keepdims=True), 1)
        return (self.x - share[:, :, None] @ self.x) * self.shown[..., None]

    def _picked(self, picks: Array) -> Array:
        return (picks[self.people][..., None] == np.arange(1, self.shown.shape[2] + 1)) & self.shown


def _centred(values: Array) -> Array:
    """Values of shape (people, places), less each place's mean and then, given several, each person's."""
    table = pd.DataFrame(values)
    table -= table.mean()
    return (table.sub(table.mean(axis=1), axis=0) if values.shape[1] > 1 else table).to_numpy()


def _terms(attributes: pd.DataFrame) -> Array:
    """The attributes as numbers, of shape (rows, terms)."""
    terms = [np.zeros((len(attributes), 0))]
    for _, column in attributes.items():
        codes, values = column.factorize()
        if column.dtype.kind in "iuf" and len(values) > _MOST_VALUES:
            terms.append(column.rank(pct=True).to_numpy(float, na_value=0.5)[:, None])
        elif len(values) <= _MOST_LEVELS:
            terms.append(codes[:, None] == np.arange(len(values)))
    return np.hstack(terms)
