"""The rival to the segments: a column explained by a logit on a few other columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayesseg.base.arrays import distinct_rows
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import multinomial_log_likelihood
from bayesseg.stats.agreement import cross_table
from bayesseg.stats.multinomial_logit import RestrictedLogit

# It bounds the time of a forward selection.
_MOST_REGRESSORS = 10
# Least squares only approximates a logit's gain, so a regressor is fitted once it earns this much of its penalty.
_WORTH_FITTING = 0.7


class BestRegression(NamedTuple):
    """The gain in log-likelihood less its BIC penalty, and the regressors, the most telling first."""

    score: float
    regressors: tuple[int, ...]


@dataclass(eq=False)
class Regressions:
    """Regressions chosen by forward selection on BIC. Each is fitted once, and remembered."""

    association: Association
    _best: dict[tuple[int, frozenset[int]], BestRegression] = field(default_factory=dict)
    _scores: dict[tuple[int, tuple[int, ...]], float] = field(default_factory=dict)

    def best(self, j: int, pool: Iterable[int], least_correlation: float = 0.0) -> BestRegression:
        """Column j on those of `pool` that correlate with it above this, and are worth their penalty."""
        correlation = self.association.correlation[j]
        offered = frozenset(other for other in pool if correlation[other] > least_correlation)
        if (j, offered) not in self._best:
            self._best[j, offered] = self._forward_selection(j, sorted(offered))
        return self._best[j, offered]

    def saturated(self, j: int, regressor: int) -> BestRegression:
        """Column j with free shares at each level of one regressor, scored by AIC.

        A copy with a few stray answers fits a logit badly, and classes that only follow the original's levels
        would beat that. They do not beat this.
        """
        table = self.association.candidates.cross_table(regressor, j)
        gain = sum(map(multinomial_log_likelihood, table)) - multinomial_log_likelihood(table.sum(axis=0))
        n_rows, n_columns = table.shape
        return BestRegression(gain - (n_rows - 1) * (n_columns - 1), (regressor,))

    def _forward_selection(self, j: int, pool: list[int]) -> BestRegression:
        best = BestRegression(0.0, ())
        while pool and len(best.regressors) < _MOST_REGRESSORS:
            newcomer = self._most_promising(j, best.regressors, pool)
            if newcomer is None:
                break
            pool.remove(newcomer)
            regressors = (*best.regressors, newcomer)
            if (j, regressors) not in self._scores:
                self._scores[j, regressors] = self._score(j, regressors)
            if self._scores[j, regressors] <= best.score:
                break
            best = BestRegression(self._scores[j, regressors], regressors)
        return best

    def _most_promising(self, j: int, chosen: tuple[int, ...], pool: list[int]) -> int | None:
        """The best next regressor by least squares; None if nothing comes near to paying for itself.

        A column gains about ``n / 2 · Σ r²``, over the partial correlations r of its features with column j's.
        """
        association = self.association
        products = association.cross_products
        column_of = association.column_of_feature
        outcome = np.flatnonzero(column_of == j)
        given = np.flatnonzero(np.isin(column_of, chosen))
        offered = np.flatnonzero(np.isin(column_of, pool))
        width = len(outcome)

        # Partial the chosen regressors out of the outcome's and the offered features, with a ridge of 1.
        both = np.concatenate([outcome, offered])
        cross = products[np.ix_(given, both)]
        slopes = np.linalg.solve(products[np.ix_(given, given)] + np.eye(len(given)), cross)
        residual_squares = np.maximum(products[both, both] - np.vecdot(cross.T, slopes.T), 1)
        residual_products = products[np.ix_(outcome, offered)] - cross[:, :width].T @ slopes[:, width:]
        partial_r2 = residual_products**2 / np.outer(residual_squares[:width], residual_squares[width:])

        gains = np.bincount(column_of[offered], partial_r2.sum(axis=0))[pool] * association.candidates.n / 2
        penalties = association.candidates.bic_penalty * association.degrees_of_freedom[j, pool]
        best = int(np.argmax(gains - penalties))
        return pool[best] if gains[best] > _WORTH_FITTING * penalties[best] else None

    def _score(self, j: int, regressors: tuple[int, ...]) -> float:
        """Fit the logit. Those who skipped the first regressor gain nothing; other gaps count as average answers."""
        candidates = self.association.candidates
        codes = candidates.codes[[j, *regressors]]
        codes = codes[:, (codes[:2] >= 0).all(axis=0)]
        first_of_case, case = distinct_rows(codes[1:], codes.shape[1])
        # Shape (levels, cases), where a case is one combination of the regressors' answers.
        counts = cross_table(case, codes[0], None, (len(first_of_case), len(candidates.counts[j]))).T
        terms = map(candidates.features, regressors, codes[1:, first_of_case])
        design = np.vstack([np.ones(len(first_of_case)), *terms])
        n_slopes = len(design) - 1
        logit = RestrictedLogit(candidates.contrasts[j], counts.sum(axis=1), n_slopes)
        gain = np.vdot(counts, logit.fit(design, counts)) - multinomial_log_likelihood(counts.sum(axis=1))
        return gain - candidates.bic_penalty * candidates.widths[j] * n_slopes
