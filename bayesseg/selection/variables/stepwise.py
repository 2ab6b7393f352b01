"""Dropping, adding and swapping columns, one at a time, while BIC over all the columns improves.

It ends at a core of columns that are locally independent. Here a column "repeats" others if a regression on
them explains it better than the classes do, which is far less than `duplicates.py` asks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.selection.association import ALPHA
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.variables.classes import SubsetFit, SubsetModel
from bayesseg.selection.variables.regression import BestRegression, Regressions

# A column can only repeat one with which it correlates this much. Without a limit, regressions on many
# weakly related columns mimic the segments, and relevant columns are lost.
_REPEATS_FROM = 0.4
# It bounds the time of a search that does not settle.
_MOST_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Stepwise:
    """A stepwise search over columns and `segment_counts`. Scores are gains in log-likelihood less their penalty."""

    regressions: Regressions
    segment_counts: Sequence[int]
    rng: np.random.Generator
    progress: Progress
    # Above this correlation a column may be a copy of another. At 1, none is.
    max_correlation: float = 1.0

    @property
    def candidates(self) -> Candidates:
        return self.regressions.association.candidates

    def start(self, columns: Iterable[int]) -> SubsetFit:
        """Repeats go first: classes that follow a column and its copy make every other column look idle."""
        chosen = frozenset(columns)
        while True:
            fit = SubsetModel(self.candidates, chosen).search(self.segment_counts, self.rng)
            if fit.k == 1:
                return fit
            remaining = self._drop(fit, only_repeats=True).chosen
            if remaining == chosen:
                return fit
            chosen = remaining

    def run(self, fit: SubsetFit, pool: Iterable[int]) -> SubsetFit | None:
        """The columns of `pool` and the k that are best near `fit`; None if no classes are needed."""
        pool = frozenset(pool)
        visited = {fit.chosen}
        for _ in range(_MOST_ROUNDS):
            if fit.k > 1:
                fit = self._drop(fit)
                fit = self._swap(fit, pool)
                fit = self._add(fit, pool)
                fit = self._drop(fit)
            if fit.k == 1 or len(fit.chosen) < 2:
                return None
            if fit.chosen in visited:
                break
            visited.add(fit.chosen)
            fit = fit.model.search(self.segment_counts, self.rng, fit)
        return fit if fit.k > 1 else None

    def rival(self, j: int, chosen: frozenset[int]) -> BestRegression:
        """The regression on chosen columns that would keep column j out of the core."""
        correlation = self.regressions.association.correlation[j]
        originals = sorted(i for i in chosen if correlation[i] > self.max_correlation)
        as_a_copy = [self.regressions.saturated(j, original) for original in originals]
        return max(
            [self.regressions.best(j, chosen, _REPEATS_FROM), *as_a_copy], key=lambda rival: rival.score
        )

    def score_to_beat(self, j: int, chosen: frozenset[int], k: int) -> float:
        """Classes can copy a regression on one column exactly, so against one they also pay for their shares."""
        rival = self.rival(j, chosen)
        return rival.score + (k - 1) * self.candidates.bic_penalty if rival.regressors else 0.0

    def scores_of_chosen(self, fit: SubsetFit) -> dict[int, float]:
        """The score of class-specific parameters for each column of the fit."""
        return {j: fit.gain(j) - self._penalty(j, fit.k) for j in fit.model.columns}

    def scores_of_others(self, membership: Array, columns: Iterable[int]) -> dict[int, float]:
        """The same for columns that have no say in the `membership`."""
        model = SubsetModel(self.candidates, frozenset(columns))
        gains = model.gains_given(membership) if model.chosen else {}
        return {j: gain - self._penalty(j, len(membership)) for j, gain in gains.items()}

    def _penalty(self, j: int, k: int) -> float:
        """BIC's penalty or, where that would let one of many candidates in by chance, a Bonferroni test's."""
        from scipy.special import chdtri

        n_parameters = (k - 1) * self.candidates.widths[j]
        critical_value = chdtri(n_parameters, ALPHA / len(self.candidates))
        return float(max(self.candidates.bic_penalty * n_parameters, critical_value / 2))

    def _drop(self, fit: SubsetFit, only_repeats: bool = False) -> SubsetFit:
        """Drop the column that falls furthest short and refit, until none falls short."""
        while len(fit.chosen) > 1:
            self.progress.advance(0)
            margins = {}
            for j, score in self.scores_of_chosen(fit).items():
                to_beat = self.score_to_beat(j, fit.chosen, fit.k)
                if to_beat or not only_repeats:
                    margins[j] = score - to_beat
            if all(margin > 0 for margin in margins.values()):
                break
            fit = fit.refitted_on(fit.chosen - {min(margins, key=margins.__getitem__)})
        return fit

    def _add(self, fit: SubsetFit, pool: frozenset[int]) -> SubsetFit:
        """The memberships are held while columns join, but each newcomer is a regressor for the next."""
        scores = self.scores_of_others(fit.membership, pool - fit.chosen)
        chosen = fit.chosen
        for j in sorted(scores, key=scores.__getitem__, reverse=True):
            if scores[j] > 0 and scores[j] > self.score_to_beat(j, chosen, fit.k):
                chosen |= {j}
        return fit if chosen == fit.chosen else fit.refitted_on(chosen)

    def _swap(self, fit: SubsetFit, pool: frozenset[int]) -> SubsetFit:
        """Of a column and those that repeat it, keep the one that leaves the best score for them all."""
        repeats_of: dict[int, list[int]] = {}
        for j in sorted(pool - fit.chosen):
            if regressors := self.rival(j, fit.chosen).regressors:
                repeats_of.setdefault(regressors[0], []).append(j)
        chosen = fit.chosen
        for original, repeats in repeats_of.items():
            scores = self.scores_of_others(fit.membership_without(original), [original, *repeats])
            rest = chosen - {original}
            totals = {}
            for j, score in scores.items():
                if score >= scores[original]:
                    totals[j] = score + sum(
                        self.rival(other, rest | {j}).score for other in scores if other != j
                    )
            chosen = rest | {max(totals, key=totals.__getitem__)}
        return fit if chosen == fit.chosen else fit.refitted_on(chosen)
