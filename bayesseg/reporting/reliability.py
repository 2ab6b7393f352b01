"""How far a result can be relied on, in the words that the report and the command share."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.reporting.wording import percent
from bayesseg.results.replication import REPLICATES_FROM, Replication
from bayesseg.results.segmentation import Segmentation, latent_model, unmerged

# Membership is called clear, or fairly clear, if the expected accuracy and the refits' agreement both reach
# these. They are conventions, so the figures are given with the word.
_CLEAR = 0.85
_FAIRLY_CLEAR = 0.7
# The mean Jaccard overlap from which a segment is called stable (after Hennig 2007).
STABLE_FROM = 0.75


@dataclass(frozen=True, eq=False)
class Reliability:
    """A result's `expected_accuracy` and `replication`. Either is None if it was saved without what that needs.

    `is_latent` says whether the accuracy is about true segments, or only about those that the method would find.
    """

    accuracy: float | None
    replication: Replication | None
    is_latent: bool

    @classmethod
    def of(cls, fit: Segmentation) -> Self:
        accuracy = None
        replication = None
        if fit.k > 1:
            with suppress(DataError):
                replication = fit.replication
            with suppress(DataError):
                accuracy = fit.expected_accuracy
        return cls(accuracy, replication, latent_model(unmerged(fit)[0]) is not None)

    @property
    def overlaps(self) -> Array | None:
        """Each segment's mean Jaccard overlap with its match in a refit."""
        return None if self.replication is None else self.replication.segments.to_numpy()

    @property
    def weak(self) -> list[int]:
        """The positions of the segments that do not replicate."""
        return [] if self.overlaps is None else np.flatnonzero(self.overlaps < REPLICATES_FROM).tolist()

    def in_words(self) -> list[str]:
        """One or two sentences, or none if nothing is known."""
        if self.replication is None:
            return []
        if self.accuracy is None:
            return [
                f"Refits to other samples keep {percent(self.replication.agreement)} of people in their segment."
            ]
        accuracy = percent(self.accuracy)
        if not self.is_latent:
            return [
                f"Expected accuracy is {accuracy}: refits to other samples keep that many in their segment."
            ]
        agreement = self.replication.agreement
        return [
            f"Membership is {self._clarity(min(self.accuracy, agreement))}.",
            f"Expected accuracy is {accuracy}, and refits to other samples keep {percent(agreement)} of people "
            "in their segment.",
        ]

    def _clarity(self, share: float) -> str:
        if share >= _CLEAR and not self.weak:
            return "clear"
        return "fairly clear" if share >= _FAIRLY_CLEAR else "often uncertain"


def grade(overlap: float) -> str:
    """How well a segment with this overlap comes back in other samples."""
    if overlap < REPLICATES_FROM:
        return "weak"
    return "stable" if overlap >= STABLE_FROM else "fair"
