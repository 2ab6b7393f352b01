"""Latent classes on some of the candidates, and what each candidate gains from them.

A *gain* is a log-likelihood less that of the same columns on their own. A *score* is a gain less its BIC
penalty, and so half the fall in BIC. Memberships have shape (classes, respondents).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.data.answers import Grid
from bayesseg.families.contract import Params, Work
from bayesseg.families.from_codes import PartsFromCodes
from bayesseg.inference.e_step import memberships
from bayesseg.inference.em import squarem
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.starts import random_starts
from bayesseg.selection.candidates import Candidates
from bayesseg.structure.shares import Shares

_STARTS = 8
# EM stops when a cycle gains less log-likelihood than this, which is far below the penalty of a parameter.
_TOLERANCE = 0.05
_MOST_CYCLES = 40
# The M-step of ordered columns is one Newton step, so it is repeated: this often for a warm start, and
# this often in each round of EM for a column on its own.
_WARM_M_STEPS = 6
_M_STEPS_BY_ROUND = (4, 2, 2, 2)
# A search ends after this many values of k in a row that are no better.
_PATIENCE = 2


@dataclass(frozen=True, eq=False)
class SubsetModel:
    """The latent-class model of the `chosen` columns' codes, ordinal where they are ordered."""

    candidates: Candidates
    chosen: frozenset[int]

    @property
    def columns(self) -> list[int]:
        """The chosen columns, in the order of every list by column."""
        return self._coded.columns

    def fit(self, k: int, warm: Array | None, rng: np.random.Generator | None = None) -> "SubsetFit":
        """Run EM from the `warm` memberships and, given `rng`, from random starts too."""
        mixture = self._mixture(k)
        sample = self._sample
        starts = []
        if warm is not None:
            params = self._m_steps(mixture, mixture.neutral(1), warm, self._tallies(warm), _WARM_M_STEPS)
            starts.append(mixture.to_root(params))
        if rng is not None:
            starts.append(random_starts(mixture, sample, _STARTS if k > 1 else 1, rng))
        roots = np.concatenate(starts)
        ends = squarem(mixture, sample, roots, gain=_TOLERANCE, cycles=_MOST_CYCLES, dtype=np.float32)
        params = mixture.from_root(ends.root[[ends.objective.argmax()]])

        (membership,), (log_likelihoods,) = memberships(mixture, params, sample)
        gain = log_likelihoods @ sample.weight - self.candidates.null_log_likelihoods[self.columns].sum()
        n_parameters = (k - 1) * (1 + self.candidates.widths[self.columns].sum())
        score = float(gain - self.candidates.bic_penalty * n_parameters)
        return SubsetFit(self, membership[:, sample.pattern], self._probabilities(mixture, params), score)

    def search(
        self, segment_counts: Sequence[int], rng: np.random.Generator, known: "SubsetFit | None" = None
    ) -> "SubsetFit":
        """The fit at the best k by BIC. A `known` fit is one more start at its own k."""
        fits: list[SubsetFit] = []
        best = 0
        for place, k in enumerate(segment_counts):
            warm = known.membership if known is not None and known.k == k else None
            fits.append(self.fit(k, warm, rng))
            if fits[place].score > fits[best].score:
                best = place
            if place - best == _PATIENCE:
                break
        return fits[best]

    def gains_given(self, membership: Array) -> dict[int, float]:
        """What each column would gain by joining, alone, the classes that gave these memberships.

        The memberships m serve as each person's prior, and EM maximises ``Σ_i ln Σ_s m_si P(answer_i | s)``.
        """
        mixture = self._mixture(len(membership))
        params = mixture.neutral(1)
        tallies = self._tallies(membership)
        answered = [np.flatnonzero(self.candidates.codes[j] >= 0) for j in self.columns]
        gains = {}
        for n_steps in _M_STEPS_BY_ROUND:
            params = self._m_steps(mixture, params, membership, tallies, n_steps)
            tallies = []
            for j, rows, table in zip(
                self.columns, answered, self._probabilities(mixture, params), strict=True
            ):
                codes = self.candidates.codes[j, rows]
                joint = membership[:, rows] * table[:, codes]
                likelihood = joint.sum(axis=0)
                tallies.append(_tally(joint / likelihood, codes, table.shape[1]))
                gains[j] = float(np.log(likelihood).sum() - self.candidates.null_log_likelihoods[j])
        return gains

    @cached_property
    def _coded(self) -> PartsFromCodes:
        return PartsFromCodes({j: self.candidates.counts[j] for j in self.chosen}, self.candidates.ordered)

    @cached_property
    def _sample(self) -> Patterns:
        codes = self.candidates.codes
        no_covariates = Grid(codes[:0])
        return Patterns.merged(Shares(), no_covariates, self._coded.parts, self._coded.answers(codes))

    def _mixture(self, k: int) -> Mixture:
        return Mixture(Shares(), self._coded.parts, k, 1.0)

    def _tallies(self, membership: Array) -> list[Array]:
        candidates = self.candidates
        return [_tally(membership, candidates.codes[j], len(candidates.counts[j])) for j in self.columns]

    def _m_steps(
        self, mixture: Mixture, params: Params, membership: Array, tallies: list[Array], n_steps: int
    ) -> Params:
        """Repeat the M-step on the same expected counts."""
        # Without covariates, everyone counts as one respondent whose memberships are the classes' sizes.
        everyone = mixture.structure.block(Grid(self.candidates.codes[:0, :1]), float)
        sizes = membership.sum(axis=1)[None, :, None]
        statistics = [
            mixture.structure.statistics({}, everyone, sizes, Work()),
            *self._coded.statistics(tallies),
        ]
        for _ in range(n_steps):
            params = mixture.m_step(params, statistics)
        return params

    def _probabilities(self, mixture: Mixture, params: Params) -> list[Array]:
        return self._coded.probabilities([of_part for _, of_part, _ in mixture.by_part(params)])


@dataclass(frozen=True, eq=False)
class SubsetFit:
    """A fitted `model`. `probabilities` has each column's ``P(answer | class)``, shape (classes, levels)."""

    model: SubsetModel
    membership: Array
    probabilities: list[Array]
    score: float

    @property
    def k(self) -> int:
        return len(self.membership)

    @property
    def chosen(self) -> frozenset[int]:
        return self.model.chosen

    def refitted_on(self, columns: Iterable[int]) -> "SubsetFit":
        """The same classes, carried over to other columns."""
        return SubsetModel(self.model.candidates, frozenset(columns)).fit(self.k, self.membership)

    def membership_without(self, j: int) -> Array:
        """The memberships that the other columns give."""
        ratios = self._divided_by_column(j)
        return ratios / ratios.sum(axis=0)

    def gain(self, j: int) -> float:
        """How much better column j is predicted by the classes, as the other columns place people in them.

        It uses ``P(answer_j | other answers) = 1 / Σ_s P(s | all answers) / P(answer_j | s)``.
        """
        log_likelihood = -np.log(self._divided_by_column(j).sum(axis=0)).sum()
        return float(log_likelihood - self.model.candidates.null_log_likelihoods[j])

    def _divided_by_column(self, j: int) -> Array:
        with_gap = np.column_stack([self.probabilities[self.model.columns.index(j)], np.ones(self.k)])
        return self.membership / with_gap[:, self.model.candidates.codes[j]]


def _tally(membership: Array, codes: Array, n_levels: int) -> Array:
    """The expected count of each answer in each class, shape (classes, levels). Gaps are left out."""
    return np.array([np.bincount(codes + 1, weights, n_levels + 1)[1:] for weights in membership])
