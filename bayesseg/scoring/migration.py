"""Moves between two scorings of the same people, and how many of them are only classification error."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.analysis.members import Members
from bayesseg.base import limits
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.wording import counted, some
from bayesseg.data import ids
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.agreement import adjusted_rand, cross_table, match_labels
from bayesseg.stats.classification_error import expected_confusion, ml_joint_shares
from bayesseg.stats.probabilities import normalised


@dataclass(frozen=True, eq=False, repr=False)
class Migration(Displayed):
    """People by their segment before (rows) and after (columns).

    Attributes
    ----------
    table
        The moves between likeliest segments.
    expected
        What `table` would be if nobody had changed, and the two scorings erred independently.
    corrected
        The likeliest moves between true segments, under the same independence.
    """

    table: pd.DataFrame
    expected: pd.DataFrame
    corrected: pd.DataFrame
    warnings: tuple[str, ...]

    @property
    def moved(self) -> float:
        """The share of people whose label changed."""
        return _off_diagonal(self.table)

    @property
    def expected_moved(self) -> float:
        """The share whose label would change by classification error alone."""
        return _off_diagonal(self.expected)

    @property
    def truly_moved(self) -> float:
        """The estimated share whose segment changed."""
        return _off_diagonal(self.corrected)

    @property
    def explained(self) -> float:
        """The part of the moves that classification error alone would explain; NaN if there are none."""
        return min(self.expected_moved / self.moved, 1.0) if self.moved else np.nan

    def _describe(self) -> Summary:
        heading = (
            f"{self.moved:.1%} of {self.table.to_numpy().sum():,.0f} people changed label; classification error alone "
            f"would change {self.expected_moved:.1%}, and about {self.truly_moved:.1%} changed segment"
        )
        return Summary(heading, self.table, self.warnings)


@dataclass(frozen=True)
class _Scoring:
    membership: pd.DataFrame
    likelihood: Array | None = None
    weights: Array | None = None

    @classmethod
    def of(cls, given: Any, role: str) -> Self:
        if isinstance(given, Segmentation):
            members = Members.of(given)
            likelihood = (
                members.likelihood * members.shares @ members.joining / (members.shares @ members.joining)
            )
            return cls(given.membership, likelihood, members.study.weights)
        if isinstance(given, pd.Series):
            if given.isna().any():
                raise DataError(
                    f"{role} has no segment for {some(given.index[given.isna()])}. Leave them out."
                )
            limits.check(
                given.nunique(), limits.SEGMENTS, f"Segments in {role}", "Pass labels or probabilities."
            )
            return cls(pd.get_dummies(given, dtype=float))
        if isinstance(given, pd.DataFrame) and all(dtype.kind in "biuf" for dtype in given.dtypes):
            values = given.to_numpy(float, na_value=np.nan)
            if (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=0.02):
                return cls(pd.DataFrame(normalised(values), given.index, given.columns))
        raise DataError(
            f"{role} must be a segmentation, a Series of labels, or probabilities that sum to 1 with a column for each "
            "segment and the ids as the index, as predict_proba gives."
        )


def migration(before: Any, after: Any) -> Migration:
    """The moves between two scorings of the same people, matched by their index.

    Parameters
    ----------
    before, after
        Each is the result of `predict_proba`, a segmentation (for its own respondents, and with its weights), or
        a Series of labels, which are taken to be sure. Both must come from the same segmentation or bridge.
    """
    first, second = _Scoring.of(before, "before"), _Scoring.of(after, "after")
    notes: list[str] = []
    rows, places = _matched(first.membership.index, second.membership.index, notes)
    labelled = [isinstance(each, pd.Series) for each in (before, after)]
    segments = _segments(first.membership.columns, second.membership.columns, labelled)
    everyone = [
        each.membership.reindex(columns=segments, fill_value=0.0).to_numpy() for each in (first, second)
    ]
    everyones = np.ones(len(everyone[0])) if first.weights is None else first.weights
    # Both scorings used the fit's shares as their prior, and the first one's memberships average to those.
    prior, weights = np.maximum(everyones @ everyone[0] / everyones.sum(), 1e-12), everyones[rows]
    likelihoods, labels = [], []
    for scoring, membership, chosen in zip((first, second), everyone, (rows, places), strict=True):
        own = scoring.likelihood
        own = membership / prior if own is None else own[:, scoring.membership.columns.get_indexer(segments)]
        likelihoods.append(normalised(own[chosen]))
        labels.append(membership[chosen].argmax(axis=1))
    table = cross_table(labels[0], labels[1], weights, (len(segments), len(segments)))
    true = ml_joint_shares(likelihoods[0], likelihoods[1], weights)
    errors = [
        normalised(expected_confusion(normalised(likelihood * true.sum(axis=axis)), label, weights))
        for likelihood, label, axis in zip(likelihoods, labels, (1, 0), strict=True)
    ]
    expected = errors[0].T * true.sum(axis=1) @ errors[1] * weights.sum()
    sure = any(np.mean(np.count_nonzero(own, axis=1) == 1) > 0.95 for own in likelihoods)
    notes += _cautions(table, expected, sure and len(segments) > 1)
    issue(notes)
    axes = segments.rename("before"), segments.rename("after")
    counts = table.round().astype(int) if first.weights is None else table
    observed, by_error, corrected = (
        pd.DataFrame(each, *axes) for each in (counts, expected, true * weights.sum())
    )
    return Migration(observed, by_error, corrected, tuple(notes))


def _matched(first: pd.Index, second: pd.Index, notes: list[str]) -> tuple[Array, Array]:
    """The positions in either scoring of the people who are in both."""
    if len(first) and first.equals(second):
        return np.arange(len(first)), np.arange(len(first))
    if all(index.name is None and index.equals(pd.RangeIndex(len(index))) for index in (first, second)):
        raise DataError(
            "The scorings differ in length, or are empty, and have no ids. Give both the id as their index."
        )
    for index in (first, second):
        ids.refuse_repeats(index.to_flat_index().rename(index.name or "index"))
    places = ids.locate(first.to_flat_index(), second.to_flat_index())
    if not len(rows := np.flatnonzero(places >= 0)):
        raise DataError(
            f"No id of before ({some(first, 3)}) is in after ({some(second, 3)}). Index both by the same id."
        )
    if alone := len(first) + len(second) - 2 * len(rows):
        notes.append(f"In one scoring only, and left out: {counted(alone, 'respondent')}.")
    return rows, places[rows]


def _segments(first: pd.Index, second: pd.Index, labelled: list[bool]) -> pd.Index:
    """All segments. Labels may lack some that nobody was in, but probabilities name them all."""
    segments = (
        second.union(first, sort=False)
        if labelled[0] and not labelled[1]
        else first.union(second, sort=False)
    )
    lacking = [
        len(own) < len(segments) and not sure for own, sure in zip((first, second), labelled, strict=True)
    ]
    if any(lacking) or first.intersection(second).empty:
        raise DataError(
            f"The scorings have different segments: {some(first, 8)} and {some(second, 8)}. Give them the same names. "
            "To set two different segmentations side by side, use compare."
        )
    return segments


def _cautions(table: Array, expected: Array, sure: bool) -> list[str]:
    total, cautions = table.sum(), []
    if sure:
        cautions.append(
            "A scoring gives only labels, which say nothing of its error, so its chance moves count as real. "
            "The probabilities of a latent-class fit or a bridge do."
        )
    if table[match_labels(table)].sum() - np.trace(table) > 0.2 * total:
        cautions.append(
            "The segments seem to be numbered differently in the two scorings. Score both waves with one model, or "
            "match their segments with compare and rename."
        )
    shared = min(np.count_nonzero(table.sum(axis=axis)) for axis in (0, 1))
    if shared > 1 and total >= 50 and adjusted_rand(table) < 0.02:
        cautions.append(
            "The second scoring is all but unrelated to the first. Check that the same id or index is the same "
            "person in both: a table that was sorted and numbered anew has lost that link."
        )
    if np.trace(table) - np.trace(expected) > 0.02 * total + 1.5 * np.sqrt(total):
        cautions.append(
            "Fewer people moved than independent errors would move, so the scorings share their errors, as when "
            "columns barely change. The expected moves are then an upper bound, and the true moves a lower one."
        )
    return cautions


def _off_diagonal(table: pd.DataFrame) -> float:
    return float(max(1 - np.trace(table) / table.to_numpy().sum(), 0))
