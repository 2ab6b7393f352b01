"""Replication without a model of the answers: the method is run again on bootstrap resamples."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.progress import Progress
from bayesseg.base.threads import threads
from bayesseg.results.replication import Refits
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.sampling import priority_sample

# If a segment's overlap has an sd of 0.2, these give its mean a standard error of 0.04 and 0.06.
_REFITS, _FEWER_REFITS = 24, 12
# Past this many patterns there are fewer refits.
_MANY_PATTERNS = 2_000
# Each refit keeps a table of segments by segments. A tree with hundreds of leaves gets fewer, to bound their size.
_MOST_CELLS, _FEWEST_REFITS = 2_000_000, 4
# Refits are set against the fit on a sample of the patterns: this many, or this many for each segment.
_COMPARED, _COMPARED_PER_SEGMENT = 4_000, 200
# Refits that are run at once hold no more weights than this.
_BATCH_WEIGHTS = 500_000


class Refitter(Protocol):
    """A fit's method, ready to be run again on its respondents with other weights."""

    @property
    def pattern(self) -> Array:
        """Each respondent's pattern, or -1 if they are not fitted. Patterns are in an order set by content."""

    def labels(self, times: Array, compared: Array, rng: np.random.Generator) -> Array:
        """Each refit's group for the `compared` patterns, of shape (refits, compared), numbered in any way.

        `times`, of shape (refits, patterns), multiplies the weight that each pattern had in the fit.
        """


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RefittedFit(Segmentation):
    """A result whose `replication` and `expected_accuracy` come from running its method again.

    Attributes
    ----------
    resampling : dict
        The refits, once they have been asked for. Renamed, merged and saved copies have them too.
    """

    resampling: dict[str, Refits] = field(default_factory=dict)
    seed: int = 0

    @abstractmethod
    def _refitter(self) -> Refitter:
        """The method, with the respondents encoded as they were for the fit."""

    @property
    def _assigned(self) -> Array:
        """The position of each respondent's likeliest segment."""
        assert self.probabilities is not None
        return self.probabilities.argmax(axis=1)

    def _refits(self) -> Refits:
        if "bootstrap" not in self.resampling:
            if self.study is None:
                raise DataError(
                    "This result was saved without its respondents, so it cannot be refitted. "
                    "Read its replication before saving it, and the file keeps that."
                )
            with threads():
                self.resampling["bootstrap"] = self._bootstrap()
        return self.resampling["bootstrap"]

    def _bootstrap(self) -> Refits:
        refitter = self._refitter()
        design = self._respondents.design(refitter.pattern)
        totals = design.totals
        compared, factors = priority_sample(totals, max(_COMPARED, _COMPARED_PER_SEGMENT * self.k))
        n_refits = _REFITS if design.n_rows <= _MANY_PATTERNS else _FEWER_REFITS
        n_refits = int(np.clip(_MOST_CELLS // self.k**2, _FEWEST_REFITS, n_refits))
        at_once = max(_BATCH_WEIGHTS // design.n_rows, 1)
        rng = np.random.default_rng([self.seed, self.k])
        refitted = []
        with Progress("Refitting", n_refits) as progress:
            for done in range(0, n_refits, at_once):
                weights = design.resample(min(at_once, n_refits - done), rng)
                refitted.append(refitter.labels(multipliers(weights, totals), compared, rng))
                progress.advance(len(weights))
        labels = by_pattern(self._assigned, refitter.pattern)[compared]
        return Refits.of(labels, np.concatenate(refitted), totals[compared] * factors, self.k)


def refitter_of(fit: RefittedFit) -> Refitter:
    """The fit's method, for a consensus that it is part of."""
    return fit._refitter()


def multipliers(resampled: Array, totals: Array) -> Array:
    """The `resampled` weights, of shape (refits, patterns), over the fit's own; 1 where it had none."""
    return np.divide(resampled, totals, out=np.ones_like(resampled), where=totals > 0)


def by_pattern(per_respondent: Array, pattern: Array) -> Array:
    """Each pattern's entry of `per_respondent`, in which the respondents of one pattern agree."""
    # Those with the pattern -1 write to a spare entry at the end.
    per_pattern = np.zeros(pattern.max() + 2, per_respondent.dtype)
    per_pattern[pattern] = per_respondent
    return per_pattern[:-1]
