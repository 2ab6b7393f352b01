"""The rival to the segments: a column explained by a few other columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import distinct_rows
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import saturated
from bayesseg.stats.agreement import cross_table
from bayesseg.stats.multinomial_logit import RestrictedLogit

_MOST_REGRESSORS = 10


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
            first, case = distinct_rows(codes[1:], codes.shape[1])
            counts = cross_table(case, codes[0], None, (len(first), levels)).T
            terms = [
                candidates.features(other, own)
                for other, own in zip(regressors, codes[1:, first], strict=True)
            ]
            design = np.vstack([np.ones(len(first)), *terms])
            logit = RestrictedLogit(candidates.scores[j], counts.sum(axis=1), len(design) - 1)
            gain = np.vdot(counts, logit.fit(design, counts)) - saturated(counts.sum(axis=1))
            self._scores[j, regressors] = gain - candidates.price * candidates.widths[j] * (len(design) - 1)
        return self._scores[j, regressors]
