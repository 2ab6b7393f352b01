"""Dropping, adding and swapping columns, one at a time, while BIC over all the columns improves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.variables.classes import Classes, Model
from bayesseg.selection.variables.regression import Explained, Regressions

# A column can only repeat one with which it correlates this much. Without a limit, regressions on many
# weakly related columns mimic the segments, and relevant columns are lost.
REPEATS_FROM = 0.4
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Stepwise:
    """Scores are gains in log-likelihood less their penalty. `counts` are the values of k to try."""

    regressions: Regressions
    counts: Sequence[int]
    rng: np.random.Generator
    progress: Progress

    @property
    def candidates(self) -> Candidates:
        return self.regressions.association.candidates

    def start(self, columns: Iterable[int]) -> Classes:
        """Repeats go first: classes that follow a column and its copy make every other column look idle."""
        chosen = frozenset(columns)
        while True:
            classes = Model(self.candidates, chosen).search(self.counts, self.rng)
            if classes.k == 1 or (left := self._drop(classes, only_repeats=True).chosen) == chosen:
                return classes
            chosen = left

    def run(self, classes: Classes, pool: Iterable[int]) -> Classes | None:
        """The columns of `pool` and the k that are best near `classes`; None if no classes are needed."""
        pool, visited = frozenset(pool), {classes.chosen}
        for _ in range(_ROUNDS):
            if classes.k > 1:
                classes = self._drop(self._add(self._swap(self._drop(classes), pool), pool))
            if classes.k == 1 or len(classes.chosen) < 2:
                return None
            if classes.chosen in visited:
                break
            visited.add(classes.chosen)
            classes = classes.model.search(self.counts, self.rng, classes)
        return classes if classes.k > 1 else None

    def rival(self, j: int, chosen: Iterable[int]) -> Explained:
        return self.regressions.best(j, chosen, REPEATS_FROM)

    def inside(self, classes: Classes) -> dict[int, float]:
        """The score of class-specific parameters for each chosen column."""
        return {j: classes.gain(j) - self._penalty(j, classes.k) for j in classes.model.columns}

    def outside(self, membership: Array, columns: Iterable[int]) -> dict[int, float]:
        """The same for columns that have no say in the `membership`."""
        model = Model(self.candidates, frozenset(columns))
        gains = model.gains_given(membership) if model.chosen else {}
        return {j: gain - self._penalty(j, len(membership)) for j, gain in gains.items()}

    def _penalty(self, j: int, k: int) -> float:
        """BIC's or, where that would let one of many candidates in by chance, a Bonferroni test's."""
        from scipy.special import chdtri

        parameters = (k - 1) * self.candidates.widths[j]
        return float(
            max(self.candidates.price * parameters, chdtri(parameters, 0.05 / len(self.candidates)) / 2)
        )

    def to_beat(self, j: int, chosen: frozenset[int], k: int) -> float:
        """Classes can copy a regression on one column exactly, so against one they also pay for their shares."""
        rival = self.rival(j, chosen)
        return rival.score + (k - 1) * self.candidates.price if rival.regressors else 0.0

    def _drop(self, classes: Classes, only_repeats: bool = False) -> Classes:
        while len(classes.chosen) > 1:
            self.progress.advance(0)
            margins = {
                j: score - bar
                for j, score in self.inside(classes).items()
                if (bar := self.to_beat(j, classes.chosen, classes.k)) or not only_repeats
            }
            if min(margins.values(), default=1) > 0:
                break
            classes = classes.on(classes.chosen - {min(margins, key=margins.__getitem__)})
        return classes

    def _add(self, classes: Classes, pool: frozenset[int]) -> Classes:
        """The memberships are held while columns join, but each newcomer is a regressor for the next."""
        scores, chosen = self.outside(classes.membership, pool - classes.chosen), classes.chosen
        for j in sorted(scores, key=scores.__getitem__, reverse=True):
            if scores[j] > 0 and scores[j] > self.to_beat(j, chosen, classes.k):
                chosen |= {j}
        return classes if chosen == classes.chosen else classes.on(chosen)

    def _swap(self, classes: Classes, pool: frozenset[int]) -> Classes:
        """Of a column and those that repeat it, keep the one that leaves the best score for them all."""
        repeats: dict[int, list[int]] = {}
        for j in sorted(pool - classes.chosen):
            if regressors := self.rival(j, classes.chosen).regressors:
                repeats.setdefault(regressors[0], []).append(j)
        chosen = classes.chosen
        for kept, others in repeats.items():
            scores, rest = self.outside(classes.without(kept), [kept, *others]), chosen - {kept}
            totals = {
                j: score + sum(self.rival(other, rest | {j}).score for other in scores if other != j)
                for j, score in scores.items()
                if score >= scores[kept]
            }
            chosen = rest | {max(totals, key=totals.__getitem__)}
        return classes if chosen == classes.chosen else classes.on(chosen)
