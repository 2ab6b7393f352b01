"""The rival to the segments: a column explained by a few other columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, fingerprint
from bayesseg.families.backend import NUMPY
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import saturated

_MOST_REGRESSORS = 10
_RIDGE = 0.01


class Logit:
    """``P(level | x) ∝ exp(baseline + scores' · slopes · x)``: adjacent-category or multinomial, by the scores."""

    def __init__(self, scores: Array, counts: Array, regressors: int) -> None:
        levels, each = len(counts), np.eye(1 + regressors)
        # From the free parameters to a coefficient for every level and term.
        self._expand = np.hstack([np.kron(np.eye(levels), each[:, :1]), np.kron(scores.T, each[:, 1:])])
        self._free = np.zeros(self._expand.shape[1])
        self._free[:levels] = np.log((counts + 0.1) / (counts + 0.1).mean())

    def log_probabilities(self, design: Array, step: Array | float = 0.0) -> Array:
        """Levels by cases. `design` is terms by cases, and its first term is 1."""
        logits = (self._expand @ (self._free + step)).reshape(-1, len(design)) @ design
        return logits - NUMPY.softmax(logits, 0)[1]

    def maximise(self, design: Array, counts: Array) -> Array:
        """Fit to `counts`, and return the `log_probabilities`."""
        for _ in range(40):
            if self.improve(design, counts) < 0.1:
                break
        return self.log_probabilities(design)

    def improve(self, design: Array, counts: Array) -> float:
        """Take a Newton step on `counts`, levels by cases, and return the rise in log-likelihood."""
        before, totals = self.log_probabilities(design), counts.sum(axis=0)
        shares, terms = np.exp(before), len(design)
        score = ((counts - shares * totals) @ design.T).ravel() @ self._expand - _RIDGE * self._free
        moments = (shares[:, None] * design).reshape(-1, len(totals))
        curvature = -(moments * totals) @ moments.T
        at = np.arange(len(curvature)).reshape(-1, terms)
        curvature[at[:, :, None], at[:, None]] += (moments @ (design * totals).T).reshape(-1, terms, terms)
        curvature = self._expand.T @ curvature @ self._expand + _RIDGE * np.eye(len(score))
        step = np.linalg.solve(curvature, score)
        for _ in range(12):
            if (rise := np.vdot(counts, self.log_probabilities(design, step) - before)) > 0:
                self._free += step
                return float(rise)
            step /= 2
        return 0.0


class Explained(NamedTuple):
    """The gain in log-likelihood less its BIC penalty, and the regressors, the most telling first."""

    score: float
    regressors: tuple[int, ...]


@dataclass(eq=False)
class Regressions:
    """Forward-selected regressions, each fitted once."""

    association: Association
    _best: dict[tuple[int, frozenset[int]], Explained] = field(default_factory=dict)
    _scores: dict[tuple[int, tuple[int, ...]], float] = field(default_factory=dict)

    def best(self, j: int, pool: Iterable[int], least: float = 0.0) -> Explained:
        """Column j on those of `pool` that correlate with it at least this much and are worth their penalty."""
        correlation = self.association.correlation[j]
        left = {other for other in pool if correlation[other] > least}
        if (key := (j, frozenset(left))) not in self._best:
            found = Explained(0.0, ())
            while left and len(found.regressors) < _MOST_REGRESSORS:
                if (choice := self._most_promising(j, found.regressors, sorted(left))) is None:
                    break
                left.remove(choice)
                if (score := self._score(j, trial := (*found.regressors, choice))) <= found.score:
                    break
                found = Explained(score, trial)
            self._best[key] = found
        return self._best[key]

    def _most_promising(self, j: int, chosen: tuple[int, ...], pool: list[int]) -> int | None:
        """By least squares on the features; None if nothing comes near to paying for itself."""
        owner, products, candidates = (
            self.association.owner,
            self.association.products,
            self.association.candidates,
        )
        own, given, offered = (np.flatnonzero(np.isin(owner, some)) for some in ([j], chosen, pool))
        both = np.concatenate([own, offered])
        cross = products[np.ix_(given, both)]
        slopes = np.linalg.solve(products[np.ix_(given, given)] + np.eye(len(given)), cross)
        spread = np.maximum(products[both, both] - np.vecdot(cross.T, slopes.T), 1)
        shared = products[np.ix_(own, offered)] - cross[:, : len(own)].T @ slopes[:, len(own) :]
        squares = (shared**2 / np.outer(spread[: len(own)], spread[len(own) :])).sum(axis=0)
        gains = np.bincount(owner[offered], squares)[pool] * candidates.n / 2
        prices = candidates.price * self.association.freedom[j, pool]
        best = int(np.argmax(gains - prices))
        return pool[best] if gains[best] > 0.7 * prices[best] else None

    def _score(self, j: int, regressors: tuple[int, ...]) -> float:
        """Those who skipped the first regressor gain nothing. Gaps in the others count as average answers."""
        if (j, regressors) not in self._scores:
            candidates = self.association.candidates
            codes = candidates.codes[[j, *regressors]]
            codes, levels = codes[:, (codes[:2] >= 0).all(axis=0)], len(candidates.counts[j])
            keys = fingerprint(codes[1:], codes.shape[1])
            _, first, case = np.unique(keys, return_index=True, return_inverse=True)
            counts = (
                np.bincount(case * levels + codes[0], minlength=len(first) * levels).reshape(-1, levels).T
            )
            terms = [
                candidates.features(other, own)
                for other, own in zip(regressors, codes[1:, first], strict=True)
            ]
            design = np.vstack([np.ones(len(first)), *terms])
            logit = Logit(candidates.scores[j], counts.sum(axis=1), len(design) - 1)
            gain = np.vdot(counts, logit.maximise(design, counts)) - saturated(counts.sum(axis=1))
            self._scores[j, regressors] = gain - candidates.price * candidates.widths[j] * (len(design) - 1)
        return self._scores[j, regressors]
