"""Latent classes on some of the candidates, and what each candidate gains from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.columns.levels import Levels
from bayesseg.data.answers import Grid
from bayesseg.families.backend import NUMPY
from bayesseg.families.categorical import CategoricalPart
from bayesseg.families.coded import CodedPart
from bayesseg.families.contract import Params
from bayesseg.families.ordinal_model import OrdinalPart
from bayesseg.inference.e_step import memberships
from bayesseg.inference.em import squarem
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.starts import random_starts
from bayesseg.selection.candidates import Candidates
from bayesseg.structure.shares import Shares

_STARTS = 8
# In log-likelihood: a climb stops at this gain, which is far below the price of a parameter.
_ROUGH = 0.05


@dataclass(frozen=True, eq=False)
class Model:
    """The latent-class model of some columns' codes, ordinal where they are ordered."""

    candidates: Candidates
    chosen: frozenset[int]

    @cached_property
    def _kinds(self) -> list[list[int]]:
        """The columns of each part, in the order that parts want."""
        ascending = sorted(self.chosen, key=lambda j: (len(self.candidates.counts[j]), j))
        kinds = ([j for j in ascending if self.candidates.ordered[j] == ordered] for ordered in (True, False))
        return [columns for columns in kinds if columns]

    @cached_property
    def columns(self) -> list[int]:
        return [j for columns in self._kinds for j in columns]

    @cached_property
    def _parts(self) -> list[CodedPart]:
        parts: list[CodedPart] = []
        for columns in self._kinds:
            counts = [self.candidates.counts[j] + 0.5 for j in columns]
            items = tuple(Levels(j, tuple(range(len(own)))) for j, own in zip(columns, counts, strict=True))
            overall = np.concatenate([own / own.sum() for own in counts])
            ordered = self.candidates.ordered[columns[0]]
            parts.append(OrdinalPart(items, overall) if ordered else CategoricalPart(items, overall, None))
        return parts

    @cached_property
    def sample(self) -> Patterns:
        nothing, *answers = (Grid(self.candidates.codes[columns]) for columns in ([], *self._kinds))
        return Patterns.merged(Shares(), nothing, self._parts, answers)

    def mixture(self, k: int) -> Mixture:
        return Mixture(Shares(), tuple(self._parts), k, 1.0)

    def fit(self, k: int, warm: Array | None, rng: np.random.Generator | None = None) -> "Classes":
        """Climb from the `warm` memberships and, given `rng`, from random starts too."""
        mixture, sample, roots = self.mixture(k), self.sample, []
        if warm is not None:
            roots.append(
                mixture.to_root(self._maximise(mixture, mixture.neutral(1), warm, self._tally(warm), 6))
            )
        if rng is not None:
            roots.append(random_starts(mixture, sample, _STARTS if k > 1 else 1, rng))
        ends = squarem(mixture, sample, np.concatenate(roots), gain=_ROUGH, cycles=40, dtype=np.float32)
        params = mixture.from_root(ends.root[[ends.objective.argmax()]])
        (membership,), (each,) = memberships(mixture, params, sample)
        gain = each @ sample.weight - self.candidates.baselines[self.columns].sum()
        parameters = (k - 1) * (1 + self.candidates.widths[self.columns].sum())
        score = gain - self.candidates.price * parameters
        return Classes(self, membership[:, sample.pattern], self._tables(mixture, params), float(score))

    def search(
        self, counts: Sequence[int], rng: np.random.Generator, known: "Classes | None" = None
    ) -> "Classes":
        """The best k by BIC, going up until two in a row bring nothing. `known` is one more start."""
        best, misses = None, 0
        for k in counts:
            fit = self.fit(k, known.membership if known is not None and known.k == k else None, rng)
            best, misses = (fit, 0) if best is None or fit.score > best.score else (best, misses + 1)
            if misses == 2:
                break
        assert best is not None
        return best

    def gains_given(self, membership: Array) -> dict[int, float]:
        """What each column would gain by joining, alone, the classes that gave these memberships."""
        mixture, counts = self.mixture(len(membership)), self._tally(membership)
        params, codes = mixture.neutral(1), self.candidates.codes[self.columns]
        seen = [np.flatnonzero(own >= 0) for own in codes]
        for steps in (4, 2, 2, 2):
            params = self._maximise(mixture, params, membership, counts, steps)
            counts, gains = [], {}
            for j, table, own, rows in zip(
                self.columns, self._tables(mixture, params), codes, seen, strict=True
            ):
                joint = membership[:, rows] * table[:, own[rows]]
                likelihood = joint.sum(axis=0)
                counts.append(_by_level(joint / likelihood, own[rows], table.shape[1]))
                gains[j] = float(np.log(likelihood).sum() - self.candidates.baselines[j])
        return gains

    def _tally(self, membership: Array) -> list[Array]:
        codes, counts = self.candidates.codes, self.candidates.counts
        return [_by_level(membership, codes[j], len(counts[j])) for j in self.columns]

    def _maximise(
        self, mixture: Mixture, params: Params, membership: Array, counts: list[Array], steps: int
    ) -> Params:
        """M-steps from each column's counts, classes by levels."""
        ends = np.cumsum([len(part.overall) for part in self._parts])[:-1]
        sums = [{"sums": own[None]} for own in np.split(np.hstack(counts), ends, axis=1)]
        for _ in range(steps):
            params = mixture.m_step(params, [{"counts": membership.sum(axis=1)[None]}, *sums])
        return params

    def _tables(self, mixture: Mixture, params: Params) -> list[Array]:
        """For each column, classes by levels: the probabilities."""
        logs = np.hstack([part.coefficients(NUMPY, mixture.of_part(part, params))[0] for part in self._parts])
        ends = np.cumsum([len(self.candidates.counts[j]) for j in self.columns])[:-1]
        return np.split(np.exp(logs.clip(-100)), ends, axis=1)


@dataclass(frozen=True, eq=False)
class Classes:
    """A fitted `model`. Its `score` is the gain over independent columns, less the BIC penalty."""

    model: Model
    membership: Array
    tables: list[Array]
    score: float

    @property
    def k(self) -> int:
        return len(self.membership)

    @property
    def chosen(self) -> frozenset[int]:
        return self.model.chosen

    def on(self, columns: Iterable[int]) -> "Classes":
        """The same classes, carried over to other columns."""
        return Model(self.model.candidates, frozenset(columns)).fit(self.k, self.membership)

    def without(self, j: int) -> Array:
        """The memberships with column j's own term taken out."""
        ratios = self._divided(j)
        return ratios / ratios.sum(axis=0)

    def gain(self, j: int) -> float:
        """How much better column j is predicted by the classes, as the other columns place people in them."""
        return float(-np.log(self._divided(j).sum(axis=0)).sum() - self.model.candidates.baselines[j])

    def _divided(self, j: int) -> Array:
        table = np.column_stack([self.tables[self.model.columns.index(j)], np.ones(self.k)])
        return self.membership / table[:, self.model.candidates.codes[j]]


def _by_level(weights: Array, codes: Array, levels: int) -> Array:
    return np.array([np.bincount(codes + 1, own, levels + 1)[1:] for own in weights])
